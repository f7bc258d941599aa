//! How far a job has got, and what it found.

use std::{
    fmt, io,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use parking_lot::Mutex;

use crate::{error::bail, text::printable};

/// Findings past this many are counted and not kept.
const FINDINGS: usize = 100_000;

/// A job's progress in bytes, and the flag that cancels it.
#[derive(Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
    /// The highest percentage so far, so that progress never falls when a job finds more work.
    most_percent: AtomicU64,
    is_cancelled: AtomicBool,
}

impl Progress {
    pub fn expect(&self, bytes: u64) {
        self.total.fetch_add(bytes, Relaxed);
    }

    /// Counts `bytes` as done. Fails if the job has been cancelled, which is how a job stops.
    pub fn advance(&self, bytes: u64) -> io::Result<()> {
        self.done.fetch_add(bytes, Relaxed);
        if self.is_cancelled() {
            bail!("stopped before it had finished");
        }
        Ok(())
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    pub fn percent(&self) -> u64 {
        let now = self.done.load(Relaxed).saturating_mul(100) / self.total.load(Relaxed).max(1);
        self.most_percent.fetch_max(now, Relaxed).max(now).min(100)
    }
}

/// A job's summary, faults and notes. It names files and lines, and never holds their content.
#[derive(Default)]
pub struct Report {
    pub summary: String,
    faults: AtomicU64,
    /// File, line (0 for the whole file) and what is wrong.
    findings: Mutex<Vec<(String, u64, String)>>,
}

impl Report {
    pub fn fault(&self, path: &str, line: u64, what: impl fmt::Display) {
        self.faults.fetch_add(1, Relaxed);
        self.keep(path, line, what.to_string());
    }

    /// Reports a fault, or only a note if the operator has already given the item up as lost.
    pub fn fault_unless(&self, is_given_up: bool, path: &str, line: u64, what: impl fmt::Display) {
        match is_given_up {
            true => self.note(path, line, format!("{what}, and was given up")),
            false => self.fault(path, line, what),
        }
    }

    /// The first two faults, joined on one line.
    pub fn first_faults(&self) -> String {
        let text = self.to_string();
        let faults = text.lines().skip(1).filter(|line| !line.contains(": note: "));
        faults.take(2).collect::<Vec<_>>().join("; ")
    }

    /// Reports something that the operator may want to know, and that is not a fault.
    pub fn note(&self, path: &str, line: u64, what: impl fmt::Display) {
        self.keep(path, line, format!("note: {what}"));
    }

    fn keep(&self, path: &str, line: u64, what: String) {
        let mut findings = self.findings.lock();
        if findings.len() < FINDINGS {
            findings.push((path.to_owned(), line, what));
        }
    }

    pub fn faults(&self) -> u64 {
        self.faults.load(Relaxed)
    }
}

/// The summary comes first, so that an excerpt has it.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", printable(&self.summary))?;
        let mut findings = self.findings.lock();
        findings.sort_unstable();
        for (path, line, what) in findings.iter() {
            let line = if *line > 0 { format!(":{line}") } else { String::new() };
            writeln!(f, "{}", printable(&format!("{path}{line}: {what}")))?;
        }
        if findings.len() == FINDINGS {
            writeln!(f, "only {FINDINGS} findings are listed")?;
        }
        Ok(())
    }
}
