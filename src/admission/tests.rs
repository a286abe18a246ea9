//! Random edits through the mutator, the validator and the model of Azure.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kit::model::Azure;
use kit::{ACKNOWLEDGE, NON_PROD, REFUSED_PAIR, RETAINED, ROUTING, TAGS, UNPRIVILEGED, objects};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Answer, Review, mutate, validate};
use crate::core::settings::Settings;
use crate::core::view::View;

const VALID: [&str; 8] = [
    "",
    ROUTING,
    " RoutingPreference = Internet",
    NON_PROD,
    UNPRIVILEGED,
    "NetworkDomain=/Edge",
    "NetworkDomain=/Edge,FirstPartyUsage=/NonProd",
    "FirstPartyUsage=/NonProd,NetworkDomain=/Edge,",
];
const INVALID: [&str; 6] = [
    REFUSED_PAIR,
    "oops",
    "FirstPartyUsage=",
    "Team=blue",
    "RoutingPreference=Fast",
    "FirstPartyUsage=/A,FirstPartyUsage=/B",
];
const INTERNAL: &str = "service.beta.kubernetes.io/azure-load-balancer-internal";
const PIN: &str = "service.beta.kubernetes.io/azure-load-balancer-ipv4";
const PREFIX: &str = "service.beta.kubernetes.io/azure-pip-prefix-id";

#[derive(Clone, Debug)]
enum Step {
    Set(&'static str),
    SetAcknowledged(&'static str),
    Remove,
    /// As `kubectl replace` does.
    DropRecord,
    Toggle(&'static str, &'static str),
    TogglePin,
    ToggleType,
    ToggleDualStack,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => select(&VALID[..]).prop_map(Step::Set),
        2 => select(&INVALID[..]).prop_map(Step::Set),
        2 => select(&VALID[..]).prop_map(Step::SetAcknowledged),
        4 => Just(Step::Remove),
        2 => Just(Step::DropRecord),
        1 => Just(Step::Toggle(INTERNAL, "true")),
        1 => Just(Step::Toggle(PREFIX, "/publicIPPrefixes/one")),
        1 => Just(Step::TogglePin),
        1 => Just(Step::ToggleType),
        2 => Just(Step::ToggleDualStack),
    ]
}

fn apply(step: &Step, service: &mut Value) {
    let address = service["status"]["loadBalancer"]["ingress"][0]["ip"]
        .as_str()
        .filter(|ip| ip.starts_with("203."))
        .map(String::from);
    let annotations = service["metadata"]["annotations"].as_object_mut().unwrap();
    let mut toggle = |key: &str, value: Option<&str>| {
        if let (None, Some(value)) = (annotations.remove(key), value) {
            annotations.insert(key.into(), value.into());
        }
    };
    match *step {
        Step::Toggle(key, value) => toggle(key, Some(value)),
        Step::TogglePin => toggle(PIN, address.as_deref()),
        Step::Remove => toggle(TAGS, None),
        Step::DropRecord => annotations.retain(|key, _| !key.starts_with("iptag-guard/retained")),
        Step::Set(tags) => _ = annotations.insert(TAGS.into(), tags.into()),
        Step::SetAcknowledged(tags) => {
            annotations.insert(TAGS.into(), tags.into());
            annotations
                .insert(ACKNOWLEDGE.into(), if tags.is_empty() { "none" } else { tags }.into());
        }
        Step::ToggleType => {
            service["spec"]["type"] =
                if service["spec"]["type"] == "ClusterIP" { "LoadBalancer" } else { "ClusterIP" }
                    .into();
        }
        Step::ToggleDualStack => {
            service["spec"]["ipFamilies"] = if service["spec"]["ipFamilies"] == json!(["IPv4"]) {
                json!(["IPv4", "IPv6"])
            } else {
                json!(["IPv4"])
            };
        }
    }
}

fn ask(
    route: fn(&Review<'_>, &View, &Settings) -> Answer,
    old: Option<&Value>,
    new: &Value,
    settings: &Settings,
) -> Value {
    let body = objects::review(old, new).to_string();
    let answer = route(&Review::read(&body).unwrap(), &View::default(), settings);
    serde_json::from_slice::<Value>(&answer.body).unwrap()["response"].take()
}

/// What the API server does with a write: mutate, then validate.
fn admit(old: Option<&Value>, new: &mut Value, settings: &Settings) -> Value {
    if let Some(patch) = ask(mutate, old, new, settings)["patch"].as_str() {
        let patch: json_patch::Patch =
            serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
        json_patch::patch(new, &patch).unwrap();
        assert_eq!(
            ask(mutate, old, new, settings)["patch"],
            Value::Null,
            "a mutation is idempotent"
        );
    }
    ask(validate, old, new, settings)
}

fn run(in_place: bool, edits: &[Vec<Step>]) {
    let settings = Settings { in_place, ..Settings::default() };
    let (mut azure, mut stored) = (Azure::new(in_place), None::<Value>);
    for edit in edits {
        let mut new = stored
            .clone()
            .unwrap_or_else(|| objects::expand(&json!({"annotations": {"team": "web"}})));
        new["metadata"]["annotations"].as_object_mut().unwrap().remove(ACKNOWLEDGE);
        for step in edit {
            apply(step, &mut new);
        }
        let response = admit(stored.as_ref(), &mut new, &settings);

        let mut synced = azure.clone();
        let outcome = synced.sync(&new);
        let harmless = outcome.is_ok() && synced.lost_to_tags == azure.lost_to_tags;
        let annotations = &new["metadata"]["annotations"];
        let pinned = annotations[PIN].is_string();
        if response["allowed"] == false {
            let valid = annotations[TAGS].as_str().is_none_or(|tags| VALID.contains(&tags));
            assert!(!(harmless && valid && !pinned), "a harmless edit was denied: {response}");
            continue;
        }
        let stale_pin = outcome.as_ref().is_err_and(|cause| cause.starts_with("no public IP has"));
        let acknowledged = objects::rules_in(&response)[1]
            .iter()
            .any(|rule| rule == "ip-recreate" || rule == "immutable-tag")
            && annotations[ACKNOWLEDGE].is_string();
        assert!(
            harmless || acknowledged || stale_pin,
            "a harmful edit was admitted: {outcome:?}, {response}, record {}",
            annotations[RETAINED]
        );
        // Once a sync has failed, the public IP is no longer what the Service says.
        let Ok(addresses) = outcome else { return };
        new["status"] = objects::status(addresses);
        (azure, stored) = (synced, Some(new));
    }
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_address_is_lost_by_surprise_and_no_harmless_edit_is_denied(
        in_place: bool,
        edits in prop::collection::vec(prop::collection::vec(step(), 1..3), 1..16),
    ) {
        run(in_place, &edits);
    }

    #[test]
    fn any_value_gets_a_small_printable_reply_and_only_valid_corrections(
        parts in prop::collection::vec(select(&[
            "FirstPartyUsage", "routingpreference", "RoutingPreference", "Internet", "=", "=", ":", ",", " ", "\n", "/A",
            "\u{200b}", "\u{1b}", "é", "\"", "{{", "}}",
        ][..]), 0..14),
    ) {
        crate::fuzz::tags(parts.concat().as_bytes());
    }
}
