//! `restore`, and backups that check their work.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt, path::Path};

use serde_json::json;

use crate::{
    damage::edit_line,
    erasure::{SECRET, erase},
    keeping::files_holding,
    support::*,
};

fn restore(w: &World) -> Ran {
    w.kill();
    w.run(&["restore", &w.beside("copy")])
}

fn backup(w: &World) -> Ran {
    w.run(&["backup", &w.beside("copy")])
}

fn a_restore_undoes_no_later_revoke_or_erasure(w: &World) {
    let [secret, revoked] = [SECRET, "gone"].map(|it| w.alice().publish_file(it, it, &[]));
    let kept = w.alice().publish_file("kept", "bytes", &[]);
    backup(w).ok();
    w.alice().revoke(&revoked).ok();
    erase(w, &["--post", &secret.id]).ok();
    // Even the stub is lost, so that only the ledger knows of the erasure.
    edit_line(w, 0, |line| line.fill(b'!'));
    fs::write(w.blob_path(&kept.blob), "wrong").unwrap();
    fs::remove_dir_all(w.store.join("keys")).unwrap();
    assert!(restore(w).ok().contains("was mended"));
    assert!(files_holding(&w.store, SECRET).is_empty() && !w.blob_path(&secret.blob).exists());
    let [alice, ..] = w.restarted();
    assert_eq!(alice.published().iter().filter(|it| it["deleted"] == true).count(), 2);
    assert_eq!(alice.fetch(&kept.blob).text(), "bytes");
    alice.publish("new", "", &[]);
    backup(w).ok();
    assert!(files_holding(w.scratch.path(), SECRET).is_empty());
}

fn another_stores_backup_is_refused_and_a_diverged_one_is_merged(w: &World) {
    let other = World::started(w.is_sealed);
    for it in [w, &other] {
        it.alice().publish("a", "", &[]);
        backup(it).ok();
    }
    w.kill();
    let before = files_in(&w.store);
    w.run(&["restore", &other.beside("copy")]).failed_with("the backup of another store");
    w.run(&["backup", &other.beside("copy")]).failed_with("another store");

    other.install(Path::new(&w.beside("copy")));
    other.restarted()[0].publish("b", "there", &[]);
    other.run(&["backup", &w.beside("copy")]).ok();
    assert!(files_in(&w.store) == before);
    w.restarted()[0].publish("b", "here", &[]);
    restore(w).ok();
    let contents: Vec<_> = w.log().iter().map(|it| it["object"]["content"].clone()).collect();
    assert_eq!(contents[1..], ["there", "here"]);
}

fn a_backup_mends_its_copy_and_one_tenants_damage_stops_no_other(w: &World) {
    let copy = w.scratch.path().join("copy");
    let unnamed = w.blob_path(&w.upload("unnamed"));
    let post = w.alice().publish_file("a", "bytes", &[]);
    backup(w).ok();
    let whole = files_in(&copy);
    for path in
        whole.keys().filter(|it| ["log", "keys", "blobs"].iter().any(|dir| it.starts_with(dir)))
    {
        fs::write(copy.join(path), [b"!", &whole[path][1..]].concat()).unwrap();
    }
    w.run(&["verify", &w.beside("copy")]).failed_with(SHARD);
    fs::remove_file(&unnamed).unwrap();
    assert!(backup(w).ok().contains("is mended"));
    w.run(&["verify", &w.beside("copy")]).ok();
    assert_eq!(files_in(&copy.join("blobs")).len(), 1);

    w.member("t2", "s1", "bob").publish("b", "", &[]);
    edit_line(w, 0, |line| line[5] ^= 1);
    fs::remove_file(w.blob_path(&post.blob)).unwrap();
    backup(w).failed_with(&format!("{SHARD}:1"));
    assert!(w.run(&["verify", &w.beside("copy")]).ok().starts_with("0 faults in 2 activities"));
    w.run(&["backup", &w.beside("copy/inner")]).failed_with("inside the backup");
}

fn a_restore_can_be_killed_and_run_again(w: &World) {
    let mut random = fastrand::Rng::with_seed(5);
    let mut inside = false;
    (0..20).for_each(|number| {
        drop(w.alice().publish_file(&format!("c{number}"), [number; 9000], &[]))
    });
    backup(w).ok();
    w.kill();
    let whole = files_in(&w.store);
    for round in 0..rounds("MANGROVE_TEST_KILLS", 10) {
        fs::remove_dir_all(w.store.join(["", "blobs", "log"][round as usize % 3])).unwrap();
        inside |= w.kill_command(&["restore", &w.beside("copy")], kill_delay(&mut random, round));
        restore(w).ok();
        assert!(files_in(&w.store) == whole);
    }
    assert!(inside, "no kill landed inside the work");
}

fn no_valid_id_is_litter_and_no_stray_is_invisible(w: &World) {
    let file = w.member("desktop.ini", "s1", "alice").publish_file("a", "bytes", &[]);
    let secret = w.alice().publish("a", SECRET, &[]);
    w.kill();
    crate::maintenance::age(&w.blob_path(&file.blob));
    w.run(&["gc"]).ok();
    backup(w).ok();
    assert!(
        w.blob_path(&file.blob).exists() && Path::new(&w.beside("copy/log/desktop.ini")).exists()
    );

    let stray = w.store.join("log/t1").join(OsStr::from_bytes(b"caf\xe9.bak"));
    fs::copy(w.store.join(SHARD), &stray).unwrap();
    erase(w, &["--post", &secret.id]).ok();
    assert!(!stray.exists());
}

fn an_activity_id_always_names_one_post(w: &World) {
    let secret = w.alice().publish("a", SECRET, &[]);
    let mallory = w.member("t2", "s1", "mallory");
    let object = json!({ "id": secret.id, "type": "MemoryNote", "cell": "c", "content": "kept" });
    mallory.call("publish", json!({ "object": object })).ok();
    erase(w, &["--post", &secret.id]).ok();
    assert_eq!(texts(w.restarted()[0].published()), ["revoked"]);
    assert_eq!(texts(w.member("t2", "s1", "mallory").published()), ["kept"]);
}

fn the_id_of_a_keyed_write_says_nothing_of_its_text(w: &World) {
    w.alice().publish("first", "", &[]);
    backup(w).ok();
    let ids = ["1234", "4321"].map(|pin| {
        w.install(Path::new(&w.beside("copy")));
        let alice = w.restarted()[0].with_key("k");
        let id = alice.publish(pin, pin, &[]).id;
        alice.try_publish(pin, "0000", &[]).refused(409);
        id
    });
    assert_eq!(ids[0], ids[1]);
}

in_both_modes!(
    a_restore_undoes_no_later_revoke_or_erasure,
    another_stores_backup_is_refused_and_a_diverged_one_is_merged,
    a_backup_mends_its_copy_and_one_tenants_damage_stops_no_other,
    a_restore_can_be_killed_and_run_again,
    no_valid_id_is_litter_and_no_stray_is_invisible,
    an_activity_id_always_names_one_post,
    the_id_of_a_keyed_write_says_nothing_of_its_text,
);

#[test]
fn the_service_backs_up_once_the_last_backup_is_an_hour_old() {
    let w = World::new(false);
    w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
    w.start();
    w.run(&["backup"]).ok();
    w.alice().publish("a", "", &[]);
    crate::maintenance::age(&w.store.join("control/last-backup"));
    eventually("the backup", || Path::new(&w.beside("copy")).join(SHARD).exists().then_some(()));
}

#[test]
fn an_export_may_go_to_a_fresh_volume() {
    let w = World::started(false);
    w.alice().publish("a", "", &[]);
    fs::create_dir_all(w.beside("out/lost+found")).unwrap();
    w.run(&["export", "--account", "alice", &w.beside("out")]).ok();
}
