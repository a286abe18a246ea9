//! What the API server does while the webhook is down or hung.

use kit::cluster::{Cluster, NEWEST, OLDEST};
use kit::objects::{operator, service};
use kit::{ENV, IGNORE, INTERNAL, NON_PROD, PROTECT, REFUSED_PAIR, ROUTING, TAGS};
use serde_json::json;

use crate::{BINARY, make_live, set_env, set_tags};

fn only_changes_are_refused(version: &str, signal: &str) {
    const CLOSED: &str = "failed calling webhook \"changes.validate.iptag-guard\"";
    let cluster = Cluster::start_with(version, &[]);
    let webhook = cluster.guard(BINARY, &[]);
    make_live(&cluster, "edge", Some(NON_PROD));
    make_live(&cluster, "plain", None);
    make_live(&cluster, "guarded", None);
    cluster
        .kubectl(r#"patch service edge -p '{"metadata": {"finalizers": ["example.com/hold"]}}'"#)
        .ok();
    let mut deployment = operator(Some(NON_PROD));
    cluster.feed("apply --server-side", &deployment).ok();
    webhook.process.signal(signal);

    set_tags(&cluster, "edge", ROUTING).failed(CLOSED);
    set_tags(&cluster, "plain", "").failed(CLOSED);
    cluster.kubectl(&format!("annotate service edge {TAGS}-")).failed(CLOSED);
    let patch = json!({"metadata": {"annotations": {TAGS: ROUTING}}});
    cluster
        .kubectl(&format!("patch service edge --subresource=status --type=merge -p '{patch}'"))
        .failed(CLOSED);
    set_env(&cluster, &format!("{ENV}={ROUTING}")).failed(CLOSED);

    cluster.kubectl(&format!("label service guarded {PROTECT}=true")).silent();
    cluster.kubectl("delete service guarded").failed(CLOSED);
    cluster.kubectl(&format!("annotate service guarded {INTERNAL}=true")).failed(CLOSED);
    cluster.kubectl("annotate service guarded team=web").silent();
    cluster.set_address("guarded", "203.0.113.9");
    cluster.kubectl(&format!("annotate service guarded {IGNORE}=true")).silent();
    cluster.kubectl("delete service guarded").silent();
    cluster.kubectl(&format!("annotate service plain {INTERNAL}=true")).silent();

    cluster.feed("create", &service("new", Some(REFUSED_PAIR))).silent();
    cluster.kubectl("label service edge team=web").silent();
    cluster.set_address("edge", "203.0.113.8");
    let containers = deployment["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap();
    containers[0]["env"].as_array_mut().unwrap().reverse();
    containers.insert(0, json!({"name": "sidecar", "image": "sidecar:1"}));
    cluster.feed("apply --server-side", &deployment).silent();
    cluster
        .kubectl(&format!("annotate service plain iptag-guard/ignore=true {TAGS}={ROUTING}"))
        .silent();
    cluster.kubectl("delete service edge --wait=false").silent();
    cluster.kubectl(r#"patch service edge -p '{"metadata": {"finalizers": null}}'"#).silent();
    cluster.kubectl("get service edge").failed("NotFound");

    cluster
        .kubectl("delete validatingwebhookconfiguration,mutatingwebhookconfiguration iptag-guard")
        .ok();
    kit::wait_until("the emergency switch to work", || {
        set_tags(&cluster, "new", ROUTING).code == 0
    });
}

#[test]
fn down_on_the_oldest_version() {
    only_changes_are_refused(OLDEST, "KILL");
}

#[test]
fn hung_on_the_newest_version() {
    only_changes_are_refused(NEWEST, "STOP");
}
