//! Encryption at rest.

use std::{fs, io::Write, os::unix::fs::PermissionsExt, path::Path};

use serde_json::json;

use crate::{control::work, keeping::files_holding, store::assert_answers_as_go_did, support::*};

const KEY: &str = "MANGROVE_STORE_KEY_FILE";

fn keygen(w: &World, name: &str) -> String {
    w.run(&["keygen", &w.beside(name)]).ok();
    w.beside(name)
}

fn holds(folder: &Path, secret: &str) -> bool {
    !files_holding(folder, secret).is_empty()
}

#[test]
fn nothing_in_a_sealed_store_or_its_backup_is_in_the_clear() {
    let w = World::started(true);
    let alice = w.alice();
    let secret = "the-secret";
    alice.publish(secret, secret, &[]);
    let file = alice.publish_file(secret, secret.repeat(50_000), &[]);
    w.kill();
    fs::OpenOptions::new()
        .append(true)
        .open(w.store.join(SHARD))
        .unwrap()
        .write_all(secret.as_bytes())
        .unwrap();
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
        assert_eq!(work(&w, "worker_start", worker)["state"], "succeeded");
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
        assert!(!holds(w.scratch.path(), secret), "{secret}");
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
        w.set(KEY, &key);
        for arguments in [&[][..], &["verify"], &["gc"], &["unseal"]] {
            w.run(arguments).failed_with(KEY);
            assert!(files_in(&w.store) == before, "{arguments:?}");
        }
    }
    w.install(&fixture("go-store"));
    assert!(w.run(&[]).failed_with(KEY).contains("seal"));
    assert!(files_in(&w.store) == files_in(&fixture("go-store")));
    fs::write(w.store.join("format.json"), r#"{"format":3}"#).unwrap();
    w.run(&[]).failed_with("newer than this program");
}

#[test]
fn keygen_never_overwrites_and_its_file_may_be_saved_again() {
    let w = World::new(false);
    let path = keygen(&w, "key");
    let key = fs::read_to_string(&path).unwrap();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    w.run(&["keygen", &path]).failed_with("exists");
    assert_eq!(fs::read_to_string(&path).unwrap(), key);
    w.set(KEY, &path);
    for end in ["\n", "", "\r\n\r\n"] {
        fs::write(&path, [key.trim(), end].concat()).unwrap();
        w.restarted()[0].publish("c", "", &[]);
    }
    w.kill();
    w.set(KEY, &keygen(&w, "store/keys/key"));
    w.run(&["seal"]).failed_with("inside the store");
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

#[test]
fn a_line_written_without_the_key_never_comes_to_life() {
    let w = World::started(true);
    let forged = merged(
        w.alice().publish("c", "real", &[]).activity,
        json!({ "id": "z", "type": "Delete" }),
    );
    w.kill();
    let mut log = fs::OpenOptions::new().append(true).open(w.store.join(SHARD)).unwrap();
    writeln!(log, "{}", go_json(&forged)).unwrap();
    assert!(w.run(&["unseal"]).ok().contains(&format!("{SHARD}:2: note: does not open")));
    w.set(KEY, "");
    assert_eq!(texts(w.restarted()[0].published()), ["real"]);
}

#[test]
fn a_sealed_store_that_lost_its_format_is_not_taken_for_plain() {
    let w = World::new(true);
    w.install(&fixture("sealed-store"));
    fs::remove_file(w.store.join("format.json")).unwrap();
    w.run(&["seal"]).failed_with("lost its format.json");
    w.set(KEY, "");
    w.run(&[]).failed_with("lost its format.json");
}

/// The Go fixture, with all that a crash or an editor can add to it.
fn install_untidy_store(w: &World) {
    w.install(&fixture("go-store"));
    for dir in ["log/t1", "torn/t1"] {
        fs::create_dir_all(w.store.join(dir)).unwrap();
    }
    fs::write(w.store.join(SHARD), b"\r\n\ndamaged \xff words\r\n{\"torn words").unwrap();
    fs::write(w.store.join("log/t1/s1.jsonl.bak"), "saved words\n").unwrap();
    fs::write(w.store.join("blobs/stray"), "stray words").unwrap();
    fs::write(w.store.join("log/t1/empty.jsonl"), "").unwrap();
    fs::write(w.store.join("torn/t1/s1.jsonl.0.0"), "older words").unwrap();
    fs::write(w.blob_path(&"0".repeat(64)), "rotten words ".repeat(100_000)).unwrap();
}

#[test]
fn seal_rekey_and_unseal_give_back_the_same_bytes() {
    let w = World::new(false);
    install_untidy_store(&w);
    let plain = files_in(&w.store);
    let first = keygen(&w, "first");
    let second = keygen(&w, "second");
    w.run(&["seal"]).failed_with(KEY);
    w.set(KEY, &first);
    w.run(&["rekey", &second]).failed_with("run `seal` first");
    for (arguments, key) in [(&["seal"][..], &first), (&["rekey", &second], &second)] {
        w.run(arguments).ok();
        assert!(w.run(arguments).ok().contains("nothing was left to do"));
        assert!(!holds(&w.store, "words") && !holds(&w.store, "soil-ph"));
        w.set(KEY, key);
        w.start();
        assert_answers_as_go_did(&w);
        w.run(&["unseal"]).failed_with("holds the store");
        w.kill();
    }
    w.run(&["unseal"]).ok();
    assert!(files_in(&w.store) == plain);
}

#[test]
fn a_conversion_can_be_killed_and_run_again() {
    let w = World::new(false);
    let mut random = fastrand::Rng::with_seed(6);
    install_untidy_store(&w);
    let plain = files_in(&w.store);
    let first = keygen(&w, "first");
    let second = keygen(&w, "second");
    let mut inside = std::collections::HashSet::new();
    for round in 0..rounds("MANGROVE_TEST_KILLS", 10) {
        for (arguments, key) in
            [(&["seal"][..], &first), (&["rekey", &second], &first), (&["unseal"], &second)]
        {
            w.set(KEY, key);
            if w.kill_command(arguments, kill_delay(&mut random, round)) {
                inside.insert(arguments[0].to_owned());
            }
            w.run(arguments).ok();
        }
        assert!(files_in(&w.store) == plain);
    }
    assert_eq!(inside.len(), 3, "kills landed only inside {inside:?}");
}
