//! A search builds its indexes, keeps them within a budget, and waits for them only so long.

use std::{fs, os::unix::fs::FileExt};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

const WORDS: [&str; 8] = ["lime", "north", "field", "gypsum", "flooding", "gate", "LB-7", "5.8"];

/// A file with an index of about 130 kB, which has `word` in its first line.
fn post_table(author: &Caller, word: &str, to: &[&str]) -> Post {
    let rows: String =
        (0..12_000).map(|n| format!("{},pending,{:>20}\n", 1_000_000 + n, "")).collect();
    author.publish_file(&sha256(word), format!("{word}\n{rows}"), to)
}

fn damage_the_end(w: &World, post: &Post) {
    let file = fs::File::options().write(true).open(w.blob_path(&post.blob)).unwrap();
    file.write_all_at(b"#", file.metadata().unwrap().len() - 100).unwrap();
}

fn finds(reader: &Caller, word: &str) -> bool {
    reader
        .search(json!({ "query": word }))
        .first()
        .is_some_and(|it| it["snippet"].to_string().contains(word))
}

#[test]
fn a_search_that_cannot_wait_ranks_what_it_has_and_the_indexing_goes_on() {
    for budget in ["100000000", "0"] {
        let w = World::with_defaults(false);
        w.set("MANGROVE_SEARCH_BYTES", budget);
        w.set("MANGROVE_METRICS_LISTEN", "127.0.0.1:0");
        let [alice, bob, ..] = w.restarted();
        let held =
            ["one", "two"].map(|it| w.stall_file(&alice.publish_file(it, it, &[&bob.id]).blob));
        post_table(&alice, "pump", &[SUBSCRIPTION]);
        bob.publish("note", "The pump is broken.", &[]);

        let reply = bob.call("search", json!({ "query": "pump zzzz" })).ok();
        assert_eq!(reply["results"].as_array().unwrap().len(), 2);
        assert_eq!((&reply["incomplete"], &reply["unmatched"]), (&json!(true), &Value::Null));
        assert!(w.metrics().contains("mangrove_incomplete_searches_total 1\n"));
        let reply = bob.agent().ask("search: pump zzzz");
        assert_eq!((&reply["incomplete"], &reply["unmatched"]), (&Value::Null, &json!(["zzzz"])));
        if budget != "0" {
            eventually("the indexer to go on to the second file", || {
                held[0]();
                held[1]()
            });
        }
        fs::remove_dir_all(w.store.join("blobs")).unwrap();
        let status = w.control("status", json!({}));
        let warnings = status["result"]["warnings"].as_array().unwrap();
        let names_budget = |it: &Value| it.as_str().unwrap().contains("MANGROVE_SEARCH_BYTES");
        assert_eq!(warnings.iter().any(names_budget), budget == "0");
    }
}

fn a_large_index_is_shared_and_outlives_a_closing_but_not_an_erasure(w: &World) {
    w.set("MANGROVE_IDLE_SECONDS", "1");
    let [alice, bob, carol, _] = w.restarted();
    let post = post_table(&alice, "pump", &[]);
    post_table(&bob, "pump", &[]);
    assert!(finds(&alice, "pump"));
    damage_the_end(w, &post);
    assert!(finds(&bob, "pump") && !finds(&carol, "pump"));
    eventually("the tenant to close", || {
        (w.control("status", json!({}))["result"]["open"]["tenants"] == 0).then_some(())
    });
    assert!(finds(&alice, "pump"));
    // The damaged part itself is never shown.
    let found = alice.search(json!({ "query": "1011999" }));
    assert_eq!(found[0]["snippet"], "a.bin");

    let secret = carol.publish("secret", "", &[]);
    w.run(&["erase", "--post", &secret.id, "--reason", "a password"]).ok();
    assert!(!finds(&alice, "pump"));
}

#[test]
fn the_least_recently_used_index_is_evicted_and_never_by_its_own_search() {
    let w = World::new(false);
    w.set("MANGROVE_SEARCH_BYTES", "350000");
    let [alice, bob, carol, dave] = w.restarted();
    let readers = [(&alice, "apple"), (&bob, "beans"), (&carol, "clover")];
    let posts = readers.map(|(reader, word)| post_table(reader, word, &[]));
    assert!([0, 1, 0, 2].iter().all(|it| finds(readers[*it].0, readers[*it].1)));
    posts.iter().for_each(|post| damage_the_end(&w, post));
    assert_eq!(readers.map(|(reader, word)| finds(reader, word)), [true, false, true]);

    let words = ["maize", "millet", "sorghum"];
    let posts = words.map(|word| post_table(&dave, word, &[]));
    assert!(words.iter().all(|word| finds(&dave, word)));
    posts.iter().for_each(|post| damage_the_end(&w, post));
    assert_eq!(words.map(|word| finds(&dave, word)), [true, true, false]);
}

#[test]
fn a_blocked_members_notes_do_not_keep_the_budget() {
    let w = World::with_defaults(false);
    w.set("MANGROVE_SEARCH_BYTES", "350000");
    let [alice, bob, ..] = w.restarted();
    let mut random = Rng::with_seed(1);
    for cell in 0..20 {
        let junk: String =
            (0..3000).map(|at| if at % 9 == 0 { ' ' } else { random.lowercase() }).collect();
        alice.publish(&cell.to_string(), &junk, &[&bob.id]);
        bob.search(json!({ "query": "pump" }));
    }
    bob.call("block", json!({ "target": alice.id })).ok();
    let post = post_table(&bob, "pump", &[]);
    assert!(finds(&bob, "pump"));
    damage_the_end(&w, &post);
    assert!(finds(&bob, "pump"));
}

#[test]
fn two_readers_do_not_undo_each_others_index() {
    let w = World::started(false);
    let [alice, bob, carol, _] = w.people();
    let files = [(&alice, "apple"), (&bob, "beans")]
        .map(|(author, word)| author.publish_file("crop", word, &[SUBSCRIPTION]));
    assert!(finds(&carol, "apple") && finds(&carol, "beans"));
    files.iter().for_each(|post| fs::remove_file(w.blob_path(&post.blob)).unwrap());
    for author in [&alice, &bob] {
        author.publish("crop", "a private correction", &[]);
    }
    for number in 0..60 {
        carol.publish(&format!("day {number}"), "rain", &[SUBSCRIPTION]);
        [&alice, &bob][number % 2].search(json!({ "query": "rain" }));
    }
    assert_eq!(carol.search(json!({ "query": "apple beans" })).len(), 2);
}

fn random_text(random: &mut Rng) -> String {
    let sentence = |random: &mut Rng| [(); 4].map(|()| WORDS[random.usize(..8)]).join(" ") + ".";
    let count = [1, 1, 60, 3000][random.usize(..4)];
    if random.bool() {
        return (0..count)
            .map(|_| sentence(random) + [" ", "\n\n", "\n# "][random.usize(..3)])
            .collect();
    }
    let name = |random: &mut Rng| format!("plot {}", random.usize(..count + 3));
    let entity = |_| json!({ "name": name(random), "observations": [sentence(random)] });
    let entities: Vec<_> = (0..count).map(entity).collect();
    let relations = [json!({ "from": name(random), "relationType": "gate", "to": name(random) })];
    json!({ "entities": entities, "relations": relations }).to_string()
}

#[test]
fn random_histories_have_the_same_passages_warm_or_cold_with_any_budget_and_whatever_is_unseen() {
    for seed in 0..rounds("MANGROVE_TEST_HISTORIES", 2) {
        let mut random = Rng::with_seed(seed);
        let w = World::with_defaults(seed % 2 == 1);
        let people = w.restarted();
        let texts = [(); 8].map(|()| random_text(&mut random));
        let write = |random: &mut Rng, author: &Caller, to: &[&str]| {
            let cell = WORDS[random.usize(..4)];
            let text = &texts[random.usize(..8)];
            match random.u8(..8) {
                0 => drop(author.revoke(&author.publish(cell, "", to))),
                1 | 2 => drop(author.publish_file(cell, text, to)),
                _ => drop(author.publish(cell, text, to)),
            }
        };
        for _ in 0..50 {
            let [author, other] = [(); 2].map(|()| &people[random.usize(..3)]);
            let to = [SUBSCRIPTION, TENANT, &other.id, &author.id][random.usize(..4)];
            write(&mut random, author, &[to]);
            other.search(json!({ "query": "lime" }));
        }
        let all_replies = |people: &[Caller; 4]| {
            let readers = people[..3].iter().flat_map(|it| [it.clone(), it.agent()]);
            let ask = |reader: Caller| {
                reader.search(json!({ "query": "lime" }));
                ["gate zzzz", "LB-7 plot 2"].map(|it| reader.ask(&format!("search: {it}")))
            };
            readers.map(ask).collect::<Vec<_>>()
        };
        let warm = all_replies(&people);
        assert!(warm.iter().flatten().all(|reply| reply["results"][0].is_object()));
        for _ in 0..10 {
            write(&mut random, &people[3], &[]);
            people[3].search(json!({ "query": "zzzz" }));
        }
        assert!(all_replies(&people) == warm, "seed {seed}, beside unseen posts");
        for bytes in ["100000000", "200000", "0"] {
            w.set("MANGROVE_SEARCH_BYTES", bytes);
            assert!(all_replies(&w.restarted()) == warm, "seed {seed}, {bytes} bytes");
        }
    }
}

in_both_modes!(a_large_index_is_shared_and_outlives_a_closing_but_not_an_erasure);
