//! Compares what Kubernetes and ARM declare with what Azure holds.

mod azure;
mod inputs;
mod listing;
mod matching;
mod rules;

pub use inputs::Inputs;
pub use rules::RULES;

use self::azure::PublicIp;
use self::listing::{PUBLIC_IPS, Resource};
use self::matching::Index;
use self::rules::{Pairing, basic_lb_doomed, empty_backend_pool, orphaned_ip, resource_missing};
use crate::core::finding::Finding;
use crate::core::model::{ObjectName, Service};
use crate::core::policy::{Excuse, Verdict};
use crate::core::settings::Settings;
use crate::core::tags::TagSet;
use crate::core::text::counted;
use crate::core::value::{Source, Value};
use crate::input::Place;
use crate::input::cloud_config::CloudConfig;
use crate::report::{Entry, Report};

struct Audit<'a> {
    inputs: &'a Inputs,
    cluster_name: Option<&'a str>,
    cloud: Option<&'a CloudConfig>,
    settings: &'a Settings,
    report: Report,
}

pub fn run(
    inputs: Inputs,
    cluster_name: Option<&str>,
    cloud: Option<&CloudConfig>,
    settings: &Settings,
) -> Report {
    let mut audit =
        Audit { inputs: &inputs, cluster_name, cloud, settings, report: Report::default() };
    let (index, coverage) =
        (Index::new(&inputs.public_ips.items, cluster_name), inputs.public_ips.coverage());
    for (service, place) in &inputs.services {
        audit.service(service, place.as_ref(), &index, &coverage);
    }
    if !audit.report.table.is_empty() && !inputs.public_ips.is_given() {
        audit.report.notes.push(
            "no public IPs were read, so only the Services' values were checked; add --public-ips"
                .into(),
        );
    }
    for check in [
        orphaned_ip::check,
        resource_missing::check,
        empty_backend_pool::check,
        basic_lb_doomed::check,
    ] {
        check(&mut audit);
    }
    let counts = [
        (inputs.services.len(), "Service"),
        (inputs.public_ips.items.len(), "public IP"),
        (inputs.load_balancers.items.len(), "load balancer"),
        (inputs.operations.items.len(), "deployment operation"),
    ];
    let parts: Vec<String> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| counted(*count, noun))
        .collect();
    let scope = if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) };
    let report = audit.report;
    Report {
        checked: counts.iter().map(|(count, _)| count).sum(),
        scope,
        errors: inputs.errors,
        ..report
    }
}

impl Audit<'_> {
    fn service(
        &mut self,
        service: &Service,
        place: Option<&Place>,
        index: &Index<'_>,
        coverage: &str,
    ) {
        let settings = self.settings;
        let excuse = service.meta.is_ignored().then_some(Excuse::Ignored);
        let settle = |findings: Vec<Finding>| -> Vec<Verdict> {
            findings.into_iter().filter_map(|found| Verdict::new(found, excuse, settings)).collect()
        };
        let value = service.tags().map(|raw| Value::new(raw, Source::Annotation, settings));
        let mut verdicts = settle(value.as_ref().map(Value::findings).unwrap_or_default());
        let of_value = verdicts.len();
        let matches: Vec<_> = service
            .pips()
            .map(|(family, pip)| (family, index.candidates(service, family, pip)))
            .collect();
        let all: Vec<&PublicIp> =
            matches.iter().flat_map(|(_, candidates)| candidates).copied().collect();
        for (family, candidates) in &matches {
            let pairing = Pairing {
                service,
                value: value.as_ref(),
                family: *family,
                candidates,
                all: &all,
                coverage,
                settings,
            };
            let is_compared = self.inputs.public_ips.is_given();
            let found = settle(if is_compared { rules::on_pairing(&pairing) } else { Vec::new() });
            let states =
                found.iter().chain(&verdicts[..of_value]).map(|verdict| verdict.finding.rule.id);
            self.report.table.push(row(&pairing, states.collect(), is_compared));
            verdicts.extend(found);
        }
        self.report.entries.extend(
            verdicts
                .into_iter()
                .map(|verdict| Entry::of_object(verdict, "Service", &service.meta, place)),
        );
    }

    fn add(&mut self, resource: &Resource, finding: Finding) {
        self.report.entries.extend(Verdict::new(finding, None, self.settings).map(|verdict| {
            Entry {
                verdict,
                kind: if resource.is_a(PUBLIC_IPS) { "PublicIPAddress" } else { "LoadBalancer" },
                object: ObjectName::new(&resource.group, &resource.name),
                place: Some(resource.place.clone()),
            }
        }));
    }
}

fn row(pairing: &Pairing<'_>, mut states: Vec<&str>, is_compared: bool) -> [String; 5] {
    let Pairing { service, value, family, candidates, .. } = pairing;
    states.dedup();
    let state = match (candidates.len(), states.is_empty()) {
        (2.., _) => "ambiguous".into(),
        (_, false) => states.join(", "),
        (1, true) => "ok".into(),
        (_, true) => if is_compared { "not found" } else { "not compared" }.into(),
    };
    [
        service.meta.id().to_string(),
        service.address(*family).map_or_else(|| "-".into(), |address| address.to_string()),
        value.map_or_else(|| "-".into(), |value| value.wanted.to_string()),
        pairing.ip().map(PublicIp::tags).as_ref().map_or_else(|| "?".into(), TagSet::to_string),
        state,
    ]
}
