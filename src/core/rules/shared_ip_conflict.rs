use super::{Checks, Rule};
use crate::core::change::{ServiceChange, name_addresses};
use crate::core::finding::Finding;
use crate::core::model::{Family, Pip, Service};
use crate::core::policy::Severity;
use crate::core::tags::TagSet;
use crate::core::value::Value;

pub static RULE: Rule = Rule {
    id: "shared-ip-conflict",
    default: Severity::Deny,
    summary: "A Service starts to pin another Service's managed address while it asks for other tags.",
    why: "The cloud provider compares tags before it lists the newcomer on the public IP, so it \
          deletes the first Service's address. Where the two already share it, or a user made the \
          public IP, nothing is deleted now and this only warns. It needs `--cluster`.",
    fix: "Ask for the same tags as the Service that has the address, or leave the annotation out.",
    example: "",
    checks: Checks { service: Some(check), ..Checks::NONE },
};

fn check(change: &ServiceChange<'_>, out: &mut Vec<Finding>) {
    let Some(value) = &change.value else { return };
    let conflicts =
        change.new.pips().filter_map(|(family, pip)| conflict(change, value, family, pip));
    out.extend(conflicts.min_by_key(|finding| finding.minor));
}

fn conflict(
    change: &ServiceChange<'_>,
    value: &Value<'_>,
    family: Family,
    pip: Pip<'_>,
) -> Option<Finding> {
    let own_address =
        change.live().filter(|_| change.keeps(family)).and_then(|old| old.address(family));
    let mut others = change.others(own_address.map_or(pip, Pip::Address));
    others.retain(|other| other.address(family).is_some());
    let (other, theirs) = if own_address.is_some() {
        // One that asks for nothing is content with any tags.
        others
            .iter()
            .filter_map(|other| Some((*other, TagSet::parse(other.tags()?))))
            .find(|(_, tags)| *tags != value.wanted)?
    } else {
        // The Service that the public IP was made for knows its tags best.
        let rank = |other: &&Service| {
            (!matches!(other.pip(family), Some(Pip::Own(_))), other.current_value(family).is_none())
        };
        let other = others.iter().copied().min_by_key(rank)?;
        Some((other, other.current_tags(family).unwrap_or_default()))
            .filter(|(_, tags)| *tags != value.wanted)?
    };
    let user_assigned = pip.is_user_assigned()
        || others.iter().any(|other| other.pip(family).is_some_and(Pip::is_user_assigned));
    let effect = match (user_assigned, own_address.is_some(), change.settings.in_place) {
        (true, ..) => "the cloud provider sets neither on a public IP that a user made",
        (_, _, true) => "the last Service to sync would overwrite the other's tags",
        (_, true, _) => "the cloud provider may delete the address once one of them leaves",
        _ => "the cloud provider would delete that Service's address",
    };
    let fault = format!(
        "this asks for {} on {}, which Service {} has with {theirs}",
        value.wanted,
        name_addresses([other.address(family)]),
        other.meta.id()
    );
    let same = theirs.to_value();
    let fix = if !theirs.is_empty() && value.offers(&same) {
        format!("Remove the annotation, or use {}", value.assignment(&same))
    } else {
        format!("Remove {}", value.place())
    };
    Some(Finding::new(&RULE, fault, effect, fix).minor(user_assigned || own_address.is_some()))
}
