//! The fold of a tenant's logs into an index. It is pure: it has no disk, clock or runtime.
//!
//! The log is the truth. The same [`Index::apply`] folds a line when the tenant is opened and
//! when the line has just become durable. The index knows what the log says, and only
//! [`crate::visibility`] knows who may see it.

mod apply;
mod custody;
mod facts;
mod feeds;
mod filings;
mod lanes;
mod names;
mod past;
mod reactions;
mod relations;
mod rows;
mod shares;
mod sorted;
mod table;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use hashbrown::{HashMap, HashSet};

pub use feeds::{Feed, Source};
pub use filings::Filing;
pub use lanes::Lane;
pub use names::{Names, Party};
pub use past::{Moment, Tick};
pub use relations::Relations;
pub use rows::{Entry, Position, SlotKey, Span};
pub use table::{AddressNo, EntryNo, ListNo, MemberNo, ShardNo, SlotNo, SubscriptionNo};

use crate::{
    activity::{ActivityId, RetryTag, Stamp, TextHash},
    identity::Address,
};
use rows::Slot;
use table::{Lookup, Rows};

/// When a post that is sent directly to a member reaches their agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// Once the human has admitted it.
    Hold,
    /// Once the human has read or admitted it.
    Receipt,
    /// At once.
    Off,
}

/// What a member has said to a version that was sent to them.
#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Admitted,
    Dismissed,
}

pub struct Index {
    admission: Admission,
    names: Names,
    shards: Rows<ShardNo, SubscriptionNo>,
    entries: Rows<EntryNo, Entry>,
    slots: Rows<SlotNo, Slot>,
    lanes: filings::Lanes,

    by_activity_id: Lookup<EntryNo, Entry, ActivityId>,
    by_object_id: Lookup<EntryNo, Entry, TextHash>,
    /// The first slot on each cell. Most cells have no other, so those need no second table.
    by_cell: Lookup<SlotNo, Slot, TextHash>,
    /// Every slot that is not in `by_cell`.
    by_slot_key: Lookup<SlotNo, Slot, SlotKey>,
    by_digest: BTreeSet<(TextHash, SlotNo, EntryNo)>,
    by_retry_tag: BTreeMap<(MemberNo, RetryTag), Span>,
    /// Slots whose cell is not spelled in NFC, with the hash of that spelling. It is kept both ways.
    by_normal_cell: BTreeSet<(TextHash, SlotNo)>,
    normal_cells: HashMap<SlotNo, TextHash>,
    /// The Go service let an object id be used again. These are the versions that did so.
    reused_ids: BTreeSet<(TextHash, EntryNo)>,
    /// Posts whose activity id an earlier one has, as when lines were copied to a second log.
    copied_posts: HashMap<(SubscriptionNo, ActivityId), EntryNo>,
    /// Tombstones whose object id is that of no version in their slot.
    stray_tombstones: BTreeSet<(TextHash, SlotNo)>,
    /// When a line last named an id that no post had.
    unknown_ids: HashMap<TextHash, Stamp>,

    shares: shares::Shares,
    reactions: reactions::Reactions,
    relations: HashMap<(SubscriptionNo, MemberNo), Relations>,
    answers: BTreeMap<(EntryNo, MemberNo), Answer>,
    /// Slots in which a member has dismissed a version, and has not admitted it since.
    dismissals: HashMap<(SlotNo, MemberNo), u32>,
    /// The addresses that a slot was shared to, or that its older versions were sent to.
    reached: BTreeSet<(SlotNo, AddressNo)>,

    /// Reactions and tombstones whose post was not in their own log. It may be in one that is not
    /// folded yet, so they wait until all are.
    dangling: VecDeque<apply::Dangling>,
    feeds: feeds::Feeds,
    past: past::Past,

    /// The bytes of the lines and files that each member has stored, under their person.
    stored_bytes: HashMap<AddressNo, u64>,
    stored_files: HashSet<(AddressNo, TextHash)>,
    log_bytes: u64,
    signers: HashSet<AddressNo>,
}

impl Index {
    pub fn new(tenant: &str, admission: Admission) -> Self {
        Self {
            admission,
            names: Names::new(tenant),
            shards: Rows::default(),
            entries: Rows::default(),
            slots: Rows::default(),
            lanes: Default::default(),
            by_activity_id: Lookup::by(|entry| &entry.id),
            by_object_id: Lookup::by(|entry| &entry.object_id),
            by_slot_key: Lookup::by(|slot| &slot.key),
            by_cell: Lookup::by(|slot| &slot.key.cell),
            by_digest: BTreeSet::new(),
            by_retry_tag: BTreeMap::new(),
            by_normal_cell: BTreeSet::new(),
            normal_cells: HashMap::new(),
            reused_ids: BTreeSet::new(),
            copied_posts: HashMap::new(),
            stray_tombstones: BTreeSet::new(),
            unknown_ids: HashMap::new(),
            shares: Default::default(),
            reactions: Default::default(),
            relations: HashMap::new(),
            answers: BTreeMap::new(),
            dismissals: HashMap::new(),
            reached: BTreeSet::new(),
            dangling: VecDeque::new(),
            feeds: Default::default(),
            past: Default::default(),
            stored_bytes: HashMap::new(),
            stored_files: HashSet::new(),
            log_bytes: 0,
            signers: HashSet::new(),
        }
    }

    /// The number under which a subscription's lines are applied. Add each subscription once.
    pub fn add_shard(&mut self, subscription: &str) -> ShardNo {
        self.names.intern(&Address::Subscription(subscription).text());
        self.shards.push(self.names.find_subscription(subscription))
    }

    pub fn admission(&self) -> Admission {
        self.admission
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    pub fn log_bytes(&self) -> u64 {
        self.log_bytes
    }

    pub fn has_lines_by(&self, actor: &str) -> bool {
        self.signers.contains(&self.names.find(actor))
    }

    /// The line that an account wrote under a retry tag.
    pub fn retried(&self, account: &str, tag: RetryTag) -> Option<Span> {
        self.by_retry_tag.get(&(self.names.find_member(account), tag)).copied()
    }
}
