//! An erasure and `MANGROVE_BACKUP_DIR`. It succeeds only if the text is then on neither side.

use std::{collections::BTreeSet, io};

use itertools::Itertools;

use super::{Order, leftovers, plan::ErasurePlan, plan_only};
use crate::{
    error::bail,
    maintenance::{
        OnLoss, Progress, Report, Site,
        backup::{Scope, back_up},
        backup_dir::require_same_format,
        sides::{Side, Sides, no_backup},
    },
    store::{Files, files::Format, layout::tenant_of, ledger::ledger},
};

fn open_backup(site: &Site, files: &Files) -> io::Result<Option<Files>> {
    let Some(dir) = site.present_backup()? else { return Ok(None) };
    require_same_format(&dir, &Format::of(files.key.as_ref()))?;
    Ok(Some(Files::unchecked(dir, files.key.clone())))
}

/// The backup, if it may have versions of its own or lines that would be given up. One that cannot
/// be read must not keep the text in the store, and [`carry`] reports it.
pub fn side_to_read(site: &Site, files: &Files, order: &Order, progress: &Progress) -> Files {
    let is_ahead = |copy: &Files| Sides::new(files, copy, progress)?.backups_lead();
    let is_needed = |copy: &Files| {
        is_ahead(copy).is_ok_and(|lead| lead.is_some() || order.on_loss == OnLoss::GiveUp)
    };
    open_backup(site, files).ok().flatten().filter(is_needed).unwrap_or_else(|| no_backup(files))
}

/// No request may name a path, so the service cannot take in versions from a backup that it does not know.
pub fn check_backup(
    site: &Site,
    files: &Files,
    order: &Order,
    progress: &Progress,
) -> io::Result<Report> {
    let other_side = side_to_read(site, files, order, progress);
    let sides = Sides::new(files, &other_side, progress)?;
    if other_side.folder.stat("")?.is_some()
        && plan_only(sides, order, &Report::default())?.takes_from_backup_only
    {
        bail!(
            "nothing was erased: only the backup has some of it, and the running service does not know \
             that backup; stop the service and run this again"
        );
    }
    Ok(Report::default())
}

/// After [`check_backup`] and the service's erasure. The stubs show what to look for in the backup.
pub fn carry_after_service(
    site: &Site,
    files: &Files,
    order: &Order,
    progress: &Progress,
) -> io::Result<Report> {
    let (nothing, order) = (no_backup(files), Order { on_loss: OnLoss::Keep, ..order.clone() });
    let mut plan = plan_only(Sides::new(files, &nothing, progress)?, &order, &Report::default())?;
    plan.erasure = ledger(files)?.pop().flatten().unwrap_or_default();
    Ok(carry(
        site,
        files,
        (&order, &plan),
        Report::default().saying("the service has finished".into()),
        progress,
    ))
}

/// Takes the store's erasures to its backup. The report has a fault unless the backup then has them all.
pub fn carry(
    site: &Site,
    files: &Files,
    erased: (&Order, &ErasurePlan),
    mut report: Report,
    progress: &Progress,
) -> Report {
    let name = site.backup.as_ref().map(|it| it.root().display().to_string()).unwrap_or_default();
    let carried = open_backup(site, files)
        .and_then(|copy| copy.map(|it| carry_to(files, &it, erased, progress)).transpose());
    match carried {
        Ok(Some(())) => report.summary += &format!("; the backup in {name} has every erasure"),
        Ok(None) if erased.1.has_work() => report.summary += ". Now back up",
        Ok(None) => {}
        Err(error) => {
            report.summary += "; the backup was not reached";
            report.fault(
                &name,
                0,
                format!("still has what was erased: {error}; mend that, and erase again"),
            );
        }
    }
    report
}

fn carry_to(
    files: &Files,
    copy: &Files,
    (order, plan): (&Order, &ErasurePlan),
    progress: &Progress,
) -> io::Result<()> {
    let mut sides = Sides::new(files, copy, progress)?;
    let lacking = sides.ledgers.lacking(Side::Backup).cloned().collect_vec();
    let mut tenants: BTreeSet<_> =
        lacking.iter().flat_map(|it| &it.logs).map(|it| tenant_of(&it.path).to_owned()).collect();
    tenants.extend(plan.tenants.iter().cloned());
    if tenants.is_empty() && lacking.is_empty() {
        return Ok(());
    }
    // An erasure that was planned without the backup knew nothing of the backup's own lines.
    let earlier = lacking.iter().filter(|it| !plan.erasure.is_same_as(it)).collect_vec();
    let lead = sides.backups_lead()?;
    let is_partial = lead.is_none() && earlier.iter().all(|it| it.files == 0);
    let scope = Scope {
        tenants: is_partial.then_some(tenants),
        erased_files: plan.file_paths(files).collect(),
        on_loss: order.on_loss,
    };
    let (report, is_complete) = back_up(files, &copy.folder, &scope, progress)?;
    let strays = Report::default();
    let leftovers = leftovers::find(copy, plan, &strays)?;
    copy.folder.remove_all(leftovers.iter().map(|it| &*it.path))?;
    match lead {
        _ if !is_complete => bail!("{}", report.first_faults()),
        _ if strays.faults() > 0 => bail!("{}", strays.first_faults()),
        Some(lead) if !earlier.is_empty() => bail!(
            "it has more than the store ({lead}), and that may be a version of what was erased before; \
             run `restore`, and erase any that comes back"
        ),
        _ => Ok(()),
    }
}
