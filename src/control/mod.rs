//! The operator's channel. It is not on the HTTP port, because the proxy's secret must not gate
//! a second capability.

pub mod client;
pub mod erase;
mod gauges;
mod jobs;
pub mod journal;
pub mod markers;
pub mod protocol;
mod schedule;
mod socket;
mod status;

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::{runtime::Handle, sync::watch, task::JoinSet};

use crate::{
    config::Settings,
    maintenance::{Job, Serving, Site, Sweep},
    service::Service,
    sync::blocking,
};
use jobs::{IfRunning, Jobs, Name};
use markers::{Marker, PAUSE, STOP};
use protocol::{Failure, Op, Request, Worker, reply};
use socket::Socket;

/// How soon a `PAUSE` that was made or removed by hand takes effect.
const MARKER_POLL: Duration = Duration::from_millis(250);

pub struct Control {
    site: Arc<Site>,
    service: Arc<Service>,
    pub jobs: Jobs,
    stop: watch::Sender<bool>,
    started: Instant,
    /// One operation changes things at a time.
    one_at_a_time: tokio::sync::Mutex<()>,
    /// Held from looking at the `PAUSE` marker to acting on it.
    checking_marker: Mutex<()>,
    /// When the store's size is next measured for the metrics.
    next_listing: Mutex<Instant>,
}

impl Control {
    /// Obeys the `PAUSE` marker, starts the schedule, and adds the control socket to `listeners`.
    pub fn start(
        mut site: Site,
        settings: &Settings,
        service: Arc<Service>,
        stop: watch::Sender<bool>,
        listeners: &mut JoinSet<()>,
    ) -> io::Result<Arc<Self>> {
        site.serving = Some(Serving { store: service.store.clone(), runtime: Handle::current() });
        let site = Arc::new(site);
        let control = Arc::new(Self {
            jobs: Jobs::new(site.clone(), service.clone()),
            site,
            service,
            stop,
            started: Instant::now(),
            one_at_a_time: Default::default(),
            checking_marker: Mutex::default(),
            next_listing: Instant::now().into(),
        });
        control.apply_pause_marker()?;
        match Socket::bind(&control.site.control) {
            Ok(socket) => {
                let answering = control.clone();
                let answer = move |request| answering.clone().answer(request);
                listeners.spawn(socket.serve(answer, control.stop.subscribe()));
            }
            Err(error) => tracing::warn!(%error, "serving without a control socket"),
        }
        tokio::spawn(control.clone().watch_marker());
        control.start_schedule(settings);
        Ok(control)
    }

    /// Makes the service follow the `PAUSE` marker. One that cannot be checked pauses it. It
    /// blocks.
    fn apply_pause_marker(&self) -> io::Result<Option<Marker>> {
        let _checking = self.checking_marker.lock();
        let pause = &self.service.store.pause;
        let marker = Marker::read(&self.site.control, PAUSE);
        match (&marker, pause.is_paused()) {
            (Err(error), false) => tracing::error!(%error, "paused: writes are refused"),
            (Ok(Some(marker)), false) => {
                tracing::warn!(owner = marker.owner, "paused: writes are refused")
            }
            (Ok(None), true) => tracing::info!("resumed"),
            _ => {}
        }
        pause.set(!matches!(marker, Ok(None)));
        marker
    }

    async fn watch_marker(self: Arc<Self>) {
        loop {
            tokio::time::sleep(MARKER_POLL).await;
            let control = self.clone();
            // A failure has been logged, and has paused the service.
            let _ = blocking(move || control.apply_pause_marker()).await;
        }
    }

    async fn answer(self: Arc<Self>, request: Request) -> io::Result<Vec<u8>> {
        let control = self.clone();
        if request.op.is_observation() {
            return blocking(move || Ok(reply(Some(&request.id), control.act(&request)))).await;
        }
        let _alone = self.one_at_a_time.lock().await;
        let dispatch = move || {
            Ok(journal::dispatch(&control.site.control, &request, || control.act(&request)))
        };
        blocking(dispatch).await
    }

    /// It blocks.
    fn act(&self, request: &Request) -> Result<Value, Failure> {
        if !request.op.is_observation() {
            tracing::info!(op = ?request.op, id = request.id, "a control operation");
        }
        let worker =
            || request.worker.ok_or_else(|| Failure::new("invalid_request", "no `worker`"));
        match request.op {
            Op::Status => Ok(self.status()?),
            Op::Pause => {
                Marker::set(&self.site.control, PAUSE, &request.id)?;
                let marker = self.apply_pause_marker()?;
                Handle::current().block_on(self.service.store.pause.drained());
                Ok(json!({ "paused": marker.is_some(), "marker": marker }))
            }
            Op::Resume => self.resume(),
            Op::Stop => {
                Marker::set(&self.site.control, STOP, &request.id)?;
                self.stop.send_replace(true);
                Ok(json!({ "stopping": true, "marker": Marker::read(&self.site.control, STOP)? }))
            }
            Op::WorkerStart => self.jobs.start_worker(worker()?, IfRunning::GoOn),
            Op::WorkerRestart => self.jobs.start_worker(worker()?, IfRunning::Restart),
            Op::WorkerStop => Ok(self.jobs.stop_worker(worker()?)),
            Op::WorkerStatus => Ok(self.jobs.worker_status(worker()?)),
            Op::Erase | Op::Gc => {
                let job = match &request.erase {
                    Some(options) => {
                        let order = options.order(self.service.store.admission);
                        let order = order.and_then(|it| erase::reason(&it.reason).map(|()| it));
                        Job::Erase(order.map_err(|why| Failure::new("invalid_request", why))?)
                    }
                    None => Job::Gc(Sweep::ordered(request.ignore_damage)),
                };
                self.jobs.start(Name::Request(request.id.clone()), job, IfRunning::GoOn)?;
                Ok(json!({ "job": request.id, "intent": "start" }))
            }
            Op::JobStatus => self.jobs.status(request.job.as_deref().unwrap_or_default()),
            Op::ReadReports => {
                let report =
                    |worker: Worker| Ok((worker.name().into(), self.jobs.last_report(worker)?));
                Ok(Worker::ALL.into_iter().map(report).collect::<io::Result<Map<_, _>>>()?.into())
            }
        }
    }

    fn resume(&self) -> Result<Value, Failure> {
        let blocked = |why: String| Err(Failure::new("blocked", why));
        let pause = self.apply_pause_marker()?;
        if let Some(stop) = Marker::read(&self.site.control, STOP)? {
            return blocked(format!("{} exists; remove it first", stop.path));
        } else if let Some(Marker { path, owner, .. }) = pause.filter(|marker| !marker.is_ours()) {
            return blocked(format!("{path} was made by {owner}, who must remove it"));
        }
        for tenant in self.service.store.open_tenants() {
            tenant.mend();
            if let Some(path) = tenant.failed_shards().first() {
                return blocked(format!("{path} has not recovered from a storage failure"));
            }
        }
        self.site.control.remove(PAUSE)?;
        Ok(json!({ "paused": self.apply_pause_marker()?.is_some() }))
    }
}
