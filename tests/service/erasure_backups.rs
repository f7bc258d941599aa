//! Manifests and backups from before an erasure.

use std::{fs, path::Path};

use crate::{
    erasure::{SECRET, erase},
    keeping::files_holding,
    support::*,
};

fn against(w: &World, backup: &str) -> Ran {
    w.run(&["verify", "--against", &w.beside(&format!("{backup}/manifest.json"))])
}

/// Runs `check` while the log lacks one line.
fn without_line(w: &World, number: usize, check: impl FnOnce()) {
    let log = fs::read_to_string(w.store.join(SHARD)).unwrap();
    let kept = log.split_inclusive('\n').enumerate().filter(|(at, _)| at + 1 != number);
    fs::write(w.store.join(SHARD), kept.map(|it| it.1).collect::<String>()).unwrap();
    check();
    fs::write(w.store.join(SHARD), log).unwrap();
}

fn every_older_manifest_passes_and_any_other_change_fails(w: &World) {
    let mut posts = Vec::new();
    let mut backups = Vec::new();
    for (round, erased) in [(0, 1), (1, 5), (2, 0)] {
        let [alice, ..] = w.restarted();
        for number in 0..3 {
            posts.push(alice.publish(&format!("{round}.{number}"), SECRET, &[]));
            backups.push(format!("copy{round}.{number}"));
            w.run(&["backup", &w.beside(backups.last().unwrap())]).ok();
        }
        erase(w, &["--post", &posts[erased].id]).ok();
    }
    for backup in &backups {
        let said = against(w, backup).ok();
        assert!(said.contains("erasure 3 at") && said.contains("a password"));
        assert_eq!(said.contains("erasure 1 at"), backup.starts_with("copy0"));
    }
    for line in 1..=w.log().len() {
        without_line(w, line, || {
            against(w, "copy0.2").failed_with(SHARD);
            w.run(&["backup", &w.beside("copy0.2")]).failed_with(SHARD);
        });
    }
    // To put the old log back is a change too.
    let log = fs::read(w.store.join(SHARD)).unwrap();
    fs::copy(w.beside(&format!("copy2.2/{SHARD}")), w.store.join(SHARD)).unwrap();
    against(w, "copy2.2").failed_with(SHARD);
    fs::write(w.store.join(SHARD), &log).unwrap();

    for backup in &backups {
        w.run(&["backup", &w.beside(backup)]).ok();
        assert_eq!(fs::read(w.beside(&format!("{backup}/{SHARD}"))).unwrap(), log);
        assert!(!against(w, backup).ok().contains("erasure"));
    }
}

fn an_erasure_does_not_hide_an_earlier_change(w: &World) {
    let alice = w.alice();
    let post = alice.publish("a", SECRET, &[]);
    alice.revoke(&alice.publish("b", "", &[])).ok();
    w.run(&["backup", &w.beside("copy")]).ok();
    without_line(w, 3, || {
        erase(w, &["--post", &post.id]).failed_with(&format!("{SHARD}:3"));
        w.forget_lines();
        erase(w, &["--post", &post.id]).ok();
        against(w, "copy").failed_with(SHARD);
        w.run(&["backup", &w.beside("copy")]).failed_with("the copy keeps them");
        w.run(&["restore", &w.beside("copy")]).ok();
        assert_eq!(texts(w.restarted()[0].published()), ["revoked"; 2]);
        assert!(files_holding(w.scratch.path(), SECRET).is_empty());
    });
}

fn the_next_backup_carries_the_erasure_and_gives_up_nothing_else(w: &World) {
    let alice = w.alice();
    let copy = w.beside("copy");
    let [post, lost] = [SECRET, "lost"].map(|it| alice.publish_file(it, it, &[]));
    w.run(&["backup", &copy]).ok();
    erase(w, &["--post", &post.id]).ok();
    let in_copy = |post: &Post| {
        Path::new(&copy).join("blobs").join(w.blob_path(&post.blob).file_name().unwrap())
    };
    let keyless =
        || Ran::from(w.command(&[BINARY, "backup", &copy]).env_remove("MANGROVE_STORE_KEY_FILE"));

    fs::remove_file(w.blob_path(&lost.blob)).unwrap();
    keyless().failed_with(if w.is_sealed {
        "set MANGROVE_STORE_KEY_FILE"
    } else {
        "only the copy has it"
    });
    fs::copy(in_copy(&lost), w.blob_path(&lost.blob)).unwrap();
    w.run(&["backup", &copy]).ok();
    assert!(!in_copy(&post).exists() && files_holding(w.scratch.path(), SECRET).is_empty());
    let mut copied = files_in(Path::new(&copy));
    assert!(copied.remove("manifest.json").is_some() && copied == files_in(&w.store));
}

fn only_an_old_copy_can_vouch_for_a_log_that_was_erased_from(w: &World) {
    let post = w.alice().publish("a", SECRET, &[]);
    w.run(&["backup", &w.beside("old")]).ok();
    erase(w, &["--post", &post.id]).ok();
    assert!(!against(w, "old").ok().contains("could not be checked"));
    fs::remove_dir_all(w.beside("old/log")).unwrap();
    assert!(against(w, "old").ok().contains("1 logs could not be checked"));

    // Version 1.1 left hashes of the old lines on both sides.
    let proofs = ["store/proofs", "new/proofs"].map(|it| w.scratch.path().join(it));
    assert!(!proofs[0].exists());
    w.run(&["backup", &w.beside("new")]).ok();
    for folder in &proofs {
        fs::create_dir(folder).unwrap();
        fs::write(folder.join("000001.jsonl"), "{}\n").unwrap();
    }
    w.run(&["backup", &w.beside("new")]).ok();
    assert!(proofs.iter().all(|it| !it.exists()));
    fs::remove_file(w.store.join("ledger/000001.json")).unwrap();
    against(w, "new").failed_with("000001.json: is in the manifest, and is gone");
    w.run(&["backup", &w.beside("new")]).failed_with("an erasure that the store lacks");
}

fn a_lost_file_does_not_pass_for_an_erased_one(w: &World) {
    let lost = w.alice().publish_file("a", "lost", &[]);
    let copy = w.beside("copy");
    w.run(&["backup", &copy]).ok();
    erase(w, &["--post", &w.alice().publish_file("b", SECRET, &[]).id]).ok();
    fs::remove_file(w.blob_path(&lost.blob)).unwrap();
    Ran::from(w.command(&[BINARY, "backup", &copy]).env_remove("MANGROVE_STORE_KEY_FILE"))
        .failed_with(if w.is_sealed { "set MANGROVE_STORE_KEY_FILE" } else { "only the copy" });
    assert_eq!(files_in(&Path::new(&copy).join("blobs")).len(), 1);
}

fn an_erasure_of_either_side_applies_to_both(w: &World) {
    let [first, second] = ["a", "b"].map(|it| w.alice().publish_file(it, it, &[]));
    let copy = w.beside("copy");
    w.run(&["backup", &copy]).ok();
    erase(w, &["--post", &first.id]).ok();
    let in_copy = [BINARY, "erase", "--post", &second.id, "--reason", "r"];
    Ran::from(w.command(&in_copy).env("MANGROVE_STORE_DIR", &copy)).ok();
    w.run(&["backup", &copy]).failed_with("an erasure that the store lacks");
    assert!(files_in(&Path::new(&copy).join("blobs")).is_empty());
    for words in [&["restore", &copy][..], &["backup", &copy], &["verify", &copy]] {
        w.run(words).ok();
    }
    assert!(files_in(&w.store.join("blobs")).is_empty());
    assert_eq!(w.run(&["ledger"]).ok().lines().count(), 2);
    assert_eq!(texts(w.restarted()[0].published()), ["revoked"; 2]);
}

in_both_modes!(
    a_lost_file_does_not_pass_for_an_erased_one,
    an_erasure_of_either_side_applies_to_both,
    every_older_manifest_passes_and_any_other_change_fails,
    an_erasure_does_not_hide_an_earlier_change,
    the_next_backup_carries_the_erasure_and_gives_up_nothing_else,
    only_an_old_copy_can_vouch_for_a_log_that_was_erased_from,
);

#[test]
fn a_store_that_was_sealed_after_an_erasure_can_be_backed_up_and_erased_again() {
    let w = World::started(false);
    let [first, second] = ["a", "b"].map(|cell| w.alice().publish(cell, SECRET, &[]));
    erase(&w, &["--post", &first.id]).ok();
    w.set("MANGROVE_STORE_KEY_FILE", fixture("sealed-store.key").to_str().unwrap());
    w.run(&["seal"]).ok();
    w.run(&["backup", &w.beside("copy")]).ok();
    // So it is if that backup was killed before its last files.
    fs::remove_dir_all(w.beside("copy/ledger")).unwrap();
    w.run(&["backup", &w.beside("copy")]).ok();
    erase(&w, &["--post", &second.id]).ok();
    against(&w, "copy").ok();
    assert!(w.run(&["backup", &w.beside("copy")]).ok().contains("1 erasures"));
    assert_eq!(w.run(&["ledger"]).ok().matches("a password").count(), 2);
}

#[test]
fn a_store_that_version_1_1_erased_from_opens_and_its_backup_follows() {
    for (w, name) in [(World::new(false), "plain"), (World::new(true), "sealed")] {
        w.install(&fixture(&format!("erased/{name}/backup")));
        fs::rename(&w.store, w.beside("copy")).unwrap();
        w.install(&fixture(&format!("erased/{name}/store")));
        assert!(against(&w, "copy").ok().contains("a password"));
        w.run(&["restore", &w.beside("copy")]).ok();
        assert_eq!(texts(w.restarted()[0].published()), ["kept", "revoked"]);
        assert!(w.run(&["backup", &w.beside("copy")]).ok().contains("1 erasures"));
        assert!(
            files_in(w.scratch.path())
                .keys()
                .all(|it| !it.contains("proofs/") && !it.contains("blobs/"))
        );
    }
}
