use std::collections::BTreeMap;

use super::{Checks, Rule};
use crate::core::finding::{Finding, add_some};
use crate::core::policy::Severity;
use crate::core::text::{brief, quote};
use crate::core::value::Value;

pub static RULE: Rule = Rule {
    id: "duplicate-type",
    default: Severity::Deny,
    summary: "One type has two values. The same pair twice only warns.",
    why: "The cloud provider keeps the last value of a type and drops the others in silence.",
    fix: "Keep one value for each type.",
    example: "wrong: FirstPartyUsage=/NonProd,FirstPartyUsage=/Unprivileged\nright: FirstPartyUsage=/Unprivileged",
    checks: Checks { value: Some(check), ..Checks::NONE },
};

fn check(value: &Value<'_>, out: &mut Vec<Finding>) {
    if !value.raw.contains(',') {
        return;
    }
    let mut last: BTreeMap<&str, &str> = BTreeMap::new();
    // For each repeated type, an earlier value: one that differs from the next, if there is one.
    let mut repeats: BTreeMap<&str, (&str, &str)> = BTreeMap::new();
    for (kind, tag) in value.pairs() {
        if let Some(earlier) = last.insert(kind, tag)
            && (earlier != tag || !repeats.contains_key(kind))
        {
            repeats.insert(kind, (earlier, tag));
        }
    }
    add_some(out, repeats.iter().filter(|(_, (a, b))| a != b), |(kind, (earlier, kept))| {
        let fault = format!(
            "{} is both {} and {} in {}",
            brief(kind),
            quote(earlier),
            quote(kept),
            value.place()
        );
        let one_each = value.wanted.to_value();
        let fix = if value.offers(&one_each) {
            format!("Keep one, as in {}", value.assignment(&one_each))
        } else {
            "Keep one of them".into()
        };
        Finding::new(&RULE, fault, "the cloud provider would keep only the last", fix)
    });
    add_some(out, repeats.iter().filter(|(_, (a, b))| a == b), |(kind, (tag, _))| {
        let fault = format!("{}={} is repeated in {}", brief(kind), brief(tag), value.place());
        Finding::new(&RULE, fault, "it is set once", value.fix_or(|| "Remove the repeat".into()))
            .minor(true)
    });
}
