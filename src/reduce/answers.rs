//! What members have said to the versions that were sent to them: admissions, dismissals and
//! read receipts.

use super::{Change, EntryNo, Facts, MemberNo, Seq, SlotNo, periods};
use crate::activity::Stance;

impl Facts {
    pub fn is_admitted(&self, version: EntryNo, member: MemberNo, at: Seq) -> bool {
        self.entries[version].has_answers
            && self
                .answers
                .admissions
                .first_from(|(key, _)| key < (version, member))
                .is_some_and(|(key, since)| key == (version, member) && since <= at)
    }

    pub fn has_receipt(&self, version: EntryNo, member: MemberNo, at: Seq) -> bool {
        self.entries[version].has_answers
            && self.answers.receipts.get(&(version, member)).is_some_and(|it| it.contains(at))
    }

    /// When the member dismissed a version, up to `at`.
    pub fn dismissals(
        &self,
        version: EntryNo,
        member: MemberNo,
        at: Seq,
    ) -> impl Iterator<Item = Seq> {
        let slot = self.entries[version].slot;
        let range = (slot, member, version, Seq::default())..=(slot, member, version, at);
        self.answers.dismissals.range(range).map(|(.., seq)| *seq)
    }

    /// The versions of a slot that the member had dismissed by `at`. Some may be admitted since.
    pub fn dismissed_in(
        &self,
        slot: SlotNo,
        member: MemberNo,
        at: Seq,
    ) -> impl Iterator<Item = EntryNo> {
        let range =
            (slot, member, EntryNo::FIRST, Seq::default())..=(slot, member, EntryNo::LAST, at);
        self.answers.dismissals.range(range).filter(move |row| row.3 <= at).map(|row| row.2)
    }

    pub(super) fn admit(&mut self, version: EntryNo, member: MemberNo) -> Change {
        if !self.is_admitted(version, member, Seq::NOW) {
            self.entries[version].has_answers = true;
            self.answers
                .admissions
                .insert(((version, member), self.logs.now), |(key, _)| key < (version, member));
        }
        Change::Answer { versions: [version; 2], member }
    }

    pub(super) fn dismiss(&mut self, version: EntryNo, member: MemberNo) -> Change {
        self.answers.dismissals.insert((
            self.entries[version].slot,
            member,
            version,
            self.logs.now,
        ));
        Change::Answer { versions: [version; 2], member }
    }

    pub(super) fn set_receipt(
        &mut self,
        version: EntryNo,
        member: MemberNo,
        stance: Stance,
    ) -> Change {
        let object = self.entries[version].object;
        let now = self.logs.now;
        let mut earlier = version;
        if object != version {
            earlier =
                self.answers.last_receipts.insert((object, member), version).unwrap_or(object);
        }
        if earlier != version {
            periods::set(&mut self.answers.receipts, (earlier, member), false, now);
        }
        self.entries[version].has_answers = true;
        periods::set(&mut self.answers.receipts, (version, member), stance == Stance::Stands, now);
        Change::Answer { versions: [earlier, version], member }
    }
}
