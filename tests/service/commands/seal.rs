//! `seal`, `rekey` and `unseal` convert a store without changing what it holds.

use std::fs;

use serde_json::json;

use crate::support::*;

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
    w.run(&["seal"]).failed_with(KEY_FILE);
    w.set(KEY_FILE, &first);
    w.run(&["rekey", &second]).failed_with("run `seal` first");
    for (arguments, key) in [(&["seal"][..], &first), (&["rekey", &second], &second)] {
        w.run(arguments).ok();
        assert!(w.run(arguments).ok().contains("nothing was left to do"));
        assert!(
            files_holding(&w.store, "words").is_empty()
                && files_holding(&w.store, "soil-ph").is_empty()
        );
        w.set(KEY_FILE, key);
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
            w.set(KEY_FILE, key);
            if w.kill_command(arguments, kill_delay(&mut random, round)) {
                inside.insert(arguments[0].to_owned());
            }
            w.run(arguments).ok();
        }
        assert!(files_in(&w.store) == plain);
    }
    assert_eq!(inside.len(), 3, "kills landed only inside {inside:?}");
}

#[test]
fn a_line_written_without_the_key_never_comes_to_life() {
    let w = World::started(true);
    let forged = merged(
        w.alice().publish("c", "real", &[]).activity,
        json!({ "id": "z", "type": "Delete" }),
    );
    w.kill();
    append(&w, SHARD, (go_json(&forged) + "\n").as_bytes());
    assert!(w.run(&["unseal"]).ok().contains(&format!("{SHARD}:2: note: does not open")));
    w.set(KEY_FILE, "");
    assert_eq!(texts(w.restarted()[0].published()), ["real"]);
}

#[test]
fn a_sealed_store_that_lost_its_format_is_not_taken_for_plain() {
    let w = World::new(true);
    w.install(&fixture("sealed-store"));
    fs::remove_file(w.store.join("format.json")).unwrap();
    w.run(&["seal"]).failed_with("lost its format.json");
    w.set(KEY_FILE, "");
    w.run(&[]).failed_with("lost its format.json");
}
