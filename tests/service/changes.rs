//! These are the tests of `changes`, whose main promise the random histories check.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn late_arrivals_and_quiet_departures_are_told(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let mut memory = Memory::default();
    let old = alice.publish("a", "old", &[]);
    let rumour = carol.publish("b", "rumour", &[SUBSCRIPTION]);
    let policy = dave.publish("c", "policy", &[TENANT]);
    let mut assert_news = |count: usize, remembered: &[&str]| {
        let reader = w.people()[1].agent();
        assert_eq!(memory.catch_up(&reader, Some(1)), count);
        assert_eq!(
            (memory.texts(), memory.resets),
            (remembered.iter().map(|it| it.to_string()).collect(), 0)
        );
    };
    assert_news(2, &["policy", "rumour"]);
    alice.share(&old, &bob.id).ok();
    assert_news(0, &["policy", "rumour"]);
    bob.relate("follow", &alice.id, false).ok();
    alice.decide(&rumour, false).ok();
    let [alice, bob, _, dave] = w.restarted();
    assert_news(2, &["old", "policy"]);
    alice.unshare(&old, &bob.id).ok();
    bob.relate("block", &dave.id, false).ok();
    assert_news(2, &[]);
    bob.relate("block", &dave.id, true).ok();
    dave.revoke(&policy).ok();
    assert_news(1, &["revoked"]);
}

fn a_poll_with_no_news_gives_back_its_cursor(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let seen = alice.publish("a", "news", &[SUBSCRIPTION]);
    let first = bob.agent().call("changes", json!({})).ok();
    assert_eq!(first["changes"][0]["claim"], bob.agent().claims()[0]);
    let quiet = json!({ "changes": [], "next": first["next"], "more": false, "reset": false });

    alice.publish("private", "", &[]);
    alice.revoke(&alice.publish("b", "", &[&carol.id])).ok();
    alice.publish("c", "held", &[&bob.id]);
    dave.publish("d", "", &["mangrove:group:subscription:s2"]);
    carol.relate("block", &bob.id, false).ok();
    carol.react("flag", &seen, false).ok();
    for _ in 0..2 {
        let reader = w.people()[1].agent();
        assert_eq!(reader.call("changes", json!({ "since": first["next"] })).ok(), quiet);
        // Nor does a fresh start tell more than the first did.
        let fresh = reader.call("changes", json!({})).ok();
        let shape = |page: &Value| (page["changes"].clone(), page["next"].to_string().len());
        assert_eq!(shape(&fresh), shape(&first));
        w.start();
    }
}

/// An agent is shown a chosen id on a tombstone only while it sees the post that had that id.
fn a_tombstone_that_gains_or_loses_its_id_is_told_again(w: &World) {
    let [alice, bob, ..] = w.people();
    let agent = bob.agent();
    let mut memory = Memory::default();
    alice.publish("c", "", &[SUBSCRIPTION]);
    let object = json!({ "id": "chosen", "type": "MemoryNote", "cell": "c" });
    let reply = alice.call("publish", json!({ "object": object, "to": [bob.id] }));
    let held = Post::of(reply.ok()["activity"].take());
    alice.revoke(&held).ok();
    let mut assert_current = |after: &str| {
        memory.catch_up(&agent, None);
        memory.assert_is_received_by(&agent, after);
    };
    assert_current("the revoke");
    for undo in [false, true] {
        bob.relate("follow", &alice.id, undo).ok();
        assert_current("a follow, or its undo");
    }
    bob.admit(&held).ok();
    assert_current("the admission");
}

fn one_author_has_a_key_in_each_subscription(w: &World) {
    for subscription in ["s1", "s2"] {
        w.member("t1", subscription, "alice").publish("c", subscription, &[TENANT]);
    }
    let mut memory = Memory::default();
    memory.catch_up(&w.people()[1], None);
    assert_eq!(memory.texts(), ["s1", "s2"]);
}

fn a_cursor_that_cannot_be_honoured_starts_again(w: &World) {
    let [alice, bob, ..] = w.people();
    alice.publish("a", "kept", &[SUBSCRIPTION]);
    alice.publish("b", "held", &[&bob.id]);
    let backup = fs::read(w.store.join(SHARD)).unwrap();
    let mut memory = Memory::default();
    let assert_reset = |memory: &Memory, remembered: &[&str]| {
        let mut memory = memory.clone();
        memory.catch_up(&w.people()[1].agent(), Some(1));
        assert_eq!(memory.resets, 1);
        assert_eq!(memory.texts(), remembered);
    };
    alice.publish("c", "lost", &[SUBSCRIPTION]);
    memory.catch_up(&bob.agent(), None);
    let since = memory.since.as_str().unwrap();
    for unreadable in ["nonsense", "é", &since[..since.len() / 2]] {
        assert_reset(&Memory { since: unreadable.into(), ..memory.clone() }, &["kept", "lost"]);
    }

    w.set("MANGROVE_ADMISSION", "off");
    w.start();
    assert_reset(&memory, &["held", "kept", "lost"]);
    w.set("MANGROVE_ADMISSION", "hold");

    w.kill();
    fs::write(w.store.join(SHARD), backup).unwrap();
    w.forget_lines();
    let [alice, ..] = w.restarted();
    assert_reset(&memory, &["kept"]);
    // The restored log grows to the same length, and past it.
    alice.publish("d", "next", &[SUBSCRIPTION]);
    assert_reset(&memory, &["kept", "next"]);
    alice.publish("e", "other", &[SUBSCRIPTION]);
    assert_reset(&memory, &["kept", "next", "other"]);
}

fn a_restore_of_one_subscription_is_noticed_behind_anothers_news(w: &World) {
    let [alice, bob, _, dave] = w.people();
    dave.publish("a", "kept", &[TENANT]);
    let log = w.store.join("log/t1/s2.jsonl");
    let mut memory = Memory::default();
    let backup = fs::read(&log).unwrap();
    dave.publish("b", "lost", &[TENANT]);
    alice.publish("c", "newest", &[SUBSCRIPTION]);
    memory.catch_up(&bob, None);
    w.kill();
    fs::write(log, backup).unwrap();
    w.forget_lines();
    memory.catch_up(&w.restarted()[1], None);
    assert_eq!(memory.texts(), ["kept", "newest"]);
}

fn changes_are_paged_under_what_the_proxy_reads(w: &World) {
    let [alice, bob, ..] = w.people();
    (0..3).for_each(|cell| {
        drop(alice.publish(&cell.to_string(), &"x".repeat(3 * MIB / 2), &[SUBSCRIPTION]))
    });
    let mut memory = Memory::default();
    assert_eq!([(); 2].map(|()| memory.poll(&bob, None)), [(2, true), (1, false)]);
    assert!(bob.call("changes", json!({ "limit": 0 })).refused(400).contains("limit"));
}

fn a_take_back_between_two_pages_loses_nothing(w: &World) {
    let [alice, bob, carol, _] = w.people();
    for (first, second) in [(&alice, &bob), (&bob, &alice)] {
        let since = carol.call("changes", json!({})).ok()["next"].take();
        let post = first.publish("shared twice", "", &[]);
        first.share(&post, SUBSCRIPTION).ok();
        (0..3).for_each(|cell| drop(first.publish(&cell.to_string(), "", &[SUBSCRIPTION])));
        second.share(&post, SUBSCRIPTION).ok();
        let page = carol.call("changes", json!({ "since": since, "limit": 1 })).ok();
        second.unshare(&post, SUBSCRIPTION).ok();
        let rest = carol.call("changes", json!({ "since": page["next"] })).ok();
        assert!(json!([page, rest]).to_string().contains(&post.object_id));
    }
}

in_both_modes!(
    a_take_back_between_two_pages_loses_nothing,
    late_arrivals_and_quiet_departures_are_told,
    a_poll_with_no_news_gives_back_its_cursor,
    a_tombstone_that_gains_or_loses_its_id_is_told_again,
    one_author_has_a_key_in_each_subscription,
    a_cursor_that_cannot_be_honoured_starts_again,
    a_restore_of_one_subscription_is_noticed_behind_anothers_news,
    changes_are_paged_under_what_the_proxy_reads,
);
