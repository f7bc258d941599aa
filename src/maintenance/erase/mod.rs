//! `erase`. Each erased line becomes a stub that its author's key signs again, and each erased
//! claim ends in a tombstone. The ordinary fold, and the Go service's, do the rest.
//!
//! It finds the tenants, holds their writes, plans, and commits the plan in one transaction. The
//! backup then follows from the ledger, as it would at the next `backup`.

mod carry;
mod leftovers;
mod locate;
mod plan;
mod selection;
mod traces;

use std::io;

use super::{
    OnLoss, Progress, REPORTS, Report, Serving, Site,
    sides::{Side, Sides, no_backup, write::Writer},
};
use crate::{
    activity::Stamp,
    error::bail,
    identity::Id,
    reduce::Admission,
    store::{
        Files, Folder, Hold,
        disk::Space,
        durable::TMP,
        layout::{ERASING, SPARE},
        room::keep_spare_room,
    },
};
pub use carry::{carry_after_service, check_backup};
use plan::ErasurePlan;

#[derive(Clone)]
pub enum Target {
    /// By an object or activity id.
    Post(String),
    Account(Id),
    Tenant(Id),
    RevokedBefore(Stamp),
    ReplacedBefore(Stamp),
}

/// What the operator has asked for.
#[derive(Clone)]
pub struct Order {
    pub target: Target,
    pub reason: String,
    /// A damaged line may hold the text, and a lost signing key cannot sign its stubs.
    pub on_loss: OnLoss,
    /// It decides which versions are claims.
    pub admission: Admission,
}

const REFUSED: &str = "nothing was erased, because of what follows; mend it with `restore`, or add \
                       --force to give up the damaged lines and leave unsigned the stubs whose key is lost";

pub fn erase(site: &Site, files: &Files, order: &Order, progress: &Progress) -> io::Result<Report> {
    let (folder, serving) = (&files.folder, site.serving.as_ref());
    // A draft may hold anything, and so may what somebody else left among them.
    let in_use = if serving.is_some() { folder.drafts()? } else { Vec::new() };
    folder.remove_all(
        folder.list(TMP)?.iter().filter(|it| !in_use.contains(it)).map(String::as_str),
    )?;

    let (other_side, report) =
        (carry::side_to_read(site, files, order, progress), Report::default());
    let mut sides = Sides::new(files, &other_side, progress)?;
    let tenants = locate::tenants(&mut sides, order, serving.is_some())?;
    let ids = tenants.ids.iter().filter_map(|it| Id::parse(it));
    let holds =
        serving.map(|it| ids.map(|id| it.runtime.block_on(it.store.hold(&id))).collect::<Vec<_>>());
    let mut plan = ErasurePlan::for_logs(&mut sides, order, tenants, &report)?;
    // A publish of the same bytes waits, so no line that the search misses can name a file that goes.
    let lock = |it: &Serving, digest| it.runtime.block_on(it.store.blob_locks.lock(digest));
    let locks =
        serving.map(|it| plan.files.keys().map(|digest| lock(it, *digest)).collect::<Vec<_>>());
    plan.add_leftovers(&sides, order, &report)?;

    let summary = if report.faults() > 0 {
        return Ok(report.saying(REFUSED.into()));
    } else if plan.has_work() {
        site.control.discard(REPORTS)?;
        let had_spare_room = folder.stat(SPARE)?.is_some();
        let outcome = commit(&sides, &plan, serving.zip(holds.as_deref()));
        had_spare_room.then(|| keep_spare_room(folder));
        outcome?;
        plan.note_removals(files, "is removed", &report);
        format!("erased {plan}; it is erasure {} in the ledger", plan.erasure.number)
    } else {
        "nothing was left to erase".to_owned()
    };
    drop((holds, locks));
    Ok(carry::carry(site, files, (order, &plan), report.saying(summary), progress))
}

fn commit(sides: &Sides, plan: &ErasurePlan, held: Option<(&Serving, &[Hold])>) -> io::Result<()> {
    require_room(&sides.files[Side::Store].folder, plan)?;
    let mut writer = Writer::new(sides, Side::Store)?;
    writer.apply(&plan.changes)?;
    match held {
        Some((serving, holds)) => serving.store.replace_logs(holds, || writer.commit(ERASING)),
        None => writer.commit(ERASING),
    }
}

fn require_room(store: &Folder, plan: &ErasurePlan) -> io::Result<()> {
    /// A transaction makes some folders and files of its own.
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

fn plan_only<'a>(
    mut sides: Sides<'a>,
    order: &Order,
    report: &Report,
) -> io::Result<ErasurePlan<'a>> {
    let tenants = locate::tenants(&mut sides, order, false)?;
    let mut plan = ErasurePlan::for_logs(&mut sides, order, tenants, report)?;
    plan.add_leftovers(&sides, order, report).map(|()| plan)
}

/// It only reads, so it is safe beside a running service.
pub fn dry_run(
    site: &Site,
    files: &Files,
    order: &Order,
    progress: &Progress,
) -> io::Result<Report> {
    let (other_side, report) =
        (carry::side_to_read(site, files, order, progress), Report::default());
    let plan = plan_only(Sides::new(files, &other_side, progress)?, order, &report)?;
    plan.note_lines(&report)?;
    plan.note_removals(files, "would be removed", &report);
    let summary = match report.faults() {
        0 => format!("would erase {plan}, and needs {} bytes of room to do so", plan.room_needed()),
        _ => REFUSED.into(),
    };
    Ok(report.saying(summary))
}

pub fn bytes_freed_by(files: &Files, order: &Order, progress: &Progress) -> io::Result<u64> {
    let nothing = no_backup(files);
    Ok(plan_only(Sides::new(files, &nothing, progress)?, order, &Report::default())?.freed_bytes())
}
