//! What every maintenance command works with: the store's settings, and its own report.

use std::{io, sync::Arc};

use tokio::runtime::Handle;

use super::{Progress, Report};
use crate::{
    config::Environment,
    error::bail,
    store::{Files, Folder, LogsLock, Store, cipher::StoreKey, durable::TMP, layout},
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

impl Site {
    pub fn of(environment: &Environment) -> io::Result<Self> {
        let store = environment.store()?;
        let backup = environment.backup_dir()?.map(std::path::absolute).transpose()?;
        let key = environment.store_key()?;
        let control = environment.control()?;
        Ok(Self { backup: backup.map(|it| store.at(it)), store, key, control, serving: None })
    }

    /// Runs `work` under a shared lock, so that no other command replaces the logs meanwhile.
    pub fn read<T>(&self, work: impl FnOnce(Files) -> io::Result<T>) -> io::Result<T> {
        require_store(&self.store)?;
        let _shared = LogsLock::to_read(&self.store)?;
        work(Files::open(self.store.at(""), self.key.clone())?)
    }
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
    pub fn subtask(&self, files: &Files) -> Self {
        Self::new(self.site, files.at(&files.folder), self.progress)
    }
}

/// Fails unless `folder` holds a store, so that a mistyped path cannot pass for an empty store.
pub fn require_store(folder: &Folder) -> io::Result<()> {
    let markers = [layout::FORMAT, layout::CHECKED, layout::CONVERTING, layout::RESTORING];
    let is_part = |name: &String| layout::DATA.iter().chain(&markers).any(|part| part == name);
    if !folder.list("")?.iter().any(is_part) {
        bail!("there is no store at {folder}; name its folder, or set MANGROVE_STORE_DIR");
    }
    Ok(())
}
