//! A search answers as if the reader's live claims were all that the store held.

use serde_json::{Value, json};

use super::{
    History, histories,
    writes::{WORDS, pick},
};
use crate::support::*;

/// Oldest first.
fn live_claims(reader: &Caller) -> Vec<Value> {
    let mut claims = [reader.claims(), reader.published()].concat();
    claims.retain(|claim| claim["deleted"] == false);
    claims.sort_by_key(|claim| claim["published"].to_string());
    claims
}

impl History {
    /// A reader in a new tenant, where there are copies of these claims and nothing else.
    fn reader_of_only(&self, claims: &[Value]) -> Caller {
        let tenant = format!("copy{}", self.step);
        for (number, claim) in claims.iter().enumerate() {
            let object = &claim["object"];
            if let Some(name) = object["fileName"].as_str() {
                self.w.upload(name.split(' ').next().unwrap());
            }
            let publish = Caller::licensed(json!({ "object": object, "to": [SUBSCRIPTION] }));
            self.w.member(&tenant, "s1", &format!("a{number}")).call("publish", publish).ok();
        }
        self.w.member(&tenant, "s1", "reader")
    }

    fn random_search(&mut self) -> Value {
        let words = [(); 3].map(|()| pick(&mut self.random, &WORDS));
        let query = words[self.random.usize(..3)..].join(" ");
        json!({ "query": query, "limit": pick(&mut self.random, &[2, 100]) })
    }

    fn check_search(&mut self, reader: &Caller) {
        let claims = live_claims(reader);
        let context = self.context(reader);
        let copy = self.reader_of_only(&claims);
        let every_cell = json!({ "query": "cell0 cell1 cell2", "limit": 100 });
        assert_eq!(reader.search(every_cell.clone()).len(), claims.len(), "{context}");
        for search in [every_cell, self.random_search(), self.random_search()] {
            let ranking = |reader: &Caller| -> Vec<_> {
                let shown = |it: &Value| {
                    ["objectId", "score", "snippet", "otherClaims"].map(|name| it[name].clone())
                };
                reader.search(search.clone()).iter().map(shown).collect()
            };
            assert_eq!(ranking(reader), ranking(&copy), "{context}: {search}");
            let unmatched =
                |reader: &Caller| reader.call("search", search.clone()).ok()["unmatched"].take();
            assert_eq!(unmatched(reader), unmatched(&copy), "{context}: {search}");
        }
    }
}

#[test]
fn what_is_unseen_held_or_withdrawn_changes_no_score_and_no_order() {
    for mut history in histories(3) {
        for _ in 0..12 {
            (0..12).for_each(|_| drop(history.write()));
            let reader = history.somebody();
            history.check_search(&reader);
        }
    }
}

#[test]
fn results_are_the_same_with_any_room_for_an_index() {
    for mut history in histories(2) {
        // The first index is kept current through every write, and the others are built afresh.
        let search = history.random_search();
        for _ in 0..120 {
            history.write();
            history.somebody().search(search.clone());
        }
        let searches = [(); 4].map(|()| history.random_search());
        let all_results = |history: &History| -> Vec<_> {
            let readers = [history.everybody_in("t1"), history.everybody_in("t2")].concat();
            readers.iter().map(|reader| searches.clone().map(|it| reader.search(it))).collect()
        };
        let kept_current = all_results(&history);
        for bytes in ["100000000", "4096", "0"] {
            history.w.set("MANGROVE_SEARCH_BYTES", bytes);
            history.w.start();
            assert!(all_results(&history) == kept_current, "seed {}, {bytes} bytes", history.seed);
        }
    }
}
