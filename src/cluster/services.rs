//! The one kind of write to a Service: setting annotations.

use k8s_openapi::api::core::v1::Service;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::{Map, Value, json};

use super::connect::plainly;
use crate::core::model::Meta;

/// Fails if the Service has been replaced by another of its name.
pub async fn annotate(
    client: &Client,
    service: &Meta,
    annotations: &[(&str, &str)],
    dry_run: bool,
) -> anyhow::Result<()> {
    let annotations: Map<String, Value> =
        annotations.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
    let patch = Patch::Merge(json!({"metadata": {"uid": service.uid, "annotations": annotations}}));
    let params = PatchParams {
        dry_run,
        field_manager: Some("iptag-guard".into()),
        ..PatchParams::default()
    };
    let api = Api::<Service>::namespaced(client.clone(), &service.namespace);
    api.patch(&service.name, &params, &patch).await.map(drop).map_err(plainly)
}
