//! `seal`, `rekey` and `unseal`.

use std::{collections::BTreeMap, io};

use super::{
    SimulatedDisk, aftermaths, each_fault, key, run_job,
    serving::{assert_intact, used_store},
    site,
};
use crate::{
    maintenance::{Conversion, Job},
    store::{Files, cipher::StoreKey, disk::FileKind},
};

fn run(disk: &SimulatedDisk, from: &Option<StoreKey>, to: &Option<StoreKey>) -> io::Result<()> {
    let conversion = Conversion { from: from.clone(), to: to.clone() };
    run_job(&site(disk, from), Job::Convert(conversion)).map(drop)
}

/// Every file but the records, the lock and the markers, by its path.
pub fn contents(disk: &SimulatedDisk) -> BTreeMap<String, Vec<u8>> {
    let folder = disk.folder();
    let mut files = BTreeMap::new();
    let mut waiting = vec![String::new()];
    while let Some(path) = waiting.pop() {
        match folder.stat(&path).unwrap().unwrap().kind {
            _ if ["checked", "logs.lock", "backups"].contains(&&*path) => {}
            FileKind::Folder => waiting.extend(folder.list(&path).unwrap()),
            _ => drop(files.insert(path.clone(), folder.read(&path).unwrap().unwrap())),
        }
    }
    files
}

fn survives_each_fault(name: &str, from: Option<StoreKey>, to: Option<StoreKey>) {
    let start = used_store(&None);
    let plain = contents(&start);
    run(&start, &None, &from).unwrap();
    let act = |disk: &SimulatedDisk, _| run(disk, &from, &to).is_ok();
    each_fault(name, &start.after_power_cut(None), act, |disk, has_finished, _, luck| {
        for disk in aftermaths(disk, luck) {
            // A key that the store accepts now finds all of it.
            let opens = |key: &Option<StoreKey>| Files::open(disk.folder(), key.clone()).is_ok();
            [&from, &to]
                .into_iter()
                .filter(|key| opens(key))
                .for_each(|key| assert_intact(&disk, key));
            assert!(!has_finished || opens(&to));

            run(&disk, &from, &to).unwrap();
            let disk = disk.after_power_cut(None);
            assert_intact(&disk, &to);
            run(&disk, &to, &None).unwrap();
            assert!(contents(&disk) == plain);
        }
    });
}

#[test]
fn seal_survives_each_fault() {
    survives_each_fault("seal", None, key("k"));
}

#[test]
fn rekey_survives_each_fault() {
    survives_each_fault("rekey", key("k"), key("n"));
}

#[test]
fn unseal_survives_each_fault() {
    survives_each_fault("unseal", key("k"), None);
}
