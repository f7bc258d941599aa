//! What `status` answers: sizes, counts and states, and no content.

use std::{collections::HashSet, io};

use serde_json::{Map, Value, json};

use super::{Control, protocol::Worker};
use crate::store::{
    checked::Snapshot, layout::tenant_of, listing::Listing, lost_lines, room::Room,
};

const NAMED_SHARDS: usize = 20;

fn describe_store(Listing { logs, blobs, actors, .. }: &Listing, is_sealed: bool) -> Value {
    let tenants: HashSet<_> = logs.iter().map(|log| tenant_of(&log.path)).collect();
    json!({
        "sealed": is_sealed,
        "tenants": tenants.len(),
        "shards": logs.len(),
        "logBytes": logs.iter().map(|it| it.stat.len).sum::<u64>(),
        "blobs": blobs.len(),
        "blobBytes": blobs.iter().map(|it| it.stat.len).sum::<u64>(),
        "actors": actors.len(),
    })
}

impl Control {
    /// It blocks, and opens no tenant.
    pub(super) fn status(&self) -> io::Result<Value> {
        let store = &self.service.store;
        let pause = self.apply_pause_marker()?;
        let listing = Listing::of(&store.files.folder)?;
        let open = store.open_tenants();
        let failed: Vec<_> =
            open.iter().flat_map(|it| it.failed_shards()).take(NAMED_SHARDS).collect();
        let workers =
            Worker::ALL.map(|worker| (worker.name().into(), self.jobs.worker_status(worker)));
        let full = open.iter().flat_map(|tenant| {
            tenant
                .full_members()
                .into_iter()
                .map(|it| json!({ "tenant": tenant.id.as_str(), "account": it.as_str() }))
        });
        Ok(json!({
            "version": env!("CARGO_PKG_VERSION"),
            "uptimeSeconds": self.started.elapsed().as_secs(),
            "paused": pause.is_some(),
            "pausedBy": pause,
            "store": describe_store(&listing, store.files.key.is_some()),
            "open": {
                "tenants": open.len(),
                "activities": open.iter().map(|it| it.line_counts().activities).sum::<u64>(),
                "damagedLines": open.iter().map(|it| it.line_counts().damaged_lines).sum::<u64>(),
                "failedShards": failed,
            },
            "room": {
                "freeBytes": Room::left_in(&store.files.folder)?.bytes,
                "unnamedUploadBytes": store.unnamed_uploads.bytes(),
                "fullMembers": full.take(NAMED_SHARDS).collect::<Vec<_>>(),
            },
            "backupDir": self.site.backup.as_ref().map(ToString::to_string),
            "warnings": self.warnings(&listing)?,
            "membership": self.service.membership.last_outcome(),
            "workers": Map::from_iter(workers),
        }))
    }

    fn warnings(&self, listing: &Listing) -> io::Result<Vec<String>> {
        let store = &self.service.store;
        let mut warnings =
            Vec::from_iter(self.site.present_backup().err().map(|it| it.to_string()));
        warnings.extend(self.jobs.warnings());
        warnings.extend(self.service.cache.warning());
        warnings.extend(store.warnings());
        for log in listing.gone_logs() {
            // The listing may have raced a first write or an erasure.
            let snapshot = Snapshot::of(&store.files.folder, log)?;
            if snapshot.is_gone
                && snapshot.has_record()
                && !warnings.iter().any(|it| it.contains(&snapshot.path))
            {
                warnings.push(lost_lines(&snapshot.path).to_string());
            }
        }
        warnings.truncate(NAMED_SHARDS);
        Ok(warnings)
    }
}
