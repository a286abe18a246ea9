//! The limits that keep time and memory bounded. `docs/configuration.md` states them.

use std::time::Duration;

/// A review holds two objects of up to 3 MiB each.
pub const BODY_BYTES: usize = 8 << 20;
/// All bodies that are still arriving, together.
pub const BUFFERED_BYTES: usize = 32 << 20;
/// What an HTTP/1.1 request may buffer outside that, so that ordinary reviews never wait for it.
pub const FREE_BYTES: usize = 64 << 10;
/// A connection's read buffer, and so the largest request head.
pub const READ_BUFFER: u32 = 32 << 10;
pub const CONNECTIONS: usize = 512;
pub const PROBE_CONNECTIONS: usize = 64;
pub const HTTP2_STREAMS: u32 = 32;

pub const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
pub const BODY_TIME: Duration = Duration::from_secs(10);
/// Longer than the API server's 90 s, so that it is always the one to close an idle connection.
pub const IDLE_TIME: Duration = Duration::from_mins(2);
