//! The command line.

mod arguments;
mod upkeep;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use clap::Parser;
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    config::Environment,
    control::{client, protocol::Request},
    demo,
    error::bail,
    logging::Logging,
    maintenance::{Conversion, Job, OnLoss, Progress, Site, Task, require_store},
    random,
    server::Server,
    store::{
        Lease,
        cipher::StoreKey,
        durable,
        layout::{MANIFEST, ledger_path},
        ledger::ledger,
    },
    text::{printable, printable_json},
};
use arguments::{Arguments, Invocation};

/// How often a job whose output is not a terminal says how far it has got.
const QUIET_PROGRESS: Duration = Duration::from_secs(2);

/// Runs the program with the process's arguments and environment.
pub fn run() -> ExitCode {
    let command = Arguments::parse().command;
    let environment = Environment::of_process();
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
    // The demo has settings and signal handlers of its own.
    if let Invocation::Demo { keep } = command {
        return demo::run(if keep {
            demo::Afterwards::KeepServing
        } else {
            demo::Afterwards::Stop
        })
        .map(|()| true);
    }
    exit_on_signals()?;
    for warning in environment.warnings() {
        let _ = writeln!(io::stderr(), "warning: {warning}");
    }
    let folder = |dir: PathBuf| io::Result::Ok(environment.store()?.at(std::path::absolute(dir)?));
    let site = || Site::of(environment);
    let convert = |name, conversion: &dyn Fn(StoreKey) -> io::Result<Conversion>| {
        let site = site()?;
        let Some(key) = site.key.clone() else {
            bail!("set MANGROVE_STORE_KEY_FILE to the store's key; `keygen` makes a new one")
        };
        let conversion = conversion(key)?;
        let _lease = require_store(&site.store).and_then(|()| Lease::take(&site.store))?;
        run_job(name, &site, Job::Convert(conversion))
    };
    match command {
        Invocation::Demo { .. } => Ok(true),
        Invocation::Ctl { op, worker, worker_flag, id, json } => {
            let id = id.map_or_else(random::name, Ok)?;
            let request = Request { worker: worker.or(worker_flag), ..Request::new(id, op) };
            ctl(environment, &request, Audience::of_json_flag(json))
        }
        Invocation::Verify { dir, against } => {
            // A backup is checked against its own manifest, which shows whether a log was cut short.
            let own = dir.as_ref().map(|it| it.join(MANIFEST)).filter(|it| it.exists());
            let site = Site { store: dir.map_or_else(|| environment.store(), folder)?, ..site()? };
            run_job("verify", &site, Job::Verify { against: against.or(own) })
        }
        Invocation::Restore { dir, drop_damaged } => {
            let site = site()?;
            let dir = dir.map(folder).transpose()?;
            let store = &site.store;
            let backup = dir.as_ref().or(site.backup.as_ref());
            if let Some(backup) =
                backup.filter(|it| store.contains(it.root()) || it.contains(store.root()))
            {
                bail!("{backup} and the store must be folders apart from each other");
            }
            let on_loss = if drop_damaged { OnLoss::GiveUp } else { OnLoss::Keep };
            let dir = site.backup_to_restore(dir, on_loss)?;
            let _lease = Lease::take(store)?;
            run_job("restore", &site, Job::Restore { dir, on_loss })
        }
        Invocation::Backup { dir, new } => {
            let dir = dir.map(folder).transpose()?;
            run_job("backup", &site()?, Job::Backup { dir, is_new: new })
        }
        Invocation::Gc { ignore_damage } => upkeep::gc(&site()?, ignore_damage),
        Invocation::Inspect { id, json } => {
            let site = site()?;
            let admission = environment.admission()?;
            let inspect = |progress: &_| {
                site.read(|it| Task::new(&site, it, progress).inspect(&id, admission))
            };
            Audience::of_json_flag(json).show(&with_progress("inspect", inspect)?)
        }
        Invocation::Export { account, dir } => {
            run_job("export", &site()?, Job::Export { account, dir: folder(dir)? })
        }
        Invocation::Erase { options, dry_run } => {
            let order = options.order(environment.admission()?).map_err(io::Error::other)?;
            match dry_run {
                true => run_job("erase", &site()?, Job::DryRunErase(order)),
                false => upkeep::erase(&site()?, options, order),
            }
        }
        Invocation::Ledger => {
            for (number, erasure) in (1..).zip(site()?.read(|files| ledger(&files))?) {
                let Some(erasure) = erasure else {
                    bail!("{} is missing or damaged; run `restore`", ledger_path(number))
                };
                writeln!(io::stdout(), "{}", printable_json(&erasure)?)?;
            }
            Ok(true)
        }
        Invocation::Usage { json } => {
            let site = site()?;
            let admission = environment.admission()?;
            let usage =
                |progress: &_| site.read(|it| Task::new(&site, it, progress).usage(admission));
            Audience::of_json_flag(json).show(&with_progress("usage", usage)?)
        }
        Invocation::Keygen { path } => keygen(&path).map(|()| true),
        Invocation::Seal => convert("seal", &|key| Ok(Conversion { from: None, to: Some(key) })),
        Invocation::Unseal => {
            convert("unseal", &|key| Ok(Conversion { from: Some(key), to: None }))
        }
        Invocation::Rekey { new_key_file } => convert("rekey", &|key| {
            let to = Some(environment.key_in("NEW_KEY_FILE", &new_key_file)?);
            Ok(Conversion { from: Some(key), to })
        }),
    }
}

fn ctl(environment: &Environment, request: &Request, audience: Audience) -> io::Result<bool> {
    let control = environment.control()?;
    if audience == Audience::Person {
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

/// Runs a job, and prints its report.
fn run_job(name: &str, site: &Site, job: Job) -> io::Result<bool> {
    let report = with_progress(name, |progress| site.run(job, progress))?;
    write!(io::stdout(), "{report}")?;
    Ok(report.faults() == 0)
}

/// `erase` and `gc` also show their progress in a log.
fn with_progress<T>(name: &str, work: impl FnOnce(&Progress) -> T) -> T {
    let progress = &Progress::default();
    let (finished, ticks) = mpsc::channel::<()>();
    let goes_on = move |pause| ticks.recv_timeout(pause) == Err(RecvTimeoutError::Timeout);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let say =
                |start, end| write!(io::stderr(), "{start}{name}: {}%{end}", progress.percent());
            if io::stderr().is_terminal() {
                while say("\r", "\x1b[K").is_ok() && goes_on(Duration::from_millis(100)) {}
                let _ = write!(io::stderr(), "\r\x1b[K");
            } else if ["erase", "gc"].contains(&name) {
                while goes_on(QUIET_PROGRESS) && say("", "\n").is_ok() {}
            }
        });
        let _finished = finished;
        work(progress)
    })
}

/// Who reads a command's output.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    Person,
    Program,
}

impl Audience {
    fn of_json_flag(json: bool) -> Self {
        if json { Self::Program } else { Self::Person }
    }

    fn show(self, answer: &(impl Display + Serialize)) -> io::Result<bool> {
        match self {
            Self::Person => write!(io::stdout(), "{answer}")?,
            Self::Program => writeln!(io::stdout(), "{}", printable_json(answer)?)?,
        }
        Ok(true)
    }
}
