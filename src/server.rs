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
        Control, Socket,
        markers::{Marker, STOP},
    },
    error::{about, bail},
    http::{Api, Authenticator},
    limits::Capacity,
    maintenance::{Serving, Site},
    membership::Membership,
    metrics::Metrics,
    net::{Client, Listener},
    service::{Options, Service},
    store::{Files, Lease, Store, blocking, layout::ERASING, room::keep_spare_room, transaction},
};

/// With the listener's grace, these keep a shutdown under the ten seconds that Docker allows.
const LAST_WRITES: Duration = Duration::from_millis(1500);
const LAST_THREADS: Duration = Duration::from_millis(500);
/// Connections, and places past that bound, for scrapers.
const METRICS_CONNECTIONS: (usize, usize) = (4, 2);

/// A running service.
pub struct Server {
    runtime: Runtime,
    running: Running,
    pub address: SocketAddr,
    _lease: Lease,
}

struct Running {
    service: Arc<Service>,
    control: Arc<Control>,
    listeners: JoinSet<()>,
    stop: watch::Sender<bool>,
    signals: [Signal; 2],
}

impl Server {
    pub fn start(environment: &Environment) -> io::Result<Self> {
        let settings = environment.settings()?;
        let mut site = Site::of(environment)?;
        let capacity = Capacity::within(raise_descriptor_limit());
        let runtime = Builder::new_multi_thread()
            .max_blocking_threads(capacity.threads())
            .enable_all()
            .build()?;
        let entered = runtime.enter();
        let signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];

        // Every refusal comes before any data is written. The key is checked again under the
        // lease, since a conversion may have been running.
        let store = site.store.at("");
        let control_folder = site.control.at("");
        let is_erasing =
            store.stat(ERASING).map_err(|error| Lease::explain(&store, error))?.is_some();
        if !is_erasing {
            Files::open(store.at(""), site.key.clone())
                .map_err(|error| Lease::explain(&store, error))?;
        }
        let lease = Lease::take(&store)?;
        if is_erasing {
            transaction::finish(&store, ERASING)?;
            tracing::warn!(
                "finished an erasure that was interrupted; it may not have reached the backup yet"
            );
        }
        let files = Files::open(store.at(""), site.key.clone())?;
        if let Some(marker) = Marker::read(&control_folder, STOP)? {
            bail!("the mangrove was stopped on purpose; remove {} to start it", marker.path);
        }
        site.require_store_not_behind(&files)?;
        let bind = |name: &str, address: &str| {
            Listener::bind(address)
                .map_err(|error| about(format!("{name}: cannot listen on {address:?}"), error))
        };
        let listener = bind("MANGROVE_LISTEN", &settings.listen)?;
        let scraped = settings
            .metrics_listen
            .as_ref()
            .map(|it| bind("MANGROVE_METRICS_LISTEN", it))
            .transpose()?;
        files.prepare()?;
        keep_spare_room(&store);

        let metrics = Arc::new(Metrics::new());
        let stop = watch::Sender::new(false);
        let mut listeners = JoinSet::new();
        let service = assemble(files, &settings, capacity, &metrics);
        let serving = Serving { store: service.store.clone(), runtime: runtime.handle().clone() };
        site.serving = Some(serving);
        let has_backup = site.backup.is_some();
        let control = Control::new(site, service.clone(), stop.clone());
        control.apply_pause_marker()?;
        // The control holds the metrics, so they must not keep it alive in turn.
        let measured = Arc::downgrade(&control);
        metrics.measure_with(move |gauges| {
            measured.upgrade().iter().for_each(|it| it.measure(gauges))
        });
        match Socket::bind(&control_folder) {
            Ok(socket) => drop(listeners.spawn(socket.serve(control.clone()))),
            Err(error) => tracing::warn!(%error, "serving without a control socket"),
        }
        tokio::spawn(control.clone().watch_marker());
        tokio::spawn(control.clone().close_idle_tenants(settings.idle));
        tokio::spawn(control.clone().remove_old_uploads());
        if let Some(days) = settings.keep_days {
            tokio::spawn(control.clone().erase_daily(days));
        }
        if has_backup {
            tokio::spawn(control.clone().back_up_hourly());
        }

        let address = listener.address()?;
        let metrics_address = scraped.as_ref().map(Listener::address).transpose()?;
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            listen = %address,
            store = ?store.root(),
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
        let api = Arc::new(Api::new(
            Authenticator::new(&settings.token)?,
            service.clone(),
            capacity,
            metrics.clone(),
        ));
        listeners.spawn(listener.serve(
            api,
            (capacity.connections, capacity.overflow),
            stop.subscribe(),
        ));
        if let Some(scraped) = scraped {
            listeners.spawn(scraped.serve(metrics, METRICS_CONNECTIONS, stop.subscribe()));
        }
        drop(entered);
        Ok(Self {
            runtime,
            running: Running { service, control, listeners, stop, signals },
            address,
            _lease: lease,
        })
    }

    /// Serves until a signal or the `stop` operation.
    pub fn wait(&mut self) {
        let Running { signals: [terminate, interrupt], stop, .. } = &mut self.running;
        let mut stop = stop.subscribe();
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
        let Running { service, control, listeners, stop, .. } = self.running;
        tracing::info!("shutting down");
        stop.send_replace(true);
        self.runtime.block_on(async {
            listeners.join_all().await;
            let workers = blocking(move || {
                control.jobs.stop_all();
                io::Result::Ok(())
            });
            let _ = timeout(LAST_WRITES, async {
                tokio::join!(service.store.pause.drained(), workers)
            })
            .await;
        });
        self.runtime.shutdown_timeout(LAST_THREADS);
    }
}

pub fn assemble(
    files: Files,
    settings: &Settings,
    capacity: Capacity,
    metrics: &Arc<Metrics>,
) -> Arc<Service> {
    let proxy = Client::new(settings.proxy.clone(), settings.token.expose());
    let membership = Membership::new(proxy, capacity.questions, metrics.clone());
    let store = Store::new(files, settings.admission, capacity, metrics.clone());
    let Settings { max_blob_bytes, member_quota_bytes, search_bytes, .. } = *settings;
    let options = Options {
        max_blob_bytes,
        member_quota_bytes,
        search_bytes,
        secret: settings.token.expose(),
    };
    Arc::new(Service::new(store, membership, options, capacity))
}

/// Raises the soft limit to the hard one, as Go does, and answers with the limit in force.
fn raise_descriptor_limit() -> usize {
    let hard = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: hard, maximum: hard });
    getrlimit(Resource::Nofile)
        .current
        .and_then(|limit| limit.try_into().ok())
        .unwrap_or(usize::MAX)
}
