//! Which claim a revoke withdraws, and what its tombstone tells.

use serde_json::json;

use crate::support::*;

fn an_unknown_id_does_not_pass_for_a_revoke_of_the_agents_claim(w: &World) {
    let alice = w.alice();
    let revoke = |cell: &str| alice.call("revoke", json!({ "objectId": "mistyped", "cell": cell }));
    alice.agent().publish("c", "the agent's", &[]);
    assert!(revoke("c").refused(400).contains("agent"));
    alice.publish("c", "hers", &[]);
    revoke("c").ok();
    revoke("c").refused(400);
    assert_eq!(texts(alice.published()), ["revoked", "the agent's"]);
    revoke("empty").ok();
}

fn a_member_revokes_their_post_from_any_subscription(w: &World) {
    let post = w.alice().agent().publish("c", "", &[TENANT]);
    let moved = || w.member("t1", "s2", "alice").with_key("k");
    w.member("t1", "s2", "bob").revoke(&post).refused(403);
    let reply = moved().revoke(&post).ok();
    assert_eq!(
        (w.log().last(), w.lines_of("log/t1/s2.jsonl").len()),
        (Some(&reply["activity"]), 0)
    );
    for _ in 0..2 {
        assert_eq!((moved().revoke(&post).ok(), w.log().len()), (reply.clone(), 3));
        let [alice, bob, _, dave] = w.people();
        assert_eq!([alice.published(), bob.claims(), dave.claims()].map(texts), [["revoked"]; 3]);
        w.start();
    }
    w.run(&["verify"]).ok();
}

fn the_id_of_any_version_that_was_seen_finds_the_tombstone(w: &World) {
    let [alice, bob, ..] = w.people();
    let [seen, private, held, last] = [&[SUBSCRIPTION][..], &[], &[&bob.id], &[SUBSCRIPTION]]
        .map(|to| alice.publish("c", "", to));
    let finds = |reader: &Caller, reading: &str| {
        [&seen, &private, &held, &last].map(|post| {
            let filter = json!({ "reading": reading, "objectId": post.object_id });
            texts(reader.list("claims", filter)) == ["revoked"]
        })
    };
    alice.revoke(&last).ok();
    assert_eq!(finds(&alice, "published"), [true; 4]);
    assert_eq!(finds(&bob, "received"), [true, false, true, true]);
    assert_eq!(finds(&bob.agent(), "received"), [true, false, false, true]);
    alice.publish("c", "again", &[SUBSCRIPTION]);
    assert!(bob.list("claims", json!({ "objectId": seen.object_id })).is_empty());
}

fn a_tombstone_shows_no_recipient_that_the_reader_did_not_know(w: &World) {
    let [alice, bob, carol, _] = w.people();
    alice.publish("c", "", &[SUBSCRIPTION]);
    let post = alice.publish("c", "", &[&carol.id]);
    let everybody = json!([carol.id, SUBSCRIPTION]);
    assert_eq!(alice.revoke(&post).ok()["activity"]["to"], everybody);
    assert_eq!(
        [&alice.published()[0]["audience"], &carol.claims()[0]["audience"]],
        [&everybody; 2]
    );
    for reader in [bob, carol.agent()] {
        let history = reader.list("versions", json!({ "cell": "c" }));
        assert_eq!(
            [&reader.claims()[0]["audience"], &history[0]["audience"]],
            [&json!([SUBSCRIPTION]); 2]
        );
    }
}

fn a_blocked_members_share_leaves_no_tombstone_and_takes_none_away(w: &World) {
    let [alice, bob, carol, _] = w.people();
    bob.relate("block", &carol.id, false).ok();
    let pass_on = |cell: &str| {
        let post = alice.publish(cell, "", &[&carol.id]);
        carol.share(&post, &bob.id).ok();
        post
    };
    alice.revoke(&pass_on("never seen")).ok();
    assert!(bob.claims().is_empty());

    let post = alice.publish("once seen", "", &[]);
    alice.share(&post, &bob.id).ok();
    alice.unshare(&post, &bob.id).ok();
    alice.revoke(&post).ok();
    pass_on("once seen");
    assert_eq!(texts(bob.claims()), ["revoked"]);
}

in_both_modes!(
    an_unknown_id_does_not_pass_for_a_revoke_of_the_agents_claim,
    a_member_revokes_their_post_from_any_subscription,
    the_id_of_any_version_that_was_seen_finds_the_tombstone,
    a_tombstone_shows_no_recipient_that_the_reader_did_not_know,
    a_blocked_members_share_leaves_no_tombstone_and_takes_none_away,
);
