//! `usage`: who takes the room, and how much could be freed. It only reads, so it is safe beside
//! a running service.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    fmt, io,
};

use serde::Serialize;

use super::{
    OnLoss, Order, Target, Task,
    sides::{Sides, Store, TenantLogs},
};
use crate::{
    clock,
    identity::{Address, Digest},
    reduce::Admission,
    store::Listing,
    text::printable,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// A shared file is stored once but counts in each row, so the rows can add up to more.
    store_bytes: u64,
    disk_free_bytes: u64,
    /// Both erasures are estimated with the present time as their cut-off.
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

impl Task<'_> {
    pub fn usage(&self, admission: Admission) -> io::Result<Usage> {
        let mut sides = self.sides(None)?;
        let listing = Listing::of(&self.files.folder)?;
        let tenants = sides.tenants()?.into_iter().map(|tenant| measure(&mut sides, &tenant));
        let mut tenants = tenants.collect::<io::Result<Vec<_>>>()?;
        tenants.sort_by_key(|tenant| Reverse(tenant.total.bytes));
        let would_free = |target| {
            let order = Order { target, reason: String::new(), on_loss: OnLoss::Keep, admission };
            self.subtask(&self.files).plan_erasure(None, &order).map(|it| it.freed_bytes())
        };
        Ok(Usage {
            store_bytes: listing.bytes(),
            disk_free_bytes: self.files.folder.space()?.bytes.free,
            erase_revoked_would_free_bytes: would_free(Target::RevokedBefore(clock::now()))?,
            erase_replaced_would_free_bytes: would_free(Target::ReplacedBefore(clock::now()))?,
            gc_would_free_bytes: self.collectable_bytes(&listing)?,
            tenants,
        })
    }
}

fn measure(sides: &mut Sides, tenant: &TenantLogs) -> io::Result<TenantUsage> {
    let logs = sides.read_all(tenant)?;
    let row = |id: &str, bytes| Row { id: id.to_owned(), bytes, posts: 0 };
    let mut total = row(&tenant.id, tenant.bytes(Store));
    let rows = logs.iter().map(|it| row(it.subscription(), it.found[Store].snapshot.len()));
    let mut subscriptions = Vec::from_iter(rows);
    let mut members = HashMap::new();
    // Each file counts once per log, keyed by the log's index, and once per tenant, keyed `None`.
    let mut counted_files = HashSet::new();
    let folded = sides.fold(&logs, Admission::Hold, |log, line, activity| {
        let is_erased = sides.ledgers.erased.of(&logs[log].path, &line.id).is_some();
        let post = activity.object().filter(|_| activity.is_version() && !is_erased);
        let file = post.and_then(|it| Digest::parse(&it.blob).zip(u64::try_from(it.size).ok()));
        for (scope, row) in [(Some(log), &mut subscriptions[log]), (None, &mut total)] {
            row.posts += u64::from(post.is_some());
            if let Some((_, size)) = file.filter(|it| counted_files.insert((scope, it.0))) {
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
    let mut members = Vec::from_iter(members);
    for rows in [&mut subscriptions, &mut members] {
        rows.sort_by(|a, b| (b.bytes, &a.id).cmp(&(a.bytes, &b.id)));
    }
    Ok(TenantUsage { total, subscriptions, members })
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
        writeln!(f, "\n{:>15} in the store", self.store_bytes)?;
        writeln!(f, "{:>15} free on its disk", self.disk_free_bytes)?;
        for (bytes, command) in [
            (self.erase_revoked_would_free_bytes, "`erase --revoked-before` now"),
            (self.erase_replaced_would_free_bytes, "`erase --replaced-before` now"),
            (self.gc_would_free_bytes, "`gc`"),
        ] {
            writeln!(f, "{bytes:>15} would be freed by {command}")?;
        }
        Ok(())
    }
}
