//! Who has written, and how many bytes they hold.

use hashbrown::{HashMap, HashSet};

use super::{AddressNo, Facts, MemberNo, Span};
use crate::{activity::TextHash, identity::Kind};

#[derive(Default)]
pub(super) struct Usage {
    /// The bytes of the lines and files that each member has stored, under their person.
    bytes: HashMap<AddressNo, u64>,
    files: HashSet<(AddressNo, TextHash)>,
    log_bytes: u64,
    signers: HashSet<AddressNo>,
}

impl Facts {
    pub fn log_bytes(&self) -> u64 {
        self.usage.log_bytes
    }

    pub fn has_lines_by(&self, actor: &str) -> bool {
        self.usage.signers.contains(&self.names.find(actor))
    }

    pub fn bytes_stored_by(&self, member: MemberNo) -> u64 {
        self.usage.bytes.get(&self.names.actor(member, Kind::Person)).copied().unwrap_or(0)
    }

    pub fn has_stored_file(&self, member: MemberNo, digest: TextHash) -> bool {
        self.usage.files.contains(&(self.names.actor(member, Kind::Person), digest))
    }

    pub(super) fn charge_line(&mut self, actor: AddressNo, span: Span) {
        let bytes = u64::from(span.len) + 1;
        self.usage.signers.insert(actor);
        self.usage.log_bytes += bytes;
        *self.usage.bytes.entry(self.names.person_behind(actor)).or_default() += bytes;
    }

    pub(super) fn charge_file(&mut self, author: AddressNo, digest: TextHash, size: u64) {
        let person = self.names.person_behind(author);
        if self.usage.files.insert((person, digest)) {
            let bytes = self.usage.bytes.entry(person).or_default();
            *bytes = bytes.saturating_add(size.min(u32::MAX.into()));
        }
    }
}
