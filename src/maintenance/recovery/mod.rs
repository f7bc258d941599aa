//! `backup`, `restore` and `verify --against`.
//!
//! All three set a store beside its backup, and work out what the two have between them: every sound
//! line, key and file of either side, less what either side has erased. `backup` then writes that to
//! the backup, and `restore` to the store. So neither can lose what only one side has.

mod actors;
mod align;
mod backup;
mod erasures;
mod manifest;
mod merge;
mod restore;
mod stubs;

use std::{
    io,
    ops::{Index, IndexMut},
};

pub use backup::{backup, carry_erasures};
pub use manifest::Against;
pub use restore::{OnLoss, restore};

use super::{Progress, snapshot::read_blocks};
use crate::store::{
    Folder,
    disk::{Mode, if_present},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Store,
    Backup,
}

impl Side {
    const BOTH: [Self; 2] = [Self::Store, Self::Backup];

    fn other(self) -> Self {
        if self == Self::Store { Self::Backup } else { Self::Store }
    }
}

/// One value for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Pair<T>([T; 2]);

impl<T> Pair<T> {
    fn of(value: impl FnMut(Side) -> T) -> Self {
        Self(Side::BOTH.map(value))
    }

    fn try_of(mut value: impl FnMut(Side) -> io::Result<T>) -> io::Result<Self> {
        Ok(Self([value(Side::Store)?, value(Side::Backup)?]))
    }
}

impl<T> Index<Side> for Pair<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self.0[side as usize]
    }
}

impl<T> IndexMut<Side> for Pair<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self.0[side as usize]
    }
}

/// Copies a file to the same path, and answers with its size. `gc` may have taken an upload meanwhile.
fn copy_file(from: &Folder, to: &Folder, path: &str, progress: &Progress) -> io::Result<u64> {
    let Some(file) = if_present(from.open(path, Mode::Read))? else { return Ok(0) };
    let (len, mut draft) = (file.len()?, to.draft()?);
    progress.expect(len);
    read_blocks((path, &*file), 0..len, progress, |_, block| draft.write(block))?;
    to.place(draft.finish()?, path).map(|()| len)
}
