//! The integrity check. It only reads, so it is safe beside a running service.

use std::{
    collections::HashMap,
    io,
    num::NonZero,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc,
    },
    thread,
};

use base64_simd::STANDARD as BASE64;
use ed25519_dalek::{Verifier, VerifyingKey};
use memchr::memmem;
use parking_lot::Mutex;

use super::{Manifest, Progress, Report, ledger, require_store, snapshot::Snapshot};
use crate::{
    activity::{Activity, is_signed_by},
    identity::Digest,
    limits::KIB,
    store::{
        Files,
        actors::{document_path, key_path},
        copies::{LogCopy, Logs},
        disk::if_present,
        layout::{LEDGER, LOG},
        listing::{Found, FoundBlob, Listing},
    },
};

/// How much of a log goes to a core at once.
const BATCH_BYTES: usize = 64 * KIB;

enum Task<'a> {
    /// A log's path, and some of its activities with their line numbers and plain lines.
    Lines(&'a str, Vec<(u64, Activity, Vec<u8>)>),
    Blob(&'a FoundBlob),
}

struct Check<'a> {
    files: &'a Files,
    progress: &'a Progress,
    report: Report,
    public_keys: HashMap<String, VerifyingKey>,
    activities: AtomicU64,
}

pub fn verify(
    files: &Files,
    against: Option<&Manifest>,
    progress: &Progress,
) -> io::Result<Report> {
    require_store(&files.folder)?;
    let (logs, found) = Snapshot::of_every_log(files)?;
    let listing = Listing::of(&files.folder)?;
    let blobs = &listing.blobs;
    let promised = against.iter().flat_map(|it| &it.shards).map(|shard| shard.length);
    let sizes = logs.iter().map(Snapshot::len).chain(blobs.iter().map(|it| it.stat.len));
    progress.expect(sizes.chain(promised).fold(0, u64::saturating_add));

    let (report, public_keys) = (Report::default(), HashMap::new());
    let mut check = Check { files, progress, report, public_keys, activities: AtomicU64::new(0) };
    if let Some(manifest) = against {
        manifest.check(files, progress, &check.report)?;
    }
    check.strays(&listing, &found);
    check.actors(&listing);
    for error in ledger(files)?.filter_map(Result::err) {
        check.report.fault(LEDGER, 0, error);
    }
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let (tasks, queue) = mpsc::sync_channel(cores);
        let (check, queue) = (&check, Arc::new(Mutex::new(queue)));
        for queue in std::iter::repeat_n(queue, cores) {
            let next = std::iter::from_fn(move || queue.lock().recv().ok());
            scope.spawn(move || next.for_each(|task| check.run(task)));
        }
        let send = |task| tasks.send(task).map_err(|_| io::Error::other("the checkers stopped"));
        logs.iter().try_for_each(|log| check.read_log(log, send))?;
        blobs.iter().try_for_each(|blob| progress.advance(0).and_then(|()| send(Task::Blob(blob))))
    })?;
    progress.advance(0)?;

    let Check { report, public_keys, activities, .. } = check;
    let summary = format!(
        "{} faults in {} activities, {} logs, {} actors and {} blobs",
        report.faults(),
        activities.into_inner(),
        logs.len(),
        public_keys.len(),
        blobs.len()
    );
    Ok(report.saying(summary))
}

impl Check<'_> {
    fn strays(&self, listing: &Listing, logs: &Logs) {
        for Found { path, .. } in &listing.strays {
            self.report.note(path, 0, "is no part of the store, and is ignored");
        }
        for LogCopy { path, original } in &logs.copies {
            let what = format!("is a copy of {original}, and is ignored; move it out of the store");
            self.report.note(path, 0, what);
        }
        for path in logs.undecided.iter().flatten() {
            let what = "holds the same lines as a log beside it, and nothing shows which is the \
                        subscription's own; move the copy out of the store";
            self.report.fault(path, 0, what);
        }
        if listing.logs.is_empty() && !listing.actors.is_empty() {
            self.report.note(LOG, 0, "is empty although there are actors; is its disk mounted?");
        }
    }

    fn actors(&mut self, listing: &Listing) {
        let (files, report, mut keys) = (self.files, &self.report, HashMap::new());
        for Found { path, .. } in &listing.keys {
            let key = files.read_key(path).inspect_err(|error| report.fault(path, 0, error));
            keys.insert(path, key.ok().flatten().map(|key| key.verifying_key()));
        }
        for Found { path, .. } in &listing.actors {
            let document =
                files.read_document(path).inspect_err(|error| report.fault(path, 0, error));
            let Ok(Some(document)) = document else { continue };
            let Some(public) =
                document.public_key().filter(|_| document_path(&document.id) == *path)
            else {
                report.fault(path, 0, "has no valid public key, or is another actor's document");
                continue;
            };
            let key_path = key_path(&document.id);
            match keys.remove(&key_path) {
                None => report.fault(&key_path, 0, "is missing"),
                Some(Some(key)) if key != public => {
                    report.fault(&key_path, 0, "is not its actor's key")
                }
                Some(_) => {}
            }
            self.public_keys.insert(document.id, public);
        }
        for path in keys.keys() {
            report.note(path, 0, "has no actor document; the account's next write makes one");
        }
    }

    fn read_log<'a>(
        &self,
        log: &'a Snapshot,
        send: impl Fn(Task<'a>) -> io::Result<()>,
    ) -> io::Result<()> {
        let (path, codec) = (&*log.path, self.files.codec(&log.path));
        let (mut batch, mut bytes) = (Vec::new(), 0);
        log.each_line(&self.files.folder, self.progress, |line| {
            if line.number == 1 && line.offset > 0 {
                let what = "begins with a byte order mark, which the Go service cannot read";
                self.report.note(path, 1, what);
            }
            match line.parse_with_text(&codec) {
                Ok(None) => {}
                Ok(Some((activity, text))) => {
                    bytes += text.len();
                    batch.push((line.number, activity, text.into_owned()));
                }
                Err(_) if line.is_unfinished() => {
                    self.report.note(path, line.number, "unfinished; the service sets it aside");
                }
                Err(damage) => self.report.fault(path, line.number, damage),
            }
            if bytes >= BATCH_BYTES {
                bytes = 0;
                send(Task::Lines(path, std::mem::take(&mut batch)))?;
            }
            Ok(())
        })?;
        send(Task::Lines(path, batch))
    }

    fn run(&self, task: Task) {
        match task {
            Task::Lines(path, lines) => {
                self.activities.fetch_add(lines.len() as u64, Relaxed);
                for (number, activity, text) in lines {
                    self.activity(path, number, activity, &text);
                }
            }
            // `gc` may have taken it since it was listed.
            Task::Blob(blob) => {
                if let Err(error) = if_present(self.read_blob(blob)) {
                    let (error, named) = (error.to_string(), format!("{}: ", blob.path()));
                    self.report.fault(blob.path(), 0, error.trim_start_matches(&named));
                }
            }
        }
    }

    fn activity(&self, path: &str, line: u64, activity: Activity, text: &[u8]) {
        let fault = |what: &str| self.report.fault(path, line, what);
        if let Some(object) = activity.object().filter(|object| !object.blob.is_empty()) {
            match Digest::parse(&object.blob)
                .map(|digest| self.files.blob(digest).path().to_owned())
            {
                Some(blob) if matches!(self.files.folder.stat(&blob), Ok(Some(_))) => {}
                Some(blob) => fault(&format!("names {blob}, which is missing")),
                None => fault("names a blob by something that is not a digest"),
            }
        }
        match self.public_keys.get(activity.actor()) {
            Some(key) if is_signed_by(activity, key) || is_signed_as_spelled(text, key) => {}
            Some(_) => fault("the signature does not verify"),
            None => fault("its actor has no usable document, so the signature cannot be checked"),
        }
    }

    /// The reader checks the bytes against their digest.
    fn read_blob(&self, blob: &FoundBlob) -> io::Result<()> {
        let mut reader = self.files.open_found(blob)?;
        while !reader.is_done() {
            self.progress.advance(reader.next_chunk()?.len() as u64)?;
        }
        Ok(())
    }
}

/// Whether the signature covers the line's own bytes. Go before 1.22 spelled backspace and form
/// feed as `\u0008` and `\u000c`, so encoding such a line again gives other bytes than it signed.
fn is_signed_as_spelled(line: &[u8], key: &VerifyingKey) -> bool {
    const MEMBER: &[u8] = br#","signature":{"alg":"ed25519","value":""#;
    let check = || {
        let (head, rest) = line.trim_ascii().split_at(memmem::rfind(line.trim_ascii(), MEMBER)?);
        let (value, tail) = rest[MEMBER.len()..].split_at_checked(88)?;
        let unsigned = [head, tail.strip_prefix(br#""}"#)?].concat();
        key.verify(&unsigned, &BASE64.decode_to_vec(value).ok()?[..].try_into().ok()?).ok()
    };
    check().is_some()
}
