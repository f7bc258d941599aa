//! The seam to the file system. Everything that the store does to a disk is one of these calls,
//! so a simulated disk can fail each of them.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Write},
    ops::Range,
    os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt},
    path::Path,
    time::SystemTime,
};

use crate::{error::about, limits::MIB};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    /// Makes the file if it is absent.
    Append,
}

#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub len: u64,
    pub modified: SystemTime,
    pub kind: FileKind,
    /// Which file system it is on.
    pub device: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    /// One that leads somewhere. A dangling link is an error.
    Link,
    /// A socket, a pipe or a device.
    Special,
}

/// The size of a file system, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    /// What this user may still write.
    pub free: u64,
    pub total: u64,
}

pub trait Disk: Send + Sync {
    fn open(&self, path: &Path, mode: Mode) -> io::Result<Box<dyn DiskFile>>;
    /// It does not follow a link at the end of the path.
    fn stat(&self, path: &Path) -> io::Result<Stat>;
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;
    /// Succeeds if it exists.
    fn make_dir(&self, dir: &Path) -> io::Result<()>;
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// A file, or a folder with all in it.
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn touch(&self, path: &Path) -> io::Result<()>;
    fn space(&self, path: &Path) -> io::Result<Space>;
}

pub trait DiskFile: Send + Sync {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    fn len(&self) -> io::Result<u64>;
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;
    fn truncate(&mut self, len: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Excludes other holders, in any process, until the file is closed. NFS grants it only on a
    /// file that is open for writing.
    fn lock(&self) -> io::Result<()>;
    /// Excludes only a holder of [`Self::lock`]. For a file that is open for reading.
    fn lock_shared(&self) -> io::Result<()>;
}

/// Reads a file from some offset on.
pub struct Sequential<'a>(pub &'a dyn DiskFile, pub u64);

impl io::Read for Sequential<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read_at(buffer, self.1)?;
        self.1 += count as u64;
        Ok(count)
    }
}

impl dyn DiskFile {
    pub fn read_exactly(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        io::Read::read_exact(&mut Sequential(self, offset), &mut bytes)?;
        Ok(bytes)
    }

    /// The offset and bytes of each block in a range.
    pub fn blocks(&self, range: Range<u64>) -> impl Iterator<Item = io::Result<(u64, Vec<u8>)>> {
        range.clone().step_by(MIB).map(move |offset| {
            let len = (range.end - offset).min(MIB as u64);
            Ok((offset, self.read_exactly(offset, len as usize)?))
        })
    }
}

/// Only "not found" means absent. Running out of descriptors, say, must never read as empty.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

pub struct RealDisk;

/// Names the path in an error. The system says "not found" for what lies behind a link to an
/// unmounted disk, and that must not pass for absence.
fn at<T>(path: &Path, result: io::Result<T>) -> io::Result<T> {
    result.map_err(|error| match dangling_link_in(path) {
        Some(link) => io::Error::other(format!(
            "{} is a link that leads nowhere; is its disk mounted?",
            link.display()
        )),
        None => about(path.display(), error),
    })
}

fn dangling_link_in(path: &Path) -> Option<&Path> {
    let mut ancestors = path.components().as_path().ancestors();
    let nearest = ancestors.find(|it| it.symlink_metadata().is_ok())?;
    (nearest.is_symlink() && matches!(nearest.try_exists(), Ok(false))).then_some(nearest)
}

impl Disk for RealDisk {
    fn open(&self, path: &Path, mode: Mode) -> io::Result<Box<dyn DiskFile>> {
        let writes = mode == Mode::Append;
        let mut options = OpenOptions::new();
        options.read(true).append(writes).create(writes).mode(0o600);
        Ok(Box::new(at(path, options.open(path))?))
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        let found = at(path, fs::symlink_metadata(path))?;
        let kind = match found.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Folder,
            kind if kind.is_symlink() => at(path, fs::metadata(path)).map(|_| FileKind::Link)?,
            _ => FileKind::Special,
        };
        Ok(Stat { len: found.len(), modified: found.modified()?, kind, device: found.dev() })
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let entries = at(dir, fs::read_dir(dir))?;
        entries
            .map(|entry| Ok(at(dir, entry)?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn make_dir(&self, dir: &Path) -> io::Result<()> {
        at(dir, DirBuilder::new().recursive(true).mode(0o700).create(dir))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        at(dir, File::open(dir).and_then(|dir| dir.sync_all()))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        at(to, fs::rename(from, to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let is_dir = at(path, fs::symlink_metadata(path))?.is_dir();
        at(path, if is_dir { fs::remove_dir_all(path) } else { fs::remove_file(path) })
    }

    fn touch(&self, path: &Path) -> io::Result<()> {
        at(path, File::open(path).and_then(|file| file.set_modified(SystemTime::now())))
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        let found = at(path, rustix::fs::statvfs(path).map_err(io::Error::from))?;
        let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize);
        Ok(Space { free: bytes(found.f_bavail), total: bytes(found.f_blocks) })
    }
}

impl DiskFile for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn len(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_all(bytes)
    }

    fn truncate(&mut self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn lock(&self) -> io::Result<()> {
        File::lock(self)
    }

    fn lock_shared(&self) -> io::Result<()> {
        File::lock_shared(self)
    }
}
