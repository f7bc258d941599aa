//! Changes several files of a store atomically.
//!
//! The new files are built in `tmp`, where a crash is harmless. Renaming their folder to
//! `converting`, `erasing` or `restoring` commits them. The store cannot be opened until [`finish`]
//! has moved the files into place, which needs no key and can be repeated after a crash.

use std::io;

use serde::{Deserialize, Serialize};

use super::{
    Folder,
    disk::FileKind,
    durable::{TMP, parent},
    files::Format,
    layout::{FORMAT, SEALED},
    lines::Lines,
    listing::Listing,
};
use crate::random;

const STEPS: &str = "steps.jsonl";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    /// Moves a staged file or folder to the same path in the store.
    Place(String),
    Remove(String),
}

/// A set of staged changes. Dropping it before the commit removes the staged files.
pub struct Transaction {
    /// Put each new file here, under the path that it is to have.
    pub staged: Folder,
    pub steps: Vec<Step>,
    store: Folder,
    path: String,
}

impl Transaction {
    pub fn begin(store: &Folder) -> io::Result<Self> {
        let path = format!("{TMP}/{}", random::name()?);
        let transaction =
            Self { staged: store.at(&path), steps: Vec::new(), store: store.at(""), path };
        store.make_durable_dir(&transaction.path)?;
        Ok(transaction)
    }

    /// Commits by renaming the staged folder to `name`, and then calls [`finish`]. If `format.json`
    /// is staged, this is a conversion, which needs no steps: each staged folder replaces the old.
    pub fn commit(self, name: &str) -> io::Result<()> {
        let mut lines = Vec::new();
        for step in &self.steps {
            serde_json::to_writer(&mut lines, step)?;
            lines.push(b'\n');
        }
        self.staged.put(STEPS, &lines)?;
        self.store.rename(&self.path, name)?;
        finish(&self.store, name)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // If this fails, the next boot or `gc` removes it.
        let _ = self.store.discard(&self.path);
    }
}

/// Finishes the transaction that was committed as the folder `name`, if there is one.
pub fn finish(store: &Folder, name: &str) -> io::Result<()> {
    // An earlier run may have made or removed the folder, and died before syncing that.
    store.sync_name(name)?;
    let steps = format!("{name}/{STEPS}");
    let mut removals = Vec::new();
    if store.stat(&steps)?.is_some() {
        let mut lines = Lines::open(store, &steps, 0)?;
        while let Some(line) = lines.next()? {
            match serde_json::from_slice(line.bytes.unwrap_or_default())? {
                Step::Place(path) => place(store, name, &path)?,
                Step::Remove(path) => removals.push(path),
            }
        }
    }
    store.remove_all(removals.iter().map(String::as_str))?;
    if let Some(format) = store.read(&format!("{name}/{FORMAT}"))? {
        SEALED.iter().try_for_each(|dir| place(store, name, dir))?;
        serde_json::from_slice::<Format>(&format)?.write(store)?;
    }
    store.remove(name)
}

fn place(store: &Folder, name: &str, path: &str) -> io::Result<()> {
    let staged = format!("{name}/{path}");
    store.make_durable_dir(parent(path))?;
    let Some(stat) = store.stat(&staged)? else { return store.sync_name(path) };
    if stat.kind == FileKind::Folder {
        // Move litter, such as `.DS_Store`, to the new folder, since it is not ours to remove.
        for litter in Listing::below(store, path)?.litter {
            let kept = format!("{name}/{litter}");
            store.make_durable_dir(parent(&kept))?;
            store.rename(&litter, &kept)?;
        }
        store.remove(path)?;
    }
    store.rename(&staged, path)
}
