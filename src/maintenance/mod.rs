//! The operator's commands on a whole store, such as `backup` and `erase`. They use blocking I/O.

mod backup;
mod backup_dir;
mod convert;
mod erase;
mod export;
mod gc;
mod inspect;
mod job;
mod manifest;
mod parallel;
mod report;
mod restore;
mod sides;
mod survey;
mod usage;
mod verify;

pub use backup_dir::LAST_BACKUP;
pub use convert::Conversion;
pub use erase::{Order, Target};
pub use gc::{Sweep, is_old};
pub use job::{Job, OnLoss, REPORTS, Serving, Site, Task};
pub use report::{Progress, Report};

use std::io;

use crate::{
    error::bail,
    store::{Folder, layout},
};

/// Fails unless `folder` holds a store, so that a mistyped path cannot pass for an empty store.
pub fn require_store(folder: &Folder) -> io::Result<()> {
    let markers = [layout::FORMAT, layout::CHECKED, layout::CONVERTING, layout::RESTORING];
    let is_part = |name: &String| layout::DATA.iter().chain(&markers).any(|part| part == name);
    if !folder.list("")?.iter().any(is_part) {
        bail!("there is no store at {folder}; name its folder, or set MANGROVE_STORE_DIR");
    }
    Ok(())
}
