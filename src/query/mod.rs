//! The queries that a caller can run on a tenant. Each takes candidates from the index, and has
//! [`crate::visibility`] decide on them. This module is pure.
//!
//! The rules for writing get a [`Post`] from a [`View`], and a read gets [`Item`]s.
//!
//! A read takes time in proportion to the entries that it shows, with these exceptions:
//!
//! | Reading | Also visits |
//! |---|---|
//! | any page | each sender in the reader's feeds |
//! | `author`, or a block | the posts that other members have shared |
//! | `held` | the posts shared with the reader that they already see through a group |
//! | `cell`, `history` | each slot on that cell in the tenant |
//! | a claim | its Likes and shares, and each way by which its slot reaches the reader |
//! | an own claim with earlier versions | each way by which the earlier versions travel |
//! | a file | each slot that names the digest |
//! | `changes` with no cursor, or after a follow or a block | every slot ever sent to the reader |

mod candidates;
mod changes;
mod changes_cursor;
mod files;
mod item;
mod lists;
mod live_claims;
mod post;
mod searchable;
mod stale;
#[cfg(test)]
mod tests;

pub use changes::Change;
pub use changes_cursor::ChangesCursor;
pub use item::Item;
pub use lists::{Amount, Batch, Claims, Filter, List};
pub use live_claims::{EntrySet, LiveClaims};
pub use post::Post;
pub use searchable::{Audience, SearchFilter};

use crate::{
    identity::{Caller, Member},
    index::{Candidates, Index},
    reduce::{Facts, Relations, SlotNo},
    visibility::{self, Reader, Shown},
};

/// A tenant as one caller may see it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    facts: &'a Facts,
    candidates: &'a Candidates,
    caller: &'a Caller,
    reader: Reader<'a>,
}

impl<'a> View<'a> {
    pub fn new(Index { facts, candidates }: &'a Index, caller: &'a Caller) -> Self {
        Self { facts, candidates, caller, reader: Reader::new(facts, caller) }
    }

    pub fn caller(self) -> &'a Caller {
        self.caller
    }

    /// Identifies the reader. Given the same logs, views with the same name show the same entries.
    pub fn reader_name(self) -> String {
        let Member { tenant, subscription, account } = &self.caller.member;
        let kind = self.reader.kind.suffix();
        let admission = self.facts.admission();
        format!("{tenant} {subscription} {account} {kind} {admission:?}")
    }

    fn relations(self) -> Option<&'a Relations> {
        self.facts.relations(self.reader.subscription, self.reader.member)
    }

    /// The one entry that stands for a slot: in `published` if it is the member's own, and
    /// otherwise in `received`.
    fn claim(self, slot: SlotNo) -> Option<Shown> {
        // With one entry there is nothing to narrow down.
        match self.facts.has_one_entry(slot) {
            true => visibility::claim(self.reader, slot, std::iter::once(self.facts.newest(slot))),
            false => visibility::claim(self.reader, slot, self.possible_claims(slot)),
        }
    }
}
