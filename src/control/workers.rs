//! Maintenance inside the service, each job on a thread of its own.

use std::{
    collections::HashMap,
    io,
    path::PathBuf,
    sync::{Arc, OnceLock},
    thread::{self, JoinHandle},
};

use parking_lot::{Mutex, RwLock};
use serde_json::{Value, json};

use super::{
    markers::record_backup,
    protocol::{Failure, Worker},
};
use crate::{
    activity::Stamp,
    clock,
    limits::KIB,
    maintenance::{OnDamage, Progress, Report, Sweep, backup, gc, verify},
    store::{
        Folder, Store,
        disk::{Mode, if_present},
    },
};

/// How much of each report `read_reports` shows. Three fit in a reply however they are escaped.
const EXCERPT_BYTES: usize = 3 * KIB;

pub struct Workers {
    store: Arc<Store>,
    control: Arc<Folder>,
    backup_dir: Option<PathBuf>,
    runs: Mutex<HashMap<Worker, Started>>,
    /// An erasure has this alone, and whatever else reads all the logs shares it.
    pub logs: Arc<RwLock<()>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IfRunning {
    GoOn,
    Restart,
}

type Started = (Arc<Run>, JoinHandle<()>);

struct Run {
    started: Stamp,
    progress: Progress,
    end: OnceLock<Ending>,
}

struct Ending {
    at: Stamp,
    state: &'static str,
    /// The beginning of the report, kept here because a full disk may not take its file.
    report: String,
}

impl Workers {
    pub fn new(store: Arc<Store>, control: Arc<Folder>, backup_dir: Option<PathBuf>) -> Self {
        Self { store, control, backup_dir, runs: Mutex::default(), logs: Arc::default() }
    }

    pub fn backup_folder(&self) -> io::Result<Option<Folder>> {
        self.backup_dir
            .as_ref()
            .map(|dir| Ok(self.store.files.folder.at(std::path::absolute(dir)?)))
            .transpose()
    }

    /// A report may name an erased file by its digest.
    pub fn forget_reports(&self) -> io::Result<()> {
        self.runs.lock().retain(|_, (run, _)| run.end.get().is_none());
        self.control.remove("reports")
    }

    pub fn start(&self, worker: Worker, if_running: IfRunning) -> Result<Value, Failure> {
        let job = self.job(worker)?;
        let mut runs = self.runs.lock();
        let is_running = |run: &Run| run.end.get().is_none() && !run.progress.is_cancelled();
        if if_running == IfRunning::GoOn
            && runs.get(&worker).is_some_and(|(run, _)| is_running(run))
        {
            return Ok(json!({ "worker": worker, "intent": "none", "state": "running" }));
        }
        let previous = runs.remove(&worker).inspect(|(run, _)| run.progress.cancel());
        let run = Arc::new(Run {
            started: clock::now(),
            progress: Progress::default(),
            end: OnceLock::new(),
        });
        let (shared, control) = (run.clone(), self.control.clone());
        let thread = thread::Builder::new().name(worker.name().into()).spawn(move || {
            if let Some((_, thread)) = previous {
                let _ = thread.join();
            }
            shared.conclude(worker, job(&shared.progress), &control);
        })?;
        runs.insert(worker, (run, thread));
        let intent = if if_running == IfRunning::Restart { "restart" } else { "start" };
        Ok(json!({ "worker": worker, "intent": intent }))
    }

    fn job(
        &self,
        worker: Worker,
    ) -> Result<impl FnOnce(&Progress) -> io::Result<Report> + use<>, Failure> {
        let copy = self.backup_folder()?;
        if worker == Worker::Backup && copy.is_none() {
            return Err(Failure::new(
                "not_configured",
                "the backup worker needs MANGROVE_BACKUP_DIR",
            ));
        }
        let (store, control, logs) = (self.store.clone(), self.control.clone(), self.logs.clone());
        Ok(move |progress: &Progress| {
            let _shared = logs.read();
            match (worker, copy) {
                (Worker::Backup, Some(copy)) => backup(&store.files, &copy, progress)
                    .inspect(|report| record_backup(&control, report)),
                (Worker::Gc, _) => gc(&store.files, Sweep::Live(&store, OnDamage::Keep), progress),
                _ => verify(&store.files, None, progress),
            }
        })
    }

    pub fn stop(&self, worker: Worker) -> Value {
        if let Some((run, _)) = self.runs.lock().get(&worker) {
            run.progress.cancel();
        }
        json!({ "worker": worker, "intent": "stop" })
    }

    /// It blocks until they have ended.
    pub fn stop_all(&self) {
        let runs: Vec<_> = self.runs.lock().drain().map(|(_, run)| run).collect();
        runs.iter().for_each(|(run, _)| run.progress.cancel());
        runs.into_iter().for_each(|(_, thread)| drop(thread.join()));
    }

    pub fn status(&self, worker: Worker) -> Value {
        let runs = self.runs.lock();
        let Some((run, _)) = runs.get(&worker) else {
            return json!({ "worker": worker, "state": "idle" });
        };
        let (started, percent) = (run.started.coarse(), run.progress.percent());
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

    /// From this process, or else from the file that an earlier one left. It blocks.
    pub fn report(&self, worker: Worker) -> io::Result<Value> {
        let runs = self.runs.lock();
        let kept = runs.get(&worker).and_then(|(run, _)| Some(run.end.get()?.report.clone()));
        drop(runs);
        let path = report_path(worker);
        let report = match (kept, if_present(self.control.open(&path, Mode::Read))?) {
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
            "file": self.control.path(&path).display().to_string(),
        }))
    }
}

fn report_path(worker: Worker) -> String {
    format!("reports/{}.txt", worker.name())
}

impl Run {
    fn conclude(&self, worker: Worker, outcome: io::Result<Report>, control: &Folder) {
        let (state, mut report) = match outcome {
            Ok(report) if report.faults() == 0 => ("succeeded", report.to_string()),
            Ok(report) => ("failed", report.to_string()),
            Err(error) if self.progress.is_cancelled() => ("stopped", format!("{error}\n")),
            Err(error) => ("failed", format!("{error}\n")),
        };
        let (name, summary) = (worker.name(), report.lines().next());
        match state {
            "failed" => tracing::error!(worker = name, state, summary, "a worker ended"),
            _ => tracing::info!(worker = name, state, summary, "a worker ended"),
        }
        if let Err(error) = control.put(&report_path(worker), report.as_bytes()) {
            tracing::warn!(%error, "could not store a worker's report");
        }
        report.truncate(report.floor_char_boundary(2 * EXCERPT_BYTES));
        report.shrink_to_fit();
        let _ = self.end.set(Ending { at: clock::now(), state, report });
    }
}
