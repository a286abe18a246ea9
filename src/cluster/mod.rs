//! Reads the cluster: a watched view for the webhook, and a snapshot for `check` and `audit`.

mod events;
mod faults;
pub mod snapshot;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Context;
use kube::{Client, Config};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use crate::core::settings::Settings;
use crate::core::view::View;
use crate::metrics::ClusterMetrics;

/// Whole objects are large, so they are listed a few at a time.
const PAGE_SIZE: u32 = 200;
/// A watch is renewed this often, so that a dead connection is noticed.
const WATCH_SECONDS: u32 = 60;

/// A client from the kubeconfig, or else from the pod's service account.
pub async fn connect() -> anyhow::Result<Client> {
    let mut config = Config::infer().await.map_err(|error| {
        anyhow::anyhow!("found no cluster; set KUBECONFIG, or run in a pod: {error}")
    })?;
    config.connect_timeout = Some(Duration::from_secs(10));
    config.read_timeout = Some(Duration::from_secs(u64::from(WATCH_SECONDS) + 15));
    Client::try_from(config).context("cannot use the kubeconfig")
}

/// Reduces an API object with the reader that reviews use, so the two cannot differ.
fn reduce<T: DeserializeOwned>(object: &impl Serialize) -> serde_json::Result<T> {
    serde_json::from_slice(&serde_json::to_vec(object)?)
}

/// The webhook's view. Requests read it from memory, and never wait for the API server.
pub struct Cluster {
    view: RwLock<View>,
    /// For Services, and for the operator. Empty without `--cluster`.
    feeds: Vec<Feed>,
    /// When the view was last known to be current.
    current_at: Mutex<Instant>,
    changed: Notify,
}

#[derive(Default)]
struct Feed {
    listed_once: AtomicBool,
    healthy: AtomicBool,
}

impl Cluster {
    fn new(feeds: Vec<Feed>) -> Arc<Self> {
        Arc::new(Self {
            view: RwLock::default(),
            feeds,
            current_at: Mutex::new(Instant::now()),
            changed: Notify::new(),
        })
    }

    /// A view that stays empty.
    pub fn unseen() -> Arc<Self> {
        Self::new(Vec::new())
    }

    pub fn watch(client: &Client, settings: &Settings, metrics: &ClusterMetrics) -> Arc<Self> {
        let cluster = Self::new(vec![Feed::default(), Feed::default()]);
        let events = events::Recorder::spawn(client.clone(), metrics.address_changes.clone());
        tokio::spawn(watch::services(Arc::clone(&cluster), client.clone(), events));
        tokio::spawn(watch::operator(
            Arc::clone(&cluster),
            client.clone(),
            settings.operator.clone(),
        ));
        tokio::spawn(watch::heartbeat(Arc::clone(&cluster), client.clone()));
        tokio::spawn(faults::count(Arc::clone(&cluster), settings.clone(), metrics.clone()));
        cluster
    }

    pub fn view(&self) -> RwLockReadGuard<'_, View> {
        self.view.read()
    }

    /// It stays ready when the API server goes away: an old view is better than none.
    pub fn is_ready(&self) -> bool {
        self.feeds.iter().all(|feed| feed.listed_once.load(Relaxed))
    }

    pub fn age(&self) -> Duration {
        self.current_at.lock().elapsed()
    }
}
