//! Add, Announce, and taking them back.

use serde_json::json;

use crate::support::*;

fn the_last_add_or_remove_stands(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let post = alice.publish("c", "note", &[&carol.id]);
    let reply = alice.share(&post, &bob.id).ok();
    let add = &reply["activity"];
    assert_eq!(
        [&add["type"], &add["to"][0], &add["target"], &add["inReplyTo"]],
        ["Add", &bob.id, &bob.id, &post.object_id]
    );
    assert_eq!((&reply["pending"], &bob.held()[0]["activityId"]), (&json!(false), &json!(post.id)));
    alice.share(&post, SUBSCRIPTION).ok();
    alice.share(&post, &carol.id).ok();
    carol.admit(&post).ok();
    assert_eq!(carol.claims()[0]["audience"], json!([carol.id, bob.id, SUBSCRIPTION]));
    assert_eq!(alice.unshare(&post, &bob.id).ok()["activity"]["type"], "Remove");
    assert_eq!((bob.held(), texts(bob.claims())), (vec![], vec!["note".into()]));
}

fn nobody_shares_what_they_cannot_see(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let held = alice.publish("a", "", &[&bob.id]);
    let withdrawn = alice.publish("b", "", &[SUBSCRIPTION]);
    alice.revoke(&withdrawn).ok();
    let unknown =
        carol.share(&Post { object_id: "unknown".into(), ..held.clone() }, &alice.id).refused(403);
    for (caller, post) in
        [(&carol, &held), (&bob.agent(), &held), (&bob, &withdrawn), (&alice, &withdrawn)]
    {
        assert_eq!(caller.share(post, &carol.id).refused(403), unknown);
        assert_eq!(caller.announce(post, &[&carol.id]).refused(403), unknown);
        assert_eq!(caller.unshare(post, &carol.id).refused(403), unknown);
    }
    bob.share(&held, &bob.agent().id).refused(403);
    bob.share(&held, &carol.id).ok();
    assert_eq!(carol.held()[0]["from"], alice.id);
}

fn an_agent_cannot_undo_what_a_human_did(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let agent = alice.agent();
    let post = alice.agent().publish("c", "", &[&carol.id]);
    agent.share(&post, &bob.id).ok();
    agent.unshare(&post, &bob.id).ok();
    carol.share(&post, &bob.agent().id).ok();
    carol.unshare(&post, &bob.agent().id).ok();
    for target in [&bob.id, &bob.agent().id] {
        agent.share(&post, target).refused(403);
        agent.announce(&post, &[&carol.id, target]).refused(403);
    }
    alice.share(&post, &bob.id).ok();
    agent.unshare(&post, &bob.id).ok();
    agent.share(&post, &bob.agent().id).ok();
}

fn a_share_is_taken_back_by_author_sharer_or_governor(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let post = alice.agent().publish("c", "", &[&bob.id]);
    bob.admit(&post).ok();
    for remover in [&alice, &bob] {
        bob.share(&post, &carol.id).ok();
        bob.agent().share(&post, &carol.id).ok();
        carol.unshare(&post, &carol.id).refused(403);
        remover.unshare(&post, &carol.id).ok();
    }
    alice.unshare(&post, &bob.id).refused(400);
    alice.share(&post, SUBSCRIPTION).ok();
    carol.unshare(&post, &bob.id).refused(403);
    let remove = json!({ "objectId": post.object_id, "target": SUBSCRIPTION, "undo": true });
    carol.call("share", merged(remove.clone(), json!({ "tenantLicensed": true }))).refused(403);
    carol.call("share", merged(remove, json!({ "groupsLicensed": true }))).ok();
    assert!(carol.claims().is_empty());
}

fn an_announce_is_one_share_to_each_addressee(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let post = alice.publish("c", "note", &[]);
    alice.announce(&post, &[]).refused(400);
    let reply = alice.announce(&post, &[&bob.id, &carol.id, TENANT]).ok();
    assert_eq!(
        (reply.as_object().unwrap().len(), &reply["activity"]["type"]),
        (1, &json!("Announce"))
    );
    assert_eq!(texts(dave.claims()), ["note"]);
    alice.unshare(&post, TENANT).ok();
    alice.unshare(&post, &bob.id).ok();
    assert_eq!((bob.held().len(), carol.held().len()), (0, 1));
    alice.share(&post, TENANT).ok();
    assert_eq!(alice.revoke(&post).ok()["activity"]["to"], json!([bob.id, carol.id, TENANT]));
    assert_eq!(texts(w.restarted()[3].claims()), ["revoked"]);
}

fn a_share_only_ever_adds(w: &World) {
    let [alice, bob, carol, _] = w.people();
    alice.publish("dose", "old", &[SUBSCRIPTION]);
    carol.agent().share(&alice.publish("dose", "new", &[SUBSCRIPTION]), &bob.id).ok();
    assert_eq!((texts(bob.agent().claims()), bob.held()), (vec!["new".into()], vec![]));

    // A post whose own `to` names the member is held, however else it reaches them.
    alice.share(&alice.publish("named", "named", &[&bob.agent().id, SUBSCRIPTION]), TENANT).ok();
    assert_eq!([texts(bob.agent().claims()), texts(bob.held())], [["new"], ["named"]]);
}

fn each_sharer_takes_back_only_their_own(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let post = alice.publish("c", "", &[&carol.id]);
    carol.admit(&post).ok();
    let shared_by = || w.people()[1].held().pop().map(|mut held| held["sharedBy"].take());
    for sharer in [&carol.agent(), &carol, &alice.agent()] {
        sharer.share(&post, &bob.agent().id).ok();
    }
    assert_eq!(shared_by().unwrap(), json!([alice.agent().id, carol.id, carol.agent().id]));

    let undo = carol.unshare(&post, &bob.id).ok()["activity"].take();
    let fields = ["type", "undoType", "target", "inReplyTo"].map(|field| &undo[field]);
    assert_eq!(fields, ["Undo", "Add", &bob.id, &post.object_id]);
    let [alice, bob, carol, _] = w.restarted();
    assert_eq!(shared_by().unwrap(), json!([alice.agent().id]));
    carol.unshare(&post, &bob.id).ok();

    // Carol's Undo binds her own agent, and nobody else's.
    carol.agent().share(&post, &bob.id).refused(403);
    assert_eq!(alice.agent().unshare(&post, &bob.id).ok()["activity"]["type"], "Remove");
    assert_eq!(shared_by(), None);
    alice.agent().share(&post, &bob.id).ok();
    carol.share(&post, &bob.id).ok();
    carol.agent().share(&post, &bob.id).ok();
    assert_eq!(alice.unshare(&post, &bob.agent().id).ok()["activity"]["type"], "Remove");
    assert_eq!(shared_by(), None);
}

fn a_take_back_that_could_do_nothing_is_refused(w: &World) {
    let [alice, bob, ..] = w.people();
    let post = alice.publish("c", "", &[&bob.id]);
    for target in ["bob", "mangrove:actor:bob", "mangrove:actor:a/b:person", "*", &bob.agent().id] {
        assert!(alice.unshare(&post, target).refused(400).contains("`target`"), "{target}");
    }
}

fn a_block_stops_what_a_member_passes_on(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let [direct, group, twice] = ["a", "b", "c"].map(|it| alice.publish(it, it, &[&carol.id]));
    carol.share(&group, SUBSCRIPTION).ok();
    for post in [&direct, &twice] {
        carol.admit(post).ok();
        carol.agent().share(post, &bob.id).ok();
    }
    alice.share(&twice, &bob.id).ok();
    bob.admit(&direct).ok();
    bob.relate("block", &carol.id, false).ok();
    assert_eq!((bob.claims(), texts(bob.held())), (vec![], vec!["c".into()]));
    assert_eq!(bob.agent().held()[0]["sharedBy"], json!([alice.id]));
    bob.relate("block", &carol.id, true).ok();
    assert_eq!(texts(bob.agent().claims()), ["a", "b"]);
}

fn a_share_that_races_a_revoke_is_in_its_tombstone_or_refused(w: &World) {
    let [alice, bob, ..] = w.people();
    for round in 0..30 {
        let post = alice.publish(&round.to_string(), "", &[]);
        let (shared, revoked) = std::thread::scope(|scope| {
            let shared = scope.spawn(|| alice.share(&post, SUBSCRIPTION).status);
            let revoked = alice.revoke(&post).ok();
            (shared.join().unwrap(), revoked)
        });
        assert_eq!(shared == 200, revoked["activity"]["to"] == json!([SUBSCRIPTION]));
    }
    assert!(bob.claims().iter().all(|claim| claim["deleted"] == true));
}

fn a_sharer_who_has_lost_sight_of_a_post_can_take_their_share_back(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let post = alice.publish("c", "", &[SUBSCRIPTION]);
    bob.share(&post, &carol.id).ok();
    alice.decide(&post, false).ok();
    assert_eq!(carol.held().len(), 1);
    bob.unshare(&post, &carol.id).ok();
    assert_eq!(carol.held().len(), 0);
}

in_both_modes!(
    a_sharer_who_has_lost_sight_of_a_post_can_take_their_share_back,
    the_last_add_or_remove_stands,
    nobody_shares_what_they_cannot_see,
    an_agent_cannot_undo_what_a_human_did,
    a_share_is_taken_back_by_author_sharer_or_governor,
    an_announce_is_one_share_to_each_addressee,
    a_share_only_ever_adds,
    each_sharer_takes_back_only_their_own,
    a_take_back_that_could_do_nothing_is_refused,
    a_block_stops_what_a_member_passes_on,
    a_share_that_races_a_revoke_is_in_its_tombstone_or_refused,
);
