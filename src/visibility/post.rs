//! What the rules for writing may ask about a post, and about the caller.

use std::sync::Arc;

use itertools::Itertools;

use super::View;
use crate::{
    activity::{ActivityId, CellHash, Decision, Reaction, Relation, Stamp, Stance, TextHash},
    identity::{Digest, Kind},
    reduce::{EntryNo, Lane, Party, Position, ShardNo, SlotKey, SlotNo, Span},
};

/// A version, and how it stands with the caller. It tells nothing that the author typed.
#[derive(Clone, Copy)]
pub struct Post<'a> {
    view: View<'a>,
    no: EntryNo,
}

/// Whose shares of a post to one party stand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WhoseShares {
    /// A human's own include their agent's.
    pub own: bool,
    pub others: bool,
}

/// Finding posts.
impl<'a> View<'a> {
    fn post_at(self, no: EntryNo) -> Post<'a> {
        Post { view: self, no }
    }

    pub fn post_by_object(self, id: &str) -> Option<Post<'a>> {
        self.index.post_by_object(TextHash::of(id), self.subscription).map(|no| self.post_at(no))
    }

    pub fn post_by_activity(self, id: &ActivityId) -> Option<Post<'a>> {
        self.index.post_by_activity(id, self.subscription).map(|no| self.post_at(no))
    }

    /// By either of its ids.
    pub fn post(self, id: &str) -> Option<Post<'a>> {
        self.post_by_object(id).or_else(|| self.post_by_activity(&ActivityId::parse(id)))
    }

    /// The slot of one of the member's actors on a cell. If they have it in several spellings,
    /// the one that was given.
    fn own_slot(self, kind: Kind, cell: CellHash) -> Option<SlotNo> {
        let (index, subscription) = (self.index, self.subscription);
        let author = index.names().actor(self.member, kind);
        let exactly = |cell| index.slot(&SlotKey { subscription, cell, author });
        let is_theirs =
            |slot: &SlotNo| self.is_local(*slot) && index.slot_key(*slot).author == author;
        let respelled = index.respelled_slots_on(cell.normal).filter(is_theirs);
        let mut slots =
            [cell.spelled, cell.normal].into_iter().filter_map(exactly).chain(respelled);
        // A revoke of an unknown id can leave a slot with nothing but its tombstone.
        slots
            .find(|slot| index.versions(*slot, None).next().is_some())
            .or_else(|| exactly(cell.spelled))
    }

    /// The newest version that one of the member's actors has written on a cell.
    pub fn own_post_on(self, kind: Kind, cell: CellHash) -> Option<Post<'a>> {
        self.index.versions(self.own_slot(kind, cell)?, None).next().map(|no| self.post_at(no))
    }

    /// When the caller last wrote on a cell, be it a version or a tombstone.
    pub fn last_written_on(self, cell: CellHash) -> Option<Stamp> {
        let newest = self.index.newest(self.own_slot(self.kind, cell)?);
        Some(self.index.entry(newest).stamp)
    }

    pub fn last_named_in_vain(self, id: &str) -> Option<Stamp> {
        self.index.last_named_in_vain(TextHash::of(id))
    }

    /// A post that shows the caller these bytes: exactly those that `published` and `received` do.
    pub fn post_with_file(self, digest: Digest) -> Option<Post<'a>> {
        let (index, hash) = (self.index, TextHash::of(digest.to_string()));
        let post = index.slots_naming(hash).find_map(|slot| {
            self.claim(slot).filter(|claim| index.names_digest(*claim, hash)).or_else(|| {
                let mut lanes = index.heads(slot, self.party()).map(|head| head.lane);
                lanes.find(|lane| matches!(lane, Lane::Waiting { .. }) && self.is_human())?;
                index.versions_naming(hash, slot).find(|version| self.awaits(*version))
            })
        });
        post.map(|no| self.post_at(no))
    }

    /// The view of the member's agent, whose held list is exactly what awaits admission.
    pub fn as_gatekeeper(self) -> Self {
        Self { kind: Kind::Agent, ..self }
    }
}

/// The caller.
impl View<'_> {
    /// Whom the member follows, or blocks. They are not sorted.
    pub fn related(self, relation: Relation) -> Vec<Arc<str>> {
        let relations = self.index.relations(self.subscription, self.member);
        let targets = relations.into_iter().flat_map(|it| it.targets(relation));
        targets.map(|target| self.index.names().text(target).clone()).collect()
    }

    pub fn count_related(self, relation: Relation) -> usize {
        self.index.relations(self.subscription, self.member).map_or(0, |it| it.count(relation))
    }

    /// What the member and their agent have stored in the tenant.
    pub fn stored_bytes(self) -> u64 {
        self.index.bytes_stored_by(self.member)
    }

    pub fn has_stored_file(self, digest: TextHash) -> bool {
        self.index.has_stored_file(self.member, digest)
    }
}

/// What it is.
impl Post<'_> {
    fn slot(self) -> SlotNo {
        self.view.index.entry(self.no).slot
    }

    pub fn position(self) -> Position {
        self.view.index.entry(self.no).position()
    }

    pub fn span(self) -> Span {
        self.view.index.entry(self.no).span
    }

    pub fn shard(self) -> ShardNo {
        self.span().shard
    }

    /// If the Go service reused the object id, the last version to have it.
    pub fn last_of_its_object(self) -> Self {
        Self {
            no: self.view.index.versions_of_object(self.no).next_back().unwrap_or(self.no),
            ..self
        }
    }

    pub fn has_object_id(self, id: &str) -> bool {
        self.view.index.entry(self.no).object_id == TextHash::of(id)
    }

    pub fn cell(self) -> CellHash {
        let index = self.view.index;
        CellHash { spelled: index.home(self.no).cell, normal: index.normal_cell(self.slot()) }
    }

    /// The addresses of its subscription and of its author's person.
    pub fn owner(self) -> [TextHash; 2] {
        let (index, home) = (self.view.index, self.view.index.home(self.no));
        let person = index.names().text(index.names().person_behind(home.author));
        [index.lasting_name(home.subscription), TextHash::of(&**person)]
    }

    pub fn is_withdrawn(self) -> bool {
        self.view.index.is_withdrawn(self.no)
    }

    /// When its slot's newest entry was written.
    pub fn slot_last_written(self) -> Stamp {
        self.view.index.entry(self.view.index.newest(self.slot())).stamp
    }

    /// Every address that a version in its slot was ever sent or shared to, sorted.
    pub fn reached(self) -> Vec<String> {
        let index = self.view.index;
        let texts = index.reached(self.slot()).map(|address| &**index.names().text(address));
        texts.sorted_unstable().dedup().map(String::from).collect()
    }

    pub fn decision(self) -> Option<Decision> {
        self.view.index.entry(self.no).decision
    }

    /// Addressed to a group, and neither decided nor withdrawn.
    pub fn is_pending(self) -> bool {
        self.view.index.is_filed(Lane::Pending, self.no) && !self.is_withdrawn()
    }

    /// When it was last decided, or flagged since.
    pub fn last_reviewed(self) -> Option<Stamp> {
        let index = self.view.index;
        let flags = index.open_flags(self.no);
        let stamps = flags.filter_map(|actor| index.last_reaction(self.no, Reaction::Flag, actor));
        stamps.map(|(stamp, _)| stamp).max().max(self.last_decided())
    }

    pub fn last_decided(self) -> Option<Stamp> {
        self.view.index.last_decided(self.no)
    }

    fn party(self, address: &str) -> Option<Party> {
        let index = self.view.index;
        index.names().party(index.names().find(address), index.home(self.no).subscription)
    }

    /// Whether its own `to` names the group, or either actor of the member, at this address.
    pub fn is_addressed_to(self, address: &str) -> bool {
        self.party(address).is_some_and(|party| self.view.index.is_addressed(self.no, party))
    }
}

/// How it stands with the caller.
impl Post<'_> {
    pub fn is_local(self) -> bool {
        self.view.is_local(self.slot())
    }

    /// One of the member's actors wrote it, in whichever subscription.
    pub fn is_by_member(self) -> bool {
        self.view.is_mine(self.view.index.home(self.no).author)
    }

    pub fn is_seen(self) -> bool {
        self.view.sees(self.no)
    }

    pub fn is_shown_as_tombstone(self) -> bool {
        let index = self.view.index;
        let claim = self.view.claim(self.slot()).map(|claim| index.entry(claim));
        claim.is_some_and(|it| it.is_tombstone() && it.object_id == index.entry(self.no).object_id)
    }

    /// It was sent or shared directly to the member.
    pub fn may_be_admitted(self) -> bool {
        self.is_local() && self.view.index.senders(self.no, self.view.party()).next().is_some()
    }

    /// No other actor has sent it to the member, unless the member blocks them.
    pub fn comes_only_from(self, actor: &str) -> bool {
        let (index, actor) = (self.view.index, self.view.index.names().find(actor));
        index.senders(self.no, self.view.party()).all(|it| it == actor || self.view.has_blocked(it))
    }

    pub fn may_be_dismissed(self) -> bool {
        self.view.as_gatekeeper().awaits(self.no)
    }

    /// The group for which a governor of the caller's subscription may decide on it, if any.
    pub fn group_to_decide_for(self) -> Option<String> {
        let index = self.view.index;
        let is_shared = |group: &Party| index.sharers(self.no, *group).next().is_some();
        let group = (index.first_group(self.no))
            .or_else(|| Party::GROUPS.into_iter().find(is_shared))
            .or((self.decision() == Some(Decision::Reject)).then_some(Party::Subscription))?;
        let [address, _] = index.names().addresses_of(group, self.view.subscription);
        self.is_local().then(|| index.names().text(address).to_string())
    }

    /// Whether an Accept would put before the tenant what another member sent there.
    pub fn would_reach_tenant_for_others(self) -> bool {
        let (index, view) = (self.view.index, self.view);
        index.is_addressed(self.no, Party::Tenant) && !self.is_by_member()
            || self.decision() == Some(Decision::Reject)
                && index.sharers(self.no, Party::Tenant).any(|sharer| !view.is_mine(sharer))
    }

    pub fn shares_to(self, address: &str) -> WhoseShares {
        let (index, view) = (self.view.index, self.view);
        let Some(party) = self.party(address) else {
            return WhoseShares { own: false, others: false };
        };
        let own = [view.actor(), index.names().actor(view.member, Kind::Agent)];
        WhoseShares {
            own: own.iter().any(|actor| index.has_shared(self.no, party, *actor)),
            others: index.sharers(self.no, party).any(|sharer| !own.contains(&sharer)),
        }
    }

    /// The line with which the caller took a share back, unless they have shared it there since.
    pub fn last_take_back(self, address: &str) -> Option<Span> {
        self.view.index.last_take_back(self.no, self.party(address)?, self.view.actor())
    }

    /// The addresses that had only an earlier version once the member had written this one.
    pub fn stale_when_written(self) -> Vec<Arc<str>> {
        if self.is_by_member() { self.view.stale_when_written(self.no) } else { Vec::new() }
    }

    /// Whether a human has taken back what the member's agent would restore by sharing it there.
    pub fn is_vetoed(self, address: &str) -> bool {
        self.party(address)
            .is_some_and(|it| self.view.index.is_vetoed(self.no, it, self.view.member))
    }

    pub fn last_reaction(self, reaction: Reaction) -> Option<(Stamp, Stance)> {
        self.view.index.last_reaction(self.no, reaction, self.view.actor())
    }
}
