//! `restore` joins a store that was rolled back with the backup that is ahead of it.

use std::fs;

use crate::support::*;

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

fn a_tenant_that_was_erased_and_used_again_keeps_its_new_log(w: &World) {
    w.alice().publish("a", SECRET, &[]);
    w.run(&["backup", &w.beside("old")]).ok();
    roll_back(w, |alice| {
        erase(w, &["--tenant", "t1"]).ok();
        alice.publish("b", "in the backup", &[]);
    });
    w.alice().publish("c", "in the store", &[]);
    assert_eq!(restored(w), ["in the backup", "in the store"]);
    w.kill();
    w.run(&["restore", &w.beside("old")]).ok();
    assert_eq!(texts(w.restarted()[0].published()), ["in the backup", "in the store"]);
}

fn a_stamp_from_a_wrong_clock_costs_no_line_of_a_new_log(w: &World) {
    let mut early = w.alice().publish("a", SECRET, &[]).activity;
    early["id"] = "mangrove:act:000000000000000000000001".into();
    early["published"] = "2999-01-01T00:00:00Z".into();
    w.plant(SHARD, [early]);
    roll_back(w, |_| drop(stop_and_erase(w, &["--tenant", "t1"]).ok()));
    w.alice().publish("b", "new", &[]);
    assert_eq!(restored(w), ["new"]);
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

in_both_modes!(
    an_empty_or_older_store_does_not_boot_beside_its_backup,
    a_tenant_that_was_erased_and_used_again_keeps_its_new_log,
    a_stamp_from_a_wrong_clock_costs_no_line_of_a_new_log,
    a_second_key_for_one_actor_is_refused_until_one_is_given_up,
);
