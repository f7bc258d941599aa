//! What a command prints: its progress, and its report or answer.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use serde::Serialize;

use crate::{
    maintenance::{Job, Progress, Site, Task},
    text::printable_json,
};

/// How often a job whose output is not a terminal says how far it has got.
const QUIET_PROGRESS: Duration = Duration::from_secs(2);

/// Runs a job, and prints its report.
pub fn run_job(name: &str, site: &Site, job: Job) -> io::Result<bool> {
    let report = with_progress(name, |progress| site.run(job, progress))?;
    write!(io::stdout(), "{report}")?;
    Ok(report.faults() == 0)
}

/// `erase` and `gc` also show their progress in a log.
pub fn with_progress<T>(name: &str, work: impl FnOnce(&Progress) -> T) -> T {
    let progress = &Progress::default();
    let (finished, ticks) = mpsc::channel::<()>();
    let goes_on = move |pause| ticks.recv_timeout(pause) == Err(RecvTimeoutError::Timeout);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let say =
                |start, end| write!(io::stderr(), "{start}{name}: {}%{end}", progress.percent());
            if io::stderr().is_terminal() {
                while say("\r", "\x1b[K").is_ok() && goes_on(Duration::from_millis(100)) {}
                let _ = write!(io::stderr(), "\r\x1b[K");
            } else if ["erase", "gc"].contains(&name) {
                while goes_on(QUIET_PROGRESS) && say("", "\n").is_ok() {}
            }
        });
        let _finished = finished;
        work(progress)
    })
}

/// Runs a command that only reads the store, and prints its answer.
pub fn run_query<T: Display + Serialize>(
    name: &str,
    site: &Site,
    as_json: bool,
    query: impl FnOnce(Task) -> io::Result<T>,
) -> io::Result<bool> {
    let answer =
        with_progress(name, |progress| site.read(|files| query(Task::new(site, files, progress))))?;
    let text = if as_json { printable_json(&answer)? + "\n" } else { answer.to_string() };
    write!(io::stdout(), "{text}").map(|()| true)
}
