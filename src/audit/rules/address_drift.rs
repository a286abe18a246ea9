use super::{Pairing, describe};
use crate::core::finding::Finding;
use crate::core::policy::Severity;
use crate::core::rules::{Checks, Rule};

pub static RULE: Rule = Rule {
    id: "address-drift",
    default: Severity::Deny,
    summary: "A Service shows another address than its public IP has.",
    why: "After the public IP is recreated, the Service shows the old address until a later sync.",
    fix: "Point DNS and allow-lists at the real address. The old one cannot be had back.",
    example: "",
    checks: Checks::NONE,
};

pub fn check(pairing: &Pairing<'_>) -> Option<Finding> {
    let ip = pairing.ip()?;
    let (shown, real) = (pairing.service.address(pairing.family)?, ip.address?);
    (!pairing.service.addresses().contains(&real)).then(|| {
        Finding::new(
            &RULE,
            format!("the Service shows {shown}, but its load balancer has {}", describe(ip)),
            "traffic to the address that it shows does not arrive",
            format!("Point DNS and allow-lists at {real}"),
        )
    })
}
