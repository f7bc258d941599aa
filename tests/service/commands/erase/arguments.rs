//! `erase` takes an id to mean exactly one thing, and refuses an order that is wrong or ambiguous.

use serde_json::json;

use crate::support::*;

fn an_activity_id_always_names_one_post(w: &World) {
    let secret = w.alice().publish("a", SECRET, &[]);
    let mallory = w.member("t2", "s1", "mallory");
    let object = json!({ "id": secret.id, "type": "MemoryNote", "cell": "c", "content": "kept" });
    mallory.call("publish", json!({ "object": object })).ok();
    stop_and_erase(w, &["--post", &secret.id]).ok();
    assert_eq!(texts(w.restarted()[0].published()), ["revoked"]);
    assert_eq!(texts(w.member("t2", "s1", "mallory").published()), ["kept"]);
}

in_both_modes!(an_activity_id_always_names_one_post);

#[test]
fn a_wrong_or_ambiguous_order_erases_nothing() {
    let w = World::started(false);
    let object = json!({ "id": "chosen", "type": "MemoryNote", "cell": "c", "content": "text" });
    let [first, _] = ["t1", "t2"].map(|tenant| {
        Post::of(w.member(tenant, "s1", "alice").call("publish", json!({ "object": object })).ok()["activity"].take())
    });
    let before = files_in(&w.store);
    for (what, cause) in [
        (["--post", "chosen"], &*first.id),
        (["--post", "unknown"], "no post has"),
        (["--account", "alic"], "has written nothing"),
        (["--tenant", "t"], "no tenant"),
    ] {
        stop_and_erase(&w, &what).failed_with(cause);
    }
    for arguments in [
        &["--post", &first.id][..],
        &["--post", &first.id, "--reason", " "],
        &["--reason", "r"],
        &["--tenant", "t1", "--account", "alice", "--reason", "r"],
        &["--tenant", "../t1", "--reason", "r"],
        &["--revoked-before", "01/02/2026", "--reason", "r"],
    ] {
        assert_eq!(w.run(&[&["erase"], arguments].concat()).code, Some(2), "{arguments:?}");
    }
    assert!(files_in(&w.store) == before);
}

#[test]
fn a_request_to_erase_is_checked_like_the_command() {
    let w = World::started(false);
    w.alice().publish("c", "", &[]);
    for options in [
        json!({ "reason": "r" }),
        json!({ "tenant": "t1" }),
        json!({ "tenant": "../t1", "reason": "r" }),
        json!({ "tenant": "t1", "account": "alice", "reason": "r" }),
        json!({ "replacedBefore": "yesterday", "reason": "r" }),
        json!({ "tenant": "t1", "reason": "r", "backupDir": "/tmp" }),
    ] {
        assert_eq!(
            w.control("erase", json!({ "erase": options }))["error"]["code"],
            "invalid_request"
        );
    }
    assert_eq!(w.alice().published().len(), 1);
}

#[test]
fn where_the_go_service_reused_an_object_id_only_the_named_claim_goes() {
    let w = World::started(false);
    let kept = w.alice().publish("kept", "kept", &[]);
    let mut reuse = merged(kept.activity, json!({ "id": "mangrove:act:2" }));
    reuse["object"] = merged(reuse["object"].take(), json!({ "cell": SECRET, "content": SECRET }));
    w.plant(SHARD, [reuse]);
    stop_and_erase(&w, &["--post", "mangrove:act:2"]).ok();
    assert_eq!(traces(&w, &[SECRET]), [""; 0]);
    assert_eq!(texts(w.restarted()[0].published()), ["kept", "revoked"]);
}
