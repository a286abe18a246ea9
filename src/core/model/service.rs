//! A Service, as the Azure cloud provider sees it.

use std::net::IpAddr;

use serde::{Deserialize, Deserializer};

use super::de::{Few, Text, is_set, map_or_default, or_default};
use super::{Family, Key, Meta, Pip};
use crate::core::tags::TagSet;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a Service")]
pub struct Service {
    #[serde(rename = "metadata", deserialize_with = "map_or_default")]
    pub meta: Meta,
    #[serde(deserialize_with = "map_or_default")]
    spec: Spec,
    /// `None` when the object has no status at all.
    #[serde(rename = "status", deserialize_with = "addresses")]
    addresses: Option<Vec<IpAddr>>,
    /// Counts as live although no address is known.
    #[serde(skip)]
    pub presumed_live: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a Service spec")]
struct Spec {
    #[serde(rename = "type", deserialize_with = "is_load_balancer")]
    load_balancer: bool,
    #[serde(rename = "loadBalancerClass", deserialize_with = "is_set")]
    has_class: bool,
    #[serde(rename = "loadBalancerIP", deserialize_with = "or_default")]
    address: String,
    #[serde(rename = "ipFamilies", deserialize_with = "or_default")]
    families: Vec<Family>,
    #[serde(rename = "ipFamilyPolicy")]
    policy: Option<FamilyPolicy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
enum FamilyPolicy {
    SingleStack,
    RequireDualStack,
    /// PreferDualStack, or one that Kubernetes adds later.
    #[serde(other)]
    UpToTheCluster,
}

impl Service {
    /// A public load balancer with nothing else set.
    pub fn public(meta: Meta) -> Self {
        Self { meta, spec: Spec { load_balancer: true, ..Spec::default() }, ..Self::default() }
    }

    pub fn tags(&self) -> Option<&str> {
        self.meta.annotations.get(Key::Tags)
    }

    /// Why the provider gives this Service no public IP, if it gives none.
    pub fn why_not_public(&self) -> Option<&'static str> {
        if !self.spec.load_balancer {
            Some("is not of type LoadBalancer")
        } else if self.spec.has_class {
            Some("has a loadBalancerClass")
        } else {
            // Exactly "true": the provider gives "True" a public address.
            (self.meta.annotations.get(Key::Internal) == Some("true")).then_some("is internal")
        }
    }

    pub fn is_public(&self) -> bool {
        self.why_not_public().is_none()
    }

    pub const fn is_load_balancer(&self) -> bool {
        self.spec.load_balancer
    }

    /// Whether it has a public address to lose.
    pub fn is_live(&self) -> bool {
        self.is_public() && (self.presumed_live || !self.addresses().is_empty())
    }

    /// Takes a manifest as applied: live, and at the addresses that it pins.
    pub fn presume_applied(&mut self) {
        // `kubectl create --dry-run` prints an empty status, but no UID.
        let from_cluster = self
            .addresses
            .as_ref()
            .is_some_and(|addresses| !addresses.is_empty() || !self.meta.uid.is_empty());
        if !from_cluster {
            let pinned = self.pips().filter_map(|(_, pip)| {
                if let Pip::Address(address) = pip { Some(address) } else { None }
            });
            self.addresses = Some(pinned.collect());
            self.presumed_live = true;
        }
    }

    pub fn addresses(&self) -> &[IpAddr] {
        self.addresses.as_deref().unwrap_or_default()
    }

    pub fn address(&self, family: Family) -> Option<IpAddr> {
        self.addresses().iter().copied().find(|address| Family::of(*address) == family)
    }

    fn has_family(&self, family: Family) -> bool {
        match (self.spec.policy, self.spec.families.as_slice()) {
            (Some(FamilyPolicy::RequireDualStack), _) => true,
            (_, []) => family == Family::IPv4,
            (Some(FamilyPolicy::SingleStack), [first, ..]) => family == *first,
            (_, families) => families.contains(&family),
        }
    }

    /// Fills in what the API server carries over when an update leaves it out.
    pub fn inherit(&mut self, old: &Self) {
        if self.spec.families.is_empty() {
            self.spec.families.clone_from(&old.spec.families);
        }
    }

    /// Whether the API server may yet add a family to this update of `old`.
    pub fn may_gain_family(&self, old: &Self) -> bool {
        self.spec.policy == Some(FamilyPolicy::UpToTheCluster)
            && old.spec.policy != self.spec.policy
    }

    /// The public IP of `family`, chosen in the provider's order.
    pub fn pip(&self, family: Family) -> Option<Pip<'_>> {
        if !self.is_public() || !self.has_family(family) {
            return None;
        }
        let get = |key: Key| self.meta.annotations.non_empty(key);
        let second = family == Family::IPv6 && self.has_family(Family::IPv4);
        if let Some(name) = get(if second { Key::PipNameV6 } else { Key::PipName }) {
            return Some(Pip::Named(name));
        }
        if let Some(prefix) = get(if second { Key::PrefixIdV6 } else { Key::PrefixId }) {
            return Some(Pip::Own(Some(prefix)));
        }
        let annotated = get(if family == Family::IPv6 { Key::AddressV6 } else { Key::AddressV4 });
        let pinned = [annotated, Some(&self.spec.address)]
            .into_iter()
            .filter_map(|address| address?.parse().ok())
            .find(|address| Family::of(*address) == family);
        Some(pinned.map_or(Pip::Own(None), Pip::Address))
    }

    pub fn pips(&self) -> impl Iterator<Item = (Family, Pip<'_>)> {
        Family::BOTH.into_iter().filter_map(|family| Some((family, self.pip(family)?)))
    }

    /// The value in `iptag-guard/retained-ip-tags`, if it was recorded for the Service with `uid`.
    pub fn retained_for(&self, uid: &str) -> Option<&str> {
        let (owner, value) = self.meta.annotations.get(Key::Retained)?.split_once(':')?;
        (owner == uid && !uid.is_empty()).then_some(value)
    }

    /// The value that last set the tags of the public IP of `family`, where that is known.
    pub fn current_value(&self, family: Family) -> Option<&str> {
        self.tags().or_else(|| {
            let only = self.meta.annotations.get(Key::RetainedFamily);
            self.retained_for(&self.meta.uid)
                .filter(|_| only.is_none_or(|only| only == family.as_str()))
        })
    }

    pub fn current_tags(&self, family: Family) -> Option<TagSet<'_>> {
        self.current_value(family).map(TagSet::parse)
    }
}

fn is_load_balancer<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    or_default(from).map(|Text(kind)| kind == "LoadBalancer")
}

fn addresses<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<IpAddr>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(expecting = "a Service status")]
    struct Status<'a> {
        #[serde(borrow, rename = "loadBalancer")]
        load_balancer: Option<LoadBalancer<'a>>,
    }
    #[derive(Deserialize)]
    #[serde(expecting = "a load balancer status")]
    struct LoadBalancer<'a> {
        #[serde(borrow)]
        ingress: Option<Few<Ingress<'a>, 10_000>>,
    }
    #[derive(Deserialize)]
    #[serde(expecting = "an ingress point")]
    struct Ingress<'a> {
        #[serde(borrow)]
        ip: Option<Text<'a>>,
    }
    Ok(Option::<Status<'de>>::deserialize(from)?.map(|status| {
        let points = status.load_balancer.and_then(|lb| Some(lb.ingress?.0)).unwrap_or_default();
        points.iter().filter_map(|point| point.ip.as_ref()?.0.parse().ok()).collect()
    }))
}
