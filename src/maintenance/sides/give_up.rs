//! Drops the lines that are damaged or missing on both sides. Any revoke, block or the like that
//! the fold inferred from them is written as a new line, so that nobody sees more than before.

use std::{collections::BTreeMap, io, ops::Range};

use super::{Folded, Line, Log, Report, Sides, State, Store};
use crate::{
    activity::{Activity, Intent, Stance},
    clock, random,
    reduce::{Admission, Inference, Seq},
};

impl Sides<'_> {
    /// Drops the lost lines from one tenant's logs, and adds the lines that replace them.
    pub fn give_up(&self, logs: &mut [Log]) -> io::Result<()> {
        if !logs.iter().any(Log::has_lost_lines) {
            return Ok(());
        }
        // The admission setting does not affect what the fold infers from damage.
        let folded = self.fold(logs, Admission::Hold, |_, _, _| ())?;
        for (number, log) in logs.iter_mut().enumerate() {
            let mut lines = Vec::new();
            let mut start = 0;
            for run in log.lines.chunk_by(|a, b| a.is_lost() == b.is_lost()) {
                let places = start..start + run.len();
                start = places.end;
                if run[0].is_lost() {
                    note_loss(&folded, number, log, places.clone(), self.report)?;
                    lines.extend(inferred_lines(&folded, number, log, places, self.report)?);
                } else {
                    lines.extend_from_slice(run);
                }
            }
            lines.extend(revoke_what_is_in_doubt(&folded, number, log, self.report)?);
            log.given_up = std::mem::replace(&mut log.lines, lines);
            log.given_up.retain(|line| line.state == State::Damaged);
        }
        Ok(())
    }
}

/// Reports a run of lost lines and, if nothing shows what they said, when they were written.
fn note_loss(
    folded: &Folded,
    number: usize,
    log: &Log,
    places: Range<usize>,
    report: &Report,
) -> io::Result<()> {
    let run = &log.lines[places.clone()];
    let missing = run.iter().filter(|it| it.state == State::Missing).count();
    let note = |what: &str| report.note(&log.path, run[0].number, what);
    note(&format!("{} lines were given up", missing.max(run.len() - missing)));
    if folded.facts.can_tell(folded.shards[number], places.start as u64..places.end as u64, missing)
    {
        return Ok(());
    }
    let time_of = |line: Option<&Line>, otherwise: &str| match line {
        Some(line) => log.reader().activity(line).map(|it| it.stamp().coarse()),
        None => Ok(otherwise.to_owned()),
    };
    let from =
        time_of(log.lines[..places.start].iter().rfind(|it| it.is_sound()), "the log's start")?;
    let to = time_of(log.lines[places.end..].iter().find(|it| it.is_sound()), "now")?;
    note(&format!(
        "nothing shows what they said, so any revoke, take-back, rejection, block or unfollow \
         from {from} to {to} may have been undone, and must be repeated"
    ));
    Ok(())
}

/// Builds the take-backs, blocks and unfollows that the fold inferred from a run of lost lines.
/// They go in the run's position and not at the log's end, because a later line may undo them.
fn inferred_lines(
    folded: &Folded,
    number: usize,
    log: &Log,
    places: Range<usize>,
    report: &Report,
) -> io::Result<Vec<Line>> {
    let facts = &folded.facts;
    let mut reader = log.reader();
    let mut writes = Vec::new();
    for inference in facts.inferences(folded.shards[number], places.start as u64..places.end as u64)
    {
        match inference {
            Inference::TakeBack { posts, target } => {
                for post in posts {
                    let line = &log.lines[folded.places(*post).1];
                    let object_id = reader.activity(line)?.subject().into();
                    let target = target.clone();
                    let author = facts.names().person_behind(facts.home(*post).author);
                    let author = facts.names().text(author).to_string();
                    writes.push((author, Intent::EndShares { object_id, target }, "a take-back"));
                }
            }
            Inference::Relation(it) if it.is_actor_known => {
                let relation = it.relation;
                let target = it.target.clone();
                let stance = it.stance;
                let what = if stance == Stance::Stands { "a block" } else { "an unfollow" };
                writes.push((it.actor.clone(), Intent::Relate { relation, target, stance }, what));
            }
            _ => {}
        }
    }
    let write = |(actor, intent, what): (String, _, _)| {
        let note = format!("may have been {what} by {actor}, which was written again");
        report.note(&log.path, log.lines[places.start].number, note);
        let activity = Activity::new(&random::activity_id()?, actor, clock::now(), intent);
        Line::new(activity, log.files[Store])
    };
    writes.into_iter().map(write).collect()
}

/// Revokes each version that a lost line may have withdrawn. A revoke is dated just after its
/// version, so that the claim's later versions stay.
fn revoke_what_is_in_doubt(
    folded: &Folded,
    number: usize,
    log: &Log,
    report: &Report,
) -> io::Result<Vec<Line>> {
    let facts = &folded.facts;
    let mut newest = BTreeMap::new();
    let mut reader = log.reader();
    for version in facts.versions_in_doubt() {
        if folded.places(version).0 == number && facts.is_live(version, Seq::NOW) {
            let newest = newest.entry(facts.entry(version).slot).or_insert(version);
            *newest = std::cmp::max_by_key(*newest, version, |it| facts.entry(*it).position());
        }
    }
    let revoke = |version| {
        let line = &log.lines[folded.places(version).1];
        let what = format!("a lost line may have taken {} back, so it was revoked", line.id);
        report.note(&log.path, line.number, what);
        folded.revoke(version, reader.activity(line)?, facts.entry(version).stamp, log)
    };
    newest.into_values().map(revoke).collect()
}
