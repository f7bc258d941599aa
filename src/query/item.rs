//! An entry of a list: the visible part of its log line, plus its shares, reactions and status.

use std::sync::Arc;

use crate::{
    activity::ObjectKind,
    reduce::{Facts, Position, Span},
    visibility::{About, Shown},
};

#[derive(Debug)]
pub struct Item {
    pub shown: Shown,
    pub position: Position,
    /// `kind` and `stamp_digits` let a reply describe an entry whose line is withheld.
    pub kind: ObjectKind,
    pub stamp_digits: u8,
    pub author: Arc<str>,
    pub about: About,
}

impl Item {
    pub(super) fn new(facts: &Facts, shown: Shown, about: About) -> Self {
        let entry = facts.entry(shown.entry());
        Self {
            shown,
            position: entry.position(),
            kind: entry.kind,
            stamp_digits: entry.stamp_digits,
            author: facts.names().text(facts.home(shown.entry()).author).clone(),
            about,
        }
    }

    pub fn span(&self) -> Option<Span> {
        self.shown.span()
    }

    /// Roughly how many bytes the item takes to read and to show.
    pub fn weight(&self) -> usize {
        const WITHHELD_BYTES: usize = 256;
        let line = self.span().map_or(WITHHELD_BYTES, |span| span.len as usize);
        line + self.about.name_count() * self.author.len()
    }
}
