//! Every Prometheus metric. Labels come from fixed lists, never from a request.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::admission::Outcome;
use crate::core::policy::{Excuse, Verdict};
use crate::core::rules::RULES;

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// In seconds. A review takes some microseconds.
const BUCKETS: [f64; 13] =
    [1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 1e-2, 5e-2, 0.25, 2.0];
const ACTIONS: [&str; 4] = ["denied", "would_deny", "acknowledged", "warned"];
pub const REJECTIONS: [&str; 5] =
    ["not_a_review", "too_large", "slow_body", "handshake", "evicted"];

pub struct Metrics {
    registry: Registry,
    pub validate: RouteMetrics,
    pub mutate: RouteMetrics,
    findings: Family<Labels<2>, Counter>,
    pub router_denials: Counter,
    rejected: Family<Labels<1>, Counter>,
    pub connections: Gauge,
    pub certificate_expiry: Gauge,
    reloads: Family<Labels<1>, Counter>,
    pub cluster: ClusterMetrics,
}

/// Resolved once, so that a request looks nothing up.
pub struct RouteMetrics {
    /// In the order of [`Outcome`].
    outcomes: [Counter; 4],
    duration: Histogram,
}

#[derive(Clone, Default)]
pub struct ClusterMetrics {
    pub view_age: Gauge<f64, AtomicU64>,
    pub services: Gauge,
    pub at_fault: Family<Labels<1>, Gauge>,
    pub address_changes: Counter,
}

impl RouteMetrics {
    pub fn observe(&self, outcome: Outcome, seconds: f64) {
        self.outcomes[outcome as usize].inc();
        self.duration.observe(seconds);
    }
}

impl Metrics {
    pub fn new(watches_cluster: bool) -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("iptag_guard");
        let r = &mut registry;
        let reviews: Family<Labels<2>, Counter> =
            add(r, "reviews", "Admission reviews answered", Family::default());
        let histograms =
            Family::<Labels<1>, Histogram>::new_with_constructor(|| Histogram::new(BUCKETS));
        let durations = add(
            r,
            "review_duration_seconds",
            "Time from the end of a body to its reply",
            histograms,
        );
        let route = |route: &'static str| RouteMetrics {
            outcomes: ["allowed", "warned", "denied", "patched"].map(|verdict| {
                reviews.get_or_create_owned(&[("route", route), ("verdict", verdict)])
            }),
            duration: durations.get_or_create_owned(&[("route", route)]),
        };
        let cluster = ClusterMetrics::default();
        if watches_cluster {
            add(
                r,
                "view_age_seconds",
                "Time since the cluster view was known to be current",
                cluster.view_age.clone(),
            );
            add(r, "view_services", "Services in the cluster view", cluster.services.clone());
            add(
                r,
                "services_at_fault",
                "Existing Services with a finding",
                cluster.at_fault.clone(),
            );
            add(
                r,
                "address_changes",
                "Tagged Services seen to lose an address",
                cluster.address_changes.clone(),
            );
        }
        let metrics = Self {
            validate: route("validate"),
            mutate: route("mutate"),
            findings: add(
                r,
                "findings",
                "Findings in reviews, by what was done about them",
                Family::default(),
            ),
            router_denials: add(
                r,
                "router_denials",
                "Refused writes to the HyperShift router, without dry runs",
                Counter::default(),
            ),
            rejected: add(
                r,
                "rejected",
                "Requests and connections that got no verdict",
                Family::default(),
            ),
            connections: add(r, "connections", "Open TLS connections", Gauge::default()),
            certificate_expiry: add(
                r,
                "certificate_expiry_timestamp_seconds",
                "When the serving certificate expires",
                Gauge::default(),
            ),
            reloads: add(
                r,
                "certificate_reloads",
                "Attempts to load or renew certificates",
                Family::default(),
            ),
            cluster,
            registry,
        };
        // A series that starts at zero lets `increase()` see its first event.
        for (rule, action) in RULES.iter().flat_map(|rule| ACTIONS.map(|action| (rule.id, action)))
        {
            metrics.findings.get_or_create_owned(&[("rule", rule), ("action", action)]);
        }
        for reason in REJECTIONS {
            metrics.rejected(reason);
        }
        for succeeded in [true, false] {
            metrics.reloads(succeeded);
        }
        metrics
    }

    pub fn count_finding(&self, verdict: &Verdict) {
        let [denied, would_deny, acknowledged, warned] = ACTIONS;
        let action = match verdict.excuse {
            _ if verdict.denies() => denied,
            Some(Excuse::WarnMode) => would_deny,
            Some(Excuse::Acknowledged) => acknowledged,
            _ => warned,
        };
        self.findings.get_or_create(&[("rule", verdict.finding.rule.id), ("action", action)]).inc();
    }

    /// `reason` is one of [`REJECTIONS`].
    pub fn rejected(&self, reason: &'static str) -> Counter {
        self.rejected.get_or_create_owned(&[("reason", reason)])
    }

    pub fn reloads(&self, succeeded: bool) -> Counter {
        self.reloads
            .get_or_create_owned(&[("result", if succeeded { "success" } else { "failure" })])
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("writing to a String cannot fail");
        text
    }
}
