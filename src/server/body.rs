//! Reads request bodies within limits on size, time and total memory.

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::{Version, header};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::limits::{BODY_BYTES, BODY_TIME, BUFFERED_BYTES, FREE_BYTES};

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the body is larger than the limit of {} MiB", BODY_BYTES >> 20)]
    TooLarge,
    #[error("the body did not arrive within {} s", BODY_TIME.as_secs())]
    Slow,
    #[error("the body was cut off: {0}")]
    Broken(#[from] axum::Error),
}

/// Memory for bodies. It is charged as bytes arrive, so a slow client holds only what it has sent.
pub struct Budget {
    shared: Semaphore,
    /// When `shared` runs dry, one request at a time goes on without it. So half-read bodies
    /// cannot all wait for each other.
    overdraft: Semaphore,
}

/// A body, which holds its share of the budget until it is dropped.
pub struct Buffered<'a> {
    pub bytes: Bytes,
    _permits: Vec<SemaphorePermit<'a>>,
}

impl Budget {
    pub const fn new() -> Self {
        Self { shared: Semaphore::const_new(BUFFERED_BYTES), overdraft: Semaphore::const_new(1) }
    }

    pub async fn read(&self, request: Request) -> Result<Buffered<'_>, BodyError> {
        let waits_for_leave = request.headers().contains_key(header::EXPECT);
        // HTTP/2 has many requests per connection, so their number is no useful bound.
        let free = if request.version() == Version::HTTP_2 { 0 } else { FREE_BYTES };
        let mut body = request.into_body();
        if body.size_hint().lower() <= BODY_BYTES as u64 {
            match timeout(BODY_TIME, self.collect(&mut body, free)).await {
                Ok(Err(BodyError::TooLarge)) => {}
                other => return other.unwrap_or(Err(BodyError::Slow)),
            }
        } else if waits_for_leave {
            return Err(BodyError::TooLarge);
        }
        // Closing on unread data resets the connection, and the client would miss the 413.
        tokio::spawn(timeout(
            BODY_TIME,
            async move { while let Some(Ok(_)) = body.frame().await {} },
        ));
        Err(BodyError::TooLarge)
    }

    async fn collect(&self, body: &mut Body, free: usize) -> Result<Buffered<'_>, BodyError> {
        let expected = body.size_hint().exact().and_then(|length| usize::try_from(length).ok());
        let (mut buffer, mut permits, mut covered) = (Vec::new(), Vec::new(), free);
        while let Some(frame) = body.frame().await {
            let Ok(chunk) = frame?.into_data() else { continue };
            if expected == Some(chunk.len()) {
                return Ok(Buffered { bytes: chunk, _permits: permits });
            }
            let needed = buffer.len() + chunk.len();
            if needed > BODY_BYTES {
                return Err(BodyError::TooLarge);
            }
            if needed > buffer.capacity() {
                let capacity = needed
                    .next_power_of_two()
                    .max(free)
                    .min(expected.unwrap_or(BODY_BYTES))
                    .max(needed);
                if let Ok(more @ 1..) = u32::try_from(capacity.saturating_sub(covered)) {
                    let (permit, now_covered) = tokio::select! {
                        biased;
                        permit = self.shared.acquire_many(more) => (permit, capacity),
                        permit = self.overdraft.acquire() => (permit, usize::MAX),
                    };
                    permits.extend(permit.ok());
                    covered = now_covered;
                }
                buffer.reserve_exact(capacity - buffer.len());
            }
            buffer.extend_from_slice(&chunk);
        }
        Ok(Buffered { bytes: buffer.into(), _permits: permits })
    }
}
