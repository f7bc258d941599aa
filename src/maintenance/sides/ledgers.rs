//! Merges the erasure ledgers of the store and the backup. Each erasure applies to both sides.

use std::{collections::HashMap, io};

use itertools::Itertools;

use super::{Line, LineReader, Log, Pair, Side, State};
use crate::{
    activity::{Activity, Erasing, Stamp},
    clock,
    store::{
        Files,
        layout::tenant_of,
        ledger::{Erased, ErasedIds, Erasure, ledger},
    },
};

pub struct Ledgers {
    /// Each side's entries, from number 1 on. A lost or damaged entry is `None`.
    pub stored: Pair<Vec<Option<Erasure>>>,
    /// Each erasure once, with the number that it has on each side.
    all: Vec<(Erasure, Pair<Option<u64>>)>,
    /// For each tenant, the indexes in `all` of the erasures that removed it.
    removals: HashMap<String, Vec<usize>>,
    pub erased: Erased,
}

impl Ledgers {
    pub fn read(files: Pair<&Files>) -> io::Result<Self> {
        let stored = Pair::try_of(|side| ledger(files[side]))?;
        let mut all = Vec::<(Erasure, Pair<Option<u64>>)>::new();
        for side in Side::BOTH {
            for erasure in stored[side].iter().flatten() {
                let place =
                    all.iter().position(|it| it.1[side].is_none() && it.0.is_same_as(erasure));
                let (known, numbers) = match place {
                    Some(place) => &mut all[place],
                    None => all.push_mut((erasure.clone(), Pair::default())),
                };
                numbers[side] = Some(erasure.number);
                for (log, copy) in known.logs.iter_mut().zip(&erasure.logs) {
                    log.ids = log.ids.take().or_else(|| copy.ids.clone());
                }
            }
        }
        let removals = all.iter().enumerate().filter_map(|(place, (erasure, _))| {
            let log = erasure.logs.first().filter(|it| it.removed)?;
            Some((tenant_of(&log.path).to_owned(), place))
        });
        let removals = removals.into_group_map();
        let erased = Erased::from_erasures(all.iter().map(|it| &it.0));
        Ok(Self { stored, all, removals, erased })
    }

    /// The erasures that only the other side has had.
    pub fn lacking(&self, side: Side) -> impl Iterator<Item = &Erasure> {
        self.all.iter().filter(move |it| it.1[side].is_none()).map(|it| &it.0)
    }

    /// The numbers of a side's entries that are lost or damaged.
    pub fn damaged(&self, side: Side) -> impl Iterator<Item = u64> {
        (1..).zip(&self.stored[side]).filter(|it| it.1.is_none()).map(|it| it.0)
    }

    /// The numbers of a side's damaged entries that no entry of the other side can replace.
    pub fn lost(&self, side: Side) -> impl Iterator<Item = u64> {
        self.damaged(side).skip(self.lacking(side).count())
    }

    /// Counts the leading lines of a side's log that `erase --tenant` removed, or `None` if no such
    /// erasure applies. On a side that has the erasure, it applies only if the old log was put
    /// back, which the time of its first line shows.
    pub fn removed_lines(
        &self,
        side: Side,
        lines: &[Line],
        log: &Log,
    ) -> io::Result<Option<usize>> {
        let mut reader = log.reader();
        let mut count = None;
        for &place in self.removals.get(tenant_of(&log.path)).into_iter().flatten() {
            let (erasure, numbers) = &self.all[place];
            let entry = erasure.logs.iter().find(|it| it.path == log.path);
            let until = match &entry.unwrap_or(&erasure.logs[0]).until {
                Some(until) => Stamp::parse(until),
                // Version 1.2 wrote the time only in whole seconds.
                None => entry.and(Stamp::parse(&erasure.at.replace('Z', ".999999999Z"))),
            };
            let mut stamp_of = |line: &Line| reader.activity(line).map(|it| it.stamp());
            let first = lines.iter().find(|it| it.is_sound()).map(&mut stamp_of).transpose()?;
            let is_old =
                first.is_some_and(|it| entry.is_some_and(|log| log.first == Some(it.to_string())));
            let Some(until) = until.filter(|_| numbers[side].is_none() || is_old) else { continue };
            let went = |at: Stamp| {
                at <= until || entry.is_some_and(|it| it.later.contains(&at.to_string()))
            };
            let count = count.get_or_insert(0);
            while let Some(line) = lines.get(*count)
                && (!line.is_sound() || went(stamp_of(line)?))
            {
                *count += 1;
            }
        }
        Ok(count)
    }

    /// Adds ids to ledger entries of versions 1.1 and 1.2, whose line numbers a merge may shift. A
    /// number counts only on a side that has the entry, and only if the line there is a stub.
    pub fn name_lines_by_id(
        &mut self,
        path: &str,
        lines: &Pair<Vec<Line>>,
        reader: &mut LineReader,
    ) -> io::Result<()> {
        if !self.erased.has_numbered_lines(path) {
            return Ok(());
        }
        // Count missing lines only on a side with no damaged lines, which may be the same lines.
        let is_damaged = Pair::of(|side| lines[side].iter().any(|it| it.state == State::Damaged));
        let numbered = Pair::of(|side| {
            let has_place = |line: &&Line| !is_damaged[side] || line.state != State::Missing;
            Vec::from_iter(lines[side].iter().filter(has_place))
        });
        for (erasure, numbers) in &mut self.all {
            let sides = Side::BOTH.into_iter().filter(|side| numbers[*side].is_some());
            let logs = erasure.logs.iter_mut().filter(|it| it.path == path && !it.removed);
            for log in logs.filter(|it| it.ids.is_none()) {
                let mut ids = ErasedIds::default();
                for place in log.lines.iter().map(|number| (*number as usize).wrapping_sub(1)) {
                    let lines = sides.clone().filter_map(|side| numbered[side].get(place));
                    for line in lines.filter(|it| it.is_sound()) {
                        let activity = reader.stored_activity(line)?;
                        if let Some(erasing) = erasing_of_stub(&activity) {
                            ids.add(activity.id(), erasing);
                            break;
                        }
                    }
                }
                log.ids = Some(ids);
                self.erased.add(log);
            }
        }
        Ok(())
    }

    /// The entries that have gained ids since a side wrote them.
    pub fn updated(&self, side: Side) -> Vec<Erasure> {
        let own = self.all.iter().filter_map(|(it, numbers)| Some((it, numbers[side]?)));
        let own = own.map(|(erasure, number)| Erasure { number, ..erasure.clone() });
        own.filter(|it| self.stored[side][it.number as usize - 1].as_ref() != Some(it)).collect()
    }

    /// The entries that a side must write to have every erasure, followed by `new`. An added entry
    /// takes the number of a damaged entry first, since the two are most likely the same.
    pub fn entries_for(&self, side: Side, new: Vec<Erasure>) -> Vec<Erasure> {
        let numbers = self.damaged(side).chain(self.stored[side].len() as u64 + 1..);
        let added = self.lacking(side).cloned().chain(new).zip(numbers);
        let added = added.map(|(erasure, number)| Erasure { number, ..erasure });
        self.updated(side).into_iter().chain(added).collect()
    }

    /// Builds a placeholder for each entry lost on both sides, and an entry that lists `given_up`.
    pub fn giving_up(&self, side: Side, given_up: Vec<String>) -> Vec<Erasure> {
        let entry = |reason: &str, given_up| Erasure {
            at: clock::now().coarse(),
            what: "restore --drop-damaged".into(),
            reason: reason.into(),
            given_up,
            ..Erasure::default()
        };
        let mut entries: Vec<_> =
            self.lost(side).map(|_| entry("this entry was lost", Vec::new())).collect();
        entries.extend((!given_up.is_empty()).then(|| entry("keys or files were lost", given_up)));
        entries
    }
}

/// Returns the erasing that produced this stub, or `None` if the activity is not a stub.
fn erasing_of_stub(activity: &Activity) -> Option<Erasing> {
    let erasing = match activity.stand_in_cell() {
        Some(cell) => Erasing { cell: Some(cell), loses_text: false },
        None => Erasing::TEXT,
    };
    (activity.stub(erasing) == *activity).then_some(erasing)
}
