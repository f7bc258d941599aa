//! A sealed store holds nothing in the clear, and opens only with its key.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn nothing_in_a_sealed_store_or_its_backup_is_in_the_clear() {
    let w = World::started(true);
    let alice = w.alice();
    let secret = "the-secret";
    alice.publish(secret, secret, &[]);
    let file = alice.publish_file(secret, secret.repeat(50_000), &[]);
    w.kill();
    append(&w, SHARD, secret.as_bytes());
    w.set("MANGROVE_BACKUP_DIR", &w.beside("backup"));
    w.restarted()[0].published();
    let mut upload = w.connect();
    upload
        .send(
            (http::head("blob", "Content-Length: 9000000\r\n") + &secret.repeat(90_000)).as_bytes(),
        )
        .unwrap();
    eventually("a draft", || {
        files_in(&w.store.join("tmp")).into_values().find(|bytes| bytes.len() > 100_000)
    });
    for worker in ["verify", "backup", "gc"] {
        assert_eq!(run_worker(&w, "worker_start", worker)["state"], "succeeded");
    }
    fs::write(w.beside("status"), w.control("status", json!({})).to_string()).unwrap();
    let store_key = fs::read_to_string(fixture("sealed-store.key")).unwrap();
    for secret in [
        secret,
        &file.blob,
        &file.id,
        &w.lines_of(&World::key_path(&alice.id))[0],
        store_key.trim(),
    ] {
        assert!(files_holding(w.scratch.path(), secret).is_empty(), "{secret}");
    }
}

#[test]
fn a_missing_or_wrong_key_refuses_the_boot_before_anything_is_written() {
    let w = World::started(true);
    w.alice().publish("c", "", &[]);
    w.kill();
    fs::write(w.store.join("tmp").join("a".repeat(24)), "a draft that a boot would remove")
        .unwrap();
    let before = files_in(&w.store);
    for key in [String::new(), keygen(&w, "wrong")] {
        w.set(KEY_FILE, &key);
        for arguments in [&[][..], &["verify"], &["gc"], &["unseal"]] {
            w.run(arguments).failed_with(KEY_FILE);
            assert!(files_in(&w.store) == before, "{arguments:?}");
        }
    }
    w.install(&fixture("go-store"));
    assert!(w.run(&[]).failed_with(KEY_FILE).contains("seal"));
    assert!(files_in(&w.store) == files_in(&fixture("go-store")));
    fs::write(w.store.join("format.json"), r#"{"format":3}"#).unwrap();
    w.run(&[]).failed_with("newer than this program");
}

#[test]
fn a_record_or_a_blob_cannot_be_moved_or_cut() {
    let w = World::started(true);
    let alice = w.alice();
    let [first, second] =
        [1, 2].map(|byte| alice.publish_file(&byte.to_string(), vec![byte; 300_000], &[]));
    w.kill();
    fs::copy(w.store.join(SHARD), w.store.join("log/t1/s2.jsonl")).unwrap();
    fs::write(w.store.join("log/t1/s3.jsonl"), go_json(&first.activity) + "\n").unwrap();
    let [alice, ..] = w.restarted();
    assert!(["s2", "s3"].iter().all(|it| w.member("t1", it, "alice").published().is_empty()));
    assert_eq!(["skipped a damaged line", "ignored a copy"].map(|it| w.logged(it).len()), [1, 1]);

    let path = w.blob_path(&first.blob);
    let chunk = (128 << 10) + 16;
    let whole = fs::read(&path).unwrap();
    let without_a_chunk = [&whole[..32 + chunk], &whole[32 + 2 * chunk..]].concat();
    for wrong in [
        fs::read(w.blob_path(&second.blob)).unwrap(),
        whole[..32 + chunk].to_vec(),
        without_a_chunk,
        vec![],
    ] {
        fs::write(&path, wrong).unwrap();
        alice.fetch(&first.blob).refused(500);
    }
    let mut altered = whole;
    altered[200_000] ^= 1;
    fs::write(&path, altered).unwrap();
    assert!(alice.try_call("blob/fetch", json!({ "blob": first.blob })).is_err());
}
