//! The service's own fold, run by a command over one tenant at a time. It writes nothing.

use std::io;

use super::{Progress, snapshot::Snapshot};
use crate::{
    activity::{Activity, Event, Suspicion},
    reduce::{Admission, Facts, ShardNo, Span},
    store::{Files, checked::Content, ledger::Erased, lines::Line},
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
    pub fn bytes(self) -> u64 {
        self.logs.iter().map(Snapshot::len).sum()
    }

    /// `visit` sees each activity on its way into the facts, with its log and stored line.
    pub fn fold(
        self,
        (files, progress): (&Files, &Progress),
        (admission, erased): (Admission, &Erased),
        mut visit: impl FnMut(&'a Snapshot, &Line, &Activity),
    ) -> io::Result<Folded> {
        let mut facts = Facts::new(self.id, admission);
        let shards: Vec<_> =
            self.logs.iter().map(|it| facts.add_shard(it.subscription())).collect();
        for (log, &shard) in self.logs.iter().zip(&shards) {
            let codec = files.codec(&log.path);
            log.each_checked(files, progress, |line, checked| {
                let stored = line.bytes.unwrap_or_default();
                match checked.content {
                    Content::Sound(activity, _) => {
                        visit(log, line, &activity);
                        // No line is read back through these facts, so none needs its checksum.
                        let span = Span {
                            shard,
                            offset: line.offset,
                            len: stored.len() as u32,
                            checksum: 0,
                        };
                        let is_erased = erased.is_stub(&log.path, line.number, &activity);
                        facts.apply(&Event { is_erased, ..activity.into() }, span);
                    }
                    Content::Damaged(_) => {
                        facts.apply_damage(shard, &Suspicion::of(&codec.salvage(stored)))
                    }
                    Content::Blank | Content::Unfinished(_) | Content::Hole(_) => {}
                }
                Ok(())
            })?;
        }
        while facts.has_unresolved() {
            facts.resolve_next();
        }
        Ok(Folded { facts, shards })
    }
}
