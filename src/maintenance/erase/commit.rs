//! Makes an erasure happen whole or not at all.
//!
//! One rename turns the staged files into `erasing`. From then on the service and every other
//! command refuse the store, and any `erase` first finishes the steps, which needs no key.

use std::{io, ops::ControlFlow};

use serde::{Deserialize, Serialize};

use crate::{
    maintenance::{ledger::Erasure, proof::ProofWriter},
    random,
    store::{
        Files, Folder,
        durable::{TMP, parent},
        files::{ERASING, ledger_path, proof_path},
    },
};

const STEPS: &str = "steps.jsonl";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Step {
    /// Moves a staged file to the same path in the store.
    Place(String),
    Remove(String),
}

pub struct Staging {
    pub folder: Folder,
    pub proof: ProofWriter,
    name: StagingName,
}

/// Dropping it removes the folder, unless that has been committed.
struct StagingName {
    store: Folder,
    path: String,
}

impl Staging {
    pub fn new(store: &Folder) -> io::Result<Self> {
        let name = StagingName { store: store.at(""), path: format!("{TMP}/{}", random::name()?) };
        store.make_lasting_dir(&name.path)?;
        let folder = store.at(&name.path);
        Ok(Self { proof: ProofWriter::new(&folder)?, folder, name })
    }

    pub fn commit(
        self,
        files: &Files,
        mut erasure: Erasure,
        removals: Vec<String>,
    ) -> io::Result<()> {
        let records = [proof_path(erasure.number), ledger_path(erasure.number)];
        let (proof, hash) = self.proof.finish()?;
        erasure.proof_sha256 = hash;
        self.folder.place(proof, &records[0])?;
        self.folder.put(&records[1], &erasure.encode(files)?)?;

        let placed = erasure.logs.into_iter().map(|log| log.path).chain(records);
        let mut steps = Vec::new();
        for step in placed.map(Step::Place).chain(removals.into_iter().map(Step::Remove)) {
            serde_json::to_writer(&mut steps, &step)?;
            steps.push(b'\n');
        }
        self.folder.put(STEPS, &steps)?;
        files.folder.rename(&self.name.path, ERASING)
    }
}

impl Drop for StagingName {
    fn drop(&mut self) {
        // If this fails, the next boot or `gc` has another go.
        let _ = self.store.discard(&self.path);
    }
}

/// Each step can be repeated.
pub fn finish(store: &Folder) -> io::Result<()> {
    // An earlier run may have made or removed it, and died before its sync.
    store.sync_name(ERASING)?;
    let (steps, mut removals) = (format!("{ERASING}/{STEPS}"), Vec::new());
    if store.stat(&steps)?.is_some() {
        Files::unchecked(store.at(""), None).each_line(&steps, |line| {
            match serde_json::from_slice(line.bytes.unwrap_or_default())? {
                Step::Remove(path) => removals.push(path),
                Step::Place(path) => {
                    let staged = format!("{ERASING}/{path}");
                    store.make_lasting_dir(parent(&path))?;
                    match store.stat(&staged)? {
                        Some(_) => store.rename(&staged, &path)?,
                        None => store.sync_name(&path)?,
                    }
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
    }
    store.remove_all(removals.iter().map(String::as_str))?;
    store.remove(ERASING)
}
