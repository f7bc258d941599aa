//! Serves the metrics, and measures what an operator alerts on each time that they are scraped.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use hyper::http::request::Parts;

use super::Control;
use crate::{
    error::Error,
    http::{
        only_get,
        reply::{self, Reply},
    },
    metrics::Gauges,
    net::{Handler, Inbound, Peer},
    store::listing::Listing,
    sync::blocking,
};

/// After listing the store, wait this many times as long before listing it again.
const REST_PER_LISTING: u32 = 20;

/// The metrics' own listener.
impl Handler for Arc<Control> {
    async fn answer(&self, head: Parts, _: &mut Inbound, _: &Peer) -> Reply {
        let control = self.clone();
        let page = blocking(move || {
            if head.uri.path() != "/metrics" {
                return Err(Error::NoSuchRoute);
            }
            only_get(&head)?;
            control.measure();
            let page = control.service.store.metrics.render()?;
            Ok(reply::typed("application/openmetrics-text; version=1.0.0; charset=utf-8", page))
        });
        page.await.unwrap_or_else(|error| reply::failure(&error))
    }
}

impl Control {
    fn measure(&self) {
        let store = &self.service.store;
        let gauges = &store.metrics.gauges;
        gauges
            .full_members
            .set(store.open_tenants().iter().map(|it| it.full_members().len() as i64).sum());
        gauges.unnamed_upload_bytes.set(store.unnamed_uploads.bytes() as f64);
        gauges.paused.set(self.service.store.pause.is_paused().into());
        gauges.store_readable.set(self.measure_disk(gauges).is_ok().into());
    }

    fn measure_disk(&self, gauges: &Gauges) -> io::Result<()> {
        // With no backup at all, an alert on the age must fire.
        let age = self.site.last_backup()?.map(|at| at.elapsed().unwrap_or(Duration::ZERO));
        gauges.last_backup_age_seconds.set(age.map_or(f64::INFINITY, |age| age.as_secs_f64()));
        let folder = &self.service.store.files.folder;
        let space = folder.space()?.bytes;
        gauges.disk_free_bytes.set(space.free as f64);
        gauges.disk_bytes.set(space.total as f64);

        let mut next_listing = self.next_listing.lock();
        let started = Instant::now();
        if started >= *next_listing {
            gauges.store_bytes.set(Listing::of(folder)?.bytes() as f64);
            let took = started.elapsed();
            // A small store is simply listed every time.
            if took > Duration::from_millis(20) {
                *next_listing = started + took * REST_PER_LISTING;
            }
        }
        Ok(())
    }
}
