//! The rules of `audit` alone, one to a file.

pub mod address_drift;
pub mod basic_lb_doomed;
pub mod empty_backend_pool;
pub mod ip_not_found;
pub mod orphaned_ip;
pub mod recreate_pending;
pub mod resource_missing;
pub mod tags_drift;

use super::azure::PublicIp;
use crate::core::finding::Finding;
use crate::core::model::{Family, Service};
use crate::core::rules::Rule;
use crate::core::settings::Settings;
use crate::core::text;
use crate::core::value::Value;

pub static RULES: &[&Rule] = &[
    &recreate_pending::RULE,
    &tags_drift::RULE,
    &address_drift::RULE,
    &ip_not_found::RULE,
    &orphaned_ip::RULE,
    &resource_missing::RULE,
    &empty_backend_pool::RULE,
    &basic_lb_doomed::RULE,
];

/// One IP family of a public Service, and what the listing has for it.
pub struct Pairing<'a> {
    pub service: &'a Service,
    pub value: Option<&'a Value<'a>>,
    pub family: Family,
    pub candidates: &'a [&'a PublicIp],
    /// The candidates of both families.
    pub all: &'a [&'a PublicIp],
    /// What the listing covers.
    pub coverage: &'a str,
    pub settings: &'a Settings,
}

impl Pairing<'_> {
    pub fn ip(&self) -> Option<&PublicIp> {
        if let [only] = self.candidates { Some(only) } else { None }
    }

    /// The public IP, and how its tags differ from those that the Service asks for, if they do.
    fn mismatch(&self) -> Option<(&PublicIp, String)> {
        let (ip, wanted) = (self.ip()?, &self.value?.wanted);
        (!ip.has_exactly(wanted)).then(|| {
            (ip, format!("the Service asks for {wanted}, and {} has {}", describe(ip), ip.tags()))
        })
    }

    /// Whether the provider settles a mismatch on `ip` by deleting it.
    fn recreates(&self, ip: &PublicIp) -> bool {
        !self.settings.in_place && ip.services.len() == 1
    }
}

pub fn on_pairing(pairing: &Pairing<'_>) -> Vec<Finding> {
    [recreate_pending::check, tags_drift::check, address_drift::check, ip_not_found::check]
        .iter()
        .filter_map(|check| check(pairing))
        .collect()
}

fn describe(ip: &PublicIp) -> String {
    let name = text::name(&ip.resource.name);
    ip.address.map_or_else(
        || format!("public IP {name}"),
        |address| format!("public IP {address} ({name})"),
    )
}
