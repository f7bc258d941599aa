//! Who sees what: the section of that name in `.specs/rules.md`, as code.
//!
//! [`decide`] is the rule. It looks only at the log's facts, and nothing outside this module can
//! make the [`Shown`] from which a reply gets its text. The index only proposes entries to decide
//! on, so a fault there can omit an entry but cannot show one.

mod about;
mod claim;
mod needed;
mod reader;
mod ways;

pub use about::{About, Claim, is_superseded};
pub use claim::{claim, in_history, is_let_in};
pub use needed::needed_versions;
pub use reader::{Reader, Sight};
pub use ways::{Way, WayKind, is_flagged, is_pending, reaches, senders, way_from, ways};

use crate::{
    reach::Licensed,
    reduce::{EntryNo, Span},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Reading,
    Governing(Queue),
    /// A member corrects or revokes their own post, which may be in another of their subscriptions.
    Amending,
    /// The operator asks whether any read would give the reader this text.
    Inspecting,
}

/// What awaits a governor's decision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Queue {
    Pending,
    Flagged(Licensed),
}

/// Proof that a reader may be shown an entry, and how much of it.
#[derive(Clone, Copy, Debug)]
pub struct Shown {
    entry: EntryNo,
    /// The entry itself or, for a tombstone, the withdrawn version through which the reader sees
    /// it.
    through: EntryNo,
    sight: Sight,
    text: Text,
}

/// How much of an entry's line the reader may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Text {
    Whole(Span),
    /// Only the object's type and cell, and perhaps its id. A tombstone that spells another cell
    /// than its slot's takes it from `cell_from`.
    Label {
        span: Span,
        cell_from: Option<Span>,
        has_id: bool,
    },
    /// Nothing that the sender typed, and so no line to take it from.
    Withheld,
}

/// What the reader may be shown of an entry, at the reader's moment.
pub fn decide(reader: Reader, purpose: Purpose, no: EntryNo) -> Option<Shown> {
    let facts = reader.facts;
    let entry = facts.entry(no);
    let at = reader.seq_for(no);
    let is_live = facts.is_live(no, at);
    let sight = match purpose {
        _ if entry.since > at => None,
        Purpose::Amending => reader.is_mine(facts.home(no).author).then_some(Sight::Own),
        // Nothing is left of a replaced version that was erased.
        _ if is_live && facts.is_erased(no) => None,
        // A damaged line may have taken it back.
        _ if is_live && facts.is_in_doubt(no) && !reader.owns(entry.slot) => None,
        Purpose::Reading => sight(reader, no),
        Purpose::Governing(Queue::Pending) => sight_in_pending(reader, no),
        Purpose::Governing(Queue::Flagged(_)) => sight_in_flagged(reader, no),
        Purpose::Inspecting => {
            sight(reader, no).max(sight_in_pending(reader, no)).max(sight_in_flagged(reader, no))
        }
    }?;
    let text = match sight {
        Sight::Held if !reader.is_human() => is_live.then_some(Text::Withheld)?,
        Sight::Own if !entry.is_tombstone() => Text::Whole(entry.span),
        _ if is_live => Text::Whole(entry.span),
        _ => label(reader, no),
    };
    Some(Shown { entry: no, through: no, sight, text })
}

/// The version, if the reader sees it. An agent does not see a held version.
pub fn seen(reader: Reader, version: EntryNo) -> Option<Shown> {
    decide(reader, Purpose::Reading, version).filter(|it| it.is_seen())
}

/// The version, if `received` lists it under `held`.
pub fn held(reader: Reader, version: EntryNo) -> Option<Shown> {
    if !reader.facts.is_live(version, reader.seq_for(version)) {
        return None;
    }
    decide(reader, Purpose::Reading, version).filter(|it| it.sight == Sight::Held)
}

/// Only the live versions of the reader's own subscription are in its governors' queues.
fn may_be_queued(reader: Reader, no: EntryNo) -> bool {
    reader.facts.is_live(no, reader.seq_for(no)) && reader.is_local(reader.facts.entry(no).slot)
}

fn sight_in_pending(reader: Reader, no: EntryNo) -> Option<Sight> {
    let facts = reader.facts;
    if !may_be_queued(reader, no) {
        None
    } else if is_pending(facts, no, reader.seq_for(no))
        && !reader.has_blocked(facts.home(no).author)
    {
        Some(Sight::Held)
    } else if reader.is_human() && is_flagged(facts, no) {
        // Any human may ask for `pending`, so a Flag lists only a post that they see anyway.
        sight(reader, no)
    } else {
        None
    }
}

/// A governor's own blocks must hide no Flag from them.
fn sight_in_flagged(reader: Reader, no: EntryNo) -> Option<Sight> {
    if !may_be_queued(reader, no) || !is_flagged(reader.facts, no) {
        return None;
    }
    sight(reader.without_blocks(), no).filter(|it| reader.is_human() || *it != Sight::Held)
}

/// The best sight that any of an entry's ways gives. So a share can only add to what is seen.
fn sight(reader: Reader, no: EntryNo) -> Option<Sight> {
    let facts = reader.facts;
    let slot = facts.entry(no).slot;
    if reader.owns(slot) {
        return Some(Sight::Own);
    } else if facts.entry(no).is_tombstone() {
        return is_told_of_revoke(reader, no).then_some(Sight::Held);
    }
    let home = facts.slot_key(slot);
    let at = reader.seq_for(no);
    let mut best = None;
    for party in reader.parties(slot).filter(|party| facts.may_be_sent(no, *party)) {
        for way in ways(facts, no, party, at) {
            best = best.max(reader.sight_by(way, home.subscription, home.author));
            if best == Some(Sight::Visible) {
                return best;
            }
        }
    }
    best
}

/// A Delete that names a member tells them of the revoke, even if none of its versions reaches them
/// any more. It does not if they dismissed an earlier version. Nor does it if every share to them
/// came from somebody whom they blocked when that share ended, or at the revoke.
fn is_told_of_revoke(reader: Reader, tombstone: EntryNo) -> bool {
    let facts = reader.facts;
    let slot = facts.entry(tombstone).slot;
    let at = reader.seq_for(tombstone);
    let member = reader.member;
    let party = reader.party();
    let is_earlier = |version: &EntryNo| facts.is_older(*version, tombstone);
    let mut dismissed = facts.dismissed_in(slot, member, at).filter(is_earlier);
    let addresses = facts.names().addresses_of(party, reader.subscription);
    let shared =
        addresses.into_iter().flat_map(|it| facts.posts_shared_to(slot, it)).filter(is_earlier);
    let shares = shared.flat_map(|post| facts.shares_to(post, party));
    let mut ends = shares
        .flat_map(|(share, periods)| periods.ends(at).map(move |end| (share.by, end)))
        .peekable();
    let was_open = |(sharer, end)| {
        !reader.had_blocked(sharer, end)
            && !reader.had_blocked(sharer, facts.entry(tombstone).since)
    };
    reader.is_local(slot)
        && facts.is_addressed(tombstone, party)
        && !reader.has_blocked(facts.home(tombstone).author)
        && dismissed.all(|version| facts.is_admitted(version, member, at))
        && (ends.peek().is_none() || ends.any(was_open))
}

/// The text that is shown of a tombstone, or of another member's withdrawn version.
fn label(reader: Reader, no: EntryNo) -> Text {
    let facts = reader.facts;
    let entry = facts.entry(no);
    let named = facts.entry(entry.object);
    // A sender can put a message in an id of their own choosing, so an agent must have seen its
    // post.
    let has_id = !entry.is_tombstone()
        || entry.has_minted_id
        || reader.is_human()
        || reader.owns(entry.slot)
        || !named.is_tombstone() && seen(reader, entry.object).is_some();
    Text::Label {
        span: entry.span,
        cell_from: (!entry.names_its_cell).then_some(named.span),
        has_id,
    }
}

impl Shown {
    pub fn entry(self) -> EntryNo {
        self.entry
    }

    pub fn through(self) -> EntryNo {
        self.through
    }

    pub fn sight(self) -> Sight {
        self.sight
    }

    pub fn text(self) -> Text {
        self.text
    }

    /// An agent is told that a post is held, but does not see it.
    pub fn is_seen(self) -> bool {
        self.text != Text::Withheld
    }

    pub fn span(self) -> Option<Span> {
        match self.text {
            Text::Whole(span) | Text::Label { span, .. } => Some(span),
            Text::Withheld => None,
        }
    }

    /// Its line, if the reader may have all of it.
    pub fn whole_line(self) -> Option<Span> {
        if let Text::Whole(span) = self.text { Some(span) } else { None }
    }

    /// Whoever sees a withdrawn version also sees the tombstone that withdrew it.
    fn or_its_tombstone(self, reader: Reader) -> Self {
        match reader.facts.withdrawn_by(self.entry, reader.seq_for(self.entry)) {
            Some(tombstone) => Self { entry: tombstone, text: label(reader, tombstone), ..self },
            None => self,
        }
    }
}
