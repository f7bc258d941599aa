//! `erase` and `gc`, which work on a stopped store themselves and otherwise ask the service.

use std::io::{self, Write};

use serde_json::Value;

use super::output::{run_job, with_progress};
use crate::{
    control::{
        client,
        erase::Erase,
        protocol::{Op, Request},
    },
    error::bail,
    maintenance::{Job, Site, Sweep, require_store},
    random,
    reduce::Admission,
    store::Lease,
};

/// Who has the store.
enum Holder {
    ThisCommand(Lease),
    /// With its answer to `status`.
    Service(Value),
}

fn holder(site: &Site) -> io::Result<Holder> {
    require_store(&site.store)?;
    match Lease::take(&site.store) {
        Err(held) if held.kind() == io::ErrorKind::WouldBlock => {
            match client::result(&site.control, &Request::new(random::name()?, Op::Status)) {
                Ok(status) => Ok(Holder::Service(status)),
                Err(error) => bail!("{held} ({error})"),
            }
        }
        lease => lease.map(Holder::ThisCommand),
    }
}

fn ask_service(name: &str, site: &Site, request: &Request) -> io::Result<bool> {
    let (has_succeeded, report) =
        with_progress(name, |progress| client::run_job(&site.control, request, progress))?;
    match report.strip_prefix("error: ") {
        Some(error) => bail!("{}", error.trim_end()),
        None => write!(io::stdout(), "{report}").map(|()| has_succeeded),
    }
}

pub fn gc(site: &Site, ignore_damage: bool) -> io::Result<bool> {
    match holder(site)? {
        Holder::ThisCommand(_lease) => run_job("gc", site, Job::Gc(Sweep::ordered(ignore_damage))),
        Holder::Service(_) => {
            let request = Request::new(random::name()?, Op::Gc);
            ask_service("gc", site, &Request { ignore_damage, ..request })
        }
    }
}

pub fn erase(
    site: &Site,
    options: Erase,
    admission: Admission,
    is_dry_run: bool,
) -> io::Result<bool> {
    let order = options.order(admission).map_err(io::Error::other)?;
    if is_dry_run {
        return run_job("erase", site, Job::DryRunErase(order));
    }
    let status = match holder(site)? {
        Holder::ThisCommand(_lease) => return run_job("erase", site, Job::Erase(order)),
        Holder::Service(status) => status,
    };
    let request = Request { erase: Some(options), ..Request::new(random::name()?, Op::Erase) };
    if site.backup.as_ref().is_none_or(|it| status["backupDir"] == it.to_string()) {
        return ask_service("erase", site, &request);
    }
    // No request may name a path, so a backup that only this command knows of is left to it.
    with_progress("erase", |progress| site.run(Job::CheckBackupBefore(order.clone()), progress))?;
    Ok(ask_service("erase", site, &request)? && run_job("erase", site, Job::CarryErasures(order))?)
}
