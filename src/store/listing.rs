//! The one listing of a store. The service and every command learn here what a store holds, so
//! they cannot disagree about a link, a stray file or a folder that cannot be read.

use std::io;

use super::{Files, files::LOG};
use crate::identity::Id;

/// A subscription's log.
#[derive(Clone, Debug)]
pub struct LogFile {
    pub path: String,
    /// Not an [`Id`], because the Go service allowed names that the rule for ids does not.
    pub subscription: String,
}

impl Files {
    /// A tenant's logs, sorted by path. A copy of a log, or any other stray file, is not one.
    pub fn logs_of(&self, tenant: &Id) -> io::Result<Vec<LogFile>> {
        let log = |path: String| {
            let subscription = super::files::shard_of(&path)?.1.to_owned();
            Some(LogFile { path, subscription })
        };
        Ok(self.folder.list(&format!("{LOG}/{tenant}"))?.into_iter().filter_map(log).collect())
    }
}
