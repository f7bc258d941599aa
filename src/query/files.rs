//! Which bytes a reader may fetch.

use super::View;
use crate::{activity::TextHash, identity::Digest, reduce::Span, visibility::Text};

impl View<'_> {
    /// The line of a post that shows the caller these bytes in `published` or `received`.
    pub fn post_with_file(self, digest: Digest) -> Option<Span> {
        let (facts, hash) = (self.facts, TextHash::of(digest.to_string()));
        let shown = facts.slots_naming(hash).find_map(|slot| {
            let claim = self.claim(slot).filter(|it| facts.names_digest(it.entry(), hash));
            claim.or_else(|| {
                let may_have_held = self.reader.is_human() && self.may_have_held(slot);
                may_have_held
                    .then(|| facts.versions_naming(hash, slot).find_map(|it| self.held(it)))?
            })
        });
        match shown?.text() {
            Text::Whole(span) => Some(span),
            Text::Label { .. } | Text::Withheld => None,
        }
    }
}
