//! Memory with 10,000 load balancer Services in view, through churn and a restart of the API server.

use kit::cluster::Cluster;
use kit::objects::{review, rules_in, status};
use kit::process::Daemon;
use kit::webhook::{Webhook, serve};
use kit::{NON_PROD, UNPRIVILEGED, wait_until};
use serde_json::{Value, json};

use crate::{BINARY, Targets, peers, typical_service};

const SERVICES: usize = 10_000;
const THREADS: usize = 8;
const PATH: &str = "/api/v1/namespaces/shop/services";

fn for_each_service(work: impl Fn(usize) + Sync) {
    std::thread::scope(|scope| {
        for first in 0..THREADS {
            let work = &work;
            scope.spawn(move || (first..SERVICES).step_by(THREADS).for_each(work));
        }
    });
}

fn address(generation: usize, index: usize) -> String {
    format!("198.{}.{}.{}", 18 + generation, index / 250, index % 250 + 1)
}

fn create(cluster: &Cluster, generation: usize, index: usize) {
    let name = format!("edge-{generation}-{index}");
    cluster.call("POST", PATH, &typical_service("shop", &name, Some(NON_PROD)));
    cluster.call(
        "PATCH",
        &format!("{PATH}/{name}/status"),
        &json!({"status": status([address(generation, index)])}),
    );
}

pub fn run(targets: &mut Targets) {
    let mut cluster = Cluster::start();
    for_each_service(|index| create(&cluster, 0, index));
    let reflector = Daemon::start(cluster.aim(peers::command("reflector")).arg("0"));
    wait_until("the reflector", || reflector.log().contains(&format!("synced {}", SERVICES + 1)));
    println!(
        "| State | Resident MiB |\n|---|---|\n| baseline: a kube reflector of whole Services | {:.1} |",
        reflector.memory_mib("VmRSS")
    );
    drop(reflector);

    let webhook = Webhook::start(cluster.aim(serve(BINARY)).arg("--cluster"));
    let guards = |generation: usize, index: usize| {
        let mut intruder = typical_service("shop", "intruder", Some(UNPRIVILEGED));
        intruder["spec"]["loadBalancerIP"] = address(generation, index).into();
        rules_in(&webhook.ask("/validate", &review(None, &intruder)))[0] == ["shared-ip-conflict"]
    };
    let report = |state: &str, generation: usize| {
        wait_until(state, || {
            (0..SERVICES).all(|index| guards(generation, index) && !guards(1 - generation, index))
        });
        println!("| {state} | {:.1} |", webhook.process.memory_mib("VmRSS"));
    };
    report("iptag-guard, synced", 0);
    cluster.stop_api_server();
    report("with the API server stopped", 0);
    wait_until("the view to age", || webhook.metric("view_age_seconds") > 5.0);
    cluster.start_api_server();
    wait_until("the view to recover", || webhook.metric("view_age_seconds") < 3.0);
    report("after it came back", 0);
    for_each_service(|index| {
        cluster.call("DELETE", &format!("{PATH}/edge-0-{index}"), &Value::Null);
        create(&cluster, 1, index);
    });
    report("after every Service was replaced", 1);
    println!();
    targets.at_most("peak resident MiB", webhook.process.memory_mib("VmHWM"), 48.0);
}
