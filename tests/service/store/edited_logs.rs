//! The running service notices when somebody changes a log under it.

use std::{fs, path::Path};

use serde_json::json;

use crate::support::*;

/// Alice's first post, Bob's private one and Alice's second, in lines of one length.
fn three_lines(w: &World) -> [String; 3] {
    let [alice, bob, ..] = w.people();
    for (author, cell, text) in [(&alice, "a", "one"), (&bob, "b", "bob's"), (&alice, "c", "two")] {
        author.publish(cell, text, &[]);
    }
    assert_eq!(texts(alice.published()), ["one", "two"]);
    // A file's times have the grain of the kernel's tick, and an edit must get a later time.
    let modified = |path: &Path| fs::metadata(path).unwrap().modified().unwrap();
    let probe = w.scratch.path().join("probe");
    eventually("the next tick", || {
        fs::write(&probe, "x").unwrap();
        (modified(&probe) > modified(&w.store.join(SHARD))).then_some(())
    });
    let log = fs::read_to_string(w.store.join(SHARD)).unwrap();
    log.split_inclusive('\n').map(String::from).collect::<Vec<_>>().try_into().unwrap()
}

/// A read may fail while the log is being read again, but it is never wrong.
#[track_caller]
fn assert_is_read_again(w: &World, expected: &[&str]) {
    let alice = w.alice();
    let read = || alice.call("timeline", json!({ "reading": "published" }));
    let page = eventually("an answer", || Some(read()).filter(|reply| reply.status < 500)).ok();
    assert_eq!(texts(page["claims"].as_array().cloned().unwrap_or_default()), expected);
    alice.publish("d", "written afterwards", &[]);
    let shown = alice.published();
    assert_eq!((shown.len(), &w.restarted()[0].published()), (expected.len() + 1, &shown));
    w.run(&["verify"]).ok();
}

/// The tenant gets 500 until the lines are given up.
#[track_caller]
fn assert_loss_is_noticed(w: &World) {
    for _ in 0..2 {
        w.alice().call("timeline", json!({ "reading": "published" })).refused(500);
        w.alice().try_publish("d", "", &[]).refused(500);
    }
    assert!(w.run(&["ctl", "status"]).ok().contains(&format!("{SHARD} has lost lines")));
    w.kill();
    w.run(&["restore", "--drop-damaged"]).ok();
    w.start();
}

fn a_shortened_log_stops_its_tenant(w: &World) {
    let [first, ..] = three_lines(w);
    fs::write(w.store.join(SHARD), first).unwrap();
    assert_loss_is_noticed(w);
    assert_is_read_again(w, &["one"]);
}

fn a_replaced_log_stops_its_tenant(w: &World) {
    let [_, bobs, second] = three_lines(w);
    fs::write(w.beside("edited"), bobs + &second).unwrap();
    fs::rename(w.beside("edited"), w.store.join(SHARD)).unwrap();
    assert_loss_is_noticed(w);
    assert_is_read_again(w, &["two"]);
}

fn a_log_that_is_edited_to_the_same_length_shows_nobody_anothers_line(w: &World) {
    let [first, bobs, second] = three_lines(w);
    assert_eq!(first.len(), bobs.len());
    fs::write(w.store.join(SHARD), bobs + &first + &second).unwrap();
    assert_is_read_again(w, &["one", "two"]);
}

fn a_write_is_the_first_to_find_a_log_changed(w: &World) {
    let [first, ..] = three_lines(w);
    fs::write(w.store.join(SHARD), first).unwrap();
    w.alice().try_publish("c", "three", &[]).refused(500);
    assert_loss_is_noticed(w);
    assert_is_read_again(w, &["one"]);
}

in_both_modes!(
    a_shortened_log_stops_its_tenant,
    a_replaced_log_stops_its_tenant,
    a_log_that_is_edited_to_the_same_length_shows_nobody_anothers_line,
    a_write_is_the_first_to_find_a_log_changed,
);
