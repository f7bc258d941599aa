//! Brings the staged logs up to date with what the service wrote while they were being made.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io,
};

use super::{Order, Prepared, Target};
use crate::{
    activity::{Activity, CellHash, Decision, Event, EventKind, Stance, TextHash},
    identity::{Address, Digest, Id},
    maintenance::snapshot::Snapshot,
    store::{
        Files, Folder, checked::checksum, disk::Mode, durable, layout::record_path, lines::Lines,
    },
};

/// What a later line must not touch, if the staged logs are to stay right.
#[derive(Default)]
pub struct Watched {
    /// Both ids of each erased version.
    ids: HashSet<TextHash>,
    /// Those that are erased whole, each with its member.
    cells: HashSet<(TextHash, TextHash)>,
}

fn account(activity: &Activity) -> &str {
    match Address::parse(activity.actor()) {
        Some(Address::Actor(account, _)) => account,
        _ => "",
    }
}

fn cell(activity: &Activity) -> Option<(TextHash, TextHash)> {
    Some((TextHash::of(account(activity)), CellHash::of(&activity.object()?.cell).normal))
}

impl Watched {
    pub fn add(&mut self, line: &Activity, stub: &Activity) {
        if line.is_version() {
            self.ids.extend([line.subject(), line.id()].map(TextHash::of));
        }
        self.cells.extend(cell(line).filter(|_| stub.has_stand_in_cell()));
    }

    fn is_touched_by(&self, target: &Target, line: Activity) -> bool {
        let is_targets = match target {
            Target::Tenant(_) => true,
            Target::Account(id) => account(&line) == id.as_str(),
            _ => cell(&line).is_some_and(|it| self.cells.contains(&it)),
        };
        is_targets
            || match Event::from(line).kind {
                EventKind::Shared { object, .. } => self.ids.contains(&object),
                // These can make an earlier version somebody's claim again.
                EventKind::EndedShares { .. }
                | EventKind::TookShareBack { .. }
                | EventKind::Decided { decision: Decision::Reject, .. }
                | EventKind::Reacted { stance: Stance::Undone, .. }
                | EventKind::Related { .. } => matches!(target, Target::ReplacedBefore(_)),
                EventKind::Admitted { post } | EventKind::Decided { post, .. } => {
                    matches!(target, Target::ReplacedBefore(_))
                        && self.ids.contains(&TextHash::of(post.to_string()))
                }
                _ => false,
            }
    }
}

impl Prepared {
    /// The writes of the `held` tenants must be held, and the files that would go locked. Answers
    /// with `false` if the erasure has to be prepared again.
    pub(super) fn catch_up(
        &mut self,
        files: &Files,
        order: &Order,
        held: &BTreeSet<String>,
    ) -> io::Result<bool> {
        let (plan, folder) = (&mut self.plan, &files.folder);
        let logs = if plan.files.is_empty() {
            let logs = held.iter().filter_map(|it| Id::parse(it)).map(|id| files.logs_of(&id));
            let logs = logs.collect::<io::Result<Vec<_>>>()?.into_iter().flatten();
            logs.map(|log| Snapshot::of(folder, log.path)).collect::<io::Result<_>>()?
        } else {
            Snapshot::of_every_log(files)?.0
        };
        let before: HashMap<_, _> = plan.snapshots.iter().map(|it| (&*it.path, it)).collect();
        let added: HashMap<_, _> = plan.logs.iter().map(|it| (&*it.path, it.added)).collect();
        for log in &logs {
            let (start, tail) =
                before.get(&*log.path).map_or((0, &[][..]), |it| (it.whole_lines, &it.tail));
            let is_held = held.contains(log.tenant());
            if (log.whole_lines, &log.tail[..]) == (start, tail) {
                continue;
            } else if is_held
                && (log.whole_lines < start || !tail.is_empty() || !log.tail.is_empty())
            {
                return Ok(false);
            }
            let new = folder
                .open(&log.path, Mode::Read)?
                .read_exactly(start, log.whole_lines.saturating_sub(start) as usize)?;
            let (mut lines, codec, mut checksums) =
                (Lines::new(&new[..], new.len() as u64), files.codec(&log.path), Vec::new());
            while let Some(line) = lines.next()? {
                let Ok(Some(activity)) = line.parse(&codec) else {
                    if is_held { return Ok(false) } else { continue }
                };
                checksums.extend(checksum(line.bytes.unwrap_or_default()).to_le_bytes());
                // Somebody has posted the same bytes meanwhile.
                activity.object().and_then(|it| plan.files.remove(&Digest::parse(&it.blob)?));
                if is_held && plan.watched.is_touched_by(&order.target, activity) {
                    return Ok(false);
                }
            }
            // The tombstones stay last, so that every line keeps the number that a backup knows it by.
            if let Some((bytes, count)) =
                plan.tombstone_bytes.get(&log.path).zip(added.get(&*log.path))
            {
                insert_before_end(&self.transaction.staged, &log.path, *bytes, &new)?;
                insert_before_end(
                    &self.transaction.staged,
                    &record_path(&log.path),
                    8 * count,
                    &checksums,
                )?;
            }
        }
        Ok(true)
    }
}

fn insert_before_end(folder: &Folder, path: &str, end_bytes: u64, bytes: &[u8]) -> io::Result<()> {
    let mut file = folder.open(path, Mode::Append)?;
    let at = file.len()?.saturating_sub(end_bytes);
    let end = file.read_exactly(at, end_bytes as usize)?;
    file.truncate(at)?;
    durable::append(&mut *file, &[bytes, &end].concat())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::clock;

    fn line(verb: &str, fields: serde_json::Value) -> Activity {
        let mut line = json!({ "id": "mangrove:act:1", "type": verb, "actor": "mangrove:actor:a:person", "published": "2026-01-01T00:00:00Z" });
        line.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        Activity::parse(line.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn whatever_can_make_a_replaced_version_a_claim_again_is_noticed() {
        let (version, mut watched) =
            (line("Create", json!({ "object": { "id": "o", "cell": "c" } })), Watched::default());
        watched.add(&version, &version);
        for (verb, fields, is_noticed) in [
            ("Accept", json!({ "inReplyTo": "mangrove:act:1" }), true),
            ("Accept", json!({ "inReplyTo": "mangrove:act:1", "target": "g" }), true),
            ("Add", json!({ "inReplyTo": "o", "target": "g" }), true),
            ("Remove", json!({ "inReplyTo": "later", "target": "g" }), true),
            ("Reject", json!({ "inReplyTo": "mangrove:act:2", "target": "g" }), true),
            ("Block", json!({ "target": "b" }), true),
            ("Accept", json!({ "inReplyTo": "mangrove:act:2", "target": "g" }), false),
            ("Update", json!({ "object": { "id": "later", "cell": "c" } }), false),
        ] {
            assert_eq!(
                watched.is_touched_by(&Target::ReplacedBefore(clock::now()), line(verb, fields)),
                is_noticed,
                "{verb}"
            );
        }
    }
}
