//! `erase` and `gc`, which work on a stopped store themselves and otherwise ask the service.

use std::io::{self, Write};

use serde_json::Value;

use super::{job, with_progress};
use crate::{
    config::Environment,
    control::{
        client,
        erase::Erase,
        protocol::{Op, Request},
    },
    error::bail,
    maintenance::{self, OnDamage, Outcome, Report, Sweep, require_store},
    random,
    store::Lease,
};

/// Who has the store.
enum Holder {
    ThisCommand(Lease),
    /// With its answer to `status`.
    Service(Value),
}

fn holder(environment: &Environment) -> io::Result<Holder> {
    let store = environment.store()?;
    require_store(&store)?;
    match Lease::take(&store) {
        Err(held) if held.kind() == io::ErrorKind::WouldBlock => {
            match client::result(
                &environment.control()?,
                &Request::new(random::name()?, Op::Status),
            ) {
                Ok(status) => Ok(Holder::Service(status)),
                Err(error) => bail!("{held} ({error})"),
            }
        }
        lease => lease.map(Holder::ThisCommand),
    }
}

fn ask_service(name: &str, environment: &Environment, request: &Request) -> io::Result<bool> {
    let control = environment.control()?;
    let (has_succeeded, report) =
        with_progress(name, |progress| client::run_job(&control, request, progress))?;
    match report.strip_prefix("error: ") {
        Some(error) => bail!("{}", error.trim_end()),
        None => write!(io::stdout(), "{report}").map(|()| has_succeeded),
    }
}

pub fn gc(environment: &Environment, ignore_damage: bool) -> io::Result<bool> {
    let Holder::ThisCommand(_lease) = holder(environment)? else {
        return ask_service(
            "gc",
            environment,
            &Request { ignore_damage, ..Request::new(random::name()?, Op::Gc) },
        );
    };
    let (files, on_damage) =
        (environment.files()?, if ignore_damage { OnDamage::Remove } else { OnDamage::Keep });
    job("gc", |progress| maintenance::gc(&files, Sweep::Stopped(on_damage), progress))
}

pub fn dry_run_erase(environment: &Environment, options: &Erase) -> io::Result<bool> {
    let (files, order) =
        (environment.files()?, options.order(environment.admission()?).map_err(io::Error::other)?);
    job("erase", |progress| Ok(maintenance::dry_run_erase(&files, &order, progress)?.1))
}

pub fn erase(environment: &Environment, options: Erase) -> io::Result<bool> {
    let store = environment.store()?;
    let backup =
        environment.backup_dir()?.map(std::path::absolute).transpose()?.map(|it| store.at(it));
    let carry = |outcome, progress: &_| {
        Ok(maintenance::carry(&environment.files()?, outcome, backup.as_ref(), progress))
    };
    match holder(environment)? {
        Holder::ThisCommand(_lease) => {
            let (key, order) = (
                environment.store_key()?,
                options.order(environment.admission()?).map_err(io::Error::other)?,
            );
            job("erase", |progress| {
                carry(maintenance::erase(&store, key, &order, progress)?, progress)
            })
        }
        Holder::Service(status) => {
            let request =
                Request { erase: Some(options), ..Request::new(random::name()?, Op::Erase) };
            let has_succeeded = ask_service("erase", environment, &request)?;
            // No request may name a path, so a backup that only this command knows of is left to it.
            if !has_succeeded
                || backup
                    .as_ref()
                    .is_none_or(|it| status["backupDir"] == it.root().display().to_string())
            {
                return Ok(has_succeeded);
            }
            job("erase", |progress| {
                carry(
                    Outcome::elsewhere(Report::default().saying("the service has finished".into())),
                    progress,
                )
            })
        }
    }
}
