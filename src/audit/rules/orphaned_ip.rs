use super::describe;
use crate::audit::Audit;
use crate::core::finding::Finding;
use crate::core::policy::Severity;
use crate::core::rules::{Checks, Rule};
use crate::core::text::{shell, some_of};

pub static RULE: Rule = Rule {
    id: "orphaned-ip",
    default: Severity::Warn,
    summary: "A managed public IP is attached to nothing.",
    why: "It serves no traffic and is still billed. Either its Service is gone, or a sync stopped half way.",
    fix: "Look at the Events of the Service that it lists. If that is gone, delete the public IP.",
    example: "",
    checks: Checks::NONE,
};

pub(in crate::audit) fn check(audit: &mut Audit<'_>) {
    for ip in &audit.inputs.public_ips.items {
        if ip.is_managed() && !ip.attached && ip.may_belong_to(audit.cluster_name) {
            let fault = format!(
                "{}, made for Service {}, is attached to nothing",
                describe(ip),
                some_of(&ip.services)
            );
            let (group, name) = (shell(&ip.resource.group), shell(&ip.resource.name));
            let fix = format!(
                "If that Service is gone and nothing needs the address: az network public-ip delete -g {group} -n {name}"
            );
            audit.add(&ip.resource, Finding::new(&RULE, fault, "it serves no traffic", fix));
        }
    }
}
