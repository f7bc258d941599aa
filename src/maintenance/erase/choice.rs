//! Which of a tenant's lines an erasure takes. The fold's slots and tombstones decide.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::Target;
use crate::{
    activity::{Activity, ActivityId, Intent, Renaming, Stamp, StandIn, TextHash},
    identity::{Address, Id, Kind},
    reduce::{EntryNo, Index, Position, ShardNo, SlotKey, SlotNo, Span},
};

pub struct Choice<'a> {
    index: &'a Index,
    /// Whose other lines lose their free text too.
    everything_by: Option<Whose<'a>>,
    /// A version is looked up by its slot and a tombstone by its position, and neither by its
    /// place, so that a line that a log holds twice goes both times.
    slots: HashMap<SlotNo, Taken>,
    tombstones: BTreeMap<(ShardNo, Position), Renaming>,
    /// The newest version of each claim that is still live.
    to_revoke: HashMap<ShardNo, Vec<EntryNo>>,
    pub touches_tenant: bool,
    /// For one post: the activity id of each that has its id.
    pub posts: Vec<String>,
}

enum Whose<'a> {
    Everybody,
    Account(&'a Id),
}

enum Taken {
    Whole {
        cell: StandIn,
    },
    /// This version and those before it. The later ones spell the cell anyway, so it stays.
    UpTo(EntryNo),
}

impl<'a> Choice<'a> {
    pub fn of(index: &'a Index, tenant: &str, target: &'a Target) -> Self {
        let (slots, tombstones, to_revoke, posts, touches_tenant) = Default::default();
        let everything_by = None;
        let mut choice =
            Self { index, everything_by, slots, tombstones, to_revoke, touches_tenant, posts };
        match target {
            Target::Post(id) => {
                index.posts_known_as(id).into_iter().for_each(|it| choice.take_claim(it))
            }
            Target::Account(id) => {
                let actors =
                    [Kind::Person, Kind::Agent].map(|it| Address::Actor(id.as_str(), it).text());
                choice.touches_tenant = actors.iter().any(|actor| index.has_lines_by(actor));
                choice.take_everything_by(Whose::Account(id));
            }
            Target::Tenant(id) if id.as_str() == tenant => {
                choice.touches_tenant = true;
                choice.take_everything_by(Whose::Everybody);
            }
            Target::Tenant(_) => {}
            Target::RevokedBefore(stamp) => {
                index.all_slots().for_each(|slot| choice.take_withdrawn(slot, *stamp));
            }
        }
        choice.touches_tenant |= !choice.slots.is_empty();
        choice
    }

    fn take_claim(&mut self, post: EntryNo) {
        let (index, entry) = (self.index, self.index.entry(post));
        self.posts.push(entry.id.to_string());
        self.take_slot(entry.slot);
        // A revoke that missed leaves a slot of its own, which spells the cell.
        let person = |slot| index.names().person_behind(index.slot_key(slot).author);
        for slot in index.slots_on(index.normal_cell(entry.slot)) {
            let is_all_tombstones =
                || index.entries(slot, None).all(|it| index.entry(it).is_tombstone());
            if person(slot) == person(entry.slot) && is_all_tombstones() {
                self.take_slot(slot);
            }
        }
    }

    fn take_everything_by(&mut self, whose: Whose<'a>) {
        let index = self.index;
        for slot in index.all_slots() {
            if whose.includes(index.names().text(index.slot_key(slot).author)) {
                self.take_slot(slot);
            }
        }
        self.everything_by = Some(whose);
    }

    fn take_withdrawn(&mut self, slot: SlotNo, before: Stamp) {
        let index = self.index;
        let is_version = |no: &EntryNo| !index.entry(*no).is_tombstone();
        let is_early_revoke = |no: &EntryNo| !is_version(no) && index.entry(*no).stamp < before;
        let mut older = index.entries(slot, None).skip_while(|no| !is_early_revoke(no));
        let Some(withdrawn) = older.find(is_version) else { return };
        if index.entries(slot, None).find(is_version) == Some(withdrawn) {
            self.take_slot(slot);
        } else {
            self.slots.insert(slot, Taken::UpTo(withdrawn));
        }
    }

    fn take_slot(&mut self, slot: SlotNo) {
        let (index, cell) = (self.index, self.stand_in_cell(slot));
        self.slots.insert(slot, Taken::Whole { cell });
        let entries = index.entries(slot, None).map(|no| index.entry(no));
        for entry in entries.filter(|entry| entry.is_tombstone()) {
            let names_no_post = index.entry(entry.object).is_tombstone();
            let object_id = names_no_post.then(|| StandIn::for_line(&entry.id));
            let place = (entry.span.shard, entry.position());
            self.tombstones.insert(place, Renaming { cell: Some(cell), object_id });
        }
        let newest = index.newest(slot);
        if !index.entry(newest).is_tombstone() {
            self.to_revoke.entry(index.entry(newest).span.shard).or_default().push(newest);
        }
    }

    fn stand_in_cell(&self, slot: SlotNo) -> StandIn {
        let oldest = self.index.entries(slot, None).last().unwrap_or(self.index.newest(slot));
        StandIn::for_line(&self.index.entry(oldest).id)
    }

    /// What a line becomes. It may be that already. `None` if it is not the target's.
    pub fn stub_of(
        &self,
        (shard, subscription): (ShardNo, &str),
        activity: &Activity,
    ) -> Option<Activity> {
        let (index, (stamp, id)) = (self.index, activity.stamp_and_id());
        let position = Position { stamp, id };
        Some(if let Some(object) = activity.object().filter(|_| activity.is_version()) {
            let slot = index.slot(&SlotKey {
                subscription: index.names().find_subscription(subscription),
                cell: TextHash::of(&object.cell),
                author: index.names().find(activity.actor()),
            })?;
            let cell = match self.slots.get(&slot)? {
                Taken::Whole { cell } => Some(*cell),
                Taken::UpTo(last) if position <= index.entry(*last).position() => None,
                Taken::UpTo(_) => return None,
            };
            activity.without_content(Renaming { cell, object_id: None })
        } else if let Some(renaming) = self.tombstones.get(&(shard, position)) {
            activity.without_content(*renaming)
        } else if self.everything_by.as_ref()?.includes(activity.actor()) {
            activity.without_free_text(|id| !index.posts_known_as(id).is_empty())
        } else {
            return None;
        })
    }

    /// The versions in a log that need a tombstone after them, and where their lines are.
    pub fn to_revoke(&self, shard: ShardNo) -> impl Iterator<Item = (EntryNo, Span)> {
        let versions = self.to_revoke.get(&shard).into_iter().flatten();
        versions.map(|no| (*no, self.index.entry(*no).span))
    }

    /// It goes wherever a revoke would. The author signs it, also if that is an agent, because
    /// the Go service withdraws only what a Delete's own actor wrote.
    pub fn tombstone(&self, (newest, object_id): (EntryNo, &str), id: &ActivityId) -> Activity {
        let index = self.index;
        let (entry, home) = (index.entry(newest), index.home(newest));
        // Where the Go service reused the id, it would lead the Delete to another slot.
        let meant = index.post_by_object(TextHash::of(object_id), home.subscription);
        let object_id = match meant.map(|post| index.entry(post).slot) == Some(entry.slot) {
            true => object_id.to_owned(),
            false => StandIn::for_line(id).object_id(),
        };
        let text = |address| index.names().text(address).to_string();
        let reached = index.reached(entry.slot).map(text).filter(|it| Address::parse(it).is_some());
        let (cell, to) =
            (self.stand_in_cell(entry.slot).cell(), reached.sorted().dedup().collect());
        let stamp = Stamp::now().after(Some(entry.stamp));
        Activity::new(id, text(home.author), stamp, Intent::Revoke { object_id, cell, to })
    }
}

impl Whose<'_> {
    fn includes(&self, actor: &str) -> bool {
        match (self, Address::parse(actor)) {
            (Self::Everybody, _) => true,
            (Self::Account(id), Some(Address::Actor(account, _))) => id.as_str() == account,
            _ => false,
        }
    }
}
