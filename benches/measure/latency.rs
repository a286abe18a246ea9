//! What admission adds to a write, through a real API server.

use std::time::Instant;

use kit::cluster::Cluster;
use kit::{NON_PROD, REFUSED_PAIR, TAGS, wait_until};
use serde_json::json;

use crate::{BINARY, Targets, median, percentile, typical_service};

const WARM_UP: usize = 300;
const WRITES: usize = 5000;

/// The namespace decides what judges a write, so one API server serves every arm.
const ARMS: [(&str, &str, &str); 4] = [
    ("no admission", "kube-system", "edge"),
    ("CEL policy", "iptag-guard", "edge"),
    ("iptag-guard", "shop", "edge"),
    ("iptag-guard, a Service without tags", "shop", "else"),
];

pub fn run(targets: &mut Targets) {
    let cluster = Cluster::start();
    let webhook = cluster.guard(BINARY, &["--cluster"]);
    cluster.kubectl("apply -f benches/peers/policy.yaml").ok();
    let paths = ARMS.map(|(_, namespace, name)| {
        let mut service = typical_service(namespace, name, (name == "edge").then_some(NON_PROD));
        if name != "edge" {
            service["metadata"]["annotations"]["service.beta.kubernetes.io/azure-dns-label-name"] =
                "a-label-of-that-length".into();
        }
        cluster.feed("apply", &service).ok();
        format!("/api/v1/namespaces/{namespace}/services/{name}?dryRun=All")
    });
    let refuses = |path: &String| {
        cluster
            .try_call("PATCH", path, &json!({"metadata": {"annotations": {TAGS: REFUSED_PAIR}}}))
            .is_err()
    };
    wait_until("each arm to judge as it should", || {
        paths.each_ref().map(refuses) == [false, true, true, true]
    });

    let label = json!({"metadata": {"labels": {"team": "web"}}}).to_string();
    let mut times: [Vec<f64>; 4] = Default::default();
    let calls_before = webhook.metric("reviews_total");
    for round in 0..WARM_UP + WRITES {
        // Each arm takes each place in turn.
        for arm in (0..4).map(|place| (place + round) % 4) {
            let started = Instant::now();
            assert_eq!(cluster.send("PATCH", &paths[arm], &label).expect("a reply").0, 200);
            times[arm].extend((round >= WARM_UP).then(|| started.elapsed().as_secs_f64() * 1e3));
        }
    }
    let added = |arm: usize| median(&times[arm]) - median(&times[0]);
    println!("| Admission | Median ms | Added ms | p99 ms |\n|---|---|---|---|");
    for (arm, (name, ..)) in ARMS.iter().enumerate() {
        println!(
            "| {name} | {:.2} | {:.2} | {:.2} |",
            median(&times[arm]),
            added(arm),
            percentile(&times[arm], 99)
        );
    }
    let [seconds, reviews] =
        ["sum", "count"].map(|part| webhook.metric(&format!("review_duration_seconds_{part}")));
    println!(
        "\nOf a call, reading, judging and replying took {:.3} ms on average.\n",
        seconds / reviews * 1e3
    );
    targets.at_most(
        "webhook calls per write of a tagged Service",
        (webhook.metric("reviews_total") - calls_before) / (WARM_UP + WRITES) as f64,
        1.0,
    );
    targets.at_most("added median, against CEL's", added(2) / added(1), 2.0);
    targets.at_most(
        "worst p99 in ms",
        times.iter().map(|times| percentile(times, 99)).fold(0.0, f64::max),
        40.0,
    );
}
