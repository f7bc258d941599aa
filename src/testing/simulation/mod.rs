//! Fails each disk operation in turn, cuts the power, and checks what is left.
//!
//! These tests are inside the crate because they replace the disk.

mod batches;
mod conversion;
mod disk;
mod erasure;
mod journal;
mod restore;
mod serving;

use disk::{FAULTS, Fault, SimulatedDisk};
use fastrand::Rng;
use itertools::Itertools;

use crate::{
    maintenance::{Job, Progress, Report, Site},
    store::cipher::StoreKey,
};

fn site(disk: &SimulatedDisk, key: &Option<StoreKey>) -> Site {
    let store = disk.folder();
    Site { control: store.at("control"), store, key: key.clone(), backup: None, serving: None }
}

/// A fault in the report is an error.
fn run_job(site: &Site, job: Job) -> std::io::Result<Report> {
    let report = site.run(job, &Progress::default())?;
    if report.faults() > 0 { Err(std::io::Error::other(report.to_string())) } else { Ok(report) }
}

fn key(letter: &str) -> Option<StoreKey> {
    StoreKey::parse(format!("{}A=", letter.repeat(42)).as_bytes())
}

/// Runs `act` on `start` once for each way in which each of its operations can fail. `check` gets
/// the disk as the process left it, what `act` answered, and a seeded source of luck.
fn each_fault<T>(
    name: &str,
    start: &SimulatedDisk,
    act: impl Fn(&SimulatedDisk, u64) -> T,
    check: impl Fn(&SimulatedDisk, T, Option<Fault>, Rng),
) {
    let seeds = std::env::var("MANGROVE_TEST_FAULT_SEEDS").map_or(1, |it| it.parse().unwrap());
    let mut points = 0;
    for seed in 0..seeds {
        let clean = start.after_kill(None);
        let outcome = act(&clean, seed);
        let operations = clean.operations();
        check(&clean, outcome, None, Rng::with_seed(seed));
        for (at, fault) in (1..=operations).flat_map(|at| FAULTS.map(|fault| (at, fault))) {
            let disk = start.after_kill(Some((at, fault)));
            points += 1;
            let run = || check(&disk, act(&disk, seed), Some(fault), Rng::with_seed(points));
            let passed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).is_ok();
            assert!(passed, "{name}: seed {seed}, operation {at}, {fault:?}");
        }
    }
    println!("{name}: {points} fault points");
}

/// The ways in which the next process may find a disk. Mostly they are alike, and one will do.
fn aftermaths(disk: &SimulatedDisk, luck: Rng) -> impl Iterator<Item = SimulatedDisk> {
    let all = [disk.after_kill(None), disk.after_power_cut(None), disk.after_power_cut(Some(luck))];
    all.into_iter().unique_by(SimulatedDisk::appearance)
}
