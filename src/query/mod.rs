//! What one caller may ask of a tenant. Each question takes candidates from the index, and has
//! [`crate::visibility`] decide on them. This module is pure.
//!
//! The rules for writing get a [`Post`] from a [`View`], and a read gets [`Item`]s.

mod candidates;
mod changes;
mod files;
mod item;
mod lists;
mod memory;
mod post;
mod stale;
#[cfg(test)]
mod tests;

pub use changes::{Change, ChangesCursor};
pub use item::{Claim, Form, Item};
pub use lists::{Amount, Batch, Claims, Filter, List};
pub use memory::{Edition, Remembered};
pub use post::Post;

use crate::{
    identity::{Caller, Member},
    index::{Candidates, Index},
    reduce::{EntryNo, Facts, Relations, SlotNo},
    visibility::{self, Purpose, Reader, Shown, Sight, decide},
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

    /// Two views with the same name are shown the same, whenever the logs are the same.
    pub fn reader_name(self) -> String {
        let Member { tenant, subscription, account } = &self.caller.member;
        let (kind, admission) = (self.reader.kind.suffix(), self.facts.admission());
        format!("{tenant} {subscription} {account} {kind} {admission:?}")
    }

    fn relations(self) -> Option<&'a Relations> {
        self.facts.relations(self.reader.subscription, self.reader.member)
    }

    fn read(self, no: EntryNo) -> Option<Shown> {
        decide(self.reader, Purpose::Reading, no)
    }

    /// A version that the reader sees, which an agent does not while it is held.
    fn seen(self, version: EntryNo) -> Option<Shown> {
        self.read(version).filter(|it| it.is_seen())
    }

    /// A version that `received` lists under `held`.
    fn held(self, no: EntryNo) -> Option<Shown> {
        let is_live = self.facts.is_live(no, self.reader.seq_for(no));
        is_live.then(|| self.read(no))?.filter(|it| it.sight() == Sight::Held)
    }

    /// The one entry that stands for a slot: in `published` if it is the member's own, and
    /// otherwise in `received`.
    fn claim(self, slot: SlotNo) -> Option<Shown> {
        visibility::claim(self.reader, slot, self.possible_claims(slot))
    }
}
