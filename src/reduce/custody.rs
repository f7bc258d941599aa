//! Questions about a whole tenant, which only the operator's commands ask.

use itertools::Itertools;

use super::{EntryNo, Index, SlotNo, table::RowNo};
use crate::activity::{ActivityId, TextHash};

impl Index {
    pub fn all_slots(&self) -> impl Iterator<Item = SlotNo> {
        (0..self.slots.next_no().ordinal()).map(SlotNo::at)
    }

    /// The first version in each slot that has this object or activity id, in any subscription.
    pub fn posts_known_as(&self, id: &str) -> Vec<EntryNo> {
        let activity = ActivityId::parse(id);
        let copies = self.copied_posts.iter().filter(|((_, it), _)| *it == activity);
        let posts = self.posts_with_object_id(TextHash::of(id));
        let posts = posts.chain(self.by_activity_id.get(&self.entries, &activity));
        let posts = posts.chain(copies.map(|(_, post)| *post));
        posts.unique_by(|post| self.entries[*post].slot).collect()
    }
}
