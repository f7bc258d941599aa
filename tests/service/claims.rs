//! Publishing, the per-author fold, revoking, and reactions.

use std::thread;

use serde_json::json;

use crate::support::*;

fn authors_never_overwrite_each_other(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    alice.publish("ph", "5.8", &[SUBSCRIPTION]);
    bob.publish("ph", "6.4", &[SUBSCRIPTION]);
    alice.agent().publish("ph", "5.9", &[]);
    alice.publish("ph", "private", &[]);
    assert_eq!(texts(carol.claims()), ["5.8", "6.4"]);
    assert_eq!(texts(alice.published()), ["5.9", "private"]);
    assert!(dave.claims().is_empty() && w.member("t2", "s1", "carol").claims().is_empty());
}

fn a_claim_is_created_updated_revoked_and_created_again(w: &World) {
    let alice = w.alice();
    alice.publish("c", "one", &[]);
    let second = alice.publish("c", "two", &[]);
    let claim = json!({
        "cell": "c", "author": alice.id, "object": second.activity["object"], "audience": [],
        "published": second.activity["published"], "deleted": false, "action": "updated", "evidence": 0,
    });
    assert_eq!(alice.published(), [claim]);
    let reply = alice.revoke(&second).ok();
    assert_eq!(
        reply["note"],
        "tombstoned, not erased: anything already delivered to another scope stays delivered"
    );
    let label = json!({ "id": second.object_id, "type": "MemoryNote", "cell": "c" });
    assert_eq!([&reply["activity"]["object"], &alice.published()[0]["object"]], [&label; 2]);
    alice.publish("c", "three", &[]);
    let verbs: Vec<_> = w.log().into_iter().map(|mut line| line["type"].take()).collect();
    assert_eq!(verbs, ["Create", "Update", "Delete", "Create"]);
}

fn an_object_has_one_of_two_shapes(w: &World) {
    let blob = w.upload("bytes");
    let long = "x".repeat(4097);
    for (object, field) in [
        (json!({ "type": "MemoryNote" }), "cell"),
        (json!({ "type": "Note", "cell": "c" }), "type"),
        (json!({ "type": "MemoryNote", "cell": "c", "blob": blob }), "blob"),
        (json!({ "type": "MemoryNote", "cell": "c", "fileName": "a" }), "fileName"),
        (json!({ "type": "MemoryNote", "cell": "c", "size": 1 }), "size"),
        (json!({ "type": "MemoryNote", "cell": long }), "cell"),
        (json!({ "type": "MemoryNote", "cell": "c", "id": long }), "id"),
        (json!({ "type": "MemoryNote", "cell": "c", "mediaType": long }), "mediaType"),
        (
            json!({ "type": "MemoryFile", "cell": "c", "blob": blob, "fileName": "a", "content": "x" }),
            "content",
        ),
        (json!({ "type": "MemoryFile", "cell": "c", "blob": blob }), "fileName"),
        (json!({ "type": "MemoryFile", "cell": "c", "blob": blob, "fileName": long }), "fileName"),
        (json!({ "type": "MemoryFile", "cell": "c", "blob": "../keys", "fileName": "a" }), "blob"),
    ] {
        assert!(
            w.alice().call("publish", json!({ "object": object })).refused(400).contains(field)
        );
    }
    let alice = w.alice();
    assert!(alice.try_publish("c", "", &[&*alice.id; 1001]).refused(400).contains("`to`"));
    alice.publish(&long[1..], "", &[&*alice.id; 1000]);
}

fn the_size_limits_count_the_logs_encoding(w: &World) {
    let alice = w.alice();
    let frame = r#"{"id":"mangrove:obj:","type":"MemoryNote","cell":"c","content":""}"#.len() + 24;
    alice.publish("c", &"x".repeat(3 * MIB - frame), &[]);
    assert_eq!(texts(alice.published())[0].len(), 3 * MIB - frame);
    for (content, limit) in
        [("x".repeat(3 * MIB - frame + 1), 3), ("<".repeat(MIB), 3), ("x".repeat(8 * MIB), 8)]
    {
        assert!(
            alice.try_publish("c", &content, &[]).refused(413).contains(&(limit * MIB).to_string())
        );
    }
}

fn a_chosen_object_id_is_taken_once_in_a_tenant(w: &World) {
    let publish = |caller: Caller| {
        let object = json!({ "id": "chosen", "type": "MemoryNote", "cell": "c" });
        thread::spawn(move || caller.call("publish", json!({ "object": object })).status)
    };
    let mut statuses = w.people().map(publish).map(|racer| racer.join().unwrap());
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 409, 409, 409]);
    assert_eq!(publish(w.member("t2", "s1", "zed")).join().unwrap(), 200);
}

fn entries_are_ordered_by_instant_and_then_by_id(w: &World) {
    let first = w.alice().publish("other", "", &[]).activity;
    let version = |(id, cell, published): (&str, &str, &str)| {
        let object = json!({ "id": id, "type": "MemoryNote", "cell": cell, "content": id });
        merged(
            first.clone(),
            json!({ "id": format!("mangrove:act:{id}"), "object": object, "published": published }),
        )
    };
    let versions = [
        ("a", "spelling", "2020-01-01T10:00:00.5000000001Z"),
        ("b", "spelling", "2020-01-01t10:00:00z"),
        ("c", "spelling", "2020-01-01T10:30:00+01:00"),
        ("z", "tie", "2020-01-01T10:00:00Z"),
        ("f", "tie", "2020-01-01T11:00:00+01:00"),
        ("e", "future", "9999-12-31T00:00:00Z"),
    ];
    w.plant(SHARD, versions.map(version));
    let [alice, ..] = w.restarted();
    assert_eq!(texts(alice.published()), ["", "a", "e", "z"]);
    assert_eq!(
        alice.publish("future", "later", &[]).activity["published"],
        "9999-12-31T00:00:00.000000001Z"
    );
    w.run(&["verify"]).ok();
}

fn only_its_human_revokes_a_post(w: &World) {
    let [alice, bob, ..] = w.people();
    alice.publish("c", "mine", &[]);
    let post = alice.agent().publish("c", "the agent's", &[SUBSCRIPTION]);
    let said = alice.agent().revoke(&post).refused(403);
    assert_eq!(said, "only the human may revoke; an agent cannot revoke on its own authority");
    let wrong_cell = Post { cell: "another".into(), ..post.clone() };
    bob.revoke(&wrong_cell).refused(403);
    alice.revoke(&wrong_cell).refused(400);
    assert_eq!(alice.revoke(&post).ok()["activity"]["actor"], alice.id);
    assert_eq!(texts(alice.published()), ["mine", "revoked"]);
    assert_eq!(
        (texts(bob.claims()), &bob.claims()[0]["author"]),
        (vec!["revoked".into()], &json!(alice.agent().id))
    );
}

fn a_tombstone_goes_wherever_the_claim_went(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let first = alice.publish("c", "one", &[&bob.id]);
    alice.share(&first, &carol.id).ok();
    alice.unshare(&first, &carol.id).ok();
    let last = alice.publish("c", "two", &[]);
    let tombstone =
        alice.call("revoke", json!({ "objectId": "typed", "cell": "c" })).ok()["activity"].take();
    assert_eq!(tombstone["to"], json!([bob.id, carol.id]));
    assert_eq!([&tombstone["inReplyTo"], &tombstone["object"]["id"]], [&last.object_id; 2]);
    for human in [&bob, &carol] {
        assert_eq!(texts(human.claims()), ["revoked"]);
        assert!(human.held().is_empty() && human.agent().claims().is_empty());
    }
    assert!(dave.claims().is_empty());
    alice.publish("c", "again", &[&bob.id]);
    assert_eq!(
        (texts(bob.claims()), texts(bob.held())),
        (vec!["revoked".into()], vec!["again".into()])
    );
}

fn likes_weigh_and_receipts_go_to_the_author(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let post = alice.publish("c", "", &[TENANT]);
    for caller in [&bob, &bob, &dave, &carol] {
        caller.react("LIKE", &post, false).ok();
    }
    let undo = carol.react("like", &post, true).ok()["activity"].take();
    assert_eq!(
        [&undo["type"], &undo["undoType"], &undo["inReplyTo"]],
        ["Undo", "Like", &post.object_id]
    );
    carol.agent().call("react", json!({ "kind": "read", "ref": post.id })).ok();
    bob.react("read", &post, false).ok();
    bob.react("boost", &post, false).refused(400);

    let [alice, bob, carol, _] = w.restarted();
    let own = &alice.published()[0];
    let bobs = &bob.agent().claims()[0];
    let carols = &carol.claims()[0];
    assert_eq!([&own["evidence"], &bobs["evidence"]], [2, 2]);
    assert_eq!(own["readBy"], json!([bob.id, carol.agent().id]));
    assert_eq!((&bobs["read"], bobs.get("readBy"), carols.get("read")), (&json!(true), None, None));
}

fn nobody_reacts_to_what_has_not_reached_them(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let post = alice.publish("c", "", &[&bob.id]);
    for caller in [&carol, &dave, &bob.agent()] {
        caller.react("like", &post, false).refused(403);
        caller.react("like", &post, true).ok();
    }
    alice.publish("c", "", &[TENANT]);
    let private = alice.publish("c", "", &[]);
    bob.react("read", &private, false).refused(403);
    alice.revoke(&private).ok();
    for reader in [bob, dave] {
        reader.react("read", &private, false).ok();
        assert_eq!(reader.claims()[0]["read"], true);
    }
}

fn an_unknown_reference_never_takes_effect(w: &World) {
    let [alice, bob, _, dave] = w.people();
    for caller in [bob, dave] {
        caller.call("react", json!({ "kind": "like", "ref": "later" })).ok();
    }
    let object = json!({ "id": "later", "type": "MemoryNote", "cell": "c" });
    alice.call("publish", Caller::licensed(json!({ "object": object, "to": [TENANT] }))).ok();
    assert_eq!(alice.published()[0]["evidence"], 0);
    assert_eq!(w.restarted()[0].published()[0]["evidence"], 0);
}

fn a_reaction_that_races_its_post_reads_the_same_after_a_restart(w: &World) {
    let [alice, bob, _, dave] = &w.people();
    for round in 0..40 {
        let id = format!("id{round}");
        let like = json!({ "kind": "like", "ref": id });
        let object = json!({ "id": id, "type": "MemoryNote", "cell": id });
        let to = &[TENANT][..round % 2];
        thread::scope(|scope| {
            for liker in [bob, dave] {
                scope.spawn(|| liker.call("react", like.clone()));
            }
            alice.call("publish", Caller::licensed(json!({ "object": object, "to": to }))).ok();
        });
    }
    let before = alice.published();
    assert!(before.iter().all(|it| it["audience"] != json!([]) || it["evidence"] == 0));
    assert_eq!(w.restarted()[0].published(), before);
}

fn a_reaction_has_no_effect_on_a_post_that_follows_it_in_the_log(w: &World) {
    let [alice, bob, ..] = w.people();
    let post = alice.publish("first", "", &[]).activity;
    let like = bob.call("react", json!({ "kind": "like", "ref": "later" })).ok()["activity"].take();
    assert!(like["published"].as_str() > post["published"].as_str());
    let object = json!({ "id": "later", "type": "MemoryNote", "cell": "c" });
    w.plant(SHARD, [merged(post, json!({ "id": "z", "object": object }))]);
    let filter = json!({ "reading": "published", "cell": "c" });
    assert_eq!(w.restarted()[0].list("claims", filter)[0]["evidence"], 0);
}

fn a_restart_does_not_give_an_old_line_a_new_effect(w: &World) {
    let [alice, bob, ..] = w.people();
    let post = alice.publish("liked", "live", &[&bob.id]);
    bob.react("like", &post, false).ok();
    w.member("t1", "s2", "bob").react("like", &post, true).ok();
    alice.share(&post, TENANT).ok();
    assert_eq!(alice.published()[0]["evidence"], 0);

    let object = json!({ "id": "later", "type": "MemoryNote", "cell": "other" });
    let revoke = json!({ "id": "z", "type": "Delete", "to": [], "object": object, "published": "2099-01-01T00:00:00Z" });
    w.plant(SHARD, [merged(post.activity, revoke)]);
    let object = json!({ "id": "later", "type": "MemoryNote", "cell": "c", "content": "live" });
    w.restarted()[0].call("publish", json!({ "object": object })).ok();
    let before = w.alice().published();
    assert_eq!(w.restarted()[0].published(), before);
    assert_eq!(texts(before), ["live", "live", "revoked"]);
}

in_both_modes!(
    a_restart_does_not_give_an_old_line_a_new_effect,
    a_reaction_that_races_its_post_reads_the_same_after_a_restart,
    a_reaction_has_no_effect_on_a_post_that_follows_it_in_the_log,
    authors_never_overwrite_each_other,
    a_claim_is_created_updated_revoked_and_created_again,
    an_object_has_one_of_two_shapes,
    the_size_limits_count_the_logs_encoding,
    a_chosen_object_id_is_taken_once_in_a_tenant,
    entries_are_ordered_by_instant_and_then_by_id,
    only_its_human_revokes_a_post,
    a_tombstone_goes_wherever_the_claim_went,
    likes_weigh_and_receipts_go_to_the_author,
    nobody_reacts_to_what_has_not_reached_them,
    an_unknown_reference_never_takes_effect,
);
