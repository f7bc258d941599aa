//! Runs the service's reducer over one tenant's logs, for a maintenance command.

use std::io;

use itertools::Itertools;

use super::{Line, Log, Sides, Source, State, Store};
use crate::{
    activity::{Activity, Event, Intent, Stamp, StandIn, TextHash},
    identity::Address,
    random,
    reduce::{Admission, EntryNo, Facts, ShardNo, Span},
    store::{LineChecker, layout::tenant_of},
};

/// A tenant's facts. Here a span's offset is not in bytes: it is an index into [`Log::lines`].
pub struct Folded {
    pub facts: Facts,
    /// Each log's shard number, in the order of the logs.
    pub shards: Vec<ShardNo>,
}

impl Sides<'_> {
    /// Folds the logs into facts. Calls `visit` with each sound line and the index of its log.
    pub fn fold(
        &self,
        logs: &[Log],
        admission: Admission,
        mut visit: impl FnMut(usize, &Line, &Activity),
    ) -> io::Result<Folded> {
        let mut facts = Facts::new(logs.first().map_or("", |it| tenant_of(&it.path)), admission);
        let shards = logs.iter().map(|log| facts.add_shard(log.subscription())).collect_vec();
        self.progress.expect(logs.iter().map(Log::bytes).sum());
        for (number, (log, &shard)) in logs.iter().zip(&shards).enumerate() {
            let mut reader = log.reader();
            for (place, line) in (0..).zip(&log.lines) {
                self.progress.advance(line.bytes_to_write())?;
                match (line.state, &line.source) {
                    (State::Sound, _) => {
                        let activity = reader.activity(line)?;
                        visit(number, line, &activity);
                        let is_erased = self.ledgers.erased.of(&log.path, &line.id).is_some();
                        let span = Span { shard, offset: place, len: line.len as u32, checksum: 0 };
                        facts.apply(&Event { is_erased, ..activity.into() }, span);
                    }
                    (State::Damaged, Source::Stored { side, .. }) => {
                        let mut checker = LineChecker::new(self.files[*side], &log.path);
                        let suspicions = checker.suspicions(reader.stored(line)?)?;
                        facts.apply_damage(shard, place, &suspicions);
                    }
                    (State::Missing, _) => drop(facts.apply_damage(shard, place, &[])),
                    _ => {}
                }
            }
        }
        while facts.has_unresolved() {
            facts.resolve_next();
        }
        Ok(Folded { facts, shards })
    }
}

impl Folded {
    /// Returns the index of an entry's log, and the index of its line in that log.
    pub fn places(&self, entry: EntryNo) -> (usize, usize) {
        let Span { shard, offset, .. } = self.facts.entry(entry).span;
        (self.shards.partition_point(|it| *it < shard), offset as usize)
    }

    /// Builds a Delete that withdraws `version`, whose activity is `post`, and all earlier
    /// versions. It is addressed as a revoke would be. Its actor is the author, even an agent,
    /// because the Go service withdraws only what a Delete's own actor wrote.
    pub fn revoke(
        &self,
        version: EntryNo,
        post: Activity,
        at: Stamp,
        log: &Log,
    ) -> io::Result<Line> {
        let facts = &self.facts;
        let id = random::activity_id()?;
        let entry = facts.entry(version);
        let home = facts.home(version);
        let object = post.into_shown().1;
        // If the Go service reused this object id, it may mean another slot, so use a stand-in id.
        let meant = facts.post_by_object(TextHash::of(&object.id), home.subscription);
        let is_reused = meant.map(|post| facts.entry(post).slot) != Some(entry.slot);
        let object_id = if is_reused { StandIn::for_line(&id).object_id() } else { object.id };
        let text = |address| facts.names().text(address).to_string();
        let reached = facts.reached(entry.slot).map(text).filter(|it| Address::parse(it).is_some());
        let to = reached.sorted().dedup().collect();
        let intent = Intent::Revoke { object_id, cell: object.cell, to };
        let revoke = Activity::new(&id, text(home.author), at.after(Some(entry.stamp)), intent);
        Line::new(revoke, log.files[Store])
    }
}
