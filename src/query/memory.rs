//! What a reader can search: their live claims, own and received.

use super::{Batch, Filter, Item, List, View, lists::ClaimCache};
use crate::{
    index::Feed,
    limits::STEP_ENTRIES,
    reduce::{EntryNo, Party, Position, Seq, Span},
    visibility::Text,
};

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
    relations: Option<Seq>,
}

impl View<'_> {
    pub fn log_bytes(self) -> u64 {
        self.facts.log_bytes()
    }

    pub fn edition(self) -> Edition {
        let (changes, reader) = (&self.candidates.changes, self.reader);
        let own = [reader.party(), Party::Subscription].map(|party| (reader.subscription, party));
        let tenant = changes
            .lengths(self.facts, reader.subscription)
            .into_keys()
            .map(|log| (log, Party::Tenant));
        Edition {
            records: tenant.chain(own).map(|(log, party)| changes.of(log, party).len()).sum(),
            own_changes: changes.own_changes(Feed::Own(reader.subscription, reader.member)),
            relations: self.relations().and_then(|it| it.last_change(Seq::NOW)),
        }
    }

    /// One bounded step through the reader's live claims, newest first.
    pub fn remembered(self, cursor: Option<&Position>) -> Batch<Remembered> {
        let (everything, mut claims, mut entries) =
            (Filter::default(), ClaimCache::default(), Vec::new());
        for (count, entry) in
            self.candidates_for(List::OwnAndReceived, &everything, cursor).enumerate()
        {
            if let Some(Text::Whole(span)) =
                self.listed(List::OwnAndReceived, entry, &mut claims).map(|it| it.text())
            {
                entries.push(Remembered { entry, span });
            }
            if count == STEP_ENTRIES {
                return Batch { entries, resume: Some(self.facts.entry(entry).position()) };
            }
        }
        Batch { entries, resume: None }
    }

    /// The claim, and how many other live ones the reader has on its cell. `None` if it has
    /// stopped being their claim since it was found.
    pub fn recall(self, found: Remembered) -> Option<(Item, usize)> {
        let (facts, slot) = (self.facts, self.facts.entry(found.entry).slot);
        let claim = self.claim(slot).filter(|it| it.entry() == found.entry)?;
        let on_cell = facts.slots_on(facts.normal_cell(slot)).filter(|other| *other != slot);
        let others = on_cell
            .filter_map(|it| self.claim(it))
            .filter(|it| !facts.entry(it.entry()).is_tombstone());
        Some((self.item(List::OwnAndReceived, claim), others.count()))
    }
}
