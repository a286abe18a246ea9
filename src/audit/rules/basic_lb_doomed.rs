use std::collections::HashSet;

use crate::audit::Audit;
use crate::audit::listing::Resource;
use crate::core::finding::Finding;
use crate::core::policy::Severity;
use crate::core::rules::{Checks, Rule};
use crate::core::text::{name, some_of};

pub static RULE: Rule = Rule {
    id: "basic-lb-doomed",
    default: Severity::Deny,
    summary: "The cloud provider will delete this Basic load balancer at its next sync.",
    why: "When its `loadBalancerSku` is standard, the default, any Service sync deletes the Basic \
          load balancers named `<cluster>` and `<cluster>-internal`, whoever made them. It needs \
          `--cloud-config`. The cluster's name comes from `--cluster-name`, else from the public \
          IPs' tags, else from such a pair of names.",
    fix: "Set `loadBalancerSku: basic` in the cloud config, or make the load balancer Standard.",
    example: "",
    checks: Checks::NONE,
};

pub(in crate::audit) fn check(audit: &mut Audit<'_>) {
    let (inputs, cloud) = (audit.inputs, audit.cloud);
    let group = cloud.and_then(|cloud| cloud.resource_group.as_deref());
    let basic = inputs.load_balancers.items.iter().filter(|lb| lb.basic).map(|lb| &lb.resource);
    let basic: Vec<&Resource> = basic
        .filter(|lb| group.is_none_or(|group| group.eq_ignore_ascii_case(&lb.group)))
        .collect();
    if basic.is_empty() || audit.settings.basic_sku {
        return;
    }
    let scoped =
        |resource: &Resource, name: &str| format!("{}/{name}", resource.group).to_lowercase();
    let present: HashSet<String> = inputs
        .load_balancers
        .items
        .iter()
        .map(|lb| scoped(&lb.resource, &lb.resource.name))
        .collect();
    let tagged = inputs
        .public_ips
        .items
        .iter()
        .filter_map(|ip| Some((&ip.resource, ip.cluster.as_deref()?)));
    let (tagged_groups, tagged): (HashSet<String>, HashSet<String>) =
        tagged.map(|(ip, cluster)| (scoped(ip, ""), scoped(ip, cluster))).unzip();
    let mut undecided = Vec::new();
    for balancer in basic {
        let own = balancer.name.to_lowercase();
        let stem = own.strip_suffix("-internal").unwrap_or(&own);
        let doomed = match audit.cluster_name {
            _ if cloud.is_none() => None,
            Some(cluster) => Some([&*own, stem].contains(&&*cluster.to_lowercase())),
            None if tagged_groups.contains(&scoped(balancer, "")) => {
                Some([&*own, stem].iter().any(|name| tagged.contains(&scoped(balancer, name))))
            }
            None => [stem, &format!("{stem}-internal")]
                .iter()
                .all(|name| present.contains(&scoped(balancer, name)))
                .then_some(true),
        };
        match doomed {
            None => undecided.push(&balancer.name),
            Some(false) => {}
            Some(true) => audit.add(balancer, Finding::new(
                &RULE,
                format!("load balancer {} is Basic, has the cluster's name, and the cloud config's SKU is standard", name(&balancer.name)),
                "the cloud provider deletes it at its next sync of any Service",
                "Set loadBalancerSku: basic in the cloud config, or make the load balancer Standard",
            )),
        }
    }
    if !undecided.is_empty() {
        let flag = if cloud.is_none() { "--cloud-config" } else { "--cluster-name" };
        audit.report.notes.push(format!("cannot tell whether the cloud provider will delete Basic load balancer {}: give {flag}", some_of(undecided)));
    }
}
