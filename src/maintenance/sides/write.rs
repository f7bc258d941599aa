//! Carries out a plan: copies files and lines, and signs stubs and new lines.
//!
//! The store changes in one staged transaction. The backup is written file by file, in the order
//! that the store was, so a crash leaves it consistent and keeps what was already copied.

use std::{collections::HashMap, io};

use ed25519_dalek::SigningKey;

use super::{Line, Log, Pair, Progress, Side, Sides, State};
use crate::{
    activity::{canonical, signed_line},
    error::about,
    limits::{MIB, SMALL_BYTES},
    random,
    store::{
        Files, Folder,
        disk::{Mode, if_present},
        durable,
        layout::{ledger_path, record_path, torn_path},
        ledger::Erasure,
        record::{checksum, put_record},
        room::Room,
        transaction::{Step, Transaction},
    },
};

/// The changes to make to one side, in the order of these fields.
#[derive(Default)]
pub struct Plan<'a> {
    /// The paths of the files to copy from the other side.
    pub copies: Vec<String>,
    pub logs: Vec<Log<'a>>,
    pub removals: Vec<String>,
    pub erasures: Vec<Erasure>,
}

pub struct Writer<'a> {
    files: Pair<&'a Files>,
    target: Side,
    /// `None` for the backup, which is written in place.
    transaction: Option<Transaction>,
    folder: Folder,
    progress: &'a Progress,
    keys: HashMap<String, Option<SigningKey>>,
    /// An erasure may be what makes room, so its small writes may use the disk's reserve.
    pub is_erasing: bool,
    pub new_bytes: u64,
}

impl<'a> Writer<'a> {
    pub fn new(Sides { files, progress, .. }: &Sides<'a>, target: Side) -> io::Result<Self> {
        let files = *files;
        let own = &files[target].folder;
        let transaction = (target == Side::Store).then(|| Transaction::begin(own)).transpose()?;
        let folder = transaction.as_ref().map_or(own, |it| &it.staged).at("");
        let keys = HashMap::new();
        Ok(Self {
            files,
            target,
            transaction,
            folder,
            progress,
            keys,
            is_erasing: false,
            new_bytes: 0,
        })
    }

    pub fn apply(&mut self, plan: &Plan) -> io::Result<()> {
        plan.copies.iter().try_for_each(|path| self.copy(path))?;
        plan.logs.iter().try_for_each(|log| self.write_log(log))?;
        self.remove(&plan.removals)?;
        for erasure in &plan.erasures {
            erasure.put(self.files[self.target], &self.folder)?;
            self.place(ledger_path(erasure.number));
        }
        Ok(())
    }

    pub fn commit(self, name: &str) -> io::Result<()> {
        self.transaction.map_or(Ok(()), |transaction| transaction.commit(name))
    }

    fn place(&mut self, path: String) {
        self.transaction.iter_mut().for_each(|it| it.steps.push(Step::Place(path.clone())));
    }

    fn remove(&mut self, paths: &[String]) -> io::Result<()> {
        let Some(transaction) = &mut self.transaction else {
            return self.folder.remove_all(paths.iter().map(String::as_str));
        };
        transaction.steps.extend(paths.iter().cloned().map(Step::Remove));
        Ok(())
    }

    /// Fails if the backup would grow into the disk's reserve, since the store may share that disk.
    fn require_room(&self, growth: u64) -> io::Result<()> {
        let is_exempt = growth == 0 || self.is_erasing && growth <= SMALL_BYTES as u64;
        if self.target == Side::Store || is_exempt {
            return Ok(());
        }
        let left = Room::left_in(&self.folder)?.less(Room::for_file(growth));
        left.map(drop).map_err(|error| about(&self.folder, error))
    }

    /// Copies a file from the other side. Skips a file that is gone, as `gc` may have removed it.
    fn copy(&mut self, path: &str) -> io::Result<()> {
        let source = self.files[self.target.other()].folder.open(path, Mode::Read);
        let Some(file) = if_present(source)? else { return Ok(()) };
        let len = file.len()?;
        self.require_room(len)?;
        self.progress.expect(len);
        let mut draft = self.folder.draft()?;
        for block in file.blocks(len) {
            let bytes = block?;
            draft.write(&bytes)?;
            self.progress.advance(bytes.len() as u64)?;
        }
        self.new_bytes += len;
        self.place(path.to_owned());
        self.folder.place(draft.finish()?, path)
    }

    fn write_log(&mut self, log: &Log) -> io::Result<()> {
        let path = &log.path;
        let found = &log.found[self.target];
        if log.is_removed() {
            return self.remove(&[record_path(path), path.clone()]);
        }
        self.require_room(log.bytes().saturating_sub(found.snapshot.len()))?;
        self.set_aside(log)?;
        let mut old_record = found.snapshot.record(&self.files[self.target].folder)?;
        let record = match log.prefix_len(self.target) {
            _ if log.is_unchanged_in(self.target) && !found.snapshot.lacks_newline() => {
                self.write_lines(log, log.lines.len(), |_| Ok(()))?
            }
            Some(kept) if self.transaction.is_none() => self.append(log, kept)?,
            _ => {
                // The old file stays until the new one is whole.
                self.require_room(if self.is_erasing { 0 } else { log.bytes() })?;
                // Remove the old record first, or a crash would make erased lines look missing.
                if self.transaction.is_none() && old_record.take().is_some() {
                    self.folder.remove(&record_path(path))?;
                }
                let mut draft = self.folder.draft()?;
                let record = self.write_lines(log, 0, |block| draft.write(block))?;
                self.place(path.clone());
                self.folder.place(draft.finish()?, path).map(|()| record)?
            }
        };
        if old_record.as_ref() != Some(&record) {
            self.place(record_path(path));
            put_record(&self.folder, path, &record)?;
        }
        Ok(())
    }

    fn append(&mut self, log: &Log, kept: usize) -> io::Result<Vec<u64>> {
        let end: u64 = log.lines[..kept].iter().map(Line::bytes_to_write).sum();
        let mut file = self.folder.open_durably(&log.path)?;
        let old_end = end.min(file.len()?);
        let mut append = || {
            // The last line may lack its newline, or a killed backup may have left half a line.
            if old_end < end { file.append(b"\n") } else { file.truncate(end) }?;
            let record = self.write_lines(log, kept, |block| file.append(block))?;
            durable::append(&mut *file, b"").map(|()| record)
        };
        append().or_else(|error| durable::truncate(&mut *file, old_end).and(Err(error)))
    }

    /// Saves the lines that were given up to `torn/`, in case a person can still read them.
    fn set_aside(&mut self, log: &Log) -> io::Result<()> {
        let Some(first) = log.given_up.first() else { return Ok(()) };
        let path = torn_path(&log.path, first.number, &random::name()?);
        let mut reader = log.reader();
        let mut draft = self.folder.draft()?;
        let codec = self.files[self.target].codec(&path);
        for line in &log.given_up {
            draft.write(&[&codec.encode(reader.stored(line)?)?[..], b"\n"].concat())?;
        }
        self.place(path.clone());
        self.folder.place(draft.finish()?, &path)
    }

    /// Passes lines from index `first` on to `write`, in blocks. Returns the whole log's record.
    fn write_lines(
        &mut self,
        log: &Log,
        first: usize,
        mut write: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<Vec<u64>> {
        let mut reader = log.reader();
        let codec = self.files[self.target].codec(&log.path);
        let mut block = Vec::new();
        let mut record = Vec::new();
        self.progress.expect(log.lines[first..].iter().map(Line::bytes_to_write).sum());
        for (place, line) in log.lines.iter().enumerate() {
            let start = block.len();
            let mut sum = line.checksum;
            if line.needs_signing() {
                let mut activity = reader.activity(line)?;
                let text = match self.key_of(activity.actor())? {
                    Some(key) => signed_line(&mut activity, key)?,
                    None => canonical::encode(&activity.without_signature())?,
                };
                block.extend([&codec.encode(&text)?[..], b"\n"].concat());
                sum = checksum(&block[start..]);
            } else if place >= first && line.state != State::Missing {
                block.extend_from_slice(reader.stored(line)?);
                block.push(b'\n');
            }
            // A missing line keeps its checksum in the record until the line is given up.
            if line.is_trusted || !matches!(line.state, State::Blank | State::Damaged) {
                record.push(sum);
            }
            if block.len() >= MIB || place + 1 == log.lines.len() {
                self.new_bytes += block.len() as u64;
                self.progress.advance(block.len() as u64)?;
                write(&std::mem::take(&mut block))?;
            }
        }
        Ok(record)
    }

    /// Loads an actor's signing key from either side. If neither has it, their lines stay unsigned.
    fn key_of(&mut self, actor: &str) -> io::Result<Option<&SigningKey>> {
        if !self.keys.contains_key(actor) {
            self.keys.insert(actor.to_owned(), self.files.signing_key(actor)?);
        }
        Ok(self.keys[actor].as_ref())
    }
}
