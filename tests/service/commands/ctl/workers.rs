//! `ctl` starts and stops the service's workers, and reads their reports.

use std::fs;

use serde_json::json;

use crate::support::*;

fn workers_verify_back_up_and_report(w: &World) {
    let post = w.alice().publish_file("c", "bytes", &[]);
    assert_eq!(
        error_code(&w.control("worker_start", json!({ "worker": "backup" }))),
        "not_configured"
    );
    w.set("MANGROVE_BACKUP_DIR", &w.beside("backup"));
    w.start();
    for (op, worker) in
        [("worker_start", "verify"), ("worker_start", "backup"), ("worker_restart", "gc")]
    {
        assert_eq!(run_worker(w, op, worker)["state"], "succeeded");
    }
    w.run(&["verify", "--against", &w.beside("backup/manifest.json")]).ok();

    fs::remove_file(w.blob_path(&post.blob)).unwrap();
    append(w, SHARD, &b"damage\n".repeat(5000));
    assert_eq!(run_worker(w, "worker_restart", "verify")["state"], "failed");
    w.start();
    let reports = w.control("read_reports", json!({}))["result"].take();
    assert!(reports["verify"]["excerpt"].as_str().unwrap().contains("s1.jsonl:1: names blobs/"));
    assert_eq!([&reports["verify"]["truncated"], &reports["gc"]["truncated"]], [true, false]);
}

in_both_modes!(workers_verify_back_up_and_report);

#[test]
fn a_running_worker_can_be_stopped() {
    let w = World::started(false);
    w.alice().publish("c", "", &[]);
    // While this is held, the worker waits for the log.
    let log = fs::File::open(w.store.join(SHARD)).unwrap();
    log.lock().unwrap();
    let verify = |op| w.control(op, json!({ "worker": "verify" }))["result"].take();
    assert_eq!(
        [&verify("worker_start")["intent"], &verify("worker_start")["intent"]],
        ["start", "none"]
    );
    assert_eq!(
        [&verify("worker_status")["state"], &verify("worker_stop")["intent"]],
        ["running", "stop"]
    );
    assert_eq!(verify("worker_status")["state"], "stopping");
    drop(log);
    eventually("it to stop", || (verify("worker_status")["state"] == "stopped").then_some(()));
}
