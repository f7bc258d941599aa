//! Both sides learn when a correction leaves a reader behind.

use serde_json::{Value, json};

use crate::support::*;

fn stale(author: &Caller) -> Value {
    author.published()[0]["stale"].take()
}

fn a_reader_is_told_once_that_there_is_a_later_version(w: &World) {
    let [alice, bob, ..] = w.people();
    alice.publish("dose", "50 ml", &[SUBSCRIPTION]);
    let mut memory = Memory::default();
    let search = || bob.search(json!({ "query": "dose" }));
    memory.catch_up(&bob, None);
    let mut claim = bob.claims().remove(0);
    let mut result = search().remove(0);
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

fn a_human_corrects_their_agent(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let marks = |reader: &Caller| {
        let by_agent = json!({ "author": alice.agent().id });
        reader.list("claims", by_agent).remove(0)["superseded"].take()
    };
    let first = alice.agent().publish("lime", "5 t/ha", &[&bob.id, &carol.id]);
    alice.agent().publish("gypsum", "1 t/ha", &[TENANT]);
    for reader in [&bob, &carol] {
        reader.admit(&first).ok();
    }
    let mut memories = [&bob, &carol, &dave].map(|reader| (reader, Memory::default()));
    let mut changes = || memories.each_mut().map(|(reader, memory)| memory.catch_up(reader, None));
    changes();

    // Dave is in another subscription.
    let gypsum = alice.publish("gypsum", "none", &[]);
    assert_eq!((marks(&dave), changes()), (json!(true), [1, 1, 1]));
    alice.revoke(&gypsum).ok();
    assert_eq!((marks(&dave), changes()), (Value::Null, [1, 1, 1]));

    let reply = alice.with_key("k").try_publish("lime", "2.5 t/ha", &[&bob.id]).ok();
    assert_eq!([&reply["stale"], &stale(&alice)], [&json!([carol.id]); 2]);
    assert_eq!(changes(), [1, 1, 0]);
    let on_lime = |reader: &Caller| reader.list("claims", json!({ "cell": "lime" }));
    assert_eq!(on_lime(&carol)[0]["superseded"], true);
    assert_eq!(alice.agent().ask(&first.object_id)["claims"][0]["superseded"], true);
    bob.admit(&Post::of(reply["activity"].clone())).ok();
    assert_eq!(texts(on_lime(&bob)), ["2.5 t/ha", "5 t/ha"]);

    // The agent's next word is newer than the correction, and does not correct the human.
    let again = alice.agent().try_publish("lime", "4 t/ha", &[&carol.id]).ok();
    assert_eq!(again["stale"], json!([bob.id]));
    carol.admit(&Post::of(again["activity"].clone())).ok();
    assert_eq!(on_lime(&carol)[0].get("superseded"), None);
    assert_eq!(
        (&on_lime(&bob)[0]["author"], on_lime(&bob)[0].get("superseded")),
        (&json!(alice.id), None)
    );
    assert!(alice.published().iter().all(|it| it["author"] != alice.id || it["stale"].is_null()));
    let [alice, ..] = w.restarted();
    assert_eq!(alice.with_key("k").try_publish("lime", "2.5 t/ha", &[&bob.id]).ok(), reply);
}

#[test]
fn changes_tell_of_a_turned_mark_once_however_often_it_turned() {
    let w = World::started(false);
    let [alice, bob, _, dave] = w.people();
    for (cell, to) in [("a", SUBSCRIPTION), ("b", TENANT), ("c", TENANT)] {
        alice.agent().publish(cell, "5", &[to]);
    }
    let mut memories = [&bob, &dave].map(|reader| (reader, Memory::default()));
    let mut changes = || memories.each_mut().map(|(reader, it)| it.catch_up(reader, Some(1)));
    changes();
    for round in 0..4 {
        for cell in ["a", "b", "c"] {
            let private = alice.publish(cell, "2.5", &[]);
            if round < 3 {
                alice.revoke(&private).ok();
            }
        }
    }
    assert_eq!(changes(), [3, 2]);
}

#[test]
fn a_correction_counts_whatever_the_clock_says_and_however_the_cell_is_spelled() {
    let w = World::started(false);
    let activity = w.alice().agent().publish("other", "", &[]).activity;
    let object = json!({ "id": "o", "type": "MemoryNote", "cell": "cafe\u{301}", "content": "5" });
    let ahead = json!({ "id": "a", "object": object, "published": "2100-01-01T00:00:00Z" });
    w.plant(SHARD, [merged(activity, ahead)]);
    let [alice, ..] = w.restarted();
    alice.publish("caf\u{e9}", "2.5", &[]);
    let claims = alice.published();
    assert_eq!((&claims[1]["object"]["id"], &claims[1]["superseded"]), (&json!("o"), &json!(true)));

    alice.agent().publish("ma\u{e7}a", "5", &[]);
    alice.publish("mac\u{327}a", "2.5", &[]);
    assert_eq!(
        alice.list("claims", json!({ "reading": "published", "cell": "ma\u{e7}a" }))[1]["superseded"],
        true
    );
}

in_both_modes!(
    a_human_corrects_their_agent,
    a_reader_is_told_once_that_there_is_a_later_version,
    the_author_is_told_who_was_left_behind,
    a_wider_group_covers_a_narrower_one_and_a_revoke_covers_all,
);
