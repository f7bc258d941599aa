//! Runs every maintenance job, for the command line, the control socket and the schedule alike.

use std::{io, panic, path::PathBuf};

use super::{Conversion, OnLoss, Order, Progress, Report, Site, Sweep, Task, require_store};
use crate::{
    identity::Id,
    store::{Files, Folder, LogsLock, layout, transaction},
};

/// With no `dir`, `Backup` uses `MANGROVE_BACKUP_DIR`, and `Restore` works on the store alone.
pub enum Job {
    Verify { against: Option<PathBuf> },
    Backup { dir: Option<Folder>, is_new: bool },
    Restore { dir: Option<Folder>, on_loss: OnLoss },
    Gc(Sweep),
    Erase(Order),
    DryRunErase(Order),
    // The steps before and after a service's erasure, for a backup that it is not configured with.
    CheckBackupBefore(Order),
    CarryErasures(Order),
    Export { account: Id, dir: Folder },
    Convert(Conversion),
}

impl Site {
    /// Runs a job. A panic is caught, so that it fails only this job.
    pub fn run(&self, job: Job, progress: &Progress) -> io::Result<Report> {
        panic::catch_unwind(panic::AssertUnwindSafe(|| self.carry_out(job, progress)))
            .unwrap_or_else(|_| Err(io::Error::other("the job met a fault in this program")))
    }

    fn carry_out(&self, job: Job, progress: &Progress) -> io::Result<Report> {
        let _lock = match job {
            Job::Erase(_) | Job::Restore { .. } | Job::Convert(_) => {
                LogsLock::to_replace(&self.store)?
            }
            _ => require_store(&self.store).and_then(|()| LogsLock::to_read(&self.store))?,
        };
        let mut task = Task::new(self, self.open_for(&job)?, progress);
        task.report.summary = match job {
            Job::Verify { against } => task.verify(against.as_deref()),
            Job::Backup { dir, is_new } => task.backup(dir, is_new),
            Job::Restore { dir, on_loss } => task.restore(dir, on_loss),
            Job::Gc(sweep) => task.gc(sweep),
            Job::Erase(order) => task.erase(&order),
            Job::DryRunErase(order) => task.dry_run(&order),
            Job::CheckBackupBefore(order) => task.check_backup(&order),
            Job::CarryErasures(order) => task.carry_after_service(order),
            Job::Export { account, dir } => task.export(&account, &dir),
            Job::Convert(conversion) => task.convert(conversion),
        }?;
        Ok(task.report)
    }

    /// Opens the store, after finishing any interrupted transaction that this job may finish.
    fn open_for(&self, job: &Job) -> io::Result<Files> {
        let store = self.store.at("");
        let key = self.key.clone();
        match (job, &self.serving) {
            (_, Some(serving)) => serving.store.finish_erasure()?,
            (Job::Erase(_), _) => transaction::finish(&store, layout::ERASING)?,
            (Job::Restore { .. }, _) => {
                transaction::finish(&store, layout::ERASING)?;
                transaction::finish(&store, layout::RESTORING)?;
                return Files::open_for_repair(store, key);
            }
            (Job::Convert(Conversion { from, .. }), _) => {
                transaction::finish(&store, layout::CONVERTING)?;
                return Ok(Files::unchecked(store, from.clone()));
            }
            // A backup can run without the key, but a wrong key must still be refused.
            (Job::Backup { .. }, _) if key.is_none() => return Ok(Files::unchecked(store, None)),
            _ => {}
        }
        Files::open(store, key)
    }
}
