//! The command line.

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use clap::{Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    config::{self, Environment},
    control::{
        client,
        markers::record_backup,
        protocol::{Op, Request, SCHEMA, Worker},
    },
    demo,
    error::bail,
    logging::Logging,
    maintenance::{
        self, Conversion, Manifest, OnDamage, Progress, Report, Sweep, printable, require_store,
    },
    random,
    server::Server,
    store::{Lease, cipher::StoreKey, durable},
};

/// Shared, signed memory for AI agents that otherwise stay isolated. With no command, it serves.
#[derive(Parser)]
#[command(version, after_help = config::help())]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Play a short story against a temporary mangrove on loopback
    Demo {
        /// Stay up afterwards, and print curl lines to try
        #[arg(long)]
        keep: bool,
    },
    /// Send one operation to the running service's control socket
    Ctl {
        op: Op,
        /// For the worker operations
        worker: Option<Worker>,
        /// The same, as a flag
        #[arg(long = "worker", value_name = "WORKER", conflicts_with = "worker")]
        worker_flag: Option<Worker>,
        /// Repeating an id gets the first reply again and does nothing [default: a new one]
        #[arg(long)]
        id: Option<String>,
        /// Print the whole reply as JSON
        #[arg(long)]
        json: bool,
    },
    /// Check every signature, key and blob; safe beside a running service
    Verify {
        /// Also prove that each log has only grown since this backup manifest
        #[arg(long, value_name = "MANIFEST")]
        against: Option<PathBuf>,
    },
    /// Copy the store, or what is new in it, to a folder; safe beside a running service
    Backup { dir: PathBuf },
    /// Remove temporary files and old uploads that no post names; the service must be stopped
    Gc {
        /// Go on although a damaged line may name an upload
        #[arg(long)]
        ignore_damage: bool,
    },
    /// Write a new store key; never overwrites
    Keygen { path: PathBuf },
    /// Encrypt a plain store with MANGROVE_STORE_KEY_FILE; the service must be stopped
    Seal,
    /// Decrypt a sealed store; the service must be stopped
    Unseal,
    /// Encrypt a sealed store with another key; the service must be stopped
    Rekey { new_key_file: PathBuf },
}

/// Runs the program with the process's arguments and environment.
pub fn run() -> ExitCode {
    let (command, environment) = (Arguments::parse().command, Environment::of_process());
    match command.map_or_else(|| serve(&environment), |command| execute(command, &environment)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {}", printable(&error.to_string()));
            ExitCode::FAILURE
        }
    }
}

fn serve(environment: &Environment) -> io::Result<bool> {
    let _logging = Logging::start(environment)?;
    environment.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    match Server::start(environment) {
        Ok(mut server) => {
            server.wait();
            server.shut_down();
            Ok(true)
        }
        Err(error) if tracing::enabled!(tracing::Level::ERROR) => {
            tracing::error!("refusing to start: {}", printable(&error.to_string()));
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

/// As the first process of a container, a program gets no signal that it has no handler for.
/// Every command can be killed at any moment, so this one simply exits.
fn exit_on_signals() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signals = runtime.block_on(async { signal(kind) })?;
        runtime.spawn(async move {
            signals.recv().await;
            std::process::exit(128 + kind.as_raw_value());
        });
    }
    std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(())
}

/// `false` means that it ran, and found something wrong.
fn execute(command: Command, environment: &Environment) -> io::Result<bool> {
    // The demo has settings and signal handlers of its own.
    if let Command::Demo { keep } = command {
        return demo::run(keep).map(|()| true);
    }
    exit_on_signals()?;
    for warning in environment.warnings() {
        let _ = writeln!(io::stderr(), "warning: {warning}");
    }
    let store = environment.store()?;
    let lease = || require_store(&store).and_then(|()| Lease::take(&store));
    let key = || match environment.store_key()? {
        Some(key) => Ok(Some(key)),
        None => bail!("set MANGROVE_STORE_KEY_FILE to the store's key; `keygen` makes a new one"),
    };
    let convert = |name, from, to| {
        let _lease = lease()?;
        job(name, |progress| maintenance::convert(&store, Conversion { from, to }, progress))
    };
    match command {
        Command::Demo { .. } => Ok(true),
        Command::Ctl { op, worker, worker_flag, id, json } => {
            let id = id.map_or_else(random::name, Ok)?;
            ctl(
                environment,
                &Request { schema: SCHEMA, id, op, worker: worker.or(worker_flag) },
                json,
            )
        }
        Command::Verify { against } => {
            require_store(&store)?;
            let (files, manifest) =
                (environment.files()?, against.as_deref().map(Manifest::read).transpose()?);
            job("verify", |progress| maintenance::verify(&files, manifest.as_ref(), progress))
        }
        Command::Backup { dir } => {
            let copy = store.at(std::path::absolute(dir)?);
            let control = environment.control()?;
            job("backup", |progress| {
                maintenance::backup(&store, &copy, progress)
                    .inspect(|report| record_backup(&control, report))
            })
        }
        Command::Gc { ignore_damage } => {
            let (_lease, files) = (lease()?, environment.files()?);
            let on_damage = if ignore_damage { OnDamage::Remove } else { OnDamage::Keep };
            job("gc", |progress| maintenance::gc(&files, Sweep::Stopped(on_damage), progress))
        }
        Command::Keygen { path } => keygen(&path).map(|()| true),
        Command::Seal => convert("seal", None, key()?),
        Command::Unseal => convert("unseal", key()?, None),
        Command::Rekey { new_key_file } => {
            convert("rekey", key()?, Some(environment.key_in("NEW_KEY_FILE", &new_key_file)?))
        }
    }
}

fn ctl(environment: &Environment, request: &Request, as_json: bool) -> io::Result<bool> {
    let reply = client::ask(&environment.control()?, request)?;
    let (is_ok, error) =
        (reply["ok"] == true, |field: &str| reply["error"][field].as_str().unwrap_or("?"));
    if as_json {
        writeln!(io::stdout(), "{reply}")?;
    } else if is_ok {
        client::print(&reply["result"], 0, &mut io::stdout())?;
    } else {
        bail!("{}: {}", error("code"), error("message"));
    }
    Ok(is_ok)
}

fn keygen(path: &Path) -> io::Result<()> {
    durable::create_secret(path, StoreKey::generate()?.as_bytes())?;
    let advice = "keep a copy apart from the store and its backups: a lost key is a lost store";
    writeln!(io::stdout(), "wrote {}; {advice}", printable(&path.display().to_string()))
}

/// Runs maintenance, with its progress on a terminal, and prints its report.
fn job(name: &str, work: impl FnOnce(&Progress) -> io::Result<Report>) -> io::Result<bool> {
    let (progress, (finished, ticks)) = (&Progress::default(), mpsc::channel::<()>());
    let report = std::thread::scope(|scope| {
        if io::stderr().is_terminal() {
            scope.spawn(move || {
                while write!(io::stderr(), "\r{name}: {}%", progress.percent()).is_ok()
                    && ticks.recv_timeout(Duration::from_millis(100))
                        == Err(RecvTimeoutError::Timeout)
                {}
                let _ = write!(io::stderr(), "\r\x1b[K");
            });
        }
        let _finished = finished;
        work(progress)
    })?;
    write!(io::stdout(), "{report}")?;
    Ok(report.faults() == 0)
}
