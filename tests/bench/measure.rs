//! Timing, and the rows of the table.

use std::time::{Duration, Instant};

pub fn time(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

pub fn percentile(mut samples: Vec<Duration>, percent: usize) -> Duration {
    samples.sort_unstable();
    samples[(samples.len() - 1) * percent / 100]
}

/// The median time of each job. They take turns, so that the machine's moods fall on all alike.
pub fn medians<const N: usize>(mut jobs: [&mut dyn FnMut(); N]) -> [Duration; N] {
    let started = Instant::now();
    let mut samples = [(); N].map(|()| Vec::new());
    while started.elapsed() < Duration::from_secs(2) {
        for (job, samples) in jobs.iter_mut().zip(&mut samples) {
            let turn = Instant::now();
            while turn.elapsed() < Duration::from_millis(20) {
                samples.push(time(&mut **job));
            }
        }
    }
    samples.map(|samples| percentile(samples, 50))
}

pub fn show(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds >= 1.0 => format!("{seconds:.2} s"),
        seconds if seconds >= 0.001 => format!("{:.1} ms", seconds * 1e3),
        seconds => format!("{:.0} µs", seconds * 1e6),
    }
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "" } else { ", **missed**" }
}

pub fn at_most(what: &str, measured: Duration, (against, baseline): (&str, Duration), target: f64) {
    let ratio = measured.div_duration_f64(baseline);
    let measured = show(measured);
    let baseline = show(baseline);
    let decimals = if ratio < 0.1 { 4 } else { 2 };
    println!(
        "| {what} | {measured} | {against}: {baseline} | {ratio:.decimals$}× | ≤ {target}×{} |",
        verdict(ratio <= target)
    );
}

/// A ratio that has no target.
pub fn compared(what: &str, measured: Duration, (against, baseline): (&str, Duration)) {
    let ratio = measured.div_duration_f64(baseline);
    let measured = show(measured);
    let baseline = show(baseline);
    let decimals = if ratio < 0.1 { 4 } else { 2 };
    println!("| {what} | {measured} | {against}: {baseline} | {ratio:.decimals$}× | |");
}

/// Each outcome is how long a request took, unless it failed.
pub fn served(what: &str, outcomes: &[Option<Duration>]) {
    let count = outcomes.iter().flatten().count();
    let all = outcomes.len();
    let slowest = show(outcomes.iter().flatten().max().copied().unwrap_or_default());
    let verdict = verdict(count == all);
    println!("| {what} | {count} of {all} served, the slowest in {slowest} | | | all{verdict} |");
}

/// Rates, a second.
pub fn at_least(what: &str, measured: f64, (against, baseline): (&str, f64), percent: f64) {
    let ratio = 100.0 * measured / baseline;
    let verdict = verdict(ratio >= percent);
    println!(
        "| {what} | {measured:.0}/s | {against}: {baseline:.0}/s | {ratio:.0}% | ≥ {percent}%{verdict} |"
    );
}

pub fn memory(what: &str, mebibytes: f64, target: f64) {
    println!(
        "| {what} | {mebibytes:.1} MiB | | | ≤ {target} MiB{} |",
        verdict(mebibytes <= target)
    );
}

/// The 99th percentile, which has no target.
pub fn tail(what: &str, samples: Vec<Duration>, (against, baseline): (&str, Duration)) {
    let p99 = percentile(samples, 99);
    let ratio = p99.div_duration_f64(baseline);
    println!("| {what} | p99 {} | {against}: {} | {ratio:.1}× | |", show(p99), show(baseline));
}
