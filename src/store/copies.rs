//! Tells a subscription's real log from a copy that was left beside it, under any name.
//!
//! If a copy were folded, its tenant-wide posts would survive later revokes. No line names its log,
//! but most logs hold proof: a post may address only its own subscription, and an actor's document
//! names the subscription where it first wrote. If all of a tenant's logs have proof in their first
//! lines, one short read of each is enough. Otherwise the logs are compared, since two
//! subscriptions never hold the same lines.

use std::{collections::BTreeMap, hash::BuildHasher, io};

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};

use super::{
    Files,
    actors::{Document, document_path, is_actors_name},
    disk::if_intact,
    layout::{ACTORS, shard_of, tenant_of},
    lines::Lines,
    listing::{Found, Listing},
};
use crate::{
    activity::Activity,
    error::bail,
    identity::{Address, Id},
};

/// How many first lines identify a log. There are enough that editing a few does not hide a copy.
const HEAD_LINES: u64 = 16;

#[derive(Default)]
pub struct Logs {
    /// The sorted paths of the real logs, including undecided logs and missing logs with a record.
    pub real: Vec<String>,
    /// The path of each copy, with the path of its original.
    pub copies: BTreeMap<String, String>,
    /// The paths of logs that share lines, where nothing shows which is the original.
    pub undecided: Vec<Vec<String>>,
}

impl Logs {
    /// Fails if a log is undecided: a guess could revive a revoked post or hide a subscription.
    pub fn require_decided(&self) -> io::Result<()> {
        let Some(paths) = self.undecided.first() else { return Ok(()) };
        bail!(
            "{} hold the same lines, and nothing shows which is the subscription's own log; \
             move the copy out of the store",
            paths[..paths.len().min(5)].join(" and ")
        )
    }
}

impl Files {
    /// Lists a tenant's logs, sorted by path. It leaves out copies and other stray files.
    pub fn logs_of(&self, tenant: &Id) -> io::Result<Vec<String>> {
        let logs = self.logs(&Listing::of_logs(&self.folder, Some(tenant.as_str()))?)?;
        logs.require_decided()?;
        for (copy, original) in &logs.copies {
            tracing::warn!(file = copy, of = original, "ignored a copy of a log");
        }
        Ok(logs.real)
    }

    pub fn logs(&self, listing: &Listing) -> io::Result<Logs> {
        let mut logs = Logs { real: listing.gone_logs(), ..Logs::default() };
        for siblings in listing.logs.chunk_by(|a, b| tenant_of(&a.path) == tenant_of(&b.path)) {
            for alike in self.groups_sharing_lines(siblings)? {
                let originals = self.originals_among(&alike)?;
                let Some(first) = originals.first() else {
                    logs.undecided.push(alike.iter().map(|log| log.path.clone()).collect());
                    continue;
                };
                logs.copies.extend(alike.iter().map(|log| (log.path.clone(), first.path.clone())));
                originals.iter().for_each(|log| _ = logs.copies.remove(&log.path));
            }
        }
        let real = listing.logs.iter().filter(|log| !logs.copies.contains_key(&log.path));
        logs.real.extend(real.map(|log| log.path.clone()));
        logs.real.sort_unstable();
        Ok(logs)
    }

    fn groups_sharing_lines<'a>(&self, logs: &'a [Found]) -> io::Result<Vec<Vec<&'a Found>>> {
        let mut evidence = logs.iter().map(|log| self.evidence_within(log, HEAD_LINES));
        if logs.len() < 2 || evidence.all(|proof| matches!(proof, Ok(Evidence::ItsOwn))) {
            return Ok(Vec::new());
        }

        let hasher = DefaultHashBuilder::default();
        let mut first_holder = HashMap::new();
        let mut head_lines = vec![0; logs.len()];
        for (number, log) in logs.iter().enumerate() {
            self.each_lines_hashes(log, HEAD_LINES, &hasher, |hashes| {
                head_lines[number] += 1;
                hashes.iter().for_each(|hash| _ = first_holder.entry(*hash).or_insert(number));
            })?;
        }
        let mut shared = HashMap::<(usize, usize), u64>::new();
        for (number, log) in logs.iter().enumerate() {
            self.each_lines_hashes(log, u64::MAX, &hasher, |hashes| {
                let mut holders = hashes.iter().filter_map(|hash| first_holder.get(hash));
                if let Some(other) = holders.find(|other| **other != number) {
                    *shared.entry((*other, number)).or_default() += 1;
                }
            })?;
        }
        // Group logs that share at least half of their first lines. One pasted line is not a copy.
        let mut leader: Vec<_> = (0..logs.len()).collect();
        for ((a, b), count) in shared {
            if 2 * count >= head_lines[a].min(head_lines[b]) {
                let kept = leader[a];
                let merged = leader[b];
                leader.iter_mut().filter(|it| **it == merged).for_each(|it| *it = kept);
            }
        }
        let mut groups = vec![Vec::new(); logs.len()];
        logs.iter().zip(leader).for_each(|(log, leader)| groups[leader].push(log));
        groups.retain(|group| group.len() > 1);
        Ok(groups)
    }

    /// Calls `each` with the hashes of each line that is not blank, up to line number `last`.
    ///
    /// One hash is of the stored bytes, which needs no key or parsing. A log's first lines have
    /// another, of the id, actor and time, which survive an edit and `seal`'s per-file keys.
    fn each_lines_hashes(
        &self,
        log: &Found,
        last: u64,
        hasher: &DefaultHashBuilder,
        mut each: impl FnMut(&[u64]),
    ) -> io::Result<()> {
        let codec = self.codec(&log.path);
        let mut lines = Lines::open(&self.folder, &log.path, 0)?;
        while let Some(line) = lines.next()? {
            if let Some(bytes) = line.bytes.filter(|_| !line.is_blank()) {
                let stored = hasher.hash_one(bytes.trim_ascii());
                if line.number <= HEAD_LINES
                    && let Some(it) = line.parse(&codec)
                {
                    each(&[stored, hasher.hash_one((it.id(), it.actor(), it.stamp().to_string()))]);
                } else {
                    each(&[stored]);
                }
            }
            if line.number >= last {
                break;
            }
        }
        Ok(())
    }

    /// Picks the originals among logs that share lines. Returns none if nothing shows which.
    fn originals_among<'a>(&self, alike: &[&'a Found]) -> io::Result<Vec<&'a Found>> {
        let evidence = alike.iter().map(|log| self.evidence_within(log, u64::MAX));
        let evidence = evidence.collect::<io::Result<Vec<_>>>()?;
        let best = evidence.iter().max().copied();
        let mut likely: Vec<_> =
            alike.iter().zip(evidence).filter(|it| Some(it.1) == best).map(|it| *it.0).collect();
        if best == Some(Evidence::NoLineOpens) {
            // No line opens, so this is a sealed store without its key. Only the actors' documents
            // can be read.
            let mut documents = Vec::new();
            for found in Listing::below(&self.folder, ACTORS)?.actors {
                documents.extend(self.intact_document(&found.path)?);
            }
            let is_named = |log: &&Found| {
                let (tenant, subscription) = shard_of(&log.path).unwrap_or_default();
                documents.iter().any(|document| document.began_in(tenant, subscription))
            };
            if likely.iter().any(is_named) {
                likely.retain(is_named);
            }
        } else if best == Some(Evidence::Opens) && likely.len() > 1 {
            // A name is no evidence: `s1.bak` may be the subscription, and `s1` its copy.
            likely.clear();
        }
        Ok(likely)
    }

    fn evidence_within(&self, log: &Found, last: u64) -> io::Result<Evidence> {
        let (tenant, subscription) = shard_of(&log.path).unwrap_or_default();
        let codec = self.codec(&log.path);
        let group = Address::Subscription(subscription).text();
        let mut seen_actors = HashSet::new();
        let mut is_proof = |activity: &Activity| {
            let actor = activity.actor();
            if activity.addresses().any(|address| address == group) {
                return Ok(true);
            } else if !is_actors_name(actor) || !seen_actors.insert(actor.to_owned()) {
                return Ok(false);
            }
            let document = self.intact_document(&document_path(actor))?;
            io::Result::Ok(document.is_some_and(|it| it.began_in(tenant, subscription)))
        };
        let mut proof = Evidence::NoLineOpens;
        let mut lines = Lines::open(&self.folder, &log.path, 0)?;
        while let Some(line) = lines.next()? {
            if let Some(activity) = line.parse(&codec) {
                proof = if is_proof(&activity)? { Evidence::ItsOwn } else { Evidence::Opens };
            }
            if proof == Evidence::ItsOwn || line.number >= last {
                break;
            }
        }
        Ok(proof)
    }

    /// A damaged document is no evidence, and `verify` reports it.
    fn intact_document(&self, path: &str) -> io::Result<Option<Document>> {
        Ok(if_intact(self.read_document(path))?.flatten())
    }
}

/// The evidence that a log belongs to the subscription in its name, from weakest to strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// No line decrypts and parses. A sealed line decrypts only in the file it was written to.
    NoLineOpens,
    Opens,
    ItsOwn,
}
