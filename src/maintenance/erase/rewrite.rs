//! Writes one log again with stubs in place of its erased lines. Every other byte is copied.

use std::{io, ops::Range};

use super::{OnObstacle, plan::Eraser, selection::Selection};
use crate::{
    activity::{Activity, Damage, canonical, signed_line},
    identity::Digest,
    limits::MIB,
    maintenance::{fold::TenantLogs, snapshot::Snapshot},
    random,
    reduce::ShardNo,
    store::{
        Folder,
        actors::{document_path, key_path},
        checked::{Content, NewRecord, checksum},
        cipher::LineCodec,
        disk::{DiskFile, Mode},
        durable::Draft,
        layout::{CHECKED, LOG},
        ledger::ErasedLines,
        lines::Line,
    },
};

/// A log that is being written from an old one. It begins at the first change, so that a log
/// with none costs no write.
struct NewLog {
    old: Box<dyn DiskFile>,
    /// The old log's bytes before this are dealt with.
    done: u64,
    draft: Draft,
    buffer: Vec<u8>,
    lacks_newline: bool,
}

/// The rewriting of one log.
struct Edits<'a> {
    log: &'a Snapshot,
    codec: LineCodec,
    new: Option<NewLog>,
    lines: Vec<u64>,
    /// The checksums of the new log's sound lines.
    checksums: Vec<u64>,
}

impl Eraser<'_> {
    pub(super) fn rewrite(
        &mut self,
        log: &Snapshot,
        shard: ShardNo,
        selection: &Selection,
    ) -> io::Result<()> {
        let (files, progress) = (self.files, self.progress);
        let mut edits = Edits {
            log,
            codec: files.codec(&log.path),
            new: None,
            lines: Vec::new(),
            checksums: Vec::new(),
        };
        let freed_before = self.plan.freed_bytes;
        progress.expect(selection.to_revoke(shard).map(|(_, span)| u64::from(span.len)).sum());
        log.each_checked(files, progress, |line, checked| {
            let activity = match checked.content {
                Content::Sound(activity, _) => activity,
                Content::Blank => return Ok(()),
                Content::Unfinished(damage) | Content::Hole(damage) => {
                    return self.unparsed(&mut edits, line, damage, false);
                }
                Content::Damaged(damage) => return self.unparsed(&mut edits, line, damage, true),
            };
            let file = activity.object().and_then(|object| Digest::parse(&object.blob));
            let stub = selection.stub_of((shard, log.subscription()), &activity);
            // A copy from before an earlier erasure may have come back.
            if stub.is_some() && activity.is_version() {
                self.traces.add_activity(&log.path, &activity);
            }
            let Some(stub) = stub.filter(|stub| *stub != activity) else {
                self.kept_files.extend(file);
                edits.checksums.push(checked.checksum);
                return Ok(());
            };
            self.erased_files.extend(file);
            self.plan.watched.add(&activity, &stub);
            self.count(log, line, &activity);
            let stored = edits.codec.encode(&self.sign(stub)?)?.into_owned();
            edits.checksums.push(checksum(&stored));
            self.replace(&mut edits, line, &stored)
        })?;

        let added = selection.to_revoke(shard).count() as u64;
        if edits.lines.is_empty() && added == 0 {
            return Ok(());
        }
        self.splice(&mut edits, log.len()..log.len(), b"")?;
        if let Some(new) = edits.new.as_mut().filter(|new| new.lacks_newline) {
            new.write(b"\n")?;
        }
        let (old, mut tombstone_bytes) = (files.folder.open(&log.path, Mode::Read)?, 0);
        for (version, span) in selection.to_revoke(shard) {
            progress.advance(span.len.into())?;
            // The facts do not keep the object's id.
            let stored = old.read_exactly(span.offset, span.len as usize)?;
            let post = edits.codec.decode(&stored).and_then(|text| Activity::parse(&text));
            let post = post.map_err(io::Error::other)?;
            let line =
                self.sign(selection.tombstone((version, post.subject()), &random::activity_id()?))?;
            let stored = [&edits.codec.encode(&line)?[..], b"\n"].concat();
            edits.checksums.push(checksum(&stored));
            tombstone_bytes += stored.len() as u64;
            self.splice(&mut edits, log.len()..log.len(), &stored)?;
        }
        if let Some((mut new, staging)) = edits.new.zip(self.staging) {
            new.draft.write(&new.buffer)?;
            staging.place(new.draft.finish()?, &log.path)?;
            let mut record = NewRecord::default();
            edits.checksums.iter().try_for_each(|it| record.add(staging, *it))?;
            record.place(staging, &log.path)?;
        }
        self.plan.staged_bytes +=
            log.len().saturating_add_signed(freed_before - self.plan.freed_bytes)
                + 8 * edits.checksums.len() as u64;
        self.plan.tombstone_bytes.insert(log.path.clone(), tombstone_bytes);
        self.plan.logs.push(ErasedLines {
            path: log.path.clone(),
            lines: edits.lines,
            added,
            removed: false,
        });
        Ok(())
    }

    /// Its logs are read only for what they may have left elsewhere.
    pub(super) fn remove_tenant(&mut self, tenant: TenantLogs) -> io::Result<()> {
        for log in tenant.logs {
            let codec = self.files.codec(&log.path);
            log.each_line(&self.files.folder, self.progress, |line| {
                if let Ok(Some(activity)) = line.parse(&codec) {
                    self.erased_files
                        .extend(activity.object().and_then(|it| Digest::parse(&it.blob)));
                    self.plan.versions += u64::from(activity.is_version());
                    self.traces.add_activity(&log.path, &activity);
                    self.traces.add_stored(line);
                }
                Ok(())
            })?;
            self.remove(&log.path, log.len(), "its tenant is erased");
            self.plan.logs.push(ErasedLines {
                path: log.path.clone(),
                lines: Vec::new(),
                added: 0,
                removed: true,
            });
        }
        let dir = format!("{LOG}/{}", tenant.id);
        if self.files.folder.list(&dir)?.len() == tenant.logs.len() {
            self.plan.removals = vec![dir];
        }
        self.plan.removals.push(format!("{CHECKED}/{}", tenant.id));
        Ok(())
    }

    fn count(&mut self, log: &Snapshot, line: &Line, activity: &Activity) {
        let (id, is_version) = (activity.stamp_and_id().1.to_string(), activity.is_version());
        self.plan.versions += u64::from(is_version);
        if self.staging.is_none() {
            let what = if is_version { "the version" } else { "what was typed in" };
            let what = format!("would erase {what} {id} by {}", activity.actor());
            self.report.note(&log.path, line.number, what);
        }
        self.traces.add_activity(&log.path, activity);
        self.traces.add_stored(line);
    }

    /// A line that does not parse has no known author, so it may hold what is to be erased.
    fn unparsed(
        &mut self,
        edits: &mut Edits,
        line: &Line,
        damage: Damage,
        was_promised: bool,
    ) -> io::Result<()> {
        let path = &edits.log.path;
        let is_allowed = self.order.on_obstacle == OnObstacle::Force;
        // No caller was ever told that an unfinished line is stored.
        if !was_promised || is_allowed && line.bytes.is_some() {
            self.report.note(path, line.number, format!("is emptied: {damage}"));
            return self.replace(edits, line, b"");
        }
        self.report.fault(path, line.number, format!("may hold the text, and is {damage}"));
        Ok(())
    }

    /// The plain line, without its newline.
    fn sign(&mut self, mut activity: Activity) -> io::Result<Vec<u8>> {
        let actor = activity.actor().to_owned();
        if !self.keys.contains_key(&actor) {
            let path = key_path(&actor);
            let document = self.files.read_document(&document_path(&actor))?;
            let key = self.files.read_key(&path)?.filter(|key| {
                document.as_ref().is_none_or(|it| it.public_key() == Some(key.verifying_key()))
            });
            match key {
                Some(_) => {}
                // Without the document, nothing could check the old signature either.
                None if document.is_none() || self.order.on_obstacle == OnObstacle::Force => {
                    self.report.note(&path, 0, "is missing or wrong, so its stubs are not signed");
                }
                None => self.report.fault(&path, 0, "is missing or wrong, and must sign the stubs"),
            }
            self.keys.insert(actor.clone(), key);
        }
        match &self.keys[&actor] {
            Some(key) => signed_line(&mut activity, key),
            None => canonical::encode(&activity.without_signature()),
        }
    }

    fn replace(&mut self, edits: &mut Edits, line: &Line, stored: &[u8]) -> io::Result<()> {
        edits.lines.push(line.number);
        let len = line.bytes.unwrap_or_default().len() as u64;
        self.splice(edits, line.offset..line.offset + len, stored)
    }

    /// Puts `bytes` in place of a range of the old log. Ranges must come in order.
    fn splice(&mut self, edits: &mut Edits, range: Range<u64>, bytes: &[u8]) -> io::Result<()> {
        self.plan.freed_bytes += (range.end - range.start) as i64 - bytes.len() as i64;
        let Some(staging) = &self.staging else { return Ok(()) };
        let new = match &mut edits.new {
            Some(new) => new,
            None => {
                let old = self.files.folder.open(&edits.log.path, Mode::Read)?;
                edits.new.insert(NewLog::new(old, staging)?)
            }
        };
        while new.done < range.start {
            let len = (range.start - new.done).min(MIB as u64);
            new.write(&new.old.read_exactly(new.done, len as usize)?)?;
            new.done += len;
        }
        new.done = range.end;
        new.write(bytes)
    }
}

impl NewLog {
    fn new(old: Box<dyn DiskFile>, staging: &Folder) -> io::Result<Self> {
        Ok(Self { old, done: 0, draft: staging.draft()?, buffer: Vec::new(), lacks_newline: false })
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.lacks_newline = bytes.last().map_or(self.lacks_newline, |last| *last != b'\n');
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= MIB {
            self.draft.write(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }
}
