//! The jobs that the service starts by itself.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Control, markers::last_backup, protocol::Worker, workers::IfRunning};
use crate::store::blocking;

const HOUR: Duration = Duration::from_secs(3600);
const POLL: Duration = Duration::from_secs(1);
/// A first backup waits this long after the start, so that it does not slow the opening of tenants.
const FIRST_BACKUP: Duration = Duration::from_secs(60);

impl Control {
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
