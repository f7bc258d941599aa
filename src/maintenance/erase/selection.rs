//! Which of a tenant's lines an erasure takes. The fold's slots and tombstones decide.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::Target;
use crate::{
    activity::{Activity, ActivityId, Intent, Renaming, Stamp, StandIn, TextHash},
    clock,
    identity::{Address, Id, Kind},
    reduce::{EntryNo, Facts, MemberNo, Position, ShardNo, SlotKey, SlotNo, Span, SubscriptionNo},
    visibility::needed_versions,
};

pub struct Selection<'a> {
    facts: &'a Facts,
    /// The account whose other lines lose their free text too.
    everything_by: Option<&'a Id>,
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

enum Taken {
    Whole {
        cell: StandIn,
    },
    /// This version and those before it. The later ones spell the cell anyway, so it stays.
    UpTo(EntryNo),
    /// These versions, which are not the newest.
    Some(BTreeSet<Position>),
}

impl<'a> Selection<'a> {
    pub fn of(facts: &'a Facts, target: &'a Target, proven: Option<&ActivityId>) -> Self {
        let (slots, tombstones, to_revoke, posts, touches_tenant) = Default::default();
        let everything_by = None;
        let mut selection =
            Self { facts, everything_by, slots, tombstones, to_revoke, touches_tenant, posts };
        match target {
            Target::Post(id) => facts
                .posts_known_as(id)
                .into_iter()
                .filter(|it| proven.is_none_or(|id| facts.entry(*it).id == *id))
                .for_each(|it| selection.take_claim(it)),
            Target::Account(id) => {
                let actors =
                    [Kind::Person, Kind::Agent].map(|it| Address::Actor(id.as_str(), it).text());
                selection.touches_tenant = actors.iter().any(|actor| facts.has_lines_by(actor));
                selection.take_everything_by(id);
            }
            // Its logs are removed whole.
            Target::Tenant(_) => {}
            Target::ReplacedBefore(stamp) => {
                let blockers = facts.blockers().collect_vec();
                facts.all_slots().for_each(|slot| selection.take_replaced(slot, *stamp, &blockers));
            }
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

    fn take_everything_by(&mut self, account: &'a Id) {
        let facts = self.facts;
        for slot in facts.all_slots() {
            if is_by(account, facts.names().text(facts.slot_key(slot).author)) {
                self.take_slot(slot);
            }
        }
        self.everything_by = Some(account);
    }

    fn take_withdrawn(&mut self, slot: SlotNo, before: Stamp) {
        let facts = self.facts;
        let is_version = |no: &EntryNo| !facts.entry(*no).is_tombstone();
        let is_early_revoke = |no: &EntryNo| !is_version(no) && facts.entry(*no).stamp < before;
        let mut older = facts.entries(slot, None).skip_while(|no| !is_early_revoke(no));
        let Some(withdrawn) = older.find(is_version) else {
            // Revokes of unknown ids take room too.
            if facts.entries(slot, None).all(|no| is_early_revoke(&no)) {
                self.take_slot(slot);
            }
            return;
        };
        if facts.entries(slot, None).find(is_version) == Some(withdrawn) {
            self.take_slot(slot);
        } else {
            self.slots.insert(slot, Taken::UpTo(withdrawn));
        }
    }

    fn take_replaced(
        &mut self,
        slot: SlotNo,
        before: Stamp,
        blockers: &[(SubscriptionNo, MemberNo)],
    ) {
        let facts = self.facts;
        let replaced =
            facts.versions(slot, None).skip_while(|no| facts.entry(*no).stamp >= before).skip(1);
        let mut replaced = replaced.filter(|no| !facts.is_erased(*no)).peekable();
        if replaced.peek().is_some() {
            let needed = needed_versions(facts, slot, blockers);
            let taken: BTreeSet<_> = replaced
                .filter(|no| !needed.contains(no))
                .map(|no| facts.entry(no).position())
                .collect();
            self.slots.extend((!taken.is_empty()).then_some((slot, Taken::Some(taken))));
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
                Taken::Some(versions) if versions.contains(&position) => None,
                Taken::UpTo(_) | Taken::Some(_) => return None,
            };
            activity.without_content(Renaming { cell, object_id: None })
        } else if let Some(renaming) = self.tombstones.get(&(shard, position)) {
            activity.without_content(*renaming)
        } else if is_by(self.everything_by?, activity.actor()) {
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

fn is_by(account: &Id, actor: &str) -> bool {
    matches!(Address::parse(actor), Some(Address::Actor(id, _)) if id == account.as_str())
}
