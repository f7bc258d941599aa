//! `usage`: who takes the room, and how much could be freed. It only reads, so it is safe beside
//! a running service.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    fmt, io,
};

use serde::Serialize;

use super::{
    OnObstacle, Order, Progress, Target, dry_run_erase,
    fold::{TenantLogs, by_tenant},
    gc::collectable_bytes,
    require_store,
    snapshot::Snapshot,
};
use crate::{
    clock,
    identity::{Address, Digest},
    reduce::Admission,
    store::{Files, ledger::Erased, listing::Listing},
    text::printable,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// A file that several name is stored once, so the rows can add up to more.
    store_bytes: u64,
    disk_free_bytes: u64,
    /// If the date were now.
    erase_revoked_would_free_bytes: u64,
    erase_replaced_would_free_bytes: u64,
    gc_would_free_bytes: u64,
    tenants: Vec<TenantUsage>,
}

#[derive(Serialize)]
struct TenantUsage {
    #[serde(flatten)]
    total: Row,
    subscriptions: Vec<Row>,
    /// A member's bytes are what the quota counts.
    members: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    id: String,
    bytes: u64,
    posts: u64,
}

pub fn usage(files: &Files, admission: Admission, progress: &Progress) -> io::Result<Usage> {
    require_store(&files.folder)?;
    let ((logs, _), listing) = (Snapshot::of_every_log(files)?, Listing::of(&files.folder)?);
    progress.expect(logs.iter().map(Snapshot::len).sum());
    let erased = Erased::read(files)?;
    let tenants = by_tenant(&logs).map(|tenant| measure(files, tenant, &erased, progress));
    let mut tenants = tenants.collect::<io::Result<Vec<_>>>()?;
    tenants.sort_by_key(|tenant| Reverse(tenant.total.bytes));
    let would_free = |target| {
        let order =
            Order { target, reason: String::new(), on_obstacle: OnObstacle::Refuse, admission };
        dry_run_erase(files, &order, progress).map(|(freed, _)| freed)
    };
    Ok(Usage {
        store_bytes: listing.bytes(),
        disk_free_bytes: files.folder.space()?.free,
        erase_revoked_would_free_bytes: would_free(Target::RevokedBefore(clock::now()))?,
        erase_replaced_would_free_bytes: would_free(Target::ReplacedBefore(clock::now()))?,
        gc_would_free_bytes: collectable_bytes(files, &listing, progress)?,
        tenants,
    })
}

fn measure(
    files: &Files,
    tenant: TenantLogs,
    erased: &Erased,
    progress: &Progress,
) -> io::Result<TenantUsage> {
    let row = |id: &str, bytes| Row { id: id.to_owned(), bytes, posts: 0 };
    let mut total = row(tenant.id, tenant.logs.iter().map(Snapshot::len).sum());
    let logs = tenant.logs.iter().map(|it| (it.subscription(), row(it.subscription(), it.len())));
    let (mut subscriptions, mut members) = (logs.collect::<BTreeMap<_, _>>(), HashMap::new());
    // By subscription, and under `None` for the tenant.
    let mut counted_files = HashSet::new();
    let folded =
        tenant.fold((files, progress), (Admission::Hold, erased), |log, line, activity| {
            let post = activity.object().filter(|_| {
                activity.is_version() && !erased.is_stub(&log.path, line.number, activity)
            });
            let file = post.and_then(|it| Digest::parse(&it.blob).zip(u64::try_from(it.size).ok()));
            let subscription = subscriptions.get_mut(log.subscription());
            for (scope, row) in [(Some(log.subscription()), subscription), (None, Some(&mut total))]
            {
                let Some(row) = row else { continue };
                row.posts += u64::from(post.is_some());
                if let Some((_, size)) =
                    file.filter(|(digest, _)| counted_files.insert((scope, *digest)))
                {
                    row.bytes = row.bytes.saturating_add(size);
                }
            }
            if let Some(Address::Actor(account, _)) = Address::parse(activity.actor()) {
                *members.entry(account.to_owned()).or_insert(0) += u64::from(post.is_some());
            }
        })?;
    let facts = folded.facts;
    let members = members.into_iter().map(|(id, posts)| Row {
        bytes: facts.bytes_stored_by(facts.names().find_member(&id)),
        id,
        posts,
    });
    Ok(TenantUsage {
        total,
        subscriptions: largest_first(subscriptions.into_values()),
        members: largest_first(members),
    })
}

fn largest_first(rows: impl Iterator<Item = Row>) -> Vec<Row> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|a, b| (b.bytes, &a.id).cmp(&(a.bytes, &b.id)));
    rows
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:>15} {:>9}", "bytes", "posts")?;
        for TenantUsage { total, subscriptions, members } in &self.tenants {
            let kinds = [
                ("tenant", std::slice::from_ref(total)),
                ("  subscription", subscriptions),
                ("  member", members),
            ];
            for (kind, rows) in kinds {
                for Row { id, bytes, posts } in rows {
                    writeln!(f, "{bytes:>15} {posts:>9}  {kind} {}", printable(id))?;
                }
            }
        }
        writeln!(f)?;
        for (bytes, what) in [
            (self.store_bytes, "in the store"),
            (self.disk_free_bytes, "free on its disk"),
            (self.erase_revoked_would_free_bytes, "would be freed by `erase --revoked-before` now"),
            (
                self.erase_replaced_would_free_bytes,
                "would be freed by `erase --replaced-before` now",
            ),
            (self.gc_would_free_bytes, "would be freed by `gc`"),
        ] {
            writeln!(f, "{bytes:>15} {what}")?;
        }
        Ok(())
    }
}
