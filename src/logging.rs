//! The service's own log, on standard error. A reader that stops reading it must not stop the
//! service, so lines wait in a bounded queue, and are dropped and counted once that is full.
//!
//! `tracing-appender` does not serve here: when its queue is full at exit it prints to standard
//! output, which waits for ever if that is the same stalled pipe.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::AsFd,
    sync::{
        Arc, LazyLock,
        mpsc::{self, SyncSender},
    },
    thread,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use prometheus_client::metrics::counter::Counter;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

/// About a megabyte, and enough for a burst while the reader is not scheduled.
const QUEUED_LINES: usize = 4096;
/// How long an exit waits for the reader. With the rest of a shutdown it stays under ten seconds.
const LAST_LINES: Duration = Duration::from_millis(500);

pub static DROPPED_LINES: LazyLock<Counter> = LazyLock::new(Counter::default);

#[derive(Clone, Copy)]
pub enum LogFormat {
    Text,
    Json,
}

/// Dropping it waits a moment for the lines that are still queued.
pub struct Logging(Arc<Sink>);

enum Sink {
    /// A regular file has no reader to wait for, so its lines are written at once.
    File(File),
    Queue(SyncSender<Vec<u8>>, Arc<Backlog>),
}

#[derive(Default)]
struct Backlog {
    lines: Mutex<usize>,
    shrank: Condvar,
}

impl Logging {
    pub fn start(filter: Targets, format: LogFormat) -> io::Result<Self> {
        // A mistyped level reads as a target's name, and must not silence everything.
        let level = filter.default_level().unwrap_or(LevelFilter::INFO);
        let sink = Arc::new(Sink::new(io::stderr().as_fd().try_clone_to_owned()?.into())?);
        let lines = tracing_subscriber::fmt::layer().with_writer(sink.clone()).with_target(false);
        let filtered = tracing_subscriber::registry().with(filter.with_default(level));
        match format {
            LogFormat::Text => filtered.with(lines).try_init(),
            LogFormat::Json => filtered.with(lines.json().flatten_event(true)).try_init(),
        }
        .map_err(io::Error::other)?;
        // The usual hook writes to standard error itself, and could wait there for ever.
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        Ok(Self(sink))
    }
}

impl Drop for Logging {
    fn drop(&mut self) {
        if let Sink::Queue(_, backlog) = &*self.0 {
            backlog.shrank.wait_while_for(&mut backlog.lines.lock(), |it| *it > 0, LAST_LINES);
        }
    }
}

impl Sink {
    fn new(output: File) -> io::Result<Self> {
        if output.metadata()?.is_file() {
            return Ok(Self::File(output));
        }
        let (queue, lines) = mpsc::sync_channel::<Vec<u8>>(QUEUED_LINES);
        let backlog = Arc::new(Backlog::default());
        let sink = Self::Queue(queue, backlog.clone());
        thread::Builder::new().name("log".into()).spawn(move || {
            for line in lines {
                write_or_count(&output, &line);
                *backlog.lines.lock() -= 1;
                backlog.shrank.notify_all();
            }
        })?;
        Ok(sink)
    }
}

/// A full disk or a closed pipe must not fail a request either.
fn write_or_count(mut output: &File, line: &[u8]) {
    if output.write_all(line).is_err() {
        DROPPED_LINES.inc();
    }
}

/// `tracing_subscriber` hands over each line whole, in one call.
impl Write for &Sink {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        match self {
            Sink::File(output) => write_or_count(output, line),
            Sink::Queue(queue, backlog) => {
                let mut lines = backlog.lines.lock();
                match queue.try_send(line.to_vec()) {
                    Ok(()) => *lines += 1,
                    Err(_) => _ = DROPPED_LINES.inc(),
                }
            }
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
