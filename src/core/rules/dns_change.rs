use crate::core::change::ServiceChange;
use crate::core::finding::{Finding, Rule, Severity};
use crate::core::keys::Key;
use crate::core::text::quote;

pub static RULE: Rule = Rule {
    id: "dns-change",
    default: Severity::Warn,
    summary: "A live Service's DNS label is emptied or changed.",
    why: "The old name under `cloudapp.azure.com` stops resolving, and another Azure customer can \
          claim it. Removing the annotation, unlike emptying it, keeps the name.",
    fix: "Keep the label, or first move every CNAME record off the old name.",
    example: "",
};

pub fn check(change: &ServiceChange<'_>, out: &mut Vec<Finding>) {
    let old = change.old.filter(|old| old.is_live() && change.service.is_public());
    let before = old.and_then(|old| old.meta.annotations.non_empty(Key::DnsLabel));
    let (Some(before), Some(after)) = (before, change.service.annotation(Key::DnsLabel)) else {
        return;
    };
    if !before.eq_ignore_ascii_case(after) {
        let to = if after.is_empty() {
            "is emptied".into()
        } else {
            format!("changes to {}", quote(after))
        };
        let finding = Finding::new(
            &RULE,
            format!("the DNS label {} {to}", quote(before)),
            "its cloudapp.azure.com name stops resolving, and anyone can take it",
            "Keep the label, or first update every CNAME record that points at it",
        );
        out.push(finding.at(Key::DnsLabel));
    }
}
