//! The verdicts on one Service.

use std::cell::LazyCell;

use super::fixes;
use crate::core::azure::PublicIp;
use crate::core::change::{Occasion, Origin, ServiceChange};
use crate::core::model::Service;
use crate::core::policy::{self, Excuse, Verdict};
use crate::core::provider::World;
use crate::core::rules;

pub fn delete(service: &Service, inherited: Option<Excuse>, world: World<'_>) -> Vec<Verdict> {
    verdicts(Occasion::Delete, Origin::Service, Some(service), service, inherited, world)
}

pub fn verdicts(
    occasion: Occasion,
    origin: Origin<'_>,
    old: Option<&Service>,
    service: &Service,
    inherited: Option<Excuse>,
    world: World<'_>,
) -> Vec<Verdict> {
    let judge = |world: World<'_>| -> Vec<Verdict> {
        let change = ServiceChange::new(occasion, origin, old, service, world);
        let old_findings = LazyCell::new(|| {
            let at_rest = |old| ServiceChange::new(occasion, origin, Some(old), old, world);
            old.map(|old| rules::on_service(&at_rest(old))).unwrap_or_default()
        });
        let findings = rules::on_service(&change).into_iter();
        findings
            .map(|finding| fixes::made_safe(finding, &change))
            .filter_map(|finding| policy::on_service(finding, &change, &old_findings, inherited))
            .collect()
    };
    let observed = judge(world);
    // A public IP that is the user's stays so, whatever its Services do.
    let may_have_changed = |address| {
        world.view.is_outdated(address)
            && world.public_ips.and_then(|ips| ips.at(address)).is_some_and(PublicIp::is_managed)
    };
    if !old.iter().flat_map(|old| old.addresses()).any(may_have_changed) {
        return observed;
    }
    let inferred = judge(world.inferred());
    // The snapshot and the Service disagree, and either may be the one that is behind.
    let strictness = |verdicts: &[Verdict]| {
        (
            verdicts.iter().any(Verdict::denies),
            verdicts.iter().any(|v| v.finding.costs_an_address()),
        )
    };
    if strictness(&inferred) > strictness(&observed) { inferred } else { observed }
}
