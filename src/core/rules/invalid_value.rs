use super::{Checks, Rule};
use crate::core::finding::{Finding, add_some};
use crate::core::policy::Severity;
use crate::core::tags::{INTERNET, ROUTING_PREFERENCE};
use crate::core::text::{brief, has_invisible, quote};
use crate::core::value::Value;

pub static RULE: Rule = Rule {
    id: "invalid-value",
    default: Severity::Deny,
    summary: "RoutingPreference is not `Internet`, or a value holds an invisible character or an \
              unexpanded `{{ }}` or `${ }`.",
    why: "The cloud provider sends the value to Azure exactly as it is written.",
    fix: "Correct the value. Microsoft's network is the default routing and needs no tag.",
    example: "wrong: RoutingPreference=internet\nright: RoutingPreference=Internet",
    checks: Checks { value: Some(check), ..Checks::NONE },
};

fn check(value: &Value<'_>, out: &mut Vec<Finding>) {
    let invalid = value.pairs().filter_map(|(kind, tag)| Some((kind, tag, flaw(kind, tag)?)));
    add_some(out, invalid, |(kind, tag, (flaw, advice))| {
        let fault = format!("the {} value {} in {} {flaw}", brief(kind), quote(tag), value.place());
        Finding::new(&RULE, fault, "Azure would get it as it is", value.fix_or(|| advice.into()))
    });
}

/// What is wrong with a value, and what to do about it.
fn flaw(kind: &str, tag: &str) -> Option<(&'static str, &'static str)> {
    let encloses = |open: &str, close: char| {
        tag.split_once(open).is_some_and(|(_, rest)| rest.contains(close))
    };
    if tag.contains('{') && (encloses("{{", '}') || encloses("${", '}')) {
        Some(("is an unexpanded template", "Render the template before applying it"))
    } else if has_invisible(tag) {
        Some(("holds a control or invisible character", "Type the value again without it"))
    } else if kind == ROUTING_PREFERENCE && tag != INTERNET {
        Some((
            "is not \"Internet\"",
            "Write RoutingPreference=Internet, or remove the tag to route over Microsoft's network",
        ))
    } else {
        None
    }
}
