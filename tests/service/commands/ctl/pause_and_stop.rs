//! `ctl pause`, `resume` and `stop` work through markers that outlive the process.

use std::{fs, os::unix::fs::symlink, thread};

use serde_json::json;

use crate::support::*;

fn a_pause_waits_for_writes_in_flight_and_outlives_a_restart(w: &World) {
    let [alice, bob, ..] = w.people();
    let answer = w.proxy.hold_next_answer();
    let in_flight = thread::spawn(move || alice.publish("c", "in flight", &[&bob.id]));
    eventually("the write to begin", || w.proxy.asked().pop());
    let pause =
        w.send_control_line(format!("{}\n", json!({ "schema": 1, "id": "a", "op": "pause" })));
    eventually("the pause to begin", || w.store.join("control/PAUSE").exists().then_some(()));
    wait_until_idle(w.pid());
    assert!(http::is_silent(&pause), "the pause did not wait for the write");
    drop(answer);
    assert_eq!(control_reply(pause)["result"]["paused"], true);
    assert_eq!(w.log(), [in_flight.join().unwrap().activity]);
    for _ in 0..2 {
        for reply in [w.alice().try_publish("c", "", &[]), w.post("blob", "x")] {
            assert!(reply.refused(503).contains("paused") && reply.header("retry-after").is_some());
        }
        assert_eq!(texts(w.alice().published()), ["in flight"]);
        assert_eq!(
            w.control("status", json!({}))["result"]["pausedBy"]["owner"],
            "mangrove-control"
        );
        w.start();
    }
    assert_eq!(w.control("resume", json!({}))["result"]["paused"], false);
    w.alice().publish("c", "", &[]);
}

in_both_modes!(a_pause_waits_for_writes_in_flight_and_outlives_a_restart);

#[test]
fn resume_clears_only_its_own_marker_and_names_what_blocks_it() {
    let w = World::started(false);
    let blocked_by = |cause: &str| {
        let reply = w.control("resume", json!({}));
        assert!(
            error_code(&reply) == "blocked"
                && reply["error"]["message"].as_str().unwrap().contains(cause),
            "{reply}"
        );
        w.alice().try_publish("c", "", &[]).refused(503);
    };
    let pause = w.store.join("control/PAUSE");
    let stop = w.store.join("control/STOP");
    fs::write(&pause, r#"{"owner":"the migration"}"#).unwrap();
    wait_for_publish_status(&w, 503);
    w.control("pause", json!({}));
    blocked_by("the migration");
    fs::remove_file(&pause).unwrap();
    wait_for_publish_status(&w, 200);

    w.control("pause", json!({}));
    fs::write(&stop, "").unwrap();
    blocked_by("STOP");
    fs::remove_file(&stop).unwrap();

    // A file in the way keeps a torn line from being set aside.
    w.kill();
    append(&w, SHARD, b"{torn");
    fs::create_dir(w.store.join("torn")).unwrap();
    fs::write(w.store.join("torn/t1"), "").unwrap();
    w.restarted()[0].published();
    blocked_by(SHARD);
    fs::remove_file(w.store.join("torn/t1")).unwrap();
    assert_eq!(error_code(&w.control("resume", json!({}))), "ok");
    w.alice().publish("c", "", &[]);
}

#[test]
fn stop_refuses_the_boot_until_its_marker_is_removed() {
    let w = World::started(false);
    let receipt = w.control("stop", json!({ "id": "halt" }));
    assert!(receipt["ok"] == true && w.exit_status().success());
    let marker = w.store.join("control/STOP");
    w.run(&[]).failed_with(marker.to_str().unwrap());
    fs::remove_file(&marker).unwrap();
    w.start();
    assert_eq!(w.control("stop", json!({ "id": "halt" })), receipt);
    assert!(w.alice().try_publish("c", "", &[]).status == 200 && !marker.exists());
}

#[test]
fn a_marker_that_cannot_be_checked_counts_as_there() {
    let w = World::new(false);
    let control = tempfile::tempdir().unwrap();
    w.set("MANGROVE_CONTROL_DIR", &w.beside("unmounted"));
    symlink(w.beside("gone"), w.beside("unmounted")).unwrap();
    w.run(&[]).failed_with("cannot check for the STOP marker");

    w.set("MANGROVE_CONTROL_DIR", control.path().to_str().unwrap());
    let pause = control.path().join("PAUSE");
    symlink("PAUSE", &pause).unwrap();
    w.run(&[]).failed_with("cannot check for the PAUSE marker");
    fs::remove_file(&pause).unwrap();
    w.start();
    symlink("PAUSE", &pause).unwrap();
    wait_for_publish_status(&w, 503);
    fs::remove_file(&pause).unwrap();
    wait_for_publish_status(&w, 200);
}
