//! Prometheus metrics. Every label comes from a fixed list: none is an id or content.

use std::time::Duration;

use prometheus_client::{
    encoding::{EncodeLabelSet, text},
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Outcome {
    route: &'static str,
    status: u16,
}

type Label = [(&'static str, &'static str); 1];

pub struct Metrics {
    registry: Registry,
    requests: Family<Outcome, Counter>,
    request_seconds: Family<Label, Histogram, fn() -> Histogram>,
    refusals: Family<Label, Counter>,
    pub sync_seconds: Histogram,
    pub batch_activities: Histogram,
    pub membership_failures: Counter,
    pub damaged_lines: Counter,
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
        };
        let registry = &mut it.registry;
        registry.register("requests", "Requests answered", it.requests.clone());
        registry.register("request_seconds", "Time to a reply's head", it.request_seconds.clone());
        registry.register("refusals", "Requests refused or failed, by cause", it.refusals.clone());
        registry.register(
            "sync_seconds",
            "Time to write and sync a batch",
            it.sync_seconds.clone(),
        );
        registry.register("batch_activities", "Activities in a batch", it.batch_activities.clone());
        let failures = it.membership_failures.clone();
        registry.register("membership_failures", "Questions the proxy did not answer", failures);
        registry.register("damaged_lines", "Lines skipped at open", it.damaged_lines.clone());
        it
    }

    pub fn count_request(&self, route: &'static str, status: u16, took: Duration) {
        self.requests.get_or_create(&Outcome { route, status }).inc();
        self.request_seconds.get_or_create(&[("route", route)]).observe(took.as_secs_f64());
    }

    pub fn count_refusal(&self, cause: &'static str) {
        self.refusals.get_or_create(&[("cause", cause)]).inc();
    }

    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).map(|()| page)
    }
}
