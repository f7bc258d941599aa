//! When a version stops being its member's last word on a cell.
//!
//! A member has two slots on a cell: the human's and the agent's. A later version in the same slot
//! supersedes a version. So does a later one by the human, if the agent wrote it, but never the
//! other way round.

use super::{EntryNo, Facts, Seq, SlotNo};
use crate::identity::Kind;

impl Facts {
    /// When a later version in its slot was written, if one had been by `at`.
    pub fn superseded_since(&self, version: EntryNo, at: Seq) -> Option<Seq> {
        let later = self.later_version(self.entries[version].slot, version, at)?;
        Some(self.entries[later].since)
    }

    /// Whether an agent wrote the version, and its human had a later, unwithdrawn one on that cell.
    pub fn is_corrected_by_human(&self, version: EntryNo, at: Seq) -> bool {
        self.partner_slots(self.entries[version].slot, Kind::Person)
            .filter_map(|slot| self.later_version(slot, version, at))
            .any(|later| self.is_live(later, at))
    }

    /// When an agent's human has written or revoked on the cell of the agent's slot, since `start`.
    pub fn human_entries_after(&self, slot: SlotNo, start: Seq) -> impl Iterator<Item = Seq> {
        self.partner_slots(slot, Kind::Person).flat_map(move |slot| {
            let after_start = move |no| Some(self.entries[no].since).filter(|it| *it > start);
            let tombstones = self.tombstones(slot, None).map_while(after_start);
            tombstones.chain(self.versions(slot, None).map_while(after_start))
        })
    }

    /// The slots that the member's other actor has on the same cell, if that actor is of this kind.
    /// There are several only where a log spells the cell in several ways.
    pub fn partner_slots(&self, slot: SlotNo, kind: Kind) -> impl Iterator<Item = SlotNo> {
        let home = self.slot_key(slot);
        let partner = self.names.member(home.author).map(|member| self.names.actor(member, kind));
        let partner = partner.filter(|actor| *actor != home.author && !self.is_alone_on_cell(slot));
        partner
            .into_iter()
            .flat_map(move |actor| self.slots_by(actor, home.subscription, self.normal_cell(slot)))
    }

    /// The newest version that a slot had at `at`, if it is later than `version`.
    fn later_version(&self, slot: SlotNo, version: EntryNo, at: Seq) -> Option<EntryNo> {
        if self.newest(slot) == version {
            return None;
        }
        let mut later = self.versions(slot, None).take_while(|it| self.is_older(version, *it));
        later.find(|it| self.entries[*it].since <= at)
    }
}
