//! How an older manifest, or an older backup, can tell an erasure from any other change to a log.
//!
//! A manifest has the hash of a log up to some line, and an erasure cannot know which. So its
//! proof keeps the first bytes of that hash for every line from the first erased one on, and then
//! the extent of the rewritten log. A manifest that is found there was true of the log when it was
//! erased, and the new extent takes its place. A change before the erasure spoils the first
//! match, and one after it the second.

use std::{
    collections::{HashMap, HashSet},
    io,
    ops::ControlFlow,
};

use base64_simd::STANDARD as BASE64;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{
    Progress,
    extent::Extent,
    ledger::{Erasure, last_erasure},
    snapshot::{Snapshot, read_blocks},
};
use crate::{
    error::bail,
    identity::Digest,
    random,
    store::{
        Files, Folder,
        disk::Mode,
        durable::{Draft, Finished},
        files::Format,
        layout::proof_path,
    },
};

/// Nobody can make a changed log match this many bytes of a given hash.
const PREFIX_BYTES: usize = 9;
const PREFIXES_IN_A_LINE: usize = 4096;

/// One line of a proof.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Fact {
    Salt(String),
    Before {
        path: String,
        prefixes: String,
    },
    After(Extent),
    /// A copy of a log that went as a whole.
    Removed(String),
    /// The salted hash of a sealed blob's path, for a backup that has no key to read the logs.
    Blob(String),
}

pub struct ProofWriter {
    draft: Draft,
    hasher: Sha256,
    salt: String,
}

fn salted(salt: &str, path: &str) -> String {
    Digest(Sha256::digest([salt, path].concat()).into()).to_string()
}

impl ProofWriter {
    pub fn new(folder: &Folder) -> io::Result<Self> {
        let salt = random::name()?;
        let mut writer = Self { draft: folder.draft()?, hasher: Sha256::new(), salt: salt.clone() };
        writer.add(&Fact::Salt(salt))?;
        Ok(writer)
    }

    fn add(&mut self, fact: &Fact) -> io::Result<()> {
        let line = [serde_json::to_vec(fact)?, vec![b'\n']].concat();
        self.hasher.update(&line);
        self.draft.write(&line)
    }

    /// `old` is in `store`, and was rewritten from the byte at `changed` on.
    pub fn rewrote(
        &mut self,
        (store, old): (&Folder, &Snapshot),
        changed: u64,
        new: Extent,
        progress: &Progress,
    ) -> io::Result<()> {
        let (file, mut hasher) = (store.open(&old.path, Mode::Read)?, Sha256::new());
        progress.expect(old.whole_lines);
        read_blocks((&old.path, &*file), 0..old.whole_lines, progress, |mut offset, block| {
            let mut prefixes = Vec::new();
            for piece in block.split_inclusive(|byte| *byte == b'\n') {
                hasher.update(piece);
                offset += piece.len() as u64;
                if offset > changed && piece.ends_with(b"\n") {
                    prefixes.extend_from_slice(&hasher.clone().finalize()[..PREFIX_BYTES]);
                }
            }
            prefixes.chunks(PREFIXES_IN_A_LINE * PREFIX_BYTES).try_for_each(|some| {
                let prefixes = BASE64.encode_to_string(some);
                self.add(&Fact::Before { path: old.path.clone(), prefixes })
            })
        })?;
        self.add(&Fact::After(new))
    }

    pub fn removed_log(&mut self, path: &str) -> io::Result<()> {
        self.add(&Fact::Removed(path.to_owned()))
    }

    pub fn removed_blob(&mut self, path: &str) -> io::Result<()> {
        self.add(&Fact::Blob(salted(&self.salt, path)))
    }

    /// Also answers with the proof's own hash.
    pub fn finish(self) -> io::Result<(Finished, String)> {
        Ok((self.draft.finish()?, Digest(self.hasher.finalize().into()).to_string()))
    }
}

/// Some extents, carried through the erasures that came after them.
#[derive(Default)]
pub struct Carried {
    /// What the logs must begin with now, by path.
    pub expected: HashMap<String, Vec<Extent>>,
    /// The logs whose given extent an erasure rewrote or removed.
    pub erased: HashSet<String>,
    salts: Vec<String>,
    blobs: HashSet<String>,
    /// The erasures whose proof has been deleted, so that they explain nothing.
    pub unproven: Vec<u64>,
}

impl Carried {
    /// The extents are from after erasure number `since`, and before any later one.
    pub fn through_erasures(files: &Files, extents: &[Extent], since: u64) -> io::Result<Self> {
        let mut carried = Self::default();
        extents.iter().for_each(|extent| carried.expect(extent.clone()));
        let can_read_ledger = Format::read(&files.folder)? == Format::of(files.key.as_ref());
        for number in (since..last_erasure(&files.folder)?).map(|before| before + 1) {
            let (path, mut hasher) = (proof_path(number), Sha256::new());
            if files.folder.stat(&path)?.is_none() {
                carried.unproven.push(number);
                continue;
            }
            let damaged = || io::Error::other(format!("{path} is damaged"));
            files.each_line(&path, |line| {
                let text = line.bytes.unwrap_or_default();
                hasher.update([text, b"\n"].concat());
                let fact = serde_json::from_slice(text).ok();
                fact.and_then(|fact| carried.learn(fact, extents)).ok_or_else(damaged)?;
                Ok(ControlFlow::Continue(()))
            })?;
            // In a sealed store, this keeps somebody without the key from making a proof up.
            let hash = Digest(hasher.finalize().into()).to_string();
            if can_read_ledger && Erasure::read(files, number)?.proof_sha256 != hash {
                bail!("{path} is not the proof that the ledger names");
            }
        }
        Ok(carried)
    }

    pub fn removed_blob(&self, path: &str) -> bool {
        self.salts.iter().any(|salt| self.blobs.contains(&salted(salt, path)))
    }

    fn expect(&mut self, extent: Extent) {
        self.expected.entry(extent.path.clone()).or_default().push(extent);
    }

    fn learn(&mut self, fact: Fact, given: &[Extent]) -> Option<()> {
        match fact {
            Fact::Salt(salt) => self.salts.push(salt),
            Fact::Before { path, prefixes } => {
                let prefixes = BASE64.decode_to_vec(prefixes).ok()?;
                let is_listed = |extent: &mut Extent| {
                    let has = |hash: Digest| {
                        prefixes.chunks(PREFIX_BYTES).any(|it| it == &hash.0[..PREFIX_BYTES])
                    };
                    Digest::parse(&extent.sha256).is_some_and(has)
                };
                let waiting = self.expected.entry(path.clone()).or_default();
                if waiting.extract_if(.., is_listed).filter(|it| given.contains(it)).count() > 0 {
                    self.erased.insert(path);
                }
            }
            Fact::After(extent) => self.expect(extent),
            Fact::Removed(path) => {
                self.expected.remove(&path);
                self.erased.insert(path);
            }
            Fact::Blob(hash) => _ = self.blobs.insert(hash),
        }
        Some(())
    }
}
