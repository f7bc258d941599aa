//! Finds which actors have signed a line in any tenant. Such an actor is never given a new key.
//!
//! Only the logs show this, so a process searches each log once, when it first meets an actor with
//! neither key nor document. A large search is saved in `signers.json`, and the next process reads
//! only the lines added since. An actor who signs after the search has a key cached in memory.

use std::{
    collections::{BTreeMap, HashSet},
    io::{self, BufReader},
};

use memchr::memmem::Finder;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{
    Files,
    disk::{Mode, Sequential, if_present},
    layout::{LOG, SIGNERS, shard_of},
    lines::Lines,
    listing::{Found, Listing},
};
use crate::{activity::Activity, error::about, identity::Id, limits::MIB};

/// A search is saved only if it read this much. Repeating a shorter search is quicker than an
/// fsync.
const WORTH_KEEPING_BYTES: u64 = 16 * MIB as u64;

#[derive(Default, Serialize, Deserialize)]
struct Signers {
    actors: HashSet<String>,
    /// How many bytes of each log have been searched.
    searched: BTreeMap<String, u64>,
    /// The logs that this process has yet to look at.
    #[serde(skip)]
    waiting: Vec<Found>,
}

#[derive(Default)]
pub struct SignerSearch(Mutex<Option<Signers>>);

impl SignerSearch {
    /// Whether the actor has signed a line. It skips the logs of `tenant`, whose index covers them.
    pub fn finds(&self, files: &Files, actor: &str, tenant: &Id) -> io::Result<bool> {
        let mut known = self.0.lock();
        let signers = match &mut *known {
            Some(signers) => signers,
            None => known.insert(Signers::load(files)?),
        };
        let mut bytes = 0;
        let mut skipped = Vec::new();
        for log in signers.waiting.clone() {
            match shard_of(&log.path) {
                Some((its_tenant, _)) if its_tenant == tenant.as_str() => skipped.push(log),
                _ => bytes += signers.search(files, &log.path)?,
            }
        }
        signers.waiting = skipped;
        if bytes >= WORTH_KEEPING_BYTES
            && let Err(error) = files.folder.put(SIGNERS, &serde_json::to_vec(signers)?)
        {
            tracing::warn!(%error, "could not keep the list of signers; it will be made again");
        }
        Ok(signers.actors.contains(actor))
    }

    /// Call it once logs have been replaced or removed, since their offsets then mean nothing.
    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}

impl Signers {
    fn load(files: &Files) -> io::Result<Self> {
        let logs = Listing::below(&files.folder, LOG)?.logs;
        let lengths: BTreeMap<_, _> = logs.iter().map(|log| (&log.path, log.stat.len)).collect();
        let logs_only_grew = |kept: &Self| {
            kept.searched.iter().all(|(path, len)| lengths.get(path).is_some_and(|now| now >= len))
        };
        // The file is only a cache, so if it does not parse, the logs are searched again.
        let kept = if_present(files.folder.open(SIGNERS, Mode::Read))?
            .and_then(|file| serde_json::from_reader(BufReader::new(Sequential(&*file, 0))).ok());
        let kept = kept.filter(logs_only_grew).unwrap_or_default();
        Ok(Self { waiting: logs, ..kept })
    }

    /// Collects the actors in the unsearched part of a log, and returns how many bytes it read.
    fn search(&mut self, files: &Files, path: &str) -> io::Result<u64> {
        let codec = files.codec(path);
        let start = self.searched.get(path).copied().unwrap_or(0);
        let mut lines = Lines::open(&files.folder, path, start).map_err(|e| about(path, e))?;
        let field = Finder::new(br#""actor":""#);
        let mut whole_lines = 0;
        while let Some(line) = lines.next()? {
            let has_newline = line.has_newline;
            if let Some(Ok(text)) = line.bytes.map(|stored| codec.decode(stored)) {
                // Parsing the whole line would take ten times as long.
                let value = field.find(&text).map(|at| &text[at + field.needle().len()..]);
                match value.and_then(|rest| rest.split(|byte| *byte == b'"').next()) {
                    Some(actor) => self.add(&String::from_utf8_lossy(actor)),
                    None => Activity::parse(&text).iter().for_each(|it| self.add(it.actor())),
                }
            }
            if has_newline {
                whole_lines = lines.position();
            }
        }
        self.searched.insert(path.to_owned(), start + whole_lines);
        Ok(whole_lines)
    }

    fn add(&mut self, actor: &str) {
        if !self.actors.contains(actor) {
            self.actors.insert(actor.to_owned());
        }
    }
}
