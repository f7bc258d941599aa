//! The metrics have what an operator alerts on, and no ids.

use std::os::unix::fs::symlink;

use crate::support::{proxy::Quirk, *};

#[test]
fn the_metrics_have_what_an_operator_alerts_on() {
    let w = World::new(false);
    w.set("MANGROVE_METRICS_LISTEN", "127.0.0.1:0");
    w.restarted()[0].publish_file("c", vec![1; 100_000], &[]);
    let metric = |name| metric(&w.metrics(), name);
    let stored: usize = files_in(&w.store).values().map(Vec::len).sum();
    assert_eq!(metric("store_bytes"), stored as f64);
    assert!(0.0 < metric("disk_free_bytes") && metric("disk_free_bytes") < metric("disk_bytes"));
    let states = || ["paused", "store_readable"].map(metric);
    assert_eq!((states(), metric("last_backup_age_seconds")), ([0.0, 1.0], f64::INFINITY));

    w.run(&["backup", &w.beside("copy")]).ok();
    assert!(metric("last_backup_age_seconds") < 600.0);
    age(&w.store.join("control/last-backup"));
    w.run(&["backup", &w.beside("store/inside")]).failed_with("inside the store");
    assert!(metric("last_backup_age_seconds") >= 7200.0);
    w.run(&["ctl", "pause"]).ok();
    symlink("gone", w.store.join("log/t2")).unwrap();
    eventually("the next listing", || (states() == [1.0, 0.0]).then_some(()));
}

#[test]
fn metrics_have_a_listener_of_their_own_and_no_ids() {
    let w = World::new(false);
    w.set("MANGROVE_METRICS_LISTEN", "127.0.0.1:0");
    let [alice, bob, ..] = w.restarted();
    alice.publish("c", "", &[SUBSCRIPTION]);
    w.proxy.next(Quirk::HangUp);
    alice.try_publish("c", "", &[&bob.id]).refused(503);
    w.post("alice", "").refused(404);
    let scrape = b"GET /metrics HTTP/1.1\r\nHost: m\r\n\r\n";
    w.raw(scrape).refused(404);
    let page = w.metrics();
    for line in [
        r#"requests_total{route="publish",status="200"} 1"#,
        r#"requests_total{route="other",status="404"} 2"#,
        r#"request_seconds_count{route="publish"} 2"#,
        r#"refusals_total{cause="membership"} 1"#,
        "sync_seconds_count 1",
        "batch_activities_sum 2.0",
        "membership_failures_total 1",
        "damaged_lines_total 0",
    ] {
        assert!(page.contains(&format!("mangrove_{line}\n")), "{line} in {page}");
    }
    assert!(!page.contains("alice") && !page.contains("t1"));
}
