//! Runs every maintenance job, for the command line, the control socket and the schedule alike.

use std::{io, panic, path::PathBuf, sync::Arc};

use tokio::runtime::Handle;

use super::{Conversion, Order, Progress, Report, Sweep, require_store};
use crate::{
    config::Environment,
    identity::Id,
    store::{Files, Folder, LogsLock, Store, cipher::StoreKey, durable::TMP, layout, transaction},
};

/// The subfolder of the control folder that holds each worker's last report.
pub const REPORTS: &str = "reports";

/// A store with its settings.
pub struct Site {
    pub store: Folder,
    pub key: Option<StoreKey>,
    pub control: Folder,
    /// `MANGROVE_BACKUP_DIR`, by its absolute path.
    pub backup: Option<Folder>,
    /// Set inside the service. Otherwise a job that changes the store needs its lease.
    pub serving: Option<Serving>,
}

pub struct Serving {
    pub store: Arc<Store>,
    pub runtime: Handle,
}

/// What to do about a line, a key or a file that is lost or damaged on both sides.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum OnLoss {
    #[default]
    Keep,
    GiveUp,
}

impl OnLoss {
    pub fn give_up_if(flag: bool) -> Self {
        if flag { Self::GiveUp } else { Self::Keep }
    }
}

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

/// A running job. Each command is a method that returns the summary for the report.
pub struct Task<'a> {
    pub site: &'a Site,
    pub files: Files,
    /// An empty stand-in for the backup, for commands that use none. Its folder never exists.
    pub no_backup: Files,
    pub progress: &'a Progress,
    pub report: Report,
}

impl<'a> Task<'a> {
    pub fn new(site: &'a Site, files: Files, progress: &'a Progress) -> Self {
        let no_backup = files.at(&files.folder.at(format!("{TMP}/no-backup")));
        Self { site, files, no_backup, progress, report: Report::default() }
    }

    /// Makes a subtask with a separate report, which works on `files`: the store or its backup.
    pub fn on(&self, files: &Files) -> Self {
        Self::new(self.site, files.at(&files.folder), self.progress)
    }
}

impl Site {
    pub fn of(environment: &Environment) -> io::Result<Self> {
        let store = environment.store()?;
        let backup = environment.backup_dir()?.map(std::path::absolute).transpose()?;
        let key = environment.store_key()?;
        let control = environment.control()?;
        Ok(Self { backup: backup.map(|it| store.at(it)), store, key, control, serving: None })
    }

    /// Runs a job. A panic is caught, so that it fails only this job.
    pub fn run(&self, job: Job, progress: &Progress) -> io::Result<Report> {
        panic::catch_unwind(panic::AssertUnwindSafe(|| self.carry_out(job, progress)))
            .unwrap_or_else(|_| Err(io::Error::other("the job met a fault in this program")))
    }

    /// Runs `work` under a shared lock, so that no other command replaces the logs meanwhile.
    pub fn read<T>(&self, work: impl FnOnce(Files) -> io::Result<T>) -> io::Result<T> {
        require_store(&self.store)?;
        let _shared = LogsLock::to_read(&self.store)?;
        work(Files::open(self.store.at(""), self.key.clone())?)
    }

    fn carry_out(&self, job: Job, progress: &Progress) -> io::Result<Report> {
        let _lock = match job {
            Job::Erase(_) | Job::Restore { .. } | Job::Convert(_) => {
                LogsLock::to_replace(&self.store)?
            }
            _ => require_store(&self.store).and_then(|()| LogsLock::to_read(&self.store))?,
        };
        let task = Task::new(self, self.open_for(&job)?, progress);
        let summary = match job {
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
        Ok(task.report.saying(summary))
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
                return Files::to_mend(store, key);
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
