//! Who has passed a post on to whom. Each sharer's share is kept apart from the others.

use itertools::Itertools;

use super::{
    AddressNo, Change, EntryNo, Facts, MemberNo, Party, Periods, Seq, Share, SlotNo, Span, periods,
};
use crate::identity::Kind;

/// Asking.
impl Facts {
    /// The shares of a post, whether they stand or not, between two bounds for `to` and `by`.
    fn shares_between(
        &self,
        no: EntryNo,
        first: (Party, AddressNo),
        last: (Party, AddressNo),
    ) -> impl Iterator<Item = (Share, &Periods)> {
        let object = self.entries[no].object;
        let bound = |(to, by), address| (object, Share { to, by, address });
        let range = bound(first, AddressNo::FIRST)..=bound(last, AddressNo::LAST);
        let shares = self.entries[object].has_responses.then(|| self.shares.periods.range(range));
        shares.into_iter().flatten().map(|((_, share), periods)| (*share, periods))
    }

    /// Every share of a post that stands now.
    pub fn shares(&self, no: EntryNo) -> impl Iterator<Item = Share> {
        let all = self.shares_between(
            no,
            (Party::FIRST, AddressNo::FIRST),
            (Party::LAST, AddressNo::LAST),
        );
        all.filter(|(_, periods)| periods.contains(Seq::NOW)).map(|(share, _)| share)
    }

    /// Every share of a post to a party that there has ever been.
    pub fn shares_to(&self, no: EntryNo, to: Party) -> impl Iterator<Item = (Share, &Periods)> {
        self.shares_between(no, (to, AddressNo::FIRST), (to, AddressNo::LAST))
    }

    /// A quick test. It is `false` only if the post has never been addressed or shared to the
    /// party.
    pub fn may_be_sent(&self, no: EntryNo, to: Party) -> bool {
        self.entries[self.entries[no].object].has_responses || self.is_addressed(no, to)
    }

    /// The actors whose share of a post to a party stood at `at`.
    pub fn sharers(&self, no: EntryNo, to: Party, at: Seq) -> impl Iterator<Item = AddressNo> {
        self.shares_to(no, to).filter(move |(_, it)| it.contains(at)).map(|(it, _)| it.by).dedup()
    }

    /// The first group that a post is addressed to or, failing that, has a standing share to.
    pub fn group_sent_to(&self, no: EntryNo) -> Option<Party> {
        let is_shared = |group: &Party| self.sharers(no, *group, Seq::NOW).next().is_some();
        self.first_group(no).or_else(|| Party::GROUPS.into_iter().find(is_shared))
    }

    pub fn has_shared(&self, no: EntryNo, to: Party, by: AddressNo, at: Seq) -> bool {
        self.shares_between(no, (to, by), (to, by)).any(|(_, periods)| periods.contains(at))
    }

    /// The posts of a slot that were ever shared to an address.
    pub fn posts_shared_to(
        &self,
        slot: SlotNo,
        address: AddressNo,
    ) -> impl Iterator<Item = EntryNo> {
        let rows = self.shares.by_slot.descending(|row| (row.0, row.1) <= (slot, address));
        rows.take_while(move |row| (row.0, row.1) == (slot, address)).map(|row| row.2)
    }

    pub fn addresses_shared_to(&self, slot: SlotNo) -> impl Iterator<Item = AddressNo> {
        let last_before = move |address| {
            let row =
                self.shares.by_slot.descending(|row| (row.0, row.1) < (slot, address)).next()?;
            (row.0 == slot).then_some(row.1)
        };
        std::iter::successors(last_before(AddressNo::LAST), move |address| last_before(*address))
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
}

/// Changing.
impl Facts {
    /// The member, if the actor is their person.
    fn as_person(&self, actor: AddressNo) -> Option<MemberNo> {
        self.names.member(actor).filter(|_| self.names.is_person(actor))
    }

    fn target(&mut self, post: EntryNo, text: &str) -> Option<(Party, AddressNo)> {
        let address = self.names.intern(text);
        Some((self.names.party(address, self.home(post).subscription)?, address))
    }

    pub(super) fn share(&mut self, post: EntryNo, by: AddressNo, targets: &[String]) -> Change {
        let object = self.entries[post].object;
        let slot = self.entries[post].slot;
        let mut changed = Vec::new();
        for text in targets {
            let Some((to, address)) = self.target(post, text) else { continue };
            if let Some(member) = self.as_person(by) {
                self.shares.removed.remove(&(object, to));
                self.shares.taken_back.remove(&(object, to, member));
            }
            self.shares.last_take_backs.remove(&(object, to, by));
            self.entries[object].has_responses = true;
            let by_slot = &mut self.shares.by_slot;
            let row = (slot, address, object);
            if by_slot.first_from(|it| it < row) != Some(row) {
                by_slot.insert(row, |it| it < row);
            }
            let share = Share { to, by, address };
            if periods::set(&mut self.shares.periods, (object, share), true, self.logs.now) {
                changed.push(share);
            }
        }
        Change::Shares { post, changed }
    }

    /// Ends everybody's shares of a post to `target`. `line` is `None` for a damaged line, which
    /// cannot be read back.
    pub(super) fn end_shares(
        &mut self,
        post: EntryNo,
        actor: AddressNo,
        target: &str,
        line: Option<Span>,
    ) -> Option<Change> {
        let object = self.entries[post].object;
        let (to, _) = self.target(post, target)?;
        self.shares.last_take_backs.extend(line.map(|line| ((object, to, actor), line)));
        if self.names.is_person(actor) {
            self.shares.removed.insert((object, to));
        }
        let shares = self.shares_to(post, to).map(|(share, _)| share).collect();
        Some(self.end(post, shares))
    }

    /// Ends the actor's own shares of a post to `target`. A human's own shares include their
    /// agent's.
    pub(super) fn take_share_back(
        &mut self,
        post: EntryNo,
        actor: AddressNo,
        target: &str,
        line: Span,
    ) -> Option<Change> {
        let object = self.entries[post].object;
        let (to, _) = self.target(post, target)?;
        self.shares.last_take_backs.insert((object, to, actor), line);
        let mut sharers = vec![actor];
        if let Some(member) = self.as_person(actor) {
            self.shares.taken_back.insert((object, to, member));
            sharers.push(self.names.actor(member, Kind::Agent));
        }
        let shares =
            sharers.into_iter().flat_map(|by| self.shares_between(post, (to, by), (to, by)));
        let shares = shares.map(|(share, _)| share).collect();
        Some(self.end(post, shares))
    }

    fn end(&mut self, post: EntryNo, mut shares: Vec<Share>) -> Change {
        let object = self.entries[post].object;
        let now = self.logs.now;
        shares.retain(|share| periods::set(&mut self.shares.periods, (object, *share), false, now));
        Change::Shares { post, changed: shares }
    }
}
