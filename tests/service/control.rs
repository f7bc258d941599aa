//! The control socket, its client, and the metrics.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::{fs::PermissionsExt, net::UnixListener},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::support::{proxy::Quirk, *};

fn code(reply: &Value) -> &str {
    reply["error"]["code"].as_str().unwrap_or("ok")
}

/// Starts a worker and answers with its status at the end.
pub fn work(w: &World, op: &str, worker: &str) -> Value {
    assert_eq!(code(&w.control(op, json!({ "worker": worker }))), "ok");
    let status = || w.control("worker_status", json!({ "worker": worker }))["result"].take();
    eventually("the worker to end", || {
        Some(status()).filter(|status| status.get("ended").is_some())
    })
}

fn status_has_counts_and_no_content(w: &World) {
    let [alice, bob, ..] = w.people();
    alice.publish_file("private-cell", "bytes", &[]);
    w.kill();
    fs::OpenOptions::new()
        .append(true)
        .open(w.store.join(SHARD))
        .unwrap()
        .write_all(b"damage\n")
        .unwrap();
    w.proxy.next(Quirk::Reply(502, vec![]));
    w.restarted()[0].try_publish("c", "", &[&bob.id]).refused(503);
    let reply = w.control("status", json!({ "id": "look" }));
    assert_eq!(
        (&reply["schema"], &reply["id"], &reply["ok"]),
        (&json!(1), &json!("look"), &json!(true))
    );
    let status = &reply["result"];
    assert_eq!(
        status["open"],
        json!({ "tenants": 1, "activities": 1, "damagedLines": 1, "failedShards": [] })
    );
    assert_eq!(["shards", "blobs", "actors"].map(|name| &status["store"][name]), [1, 1, 2]);
    assert_eq!(status["store"]["logBytes"], fs::metadata(w.store.join(SHARD)).unwrap().len());
    assert_eq!(status["membership"]["error"], "the proxy answered 502 Bad Gateway");
    assert_eq!(
        [&status["version"], &status["workers"]["gc"]["state"]],
        [env!("CARGO_PKG_VERSION"), "idle"]
    );
    assert!(
        !reply.to_string().contains("private-cell") && !w.store.join("control/journal").exists()
    );
}

fn a_pause_waits_for_writes_in_flight_and_outlives_a_restart(w: &World) {
    let [alice, bob, ..] = w.people();
    w.proxy.next(Quirk::Delay(Duration::from_millis(500)));
    let in_flight = thread::spawn(move || alice.publish("c", "in flight", &[&bob.id]));
    eventually("the write to begin", || w.proxy.asked().pop());
    assert_eq!(w.control("pause", json!({}))["result"]["paused"], true);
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

fn workers_verify_back_up_and_report(w: &World) {
    let post = w.alice().publish_file("c", "bytes", &[]);
    assert_eq!(code(&w.control("worker_start", json!({ "worker": "backup" }))), "not_configured");
    w.set("MANGROVE_BACKUP_DIR", &w.beside("backup"));
    w.start();
    for (op, worker) in
        [("worker_start", "verify"), ("worker_start", "backup"), ("worker_restart", "gc")]
    {
        assert_eq!(work(w, op, worker)["state"], "succeeded");
    }
    w.run(&["verify", "--against", &w.beside("backup/manifest.json")]).ok();

    fs::remove_file(w.blob_path(&post.blob)).unwrap();
    let mut log = fs::OpenOptions::new().append(true).open(w.store.join(SHARD)).unwrap();
    log.write_all(&b"damage\n".repeat(5000)).unwrap();
    assert_eq!(work(w, "worker_restart", "verify")["state"], "failed");
    w.start();
    let reports = w.control("read_reports", json!({}))["result"].take();
    assert!(reports["verify"]["excerpt"].as_str().unwrap().contains("s1.jsonl:1: names blobs/"));
    assert_eq!([&reports["verify"]["truncated"], &reports["gc"]["truncated"]], [true, false]);
}

in_both_modes!(
    status_has_counts_and_no_content,
    a_pause_waits_for_writes_in_flight_and_outlives_a_restart,
    workers_verify_back_up_and_report,
);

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

#[test]
fn a_request_is_one_small_line_with_no_other_field() {
    let w = World::started(false);
    for fields in [
        json!({ "path": "/etc" }),
        json!({ "schema": 2 }),
        json!({ "op": "exec" }),
        json!({ "op": { "pause": null } }),
        json!({ "worker": "gc" }),
        json!({ "op": "worker_start" }),
        json!({ "op": "worker_start", "worker": "/bin/sh" }),
        json!({ "id": "" }),
        json!({ "id": "../x" }),
        json!({ "id": "x".repeat(65) }),
    ] {
        assert_eq!(code(&w.control("pause", fields.clone())), "invalid_request", "{fields}");
    }
    let request = r#"{"schema":1,"id":"..","op":"status"}"#;
    for line in ["\n", "[1,\"a\",\"pause\"]\n", request] {
        assert_eq!(code(&w.control_line(line)), "invalid_request");
    }
    let padded = |size: usize| {
        w.control_line(format!("{request}{}\n", " ".repeat(size - request.len() - 1)))
    };
    assert_eq!(
        [16 << 10, (16 << 10) + 1, MIB].map(|size| code(&padded(size)).to_owned()),
        ["ok", "request_limit", "request_limit"]
    );
    w.alice().publish("c", "nothing was paused", &[]);
}

#[test]
fn an_operation_is_dispatched_at_most_once() {
    let w = World::started(false);
    let receipt = w.control("pause", json!({ "id": "once" }));
    w.control("resume", json!({}));
    w.start();
    assert_eq!(
        w.control_line("{ \"op\": \"pause\", \"id\": \"once\", \"schema\": 1 }\r\n"),
        receipt
    );
    assert_eq!(code(&w.control("stop", json!({ "id": "once" }))), "id_conflict");
    fs::remove_file(w.store.join("control/journal/once.receipt")).unwrap();
    assert_eq!(code(&w.control("pause", json!({ "id": "once" }))), "uncertain");
    w.alice().publish("c", "it was not paused again", &[]);
}

#[test]
fn resume_clears_only_its_own_marker_and_names_what_blocks_it() {
    let w = World::started(false);
    let blocked_by = |cause: &str| {
        let reply = w.control("resume", json!({}));
        assert!(
            code(&reply) == "blocked"
                && reply["error"]["message"].as_str().unwrap().contains(cause),
            "{reply}"
        );
        w.alice().try_publish("c", "", &[]).refused(503);
    };
    let wait_for = |status| {
        eventually("the marker to be heeded", || {
            (w.alice().try_publish("c", "", &[]).status == status).then_some(())
        })
    };
    let pause = w.store.join("control/PAUSE");
    let stop = w.store.join("control/STOP");
    fs::write(&pause, r#"{"owner":"the migration"}"#).unwrap();
    wait_for(503);
    w.control("pause", json!({}));
    blocked_by("the migration");
    fs::remove_file(&pause).unwrap();
    wait_for(200);

    w.control("pause", json!({}));
    fs::write(&stop, "").unwrap();
    blocked_by("STOP");
    fs::remove_file(&stop).unwrap();

    // A file in the way keeps a torn line from being set aside.
    w.kill();
    fs::OpenOptions::new()
        .append(true)
        .open(w.store.join(SHARD))
        .unwrap()
        .write_all(b"{torn")
        .unwrap();
    fs::create_dir(w.store.join("torn")).unwrap();
    fs::write(w.store.join("torn/t1"), "").unwrap();
    w.restarted()[0].published();
    blocked_by(SHARD);
    fs::remove_file(w.store.join("torn/t1")).unwrap();
    assert_eq!(code(&w.control("resume", json!({}))), "ok");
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
fn where_no_socket_can_be_made_the_service_warns_and_serves_on() {
    let w = World::new(false);
    let shared = w.beside("shared");
    for dir in ["file", "live", "shared"] {
        fs::create_dir(w.beside(dir)).unwrap();
    }
    fs::write(w.beside("file/socket"), "mine").unwrap();
    fs::write(w.beside("shared/another"), "").unwrap();
    fs::set_permissions(&shared, fs::Permissions::from_mode(0o755)).unwrap();
    let _live = UnixListener::bind(w.beside("live/socket")).unwrap();
    for dir in ["file", "live", "shared", "file/socket/below", &"long".repeat(40)] {
        w.set("MANGROVE_CONTROL_DIR", &w.beside(dir));
        w.restarted()[0].publish("c", "", &[]);
        assert_eq!(w.logged("serving without a control socket").len(), 1, "{dir}");
    }
    assert_eq!(fs::read(w.beside("file/socket")).unwrap(), b"mine");
    assert_eq!(fs::metadata(shared).unwrap().permissions().mode() & 0o777, 0o755);
    w.set("MANGROVE_CONTROL_DIR", &w.beside("moved"));
    w.start();
    w.run(&["ctl", "status"]).ok();
}

#[test]
fn ctl_prints_for_a_person_or_as_json_and_checks_the_reply() {
    let w = World::started(false);
    assert!(w.run(&["ctl", "pause"]).ok().contains("paused: true\n"));
    let reply: Value =
        w.run(&["ctl", "worker_status", "gc", "--json", "--id", "mine"]).ok().parse().unwrap();
    assert_eq!([&reply["id"], &reply["result"]["state"]], ["mine", "idle"]);
    w.run(&["ctl", "worker_start", "--worker", "backup"]).failed_with("MANGROVE_BACKUP_DIR");
    w.run(&["ctl", "worker_start", "--json"]).failed_with("invalid_request");
    w.kill();
    w.run(&["ctl", "status"]).failed_with("no service answers");

    fs::remove_file(w.store.join("control/socket")).unwrap();
    let impostor = UnixListener::bind(w.store.join("control/socket")).unwrap();
    thread::spawn(move || {
        let mut stream = BufReader::new(impostor.accept().unwrap().0);
        stream.read_line(&mut String::new()).unwrap();
        stream
            .get_mut()
            .write_all(b"{\"schema\":1,\"id\":\"another\",\"ok\":true,\"result\":{}}\n")
            .unwrap();
    });
    w.run(&["ctl", "status"]).failed_with("another schema or id");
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
