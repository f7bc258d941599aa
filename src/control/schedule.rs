//! The jobs that the service starts by itself.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::runtime::Handle;

use super::{Control, markers::last_backup, protocol::Worker, workers::IfRunning};
use crate::{
    clock,
    maintenance::{OnObstacle, Order, Progress, Report, Sweep, Target, gc, is_old},
    store::blocking,
};

const HOUR: Duration = Duration::from_secs(3600);
const POLL: Duration = Duration::from_secs(1);
/// A first backup waits this long after the start, so that it does not slow the opening of tenants.
const FIRST_BACKUP: Duration = Duration::from_secs(60);

/// After looking for old uploads, rest this many times as long as that took.
const REST_PER_SWEEP: u32 = 100;

/// Answers with whether the job succeeded.
fn log(job: &str, outcome: io::Result<Report>) -> bool {
    match outcome {
        Ok(report) if report.faults() == 0 => {
            if !report.summary.is_empty() {
                tracing::info!(job, summary = report.summary, "a scheduled job ended");
            }
            return true;
        }
        Ok(report) => tracing::error!(
            job,
            summary = report.summary,
            "a scheduled job failed; run it by hand to see why"
        ),
        Err(error) => tracing::error!(job, %error, "a scheduled job failed"),
    }
    false
}

impl Control {
    pub async fn close_idle_tenants(self: Arc<Self>, idle: Duration) {
        loop {
            tokio::time::sleep(POLL).await;
            let service = self.service.clone();
            let _ = tokio::task::spawn_blocking(move || service.close_idle(idle)).await;
        }
    }

    /// Only the logs show which uploads an earlier process left unnamed, so the first look reads them.
    pub async fn remove_old_uploads(self: Arc<Self>) {
        let (mut rest, mut knows_uploads) = (POLL, false);
        loop {
            self.rest(rest).await;
            let (control, started) = (self.clone(), Instant::now());
            knows_uploads = log("gc", blocking(move || control.sweep(knows_uploads)).await);
            rest = if knows_uploads {
                (started.elapsed() * REST_PER_SWEEP).clamp(POLL, HOUR / 6)
            } else {
                HOUR
            };
        }
    }

    fn sweep(&self, knows_uploads: bool) -> io::Result<Report> {
        let (store, mut is_due) = (&self.service.store, !knows_uploads);
        for path in store.unnamed_uploads.paths() {
            match store.files.folder.stat(&path)? {
                Some(stat) => is_due |= is_old(&stat),
                None => store.unnamed_uploads.remove(&path),
            }
        }
        let _shared = is_due.then(|| self.workers.logs.read());
        if is_due {
            gc(&store.files, Sweep::Scheduled(store), &Progress::default())
        } else {
            Ok(Report::default())
        }
    }

    /// Erases what was revoked or replaced more than `days` ago, at the start and then daily.
    pub async fn erase_daily(self: Arc<Self>, days: u16) {
        let mut rest = POLL;
        loop {
            self.rest(rest).await;
            rest = 24 * HOUR;
            for target in [Target::RevokedBefore, Target::ReplacedBefore] {
                let (control, runtime) = (self.clone(), Handle::current());
                let order = Order {
                    target: target(clock::now().days_earlier(days)),
                    reason: format!("MANGROVE_KEEP_DAYS={days}"),
                    on_obstacle: OnObstacle::Refuse,
                    admission: self.service.store.admission,
                };
                log(
                    "erase",
                    blocking(move || control.erase(&order, &runtime, &Progress::default())).await,
                );
            }
        }
    }

    /// Sleeps for this long, and then for as long as the service is paused.
    async fn rest(&self, time: Duration) {
        tokio::time::sleep(time).await;
        while self.service.store.pause.is_paused() {
            tokio::time::sleep(POLL).await;
        }
    }

    /// Backs up an hour after the last backup, by whomever. One that fails is tried again an hour later.
    pub async fn back_up_hourly(self: Arc<Self>) {
        let mut last_attempt = None::<Instant>;
        loop {
            tokio::time::sleep(POLL).await;
            let control = self.clone();
            // A marker that cannot be read must not stop the backups.
            let is_due = match blocking(move || last_backup(&control.folder)).await.ok().flatten() {
                Some(last) => last.elapsed().map_or(true, |age| age >= HOUR),
                None => self.started.elapsed() >= FIRST_BACKUP,
            };
            if is_due && last_attempt.is_none_or(|it| it.elapsed() >= HOUR) {
                last_attempt = Some(Instant::now());
                if let Err(failure) = self.workers.start(Worker::Backup, IfRunning::GoOn) {
                    tracing::error!(cause = failure.message, "could not start the hourly backup");
                }
            }
        }
    }
}
