use std::collections::HashSet;

use crate::audit::Audit;
use crate::audit::listing::{Item, LOAD_BALANCERS, Listing, PUBLIC_IPS};
use crate::core::finding::Finding;
use crate::core::policy::Severity;
use crate::core::rules::{Checks, Rule};
use crate::core::text::{name, shell, some_of};

pub static RULE: Rule = Rule {
    id: "resource-missing",
    default: Severity::Deny,
    summary: "ARM reports a load balancer or public IP as created, and a complete listing of that type lacks it.",
    why: "A deployment goes on reading \"Succeeded\" when something later deletes what it made. \
          For a load balancer, see `basic-lb-doomed`. A partial listing, or one of another \
          resource group, proves nothing and gives only a note.",
    fix: "Find what deleted it in the activity log, remove that cause, and deploy again.",
    example: "",
    checks: Checks::NONE,
};

pub(in crate::audit) fn check(audit: &mut Audit<'_>) {
    compare(
        audit,
        &audit.inputs.load_balancers,
        LOAD_BALANCERS,
        "load balancer",
        "--load-balancers",
    );
    compare(audit, &audit.inputs.public_ips, PUBLIC_IPS, "public IP", "--public-ips");
}

fn compare<T: Item>(
    audit: &mut Audit<'_>,
    listing: &Listing<T>,
    kind: &str,
    noun: &str,
    flag: &str,
) {
    let operations = &audit.inputs.operations.items;
    let deleted: HashSet<String> =
        operations.iter().filter(|op| op.deletes).map(|op| op.resource.key()).collect();
    let created = operations
        .iter()
        .map(|op| &op.resource)
        .filter(|made| made.is_a(kind) && !deleted.contains(&made.key()));
    let mut unproven = Vec::new();
    for resource in created.filter(|resource| !listing.has(resource)) {
        if !listing.would_show(resource) {
            unproven.push(format!("{}/{}", resource.group, resource.name));
            continue;
        }
        let fault = format!(
            "ARM reports {noun} {} as created, and resource group {} does not have it",
            name(&resource.name),
            name(&resource.group)
        );
        let effect = if kind == LOAD_BALANCERS {
            "something deleted it later, as the cloud provider does to Basic ones (see basic-lb-doomed)"
        } else {
            "something deleted it later"
        };
        let fix = format!(
            "Find out what, then deploy again: az monitor activity-log list --offset 7d -g {}",
            shell(&resource.group)
        );
        audit.add(resource, Finding::new(&RULE, fault, effect, fix));
    }
    if !unproven.is_empty() {
        let reason = if listing.is_given() {
            format!("the {flag} listing {}", listing.coverage())
        } else {
            format!("no {flag} listing was read")
        };
        audit.report.notes.push(format!(
            "cannot tell whether {noun} {} still exists: {reason}",
            some_of(unproven)
        ));
    }
}
