//! Every reading, filter and page matches the naive fold, before and after a restart.

use std::collections::{BTreeSet, VecDeque};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    ADMISSIONS, History, histories,
    markers::{markers, permitted_markers},
    naive::{Listed, Naive},
    writes::{CELLS, actor, pick},
};
use crate::support::*;

const STEPS: usize = 200;

fn random_filter(random: &mut Rng, naive: &Naive) -> Value {
    let entries: Vec<_> = naive.entries().collect();
    let object_id = random.choice(entries).map_or("none", |it| it.object("id"));
    let all = json!({
        "cell": pick(random, &CELLS), "author": actor(random), "objectId": object_id,
        "query": pick(random, &["text1", "cell2", "lime"]),
    });
    all.as_object().unwrap().clone().into_iter().filter(|_| random.u8(..3) == 0).collect()
}

fn filters(random: &mut Rng, naive: &Naive, reading: &str) -> Vec<Value> {
    if reading == "history" {
        return CELLS.map(|cell| json!({ "cell": cell })).into();
    }
    let mut filters = vec![json!({}), random_filter(random, naive), random_filter(random, naive)];
    if reading == "received" {
        let only = json!({ "only": pick(random, &["claims", "held"]) });
        filters.extend([merged(random_filter(random, naive), only.clone()), only]);
        let withdrawn: Vec<_> = naive.versions().filter(|it| !naive.is_live(it)).collect();
        filters.extend(random.choice(withdrawn).map(|it| json!({ "objectId": it.object("id") })));
    }
    filters
}

fn passes(filter: &Value, Listed { list, entry, earlier_ids, .. }: &Listed) -> bool {
    let object = &entry["object"];
    let words = ["cell", "content", "fileName"]
        .map(|field| object[field].as_str().unwrap_or_default())
        .join(" ");
    let is = |name: &str, shown: &Value| filter.get(name).is_none_or(|wanted| wanted == shown);
    is("cell", &object["cell"])
        && is("only", &json!(list))
        && (is("objectId", &object["id"]) || earlier_ids.iter().any(|id| filter["objectId"] == *id))
        && is("author", entry.get("author").unwrap_or(&entry["from"]))
        && filter["query"].as_str().is_none_or(|word| words.contains(word))
}

/// What the pages must be, without their `reading`, `next` and `total`.
fn paged(entries: &[&Listed], limit: usize) -> Vec<Value> {
    let (mut waiting, mut others): (VecDeque<_>, _) =
        (0..entries.len()).partition(|at| entries[*at].is_waiting);
    let mut pages = Vec::new();
    while pages.is_empty() || waiting.len() + others.len() > 0 {
        let quarter = if limit == 1 { 0 } else { limit.div_ceil(4).min(waiting.len()) };
        let other_count = others.len().min(limit - quarter);
        let waiting_count = waiting.len().min(limit - other_count);
        let taken: BTreeSet<_> =
            others.drain(..other_count).chain(waiting.drain(..waiting_count)).collect();
        let mut page = json!({});
        for Listed { list, entry, .. } in taken.into_iter().map(|at| entries[at]) {
            let is_newest_first = ["claims", "versions"].contains(list);
            let list = page.as_object_mut().unwrap().entry(*list).or_insert(json!([]));
            let list = list.as_array_mut().unwrap();
            list.insert(if is_newest_first { list.len() } else { 0 }, entry.clone());
        }
        pages.push(page);
    }
    pages
}

impl History {
    /// Returns all that the reader was told.
    fn check_reading(&self, random: &mut Rng, naive: &Naive, reading: &str) -> String {
        let entries = naive.reading(reading);
        let mut said = String::new();
        for filter in filters(random, naive, reading) {
            let limit = pick(random, &[1, 2, 5, 1000, 1000]);
            let fields = json!({ "reading": reading, "governs": true, "limit": limit });
            let fields = merged(filter.clone(), fields);
            let context = format!("{}: {fields}", self.context(naive.reader));
            let route = if reading == "history" { "history" } else { "timeline" };
            let mut pages = naive.reader.pages(route, fields);
            said += &json!(pages).to_string();
            let expected: Vec<_> = entries.iter().filter(|it| passes(&filter, it)).collect();
            let total = (filter["only"] == "held").then(|| json!(expected.len()));
            for page in pages.iter_mut().filter_map(Value::as_object_mut) {
                assert_eq!(page.get("total"), total.as_ref(), "{context}");
                page.retain(|_, list| list.as_array().is_some_and(|it| !it.is_empty()));
            }
            let expected = paged(&expected, limit);
            assert!(
                pages == expected,
                "{context}\n  got {}\n  not {}",
                json!(pages),
                json!(expected)
            );
        }
        said
    }

    /// Returns all that the reader was told.
    fn check_files(&self, naive: &Naive) -> String {
        let shown = ["received", "published"].into_iter().flat_map(|it| naive.reading(it));
        let shown: Vec<_> = shown.map(|mut it| it.entry["object"]["blob"].take()).collect();
        let digests: BTreeSet<_> =
            self.tenants.values().flatten().map(|it| it.object("blob")).collect();
        let mut said = String::new();
        let flagged = naive.reading("flagged");
        for digest in digests.into_iter().filter(|it| !it.is_empty()) {
            let reply = naive.reader.fetch(digest);
            let context = self.context(naive.reader);
            assert_eq!(reply.status == 200, shown.contains(&json!(digest)), "{context}: {digest}");
            let governing =
                naive.reader.call("blob/fetch", json!({ "blob": digest, "governs": true }));
            let is_flagged = flagged.iter().any(|it| it.entry["object"]["blob"] == digest);
            assert_eq!(
                governing.status == 200,
                reply.status == 200 || is_flagged,
                "{context}: {digest}"
            );
            said.extend([&*reply.text(), reply.header("content-disposition").unwrap_or_default()]);
        }
        said
    }

    /// Returns all that the reader was told.
    fn check_ids(&self, random: &mut Rng, naive: &Naive) -> String {
        let ids = naive.entries().map(|it| it.object("id"));
        let mut said = String::new();
        for id in random.choose_multiple(ids.filter(|it| it.starts_with("mangrove:obj:")), 12) {
            let reply = naive.reader.ask(id);
            said += &reply.to_string();
            let mut claim = entries(&[reply], "claims").pop();
            claim.iter_mut().for_each(|it| drop(it.as_object_mut().unwrap().remove("text")));
            assert_eq!(claim, naive.claim_by_id(id), "{}: {id}", self.context(naive.reader));
        }
        said
    }

    fn check(&mut self, reader: &Caller) {
        let mut random = self.random.fork();
        let naive = self.naive(reader);
        let readings = ["received", "published", "pending", "history"];
        let said =
            readings.map(|reading| self.check_reading(&mut random, &naive, reading)).concat();
        let said = said + &self.check_files(&naive) + &self.check_ids(&mut random, &naive);
        let leaked = &markers(&said) - &permitted_markers(&naive);
        assert!(leaked.is_empty(), "{} was shown {leaked:?}", self.context(reader));
        // It alone may show what the reader has blocked.
        self.check_reading(&mut random, &naive, "flagged");
        let relations = reader.call("timeline", json!({ "reading": "relations" })).ok();
        for (list, verb) in [("follows", "Follow"), ("blocks", "Block")] {
            assert_eq!(relations.get(list).unwrap_or(&json!([])), &json!(naive.related(verb)));
        }
    }

    fn check_everybody(&mut self) {
        for reader in [self.everybody_in("t1"), self.everybody_in("t2")].concat() {
            self.check(&reader);
        }
    }
}

#[test]
fn every_reading_agrees_with_a_naive_fold_and_leaks_nothing() {
    for mut history in histories(6) {
        for step in 1..=STEPS {
            history.write();
            if step % 10 == 0 {
                let reader = history.somebody();
                history.check(&reader);
            }
            if step == STEPS / 3 {
                history.plant_legacy_lines();
            }
        }
        history.check_everybody();
        // Some come back under another setting, which must read the same lines in its own way.
        let admission = pick(&mut history.random, &ADMISSIONS);
        history.restart_under(admission);
        history.check_everybody();
    }
}
