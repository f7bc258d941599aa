//! Which of a tenant's lines an erasure takes. The fold's slots and tombstones decide.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::Target;
use crate::{
    activity::{Activity, ActivityId, Intent, Renaming, Stamp, StandIn, TextHash},
    clock,
    identity::{Address, Id, Kind},
    reduce::{EntryNo, Facts, Position, ShardNo, SlotKey, SlotNo, Span},
};

pub struct Selection<'a> {
    facts: &'a Facts,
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

impl<'a> Selection<'a> {
    pub fn of(facts: &'a Facts, tenant: &str, target: &'a Target, is_activity_id: bool) -> Self {
        let (slots, tombstones, to_revoke, posts, touches_tenant) = Default::default();
        let everything_by = None;
        let mut selection =
            Self { facts, everything_by, slots, tombstones, to_revoke, touches_tenant, posts };
        match target {
            Target::Post(id) => facts
                .posts_known_as(id)
                .into_iter()
                .filter(|it| !is_activity_id || facts.entry(*it).id == ActivityId::parse(id))
                .for_each(|it| selection.take_claim(it)),
            Target::Account(id) => {
                let actors =
                    [Kind::Person, Kind::Agent].map(|it| Address::Actor(id.as_str(), it).text());
                selection.touches_tenant = actors.iter().any(|actor| facts.has_lines_by(actor));
                selection.take_everything_by(Whose::Account(id));
            }
            Target::Tenant(id) if id.as_str() == tenant => {
                selection.touches_tenant = true;
                selection.take_everything_by(Whose::Everybody);
            }
            Target::Tenant(_) => {}
            Target::RevokedBefore(stamp) => {
                facts.all_slots().for_each(|slot| selection.take_withdrawn(slot, *stamp));
            }
        }
        selection.touches_tenant |= !selection.slots.is_empty();
        selection
    }

    fn take_claim(&mut self, post: EntryNo) {
        let (facts, entry) = (self.facts, self.facts.entry(post));
        self.posts.push(entry.id.to_string());
        self.take_slot(entry.slot);
        // A revoke of an unknown id leaves a slot with only tombstones, which still name the cell.
        let person = |slot| facts.names().person_behind(facts.slot_key(slot).author);
        for slot in facts.slots_on(facts.normal_cell(entry.slot)) {
            let is_all_tombstones =
                || facts.entries(slot, None).all(|it| facts.entry(it).is_tombstone());
            if person(slot) == person(entry.slot) && is_all_tombstones() {
                self.take_slot(slot);
            }
        }
    }

    fn take_everything_by(&mut self, whose: Whose<'a>) {
        let facts = self.facts;
        for slot in facts.all_slots() {
            if whose.includes(facts.names().text(facts.slot_key(slot).author)) {
                self.take_slot(slot);
            }
        }
        self.everything_by = Some(whose);
    }

    fn take_withdrawn(&mut self, slot: SlotNo, before: Stamp) {
        let facts = self.facts;
        let is_version = |no: &EntryNo| !facts.entry(*no).is_tombstone();
        let is_early_revoke = |no: &EntryNo| !is_version(no) && facts.entry(*no).stamp < before;
        let mut older = facts.entries(slot, None).skip_while(|no| !is_early_revoke(no));
        let Some(withdrawn) = older.find(is_version) else { return };
        if facts.entries(slot, None).find(is_version) == Some(withdrawn) {
            self.take_slot(slot);
        } else {
            self.slots.insert(slot, Taken::UpTo(withdrawn));
        }
    }

    fn take_slot(&mut self, slot: SlotNo) {
        let (facts, cell) = (self.facts, self.stand_in_cell(slot));
        self.slots.insert(slot, Taken::Whole { cell });
        let entries = facts.entries(slot, None).map(|no| facts.entry(no));
        for entry in entries.filter(|entry| entry.is_tombstone()) {
            let names_no_post = facts.entry(entry.object).is_tombstone();
            let object_id = names_no_post.then(|| StandIn::for_line(&entry.id));
            let place = (entry.span.shard, entry.position());
            self.tombstones.insert(place, Renaming { cell: Some(cell), object_id });
        }
        let newest = facts.newest(slot);
        if !facts.entry(newest).is_tombstone() {
            self.to_revoke.entry(facts.entry(newest).span.shard).or_default().push(newest);
        }
    }

    fn stand_in_cell(&self, slot: SlotNo) -> StandIn {
        let oldest = self.facts.entries(slot, None).last().unwrap_or(self.facts.newest(slot));
        StandIn::for_line(&self.facts.entry(oldest).id)
    }

    /// What a line becomes. It may be that already. `None` if it is not the target's.
    pub fn stub_of(
        &self,
        (shard, subscription): (ShardNo, &str),
        activity: &Activity,
    ) -> Option<Activity> {
        let (facts, (stamp, id)) = (self.facts, activity.stamp_and_id());
        let position = Position { stamp, id };
        Some(if let Some(object) = activity.object().filter(|_| activity.is_version()) {
            let slot = facts.slot(&SlotKey {
                subscription: facts.names().find_subscription(subscription),
                cell: TextHash::of(&object.cell),
                author: facts.names().find(activity.actor()),
            })?;
            let cell = match self.slots.get(&slot)? {
                Taken::Whole { cell } => Some(*cell),
                Taken::UpTo(last) if position <= facts.entry(*last).position() => None,
                Taken::UpTo(_) => return None,
            };
            activity.without_content(Renaming { cell, object_id: None })
        } else if let Some(renaming) = self.tombstones.get(&(shard, position)) {
            activity.without_content(*renaming)
        } else if self.everything_by.as_ref()?.includes(activity.actor()) {
            activity.without_free_text(|id| !facts.posts_known_as(id).is_empty())
        } else {
            return None;
        })
    }

    /// The versions in a log that need a tombstone after them, and where their lines are.
    pub fn to_revoke(&self, shard: ShardNo) -> impl Iterator<Item = (EntryNo, Span)> {
        let versions = self.to_revoke.get(&shard).into_iter().flatten();
        versions.map(|no| (*no, self.facts.entry(*no).span))
    }

    /// It goes wherever a revoke would. The author signs it, also if that is an agent, because
    /// the Go service withdraws only what a Delete's own actor wrote.
    pub fn tombstone(&self, (newest, object_id): (EntryNo, &str), id: &ActivityId) -> Activity {
        let facts = self.facts;
        let (entry, home) = (facts.entry(newest), facts.home(newest));
        // Where the Go service reused the id, it would lead the Delete to another slot.
        let meant = facts.post_by_object(TextHash::of(object_id), home.subscription);
        let object_id = match meant.map(|post| facts.entry(post).slot) == Some(entry.slot) {
            true => object_id.to_owned(),
            false => StandIn::for_line(id).object_id(),
        };
        let text = |address| facts.names().text(address).to_string();
        let reached = facts.reached(entry.slot).map(text).filter(|it| Address::parse(it).is_some());
        let (cell, to) =
            (self.stand_in_cell(entry.slot).cell(), reached.sorted().dedup().collect());
        let stamp = clock::now().after(Some(entry.stamp));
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
