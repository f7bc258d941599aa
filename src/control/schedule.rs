//! The jobs that the service starts by itself.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Control,
    jobs::{IfRunning, Name},
    protocol::Worker,
};
use crate::{
    clock,
    config::Settings,
    maintenance::{Job, OnLoss, Order, Sweep, Target, is_old},
    sync::blocking,
};

const HOUR: Duration = Duration::from_secs(3600);
const POLL: Duration = Duration::from_secs(1);
/// A first backup waits this long after the start, so that it does not slow the opening of tenants.
const FIRST_BACKUP: Duration = Duration::from_secs(60);
/// After looking for old uploads, rest this many times as long as that took.
const REST_PER_SWEEP: u32 = 100;

impl Control {
    pub(super) fn start_schedule(self: &Arc<Self>, settings: &Settings) {
        tokio::spawn(self.clone().close_idle_tenants(settings.idle));
        tokio::spawn(self.clone().remove_old_uploads());
        if let Some(days) = settings.keep_days {
            tokio::spawn(self.clone().erase_daily(days));
        }
        if self.site.backup.is_some() {
            tokio::spawn(self.clone().back_up_hourly());
        }
    }

    async fn close_idle_tenants(self: Arc<Self>, idle: Duration) {
        loop {
            tokio::time::sleep(POLL).await;
            let service = self.service.clone();
            let _ = tokio::task::spawn_blocking(move || service.close_idle(idle)).await;
        }
    }

    /// Returns whether the job succeeded.
    async fn run(&self, name: &'static str, job: Job) -> bool {
        let jobs = self.jobs.clone();
        let outcome = blocking(move || {
            let run = jobs.start(Name::Scheduled(name), job, IfRunning::GoOn)?;
            io::Result::Ok(run.is_some_and(|it| it.end.wait().state == "succeeded"))
        });
        outcome
            .await
            .inspect_err(|error| tracing::error!(name, %error, "could not start a job"))
            .unwrap_or(false)
    }

    /// Only the logs show which uploads an earlier process left unnamed, so the first look reads
    /// them.
    async fn remove_old_uploads(self: Arc<Self>) {
        let mut rest = POLL;
        let mut knows_uploads = false;
        loop {
            self.rest(rest).await;
            let control = self.clone();
            let started = Instant::now();
            if !knows_uploads || blocking(move || control.has_old_upload()).await.unwrap_or(true) {
                knows_uploads = self.run("scheduled gc", Job::Gc(Sweep::Scheduled)).await;
            }
            let after_success = (started.elapsed() * REST_PER_SWEEP).clamp(POLL, HOUR / 6);
            rest = if knows_uploads { after_success } else { HOUR };
        }
    }

    fn has_old_upload(&self) -> io::Result<bool> {
        let store = &self.service.store;
        let mut has_old = false;
        for path in store.unnamed_uploads.paths() {
            match store.files.folder.stat(&path)? {
                Some(stat) => has_old |= is_old(&stat),
                None => store.unnamed_uploads.remove(&path),
            }
        }
        Ok(has_old)
    }

    /// Erases what was revoked or replaced more than `days` ago, at the start and then daily.
    async fn erase_daily(self: Arc<Self>, days: u16) {
        let mut rest = POLL;
        loop {
            self.rest(rest).await;
            rest = 24 * HOUR;
            let date = clock::now().days_earlier(days);
            let admission = self.service.store.admission;
            for (name, target) in [
                ("daily erasure of revoked posts", Target::RevokedBefore(date)),
                ("daily erasure of replaced versions", Target::ReplacedBefore(date)),
            ] {
                let reason = format!("MANGROVE_KEEP_DAYS={days}");
                self.run(
                    name,
                    Job::Erase(Order { target, reason, on_loss: OnLoss::Keep, admission }),
                )
                .await;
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

    /// Backs up an hour after the last backup there, by whomever. One that fails is tried again an
    /// hour later.
    async fn back_up_hourly(self: Arc<Self>) {
        let mut last_attempt = None::<Instant>;
        loop {
            tokio::time::sleep(POLL).await;
            let site = self.site.clone();
            // A marker that cannot be read must not stop the backups.
            let is_due = match blocking(move || site.last_backup()).await.ok().flatten() {
                Some(last) => last.elapsed().map_or(true, |age| age >= HOUR),
                None => self.started.elapsed() >= FIRST_BACKUP,
            };
            if is_due && last_attempt.is_none_or(|it| it.elapsed() >= HOUR) {
                last_attempt = Some(Instant::now());
                if let Err(failure) = self.jobs.start_worker(Worker::Backup, IfRunning::GoOn) {
                    tracing::error!(cause = failure.message, "could not start the hourly backup");
                }
            }
        }
    }
}
