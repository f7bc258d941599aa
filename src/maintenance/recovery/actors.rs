//! The two sides' signing keys and actor documents: which files are sound, and whose they are.

use std::{
    collections::{BTreeSet, HashMap},
    io,
};

use ed25519_dalek::VerifyingKey;
use zeroize::Zeroizing;

use super::{Pair, Side};
use crate::{
    maintenance::Report,
    store::{
        Files,
        actors::{Document, document_path},
        layout::{ACTORS, KEYS},
        listing::Listing,
    },
};

#[derive(Default)]
pub struct Actors {
    /// By actor.
    pub public_keys: HashMap<String, VerifyingKey>,
    /// The files that are missing or damaged on that side, and sound on the other.
    pub to_mend: Pair<Vec<String>>,
    /// The files that neither side has whole, or that differ and cannot be checked.
    pub faults: Vec<(String, &'static str)>,
    /// Whether any actor has the same key on both sides.
    pub have_one_in_common: bool,
    /// The key file of an actor who is somebody else on each side.
    pub conflict: Option<String>,
}

/// A key file or a document.
struct Found {
    bytes: Zeroizing<Vec<u8>>,
    /// `None` if it is damaged, or sealed under a key that is not at hand.
    public_key: Option<VerifyingKey>,
}

impl Actors {
    pub fn compare(files: Pair<&Files>, has_key: bool) -> io::Result<Self> {
        let mut names = BTreeSet::new();
        for (side, dir) in Side::BOTH.into_iter().flat_map(|side| [(side, KEYS), (side, ACTORS)]) {
            let listing = Listing::below(&files[side].folder, dir)?;
            let name = |path: &str| Some(path[dir.len() + 1..].rsplit_once('.')?.0.to_owned());
            names
                .extend(listing.keys.iter().chain(&listing.actors).filter_map(|it| name(&it.path)));
        }
        let mut actors = Self::default();
        names.iter().try_for_each(|name| actors.add(files, name, has_key))?;
        Ok(actors)
    }

    fn add(&mut self, files: Pair<&Files>, name: &str, has_key: bool) -> io::Result<()> {
        let (key_path, path) = (format!("{KEYS}/{name}.ed25519"), format!("{ACTORS}/{name}.json"));
        let read = |path: &str, public_key: &dyn Fn(Side, &[u8]) -> Option<VerifyingKey>| {
            Pair::try_of(|side| {
                let bytes = files[side].folder.read(path)?.map(Zeroizing::new);
                Ok(bytes.map(|bytes| Found { public_key: public_key(side, &bytes), bytes }))
            })
        };
        let keys = read(&key_path, &|side, bytes| {
            Some(files[side].parse_key(&key_path, bytes)?.verifying_key())
        })?;
        let documents = read(&path, &|_, bytes| {
            Document::parse(bytes).filter(|it| document_path(&it.id) == path)?.public_key()
        })?;
        let public_key = |found: &Pair<Option<Found>>, side| found[side].as_ref()?.public_key;

        // A side vouches for a key if its two files agree on it. Otherwise a key file counts for more,
        // because it checks itself.
        let vouched = Pair::of(|side| {
            public_key(&documents, side)
                .filter(|it| !has_key || Some(*it) == public_key(&keys, side))
        });
        let known = Pair::of(|side| {
            vouched[side].or(public_key(&keys, side)).or(public_key(&documents, side))
        });
        self.have_one_in_common |=
            known[Side::Store].is_some() && known[Side::Store] == known[Side::Backup];
        let same_key_file = keys[Side::Store].as_ref().map(|it| &it.bytes)
            == keys[Side::Backup].as_ref().map(|it| &it.bytes);
        if matches!(vouched.0, [Some(a), Some(b)] if a != b) && !same_key_file {
            self.conflict.get_or_insert(key_path.clone());
        }
        let from_key_files = Side::BOTH.map(|side| public_key(&keys, side));
        let right =
            vouched.0.into_iter().rev().chain(from_key_files).chain(known.0).flatten().next();
        if let Some((right, (account, kind))) =
            right.zip(name.strip_prefix("mangrove-actor-").and_then(|it| it.rsplit_once('-')))
        {
            self.public_keys.insert(format!("mangrove:actor:{account}:{kind}"), right);
        }

        for (path, found, can_check) in [(key_path, keys, has_key), (path, documents, true)] {
            let is_sound = Pair::of(|side| {
                found[side].is_some()
                    && (!can_check || right.is_some() && public_key(&found, side) == right)
            });
            match (is_sound.0, &found.0) {
                ([true, false], _) => self.to_mend[Side::Backup].push(path),
                ([false, true], _) => self.to_mend[Side::Store].push(path),
                ([true, true], [Some(a), Some(b)]) if !can_check && a.bytes != b.bytes => {
                    self.faults.push((
                        path,
                        "differs from its copy, and only the store's key can tell which is right",
                    ));
                }
                // The account's next write makes a missing document.
                ([false, false], [None, None]) if path.starts_with(ACTORS) => {}
                ([false, false], _) => {
                    self.faults.push((path, "is missing or damaged, and so is its copy"))
                }
                ([true, true], _) => {}
            }
        }
        Ok(())
    }

    pub fn report_faults(&self, report: &Report) {
        self.faults.iter().for_each(|(path, fault)| report.fault(path, 0, fault));
    }
}
