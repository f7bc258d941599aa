//! `search`. The random histories check that it goes by the reader's view alone.

use serde_json::{Value, json};

use crate::support::*;

fn cells(reader: &Caller, query: &str) -> Vec<Value> {
    reader.search(json!({ "query": query })).into_iter().map(|mut it| it["cell"].take()).collect()
}

fn a_question_finds_its_answer_first_in_any_script(w: &World) {
    let [alice, bob, ..] = w.people();
    let notes = [
        ("The price of diesel rose, and so did the price of seed.", "what does diesel cost?"),
        ("Rice in the east field needs flooding by March.", "When should we flood the rice?"),
        ("A adubação do talhão sete foi feita na terça.", "quando adubaram os talhoes?"),
        ("Die Bewässerungspumpe ist seit Montag kaputt.", "Pumpe"),
        ("Урожай пшеницы собрали в августе.", "когда собирают пшеницу"),
        ("东边的水稻需要在三月灌溉。", "水稻什么时候灌溉"),
        ("ปั๊มน้ำเสียตั้งแต่วันจันทร์", "ปั๊มน้ำเสียเมื่อไร"),
    ];
    for (cell, (note, _)) in notes.iter().enumerate() {
        alice.publish(&cell.to_string(), note, &[SUBSCRIPTION]);
    }
    for (cell, (_, question)) in notes.iter().enumerate() {
        assert_eq!(
            cells(&bob.agent(), question).first(),
            Some(&json!(cell.to_string())),
            "{question}"
        );
    }
    assert_eq!(bob.call("search", json!({ "query": "zzzz" })).ok(), json!({ "results": [] }));
}

fn a_result_shows_its_weight_and_who_disagrees(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let post = alice.publish("soil-ph", "acid, 5.8", &[SUBSCRIPTION]);
    carol.react("like", &post, false).ok();
    dave.publish("soil-ph", "6.4", &[TENANT]);
    bob.publish("soil-ph", "his own", &[]);
    carol.publish("soil-ph", "held", &[&bob.id]);
    carol.agent().publish("soil-ph", "private", &[]);
    alice.revoke(&alice.agent().publish("soil-ph", "withdrawn", &[SUBSCRIPTION])).ok();
    let results = bob.search(json!({ "query": "acid" }));
    let expected = json!({
        "cell": "soil-ph", "author": alice.id, "objectId": post.object_id, "evidence": 1, "otherClaims": 2,
        "published": post.activity["published"], "snippet": "acid, 5.8", "score": results[0]["score"],
    });
    assert!(expected["score"].as_f64().unwrap() > 0.0);
    assert_eq!(results, [expected]);
}

fn it_covers_cells_contents_and_file_names_as_they_are_now(w: &World) {
    let [alice, bob, ..] = w.people();
    let post = alice.publish("orchard", "apples", &[SUBSCRIPTION]);
    bob.name_blob(&w.upload("bytes"), "file", "drainage.pdf", &[]).ok();
    let held = alice.publish("direct", "walnuts", &[&bob.id]);
    let found =
        || ["orchard", "apples", "quinces", "drainage", "walnuts"].map(|it| cells(&bob, it).len());
    assert_eq!(found(), [1, 1, 0, 1, 0]);
    bob.admit(&held).ok();
    alice.publish("orchard", "quinces", &[]);
    assert_eq!(found(), [1, 1, 0, 1, 1]);
    alice.publish("orchard", "quinces", &[SUBSCRIPTION]);
    assert_eq!(found(), [1, 0, 1, 1, 1]);
    alice.revoke(&post).ok();
    assert_eq!(found(), [0, 0, 0, 1, 1]);
    if w.is_sealed {
        let stored = files_in(&w.store).into_values().flatten().collect::<Vec<_>>();
        assert!(!String::from_utf8_lossy(&stored).contains("walnut"));
    }
}

fn a_snippet_is_the_best_passage_of_the_decoded_text(w: &World) {
    let alice = w.alice();
    let mut plots = vec![json!({ "name": "plot", "observations": ["irrigação feita"] }); 3000];
    plots[2000]["observations"][0] = "a \"irrigação\" está atrasada".into();
    alice.publish("graph", &json!({ "entities": plots }).to_string().replace('ç', "\\u00e7"), &[]);
    let filler = "ＡＢ 🦀 İß ".repeat(500);
    alice.publish("prose", &format!("frost {filler} frost tonight {filler}"), &[]);
    for (query, passage) in [
        ("irrigacao atrasada", "a \"irrigação\" está atrasada"),
        ("frost tonight", "frost tonight"),
    ] {
        let snippet = alice.search(json!({ "query": query }))[0]["snippet"].take();
        let snippet = snippet.as_str().unwrap();
        assert!(snippet.contains(passage) && snippet.chars().count() <= 600, "{snippet}");
    }
}

fn a_reply_keeps_to_its_limit_and_its_bytes(w: &World) {
    let alice = w.alice();
    (0..110).for_each(|n| {
        drop(alice.publish(&n.to_string(), &format!("lime {}", "<é ".repeat(n)), &[]))
    });
    let ask = |fields| alice.call("search", merged(json!({ "query": "lime" }), fields));
    let results = |reply: Reply| reply.ok()["results"].as_array().unwrap().clone();
    let all = results(ask(json!({ "limit": 100 })));
    assert!(all.is_sorted_by(|a, b| a["score"].as_f64() >= b["score"].as_f64()));
    for (limit, count) in
        [(json!(null), 10), (json!(1), 1), (json!(101), 100), (json!(u64::MAX), 100)]
    {
        assert_eq!(results(ask(json!({ "limit": limit }))), all[..count]);
    }
    let three = ask(json!({ "limit": 3 })).body.len();
    for (max_bytes, count) in [(14, 0), (100, 0), (three - 1, 2), (three, 3)] {
        let reply = ask(json!({ "maxBytes": max_bytes }));
        assert!(reply.body.len() <= max_bytes);
        assert_eq!(results(reply), all[..count]);
    }
    for (field, wrong) in [
        ("maxBytes", json!(13)),
        ("limit", json!(0)),
        ("query", json!("")),
        ("query", json!(" \n")),
    ] {
        assert!(ask(json!({ field: wrong })).refused(400).contains(field));
    }
}

in_both_modes!(
    a_question_finds_its_answer_first_in_any_script,
    a_result_shows_its_weight_and_who_disagrees,
    it_covers_cells_contents_and_file_names_as_they_are_now,
    a_snippet_is_the_best_passage_of_the_decoded_text,
    a_reply_keeps_to_its_limit_and_its_bytes,
);
