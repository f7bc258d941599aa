//! The two sides, and a value for each.

use std::{
    io,
    ops::{Index, IndexMut},
};

use Side::{Backup, Store};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Store,
    Backup,
}

impl Side {
    pub const BOTH: [Self; 2] = [Store, Backup];

    pub fn other(self) -> Self {
        if self == Store { Backup } else { Store }
    }
}

/// One value for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pair<T>(pub [T; 2]);

impl<T> Pair<T> {
    pub fn of(value: impl FnMut(Side) -> T) -> Self {
        Self(Side::BOTH.map(value))
    }

    pub fn try_of(mut value: impl FnMut(Side) -> io::Result<T>) -> io::Result<Self> {
        Ok(Self([value(Store)?, value(Backup)?]))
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
