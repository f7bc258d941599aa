//! The ledger: one file for each erasure, which says when, why and which lines. It holds nothing
//! of what was erased, and no hash from which that could be guessed.

use std::{
    collections::{HashMap, HashSet},
    fmt, io,
    ops::ControlFlow,
};

use serde::{Deserialize, Serialize};

use super::{
    Files, Folder,
    layout::{LEDGER, erasure_number, ledger_path},
    listing::Listing,
};
use crate::activity::{Activity, is_default};

#[derive(Clone, Serialize, Deserialize)]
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
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ErasedLines {
    pub path: String,
    /// Line numbers, which no erasure changes.
    pub lines: Vec<u64>,
    /// How many tombstones were appended.
    pub added: u64,
    /// The whole log was removed. A later log of that name is a new one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub removed: bool,
}

/// The number of the last erasure, or 0. It needs no key.
pub fn last_erasure(folder: &Folder) -> io::Result<u64> {
    let entries = Listing::below(folder, LEDGER)?.ledger;
    Ok(entries.iter().filter_map(|entry| erasure_number(&entry.path)).max().unwrap_or(0))
}

/// Every erasure by its number, oldest first. One whose file is lost or damaged is `None`.
pub fn ledger(files: &Files) -> io::Result<Vec<(u64, Option<Erasure>)>> {
    (1..=last_erasure(&files.folder)?)
        .map(|number| Ok((number, Erasure::read(files, number)?)))
        .collect()
}

impl Erasure {
    fn read(files: &Files, number: u64) -> io::Result<Option<Self>> {
        let (path, mut erasure) = (ledger_path(number), None::<Self>);
        if files.folder.stat(&path)?.is_some() {
            files.each_line(&path, |line| {
                let text = line.bytes.and_then(|stored| files.codec(&path).decode(stored).ok());
                erasure = text.and_then(|text| serde_json::from_slice(&text).ok());
                Ok(ControlFlow::Break(()))
            })?;
        }
        Ok(erasure.filter(|it| it.number == number))
    }

    /// As its file stores it.
    pub fn encode(&self, files: &Files) -> io::Result<Vec<u8>> {
        let text = serde_json::to_vec(self)?;
        Ok([&files.codec(&ledger_path(self.number)).encode(&text)?[..], b"\n"].concat())
    }

    /// A restore may have given it another number.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.at, &self.what, &self.logs) == (&other.at, &other.what, &other.logs)
    }
}

impl fmt::Display for Erasure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, at, what, reason, logs, files } = self;
        let lines: usize = logs.iter().map(|log| log.lines.len()).sum();
        let removed = match logs.iter().filter(|log| log.removed).count() {
            0 => String::new(),
            count => format!("{count} logs, "),
        };
        write!(
            f,
            "erasure {number} at {at} ({what}) erased {removed}{lines} lines and {files} files: {reason}"
        )
    }
}

/// What some erasures did to each log.
#[derive(Default)]
pub struct Erased {
    /// Sorted.
    lines: HashMap<String, Vec<u64>>,
    removed: HashSet<String>,
}

impl Erased {
    /// It leaves out a damaged entry, which `verify` names.
    pub fn read(files: &Files) -> io::Result<Self> {
        Ok(Self::by(ledger(files)?.iter().filter_map(|(_, erasure)| erasure.as_ref())))
    }

    /// The erasures must come oldest first.
    pub fn by<'a>(erasures: impl IntoIterator<Item = &'a Erasure>) -> Self {
        let mut erased = Self::default();
        for log in erasures.into_iter().flat_map(|erasure| &erasure.logs) {
            let lines = erased.lines.entry(log.path.clone()).or_default();
            lines.extend(&log.lines);
            if log.removed {
                lines.clear();
                erased.removed.insert(log.path.clone());
            }
        }
        erased.lines.values_mut().for_each(|lines| lines.sort_unstable());
        erased
    }

    pub fn has_log(&self, path: &str) -> bool {
        self.lines.contains_key(path)
    }

    pub fn has_line(&self, path: &str, number: u64) -> bool {
        self.lines.get(path).is_some_and(|lines| lines.binary_search(&number).is_ok())
    }

    pub fn removed_logs(&self) -> impl Iterator<Item = &str> {
        self.removed.iter().map(String::as_str)
    }

    pub fn has_removed(&self, path: &str) -> bool {
        self.removed.contains(path)
    }

    /// A member can write a line that looks like a stub, so only the ledger can tell.
    pub fn is_stub(&self, path: &str, number: u64, activity: &Activity) -> bool {
        !activity.has_content() && self.has_line(path, number)
    }
}
