use super::{Checks, Rule};
use crate::core::change::ServiceChange;
use crate::core::finding::Finding;
use crate::core::model::Family;
use crate::core::policy::Severity;
use crate::core::tags::ROUTING_PREFERENCE;

pub static RULE: Rule = Rule {
    id: "routing-unsupported",
    default: Severity::Deny,
    summary: "RoutingPreference is set on a public IPv6, dual-stack or Basic SKU load balancer.",
    why: "Routing preference needs IPv4 and the Standard SKU, and the cloud provider gives both \
          public IPs of a dual-stack Service the same tags. The SKU is known from `--cloud-config`.",
    fix: "Remove RoutingPreference, or serve IPv6 from a second Service without it.",
    example: "wrong: ipFamilies: [IPv4, IPv6]\nright: ipFamilies: [IPv4]",
    checks: Checks { service: Some(check), ..Checks::NONE },
};

fn check(change: &ServiceChange<'_>, out: &mut Vec<Finding>) {
    if !change.value.as_ref().is_some_and(|value| value.wanted.has(ROUTING_PREFERENCE)) {
        return;
    }
    let (need, fix) = if change.is_managed(Family::IPv6) {
        (
            "IPv4",
            "Remove RoutingPreference, or set spec.ipFamilyPolicy: SingleStack and spec.ipFamilies: [IPv4]",
        )
    } else if change.settings.basic_sku && change.is_managed(Family::IPv4) {
        (
            "the Standard SKU",
            "Remove RoutingPreference, or move the cluster to loadBalancerSku: standard",
        )
    } else {
        return;
    };
    let has = if change.is_managed(Family::IPv6) { "an IPv6" } else { "a Basic" };
    let fault = format!(
        "RoutingPreference needs {need}, and Service {} has {has} public IP",
        change.new.meta.id()
    );
    out.push(Finding::new(&RULE, fault, "Azure would refuse it", fix));
}
