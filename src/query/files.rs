//! Which files a reader may fetch.

use super::View;
use crate::{
    activity::TextHash,
    identity::Digest,
    reach::Licensed,
    reduce::{EntryNo, Span},
    visibility::{Purpose, Queue, decide, held},
};

impl View<'_> {
    /// The log line of a version, if the version is the caller's claim and has this file.
    pub fn claim_with_file(self, version: EntryNo, digest: Digest) -> Option<Span> {
        let claim = self.claim(self.facts.entry(version).slot)?;
        let names_it = self.facts.names_digest(version, TextHash::of(digest.to_string()));
        claim.whole_line().filter(|_| claim.entry() == version && names_it)
    }

    /// The log line of a post that has this file and that the caller sees in `published` or
    /// `received`, or, given a licence, in `flagged`.
    pub fn post_with_file(self, digest: Digest, licence: Option<Licensed>) -> Option<Span> {
        let facts = self.facts;
        let hash = TextHash::of(digest.to_string());
        let shown = facts.slots_naming(hash).find_map(|slot| {
            let claim = self.claim(slot).filter(|it| facts.names_digest(it.entry(), hash));
            claim.or_else(|| {
                let may_have_held = self.reader.is_human() && self.may_have_held(slot);
                may_have_held.then(|| {
                    facts.versions_naming(hash, slot).find_map(|it| held(self.reader, it))
                })?
            })
        });
        let flagged = || {
            let purpose = Purpose::Governing(Queue::Flagged(licence?));
            let mut versions =
                facts.slots_naming(hash).flat_map(|slot| facts.versions_naming(hash, slot));
            versions.find_map(|version| decide(self.reader, purpose, version))
        };
        shown.or_else(flagged)?.whole_line()
    }
}
