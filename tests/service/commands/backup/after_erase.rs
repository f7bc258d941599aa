//! `backup` takes an erasure to its copy, and gives up nothing else.

use std::{fs, path::Path};

use crate::support::*;

fn the_next_backup_carries_the_erasure_and_gives_up_nothing_else(w: &World) {
    let alice = w.alice();
    let copy = w.beside("copy");
    let [post, lost] = [SECRET, "lost"].map(|it| alice.publish_file(it, it, &[]));
    w.run(&["backup", &copy]).ok();
    stop_and_erase(w, &["--post", &post.id]).ok();
    let in_copy = |post: &Post| {
        Path::new(&copy).join("blobs").join(w.blob_path(&post.blob).file_name().unwrap())
    };
    let keyless = || back_up_without_key(w, &[&copy]);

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

fn a_lost_file_does_not_pass_for_an_erased_one(w: &World) {
    let lost = w.alice().publish_file("a", "lost", &[]);
    let copy = w.beside("copy");
    w.run(&["backup", &copy]).ok();
    stop_and_erase(w, &["--post", &w.alice().publish_file("b", SECRET, &[]).id]).ok();
    fs::remove_file(w.blob_path(&lost.blob)).unwrap();
    back_up_without_key(w, &[&copy]).failed_with(if w.is_sealed {
        "set MANGROVE_STORE_KEY_FILE"
    } else {
        "only the copy"
    });
    assert_eq!(files_in(&Path::new(&copy).join("blobs")).len(), 1);
}

fn backups_beside_live_erasures_leave_a_sound_copy(w: &World) {
    let [alice, bob, ..] = with_backup(w);
    let secrets = Vec::from_iter((0..6).map(|it| alice.publish(&it.to_string(), SECRET, &[])));
    let mut backup = w.command(&[BINARY, "backup"]);
    let back_up = |number: usize| {
        bob.publish(&number.to_string(), "kept", &[]);
        Some(Ran::from(&mut backup).ok())
    };
    let erase = |post: &Post| drop(erase(w, &["--post", &post.id]).ok());
    let backups = while_writing(back_up, || secrets.iter().for_each(erase));
    assert!(backups.len() > 1);
    w.run(&["verify", &w.beside("copy")]).ok();
    assert_eq!(backups_log(w).matches("kept").count(), backups.len());
    assert!(!backups_log(w).contains(SECRET));
}

in_both_modes!(
    the_next_backup_carries_the_erasure_and_gives_up_nothing_else,
    a_lost_file_does_not_pass_for_an_erased_one,
    backups_beside_live_erasures_leave_a_sound_copy,
);

#[test]
fn a_store_that_was_sealed_after_an_erasure_can_be_backed_up_and_erased_again() {
    let w = World::started(false);
    let [first, second] = ["a", "b"].map(|cell| w.alice().publish(cell, SECRET, &[]));
    stop_and_erase(&w, &["--post", &first.id]).ok();
    w.set("MANGROVE_STORE_KEY_FILE", fixture("sealed-store.key").to_str().unwrap());
    w.run(&["seal"]).ok();
    w.run(&["backup", &w.beside("copy")]).ok();
    // So it is if that backup was killed before its last files.
    fs::remove_dir_all(w.beside("copy/ledger")).unwrap();
    w.run(&["backup", &w.beside("copy")]).ok();
    stop_and_erase(&w, &["--post", &second.id]).ok();
    verify_against(&w, "copy").ok();
    assert!(w.run(&["backup", &w.beside("copy")]).ok().contains("1 erasures"));
    assert_eq!(w.run(&["ledger"]).ok().matches("a password").count(), 2);
}
