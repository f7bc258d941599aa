//! The ledger carries each erasure between a store and its backup, and erases nothing else.

use std::{fs, path::Path};

use crate::support::*;

fn an_erasure_of_either_side_applies_to_both(w: &World) {
    let [first, second] = ["a", "b"].map(|it| w.alice().publish_file(it, it, &[]));
    let copy = w.beside("copy");
    w.run(&["backup", &copy]).ok();
    stop_and_erase(w, &["--post", &first.id]).ok();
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

fn another_stores_ledger_is_never_applied(w: &World) {
    let post = ["kept", SECRET].map(|it| w.alice().publish(it, it, &[]))[1].clone();
    let other = World::started(w.is_sealed);
    other.alice().publish("a", "", &[]);
    stop_and_erase(&other, &["--tenant", "t1"]).ok();
    other.run(&["backup", &w.beside("copy")]).ok();
    w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
    stop_and_erase(w, &["--post", &post.id]).failed_with("another store");
    assert!(w.lines_of(SHARD)[0].contains("kept"));
}

in_both_modes!(an_erasure_of_either_side_applies_to_both, another_stores_ledger_is_never_applied);

#[test]
fn a_changed_digit_in_a_ledger_entry_erases_nothing() {
    let w = &World::started(false);
    with_backup(w)[0].publish("a", SECRET, &[]);
    w.run(&["backup"]).ok();
    stop_and_erase(w, &["--tenant", "t1"]).ok();
    w.restarted()[0].publish("b", "new", &[]);
    let entry = w.beside("copy/ledger/000001.json");
    let changed = fs::read_to_string(&entry).unwrap().replace(r#""until":"2"#, r#""until":"3"#);
    fs::write(entry, changed).unwrap();
    w.run(&["verify", &w.beside("copy")]).failed_with("ledger/000001.json");
    assert_eq!(restored(w), ["new"]);
    w.run(&["backup"]).ok();
    w.run(&["verify", &w.beside("copy")]).ok();
}

#[test]
fn a_store_that_version_1_1_erased_from_opens_and_its_backup_follows() {
    for (w, name) in [(World::new(false), "plain"), (World::new(true), "sealed")] {
        w.install(&fixture(&format!("erased/{name}/backup")));
        fs::rename(&w.store, w.beside("copy")).unwrap();
        w.install(&fixture(&format!("erased/{name}/store")));
        assert!(verify_against(&w, "copy").ok().contains("a password"));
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

#[test]
fn the_erasures_of_version_1_2_cost_no_other_line() {
    for (w, name) in [(&World::new(false), "plain"), (&World::new(true), "sealed")] {
        for first in ["restore", "backup"] {
            w.kill();
            copy_folder(fixture(&format!("rolled-back/{name}/store")), &w.store);
            copy_folder(fixture(&format!("rolled-back/{name}/backup")), w.beside("copy"));
            w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
            w.run(&["verify"]).ok();
            w.run(&["verify", &w.beside("copy")]).ok();
            w.run(&[first]);
            assert_eq!(restored(w), ["first", "innocent", "revoked", "revoked"]);
            assert_eq!(texts(w.member("t2", "s1", "alice").published()), ["new"]);
            w.run(&["backup"]).ok();
            assert!(
                !backups_log(w).contains(SECRET)
                    && files_holding(w.scratch.path(), SECRET).is_empty()
            );
        }
    }
}
