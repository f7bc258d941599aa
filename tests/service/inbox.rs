//! The room that held posts get, dismissing them, and admission by receipt.

use serde_json::{Value, json};

use crate::support::*;

fn sizes(page: &Value) -> [usize; 2] {
    ["claims", "held"].map(|list| page[list].as_array().map_or(0, Vec::len))
}

fn claims_and_held_posts_share_a_pages_entries(w: &World) {
    let [alice, bob, carol, _] = w.people();
    (0..12).for_each(|number| drop(alice.publish(&format!("c{number}"), "", &[SUBSCRIPTION])));
    (0..12).for_each(|number| drop(carol.publish(&format!("h{number}"), "", &[&bob.id])));
    let page = |limit: usize| sizes(&bob.call("timeline", json!({ "limit": limit })).ok());
    assert_eq!([1, 2, 8, 9, 20].map(page), [[1, 0], [1, 1], [6, 2], [6, 3], [12, 8]]);
    let pages = bob.pages("timeline", json!({ "limit": 8 }));
    assert_eq!(pages.iter().map(sizes).collect::<Vec<_>>(), [[6, 2], [6, 2], [0, 8]]);
}

fn claims_and_held_posts_share_a_pages_bytes(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let text = "x".repeat(300_000);
    (0..14).for_each(|number| drop(carol.publish(&format!("h{number}"), &text, &[&bob.id])));
    (0..14).for_each(|number| drop(alice.publish(&format!("c{number}"), &text, &[SUBSCRIPTION])));
    let pages = || bob.pages("timeline", json!({})).iter().map(sizes).collect::<Vec<_>>();
    assert_eq!(pages(), [[10, 3], [4, 9], [0, 2]]);

    // These are too large for a quarter, and must neither push claims off nor be left out.
    (0..2).for_each(|n| drop(carol.publish(&format!("big{n}"), &text.repeat(8), &[&bob.id])));
    assert!(pages()[0][0] >= 10);
    assert_eq!((bob.claims().len(), bob.held().len()), (14, 16));
}

fn only_asks_for_one_list_and_counts_what_is_held(w: &World) {
    let [alice, bob, carol, _] = w.people();
    alice.publish("news", "", &[SUBSCRIPTION]);
    for (sender, cell) in [(&alice, "a"), (&alice, "b"), (&carol, "c")] {
        sender.publish(cell, cell, &[&bob.id]);
    }
    let pages = |reader: &Caller, fields| -> Vec<_> {
        let summary = |page: &Value| (sizes(page), page["total"].as_u64());
        reader.pages("timeline", fields).iter().map(summary).collect()
    };
    assert_eq!(pages(&bob, json!({ "only": "claims" })), [([1, 0], None)]);
    assert_eq!(pages(&bob.agent(), json!({ "only": "held", "limit": 1 })), [([0, 1], Some(3)); 3]);
    assert_eq!(pages(&bob, json!({ "only": "held", "author": alice.id })), [([0, 2], Some(2))]);
    assert_eq!(pages(&bob, json!({ "only": "held", "query": "b" })), [([0, 1], Some(1))]);
    // A count would tell the agent what the text holds.
    assert_eq!(pages(&bob.agent(), json!({ "only": "held", "query": "b" })), [([0, 0], Some(0))]);
    assert!(bob.call("timeline", json!({ "only": "both" })).refused(400).contains("`only`"));
}

fn a_dismissed_post_is_gone_until_it_is_admitted(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let post = alice.publish("c", "unwanted", &[&bob.id, &carol.id]);
    bob.agent().dismiss(&post).refused(403);
    let reply = bob.dismiss(&post).ok();
    let reject = &reply["activity"];
    assert_eq!([&reject["type"], &reject["inReplyTo"]], ["Reject", &post.id]);
    assert_eq!((reject.get("target"), reply.as_object().unwrap().len()), (None, 1));
    bob.dismiss(&post).refused(400);
    alice.share(&post, &bob.id).ok();
    bob.relate("follow", &alice.id, false).ok();
    for admission in ["off", "receipt", "hold"] {
        w.set("MANGROVE_ADMISSION", admission);
        let [_, bob, ..] = w.restarted();
        assert_eq!(bob.call("timeline", json!({})).ok(), json!({ "reading": "received" }));
    }
    let [alice, bob, carol, _] = w.people();
    assert_eq!((carol.held().len(), alice.published()[0].get("rejected")), (1, None));
    bob.admit(&post).ok();
    assert_eq!(texts(bob.agent().claims()), ["unwanted"]);
    bob.dismiss(&post).refused(400);
}

fn a_dismissed_post_leaves_no_tombstone_and_later_ones_arrive(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let file = alice.publish_file("c", "bytes", &[&bob.id, &carol.id]);
    bob.dismiss(&file).ok();
    bob.fetch(&file.blob).refused(404);
    alice.revoke(&file).ok();
    alice.publish("c", "later", &[&bob.id]);
    assert_eq!((bob.claims(), texts(bob.held())), (vec![], vec!["later".into()]));
    assert_eq!(texts(carol.claims()), ["revoked"]);
}

fn all_that_one_actor_wrote_or_passed_on_is_dismissed_at_once(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let flood = ["a", "b"].map(|cell| carol.publish(cell, "flood", &[&bob.id]).id);
    let passed_on = alice.publish("c", "passed on", &[&carol.id]);
    carol.share(&passed_on, &bob.agent().id).ok();
    carol.agent().publish("d", "her agent's", &[&bob.id]);
    let from = json!({ "from": carol.id });
    let both = json!({ "from": carol.id, "activityId": flood[0] });
    for wrong in [json!({}), both, json!({ "from": "carol" }), json!({ "from": alice.agent().id })]
    {
        bob.call("dismiss", wrong).refused(400);
    }
    let lines = w.log().len();
    let keyed = bob.with_key("k");
    let reply = keyed.call("dismiss", from.clone()).ok();
    let rejects = w.log().split_off(lines);
    assert_eq!((rejects.len(), rejects.last()), (3, Some(&reply["activity"])));
    for id in flood.iter().chain([&passed_on.id]) {
        assert!(rejects.iter().any(|reject| reject["inReplyTo"] == *id));
    }
    bob.call("dismiss", from.clone()).refused(400);

    // A retry gets the first reply, and dismisses nothing that has come since.
    carol.publish("e", "later", &[&bob.id]);
    let [_, bob, ..] = w.restarted();
    assert_eq!(bob.with_key("k").call("dismiss", from).ok(), reply);
    assert_eq!(texts(bob.held()), ["her agent's", "later"]);
}

fn a_no_is_not_taken_for_an_admission(w: &World) {
    let [alice, bob, ..] = w.people();
    let post = alice.publish("c", "", &[&bob.id]);
    let admit = |fields| bob.call("admit", merged(json!({ "activityId": post.id }), fields));
    for no in [json!({ "accept": false }), json!({ "undo": true })] {
        assert!(admit(no).refused(400).contains("dismiss"));
    }
    assert_eq!(bob.held().len(), 1);
    admit(json!({ "accept": true, "undo": false })).ok();
    admit(json!({ "accept": null, "undo": null })).ok();
}

fn under_receipt_the_humans_read_admits_for_as_long_as_it_stands(w: &World) {
    w.set("MANGROVE_ADMISSION", "receipt");
    let [alice, bob, ..] = w.restarted();
    let agent = bob.agent();
    let post = alice.publish("c", "one", &[&bob.agent().id, TENANT]);
    assert_eq!([texts(bob.claims()), texts(bob.held())], [["one"], ["one"]]);
    assert_eq!((agent.claims(), texts(agent.held())), (vec![], vec![String::new()]));
    agent.react("read", &post, false).refused(403);
    bob.react("like", &post, false).ok();
    w.member("t1", "s2", "bob").react("read", &post, false).ok();
    assert!(agent.claims().is_empty());

    bob.react("read", &post, false).ok();
    let update = alice.publish("c", "two", &[&bob.id]);
    let [_, bob, ..] = w.restarted();
    assert_eq!([texts(bob.claims()), texts(bob.agent().claims())], [["two"], ["one"]]);
    bob.react("read", &post, true).ok();
    assert!(bob.agent().claims().is_empty());
    bob.admit(&update).ok();
    assert_eq!(texts(bob.agent().claims()), ["two"]);
}

fn dismissing_a_sharer_spares_what_also_came_from_somebody_else(w: &World) {
    let [alice, bob, carol, _] = w.people();
    for (text, to) in [("sent to her", vec![&*bob.id, &carol.id]), ("passed on", vec![&bob.id])] {
        bob.share(&alice.publish(text, text, &to), &carol.id).ok();
    }
    carol.call("dismiss", json!({ "from": bob.id })).ok();
    assert_eq!(texts(carol.held()), ["sent to her"]);
}

in_both_modes!(
    dismissing_a_sharer_spares_what_also_came_from_somebody_else,
    claims_and_held_posts_share_a_pages_entries,
    claims_and_held_posts_share_a_pages_bytes,
    only_asks_for_one_list_and_counts_what_is_held,
    a_dismissed_post_is_gone_until_it_is_admitted,
    a_dismissed_post_leaves_no_tombstone_and_later_ones_arrive,
    all_that_one_actor_wrote_or_passed_on_is_dismissed_at_once,
    a_no_is_not_taken_for_an_admission,
    under_receipt_the_humans_read_admits_for_as_long_as_it_stands,
);
