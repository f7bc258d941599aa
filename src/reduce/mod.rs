//! The fold of a tenant's logs into an index. It is pure: no disk, clock or runtime.
//!
//! The log is the truth. The same [`Index::apply`] folds a line when the tenant is opened and
//! when the line has just become durable.

mod apply;
mod facts;
mod lanes;
mod names;
mod rows;
mod sorted;

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::{HashMap, HashSet};

pub use facts::{Delivery, Share};
pub use lanes::{Feed, Lane};
pub use names::{List, Name, Names};
pub use rows::{Entry, EntryNo, Key, Position, Slot, SlotKey, SlotNo, Span};

use crate::{
    activity::{ActivityId, RetryTag, Stamp, Verb},
    identity::Address,
};
use rows::{Lookup, Rows};
use sorted::Sorted;

/// Whether a direct post waits for its recipient's human.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Hold,
    Off,
}

pub struct Index {
    admission: Admission,
    pub names: Names,
    entries: Rows<EntryNo, Entry>,
    slots: Rows<SlotNo, Slot>,
    feeds: HashMap<Feed, Sorted<EntryNo>>,

    by_activity_id: Lookup<EntryNo, Entry, ActivityId>,
    by_object_id: Lookup<EntryNo, Entry, Key>,
    by_slot_key: Lookup<SlotNo, Slot, SlotKey>,
    by_cell: Lookup<SlotNo, Slot, Key>,
    by_digest: BTreeSet<(Key, SlotNo, EntryNo)>,
    /// The Go service let an object id be used again. These are the versions that did so.
    reused_ids: BTreeSet<(Key, EntryNo)>,
    /// Posts whose activity id an earlier one has, as when a log was copied to a second subscription.
    copied_posts: HashMap<(Name, ActivityId), EntryNo>,
    /// Tombstones whose object id is that of no version in their slot.
    stray_ids: BTreeSet<(Key, SlotNo)>,
    /// By subscription, member and retry tag.
    by_retry_tag: HashMap<(Name, Name), BTreeMap<RetryTag, Span>>,

    /// By object and address.
    shares: BTreeMap<(EntryNo, Name), Share>,
    /// The last Read, Like or Flag, or Undo of one, by object, verb and actor.
    marks: BTreeMap<(EntryNo, Verb, Name), (Stamp, bool)>,
    /// By version and member.
    admitted: HashSet<(EntryNo, Name)>,
    /// Standing Follows and Blocks, by subscription, member, verb and target.
    relations: BTreeSet<(Name, Name, Verb, Name)>,
    /// Where a slot's claim has been, beyond the addresses of its first entry.
    reached: BTreeSet<(SlotNo, Name)>,
    signers: HashSet<Name>,
}

impl Index {
    pub fn new(tenant: &str, admission: Admission) -> Self {
        Self {
            admission,
            names: Names::new(tenant),
            entries: Rows::new(),
            slots: Rows::new(),
            feeds: HashMap::new(),
            by_activity_id: Lookup::by(|entry| &entry.position.id),
            by_object_id: Lookup::by(|entry| &entry.object_id),
            by_slot_key: Lookup::by(|slot| &slot.key),
            by_cell: Lookup::by(|slot| &slot.key.cell),
            by_digest: BTreeSet::new(),
            reused_ids: BTreeSet::new(),
            copied_posts: HashMap::new(),
            stray_ids: BTreeSet::new(),
            by_retry_tag: HashMap::new(),
            shares: BTreeMap::new(),
            marks: BTreeMap::new(),
            admitted: HashSet::new(),
            relations: BTreeSet::new(),
            reached: BTreeSet::new(),
            signers: HashSet::new(),
        }
    }

    /// The name under which a subscription's lines are applied.
    pub fn add_subscription(&mut self, id: &str) -> Name {
        self.names.intern(&Address::Subscription(id).text())
    }

    pub fn entry(&self, no: EntryNo) -> &Entry {
        &self.entries[no]
    }

    /// The slot of an entry.
    pub fn home(&self, no: EntryNo) -> &SlotKey {
        self.slot_key(self.entries[no].slot)
    }

    pub fn slot_key(&self, slot: SlotNo) -> &SlotKey {
        &self.slots[slot].key
    }

    pub fn slot(&self, key: &SlotKey) -> Option<SlotNo> {
        self.by_slot_key.get(&self.slots, key)
    }

    pub fn slots_on(&self, cell: Key) -> impl Iterator<Item = SlotNo> {
        std::iter::successors(self.by_cell.get(&self.slots, &cell), |no| self.slots[*no].sibling)
    }

    pub fn post_by_activity(&self, id: &ActivityId, subscription: Name) -> Option<EntryNo> {
        let copy = self.copied_posts.get(&(subscription, id.clone())).copied();
        copy.or_else(|| self.by_activity_id.get(&self.entries, id))
    }

    /// Where posts share the object id, the first of them, by preference in `subscription`.
    pub fn post_by_object(&self, id: Key, subscription: Name) -> Option<EntryNo> {
        let mut posts = self.posts_with_object_id(id).peekable();
        let first = posts.peek().copied();
        posts.find(|post| self.home(*post).subscription == subscription).or(first)
    }

    /// By either of a post's ids.
    pub fn post(&self, id: &str, subscription: Name) -> Option<EntryNo> {
        self.post_by_object(Key::of(id), subscription)
            .or_else(|| self.post_by_activity(&ActivityId::parse(id), subscription))
    }

    pub fn posts_with_object_id(&self, id: Key) -> impl Iterator<Item = EntryNo> {
        let later = self.reused_ids.range((id, EntryNo::FIRST)..=(id, EntryNo::LAST));
        self.by_object_id.get(&self.entries, &id).into_iter().chain(later.map(|(_, no)| *no))
    }

    pub fn slots_with_stray_id(&self, id: Key) -> impl Iterator<Item = SlotNo> {
        self.stray_ids.range((id, SlotNo::FIRST)..=(id, SlotNo::LAST)).map(|(_, slot)| *slot)
    }

    /// Each slot once, however many of its versions name the digest.
    pub fn slots_naming(&self, digest: Key) -> impl Iterator<Item = SlotNo> {
        let first = (digest, SlotNo::FIRST, EntryNo::FIRST);
        let last_before = move |end| self.by_digest.range(first..end).next_back().map(|row| row.1);
        std::iter::successors(last_before((digest, SlotNo::LAST, EntryNo::LAST)), move |slot| {
            last_before((digest, *slot, EntryNo::FIRST))
        })
    }

    /// The last written first.
    pub fn versions_naming(&self, digest: Key, slot: SlotNo) -> impl Iterator<Item = EntryNo> {
        let range = (digest, slot, EntryNo::FIRST)..=(digest, slot, EntryNo::LAST);
        self.by_digest.range(range).rev().map(|row| row.2)
    }

    pub fn names_digest(&self, no: EntryNo, digest: Key) -> bool {
        self.by_digest.contains(&(digest, self.entries[no].slot, no))
    }

    /// The line that a member wrote under a retry tag.
    pub fn retried(&self, subscription: Name, member: Name, tag: RetryTag) -> Option<Span> {
        self.by_retry_tag.get(&(subscription, member))?.get(&tag).copied()
    }

    pub fn has_lines_by(&self, actor: &str) -> bool {
        self.signers.contains(&self.names.find(actor))
    }
}
