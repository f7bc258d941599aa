//! One subscription's log file: folding it, appending to it, and mending its end.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use super::{
    Files,
    cipher::LineCodec,
    disk::{DiskFile, Mode},
    durable,
    files::{LOG, TORN},
    lines::Lines,
};
use crate::{
    activity::{Activity, Signed, Verified},
    error::{about, bail},
    random,
    reduce::{Name, Span},
};

pub struct Shard {
    files: Arc<Files>,
    name: Name,
    pub path: String,
    codec: LineCodec,
    end: Mutex<End>,
    /// Mirrors `end`, for those who must not wait for a sync.
    is_failed: AtomicBool,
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
    pub fn new(files: Arc<Files>, path: String, name: Name) -> Self {
        let codec = files.codec(&path);
        Self { files, name, path, codec, end: Mutex::default(), is_failed: AtomicBool::new(false) }
    }

    /// Hands every activity in the file to `apply`, in order.
    pub fn fold(&self, tally: &mut Tally, mut apply: impl FnMut(Activity, Span)) -> io::Result<()> {
        let file = self.open()?;
        let mut end = self.end.lock();
        *end = End { len: file.len()?, ..End::default() };
        let mut lines = Lines::of(&*file, end.len);
        while let Some(line) = lines.next().map_err(|error| about(&self.path, error))? {
            match line.parse(&self.codec) {
                Ok(None) => {}
                Ok(Some(activity)) => {
                    tally.activities += 1;
                    apply(activity, self.span(line.offset, line.bytes.unwrap_or_default()));
                }
                Err(_) if line.is_unfinished() => {
                    (end.len, end.beyond) = (line.offset, Beyond::Torn { file_len: end.len });
                    break;
                }
                Err(damage) => {
                    tally.damaged_lines += 1;
                    tracing::warn!(file = self.path, line = line.number, %damage, "skipped a damaged line");
                }
            }
            end.lacks_newline = !line.has_newline;
        }
        if let Err(error) = durable::adopt(&*file) {
            tracing::error!(file = self.path, %error, "could not sync a log at open");
            end.is_doubtful = true;
        }
        self.is_failed.store(end.is_failed(), Relaxed);
        Ok(())
    }

    fn span(&self, offset: u64, stored: &[u8]) -> Span {
        Span { shard: self.name, offset, len: stored.len() as u32 }
    }

    pub fn open(&self) -> io::Result<Box<dyn DiskFile>> {
        self.files.folder.open(&self.path, Mode::Read)
    }

    /// `None` if the line has been damaged since it was folded.
    pub fn read(
        &self,
        file: &(dyn DiskFile + 'static),
        span: Span,
    ) -> io::Result<Option<Activity>> {
        let stored = file.read_exactly(span.offset, span.len as usize)?;
        let parsed = self.codec.decode(&stored).and_then(|line| Activity::parse(&line));
        let warn = |damage: &_| {
            tracing::warn!(file = self.path, offset = span.offset, %damage, "skipped a damaged line");
        };
        Ok(parsed.inspect_err(warn).ok())
    }

    /// Writes and syncs all the records, or leaves the file as it was.
    pub fn append(&self, verified: &Verified<impl AsRef<[Signed]>>) -> io::Result<Vec<Span>> {
        self.with_end(|end, file| {
            let bytes = verified.records().map(|record| record.line().len() + 1).sum();
            let (mut batch, mut spans) = (Vec::with_capacity(bytes), Vec::new());
            batch.extend(end.lacks_newline.then_some(b'\n'));
            for record in verified.records() {
                let stored = self.codec.encode(record.line())?;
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
        if !is_as_left {
            bail!("something else has changed the file; restart the service");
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
