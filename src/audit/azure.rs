//! The fields of Azure's resources that the audit reads.

use std::net::IpAddr;

use super::listing::{Item, LOAD_BALANCERS, PUBLIC_IPS, Resource, Unfit, property, resource_of};
use crate::core::model::Family;
use crate::core::tags::TagSet;
use crate::input::{Fault, Node, Source};

pub struct PublicIp {
    pub resource: Resource,
    pub address: Option<IpAddr>,
    pub family: Family,
    ip_tags: Vec<(String, String)>,
    /// The Services listed on it, as `namespace/name` in lower case.
    pub services: Vec<String>,
    pub cluster: Option<String>,
    pub attached: bool,
}

impl PublicIp {
    pub fn tags(&self) -> TagSet<'_> {
        self.ip_tags.iter().map(|(kind, value)| (kind.as_str(), value.as_str())).collect()
    }

    /// One type twice is more than any annotation can ask for.
    pub fn has_exactly(&self, wanted: &TagSet<'_>) -> bool {
        self.tags() == *wanted && self.ip_tags.len() == wanted.iter().count()
    }

    pub const fn is_managed(&self) -> bool {
        !self.services.is_empty()
    }

    /// False only when both names are known, and differ.
    pub fn may_belong_to(&self, cluster: Option<&str>) -> bool {
        self.cluster
            .as_deref()
            .zip(cluster)
            .is_none_or(|(own, wanted)| own.eq_ignore_ascii_case(wanted))
    }
}

impl Item for PublicIp {
    const COMMAND: &str = "az network public-ip list -o json";

    fn read(source: &Source, node: &Node<'_>) -> Result<Option<Self>, Unfit> {
        let resource = resource_of(source, node, PUBLIC_IPS)?;
        let text =
            |key: &str| property(node, key).and_then(Node::text).filter(|text| !text.is_empty());
        // `az resource list` prints ids alone, which would look like public IPs without tags.
        if ["ipTags", "ipAddress", "publicIPAddressVersion", "publicIPAllocationMethod"]
            .iter()
            .all(|key| property(node, key).is_none())
        {
            return Err(node
                .fault(format!("this public IP has no properties; use `{}`", Self::COMMAND))
                .into());
        }
        let address = text("ipAddress")
            .map(|address| {
                address
                    .parse::<IpAddr>()
                    .map_err(|_| node.fault("its ipAddress is not an IP address"))
            })
            .transpose()?;
        let is_v6 = text("publicIPAddressVersion")
            .is_some_and(|version| version.eq_ignore_ascii_case("IPv6"));
        let ip_tags = list(node, "ipTags")?.iter().map(|tag| {
            let kind = tag
                .text_at(&["ipTagType"])
                .ok_or_else(|| tag.fault("this IP tag has no ipTagType"))?;
            Ok((kind.into(), tag.text_at(&["tag"]).unwrap_or_default().into()))
        });
        let owner = |key: &str, older: &str| {
            node.text_at(&["tags", key]).or_else(|| node.text_at(&["tags", older]))
        };
        let services = owner("k8s-azure-service", "service")
            .unwrap_or_default()
            .split(',')
            .filter(|name| name.contains('/'));
        let mut services: Vec<String> = services.map(|name| name.trim().to_lowercase()).collect();
        services.sort_unstable();
        services.dedup();
        Ok(Some(Self {
            resource,
            address,
            family: address.map_or(if is_v6 { Family::IPv6 } else { Family::IPv4 }, Family::of),
            ip_tags: ip_tags.collect::<Result<_, Fault>>()?,
            services,
            cluster: owner("k8s-azure-cluster-name", "kubernetes-cluster-name")
                .filter(|name| !name.is_empty())
                .map(String::from),
            attached: ["ipConfiguration", "natGateway"]
                .iter()
                .any(|key| property(node, key).is_some()),
        }))
    }

    fn resource(&self) -> &Resource {
        &self.resource
    }
}

pub struct LoadBalancer {
    pub resource: Resource,
    pub basic: bool,
    pub empty_pools: Vec<String>,
}

impl Item for LoadBalancer {
    const COMMAND: &str = "az network lb list -o json";

    fn read(source: &Source, node: &Node<'_>) -> Result<Option<Self>, Unfit> {
        let resource = resource_of(source, node, LOAD_BALANCERS)?;
        let mut empty_pools = Vec::new();
        for pool in list(node, "backendAddressPools")? {
            if list(pool, "backendIPConfigurations")?.is_empty()
                && list(pool, "loadBalancerBackendAddresses")?.is_empty()
            {
                empty_pools.push(pool.text_at(&["name"]).unwrap_or_default().into());
            }
        }
        let basic =
            node.text_at(&["sku", "name"]).is_some_and(|sku| sku.eq_ignore_ascii_case("Basic"));
        Ok(Some(Self { resource, basic, empty_pools }))
    }

    fn resource(&self) -> &Resource {
        &self.resource
    }
}

/// A deployment's report that it has made, or deleted, a load balancer or a public IP.
pub struct Operation {
    pub resource: Resource,
    pub deletes: bool,
}

impl Item for Operation {
    const COMMAND: &str = "az deployment operation group list -o json";

    fn read(source: &Source, node: &Node<'_>) -> Result<Option<Self>, Unfit> {
        if node
            .get("operationId")
            .or(property(node, "provisioningOperation"))
            .or(property(node, "targetResource"))
            .is_none()
        {
            return Err(Unfit::OtherType("no deployment operations".into()));
        }
        let says = |key: &str, value: &str| {
            property(node, key)
                .and_then(Node::text)
                .is_some_and(|text| text.eq_ignore_ascii_case(value))
        };
        let deletes = says("provisioningOperation", "Delete");
        let done = says("provisioningState", "Succeeded")
            && (deletes || says("provisioningOperation", "Create"));
        let target = property(node, "targetResource")
            .and_then(|target| Resource::from_id(source, target.get("id")?));
        let target = target.filter(|resource| {
            done && (resource.is_a(PUBLIC_IPS) || resource.is_a(LOAD_BALANCERS))
        });
        Ok(target.map(|resource| Self { resource, deletes }))
    }

    fn resource(&self) -> &Resource {
        &self.resource
    }

    fn key(&self) -> String {
        format!("{} {}", self.resource.key(), self.deletes)
    }
}

fn list<'n, 'a>(node: &'n Node<'a>, key: &str) -> Result<&'n [Node<'a>], Fault> {
    match property(node, key) {
        Some(found) if !found.is_list() => Err(found.fault(format!("{key} is not a list"))),
        found => Ok(found.map(Node::items).unwrap_or_default()),
    }
}
