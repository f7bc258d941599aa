//! The ways by which a version travels. They are the same whoever asks.

use crate::{
    activity::Decision,
    identity::Kind,
    reduce::{AddressNo, EntryNo, Facts, ListNo, MemberNo, Party, Seq},
};

/// How a version reaches one party from one sender. The sender is its author or a sharer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Way {
    pub to: Party,
    pub sender: AddressNo,
    pub kind: WayKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WayKind {
    /// To a member who has neither let it in nor dismissed it.
    Waiting,
    Admitted,
    Dismissed,
    /// To a group. `named` is the version's own `to` and `cc`.
    Group {
        named: ListNo,
    },
    /// The way of a tombstone, to a member whom its `to` names.
    Revoke,
}

/// Who has sent a version to a party: its author, if its `to` names them, and its sharers.
pub fn senders(
    facts: &Facts,
    version: EntryNo,
    to: Party,
    at: Seq,
) -> impl Iterator<Item = AddressNo> {
    let author = facts.is_addressed(version, to).then(|| facts.home(version).author);
    author.into_iter().chain(facts.sharers(version, to, at))
}

pub fn ways(facts: &Facts, version: EntryNo, to: Party, at: Seq) -> impl Iterator<Item = Way> {
    // A Reject closes every way to a group, so its sharers need not be looked at.
    let is_closed =
        !matches!(to, Party::Member(_)) && facts.decision(version, at) == Some(Decision::Reject);
    let senders = (!is_closed).then(|| senders(facts, version, to, at)).into_iter().flatten();
    senders.filter_map(move |sender| way_from(facts, version, to, sender, at))
}

/// Whether a version is unwithdrawn and has a way to a party, whatever the party has made of it.
pub fn reaches(facts: &Facts, version: EntryNo, to: Party, at: Seq) -> bool {
    facts.entry(version).since <= at
        && facts.is_live(version, at)
        && ways(facts, version, to, at).next().is_some()
}

pub fn way_from(
    facts: &Facts,
    version: EntryNo,
    to: Party,
    sender: AddressNo,
    at: Seq,
) -> Option<Way> {
    let author = facts.home(version).author;
    let is_addressed = sender == author && facts.is_addressed(version, to);
    let is_shared = || facts.has_shared(version, to, sender, at);
    let kind = match to {
        Party::Subscription | Party::Tenant => {
            let is_open = match facts.decision(version, at) {
                Some(Decision::Accept) => is_addressed || is_shared(),
                Some(Decision::Reject) => false,
                None => is_shared(),
            };
            is_open.then_some(WayKind::Group { named: facts.entry(version).addressed })?
        }
        Party::Member(member) if facts.names().member(author) == Some(member) => return None,
        Party::Member(_) if !is_addressed && !is_shared() => return None,
        Party::Member(member) if facts.is_admitted(version, member, at) => WayKind::Admitted,
        Party::Member(member) if is_dismissed(facts, version, member, sender, at) => {
            WayKind::Dismissed
        }
        Party::Member(member) if facts.has_receipt(version, member, at) => WayKind::Admitted,
        Party::Member(_) => WayKind::Waiting,
    };
    Some(Way { to, sender, kind })
}

/// A dismissal turns away the members who were sending the version at the time, for good. A later
/// share by anybody else arrives.
fn is_dismissed(
    facts: &Facts,
    version: EntryNo,
    member: MemberNo,
    sender: AddressNo,
    at: Seq,
) -> bool {
    let names = facts.names();
    let to = Party::Member(member);
    facts.dismissals(version, member, at).any(|then| {
        let actors = names
            .member(sender)
            .map(|it| [Kind::Person, Kind::Agent].map(|kind| names.actor(it, kind)));
        actors.unwrap_or([sender; 2]).into_iter().any(|actor| {
            actor == facts.home(version).author && facts.is_addressed(version, to)
                || facts.has_shared(version, to, actor, then)
        })
    })
}

/// Whether a version is addressed to a group, and undecided.
pub fn is_pending(facts: &Facts, version: EntryNo, at: Seq) -> bool {
    facts.decision(version, at).is_none() && facts.first_group(version).is_some()
}

/// Whether a version reaches a group now, and has a Flag that no decision has settled.
pub fn is_flagged(facts: &Facts, version: EntryNo) -> bool {
    facts.open_flags(version).next().is_some()
        && Party::GROUPS
            .into_iter()
            .any(|group| ways(facts, version, group, Seq::NOW).next().is_some())
}
