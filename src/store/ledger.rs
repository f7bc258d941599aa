//! The ledger: one file for each erasure, which says when, why and which lines. It holds nothing
//! of what was erased, and no hash from which that could be guessed.
//!
//! An entry says enough to repeat its erasure on any copy of the log.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, io,
};

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::{
    Files, Folder,
    disk::{Mode, if_present},
    layout::{LEDGER, erasure_number, ledger_path},
    lines::without_bom,
    listing::Listing,
    record::checksum,
};
use crate::activity::{Activity, ActivityId, Erasing, StandIn, is_default};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Erasure {
    pub number: u64,
    pub at: String,
    /// The command-line option that selected what to erase. It names a post by its activity id.
    pub what: String,
    pub reason: String,
    pub logs: Vec<ErasedLines>,
    /// How many posted files were removed.
    pub files: u64,
    /// Permanent losses that no longer count as faults: the paths of signing keys, and the activity
    /// ids of posts whose files are gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given_up: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ErasedLines {
    pub path: String,
    /// The numbers of the erased lines at the time of the erasure.
    pub lines: Vec<u64>,
    /// How many tombstones were appended.
    pub added: u64,
    /// The whole log was removed. A later log of that name is a new one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub removed: bool,
    /// The exact time of the erasure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
    /// The timestamp of a removed log's first line, which identifies that log if it is put back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first: Option<String>,
    /// The timestamps in a removed log that are later than `until` because a clock was wrong.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub later: BTreeSet<String>,
    /// `None` in entries from versions 1.1 and 1.2, which wrote only `lines`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ids: Option<ErasedIds>,
}

/// The activity ids of the erased lines. A tombstone may be in both lists.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ErasedIds {
    /// The lines that lost their text: a version's content, or what was typed in place of an id.
    pub text: Vec<String>,
    /// The lines that lost their cell as well as any content, keyed by the replacement cell.
    pub cell: BTreeMap<String, Vec<String>>,
}

/// An erasure with its checksum, without which one changed digit could erase the wrong lines.
#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    erasure: Erasure,
    /// `None` in entries from versions 1.1 and 1.2.
    checksum: Option<String>,
}

impl ErasedIds {
    pub fn add(&mut self, id: &str, erasing: Erasing) {
        self.text.extend(erasing.loses_text.then(|| id.to_owned()));
        if let Some(stand_in) = erasing.cell {
            self.cell.entry(stand_in.cell()).or_default().push(id.to_owned());
        }
    }
}

/// The number of the last erasure, or 0. It needs no key.
pub fn last_erasure(folder: &Folder) -> io::Result<u64> {
    let entries = Listing::below(folder, LEDGER)?.ledger;
    Ok(entries.iter().filter_map(|entry| erasure_number(&entry.path)).max().unwrap_or(0))
}

/// Reads every erasure, from number 1 on. An erasure whose file is lost or damaged is `None`.
pub fn ledger(files: &Files) -> io::Result<Vec<Option<Erasure>>> {
    (1..=last_erasure(&files.folder)?).map(|number| Erasure::read(files, number)).collect()
}

impl Erasure {
    fn read(files: &Files, number: u64) -> io::Result<Option<Self>> {
        let path = ledger_path(number);
        let Some(file) = if_present(files.folder.open(&path, Mode::Read))? else { return Ok(None) };
        let stored = file.read_exactly(0, file.len()? as usize)?;
        let text = files.codec(&path).decode(without_bom(&stored)).ok();
        let entry = text.and_then(|text| serde_json::from_slice::<Entry>(&text).ok());
        let Some(Entry { erasure, checksum }) = entry else { return Ok(None) };
        let is_intact = checksum.is_none() || checksum == Some(erasure.checksum()?);
        Ok((is_intact && erasure.number == number).then_some(erasure))
    }

    fn checksum(&self) -> io::Result<String> {
        Ok(format!("{:016x}", checksum(&serde_json::to_vec(self)?)))
    }

    /// Writes the ledger entry into `folder`, which is a store or a transaction's staging folder.
    pub fn put(&self, files: &Files, folder: &Folder) -> io::Result<()> {
        let entry = Entry { erasure: self.clone(), checksum: Some(self.checksum()?) };
        let path = ledger_path(self.number);
        let text = serde_json::to_vec(&entry)?;
        folder.put(&path, &[&files.codec(&path).encode(&text)?[..], b"\n"].concat())
    }

    /// Whether two entries describe the same erasure. They may differ in their number or, through
    /// damage, in their time, and either may lack the ids.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_same_log = |(a, b): (&ErasedLines, &ErasedLines)| {
            (&a.path, &a.lines, &a.until) == (&b.path, &b.lines, &b.until)
                && (a.ids.is_none() || b.ids.is_none() || a.ids == b.ids)
        };
        (self.at == other.at || self.number == other.number)
            && (&self.what, &self.given_up) == (&other.what, &other.given_up)
            && self.logs.len() == other.logs.len()
            && self.logs.iter().zip(&other.logs).all(is_same_log)
    }
}

impl fmt::Display for Erasure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, at, what, reason, logs, files, .. } = self;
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

/// The combined effect of a set of erasures on each log.
#[derive(Default)]
pub struct Erased {
    logs: HashMap<String, ErasedLog>,
    given_up: HashSet<String>,
}

#[derive(Default)]
struct ErasedLog {
    ids: HashMap<ActivityId, Erasing>,
    /// The erased line numbers, from old entries that have no ids.
    numbers: HashSet<u64>,
    was_removed: bool,
}

impl Erased {
    /// Reads the store's ledger. It skips damaged entries, which `verify` reports.
    pub fn read(files: &Files) -> io::Result<Self> {
        Ok(Self::from_erasures(ledger(files)?.iter().flatten()))
    }

    pub fn from_erasures<'a>(erasures: impl IntoIterator<Item = &'a Erasure>) -> Self {
        let mut erased = Self::default();
        let mut erasures = Vec::from_iter(erasures);
        // After a restore, the numbers need not be in the order of time.
        erasures.sort_by_key(|it| (&it.at, it.logs.first().map(|log| &log.until)));
        for erasure in erasures {
            erased.given_up.extend(erasure.given_up.iter().cloned());
            erasure.logs.iter().for_each(|log| erased.add(log));
        }
        erased
    }

    pub fn add(&mut self, lines: &ErasedLines) {
        let log = self.logs.entry_ref(&lines.path).or_default();
        if lines.removed {
            *log = ErasedLog { was_removed: true, ..ErasedLog::default() };
        }
        let Some(ids) = &lines.ids else { return log.numbers.extend(&lines.lines) };
        for id in &ids.text {
            log.ids.entry(ActivityId::parse(id)).or_default().loses_text = true;
        }
        for (cell, ids) in &ids.cell {
            for id in ids {
                let erasing = log.ids.entry(ActivityId::parse(id)).or_default();
                erasing.cell = erasing.cell.max(StandIn::of_cell(cell));
            }
        }
    }

    pub fn has_log(&self, path: &str) -> bool {
        self.logs.contains_key(path)
    }

    /// Whether an old entry with no ids erased lines of this log by their numbers.
    pub fn has_numbered_lines(&self, path: &str) -> bool {
        self.logs.get(path).is_some_and(|log| !log.numbers.is_empty())
    }

    pub fn removed_logs(&self) -> impl Iterator<Item = &str> {
        self.logs.iter().filter(|(_, log)| log.was_removed).map(|(path, _)| path.as_str())
    }

    pub fn has_removed(&self, path: &str) -> bool {
        self.logs.get(path).is_some_and(|log| log.was_removed)
    }

    /// Accepts the loss of a key or a post's file. Returns `false` if it was already accepted.
    pub fn give_up(&mut self, name: &str) -> bool {
        self.given_up.insert(name.to_owned())
    }

    pub fn is_given_up(&self, name: &str) -> bool {
        self.given_up.contains(name)
    }

    /// What was erased from the line with this id.
    pub fn of(&self, path: &str, id: &ActivityId) -> Option<Erasing> {
        self.logs.get(path)?.ids.get(id).copied()
    }

    /// Whether this line was erased. Only the ledger can tell, since a member can imitate a stub.
    pub fn has_line(&self, path: &str, number: u64, activity: &Activity) -> bool {
        self.logs.get(path).is_some_and(|log| {
            log.ids.contains_key(&ActivityId::parse(activity.id()))
                || !activity.has_content() && log.numbers.contains(&number)
        })
    }
}
