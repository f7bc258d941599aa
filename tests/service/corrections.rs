//! Both sides learn when a correction leaves a reader behind.

use serde_json::{Value, json};

use crate::support::*;

fn stale(author: &Caller) -> Value {
    author.published()[0]["stale"].take()
}

fn a_reader_is_told_once_that_there_is_a_later_version(w: &World) {
    let [alice, bob, ..] = w.people();
    alice.publish("dose", "50 ml", &[SUBSCRIPTION]);
    let (mut memory, search) = (Memory::default(), || bob.search(json!({ "query": "dose" })));
    memory.catch_up(&bob, None);
    let (mut claim, mut result) = (bob.claims().remove(0), search().remove(0));
    (claim["superseded"], result["superseded"]) = (true.into(), true.into());
    for (text, changes) in [("5 ml", 1), ("6 ml", 0)] {
        alice.publish("dose", text, &[]);
        assert_eq!(memory.catch_up(&bob, None), changes);
        assert_eq!((bob.claims(), search()), (vec![claim.clone()], vec![result.clone()]));
        memory.assert_is_received_by(&bob, text);
    }
    // A tombstone says nothing of what its author writes afterwards.
    alice.revoke(&alice.publish("dose", "7 ml", &[])).ok();
    alice.publish("dose", "8 ml", &[]);
    assert_eq!(bob.claims()[0].get("superseded"), None);
}

fn the_author_is_told_who_was_left_behind(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let first = alice.publish("dose", "50 ml", &[&bob.agent().id, &bob.id, &alice.agent().id]);
    alice.share(&first, &carol.agent().id).ok();
    // The author must not learn of either.
    bob.dismiss(&first).ok();
    carol.relate("block", &alice.id, false).ok();
    let reply = alice.with_key("k").try_publish("dose", "5 ml", &[]).ok();
    let both = json!([bob.id, carol.agent().id]);
    assert_eq!([&reply["stale"], &stale(&alice)], [&both; 2]);
    assert!(reply["note"].as_str().unwrap().contains("share"));

    let second = Post::of(reply["activity"].clone());
    alice.share(&second, &carol.id).ok();
    assert_eq!(stale(&alice), json!([bob.id]));
    alice.share(&second, SUBSCRIPTION).ok();
    assert_eq!(stale(&alice), Value::Null);
    let [alice, ..] = w.restarted();
    assert_eq!(alice.with_key("k").try_publish("dose", "5 ml", &[]).ok(), reply);
}

fn a_wider_group_covers_a_narrower_one_and_a_revoke_covers_all(w: &World) {
    let alice = w.alice();
    alice.publish("c", "1", &[SUBSCRIPTION]);
    alice.publish("c", "2", &[TENANT]);
    assert_eq!(stale(&alice), Value::Null);
    let last = alice.publish("c", "3", &[SUBSCRIPTION]);
    assert_eq!(stale(&alice), json!([TENANT]));
    alice.revoke(&last).ok();
    alice.publish("c", "4", &[]);
    assert_eq!(alice.try_publish("c", "5", &[]).ok().get("note"), None);
}

in_both_modes!(
    a_reader_is_told_once_that_there_is_a_later_version,
    the_author_is_told_who_was_left_behind,
    a_wider_group_covers_a_narrower_one_and_a_revoke_covers_all,
);
