use super::{Checks, Rule};
use crate::core::change::{EnvChange, ServiceChange, name_addresses};
use crate::core::finding::Finding;
use crate::core::model::{ENV, EnvValue};
use crate::core::policy::Severity;
use crate::core::tags::{TagSet, operator_objection};
use crate::core::text::quote;

pub static RULE: Rule = Rule {
    id: "unverified",
    default: Severity::Warn,
    summary: "The outcome depends on something that iptag-guard cannot see.",
    why: "There are three cases. The variable comes from `valueFrom` or `$(VAR)`. The variable \
          changes while the router is out of sight, without `--cluster`. Or an empty annotation is \
          added to a live Service with no known tags, whose public IP Azure Policy may have tagged.",
    fix: "Write the value out, run with `--cluster`, or look at the real tags with `iptag-guard audit`.",
    example: "",
    checks: Checks { service: Some(service), env: Some(env), ..Checks::NONE },
};

fn service(change: &ServiceChange<'_>, out: &mut Vec<Finding>) {
    if !change.value.as_ref().is_some_and(|value| value.wanted.is_empty()) {
        return;
    }
    let unknown: Vec<_> =
        change.kept().filter(|kept| kept.current.is_none()).map(|kept| kept.address).collect();
    if !unknown.is_empty() {
        let outcome = if change.settings.in_place { "clear them" } else { "delete it" };
        out.push(Finding::new(
            &RULE,
            format!("azure-pip-ip-tags asks for no tags on {}", name_addresses(unknown)),
            format!("if Azure Policy has given it any, the cloud provider will {outcome}"),
            "Leave the annotation out, or look first with iptag-guard audit",
        ));
    }
}

fn env(change: &EnvChange<'_>, out: &mut Vec<Finding>) {
    if let Some(EnvValue::Indirect(origin)) = &change.new.tags {
        out.push(Finding::new(
            &RULE,
            format!("{ENV} comes from {}", quote(origin)),
            "its value cannot be checked before the operator uses it",
            "Write the value out",
        ));
    }
    let (Some(value), Some(old)) = (change.router_write(), change.old) else { return };
    let same_tags =
        !change.turns_on() && old.literal().is_some_and(|old| TagSet::parse(old) == value.wanted);
    if !change.sees_router() && !same_tags && operator_objection(value.raw).is_none() {
        let risk = if change.settings.in_place {
            "Azure may refuse the new tags"
        } else {
            "it may lose its address"
        };
        out.push(Finding::new(
            &RULE,
            format!(
                "{ENV} changes the tags of router {}, which is out of sight",
                change.settings.router
            ),
            format!("if the router exists, {risk}"),
            "Run iptag-guard with --cluster",
        ));
    }
}
