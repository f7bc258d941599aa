//! One actor looking at the facts at one moment, and what each way shows them.

use super::{Way, WayKind};
use crate::{
    activity::Relation,
    identity::{Caller, Kind},
    reduce::{
        AddressNo, Admission, EntryNo, Facts, MemberNo, Moment, Party, Relations, Seq, SlotNo,
        SubscriptionNo,
    },
};

/// How far an entry has reached a member, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    /// It has reached the human, and waits for them to let it through to their agent.
    Held,
    Visible,
    Own,
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub facts: &'a Facts,
    pub subscription: SubscriptionNo,
    pub member: MemberNo,
    pub kind: Kind,
    pub moment: Moment<'a>,
    follows: Option<&'a Relations>,
    blocks: Option<&'a Relations>,
}

impl<'a> Reader<'a> {
    pub fn new(facts: &'a Facts, caller: &Caller) -> Self {
        let subscription = facts.names().find_subscription(caller.member.subscription.as_str());
        let member = facts.names().find_member(caller.member.account.as_str());
        Self::of(facts, subscription, member, caller.kind)
    }

    pub(super) fn of(
        facts: &'a Facts,
        subscription: SubscriptionNo,
        member: MemberNo,
        kind: Kind,
    ) -> Self {
        let moment = Moment::Now;
        let relations = facts.relations(subscription, member);
        Self { facts, subscription, member, kind, moment, follows: relations, blocks: relations }
    }

    /// The sight that a way gives of the versions that an author wrote in the subscription `home`.
    pub fn sight_by(self, way: Way, home: SubscriptionNo, author: AddressNo) -> Option<Sight> {
        if !self.is_from_unblocked_other(home, author, way.sender) {
            return None;
        }
        let is_followed = || way.sender == author && self.is_following(author);
        match way.kind {
            WayKind::Admitted => Some(Sight::Visible),
            WayKind::Waiting if self.facts.admission() == Admission::Off || is_followed() => {
                Some(Sight::Visible)
            }
            WayKind::Waiting | WayKind::Revoke => Some(Sight::Held),
            WayKind::Dismissed => None,
            // A post that names the reader comes only by the direct way, where it can be held.
            WayKind::Group { named } => {
                let is_named = home == self.subscription
                    && self.facts.names().list_names(named, self.party(), home);
                (!is_named).then_some(Sight::Visible)
            }
        }
    }

    /// Whether another member wrote it, and the reader blocks neither them nor its sender.
    pub fn is_from_unblocked_other(
        self,
        home: SubscriptionNo,
        author: AddressNo,
        sender: AddressNo,
    ) -> bool {
        let is_own = home == self.subscription && self.is_mine(author);
        !is_own && !self.has_blocked(author) && !self.has_blocked(sender)
    }

    pub fn has_blocked(self, actor: AddressNo) -> bool {
        self.blocks.is_some() && self.had_blocked(actor, self.moment.in_log(self.subscription))
    }

    /// Blocking a person blocks their agent too.
    pub(super) fn had_blocked(self, actor: AddressNo, at: Seq) -> bool {
        self.blocks.is_some_and(|blocks| {
            let actors = [actor, self.facts.names().person_behind(actor)];
            actors.into_iter().any(|it| blocks.stands(Relation::Block, it, at))
        })
    }

    fn is_following(self, actor: AddressNo) -> bool {
        let at = self.moment.in_log(self.subscription);
        self.follows.is_some_and(|it| it.stands(Relation::Follow, actor, at))
    }

    /// The parties through which a slot can reach the reader: the tenant and, if the slot is in the
    /// reader's subscription, also that subscription and the member.
    pub fn parties(self, slot: SlotNo) -> impl Iterator<Item = Party> {
        let count = if self.is_local(slot) { 3 } else { 1 };
        [Party::Tenant, Party::Subscription, self.party()].into_iter().take(count)
    }

    pub fn party(self) -> Party {
        Party::Member(self.member)
    }

    pub fn actor(self) -> AddressNo {
        self.facts.names().actor(self.member, self.kind)
    }

    pub fn is_human(self) -> bool {
        self.kind == Kind::Person
    }

    pub fn is_mine(self, actor: AddressNo) -> bool {
        self.facts.names().member(actor) == Some(self.member)
    }

    pub fn is_local(self, slot: SlotNo) -> bool {
        self.facts.slot_key(slot).subscription == self.subscription
    }

    pub fn owns(self, slot: SlotNo) -> bool {
        self.is_local(slot) && self.is_mine(self.facts.slot_key(slot).author)
    }

    /// The reader's moment, in the log of an entry's slot.
    pub fn seq_for(self, no: EntryNo) -> Seq {
        self.moment.in_log(self.facts.home(no).subscription)
    }

    pub(super) fn as_agent(self) -> Self {
        Self { kind: Kind::Agent, ..self }
    }

    pub fn at(self, moment: Moment<'a>) -> Self {
        Self { moment, ..self }
    }

    pub(super) fn without_blocks(self) -> Self {
        Self { blocks: None, ..self }
    }
}
