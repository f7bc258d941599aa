//! `search` finds what the reader can see, and puts the best answer first.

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
    assert_eq!(
        bob.call("search", json!({ "query": "zzzz" })).ok(),
        json!({ "results": [], "unmatched": ["zzzz"] })
    );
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
        assert!(snippet.contains(passage) && snippet.len() <= 4000, "{snippet}");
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
    for (max_bytes, count) in [(three - 1, 2), (three, 3)] {
        let reply = ask(json!({ "maxBytes": max_bytes }));
        assert!(reply.body.len() <= max_bytes);
        assert_eq!(results(reply), all[..count]);
    }
    for (field, wrong) in [
        ("maxBytes", json!(100)),
        ("author", json!("alice")),
        ("after", json!("yesterday")),
        ("before", json!("2026-02-30")),
        ("limit", json!(0)),
        ("query", json!("")),
        ("query", json!(" \n")),
    ] {
        assert!(ask(json!({ field: wrong })).refused(400).contains(field));
    }
}

fn the_whole_of_what_was_typed_comes_first(w: &World) {
    let alice = w.alice();
    let filler = "We streaked the isolates again on Tuesday, and waited for two days.";
    let cases = [
        ("is LB-12 resistant?", "LB-12 grew", "LB-13 is resistant, and is 12"),
        ("2025-03-04", "diary/2025-03-04.md", "2025-04-03 2024-03-04 2025-03-20"),
        ("1.2.3", "1.2.3", "1.2.3.4 and 3.2.1"),
        ("PUMP_TIMEOUT", "PUMP_TIMEOUT", "pump timeout, pump timeout"),
        ("IL6", "IL-6", "IL-8 on day 6"),
        ("5mg", "5 mg", "5 days of 10 mg"),
        ("5mg", "5 mg", "2.5 mg or 2.5mg"),
        ("2.5mg", "2.5 mg", "2 times 5 mg"),
        ("LB-12", "LB\u{2011}12", "LB-13 on 12 plates"),
        ("10.0.1.10", "10.0.1.10:8080", "10.0.10.1"),
        ("7 ml", "7ml", "7 days of 10 ml"),
        ("cow tag id", "getCowTagId", "tag"),
        ("C++", "C++", "C# and C"),
        ("A-", "A-", "A+ or A"),
        ("-20", "-20", "20 and 20"),
        ("🔥", "🔥", "💧"),
        ("mạ", "mạ", "má má ma"),
    ];
    for (number, (query, right, wrong)) in cases.into_iter().enumerate() {
        let alice = w.member(&format!("n{number}"), "s1", &alice.account);
        alice.publish("right", &format!("{} {right} {filler}", filler.repeat(9)), &[]);
        alice.publish("wrong", wrong, &[]);
        let first = &alice.search(json!({ "query": query }))[0];
        assert!(
            first["cell"] == "right" && first["snippet"].as_str().unwrap().contains(right),
            "{query}: {first}"
        );
    }
    alice.publish("last", "zyxwvu", &[]);
    let long: String = (0..580).map(|number| format!("{:06x} ", number * 7919)).collect();
    assert_eq!(cells(&alice, &(long + "zyxwvu")), ["last"]);
}

fn a_graph_is_found_by_what_it_says_and_quoted_with_its_entity(w: &World) {
    let alice = w.alice();
    let fact = |text| json!({ "content": text, "timestamp": 1755500000000_u64, "confidence": 1, "sourceSessionId": "abcdef" });
    let facts = [vec![fact("nothing new today"); 40], vec![fact("heavy clay")]].concat();
    let entities = [("Hilltop", facts), ("Riverside", vec![fact("sandy")])]
        .map(|(name, facts)| json!({ "name": name, "entityType": "plot", "observations": facts }));
    let relations = [json!({ "from": "Riverside", "to": "Hilltop", "relationType": "drains" })];
    alice.publish("g", &json!({ "entities": entities, "relations": relations }).to_string(), &[]);
    assert!(cells(&alice, "confidence timestamp content 1755500000000 abcdef entities").is_empty());
    let snippet =
        |query| alice.search(json!({ "query": query }))[0]["snippet"].as_str().unwrap().to_owned();
    assert!(snippet("clay").starts_with("Hilltop (plot)\n- 2025-08-18: heavy clay\n"));
    assert!(snippet("drains").contains("Riverside drains Hilltop"));
}

fn a_text_file_is_searched_and_opened_by_those_who_can_fetch_it(w: &World) {
    let [alice, bob, ..] = w.people();
    let text = "# Chaves\r\nA cópia está na colmeia.\r\n";
    let utf16: Vec<_> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file = alice.publish_file("keys", utf16, &[&bob.id]);
    let binary = [&b"%PDF-1.4 colmeia"[..], b"\0colmeia"]
        .map(|it| alice.publish_file(&it.len().to_string(), it, &[SUBSCRIPTION]));
    let open = |post: &Post| {
        bob.agent().call("timeline", json!({ "reading": post.object_id })).ok()["claims"][0].clone()
    };
    assert!(cells(&bob.agent(), "colmeia").is_empty() && open(&file).is_null());
    bob.admit(&file).ok();
    assert_eq!(cells(&bob.agent(), "colmeia"), ["keys"]);
    assert_eq!(
        (&open(&file)["text"], &open(&file)["truncated"], &open(&binary[0])["text"]),
        (&json!(text), &Value::Null, &Value::Null)
    );

    let long = alice.publish_file("long", "\"é\"\n".repeat(MIB) + "apiary", &[SUBSCRIPTION]);
    let reply = bob.agent().call("timeline", json!({ "reading": long.object_id, "limit": 1 }));
    assert!(
        (3 * MIB..4 * MIB).contains(&reply.body.len())
            && reply.ok()["claims"][0]["truncated"] == true
    );
    assert!(
        bob.search(json!({ "query": "apiary" }))[0]["snippet"]
            .as_str()
            .unwrap()
            .ends_with("apiary")
    );

    // A lost file costs only its own text.
    std::fs::remove_file(w.blob_path(&long.blob)).unwrap();
    assert_eq!(cells(&w.restarted()[1], "apiary colmeia"), ["keys"]);
}

fn a_reply_says_what_it_lacks(w: &World) {
    let [alice, bob, carol, _] = w.people();
    carol.publish("private", "the wifi is off", &[]);
    let warning = alice.publish(
        "warning",
        &format!("{} Never leave the pumps or dryer on, LB-13.", "Well, ".repeat(99)),
        &[SUBSCRIPTION],
    );
    (0..10).for_each(|day| drop(bob.publish(&format!("day {day}"), "The dryer runs on gas.", &[])));
    let ask = |fields| bob.call("search", merged(json!({ "query": "dryer" }), fields)).ok();
    assert_eq!(
        ask(json!({ "query": "Wifi, pump LB-12 dryers wifi2?" }))["unmatched"],
        json!(["Wifi", "LB-12", "wifi2"])
    );
    assert_eq!(cells(&bob, "dryer").len(), 10);
    let four = ask(json!({ "limit": 4 }));
    let found: Vec<_> = four["results"].as_array().unwrap().iter().map(|it| &it["cell"]).collect();
    assert!(
        found == ["day 9", "day 8", "day 7", "warning"]
            && four["more"] == true
            && ask(json!({ "limit": 11 }))["more"].is_null()
    );

    let published = &warning.activity["published"];
    let counts = [
        json!({ "author": alice.id }),
        json!({ "before": published }),
        json!({ "after": published }),
        json!({ "after": "2001-01-01", "limit": 99 }),
    ];
    assert_eq!(counts.map(|it| ask(it)["results"].as_array().unwrap().len()), [1, 0, 10, 11]);
    let short = bob.call("search", json!({ "query": "pumps", "maxBytes": 260 }));
    assert!(
        short.body.len() <= 260
            && short.ok()["results"][0]["snippet"].as_str().unwrap().contains("pumps")
    );
}

in_both_modes!(
    a_question_finds_its_answer_first_in_any_script,
    a_result_shows_its_weight_and_who_disagrees,
    it_covers_cells_contents_and_file_names_as_they_are_now,
    a_snippet_is_the_best_passage_of_the_decoded_text,
    a_reply_keeps_to_its_limit_and_its_bytes,
    the_whole_of_what_was_typed_comes_first,
    a_graph_is_found_by_what_it_says_and_quoted_with_its_entity,
    a_text_file_is_searched_and_opened_by_those_who_can_fetch_it,
    a_reply_says_what_it_lacks,
);
