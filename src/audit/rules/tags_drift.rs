use super::Pairing;
use super::recreate_pending::how_to_match;
use crate::core::finding::Finding;
use crate::core::policy::Severity;
use crate::core::rules::{Checks, Rule};

pub static RULE: Rule = Rule {
    id: "tags-drift",
    default: Severity::Deny,
    summary: "A public IP has other tags than its Service asks for, and will not be deleted for it.",
    why: "The cloud provider leaves alone a public IP that a user made and, with in-place mutation \
          off, one that several Services share. With it on, the provider has not synced yet or \
          Azure refuses the change. Tags on the public IP of a Service without the annotation are \
          not drift.",
    fix: "Make the annotation say what the public IP has, or move to a public IP with the tags that you want.",
    example: "",
    checks: Checks::NONE,
};

pub fn check(pairing: &Pairing<'_>) -> Option<Finding> {
    let (ip, fault) = pairing.mismatch().filter(|(ip, _)| !pairing.recreates(ip))?;
    let effect = match (ip.services.len(), pairing.settings.in_place) {
        (0, _) => "the cloud provider never tags a public IP that a user made",
        (1, _) => "the cloud provider has not synced yet, or Azure refuses the change",
        (_, true) => "of the Services that share it, the last to sync wins",
        (_, false) => {
            "the cloud provider will delete it once the other Services that share it have left"
        }
    };
    Some(Finding::new(&RULE, fault, effect, how_to_match(pairing, ip, "To accept the real tags")))
}
