//! Marks a tagged Service's change of address with an Event, since nothing else does.

use std::collections::HashMap;
use std::fmt::Write;
use std::net::IpAddr;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use prometheus_client::metrics::counter::Counter;
use tokio::sync::mpsc;
use tracing::{error, warn};

use crate::core::model::{Meta, Service};
use crate::core::text::some_of;
use crate::core::view::View;

const QUEUE: usize = 1024;
const ATTEMPTS: u32 = 5;

pub struct Recorder {
    queue: mpsc::Sender<Event>,
    changes: Counter,
    /// By UID, the last addresses of Services that show none at the moment.
    between: HashMap<String, Vec<IpAddr>>,
}

impl Recorder {
    pub fn spawn(client: Client, changes: Counter) -> Self {
        let (queue, mut pending) = mpsc::channel(QUEUE);
        tokio::spawn(async move {
            while let Some(event) = pending.recv().await {
                write(&client, &event).await;
            }
        });
        Self { queue, changes, between: HashMap::new() }
    }

    pub fn observe(&mut self, old: Option<&Service>, new: &Service) {
        let Some(old) = old.filter(|old| old.meta.uid == new.meta.uid) else { return };
        let before = self.between.remove(&new.meta.uid).unwrap_or_else(|| old.addresses().to_vec());
        if before.is_empty() {
            return;
        }
        if new.addresses().is_empty() {
            self.between.insert(new.meta.uid.clone(), before);
            return;
        }
        let is_tagged = |service: &Service| {
            service.tags().or(service.retained_for(&service.meta.uid)).is_some()
        };
        if (is_tagged(old) || is_tagged(new))
            && before.iter().any(|address| !new.addresses().contains(address))
        {
            let list = |addresses: &[IpAddr]| some_of(addresses.iter().map(IpAddr::to_string));
            let (from, to) = (list(&before), list(new.addresses()));
            self.changes.inc();
            warn!(
                object = new.meta.id().to_string(),
                from, to, "the address of a tagged Service changed"
            );
            if self.queue.try_send(event(&new.meta, &from, &to)).is_err() {
                error!("too many Events are waiting; dropping one");
            }
        }
    }

    pub fn forget(&mut self, service: &Service) {
        self.between.remove(&service.meta.uid);
    }

    /// Forgets the Services that were deleted while the watch was down.
    pub fn retain(&mut self, view: &View) {
        let uids = view.services().map(|service| &service.meta.uid);
        self.between = uids.filter_map(|uid| self.between.remove_entry(uid)).collect();
    }
}

fn event(service: &Meta, from: &str, to: &str) -> Event {
    // Every replica derives the same name, so the API server keeps one Event.
    let mut name = format!("{}.", service.name);
    for byte in &digest(&SHA256, format!("{} {from} {to}", service.uid).as_bytes()).as_ref()[..8] {
        _ = write!(name, "{byte:02x}");
    }
    let (now, namespace) = (Time(Timestamp::now()), Some(service.namespace.clone()));
    Event {
        metadata: ObjectMeta {
            name: Some(name),
            namespace: namespace.clone(),
            ..ObjectMeta::default()
        },
        involved_object: ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Service".into()),
            name: Some(service.name.clone()),
            namespace,
            uid: Some(service.uid.clone()),
            ..ObjectReference::default()
        },
        type_: Some("Warning".into()),
        reason: Some("AddressChanged".into()),
        message: Some(format!(
            "The address changed from {from} to {to}. Update DNS, allow-lists and whatever else holds the old one."
        )),
        source: Some(EventSource { component: Some("iptag-guard".into()), host: None }),
        count: Some(1),
        first_timestamp: Some(now.clone()),
        last_timestamp: Some(now),
        ..Event::default()
    }
}

async fn write(client: &Client, event: &Event) {
    let api: Api<Event> = Api::namespaced(client.clone(), &event.namespace().unwrap_or_default());
    for attempt in 0..ATTEMPTS {
        match api.create(&PostParams::default(), event).await {
            Ok(_) => return,
            Err(kube::Error::Api(status)) if status.code == 409 => return,
            Err(kube::Error::Api(status)) if status.code == 403 => {
                return error!(
                    permission = "create events",
                    cause = status.message,
                    "missing permission"
                );
            }
            Err(error) => warn!(cause = error.to_string(), "cannot write an Event"),
        }
        tokio::time::sleep(Duration::from_secs(1 << attempt)).await;
    }
}
