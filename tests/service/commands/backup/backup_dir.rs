//! The service backs up to `MANGROVE_BACKUP_DIR` every hour, and says when that folder is away.

use std::{fs, path::Path};

use crate::support::*;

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
    assert!(warnings(w).contains("mounted"));
    stop_and_erase(w, &["--post", &secret.id]).failed_with("the backup was not reached");
    assert!(!w.lines_of(SHARD).concat().contains(SECRET));

    // Nothing was written there, or else this would fail.
    fs::rename(w.beside("away"), w.beside("copy")).unwrap();
    stop_and_erase(w, &["--post", &secret.id]).ok();
    assert!(!backups_log(w).contains(SECRET));
    fs::remove_dir_all(w.beside("copy")).unwrap();
    w.run(&["backup", "--new"]).ok();

    fs::remove_dir_all(w.beside("copy")).unwrap();
    w.set("MANGROVE_STORE_KEY_FILE", fixture("sealed-store.key").to_str().unwrap());
    w.run(&[if w.is_sealed { "unseal" } else { "seal" }]).ok();
    w.is_sealed.then(|| w.set("MANGROVE_STORE_KEY_FILE", ""));
    w.run(&["backup"]).ok();
}

in_both_modes!(
    a_backup_elsewhere_does_not_postpone_the_hourly_one,
    a_backup_that_is_away_is_an_error_until_it_is_back_or_begun_anew,
);

#[test]
fn the_service_backs_up_once_the_last_backup_is_an_hour_old() {
    let w = World::new(false);
    w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
    w.start();
    w.run(&["backup"]).ok();
    w.alice().publish("a", "", &[]);
    age(&w.store.join("control/last-backup"));
    eventually("the backup", || Path::new(&w.beside("copy")).join(SHARD).exists().then_some(()));
}
