//! `export` writes out, unencrypted, all that one member and their agent wrote, and nothing of
//! anybody else's. It only reads the store, so it is safe beside a running service.

use std::{
    collections::HashSet,
    fmt::Write as _,
    io::{self, BufWriter, Write},
};

use super::{Task, survey::Survey};
use crate::{
    activity::Activity,
    error::bail,
    identity::{Address, Digest, Id, Kind},
    limits::MIB,
    store::{
        Folder, Listing, Snapshot,
        actors::document_path,
        durable::{Draft, TMP},
        layout::{ACTORS, LOG, is_litter, shard_of},
    },
    text::printable,
};

const INDEX: &str = "index.txt";

impl Task<'_> {
    /// Exports to `out`. `index.txt` is written last, so an export that lacks it is unfinished.
    pub fn export(&self, account: &Id, out: &Folder) -> io::Result<String> {
        let Self { files, report, .. } = self;
        require_new_folder(out, &files.folder)?;
        let logs = files.logs(&Listing::of_logs(&files.folder, None)?)?;
        logs.require_decided()?;
        let actors =
            [Kind::Person, Kind::Agent].map(|it| Address::Actor(account.as_str(), it).text());
        let mut survey = Survey::new(self.progress);
        let mut index = None;
        let mut count = 0;
        let mut digests = HashSet::new();
        for path in &logs.real {
            let log = Snapshot::of(&files.folder, path.clone())?;
            let mut theirs = None;
            survey.search(files, &log, Some(&format!("mangrove:actor:{account}:")), |line| {
                let line = line.filter(|(it, _)| actors.iter().any(|actor| actor == it.actor()));
                let Some((activity, text)) = line else { return Ok(()) };
                count += 1;
                digests.extend(activity.object().and_then(|it| Digest::parse(&it.blob)));
                append(&mut theirs, out, &[text.trim_ascii(), b"\n"].concat())?;
                append(&mut index, out, entry(path, activity).as_bytes())
            })?;
            if let Some(theirs) = theirs {
                out.place(theirs.into_inner()?.finish()?, &path.replacen(LOG, "lines", 1))?;
            }
        }
        for (path, line, damage) in survey.damage {
            report.note(&path, line, format!("may be theirs, and is damaged: {damage}"));
        }
        survey.losses.iter().for_each(|(path, line, loss)| report.fault(path, *line, loss));
        let Some(index) = index else { bail!("the account {account} has written nothing") };

        self.export_files(&digests, out)?;
        self.export_public_keys(&actors, out)?;
        out.place(index.into_inner()?.finish()?, INDEX)?;
        out.remove(TMP)?;
        Ok(format!(
            "exported {count} lines and {} files to {out}; read {INDEX} first",
            digests.len()
        ))
    }

    fn export_public_keys(&self, actors: &[String], out: &Folder) -> io::Result<()> {
        for path in actors.iter().map(|actor| document_path(actor)) {
            match self.files.folder.read(&path)? {
                Some(document) => out.put(&path.replacen(ACTORS, "public-keys", 1), &document)?,
                None => self.report.fault(&path, 0, "is missing"),
            }
        }
        Ok(())
    }

    /// Copies the files out, named by digest. A member's file name is untrusted, so it is no path.
    fn export_files(&self, digests: &HashSet<Digest>, out: &Folder) -> io::Result<()> {
        let listing = Listing::of(&self.files.folder)?;
        for digest in digests {
            let place = self.files.blob(*digest);
            let copy = || {
                let blob = listing.blob(place.path()).ok_or(io::Error::other("is missing"))?;
                let mut reader = self.files.open_found(blob)?;
                let mut draft = out.draft()?;
                while !reader.is_done() {
                    draft.write_all(&reader.next_chunk()?)?;
                }
                out.place(draft.finish()?, &format!("files/{digest}"))
            };
            copy().unwrap_or_else(|error| self.report.fault(place.path(), 0, error));
        }
        Ok(())
    }
}

fn require_new_folder(out: &Folder, store: &Folder) -> io::Result<()> {
    if store.contains(out.root()) {
        bail!("{out} is inside the store; export to a folder outside it");
    } else if !out.list("")?.iter().all(|path| is_litter(path)) {
        bail!("{out} is not empty; export to a new folder, so that nothing else is handed over");
    }
    Ok(())
}

/// Formats a line's index entry. A member's text is indented, and cannot control a terminal.
fn entry(log: &str, activity: &Activity) -> String {
    let (stamp, id) = activity.stamp_and_id();
    let actor = activity.actor();
    let verb = activity.verb_name();
    let (tenant, subscription) = shard_of(log).unwrap_or_default();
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
        let file = Digest::parse(&object.blob).map(|it| format!("files/{it}"));
        field("file", &file.unwrap_or_default());
        field("text", &object.content);
    }
    entry + "\n\n"
}

/// Appends to `file`, creating it on first use, so that an unknown account leaves nothing behind.
fn append(file: &mut Option<BufWriter<Draft>>, out: &Folder, bytes: &[u8]) -> io::Result<()> {
    if file.is_none() {
        out.create()?;
        *file = Some(BufWriter::with_capacity(MIB, out.draft()?));
    }
    file.iter_mut().try_for_each(|it| it.write_all(bytes))
}
