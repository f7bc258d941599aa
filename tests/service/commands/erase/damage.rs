//! Damage that could hide the text stops `erase`, until it is forced.

use std::{fs, path::Path};

use crate::support::*;

fn what_could_hide_a_copy_stops_the_erasure_until_it_is_forced(w: &World) {
    let post = w.alice().publish("c", SECRET, &[]);
    append(w, SHARD, &[w.stored(SHARD, "damaged hunter2"), vec![b'\n']].concat());
    let key = World::key_path(&w.alice().id);
    fs::remove_file(w.store.join(&key)).unwrap();
    let before = files_in(&w.store);
    let said = stop_and_erase(w, &["--post", &post.id])
        .failed_with(&format!("{SHARD}:2: may hold the text"));
    assert!(said.contains(&format!("{key}: is missing")) && files_in(&w.store) == before);
    stop_and_erase(w, &["--post", &post.id, "--force"]).ok();
    assert_eq!(traces(w, &[SECRET]), [""; 0]);
    assert_eq!(texts(w.restarted()[0].published()), ["revoked"]);
}

fn damage_in_another_tenant_keeps_a_file_that_it_may_name(w: &World) {
    let [file, note] = [w.alice().publish_file("f", SECRET, &[]), w.alice().publish("n", "", &[])];
    w.member("t2", "s1", "dave").publish_file("f", SECRET, &[]);
    w.kill();
    let log = w.store.join("log/t2/s1.jsonl");
    fs::write(&log, [b"!", &fs::read(&log).unwrap()[1..]].concat()).unwrap();
    stop_and_erase(w, &["--post", &note.id]).ok();
    stop_and_erase(w, &["--post", &file.id]).failed_with("log/t2/s1.jsonl:1: is damaged");
    assert!(w.blob_path(&file.blob).exists());
    stop_and_erase(w, &["--post", &file.id, "--force"]).ok();
    assert!(!w.blob_path(&file.blob).exists());
}

fn damage_hides_no_text_from_an_erasure_and_costs_no_other_file(w: &World) {
    let [alice, ..] = with_backup(w);
    alice.publish_file("a", "common", &[]);
    w.member("t2", "s1", "bob").publish_file("b", SECRET, &[]);
    let common = w.member("t2", "s1", "bob").publish_file("c", "common", &[]);
    w.run(&["backup"]).ok();
    edit_line(w, 0, |line| line.fill(b'!'));
    for target in [["--account", "alice"], ["--revoked-before", "2999-01-01"]] {
        stop_and_erase(w, &target).failed_with(&format!("{SHARD}:1"));
    }
    stop_and_erase(w, &["--post", &common.id, "--force"]).ok();
    assert!(w.blob_path(&common.blob).exists());
    stop_and_erase(w, &["--tenant", "t1"]).ok();
    assert_eq!(files_in(Path::new(&w.beside("copy/blobs"))).len(), 1);
    assert!(!w.blob_path(&common.blob).exists());
}

in_both_modes!(
    what_could_hide_a_copy_stops_the_erasure_until_it_is_forced,
    damage_in_another_tenant_keeps_a_file_that_it_may_name,
    damage_hides_no_text_from_an_erasure_and_costs_no_other_file,
);

#[test]
fn a_damaged_post_can_be_erased_before_or_after_it_is_given_up() {
    for is_given_up in [false, true] {
        let w = &World::started(false);
        let post = w.alice().publish("a", SECRET, &[]);
        edit_line(w, 0, |line| line[3] ^= 1);
        if is_given_up {
            w.run(&["restore", "--drop-damaged"]).ok();
            stop_and_erase(w, &["--post", &post.object_id]).ok();
        } else {
            stop_and_erase(w, &["--post", &post.id]).failed_with(&format!("{SHARD}:1"));
            stop_and_erase(w, &["--post", &post.id, "--force"]).ok();
        }
        assert!(files_holding(&w.store, SECRET).is_empty());
    }
}

#[test]
fn a_damaged_post_that_is_erased_takes_its_file_along() {
    let w = &World::started(false);
    let post = w.alice().publish_file("a", SECRET, &[]);
    edit_line(w, 0, |line| line[3] ^= 1);
    stop_and_erase(w, &["--post", &post.id, "--force"]).ok();
    assert!(files_holding(&w.store, SECRET).is_empty());
}
