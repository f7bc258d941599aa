//! Who has written, and how many bytes they hold.

use super::{AddressNo, Facts, MemberNo, Span, SubscriptionNo};
use crate::{
    activity::{Action, Event, EventKind, TextHash},
    identity::Kind,
};

/// What a file of this size takes on a disk: whole blocks of 4 KiB, also for what sealing adds.
pub fn size_on_disk(size: u64) -> u64 {
    // A line of the Go service may claim any size.
    let size = size.min(1 << 40);
    (size + size / 8192 + 128).next_multiple_of(4096)
}

impl Facts {
    pub fn has_lines_by(&self, actor: &str) -> bool {
        self.usage.signers.contains(&self.names.find(actor))
    }

    pub fn bytes_stored_by(&self, member: MemberNo) -> u64 {
        self.usage.bytes.get(&self.names.actor(member, Kind::Person)).copied().unwrap_or(0)
    }

    pub fn files_stored_by(&self, member: MemberNo) -> u64 {
        self.usage.file_counts.get(&self.names.actor(member, Kind::Person)).copied().unwrap_or(0)
    }

    pub fn has_stored_file(&self, member: MemberNo, digest: TextHash) -> bool {
        self.usage.files.contains(&(self.names.actor(member, Kind::Person), digest))
    }

    pub(super) fn charge(
        &mut self,
        event: &Event,
        here: SubscriptionNo,
        actor: AddressNo,
        line: Span,
    ) {
        self.usage.signers.insert(actor);
        if !self.is_free(event, here) {
            let person = self.names.person_behind(actor);
            *self.usage.bytes.entry(person).or_default() += u64::from(line.len) + 1;
        }
    }

    /// Whether a line is left out of its author's quota. Erased lines are, and so are a Delete that
    /// withdraws something and the Accept that came with an erased post. A member can neither
    /// repeat such lines at will nor get their bytes back.
    fn is_free(&self, event: &Event, here: SubscriptionNo) -> bool {
        let post = |id| self.post_by_activity(id, here);
        event.is_erased
            || match &event.kind {
                EventKind::Wrote { action: Action::Revoked, object, .. } => {
                    self.post_by_object(object.id, here).is_some_and(|it| {
                        !self.entries[self.newest(self.entries[it].slot)].is_tombstone()
                    })
                }
                EventKind::Decided { post: id, .. } => {
                    !self.ids.erased_versions.is_empty()
                        && post(id).is_some_and(|it| {
                            self.is_erased(it) && self.entries[it].decision.is_none()
                        })
                }
                _ => false,
            }
    }

    pub(super) fn charge_file(&mut self, author: AddressNo, digest: TextHash, size: u64) {
        let person = self.names.person_behind(author);
        if self.usage.files.insert((person, digest)) {
            *self.usage.bytes.entry(person).or_default() += size_on_disk(size);
            *self.usage.file_counts.entry(person).or_default() += 1;
        }
    }
}
