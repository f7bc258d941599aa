//! Reads, Likes and Flags, and the decisions that settle Flags.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use itertools::Itertools;

use super::{AddressNo, Admission, EntryNo, Index, Lane, MemberNo, Party, SubscriptionNo};
use crate::activity::{Decision, PostRef, Reaction, Stamp, Stance};

/// Everything is kept by object.
#[derive(Default)]
pub struct Reactions {
    /// Each actor's last word. Their lines may lie in several logs, so the later stamp wins.
    last: BTreeMap<(EntryNo, Reaction, AddressNo), (Stamp, Stance)>,
    /// Standing Flags that are later than the last decision.
    open_flags: BTreeSet<(EntryNo, AddressNo)>,
    decided: HashMap<EntryNo, Stamp>,
    /// The version that a person's standing Read admits, under [`Admission::Receipt`].
    receipts: BTreeMap<(EntryNo, MemberNo), EntryNo>,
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

impl Index {
    /// The actors whose reaction stands.
    pub fn reactors(&self, no: EntryNo, reaction: Reaction) -> impl Iterator<Item = AddressNo> {
        let object = self.entries[no].object;
        let range = (object, reaction, AddressNo::FIRST)..=(object, reaction, AddressNo::LAST);
        let words = self.entries[object].has_responses.then(|| self.reactions.last.range(range));
        let standing = words.into_iter().flatten().filter(|(_, last)| last.1 == Stance::Stands);
        standing.map(|((.., actor), _)| *actor)
    }

    /// When the actor last made or undid this reaction, and which of the two.
    pub fn last_reaction(
        &self,
        no: EntryNo,
        reaction: Reaction,
        actor: AddressNo,
    ) -> Option<(Stamp, Stance)> {
        let object = Some(self.entries[no].object).filter(|it| self.entries[*it].has_responses)?;
        self.reactions.last.get(&(object, reaction, actor)).copied()
    }

    /// The actors whose Flag no decision has settled.
    pub fn open_flags(&self, no: EntryNo) -> impl Iterator<Item = AddressNo> {
        let object = self.entries[no].object;
        let range = (object, AddressNo::FIRST)..=(object, AddressNo::LAST);
        self.reactions.open_flags.range(range).map(|(_, actor)| *actor)
    }

    pub fn last_decided(&self, no: EntryNo) -> Option<Stamp> {
        self.reactions.decided.get(&self.entries[no].object).copied()
    }

    pub(super) fn has_receipt(&self, version: EntryNo, member: MemberNo) -> bool {
        self.reactions.receipts.get(&(self.entries[version].object, member)) == Some(&version)
    }

    /// If the Go service reused an object id, that id means the last version to have it.
    pub(super) fn post_reacted_to(&self, reacted: &Reacted) -> Option<EntryNo> {
        match self.post_by_object(reacted.post.object, reacted.here) {
            Some(post) => self.versions_of_object(post).next_back(),
            None => self.post_by_activity(reacted.post.activity.as_ref()?, reacted.here),
        }
    }

    /// From another subscription, only a claim that reached the tenant can gain a reaction.
    pub(super) fn react_from_afar(&mut self, post: EntryNo, reacted: &Reacted) {
        if reacted.stance == Stance::Undone || self.has_reached_tenant(self.entries[post].slot) {
            self.record(post, reacted);
        }
    }

    pub(super) fn react(&mut self, post: EntryNo, reacted: &Reacted) {
        self.record(post, reacted);
        let Some(member) = self.names.member(reacted.actor) else { return };
        if reacted.reaction != Reaction::Read || !self.names.is_person(reacted.actor) {
            return;
        }
        if self.admission == Admission::Receipt {
            let (key, receipts) =
                ((self.entries[post].object, member), &mut self.reactions.receipts);
            let earlier = match reacted.stance {
                Stance::Stands => receipts.insert(key, post),
                Stance::Undone => receipts.remove(&key),
            };
            for version in earlier.into_iter().chain([post]) {
                self.refile_all(version, Party::Member(member));
            }
        }
    }

    fn record(&mut self, post: EntryNo, reacted: &Reacted) {
        let Reacted { actor, reaction, stamp, stance, .. } = *reacted;
        let object = self.entries[post].object;
        if self.last_reaction(post, reaction, actor).is_some_and(|(last, _)| last > stamp) {
            return;
        }
        self.entries[object].has_responses = true;
        self.reactions.last.insert((object, reaction, actor), (stamp, stance));
        if reaction == Reaction::Flag {
            if stance == Stance::Stands && Some(stamp) > self.last_decided(post) {
                self.reactions.open_flags.insert((object, actor));
            } else {
                self.reactions.open_flags.remove(&(object, actor));
            }
            self.refile_flagged(post);
        }
    }

    pub(super) fn decide(&mut self, post: EntryNo, decision: Decision, by: AddressNo, at: Stamp) {
        let object = self.entries[post].object;
        let earlier = self.entries[post].decision.replace(decision);
        // Every group post has its author's Accept, before anybody could flag it. Leaving those
        // out saves a row for each.
        let is_at_source = earlier.is_none() && self.home(post).author == by;
        if !is_at_source || self.entries[object].has_responses {
            self.reactions
                .decided
                .insert(object, self.last_decided(post).map_or(at, |it| it.max(at)));
            for actor in self.open_flags(post).collect_vec() {
                if self.last_reaction(post, Reaction::Flag, actor).is_some_and(|it| it.0 <= at) {
                    self.reactions.open_flags.remove(&(object, actor));
                }
            }
            self.refile_flagged(post);
        }
        if earlier != Some(decision) {
            Party::GROUPS.into_iter().for_each(|group| self.refile_all(post, group));
            self.unfile(Lane::Pending, post);
            self.refile_for_governors(post);
        }
    }

    fn refile_flagged(&mut self, post: EntryNo) {
        for version in self.versions_of_object(post).collect_vec() {
            self.refile_for_governors(version);
        }
    }
}
