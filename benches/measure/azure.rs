//! What a snapshot of 5,000 public IPs adds to the webhook's memory, read from the mock of ARM.

use kit::arm::Arm;
use kit::cluster::Cluster;
use kit::model::{Azure, CLUSTER, Frontend, GROUP, OWNERS};
use kit::wait_until;
use kit::webhook::{Webhook, serve};

use crate::{BINARY, Targets};

const PUBLIC_IPS: usize = 5000;
const REFRESHES: usize = 10;

pub fn run(targets: &mut Targets) {
    let cluster = Cluster::start();
    cluster.add_node();
    println!("| Public IPs | Resident MiB | Peak MiB |\n|---|---|---|");
    let [without, with] = [0, PUBLIC_IPS].map(|count| {
        let mut azure = Azure::new(false);
        for index in 0..count {
            let address = format!("198.18.{}.{}", index / 250, index % 250 + 1);
            let name = format!("kubernetes-a{index:031x}");
            let ip = azure.add(GROUP, &name, &address);
            ip.tags.insert("FirstPartyUsage".into(), "/NonProd".into());
            ip.resource_tags.insert(OWNERS.into(), format!("shop/edge-{index}"));
            ip.resource_tags.insert("k8s-azure-cluster-name".into(), CLUSTER.into());
            let frontend = Frontend { ip: (GROUP.into(), name), services: vec![] };
            azure.frontends.insert(format!("a{index:031x}"), frontend);
        }
        let arm = Arm::start(azure);
        arm.state().page_size = 1000;
        let flags = ["--cluster", "--azure", "--azure-refresh=2s"];
        let webhook = Webhook::start(arm.aim(&mut cluster.aim(serve(BINARY))).args(flags));
        for done in 1..=REFRESHES {
            wait_until("a refresh", || {
                let is_first_page = |line: &&String| {
                    line.to_lowercase().contains("publicipaddresses") && !line.contains("skip=")
                };
                arm.state().log.iter().filter(is_first_page).count() > done
            });
        }
        assert_eq!(webhook.count("azure_public_ips").try_into(), Ok(count));
        let [resident, peak] = ["VmRSS", "VmHWM"].map(|field| webhook.process.memory_mib(field));
        println!("| {count} | {resident:.1} | {peak:.1} |");
        peak
    });
    println!();
    targets.at_most("MiB that 5,000 public IPs add at the peak", with - without, 10.0);
}
