//! Tables of numbered rows. Each table has a number type of its own, so none can be mixed up.
//!
//! They grow a block at a time. Copying one large table would hold the tenant's lock for long.

use std::{
    hash::{BuildHasher, Hash},
    marker::PhantomData,
    num::NonZeroU32,
    ops::{Index, IndexMut},
};

use hashbrown::{DefaultHashBuilder, HashTable};

/// The allocator rounds a block up by as much as 64 KiB, which would be a fifth of a small one.
const BLOCK_ROWS: usize = 32_768;
const LOOKUP_PARTS: usize = 32;

pub trait RowNo: Copy {
    fn at(ordinal: usize) -> Self;
    fn ordinal(self) -> usize;
}

macro_rules! row_numbers {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(NonZeroU32);

        /// The bounds of a range over a sorted map.
        #[allow(dead_code)]
        impl $name {
            pub const FIRST: Self = Self(NonZeroU32::MIN);
            pub const LAST: Self = Self(NonZeroU32::MAX);
        }

        // It counts from one, so that `Option` of it is no larger.
        impl RowNo for $name {
            fn at(ordinal: usize) -> Self {
                Self(NonZeroU32::MIN.saturating_add(ordinal as u32))
            }

            fn ordinal(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    )*};
}

row_numbers! {
    /// A version or a tombstone.
    EntryNo,
    /// One author's entries on one cell in one subscription.
    SlotNo,
    /// An actor or a group.
    AddressNo,
    /// A set of addresses.
    ListNo,
    /// An account, with both of its actors.
    MemberNo,
    SubscriptionNo,
    /// The earlier entries of a slot.
    HistoryNo,
    /// A way by which versions travel.
    WayNo,
    /// A delivery that has ended.
    EndedNo,
    /// A subscription's log file.
    ShardNo
}

pub struct Rows<N, T> {
    blocks: Vec<Vec<T>>,
    len: usize,
    numbers: PhantomData<N>,
}

impl<N, T> Default for Rows<N, T> {
    fn default() -> Self {
        Self { blocks: Vec::new(), len: 0, numbers: PhantomData }
    }
}

impl<N: RowNo, T> Rows<N, T> {
    /// The number that the next row will get.
    pub fn next_no(&self) -> N {
        N::at(self.len)
    }

    pub fn push(&mut self, row: T) -> N {
        match self.blocks.last_mut() {
            Some(block) if block.len() < BLOCK_ROWS => block.push(row),
            // Most tables are small, so only the first block starts small.
            full => {
                let block = Vec::with_capacity(if full.is_some() { BLOCK_ROWS } else { 1 });
                self.blocks.push_mut(block).push(row);
            }
        }
        self.len += 1;
        N::at(self.len - 1)
    }
}

impl<N: RowNo, T> Index<N> for Rows<N, T> {
    type Output = T;

    fn index(&self, no: N) -> &T {
        &self.blocks[no.ordinal() / BLOCK_ROWS][no.ordinal() % BLOCK_ROWS]
    }
}

impl<N: RowNo, T> IndexMut<N> for Rows<N, T> {
    fn index_mut(&mut self, no: N) -> &mut T {
        &mut self.blocks[no.ordinal() / BLOCK_ROWS][no.ordinal() % BLOCK_ROWS]
    }
}

/// A row with a field of type `K`, by which a [`Lookup`] can find it.
pub trait Keyed<K> {
    fn key(&self) -> &K;
}

impl<K> Keyed<K> for K {
    fn key(&self) -> &K {
        self
    }
}

/// Finds a row by one of its fields, and stores only the row's number.
pub struct Lookup<N, K> {
    parts: [HashTable<N>; LOOKUP_PARTS],
    hasher: DefaultHashBuilder,
    key: PhantomData<K>,
}

/// Which of a lookup's hash tables has a key. It takes the middle bits of the hash, because a table
/// uses both ends. Later tables get fewer keys, so that they do not all double in size at once.
fn part(hash: u64) -> usize {
    const HALF: usize = 1 << 12;
    let even = HALF + (hash >> 32) as usize % HALF;
    (even * even - HALF * HALF) * LOOKUP_PARTS / (3 * HALF * HALF)
}

impl<N, K> Default for Lookup<N, K> {
    fn default() -> Self {
        Self { parts: Default::default(), hasher: Default::default(), key: PhantomData }
    }
}

impl<N: RowNo, K: Hash + Eq> Lookup<N, K> {
    pub fn get(&self, rows: &Rows<N, impl Keyed<K>>, key: &K) -> Option<N> {
        let hash = self.hasher.hash_one(key);
        self.parts[part(hash)].find(hash, |no| rows[*no].key() == key).copied()
    }

    /// The first row with the same key as `no`, which is `no` itself if there was none.
    pub fn first_or_insert(&mut self, rows: &Rows<N, impl Keyed<K>>, no: N) -> N {
        let key = |no: &N| rows[*no].key();
        let hash = |no: &N| self.hasher.hash_one(key(no));
        let own = hash(&no);
        *self.parts[part(own)].entry(own, |other| key(other) == key(&no), hash).or_insert(no).get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_is_found_under_its_number_in_any_block() {
        let mut rows = Rows::<EntryNo, usize>::default();
        let numbers: Vec<_> = (0..2 * BLOCK_ROWS + 1).map(|row| rows.push(row)).collect();
        assert!(numbers.iter().enumerate().all(|(row, no)| rows[*no] == row));
    }

    #[test]
    fn the_first_part_of_a_lookup_gets_twice_as_many_rows_as_the_last() {
        let mut counts = [0; LOOKUP_PARTS];
        (0..1 << 16).for_each(|middle| counts[part(middle << 32)] += 1);
        assert_eq!((counts[0], counts[LOOKUP_PARTS - 1]), (3008, 1536));
    }
}
