//! The control journal.

use serde_json::{Value, json};

use super::{SimulatedDisk, aftermaths, each_fault};
use crate::control::{
    journal::dispatch,
    protocol::{Op, REPLY_BYTES, Request},
};

/// The reply, and how often the operation ran.
fn ask(disk: &SimulatedDisk, result: Value) -> (Value, usize) {
    let request = Request::new("a".into(), Op::Pause);
    let mut runs = 0;
    let reply = dispatch(&disk.folder(), &request, || {
        runs += 1;
        Ok(result)
    });
    (serde_json::from_slice(&reply).unwrap(), runs)
}

#[test]
fn an_operation_runs_at_most_once_wherever_the_crash_falls() {
    let act = |disk: &SimulatedDisk, _| ask(disk, json!("first"));
    each_fault("journal", &SimulatedDisk::new(), act, |disk, (first, ran), _, luck| {
        for disk in aftermaths(disk, luck) {
            let (second, ran_again) = ask(&disk, json!("second"));
            assert!(ran + ran_again <= 1);
            assert!(first["ok"] == false || second == first);
            let expected = [json!("second"), json!("first")];
            assert!(second["error"]["code"] == "uncertain" || second["result"] == expected[ran]);
        }
    });
}

#[test]
fn a_reply_that_escaping_makes_too_large_is_stored_as_a_small_error() {
    let disk = SimulatedDisk::new();
    let (first, _) = ask(&disk, json!("\0".repeat(REPLY_BYTES / 6)));
    assert_eq!(first["error"]["code"], "response_limit");
    assert_eq!(ask(&disk, json!("small")), (first, 0));
}
