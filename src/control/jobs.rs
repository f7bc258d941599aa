//! The jobs inside the service, each on a thread of its own: the workers, what the commands `erase`
//! and `gc` ask for, and what the schedule starts.

use std::{
    io,
    sync::{Arc, OnceLock},
    thread,
};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::protocol::{Failure, Worker};
use crate::{
    activity::Stamp,
    clock,
    limits::KIB,
    maintenance::{Job, Progress, REPORTS, Site, Sweep},
    service::Service,
    store::{
        disk::{Mode, if_present},
        ledger::last_erasure,
    },
    text::printable,
};

/// How many jobs that were asked for, and have ended, are remembered.
const ENDED: usize = 32;
/// This fits in a reply however it is escaped, since a report has no control character but
/// newlines.
const REPORT_BYTES: usize = 24 * KIB;
/// How much of each report `read_reports` shows. Three fit in a reply however they are escaped.
const EXCERPT_BYTES: usize = 3 * KIB;

#[derive(Clone, PartialEq)]
pub enum Name {
    Worker(Worker),
    /// The id of the request that started it.
    Request(String),
    Scheduled(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum IfRunning {
    GoOn,
    Restart,
}

#[derive(Clone)]
pub struct Jobs {
    site: Arc<Site>,
    service: Arc<Service>,
    /// The last run under each name, oldest first.
    runs: Arc<Mutex<Vec<Arc<Run>>>>,
}

pub struct Run {
    name: Name,
    started: Stamp,
    progress: Progress,
    pub end: OnceLock<Ending>,
}

pub struct Ending {
    at: Stamp,
    pub state: &'static str,
    /// Its beginning. Only a worker's is also stored, since that of an erasure names erased files.
    report: String,
}

impl Jobs {
    pub fn new(site: Arc<Site>, service: Arc<Service>) -> Self {
        Self { site, service, runs: Arc::default() }
    }

    fn find(&self, name: &Name) -> Option<Arc<Run>> {
        self.runs.lock().iter().find(|run| run.name == *name).cloned()
    }

    /// `None` if a job of that name is to go on. A request's job is never started twice.
    pub fn start(
        &self,
        name: Name,
        job: Job,
        if_running: IfRunning,
    ) -> io::Result<Option<Arc<Run>>> {
        let mut runs = self.runs.lock();
        let previous = runs.iter().find(|run| run.name == name).cloned();
        let goes_on = |run: &Arc<Run>| {
            matches!(name, Name::Request(_))
                || run.end.get().is_none() && !run.progress.is_cancelled()
        };
        if if_running == IfRunning::GoOn && previous.as_ref().is_some_and(goes_on) {
            return Ok(None);
        }
        let progress = Progress::default();
        let run = Arc::new(Run { name, started: clock::now(), progress, end: OnceLock::new() });
        let jobs = self.clone();
        let shared = run.clone();
        previous.iter().for_each(|it| it.progress.cancel());
        thread::Builder::new().name("job".into()).spawn(move || {
            previous.into_iter().for_each(|it| _ = it.end.wait());
            let _ = shared.end.set(jobs.carry_out(&shared, job));
        })?;
        let is_ended_request =
            |it: &Arc<Run>| matches!(it.name, Name::Request(_)) && it.end.get().is_some();
        let oldest = runs.iter().position(is_ended_request).filter(|_| runs.len() > ENDED);
        oldest.map(|place| runs.remove(place));
        runs.retain(|it| it.name != run.name);
        Ok(Some(runs.push_mut(run).clone()))
    }

    fn carry_out(&self, run: &Run, job: Job) -> Ending {
        let erasures = || last_erasure(&self.site.store).ok();
        let before = matches!(job, Job::Erase(_)).then(erasures);
        let (state, mut report) = match self.site.run(job, &run.progress) {
            Ok(report) if report.faults() == 0 => ("succeeded", report.to_string()),
            Ok(report) => ("failed", report.to_string()),
            Err(error) => {
                let state = if run.progress.is_cancelled() { "stopped" } else { "failed" };
                (state, format!("error: {}\n", printable(&error.to_string())))
            }
        };
        // If the ledger cannot be listed, something may have been erased.
        if before.is_some_and(|before| before.is_none() || before != erasures()) {
            self.service.forget_erased();
            // A report may name an erased file by its digest.
            self.runs
                .lock()
                .retain(|it| it.end.get().is_none() || matches!(it.name, Name::Request(_)));
        }
        let job = run.name.text();
        let summary = report.lines().next().unwrap_or_default();
        if state == "failed" {
            tracing::error!(job, summary, "a job failed");
        } else if !summary.is_empty() {
            tracing::info!(job, state, summary, "a job ended");
        }
        if let Name::Worker(worker) = run.name
            && let Err(error) =
                self.site.control.at("").put(&report_path(worker), report.as_bytes())
        {
            tracing::warn!(%error, "could not store a worker's report");
        }
        if report.len() > REPORT_BYTES {
            report.truncate(report.floor_char_boundary(REPORT_BYTES));
            report += "\nthe rest is left out\n";
        }
        Ending { at: clock::now(), state, report }
    }

    /// It blocks until they have ended.
    pub fn stop_all(&self) {
        let runs = self.runs.lock().clone();
        runs.iter().for_each(|run| run.progress.cancel());
        runs.iter().for_each(|run| _ = run.end.wait());
    }

    /// Of the job that a request started.
    pub fn status(&self, id: &str) -> Result<Value, Failure> {
        let Some(run) = self.find(&Name::Request(id.to_owned())) else {
            let advice =
                "the service knows no such job, and may have been restarted; run the command again";
            return Err(Failure::new("unknown_job", advice));
        };
        Ok(match run.end.get() {
            None => json!({ "state": "running", "percent": run.progress.percent() }),
            Some(Ending { state: "succeeded", report, .. }) => {
                json!({ "state": "succeeded", "report": report })
            }
            Some(Ending { report, .. }) => json!({ "state": "failed", "report": report }),
        })
    }

    /// A sentence for each job that failed when it last ran, and that nobody was waiting for.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |run: &Arc<Run>| {
            let end = run
                .end
                .get()
                .filter(|it| it.state == "failed" && !matches!(run.name, Name::Request(_)))?;
            let start = end.report.lines().take(2).collect::<Vec<_>>().join("; ");
            Some(format!(
                "the last {} failed: {}",
                run.name.text(),
                &start[..start.floor_char_boundary(KIB)]
            ))
        };
        self.runs.lock().iter().filter_map(warning).collect()
    }
}

/// The workers.
impl Jobs {
    pub fn start_worker(&self, worker: Worker, if_running: IfRunning) -> Result<Value, Failure> {
        let job = match worker {
            Worker::Verify => Job::Verify { against: None },
            Worker::Gc => Job::Gc(Sweep::Ordered),
            Worker::Backup if self.site.backup.is_some() => {
                Job::Backup { dir: None, is_new: false }
            }
            Worker::Backup => {
                let advice = "the backup worker needs MANGROVE_BACKUP_DIR";
                return Err(Failure::new("not_configured", advice));
            }
        };
        Ok(match (self.start(Name::Worker(worker), job, if_running)?, if_running) {
            (None, _) => json!({ "worker": worker, "intent": "none", "state": "running" }),
            (_, IfRunning::GoOn) => json!({ "worker": worker, "intent": "start" }),
            (_, IfRunning::Restart) => json!({ "worker": worker, "intent": "restart" }),
        })
    }

    pub fn stop_worker(&self, worker: Worker) -> Value {
        self.find(&Name::Worker(worker)).iter().for_each(|run| run.progress.cancel());
        json!({ "worker": worker, "intent": "stop" })
    }

    pub fn worker_status(&self, worker: Worker) -> Value {
        let Some(run) = self.find(&Name::Worker(worker)) else {
            return json!({ "worker": worker, "state": "idle" });
        };
        let started = run.started.coarse();
        let percent = run.progress.percent();
        match run.end.get() {
            Some(Ending { at, state, report }) => json!({
                "worker": worker, "state": state, "started": started, "ended": at.coarse(),
                "summary": report.lines().next(),
            }),
            None => {
                let state = if run.progress.is_cancelled() { "stopping" } else { "running" };
                json!({ "worker": worker, "state": state, "started": started, "percent": percent })
            }
        }
    }

    /// From this process, since a full disk may not have taken its file, or else from that file. It
    /// blocks.
    pub fn last_report(&self, worker: Worker) -> io::Result<Value> {
        let control = &self.site.control;
        let path = report_path(worker);
        let kept =
            self.find(&Name::Worker(worker)).and_then(|run| Some(run.end.get()?.report.clone()));
        let report = match (kept, if_present(control.open(&path, Mode::Read))?) {
            (Some(kept), _) => kept,
            (None, Some(file)) => {
                let len = file.len()?.min(2 * EXCERPT_BYTES as u64);
                String::from_utf8_lossy(&file.read_exactly(0, len as usize)?).into_owned()
            }
            (None, None) => return Ok(Value::Null),
        };
        Ok(json!({
            "excerpt": report[..report.floor_char_boundary(EXCERPT_BYTES)],
            "truncated": report.len() > EXCERPT_BYTES,
            "file": control.path(&path).display().to_string(),
        }))
    }
}

impl Name {
    fn text(&self) -> &str {
        match self {
            Self::Worker(worker) => worker.name(),
            Self::Request(id) => id,
            Self::Scheduled(name) => name,
        }
    }
}

fn report_path(worker: Worker) -> String {
    format!("{REPORTS}/{}.txt", worker.name())
}
