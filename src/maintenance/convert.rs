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
        checked::{Content, LineChecker, NewRecord, checksum},
        cipher::StoreKey,
        disk::{FileKind, Mode},
        files::Format,
        layout::{CONVERTING, FORMAT, PROOFS, Part, SEALED},
        lines::Lines,
        listing::{FoundBlob, Listing},
        transaction::{self, Transaction},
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

    let transaction = Transaction::begin(store)?;
    let old = Files::unchecked(store.at(""), from);
    let new = Files::unchecked(transaction.staged.at(""), to);
    let count = build(&old, &new, progress, &report)?;
    transaction.commit(CONVERTING, [])?;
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

    let copies = old.logs(&listing)?.copies;
    for text in &texts {
        let original = copies.iter().find(|copy| copy.path == text.path).map(|it| &*it.original);
        convert_lines((old, new), &text.path, original, progress, report)?;
    }
    for blob in &listing.blobs {
        let advice = "could not convert a blob; if it is damaged, restore it or move it out";
        convert_blob((old, new), blob, progress).map_err(|error| about(advice, error))?;
    }
    new.folder.put(FORMAT, &serde_json::to_vec(&Format::of(new.key.as_ref()))?)?;
    Ok(texts.len() + listing.blobs.len())
}

/// Blank, damaged and unfinished lines are converted like any other, so that the way back gives
/// the same bytes. The lines of a copy may be sealed for its `original`.
fn convert_lines(
    (old, new): (&Files, &Files),
    path: &str,
    original: Option<&str>,
    progress: &Progress,
    report: &Report,
) -> io::Result<()> {
    let (file, is_stray) = (old.folder.open(path, Mode::Read)?, Part::of(path).is_none());
    let (from, from_original) = (old.codec(path), old.codec(original.unwrap_or(path)));
    let (to, mut draft, mut batch) = (new.codec(path), new.folder.draft()?, Vec::new());
    // The new log gets a record of its own, and an altered line must not pass for sound in it.
    let is_log = matches!(Part::of(path), Some(Part::Log)) && original.is_none();
    let mut check = is_log
        .then(|| LineChecker::new(old, path))
        .transpose()?
        .map(|it| (it, NewRecord::default()));
    let mut lines = Lines::of(&*file, file.len()?);
    let next = if is_stray { Lines::next_verbatim } else { Lines::next };
    while let Some(line) = next(&mut lines).map_err(|error| about(path, error))? {
        let too_long =
            || io::Error::other(format!("{path}:{}: longer than any record", line.number));
        let stored = line.bytes.ok_or_else(too_long)?;
        let start = batch.len();
        let checked = check.as_mut().map(|(checker, _)| checker.check(old, &line)).transpose()?;
        match from.decode(stored).or_else(|_| from_original.decode(stored)) {
            Ok(plain)
                if checked
                    .as_ref()
                    .is_some_and(|it| matches!(it.content, Content::Damaged(Damage::Altered))) =>
            {
                report.note(path, line.number, "was altered, and is kept as a damaged line");
                batch.extend_from_slice(&to.encode(&[b"damaged: ", &plain[..]].concat())?);
            }
            // Nobody was promised it, and its zeros would not show through the other form.
            _ if checked.as_ref().is_some_and(|it| matches!(it.content, Content::Hole(_))) => {}
            Ok(plain) => batch.extend_from_slice(&to.encode(&plain)?),
            Err(_) if is_stray => batch.extend_from_slice(stored),
            // Anybody could have written it, so it must not come to life in either form.
            Err(_) => {
                report.note(path, line.number, "does not open, and is kept as a damaged line");
                // What it seems to say is kept, so that a post which it took back stays hidden.
                let text =
                    String::from_utf8_lossy(&from.salvage(stored)).replace(char::is_control, "?");
                match text.is_empty() {
                    true => batch.extend([b"damaged: ", stored].concat()),
                    false => {
                        batch.extend_from_slice(&to.encode(format!("damaged: {text}").as_bytes())?)
                    }
                }
            }
        }
        if batch.len() - start >= STORED_LINE_BYTES {
            return Err(too_long());
        }
        if let Some(((_, record), _)) =
            check.as_mut().zip(checked).filter(|(_, it)| matches!(it.content, Content::Sound(..)))
        {
            record.add(&new.folder, checksum(&batch[start..]))?;
        }
        batch.extend(line.has_newline.then_some(b'\n'));
        progress.advance(stored.len() as u64 + 1)?;
        if batch.len() >= MIB {
            draft.write(&std::mem::take(&mut batch))?;
        }
    }
    draft.write(&batch)?;
    check.map(|(_, record)| record.place(&new.folder, path)).transpose()?;
    new.folder.place(draft.finish()?, path)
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
