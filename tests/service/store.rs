//! The store's format, and stores that others wrote.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, thread};

use serde_json::{Value, json};

use crate::{release::without_newer_fields, support::*};

const AWKWARD: &str = "a<b>&\"c\"\\ \u{8}\u{c}\n\r\t\0\u{1f}\u{7f} \u{2028}\u{2029} /é报告🦀";

fn go_answers() -> Value {
    serde_json::from_slice(&fs::read(fixture("go-answers.json")).unwrap()).unwrap()
}

fn caller_of(w: &World, tuple: &Value) -> Caller {
    let [tenant, subscription, account] =
        ["tenantId", "subsAccId", "userAccId"].map(|it| tuple[it].as_str().unwrap());
    w.member(tenant, subscription, account)
}

fn install_go_store(w: &World) {
    w.install(&fixture(if w.is_sealed { "sealed-store" } else { "go-store" }));
    w.start();
}

pub fn assert_answers_as_go_did(w: &World) {
    // The Go service showed shares in `audience` only to whoever made them.
    let comparable = |mut reply: Value| {
        if reply["reading"] == "received" {
            let claims = reply.get_mut("claims").and_then(Value::as_array_mut);
            claims.into_iter().flatten().for_each(|claim| claim["audience"] = Value::Null);
        }
        reply
    };
    let answers = go_answers();
    for asked in answers["readings"].as_array().unwrap() {
        let reply =
            caller_of(w, &asked["tuple"]).call("timeline", json!({ "reading": asked["reading"] }));
        assert_eq!(
            comparable(without_newer_fields(reply.ok())),
            comparable(asked["reply"].clone())
        );
    }
    for asked in answers["fetches"].as_array().unwrap() {
        let reply = caller_of(w, &asked["tuple"]).fetch(asked["blob"].as_str().unwrap());
        assert_eq!(reply.status, asked["status"]);
        assert_eq!(reply.status == 200, sha256(&reply.body) == asked["blob"]);
    }
}

fn the_go_services_store_reads_as_it_did_there(w: &World) {
    install_go_store(w);
    assert_answers_as_go_did(w);
    assert!(
        w.run(&["verify"])
            .ok()
            .starts_with("0 faults in 23 activities, 2 logs, 8 actors and 2 blobs")
    );
}

fn writing_keeps_the_go_services_lines_and_keys(w: &World) {
    install_go_store(w);
    let agent = caller_of(w, &go_answers()["readings"][0]["tuple"]).agent();
    let path = format!("log/{}/{}.jsonl", agent.tenant, agent.subscription);
    let mut before = files_in(&w.store);
    let lines = w.lines_of(&path);
    let post = agent.with_key("pinned").publish("soil-ph", "6.0", &[]);
    assert_eq!(post.activity["type"], "Update");
    assert_eq!(
        post.id, "mangrove:act:80505aa82a7e5db2ffbf1a66",
        "stored retries would no longer be recognised"
    );
    assert_eq!(w.lines_of(&path), [lines, vec![go_json(&post.activity)]].concat());
    w.lines_of(&path).iter().for_each(|line| w.assert_signed(line));
    before.insert(path.clone(), fs::read(w.store.join(&path)).unwrap());
    assert!(files_in(&w.store) == before);

    // Versions 1.0 and 1.1 gave the same request this id.
    install_go_store(w);
    let old_id = "mangrove:act:80505aa82a7e5df203586c4b";
    w.plant(&path, [merged(post.activity, json!({ "id": old_id }))]);
    w.start();
    let agent = caller_of(w, &go_answers()["readings"][0]["tuple"]).agent().with_key("pinned");
    assert_eq!(agent.publish("soil-ph", "6.0", &[]).id, old_id);
    agent.try_publish("soil-ph", "6.1", &[]).refused(409);
}

fn every_line_is_signed_in_gos_encoding(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let post = alice.publish(AWKWARD, AWKWARD, &[&bob.id, SUBSCRIPTION]);
    alice.name_blob(&w.upload("x"), "file", AWKWARD, &[]).ok();
    alice.share(&post, &carol.id).ok();
    bob.announce(&post, &[&carol.id]).ok();
    bob.admit(&post).ok();
    bob.react("like", &post, true).ok();
    bob.relate("block", &carol.id, true).ok();
    alice.revoke(&post).ok();
    w.lines_of(SHARD).iter().for_each(|line| w.assert_signed(line));
    assert_eq!((w.log().len(), &w.log()[0]), (9, &post.activity));
    assert_eq!(post.activity["object"]["content"], AWKWARD);
    let shape = |text: &Value| text.as_str().unwrap().replace(|c: char| c.is_ascii_hexdigit(), "");
    assert_eq!(shape(&post.activity["published"]), "--T::.Z");
    assert_eq!(
        [post.activity["published"].as_str().unwrap().len(), post.id.len(), post.object_id.len()],
        [30, 37, 37]
    );
}

fn a_write_and_its_retry_are_answered_with_the_logs_own_line(w: &World) {
    let alice = w.alice().with_key("once");
    let replies = [(); 2].map(|()| alice.try_publish(AWKWARD, AWKWARD, &[]).text());
    let expected = format!(r#"{{"activity":{},"pending":false}}"#, w.lines_of(SHARD).concat());
    assert_eq!(replies, [&*expected; 2]);
}

fn nothing_is_readable_by_others(w: &World) {
    fn check(path: &Path) {
        let mode = fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
        fs::read_dir(path).into_iter().flatten().for_each(|entry| check(&entry.unwrap().path()));
    }
    w.alice().publish_file("file", "bytes", &[]);
    w.control("pause", json!({}));
    check(&w.store);
}

fn racing_first_writes_make_one_key_and_one_create(w: &World) {
    thread::scope(|scope| {
        for number in 0..64 {
            let caller = w.member("t1", "s1", &format!("new{}", number / 16));
            scope.spawn(move || {
                if number % 2 == 0 { caller } else { caller.agent() }.publish("c", "", &[])
            });
        }
    });
    w.lines_of(SHARD).iter().for_each(|line| w.assert_signed(line));
    assert_eq!(w.log().iter().filter(|line| line["type"] == "Create").count(), 8);
}

fn a_lost_key_is_named_and_never_replaced(w: &World) {
    let [alice, bob, ..] = w.people();
    alice.publish("c", "kept", &[]);
    bob.publish("c", "", &[]);
    let key = w.store.join(World::key_path(&alice.id));
    let document = w.store.join("actors/mangrove-actor-alice-person.json");
    let right = fs::read(&key).unwrap();
    let public = w.document(&alice.id)["publicKey"].take();
    let anothers = w.stored(&World::key_path(&alice.id), &w.lines_of(&World::key_path(&bob.id))[0]);
    let assert_refused = || {
        let before = fs::read(&key).ok();
        let [alice, ..] = w.restarted();
        assert!(alice.try_publish("c", "", &[]).refused(500).contains(&alice.id));
        assert_eq!(fs::read(&key).ok(), before);
        alice.agent().publish("c", "kept", &[]);
        assert_eq!(texts(alice.published()), ["kept", "kept"]);
    };
    for wrong in [vec![], right[..40].to_vec(), anothers] {
        fs::write(&key, wrong).unwrap();
        assert_refused();
    }
    for lost in [&key, &document] {
        fs::remove_file(lost).unwrap();
        assert_refused();
    }
    fs::write(&key, [&right[..], b"\r\n\r\n"].concat()).unwrap();
    w.alice().publish("c", "", &[]);
    assert_eq!(w.document(&alice.id)["publicKey"], public);
}

in_both_modes!(
    the_go_services_store_reads_as_it_did_there,
    writing_keeps_the_go_services_lines_and_keys,
    every_line_is_signed_in_gos_encoding,
    a_write_and_its_retry_are_answered_with_the_logs_own_line,
    nothing_is_readable_by_others,
    racing_first_writes_make_one_key_and_one_create,
    a_lost_key_is_named_and_never_replaced,
);
