//! `seal`, `unseal` and `rekey`. The caller holds the lease.
//!
//! The converted files are built in `tmp`, where a crash costs nothing. One rename then commits
//! them as `converting`. From there on the service refuses the store, and any later run first
//! finishes moving them into place, which needs no key.

use std::io;

use super::{Progress, Report};
use crate::{
    error::{about, bail},
    limits::{MIB, STORED_LINE_BYTES},
    random,
    store::{
        Files, Folder,
        blobs::{BlobReader, BlobWriter, is_blob},
        cipher::StoreKey,
        disk::Mode,
        durable::TMP,
        files::{BLOBS, CONVERTING, FORMAT, Format, KEYS, LOG, TORN},
        lines::Lines,
    },
};

/// Actor documents hold only what is public.
const SEALED: [&str; 4] = [KEYS, LOG, TORN, BLOBS];

pub struct Conversion {
    pub from: Option<StoreKey>,
    pub to: Option<StoreKey>,
}

pub fn convert(
    store: &Folder,
    Conversion { from, to }: Conversion,
    progress: &Progress,
) -> io::Result<Report> {
    finish(store)?;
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
    let report = Report::default();
    if current == target {
        return Ok(report.saying(format!("the store is {state}; nothing was left to do")));
    }

    let staging = format!("{TMP}/{}", random::name()?);
    store.make_lasting_dir(&staging)?;
    let old = Files { folder: store.at(""), key: from };
    let new = Files { folder: store.at(&staging), key: to };
    let built = build(&old, &new, progress, &report);
    let count = built.or_else(|error| store.discard(&staging).and(Err(error)))?;
    store.rename(&staging, CONVERTING)?;
    finish(store)?;
    Ok(report.saying(format!("the store is now {state}; {count} files were converted")))
}

fn build(old: &Files, new: &Files, progress: &Progress, report: &Report) -> io::Result<usize> {
    let mut files = Vec::new();
    for dir in SEALED {
        if old.folder.stat(dir)?.is_some() {
            new.folder.make_lasting_dir(dir)?;
            files.extend(old.folder.walk(dir)?);
        }
    }
    progress.expect(files.iter().map(|(_, stat)| stat.len).sum());
    for (path, _) in &files {
        match path.starts_with(BLOBS) {
            true if is_blob(path) => convert_blob(old, new, path, progress).map_err(|error| {
                about(
                    "could not convert a blob; if it is damaged, restore it or move it out",
                    error,
                )
            })?,
            true => bail!("{path} is not a blob and cannot be converted; move it out of the store"),
            false => convert_lines(old, new, path, progress, report)?,
        }
    }
    new.folder.put(FORMAT, &serde_json::to_vec(&Format::of(new.key.as_ref()))?)?;
    Ok(files.len())
}

/// Blank, damaged and unfinished lines are converted like any other, so that the way back gives
/// the same bytes.
fn convert_lines(
    old: &Files,
    new: &Files,
    path: &str,
    progress: &Progress,
    report: &Report,
) -> io::Result<()> {
    let (file, from, to) = (old.folder.open(path, Mode::Read)?, old.codec(path), new.codec(path));
    let (mut lines, mut draft, mut batch) =
        (Lines::of(&*file, file.len()?), new.folder.draft()?, Vec::new());
    while let Some(line) = lines.next()? {
        let too_long =
            || io::Error::other(format!("{path}:{}: longer than any record", line.number));
        let stored = line.bytes.ok_or_else(too_long)?;
        let start = batch.len();
        match from.decode(stored) {
            Ok(plain) => batch.extend_from_slice(&to.encode(&plain)?),
            // Anybody could have written it, so it must not come to life in either form.
            Err(_) => {
                report.note(path, line.number, "does not open, and is kept as a damaged line");
                batch.extend([b"damaged: ", stored].concat());
            }
        }
        if batch.len() - start >= STORED_LINE_BYTES {
            return Err(too_long());
        }
        batch.extend(line.has_newline.then_some(b'\n'));
        progress.advance(stored.len() as u64 + 1)?;
        if batch.len() >= MIB {
            draft.write(&std::mem::take(&mut batch))?;
        }
    }
    draft.write(&batch)?;
    new.folder.place(draft.finish()?, path)
}

fn convert_blob(old: &Files, new: &Files, path: &str, progress: &Progress) -> io::Result<()> {
    let (mut reader, mut writer) = (
        BlobReader::open(old, &old.blob_at(path).ok_or(io::ErrorKind::NotFound)?)?,
        BlobWriter::new(new)?,
    );
    while !reader.is_done() {
        let chunk = reader.next_chunk()?;
        writer.write(&chunk)?;
        progress.advance(chunk.len() as u64)?;
    }
    new.folder.place(writer.finish(reader.digest)?, new.blob(reader.digest).path())
}

/// Each step can be repeated. The staged `format.json` goes last, and says that steps remain.
fn finish(store: &Folder) -> io::Result<()> {
    // An earlier run may have made or removed it, and died before its sync.
    store.sync_name(CONVERTING)?;
    if let Some(format) = store.read(&format!("{CONVERTING}/{FORMAT}"))? {
        for dir in SEALED {
            let staged = format!("{CONVERTING}/{dir}");
            if store.stat(&staged)?.is_some() {
                store.remove(dir)?;
                store.rename(&staged, dir)?;
            }
        }
        serde_json::from_slice::<Format>(&format)?.record(store)?;
    }
    store.remove(CONVERTING)
}
