//! The runbook's ways back, with the commands as the page has them.

use kit::model::reconcile_operator;
use kit::{ENV, NON_PROD, ROUTING, TAGS, assert_has, repo};

use crate::incident::{live_cluster, settle};
use crate::{BINARY, set_env};

/// The first shell block under `heading`.
fn commands(heading: &str) -> String {
    let page = std::fs::read_to_string(repo("docs/hypershift.md")).unwrap();
    let (_, section) = page.split_once(&format!("## {heading}\n")).unwrap();
    section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0.into()
}

#[test]
fn the_router_can_be_taken_back_to_no_tags() {
    let (cluster, mut azure, address) = live_cluster(Some(ROUTING), false);
    let _webhook = cluster.guard(BINARY, &["--cluster"]);
    set_env(&cluster, &format!("{ENV}-")).warned("tags-retained");
    let ip = settle(&cluster, &mut azure);
    assert_eq!((ip.address, ip.tags.len()), (address, 1));

    cluster.shell(&commands("Roll back"), "").warned("ip-recreate");
    assert_eq!(settle(&cluster, &mut azure).tags.len(), 0);
}

#[test]
fn a_refused_operator_is_freed_by_going_back_or_by_going_ahead() {
    let (cluster, mut azure, address) = live_cluster(Some(NON_PROD), false);
    set_env(&cluster, &format!("{ENV}={ROUTING}")).silent();
    let _webhook = cluster.guard(BINARY, &["--cluster"]);
    assert_has(&reconcile_operator(&cluster).unwrap_err(), "[ip-recreate]");
    assert_eq!(
        cluster.shell(&commands("When the operator's write is refused"), "").ok(),
        format!("{ENV}={ROUTING}\n{TAGS}={NON_PROD}\n")
    );

    set_env(&cluster, &format!("{ENV}={NON_PROD}")).silent();
    assert_eq!(settle(&cluster, &mut azure).address, address);

    cluster.kubectl("-n hypershift annotate deploy/operator iptag-guard/ignore=true").ok();
    set_env(&cluster, &format!("{ENV}={ROUTING}")).silent();
    let refusal = reconcile_operator(&cluster).unwrap_err();
    let (_, command) = refusal.split_once("first: ").unwrap();
    cluster.shell(command, "").silent();
    assert_eq!(settle(&cluster, &mut azure).tags["RoutingPreference"], "Internet");
}
