//! Reads, Likes and Flags, and the decisions that settle Flags.

use itertools::Itertools;

use super::{AddressNo, Admission, Change, EntryNo, Facts, MemberNo, Seq, facts::Reacted};
use crate::{
    activity::{Decision, Reaction, Stamp, Stance},
    identity::Kind,
};

impl Facts {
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
        let flags =
            self.entries[object].has_responses.then(|| self.reactions.open_flags.range(range));
        flags.into_iter().flatten().map(|(_, actor)| *actor)
    }

    pub fn last_decided(&self, no: EntryNo) -> Option<Stamp> {
        self.reactions.decided.get(&self.entries[no].object).copied()
    }

    /// Whether the member has decided on a version. The Accept that comes with their own post does
    /// not count.
    pub fn has_decided(&self, version: EntryNo, member: MemberNo) -> bool {
        self.reactions.deciders.contains(&(version, self.names.actor(member, Kind::Person)))
    }

    /// The decision on a version that stood at `at`.
    pub fn decision(&self, version: EntryNo, at: Seq) -> Option<Decision> {
        if self.entries[version].decided <= at {
            return self.entries[version].decision;
        }
        let earlier = self.reactions.earlier_decisions.get(&version)?;
        Some(earlier[..earlier.partition_point(|(since, _)| *since <= at)].last()?.1)
    }

    /// If the Go service reused an object id, that id means the last version to have it.
    pub(super) fn post_reacted_to(&self, reacted: &Reacted) -> Option<EntryNo> {
        match self.post_by_object(reacted.post.object, reacted.here) {
            Some(post) => self.versions_of_object(post).next_back(),
            None => self.post_by_activity(reacted.post.activity.as_ref()?, reacted.here),
        }
    }

    /// From another subscription, only a claim that reached the tenant can gain a reaction.
    pub(super) fn react_across_logs(&mut self, post: EntryNo, reacted: &Reacted) -> Option<Change> {
        let counts =
            reacted.stance == Stance::Undone || self.has_reached_tenant(self.entries[post].slot);
        if counts { self.record(post, reacted) } else { None }
    }

    pub(super) fn react(&mut self, post: EntryNo, reacted: &Reacted) -> Option<Change> {
        let change = self.record(post, reacted);
        let is_receipt = self.admission == Admission::Receipt
            && reacted.reaction == Reaction::Read
            && self.names.is_person(reacted.actor);
        match self.names.member(reacted.actor) {
            Some(member) if is_receipt => Some(self.set_receipt(post, member, reacted.stance)),
            _ => change,
        }
    }

    fn record(&mut self, post: EntryNo, reacted: &Reacted) -> Option<Change> {
        let Reacted { actor, reaction, stamp, stance, .. } = *reacted;
        let object = self.entries[post].object;
        if self.last_reaction(post, reaction, actor).is_some_and(|(last, _)| last > stamp) {
            return None;
        }
        self.entries[object].has_responses = true;
        self.reactions.last.insert((object, reaction, actor), (stamp, stance));
        if reaction != Reaction::Flag {
            return None;
        } else if stance == Stance::Stands && Some(stamp) > self.last_decided(post) {
            self.reactions.open_flags.insert((object, actor));
        } else {
            self.reactions.open_flags.remove(&(object, actor));
        }
        Some(Change::Flags { post })
    }

    pub(super) fn decide(
        &mut self,
        post: EntryNo,
        decision: Decision,
        by: AddressNo,
        at: Stamp,
    ) -> Change {
        let entry = &mut self.entries[post];
        let object = entry.object;
        let earlier = entry.decision.replace(decision);
        if earlier != Some(decision) {
            let since = std::mem::replace(&mut entry.decided, self.logs.now);
            if let Some(earlier) = earlier {
                self.reactions.earlier_decisions.entry(post).or_default().push((since, earlier));
            }
        }
        // Every group post has its author's Accept, before anybody could flag it. Leaving those
        // out saves a row for each.
        let is_at_source = earlier.is_none() && self.home(post).author == by;
        if !is_at_source {
            self.reactions.deciders.insert((post, self.names.person_behind(by)));
        }
        if !is_at_source || self.entries[object].has_responses {
            self.reactions
                .decided
                .insert(object, self.last_decided(post).map_or(at, |it| it.max(at)));
            for actor in self.open_flags(post).collect_vec() {
                if self.last_reaction(post, Reaction::Flag, actor).is_some_and(|it| it.0 <= at) {
                    self.reactions.open_flags.remove(&(object, actor));
                }
            }
        }
        Change::Decision { post }
    }
}
