//! Prometheus metrics. Every label comes from a fixed list: none is an id or content.

use std::{io, sync::atomic::AtomicU64, time::Duration};

use prometheus_client::{
    encoding::{EncodeLabelSet, text},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::logging::DROPPED_LINES;

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct RouteAndStatus {
    route: &'static str,
    status: u16,
}

type OneLabel = [(&'static str, &'static str); 1];

pub struct Metrics {
    registry: Registry,
    requests: Family<RouteAndStatus, Counter>,
    request_seconds: Family<OneLabel, Histogram, fn() -> Histogram>,
    refusals: Family<OneLabel, Counter>,
    pub sync_seconds: Histogram,
    pub batch_activities: Histogram,
    pub membership_failures: Counter,
    pub damaged_lines: Counter,
    pub incomplete_first_pages: Counter,
    pub incomplete_searches: Counter,
    pub gauges: Gauges,
}

/// What is measured at each scrape, and not counted as it happens.
#[derive(Default)]
pub struct Gauges {
    pub paused: Gauge,
    pub full_members: Gauge,
    pub unnamed_upload_bytes: Gauge<f64, AtomicU64>,
    pub store_readable: Gauge,
    pub store_bytes: Gauge<f64, AtomicU64>,
    pub disk_free_bytes: Gauge<f64, AtomicU64>,
    pub disk_bytes: Gauge<f64, AtomicU64>,
    pub last_backup_age_seconds: Gauge<f64, AtomicU64>,
}

/// From 100 µs to 13 s.
fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.0001, 2.0, 18))
}

impl Metrics {
    pub fn new() -> Self {
        let mut it = Self {
            registry: Registry::with_prefix("mangrove"),
            requests: Family::default(),
            request_seconds: Family::new_with_constructor(seconds),
            refusals: Family::default(),
            sync_seconds: seconds(),
            batch_activities: Histogram::new(exponential_buckets(1.0, 2.0, 11)),
            membership_failures: Counter::default(),
            damaged_lines: Counter::default(),
            incomplete_first_pages: Counter::default(),
            incomplete_searches: Counter::default(),
            gauges: Gauges::default(),
        };
        // Each metric has the name of its field.
        macro_rules! register {
            ($owner:expr, $($field:ident: $help:literal,)*) => {
                $(it.registry.register(stringify!($field), $help, $owner.$field.clone());)*
            };
        }
        register! { it,
            requests: "Requests answered",
            request_seconds: "Time to a reply's head",
            refusals: "Requests refused or failed, by cause",
            sync_seconds: "Time to write and sync a batch",
            batch_activities: "Activities in a batch",
            membership_failures: "Questions the proxy did not answer",
            damaged_lines: "Lines skipped at open",
            incomplete_first_pages: "First pages with no limit that ended early",
            incomplete_searches: "Searches that ran out of time",
        }
        register! { it.gauges,
            paused: "1 while writes are refused",
            full_members: "Members at their quota or their share of the disk",
            unnamed_upload_bytes: "Uploads that no post names",
            store_readable: "0 if it could not be listed",
            store_bytes: "Logs, files and keys",
            disk_free_bytes: "Room on the store's disk",
            disk_bytes: "The size of the store's disk",
            last_backup_age_seconds: "Infinite if there was none",
        }
        it.registry.register(
            "log_lines_dropped",
            "Log lines that were lost",
            DROPPED_LINES.clone(),
        );
        it
    }

    pub fn count_request(&self, route: &'static str, status: u16, took: Duration) {
        self.requests.get_or_create(&RouteAndStatus { route, status }).inc();
        self.request_seconds.get_or_create(&[("route", route)]).observe(took.as_secs_f64());
    }

    pub fn count_refusal(&self, cause: &'static str) {
        self.refusals.get_or_create(&[("cause", cause)]).inc();
    }

    pub fn render(&self) -> io::Result<String> {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).map(|()| page).map_err(io::Error::other)
    }
}
