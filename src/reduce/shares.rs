//! Who has passed a post on to whom. Each sharer's share is kept apart from the others.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;

use super::{AddressNo, EntryNo, Index, MemberNo, Party, Span};
use crate::identity::Kind;

#[derive(Default)]
pub struct Shares {
    /// By object, party, sharer, and the address that the share named.
    standing: BTreeSet<(EntryNo, Party, AddressNo, AddressNo)>,
    /// Where the last word of any person was Remove.
    removed: HashSet<(EntryNo, Party)>,
    /// Where a person took their own share back, and has not shared again.
    taken_back: HashSet<(EntryNo, Party, MemberNo)>,
    /// Where an actor's own last word was a take-back, its line.
    last_take_backs: HashMap<(EntryNo, Party, AddressNo), Span>,
}

impl Index {
    /// The standing shares of a post: to whom, by whom, and under which address.
    pub fn shares(&self, no: EntryNo) -> impl Iterator<Item = (Party, AddressNo, AddressNo)> {
        let object = self.entries[no].object;
        let (first, last) = (AddressNo::FIRST, AddressNo::LAST);
        let lowest = Party::GROUPS.into_iter().fold(Party::Member(MemberNo::FIRST), Party::min);
        let highest = Party::GROUPS.into_iter().fold(Party::Member(MemberNo::LAST), Party::max);
        let range = (object, lowest, first, first)..=(object, highest, last, last);
        let shares = self.entries[object].has_responses.then(|| self.shares.standing.range(range));
        shares.into_iter().flatten().map(|(_, party, sharer, address)| (*party, *sharer, *address))
    }

    /// The actors with a standing share of a post to a party.
    pub fn sharers(&self, no: EntryNo, party: Party) -> impl Iterator<Item = AddressNo> {
        let object = self.entries[no].object;
        let range = (object, party, AddressNo::FIRST, AddressNo::FIRST)
            ..=(object, party, AddressNo::LAST, AddressNo::LAST);
        let shares = self.entries[object].has_responses.then(|| self.shares.standing.range(range));
        shares.into_iter().flatten().map(|share| share.2).dedup()
    }

    pub fn has_shared(&self, no: EntryNo, party: Party, sharer: AddressNo) -> bool {
        let object = self.entries[no].object;
        let addresses = self.names.addresses_of(party, self.home(no).subscription);
        self.entries[object].has_responses
            && addresses
                .iter()
                .any(|it| self.shares.standing.contains(&(object, party, sharer, *it)))
    }

    /// The address by which a version was sent or shared to a party. Of a member's two, the person's.
    pub fn address_used(&self, no: EntryNo, party: Party) -> AddressNo {
        let (object, to) = (self.entries[no].object, self.names.list(self.entries[no].addressed));
        let is_used = |address: &AddressNo| {
            to.binary_search(address).is_ok()
                || self
                    .sharers(no, party)
                    .any(|by| self.shares.standing.contains(&(object, party, by, *address)))
        };
        let addresses = self.names.addresses_of(party, self.home(no).subscription);
        addresses.into_iter().find(is_used).unwrap_or(addresses[0])
    }

    /// Whether a human has taken back what this member's agent would restore by sharing.
    pub fn is_vetoed(&self, no: EntryNo, party: Party, member: MemberNo) -> bool {
        let object = self.entries[no].object;
        self.shares.removed.contains(&(object, party))
            || self.shares.taken_back.contains(&(object, party, member))
    }

    /// The line with which an actor took a share back, unless they have shared it there since.
    pub fn last_take_back(&self, no: EntryNo, party: Party, actor: AddressNo) -> Option<Span> {
        self.shares.last_take_backs.get(&(self.entries[no].object, party, actor)).copied()
    }

    /// The member, if the actor is their person.
    fn as_person(&self, actor: AddressNo) -> Option<MemberNo> {
        self.names.member(actor).filter(|_| self.names.is_person(actor))
    }

    fn target(&mut self, post: EntryNo, text: &str) -> Option<(Party, AddressNo)> {
        let address = self.names.intern(text);
        Some((self.names.party(address, self.home(post).subscription)?, address))
    }

    pub(super) fn share(&mut self, post: EntryNo, sharer: AddressNo, to: &[String]) {
        let (object, slot) = (self.entries[post].object, self.entries[post].slot);
        for text in to {
            let Some((party, address)) = self.target(post, text) else { continue };
            if let Some(member) = self.as_person(sharer) {
                self.shares.removed.remove(&(object, party));
                self.shares.taken_back.remove(&(object, party, member));
            }
            self.shares.last_take_backs.remove(&(object, party, sharer));
            self.entries[object].has_responses = true;
            self.reached.insert((slot, address));
            if self.shares.standing.insert((object, party, sharer, address)) {
                self.refile_object(post, party, sharer);
            }
        }
    }

    pub(super) fn end_shares(&mut self, post: EntryNo, actor: AddressNo, target: &str, line: Span) {
        let Some((party, _)) = self.target(post, target) else { return };
        self.shares.last_take_backs.insert((self.entries[post].object, party, actor), line);
        if self.names.is_person(actor) {
            self.shares.removed.insert((self.entries[post].object, party));
        }
        for sharer in self.sharers(post, party).collect_vec() {
            self.end_share(post, party, sharer);
        }
    }

    /// A human's own shares include their agent's.
    pub(super) fn take_share_back(
        &mut self,
        post: EntryNo,
        actor: AddressNo,
        target: &str,
        line: Span,
    ) {
        let Some((party, _)) = self.target(post, target) else { return };
        self.shares.last_take_backs.insert((self.entries[post].object, party, actor), line);
        self.end_share(post, party, actor);
        if let Some(member) = self.as_person(actor) {
            self.shares.taken_back.insert((self.entries[post].object, party, member));
            self.end_share(post, party, self.names.actor(member, Kind::Agent));
        }
    }

    fn end_share(&mut self, post: EntryNo, party: Party, sharer: AddressNo) {
        for address in self.names.addresses_of(party, self.home(post).subscription) {
            if self.shares.standing.remove(&(self.entries[post].object, party, sharer, address)) {
                self.refile_object(post, party, sharer);
            }
        }
    }

    fn refile_object(&mut self, post: EntryNo, party: Party, sharer: AddressNo) {
        for version in self.versions_of_object(post).collect_vec() {
            self.refile(version, party, sharer);
            self.refile_for_governors(version);
        }
    }
}
