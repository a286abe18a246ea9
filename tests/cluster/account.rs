//! The traces that each denial and exception leaves.

use kit::cluster::Cluster;
use kit::objects::service;
use kit::{IGNORE, NON_PROD, REFUSED_PAIR, RELEASE, ROUTING, TAGS, assert_has, wait_until};
use serde_json::Value;

use crate::BINARY;

#[test]
fn each_leaves_one_log_line_a_metric_and_an_event_and_a_dry_run_only_the_line() {
    let cluster = Cluster::start();
    let address = |name: &str| format!("203.0.113.{}", name.len());
    for name in ["denied", "acknowledged", "ignored", "repaired", "dry"] {
        let tags = if name == "repaired" { REFUSED_PAIR } else { NON_PROD };
        cluster.feed("apply", &service(name, Some(tags))).ok();
        cluster.set_address(name, &address(name));
    }
    let webhook = cluster.guard(BINARY, &["--cluster", "--log-format=json"]);
    let edit = |name: &str, more: &str| {
        cluster.kubectl(&format!("annotate --overwrite service {name} {TAGS}={ROUTING} {more}"))
    };
    edit("dry", "--dry-run=server").denied("ip-recreate");
    edit("denied", "").denied("ip-recreate");
    edit("acknowledged", &format!("{RELEASE}={}", address("acknowledged"))).warned("ip-recreate");
    edit("ignored", &format!("{IGNORE}=true")).silent();
    edit("repaired", "").warned("ip-recreate");
    // Neither is another use of the break-glass.
    cluster.set_address("ignored", &address("ignored"));
    cluster.kubectl("label service ignored team=web").silent();

    let events = || {
        cluster.get("events --field-selector=source=iptag-guard")["items"]
            .as_array()
            .unwrap()
            .clone()
    };
    wait_until("four Events", || events().len() == 4);
    let lines: Vec<Value> =
        webhook.process.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (action, reason) in [
        ("denied", "Denied"),
        ("acknowledged", "Acknowledged"),
        ("ignored", "Ignored"),
        ("repaired", "Repaired"),
    ] {
        let [line] = lines
            .iter()
            .filter(|line| line["object"] == format!("shop/{action}"))
            .collect::<Vec<_>>()[..]
        else {
            panic!("{action}: {lines:#?}");
        };
        let fields = ["message", "user", "rule", "addresses", "new_tags"]
            .map(|key| line[key].as_str().unwrap());
        assert_eq!(fields, [action, "admin", "ip-recreate", &address(action), ROUTING]);
        assert_has(line["old_tags"].as_str().unwrap(), NON_PROD);
        assert_eq!(
            webhook.count(&format!("findings_total{{rule=\"ip-recreate\",action=\"{action}\"")),
            1
        );
        let described = cluster.kubectl(&format!("describe service {action}")).ok();
        assert_has(&described, &format!("Warning  {reason}"));
        assert_has(&described, "By admin: [ip-recreate]");
    }
    assert!(lines.iter().any(|line| line["object"] == "shop/dry" && line["dry_run"] == true));

    for _ in 0..20 {
        edit("denied", "").denied("ip-recreate");
    }
    cluster.kubectl("delete service ignored").silent();
    wait_until("the delete's Event", || {
        events().iter().any(|event| event["message"].to_string().contains("[ip-delete]"))
    });
    // One more only if ten minutes have just come round.
    assert!(events().len() <= 6, "a repeated denial gets one Event");
}
