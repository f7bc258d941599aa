//! `seal`, `unseal` and `rekey`. The caller holds the lease.

use std::{
    io::{self, BufWriter, Write},
    path::Path,
};

use super::Task;
use crate::{
    activity::Damage,
    error::{about, bail},
    limits::{MIB, STORED_LINE_BYTES},
    store::{
        Content, Files, LineChecker, Listing, Snapshot,
        blobs::BlobWriter,
        cipher::{LineCodec, StoreKey},
        disk::FileKind,
        durable::Draft,
        files::Format,
        layout::{BACKUPS, CONVERTING, FORMAT, PROOFS, Part, SEALED},
        lines::{Line, Lines},
        listing::FoundBlob,
        lost_lines,
        record::{checksum, put_record},
        transaction::{Step, Transaction},
    },
};

pub struct Conversion {
    pub from: Option<StoreKey>,
    pub to: Option<StoreKey>,
}

impl Task<'_> {
    pub fn convert(&self, Conversion { from, to }: Conversion) -> io::Result<String> {
        let store = &self.files.folder;
        let current = Format::read(store)?;
        let target = Format::of(to.as_ref());
        let state =
            to.as_ref().map_or("plain".into(), |key| format!("sealed with key {}", key.id()));
        if current != target && current != Format::of(from.as_ref()) {
            if !current.is_sealed() {
                bail!("the store is plain; run `seal` first");
            }
            bail!("the store is sealed with another key than MANGROVE_STORE_KEY_FILE holds");
        }

        // A killed run may have left files in the other form.
        store.discard_drafts()?;
        store.discard(PROOFS)?;
        if current == target {
            return Ok(format!("the store is {state}; nothing was left to do"));
        }
        let mut transaction = Transaction::begin(store)?;
        let count = self.convert_into(&Files::unchecked(transaction.staged.at(""), to))?;
        // A backup in the old format cannot be updated, so the next must start in an empty folder.
        transaction.steps.push(Step::Remove(BACKUPS.into()));
        transaction.commit(CONVERTING)?;
        Ok(format!("the store is now {state}; {count} files were converted"))
    }

    fn convert_into(&self, new: &Files) -> io::Result<usize> {
        let old = &self.files;
        let listing = Listing::of(&self.files.folder)?;
        for dir in SEALED {
            old.folder.stat(dir)?.map(|_| new.folder.make_durable_dir(dir)).transpose()?;
        }
        let is_sealed = |path: &str| SEALED.iter().any(|dir| Path::new(path).starts_with(dir));
        // An unreadable folder would fail the move after the commit, so refuse it now.
        for path in listing.litter.iter().filter(|path| is_sealed(path)) {
            if matches!(old.folder.stat(path), Ok(Some(stat)) if stat.kind == FileKind::Folder) {
                let advise = |error| about("move this out of the store", error);
                old.folder.list(path).map_err(advise)?;
            }
        }
        // A stray file may be a copy of a log or a key, so it is sealed too.
        let (mut texts, others): (Vec<_>, _) =
            listing.strays.iter().partition(|it| is_sealed(&it.path));
        for stray in others {
            self.report.note(&stray.path, 0, "is no part of the store, and was left as it is");
        }
        texts.extend(
            [&listing.keys, &listing.logs, &listing.torn, &listing.ledger].into_iter().flatten(),
        );
        let sizes = texts.iter().map(|it| it.stat).chain(listing.blobs.iter().map(|it| it.stat));
        self.progress.expect(sizes.map(|stat| stat.len).sum());

        if let Some(log) = listing.gone_logs().first() {
            return Err(lost_lines(log));
        }
        let copies = old.logs(&listing)?.copies;
        for path in texts.iter().map(|it| &*it.path) {
            self.convert_text(path, copies.get(path).map(String::as_str), new)?;
        }
        for blob in &listing.blobs {
            let advice = "could not convert a blob; if it is damaged, restore it or move it out";
            self.convert_blob(blob, new).map_err(|error| about(advice, error))?;
        }
        new.folder.put(FORMAT, &serde_json::to_vec(&Format::of(new.key.as_ref()))?)?;
        Ok(texts.len() + listing.blobs.len())
    }

    /// `original` is set if the file is a copy of that log.
    fn convert_text(&self, path: &str, original: Option<&str>, new: &Files) -> io::Result<()> {
        let from = [path, original.unwrap_or(path)].map(|it| self.files.codec(it));
        let out = BufWriter::with_capacity(MIB, new.folder.draft()?);
        let mut converter = Converter { task: self, path, from, to: new.codec(path), out };
        match Part::of(path) {
            Some(Part::Log) if original.is_none() => {
                put_record(&new.folder, path, &converter.add_log()?)?
            }
            _ => converter.add_text()?,
        }
        new.folder.place(converter.out.into_inner()?.finish()?, path)
    }

    fn convert_blob(&self, blob: &FoundBlob, new: &Files) -> io::Result<()> {
        let reader = self.files.open_found(blob)?;
        let place = new.blob(reader.digest);
        let copy = reader.copy_to(BlobWriter::new(new)?, |it| self.progress.advance(it))?;
        new.folder.place(copy, place.path())
    }
}

/// Converts one file. Blank, damaged and unfinished lines are converted like any other, so that
/// converting back gives the same bytes.
struct Converter<'a> {
    task: &'a Task<'a>,
    path: &'a str,
    /// The file's own codec, then its original's: a copied log is sealed under the original path.
    from: [LineCodec; 2],
    to: LineCodec,
    out: BufWriter<Draft>,
}

impl Converter<'_> {
    fn add_text(&mut self) -> io::Result<()> {
        let mut lines = Lines::open(&self.task.files.folder, self.path, 0)?;
        let next = if Part::of(self.path).is_none() { Lines::next_verbatim } else { Lines::next };
        while let Some(line) = next(&mut lines)? {
            self.add(&line, false)?;
        }
        Ok(())
    }

    /// Converts a log, and returns the checksums for its new record. Fails if a line is missing,
    /// because no older backup could mend the log once it is converted.
    fn add_log(&mut self) -> io::Result<Vec<u64>> {
        let old = &self.task.files;
        let mut lines = Snapshot::of(&old.folder, self.path.into())?.read(&old.folder)?;
        let mut checker = LineChecker::new(old, self.path);
        let mut record = Vec::new();
        while let Some(checked) = lines.next()? {
            match checker.content(&checked)? {
                Content::Sound(..) => record.push(self.add(&checked.line, false)?),
                // Drop it: the write was never acknowledged, and conversion would hide its zeros.
                Content::Hole => {}
                Content::Damaged(damage @ Damage::Utf16) => bail!("{}: {damage}", self.path),
                Content::Damaged(Damage::Altered) => _ = self.add(&checked.line, true)?,
                _ => _ = self.add(&checked.line, false)?,
            }
        }
        if lines.gaps().is_empty() { Ok(record) } else { Err(lost_lines(self.path)) }
    }

    /// Converts and writes one line, and returns the new line's checksum.
    fn add(&mut self, line: &Line, is_altered: bool) -> io::Result<u64> {
        let path = self.path;
        let number = line.number;
        let too_long = || io::Error::other(format!("{path}:{number}: longer than any record"));
        let stored = line.bytes.ok_or_else(too_long)?;
        let converted = match self.from.iter().find_map(|codec| codec.decode(stored).ok()) {
            Some(plain) if is_altered => {
                self.task.report.note(path, number, "was altered, and is kept as a damaged line");
                self.to.encode(&[b"damaged: ", &plain[..]].concat())?.into_owned()
            }
            Some(plain) => self.to.encode(&plain)?.into_owned(),
            None if Part::of(path).is_none() => stored.to_vec(),
            // Anybody could have written this line, so it must never become valid in either format.
            None => {
                self.task.report.note(path, number, "does not open, and is kept as a damaged line");
                // Keep any salvaged text, so that a post which the line took back stays hidden.
                let text = String::from_utf8_lossy(&self.from[0].salvage(stored))
                    .replace(char::is_control, "?");
                match text.is_empty() {
                    true => [b"damaged: ", stored].concat(),
                    false => self.to.encode(format!("damaged: {text}").as_bytes())?.into_owned(),
                }
            }
        };
        if converted.len() >= STORED_LINE_BYTES {
            return Err(too_long());
        }
        self.out.write_all(&converted)?;
        self.out.write_all(if line.has_newline { b"\n" } else { b"" })?;
        self.task.progress.advance(stored.len() as u64 + 1)?;
        Ok(checksum(&converted))
    }
}
