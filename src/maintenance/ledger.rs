//! The ledger: one file for each erasure, which says when, why and which lines. It holds nothing
//! of what was erased, and no hash from which that could be guessed.

use std::{
    collections::{HashMap, HashSet},
    fmt, io,
    ops::ControlFlow,
};

use serde::{Deserialize, Serialize};

use crate::{
    activity::Activity,
    store::{
        Files, Folder,
        layout::{LEDGER, erasure_number, ledger_path},
        listing::Listing,
    },
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Erasure {
    pub number: u64,
    pub at: String,
    /// The option that chose what to erase, with a post named by its activity id.
    pub what: String,
    pub reason: String,
    pub logs: Vec<ErasedLines>,
    /// How many posted files went.
    pub files: u64,
    /// The proof is salted, so this says nothing without it.
    pub proof_sha256: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ErasedLines {
    pub path: String,
    /// Line numbers, which no erasure changes.
    pub lines: Vec<u64>,
    /// How many tombstones were appended.
    pub added: u64,
}

/// The number of the last erasure, or 0. It needs no key.
pub fn last_erasure(folder: &Folder) -> io::Result<u64> {
    let entries = Listing::below(folder, LEDGER)?.ledger;
    Ok(entries.iter().filter_map(|entry| erasure_number(&entry.path)).max().unwrap_or(0))
}

/// Every erasure, oldest first.
pub fn ledger(files: &Files) -> io::Result<impl Iterator<Item = io::Result<Erasure>>> {
    Ok((1..=last_erasure(&files.folder)?).map(|number| Erasure::read(files, number)))
}

/// The lines that erasures have rewritten.
#[derive(Default)]
pub struct Erased(HashMap<String, HashSet<u64>>);

impl Erased {
    pub fn read(files: &Files) -> io::Result<Self> {
        let mut erased = Self::default();
        for erasure in ledger(files)? {
            for log in erasure?.logs {
                erased.0.entry(log.path).or_default().extend(log.lines);
            }
        }
        Ok(erased)
    }

    /// A member can write a line that looks like a stub, so only the ledger can tell.
    pub fn is_stub(&self, path: &str, number: u64, activity: &Activity) -> bool {
        self.0.get(path).is_some_and(|lines| lines.contains(&number))
            && activity.object().is_none_or(|it| it.content.is_empty() && it.blob.is_empty())
    }
}

impl Erasure {
    pub fn read(files: &Files, number: u64) -> io::Result<Self> {
        let (path, mut erasure) = (ledger_path(number), None);
        files.each_line(&path, |line| {
            let text = line.bytes.and_then(|stored| files.codec(&path).decode(stored).ok());
            erasure = text.and_then(|text| serde_json::from_slice(&text).ok());
            Ok(ControlFlow::Break(()))
        })?;
        erasure.ok_or_else(|| io::Error::other(format!("{path} is damaged")))
    }

    /// As its file stores it.
    pub fn encode(&self, files: &Files) -> io::Result<Vec<u8>> {
        let text = serde_json::to_vec(self)?;
        Ok([&files.codec(&ledger_path(self.number)).encode(&text)?[..], b"\n"].concat())
    }
}

impl fmt::Display for Erasure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, at, what, reason, logs, files, .. } = self;
        let lines: usize = logs.iter().map(|log| log.lines.len()).sum();
        write!(
            f,
            "erasure {number} at {at} ({what}) erased {lines} lines and {files} files: {reason}"
        )
    }
}
