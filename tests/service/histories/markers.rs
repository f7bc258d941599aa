//! Every text that a history's members type holds a marker in «guillemets», so a leak shows.

use std::collections::BTreeSet;

use super::naive::Naive;

pub fn markers(text: &str) -> BTreeSet<String> {
    text.split('«').skip(1).map(|rest| rest.split('»').next().unwrap().to_owned()).collect()
}

/// This goes by sight alone, and not by what any reading lists.
pub fn permitted_markers(naive: &Naive) -> BTreeSet<String> {
    let is_human = naive.reader.is_human;
    let mut texts = String::new();
    for version in naive.versions().filter(|it| naive.sees(it) || is_human && naive.is_pending(it))
    {
        if naive.owns(naive.slot(version)) || naive.is_live(version) {
            texts += &version.json["object"].to_string();
        }
        texts.extend([version.object("cell"), version.object("id")]);
    }
    for tombstone in naive.all(&["Delete"]) {
        let slot = naive.slot(tombstone);
        let was_reached = naive.versions().any(|it| naive.slot(it) == slot && naive.sees(it));
        let is_told = naive.is_local(tombstone) && tombstone.names(&naive.reader.id);
        if naive.owns(slot) || is_human && (was_reached || is_told) {
            texts.extend([slot[1], tombstone.object("id")]);
        }
    }
    markers(&texts)
}
