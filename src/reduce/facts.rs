//! The tables that hold a tenant's facts. The other files of this module have their operations.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use hashbrown::{HashMap, HashSet};

use super::{
    AddressNo, Entry, EntryNo, ListNo, MemberNo, Names, Party, Periods, Position, Relations, Seq,
    ShardNo, Share, SlotKey, SlotNo, Span, SubscriptionNo,
    sorted::Sorted,
    table::{HistoryNo, Keyed, Lookup, Rows},
};
use crate::{
    activity::{
        Action, ActivityId, Decision, Label, PostRef, Reaction, Relation, RetryTag, Stamp, Stance,
        SuspectedRelation, TextHash,
    },
    identity::Address,
};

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

pub struct Facts {
    pub(super) admission: Admission,
    pub(super) names: Names,
    pub(super) logs: Logs,
    pub(super) entries: Rows<EntryNo, Entry>,
    pub(super) slots: Slots,
    pub(super) ids: Ids,
    pub(super) shares: Shares,
    pub(super) answers: Answers,
    pub(super) reactions: Reactions,
    pub(super) relations: HashMap<(SubscriptionNo, MemberNo), Relations>,
    pub(super) usage: Usage,
    pub(super) doubts: Doubts,
    /// Reactions and tombstones whose post was not in their own log. It may be in a log that has
    /// not been read yet, so they wait for [`Facts::resolve_next`].
    pub(super) unresolved: VecDeque<Unresolved>,
}

impl Facts {
    pub fn new(tenant: &str, admission: Admission) -> Self {
        Self {
            admission,
            names: Names::new(tenant),
            logs: Default::default(),
            entries: Default::default(),
            slots: Default::default(),
            ids: Default::default(),
            shares: Default::default(),
            answers: Default::default(),
            reactions: Default::default(),
            relations: Default::default(),
            usage: Default::default(),
            doubts: Default::default(),
            unresolved: Default::default(),
        }
    }

    /// The number under which a subscription's lines are applied. Add each subscription once.
    pub fn add_shard(&mut self, subscription: &str) -> ShardNo {
        self.names.intern(&Address::Subscription(subscription).text());
        self.logs.shards.push(self.names.find_subscription(subscription))
    }

    pub fn admission(&self) -> Admission {
        self.admission
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    /// Each member who blocks somebody, and the subscription in which they do.
    pub fn blockers(&self) -> impl Iterator<Item = (SubscriptionNo, MemberNo)> {
        self.relations.iter().filter(|(_, it)| it.count(Relation::Block) > 0).map(|(key, _)| *key)
    }

    pub fn relations(&self, subscription: SubscriptionNo, member: MemberNo) -> Option<&Relations> {
        self.relations.get(&(subscription, member))
    }
}

#[derive(Default)]
pub(super) struct Logs {
    pub shards: Rows<ShardNo, SubscriptionNo>,
    /// The sequence number of the line that is being applied.
    pub now: Seq,
    pub fingerprints: HashMap<SubscriptionNo, Fingerprints>,
}

/// Hashes that tell whether a log still begins with the lines that a cursor has seen.
#[derive(Default)]
pub(super) struct Fingerprints {
    /// For each sequence number, the hash of all lines up to it.
    pub running: Vec<u32>,
    /// The hash of the lines that took effect out of order.
    pub amendments: u32,
}

#[derive(Default)]
pub(super) struct Slots {
    pub rows: Rows<SlotNo, Slot>,
    pub histories: Rows<HistoryNo, History>,
    /// The first slot on each cell. Most cells have no other, so those need no second table.
    pub by_cell: Lookup<SlotNo, TextHash>,
    /// Every slot that is not in `by_cell`.
    pub by_key: Lookup<SlotNo, SlotKey>,
    /// Slots whose cell is not spelled in NFC, by the hash of its NFC spelling. `normal_cells` is
    /// the reverse map.
    pub by_normal_cell: BTreeSet<(TextHash, SlotNo)>,
    pub normal_cells: HashMap<SlotNo, TextHash>,
    /// The addresses of each slot's versions. Those of the newest may be left out.
    pub earlier_addresses: BTreeSet<(SlotNo, AddressNo)>,
}

pub(super) struct Slot {
    pub key: SlotKey,
    pub newest: EntryNo,
    /// The next slot on the same cell, if there are several. The last one leads back to the first.
    pub sibling: Option<SlotNo>,
    /// Most slots have one entry, and need none.
    pub history: Option<HistoryNo>,
}

/// A slot's entries other than its newest, oldest first.
#[derive(Default)]
pub(super) struct History {
    pub versions: Sorted<EntryNo>,
    pub tombstones: Sorted<EntryNo>,
}

#[derive(Default)]
pub(super) struct Ids {
    pub by_activity_id: Lookup<EntryNo, ActivityId>,
    pub by_object_id: Lookup<EntryNo, TextHash>,
    pub by_digest: BTreeSet<(TextHash, SlotNo, EntryNo)>,
    pub by_retry_tag: BTreeMap<(MemberNo, RetryTag), Span>,
    pub erased_retries: HashSet<(MemberNo, RetryTag)>,
    pub erased_versions: HashSet<EntryNo>,
    /// The versions whose object id an earlier one has.
    pub reused_ids: BTreeSet<(TextHash, EntryNo)>,
    /// Posts whose activity id an earlier one has, as when lines were copied to a second log.
    pub copied_posts: HashMap<(SubscriptionNo, ActivityId), EntryNo>,
    /// Tombstones whose object id is that of no version in their slot.
    pub stray_tombstones: BTreeSet<(TextHash, SlotNo)>,
    /// When a line last named an id that no post had.
    pub unknown_ids: HashMap<TextHash, Stamp>,
    /// The entries whose line names both groups, the tenant first.
    pub tenant_before_subscription: HashSet<EntryNo>,
}

/// Everything is kept by object.
#[derive(Default)]
pub(super) struct Shares {
    pub periods: BTreeMap<(EntryNo, Share), Periods>,
    /// Each object that was ever shared, by its slot and the address.
    pub by_slot: Sorted<(SlotNo, AddressNo, EntryNo)>,
    /// The objects and parties for which the last share or Remove by any person was a Remove.
    pub removed: HashSet<(EntryNo, Party)>,
    /// The shares that a person took back, and has not made again.
    pub taken_back: HashSet<(EntryNo, Party, MemberNo)>,
    /// The line of each actor's take-back, unless they have shared again since.
    pub last_take_backs: HashMap<(EntryNo, Party, AddressNo), Span>,
}

#[derive(Default)]
pub(super) struct Answers {
    /// An admission cannot be undone.
    pub admissions: Sorted<((EntryNo, MemberNo), Seq)>,
    pub dismissals: BTreeSet<(SlotNo, MemberNo, EntryNo, Seq)>,
    /// When a person's Read stood. These are kept only under [`super::Admission::Receipt`].
    pub receipts: BTreeMap<(EntryNo, MemberNo), Periods>,
    /// If versions share an object id, the version that a member's receipt was last about.
    pub last_receipts: HashMap<(EntryNo, MemberNo), EntryNo>,
}

/// Everything is kept by object.
#[derive(Default)]
pub(super) struct Reactions {
    /// Each actor's latest reaction or Undo. Their lines may lie in several logs, so the later
    /// stamp wins.
    pub last: BTreeMap<(EntryNo, Reaction, AddressNo), (Stamp, Stance)>,
    /// Standing Flags that are later than the last decision.
    pub open_flags: BTreeSet<(EntryNo, AddressNo)>,
    pub decided: HashMap<EntryNo, Stamp>,
    /// Who has decided on each version, by their person.
    pub deciders: HashSet<(EntryNo, AddressNo)>,
    /// For each version, the decisions that a later one replaced, oldest first.
    pub earlier_decisions: HashMap<EntryNo, Vec<(Seq, Decision)>>,
}

#[derive(Default)]
pub(super) struct Usage {
    /// The bytes of the lines and files that each member has stored, under their person.
    pub bytes: HashMap<AddressNo, u64>,
    pub files: HashSet<(AddressNo, TextHash)>,
    pub file_counts: HashMap<AddressNo, u64>,
    pub signers: HashSet<AddressNo>,
}

#[derive(Default)]
pub(super) struct Doubts {
    /// The versions that a damaged line may have withdrawn or narrowed. Only their authors see
    /// them.
    pub versions: HashSet<EntryNo>,
    pub damaged_logs: HashSet<SubscriptionNo>,
    /// The inferences from each damaged line, one for each record in it.
    pub inferences: BTreeMap<(ShardNo, u64), Vec<Inference>>,
}

/// What one damaged record is taken to have done.
pub enum Inference {
    Nothing,
    /// It put some versions in doubt.
    Doubt,
    TakeBack {
        posts: Vec<EntryNo>,
        target: String,
    },
    Relation(SuspectedRelation),
    /// It may have narrowed something, and nothing shows what.
    Unknown,
}

pub(super) enum Unresolved {
    Reaction(Reacted),
    Tombstone(Box<NewEntry>),
}

/// A Create, Update or Delete on its way to becoming an entry.
pub(super) struct NewEntry {
    pub position: Position,
    pub stamp_digits: u8,
    pub span: Span,
    pub action: Action,
    pub object: Label,
    pub own_slot: SlotKey,
    pub addressed: ListNo,
    pub leads_with_tenant: bool,
}

/// A Read, Like or Flag, or an Undo of one.
pub struct Reacted {
    pub here: SubscriptionNo,
    pub actor: AddressNo,
    pub reaction: Reaction,
    pub stance: Stance,
    pub stamp: Stamp,
    pub post: PostRef,
}

impl Keyed<TextHash> for Slot {
    fn key(&self) -> &TextHash {
        &self.key.cell
    }
}

impl Keyed<SlotKey> for Slot {
    fn key(&self) -> &SlotKey {
        &self.key
    }
}
