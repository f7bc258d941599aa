//! `seal`, `unseal` and `rekey`. The caller holds the lease.

use std::{io, path::Path};

use super::{Progress, Report};
use crate::{
    activity::Damage,
    error::{about, bail},
    limits::{MIB, STORED_LINE_BYTES},
    store::{
        Files, Folder,
        blobs::BlobWriter,
        checked::{CheckedLine, Content, LineChecker, Snapshot},
        cipher::{LineCodec, StoreKey},
        disk::{FileKind, Mode},
        durable::Draft,
        files::Format,
        layout::{BACKUPS, CONVERTING, FORMAT, PROOFS, Part, SEALED},
        lines::{Line, Lines},
        listing::{FoundBlob, Listing},
        lost_lines,
        record::{checksum, put_record},
        transaction::{self, Step, Transaction},
    },
};

pub struct Conversion {
    pub from: Option<StoreKey>,
    pub to: Option<StoreKey>,
}

pub fn convert(
    store: &Folder,
    Conversion { from, to }: Conversion,
    progress: &Progress,
) -> io::Result<Report> {
    transaction::finish(store, CONVERTING)?;
    let (current, target) = (Format::read(store)?, Format::of(to.as_ref()));
    let state =
        to.as_ref().map_or("plain".to_owned(), |key| format!("sealed with key {}", key.id()));
    if current != target && current != Format::of(from.as_ref()) {
        match current.is_sealed() {
            true => {
                bail!("the store is sealed with another key than MANGROVE_STORE_KEY_FILE holds")
            }
            false => bail!("the store is plain; run `seal` first"),
        }
    }

    // A killed run may have left files in the other form.
    store.discard_drafts()?;
    store.discard(PROOFS)?;
    let report = Report::default();
    if current == target {
        return Ok(report.saying(format!("the store is {state}; nothing was left to do")));
    }

    let mut transaction = Transaction::begin(store)?;
    let old = Files::unchecked(store.at(""), from);
    let new = Files::unchecked(transaction.staged.at(""), to);
    let count = build(&old, &new, progress, &report)?;
    // No backup in the old form can be brought up to date, so the next begins in an empty folder.
    transaction.steps.push(Step::Remove(BACKUPS.into()));
    transaction.commit(CONVERTING)?;
    Ok(report.saying(format!("the store is now {state}; {count} files were converted")))
}

fn build(old: &Files, new: &Files, progress: &Progress, report: &Report) -> io::Result<usize> {
    for dir in SEALED {
        if old.folder.stat(dir)?.is_some() {
            new.folder.make_durable_dir(dir)?;
        }
    }
    let listing = Listing::of(&old.folder)?;
    let is_in_sealed = |path: &str| SEALED.iter().any(|dir| Path::new(path).starts_with(dir));
    // Such a folder could not be moved, and by then it would be too late to refuse.
    for path in listing.litter.iter().filter(|path| is_in_sealed(path)) {
        if matches!(old.folder.stat(path), Ok(Some(stat)) if stat.kind == FileKind::Folder) {
            old.folder.list(path).map_err(|error| about("move this out of the store", error))?;
        }
    }
    // A stray file may be a copy of a log or a key, so it is sealed like one.
    let (strays, others): (Vec<_>, _) =
        listing.strays.iter().partition(|it| is_in_sealed(&it.path));
    for stray in others {
        report.note(&stray.path, 0, "is no part of the store, and was left as it is");
    }
    let texts: Vec<_> = [&listing.keys, &listing.logs, &listing.torn, &listing.ledger]
        .into_iter()
        .flatten()
        .chain(strays)
        .collect();
    let sizes = texts.iter().map(|it| it.stat).chain(listing.blobs.iter().map(|it| it.stat));
    progress.expect(sizes.map(|stat| stat.len).sum());

    if let Some(log) = listing.gone_logs().first() {
        return Err(lost_lines(log));
    }
    let copies = old.logs(&listing)?.copies;
    for text in &texts {
        let original = copies.iter().find(|copy| copy.path == text.path).map(|it| &*it.original);
        let mut converter = Converter::new((old, new), &text.path, original, progress, report)?;
        match Part::of(&text.path) {
            Some(Part::Log) if original.is_none() => converter.add_log()?,
            _ => converter.add_text()?,
        }
        converter.finish()?;
    }
    for blob in &listing.blobs {
        let advice = "could not convert a blob; if it is damaged, restore it or move it out";
        convert_blob((old, new), blob, progress).map_err(|error| about(advice, error))?;
    }
    new.folder.put(FORMAT, &serde_json::to_vec(&Format::of(new.key.as_ref()))?)?;
    Ok(texts.len() + listing.blobs.len())
}

/// Converts one file. Blank, damaged and unfinished lines are converted like any other, so that the
/// way back gives the same bytes.
struct Converter<'a> {
    old: &'a Files,
    new: &'a Files,
    path: &'a str,
    /// The lines of a copy of a log may be sealed for its original.
    from: [LineCodec; 2],
    to: LineCodec,
    draft: Draft,
    batch: Vec<u8>,
    progress: &'a Progress,
    report: &'a Report,
}

impl<'a> Converter<'a> {
    fn new(
        (old, new): (&'a Files, &'a Files),
        path: &'a str,
        original: Option<&str>,
        progress: &'a Progress,
        report: &'a Report,
    ) -> io::Result<Self> {
        let (from, to) =
            ([path, original.unwrap_or(path)].map(|it| old.codec(it)), new.codec(path));
        Ok(Self {
            old,
            new,
            path,
            from,
            to,
            draft: new.folder.draft()?,
            batch: Vec::new(),
            progress,
            report,
        })
    }

    fn add_text(&mut self) -> io::Result<()> {
        let file = self.old.folder.open(self.path, Mode::Read)?;
        let mut lines = Lines::of(&*file, file.len()?);
        let next = if Part::of(self.path).is_none() { Lines::next_verbatim } else { Lines::next };
        while let Some(line) = next(&mut lines).map_err(|error| about(self.path, error))? {
            self.add(&line, false)?;
        }
        Ok(())
    }

    /// The new log gets a record of its own. No backup could mend a log once it is converted, so it
    /// must have lost no line.
    fn add_log(&mut self) -> io::Result<()> {
        let mut lines = Snapshot::of(&self.old.folder, self.path.into())?.read(&self.old.folder)?;
        let (mut checker, mut record) = (LineChecker::new(self.old, self.path), Vec::new());
        while let Some(checked @ CheckedLine { line, .. }) = lines.next()? {
            match checker.content(&checked)? {
                Content::Sound(..) => record.push(self.add(&line, false)?),
                // Nobody was promised it, and its zeros would not show through the other form.
                Content::Hole => {}
                Content::Damaged(damage @ Damage::Utf16) => bail!("{}: {damage}", self.path),
                content => {
                    _ = self.add(&line, matches!(content, Content::Damaged(Damage::Altered)))?
                }
            }
        }
        if !lines.gaps().is_empty() {
            return Err(lost_lines(self.path));
        }
        put_record(&self.new.folder, self.path, &record)
    }

    /// Answers with the checksum of the new line.
    fn add(&mut self, line: &Line, is_altered: bool) -> io::Result<u64> {
        let (path, number) = (self.path, line.number);
        let too_long = || io::Error::other(format!("{path}:{number}: longer than any record"));
        let stored = line.bytes.ok_or_else(too_long)?;
        let converted = match self.from.iter().find_map(|codec| codec.decode(stored).ok()) {
            Some(plain) if is_altered => {
                self.report.note(path, number, "was altered, and is kept as a damaged line");
                self.to.encode(&[b"damaged: ", &plain[..]].concat())?.into_owned()
            }
            Some(plain) => self.to.encode(&plain)?.into_owned(),
            None if Part::of(path).is_none() => stored.to_vec(),
            // Anybody could have written it, so it must not come to life in either form.
            None => {
                self.report.note(path, number, "does not open, and is kept as a damaged line");
                // What it seems to say is kept, so that a post which it took back stays hidden.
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
        self.batch.extend_from_slice(&converted);
        self.batch.extend(line.has_newline.then_some(b'\n'));
        self.progress.advance(stored.len() as u64 + 1)?;
        if self.batch.len() >= MIB {
            self.draft.write(&std::mem::take(&mut self.batch))?;
        }
        Ok(checksum(&converted))
    }

    fn finish(mut self) -> io::Result<()> {
        self.draft.write(&self.batch)?;
        self.new.folder.place(self.draft.finish()?, self.path)
    }
}

fn convert_blob(
    (old, new): (&Files, &Files),
    blob: &FoundBlob,
    progress: &Progress,
) -> io::Result<()> {
    let reader = old.open_found(blob)?;
    let place = new.blob(reader.digest);
    let converted = reader.copy_to(BlobWriter::new(new)?, |bytes| progress.advance(bytes))?;
    new.folder.place(converted, place.path())
}
