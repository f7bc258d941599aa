//! The store has the Go service's format, and only its owner can read it.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};

use crate::support::*;

const AWKWARD: &str = "a<b>&\"c\"\\ \u{8}\u{c}\n\r\t\0\u{1f}\u{7f} \u{2028}\u{2029} /é报告🦀";

fn install_go_store(w: &World) {
    w.install(&fixture(if w.is_sealed { "sealed-store" } else { "go-store" }));
    w.start();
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

in_both_modes!(
    the_go_services_store_reads_as_it_did_there,
    writing_keeps_the_go_services_lines_and_keys,
    every_line_is_signed_in_gos_encoding,
    a_write_and_its_retry_are_answered_with_the_logs_own_line,
    nothing_is_readable_by_others,
);
