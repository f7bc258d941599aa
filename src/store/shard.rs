//! One subscription's log file: folding it, appending to it, and mending its end.

use std::{
    borrow::Cow,
    hash::BuildHasher,
    io,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use hashbrown::DefaultHashBuilder;
use parking_lot::Mutex;

use super::{
    Files,
    cipher::LineCodec,
    disk::{DiskFile, Mode},
    durable,
    layout::{LOG, TORN},
    lines::Lines,
    queue::Queue,
};
use crate::{
    activity::Event,
    error::{about, bail},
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
    hasher: DefaultHashBuilder,
    end: Mutex<End>,
    /// Mirrors `end`, for those who must not wait for a sync.
    is_failed: AtomicBool,
    retirement: Retirement,
}

/// Why a tenant's index is no longer to be trusted. Once this is set, none of its shards writes.
pub type Retirement = Arc<OnceLock<String>>;

/// Reads a log and holds no descriptor between two reads, since many tenants may be opening.
pub struct Reopening(Arc<Shard>, u64);

impl io::Read for Reopening {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.open()?.read_at(buffer, self.1)?;
        self.1 += count as u64;
        Ok(count)
    }
}

/// The state of the file's end.
#[derive(Default)]
struct End {
    /// What is synced and in the index.
    len: u64,
    beyond: Beyond,
    lacks_newline: bool,
    /// The sync at open failed, so any page may be in the cache alone.
    is_doubtful: bool,
    name_is_synced: bool,
}

impl End {
    fn is_failed(&self) -> bool {
        self.beyond != Beyond::Nothing || self.is_doubtful
    }
}

/// What may lie in the file past its synced length.
#[derive(Clone, Copy, Default, PartialEq)]
enum Beyond {
    #[default]
    Nothing,
    /// An unfinished line that an earlier process left, and whose bytes are to be kept.
    Torn { file_len: u64 },
    /// Any part of a batch that was refused.
    Refused,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub activities: u64,
    pub damaged_lines: u64,
}

impl Shard {
    /// A shard with nothing in it. Fold it first if its file exists.
    pub fn new(files: Arc<Files>, path: String, no: ShardNo, retirement: Retirement) -> Arc<Self> {
        let (codec, (queue, hasher, end, is_failed)) = (files.codec(&path), Default::default());
        Arc::new(Self { files, no, path, queue, codec, hasher, end, is_failed, retirement })
    }

    /// Starts the fold. A killed process may have left lines unsynced, so it syncs the file first.
    pub fn unfolded(self: &Arc<Self>) -> io::Result<Lines<Reopening>> {
        let (file, mut end) = (self.open()?, self.end.lock());
        *end = End { len: file.len()?, ..End::default() };
        if let Err(error) = durable::adopt(&*file) {
            tracing::error!(file = self.path, %error, "could not sync a log at open");
            end.is_doubtful = true;
        }
        Ok(Lines::new(Reopening(self.clone(), 0), end.len))
    }

    /// Parses the next line into `events`. `None` at the end of the file, and otherwise its length.
    pub fn fold_line(
        &self,
        lines: &mut Lines<Reopening>,
        tally: &mut Tally,
        events: &mut Vec<(Event, Span)>,
    ) -> io::Result<Option<usize>> {
        let mut end = self.end.lock();
        let Some(line) = lines.next().map_err(|error| about(&self.path, error))? else {
            self.is_failed.store(end.is_failed(), Relaxed);
            return Ok(None);
        };
        let stored = line.bytes.unwrap_or_default();
        end.lacks_newline = !line.has_newline;
        match line.parse(&self.codec) {
            Ok(None) => {}
            Ok(Some(activity)) => {
                tally.activities += 1;
                events.push((activity.into(), self.span(line.offset, stored)));
            }
            Err(_) if line.is_unfinished() => {
                (end.len, end.beyond) = (line.offset, Beyond::Torn { file_len: end.len });
                end.lacks_newline = false;
            }
            Err(damage) => {
                tally.damaged_lines += 1;
                tracing::warn!(file = self.path, line = line.number, %damage, "skipped a damaged line");
            }
        }
        Ok(Some(stored.len() + 1))
    }

    fn span(&self, offset: u64, stored: &[u8]) -> Span {
        let checksum = self.hasher.hash_one(stored) as u32;
        Span { shard: self.no, offset, len: stored.len() as u32, checksum }
    }

    pub fn open(&self) -> io::Result<Box<dyn DiskFile>> {
        self.files.folder.open(&self.path, Mode::Read)
    }

    /// The line that was folded from these bytes. It is known to parse.
    pub fn decode<'a>(&self, span: Span, stored: &'a [u8]) -> io::Result<Cow<'a, [u8]>> {
        let line = (self.span(span.offset, stored) == span).then(|| self.codec.decode(stored).ok());
        line.flatten().ok_or_else(|| self.changed())
    }

    /// Retires the tenant, because the file is no longer what was folded.
    pub fn changed(&self) -> io::Error {
        let cause = format!("{} was changed under the running service", self.path);
        io::Error::other(self.retirement.get_or_init(|| cause).clone())
    }

    /// Waits for a write that is under way.
    pub fn synced_len(&self) -> u64 {
        self.end.lock().len
    }

    /// Writes and syncs all the lines, or leaves the file as it was.
    pub fn append(&self, verified: &Verified<impl AsRef<[Signed]>>) -> io::Result<Vec<Span>> {
        self.with_end(|end, file| {
            let bytes = verified.lines().map(|signed| signed.line().len() + 1).sum();
            let (mut batch, mut spans) = (Vec::with_capacity(bytes), Vec::new());
            batch.extend(end.lacks_newline.then_some(b'\n'));
            for signed in verified.lines() {
                let stored = self.codec.encode(signed.line())?;
                spans.push(self.span(end.len + batch.len() as u64, &stored));
                batch.extend_from_slice(&stored);
                batch.push(b'\n');
            }
            if let Err(error) = durable::append(file, &batch) {
                // If this fails too, it is tried again before the next write.
                if durable::cut(file, end.len).is_err() {
                    end.beyond = Beyond::Refused;
                }
                return Err(error);
            }
            (end.len, end.lacks_newline) = (end.len + batch.len() as u64, false);
            Ok(spans)
        })
    }

    /// Whether the file's end awaits [`Self::mend`], so that it takes no writes.
    pub fn is_failed(&self) -> bool {
        self.is_failed.load(Relaxed)
    }

    /// Brings the file back to its synced length.
    pub fn mend(&self) -> io::Result<()> {
        if self.is_failed() { self.with_end(|_, _| Ok(())) } else { Ok(()) }
    }

    /// Runs `write` on a file that ends where the index thinks it does.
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
        if let Some(cause) = self.retirement.get() {
            return Err(io::Error::other(cause.clone()));
        }
        if end.is_doubtful {
            folder.rewrite(&self.path)?;
            end.is_doubtful = false;
        }
        let mut file = match end.name_is_synced {
            true => folder.open(&self.path, Mode::Append)?,
            false => folder.open_lasting(&self.path)?,
        };
        end.name_is_synced = true;
        // A backup takes this lock to learn a length that no failed write will take back.
        file.lock()?;
        let len = file.len()?;
        let is_as_left = match end.beyond {
            Beyond::Nothing => len == end.len,
            Beyond::Torn { file_len } => len == file_len,
            Beyond::Refused => len >= end.len,
        };
        if !is_as_left && end.len == 0 && end.beyond == Beyond::Nothing {
            // Folding the tenant again would leave a copy out again, so this must not retire it.
            bail!("it is a copy of another log, or has just appeared; run `verify`, then restart");
        } else if !is_as_left {
            return Err(self.changed());
        }
        if let Beyond::Torn { .. } = end.beyond {
            self.set_aside(&file.read_exactly(end.len, (len - end.len) as usize)?, end.len)?;
            end.beyond = Beyond::Refused;
        }
        if end.beyond == Beyond::Refused {
            durable::cut(&mut *file, end.len)?;
            end.beyond = Beyond::Nothing;
        }
        Ok(file)
    }

    fn set_aside(&self, tail: &[u8], offset: u64) -> io::Result<()> {
        let path = format!("{}.{offset}.{}", self.path.replacen(LOG, TORN, 1), random::name()?);
        let tail = self.codec.decode(tail).unwrap_or(tail.into());
        self.files.folder.put(&path, &self.files.codec(&path).encode(&tail)?)?;
        tracing::warn!(file = self.path, kept_in = path, "set aside an unfinished last line");
        Ok(())
    }
}
