//! What a reader can search: their live claims, own and received.

use super::{Filter, List, Picked, Shown, View, lists::ClaimCache};
use crate::reduce::{EntryNo, Party, Position, Span, Tick};

/// How many proposals one step looks at. It takes a millisecond or two.
const STEP: usize = 8192;

/// A live claim, whose whole text the reader may have.
#[derive(Clone, Copy, Debug)]
pub struct Remembered {
    pub entry: EntryNo,
    pub span: Span,
}

/// While this stays the same, so do a reader's live claims.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edition {
    records: usize,
    own_changes: u32,
    relations: Option<Tick>,
}

impl View<'_> {
    pub fn edition(self) -> Edition {
        let index = self.index;
        let own = [self.party(), Party::Subscription].map(|party| (self.subscription, party));
        let tenant = index.moment(self.subscription).into_keys().map(|log| (log, Party::Tenant));
        Edition {
            records: tenant.chain(own).map(|(log, party)| index.trail(log, party).len()).sum(),
            own_changes: index.own_changes(self.subscription, self.member),
            relations: self.follows.and_then(|it| it.last_change(Tick::NOW)),
        }
    }

    /// One bounded step through the reader's live claims, newest first.
    pub fn remembered(self, cursor: Option<&Position>) -> Picked<Remembered> {
        let (index, everything, mut claims) =
            (self.index, Filter::default(), ClaimCache::default());
        let proposed = self.proposed(List::OwnAndReceived, &everything, cursor);
        let mut entries = Vec::new();
        for (count, no) in proposed.enumerate() {
            let entry = index.entry(no);
            if !entry.is_tombstone() && claims.of(self, entry.slot) == Some(no) {
                entries.push(Remembered { entry: no, span: entry.span });
            }
            if count == STEP {
                return Picked { entries, resume: Some(entry.position()) };
            }
        }
        Picked { entries, resume: None }
    }

    /// The claim, and how many other live ones the reader has on its cell. `None` if it has
    /// stopped being their claim since it was found.
    pub fn recall(self, found: Remembered) -> Option<(Shown, usize)> {
        let (index, slot) = (self.index, self.index.entry(found.entry).slot);
        let on_cell = index.slots_on(index.normal_cell(slot)).filter(|other| *other != slot);
        let others =
            on_cell.filter_map(|it| self.claim(it)).filter(|no| !index.entry(*no).is_tombstone());
        (self.claim(slot) == Some(found.entry))
            .then(|| (self.show_current(found.entry), others.count()))
    }
}
