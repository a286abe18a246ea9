use super::ip_recreate::{describe_move, how_to_acknowledge};
use super::{Checks, Rule};
use crate::core::change::{ServiceChange, name_addresses};
use crate::core::finding::Finding;
use crate::core::policy::Severity;
use crate::core::tags::FIRST_PARTY_USAGE;

pub static RULE: Rule = Rule {
    id: "immutable-tag",
    default: Severity::Deny,
    summary: "In-place mutation is on, and a live Service adds, changes or drops a tag other than FirstPartyUsage.",
    why: "Only FirstPartyUsage is known to change on an existing public IP. When Azure refuses \
          the update, the Service fails to sync until the value is put back.",
    fix: "Change only FirstPartyUsage, or make a new Service with the tags that you want. To send \
          the change anyway, set `iptag-guard/allow-change-to` to the new tags.",
    example: "wrong: NetworkDomain=/Edge to NetworkDomain=/Core\nright: FirstPartyUsage=/NonProd to FirstPartyUsage=/Unprivileged",
    checks: Checks { service: Some(check), ..Checks::NONE },
};

fn check(change: &ServiceChange<'_>, out: &mut Vec<Finding>) {
    let Some(value) = change.value.as_ref().filter(|_| change.settings.in_place) else { return };
    let mut refused = change.retagged();
    refused.retain(|kept| {
        kept.current.clone().unwrap_or_default().without(FIRST_PARTY_USAGE)
            != value.wanted.without(FIRST_PARTY_USAGE)
    });
    let Some(first) = refused.first() else { return };
    let fault =
        format!("{} touches more than FirstPartyUsage", describe_move(change, first, value));
    let effect = format!(
        "Azure is not known to allow that on {}, and a refusal stops the Service from syncing{}",
        name_addresses(refused.iter().map(|kept| kept.address)),
        if change.is_router() { ", which every hosted cluster depends on" } else { "" }
    );
    out.push(Finding::new(&RULE, fault, effect, how_to_acknowledge(change, value)));
}
