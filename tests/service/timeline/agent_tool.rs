//! An agent's tool passes on one string, `reading`, and `Caller::ask` holds each reply to 8 KiB.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

/// The same text on so many cells.
fn publish_many(author: &Caller, count: usize, text: &str, to: &str) -> Vec<Post> {
    (0..count).map(|number| author.publish(&number.to_string(), text, &[to])).collect()
}

/// Whether every text and list in `cut` begins the same one in `whole`, and all else is equal.
fn begins(cut: &Value, whole: &Value) -> bool {
    match (cut, whole) {
        (Value::String(cut), Value::String(whole)) => whole.starts_with(cut),
        (Value::Array(cut), Value::Array(whole)) => whole.starts_with(cut),
        (Value::Object(cut), Value::Object(whole)) => {
            whole.iter().all(|(name, value)| begins(&cut[name], value))
        }
        _ => cut == whole,
    }
}

/// Newest first, across replies.
fn newest_first(replies: &[Value], list: &str) -> Vec<Value> {
    let mut replies = replies.to_vec();
    if list != "claims" {
        replies
            .iter_mut()
            .filter_map(|it| it.get_mut(list)?.as_array_mut())
            .for_each(|it| it.reverse());
    }
    entries(&replies, list)
}

#[test]
fn following_next_reading_gives_what_a_programs_pages_give() {
    for seed in 0..rounds("MANGROVE_TEST_HISTORIES", 6) {
        let w = World::started(seed % 2 == 1);
        let mut random = Rng::with_seed(seed);
        let [alice, bob, carol, _] = w.people();
        let mut undecided = Vec::new();
        for number in 0..random.usize(..120) {
            let author = random.choice([&alice, &bob, &bob.agent()]).unwrap().clone();
            let to = random
                .choice([&[SUBSCRIPTION][..], &[&bob.id], &[&bob.id, &carol.id]])
                .unwrap()
                .to_vec();
            let [cell, text] = [[5, 1000], [100, 3000]].map(|sizes| {
                let most_chars = sizes[usize::from(random.u8(..4) == 0)];
                awkward_text(&mut random, most_chars)
            });
            let post = author.publish(&format!("{} {cell}.", number % 70), &text, &to);
            match random.u8(..8) {
                0 => drop(w.member("t1", "s1", &author.account).revoke(&post).ok()),
                1 | 2 => drop(bob.admit(&post)),
                3 => {
                    let object = json!({ "id": format!("o{number}"), "type": "MemoryNote", "cell": number.to_string() });
                    let fields = json!({ "id": format!("a{number}"), "object": object, "to": [SUBSCRIPTION] });
                    undecided.push(merged(post.activity, fields));
                }
                _ => {}
            }
        }
        w.plant(SHARD, undecided);
        let agent = w.restarted()[1].agent();
        for reading in ["received", "published", "pending"] {
            let replies = agent.ask_all(reading);
            let pages = agent.pages("timeline", json!({ "reading": reading }));
            assert!(
                replies.iter().all(|it| it["next"].is_string() == it["nextReading"].is_string())
            );
            for list in ["claims", "held", "pending"] {
                let shown = newest_first(&replies, list);
                let whole = newest_first(&pages, list);
                assert_eq!(shown.len(), whole.len(), "seed {seed}: {reading}, {list}");
                for (shown, whole) in shown.iter().zip(&whole) {
                    let is_cut = shown["truncated"] == true
                        && merged(whole.clone(), json!({ "truncated": true })) != *shown;
                    assert!(
                        shown == whole || is_cut && begins(shown, whole),
                        "seed {seed}: {shown}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_list_that_fits_is_whole_and_one_byte_more_cuts_it() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    let publish = |text: &str| {
        alice.publish("c", text, &[SUBSCRIPTION]);
        bob.agent().call("timeline", json!({}))
    };
    publish("");
    let fitting = "<".repeat(1000) + &"x".repeat(8000 - publish(&"<".repeat(1000)).body.len());
    let reply = publish(&fitting);
    assert_eq!(go_escaped(reply.text()).len(), 8000);
    assert_eq!(entries(&[reply.ok()], "claims"), bob.agent().claims());

    let reply = publish(&(fitting + "x")).ok();
    let claim = &reply["claims"][0];
    assert_eq!(
        (&claim["object"]["content"], &claim["truncated"]),
        (&json!("<".repeat(300)), &json!(true))
    );
    assert_eq!((reply.get("next"), reply.get("nextReading")), (None, None));
}

#[test]
fn every_list_for_the_tool_starts_with_a_hint_and_nothing_else_does() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    for reading in ["received", "published", "pending", "relations", "anything"] {
        let reply = bob
            .agent()
            .call("timeline", json!({ "reading": reading, "limit": null, "unknown": 1 }));
        assert!(reply.text().starts_with(r#"{"hint":"#));
        let hint = reply.ok()["hint"].to_string();
        assert!(
            ["search: QUESTION", "object id", "nextReading"].iter().all(|it| hint.contains(it))
        );
    }
    let text = "x".repeat(9000);
    let post = alice.publish("c", &text, &[SUBSCRIPTION]);
    for reading in ["search: c", &post.object_id] {
        assert_eq!(bob.agent().ask(reading).get("hint"), None);
    }
    let whole = json!({ "reading": "received", "claims": bob.claims() });
    assert_eq!(bob.ask("received"), whole);
    for fields in [json!({ "limit": 50 }), json!({ "cursor": "" }), json!({ "governs": false })] {
        assert_eq!(bob.agent().call("timeline", fields).ok(), whole);
    }
}

#[test]
fn held_entries_and_claims_both_get_room() {
    let w = World::started(false);
    let [alice, bob, carol, _] = w.people();
    publish_many(&alice, 40, &"x".repeat(400), SUBSCRIPTION);
    publish_many(&carol, 200, "unread", &bob.id);
    let reply = bob.agent().ask("received");
    let count = |list: &str| reply[list].as_array().unwrap().len();
    assert!(count("claims") >= 6 && count("held") >= 6, "{reply}");

    // A program may take over from `next`.
    let rest = bob.agent().list("claims", json!({ "cursor": reply["next"] }));
    assert_eq!(rest, bob.agent().claims()[count("claims")..]);
}

#[test]
fn an_entry_fits_however_long_each_of_its_fields_is() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    let post = alice.publish("first", "", &[SUBSCRIPTION]);
    let long = |number: usize| format!("{}{number}", "<".repeat(9000));
    let names = (0..500).map(|it| format!("mangrove:actor:member-{it}:person"));
    let to: Vec<_> = names.chain([long(0), SUBSCRIPTION.to_owned()]).collect();
    let ids = [1, 2, 3].map(|number| format!("mangrove:obj:{number}"));
    let lines = (1..).zip(&ids).flat_map(|(number, id)| {
        let object = json!({
            "id": id, "type": "MemoryNote", "cell": long(number), "content": "\u{1}".repeat(9000),
            "mediaType": long(0), "blob": long(0), "fileName": long(0),
        });
        let id = format!("{number}{}", long(0));
        let accept = json!({ "id": format!("accept-{number}"), "inReplyTo": id });
        [
            merged(post.activity.clone(), json!({ "id": id, "to": to, "object": object })),
            merged(w.log()[1].clone(), accept),
        ]
    });
    w.plant(SHARD, lines.collect::<Vec<_>>());
    w.start();
    for (member, reading) in [(alice, "published"), (bob, "received")] {
        let agent = w.member("t1", "s1", &member.account).agent();
        let claims = entries(&agent.ask_all(reading), "claims");
        assert_eq!(claims.iter().filter(|it| it["truncated"] == true).count(), ids.len());
        assert_eq!(claims.len(), ids.len() + 1);
        let parts = entries(&agent.ask_all(&ids[0]), "claims");
        let text: String =
            parts.iter().map(|it| it["object"]["content"].as_str().unwrap()).collect();
        assert_eq!(text, "\u{1}".repeat(9000));
        assert_eq!(agent.ask("search: 2")["results"][0]["objectId"], ids[1]);
    }
}

#[test]
fn each_part_of_a_list_is_decided_afresh() {
    let w = World::started(false);
    let [alice, bob, _, dave] = w.people();
    publish_many(&alice, 30, &"secret ".repeat(50), SUBSCRIPTION);
    let next = bob.agent().ask("received")["nextReading"].as_str().unwrap().to_owned();
    let is_shown_to = |reader: &Caller| reader.agent().ask(&next).to_string().contains("secret");
    assert!(is_shown_to(&bob) && !is_shown_to(&dave));
    bob.relate("block", &alice.id, false).ok();
    assert!(!is_shown_to(&bob));
}

#[test]
fn a_next_reading_with_any_slip_is_refused_by_name() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    let posts = publish_many(&alice, 30, &"x".repeat(9000), SUBSCRIPTION);
    for reading in [&posts[0].object_id, "received"] {
        let next = bob.agent().ask(reading)["nextReading"].as_str().unwrap().to_owned();
        for copy in [format!(" {next}\n"), format!("`{next}`"), format!("\"{next}\"")] {
            assert_eq!(bob.agent().ask(&copy), bob.agent().ask(&next));
        }
        let cursor = bob.agent().ask("received")["next"].take();
        for slip in [json!(format!("nextReading: {next}")), json!(next["next:".len()..]), cursor] {
            bob.agent().call("timeline", json!({ "reading": slip })).refused(400);
        }
        for at in "next:".len()..next.len() {
            for slip in [next[..at].to_owned(), format!("{}{}", &next[..at], &next[at + 1..])] {
                let reply = bob.agent().call("timeline", json!({ "reading": slip }));
                assert!(reply.refused(400).contains("`reading`"), "{slip}");
            }
        }
    }
}

#[test]
fn many_relations_come_in_parts() {
    let w = World::started(false);
    let alice = w.alice();
    let follow = alice.relate("follow", &w.people()[1].id, false).ok()["activity"].take();
    let lines = (0..700).map(|number| {
        let verb = ["Follow", "Block"][number % 2];
        let target = format!("mangrove:actor:m{number}:person");
        merged(
            follow.clone(),
            json!({ "id": format!("a{number}"), "type": verb, "target": target }),
        )
    });
    w.plant(SHARD, lines);
    let [alice, ..] = w.restarted();
    let replies = alice.agent().ask_all("relations");
    let whole = [alice.ask("relations")];
    assert!(replies.len() > 2);
    for list in ["follows", "blocks"] {
        assert_eq!(entries(&replies, list), entries(&whole, list));
    }
}

#[test]
fn it_can_search_within_what_an_agent_is_shown() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    for number in 0..12 {
        let table = "<tr><td>sowing</td></tr>".repeat(40);
        alice.publish(&format!("{number:é<200}"), &table, &[SUBSCRIPTION]);
    }
    alice.publish("key", "The spare key hangs behind the beehive.", &[SUBSCRIPTION]);
    let expected = bob.agent().call("search", json!({ "query": "spare key" })).ok();
    for reading in ["search: spare key", " SEARCH :spare key\n", "Search：spare key"] {
        assert_eq!(bob.agent().ask(reading), expected, "{reading}");
    }
    let reply = bob.agent().ask("search: sowing");
    assert!(go_escaped(reply.to_string()).len() > 6000 && reply["more"] == true);
    assert_eq!(bob.agent().ask("searching")["reading"], "received");
}

#[test]
fn a_search_refuses_what_it_cannot_use() {
    let w = World::started(false);
    let refusal = |fields| w.alice().agent().call("timeline", fields).refused(400);
    assert!(refusal(json!({ "reading": "search: " })).contains("question"));
    for name in ["cell", "only", "cursor", "objectId", "query"] {
        let said = refusal(json!({ "reading": "search: lime", name: "claims" }));
        assert!(said.starts_with(&format!("`{name}`")), "{said}");
    }
}
