//! `Idempotency-Key`.

use std::{fs, path::Path, thread};

use serde_json::json;

use crate::support::{proxy::Quirk, *};

fn every_write_happens_once_also_across_a_restart(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let post = bob.publish("c", "", &[&alice.id, SUBSCRIPTION]);
    let file = json!({ "type": "MemoryFile", "cell": "f", "blob": w.upload("x"), "fileName": "f" });
    let writes = [
        ("publish", Caller::licensed(Caller::note("mine", "", &[&bob.id, SUBSCRIPTION]))),
        ("publish", json!({ "object": file })),
        ("dismiss", json!({ "activityId": post.id })),
        ("admit", json!({ "activityId": post.id })),
        ("share", json!({ "objectId": post.object_id, "target": carol.id })),
        ("announce", json!({ "objectId": post.object_id, "to": [carol.id] })),
        ("share", json!({ "objectId": post.object_id, "target": carol.id, "undo": true })),
        ("react", json!({ "kind": "like", "ref": post.id })),
        ("decide", json!({ "activityId": post.id, "accept": true, "governs": true })),
        ("revoke", json!({ "objectId": "unknown", "cell": "f" })),
        ("follow", json!({ "target": bob.id })),
        ("block", json!({ "target": bob.id })),
    ];
    let run = |alice: &Caller| -> Vec<_> {
        let keyed =
            writes.iter().enumerate().map(|(key, write)| (alice.with_key(&key.to_string()), write));
        keyed.map(|(caller, (route, fields))| caller.call(route, fields.clone()).ok()).collect()
    };
    let first = run(&alice);
    let lines = w.log().len();
    w.proxy.next(Quirk::Reply(500, vec![]));
    assert_eq!(run(&alice), first);
    assert_eq!(run(&w.restarted()[0]), first);
    assert_eq!((lines, w.log().len()), (2 + writes.len() + 1, lines));
}

fn a_key_belongs_to_one_member_and_one_request(w: &World) {
    let [alice, bob, ..] = w.people().map(|caller| caller.with_key("k"));
    alice.try_publish("c", "refused", &["*"]).refused(403);
    let first = alice.try_publish("c", "one", &[]).ok();
    let respelled =
        merged(Caller::note("c", "one", &[]), json!({ "to": null, "as": "PERSON", "extra": 1 }));
    assert_eq!(alice.call("publish", respelled).ok(), first);
    alice.try_publish("c", "two", &[]).refused(409);
    alice.agent().try_publish("c", "one", &[]).refused(409);
    alice.relate("follow", &bob.id, false).refused(409);
    assert_ne!(bob.try_publish("c", "one", &[]).ok()["activity"]["id"], first["activity"]["id"]);
    for key in ["", &"k".repeat(256)] {
        assert!(
            alice.with_key(key).try_publish("c", "", &[]).refused(400).contains("Idempotency-Key")
        );
    }
}

fn racing_repeats_write_once(w: &World) {
    let alice = w.alice().with_key("k");
    let like = || alice.call("react", json!({ "kind": "like", "ref": "x" })).ok();
    let replies =
        thread::scope(|scope| [(); 16].map(|()| scope.spawn(like)).map(|it| it.join().unwrap()));
    assert!(replies.iter().all(|reply| *reply == replies[0]));
    assert_eq!(w.log().len(), 1);
}

fn a_retry_completes_a_group_post_that_lost_its_accept(w: &World) {
    let first = w.alice().with_key("k").publish("c", "news", &[SUBSCRIPTION]);
    w.kill();
    let log = fs::read(w.store.join(SHARD)).unwrap();
    fs::write(w.store.join(SHARD), &log[..log.len() - 20]).unwrap();
    w.forget_lines();
    let [alice, bob, ..] = w.restarted();
    assert_eq!(bob.pending().len(), 1);
    assert_eq!(alice.with_key("k").publish("c", "news", &[SUBSCRIPTION]).id, first.id);
    assert_eq!((texts(bob.claims()), w.log().len()), (vec!["news".into()], 2));
}

fn the_id_of_a_keyed_write_says_nothing_of_its_text(w: &World) {
    w.alice().publish("first", "", &[]);
    back_up(w).ok();
    let ids = ["1234", "4321"].map(|pin| {
        w.install(Path::new(&w.beside("copy")));
        let alice = w.restarted()[0].with_key("k");
        let id = alice.publish(pin, pin, &[]).id;
        alice.try_publish(pin, "0000", &[]).refused(409);
        id
    });
    assert_eq!(ids[0], ids[1]);
}

in_both_modes!(
    every_write_happens_once_also_across_a_restart,
    a_key_belongs_to_one_member_and_one_request,
    racing_repeats_write_once,
    a_retry_completes_a_group_post_that_lost_its_accept,
    the_id_of_a_keyed_write_says_nothing_of_its_text,
);
