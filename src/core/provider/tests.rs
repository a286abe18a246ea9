//! `predict`, against the outcomes that were recorded from the provider's own code.

use std::collections::BTreeSet;
use std::sync::Arc;

use kit::model::{GROUP, Recorded};
use serde::Deserialize;

use super::{Fate, World, predict};
use crate::core::model::{GeneratedName, Match, ObjectName, Service};
use crate::core::settings::Settings;
use crate::core::view::View;

/// What is predicted wrongly of one edit, if anything.
fn fault(case: &Recorded, observes: bool) -> Option<String> {
    let mut view = View::default();
    case.before
        .services
        .values()
        .for_each(|service| view.services.insert(Service::deserialize(service).unwrap()));
    view.public_ips = observes.then(|| Arc::new(crate::testing::inventory(&case.before.azure)));
    let settings = Settings {
        in_place: case.before.azure.in_place,
        group: Some(GROUP.into()),
        ..Settings::default()
    };
    let new = case.new.as_ref().map(|new| Service::deserialize(new).unwrap());
    let old = view.services.get(&ObjectName::new("shop", &case.edited));
    let prediction = predict(old, new.as_ref(), World::new(&view, &settings));

    let doomed = prediction
        .effects
        .iter()
        .filter(|effect| matches!(effect.fate, Fate::Recreated | Fate::Deleted { .. }));
    let deleted: BTreeSet<String> = doomed
        .filter(|_| !prediction.surely_fails())
        .filter_map(|effect| Some(effect.ip.address?.to_string()))
        .collect();
    let fails = case.then.failing.contains(&case.edited);
    // Inference cannot know that a pinned public IP is missing, and takes the move for granted.
    let is_right =
        deleted == case.then.deleted || (!observes && fails && case.then.deleted.is_empty());
    (!is_right || (prediction.surely_fails() && !fails))
        .then(|| format!("{}: {prediction:#?}", case.name))
}

#[test]
fn it_names_exactly_the_addresses_that_were_deleted() {
    let all = Recorded::all();
    let observed = all.iter().filter_map(|case| fault(case, true));
    let inferred =
        all.iter().filter(|case| !case.needs_listing).filter_map(|case| fault(case, false));
    let faults: Vec<String> = observed.chain(inferred).collect();
    assert!(all.len() > 600 && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_name_that_was_cut_is_still_its_services_own() {
    let uid = kit::objects::UID;
    let own = GeneratedName::new(uid, Some("/x/a-rather-long-prefix-name"), true);
    for cluster in [5, 30, 50] {
        let whole = format!(
            "{}-{}-a-rather-long-prefix-name",
            "c".repeat(cluster),
            GeneratedName::base_of(uid)
        );
        let name =
            GeneratedName::parse(&format!("{}-IPv6", &whole[..whole.len().min(75)])).unwrap();
        assert_eq!((name.matches(&own), name.is_of(uid)), (Match::Yes, true), "{cluster}");
        assert_eq!(
            name.matches(&GeneratedName::new("1".repeat(32).as_str(), None, true)),
            Match::No
        );
    }
}
