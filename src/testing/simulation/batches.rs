//! One sync that several requests share, and that fails.

use std::{collections::BTreeSet, thread, time::Duration};

use fastrand::Rng;
use serde_json::json;

use super::{
    FAULTS, Fault, SimulatedDisk, aftermaths, key,
    serving::{MEMBERS, Process, assert_intact, used_store},
};
use crate::store::cipher::StoreKey;

const CELLS: [&str; 5] = ["a", "b", "c", "d", "e"];
/// More than two batches take.
const OPERATIONS: usize = 14;

/// Whether it was acknowledged.
fn publish(process: &Process, cell: &str) -> bool {
    let object = json!({ "type": "MemoryNote", "cell": cell, "content": "x".repeat(300) });
    let fields = json!({ "object": object, "to": ["mangrove:group:tenant:t"] });
    process.call(MEMBERS[0], "publish", fields).is_some()
}

/// Stalls the disk, so that the writes queue behind the first. Returns the acknowledged cells.
fn publish_at_once(process: &Process, disk: &SimulatedDisk) -> BTreeSet<&'static str> {
    thread::scope(|scope| {
        let writers = disk.stalled_during(|| {
            let writers = CELLS.map(|it| scope.spawn(move || publish(process, it).then_some(it)));
            thread::sleep(Duration::from_millis(20));
            writers
        });
        writers.into_iter().filter_map(|writer| writer.join().unwrap()).collect()
    })
}

/// The cells that have reached the other member.
fn received(process: &Process) -> BTreeSet<&'static str> {
    let shown = process.cells(MEMBERS[1], "received").unwrap();
    CELLS.into_iter().filter(|cell| shown.contains(&json!(cell).to_string())).collect()
}

fn a_failed_batch_refuses_all_of_its_requests(key: &Option<StoreKey>) {
    let start = used_store(key);
    let mut most_refused = 0;
    for (at, fault) in (1..=OPERATIONS).flat_map(|at| FAULTS.map(|fault| (at, fault))) {
        let disk = start.after_kill(None);
        let process = Process::boot(&disk, key).unwrap();
        assert!(publish(&process, "opens the tenant"));
        disk.set_fault(Some((disk.operations() + at, fault)));
        let acknowledged = publish_at_once(&process, &disk);
        if fault != Fault::Crash {
            disk.set_fault(None);
            most_refused = most_refused.max(CELLS.len() - acknowledged.len());
            assert_eq!(received(&process), acknowledged, "operation {at}, {fault:?}");
        }
        for disk in aftermaths(&disk, Rng::with_seed(at as u64)) {
            let process = Process::boot(&disk, key).unwrap();
            let shown = received(&process);
            // A process that died could not take back what it had not answered.
            let may_have_more = fault == Fault::Crash && shown.is_superset(&acknowledged);
            assert!(shown == acknowledged || may_have_more, "operation {at}, {fault:?}: {shown:?}");
            assert!(publish(&process, "writes resume"));
            assert_intact(&disk.after_power_cut(None), key);
        }
    }
    assert!(most_refused > 1, "no failed batch held several requests");
}

#[test]
fn in_a_plain_store_a_failed_batch_refuses_all_of_its_requests() {
    a_failed_batch_refuses_all_of_its_requests(&None);
}

#[test]
fn in_a_sealed_store_a_failed_batch_refuses_all_of_its_requests() {
    a_failed_batch_refuses_all_of_its_requests(&key("k"));
}
