//! Hides the entities and relations that a newer graph by the same member supersedes.
//!
//! The proxy derives a graph's cell from its entity names, so a graph that has grown is a new claim
//! and replaces nothing. Among a member's graphs that the reader has, an entity is shown only from
//! the newest that names it. A relation is superseded only by a newer graph with both its ends.

use hashbrown::HashMap;

use crate::{
    passages::{Name, Passage},
    reduce::{AddressNo, EntryNo},
};

#[derive(Default)]
pub struct NewestGraphs {
    /// Each graph's member, and its age: how many graphs are newer.
    graphs: HashMap<EntryNo, (AddressNo, usize)>,
    /// The ages of a member's graphs that name an entity, the newest first.
    naming: HashMap<(AddressNo, Name), Vec<usize>>,
    /// The age of a member's newest graph that has both ends of a relation, once that is known.
    with_both: HashMap<(AddressNo, [Name; 2]), Option<usize>>,
}

impl NewestGraphs {
    /// Records a graph's entities and returns its passage count. Add graphs newest first.
    pub fn add<'a>(
        &mut self,
        entry: EntryNo,
        member: AddressNo,
        passages: impl Iterator<Item = &'a Passage>,
    ) -> usize {
        let age = self.graphs.len();
        self.graphs.insert(entry, (member, age));
        let mut count = 0;
        for passage in passages {
            count += 1;
            if let Passage::Graph { names: [name, _], is_entity: true, .. } = passage {
                self.naming.entry((member, *name)).or_default().push(age);
            }
        }
        count
    }

    pub fn has(&self, entry: EntryNo) -> bool {
        self.graphs.contains_key(&entry)
    }

    /// Whether a passage of a claim may be shown.
    pub fn is_current(&mut self, entry: EntryNo, passage: &Passage) -> bool {
        let Passage::Graph { names, is_entity, .. } = passage else { return true };
        let Some(&(member, age)) = self.graphs.get(&entry) else { return true };
        let [from, to] =
            names.map(|name| self.naming.get(&(member, name)).map_or(&[][..], |it| it));
        let shows_an_end = from.first() == Some(&age) || to.first() == Some(&age);
        if *is_entity {
            return shows_an_end;
        }
        let with_both = self.with_both.entry((member, *names)).or_insert_with(|| {
            let (fewer, more) = if from.len() < to.len() { (from, to) } else { (to, from) };
            fewer.iter().copied().find(|other| more.binary_search(other).is_ok())
        });
        // If either end is shown from this graph, that entity's passage already shows the relation.
        !shows_an_end && with_both.is_none_or(|newest| newest >= age)
    }
}
