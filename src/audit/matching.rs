//! Finds a Service's public IP in a listing, the way the provider does.

use std::collections::HashMap;
use std::net::IpAddr;

use super::azure::PublicIp;
use crate::core::model::{Family, GeneratedName, Key, Pip, Service};

#[derive(PartialEq, Eq, Hash)]
enum By {
    Name(String),
    Base(String),
    Address(IpAddr),
    Owner(String),
}

pub struct Index<'a>(HashMap<By, Vec<&'a PublicIp>>);

impl<'a> Index<'a> {
    /// With `cluster`, the public IPs of other clusters are left out.
    pub fn new(all: &'a [PublicIp], cluster: Option<&str>) -> Self {
        let mut index: HashMap<By, Vec<&PublicIp>> = HashMap::new();
        for ip in all.iter().filter(|ip| ip.may_belong_to(cluster)) {
            let name = ip.resource.name.to_lowercase();
            let base = GeneratedName::parse(&name).map(|name| By::Base(name.base.into()));
            let owners = ip.services.iter().cloned().map(By::Owner);
            for key in [Some(By::Name(name)), base, ip.address.map(By::Address)]
                .into_iter()
                .flatten()
                .chain(owners)
            {
                index.entry(key).or_default().push(ip);
            }
        }
        Self(index)
    }

    /// More than one means that the listing cannot tell them apart.
    pub fn candidates(&self, service: &Service, family: Family, pip: Pip<'_>) -> Vec<&'a PublicIp> {
        let group = service.meta.annotations.non_empty(Key::ResourceGroup);
        let by = |key: By| -> Vec<&'a PublicIp> {
            let in_reach = |ip: &&PublicIp| {
                ip.family == family
                    && group
                        .is_none_or(|group| group.trim().eq_ignore_ascii_case(&ip.resource.group))
            };
            self.0.get(&key).into_iter().flatten().copied().filter(in_reach).collect()
        };
        let (uid, owner) = (
            &service.meta.uid,
            format!("{}/{}", service.meta.namespace, service.meta.name).to_lowercase(),
        );
        let shows = |ip: &PublicIp| {
            ip.address.is_some_and(|address| service.addresses().contains(&address))
        };
        let mut found = match pip {
            Pip::Named(name) => by(By::Name(name.to_lowercase())),
            Pip::Address(address) => by(By::Address(address)),
            Pip::Own(prefix) => {
                let mut own = by(By::Base(GeneratedName::base_of(uid)));
                own.retain(|ip| {
                    GeneratedName::parse(&ip.resource.name).is_some_and(|name| name.is_from(prefix))
                });
                if own.is_empty() {
                    own = by(By::Owner(owner.clone()));
                    // One that was named after another UID is of a namesake, in another cluster or from an earlier life.
                    own.retain(|ip| {
                        uid.is_empty()
                            || shows(ip)
                            || GeneratedName::parse(&ip.resource.name)
                                .is_none_or(|name| name.is_of(uid))
                    });
                }
                own
            }
        };
        for hint in [&shows as &dyn Fn(&PublicIp) -> bool, &|ip| ip.services.contains(&owner)] {
            if found.len() > 1 && found.iter().any(|ip| hint(ip)) {
                found.retain(|ip| hint(ip));
            }
        }
        found
    }
}
