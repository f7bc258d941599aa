//! `export`: all that one member and their agent wrote, in the clear, and nothing of anybody
//! else's. It only reads the store, so it is safe beside a running service.

use std::{collections::HashSet, fmt::Write as _, io};

use super::{Progress, Report, require_store, snapshot::Snapshot};
use crate::{
    activity::Activity,
    error::bail,
    identity::{Address, Digest, Id, Kind},
    limits::MIB,
    store::{
        Files, Folder,
        actors::document_path,
        checked::Content,
        durable::{Draft, TMP},
        layout::{ACTORS, LOG, is_litter},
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
    (account, out): (&Id, &Folder),
    progress: &Progress,
) -> io::Result<Report> {
    require_store(&files.folder)?;
    let target = out.root().display();
    if files.folder.contains(out.root()) {
        bail!("{target} is inside the store; export to a folder outside it");
    } else if !out.list("")?.iter().all(|path| is_litter(path)) {
        bail!("{target} is not empty; export to a new folder, so that nothing else is handed over");
    }
    let (logs, found) = Snapshot::of_every_log(files)?;
    found.require_decided()?;
    progress.expect(logs.iter().map(Snapshot::len).sum());
    let actors =
        [Kind::Person, Kind::Agent].map(|kind| Address::Actor(account.as_str(), kind).text());
    let (report, mut index) = (Report::default(), None);
    let (mut count, mut digests) = (0, HashSet::new());
    for log in &logs {
        let mut lines = None;
        log.each_checked(files, progress, |line, checked| {
            let (activity, text) = match checked.content {
                Content::Sound(activity, text)
                    if actors.iter().any(|it| it == activity.actor()) =>
                {
                    (activity, text)
                }
                Content::Damaged(damage) => {
                    report.note(&log.path, line.number, format!("may be theirs, and is {damage}"));
                    return Ok(());
                }
                _ => return Ok(()),
            };
            count += 1;
            digests.extend(activity.object().and_then(|object| Digest::parse(&object.blob)));
            Text::add(&mut lines, out, &[text.trim_ascii(), b"\n"].concat())?;
            Text::add(&mut index, out, entry(log, &activity).as_bytes())
        })?;
        lines.map(|lines| lines.place(out, &log.path.replacen(LOG, "lines", 1))).transpose()?;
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
fn entry(log: &Snapshot, activity: &Activity) -> String {
    let ((stamp, id), actor) = (activity.stamp_and_id(), activity.actor());
    let (verb, tenant, subscription) = (activity.verb_name(), log.tenant(), log.subscription());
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
