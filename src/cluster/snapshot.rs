//! One read-only look at the cluster, for `check --cluster` and `audit --cluster`.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Context;
use k8s_openapi::api::{apps::v1 as apps, core::v1 as core};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use tokio::runtime::Runtime;

use super::{PAGE_SIZE, connect, reduce};
use crate::core::model::{Annotations, Deployment, Key, ObjectName, Service};
use crate::core::view::View;

const CALL_TIME: Duration = Duration::from_secs(30);

/// Annotations that stay on a live object when a manifest without them is applied.
pub type Sticky = Vec<(Key, String)>;

pub struct Snapshot {
    runtime: Runtime,
    client: Client,
}

impl Snapshot {
    pub fn connect() -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = runtime.block_on(connect())?;
        Ok(Self { runtime, client })
    }

    /// The namespace of the kubeconfig's context.
    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> anyhow::Result<T> {
        let result =
            self.runtime.block_on(async { tokio::time::timeout(CALL_TIME, request).await });
        result.context("the API server does not answer")?.map_err(|error| match error {
            kube::Error::Api(status) => anyhow::anyhow!("{}", status.message),
            other => other.into(),
        })
    }

    pub fn services(&self) -> anyhow::Result<(View, HashMap<ObjectName, Sticky>)> {
        let api = Api::<core::Service>::all(self.client.clone());
        let (mut view, mut sticky) = (View::default(), HashMap::new());
        view.complete = true;
        let mut params = ListParams::default().limit(PAGE_SIZE);
        loop {
            let page = self.call(api.list(&params)).context("--cluster: cannot list Services")?;
            for whole in &page.items {
                let service: Service = reduce(whole)?;
                sticky.insert(
                    service.meta.id(),
                    sticky_of(&service.meta.annotations, whole.managed_fields()),
                );
                view.insert(service);
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok((view, sticky));
            }
        }
    }

    pub fn deployment(&self, id: &ObjectName) -> anyhow::Result<Option<(Deployment, Sticky)>> {
        // A name that no object can have must not become part of a URL.
        if format!("{}/{}", id.namespace, id.name).parse::<ObjectName>().is_err() {
            return Ok(None);
        }
        let api = Api::<apps::Deployment>::namespaced(self.client.clone(), &id.namespace);
        let whole = self
            .call(api.get_opt(&id.name))
            .with_context(|| format!("--cluster: cannot get Deployment {id}"))?;
        let Some(whole) = whole else { return Ok(None) };
        let deployment: Deployment = reduce(&whole)?;
        let sticky = sticky_of(&deployment.meta.annotations, whole.managed_fields());
        Ok(Some((deployment, sticky)))
    }
}

/// An apply removes only what an earlier apply has set, and not what `kubectl annotate` has.
fn sticky_of(annotations: &Annotations, managers: &[ManagedFieldsEntry]) -> Sticky {
    let is_an_apply = |entry: &&ManagedFieldsEntry| {
        entry.operation.as_deref() == Some("Apply")
            || matches!(
                entry.manager.as_deref(),
                Some("kubectl-client-side-apply" | "helm" | "argocd-controller")
            )
    };
    let applied = |key: Key| {
        let mut fields =
            managers.iter().filter(is_an_apply).filter_map(|entry| entry.fields_v1.as_ref());
        fields.any(|fields| {
            fields.0["f:metadata"]["f:annotations"].get(format!("f:{}", key.name())).is_some()
        })
    };
    annotations
        .iter()
        .filter(|(key, _)| !applied(*key))
        .map(|(key, value)| (key, value.into()))
        .collect()
}
