//! Who sees what. [`View::through`] is the rule, and every read and every check on a post comes
//! down to it. Like the index, it is pure.
//!
//! A view keeps the index to itself. The rules get a [`Post`] from it, and a read gets a
//! [`Shown`], which holds only what that reader may be shown.

mod changes;
mod custody;
mod lists;
mod memory;
mod post;
mod shown;
mod stale;
#[cfg(test)]
mod tests;

pub use changes::{Bookmark, Change, Scan};
pub use custody::Access;
pub use lists::{Amount, Claims, Filter, List, Picked};
pub use memory::{Edition, Remembered};
pub use post::Post;
pub use shown::{Claim, Form, ObjectId, Shown, Text};

use std::cmp::Reverse;

use crate::{
    activity::Relation,
    identity::{Caller, Kind, Member},
    reduce::{
        AddressNo, Admission, EntryNo, Filing, Index, Lane, MemberNo, Moment, Party, Relations,
        SlotNo, Source, SubscriptionNo, Tick,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sight {
    Own,
    Visible,
    /// It has reached the human, and waits for them to let it through to their agent.
    Held,
    Unseen,
}

/// The index as one caller may see it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    index: &'a Index,
    caller: &'a Caller,
    subscription: SubscriptionNo,
    member: MemberNo,
    /// Which of the member's actors is looking.
    kind: Kind,
    follows: Option<&'a Relations>,
    blocks: Option<&'a Relations>,
    /// `None` for the present.
    moment: Option<&'a Moment>,
}

/// How a claim came to a reader.
#[derive(Clone, Copy)]
struct Arrival {
    claim: EntryNo,
    lane: Lane,
    since: Tick,
    until: Tick,
}

impl<'a> View<'a> {
    pub fn new(index: &'a Index, caller: &'a Caller) -> Self {
        let subscription = index.names().find_subscription(caller.member.subscription.as_str());
        let member = index.names().find_member(caller.member.account.as_str());
        let relations = index.relations(subscription, member);
        let (kind, follows, blocks) = (caller.kind, relations, relations);
        Self { index, caller, subscription, member, kind, follows, blocks, moment: None }
    }

    pub fn caller(self) -> &'a Caller {
        self.caller
    }

    /// Two views with the same name are shown the same, whenever the logs are the same.
    pub fn reader_name(self) -> String {
        let Member { tenant, subscription, account } = &self.caller.member;
        format!(
            "{tenant} {subscription} {account} {} {:?}",
            self.kind.suffix(),
            self.index.admission()
        )
    }

    /// What a lane shows the reader of the versions in it.
    fn through(self, lane: Lane, source: Source) -> Sight {
        if !self.accepts(source) {
            return Sight::Unseen;
        }
        match lane {
            Lane::Waiting { .. } if self.skips_hold(source) => Sight::Visible,
            Lane::Waiting { .. } => Sight::Held,
            Lane::Admitted { .. } => Sight::Visible,
            Lane::Told(_) if self.is_human() => Sight::Visible,
            // A post that names the reader comes only by their own lane, where it can be held.
            Lane::Subscription { to, .. } | Lane::Tenant { to, .. }
                if source.subscription != self.subscription
                    || !self.index.names().list_names(to, self.party(), self.subscription) =>
            {
                Sight::Visible
            }
            _ => Sight::Unseen,
        }
    }

    /// Whether another member wrote it, and the reader blocks neither them nor who passed it on.
    fn accepts(self, source: Source) -> bool {
        let is_own = source.subscription == self.subscription && self.is_mine(source.author);
        !is_own && !self.has_blocked(source.author) && !self.has_blocked(source.sender)
    }

    /// Whether what a source sends directly needs no admission to be this reader's claim.
    fn skips_hold(self, source: Source) -> bool {
        let is_followed =
            |it: &Relations| it.stands(Relation::Follow, source.author, self.own_tick());
        match self.index.admission() {
            Admission::Off => true,
            Admission::Receipt if self.is_human() => true,
            _ => source.sender == source.author && self.follows.is_some_and(is_followed),
        }
    }

    /// Blocking a person blocks their agent too.
    fn has_blocked(self, actor: AddressNo) -> bool {
        self.blocks.is_some_and(|blocks| {
            let actors = [actor, self.index.names().person_behind(actor)];
            actors.into_iter().any(|it| blocks.stands(Relation::Block, it, self.own_tick()))
        })
    }

    /// The most that any of a version's lanes shows. So a share can only add to what is seen.
    fn sight(self, version: EntryNo) -> Sight {
        let (index, slot) = (self.index, self.index.entry(version).slot);
        if self.owns(slot) {
            return Sight::Own;
        }
        let mut best = Sight::Unseen;
        for party in self.parties(slot) {
            for lane in index.lanes_to(version, party) {
                match self.through(lane, index.source(slot, lane)) {
                    Sight::Visible => return Sight::Visible,
                    Sight::Held => best = Sight::Held,
                    _ => {}
                }
            }
        }
        best
    }

    /// What is held reaches only the human.
    fn reaches(self, sight: Sight) -> bool {
        sight != Sight::Unseen && (sight != Sight::Held || self.is_human())
    }

    fn sees(self, version: EntryNo) -> bool {
        self.reaches(self.sight(version))
    }

    /// Whether `received` lists an entry under `held`: it is held for the member's agent.
    fn awaits(self, no: EntryNo) -> bool {
        let is_live = !self.index.entry(no).is_tombstone() && !self.index.is_withdrawn(no);
        is_live && self.as_gatekeeper().sight(no) == Sight::Held
    }

    /// The one entry that stands for a slot: in `published` if it is the member's own, and
    /// otherwise in `received`.
    fn claim(self, slot: SlotNo) -> Option<EntryNo> {
        match self.owns(slot) {
            true => Some(self.index.newest(slot)),
            false => self.arrival(slot).map(|arrival| arrival.claim),
        }
    }

    /// Whether the member's agent has the same claim in that slot.
    fn is_let_in(self, arrival: Arrival) -> bool {
        let slot = self.index.entry(arrival.claim).slot;
        !(self.is_human() && matches!(arrival.lane, Lane::Waiting { .. } | Lane::Told(_)))
            || self.as_gatekeeper().claim(slot) == Some(arrival.claim)
    }

    /// Whether another member's live version has a later one in its slot.
    fn is_superseded(self, no: EntryNo) -> bool {
        let (entry, at) = (self.index.entry(no), self.tick(self.index.home(no).subscription));
        !entry.is_tombstone()
            && !self.owns(entry.slot)
            && self.index.superseded_since(no, at).is_some()
    }

    /// Another member's claim: the newest version that has reached the reader, or its tombstone.
    fn arrival(self, slot: SlotNo) -> Option<Arrival> {
        let (index, at) = (self.index, self.tick(self.index.slot_key(slot).subscription));
        let (mut newest, mut told) = (None::<(Filing, Tick)>, None::<(Filing, Tick)>);
        let mut blocked = Vec::new();
        let mut weigh = |filing: Filing, until| {
            let sight = self.through(filing.lane, index.source(slot, filing.lane));
            let is_withdrawn = || index.tombstone_after(filing.entry, at).is_some();
            // One version may stand in several lanes. The choice among them must not depend on the
            // order in which they come, because `changes` finds its place by it.
            let rank = |(it, until): (Filing, Tick)| {
                (index.rank(it.entry), Reverse((it.since, it.lane.party(), until)))
            };
            let is_newer = |other| rank(other) < rank((filing, until));
            match (filing.lane, sight) {
                (Lane::Waiting { .. } | Lane::Admitted { .. }, Sight::Unseen) => {
                    blocked.extend([filing].into_iter().chain(index.oldest(slot, filing.lane)));
                }
                (_, Sight::Unseen) => {}
                (Lane::Told(_), _) if told.is_some_and(is_newer) => {}
                (Lane::Told(_), _) => told = Some((filing, until)),
                // A tombstone is never held from the human.
                (_, Sight::Held) if !(self.is_human() && is_withdrawn()) => {}
                _ if newest.is_none_or(is_newer) => newest = Some((filing, until)),
                _ => {}
            }
        };
        self.parties(slot).for_each(|party| index.candidates(slot, party, at, &mut weigh));
        // A revoke must not tell the reader of a post that their block kept from them.
        let is_untold = |(told, _): &(Filing, Tick)| {
            blocked.iter().any(|it| it.since <= at && index.is_older(it.entry, told.entry))
        };
        let (filing, until) = newest.or(told.filter(|it| !is_untold(it)))?;
        let last = index.tombstone_after(filing.entry, at).unwrap_or(filing);
        let since = last.since.max(filing.since);
        Some(Arrival { claim: last.entry, lane: filing.lane, since, until })
    }

    /// How a slot can reach the reader: through the tenant, and if it is in their subscription also
    /// through that or directly.
    fn parties(self, slot: SlotNo) -> impl Iterator<Item = Party> {
        let local = self.is_local(slot).then_some([Party::Subscription, self.party()]);
        [Party::Tenant].into_iter().chain(local.into_iter().flatten())
    }

    fn party(self) -> Party {
        Party::Member(self.member)
    }

    fn actor(self) -> AddressNo {
        self.index.names().actor(self.member, self.kind)
    }

    fn is_human(self) -> bool {
        self.kind == Kind::Person
    }

    fn is_mine(self, actor: AddressNo) -> bool {
        self.index.names().member(actor) == Some(self.member)
    }

    fn is_local(self, slot: SlotNo) -> bool {
        self.index.slot_key(slot).subscription == self.subscription
    }

    fn owns(self, slot: SlotNo) -> bool {
        self.is_local(slot) && self.is_mine(self.index.slot_key(slot).author)
    }

    fn tick(self, log: SubscriptionNo) -> Tick {
        self.moment.map_or(Tick::NOW, |moment| moment.get(&log).copied().unwrap_or_default())
    }

    fn own_tick(self) -> Tick {
        self.tick(self.subscription)
    }

    /// The view of a governor at work, from whom their own blocks must hide nothing.
    fn without_blocks(self) -> Self {
        Self { blocks: None, ..self }
    }
}
