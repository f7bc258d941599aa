//! Which of a slot's versions somebody still needs.

use hashbrown::HashSet;
use itertools::Itertools;

use super::{Purpose, Reader, Sight, decide, is_pending};
use crate::{
    identity::Kind,
    reduce::{EntryNo, Facts, MemberNo, Seq, SlotNo, SubscriptionNo},
};

/// The versions that are somebody's claim, or that wait for somebody who has no later one.
/// `blockers` are those of [`Facts::blockers`].
pub fn needed_versions(
    facts: &Facts,
    slot: SlotNo,
    blockers: &[(SubscriptionNo, MemberNo)],
) -> HashSet<EntryNo> {
    let names = facts.names();
    let home = facts.slot_key(slot).subscription;
    // Members who are not named and block nobody all see the same, so a stranger stands for them.
    let stranger = names.find_member("");
    let strangers = [(home, stranger), (names.find_subscription(""), stranger)];
    let named = facts.reached(slot).filter_map(|it| Some((home, names.member(it)?)));
    let is_shared = facts.addresses_shared_to(slot).next().is_some();
    let members =
        named.chain(blockers.iter().copied().filter(|_| is_shared)).chain(strangers).unique();

    let mut needed: HashSet<_> = facts.versions(slot, None).take(1).collect();
    // A human's claim is their agent's, or a later version that waits for the agent.
    let agents =
        members.map(|(subscription, member)| Reader::of(facts, subscription, member, Kind::Agent));
    // Undoing a block must bring back what it hid.
    for reader in agents.flat_map(|it| [it, it.without_blocks()]) {
        for version in facts.versions(slot, None).take_while(|it| facts.is_live(*it, Seq::NOW)) {
            let sight = decide(reader, Purpose::Reading, version).map(|it| it.sight());
            let awaits_decision = is_pending(facts, version, Seq::NOW)
                && reader.parties(slot).any(|party| facts.is_addressed(version, party));
            if sight.is_some() || awaits_decision {
                needed.insert(version);
            }
            if sight > Some(Sight::Held) {
                break;
            }
        }
    }
    needed
}
