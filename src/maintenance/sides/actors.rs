//! Compares the signing keys and actor documents of the store and the backup.

use std::{
    collections::{BTreeSet, HashMap},
    io,
};

use ed25519_dalek::{SigningKey, VerifyingKey};
use itertools::Itertools;
use zeroize::Zeroizing;

use super::{Backup, Pair, Side, Store};
use crate::store::{
    Files, Listing,
    actors::{Document, document_path},
    layout::{ACTORS, KEYS},
};

#[derive(Default)]
pub struct Actors {
    /// Each actor's public keys, likeliest first. An actor has several if their files disagree.
    public_keys: HashMap<String, Vec<VerifyingKey>>,
    /// For each side, the files that are missing or damaged there, and sound on the other side.
    pub to_mend: Pair<Vec<String>>,
    /// The files that neither side has whole, or that differ and cannot be checked.
    pub faults: Vec<(String, &'static str)>,
    /// Whether both sides have actors, and none has the same key on both.
    are_strangers: bool,
    /// The key file of the first actor who has a different key on each side.
    pub conflict: Option<String>,
}

/// A key file or an actor document, as read from one side.
struct Found {
    bytes: Zeroizing<Vec<u8>>,
    /// `None` if the file is damaged, or is sealed and the store's key is unavailable.
    public_key: Option<VerifyingKey>,
}

/// The public key that an actor's files should have.
#[derive(Clone, Copy)]
struct Expected {
    right: Option<VerifyingKey>,
    /// Whether a document has that key, or no document has any.
    is_agreed: bool,
}

impl Pair<&Files> {
    /// An actor's signing key, from whichever side has it.
    pub fn signing_key(&self, actor: &str) -> io::Result<Option<SigningKey>> {
        Ok(self[Store].signing_key(actor)?.or(self[Backup].signing_key(actor)?))
    }
}

impl Actors {
    pub fn compare(files: Pair<&Files>, has_key: bool) -> io::Result<Self> {
        let mut names = Pair::<BTreeSet<_>>::default();
        for (side, dir) in Side::BOTH.into_iter().cartesian_product([KEYS, ACTORS]) {
            let Listing { keys, actors, .. } = Listing::below(&files[side].folder, dir)?;
            let name = |path: &str| Some(path[dir.len() + 1..].rsplit_once('.')?.0.to_owned());
            names[side].extend(keys.iter().chain(&actors).filter_map(|it| name(&it.path)));
        }
        let are_strangers = names.0.iter().all(|it| !it.is_empty());
        let mut actors = Self { are_strangers, ..Self::default() };
        names[Store].union(&names[Backup]).try_for_each(|name| actors.add(files, name, has_key))?;
        Ok(actors)
    }

    /// Why the two sides seem to be different stores, if they do.
    pub fn difference(&self) -> Option<String> {
        let conflict = self.conflict.as_ref().map(|path| {
            format!("its {path} is another key (unless that member first wrote after a rollback)")
        });
        conflict.or(self.are_strangers.then(|| "the two have no actor in common".into()))
    }

    pub fn count(&self) -> usize {
        self.public_keys.len()
    }

    pub fn public_keys(&self, actor: &str) -> &[VerifyingKey] {
        self.public_keys.get(actor).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, files: Pair<&Files>, name: &str, has_key: bool) -> io::Result<()> {
        let key_path = format!("{KEYS}/{name}.ed25519");
        let path = format!("{ACTORS}/{name}.json");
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
        let [in_keys, in_documents] =
            [&keys, &documents].map(|found| Pair::of(|side| found[side].as_ref()?.public_key));

        // A side vouches for a public key if its key file and document agree. Failing that, a key
        // file outranks a document, because its seed must match its public key.
        let vouched =
            Pair::of(|side| in_documents[side].filter(|it| !has_key || Some(*it) == in_keys[side]));
        let likeliest_first = [vouched[Backup], vouched[Store]].into_iter().chain(in_keys.0);
        let candidates = likeliest_first.chain(in_documents.0).flatten().unique().collect_vec();
        let known = Pair::of(|side| vouched[side].or(in_keys[side]).or(in_documents[side]));
        self.are_strangers &= known[Store].is_none() || known[Store] != known[Backup];
        if matches!(vouched.0, [Some(a), Some(b)] if a != b) && bytes_differ(&keys) {
            self.conflict.get_or_insert(key_path.clone());
        }

        let right = candidates.first().copied();
        let is_agreed = in_documents.0.contains(&right) || in_documents.0 == [None; 2];
        self.judge(key_path, &keys, has_key.then_some(Expected { right, is_agreed }));
        self.judge(path, &documents, Some(Expected { right, is_agreed }));
        if let Some((account, kind)) =
            name.strip_prefix("mangrove-actor-").and_then(|it| it.rsplit_once('-'))
        {
            self.public_keys.insert(format!("mangrove:actor:{account}:{kind}"), candidates);
        }
        Ok(())
    }

    /// Notes that a key file or a document is to be mended on one side, or is a fault. `expected`
    /// is `None` for a file that cannot be opened without the store's key.
    fn judge(&mut self, path: String, found: &Pair<Option<Found>>, expected: Option<Expected>) {
        let is_key = path.starts_with(KEYS);
        let is_disputed = expected.is_some_and(|it| !it.is_agreed);
        let is_right = |file: &Found| {
            expected.is_none_or(|it| it.right.is_some() && file.public_key == it.right)
        };
        let fault = match Pair::of(|side| found[side].as_ref().is_some_and(is_right)).0 {
            // Nothing shows which of the two files is wrong.
            [true, _] | [_, true] if is_disputed => "is not its actor's key",
            [false, false] if !is_key && is_disputed => return,
            [true, true] if expected.is_none() && bytes_differ(found) => {
                "differs from its copy, and only the store's key can tell which is right"
            }
            [true, true] => return,
            [true, false] => return self.to_mend[Backup].push(path),
            [false, true] => return self.to_mend[Store].push(path),
            _ if found.0.iter().any(Option::is_some) => "is damaged",
            _ if is_key => "is missing",
            // The account's next write makes a missing document.
            _ => return,
        };
        self.faults.push((path, fault));
    }
}

fn bytes_differ(Pair([a, b]): &Pair<Option<Found>>) -> bool {
    a.as_ref().map(|it| &it.bytes) != b.as_ref().map(|it| &it.bytes)
}
