use super::ip_release::outcome;
use crate::core::change::ServiceChange;
use crate::core::finding::{Finding, Risk, Rule, Severity};
use crate::core::provider::Fate;
use crate::core::wording;

pub static RULE: Rule = Rule {
    id: "ip-delete",
    default: Severity::Warn,
    summary: "Deleting a Service, or its Namespace, deletes a managed address. In `check --before`, \
          the Service is gone or renamed. It denies on a protected Service.",
    why: "The public IP goes with the last Service that is listed on it. A Service that is made \
          again, under any name, gets another address.",
    fix: "First run `iptag-guard keep`, so that the address survives. To let it go on a protected \
          Service, list it in `iptag-guard/allow-release`, and then delete.",
    example: "kubectl annotate service NAME iptag-guard/allow-release=203.0.113.7",
};

pub fn check(change: &ServiceChange<'_>, out: &mut Vec<Finding>) {
    let mut lost = change.prediction.released();
    lost.retain(|effect| matches!(effect.fate, Fate::Deleted { .. }));
    let Some(first) = lost.first() else { return };
    let fault = format!(
        "deleting Service {} {} {}",
        change.service.meta.id(),
        if change.is_sure_of(&lost) { "costs" } else { "may cost" },
        wording::public_ips(lost.iter().copied())
    );
    let stake = wording::stake(Risk::Delete, &lost, "Update whatever holds the old address");
    let finding = Finding::new(
        &RULE,
        fault,
        outcome(change, first),
        wording::keep_offer(&change.service.meta),
    );
    out.push(Finding { minor: stake.is_none(), stake, ..finding });
}
