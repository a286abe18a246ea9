use super::{Checks, Rule};
use crate::core::change::{ServiceChange, name_addresses};
use crate::core::finding::Finding;
use crate::core::policy::Severity;

pub static RULE: Rule = Rule {
    id: "ip-release",
    default: Severity::Warn,
    summary: "A live Service with IP tags gives up its address: it changes type, turns internal or selects another public IP.",
    why: "The cloud provider deletes a managed public IP that no Service uses, and the address does not come back.",
    fix: "Nothing, if you meant it. Use `--deny ip-release` to refuse such edits.",
    example: "",
    checks: Checks { service: Some(check), ..Checks::NONE },
};

fn check(change: &ServiceChange<'_>, out: &mut Vec<Finding>) {
    let Some(old) = change.live().filter(|old| old.tags().is_some() || change.value.is_some())
    else {
        return;
    };
    let released: Vec<_> = old.pips().filter(|(family, _)| !change.keeps(*family)).collect();
    let Some((family, _)) = released.first() else { return };
    let reason = change.new.why_not_public().unwrap_or(if change.new.pip(*family).is_some() {
        "selects another public IP"
    } else {
        "has one IP family less"
    });
    let addresses = name_addresses(released.iter().map(|(family, _)| old.address(*family)));
    let effect = if released.iter().all(|(_, pip)| pip.is_user_assigned()) {
        "the public IP is detached and kept, since a user made it"
    } else {
        "the cloud provider deletes a managed public IP that no Service uses"
    };
    let fault = format!("the Service gives up {addresses}, as it now {reason}");
    out.push(Finding::new(&RULE, fault, effect, "Leave that edit out if the address must stay"));
}
