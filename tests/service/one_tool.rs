//! An agent's timeline tool passes on one string, `reading`.

use serde_json::json;

use crate::support::*;

fn ask(caller: &Caller, reading: &str) -> Reply {
    caller.call("timeline", json!({ "reading": reading }))
}

#[test]
fn it_can_search_within_what_an_agent_is_shown() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    for number in 0..12 {
        alice.publish(&format!("{number:é<500}"), &"spring sowing ".repeat(40), &[SUBSCRIPTION]);
    }
    alice.publish("key", "The spare key hangs behind the beehive.", &[SUBSCRIPTION]);
    let expected = bob.agent().call("search", json!({ "query": "spare key" })).ok();
    for reading in ["search: spare key", " SEARCH :spare key\n", "Search：spare key"] {
        assert_eq!(ask(&bob.agent(), reading).ok(), expected, "{reading}");
    }
    assert!((6000..=8000).contains(&ask(&bob.agent(), "search: sowing").body.len()));
    assert!(ask(&bob.agent(), "search: ").refused(400).contains("question"));
    assert_eq!(ask(&bob.agent(), "searching").ok()["reading"], "received");
}

#[test]
fn an_object_id_gives_that_claim_and_unseen_is_like_unknown() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    let (agent, unknown) = (bob.agent(), ask(&bob.agent(), "mangrove:obj:none").ok());
    for post in [alice.publish("a", "hers", &[SUBSCRIPTION]), bob.publish("b", "his", &[])] {
        let claims = ask(&agent, &format!(" {} ", post.object_id)).ok()["claims"].take();
        assert_eq!(
            (claims.as_array().unwrap().len(), &claims[0]["object"]),
            (1, &post.activity["object"])
        );
    }
    for to in [&[][..], &[&*bob.id]] {
        assert_eq!(ask(&agent, &alice.publish("c", "unseen", to).object_id).ok(), unknown);
    }
    assert_eq!(unknown, json!({ "reading": "received" }));
}

#[test]
fn only_a_long_reply_to_an_agent_starts_with_a_hint() {
    let w = World::started(false);
    let [alice, bob, ..] = w.people();
    alice.publish("c", "x", &[SUBSCRIPTION]);
    alice.publish("c", "x", &[SUBSCRIPTION]);
    let room = 8192 + 1 - ask(&bob.agent(), "").body.len();
    for (bytes, has_hint) in [(room, false), (room + 1, true)] {
        alice.publish("c", &"x".repeat(bytes), &[SUBSCRIPTION]);
        let reply = ask(&bob.agent(), "");
        assert_eq!(reply.text().starts_with(r#"{"hint":"#), has_hint);
        assert_eq!(reply.ok()["claims"].as_array().unwrap().len(), 1);
    }
    let hint = ask(&alice.agent(), "published").ok()["hint"].to_string();
    assert!(["search:", "mangrove:obj:", "translations"].iter().all(|it| hint.contains(it)));
    assert_eq!(ask(&bob, "").ok().get("hint"), None);
}
