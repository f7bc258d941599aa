//! `erase` and `gc` inside the service, for the command that asked and waits.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::{
    Control,
    erase::reason,
    protocol::{Failure, Request},
};
use crate::{
    limits::KIB,
    maintenance::{OnDamage, Order, Progress, Report, Sweep, carry, erase_while_serving, gc},
};

/// How many jobs that have ended are remembered.
const ENDED: usize = 32;
/// This fits in a reply however it is escaped, since a report has no control character but newlines.
const REPORT_BYTES: usize = 24 * KIB;

/// By the id of the request that started them.
#[derive(Default)]
pub struct Jobs(Mutex<VecDeque<(String, Arc<Job>)>>);

#[derive(Default)]
struct Job {
    progress: Progress,
    /// Whether it succeeded, and its report. That may name an erased file, so it is never stored.
    end: OnceLock<(bool, String)>,
}

impl Jobs {
    fn start(
        &self,
        id: &str,
        work: impl FnOnce(&Progress) -> io::Result<Report> + Send + 'static,
    ) -> Result<Value, Failure> {
        let job = Arc::new(Job::default());
        let shared = job.clone();
        thread::Builder::new().name("job".into()).spawn(move || {
            let outcome =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&shared.progress)));
            let (has_succeeded, mut report) = match outcome
                .unwrap_or_else(|_| Err(io::Error::other("the job failed; see the service's log")))
            {
                Ok(report) => (report.faults() == 0, report.to_string()),
                Err(error) => {
                    (false, format!("error: {}\n", crate::text::printable(&error.to_string())))
                }
            };
            tracing::info!(has_succeeded, summary = report.lines().next(), "a job ended");
            if report.len() > REPORT_BYTES {
                report = format!(
                    "{}\nthe rest is left out\n",
                    &report[..report.floor_char_boundary(REPORT_BYTES)]
                );
            }
            let _ = shared.end.set((has_succeeded, report));
        })?;
        let mut jobs = self.0.lock();
        while jobs.len() >= ENDED && jobs.pop_front_if(|(_, job)| job.end.get().is_some()).is_some()
        {
        }
        jobs.push_back((id.to_owned(), job));
        Ok(json!({ "job": id, "intent": "start" }))
    }

    pub fn status(&self, id: &str) -> Result<Value, Failure> {
        let jobs = self.0.lock();
        let Some((_, job)) = jobs.iter().find(|(known, _)| known == id) else {
            return Err(Failure::new(
                "unknown_job",
                "the service knows no such job, and may have been restarted; run the command again",
            ));
        };
        Ok(match job.end.get() {
            None => json!({ "state": "running", "percent": job.progress.percent() }),
            Some((has_succeeded, report)) => {
                json!({ "state": if *has_succeeded { "succeeded" } else { "failed" }, "report": report })
            }
        })
    }

    pub fn cancel_all(&self) {
        self.0.lock().iter().for_each(|(_, job)| job.progress.cancel());
    }
}

impl Control {
    pub(super) fn start_erase(
        self: &Arc<Self>,
        request: &Request,
        runtime: &Handle,
    ) -> Result<Value, Failure> {
        let invalid = |why| Failure::new("invalid_request", why);
        let order = request
            .erase
            .as_ref()
            .ok_or_else(String::new)
            .and_then(|it| it.order(self.service.store.admission))
            .map_err(invalid)?;
        reason(&order.reason).map_err(invalid)?;
        let (control, runtime) = (self.clone(), runtime.clone());
        self.jobs.start(&request.id, move |progress| control.erase(&order, &runtime, progress))
    }

    pub(super) fn start_gc(self: &Arc<Self>, request: &Request) -> Result<Value, Failure> {
        let (control, on_damage) =
            (self.clone(), if request.ignore_damage { OnDamage::Remove } else { OnDamage::Keep });
        self.jobs.start(&request.id, move |progress| {
            let (store, _shared) = (&control.service.store, control.workers.logs.read());
            gc(&store.files, Sweep::Live(store, on_damage), progress)
        })
    }

    /// It blocks.
    pub(super) fn erase(
        &self,
        order: &Order,
        runtime: &Handle,
        progress: &Progress,
    ) -> io::Result<Report> {
        let (store, _alone) = (&self.service.store, self.workers.logs.write());
        let outcome = erase_while_serving(store, runtime, order, progress)?;
        if outcome.has_erased() {
            self.service.close_idle(Duration::MAX);
            self.workers.forget_reports()?;
        }
        Ok(carry(&store.files, outcome, self.workers.backup_folder()?.as_ref(), progress))
    }
}
