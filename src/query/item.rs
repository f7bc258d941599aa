//! An entry of a list: the visible part of its log line, plus its shares, reactions and status.

use std::{collections::HashSet, sync::Arc};

use super::{List, View};
use crate::{
    activity::{Action, Decision, ObjectKind, Reaction, Stance},
    identity::Kind,
    reduce::{AddressNo, EntryNo, Position, Seq, Span},
    visibility::{Shown, Sight, is_flagged, way_from},
};

/// A tombstone's audience is gathered from this many of the versions that the reader saw, newest
/// first. Looking at fewer can only show less.
const AUDIENCE_VERSIONS: usize = 64;

#[derive(Debug)]
pub struct Item {
    pub shown: Shown,
    pub position: Position,
    /// `kind` and `stamp_digits` let a reply describe an entry whose line is withheld.
    pub kind: ObjectKind,
    pub stamp_digits: u8,
    pub author: Arc<str>,
    pub form: Form,
}

/// The facts about an entry that are not in its line, by kind of list. Names are not sorted.
#[derive(Debug)]
pub enum Form {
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
    pub shared_to: Vec<Arc<str>>,
    /// Set on another member's tombstone: the only recipients that the reader may learn of.
    pub known_audience: Option<HashSet<Arc<str>>>,
    pub read_by: Vec<Arc<str>>,
    pub is_read: bool,
    pub is_withdrawn: bool,
    pub is_rejected: bool,
    /// Its author has a later version on that cell, or their human has.
    pub is_superseded: bool,
    /// On an own claim: the addresses that have only an earlier version.
    pub stale: Vec<Arc<str>>,
}

impl Claim {
    /// Whether the reader may learn that the claim went to an address.
    pub fn discloses(&self, address: &str) -> bool {
        self.known_audience.as_ref().is_none_or(|known| known.contains(address))
    }
}

impl Item {
    pub fn span(&self) -> Option<Span> {
        self.shown.span()
    }

    /// Roughly how many bytes the item takes to read and to show.
    pub fn weight(&self) -> usize {
        const WITHHELD_BYTES: usize = 256;
        let names = match &self.form {
            Form::Claim(claim) => {
                let known = claim.known_audience.as_ref().map_or(0, |it| it.len());
                claim.shared_to.len() + claim.read_by.len() + claim.stale.len() + known
            }
            Form::Held { shared_by: names } | Form::Flagged { flagged_by: names } => names.len(),
            Form::Pending { .. } => 0,
        };
        self.span().map_or(WITHHELD_BYTES, |span| span.len as usize) + names * self.author.len()
    }
}

impl View<'_> {
    pub(super) fn item(self, list: List, shown: Shown) -> Item {
        let facts = self.facts;
        let no = shown.entry();
        let reader = self.reader;
        let form = match list {
            List::Published | List::Claims(_) | List::OwnAndReceived => Form::Claim(Claim {
                is_superseded: self.is_superseded(shown),
                stale: if shown.sight() == Sight::Own { self.stale(no) } else { Vec::new() },
                ..self.describe(shown)
            }),
            List::History => Form::Claim(self.describe(shown)),
            List::Held => {
                let sharers = facts.sharers(no, reader.party(), Seq::NOW);
                let is_open = |sharer: &AddressNo| {
                    let way = way_from(facts, no, reader.party(), *sharer, Seq::NOW);
                    way.is_some_and(|way| self.sight_by(way, facts.entry(no).slot).is_some())
                };
                Form::Held { shared_by: self.texts(sharers.filter(is_open)) }
            }
            List::Pending => {
                let group = facts
                    .group_sent_to(no)
                    .map(|it| facts.names().addresses_of(it, reader.subscription)[0]);
                Form::Pending {
                    scope: group.map(|it| facts.names().text(it).clone()).unwrap_or_default(),
                    is_flagged: reader.is_human() && is_flagged(facts, no),
                }
            }
            List::Flagged(_) => Form::Flagged { flagged_by: self.texts(facts.open_flags(no)) },
        };
        let entry = facts.entry(no);
        let author = facts.names().text(facts.home(no).author).clone();
        Item {
            shown,
            position: entry.position(),
            kind: entry.kind,
            stamp_digits: entry.stamp_digits,
            author,
            form,
        }
    }

    /// Whether a later version has replaced the claim, or a human has corrected their agent's
    /// claim.
    pub(super) fn is_superseded(self, claim: Shown) -> bool {
        let no = claim.entry();
        let at = self.reader.seq_for(no);
        !self.facts.entry(no).is_tombstone()
            && (self.facts.superseded_since(no, at).is_some()
                || self.facts.is_corrected_by_human(no, at))
    }

    fn texts(self, addresses: impl Iterator<Item = AddressNo>) -> Vec<Arc<str>> {
        addresses.map(|address| self.facts.names().text(address).clone()).collect()
    }

    fn describe(self, shown: Shown) -> Claim {
        let facts = self.facts;
        let no = shown.entry();
        let is_own = shown.sight() == Sight::Own;
        let entry = facts.entry(no);
        let at = self.reader.seq_for(no);
        let to = facts.names().list(entry.addressed);
        let shared_to =
            facts.shares(no).map(|it| it.address).filter(|it| to.binary_search(it).is_err());
        let person = facts.names().actor(self.reader.member, Kind::Person);
        let own_read = facts.last_reaction(no, Reaction::Read, person);
        Claim {
            action: entry.action,
            evidence: facts.reactors(no, Reaction::Like).count(),
            shared_to: self.texts(shared_to),
            known_audience: (entry.is_tombstone() && !is_own).then(|| self.known_audience(no)),
            read_by: if is_own {
                self.texts(facts.reactors(no, Reaction::Read))
            } else {
                Vec::new()
            },
            is_read: !is_own && own_read.is_some_and(|(_, stance)| stance == Stance::Stands),
            is_withdrawn: facts.withdrawn_by(no, at).is_some(),
            is_rejected: is_own && facts.decision(no, at) == Some(Decision::Reject),
            is_superseded: false,
            stale: Vec::new(),
        }
    }

    /// The recipients that the versions before a tombstone showed this reader.
    fn known_audience(self, tombstone: EntryNo) -> HashSet<Arc<str>> {
        let facts = self.facts;
        let entry = self.facts.entry(tombstone);
        let mut lists = Vec::new();
        let mut known = HashSet::new();
        let candidates = self.possibly_seen(entry.slot, Some(&entry.position()));
        for version in candidates.filter(|it| self.seen(*it).is_some()).take(AUDIENCE_VERSIONS) {
            let to = facts.entry(version).addressed;
            if !lists.contains(&to) {
                lists.push(to);
                known.extend(self.texts(facts.names().list(to).iter().copied()));
            }
            known.extend(self.texts(facts.shares(version).map(|share| share.address)));
        }
        known
    }
}
