//! Rejects and flags.

use serde_json::json;

use crate::support::*;

fn flagged_by(reader: &Caller) -> Vec<serde_json::Value> {
    let flagged = reader.list("flagged", json!({ "reading": "flagged", "governs": true }));
    flagged.into_iter().map(|mut entry| entry["flaggedBy"].take()).collect()
}

fn a_reject_ends_every_groups_way_and_no_direct_one(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let post = alice.publish("c", "rumour", &[SUBSCRIPTION]);
    carol.announce(&post, &[TENANT, &bob.id]).ok();
    let by_object_id = Post { id: post.object_id.clone(), ..post.clone() };
    assert_eq!(carol.decide(&by_object_id, false).ok()["activity"]["inReplyTo"], post.id);
    assert!(carol.claims().is_empty() && dave.claims().is_empty());
    bob.admit(&post).ok();
    assert_eq!(
        (&alice.published()[0]["rejected"], bob.claims()[0].get("rejected")),
        (&json!(true), None)
    );
    alice.share(&post, SUBSCRIPTION).refused(403);
    alice.announce(&post, &[&carol.id, TENANT]).refused(403);

    // An Accept would bring back Carol's share to the tenant.
    alice.decide(&post, true).refused(403);
    carol.decide(&post, true).ok();
    let [alice, .., dave] = w.restarted();
    assert_eq!(
        (texts(dave.claims()), alice.published()[0].get("rejected")),
        (vec!["rumour".into()], None)
    );
}

fn a_post_that_was_only_shared_with_a_group_can_be_rejected(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let post = alice.publish("c", "rumour", &[]);
    bob.decide(&post, false).refused(400);
    alice.share(&post, SUBSCRIPTION).ok();
    assert_eq!(bob.decide(&post, false).ok()["activity"]["target"], SUBSCRIPTION);
    assert!(carol.claims().is_empty());

    // With the share gone the Reject can still be lifted, or the post could never be shared again.
    alice.unshare(&post, SUBSCRIPTION).ok();
    bob.decide(&post, true).ok();
    assert!(carol.claims().is_empty());
    alice.share(&post, SUBSCRIPTION).ok();
    assert_eq!(texts(carol.claims()), ["rumour"]);
}

fn a_decision_settles_the_flags_before_it(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let post = alice.publish("c", "", &[TENANT]);
    for flagger in [&carol, &dave] {
        flagger.react("flag", &post, false).ok();
    }
    assert_eq!(flagged_by(&bob), [json!([carol.id, dave.id])]);
    alice.decide(&post, true).ok();
    assert!(flagged_by(&bob).is_empty());
    let [_, bob, _, dave] = w.restarted();
    assert!(flagged_by(&bob).is_empty());
    dave.react("flag", &post, false).ok();
    assert_eq!(flagged_by(&bob), [json!([dave.id])]);
    assert_eq!(flagged_by(&w.restarted()[1]), [json!([dave.id])]);
}

fn a_governors_blocks_hide_no_flag(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let shared = carol.publish("shared", "", &[&alice.id]);
    alice.share(&shared, SUBSCRIPTION).ok();
    for post in [shared, alice.publish("written", "", &[SUBSCRIPTION])] {
        carol.react("flag", &post, false).ok();
    }
    bob.relate("block", &alice.id, false).ok();
    assert_eq!((bob.claims().len(), flagged_by(&bob).len()), (0, 2));
}

fn a_humans_pending_has_the_flagged_group_posts_that_they_see(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let addressed = alice.publish("a", "", &[TENANT]);
    let shared = alice.publish("b", "", &[]);
    alice.share(&shared, SUBSCRIPTION).ok();
    let direct = alice.publish("c", "", &[&bob.id, &carol.id]);
    for post in [&addressed, &shared, &direct] {
        bob.react("flag", post, false).ok();
    }
    let pending = carol.pending();
    let shown = pending.iter().map(|it| json!([it["activityId"], it["scope"], it["flagged"]]));
    assert!(
        shown.eq([json!([addressed.id, TENANT, true]), json!([shared.id, SUBSCRIPTION, true])])
    );
    assert!(!json!(pending).to_string().contains("bob"));
    assert!(carol.agent().pending().is_empty() && dave.pending().is_empty());

    carol.decide(&shared, true).ok();
    assert_eq!(w.restarted()[2].pending(), pending[..1]);
    let [alice, _, carol, _] = w.people();
    carol.relate("block", &alice.id, false).ok();
    assert!(carol.pending().is_empty());
}

in_both_modes!(
    a_humans_pending_has_the_flagged_group_posts_that_they_see,
    a_reject_ends_every_groups_way_and_no_direct_one,
    a_post_that_was_only_shared_with_a_group_can_be_rejected,
    a_decision_settles_the_flags_before_it,
    a_governors_blocks_hide_no_flag,
);

#[test]
fn a_governor_can_open_every_file_that_flagged_lists() {
    let w = World::started(false);
    let [alice, bob, carol, _] = w.people();
    let [replaced, blocked] =
        ["a", "b"].map(|cell| alice.publish_file(cell, cell, &[SUBSCRIPTION]));
    let unflagged = alice.publish_file("a", "newer", &[SUBSCRIPTION]);
    for post in [&replaced, &blocked] {
        carol.react("flag", post, false).ok();
    }
    bob.relate("block", &alice.id, false).ok();
    let fetch = |post: &Post, governs| {
        bob.call("blob/fetch", json!({ "blob": post.blob, "governs": governs })).status
    };
    let statuses =
        [&replaced, &blocked, &unflagged].map(|post| [true, false].map(|it| fetch(post, it)));
    assert_eq!(statuses, [[200, 404], [200, 404], [404, 404]]);
}
