//! Selects the lines of a tenant to erase, from the slots and tombstones in its facts.

use std::collections::HashMap;

use itertools::Itertools;

use super::Target;
use crate::{
    activity::{ActivityId, Erasing, Stamp, StandIn},
    identity::{Address, Id},
    reduce::{EntryNo, Facts, MemberNo, ShardNo, SlotNo, SubscriptionNo},
    visibility::needed_versions,
};

pub struct Selection<'a> {
    facts: &'a Facts,
    /// The lines to erase. They are keyed by id, so that a duplicated line is erased both times.
    pub lines: HashMap<(ShardNo, ActivityId), Erasing>,
    /// The newest version of each claim that is still live.
    pub to_revoke: Vec<EntryNo>,
    /// For `--post`, the activity ids of the posts that match the given id.
    pub posts: Vec<String>,
}

impl<'a> Selection<'a> {
    pub fn of(facts: &'a Facts, target: &Target, proven: Option<&ActivityId>) -> Self {
        let mut selection =
            Self { facts, lines: HashMap::new(), to_revoke: Vec::new(), posts: Vec::new() };
        match target {
            Target::Post(id) => facts
                .posts_known_as(id)
                .into_iter()
                .filter(|it| proven.is_none_or(|id| facts.entry(*it).id == *id))
                .for_each(|it| selection.take_claim(it)),
            Target::Account(id) => facts
                .all_slots()
                .filter(|slot| is_by(id, facts.names().text(facts.slot_key(*slot).author)))
                .for_each(|slot| selection.take_slot(slot)),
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
        selection
    }

    fn take(&mut self, no: EntryNo, erasing: Erasing) {
        let entry = self.facts.entry(no);
        self.lines.insert((entry.span.shard, entry.id.clone()), erasing);
    }

    fn take_claim(&mut self, post: EntryNo) {
        let facts = self.facts;
        let entry = self.facts.entry(post);
        self.posts.push(entry.id.to_string());
        self.take_slot(entry.slot);
        // A revoke of an unknown id leaves a slot with only tombstones, which still name the cell.
        let person = |slot| facts.names().person_behind(facts.slot_key(slot).author);
        for slot in facts.slots_on(facts.normal_cell(entry.slot)) {
            let is_all_tombstones = || facts.versions(slot, None).next().is_none();
            if person(slot) == person(entry.slot) && is_all_tombstones() {
                self.take_slot(slot);
            }
        }
    }

    fn take_withdrawn(&mut self, slot: SlotNo, before: Stamp) {
        let facts = self.facts;
        let is_version = |no: &EntryNo| !facts.entry(*no).is_tombstone();
        let is_early_revoke = |no: &EntryNo| !is_version(no) && facts.entry(*no).stamp < before;
        let older = facts.entries(slot, None).skip_while(|no| !is_early_revoke(no));
        let withdrawn = older.filter(is_version).collect_vec();
        // A slot with only old revokes of unknown ids is erased too, because it takes room.
        let is_whole = match facts.versions(slot, None).next() {
            Some(newest) => withdrawn.first() == Some(&newest),
            None => facts.entries(slot, None).all(|no| is_early_revoke(&no)),
        };
        if is_whole {
            self.take_slot(slot);
        } else {
            // Keep the cell, because the later versions show it anyway.
            withdrawn.into_iter().for_each(|no| self.take(no, Erasing::TEXT));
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
            replaced.filter(|no| !needed.contains(no)).for_each(|no| self.take(no, Erasing::TEXT));
        }
    }

    fn take_slot(&mut self, slot: SlotNo) {
        let facts = self.facts;
        let newest = self.facts.newest(slot);
        let oldest = facts.entries(slot, None).last().unwrap_or(newest);
        let cell = Some(StandIn::for_line(&facts.entry(oldest).id));
        for no in facts.entries(slot, None) {
            let names_no_post = facts.entry(facts.entry(no).object).is_tombstone();
            self.take(no, Erasing { cell, loses_text: names_no_post });
        }
        self.to_revoke.extend((!facts.entry(newest).is_tombstone()).then_some(newest));
    }
}

pub fn is_by(account: &Id, actor: &str) -> bool {
    matches!(Address::parse(actor), Some(Address::Actor(id, _)) if id == account.as_str())
}
