//! The control socket takes one small request a line, and `ctl` is its client.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::{fs::PermissionsExt, net::UnixListener},
    thread,
};

use serde_json::{Value, json};

use crate::support::*;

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
        assert_eq!(error_code(&w.control("pause", fields.clone())), "invalid_request", "{fields}");
    }
    let request = r#"{"schema":1,"id":"..","op":"status"}"#;
    for line in ["\n", "[1,\"a\",\"pause\"]\n", request] {
        assert_eq!(error_code(&w.control_line(line)), "invalid_request");
    }
    let padded = |size: usize| {
        w.control_line(format!("{request}{}\n", " ".repeat(size - request.len() - 1)))
    };
    assert_eq!(
        [16 << 10, (16 << 10) + 1, MIB].map(|size| error_code(&padded(size)).to_owned()),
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
    assert_eq!(error_code(&w.control("stop", json!({ "id": "once" }))), "id_conflict");
    fs::remove_file(w.store.join("control/journal/once.receipt")).unwrap();
    assert_eq!(error_code(&w.control("pause", json!({ "id": "once" }))), "uncertain");
    w.alice().publish("c", "it was not paused again", &[]);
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
