//! `erase`.

use std::io;

use serde_json::json;

use super::{
    SimulatedDisk, aftermaths,
    conversion::contents,
    each_fault, key,
    serving::{MEMBERS, Process, assert_intact, used_store},
};
use crate::{
    identity::Id,
    maintenance::{OnObstacle, Progress, Target, erase},
    store::{Files, cipher::StoreKey, ledger::ledger},
};

fn run(disk: &SimulatedDisk, key: &Option<StoreKey>) -> io::Result<()> {
    let order = (&Target::Tenant(Id::parse("t").unwrap()), "a test");
    erase((&disk.folder(), key.clone()), order, OnObstacle::Refuse, &Progress::default()).map(drop)
}

/// For each of two logs, a file, a set-aside line and the ledger: whether it is as after the erasure.
fn marks(disk: &SimulatedDisk, before: &SimulatedDisk) -> [bool; 5] {
    let (now, before) = (contents(disk), contents(before));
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
    process.call(MEMBERS[1], "publish", json!({ "object": object })).unwrap();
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
