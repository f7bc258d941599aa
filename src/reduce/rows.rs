//! The index's two tables, entries and slots. A million of each must fit in memory, so they hold
//! numbers and hashes, and all text stays in the log.

use std::{
    hash::{BuildHasher, Hash},
    marker::PhantomData,
    num::NonZeroU32,
    ops::{Index, IndexMut},
};

use hashbrown::{DefaultHashBuilder, HashTable};
use sha2::{Digest, Sha256};

use super::{Lane, List, Name, sorted::Sorted};
use crate::activity::{ActivityId, Stamp};

/// Stands in for a cell, an object id or a digest: the first half of its text's SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key([u8; 16]);

impl Key {
    pub fn of(text: &str) -> Self {
        let hash = Sha256::digest(text);
        Self(std::array::from_fn(|at| hash[at]))
    }
}

/// Where an activity's line is, without its newline.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub shard: Name,
    pub offset: u64,
    pub len: u32,
}

/// The one order of entries: by instant, then by id. The greatest in a slot wins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub stamp: Stamp,
    pub id: ActivityId,
}

/// A version (Create or Update) or a tombstone (Delete).
#[derive(Debug)]
pub struct Entry {
    pub position: Position,
    pub span: Span,
    pub slot: SlotNo,
    /// `to` and `cc`.
    pub addressed: List,
    pub object_id: Key,
    /// The slot's first version with that object id, which its shares and marks hang on.
    pub object: EntryNo,
    pub is_tombstone: bool,
    /// A tombstone that the Go service wrote may spell another cell than its slot's.
    pub names_its_cell: bool,
    pub accepted: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SlotKey {
    pub subscription: Name,
    pub cell: Key,
    pub author: Name,
}

#[derive(Debug)]
pub struct Slot {
    pub key: SlotKey,
    pub(super) first: EntryNo,
    pub(super) newest_tombstone: Option<EntryNo>,
    /// The next slot on the same cell.
    pub(super) sibling: Option<SlotNo>,
    /// By lane, then by position.
    pub(super) filed: Sorted<(Lane, EntryNo)>,
}

/// A row number. It counts from one, so that `Option` of it takes no more room.
pub trait RowNo: Copy {
    fn new(number: NonZeroU32) -> Self;
    fn get(self) -> NonZeroU32;
}

macro_rules! row_no {
    ($name:ident) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(NonZeroU32);

        impl $name {
            pub const FIRST: Self = Self(NonZeroU32::MIN);
            pub const LAST: Self = Self(NonZeroU32::MAX);
        }

        impl RowNo for $name {
            fn new(number: NonZeroU32) -> Self {
                Self(number)
            }

            fn get(self) -> NonZeroU32 {
                self.0
            }
        }
    };
}
row_no!(EntryNo);
row_no!(SlotNo);

pub struct Rows<N, T>(Vec<T>, PhantomData<N>);

impl<N: RowNo, T> Rows<N, T> {
    pub fn new() -> Self {
        Self(Vec::new(), PhantomData)
    }

    /// The number that the next row will get.
    pub fn next_no(&self) -> N {
        N::new(NonZeroU32::MIN.saturating_add(self.0.len() as u32))
    }

    pub fn push(&mut self, row: T) {
        self.0.push(row);
    }
}

impl<N: RowNo, T> Index<N> for Rows<N, T> {
    type Output = T;

    fn index(&self, no: N) -> &T {
        &self.0[no.get().get() as usize - 1]
    }
}

impl<N: RowNo, T> IndexMut<N> for Rows<N, T> {
    fn index_mut(&mut self, no: N) -> &mut T {
        &mut self.0[no.get().get() as usize - 1]
    }
}

/// Finds a row by one of its fields, and stores only the row's number.
pub struct Lookup<N, T, K> {
    table: HashTable<N>,
    hasher: DefaultHashBuilder,
    field: fn(&T) -> &K,
}

impl<N: RowNo, T, K: Hash + Eq> Lookup<N, T, K> {
    pub fn by(field: fn(&T) -> &K) -> Self {
        Self { table: HashTable::new(), hasher: DefaultHashBuilder::default(), field }
    }

    pub fn get(&self, rows: &Rows<N, T>, key: &K) -> Option<N> {
        self.table.find(self.hasher.hash_one(key), |no| (self.field)(&rows[*no]) == key).copied()
    }

    /// The first row with the same key as `no`, which is `no` itself if there was none.
    pub fn first_or_insert(&mut self, rows: &Rows<N, T>, no: N) -> N {
        let key = |no: &N| (self.field)(&rows[*no]);
        let hash = |no: &N| self.hasher.hash_one(key(no));
        *self.table.entry(hash(&no), |other| key(other) == key(&no), hash).or_insert(no).get()
    }
}
