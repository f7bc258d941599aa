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
    control::{client, markers::record_backup, protocol::Request},
    demo,
    error::bail,
    logging::Logging,
    maintenance::{self, Against, Conversion, OnLoss, Progress, Report, require_store},
    random,
    server::Server,
    store::{
        Files, Lease,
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
    let backup_folder = |dir: Option<PathBuf>| match dir.or(environment.backup_dir()?) {
        Some(dir) => Ok(store.at(std::path::absolute(dir)?)),
        None => bail!("name the backup's folder, or set MANGROVE_BACKUP_DIR"),
    };
    match command {
        Invocation::Demo { .. } => Ok(true),
        Invocation::Ctl { op, worker, worker_flag, id, json } => {
            let id = id.map_or_else(random::name, Ok)?;
            ctl(
                environment,
                &Request { worker: worker.or(worker_flag), ..Request::new(id, op) },
                Audience::of_json_flag(json),
            )
        }
        Invocation::Verify { dir, against } => {
            let folder = dir
                .as_deref()
                .map(std::path::absolute)
                .transpose()?
                .map_or(store.at(""), |it| store.at(it));
            require_store(&folder)?;
            // A backup is checked against its own manifest, which shows whether a log was cut short.
            let own = dir.map(|it| it.join(MANIFEST)).filter(|it| it.exists());
            let against = against.or(own).map(|path| Against::read(&store, &path)).transpose()?;
            let files = Files::open(folder, environment.store_key()?)?;
            job("verify", |progress| maintenance::verify(&files, against.as_ref(), progress))
        }
        Invocation::Restore { dir, drop_damaged } => {
            let (backup, key) = (backup_folder(dir)?, environment.store_key()?);
            require_store(&backup)?;
            if store.contains(backup.root()) || backup.contains(store.root()) {
                bail!(
                    "{} and the store must be folders apart from each other",
                    backup.root().display()
                );
            }
            let (_lease, on_loss) =
                (Lease::take(&store)?, if drop_damaged { OnLoss::Drop } else { OnLoss::Keep });
            job("restore", |progress| maintenance::restore(&store, &backup, key, on_loss, progress))
        }
        Invocation::Backup { dir } => {
            let copy = backup_folder(dir)?;
            let control = environment.control()?;
            // It can do without the key, but a wrong one must not pass for none.
            let source = match environment.store_key()? {
                None => Files::unchecked(store, None),
                key => Files::open(store, key)?,
            };
            job("backup", |progress| {
                maintenance::backup(&source, &copy, progress)
                    .inspect(|report| record_backup(&control, report))
            })
        }
        Invocation::Gc { ignore_damage } => upkeep::gc(environment, ignore_damage),
        Invocation::Inspect { id, json } => {
            let (files, asked) = (environment.files()?, (&*id, environment.admission()?));
            let found = with_progress("inspect", |it| maintenance::inspect(&files, asked, it))?;
            Audience::of_json_flag(json).show(&found)
        }
        Invocation::Export { account, dir } => {
            let (files, out) = (environment.files()?, store.at(std::path::absolute(dir)?));
            job("export", |progress| maintenance::export(&files, (&account, &out), progress))
        }
        Invocation::Erase { options, dry_run: true } => {
            upkeep::dry_run_erase(environment, &options)
        }
        Invocation::Erase { options, dry_run: false } => upkeep::erase(environment, options),
        Invocation::Ledger => {
            require_store(&store)?;
            for (number, erasure) in ledger(&environment.files()?)? {
                let Some(erasure) = erasure else {
                    bail!("{} is missing or damaged; run `restore`", ledger_path(number))
                };
                writeln!(io::stdout(), "{}", printable_json(&erasure)?)?;
            }
            Ok(true)
        }
        Invocation::Usage { json } => {
            let (files, admission) = (environment.files()?, environment.admission()?);
            let usage =
                with_progress("usage", |progress| maintenance::usage(&files, admission, progress))?;
            Audience::of_json_flag(json).show(&usage)
        }
        Invocation::Keygen { path } => keygen(&path).map(|()| true),
        Invocation::Seal => convert("seal", None, key()?),
        Invocation::Unseal => convert("unseal", key()?, None),
        Invocation::Rekey { new_key_file } => {
            convert("rekey", key()?, Some(environment.key_in("NEW_KEY_FILE", &new_key_file)?))
        }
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

/// Runs maintenance, and prints its report.
fn job(name: &str, work: impl FnOnce(&Progress) -> io::Result<Report>) -> io::Result<bool> {
    let report = with_progress(name, work)?;
    write!(io::stdout(), "{report}")?;
    Ok(report.faults() == 0)
}

/// `erase` and `gc` also show their progress in a log.
fn with_progress<T>(name: &str, work: impl FnOnce(&Progress) -> T) -> T {
    let (progress, (finished, ticks)) = (&Progress::default(), mpsc::channel::<()>());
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
