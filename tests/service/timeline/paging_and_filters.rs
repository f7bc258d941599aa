//! The timeline and `history` come in pages, and can be filtered.

use serde_json::{Value, json};

use crate::support::*;

fn cells(entries: Vec<Value>) -> Vec<Value> {
    entries.into_iter().map(|mut entry| entry["object"]["cell"].take()).collect()
}

fn a_page_holds_all_that_the_proxy_can_read(w: &World) {
    let [alice, bob, ..] = w.people();
    for number in 0..24 {
        alice.publish(&number.to_string(), &"x".repeat(250_000), &[SUBSCRIPTION]);
    }
    let reply = bob.call("timeline", json!({}));
    assert!((4 * MIB - 251_000..4 * MIB).contains(&reply.body.len()));
    assert_eq!(cells(bob.claims()), (0..24).rev().map(|it| it.to_string()).collect::<Vec<_>>());
}

fn a_limit_counts_all_lists_together(w: &World) {
    let [alice, bob, ..] = w.people();
    for (cell, to) in [
        ("a", SUBSCRIPTION),
        ("b", &bob.id),
        ("c", SUBSCRIPTION),
        ("d", &bob.id),
        ("e", SUBSCRIPTION),
    ] {
        alice.publish(cell, "", &[to]);
    }
    let page = bob.call("timeline", json!({ "limit": 4 })).ok();
    let list = |name: &str| cells(page[name].as_array().unwrap().clone());
    assert_eq!([list("claims"), list("held")], [vec!["e", "c", "a"], vec!["d"]]);
    alice.publish("f", "", &[SUBSCRIPTION]);
    let [_, bob, ..] = w.restarted();
    let rest = |name| cells(bob.list(name, json!({ "cursor": page["next"] })));
    assert_eq!(["claims", "held"].map(rest), [vec![], vec!["b"]]);
    assert_eq!(bob.call("timeline", json!({ "limit": 6 })).ok().get("next"), None);
    let next = page["next"].as_str().unwrap();
    for cursor in ["nonsense", &next[..next.len() - 4]] {
        assert!(bob.call("timeline", json!({ "cursor": cursor })).refused(400).contains("cursor"));
    }
    for limit in [json!(0), json!(-1), json!(1.5), json!("7")] {
        assert!(bob.call("timeline", json!({ "limit": limit })).refused(400).contains("limit"));
    }
}

fn equal_stamps_are_neither_skipped_nor_repeated(w: &World) {
    let first = w.alice().publish("0", "", &[]).activity;
    let copy = |number: u32| {
        let object =
            json!({ "id": number.to_string(), "type": "MemoryNote", "cell": number.to_string() });
        merged(first.clone(), json!({ "id": format!("mangrove:act:{number}"), "object": object }))
    };
    w.plant(SHARD, (1..600).map(copy));
    let [alice, ..] = w.restarted();
    assert_eq!(alice.pages("timeline", json!({ "reading": "published" })).len(), 1);
    assert_eq!(alice.published().len(), 600);
    assert_eq!(
        alice.list("claims", json!({ "reading": "published", "limit": 7 })),
        alice.published()
    );
}

fn a_stored_entry_too_big_for_any_page_is_truncated(w: &World) {
    let first = w.alice().publish("small", "kept", &[]).activity;
    let huge = |(id, cell, content): (&str, String, String)| {
        let object = json!({ "id": id, "type": "MemoryNote", "cell": cell, "content": content });
        merged(first.clone(), json!({ "id": id, "object": object }))
    };
    w.plant(
        SHARD,
        [("x", "c".into(), "x".repeat(9 * MIB)), ("y", "é".repeat(2 * MIB), "y".into())].map(huge),
    );
    let claims = w.restarted()[0].published();
    assert_eq!(
        claims.iter().map(|claim| claim["truncated"] == true).collect::<Vec<_>>(),
        [true, true, false]
    );
    assert_eq!(texts(claims), ["", "", "kept"]);
}

fn filters_combine_and_ignore_case_and_accents(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let post = alice.publish("Adubação", "NPK no talha\u{303}o 7, Straße", &[SUBSCRIPTION]);
    carol.publish("Adubação", "só calcário", &[SUBSCRIPTION]);
    carol.name_blob(&w.upload("x"), "mapa", "TALHÃO.csv", &[SUBSCRIPTION]).ok();
    for (filter, expected) in [
        (json!({ "query": "adubacao" }), 2),
        (json!({ "query": " ADUBAÇÃO  talhao strasse" }), 1),
        (json!({ "query": "talhão", "limit": 1 }), 2),
        (json!({ "query": "talhao calcario" }), 0),
        (json!({ "query": "talhao", "author": carol.id }), 1),
        (json!({ "cell": "Adubação", "limit": 1 }), 2),
        (json!({ "cell": "adubação" }), 0),
        (json!({ "author": "nobody" }), 0),
        (json!({ "objectId": post.object_id, "cell": "Adubação" }), 1),
        (json!({ "objectId": post.object_id, "cell": "mapa" }), 0),
    ] {
        assert_eq!(bob.agent().list("claims", filter.clone()).len(), expected, "{filter}");
    }
    assert!(
        bob.call("timeline", json!({ "query": "a ".repeat(65) })).refused(400).contains("64 words")
    );
}

fn a_query_reads_on_past_what_does_not_match(w: &World) {
    let alice = w.alice();
    alice.publish("needle", "", &[]);
    for number in 0..5 {
        alice.publish(&number.to_string(), &"hay ".repeat(MIB / 2), &[]);
    }
    let pages = alice.pages("timeline", json!({ "reading": "published", "query": "needle" }));
    assert_eq!((pages.len(), &pages[0]["claims"][0]["cell"]), (1, &json!("needle")));
}

fn an_agents_filter_never_matches_what_is_cut(w: &World) {
    let [alice, bob, ..] = w.people();
    let post = alice.publish("secret", "secret", &[&bob.id]);
    for filter in [
        json!({ "cell": "secret" }),
        json!({ "query": "secret" }),
        json!({ "objectId": post.object_id }),
    ] {
        assert_eq!(bob.list("held", filter.clone()).len(), 1);
        assert_eq!(bob.agent().call("timeline", filter).ok(), json!({ "reading": "received" }));
    }
    assert_eq!(bob.agent().list("held", json!({ "author": alice.id })).len(), 1);
}

fn history_shows_withdrawn_content_to_its_author_only(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let first = alice.publish("c", "withdrawn", &[SUBSCRIPTION]);
    alice.revoke(&first).ok();
    alice.publish("c", "private", &[]);
    alice.publish("c", "held", &[&bob.id]);
    carol.publish("c", "carol's", &[SUBSCRIPTION]);
    let history = |reader: &Caller, author: &str| {
        let versions =
            reader.list("versions", json!({ "cell": "c", "author": author, "limit": 1 }));
        versions.into_iter().flat_map(|version| texts(vec![version])).collect::<Vec<_>>()
    };
    assert_eq!(history(&alice, ""), ["carol's", "held", "private", "revoked", "withdrawn"]);
    assert_eq!(history(&bob, &alice.id), ["held", "revoked", ""]);
    assert_eq!(history(&bob.agent(), ""), ["carol's", "revoked", ""]);
    assert_eq!(dave.call("history", json!({ "cell": "c" })).ok(), json!({ "versions": [] }));
}

in_both_modes!(
    a_page_holds_all_that_the_proxy_can_read,
    a_limit_counts_all_lists_together,
    equal_stamps_are_neither_skipped_nor_repeated,
    a_stored_entry_too_big_for_any_page_is_truncated,
    filters_combine_and_ignore_case_and_accents,
    a_query_reads_on_past_what_does_not_match,
    an_agents_filter_never_matches_what_is_cut,
    history_shows_withdrawn_content_to_its_author_only,
);
