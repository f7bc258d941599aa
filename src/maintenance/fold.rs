//! The service's own fold, run by a command over one tenant at a time. It writes nothing.

use std::io;

use super::{Progress, snapshot::Snapshot};
use crate::{
    activity::{Activity, Event},
    reduce::{Admission, Facts, ShardNo, Span},
    store::{Files, lines::Line},
};

/// The logs of one tenant.
#[derive(Clone, Copy)]
pub struct TenantLogs<'a> {
    pub id: &'a str,
    pub logs: &'a [Snapshot],
}

pub struct Folded {
    pub facts: Facts,
    /// In the order of the logs.
    pub shards: Vec<ShardNo>,
}

pub fn by_tenant(logs: &[Snapshot]) -> impl Iterator<Item = TenantLogs<'_>> {
    let tenants = logs.chunk_by(|a, b| a.tenant() == b.tenant());
    tenants.filter_map(|logs| Some(TenantLogs { id: logs.first()?.tenant(), logs }))
}

impl<'a> TenantLogs<'a> {
    /// `visit` sees each activity on its way into the facts, with its log and stored line.
    pub fn fold(
        self,
        (files, progress): (&Files, &Progress),
        admission: Admission,
        mut visit: impl FnMut(&'a Snapshot, &Line, &Activity),
    ) -> io::Result<Folded> {
        let mut facts = Facts::new(self.id, admission);
        let shards: Vec<_> =
            self.logs.iter().map(|it| facts.add_shard(it.subscription())).collect();
        for (log, &shard) in self.logs.iter().zip(&shards) {
            log.each_activity(files, progress, |line, activity| {
                visit(log, line, &activity);
                // No line is read back through this facts, so none needs its checksum.
                let len = line.bytes.unwrap_or_default().len() as u32;
                let span = Span { shard, offset: line.offset, len, checksum: 0 };
                facts.apply(&Event::from(activity), span);
            })?;
        }
        while facts.has_unresolved() {
            facts.resolve_next();
        }
        Ok(Folded { facts, shards })
    }
}
