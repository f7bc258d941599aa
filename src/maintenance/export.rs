//! `export`: all that one member and their agent wrote, in the clear, and nothing of anybody
//! else's. It only reads the store, so it is safe beside a running service.

use std::{collections::HashSet, fmt::Write as _, io};

use super::{Progress, Report};
use crate::{
    activity::Activity,
    error::bail,
    identity::{Address, Digest, Id, Kind},
    limits::MIB,
    store::{
        Files, Folder,
        actors::document_path,
        checked::{Content, LineChecker, Snapshot},
        durable::{Draft, TMP},
        layout::{ACTORS, LOG, is_litter, shard_of},
        listing::Listing,
    },
    text::printable,
};

const INDEX: &str = "index.txt";

/// A draft that is written in large pieces.
struct Text {
    draft: Draft,
    buffer: Vec<u8>,
}

/// The index is placed last, so an export without one is unfinished.
pub fn export(
    files: &Files,
    account: &Id,
    out: &Folder,
    progress: &Progress,
) -> io::Result<Report> {
    let target = out.root().display();
    if files.folder.contains(out.root()) {
        bail!("{target} is inside the store; export to a folder outside it");
    } else if !out.list("")?.iter().all(|path| is_litter(path)) {
        bail!("{target} is not empty; export to a new folder, so that nothing else is handed over");
    }
    let logs = files.logs(&Listing::of_logs(&files.folder, None)?)?;
    logs.require_decided()?;
    let actors =
        [Kind::Person, Kind::Agent].map(|kind| Address::Actor(account.as_str(), kind).text());
    let (report, mut index) = (Report::default(), None);
    let (mut count, mut digests) = (0, HashSet::new());
    for path in &logs.real {
        let (log, mut checker) =
            (Snapshot::of(&files.folder, path.clone())?, LineChecker::new(files, path));
        let (mut lines, mut theirs, mut damaged) = (log.read(&files.folder)?, None, Vec::new());
        progress.expect(log.len());
        while let Some(checked) = lines.next()? {
            progress.advance(checked.line.end - checked.line.offset)?;
            match checker.content(&checked)? {
                Content::Sound(activity, text)
                    if actors.iter().any(|it| it == activity.actor()) =>
                {
                    count += 1;
                    digests.extend(activity.object().and_then(|it| Digest::parse(&it.blob)));
                    Text::add(&mut theirs, out, &[text.trim_ascii(), b"\n"].concat())?;
                    Text::add(&mut index, out, entry(path, &activity).as_bytes())?;
                }
                Content::Damaged(damage) => {
                    let number = *damaged.push_mut(checked.line.number);
                    report.note(path, number, format!("may be theirs, and is damaged: {damage}"));
                }
                _ => {}
            }
        }
        for gap in lines.gaps() {
            gap.loss(&damaged).iter().for_each(|loss| report.fault(path, gap.lines.start, loss));
        }
        theirs.map(|it| it.place(out, &path.replacen(LOG, "lines", 1))).transpose()?;
    }
    let Some(index) = index else { bail!("the account {account} has written nothing") };

    let blobs = Listing::of(&files.folder)?.blobs;
    for digest in &digests {
        let place = files.blob(*digest);
        let copy = || {
            let at = blobs.binary_search_by(|blob| blob.path().cmp(place.path()));
            let mut reader =
                files.open_found(&blobs[at.map_err(|_| io::Error::other("is missing"))?])?;
            let mut draft = out.draft()?;
            while !reader.is_done() {
                draft.write(&reader.next_chunk()?)?;
            }
            // A member chose the file's name, so it is only in the index.
            out.place(draft.finish()?, &format!("files/{digest}"))
        };
        copy().unwrap_or_else(|error| report.fault(place.path(), 0, error));
    }
    for path in actors.map(|actor| document_path(&actor)) {
        match files.folder.read(&path)? {
            Some(document) => out.put(&path.replacen(ACTORS, "public-keys", 1), &document)?,
            None => report.fault(&path, 0, "is missing"),
        }
    }
    index.place(out, INDEX)?;
    out.remove(TMP)?;
    let summary = format!(
        "exported {count} lines and {} files to {target}; read {INDEX} first",
        digests.len()
    );
    Ok(report.saying(summary))
}

/// What the index says of one line. Typed text is indented and cannot steer a terminal.
fn entry(log: &str, activity: &Activity) -> String {
    let ((stamp, id), actor) = (activity.stamp_and_id(), activity.actor());
    let (verb, (tenant, subscription)) = (activity.verb_name(), shard_of(log).unwrap_or_default());
    let mut entry =
        printable(&format!("{stamp}  {verb}  by {actor}  in {tenant}/{subscription}  {id}"));
    let mut field = |name: &str, text: &str| {
        for (number, line) in text.lines().enumerate() {
            let name = if number == 0 { name } else { "" };
            let _ = write!(entry, "\n    {name:8}{}", printable(&line.replace('\t', "    ")));
        }
    };
    field("post", activity.subject());
    field("to", &activity.addressees().join(", "));
    if let Some(object) = activity.object() {
        field("cell", &object.cell);
        field("name", &object.file_name);
        field(
            "file",
            &Digest::parse(&object.blob).map(|it| format!("files/{it}")).unwrap_or_default(),
        );
        field("text", &object.content);
    }
    entry + "\n\n"
}

impl Text {
    /// It begins with its first bytes, so that an unknown account leaves nothing behind.
    fn add(text: &mut Option<Self>, out: &Folder, bytes: &[u8]) -> io::Result<()> {
        let text = match text {
            Some(text) => text,
            None => {
                out.create()?;
                text.insert(Self { draft: out.draft()?, buffer: Vec::new() })
            }
        };
        text.buffer.extend_from_slice(bytes);
        if text.buffer.len() >= MIB {
            text.draft.write(&std::mem::take(&mut text.buffer))?;
        }
        Ok(())
    }

    fn place(mut self, out: &Folder, path: &str) -> io::Result<()> {
        self.draft.write(&self.buffer)?;
        out.place(self.draft.finish()?, path)
    }
}
