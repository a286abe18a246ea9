use super::Pairing;
use crate::core::finding::Finding;
use crate::core::model::Key;
use crate::core::policy::Severity;
use crate::core::rules::{Checks, Rule};
use crate::core::text::{shell, some_of};

pub static RULE: Rule = Rule {
    id: "ip-not-found",
    default: Severity::Warn,
    summary: "The listing has no public IP for a Service, or several that cannot be told apart.",
    why: "Most often the listing is of the wrong resource group. The public IP is in the node \
          resource group of the cluster that runs the Service. For the HyperShift router that is \
          the management cluster, not a hosted one.",
    fix: "List the whole subscription. Where two clusters have a Service of the same name, give \
          `--cluster-name`, or Services with their UIDs.",
    example: "",
    checks: Checks::NONE,
};

pub fn check(pairing: &Pairing<'_>) -> Option<Finding> {
    let (fault, fix) = match pairing.candidates {
        [_] => return None,
        [] => {
            let fix = match pairing.service.meta.annotations.non_empty(Key::ResourceGroup) {
                Some(group) => format!("List the resource group that the Service names: az network public-ip list -o json -g {}", shell(group)),
                None if pairing.service.meta.is(&pairing.settings.router) => {
                    "List the management cluster's resource group, not a hosted cluster's, or the whole subscription: az network public-ip list -o json".into()
                }
                None => "List the cluster's node resource group, or the whole subscription: az network public-ip list -o json".into(),
            };
            (
                format!(
                    "the listing has no {} public IP for this Service, and {}",
                    pairing.family.as_str(),
                    pairing.coverage
                ),
                fix,
            )
        }
        several => {
            let names = some_of(
                several.iter().map(|ip| format!("{}/{}", ip.resource.group, ip.resource.name)),
            );
            (
                format!("the listing is ambiguous: its public IP could be any of {names}"),
                "Give --cluster-name, or list one cluster's resource group".into(),
            )
        }
    };
    Some(Finding::new(&RULE, fault, "nothing can be said of its real tags", fix))
}
