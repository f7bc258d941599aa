//! `erase`.

use std::io;

use serde_json::json;

use super::{
    SimulatedDisk, aftermaths,
    conversion::contents,
    each_fault, key, run_job,
    serving::{MEMBERS, Process, assert_intact, used_store},
    site,
};
use crate::{
    identity::Id,
    maintenance::{Job, OnLoss, Order, Serving, Site, Target},
    reduce::Admission,
    store::{Files, cipher::StoreKey, layout::ERASING, ledger::ledger, transaction},
};

fn order(target: Target) -> Order {
    Order { target, reason: "a test".into(), on_loss: OnLoss::Keep, admission: Admission::Receipt }
}

fn run(disk: &SimulatedDisk, key: &Option<StoreKey>) -> io::Result<()> {
    let order = order(Target::Account(Id::parse("alice").unwrap()));
    run_job(&site(disk, key), Job::Erase(order)).map(drop)
}

/// For each of two logs, a file, a set-aside line and the ledger: whether it is as after the
/// erasure.
fn marks(disk: &SimulatedDisk, before: &SimulatedDisk) -> [bool; 5] {
    let now = contents(disk);
    let before = contents(before);
    let has = |dir| now.keys().any(|path| path.starts_with(dir));
    let differs = |path: &str| now[path] != before[path];
    [
        differs("log/t/s1.jsonl"),
        differs("log/t/s2.jsonl"),
        !has("blobs/"),
        !has("torn/"),
        has("ledger/"),
    ]
}

fn survives_each_fault(name: &str, key: Option<StoreKey>) {
    let start = used_store(&key);
    let process = Process::boot(&start, &key).unwrap();
    let object = json!({ "type": "MemoryNote", "cell": "c", "content": "hunter2" });
    process.call(("s2", "alice"), "publish", json!({ "object": object })).unwrap();
    drop(process);
    let start = start.after_power_cut(None);
    assert_eq!(marks(&start, &start), [false; 5]);

    each_fault(
        name,
        &start,
        |disk, _| run(disk, &key).is_ok(),
        |disk, has_finished, _, luck| {
            for disk in aftermaths(disk, luck) {
                // A store that would be served is erased wholly or not at all.
                let served =
                    Files::open(disk.folder(), key.clone()).is_ok().then(|| marks(&disk, &start));
                assert!(
                    served == Some([true; 5])
                        || !has_finished && served.is_none_or(|it| it == [false; 5])
                );

                run(&disk, &key).unwrap();
                let disk = disk.after_power_cut(None);
                assert_eq!(marks(&disk, &start), [true; 5]);
                assert_intact(&disk, &key);
                assert_eq!(
                    ledger(&Files::open(disk.folder(), key.clone()).unwrap()).unwrap().len(),
                    1
                );
                for (path, bytes) in contents(&disk) {
                    let text = String::from_utf8_lossy(&bytes);
                    assert!(!text.contains("hunter2") && !text.contains("old bytes"), "{path}");
                }
            }
        },
    );
}

#[test]
fn erasing_a_plain_store_survives_each_fault() {
    survives_each_fault("plain erase", None);
}

#[test]
fn erasing_a_sealed_store_survives_each_fault() {
    survives_each_fault("sealed erase", key("k"));
}

fn while_serving_survives_each_fault(name: &str, key: Option<StoreKey>) {
    let start = used_store(&key);
    let note =
        |cell: &str| json!({ "object": { "type": "MemoryNote", "cell": cell, "content": cell } });
    let process = Process::boot(&start, &key).unwrap();
    let secret =
        process.call(MEMBERS[0], "publish", note("hunter2")).unwrap()["activity"]["id"].take();
    let order = order(Target::Post(secret.as_str().unwrap().into()));
    drop(process);

    let act = |disk: &SimulatedDisk, _| {
        let Ok(process) = Process::boot(disk, &key) else { return (false, Vec::new()) };
        let store = process.store.clone();
        let runtime = process.runtime.handle().clone();
        let site = Site { serving: Some(Serving { store, runtime }), ..site(disk, &key) };
        std::thread::scope(|scope| {
            let erasing = scope.spawn(|| run_job(&site, Job::Erase(order.clone())).is_ok());
            let mut written: Vec<_> = ["a", "b", "c"]
                .into_iter()
                .filter(|it| process.call(MEMBERS[0], "publish", note(it)).is_some())
                .collect();
            let has_finished = erasing.join().unwrap();
            written.extend(process.call(MEMBERS[0], "publish", note("d")).map(|_| "d"));
            (has_finished, written)
        })
    };
    each_fault(
        name,
        &start.after_power_cut(None),
        act,
        |disk, (has_finished, written), _, luck| {
            for disk in aftermaths(disk, luck) {
                transaction::finish(&disk.folder(), ERASING).unwrap();
                let cells =
                    Process::boot(&disk, &key).unwrap().cells(MEMBERS[0], "published").unwrap();
                assert!(
                    written.iter().all(|it| cells.contains(&json!(it).to_string())),
                    "{written:?}, {cells:?}"
                );
                let is_erased = !cells.contains("\"hunter2\"");
                assert_eq!(contents(&disk).contains_key("ledger/000001.json"), is_erased);
                assert!(is_erased || !has_finished);
                assert_intact(&disk, &key);
            }
        },
    );
}

#[test]
fn erasing_beside_a_writer_survives_each_fault() {
    while_serving_survives_each_fault("plain live erase", None);
    while_serving_survives_each_fault("sealed live erase", key("k"));
}
