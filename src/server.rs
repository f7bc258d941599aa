//! Boot and shutdown.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
    task::JoinSet,
    time::timeout,
};

use crate::{
    config::{Environment, Settings},
    control::{
        Control,
        markers::{Marker, STOP},
    },
    error::{about, bail},
    http::{Api, Authenticator},
    limits::Capacity,
    maintenance::Site,
    metrics::Metrics,
    net::Listener,
    service::Service,
    store::{Files, Lease, layout::ERASING, room::keep_spare_room, transaction},
};

/// With the listener's grace, these keep a shutdown under the ten seconds that Docker allows.
const LAST_WRITES: Duration = Duration::from_millis(1500);
const LAST_THREADS: Duration = Duration::from_millis(500);
/// Connections, and places past that bound, for scrapers.
const METRICS_CONNECTIONS: (usize, usize) = (4, 2);

/// A running service.
pub struct Server {
    runtime: Runtime,
    service: Arc<Service>,
    control: Arc<Control>,
    listeners: JoinSet<()>,
    stop: watch::Sender<bool>,
    signals: [Signal; 2],
    pub address: SocketAddr,
    _lease: Lease,
}

impl Server {
    pub fn start(environment: &Environment) -> io::Result<Self> {
        let settings = environment.settings()?;
        let site = Site::of(environment)?;
        let capacity = Capacity::within(raise_descriptor_limit());
        let runtime = Builder::new_multi_thread()
            .max_blocking_threads(capacity.threads())
            .enable_all()
            .build()?;
        let entered = runtime.enter();
        let signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];

        // Every refusal comes before any data is written.
        let (files, lease) = take_store(&site)?;
        let bind = |name: &str, address: &str| {
            Listener::bind(address)
                .map_err(|error| about(format!("{name}: cannot listen on {address:?}"), error))
        };
        let listener = bind("MANGROVE_LISTEN", &settings.listen)?;
        let scraped = settings.metrics_listen.as_ref();
        let scraped = scraped.map(|it| bind("MANGROVE_METRICS_LISTEN", it)).transpose()?;
        files.prepare()?;
        keep_spare_room(&site.store);

        let stop = watch::Sender::new(false);
        let mut listeners = JoinSet::new();
        let service = Service::new(files, &settings, capacity, &Arc::new(Metrics::new()));
        let control =
            Control::start(site, &settings, service.clone(), stop.clone(), &mut listeners)?;
        let address = listener.address()?;
        let metrics_address = scraped.as_ref().map(Listener::address).transpose()?;
        log_settings(&settings, &service, capacity, address, metrics_address);

        let api = Api::new(Authenticator::new(&settings.token)?, service.clone(), capacity);
        let connections = (capacity.connections, capacity.overflow);
        listeners.spawn(listener.serve(Arc::new(api), connections, stop.subscribe()));
        if let Some(scraped) = scraped {
            let metrics = Arc::new(control.clone());
            listeners.spawn(scraped.serve(metrics, METRICS_CONNECTIONS, stop.subscribe()));
        }
        drop(entered);
        Ok(Self { runtime, service, control, listeners, stop, signals, address, _lease: lease })
    }

    /// Serves until a signal or the `stop` operation.
    pub fn wait(&mut self) {
        let [terminate, interrupt] = &mut self.signals;
        let mut stop = self.stop.subscribe();
        self.runtime.block_on(async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
                _ = stop.wait_for(|stop| *stop) => {}
            }
        });
    }

    /// Finishes the writes in flight.
    pub fn shut_down(self) {
        let Self { runtime, service, control, listeners, stop, _lease, .. } = self;
        tracing::info!("shutting down");
        stop.send_replace(true);
        runtime.block_on(async {
            listeners.join_all().await;
            let jobs = tokio::task::spawn_blocking(move || control.jobs.stop_all());
            let writes = service.store.pause.drained();
            let _ = timeout(LAST_WRITES, async { tokio::join!(writes, jobs) }).await;
        });
        runtime.shutdown_timeout(LAST_THREADS);
    }
}

/// Takes the lease and opens the store, unless there is a reason not to serve it.
fn take_store(site: &Site) -> io::Result<(Files, Lease)> {
    let store = &site.store;
    let open = || Files::open(store.at(""), site.key.clone());
    let explain = |error| Lease::explain(store, error);
    let is_erasing = store.stat(ERASING).map_err(explain)?.is_some();
    if !is_erasing {
        // Taking the lease makes files, so a wrong key is refused first.
        open().map_err(explain)?;
    }
    let lease = Lease::take(store)?;
    if is_erasing {
        transaction::finish(store, ERASING)?;
        tracing::warn!(
            "finished an erasure that was interrupted; it may not have reached the backup yet"
        );
    }
    // The key is checked again under the lease, since a conversion may have been running.
    let files = open()?;
    if let Some(marker) = Marker::read(&site.control, STOP)? {
        bail!("the mangrove was stopped on purpose; remove {} to start it", marker.path);
    }
    site.require_store_not_behind(&files)?;
    Ok((files, lease))
}

fn log_settings(
    settings: &Settings,
    service: &Service,
    capacity: Capacity,
    address: SocketAddr,
    metrics_address: Option<SocketAddr>,
) {
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        listen = %address,
        store = ?service.store.files.folder.root(),
        sealed = service.store.files.key.is_some(),
        proxy = %settings.proxy,
        admission = ?settings.admission,
        max_blob_bytes = settings.max_blob_bytes,
        member_quota_bytes = settings.member_quota_bytes,
        keep_days = settings.keep_days,
        search_bytes = settings.search_bytes,
        max_connections = capacity.connections,
        metrics = metrics_address.map(tracing::field::display),
        "serving"
    );
}

/// Raises the soft limit to the hard one, as Go does, and returns the limit in force.
fn raise_descriptor_limit() -> usize {
    let hard = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: hard, maximum: hard });
    getrlimit(Resource::Nofile)
        .current
        .and_then(|limit| limit.try_into().ok())
        .unwrap_or(usize::MAX)
}
