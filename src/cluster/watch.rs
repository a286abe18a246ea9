//! Keeps the view in step with the API server.

use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use k8s_openapi::api::{apps::v1 as apps, core::v1 as core};
use kube::runtime::watcher::{self, Error, Event};
use kube::{Api, Client, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::{error, info, warn};

use super::events::Recorder;
use super::{Cluster, Feed, PAGE_SIZE, WATCH_SECONDS, reduce};
use crate::core::model::{Deployment, ObjectName, Service};
use crate::core::view::View;

const HEARTBEAT: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(8);

pub async fn services(cluster: Arc<Cluster>, client: Client, mut events: Recorder) {
    // A new list is built beside the view, which goes on serving until the list is whole.
    let mut listed = View::default();
    let apply = |event: Event<Service>| {
        if let Event::InitApply(service) | Event::Apply(service) = &event {
            events.observe(cluster.view().service(&service.meta.id()).map(Arc::as_ref), service);
        }
        match event {
            Event::Init => listed = View::default(),
            Event::InitApply(service) if matters(&service) => return listed.insert(service),
            Event::InitApply(_) => return,
            Event::InitDone => {
                events.retain(&listed);
                listed.complete = true;
                let mut view = cluster.view.write();
                listed.operator = view.operator.take();
                std::mem::swap(&mut *view, &mut listed);
                // The old view is freed outside the lock.
                drop(view);
                listed = View::default();
            }
            Event::Apply(service) if matters(&service) => cluster.view.write().insert(service),
            Event::Apply(service) | Event::Delete(service) => {
                events.forget(&service);
                cluster.view.write().remove(&service.meta.id());
            }
        }
        cluster.changed.notify_one();
    };
    let api = Api::<core::Service>::all(client);
    follow(api, watcher::Config::default(), "services in all namespaces", &cluster.feeds[0], apply)
        .await;
}

/// Whether a rule could have anything to say of it, or about its address.
fn matters(service: &Service) -> bool {
    service.is_load_balancer()
        || service.tags().is_some()
        || !service.meta.annotations.near_misses.is_empty()
}

pub async fn operator(cluster: Arc<Cluster>, client: Client, id: ObjectName) {
    let mut listed = None;
    let apply = |event: Event<Deployment>| match event {
        Event::Init => listed = None,
        Event::InitApply(operator) => listed = Some(operator),
        Event::InitDone => cluster.view.write().operator = listed.take(),
        Event::Apply(operator) => cluster.view.write().operator = Some(operator),
        Event::Delete(_) => cluster.view.write().operator = None,
    };
    // The field selector is what lets RBAC limit the list to one name.
    let config = watcher::Config::default().fields(&format!("metadata.name={}", id.name));
    let api = Api::<apps::Deployment>::namespaced(client, &id.namespace);
    follow(api, config, &format!("deployments.apps {id}"), &cluster.feeds[1], apply).await;
}

/// Starts over after any error, since only a finished list shows that the view is current again.
async fn follow<K, T>(
    api: Api<K>,
    config: watcher::Config,
    resource: &str,
    feed: &Feed,
    mut apply: impl FnMut(Event<T>),
) where
    K: Resource + Clone + Serialize + DeserializeOwned + Debug + Send + 'static,
    T: DeserializeOwned,
{
    let config = config.page_size(PAGE_SIZE).timeout(WATCH_SECONDS);
    let mut retry = FIRST_RETRY;
    loop {
        let started = Instant::now();
        let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
        while let Some(Ok(event)) =
            events.next().await.map(|event| event.inspect_err(|error| report(error, resource)))
        {
            let is_done = matches!(event, Event::InitDone);
            let reduced = match event {
                Event::Init => Ok(Event::Init),
                Event::InitDone => Ok(Event::InitDone),
                Event::InitApply(object) => reduce(&object).map(Event::InitApply),
                Event::Apply(object) => reduce(&object).map(Event::Apply),
                Event::Delete(object) => reduce(&object).map(Event::Delete),
            };
            reduced.map_or_else(
                |error| warn!(resource, %error, "passing over an unreadable object"),
                &mut apply,
            );
            if is_done {
                feed.listed_once.store(true, Relaxed);
                feed.healthy.store(true, Relaxed);
                info!(resource, "synced");
            }
        }
        feed.healthy.store(false, Relaxed);
        retry = if started.elapsed() > LAST_RETRY * 4 {
            FIRST_RETRY
        } else {
            LAST_RETRY.min(retry * 2)
        };
        tokio::time::sleep(retry).await;
    }
}

fn report(error: &Error, resource: &str) {
    match error {
        Error::InitialListFailed(kube::Error::Api(status)) if status.code == 403 => {
            error!(
                permission = format!("list {resource}"),
                cause = status.message,
                "missing permission"
            );
        }
        Error::WatchStartFailed(kube::Error::Api(status))
        | Error::WatchFailed(kube::Error::Api(status))
        | Error::WatchError(status)
            if status.code == 403 =>
        {
            error!(
                permission = format!("watch {resource}"),
                cause = status.message,
                "missing permission"
            );
        }
        _ => warn!(
            resource,
            cause = error.to_string(),
            "the watch broke; serving from the last view"
        ),
    }
}

/// A quiet watch looks just like a hung API server, so ask it.
pub async fn heartbeat(cluster: Arc<Cluster>, client: Client) {
    loop {
        let answers =
            matches!(tokio::time::timeout(HEARTBEAT, client.apiserver_version()).await, Ok(Ok(_)));
        if answers && cluster.feeds.iter().all(|feed| feed.healthy.load(Relaxed)) {
            *cluster.current_at.lock() = Instant::now();
        }
        tokio::time::sleep(HEARTBEAT).await;
    }
}
