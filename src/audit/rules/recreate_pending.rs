use super::Pairing;
use crate::audit::azure::PublicIp;
use crate::core::finding::Finding;
use crate::core::judge;
use crate::core::model::{ENV, Key};
use crate::core::policy::{Severity, Verdict};
use crate::core::rules::{Checks, Rule};
use crate::core::settings::Settings;
use crate::core::tags::TagSet;
use crate::core::text::yaml_line;
use crate::core::view::View;

pub static RULE: Rule = Rule {
    id: "recreate-pending",
    default: Severity::Deny,
    summary: "A managed, unshared public IP has other tags than its Service asks for, and in-place mutation is off.",
    why: "The cloud provider's next sync deletes it. If Azure Policy adds a tag that the \
          annotation lacks, that happens at every sync.",
    fix: "Set the annotation to the real tags. The webhook takes that for a change, so set \
          `iptag-guard/allow-change-to` to them too; it then warns of a deletion that will not \
          happen. Removing the annotation also keeps the address.",
    example: "",
    checks: Checks::NONE,
};

pub fn check(pairing: &Pairing<'_>) -> Option<Finding> {
    let (ip, fault) = pairing.mismatch().filter(|(ip, _)| pairing.recreates(ip))?;
    Some(Finding::new(
        &RULE,
        fault,
        "the cloud provider's next sync deletes it",
        how_to_match(pairing, ip, "To keep the address"),
    ))
}

/// An edit that ends the mismatch without touching Azure, and that the webhook admits.
pub(super) fn how_to_match(pairing: &Pairing<'_>, ip: &PublicIp, purpose: &str) -> String {
    let real = ip.tags();
    let edits = [(Key::Tags, real.to_value()), (Key::AllowChangeTo, real.to_acknowledgement())];
    let mut edited = pairing.service.clone();
    for (key, value) in &edits {
        edited.meta.annotations.set(*key, value.clone());
    }
    let enforcing = Settings { warn_only: false, ..pairing.settings.clone() };
    let admitted = !judge::service(Some(pairing.service), &edited, &View::default(), &enforcing)
        .iter()
        .any(Verdict::denies);
    let fits_all = pairing.all.iter().all(|ip| ip.has_exactly(&TagSet::parse(&edits[0].1)));
    let first = if pairing.service.meta.is(&pairing.settings.router) {
        format!("unset {ENV} on the operator, which would write it back, and ")
    } else {
        String::new()
    };
    if admitted && fits_all {
        let [tags, acknowledgement] = edits.map(|(key, value)| yaml_line(key.name(), &value));
        format!("{purpose}, {first}set both of these in one edit:\n{tags}\n{acknowledgement}")
    } else {
        format!("{purpose}, {first}remove the annotation {}", Key::Tags.name())
    }
}
