//! Measures what an operator alerts on, each time that the metrics are scraped.

use std::{
    io,
    time::{Duration, Instant},
};

use super::Control;
use crate::{metrics::Gauges, store::listing::Listing};

/// After listing the store, wait this many times as long before listing it again.
const REST_PER_LISTING: u32 = 20;

impl Control {
    /// It blocks.
    pub fn measure(&self, gauges: &Gauges) {
        let store = &self.service.store;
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
