//! Admission, groups and decisions, follows, blocks and flags.

use serde_json::json;

use crate::support::*;

fn a_direct_post_reaches_the_human_first(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let post = alice.agent().publish("c", "one", &[&bob.agent().id, &carol.id]);
    let mut entry = json!({
        "activityId": post.id, "from": alice.agent().id,
        "object": post.activity["object"], "published": post.activity["published"],
    });
    assert_eq!(bob.held(), [entry.clone()]);
    entry["object"] = json!({ "id": "", "type": "MemoryNote", "cell": "" });
    assert_eq!(bob.agent().held(), [entry]);
    assert!(bob.agent().admit(&post).refused(403).contains("ask your human"));
    bob.admit(&alice.publish("private", "", &[])).refused(400);
    w.member("t1", "s2", "bob").admit(&post).refused(400);

    for _ in 0..2 {
        assert_eq!(bob.admit(&post).ok()["admitted"], post.id);
    }
    alice.agent().publish("c", "two", &[&bob.id]);
    assert_eq!(
        (texts(bob.agent().claims()), texts(bob.held())),
        (vec!["one".into()], vec!["two".into()])
    );
    assert!(carol.claims().is_empty() && carol.held().len() == 1);

    w.set("MANGROVE_ADMISSION", "off");
    let [_, bob, ..] = w.restarted();
    assert_eq!((texts(bob.agent().claims()), bob.held()), (vec!["two".into()], vec![]));
}

fn a_tombstone_brings_an_agent_nothing_typed(w: &World) {
    let [alice, bob, ..] = w.people();
    let seen = alice.publish("c", "", &[&bob.id]);
    bob.admit(&seen).ok();
    let object = json!({ "id": "steer", "type": "MemoryNote", "cell": "c" });
    let held = Post::of(
        alice.call("publish", json!({ "object": object, "to": [bob.id] })).ok()["activity"].take(),
    );
    alice.revoke(&held).ok();
    assert_eq!(
        [&bob.claims()[0]["object"]["id"], &bob.agent().claims()[0]["object"]["id"]],
        ["steer", ""]
    );
    assert!(bob.agent().list("claims", json!({ "objectId": "steer" })).is_empty());

    // The Go service did not check a revoke's cell.
    let post = alice.publish("d", "", &[SUBSCRIPTION]);
    let object = json!({ "id": post.object_id, "type": "MemoryNote", "cell": "steer" });
    w.plant(
        SHARD,
        [merged(post.activity, json!({ "id": "z", "type": "Delete", "object": object }))],
    );
    let claims = w.restarted()[1].agent().claims();
    assert_eq!((&claims[0]["cell"], &claims[0]["deleted"]), (&json!("d"), &json!(true)));
    assert!(!json!(claims).to_string().contains("steer"));
}

fn a_group_post_is_accepted_at_source_and_the_last_decision_stands(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let post = alice.publish("c", "news", &[&bob.id, SUBSCRIPTION]);
    let accept = &w.log()[1];
    let fields = ["type", "actor", "inReplyTo", "target"].map(|field| &accept[field]);
    assert_eq!(fields, ["Accept", &alice.id, &post.id, SUBSCRIPTION]);
    assert_eq!(texts(carol.agent().claims()), ["news"]);

    bob.call("decide", json!({ "activityId": post.id, "accept": false })).refused(403);
    dave.decide(&post, false).refused(400);
    bob.decide(&alice.publish("private", "", &[]), true).refused(400);
    assert_eq!(bob.decide(&post, false).ok()["activity"]["type"], "Reject");
    assert!(carol.claims().is_empty() && carol.pending().is_empty());
    assert_eq!(bob.decide(&post, true).ok().get("admitted"), None);
    assert_eq!(texts(carol.claims()), ["news"]);
    assert!(bob.claims().is_empty() && bob.held().len() == 1, "a decision is not an admission");
}

fn a_held_update_does_not_hide_the_groups_earlier_version(w: &World) {
    let [alice, bob, carol, _] = w.people();
    alice.publish("c", "old", &[SUBSCRIPTION]);
    alice.publish("c", "new", &[SUBSCRIPTION, &bob.id]);
    assert_eq!(texts(bob.list("claims", json!({ "limit": 1 }))), ["old"]);
    assert_eq!(texts(carol.claims()), ["new"]);
}

fn a_tenant_post_reaches_every_subscription(w: &World) {
    let [alice, bob, _, dave] = w.people();
    let post = alice.publish("c", "policy", &[TENANT, SUBSCRIPTION]);
    assert_eq!(texts(dave.agent().claims()), ["policy"]);
    dave.share(&post, "mangrove:group:subscription:s2").refused(403);
    assert_eq!(bob.decide(&post, false).ok()["activity"]["target"], TENANT);
    assert!(dave.claims().is_empty());
    bob.decide(&post, true).refused(403);
    bob.call(
        "decide",
        Caller::licensed(json!({ "activityId": post.id, "accept": true, "governs": true })),
    )
    .ok();
    alice.decide(&post, true).ok();
    alice.revoke(&post).ok();
    assert_eq!(texts(dave.claims()), ["revoked"]);
}

fn an_undecided_post_from_a_stored_log_waits(w: &World) {
    let post = w.alice().publish("c", "proposal", &[]);
    w.plant(SHARD, [merged(post.activity.clone(), json!({ "id": "z", "to": [SUBSCRIPTION] }))]);
    let [alice, bob, carol, dave] = w.restarted();
    let entry = json!({
        "activityId": "z", "author": alice.id, "scope": SUBSCRIPTION,
        "object": post.activity["object"], "published": post.activity["published"],
    });
    assert_eq!(bob.pending(), [entry]);
    assert_eq!(
        bob.agent().pending()[0]["object"],
        json!({ "id": "", "type": "MemoryNote", "cell": "" })
    );
    assert!(carol.claims().is_empty() && dave.pending().is_empty());
    bob.decide(&Post { id: "z".into(), ..post }, true).ok();
    assert_eq!((bob.pending(), texts(carol.claims())), (vec![], vec!["proposal".into()]));
}

fn a_follow_admits_what_that_one_actor_writes_and_sends(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let follow = bob.relate("follow", &alice.id, false).ok()["activity"].take();
    assert_eq!(
        (&follow["type"], &follow["target"], &follow["to"]),
        (&json!("Follow"), &json!(alice.id), &json!([]))
    );
    alice.publish("a", "sent", &[&bob.id]);
    alice.share(&alice.publish("b", "shared", &[]), &bob.id).ok();
    alice.agent().publish("c", "her agent's", &[&bob.id]);
    carol.share(&alice.publish("d", "passed on", &[&carol.id]), &bob.id).ok();
    alice.share(&carol.publish("e", "another's", &[&alice.id]), &bob.id).ok();
    assert_eq!(texts(bob.agent().claims()), ["sent", "shared"]);
    assert_eq!(texts(bob.held()), ["another's", "her agent's", "passed on"]);
    assert_eq!(bob.relate("follow", &alice.id, true).ok()["activity"]["undoType"], "Follow");
    assert!(bob.agent().claims().is_empty() && bob.held().len() == 5);
}

fn a_block_hides_an_actor_and_is_not_told(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let file = alice.agent().publish_file("file", "bytes", &[SUBSCRIPTION]);
    alice.publish("c", "direct", &[&bob.id]);
    bob.relate("follow", &alice.id, false).ok();
    bob.relate("block", &alice.agent().id, false).ok();
    assert_eq!(texts(bob.claims()), ["direct"]);
    bob.relate("block", &alice.agent().id, true).ok();
    bob.relate("block", &alice.id, false).ok();
    alice.publish("d", "still accepted", &[&bob.id]);
    let [alice, bob, ..] = w.restarted();
    for reader in [&bob, &bob.agent()] {
        assert_eq!(reader.pages("timeline", json!({})), [json!({ "reading": "received" })]);
        assert!(reader.list("versions", json!({ "cell": "file" })).is_empty());
        reader.fetch(&file.blob).refused(404);
        let relations =
            json!({ "reading": "relations", "follows": [alice.id], "blocks": [alice.id] });
        assert_eq!(reader.pages("timeline", json!({ "reading": "relations" })), [relations]);
    }
    assert_eq!(
        alice.call("timeline", json!({ "reading": "relations" })).ok(),
        json!({ "reading": "relations" })
    );
    for route in ["follow", "block"] {
        for undo in [false, true] {
            bob.agent().relate(route, &carol.id, undo).refused(403);
        }
        for target in [SUBSCRIPTION, &bob.agent().id, "mangrove:actor:a/b:person"] {
            bob.relate(route, target, false).refused(400);
        }
    }
}

fn a_governor_sees_flags_on_group_posts_only(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let flagged =
        |reader: &Caller| reader.list("flagged", json!({ "reading": "flagged", "governs": true }));
    let group = alice.publish("a", "loud", &[TENANT]);
    let direct = alice.publish("b", "quiet", &[&bob.id, &carol.id]);
    for (caller, post) in [(&bob, &group), (&dave, &group), (&bob, &direct)] {
        caller.react("flag", post, false).ok();
    }
    carol.call("timeline", json!({ "reading": "flagged" })).refused(403);
    let entry = json!({
        "activityId": group.id, "author": alice.id, "flaggedBy": [bob.id, dave.id],
        "object": group.activity["object"], "published": group.activity["published"],
    });
    assert_eq!((flagged(&carol), flagged(&dave)), (vec![entry], vec![]));
    carol.decide(&group, false).ok();
    alice.share(&direct, SUBSCRIPTION).ok();
    assert_eq!((texts(flagged(&carol)), flagged(&carol.agent())), (vec!["quiet".into()], vec![]));
    bob.react("flag", &direct, true).ok();
    assert!(flagged(&carol).is_empty());
}

in_both_modes!(
    a_direct_post_reaches_the_human_first,
    a_tombstone_brings_an_agent_nothing_typed,
    a_group_post_is_accepted_at_source_and_the_last_decision_stands,
    a_held_update_does_not_hide_the_groups_earlier_version,
    a_tenant_post_reaches_every_subscription,
    an_undecided_post_from_a_stored_log_waits,
    a_follow_admits_what_that_one_actor_writes_and_sends,
    a_block_hides_an_actor_and_is_not_told,
    a_governor_sees_flags_on_group_posts_only,
);
