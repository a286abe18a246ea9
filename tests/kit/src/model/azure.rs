//! Azure's public IPs, and what the cloud provider does to them when it syncs a Service.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct PublicIp {
    pub address: String,
    pub tags: Tags,
    /// The Services listed on it. With none, a user made it.
    pub services: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Azure {
    pub in_place: bool,
    pub public_ips: BTreeMap<String, PublicIp>,
    /// The addresses that were deleted because their tags differed.
    pub lost_to_tags: Vec<String>,
    allocated: u16,
}

fn annotation<'a>(service: &'a Value, name: &str) -> Option<&'a str> {
    service["metadata"]["annotations"][format!("service.beta.kubernetes.io/azure-{name}")].as_str()
}

fn wanted_tags(service: &Value) -> Option<Tags> {
    let mut tags = Tags::new();
    for pair in annotation(service, "pip-ip-tags")?.split(',') {
        if let [kind, value] = pair.split('=').collect::<Vec<_>>()[..] {
            tags.insert(kind.trim().into(), value.trim().into());
        }
    }
    Some(tags)
}

fn validate(tags: &Tags, v6: bool) -> Result<(), String> {
    for (kind, value) in tags {
        match kind.as_str() {
            "RoutingPreference" if tags.len() > 1 => {
                return Err("MultipleIPTagWithRoutingPreferenceNotSupported".into());
            }
            "RoutingPreference" if value == "Internet" && !v6 => {}
            "FirstPartyUsage" | "NetworkDomain" if !value.is_empty() => {}
            _ => return Err(format!("Azure refuses {kind}={value}")),
        }
    }
    Ok(())
}

impl Azure {
    pub fn new(in_place: bool) -> Self {
        Self { in_place, ..Self::default() }
    }

    /// The public IP that lists `namespace/name`.
    pub fn ip_of(&self, service: &str) -> &PublicIp {
        self.public_ips.values().find(|ip| ip.services.contains(service)).expect("a public IP")
    }

    /// The addresses for the Service's status, or why the sync failed.
    pub fn sync(&mut self, service: &Value) -> Result<Vec<String>, String> {
        let text = |pointer: &str| service.pointer(pointer).and_then(Value::as_str).unwrap_or("");
        let id = format!("{}/{}", text("/metadata/namespace"), text("/metadata/name"));
        let is_balancer =
            text("/spec/type") == "LoadBalancer" && service["spec"]["loadBalancerClass"].is_null();
        let is_internal = annotation(service, "load-balancer-internal") == Some("true");
        let families = service["spec"]["ipFamilies"]
            .as_array()
            .filter(|_| is_balancer && !is_internal)
            .cloned()
            .unwrap_or_default();
        let selected = families
            .iter()
            .map(|family| self.select(service, family == "IPv6", families.len() == 2));
        let selected: Vec<(String, bool, bool)> = selected.collect::<Result<_, _>>()?;
        let wanted = wanted_tags(service);

        // Deleting comes first, before the Service is listed on anything and before Azure has a say.
        self.public_ips.retain(|name, ip| {
            if selected.iter().all(|(chosen, ..)| chosen != name) {
                return !(ip.services.remove(&id) && ip.services.is_empty());
            }
            let doomed = !self.in_place
                && ip.services.len() == 1
                && wanted.as_ref().is_some_and(|tags| *tags != ip.tags);
            self.lost_to_tags.extend(doomed.then(|| ip.address.clone()));
            !doomed
        });
        if is_balancer && is_internal {
            return Ok(vec!["10.0.0.4".into()]);
        }
        selected
            .iter()
            .map(|(name, v6, must_exist)| self.ensure(name, *v6, *must_exist, &id, wanted.as_ref()))
            .collect()
    }

    /// The name of one family's public IP, that family, and whether it must exist already.
    fn select(
        &self,
        service: &Value,
        v6: bool,
        dual_stack: bool,
    ) -> Result<(String, bool, bool), String> {
        let set = |name: &str| annotation(service, name).filter(|value| !value.is_empty());
        let second = v6 && dual_stack;
        if let Some(name) = set(if second { "pip-name-ipv6" } else { "pip-name" }) {
            return Ok((name.into(), v6, true));
        }
        let prefix = set(if second { "pip-prefix-id-ipv6" } else { "pip-prefix-id" });
        let in_spec = service["spec"]["loadBalancerIP"]
            .as_str()
            .filter(|address| address.contains(':') == v6);
        if let (None, Some(address)) =
            (prefix, set(if v6 { "load-balancer-ipv6" } else { "load-balancer-ipv4" }).or(in_spec))
        {
            let (name, _) = self
                .public_ips
                .iter()
                .find(|(_, ip)| ip.address == address)
                .ok_or(format!("no public IP has {address}"))?;
            return Ok((name.clone(), v6, true));
        }
        let uid = service["metadata"]["uid"].as_str().expect("a stored Service").replace('-', "");
        let parts = [
            Some(&*format!("kubernetes-a{}", &uid[..31])),
            prefix.and_then(|id| id.rsplit('/').next()),
            second.then_some("IPv6"),
        ]
        .map(|part| part.map(String::from));
        Ok((parts.into_iter().flatten().collect::<Vec<_>>().join("-"), v6, false))
    }

    fn ensure(
        &mut self,
        name: &str,
        v6: bool,
        must_exist: bool,
        service: &str,
        wanted: Option<&Tags>,
    ) -> Result<String, String> {
        let Some(ip) = self.public_ips.get_mut(name) else {
            if must_exist {
                return Err(format!("public IP {name} does not exist"));
            }
            let tags = wanted.cloned().unwrap_or_default();
            validate(&tags, v6)?;
            self.allocated += 1;
            let address = if v6 {
                format!("2001:db8::{:x}", self.allocated)
            } else {
                format!("203.0.113.{}", self.allocated)
            };
            self.public_ips.insert(
                name.into(),
                PublicIp { address: address.clone(), tags, services: [service.into()].into() },
            );
            return Ok(address);
        };
        if !ip.services.is_empty() {
            ip.services.insert(service.into());
            if let Some(tags) = wanted.filter(|tags| self.in_place && **tags != ip.tags) {
                validate(tags, v6)?;
                if ["RoutingPreference", "NetworkDomain"]
                    .iter()
                    .any(|kind| tags.get(*kind) != ip.tags.get(*kind))
                {
                    return Err("Azure changes only FirstPartyUsage in place".into());
                }
                ip.tags = tags.clone();
            }
        }
        Ok(ip.address.clone())
    }
}
