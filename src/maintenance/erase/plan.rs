//! Works out what an erasure does. It neither writes nor signs.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt, io,
};

use super::{
    OnLoss, Order, Target, Task,
    locate::Located,
    selection::{Selection, is_by},
    traces::Traces,
};
use crate::{
    activity::Erasing,
    clock,
    error::bail,
    identity::Digest,
    limits::KIB,
    maintenance::{
        Report,
        sides::{Folded, Log, Plan, Sides, State, Store},
    },
    store::{
        Files,
        actors::key_path,
        layout::tenant_of,
        ledger::{ErasedIds, ErasedLines, Erasure},
    },
};

pub struct Leftover {
    pub path: String,
    pub len: u64,
    pub why: &'static str,
}

#[derive(Default)]
pub struct ErasurePlan<'a> {
    pub changes: Plan<'a>,
    /// The new ledger entry.
    pub erasure: Erasure,
    /// The tenants that hold something of the target, even if only stubs.
    pub tenants: BTreeSet<String>,
    /// The posted files to remove, with their sizes.
    pub files: BTreeMap<Digest, u64>,
    pub leftovers: Vec<Leftover>,
    pub traces: Traces,
    pub takes_from_backup_only: bool,
    versions: u64,
    /// For `--post`, the activity ids of the posts that match the given id.
    posts: BTreeSet<String>,
    kept_files: HashSet<String>,
    /// The actors who must sign a stub or a new line.
    signers: BTreeSet<String>,
}

impl<'a> ErasurePlan<'a> {
    /// Plans the changes to the logs. `files` may still include files that other tenants name.
    pub fn for_logs(sides: &mut Sides<'a>, order: &Order, located: Located) -> io::Result<Self> {
        let mut plan = Self::default();
        if let Target::Account(id) = &order.target {
            plan.traces = Traces::of_text(format!(r#""actor":"mangrove:actor:{id}:"#));
        }
        for id in &located.ids {
            let tenant = sides.tenant(id)?;
            tenant.in_store.require_decided()?;
            let mut logs = sides.read_all(&tenant)?;
            if let Target::Tenant(_) = order.target {
                logs.iter_mut().try_for_each(|log| plan.remove(log))?;
            } else if !plan.erase_from(sides, &mut logs, order, &located)? {
                continue;
            }
            plan.tenants.insert(id.clone());
            logs.into_iter().try_for_each(|log| plan.add(log))?;
        }
        let store = sides.files[Store];
        plan.files.retain(|digest, _| !plan.kept_files.contains(store.blob(*digest).path()));
        plan.require_keys(sides, order)?;
        plan.erasure = Erasure {
            number: sides.ledgers.stored[Store].len() as u64 + 1,
            at: clock::now().coarse(),
            what: plan.what(sides, &order.target)?,
            reason: order.reason.clone(),
            ..plan.erasure
        };
        Ok(plan)
    }

    fn remove(&mut self, log: &mut Log) -> io::Result<()> {
        let mut reader = log.reader();
        let now = clock::now();
        let path = log.path.clone();
        let until = Some(now.to_string());
        let mut entry = ErasedLines { path, removed: true, until, ..ErasedLines::default() };
        for line in log.sound_lines() {
            let activity = reader.activity(line)?;
            entry.first.get_or_insert_with(|| activity.stamp().to_string());
            entry.later.extend((activity.stamp() > now).then(|| activity.stamp().to_string()));
            self.versions += u64::from(activity.is_version());
            self.traces.add(&log.path, line);
        }
        self.traces.add_beginning(log)?;
        let lines = std::mem::take(&mut log.lines);
        log.remove(lines);
        self.erasure.logs.push(entry);
        Ok(())
    }

    /// Plans the erasure in one tenant. Returns whether the tenant holds anything of the target.
    fn erase_from(
        &mut self,
        sides: &Sides,
        logs: &mut [Log],
        order: &Order,
        located: &Located,
    ) -> io::Result<bool> {
        // Collect the account's lines with no object. The fold omits them, but they may hold text.
        let mut other_lines = Vec::new();
        let folded = sides.fold(logs, order.admission, |log, line, activity| {
            let is_theirs =
                matches!(&order.target, Target::Account(id) if is_by(id, activity.actor()));
            if is_theirs && activity.object().is_none() {
                let typed = activity.has_typed_subject().then(|| activity.subject().to_owned());
                other_lines.push((log, line.id.clone(), typed));
            }
        })?;
        let mut selection = Selection::of(&folded.facts, &order.target, located.proven.as_ref());
        let has_lost_lines = logs.iter().any(Log::has_lost_lines);
        let is_concerned = located.is_damaged || matches!(order.target, Target::Account(_));
        if selection.lines.is_empty() && !is_concerned && !has_lost_lines {
            return Ok(false);
        } else if order.on_loss == OnLoss::GiveUp && has_lost_lines {
            sides.give_up(logs)?;
            return self.erase_from(sides, logs, order, located).map(|_| true);
        }
        for (log, id, typed) in other_lines {
            if typed.is_none_or(|text| folded.facts.posts_known_as(&text).is_empty()) {
                selection.lines.insert((folded.shards[log], id), Erasing::TEXT);
            }
        }
        self.posts.extend(selection.posts.drain(..));
        for (number, log) in logs.iter_mut().enumerate() {
            let lost = log.lines.iter().filter(|it| it.is_lost() && it.is_known_to(Store));
            for line in BTreeSet::from_iter(lost.map(|it| it.number)) {
                sides.report.fault(&log.path, line, "may hold the text, and is damaged or missing");
            }
            self.erase_from_log(&folded, &selection, number, log)?;
        }
        Ok(true)
    }

    fn erase_from_log(
        &mut self,
        folded: &Folded,
        selection: &Selection,
        number: usize,
        log: &mut Log,
    ) -> io::Result<()> {
        let mut reader = log.reader();
        let mut ids = ErasedIds::default();
        let mut entry = ErasedLines { path: log.path.clone(), ..ErasedLines::default() };
        for line in log.lines.iter_mut().filter(|it| it.is_sound()) {
            let key = (folded.shards[number], line.id.clone());
            let Some(&erasing) = selection.lines.get(&key) else { continue };
            let activity = reader.stored_activity(line)?;
            let changes = line.erase(&activity, erasing, log.files[Store])?;
            // Trace a version that is already a stub too: an unerased copy may have come back.
            if changes || activity.is_version() {
                self.traces.add(&log.path, line);
            }
            if changes {
                ids.add(activity.id(), erasing);
                entry.lines.extend(line.is_known_to(Store).then_some(line.number));
                self.versions += u64::from(activity.is_version());
                self.takes_from_backup_only |= !line.is_known_to(Store);
            }
        }
        for &version in selection.to_revoke.iter().filter(|it| folded.places(**it).0 == number) {
            let is_in_store = |no| log.lines[folded.places(no).1].is_known_to(Store);
            if folded.facts.versions(folded.facts.entry(version).slot, None).any(is_in_store) {
                let stub = reader.activity(&log.lines[folded.places(version).1])?;
                log.lines.push(folded.revoke(version, stub, clock::now(), log)?);
                entry.added += 1;
            }
        }
        if ids != ErasedIds::default() || entry.added > 0 {
            let until = Some(clock::now().to_string());
            self.erasure.logs.push(ErasedLines { ids: Some(ids), until, ..entry });
        }
        self.traces.add_beginning(log)
    }

    /// Adds a log to the plan, without its backup-only lines. Unfinished lines, holes and given-up
    /// lines may hold the text, so they are dropped, as is any file that only they name.
    fn add(&mut self, mut log: Log<'a>) -> io::Result<()> {
        self.files.extend(log.erased_files().map(|digest| (digest, 0)));
        let given_up = log.given_up.drain(..).filter_map(|line| line.file);
        self.files.extend(given_up.map(|digest| (*digest, 0)));
        log.lines.retain(|line| line.is_known_to(Store) && line.state != State::Hole);
        self.kept_files.extend(log.named_files().map(|(_, path)| path));
        let mut reader = log.reader();
        for line in log.lines.iter().filter(|it| it.needs_signing()) {
            self.signers.insert(reader.stored_activity(line)?.actor().to_owned());
        }
        let found = &log.found[Store];
        let is_in_store = !found.snapshot.is_gone || found.snapshot.has_record();
        if is_in_store && (log.is_removed() || found.is_unfinished || !log.is_unchanged_in(Store)) {
            self.changes.logs.push(log);
        }
        Ok(())
    }

    fn require_keys(&mut self, sides: &Sides, order: &Order) -> io::Result<()> {
        let store = sides.files[Store];
        let report = sides.report;
        for actor in &self.signers {
            let path = key_path(actor);
            if sides.files.signing_key(actor)?.is_some() || sides.ledgers.erased.is_given_up(&path)
            {
                continue;
            // Without a public key, nothing could check the old signature either.
            } else if order.on_loss == OnLoss::GiveUp || store.public_key(actor)?.is_none() {
                report.note(&path, 0, "is missing or wrong, so its stubs are not signed");
                self.erasure.given_up.push(path);
            } else {
                report.fault(&path, 0, "is missing or wrong, and must sign the stubs");
            }
        }
        Ok(())
    }

    /// Formats the target for the ledger. Fails if it is unknown, so a typo cannot seem to succeed.
    fn what(&self, sides: &Sides, target: &Target) -> io::Result<String> {
        let is_unknown = self.tenants.is_empty();
        let was_removed = |id| sides.ledgers.erased.removed_logs().any(|it| tenant_of(it) == id);
        Ok(match (target, self.posts.first()) {
            (Target::Post(_), _) if self.posts.len() > 1 => bail!(
                "several posts have that id; `inspect` tells them apart, and --post takes one of \
                 their activity ids: {}",
                Vec::from_iter(self.posts.iter().take(10).cloned()).join(", ")
            ),
            (Target::Post(_), None) if is_unknown => {
                bail!("no post has that object or activity id")
            }
            (Target::Post(_), None) => "--post of a damaged line".into(),
            (Target::Post(_), Some(id)) => format!("--post {id}"),
            (Target::Account(id), _) if is_unknown => bail!("the account {id} has written nothing"),
            (Target::Account(id), _) => format!("--account {id}"),
            (Target::Tenant(id), _) if is_unknown && !was_removed(id.as_str()) => {
                bail!("there is no tenant {id}")
            }
            (Target::Tenant(id), _) => format!("--tenant {id}"),
            (Target::RevokedBefore(stamp), _) => format!("--revoked-before {}", stamp.coarse()),
            (Target::ReplacedBefore(stamp), _) => format!("--replaced-before {}", stamp.coarse()),
        })
    }

    pub fn has_work(&self) -> bool {
        !(self.changes.logs.is_empty() && self.erasure.logs.is_empty() && self.leftovers.is_empty())
    }

    pub fn file_paths(&self, files: &Files) -> impl Iterator<Item = String> {
        self.files.keys().map(|digest| files.blob(*digest).path().to_owned())
    }

    pub fn freed_bytes(&self) -> u64 {
        let old_logs = self.changes.logs.iter().map(|log| log.found[Store].snapshot.len());
        let others = self.leftovers.iter().map(|it| it.len).chain(self.files.values().copied());
        let new_logs = self.changes.logs.iter().map(Log::bytes);
        // The total can be negative, because a stub can be longer than a short note.
        old_logs.chain(others).sum::<u64>().saturating_sub(new_logs.sum())
    }

    /// Estimates the room for the new logs, records, ledger entry and folders, in whole blocks.
    pub fn room_needed(&self) -> u64 {
        let kept = self.changes.logs.iter().filter(|log| !log.is_removed());
        let logs = kept.map(|log| log.bytes() + (8 * log.lines.len() + 8 * KIB) as u64);
        let entry = serde_json::to_vec(&self.erasure).map_or(0, |text| 2 * text.len());
        logs.sum::<u64>() + (entry + 32 * KIB) as u64
    }

    pub fn note_lines(&self, report: &Report) -> io::Result<()> {
        for log in &self.changes.logs {
            let mut reader = log.reader();
            for line in log.lines.iter().filter(|it| it.stub.is_some()) {
                let activity = reader.stored_activity(line)?;
                let what = if activity.is_version() { "the version" } else { "what was typed in" };
                let note = format!("would erase {what} {} by {}", line.id, activity.actor());
                report.note(&log.path, line.number, note);
            }
        }
        Ok(())
    }

    pub fn note_removals(&self, Task { files, report, .. }: &Task, verb: &str) {
        let note = |path: &str, why: &str| report.note(path, 0, format!("{verb}: {why}"));
        let removed = self.changes.logs.iter().filter(|it| it.is_removed());
        removed.for_each(|it| note(&it.path, "its tenant is erased"));
        self.file_paths(files).for_each(|path| note(&path, "no other post names it"));
        self.leftovers.iter().for_each(|it| note(&it.path, it.why));
    }
}

impl fmt::Display for ErasurePlan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let logs = &self.erasure.logs;
        let versions = self.versions;
        let files = self.erasure.files;
        let lines = match logs.iter().any(|log| log.removed) {
            true => "all of".to_owned(),
            false => format!("{} lines in", logs.iter().map(|log| log.lines.len()).sum::<usize>()),
        };
        let logs = logs.len();
        let freed = self.freed_bytes();
        write!(
            f,
            "{versions} versions and {files} files ({lines} {logs} logs, {freed} bytes freed)"
        )
    }
}
