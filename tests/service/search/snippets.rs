//! The reply to a question holds the fact itself, as it stands now.

use serde_json::{Value, json};

use crate::support::*;

fn filler(paragraphs: usize) -> String {
    let paragraph = "The north gate sticks after rain, and two calves were born. ".repeat(9);
    vec![paragraph.trim(); paragraphs].join("\n\n")
}

fn snippets(reply: &Value) -> Vec<&str> {
    let results = reply["results"].as_array().unwrap();
    results.iter().map(|result| result["snippet"].as_str().unwrap()).collect()
}

/// All that an agent is shown for a question.
fn shown(reader: &Caller, question: &str) -> String {
    snippets(&reader.agent().ask(&format!("search: {question}"))).join("\n\n")
}

/// Each fact is a day later than the one before, from 2026-01-01.
fn entity(name: &str, facts: &[&str]) -> Value {
    let fact = |(day, fact): (u64, _)| json!({ "content": fact, "timestamp": 1_767_268_800_000 + day * 86_400_000, "confidence": 1 });
    let facts: Vec<_> = (0..).zip(facts).map(fact).collect();
    json!({ "name": name, "entityType": "strain", "observations": facts })
}

/// As the proxy shares one: other names make another cell.
fn share_graph(author: &Caller, entities: &[Value], relations: &[[&str; 3]]) -> Post {
    let names: String = entities.iter().map(|entity| entity["name"].to_string()).collect();
    let relation =
        |[from, kind, to]: &[&str; 3]| json!({ "from": from, "relationType": kind, "to": to });
    let relations: Vec<_> = relations.iter().map(relation).collect();
    let content = json!({ "entities": entities, "relations": relations }).to_string();
    author.publish(&format!("graph:{:.12}", sha256(names)), &content, &[SUBSCRIPTION])
}

fn a_snippet_is_the_best_passages_in_the_order_of_the_text(w: &World) {
    let [alice, bob, ..] = w.people();
    // The larger of the two has an index of its own, and spans several chunks of the file.
    for paragraphs in [4, 200] {
        let section =
            |n| format!("## Month {n}\n\n{} The freezer code is {n}{n}{n}.", filler(paragraphs));
        let diary = [1, 2, 3, 4].map(section).join("\n\n") + " Freezer code, freezer code.";
        alice.publish_file("diary", diary, &[SUBSCRIPTION]);
        let reply = bob.call("search", json!({ "query": "freezer code" })).ok();
        let passages: Vec<_> = snippets(&reply)[0].split(" … ").collect();
        assert_eq!((passages.len(), &reply["more"]), (3, &json!(true)));
        for (passage, n) in passages.into_iter().zip([1, 2, 4]) {
            assert!(passage.starts_with(&format!("## Month {n}\nThe north")), "{passage}");
            assert!(passage.contains(&format!("is {n}{n}{n}.")), "{passage}");
        }
        let reply = bob.agent().ask("search: freezer code");
        assert!(snippets(&reply)[0].contains("333") && reply["more"].is_null());
    }
}

fn the_room_goes_to_the_best_passages_and_a_cut_one_keeps_its_match(w: &World) {
    let [alice, bob, ..] = w.people();
    let paragraph = |n| format!("{} Hive {n} has a new queen. {:.200}", filler(1), filler(1));
    alice.publish("bees", &(1..8).map(paragraph).collect::<Vec<_>>().join("\n\n"), &[SUBSCRIPTION]);
    for n in 0..10 {
        alice.publish(&format!("weak {n}"), &format!("{} New {n}.", filler(1)), &[SUBSCRIPTION]);
    }
    assert_eq!(shown(&bob, "which hive has a new queen?").matches("queen").count(), 7);
    let reply = bob.call("search", json!({ "query": "the queen", "maxBytes": 400 }));
    assert!(reply.body.len() <= 400);
    let reply = reply.ok();
    assert!(snippets(&reply)[0].contains("has a new queen") && reply["more"] == true, "{reply}");
}

fn a_question_can_be_put_to_one_post(w: &World) {
    let [alice, bob, carol, _] = w.people();
    alice.publish("other", "The spare key hangs in the barn.", &[SUBSCRIPTION]);
    let text = format!("{0}\n\nThe spare key hangs behind the beehive.\n\n{0}", filler(99));
    let post = alice.publish("handbook", &text, &[SUBSCRIPTION]);
    for (reader, form) in [(bob.agent(), "ID spare key?"), (bob.clone(), "`ID`:\nspare key, barn")]
    {
        let reply = reader.ask(&form.replace("ID", &post.object_id));
        assert!(matches!(snippets(&reply)[..], [it] if it.contains("behind the beehive")));
        assert!(reply["unmatched"].is_null());
    }
    let unseen = carol.publish("private", "key", &[]);
    let held = carol.publish("held", "key", &[&bob.id]);
    let binary = alice.publish_file("gel", "%PDF-1.7 key", &[SUBSCRIPTION]);
    alice.revoke(&post).ok();
    for id in
        [&unseen.object_id, &held.object_id, &binary.object_id, &post.object_id, "mangrove:obj:0"]
    {
        assert_eq!(bob.agent().ask(&format!("{id} key")), bob.agent().ask(id));
    }
}

fn every_cell_of_a_table_is_found_and_comes_with_its_header(w: &World) {
    let [alice, bob, ..] = w.people();
    for separator in [",", ";", "\t", "|"] {
        let row = |n| format!("MG-{n},{},{}.5,2026-07-{:02}\r\n", n % 7, 700 + n, n % 28 + 1);
        let rows: String = (1..600).map(row).collect();
        let table = format!("Soil,,,\r\n,,,\r\nsample,site,nitrate,day\r\n{rows}");
        alice.publish_file("soil", table.replace(',', separator), &[SUBSCRIPTION]);
        let reply = bob.agent().ask("search: MG-1 MG-599 1112.5 2026-07-09 MG-600");
        assert_eq!(reply["unmatched"], json!(["MG-600"]));
        let shown = shown(&bob, "nitrate of MG-412").replace(separator, ",");
        assert!(shown.starts_with("sample,site,nitrate,day\nMG-"), "{shown}");
        assert!(shown.contains("\nMG-412,6,1112.5,") && shown.len() < 1300, "{shown}");
    }
}

fn a_table_leaves_room_for_a_note_and_is_cut_at_the_row_that_was_asked_for(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let row = |n| format!("Torgersen,2026-06-{:02},{:02}:00,{n}.5\n", n / 24 + 1, n % 24);
    let rows: String = (0..600).map(row).collect();
    alice.publish_file("birds", format!("island,day,hour,temp\n{rows}"), &[SUBSCRIPTION]);
    carol.publish("notice", "Torgersen was closed to visitors.", &[SUBSCRIPTION]);
    assert!(shown(&bob, "any news on Torgersen?").contains("closed to visitors"));
    for hour in 10..24 {
        let query = format!("temp at 2026-06-09 {hour}:00");
        let reply = bob.call("search", json!({ "query": query, "maxBytes": 400 })).ok();
        assert!(snippets(&reply)[0].contains(&format!("2026-06-09,{hour}:00,")), "{reply}");
    }
}

fn a_number_or_a_date_is_found_in_another_spelling(w: &World) {
    let cases = [
        ("1043", "1,043", "1 and 43"),
        ("2,500", "2500", "2 of 500"),
        ("1234567.5", "1.234.567,5", "1234567"),
        ("9,90", "R$9,90", "990 or 9 of 90"),
        ("2026-7-9", "2026-07-09T10:30:00Z", "2026-09-07"),
        ("20260709", "diary/2026-07-09.md", "2026-09-07"),
        ("2026-07-09", "IMG_20260709.jpg", "2026-09-07"),
        ("9/7/2026", "09/07/2026", "7/9/2026"),
        ("MG-137", "MG-137,5", "MG-1375 137"),
        ("NM_000546", "NM_000546.6", "NM_000547"),
        ("S12_L001_R1_001", "S12_L001_R1_001.fastq.gz", "S13_L001_R1_001.fastq.gz"),
        ("669.3", "12,669.3", "669 3"),
        ("5.8", "MG-137,5.8", "MG-5,8,1"),
    ];
    for (number, (query, right, wrong)) in cases.into_iter().enumerate() {
        let alice = w.member(&format!("n{number}"), "s1", "alice");
        alice.publish("right", &format!("{} {right}", filler(1)), &[]);
        alice.publish("wrong", wrong, &[]);
        let reply = alice.call("search", json!({ "query": query })).ok();
        assert!(reply["results"][0]["cell"] == "right" && reply["unmatched"].is_null(), "{query}");
    }
}

fn a_file_is_read_in_the_encoding_that_it_was_saved_in(w: &World) {
    let [alice, bob, ..] = w.people();
    for (encoding, line, word) in [
        (
            encoding_rs::WINDOWS_1252,
            "Feijão;Neossolo Litólico;adubação não concluída\r\n",
            "litolico",
        ),
        (encoding_rs::WINDOWS_1251, "Урожай пшеницы собрали в августе.\n", "пшеницы"),
        (encoding_rs::SHIFT_JIS, "東の田んぼは三月に水を入れます。\n", "田んぼ"),
        (encoding_rs::GBK, "东边的水稻需要在三月灌溉，西边的小麦已经收割。", "水稻"),
        (encoding_rs::UTF_8, "aligning 99%\u{8}\u{8}\u{8}100% é\u{1a}\n", "aligning"),
    ] {
        // No letter beyond ASCII comes early, and some lie across the ends of chunks.
        let text = "1\n".repeat(70_000) + " " + &line.repeat(9000);
        let post = alice.publish_file("table", encoding.encode(&text).0, &[SUBSCRIPTION]);
        let parts = bob.agent().ask_all(&post.object_id);
        assert!(
            parts.iter().map(|it| it["claims"][0]["text"].as_str().unwrap()).collect::<String>()
                == text
        );
        let found = bob.search(json!({ "query": word }));
        assert!(found[0]["snippet"].as_str().unwrap().contains(line.trim_end()), "{word}");
    }
}

fn only_a_members_newest_graph_speaks_for_an_entity(w: &World) {
    let [alice, bob, carol, _] = w.people();
    // With so many more entities, a graph has an index of its own.
    for others in [0, 900] {
        let mut entities =
            vec![entity("LB-7", &["kept in freezer B"]), entity("Pump", &["in the shed"])];
        entities.extend((0..others).map(|n| entity(&format!("Tube {n}"), &["empty"])));
        let old = share_graph(&alice, &entities, &[]);
        entities.splice(..2, [entity("LB-7", &["kept in the cold room"])]);
        let newest = share_graph(&alice.agent(), &entities, &[]);
        let cold_room = "LB-7 (strain)\n- 2026-01-01: kept in the cold room";
        assert_eq!(shown(&bob, "LB-7 freezer"), cold_room);
        assert!(bob.agent().ask("search: freezer")["unmatched"].is_null());
        assert!(shown(&bob, "pump").contains("in the shed"));
        assert!(snippets(&bob.ask(&format!("{} LB-7", old.object_id)))[0].contains("freezer B"));

        let private = json!({ "entities": [entity("LB-7", &["lost"])] }).to_string();
        let private = alice.publish("graph:private", &private, &[]);
        let hers = share_graph(&carol, &[entity("LB-7", &["kept in the lab"])], &[]);
        let both = shown(&bob, "LB-7");
        assert!(both.contains(cold_room) && both.contains("in the lab") && !both.contains("lost"));
        alice.revoke(&newest).ok();
        assert!(shown(&bob, "LB-7").contains("freezer B"));
        for (author, post) in [(&alice, old), (&alice, private), (&carol, hers)] {
            author.revoke(&post).ok();
        }
    }
}

fn a_relation_gives_way_only_to_a_newer_graph_with_both_its_ends(w: &World) {
    let [alice, bob, ..] = w.people();
    let [marta, field, well] = ["Marta", "Riverside", "Well"].map(|name| entity(name, &["known"]));
    share_graph(&alice, &[marta.clone(), field.clone()], &[["Marta", "owns", "Riverside"]]);
    share_graph(&alice, std::slice::from_ref(&marta), &[]);
    assert_eq!(
        shown(&bob, "owns"),
        "Riverside (strain)\n- 2026-01-01: known\n- Marta owns Riverside"
    );
    share_graph(&alice, std::slice::from_ref(&field), &[]);
    assert_eq!(shown(&bob, "owns"), "Marta owns Riverside");
    share_graph(&alice, &[marta, field, well], &[]);
    assert_eq!(shown(&bob, "owns"), "");
}

fn a_long_entity_shows_its_matching_and_its_newest_facts_first(w: &World) {
    let [alice, bob, ..] = w.people();
    let mut facts = vec!["nothing new was seen on the plates today"; 300];
    facts[40] = "resists rifampicin";
    facts[299] = "moved to the cold room";
    let mut long = entity("LB-7", &facts);
    long["observations"][40]["confidence"] = 0.6.into();
    share_graph(&alice, &[long], &[["Marta", "isolated", "LB-7"]]);
    let start = "LB-7 (strain)\n- 2026-02-10: resists rifampicin (confidence 0.6)\n\
        - 2026-10-27: moved to the cold room\n- Marta isolated LB-7\n- 2026-10-26: nothing";
    for question in ["rifampicin", "2026-02-10", "does LB-7 resist rifampicin?"] {
        let reply = bob.agent().ask(&format!("search: {question}"));
        assert!(snippets(&reply)[0].starts_with(start) && reply["more"] == true, "{reply}");
    }
}

fn a_question_with_many_answers_gets_them_all_or_says_so(w: &World) {
    let [alice, bob, ..] = w.people();
    let fact = |n| if n % 5 == 0 { "resists rifampicin" } else { "kept in box 8" };
    let strains: Vec<_> = (1..=70).map(|n| entity(&format!("LB{n}"), &[fact(n)])).collect();
    share_graph(&alice, &strains, &[]);
    let question = "Which strains resist rifampicin?";
    assert_eq!(shown(&bob, question).matches("rifampicin").count(), 14);
    let reply = bob.call("search", json!({ "query": question })).ok();
    assert!(snippets(&reply)[0].matches("rifampicin").count() == 3 && reply["more"] == true);
}

in_both_modes!(
    a_snippet_is_the_best_passages_in_the_order_of_the_text,
    the_room_goes_to_the_best_passages_and_a_cut_one_keeps_its_match,
    a_question_can_be_put_to_one_post,
    every_cell_of_a_table_is_found_and_comes_with_its_header,
    a_table_leaves_room_for_a_note_and_is_cut_at_the_row_that_was_asked_for,
    a_number_or_a_date_is_found_in_another_spelling,
    a_file_is_read_in_the_encoding_that_it_was_saved_in,
    only_a_members_newest_graph_speaks_for_an_entity,
    a_relation_gives_way_only_to_a_newer_graph_with_both_its_ends,
    a_long_entity_shows_its_matching_and_its_newest_facts_first,
    a_question_with_many_answers_gets_them_all_or_says_so,
);
