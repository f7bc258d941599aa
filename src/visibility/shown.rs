//! One entry as a reader is shown it.

use std::{collections::HashSet, sync::Arc};

use super::{Sight, View};
use crate::{
    activity::{Action, Decision, ObjectKind, Reaction, Stance},
    identity::Kind,
    reduce::{AddressNo, EntryNo, Filing, Position, Span},
};

/// A tombstone's audience is gathered from this many of the versions that the reader saw, newest
/// first. Looking at fewer can only show less.
const AUDIENCE_VERSIONS: usize = 64;

#[derive(Debug)]
pub struct Shown {
    pub position: Position,
    pub author: Arc<str>,
    pub form: Form,
    pub text: Text,
}

/// How much of an entry's line the reader may have.
#[derive(Debug)]
pub enum Text {
    Whole(Span),
    /// Only the object's id, type and cell. A tombstone that spells another cell than its slot's
    /// takes it from `cell_from`.
    Label {
        span: Span,
        cell_from: Option<Span>,
        id: ObjectId,
    },
    /// Nothing that the sender typed, and so no line to take it from.
    Withheld {
        kind: ObjectKind,
        published: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ObjectId {
    Shown,
    /// The sender chose the id, and this agent was never allowed to see the post.
    Withheld,
}

/// The list that an entry is in, with all that its line does not say. Names are not sorted.
#[derive(Debug)]
pub enum Form {
    Claim(Claim),
    Held { shared_by: Vec<Arc<str>> },
    Pending { scope: Arc<str> },
    Flagged { flagged_by: Vec<Arc<str>> },
}

#[derive(Debug)]
pub struct Claim {
    pub action: Action,
    pub evidence: usize,
    /// Where it was shared, beyond its own `to`.
    pub shared_to: Vec<Arc<str>>,
    /// If this is set, the reader may learn of no other recipient.
    pub known_audience: Option<HashSet<Arc<str>>>,
    pub read_by: Vec<Arc<str>>,
    pub is_read: bool,
    pub is_withdrawn: bool,
    pub is_rejected: bool,
    /// On another member's claim: they have written a later version.
    pub is_superseded: bool,
    /// On an own claim: the addresses that have only an earlier version.
    pub stale: Vec<Arc<str>>,
}

impl Shown {
    pub fn span(&self) -> Option<Span> {
        match self.text {
            Text::Whole(span) | Text::Label { span, .. } => Some(span),
            Text::Withheld { .. } => None,
        }
    }

    /// About how many bytes it takes to read and to show.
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
    fn texts(self, addresses: impl Iterator<Item = AddressNo>) -> Vec<Arc<str>> {
        addresses.map(|address| self.index.names().text(address).clone()).collect()
    }

    fn show(self, no: EntryNo, form: Form, text: Text) -> Shown {
        let author = self.index.names().text(self.index.home(no).author).clone();
        Shown { position: self.index.entry(no).position(), author, form, text }
    }

    /// What waits for a human's word reaches their agent with nothing that the sender typed.
    fn waiting_text(self, no: EntryNo) -> Text {
        let entry = self.index.entry(no);
        if self.is_human() {
            return Text::Whole(entry.span);
        }
        Text::Withheld { kind: entry.kind, published: entry.stamp.spelled(entry.stamp_digits) }
    }

    pub(super) fn show_held(self, no: EntryNo) -> Shown {
        let sharers = self.index.sharers(no, self.party()).filter(|it| !self.has_blocked(*it));
        self.show(no, Form::Held { shared_by: self.texts(sharers) }, self.waiting_text(no))
    }

    pub(super) fn show_pending(self, no: EntryNo) -> Option<Shown> {
        let names = self.index.names();
        let [group, _] = names.addresses_of(self.index.first_group(no)?, self.subscription);
        Some(self.show(
            no,
            Form::Pending { scope: names.text(group).clone() },
            self.waiting_text(no),
        ))
    }

    pub(super) fn show_flagged(self, no: EntryNo) -> Shown {
        let flagged_by = self.texts(self.index.open_flags(no));
        self.show(no, Form::Flagged { flagged_by }, Text::Whole(self.index.entry(no).span))
    }

    /// An entry that is its slot's claim, with what is said of corrections.
    pub(super) fn show_current(self, no: EntryNo) -> Shown {
        let mut shown = self.show_claim(no);
        if let Form::Claim(claim) = &mut shown.form {
            claim.is_superseded = self.is_superseded(no);
            if self.owns(self.index.entry(no).slot) {
                claim.stale = self.stale(no);
            }
        }
        shown
    }

    pub(super) fn show_claim(self, no: EntryNo) -> Shown {
        let (index, entry) = (self.index, self.index.entry(no));
        let (is_own, span) = (self.owns(entry.slot), entry.span);
        let at = self.tick(index.home(no).subscription);
        let is_withdrawn = index.tombstone_after(no, at).is_some();
        let to = index.names().list(entry.addressed);
        let shared_to =
            index.shares(no).map(|share| share.2).filter(|it| to.binary_search(it).is_err());
        let person = index.names().actor(self.member, Kind::Person);
        let own_read = index.last_reaction(no, Reaction::Read, person);
        let claim = Claim {
            action: entry.action,
            evidence: index.reactors(no, Reaction::Like).count(),
            shared_to: self.texts(shared_to),
            known_audience: (entry.is_tombstone() && !is_own).then(|| self.known_audience(no)),
            read_by: if is_own {
                self.texts(index.reactors(no, Reaction::Read))
            } else {
                Vec::new()
            },
            is_read: !is_own && own_read.is_some_and(|(_, stance)| stance == Stance::Stands),
            is_withdrawn,
            is_rejected: is_own && entry.decision == Some(Decision::Reject),
            is_superseded: false,
            stale: Vec::new(),
        };
        let text = if entry.is_tombstone() || is_withdrawn && !is_own {
            let cell_from = (!entry.names_its_cell).then(|| index.entry(entry.object).span);
            Text::Label { span, cell_from, id: self.object_id(no) }
        } else {
            Text::Whole(span)
        };
        self.show(no, Form::Claim(claim), text)
    }

    pub(super) fn object_id(self, no: EntryNo) -> ObjectId {
        let entry = self.index.entry(no);
        let names_seen_post =
            || !self.index.entry(entry.object).is_tombstone() && self.was_visible(entry.object);
        if !entry.is_tombstone()
            || entry.has_minted_id
            || self.is_human()
            || self.owns(entry.slot)
            || names_seen_post()
        {
            ObjectId::Shown
        } else {
            ObjectId::Withheld
        }
    }

    /// Whether a version is visible at this view's moment.
    fn was_visible(self, version: EntryNo) -> bool {
        let (index, slot) = (self.index, self.index.entry(version).slot);
        let (at, mut is_visible) = (self.tick(index.home(version).subscription), false);
        for party in self.parties(slot) {
            index.candidates(slot, party, at, |Filing { lane, entry, .. }, _| {
                let has_it = entry == version
                    || index.filing(lane, version).is_some_and(|it| it.since <= at);
                is_visible |=
                    has_it && self.through(lane, index.source(slot, lane)) == Sight::Visible;
            });
        }
        is_visible
    }

    /// The recipients that the versions before a tombstone showed this reader.
    fn known_audience(self, tombstone: EntryNo) -> HashSet<Arc<str>> {
        let (index, entry) = (self.index, self.index.entry(tombstone));
        let (mut lists, mut known) = (Vec::new(), HashSet::new());
        for version in
            self.seen_versions(entry.slot, Some(&entry.position())).take(AUDIENCE_VERSIONS)
        {
            let to = index.entry(version).addressed;
            if !lists.contains(&to) {
                lists.push(to);
                known.extend(self.texts(index.names().list(to).iter().copied()));
            }
            known.extend(self.texts(index.shares(version).map(|share| share.2)));
        }
        known
    }
}
