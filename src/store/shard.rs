//! One subscription's log file: folding it, appending to it, and mending its end.

use std::{
    borrow::Cow,
    io,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use super::{
    Files,
    checked::{CheckedLines, Content, LineChecker, Snapshot},
    cipher::LineCodec,
    disk::{DiskFile, Mode},
    durable,
    layout::torn_path,
    ledger::Erased,
    queue::Queue,
    record::{Gap, Recorded, append_to_record, checksum, put_record},
};
use crate::{
    activity::{Damage, Event, Suspicion},
    error::{about, bail},
    limits::SIGNATURE_WEIGHT,
    random,
    reduce::{ShardNo, Span},
    signing::{Signed, Verified},
};

pub struct Shard {
    files: Arc<Files>,
    pub no: ShardNo,
    pub path: String,
    pub queue: Queue,
    codec: LineCodec,
    end: Mutex<End>,
    /// A copy of `End::is_failed`, which can be read without waiting for a sync.
    is_failed: AtomicBool,
    invalidation: Invalidation,
}

/// Why a tenant's index can no longer be trusted. Once it is set, all its shards refuse writes.
pub type Invalidation = Arc<OnceLock<String>>;

/// A log that is being read from its beginning.
pub struct Reading {
    lines: CheckedLines,
    checker: LineChecker,
    /// The checksums to add to the log's record.
    unrecorded: Vec<u64>,
}

pub enum Parsed {
    Event(Event, Span),
    /// A damaged line: its shard, its line number, and what access it may have taken away.
    Damage(ShardNo, u64, Vec<Suspicion>),
}

#[derive(Default)]
struct End {
    /// The length of the part of the file that is synced and indexed.
    len: u64,
    tail: Tail,
    lacks_newline: bool,
    /// The sync at open failed, so some of the file may be only in the page cache.
    sync_failed: bool,
    name_is_synced: bool,
    /// The log existed before the service first read it, and its record is not yet written.
    lacks_record: bool,
}

impl End {
    fn is_failed(&self) -> bool {
        self.tail != Tail::Nothing || self.sync_failed
    }
}

/// What may lie in the file past its synced length.
#[derive(Clone, Copy, Default, PartialEq)]
enum Tail {
    #[default]
    Nothing,
    /// An unfinished line from an earlier process. It is saved to `torn/` and then truncated.
    Torn { file_len: u64 },
    /// Any part of a batch whose append failed. It must be truncated.
    ToTruncate,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LineCounts {
    pub activities: u64,
    pub damaged_lines: u64,
}

impl Shard {
    /// Makes an empty shard. If its file exists, fold the log before appending.
    pub fn new(
        files: Arc<Files>,
        path: String,
        no: ShardNo,
        invalidation: Invalidation,
    ) -> Arc<Self> {
        let codec = files.codec(&path);
        let queue = Queue::default();
        let end = Mutex::default();
        Arc::new(Self { files, no, path, queue, codec, end, is_failed: false.into(), invalidation })
    }

    /// Syncs the log, since a killed process may have left lines unsynced, and starts reading it.
    pub fn begin_reading(&self) -> io::Result<Reading> {
        let folder = &self.files.folder;
        let mut end = self.end.lock();
        let snapshot = Snapshot::of(folder, self.path.clone())?;
        let lines = snapshot.read(folder)?;
        *end = End { len: snapshot.len(), lacks_record: !snapshot.has_record(), ..End::default() };
        if !snapshot.is_gone
            && let Err(error) = self.open()?.sync()
        {
            tracing::error!(file = self.path, %error, "could not sync a log at open");
            end.sync_failed = true;
        }
        let checker = LineChecker::new(&self.files, &self.path);
        Ok(Reading { lines, checker, unrecorded: Vec::new() })
    }

    /// Reads the next line into `parsed`. Returns the work done, counted in bytes, or `None` at the
    /// end of the file.
    pub fn read_line(
        &self,
        reading: &mut Reading,
        erased: &Erased,
        counts: &mut LineCounts,
        parsed: &mut Vec<Parsed>,
    ) -> io::Result<Option<usize>> {
        let Some(checked) = reading.lines.next()? else { return Ok(None) };
        let line = &checked.line;
        let content = reading.checker.content(&checked)?;
        let stored = line.bytes.unwrap_or_default();
        if checked.recorded != Recorded::Yes
            && matches!(content, Content::Sound(..) | Content::Hole)
        {
            reading.unrecorded.push(checked.checksum);
        }
        if !line.has_newline {
            self.end.lock().lacks_newline = !matches!(content, Content::Unfinished);
        }
        match content {
            Content::Blank => {}
            Content::Sound(activity, _) => {
                counts.activities += 1;
                let is_erased = erased.has_line(&self.path, line.number, &activity);
                let span = self.span(line.offset, stored, checked.checksum);
                parsed.push(Parsed::Event(Event { is_erased, ..activity.into() }, span));
            }
            Content::Unfinished => {
                let mut end = self.end.lock();
                end.tail = Tail::Torn { file_len: end.len };
                end.len = line.offset;
            }
            Content::Hole => tracing::warn!(
                file = self.path,
                line = line.number,
                "skipped what a power cut left of an unanswered write"
            ),
            Content::Damaged(damage @ Damage::Utf16) => bail!("{}: {damage}", self.path),
            Content::Damaged(damage) => {
                counts.damaged_lines += 1;
                tracing::warn!(file = self.path, line = line.number, %damage, "skipped a damaged line");
                let suspicions = reading.checker.suspicions(stored)?;
                parsed.push(Parsed::Damage(self.no, line.number, suspicions));
            }
        }
        Ok(Some(stored.len() + 1 + if checked.is_trusted() { 0 } else { SIGNATURE_WEIGHT }))
    }

    /// Returns the lines that the log has lost. If there are none and `may_be_written` is set, it
    /// records the sound lines, so that the next opening need not check their signatures.
    pub fn end_reading(&self, reading: Reading, may_be_written: bool) -> Vec<Gap> {
        let folder = &self.files.folder;
        let mut end = self.end.lock();
        let gaps = reading.lines.gaps();
        self.is_failed.store(end.is_failed(), Relaxed);
        // A line that may not be on disk must not be recorded.
        if may_be_written && gaps.is_empty() && !end.sync_failed {
            let new = &reading.unrecorded;
            if end.lacks_record {
                end.lacks_record = self.note_failure(put_record(folder, &self.path, new));
            } else if !new.is_empty() {
                self.note_failure(append_to_record(folder, &self.path, new));
            }
        }
        gaps
    }

    /// Logs a failure to write the record, and returns whether there was one. A full disk must not
    /// stop reads, so the lines are left for a later opening to record.
    fn note_failure(&self, outcome: io::Result<()>) -> bool {
        if let Err(error) = &outcome {
            tracing::warn!(file = self.path, %error, "could not record what was checked");
        }
        outcome.is_err()
    }

    fn span(&self, offset: u64, stored: &[u8], checksum: u64) -> Span {
        Span { shard: self.no, offset, len: stored.len() as u32, checksum: checksum as u32 }
    }

    pub fn open(&self) -> io::Result<Box<dyn DiskFile>> {
        self.files.folder.open(&self.path, Mode::Read)
    }

    /// Checks by its checksum that `stored` is the line that was folded, and so parses. Returns its
    /// plaintext.
    pub fn decode<'a>(&self, span: Span, stored: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
        let line = (self.span(span.offset, stored, checksum(stored)) == span)
            .then(|| self.codec.decode(stored).ok());
        line.flatten().ok_or_else(|| self.changed())
    }

    /// Invalidates the tenant, because the file has changed since it was folded.
    pub fn changed(&self) -> io::Error {
        let cause = format!("{} was changed under the running service", self.path);
        io::Error::other(self.invalidation.get_or_init(|| cause).clone())
    }

    /// Returns the log's synced length, after waiting for any write in progress.
    pub fn synced_len(&self) -> u64 {
        self.end.lock().len
    }

    /// Writes and syncs all the lines, or leaves the file as it was.
    pub fn append(&self, verified: &Verified<impl AsRef<[Signed]>>) -> io::Result<Vec<Span>> {
        self.with_end(|end, file| {
            let bytes = verified.lines().map(|signed| signed.line().len() + 1).sum();
            let mut batch = Vec::with_capacity(bytes);
            let mut spans = Vec::new();
            let mut checksums = Vec::new();
            batch.extend(end.lacks_newline.then_some(b'\n'));
            for signed in verified.lines() {
                let stored = self.codec.encode(signed.line())?;
                let sum = checksum(&stored);
                checksums.push(sum);
                spans.push(self.span(end.len + batch.len() as u64, &stored, sum));
                batch.extend_from_slice(&stored);
                batch.push(b'\n');
            }
            if let Err(error) = durable::append(file, &batch) {
                // If the truncation fails too, it is tried again before the next write.
                if durable::truncate(file, end.len).is_err() {
                    end.tail = Tail::ToTruncate;
                }
                return Err(error);
            }
            end.len += batch.len() as u64;
            end.lacks_newline = false;
            if !end.lacks_record {
                self.note_failure(append_to_record(&self.files.folder, &self.path, &checksums));
            }
            Ok(spans)
        })
    }

    /// Whether the file needs [`Self::mend`] to succeed before it can take another write.
    pub fn is_failed(&self) -> bool {
        self.is_failed.load(Relaxed)
    }

    /// Truncates the file to its synced length, and rewrites it if its sync at open failed.
    pub fn mend(&self) -> io::Result<()> {
        if self.is_failed() { self.with_end(|_, _| Ok(())) } else { Ok(()) }
    }

    /// Locks the file, repairs its end, checks its length against the index, and runs `write`.
    fn with_end<T>(
        &self,
        write: impl FnOnce(&mut End, &mut dyn DiskFile) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut end = self.end.lock();
        let result = self.open_mended(&mut end).and_then(|mut file| write(&mut end, &mut *file));
        self.is_failed.store(end.is_failed(), Relaxed);
        result.map_err(|error| about(&self.path, error))
    }

    fn open_mended(&self, end: &mut End) -> io::Result<Box<dyn DiskFile>> {
        let folder = &self.files.folder;
        if let Some(cause) = self.invalidation.get() {
            return Err(io::Error::other(cause.clone()));
        }
        if end.sync_failed {
            folder.rewrite(&self.path)?;
            end.sync_failed = false;
        }
        let mut file = match end.name_is_synced {
            true => folder.open(&self.path, Mode::Append)?,
            false => folder.open_durably(&self.path)?,
        };
        end.name_is_synced = true;
        // A backup takes this lock too, so it never copies bytes that a failed write will truncate.
        file.lock()?;
        let len = file.len()?;
        let is_as_left = match end.tail {
            Tail::Nothing => len == end.len,
            Tail::Torn { file_len } => len == file_len,
            Tail::ToTruncate => len >= end.len,
        };
        if !is_as_left && end.len == 0 && end.tail == Tail::Nothing {
            // The tenant was opened without this file. If it is a copy, reopening the tenant would
            // skip it again, so fail the write and do not invalidate the tenant.
            bail!("it is a copy of another log, or has just appeared; run `verify`, then restart");
        } else if !is_as_left {
            return Err(self.changed());
        }
        if let Tail::Torn { .. } = end.tail {
            self.set_aside(&file.read_exactly(end.len, (len - end.len) as usize)?, end.len)?;
            end.tail = Tail::ToTruncate;
        }
        if end.tail == Tail::ToTruncate {
            durable::truncate(&mut *file, end.len)?;
            end.tail = Tail::Nothing;
        }
        Ok(file)
    }

    fn set_aside(&self, tail: &[u8], offset: u64) -> io::Result<()> {
        let path = torn_path(&self.path, offset, &random::name()?);
        let tail = self.codec.decode(tail).unwrap_or(tail.into());
        self.files.folder.put(&path, &self.files.codec(&path).encode(&tail)?)?;
        tracing::warn!(file = self.path, kept_in = path, "set aside an unfinished last line");
        Ok(())
    }
}
