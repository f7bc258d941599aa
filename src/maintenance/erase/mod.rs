//! `erase` replaces each erased line with a stub, signed again with its author's key, and ends each
//! erased claim with a tombstone. So neither our fold nor the Go service's needs a special case.
//!
//! It finds the tenants, blocks their writes, plans, and commits the plan in one transaction. The
//! backup is then updated from the ledger, as it would be at the next `backup`.

mod carry;
mod leftovers;
mod locate;
mod order;
mod plan;
mod selection;
mod traces;

use std::io;

use super::{
    OnLoss, REPORTS, Serving, Task,
    sides::{Sides, Store, Writer},
};
use crate::{
    error::{about, bail},
    identity::Id,
    store::{
        Files, Folder, Hold,
        disk::Space,
        durable::TMP,
        layout::{ERASING, SPARE},
        room::keep_spare_room,
    },
};
pub use order::{Order, Target};
use plan::ErasurePlan;

const REFUSED: &str = "nothing was erased, because of what follows. `restore` mends damaged lines and \
                       lost keys, and --force gives them up";

impl Task<'_> {
    pub fn erase(&self, order: &Order) -> io::Result<String> {
        let folder = &self.files.folder;
        let serving = self.site.serving.as_ref();
        empty_tmp(folder, &if serving.is_some() { folder.drafts()? } else { Vec::new() })?;
        let backup = self.backup_to_read(order);
        let mut sides = self.sides(backup.as_ref())?;
        let tenants = locate::tenants(&mut sides, order, serving.is_some())?;
        let hold =
            |id: &String| Some(serving?.runtime.block_on(serving?.store.hold(&Id::parse(id)?)));
        let holds: Vec<_> = tenants.ids.iter().filter_map(hold).collect();
        let mut plan = ErasurePlan::for_logs(&mut sides, order, tenants)?;
        // Lock the files to be removed, so that no publish can name them after the scan below.
        let lock = |digest| serving.map(|it| it.runtime.block_on(it.store.blob_locks.lock(digest)));
        let locks: Vec<_> = plan.files.keys().copied().map(lock).collect();
        plan.add_leftovers(&sides, order)?;

        let summary = if self.report.faults() > 0 {
            return Ok(REFUSED.into());
        } else if plan.has_work() {
            self.site.control.discard(REPORTS)?;
            let had_spare_room = folder.stat(SPARE)?.is_some();
            let outcome = commit(&sides, &plan, serving, &holds);
            had_spare_room.then(|| keep_spare_room(folder));
            outcome.map_err(|error| match error.kind() {
                io::ErrorKind::StorageFull => about("free 128 KiB on the disk, as `gc` may", error),
                _ => error,
            })?;
            plan.note_removals(self, "is removed");
            format!("erased {plan}; it is erasure {} in the ledger", plan.erasure.number)
        } else {
            "nothing was left to erase".to_owned()
        };
        drop((holds, locks));
        Ok(summary + &self.carry(order, &plan))
    }

    /// Reports what `erase` would do. It only reads, so it is safe beside a running service.
    pub fn dry_run(&self, order: &Order) -> io::Result<String> {
        let backup = self.backup_to_read(order);
        let plan = self.plan_erasure(backup.as_ref(), order)?;
        plan.note_lines(&self.report)?;
        plan.note_removals(self, "would be removed");
        Ok(match (self.report.faults(), plan.room_needed()) {
            (0, bytes) => format!("would erase {plan}, and needs {bytes} bytes of room to do so"),
            _ => REFUSED.into(),
        })
    }

    pub(super) fn plan_erasure<'a>(
        &'a self,
        backup: Option<&'a Files>,
        order: &Order,
    ) -> io::Result<ErasurePlan<'a>> {
        let mut sides = self.sides(backup)?;
        let tenants = locate::tenants(&mut sides, order, false)?;
        let mut plan = ErasurePlan::for_logs(&mut sides, order, tenants)?;
        plan.add_leftovers(&sides, order).map(|()| plan)
    }
}

/// Empties `tmp/` except for `in_use`. Any file there, ours or not, may hold the erased text.
fn empty_tmp(folder: &Folder, in_use: &[String]) -> io::Result<()> {
    folder.remove_all(folder.list(TMP)?.iter().filter(|it| !in_use.contains(it)).map(|it| &**it))
}

fn commit(
    sides: &Sides,
    plan: &ErasurePlan,
    serving: Option<&Serving>,
    holds: &[Hold],
) -> io::Result<()> {
    require_room(&sides.files[Store].folder, plan)?;
    let mut writer = Writer::new(sides, Store)?;
    writer.apply(&plan.changes)?;
    match serving {
        Some(serving) => serving.store.replace_logs(holds, || writer.commit(ERASING)),
        None => writer.commit(ERASING),
    }
}

fn require_room(store: &Folder, plan: &ErasurePlan) -> io::Result<()> {
    /// The inodes that a transaction needs for its own folders and files.
    const INODES: u64 = 16;
    let needed = plan.room_needed();
    let is_short = |Space { bytes, inodes }| {
        bytes.total > 0 && bytes.free < needed || inodes.total > 0 && inodes.free < INODES
    };
    if is_short(store.space()?) {
        store.discard(SPARE)?;
    }
    let space = store.space()?;
    if is_short(space) && !plan.changes.logs.iter().all(|log| log.is_removed()) {
        bail!(
            "nothing was erased: it needs {needed} bytes of room for the new logs, and the disk has {} \
             free; `gc` and `erase --tenant` need none",
            space.bytes.free
        );
    }
    Ok(())
}
