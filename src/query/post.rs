//! What the rules for writing may ask about a post, and about the caller.

use std::sync::Arc;

use itertools::Itertools;

use super::View;
use crate::{
    activity::{ActivityId, CellHash, Decision, Reaction, Relation, Stamp, Stance, TextHash},
    identity::{Address, Kind},
    reduce::{AddressNo, EntryNo, Party, Position, Seq, ShardNo, SlotKey, SlotNo, Span},
    visibility::{Purpose, Shown, decide, held, is_pending, seen, senders, ways},
};

/// A version of a post, as the caller's write rules see it. It exposes none of the author's text.
#[derive(Clone, Copy)]
pub struct Post<'a> {
    view: View<'a>,
    no: EntryNo,
}

/// Who currently shares a post with a party: the caller, other actors, or both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WhoseShares {
    /// For a human caller, this includes their agent's shares.
    pub own: bool,
    pub others: bool,
}

/// Finding posts.
impl<'a> View<'a> {
    fn post_at(self, no: EntryNo) -> Post<'a> {
        Post { view: self, no }
    }

    pub fn post_by_object(self, id: &str) -> Option<Post<'a>> {
        self.facts
            .post_by_object(TextHash::of(id), self.reader.subscription)
            .map(|no| self.post_at(no))
    }

    pub fn post_by_activity(self, id: &ActivityId) -> Option<Post<'a>> {
        self.facts.post_by_activity(id, self.reader.subscription).map(|no| self.post_at(no))
    }

    /// Finds a post by its object id or its activity id.
    pub fn post(self, id: &str) -> Option<Post<'a>> {
        self.post_by_object(id).or_else(|| self.post_by_activity(&ActivityId::parse(id)))
    }

    /// The slot of the member's human or agent on a cell. If that actor has used several spellings
    /// of the cell, the given spelling is preferred.
    fn own_slot(self, kind: Kind, cell: CellHash) -> Option<SlotNo> {
        let facts = self.facts;
        let subscription = self.reader.subscription;
        let author = facts.names().actor(self.reader.member, kind);
        let as_given = facts.slot(&SlotKey { subscription, cell: cell.exact, author });
        let mut slots =
            as_given.into_iter().chain(facts.slots_by(author, subscription, cell.normal));
        // A revoke of an unknown id can leave a slot with nothing but its tombstone.
        slots.find(|slot| facts.versions(*slot, None).next().is_some()).or(as_given)
    }

    /// The newest version that one of the member's actors has written on a cell.
    pub fn own_post_on(self, kind: Kind, cell: CellHash) -> Option<Post<'a>> {
        self.facts.versions(self.own_slot(kind, cell)?, None).next().map(|no| self.post_at(no))
    }

    /// When either of the member's actors last wrote on a cell, be it a version or a tombstone.
    /// The order of the two actors' versions decides whether the human has corrected the agent.
    pub fn last_written_on(self, cell: CellHash) -> Option<Stamp> {
        let slots =
            [Kind::Person, Kind::Agent].into_iter().filter_map(|it| self.own_slot(it, cell));
        slots.map(|slot| self.facts.entry(self.facts.newest(slot)).stamp).max()
    }

    pub fn last_unresolved_reference(self, id: &str) -> Option<Stamp> {
        self.facts.last_unresolved_reference(TextHash::of(id))
    }
}

/// Facts about the caller.
impl View<'_> {
    /// The addresses that the member follows, or blocks, unsorted.
    pub fn related(self, relation: Relation) -> Vec<Arc<str>> {
        self.facts.names().texts(self.relations().into_iter().flat_map(|it| it.targets(relation)))
    }

    pub fn is_related(self, relation: Relation, target: &str) -> bool {
        self.relations()
            .is_some_and(|it| it.stands(relation, self.facts.names().find(target), Seq::NOW))
    }

    /// Whether the member behind `actor` has written any line in the tenant, as human or as agent.
    pub fn has_written(self, actor: &str) -> bool {
        let Some(Address::Actor(account, _)) = Address::parse(actor) else { return false };
        [Kind::Person, Kind::Agent]
            .iter()
            .any(|kind| self.facts.has_lines_by(&Address::Actor(account, *kind).text()))
    }

    pub fn count_related(self, relation: Relation) -> usize {
        self.relations().map_or(0, |it| it.count(relation))
    }

    pub fn stored_bytes(self) -> u64 {
        self.facts.bytes_stored_by(self.reader.member)
    }

    pub fn has_stored_file(self, digest: TextHash) -> bool {
        self.facts.has_stored_file(self.reader.member, digest)
    }
}

/// Facts about the post itself.
impl Post<'_> {
    fn slot(self) -> SlotNo {
        self.view.facts.entry(self.no).slot
    }

    pub fn position(self) -> Position {
        self.view.facts.entry(self.no).position()
    }

    /// Its line, if the member wrote it. A later line copies the cell and id from there.
    pub fn own_line(self) -> Option<Shown> {
        decide(self.view.reader, Purpose::Amending, self.no)
    }

    pub fn shard(self) -> ShardNo {
        self.view.facts.entry(self.no).span.shard
    }

    /// The last version with this post's object id. The Go service may have reused the id.
    pub fn last_of_its_object(self) -> Self {
        Self {
            no: self.view.facts.versions_of_object(self.no).next_back().unwrap_or(self.no),
            ..self
        }
    }

    pub fn has_object_id(self, id: &str) -> bool {
        self.view.facts.entry(self.no).object_id == TextHash::of(id)
    }

    pub fn cell(self) -> CellHash {
        let facts = self.view.facts;
        CellHash { exact: facts.home(self.no).cell, normal: facts.normal_cell(self.slot()) }
    }

    /// The hashed addresses of the post's subscription and of the human behind its author.
    pub fn owner(self) -> [TextHash; 2] {
        let facts = self.view.facts;
        let home = facts.home(self.no);
        let person = facts.names().text(facts.names().person_behind(home.author));
        [facts.stable_name(home.subscription), TextHash::of(&**person)]
    }

    pub fn is_withdrawn(self) -> bool {
        self.view.facts.is_withdrawn(self.no)
    }

    /// Whether its slot has a version that nothing has withdrawn.
    pub fn has_live_slot(self) -> bool {
        !self.view.facts.entry(self.view.facts.newest(self.slot())).is_tombstone()
    }

    /// When its slot's newest entry was written.
    pub fn slot_last_written(self) -> Stamp {
        self.view.facts.entry(self.view.facts.newest(self.slot())).stamp
    }

    /// Every address that a version in its slot was ever sent or shared to, sorted.
    pub fn reached(self) -> Vec<String> {
        let facts = self.view.facts;
        let texts = facts.reached(self.slot()).map(|address| &**facts.names().text(address));
        texts.sorted_unstable().dedup().map(String::from).collect()
    }

    pub fn decision(self) -> Option<Decision> {
        self.view.facts.decision(self.no, Seq::NOW)
    }

    /// Addressed to a group, and neither decided nor withdrawn.
    pub fn is_pending(self) -> bool {
        is_pending(self.view.facts, self.no, Seq::NOW) && !self.is_withdrawn()
    }

    /// The time of the post's latest decision or open flag.
    pub fn last_reviewed(self) -> Option<Stamp> {
        let facts = self.view.facts;
        let flags = facts.open_flags(self.no);
        let stamps = flags.filter_map(|actor| facts.last_reaction(self.no, Reaction::Flag, actor));
        stamps.map(|(stamp, _)| stamp).max().max(self.last_decided())
    }

    pub fn last_decided(self) -> Option<Stamp> {
        self.view.facts.last_decided(self.no)
    }

    pub fn is_decided_by_member(self) -> bool {
        self.view.facts.has_decided(self.no, self.view.reader.member)
    }

    fn party(self, address: &str) -> Option<Party> {
        let facts = self.view.facts;
        facts.names().party(facts.names().find(address), facts.home(self.no).subscription)
    }

    /// Whether the post's `to` names this address, or the other actor of the same member.
    pub fn is_addressed_to(self, address: &str) -> bool {
        self.party(address).is_some_and(|party| self.view.facts.is_addressed(self.no, party))
    }
}

/// How the post relates to the caller.
impl Post<'_> {
    pub fn is_local(self) -> bool {
        self.view.reader.is_local(self.slot())
    }

    /// One of the member's actors wrote it, in whichever subscription.
    pub fn is_by_member(self) -> bool {
        self.view.reader.is_mine(self.view.facts.home(self.no).author)
    }

    pub fn is_seen(self) -> bool {
        seen(self.view.reader, self.no).is_some()
    }

    pub fn is_shown_as_tombstone(self) -> bool {
        let facts = self.view.facts;
        let claim = self.view.claim(self.slot()).map(|claim| facts.entry(claim.entry()));
        claim.is_some_and(|it| it.is_tombstone() && it.object_id == facts.entry(self.no).object_id)
    }

    fn senders(self) -> impl Iterator<Item = AddressNo> {
        senders(self.view.facts, self.no, self.view.reader.party(), Seq::NOW)
    }

    /// It was sent or shared directly to the member.
    pub fn may_be_admitted(self) -> bool {
        self.is_local() && self.senders().next().is_some()
    }

    pub fn is_admitted(self) -> bool {
        self.view.facts.is_admitted(self.no, self.view.reader.member, Seq::NOW)
    }

    /// Whether only `actor` sent the post to the member, ignoring blocked or dismissed senders.
    pub fn comes_only_from(self, actor: &str) -> bool {
        let actor = self.view.facts.names().find(actor);
        let mut ways = ways(self.view.facts, self.no, self.view.reader.party(), Seq::NOW);
        ways.all(|way| way.sender == actor || self.view.sight_by(way, self.slot()).is_none())
    }

    pub fn may_be_dismissed(self) -> bool {
        held(self.view.reader, self.no).is_some()
    }

    /// The address of the group for which the caller's governors may decide on the post, if any.
    pub fn group_to_decide_for(self) -> Option<String> {
        let facts = self.view.facts;
        let group = (facts.group_sent_to(self.no))
            .or((self.decision() == Some(Decision::Reject)).then_some(Party::Subscription))?;
        let [address, _] = facts.names().addresses_of(group, self.view.reader.subscription);
        self.is_local().then(|| facts.names().text(address).to_string())
    }

    /// Whether an Accept would show the tenant a post that another member sent or shared there.
    pub fn would_reach_tenant_for_others(self) -> bool {
        let View { facts, reader, .. } = self.view;
        facts.is_addressed(self.no, Party::Tenant) && !self.is_by_member()
            || self.decision() == Some(Decision::Reject)
                && facts
                    .sharers(self.no, Party::Tenant, Seq::NOW)
                    .any(|sharer| !reader.is_mine(sharer))
    }

    pub fn shares_to(self, address: &str) -> WhoseShares {
        let View { facts, reader, .. } = self.view;
        let Some(party) = self.party(address) else {
            return WhoseShares { own: false, others: false };
        };
        let own = [reader.actor(), facts.names().actor(reader.member, Kind::Agent)];
        WhoseShares {
            own: own.iter().any(|actor| facts.has_shared(self.no, party, *actor, Seq::NOW)),
            others: facts.sharers(self.no, party, Seq::NOW).any(|sharer| !own.contains(&sharer)),
        }
    }

    /// The line with which the caller took a share back, unless they have shared it there since.
    pub fn last_take_back(self, address: &str) -> Option<Span> {
        self.view.facts.last_take_back(self.no, self.party(address)?, self.view.reader.actor())
    }

    /// The addresses left with only an earlier version when the member wrote this version.
    pub fn stale_when_written(self) -> Vec<Arc<str>> {
        if self.is_by_member() { self.view.stale_when_written(self.no) } else { Vec::new() }
    }

    /// Whether a human took back a share to this address, so that the agent may not restore it.
    pub fn is_vetoed(self, address: &str) -> bool {
        self.party(address)
            .is_some_and(|it| self.view.facts.is_vetoed(self.no, it, self.view.reader.member))
    }

    pub fn last_reaction(self, reaction: Reaction) -> Option<(Stamp, Stance)> {
        self.view.facts.last_reaction(self.no, reaction, self.view.reader.actor())
    }
}
