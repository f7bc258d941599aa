//! The one runner of jobs. The command line, the control socket and the schedule all come here.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::Arc,
};

use tokio::runtime::Handle;

use super::{
    Conversion, Order, Progress, Report, Sweep, backup::backup, convert::convert, erase,
    export::export, gc::gc, manifest::Against, require_store, restore::restore, verify::verify,
};
use crate::{
    config::Environment,
    identity::Id,
    store::{
        Files, Folder, LogsLock, Store,
        cipher::StoreKey,
        layout::{ERASING, RESTORING},
        transaction,
    },
};

/// In the control folder: the last report of each worker.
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

pub enum Job {
    Verify {
        against: Option<PathBuf>,
    },
    /// With no `dir`, it goes to `MANGROVE_BACKUP_DIR`.
    Backup {
        dir: Option<Folder>,
        is_new: bool,
    },
    /// With no `dir`, there is no backup.
    Restore {
        dir: Option<Folder>,
        on_loss: OnLoss,
    },
    Gc(Sweep),
    Erase(Order),
    DryRunErase(Order),
    /// For a backup that the running service does not know: before it erases, and after.
    CheckBackupBefore(Order),
    CarryErasures(Order),
    Export {
        account: Id,
        dir: Folder,
    },
    Convert(Conversion),
}

impl Site {
    pub fn of(environment: &Environment) -> io::Result<Self> {
        let store = environment.store()?;
        let backup = environment.backup_dir()?.map(std::path::absolute).transpose()?;
        let (key, control) = (environment.store_key()?, environment.control()?);
        Ok(Self { backup: backup.map(|it| store.at(it)), store, key, control, serving: None })
    }

    /// A panic fails its own job, and nothing else.
    pub fn run(&self, job: Job, progress: &Progress) -> io::Result<Report> {
        catch_unwind(AssertUnwindSafe(|| self.dispatch(job, progress)))
            .unwrap_or_else(|_| Err(io::Error::other("the job met a fault in this program")))
    }

    /// Runs work that reads the logs, while no other command replaces them.
    pub fn read<T>(&self, work: impl FnOnce(&Files) -> io::Result<T>) -> io::Result<T> {
        require_store(&self.store)?;
        let _shared = LogsLock::to_read(&self.store)?;
        work(&self.files()?)
    }

    fn files(&self) -> io::Result<Files> {
        self.serving.iter().try_for_each(|it| it.store.finish_erasure())?;
        Files::open(self.store.at(""), self.key.clone())
    }

    fn dispatch(&self, job: Job, progress: &Progress) -> io::Result<Report> {
        let store = &self.store.at("");
        match job {
            Job::Verify { against } => self.read(|files| {
                let against = against.map(|path| Against::read(store, &path)).transpose()?;
                verify(files, against.as_ref(), progress)
            }),
            // It can do without the key, but a wrong one must not pass for none.
            Job::Backup { dir, is_new } if self.key.is_none() && self.serving.is_none() => {
                require_store(store)?;
                let (_shared, files) =
                    (LogsLock::to_read(store)?, Files::unchecked(store.at(""), None));
                backup(self, &files, dir, is_new, progress)
            }
            Job::Backup { dir, is_new } => self.read(|it| backup(self, it, dir, is_new, progress)),
            Job::Gc(sweep) => self.read(|files| gc(files, self.serving.as_ref(), sweep, progress)),
            Job::DryRunErase(order) => self.read(|it| erase::dry_run(self, it, &order, progress)),
            Job::CheckBackupBefore(order) => {
                self.read(|files| erase::check_backup(self, files, &order, progress))
            }
            Job::CarryErasures(order) => {
                self.read(|files| erase::carry_after_service(self, files, &order, progress))
            }
            Job::Export { account, dir } => self.read(|it| export(it, &account, &dir, progress)),
            Job::Erase(order) => {
                let _alone = LogsLock::to_replace(store)?;
                if self.serving.is_none() {
                    transaction::finish(store, ERASING)?;
                }
                erase::erase(self, &self.files()?, &order, progress)
            }
            Job::Restore { dir, on_loss } => {
                let _alone = LogsLock::to_replace(store)?;
                [ERASING, RESTORING]
                    .iter()
                    .try_for_each(|name| transaction::finish(store, name))?;
                restore(self, dir, on_loss, progress)
            }
            Job::Convert(conversion) => {
                let _alone = LogsLock::to_replace(store)?;
                convert(store, conversion, progress)
            }
        }
    }
}
