//! Seeded random histories over two tenants, with two subscriptions and six actors each.
//!
//! Every write must get the status, and every reading the entries, that a naive fold gives, before
//! and after a restart. And no reply may hold a marker that the rules deny its reader.

mod naive;
mod writes;

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;
use naive::{Line, Naive, Sight};
use writes::{CELLS, actor, legacy_line, pick, random_write};

const STEPS: usize = 160;

fn markers(text: &str) -> BTreeSet<String> {
    text.split('«').skip(1).map(|rest| rest.split('»').next().unwrap().to_owned()).collect()
}

/// This goes by sight alone, and not by what any reading lists.
fn permitted_markers(naive: &Naive) -> BTreeSet<String> {
    let is_human = naive.reader.is_human;
    let mut texts = String::new();
    for version in naive.versions().filter(|it| naive.sees(it) || is_human && naive.is_pending(it))
    {
        if naive.sight(version) == Sight::Own || naive.tombstone_after(version).is_none() {
            texts += &version.json["object"].to_string();
        }
        texts.extend([version.text("/object/cell"), version.text("/object/id")]);
    }
    for tombstone in naive.all(&["Delete"]) {
        let slot = naive.slot(tombstone);
        let is_own = naive.is_local(tombstone) && naive.is_mine(slot[2]);
        let was_reached = naive.versions().any(|it| naive.slot(it) == slot && naive.sees(it));
        let is_told =
            naive.is_local(tombstone) && tombstone.to().iter().any(|to| naive.is_mine(to));
        if is_own || is_human && (was_reached || is_told) {
            texts.extend([slot[1], tombstone.text("/object/id")]);
        }
    }
    markers(&texts)
}

fn passes(filter: &Value, entry: &Value) -> bool {
    let object = &entry["object"];
    let words = ["cell", "content", "fileName"]
        .map(|field| object[field].as_str().unwrap_or_default())
        .join(" ");
    let is = |name: &str, shown: &Value| filter.get(name).is_none_or(|wanted| wanted == shown);
    is("cell", &object["cell"])
        && is("objectId", &object["id"])
        && is("author", entry.get("author").unwrap_or(&entry["from"]))
        && filter["query"].as_str().is_none_or(|word| words.contains(word))
}

/// What the pages must be, without their `reading` and `next`.
fn paged(entries: Vec<&(&str, Value)>, limit: usize) -> Vec<Value> {
    let page = |entries: &[&(&str, Value)]| {
        let mut lists = HashMap::<_, Vec<_>>::new();
        for (name, entry) in entries {
            let list = lists.entry(*name).or_default();
            list.insert(if ["claims", "versions"].contains(name) { list.len() } else { 0 }, entry);
        }
        json!(lists)
    };
    if entries.is_empty() { vec![json!({})] } else { entries.chunks(limit).map(page).collect() }
}

struct History<'a> {
    w: &'a World,
    seed: u64,
    random: Rng,
    tenants: HashMap<String, Vec<Line>>,
}

impl History<'_> {
    fn naive<'a>(&'a self, reader: &'a Caller) -> Naive<'a> {
        let lines = self.tenants.get(&reader.tenant).map_or(&[][..], |lines| lines);
        Naive { lines, reader, admission_is_off: self.seed % 4 == 3 }
    }

    fn somebody(&mut self) -> Caller {
        let random = &mut self.random;
        let (tenant, subscription) = (
            pick(random, &["t1", "t1", "t1", "t1", "t2"]),
            pick(random, &["s1", "s1", "s1", "s2"]),
        );
        let human = self.w.member(tenant, subscription, pick(random, &["alice", "bob", "carol"]));
        if random.u8(..3) == 0 { human.agent() } else { human }
    }

    /// Takes in what the caller's shard has gained on disk.
    fn catch_up(&mut self, caller: &Caller) {
        let lines = self.tenants.entry(caller.tenant.clone()).or_default();
        let known = lines.iter().filter(|line| line.subscription == caller.subscription).count();
        let line = |text: &String| Line {
            subscription: caller.subscription.clone(),
            json: text.parse().unwrap(),
        };
        lines.extend(self.w.lines_of(&shard(caller))[known..].iter().map(line));
    }

    fn write(&mut self, step: usize) {
        let (caller, mut random) = (self.somebody(), self.random.fork());
        let (route, fields, expected) =
            random_write(&mut random, self.w, &self.naive(&caller), step);
        let reply = caller.call(route, fields.clone());
        let context = format!(
            "seed {}, step {step}: {caller:?} {route} {fields}: {}",
            self.seed,
            reply.text()
        );
        assert_eq!(reply.status, expected, "{context}");
        let permitted = &permitted_markers(&self.naive(&caller)) | &markers(&fields.to_string());
        assert!(markers(&reply.text()).is_subset(&permitted), "{context}");
        self.catch_up(&caller);
    }

    fn plant_legacy_lines(&mut self, step: usize) {
        for number in step * 10..step * 10 + 4 {
            let (caller, mut random) = (self.somebody(), self.random.fork());
            if let Some(line) = legacy_line(&mut random, &self.naive(&caller), number) {
                self.w.plant(&shard(&caller), [line]);
                self.catch_up(&caller);
            }
        }
        self.w.start();
    }

    fn random_filter(random: &mut Rng, naive: &Naive) -> Value {
        let entries: Vec<_> = naive.all(&["Create", "Update", "Delete"]).collect();
        let object_id = random.choice(entries).map_or("none", |it| it.text("/object/id"));
        let all = json!({
            "cell": pick(random, &CELLS), "author": actor(random), "objectId": object_id,
            "query": pick(random, &["text1", "cell2", "«"]),
        });
        all.as_object().unwrap().clone().into_iter().filter(|_| random.u8(..3) == 0).collect()
    }

    fn check(&mut self, reader: &Caller) {
        let mut random = self.random.fork();
        let naive = self.naive(reader);
        let (mut said, mut served) = (String::new(), BTreeSet::new());
        for reading in ["received", "published", "pending", "flagged", "history"] {
            let entries = naive.reading(reading);
            let filters = match reading {
                "history" => CELLS.map(|cell| json!({ "cell": cell })),
                _ => [
                    json!({}),
                    Self::random_filter(&mut random, &naive),
                    Self::random_filter(&mut random, &naive),
                ],
            };
            for filter in filters {
                let limit = pick(&mut random, &[1, 3, 1000, 1000]);
                let fields = merged(
                    filter.clone(),
                    json!({ "reading": reading, "governs": true, "limit": limit }),
                );
                let mut pages = reader.pages(
                    if reading == "history" { "history" } else { "timeline" },
                    fields.clone(),
                );
                said += &json!(pages).to_string();
                for page in &mut pages {
                    page.as_object_mut()
                        .unwrap()
                        .retain(|_, list| list.as_array().is_some_and(|it| !it.is_empty()));
                }
                let expected = paged(
                    entries.iter().filter(|(_, entry)| passes(&filter, entry)).collect(),
                    limit,
                );
                assert_eq!(pages, expected, "seed {}: {reader:?} {fields}", self.seed);
            }
            if ["received", "published"].contains(&reading) {
                served.extend(
                    entries
                        .iter()
                        .filter_map(|(_, it)| Some(it["object"]["blob"].as_str()?.to_owned())),
                );
            }
        }
        for digest in self
            .tenants
            .values()
            .flatten()
            .map(|it| it.text("/object/blob"))
            .filter(|it| !it.is_empty())
        {
            let reply = reader.fetch(digest);
            assert_eq!(
                reply.status == 200,
                served.contains(digest),
                "seed {}: {reader:?} {digest}",
                self.seed
            );
            said.extend([&*reply.text(), reply.header("content-disposition").unwrap_or_default()]);
        }
        let relations = reader.call("timeline", json!({ "reading": "relations" })).ok();
        for (list, verb) in [("follows", "Follow"), ("blocks", "Block")] {
            assert_eq!(relations.get(list).unwrap_or(&json!([])), &json!(naive.related(verb)));
        }
        let leaked = &markers(&said) - &permitted_markers(&naive);
        assert!(leaked.is_empty(), "seed {}: {reader:?} was shown {leaked:?}", self.seed);
    }

    fn check_everybody(&mut self) {
        for (tenant, subscription) in [("t1", "s1"), ("t1", "s2"), ("t2", "s1"), ("t2", "s2")] {
            for account in ["alice", "bob", "carol"] {
                let human = self.w.member(tenant, subscription, account);
                self.check(&human.agent());
                self.check(&human);
            }
        }
    }
}

fn shard(caller: &Caller) -> String {
    format!("log/{}/{}.jsonl", caller.tenant, caller.subscription)
}

fn play(is_sealed: bool) {
    for round in 0..rounds("MANGROVE_TEST_HISTORIES", 4) {
        let (w, seed) = (&World::new(is_sealed), round + if is_sealed { 1_000_000 } else { 0 });
        let mut history =
            History { w, seed, random: Rng::with_seed(seed), tenants: HashMap::new() };
        w.set("MANGROVE_ADMISSION", if seed % 4 == 3 { "off" } else { "hold" });
        w.start();
        for step in 1..=STEPS {
            history.write(step);
            if step % 10 == 0 {
                let reader = history.somebody();
                history.check(&reader);
            }
            if step == STEPS / 3 {
                history.plant_legacy_lines(step);
            }
        }
        history.check_everybody();
        w.start();
        history.check_everybody();
    }
}

#[test]
fn a_plain_store_agrees_with_a_naive_fold_and_leaks_nothing() {
    play(false);
}

#[test]
fn a_sealed_store_agrees_with_a_naive_fold_and_leaks_nothing() {
    play(true);
}
