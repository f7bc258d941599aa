//! `restore`.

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
    maintenance::{Job, OnLoss},
    store::{Files, cipher::StoreKey},
};

fn run(disk: &SimulatedDisk, backup: &SimulatedDisk, key: &Option<StoreKey>) -> io::Result<()> {
    let job = Job::Restore { dir: Some(backup.folder()), on_loss: OnLoss::Keep };
    run_job(&site(disk, key), job).map(drop)
}

/// `expected` is the store as it should be afterwards.
fn survives_each_fault(
    name: &str,
    [start, backup, expected]: [&SimulatedDisk; 3],
    key: &Option<StoreKey>,
) {
    let expected = Process::boot(&expected.after_kill(None), key).unwrap().everything();
    let data = |disk: &SimulatedDisk| {
        let mut files = contents(disk);
        files.retain(|path, _| !path.starts_with("tmp/") && path != "format.json");
        files
    };
    let before = data(start);
    let act = |disk: &SimulatedDisk, _| run(disk, backup, key).is_ok();
    each_fault(name, start, act, |disk, has_finished, _, luck| {
        for disk in aftermaths(disk, luck) {
            // A store that would be served is as it was, or wholly mended.
            let is_served = Files::open(disk.folder(), key.clone()).is_ok();
            assert!(is_served || !has_finished);
            if has_finished || is_served && data(&disk) != before {
                assert_intact(&disk, key);
            }
            run(&disk, backup, key).unwrap();
            let disk = disk.after_power_cut(None);
            assert_intact(&disk, key);
            assert!(contents(&disk).keys().all(|path| !path.starts_with("tmp/")));
            assert_eq!(Process::boot(&disk, key).unwrap().everything(), expected);
        }
    });
}

fn mending_survives_each_fault(name: &str, key: Option<StoreKey>) {
    let whole = used_store(&key);
    let backup = whole.after_power_cut(None);
    let object =
        json!({ "type": "MemoryNote", "cell": "later", "content": "only the store has it" });
    Process::boot(&whole, &key)
        .unwrap()
        .call(MEMBERS[0], "publish", json!({ "object": object }))
        .unwrap();
    let damaged = whole.after_power_cut(None);
    let folder = damaged.folder();
    let files = contents(&damaged);
    let is_lost = |path: &&String| path.starts_with("blobs/") || path.ends_with("person.ed25519");
    folder.remove_all(files.keys().filter(is_lost).map(String::as_str)).unwrap();
    folder.put("log/t/s1.jsonl", &[b"!", &files["log/t/s1.jsonl"][1..]].concat()).unwrap();
    survives_each_fault(name, [&damaged.after_power_cut(None), &backup, &whole], &key);
}

#[test]
fn mending_a_plain_store_survives_each_fault() {
    mending_survives_each_fault("plain restore", None);
}

#[test]
fn mending_a_sealed_store_survives_each_fault() {
    mending_survives_each_fault("sealed restore", key("k"));
}

#[test]
fn restoring_into_an_empty_store_survives_each_fault() {
    let backup = used_store(&key("k"));
    survives_each_fault(
        "restore of a lost store",
        [&SimulatedDisk::new(), &backup, &backup],
        &key("k"),
    );
}
