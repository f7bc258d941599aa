//! The command line.

mod arguments;
mod output;
mod upkeep;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    config::Environment,
    control::{client, protocol::Request},
    demo,
    error::bail,
    logging::Logging,
    maintenance::{Conversion, Job, OnLoss, Site, require_store},
    random,
    server::Server,
    store::{
        Folder, Lease,
        cipher::StoreKey,
        durable,
        layout::{MANIFEST, ledger_path},
        ledger::ledger,
    },
    text::{printable, printable_json},
};
use arguments::{Arguments, Invocation};
use output::{run_job, run_query};

/// Runs the program with the process's arguments and environment.
pub fn run() -> ExitCode {
    let command = Arguments::parse().command;
    let environment = Environment::of_process();
    let outcome = match command {
        None => serve(&environment),
        // The demo has settings and signal handlers of its own.
        Some(Invocation::Demo { keep }) => demo::run(keep).map(|()| true),
        Some(command) => exit_on_signals().and_then(|()| execute(command, &environment)),
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {}", printable(&error.to_string()));
            ExitCode::FAILURE
        }
    }
}

fn serve(environment: &Environment) -> io::Result<bool> {
    let _logging = Logging::start(environment.log_filter()?, environment.log_format()?)?;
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
fn execute(command: Invocation, environment: &Environment) -> io::Result<bool> {
    for warning in environment.warnings() {
        let _ = writeln!(io::stderr(), "warning: {warning}");
    }
    let site = || Site::of(environment);
    let folder = |dir: PathBuf| io::Result::Ok(environment.store()?.at(std::path::absolute(dir)?));
    match command {
        Invocation::Demo { .. } => Ok(true),
        Invocation::Ctl { op, worker, worker_flag, id, json } => {
            let request = Request::new(id.map_or_else(random::name, Ok)?, op);
            ctl(environment, &Request { worker: worker.or(worker_flag), ..request }, json)
        }
        Invocation::Verify { dir, against } => verify(site()?, dir, against),
        Invocation::Restore { dir, drop_damaged } => {
            restore(&site()?, dir.map(folder).transpose()?, OnLoss::give_up_if(drop_damaged))
        }
        Invocation::Backup { dir, new } => {
            let dir = dir.map(folder).transpose()?;
            run_job("backup", &site()?, Job::Backup { dir, is_new: new })
        }
        Invocation::Gc { ignore_damage } => upkeep::gc(&site()?, ignore_damage),
        Invocation::Inspect { id, json } => {
            run_query("inspect", &site()?, json, |task| task.inspect(&id, environment.admission()?))
        }
        Invocation::Usage { json } => {
            run_query("usage", &site()?, json, |task| task.usage(environment.admission()?))
        }
        Invocation::Export { account, dir } => {
            run_job("export", &site()?, Job::Export { account, dir: folder(dir)? })
        }
        Invocation::Erase { options, dry_run } => {
            upkeep::erase(&site()?, options, environment.admission()?, dry_run)
        }
        Invocation::Ledger => print_ledger(&site()?).map(|()| true),
        Invocation::Keygen { path } => keygen(&path).map(|()| true),
        Invocation::Seal => {
            convert("seal", &site()?, |key| Ok(Conversion { from: None, to: Some(key) }))
        }
        Invocation::Unseal => {
            convert("unseal", &site()?, |key| Ok(Conversion { from: Some(key), to: None }))
        }
        Invocation::Rekey { new_key_file } => convert("rekey", &site()?, |key| {
            let to = Some(environment.key_in("NEW_KEY_FILE", &new_key_file)?);
            Ok(Conversion { from: Some(key), to })
        }),
    }
}

fn verify(mut site: Site, dir: Option<PathBuf>, mut against: Option<PathBuf>) -> io::Result<bool> {
    if let Some(dir) = dir {
        // A backup is checked against its own manifest, which shows whether a log was cut short.
        against = against.or(Some(dir.join(MANIFEST)).filter(|it| it.exists()));
        site.store = site.store.at(std::path::absolute(dir)?);
    }
    run_job("verify", &site, Job::Verify { against })
}

fn restore(site: &Site, dir: Option<Folder>, on_loss: OnLoss) -> io::Result<bool> {
    let store = &site.store;
    let overlaps =
        |backup: &&Folder| store.contains(backup.root()) || backup.contains(store.root());
    if let Some(backup) = dir.as_ref().or(site.backup.as_ref()).filter(overlaps) {
        bail!("{backup} and the store must be folders apart from each other");
    }
    let dir = site.backup_to_restore(dir, on_loss)?;
    let _lease = Lease::take(store)?;
    run_job("restore", site, Job::Restore { dir, on_loss })
}

/// `conversion` is given the key in `MANGROVE_STORE_KEY_FILE`.
fn convert(
    name: &str,
    site: &Site,
    conversion: impl FnOnce(StoreKey) -> io::Result<Conversion>,
) -> io::Result<bool> {
    let Some(key) = site.key.clone() else {
        bail!("set MANGROVE_STORE_KEY_FILE to the store's key; `keygen` makes a new one")
    };
    let conversion = conversion(key)?;
    let _lease = require_store(&site.store).and_then(|()| Lease::take(&site.store))?;
    run_job(name, site, Job::Convert(conversion))
}

fn print_ledger(site: &Site) -> io::Result<()> {
    for (number, erasure) in (1..).zip(site.read(|files| ledger(&files))?) {
        let Some(erasure) = erasure else {
            bail!("{} is missing or damaged; run `restore`", ledger_path(number))
        };
        writeln!(io::stdout(), "{}", printable_json(&erasure)?)?;
    }
    Ok(())
}

fn ctl(environment: &Environment, request: &Request, as_json: bool) -> io::Result<bool> {
    let control = environment.control()?;
    if !as_json {
        return client::print(&client::result(&control, request)?, 0, &mut io::stdout())
            .map(|()| true);
    }
    let reply = client::ask(&control, request)?;
    writeln!(io::stdout(), "{reply}").map(|()| reply["ok"] == true)
}

fn keygen(path: &Path) -> io::Result<()> {
    durable::create_secret(path, StoreKey::generate()?.as_bytes())?;
    let advice = "keep a copy apart from the store and its backups: a lost key is a lost store";
    writeln!(io::stdout(), "wrote {}; {advice}", printable(&path.display().to_string()))
}
