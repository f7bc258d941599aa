//! A store that release 1.0.0 wrote gives the answers that it gave then.

use std::fs;

use serde_json::Value;

use crate::support::*;

fn release_fixture(w: &World, name: &str) -> std::path::PathBuf {
    fixture("release").join(if w.is_sealed { "sealed" } else { "plain" }).join(name)
}

fn recorded(w: &World, name: &str) -> Vec<Value> {
    let lines = fs::read_to_string(release_fixture(w, name)).unwrap();
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

fn start_on_its_backup(w: &World) {
    w.install(&release_fixture(w, "backup"));
    w.start();
}

fn send(w: &World, call: &Value) -> Reply {
    let key = call["key"].as_str().map(|key| format!("Idempotency-Key: {key}\r\n"));
    let route = call["route"].as_str().unwrap();
    let body = call["request"].to_string();
    w.raw(http::request(route, &key.unwrap_or_default(), body.as_bytes()))
}

fn every_reading_and_cursor_gives_what_the_release_gave(w: &World) {
    start_on_its_backup(w);
    for call in recorded(w, "readings.jsonl") {
        assert_eq!(without_newer_fields(send(w, &call).ok()), call["reply"], "{}", call["request"]);
    }
    for fetch in recorded(w, "fetches.jsonl") {
        let request = &fetch["request"];
        let reply = w.post("blob/fetch", request.to_string());
        assert_eq!(reply.status, fetch["status"], "{request}");
        assert_eq!(reply.status == 200, sha256(&reply.body) == request["blob"]);
    }
}

fn every_keyed_write_is_recognised_and_writes_nothing(w: &World) {
    start_on_its_backup(w);
    for call in recorded(w, "writes.jsonl") {
        let mut reply = send(w, &call).ok();
        if reply.as_object_mut().unwrap().remove("stale").is_some() {
            reply.as_object_mut().unwrap().remove("note");
        }
        assert_eq!(reply, call["reply"], "{}", call["request"]);
    }
    assert!(files_in(&w.store.join("log")) == files_in(&release_fixture(w, "backup/log")));
}

fn its_manifest_still_vouches_and_its_backup_still_grows(w: &World) {
    let backup = w.beside("backup");
    let manifest = release_fixture(w, "backup/manifest.json");
    let verify = || w.run(&["verify", "--against", manifest.to_str().unwrap()]);
    w.install(&release_fixture(w, "backup"));
    fs::rename(&w.store, &backup).unwrap();
    start_on_its_backup(w);
    w.alice().publish("later", "", &[]);
    verify().ok();
    w.run(&["backup", &backup]).ok();
    assert!(files_in(&w.store.join("log")) == files_in(w.beside("backup/log").as_ref()));

    w.kill();
    let log = fs::read_to_string(w.store.join(SHARD)).unwrap();
    fs::write(w.store.join(SHARD), log.split_once('\n').unwrap().1).unwrap();
    verify().failed_with(SHARD);
}

in_both_modes!(
    every_reading_and_cursor_gives_what_the_release_gave,
    every_keyed_write_is_recognised_and_writes_nothing,
    its_manifest_still_vouches_and_its_backup_still_grows,
);
