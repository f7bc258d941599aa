//! `erase` succeeds only once the text has also left `MANGROVE_BACKUP_DIR`.

use std::{fs, path::Path};

use crate::support::*;

fn an_erasure_after_a_rollback_takes_only_what_it_names(w: &World) {
    w.alice().publish("a", "first", &[]);
    roll_back(w, |alice| drop(alice.publish_file("b", "innocent", &[])));
    let secret = w.alice().publish("c", SECRET, &[]);
    stop_and_erase(w, &["--post", &secret.id]).ok();
    assert_eq!(restored(w), ["", "first", "revoked"]);
    assert_eq!(w.alice().fetch(&sha256("innocent")).text(), "innocent");
}

fn an_erasure_takes_the_versions_that_only_the_backup_has(w: &World) {
    let first = w.alice().publish("a", "first", &[]);
    let mut lost = None;
    roll_back(w, |alice| {
        alice.publish("a", SECRET, &[]);
        lost = Some(alice.publish_file("b", SECRET, &[]));
    });
    erase(w, &["--post", &first.id]).failed_with("stop the service");
    for post in [first, lost.unwrap()] {
        stop_and_erase(w, &["--post", &post.id]).ok();
    }
    assert!(
        !backups_log(w).contains(SECRET) && files_in(Path::new(&w.beside("copy/blobs"))).is_empty()
    );
    assert!(restored(w).iter().all(|it| it == "revoked"));
}

/// As a mirror does that deletes nothing.
fn copy_over(from: &str, to: &str) {
    Ran::from(std::process::Command::new("cp").args(["-a", &format!("{from}/."), to])).ok();
}

fn what_was_erased_does_not_come_back_with_old_files(w: &World) {
    let file = with_backup(w)[0].publish_file("a", SECRET, &[]);
    w.member("t2", "s1", "bob").publish("b", SECRET, &[]);
    w.run(&["backup"]).ok();
    copy_folder(w.beside("copy"), w.beside("old"));
    stop_and_erase(w, &["--post", &file.id]).ok();
    copy_over(&w.beside("old/blobs"), &w.beside("copy/blobs"));
    stop_and_erase(w, &["--post", &file.id]).ok();
    assert!(files_in(Path::new(&w.beside("copy/blobs"))).is_empty());

    stop_and_erase(w, &["--tenant", "t2"]).ok();
    for side in ["copy", "store"] {
        w.kill();
        copy_over(&w.beside("old/log"), &w.beside(&format!("{side}/log")));
        w.run(&["verify", &w.beside(side)]).failed_with("is of a tenant that was erased");
        assert_eq!(restored(w), ["revoked"]);
        assert!(w.member("t2", "s1", "bob").published().is_empty() && w.log().len() == 2);
        w.run(&["backup"]).ok();
        assert!(!Path::new(&w.beside("copy/log/t2")).exists() && !backups_log(w).contains(SECRET));
    }
}

in_both_modes!(
    an_erasure_after_a_rollback_takes_only_what_it_names,
    an_erasure_takes_the_versions_that_only_the_backup_has,
    what_was_erased_does_not_come_back_with_old_files,
);

#[test]
fn a_backup_that_cannot_be_reached_fails_the_erasure_until_it_can() {
    let w = World::started(false);
    let post = w.alice().publish("c", SECRET, &[]);
    w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
    w.run(&["backup"]).ok();
    fs::rename(w.beside("copy"), w.beside("away")).unwrap();
    fs::write(w.beside("copy"), "").unwrap();
    erase(&w, &["--post", &post.id]).failed_with("may still have what was erased");
    fs::remove_file(w.beside("copy")).unwrap();
    fs::rename(w.beside("away"), w.beside("copy")).unwrap();
    erase(&w, &["--post", &post.id]).ok();
    assert!(files_holding(w.scratch.path(), SECRET).is_empty());
}
