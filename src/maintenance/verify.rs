//! The integrity check. It only reads, so it is safe beside a running service.

use std::{io, path::Path};

use super::{
    Task,
    sides::{Inventory, Pair, Store},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Checks every signature, and every byte of each file.
    Full,
    /// Skips the files and the recorded lines' signatures, which `restore` has just checked.
    Quick,
}

impl Task<'_> {
    pub fn verify(&self, manifest: Option<&Path>) -> io::Result<String> {
        let unchecked = manifest.map(|path| self.check_against(path)).transpose()?;
        let mut summary = self.check(Depth::Full)?;
        if let Some(count @ 1..) = unchecked {
            summary += &format!("; {count} logs could not be checked against the manifest");
        }
        if self.report.faults() > 0 {
            summary += "; `restore` mends a store, and `backup` mends its copy";
        }
        Ok(summary)
    }

    pub(super) fn check(&self, depth: Depth) -> io::Result<String> {
        let sides = self.sides(None)?;
        let ids = sides.tenant_ids()?;
        let (mut inventory, tenants) = Inventory::take(sides, &ids)?;
        if depth == Depth::Full {
            inventory.check_files()?;
        }
        inventory.report_store(&tenants);
        let mut lines = 0;
        let mut logs = 0;
        for snapshots in tenants.iter().flat_map(|it| &it.snapshots) {
            let log = inventory.read(snapshots, Pair([depth == Depth::Quick; 2]))?;
            inventory.report_log(&log)?;
            lines += log.sound_lines().count();
            logs += 1;
        }
        let actors = inventory.actors.count();
        let blobs = inventory.listings[Store].blobs.len();
        let others = format!("{logs} logs, {actors} actors and {blobs} blobs");
        Ok(format!("{} faults in {lines} activities, {others}", self.report.faults()))
    }
}
