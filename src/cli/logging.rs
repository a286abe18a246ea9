//! The webhook's log, on standard error.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use clap::ValueEnum;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[command(next_help_heading = "Logs")]
pub struct LogArgs {
    /// One line per event, as text or as JSON
    #[arg(long, env = "IPTAG_GUARD_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: Format,
    /// off, error, warn, info or debug
    #[arg(long, env = "IPTAG_GUARD_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogArgs {
    pub fn start(&self) {
        // Libraries repeat our own errors, and at debug level could print a Secret.
        let filter = Targets::new().with_target("iptag_guard", self.log_level);
        let layer = tracing_subscriber::fmt::layer()
            .with_target(false)
            .with_writer(|| BurstWriter)
            .log_internal_errors(false);
        let layer = match self.log_format {
            Format::Text => layer.with_ansi(wants_colour(&io::stderr())).boxed(),
            Format::Json => layer.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(layer).with(filter).init();
        std::thread::spawn(|| {
            let mut log = LOG.lock();
            loop {
                HELD_BACK.wait_while(&mut log, |log| log.held.is_empty());
                MutexGuard::unlocked(&mut log, || std::thread::sleep(HOLD));
                log.flush();
            }
        });
    }
}

/// A line that follows another this closely is part of a burst.
const BURST: Duration = Duration::from_micros(200);
/// The longest that such a line is held back.
const HOLD: Duration = Duration::from_millis(10);

static LOG: Mutex<Log> = Mutex::new(Log { held: Vec::new(), last: None });
static HELD_BACK: Condvar = Condvar::new();

struct Log {
    held: Vec<u8>,
    last: Option<Instant>,
}

impl Log {
    fn flush(&mut self) {
        _ = io::stderr().write_all(&self.held);
        self.held.clear();
    }
}

/// Writes a lone line at once, and a burst of lines together: a write costs more than judging does.
pub struct BurstWriter;

impl Write for BurstWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let (mut log, now) = (LOG.lock(), Instant::now());
        log.held.extend_from_slice(line);
        if log.last.replace(now).is_some_and(|last| now < last + BURST) {
            HELD_BACK.notify_one();
        } else {
            log.flush();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        LOG.lock().flush();
        Ok(())
    }
}

pub fn wants_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
