use super::{Checks, Rule};
use crate::core::change::{EnvChange, ServiceChange};
use crate::core::finding::Finding;
use crate::core::model::{ARO_HCP, ENV, Family, MANAGED_SERVICE};
use crate::core::policy::Severity;

pub static RULE: Rule = Rule {
    id: "no-effect",
    default: Severity::Warn,
    summary: "The annotation is on a Service with no managed public IP, or the variable is set without `MANAGED_SERVICE=ARO-HCP`.",
    why: "The cloud provider tags only the public IPs that it makes. An `azure-pip-name` that is \
          not in the provider's generated form is taken as a public IP that a user made. The \
          operator runs shared ingress only for ARO-HCP.",
    fix: "Remove the setting. For your own public IP, set the tags when you create it: \
          `az network public-ip create --ip-tags`.",
    example: "",
    checks: Checks { service: Some(service), env: Some(env), ..Checks::NONE },
};

fn service(change: &ServiceChange<'_>, out: &mut Vec<Finding>) {
    let Some(value) = &change.value else { return };
    if Family::BOTH.into_iter().any(|family| change.is_managed(family)) {
        return;
    }
    let (reason, effect, fix) = match change.new.why_not_public() {
        Some(reason) => (
            reason,
            "there is no Azure public IP to tag",
            "Remove it, or make the Service a public load balancer",
        ),
        None => (
            "names a public IP that a user made",
            "the cloud provider leaves its tags alone",
            "Set the tags on the public IP itself",
        ),
    };
    let whose = if change.is_router() { "the router" } else { "the Service" };
    out.push(Finding::new(
        &RULE,
        format!("{} does nothing, as {whose} {reason}", value.place()),
        effect,
        fix,
    ));
}

fn env(change: &EnvChange<'_>, out: &mut Vec<Finding>) {
    if change.new.tags.is_some() && !change.new.shared_ingress {
        out.push(Finding::new(
            &RULE,
            format!("{ENV} does nothing without {MANAGED_SERVICE}={ARO_HCP}"),
            "no shared ingress router gets the tags",
            "Remove it, or install HyperShift with --managed-service ARO-HCP",
        ));
    }
}
