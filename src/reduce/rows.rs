//! The rows of the tables, and what a line has changed in them.
//!
//! A million entries must fit in memory, so they hold numbers and hashes, and
//! all text stays in the log.

use super::{
    AddressNo, EntryNo, ListNo, MemberNo, Party, Seq, ShardNo, SlotNo, SubscriptionNo, table::Keyed,
};
use crate::activity::{Action, ActivityId, Decision, ObjectKind, Stamp, TextHash};

/// Where a stored line is, without its newline.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(Rust, packed(4))]
pub struct Span {
    pub shard: ShardNo,
    pub offset: u64,
    pub len: u32,
    /// Tells whether the bytes there are still those that were folded.
    pub checksum: u32,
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
    /// `stamp` and `id` are the entry's [`Position`]. As two fields they need no padding.
    pub stamp: Stamp,
    pub id: ActivityId,
    pub stamp_digits: u8,
    /// When it was written.
    pub since: Seq,
    pub span: Span,
    pub slot: SlotNo,
    pub action: Action,
    pub kind: ObjectKind,
    /// `to` and `cc`.
    pub addressed: ListNo,
    pub object_id: TextHash,
    /// The service generated that id, so it holds no text from the sender.
    pub has_minted_id: bool,
    /// The slot's first version with that object id. Shares and reactions are kept under it.
    pub object: EntryNo,
    /// Whether its line has its slot's cell. A tombstone that the Go service wrote may have
    /// another.
    pub names_its_cell: bool,
    /// The last decision on it, and when that was made.
    pub(super) decision: Option<Decision>,
    pub(super) decided: Seq,
    /// Whether it has ever had a share or a reaction. Most posts have not, and this spares their
    /// readers a search.
    pub(super) has_responses: bool,
    /// Whether it has ever had an admission or a receipt, for the same reason.
    pub(super) has_answers: bool,
}

// Entries are most of a tenant's memory.
const _: () = assert!(size_of::<Entry>() <= 88);

impl Entry {
    pub fn position(&self) -> Position {
        Position { stamp: self.stamp, id: self.id.clone() }
    }

    /// Row numbers only break a tie between copies of one line in different slots.
    pub(super) fn rank(&self, no: EntryNo) -> (Stamp, &ActivityId, EntryNo) {
        (self.stamp, &self.id, no)
    }

    pub fn is_below(&self, position: &Position) -> bool {
        (self.stamp, &self.id) < (position.stamp, &position.id)
    }

    pub fn is_tombstone(&self) -> bool {
        self.action == Action::Revoked
    }
}

impl Keyed<ActivityId> for Entry {
    fn key(&self) -> &ActivityId {
        &self.id
    }
}

impl Keyed<TextHash> for Entry {
    fn key(&self) -> &TextHash {
        &self.object_id
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SlotKey {
    pub subscription: SubscriptionNo,
    /// As it is spelled.
    pub cell: TextHash,
    pub author: AddressNo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share {
    pub to: Party,
    pub by: AddressNo,
    /// The address that the share named. A member has two.
    pub address: AddressNo,
}

/// What a line changed, so that the index can follow.
pub enum Change {
    /// A version or a tombstone was added. `previous_newest` is `None` in a new slot.
    Entry {
        entry: EntryNo,
        previous_newest: Option<EntryNo>,
    },
    /// These shares began or ended.
    Shares {
        post: EntryNo,
        changed: Vec<Share>,
    },
    /// A member admitted, dismissed or read a version. A receipt can move from one to another.
    Answer {
        versions: [EntryNo; 2],
        member: MemberNo,
    },
    Decision {
        post: EntryNo,
    },
    Flags {
        post: EntryNo,
    },
}
