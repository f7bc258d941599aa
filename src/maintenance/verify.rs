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

use ed25519_dalek::VerifyingKey;
use parking_lot::Mutex;
use sha2::{Digest as _, Sha256};

use super::{Manifest, Progress, Report, require_store, snapshot::Snapshot};
use crate::{
    activity::{Activity, is_signed_by},
    identity::Digest,
    limits::KIB,
    store::{
        Files,
        actors::{document_path, key_path},
        blobs::{BlobReader, is_blob},
        disk::{Mode, if_present},
        files::{ACTORS, BLOBS, KEYS},
        lines::Lines,
    },
};

/// How much of a log goes to a core at once.
const BATCH_BYTES: u64 = 64 * KIB as u64;

enum Task<'a> {
    /// A log's path, and some of its activities with their line numbers.
    Lines(&'a str, Vec<(u64, Activity)>),
    Blob(&'a str),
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
    // Logs first: whatever they need was on disk before they were.
    let logs = Snapshot::of_every_log(&files.folder)?;
    let mut blobs = files.folder.walk(BLOBS)?;
    blobs.retain(|(path, _)| is_blob(path));
    let promised = against.iter().flat_map(|it| &it.shards).map(|shard| shard.length);
    let sizes = logs.iter().map(Snapshot::len).chain(blobs.iter().map(|it| it.1.len));
    progress.expect(sizes.chain(promised).fold(0, u64::saturating_add));

    let (report, public_keys) = (Report::default(), HashMap::new());
    let mut check = Check { files, progress, report, public_keys, activities: AtomicU64::new(0) };
    if let Some(manifest) = against {
        manifest.check(&files.folder, progress, &check.report)?;
    }
    check.actors()?;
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
        blobs
            .iter()
            .try_for_each(|(path, _)| progress.advance(0).and_then(|()| send(Task::Blob(path))))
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
    fn actors(&mut self) -> io::Result<()> {
        let (files, report) = (self.files, &self.report);
        let (documents, mut keys) = (files.folder.list(ACTORS)?, HashMap::new());
        for path in files.folder.list(KEYS)?.into_iter().filter(|path| path.ends_with(".ed25519")) {
            let key = files.read_key(&path).inspect_err(|error| report.fault(&path, 0, error));
            keys.insert(path, key.ok().flatten().map(|key| key.verifying_key()));
        }
        for path in documents.iter().filter(|path| path.ends_with(".json")) {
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
        Ok(())
    }

    fn read_log<'a>(
        &self,
        log: &'a Snapshot,
        send: impl Fn(Task<'a>) -> io::Result<()>,
    ) -> io::Result<()> {
        let (file, codec) =
            (self.files.folder.open(&log.path, Mode::Read)?, self.files.codec(&log.path));
        let (mut lines, mut batch, mut sent) = (Lines::of(&*file, log.len()), Vec::new(), 0);
        while let Some(line) = lines.next()? {
            match line.parse(&codec) {
                Ok(activity) => batch.extend(activity.map(|activity| (line.number, activity))),
                Err(_) if line.is_unfinished() => {
                    self.report.note(
                        &log.path,
                        line.number,
                        "unfinished; the service sets it aside",
                    );
                }
                Err(damage) => self.report.fault(&log.path, line.number, damage),
            }
            if lines.position() - sent >= BATCH_BYTES {
                self.progress.advance(lines.position() - sent)?;
                sent = lines.position();
                send(Task::Lines(&log.path, std::mem::take(&mut batch)))?;
            }
        }
        self.progress.advance(lines.position() - sent)?;
        send(Task::Lines(&log.path, batch))
    }

    fn run(&self, task: Task) {
        match task {
            Task::Lines(path, lines) => {
                self.activities.fetch_add(lines.len() as u64, Relaxed);
                lines
                    .into_iter()
                    .for_each(|(number, activity)| self.activity(path, number, activity));
            }
            // `gc` may have taken it since it was listed.
            Task::Blob(path) => match if_present(self.blob_is_intact(path)) {
                Ok(Some(true) | None) => {}
                Ok(Some(false)) => self.report.fault(path, 0, "does not match its digest"),
                Err(error) => self.report.fault(path, 0, error),
            },
        }
    }

    fn activity(&self, path: &str, line: u64, activity: Activity) {
        let fault = |what: &str| self.report.fault(path, line, what);
        if let Some(object) = activity.object.as_ref().filter(|object| !object.blob.is_empty()) {
            match Digest::parse(&object.blob)
                .map(|digest| self.files.blob(digest).path().to_owned())
            {
                Some(blob) if matches!(self.files.folder.stat(&blob), Ok(Some(_))) => {}
                Some(blob) => fault(&format!("names {blob}, which is missing")),
                None => fault("names a blob by something that is not a digest"),
            }
        }
        match self.public_keys.get(&activity.actor) {
            Some(key) if is_signed_by(activity, key) => {}
            Some(_) => fault("the signature does not verify"),
            None => fault("its actor has no usable document, so the signature cannot be checked"),
        }
    }

    fn blob_is_intact(&self, path: &str) -> io::Result<bool> {
        let (mut reader, mut hasher) = (
            BlobReader::open(
                self.files,
                &self.files.blob_at(path).ok_or(io::ErrorKind::NotFound)?,
            )?,
            Sha256::new(),
        );
        while !reader.is_done() {
            let chunk = reader.next_chunk()?;
            hasher.update(&chunk);
            self.progress.advance(chunk.len() as u64)?;
        }
        Ok(Digest(hasher.finalize().into()) == reader.digest)
    }
}
