//! The disk's free room, and who may use it.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::Files;
use crate::{
    error::Result,
    identity::Address,
    limits::RESERVE_BYTES,
    reduce::Facts,
    rules::{self, Effect},
    signing::Signed,
};

/// How many bytes may still be added. The rest is kept so that members can always revoke.
pub fn room(files: &Files) -> io::Result<u64> {
    let space = files.folder.space()?;
    // Some file systems report no size.
    Ok(if space.total == 0 {
        u64::MAX
    } else {
        space.free.saturating_sub(RESERVE_BYTES.min(space.total / 20))
    })
}

fn full(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::StorageFull, why)
}

const WITHIN_RESERVE: &str = "what is free on the disk is kept for writes that narrow";

/// Gives the room to the writes of one batch, in their order.
pub struct BatchRoom<'a> {
    files: &'a Files,
    left: u64,
    /// What each account has added in this batch.
    added: HashMap<&'a str, u64>,
}

impl<'a> BatchRoom<'a> {
    pub fn new(files: &'a Files) -> io::Result<Self> {
        Ok(Self { files, left: room(files)?, added: HashMap::new() })
    }

    pub fn take(&mut self, facts: &Facts, lines: &'a [Signed]) -> Result<()> {
        let Some(first) = lines.first().filter(|it| it.effect() != Effect::Narrows) else {
            return Ok(());
        };
        let bytes = lines.iter().map(|it| self.files.stored_len(it.line())).sum();
        let left = self.left.checked_sub(bytes).ok_or_else(|| full(WITHIN_RESERVE))?;
        if let (Effect::Adds, Some(Address::Actor(account, _))) =
            (first.effect(), Address::parse(&first.event().actor))
        {
            let member = facts.names().find_member(account);
            let file = first.event().file().filter(|(it, _)| !facts.has_stored_file(member, *it));
            let added = self.added.entry(account).or_default();
            let adds = *added + bytes + file.map_or(0, |(_, size)| size);
            rules::within_share(facts.bytes_stored_by(member).saturating_add(adds), left)?;
            *added = adds;
        }
        self.left = left;
        Ok(())
    }
}

/// The uploads that no post names yet. They have no owner, so together they get one member's share.
#[derive(Default)]
pub struct UnnamedUploads {
    /// By their paths.
    sizes: Mutex<HashMap<String, u64>>,
    /// With those that are still arriving.
    bytes: AtomicU64,
}

/// The bytes of an upload that is arriving. They count until this is dropped.
pub struct Arriving {
    all: Arc<UnnamedUploads>,
    bytes: u64,
}

impl UnnamedUploads {
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    pub fn paths(&self) -> Vec<String> {
        self.sizes.lock().keys().cloned().collect()
    }

    pub fn add(&self, path: &str, size: u64) {
        let mut sizes = self.sizes.lock();
        if !sizes.contains_key(path) {
            sizes.insert(path.to_owned(), size);
            self.bytes.fetch_add(size, Relaxed);
        }
    }

    pub fn remove(&self, path: &str) {
        let mut sizes = self.sizes.lock();
        self.bytes.fetch_sub(sizes.remove(path).unwrap_or(0), Relaxed);
    }

    pub fn begin(self: &Arc<Self>) -> Arriving {
        Arriving { all: self.clone(), bytes: 0 }
    }
}

impl Arriving {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Takes room for the next bytes. It blocks.
    pub fn grow(&mut self, files: &Files, bytes: u64) -> io::Result<()> {
        let left = room(files)?.checked_sub(bytes).ok_or_else(|| full(WITHIN_RESERVE))?;
        self.bytes += bytes;
        rules::within_share(self.all.bytes.fetch_add(bytes, Relaxed) + bytes, left).map_err(|_| {
            full("uploads that no post names hold more than remains free; they go after an hour")
        })
    }
}

impl Drop for Arriving {
    fn drop(&mut self) {
        self.all.bytes.fetch_sub(self.bytes, Relaxed);
    }
}
