//! Inputs that once took exponential or quadratic time, or too much memory. Each runs under caps that
//! only such growth can reach.

use std::os::unix::fs::symlink;
use std::process::Command;

use kit::assert_has;
use kit::objects::{expand, service};
use kit::process::{Output, run};
use serde_json::{Value, json};

use crate::{BINARY, Folder};

fn capped(folder: &Folder, arguments: &str) -> Output {
    let caps = [&format!("--as={}", 1 << 30), "--cpu=120", BINARY];
    run(Command::new("prlimit").args(caps).args(arguments.split(' ')).current_dir(&folder.0), "")
}

#[test]
fn folders_that_link_to_each_other_are_read_once() {
    let folder = (0..14).fold(Folder::new(), |folder, number| {
        folder.with_json(&format!("all/{number}/a.json"), &service("edge", None))
    });
    for (from, to) in (0..14).flat_map(|from| (0..14).map(move |to| (from, to))) {
        symlink(format!("../{to}"), folder.0.path().join(format!("all/{from}/to-{to}"))).unwrap();
    }
    assert_has(&capped(&folder, "check all").ok(), "Checked 14 objects in 14 files");
}

#[test]
fn twenty_thousand_namesakes() {
    let folder = Folder::new().with_json("a.json", &vec![service("edge", None); 20_000].into());
    assert_has(&capped(&folder, "check a.json --before a.json").ok(), "20000 matched");
}

#[test]
fn eight_thousand_services_on_one_address() {
    let pinned = |number| {
        expand(
            &json!({"addresses": ["203.0.113.7"], "annotations": {kit::PIN: "203.0.113.7"}, "metadata": {"name": format!("s{number}")}}),
        )
    };
    let mut azure = kit::model::Azure::default();
    let owners = (0..8000).map(|number| format!("shop/s{number}")).collect::<Vec<_>>().join(",");
    azure
        .add("nodes", "one", "203.0.113.7")
        .resource_tags
        .insert(kit::model::OWNERS.into(), owners);
    let folder = Folder::new()
        .with_json("a.json", &(0..8000).map(pinned).collect())
        .with_json("ips.json", &azure.listing(None).into());
    assert_has(
        &capped(&folder, "audit --services a.json --public-ips ips.json").ok(),
        "8000 Services",
    );
}

#[test]
fn dense_json_is_refused_at_a_stated_limit() {
    let dense = format!("[{}0]", "0,".repeat(127 << 19));
    let output = capped(&Folder::new().with("a.json", dense), "check a.json");
    assert_eq!(output.code, 2, "{output:?}");
    assert_has(&output.stderr, "more than the limit of 5000000 values");
}

#[test]
fn sarif_for_a_hundred_thousand_findings() {
    let services: Value = vec![service("edge", Some("a,b,c,x=1,y=2")); 20_000].into();
    let output =
        capped(&Folder::new().with("a.json", services.to_string()), "check a.json --format sarif");
    assert_eq!((output.code, output.stdout.matches("\"ruleId\"").count()), (1, 100_000));
}
