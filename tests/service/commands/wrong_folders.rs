//! The commands refuse a folder that they cannot work on, before they change anything.

use std::process::Command;

use crate::support::*;

#[test]
fn maintenance_refuses_a_wrong_folder() {
    let w = World::new(false);
    for arguments in [&["verify"][..], &["gc"], &["backup", &w.beside("backup")]] {
        w.run(arguments).failed_with("there is no store");
    }
    assert!(!w.store.exists());
    w.start();
    w.run(&["backup", &w.beside("store/blobs/copy")]).failed_with("inside the store");
    w.run(&["verify", "--against", BINARY]).failed_with("is not a manifest");
}

#[test]
#[ignore = "needs root"]
fn a_bind_mount_inside_the_store_is_found_before_anything_changes() {
    let w = World::started(false);
    let post = w.alice().publish("a", "kept", &[]);
    w.kill();
    let log = w.store.join("log");
    let before = files_in(&w.store);
    Ran::from(Command::new("mount").arg("--bind").args([&log, &log])).ok();
    let erase = w.run(&["erase", "--post", &post.id, "--reason", "r"]);
    w.set("MANGROVE_STORE_KEY_FILE", fixture("sealed-store.key").to_str().unwrap());
    let seal = w.run(&["seal"]);
    Ran::from(Command::new("umount").arg(&log)).ok();
    erase.failed_with("mount");
    seal.failed_with("mount");
    assert!(files_in(&w.store) == before);
}
