//! A store beside `MANGROVE_BACKUP_DIR`, when one of them is rolled back or away.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{
    damage::edit_line,
    erasure::{SECRET, erase},
    keeping::files_holding,
    maintenance::age,
    support::*,
    upkeep::beside,
};

fn with_backup(w: &World) -> [Caller; 4] {
    w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
    w.restarted()
}

/// The writes reach the backup, and the store is then rolled back to before them. It starts again
/// without knowing its backup, and later commands know it.
fn roll_back(w: &World, writes: impl FnOnce(&Caller)) {
    w.kill();
    copy_folder(&w.store, w.beside("snapshot"));
    writes(&with_backup(w)[0]);
    w.run(&["backup"]).ok();
    w.kill();
    copy_folder(w.beside("snapshot"), &w.store);
    w.set("MANGROVE_BACKUP_DIR", "");
    w.start();
    w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
}

fn restored(w: &World) -> Vec<String> {
    w.kill();
    w.run(&["restore"]).ok();
    texts(w.restarted()[0].published())
}

fn backups_log(w: &World) -> String {
    let file = fs::read_to_string(w.beside(&format!("copy/{SHARD}"))).unwrap();
    file.lines().map(|line| w.opened(SHARD, line.as_bytes()).unwrap()).collect()
}

fn an_empty_or_older_store_does_not_boot_beside_its_backup(w: &World) {
    w.alice().publish("a", "first", &[]);
    roll_back(w, |alice| drop(alice.publish("b", "second", &[])));
    assert!(w.boot(&[]).unwrap_err().contains("`restore`"));
    fs::remove_dir_all(&w.store).unwrap();
    assert!(w.boot(&[]).unwrap_err().contains("`restore`"));
    assert_eq!(restored(w), ["first", "second"]);

    // On purpose, as the refusal says.
    w.kill();
    copy_folder(w.beside("snapshot"), &w.store);
    fs::rename(w.beside("copy"), w.beside("old")).unwrap();
    w.run(&["backup", "--new"]).ok();
    assert_eq!(texts(w.restarted()[0].published()), ["first"]);
}

fn an_erasure_after_a_rollback_takes_only_what_it_names(w: &World) {
    w.alice().publish("a", "first", &[]);
    roll_back(w, |alice| drop(alice.publish_file("b", "innocent", &[])));
    let secret = w.alice().publish("c", SECRET, &[]);
    erase(w, &["--post", &secret.id]).ok();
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
    w.run(&["erase", "--reason", "r", "--post", &first.id]).failed_with("stop the service");
    for post in [first, lost.unwrap()] {
        erase(w, &["--post", &post.id]).ok();
    }
    assert!(
        !backups_log(w).contains(SECRET) && files_in(Path::new(&w.beside("copy/blobs"))).is_empty()
    );
    assert!(restored(w).iter().all(|it| it == "revoked"));
}

fn a_tenant_that_was_erased_and_used_again_keeps_its_new_log(w: &World) {
    w.alice().publish("a", SECRET, &[]);
    w.run(&["backup", &w.beside("old")]).ok();
    roll_back(w, |alice| {
        w.run(&["erase", "--reason", "r", "--tenant", "t1"]).ok();
        alice.publish("b", "in the backup", &[]);
    });
    w.alice().publish("c", "in the store", &[]);
    assert_eq!(restored(w), ["in the backup", "in the store"]);
    w.kill();
    w.run(&["restore", &w.beside("old")]).ok();
    assert_eq!(texts(w.restarted()[0].published()), ["in the backup", "in the store"]);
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
    erase(w, &["--post", &file.id]).ok();
    copy_over(&w.beside("old/blobs"), &w.beside("copy/blobs"));
    erase(w, &["--post", &file.id]).ok();
    assert!(files_in(Path::new(&w.beside("copy/blobs"))).is_empty());

    erase(w, &["--tenant", "t2"]).ok();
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

fn another_stores_ledger_is_never_applied(w: &World) {
    let post = ["kept", SECRET].map(|it| w.alice().publish(it, it, &[]))[1].clone();
    let other = World::started(w.is_sealed);
    other.alice().publish("a", "", &[]);
    erase(&other, &["--tenant", "t1"]).ok();
    other.run(&["backup", &w.beside("copy")]).ok();
    w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
    erase(w, &["--post", &post.id]).failed_with("another store");
    assert!(w.lines_of(SHARD)[0].contains("kept"));
}

fn damage_hides_no_text_from_an_erasure_and_costs_no_other_file(w: &World) {
    let [alice, ..] = with_backup(w);
    alice.publish_file("a", "common", &[]);
    w.member("t2", "s1", "bob").publish_file("b", SECRET, &[]);
    let common = w.member("t2", "s1", "bob").publish_file("c", "common", &[]);
    w.run(&["backup"]).ok();
    edit_line(w, 0, |line| line.fill(b'!'));
    for target in [["--account", "alice"], ["--revoked-before", "2999-01-01"]] {
        erase(w, &target).failed_with(&format!("{SHARD}:1"));
    }
    erase(w, &["--post", &common.id, "--force"]).ok();
    assert!(w.blob_path(&common.blob).exists());
    erase(w, &["--tenant", "t1"]).ok();
    assert_eq!(files_in(Path::new(&w.beside("copy/blobs"))).len(), 1);
    assert!(!w.blob_path(&common.blob).exists());
}

fn a_stamp_from_a_wrong_clock_costs_no_line_of_a_new_log(w: &World) {
    let mut early = w.alice().publish("a", SECRET, &[]).activity;
    early["id"] = "mangrove:act:000000000000000000000001".into();
    early["published"] = "2999-01-01T00:00:00Z".into();
    w.plant(SHARD, [early]);
    roll_back(w, |_| drop(erase(w, &["--tenant", "t1"]).ok()));
    w.alice().publish("b", "new", &[]);
    assert_eq!(restored(w), ["new"]);
}

fn junk_in_the_backups_record_stops_no_tenant(w: &World) {
    with_backup(w)[0].publish("a", "kept", &[]);
    w.run(&["backup"]).ok();
    let record = w.beside("copy/checked/t1/s1.jsonl.sums");
    fs::write(&record, [fs::read(&record).unwrap(), vec![7; 8]].concat()).unwrap();
    w.kill();
    w.run(&["restore"]).failed_with("is missing in the backup");
    assert_eq!(texts(w.restarted()[0].published()), ["kept"]);
    w.kill();
    w.run(&["restore", "--drop-damaged"]).ok();
    w.run(&["backup"]).ok();
}

fn a_second_key_for_one_actor_is_refused_until_one_is_given_up(w: &World) {
    w.alice().publish("a", "first", &[]);
    roll_back(w, |_| drop(w.people()[1].publish("b", "in the backup", &[])));
    w.people()[1].publish("c", "in the store", &[]);
    w.kill();
    w.run(&["restore"]).failed_with("keys/mangrove-actor-bob-person.ed25519 is another key");
    for path in files_holding(&w.store, "actor-bob-") {
        fs::remove_file(w.store.join(path)).unwrap();
    }
    w.run(&["restore", "--drop-damaged"]).ok();
    assert_eq!(texts(w.restarted()[1].published()), ["in the backup"]);
}

fn a_backup_that_is_away_is_an_error_until_it_is_back_or_begun_anew(w: &World) {
    let [alice, ..] = with_backup(w);
    let secret = alice.publish("a", SECRET, &[]);
    w.run(&["backup"]).ok();
    fs::rename(w.beside("copy"), w.beside("away")).unwrap();
    w.run(&["backup"]).failed_with("--new");
    assert!(!Path::new(&w.beside("copy")).exists());
    fs::create_dir(w.beside("copy")).unwrap();
    w.run(&["backup"]).failed_with("--new");
    w.restarted()[0].publish("b", "kept", &[]);
    assert!(w.control("status", json!({}))["result"]["warnings"].to_string().contains("mounted"));
    erase(w, &["--post", &secret.id]).failed_with("the backup was not reached");
    assert!(!w.lines_of(SHARD).concat().contains(SECRET));

    // Nothing was written there, or else this would fail.
    fs::rename(w.beside("away"), w.beside("copy")).unwrap();
    erase(w, &["--post", &secret.id]).ok();
    assert!(!backups_log(w).contains(SECRET));
    fs::remove_dir_all(w.beside("copy")).unwrap();
    w.run(&["backup", "--new"]).ok();

    fs::remove_dir_all(w.beside("copy")).unwrap();
    w.set("MANGROVE_STORE_KEY_FILE", fixture("sealed-store.key").to_str().unwrap());
    w.run(&[if w.is_sealed { "unseal" } else { "seal" }]).ok();
    w.is_sealed.then(|| w.set("MANGROVE_STORE_KEY_FILE", ""));
    w.run(&["backup"]).ok();
}

fn a_failed_backup_keeps_the_manifests_date(w: &World) {
    with_backup(w)[0].publish("a", "", &[]);
    w.run(&["backup"]).ok();
    let path = w.beside("copy/manifest.json");
    let manifest = || serde_json::from_slice::<Value>(&fs::read(&path).unwrap()).unwrap();
    let old = json!({ "created": "2020-01-01T00:00:00Z" });
    fs::write(&path, merged(manifest(), old.clone()).to_string()).unwrap();
    w.alice().publish("b", "", &[]);
    edit_line(w, 1, |line| line[3] ^= 1);
    w.run(&["backup"]).failed_with(SHARD);
    assert_eq!(manifest()["created"], old["created"]);
}

fn a_backup_elsewhere_does_not_postpone_the_hourly_one(w: &World) {
    with_backup(w)[0].publish("a", "", &[]);
    w.run(&["backup"]).ok();
    w.alice().publish("b", "later", &[]);
    w.kill();
    fs::read_dir(w.store.join("backups")).unwrap().for_each(|it| age(&it.unwrap().path()));
    w.set("MANGROVE_BACKUP_DIR", "");
    w.run(&["backup", &w.beside("elsewhere")]).ok();
    with_backup(w);
    eventually("the hourly backup", || {
        w.logged("a job ended").into_iter().find(|it| it["job"] == "backup")
    });
    assert!(backups_log(w).contains("later"));
}

fn backups_beside_live_erasures_leave_a_sound_copy(w: &World) {
    let [alice, bob, ..] = with_backup(w);
    let secrets = Vec::from_iter((0..6).map(|it| alice.publish(&it.to_string(), SECRET, &[])));
    let mut backup = w.command(&[BINARY, "backup"]);
    let back_up = |number: usize| {
        bob.publish(&number.to_string(), "kept", &[]);
        Some(Ran::from(&mut backup).ok())
    };
    let erase = |post: &Post| drop(w.run(&["erase", "--reason", "r", "--post", &post.id]).ok());
    let backups = beside(back_up, || secrets.iter().for_each(erase));
    assert!(backups.len() > 1);
    w.run(&["verify", &w.beside("copy")]).ok();
    assert_eq!(backups_log(w).matches("kept").count(), backups.len());
    assert!(!backups_log(w).contains(SECRET));
}

in_both_modes!(
    an_empty_or_older_store_does_not_boot_beside_its_backup,
    an_erasure_after_a_rollback_takes_only_what_it_names,
    an_erasure_takes_the_versions_that_only_the_backup_has,
    a_tenant_that_was_erased_and_used_again_keeps_its_new_log,
    what_was_erased_does_not_come_back_with_old_files,
    another_stores_ledger_is_never_applied,
    damage_hides_no_text_from_an_erasure_and_costs_no_other_file,
    a_stamp_from_a_wrong_clock_costs_no_line_of_a_new_log,
    junk_in_the_backups_record_stops_no_tenant,
    a_second_key_for_one_actor_is_refused_until_one_is_given_up,
    a_backup_that_is_away_is_an_error_until_it_is_back_or_begun_anew,
    a_failed_backup_keeps_the_manifests_date,
    a_backup_elsewhere_does_not_postpone_the_hourly_one,
    backups_beside_live_erasures_leave_a_sound_copy,
);

#[test]
fn a_changed_digit_in_a_ledger_entry_erases_nothing() {
    let w = &World::started(false);
    with_backup(w)[0].publish("a", SECRET, &[]);
    w.run(&["backup"]).ok();
    erase(w, &["--tenant", "t1"]).ok();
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
fn without_the_key_a_backup_only_appends() {
    let w = &World::started(true);
    let keyless =
        || Ran::from(w.command(&[BINARY, "backup"]).env_remove("MANGROVE_STORE_KEY_FILE"));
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
