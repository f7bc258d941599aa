//! What a reader is told about an entry beside its line: who else has it, and what they did.

use std::{collections::HashSet, sync::Arc};

use itertools::Itertools;

use super::{Reader, Shown, Sight, is_flagged, seen, way_from};
use crate::{
    activity::{Action, Decision, Reaction, Stance},
    identity::Kind,
    reach::Licensed,
    reduce::{AddressNo, EntryNo, Seq},
};

/// A tombstone's audience is gathered from this many of the versions that the reader saw, newest
/// first. Looking at fewer can only show less.
const AUDIENCE_VERSIONS: usize = 64;

/// The details of an entry, which depend on the list that it is in. Names are not sorted.
#[derive(Debug)]
pub enum About {
    Claim(Claim),
    Held { shared_by: Vec<Arc<str>> },
    Pending { scope: Arc<str>, is_flagged: bool },
    Flagged { flagged_by: Vec<Arc<str>> },
}

#[derive(Debug)]
pub struct Claim {
    pub action: Action,
    pub evidence: usize,
    /// Where it was shared, beyond its own `to`.
    shared_to: Vec<Arc<str>>,
    /// Set on another member's tombstone: the only recipients that the reader may learn of.
    known_audience: Option<HashSet<Arc<str>>>,
    pub read_by: Vec<Arc<str>>,
    pub is_read: bool,
    pub is_withdrawn: bool,
    pub is_rejected: bool,
    pub is_superseded: bool,
    /// The addresses that have only an earlier version.
    pub stale: Vec<Arc<str>>,
}

impl About {
    /// Names only the sharers whom the reader has neither blocked nor dismissed.
    pub fn held(reader: Reader, shown: Shown) -> Self {
        let facts = reader.facts;
        let home = facts.home(shown.entry);
        let is_open = |sharer: &AddressNo| {
            let way = way_from(facts, shown.entry, reader.party(), *sharer, Seq::NOW);
            way.is_some_and(|way| reader.sight_by(way, home.subscription, home.author).is_some())
        };
        let sharers = facts.sharers(shown.entry, reader.party(), Seq::NOW);
        Self::Held { shared_by: facts.names().texts(sharers.filter(is_open)) }
    }

    /// Only a human learns that the post is flagged.
    pub fn pending(reader: Reader, shown: Shown) -> Self {
        let names = reader.facts.names();
        let group = reader.facts.group_sent_to(shown.entry);
        let scope = group.map(|it| names.text(names.addresses_of(it, reader.subscription)[0]));
        Self::Pending {
            scope: scope.cloned().unwrap_or_default(),
            is_flagged: reader.is_human() && is_flagged(reader.facts, shown.entry),
        }
    }

    /// Only a governor learns who flagged the post.
    pub fn flagged(reader: Reader, shown: Shown, _: Licensed) -> Self {
        let flaggers = reader.facts.open_flags(shown.entry);
        Self::Flagged { flagged_by: reader.facts.names().texts(flaggers) }
    }

    /// How many names it holds.
    pub fn name_count(&self) -> usize {
        match self {
            Self::Claim(claim) => {
                let known = claim.known_audience.as_ref().map_or(0, HashSet::len);
                claim.shared_to.len() + claim.read_by.len() + claim.stale.len() + known
            }
            Self::Held { shared_by: names } | Self::Flagged { flagged_by: names } => names.len(),
            Self::Pending { .. } => 0,
        }
    }
}

impl Claim {
    /// Only the author learns who has read a post, or that it was rejected. `earlier` proposes the
    /// versions before a tombstone, newest first.
    pub fn new<I>(reader: Reader, shown: Shown, earlier: impl FnOnce() -> I) -> Self
    where
        I: Iterator<Item = EntryNo>,
    {
        let facts = reader.facts;
        let names = facts.names();
        let no = shown.entry;
        let entry = facts.entry(no);
        let at = reader.seq_for(no);
        let is_own = shown.sight == Sight::Own;
        let is_beyond_to = |it: &AddressNo| names.list(entry.addressed).binary_search(it).is_err();
        let own_read =
            facts.last_reaction(no, Reaction::Read, names.actor(reader.member, Kind::Person));
        let read_by = is_own.then(|| names.texts(facts.reactors(no, Reaction::Read)));
        Self {
            action: entry.action,
            evidence: facts.reactors(no, Reaction::Like).count(),
            shared_to: names.texts(facts.shares(no).map(|it| it.address).filter(is_beyond_to)),
            known_audience: (entry.is_tombstone() && !is_own)
                .then(|| known_audience(reader, earlier())),
            read_by: read_by.unwrap_or_default(),
            is_read: !is_own && own_read.is_some_and(|(_, stance)| stance == Stance::Stands),
            is_withdrawn: facts.withdrawn_by(no, at).is_some(),
            is_rejected: is_own && facts.decision(no, at) == Some(Decision::Reject),
            is_superseded: false,
            stale: Vec::new(),
        }
    }

    /// Adds what every list but `history` says of corrections. Any reader learns that there is a
    /// later version, and only the author learns whom their own has left `stale`.
    pub fn with_corrections(
        self,
        reader: Reader,
        shown: Shown,
        stale: impl FnOnce() -> Vec<Arc<str>>,
    ) -> Self {
        let stale = if shown.sight == Sight::Own { stale() } else { Vec::new() };
        Self { is_superseded: is_superseded(reader, shown), stale, ..self }
    }

    /// The recipients that the reader may learn of: first those in `to`, which comes from the
    /// entry's line, and then the sorted targets of its shares.
    pub fn audience(&self, mut to: Vec<String>) -> Vec<String> {
        to.extend(self.shared_to.iter().sorted_unstable().dedup().map(|it| it.to_string()));
        to.retain(|it| self.known_audience.as_ref().is_none_or(|known| known.contains(&**it)));
        to
    }

    #[cfg(test)]
    pub fn shared_to_and_known(&self) -> (&[Arc<str>], Option<&HashSet<Arc<str>>>) {
        (&self.shared_to, self.known_audience.as_ref())
    }
}

/// Whether a later version has replaced the claim, or a human has corrected their agent's claim.
pub fn is_superseded(reader: Reader, claim: Shown) -> bool {
    let facts = reader.facts;
    let at = reader.seq_for(claim.entry);
    !facts.entry(claim.entry).is_tombstone()
        && (facts.superseded_since(claim.entry, at).is_some()
            || facts.is_corrected_by_human(claim.entry, at))
}

/// The recipients of those `versions` that the reader sees. A tombstone is addressed to everybody
/// whom any version reached, and must not reveal the recipients of the others.
fn known_audience(reader: Reader, versions: impl Iterator<Item = EntryNo>) -> HashSet<Arc<str>> {
    let facts = reader.facts;
    let names = facts.names();
    let versions = versions.filter(|it| seen(reader, *it).is_some()).take(AUDIENCE_VERSIONS);
    let versions = versions.collect_vec();
    let lists = versions.iter().map(|it| facts.entry(*it).addressed).unique();
    let addressed = lists.flat_map(|list| names.list(list)).copied();
    let shared = versions.iter().flat_map(|it| facts.shares(*it)).map(|share| share.address);
    addressed.chain(shared).map(|address| names.text(address).clone()).collect()
}
