//! `restore` mends a store from its backup, and undoes nothing that happened since.

use std::{fs, path::Path};

use crate::support::*;

fn restore(w: &World) -> Ran {
    w.kill();
    w.run(&["restore", &w.beside("copy")])
}

fn a_restore_undoes_no_later_revoke_or_erasure(w: &World) {
    let [secret, revoked] = [SECRET, "gone"].map(|it| w.alice().publish_file(it, it, &[]));
    let kept = w.alice().publish_file("kept", "bytes", &[]);
    back_up(w).ok();
    w.alice().revoke(&revoked).ok();
    stop_and_erase(w, &["--post", &secret.id]).ok();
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
    back_up(w).ok();
    assert!(files_holding(w.scratch.path(), SECRET).is_empty());
}

fn another_stores_backup_is_refused_and_a_diverged_one_is_merged(w: &World) {
    let other = World::started(w.is_sealed);
    for it in [w, &other] {
        it.alice().publish("a", "", &[]);
        back_up(it).ok();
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

fn a_restore_can_be_killed_and_run_again(w: &World) {
    let mut random = fastrand::Rng::with_seed(5);
    let mut inside = false;
    (0..20).for_each(|number| {
        drop(w.alice().publish_file(&format!("c{number}"), [number; 9000], &[]))
    });
    back_up(w).ok();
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

fn a_damaged_record_is_mended_at_the_cost_of_no_line(w: &World) {
    narrow_in_every_way(w);
    w.run(&["backup", &w.beside("copy")]).ok();
    w.alice().publish("late", "only the store has it", &[]);
    let before = w.log();
    let shown = shown_to(&w.people()[1]);
    let edits: [fn(&mut Vec<u8>); 5] = [
        |record| record[9] ^= 1,
        |record| *record.last_mut().unwrap() ^= 1,
        |record| record.fill(0),
        |record| record.fill(7),
        |record| record.truncate(13),
    ];
    for edit in edits {
        w.kill();
        edit_file(w, SHARD_RECORD, edit);
        w.run(&["restore", &w.beside("copy")]).ok();
        assert_eq!((w.log(), shown_to(&w.restarted()[1])), (before.clone(), shown.clone()));
    }
}

fn a_line_that_a_crash_left_unrecorded_does_not_pass_for_a_lost_one(w: &World) {
    let places = narrow_in_every_way(w);
    w.run(&["backup", &w.beside("copy")]).ok();
    w.people()[1].relate("block", &w.alice().id, false).ok();
    w.alice().publish("unrecorded", "", &[]);
    edit_line(w, places[2] + 2, Vec::clear);
    edit_file(w, SHARD_RECORD, |record| record.truncate(record.len() - 8));
    w.run(&["restore", &w.beside("copy")]).failed_with("--drop-damaged");
    assert_eq!(shown_to(&w.restarted()[1]), None);
}

in_both_modes!(
    a_restore_undoes_no_later_revoke_or_erasure,
    another_stores_backup_is_refused_and_a_diverged_one_is_merged,
    a_restore_can_be_killed_and_run_again,
    a_damaged_record_is_mended_at_the_cost_of_no_line,
    a_line_that_a_crash_left_unrecorded_does_not_pass_for_a_lost_one,
);

#[test]
fn restore_leaves_a_log_in_utf_16_for_an_editor_to_mend() {
    let w = &World::started(false);
    w.alice().publish("a", "first", &[]);
    w.run(&["backup", &w.beside("copy")]).ok();
    w.alice().publish("b", "second", &[]);
    w.kill();
    let text = format!("\u{feff}{}", fs::read_to_string(w.store.join(SHARD)).unwrap());
    let saved = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    fs::write(w.store.join(SHARD), &saved).unwrap();
    w.run(&["restore", &w.beside("copy")]).failed_with("UTF-8");
    assert!(fs::read(w.store.join(SHARD)).unwrap() == saved);
}

#[test]
#[ignore = "needs root"]
fn a_mounted_store_that_reports_no_size_is_restored_and_written() {
    let w = World::started(false);
    w.alice().publish("a", "old", &[]);
    w.run(&["backup", &w.beside("copy")]).ok();
    w.kill();
    fs::remove_dir_all(&w.store).unwrap();
    let _disk = Tmpfs::sized(&w, "0");
    w.run(&["restore", &w.beside("copy")]).ok();
    w.restarted()[0].publish("b", "new", &[]);
    assert_eq!(texts(w.alice().published()), ["new", "old"]);
}
