//! Every case in `tests/cases`, through the webhook and through `check`.

use std::collections::HashMap;

use kit::objects::{distinct, expand, live, review, rules_in};
use kit::{assert_has, webhook::Webhook};
use serde_json::Value;

use crate::{Folder, case, findings, text, webhook};

fn cases() -> Vec<Value> {
    (case("admission.jsonl") + &case("edges.jsonl"))
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().map(text)
}

#[test]
fn the_webhook_and_check_both_get_every_case_right() {
    let mut servers: HashMap<String, Webhook> = HashMap::new();
    let mut wrong = Vec::new();
    for case in cases() {
        let flags: Vec<&str> = strings(&case["flags"]).collect();
        let (old, new) = (case.get("old").map(expand), expand(&case["new"]));
        let response = servers
            .entry(flags.join(" "))
            .or_insert_with(|| webhook(&flags))
            .ask("/validate", &review(old.as_ref(), &new));
        let [deny, warn] = ["deny", "warn"].map(|key| distinct(strings(&case[key])));
        let message = response["status"]["message"].as_str().unwrap_or_default();
        if rules_in(&response) != [deny.clone(), warn.clone()]
            || !message.contains(case["says"].as_str().unwrap_or_default())
        {
            wrong.push(format!("{}: {response}", case["name"]));
            continue;
        }
        assert_eq!(response["allowed"], deny.is_empty());
        if !deny.is_empty() {
            assert_eq!(
                (&response["status"]["code"], text(&response["status"]["reason"])),
                (&403.into(), "Forbidden")
            );
        }
        assert!(
            strings(&response["warnings"])
                .all(|warning| warning.len() <= 256 && !warning.contains(char::is_control))
        );

        let folder = Folder::new().with_json("new.json", &new).with_json("old.json", &old.into());
        let output = folder
            .run(&format!("check new.json --before old.json --format json {}", flags.join(" ")));
        let report = output.json();
        let with = |severity: &'static str| {
            findings(&report).filter(move |found| found["severity"] == severity)
        };
        let warn = case.get("check_warns").map_or(warn, |rules| distinct(strings(rules)));
        let found = ["deny", "warn"]
            .map(|severity| distinct(with(severity).map(|found| text(&found["rule"]))));
        assert_eq!(
            (output.code, found),
            (i32::from(!deny.is_empty()), [deny, warn]),
            "check, on {}",
            case["name"]
        );
        for found in with("deny") {
            assert_has(message, &format!("{}. {}", text(&found["message"]), text(&found["fix"])));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_annotation_that_a_denial_offers_gets_the_edit_through() {
    let server = webhook(&[]);
    let mut tried = 0;
    for case in cases().iter().filter(|case| {
        case["deny"] == serde_json::json!(["ip-recreate"]) && case["flags"].is_null()
    }) {
        let (old, mut new) = (expand(&case["old"]), expand(&case["new"]));
        let denial = server.ask("/validate", &review(Some(&old), &new));
        let (_, offered) = text(&denial["status"]["message"])
            .rsplit_once("iptag-guard/allow-change-to: ")
            .unwrap();
        new["metadata"]["annotations"][kit::ACKNOWLEDGE] = serde_json::from_str(offered).unwrap();
        let response = server.ask("/validate", &review(Some(&old), &new));
        assert_eq!(response["allowed"], true, "{}", case["name"]);
        assert_has(text(&response["auditAnnotations"]["acknowledged"]), "[ip-recreate]");
        tried += 1;
    }
    assert!(tried > 10);
}

#[test]
fn the_cloud_config_gives_the_sku_and_the_in_place_setting() {
    let folder = Folder::new().with(
        "cloud.yaml",
        "loadBalancerSku: Basic\nenableIPTagMutationForExistingPublicIP: true\n",
    );
    let server = webhook(&["--cloud-config", folder.0.path().join("cloud.yaml").to_str().unwrap()]);
    assert_eq!(
        rules_in(&server.ask("/validate", &review(None, &live(kit::ROUTING))))[0],
        ["routing-unsupported"]
    );
    assert_eq!(
        server.ask("/validate", &review(Some(&live(kit::NON_PROD)), &live(kit::UNPRIVILEGED)))["allowed"],
        true
    );
}
