//! Finds the cluster's subscription and resource group from its Nodes.

use anyhow::Context;
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Api, Client};

use super::connect::plainly;

/// Nodes that run in another resource group, or outside Azure, are labelled so.
const OWN_NODES: &str = "!kubernetes.azure.com/resource-group,kubernetes.azure.com/managed!=false";

pub async fn subscription_and_group(client: &Client) -> anyhow::Result<(String, String)> {
    let (api, mut params) =
        (Api::<Node>::all(client.clone()), ListParams::default().labels(OWN_NODES).limit(10));
    loop {
        let page = api.list(&params).await.map_err(plainly).context("cannot list Nodes")?;
        let mut ids =
            page.items.iter().filter_map(|node| node.spec.as_ref()?.provider_id.as_deref());
        if let Some(found) = ids.find_map(parse) {
            return Ok(found);
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        anyhow::ensure!(params.continue_token.is_some(), "no Node has an Azure providerID");
    }
}

fn parse(provider_id: &str) -> Option<(String, String)> {
    match provider_id
        .strip_prefix("azure://")?
        .trim_start_matches('/')
        .split('/')
        .collect::<Vec<_>>()[..]
    {
        [_, subscription, groups, group, ..] if groups.eq_ignore_ascii_case("resourceGroups") => {
            Some((subscription.into(), group.into()))
        }
        _ => None,
    }
}
