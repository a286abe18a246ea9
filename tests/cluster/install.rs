//! The chart on a real API server. The test plays the kubelet, and a TCP proxy plays kube-proxy.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kit::cluster::{Cluster, NEWEST, OLDEST};
use kit::pki::Ca;
use kit::proxy::Proxy;
use kit::webhook::Webhook;
use kit::{NON_PROD, ROUTING, TAGS, assert_has, wait_for, wait_until};
use serde_json::{Value, json};

use crate::{BINARY, make_live, set_tags, wait_for_reply};

const SECRET: &str = "/api/v1/namespaces/iptag-guard/secrets/iptag-guard-ca";
const CONFIGURATIONS: &str = "validatingwebhookconfigurations,mutatingwebhookconfigurations";

struct Install {
    cluster: Cluster,
    proxy: Proxy,
    kubeconfig: PathBuf,
}

impl Install {
    fn with_helm(version: &str, values: &str) -> Self {
        let (cluster, proxy) = (Cluster::start_with(version, &[]), Proxy::start());
        cluster.helm(&format!("install iptag-guard deploy/chart -n iptag-guard --create-namespace --set service.port={} {values}", proxy.port)).ok();
        cluster.route_to_loopback();
        make_live(&cluster, "edge", Some(NON_PROD));
        Self { kubeconfig: cluster.kubeconfig_of("iptag-guard", "iptag-guard"), cluster, proxy }
    }

    /// With the Deployment's arguments and the ServiceAccount's token. Only the ports differ.
    fn spawn_replica(&self) -> Webhook {
        let deployment = self.cluster.get("-n iptag-guard deploy/iptag-guard");
        let arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str);
        Webhook::spawn(
            std::process::Command::new(BINARY).args(arguments).env("KUBECONFIG", &self.kubeconfig),
            String::new(),
        )
    }

    fn secret(&self, key: &str) -> Option<String> {
        let secret = self.cluster.try_call("GET", SECRET, &Value::Null).ok()?;
        Some(decode(secret["data"].get(key)?))
    }

    /// The `caBundle`, when all four entries have the same one.
    fn bundle(&self) -> Option<String> {
        let list = self.cluster.get(CONFIGURATIONS);
        let entries =
            list["items"].as_array()?.iter().flat_map(|item| item["webhooks"].as_array().unwrap());
        let bundles: Vec<&Value> =
            entries.filter_map(|entry| entry["clientConfig"].get("caBundle")).collect();
        (bundles.len() == 4 && bundles.iter().all(|bundle| *bundle == bundles[0]))
            .then(|| decode(bundles[0]))
    }

    /// A write that fails closed, so anything but the rule's own denial is a failure.
    fn probe(&self) -> Result<(), Value> {
        let patch = json!({"metadata": {"annotations": {TAGS: ROUTING}}});
        match self.cluster.try_call(
            "PATCH",
            "/api/v1/namespaces/shop/services/edge?dryRun=All",
            &patch,
        ) {
            Err(status) if status["message"].to_string().contains("[ip-recreate]") => Ok(()),
            Ok(other) | Err(other) => Err(other),
        }
    }

    /// Runs `work` under a steady stream of requests, of which none may fail. With `reconnect`, each
    /// request needs a new handshake, so that a bad certificate cannot hide behind keep-alive.
    fn under_load(&self, reconnect: bool, work: impl FnOnce()) {
        let (done, sent, failures) =
            (AtomicBool::new(false), AtomicUsize::new(0), Mutex::new(Vec::new()));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) && sent.fetch_add(1, Relaxed) < 100_000 {
                    failures.lock().unwrap().extend(self.probe().err());
                    if reconnect {
                        self.proxy.disconnect();
                    }
                    std::thread::sleep(Duration::from_millis(2));
                }
            });
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            let at_end = sent.load(Relaxed);
            wait_until("a few more requests", || sent.load(Relaxed) > at_end + 4);
            done.store(true, Relaxed);
            outcome.unwrap();
        });
        let failures = failures.into_inner().unwrap();
        println!("{} requests, {} failed", sent.into_inner(), failures.len());
        assert_eq!(failures, [Value::Null; 0]);
    }
}

fn decode(value: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap()
}

fn a_whole_life(version: &str, minor: &str) {
    let install = Install::with_helm(
        version,
        "--set tls.selfManaged.leafLifetime=10s,tls.selfManaged.caOverlap=3s",
    );
    let Install { cluster, proxy, .. } = &install;
    if std::env::var_os("KUBEBUILDER_ASSETS").is_none() {
        assert_eq!(cluster.call("GET", "/version", &Value::Null)["minor"], minor);
    }
    let [mut first, second] =
        [install.spawn_replica(), install.spawn_replica()].map(Webhook::ready);
    proxy.set_endpoints(&[first.port, second.port]);
    let ca = install.secret("ca.crt").unwrap();
    assert_eq!(wait_for("the CA to be published", || install.bundle()), ca);
    wait_until("the first denial", || install.probe().is_ok());
    let notes = cluster.helm("get notes iptag-guard -n iptag-guard").ok();
    cluster.shell(notes.split("\n\n").nth(1).unwrap(), "").denied("malformed-pair");

    install.under_load(true, || {
        for replica in [&first, &second] {
            let expiry = replica.count("certificate_expiry");
            wait_until("a new leaf", || replica.count("certificate_expiry") > expiry);
        }
        cluster
            .kubectl("-n iptag-guard annotate secret iptag-guard-ca iptag-guard/rotate-ca=now")
            .ok();
        wait_until("the old CA to be retired", || {
            install.bundle().is_some_and(|bundle| !bundle.contains(&ca))
        });
        let rotated = install.secret("ca.crt");
        cluster.call("DELETE", SECRET, &Value::Null);
        wait_until("the Secret to be put back", || install.secret("ca.crt") == rotated);
    });
    assert!(first.count("reviews_total") > 0 && second.count("reviews_total") > 0);

    // As in a rollout: the endpoint goes only after the pod has been told to stop.
    proxy.set_endpoints(&[first.port]);
    let third = install.spawn_replica().ready();
    install.under_load(false, || {
        let before = first.count("reviews_total");
        wait_until("traffic on the first replica", || first.count("reviews_total") > before + 20);
        proxy.set_endpoints(&[first.port, second.port, third.port]);
        first.process.signal("TERM");
        wait_until("it to turn unready", || first.probe("/readyz") == Some(503));
        proxy.set_endpoints(&[second.port, third.port]);
        assert_eq!(first.process.wait().code(), Some(0));
    });

    let bundle = install.bundle();
    let wipe = r#"[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}, {"op": "add", "path": "/webhooks/0/timeoutSeconds", "value": 3}]"#;
    cluster.kubectl(&format!("patch {CONFIGURATIONS} iptag-guard --type=json -p '{wipe}'")).ok();
    wait_until("caBundle to be restored", || install.bundle() == bundle);
    assert_eq!(
        cluster.get("validatingwebhookconfiguration iptag-guard")["webhooks"][0]["timeoutSeconds"],
        3
    );
    for replica in [&second, &third] {
        assert!(!replica.process.log().contains("ERROR"), "{}", replica.process.log());
    }
    drop((second, third));

    // With no replica left to repair it, an upgrade must itself keep the CA.
    let key = install.secret("ca.key");
    cluster.kubectl("-n iptag-guard delete service iptag-guard").ok();
    cluster
        .helm("upgrade iptag-guard deploy/chart -n iptag-guard --reset-then-reuse-values --set mode=warn")
        .ok();
    assert_eq!((install.bundle(), install.secret("ca.key")), (bundle, key));
    cluster.route_to_loopback();
    let upgraded = install.spawn_replica().ready();
    proxy.set_endpoints(&[upgraded.port]);
    wait_for_reply("[ip-recreate] would be denied", || {
        set_tags(cluster, "edge --dry-run=server", ROUTING)
    });
    drop(upgraded);

    cluster.helm("uninstall iptag-guard -n iptag-guard").ok();
    assert_eq!(
        cluster
            .kubectl(&format!(
                "get {CONFIGURATIONS},secrets,deployments,roles -n iptag-guard -o name"
            ))
            .ok(),
        ""
    );
    cluster.kubectl("get clusterrole iptag-guard").failed("NotFound");
}

#[test]
fn a_whole_life_on_the_oldest_version() {
    a_whole_life(OLDEST, "30");
}

#[test]
fn a_whole_life_on_the_newest_version() {
    a_whole_life(NEWEST, "34");
}

#[test]
fn a_ca_near_its_end_rotates_unasked_and_a_foreign_secret_is_left_alone() {
    let install = Install::with_helm(
        NEWEST,
        "--set tls.selfManaged.caLifetime=18s,tls.selfManaged.caOverlap=2s",
    );
    let foreign = json!({"ca.crt": BASE64_STANDARD.encode(Ca::generate().pem())});
    install.cluster.call("PATCH", SECRET, &json!({"data": foreign}));
    let replica = install.spawn_replica();
    replica.wait_for_log("Secret iptag-guard/iptag-guard-ca: it has data");
    assert_eq!(
        (replica.probe("/readyz"), &install.cluster.call("GET", SECRET, &Value::Null)["data"]),
        (Some(503), &foreign)
    );

    install.cluster.call("PATCH", SECRET, &json!({"data": null}));
    let replica = replica.ready();
    install.proxy.set_endpoints(&[replica.port]);
    let ca = install.secret("ca.crt").unwrap();
    wait_until("the first denial", || install.probe().is_ok());
    install.under_load(true, || {
        wait_until("a new CA", || install.bundle().is_some_and(|bundle| !bundle.contains(&ca)));
    });
}

/// Written out here, and not by the product, so that a change of format cannot pass unnoticed.
#[test]
fn a_secret_in_format_1_opens_whole_in_the_middle_of_a_rotation() {
    let install = Install::with_helm(NEWEST, "");
    let (current, next) = (Ca::generate(), Ca::generate());
    let data = json!({"format": "1", "ca.crt": current.pem(), "ca.key": current.key(), "next-ca.crt": next.pem(), "next-ca.key": next.key()});
    let stored = install.cluster.call("PATCH", SECRET, &json!({"stringData": data}));
    let replica = install.spawn_replica().ready();
    install.proxy.set_endpoints(&[replica.port]);
    wait_until("a denial", || install.probe().is_ok());
    assert_eq!(install.bundle(), Some(current.pem() + &next.pem()));
    assert_eq!(install.cluster.call("GET", SECRET, &Value::Null), stored);
}

#[test]
fn the_plain_manifests_apply_twice_with_least_privilege_and_a_restricted_pod() {
    let cluster = Cluster::start();
    cluster.kubectl("apply -k deploy/manifests").silent();
    let install = Install {
        kubeconfig: cluster.kubeconfig_of("iptag-guard", "iptag-guard"),
        cluster,
        proxy: Proxy::start(),
    };
    drop(install.spawn_replica().ready());
    let (cluster, stored) =
        (&install.cluster, (install.bundle().unwrap(), install.secret("ca.key").unwrap()));
    for verb in ["apply", "apply --server-side"] {
        cluster.kubectl(&format!("{verb} -k deploy/manifests")).ok();
        assert_eq!((install.bundle().unwrap(), install.secret("ca.key").unwrap()), stored);
    }
    for action in [
        "get secrets/other -n iptag-guard",
        "create secrets -n iptag-guard",
        "patch services",
        "list deployments",
        "patch validatingwebhookconfigurations/other",
    ] {
        assert_eq!(
            cluster
                .kubectl(&format!(
                    "auth can-i --as=system:serviceaccount:iptag-guard:iptag-guard {action}"
                ))
                .stdout,
            "no\n",
            "{action}"
        );
    }
    let mut pod = cluster.get("-n iptag-guard deploy/iptag-guard")["spec"]["template"].take();
    pod["metadata"]["name"] = "replica".into();
    let create = |pod: &Value| {
        cluster.try_call("POST", "/api/v1/namespaces/iptag-guard/pods?dryRun=All", pod)
    };
    create(&pod).unwrap();
    pod["spec"]["securityContext"] = Value::Null;
    assert_has(&create(&pod).unwrap_err().to_string(), "violates PodSecurity");

    let volumes = "--set tls.mode=openshift,tls.clientCA.configMapName=callers,cloudConfig.configMapName=cloud,priorityClassName=high";
    let rendered = cluster
        .helm(&format!(
            "template other deploy/chart -n iptag-guard --kube-version 1.30.0 {volumes}"
        ))
        .ok();
    cluster.shell("kubectl create --dry-run=server --validate=strict -f -", &rendered).silent();
}
