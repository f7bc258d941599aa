//! The timeline takes `query`, `cell` and `content` as people type them.

use serde_json::{Value, json};

use crate::support::*;

/// A text, a query, and whether the one finds the other.
const CASES: [(&str, &str, bool); 24] = [
    ("the pump is broken", "pump broken?", true),
    ("beans and maize", "\"beans, (maize)\"", true),
    ("jabłka", "jablka", true),
    ("Đà Lạt", "da lat", true),
    ("Søren", "SOREN", true),
    ("土壌のｐＨ", "pH", true),
    ("ｶｷﾞ", "カギ", true),
    ("Ana’s orchard", "Ana's", true),
    ("Ana's orchard", "Ana’s", true),
    ("مَزْرَعَة", "مزرعة", true),
    ("שָׁלוֹם", "שלום", true),
    ("강", "\u{1100}\u{1161}\u{11bc}", true),
    ("irrigation", "rigat", true),
    ("C++ at 50%", "c++ 50%", true),
    (r#"{"notes":["irriga\u00e7\u00e3o \ud83c\udf3e"]}"#, "irrigação 🌾", true),
    (r#"{"notes":["first\nsecond"]}"#, "nsecond", false),
    (r#"not JSON: C:\new"#, r"\new", true),
    ("강", "가", false),
    ("カギ", "カキ", false),
    ("pH≠7", "pH=7", false),
    ("C at 50", "C++", false),
    ("C at 50", "50%", false),
    ("किताब", "कताब", false),
    ("no question", "?", false),
];

#[test]
fn a_query_finds_what_people_mean_and_no_more() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    let is_wrong = |(text, query, is_found): &(&str, &str, bool)| {
        alice.publish("-", text, &[SUBSCRIPTION]);
        bob.list("claims", json!({ "query": query })).len() != usize::from(*is_found)
    };
    let wrong: Vec<_> = CASES.into_iter().filter(is_wrong).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

const NFC: &str = "irrigação";

const NFD: &str = "irrigac\u{327}a\u{303}o";

fn a_cell_is_the_same_however_it_is_composed(w: &World) {
    let [alice, bob, carol, _] = w.people();
    for (author, first, second) in [(&alice, NFC, NFD), (&carol, NFD, NFC)] {
        let first = author.publish(first, "daily", &[SUBSCRIPTION]);
        let second = author.publish(second, "weekly", &[SUBSCRIPTION]);
        assert_eq!((&second.activity["type"], second.cell), (&json!("Update"), first.cell));
    }
    let post = bob.publish(NFC, "", &[]);
    bob.revoke(&Post { cell: NFD.into(), ..post }).ok();
    let [_, bob, ..] = w.restarted();
    for cell in [NFC, NFD] {
        assert_eq!(texts(bob.list("claims", json!({ "cell": cell }))), ["weekly"; 2]);
        assert_eq!(bob.list("versions", json!({ "cell": cell })).len(), 6);
    }
}

fn stored_slots_in_both_spellings_stay_apart(w: &World) {
    let post = w.alice().publish(NFC, "composed", &[]).activity;
    let object = json!({ "id": "o", "type": "MemoryNote", "cell": NFD, "content": "decomposed" });
    w.plant(SHARD, [merged(post, json!({ "id": "z", "object": object }))]);
    let [alice, ..] = w.restarted();
    let on =
        |cell: &str| texts(alice.list("claims", json!({ "reading": "published", "cell": cell })));
    assert_eq!([on(NFC), on(NFD)], [["composed", "decomposed"]; 2]);
    assert_eq!(alice.publish(NFD, "new", &[]).cell, NFD);
    assert_eq!(on(NFC), ["composed", "new"]);
}

fn content_is_capped_between_characters(w: &World) {
    let [alice, bob, ..] = w.people();
    let text = "a\"<é🦀 needle";
    let post = alice.publish("c", text, &[SUBSCRIPTION]);
    alice.publish("held", text, &[&bob.id]);
    let shown = |entry: &Value| (texts(vec![entry.clone()]).remove(0), entry["truncated"] == true);
    for cap in 0..=text.len() {
        let expected = (text[..text.floor_char_boundary(cap)].to_owned(), cap < text.len());
        let capped = json!({ "maxContentBytes": cap });
        for (list, filter) in [
            ("claims", json!({})),
            ("claims", json!({ "query": "needle" })),
            ("held", json!({})),
            ("versions", json!({ "cell": "c" })),
        ] {
            assert_eq!(
                shown(&bob.list(list, merged(capped.clone(), filter))[0]),
                expected,
                "{list}"
            );
        }
        // The mark would tell an agent how long a held text is.
        assert_eq!(bob.agent().list("held", capped), bob.agent().held());
    }
    assert_eq!(texts(bob.list("claims", json!({ "objectId": post.object_id }))), [text]);
}

fn a_capped_page_holds_more_entries(w: &World) {
    let alice = w.alice();
    (0..5).for_each(|cell| drop(alice.publish(&cell.to_string(), &"x".repeat(2 * MIB), &[])));
    let pages = alice.pages("timeline", json!({ "reading": "published", "maxContentBytes": 100 }));
    assert_eq!((pages.len(), pages[0]["claims"].as_array().unwrap().len()), (1, 5));
}

fn a_revoke_that_withdrew_nothing_does_not_split_a_cell(w: &World) {
    let [alice, bob, ..] = w.people();
    alice.call("revoke", json!({ "objectId": "unknown", "cell": "\u{e9}" })).ok();
    alice.publish("e\u{301}", "first", &[SUBSCRIPTION]);
    alice.publish("\u{e9}", "second", &[SUBSCRIPTION]);
    assert_eq!(texts(bob.claims()), ["second"]);
}

in_both_modes!(
    a_cell_is_the_same_however_it_is_composed,
    stored_slots_in_both_spellings_stay_apart,
    content_is_capped_between_characters,
    a_capped_page_holds_more_entries,
    a_revoke_that_withdrew_nothing_does_not_split_a_cell,
);

#[test]
fn a_whole_number_may_have_a_fraction_of_zero() {
    let w = World::started(false);
    let alice = w.alice();
    for cell in ["a", "b", "c"] {
        let object = json!({ "type": "MemoryNote", "cell": cell, "content": "text", "size": 0.0 });
        alice.call("publish", json!({ "object": object })).ok();
    }
    let fields = json!({ "reading": "published", "limit": 2.0, "maxContentBytes": 1e0 });
    let page = alice.call("timeline", fields).ok();
    assert_eq!(texts(page["claims"].as_array().unwrap().clone()), ["t", "t"]);
    assert_eq!(alice.search(json!({ "query": "text", "limit": 2.0, "maxBytes": 1e4 })).len(), 2);
    for limit in [2.5, -1.0, 1e30] {
        assert!(alice.call("changes", json!({ "limit": limit })).refused(400).contains("`limit`"));
    }
}
