use super::{Checks, Rule};
use crate::core::finding::{Finding, add_some};
use crate::core::policy::Severity;
use crate::core::tags::{Piece, pieces};
use crate::core::text::quote;
use crate::core::value::Value;

pub static RULE: Rule = Rule {
    id: "malformed-pair",
    default: Severity::Deny,
    summary: "A pair lacks exactly one `=`, a type or a value. A stray comma only warns.",
    why: "The cloud provider drops a pair without exactly one `=` in silence, and passes an empty \
          type or value on to Azure. If every pair is dropped, it asks for no tags at all.",
    fix: "Write `Type=value`, with commas between pairs. Bicep's `Type:value` and the \
          space-separated pairs of `az` do not work here.",
    example: "wrong: FirstPartyUsage:/NonProd\nright: FirstPartyUsage=/NonProd",
    checks: Checks { value: Some(check), ..Checks::NONE },
};

fn check(value: &Value<'_>, out: &mut Vec<Finding>) {
    let malformed =
        pieces(value.raw).filter(|piece| !piece.text.is_empty() && piece.whole().is_none());
    add_some(out, malformed, |piece| describe(value, piece));
    if pieces(value.raw).any(|piece| piece.text.is_empty()) {
        let fault = format!("{} has a stray comma", value.place());
        let fix = value.fix_or(|| "Remove it".into());
        out.push(
            Finding::new(&RULE, fault, value.effect("the cloud provider skips it"), fix)
                .minor(true),
        );
    }
}

fn describe(value: &Value<'_>, piece: Piece<'_>) -> Finding {
    const DROPPED: &str = "the cloud provider would drop it in silence";
    const SENT: &str = "the cloud provider would send it to Azure as it is";
    let (lack, effect) = match piece.pair {
        Some(("", _)) => ("has no type", SENT),
        Some(_) => ("has no value", SENT),
        None if piece.text.contains('=') => ("has more than one \"=\"", DROPPED),
        None => ("has no \"=\"", DROPPED),
    };
    let fault = format!("{} in {} {lack}", quote(piece.text), value.place());
    let fix = value
        .fix_or(|| "Write each tag as Type=value, with commas between tags, or remove it".into());
    Finding::new(&RULE, fault, value.effect(effect), fix)
}
