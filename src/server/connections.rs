//! Accepts connections, and keeps their number and idle time bounded.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::Instant;
use tracing::warn;

use super::limits::IDLE_TIME;

const CLOSING: usize = 4;

/// At the limit, a newcomer takes the place of the quietest connection. Refusing it instead would
/// let idle sockets lock the API server out.
pub struct Connections {
    limit: usize,
    next_id: AtomicU64,
    /// Those in `open`, and those that are evicted and not yet closed.
    alive: AtomicUsize,
    epoch: Instant,
    open: Mutex<HashMap<u64, Arc<Activity>>>,
}

struct Activity {
    /// Microseconds since the epoch.
    last: AtomicU64,
    evicted: Notify,
}

/// A connection's place in the table, given up on drop.
pub struct Slot {
    table: Arc<Connections>,
    id: u64,
    activity: Arc<Activity>,
}

#[derive(PartialEq, Eq)]
pub enum Ended {
    Idle,
    Evicted,
}

impl Connections {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            limit,
            next_id: AtomicU64::new(0),
            alive: AtomicUsize::new(0),
            epoch: Instant::now(),
            open: Mutex::default(),
        })
    }

    pub async fn accept(self: &Arc<Self>, listener: &TcpListener) -> (TcpStream, Slot) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    // Without it, a reply can wait 40 ms for a delayed ACK.
                    _ = stream.set_nodelay(true);
                    let slot = self.admit();
                    // An evicted connection gives its file back only when its task runs.
                    while self.alive.load(Relaxed) > self.limit + CLOSING {
                        tokio::time::sleep(Duration::from_millis(1)).await;
                    }
                    return (stream, slot);
                }
                Err(error) => {
                    warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    fn admit(self: &Arc<Self>) -> Slot {
        let activity = Arc::new(Activity { last: AtomicU64::new(0), evicted: Notify::new() });
        let slot =
            Slot { table: Arc::clone(self), id: self.next_id.fetch_add(1, Relaxed), activity };
        slot.touch();
        self.alive.fetch_add(1, Relaxed);
        let mut open = self.open.lock();
        if open.len() >= self.limit {
            let quietest = open
                .iter()
                .min_by_key(|(_, activity)| activity.last.load(Relaxed))
                .map(|(id, _)| *id);
            if let Some(activity) = quietest.and_then(|id| open.remove(&id)) {
                activity.evicted.notify_one();
            }
        }
        open.insert(slot.id, Arc::clone(&slot.activity));
        slot
    }
}

impl Slot {
    /// Notes that a request has begun.
    pub fn touch(&self) {
        let now = u64::try_from(self.table.epoch.elapsed().as_micros()).unwrap_or(u64::MAX);
        self.activity.last.store(now, Relaxed);
    }

    /// Completes when the connection must be closed.
    pub async fn ended(&self) -> Ended {
        let deadline = || {
            self.table.epoch + Duration::from_micros(self.activity.last.load(Relaxed)) + IDLE_TIME
        };
        while deadline() > Instant::now() {
            if tokio::time::timeout_at(deadline(), self.activity.evicted.notified()).await.is_ok() {
                return Ended::Evicted;
            }
        }
        Ended::Idle
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.table.open.lock().remove(&self.id);
        self.table.alive.fetch_sub(1, Relaxed);
    }
}
