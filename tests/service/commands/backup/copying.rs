//! `backup` makes a consistent copy, and copies only what is new.

use std::{
    fs,
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use serde_json::{Value, json};

use crate::support::*;

fn a_backup_is_a_consistent_store_while_writes_go_on(w: &World) {
    let done = AtomicBool::new(false);
    let copy = w.beside("backup");
    let first = w.alice().publish("c", "before", &[]);
    thread::scope(|scope| {
        for writer in 0..2 {
            let done = &done;
            let address = w.address();
            scope.spawn(move || {
                for number in (0..2000).take_while(|_| !done.load(Relaxed)) {
                    let caller = Caller::new(
                        address,
                        "t1",
                        &format!("s{}", number % 3),
                        &format!("w{writer}.{number}"),
                    );
                    caller.publish_file("c", &caller.id, &[]);
                }
            });
        }
        let rounds = [(); 3].map(|()| {
            let backup = w.run(&["backup", &copy]);
            let of_copy =
                Ran::from(w.command(&[BINARY, "verify"]).env("MANGROVE_STORE_DIR", &copy));
            [backup, of_copy, w.run(&["verify", "--against", &format!("{copy}/manifest.json")])]
        });
        done.store(true, Relaxed);
        rounds.into_iter().flatten().for_each(|ran| drop(ran.ok()));
    });
    w.set("MANGROVE_STORE_DIR", &copy);
    assert_eq!(w.restarted()[0].published()[0]["object"], first.activity["object"]);
}

fn a_repeat_copies_only_what_is_new(w: &World) {
    let alice = w.alice();
    let copy = w.beside("backup");
    let backup = || back_up_without_key(w, &[&copy]).ok();
    alice.publish_file("a", vec![1; MIB], &[]);
    backup();
    assert!(backup().contains("; 0 bytes were new"));
    let before = fs::read(w.store.join(SHARD)).unwrap().len();
    alice.publish("b", "new", &[]);
    let log = fs::read(w.store.join(SHARD)).unwrap();
    assert!(backup().contains(&format!("; {} bytes were new", log.len() - before)));

    let mut copied = files_in(Path::new(&copy));
    let manifest: Value = serde_json::from_slice(&copied.remove("manifest.json").unwrap()).unwrap();
    let hash = sha256(&log);
    assert_eq!(manifest["shards"], json!([{ "path": SHARD, "length": log.len(), "sha256": hash }]));
    assert!(copied == files_in(&w.store));
}

in_both_modes!(a_backup_is_a_consistent_store_while_writes_go_on, a_repeat_copies_only_what_is_new);

#[test]
fn without_the_key_a_backup_only_appends() {
    let w = &World::started(true);
    let keyless = || back_up_without_key(w, &[]);
    w.alice().publish("a", "first", &[]);
    roll_back(w, |alice| drop(alice.publish("b", "in the backup", &[])));
    w.alice().publish("c", "in the store", &[]);
    let before = backups_log(w);
    keyless().failed_with("MANGROVE_STORE_KEY_FILE and back up again");
    assert_eq!(backups_log(w), before);
    assert_eq!(restored(w), ["first", "in the backup", "in the store"]);
    keyless().ok();
    assert!(backups_log(w).contains("in the store"));
}

#[test]
fn a_reader_shares_its_lock_and_the_lease_excludes_the_first_release() {
    let w = World::started(false);
    w.alice().publish("c", "", &[]);
    let log = fs::File::open(w.store.join(SHARD)).unwrap();
    log.lock_shared().unwrap();
    Ran::from(&mut w.command(&["timeout", "60", BINARY, "backup", &w.beside("copy")])).ok();

    // That release locks the folder.
    let folder = fs::File::open(&w.store).unwrap();
    assert!(folder.try_lock().is_err());
    w.kill();
    folder.lock().unwrap();
    w.run(&[]).failed_with("another process holds the store");
}

#[test]
#[ignore = "needs root"]
fn a_backup_on_the_stores_disk_leaves_the_reserve() {
    let w = World::new(false);
    let disk = Tmpfs::sized(&w, "8m");
    w.set("MANGROVE_STORE_DIR", w.store.join("store").to_str().unwrap());
    let people = w.restarted();
    let post = people[0].publish("a", "", &[]);
    for number in 0..90 {
        people[number % 4].publish_file(&number.to_string(), [number as u8; 50_000], &[]);
    }
    w.run(&["backup", w.store.join("copy").to_str().unwrap()]).failed_with("is kept for");
    assert!(disk.free_shares()[0] > 0.04);
    people[0].revoke(&post).ok();
}
