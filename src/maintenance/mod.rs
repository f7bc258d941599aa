//! Work on a whole store: checking, copying, tidying, converting it and answering for its data. All of it blocks.

mod convert;
mod erase;
mod export;
mod fold;
mod gc;
mod inspect;
mod parallel;
mod recovery;
mod report;
mod scan;
mod snapshot;
mod survey;
mod usage;
mod verify;

pub use convert::{Conversion, convert};
pub use erase::{
    OnObstacle, Order, Outcome, Target, carry, dry_run_erase, erase, erase_while_serving,
};
pub use export::export;
pub use gc::{OnDamage, Sweep, gc, is_old};
pub use inspect::inspect;
pub use recovery::{Against, OnLoss, backup, restore};
pub use report::{Progress, Report};
pub use usage::usage;
pub use verify::verify;

use std::io;

use crate::{
    error::bail,
    store::{
        Folder,
        layout::{CONVERTING, DATA, FORMAT, RESTORING},
    },
};

/// A mistyped path must not pass for an empty store that is in good order.
pub fn require_store(folder: &Folder) -> io::Result<()> {
    let is_part = |name: &String| {
        DATA.iter().chain(&[FORMAT, CONVERTING, RESTORING]).any(|part| part == name)
    };
    if !folder.list("")?.iter().any(is_part) {
        bail!(
            "there is no store at {}; name its folder, or set MANGROVE_STORE_DIR",
            folder.root().display()
        );
    }
    Ok(())
}
