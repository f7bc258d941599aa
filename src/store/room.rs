//! Free disk space, and how it is shared among members and uploads.

use std::{io, sync::Arc};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::{
    Files, Folder,
    disk::{Mode, Space, Supply},
    layout::SPARE,
};
use crate::{
    error::Result,
    identity::Address,
    limits::{KIB, RESERVE_BYTES, RESERVE_INODES},
    random,
    reduce::{Facts, size_on_disk},
    rules::{self, Effect},
    signing::Signed,
};

/// An amount of disk space, in bytes and inodes. Either can run out first.
#[derive(Clone, Copy, Default)]
pub struct Room {
    pub bytes: u64,
    pub files: u64,
}

impl Room {
    /// Returns the free space less a reserve, which is kept so that members can always revoke.
    pub fn left_in(folder: &Folder) -> io::Result<Self> {
        let Space { bytes, inodes } = folder.space()?;
        let above = |Supply { free, total }, reserve: u64| match total {
            0 => u64::MAX,
            _ => free.saturating_sub(reserve.min(total / 20)),
        };
        Ok(Self { bytes: above(bytes, RESERVE_BYTES), files: above(inodes, RESERVE_INODES) })
    }

    pub fn for_file(size: u64) -> Self {
        Self { bytes: size_on_disk(size), files: 1 }
    }

    /// Subtracts `taken`, or fails with `StorageFull` if it does not fit.
    pub fn less(self, taken: Self) -> io::Result<Self> {
        match (self.bytes.checked_sub(taken.bytes), self.files.checked_sub(taken.files)) {
            (Some(bytes), Some(files)) => Ok(Self { bytes, files }),
            _ => Err(full(
                "the disk is full but for its reserve, which is kept for writes that narrow",
            )),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, files: self.files + other.files }
    }

    fn within_share_of(self, left: Self) -> Result<()> {
        rules::within_share(self.bytes, left.bytes, "bytes")?;
        Ok(rules::within_share(self.files, left.files, "files")?)
    }
}

fn full(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::StorageFull, why)
}

/// Fills `spare/` with enough blocks and inodes for a transaction, or as many as are free. An
/// erasure deletes the files when it finds the disk full, whoever has filled it.
pub fn keep_spare_room(store: &Folder) {
    const FILES: usize = 16;
    const BYTES_EACH: usize = 8 * KIB;
    let fill = |number| {
        let mut file = store.open(&format!("{SPARE}/{number}"), Mode::Append)?;
        // Write random bytes, since zeros take no space on a file system that compresses.
        let bytes = random::bytes::<BYTES_EACH>()?;
        file.append(bytes.get(file.len()? as usize..).unwrap_or_default())
    };
    let _ = store.make_dir(SPARE).and_then(|()| (0..FILES).try_for_each(fill));
}

/// Allots the free space to the writes of one batch, in their order.
pub struct BatchRoom<'a> {
    files: &'a Files,
    left: Room,
    /// What each account has added in this batch.
    added: HashMap<&'a str, Room>,
}

impl<'a> BatchRoom<'a> {
    pub fn new(files: &'a Files) -> io::Result<Self> {
        Ok(Self { files, left: Room::left_in(&files.folder)?, added: HashMap::new() })
    }

    pub fn take(&mut self, facts: &Facts, lines: &'a [Signed]) -> Result<()> {
        let Some(first) = lines.first().filter(|it| it.effect() != Effect::Narrows) else {
            return Ok(());
        };
        let bytes = lines.iter().map(|it| self.files.stored_len(it.line().len()) + 1).sum();
        let for_lines = Room { bytes, files: 0 };
        let left = self.left.less(for_lines)?;
        if let (Effect::Adds, Some(Address::Actor(account, _))) =
            (first.effect(), Address::parse(&first.event().actor))
        {
            let member = facts.names().find_member(account);
            let file = first.event().file().filter(|(it, _)| !facts.has_stored_file(member, *it));
            let for_file = file.map(|(_, size)| Room::for_file(size)).unwrap_or_default();
            let added = self.added.entry(account).or_default();
            let adds = added.plus(for_lines).plus(for_file);
            // A note takes no inode, so the member's share of inodes applies only to a file.
            let files = if file.is_some() { facts.files_stored_by(member) } else { 0 };
            Room { bytes: facts.bytes_stored_by(member), files }
                .plus(adds)
                .within_share_of(left)?;
            *added = adds;
        }
        self.left = left;
        Ok(())
    }
}

/// The uploads that no post names yet. They have no owner, so together they get one member's share.
#[derive(Default)]
pub struct UnnamedUploads {
    /// The size of each finished upload, by its path.
    sizes: Mutex<HashMap<String, u64>>,
    /// The space taken by the finished uploads and by those that are still arriving.
    taken: Mutex<Room>,
}

/// An upload in progress. Its space counts as taken until this value is dropped.
pub struct UploadInProgress {
    all: Arc<UnnamedUploads>,
    size: u64,
}

impl UnnamedUploads {
    pub fn bytes(&self) -> u64 {
        self.taken.lock().bytes
    }

    pub fn paths(&self) -> Vec<String> {
        self.sizes.lock().keys().cloned().collect()
    }

    pub fn add(&self, path: &str, size: u64) {
        let mut sizes = self.sizes.lock();
        if !sizes.contains_key(path) {
            sizes.insert(path.to_owned(), size);
            self.take(Room::for_file(size));
        }
    }

    pub fn remove(&self, path: &str) {
        if let Some(size) = self.sizes.lock().remove(path) {
            self.give_back(Room::for_file(size));
        }
    }

    /// Takes room for an empty file. It blocks.
    pub fn begin(self: &Arc<Self>, files: &Files) -> io::Result<UploadInProgress> {
        let arriving = UploadInProgress { all: self.clone(), size: 0 };
        self.take_within_share(files, Room::for_file(0)).map(|()| arriving)
    }

    /// Takes `room`, even if that exceeds the share and fails. Dropping the upload gives it back.
    fn take_within_share(&self, files: &Files, room: Room) -> io::Result<()> {
        let taken = self.take(room);
        taken.within_share_of(Room::left_in(&files.folder)?.less(room)?).map_err(|_| {
            full("uploads that no post names hold more than remains free; they go after an hour")
        })
    }

    fn take(&self, room: Room) -> Room {
        let mut taken = self.taken.lock();
        *taken = taken.plus(room);
        *taken
    }

    fn give_back(&self, room: Room) {
        let mut taken = self.taken.lock();
        *taken = taken.less(room).unwrap_or_default();
    }
}

impl UploadInProgress {
    pub fn bytes(&self) -> u64 {
        self.size
    }

    /// Takes room for the next bytes. It blocks.
    pub fn grow(&mut self, files: &Files, bytes: u64) -> io::Result<()> {
        let more = size_on_disk(self.size + bytes) - size_on_disk(self.size);
        self.size += bytes;
        self.all.take_within_share(files, Room { bytes: more, files: 0 })
    }
}

impl Drop for UploadInProgress {
    fn drop(&mut self) {
        self.all.give_back(Room::for_file(self.size));
    }
}
