//! These helpers run the operator's commands, and read their answers.

use std::{
    io::{BufRead, BufReader},
    os::unix::net::UnixStream,
};

use serde_json::{Value, json};

use super::*;

/// This is the text that the tests erase.
pub const SECRET: &str = "hunter2";

pub const KEY_FILE: &str = "MANGROVE_STORE_KEY_FILE";

pub fn json_of(w: &World, arguments: &[&str]) -> Value {
    serde_json::from_str(&w.run(&[arguments, &["--json"]].concat()).ok()).unwrap()
}

/// Each entry as some of its fields, without the prefix of actors.
pub fn rows(list: &Value, fields: &[&str]) -> Vec<String> {
    let row = |entry: &Value| {
        let texts = fields.iter().map(|field| entry[field].to_string().replace('"', ""));
        texts.collect::<Vec<_>>().join(" ").replace("mangrove:actor:", "")
    };
    list.as_array().unwrap().iter().map(row).collect()
}

/// The service does the work if it is running.
pub fn erase(w: &World, what: &[&str]) -> Ran {
    w.run(&[&["erase", "--reason", "a password"], what].concat())
}

pub fn stop_and_erase(w: &World, what: &[&str]) -> Ran {
    w.kill();
    erase(w, what)
}

pub fn keygen(w: &World, name: &str) -> String {
    w.run(&["keygen", &w.beside(name)]).ok();
    w.beside(name)
}

pub fn verify_against(w: &World, backup: &str) -> Ran {
    w.run(&["verify", "--against", &w.beside(&format!("{backup}/manifest.json"))])
}

pub fn control_reply(socket: UnixStream) -> Value {
    let mut reply = String::new();
    BufReader::new(socket).read_line(&mut reply).unwrap();
    assert!(reply.ends_with('\n') && reply.len() <= 64 << 10);
    serde_json::from_str(&reply).unwrap()
}

pub fn error_code(reply: &Value) -> &str {
    reply["error"]["code"].as_str().unwrap_or("ok")
}

/// Starts a worker and answers with its status at the end.
pub fn run_worker(w: &World, op: &str, worker: &str) -> Value {
    assert_eq!(error_code(&w.control(op, json!({ "worker": worker }))), "ok");
    let status = || w.control("worker_status", json!({ "worker": worker }))["result"].take();
    eventually("the worker to end", || {
        Some(status()).filter(|status| status.get("ended").is_some())
    })
}

pub fn warnings(w: &World) -> String {
    w.control("status", json!({}))["result"]["warnings"].to_string()
}

/// Runs the boot and each command that lists the store, and expects all to fail with `cause`.
pub fn assert_all_refuse(w: &World, run: impl Fn(&[&str]) -> Ran, cause: &str) {
    let conversion = if w.is_sealed { "unseal" } else { "gc" };
    for arguments in [&[][..], &["gc"], &["verify"], &["backup", &w.beside("copy")], &[conversion]]
    {
        run(arguments).failed_with(cause);
    }
}

pub fn wait_for_tenants_to_close(w: &World) {
    let open = || w.control("status", json!({}))["result"]["open"]["tenants"].take();
    eventually("the tenants to close", || (open() == 0).then_some(()));
}
