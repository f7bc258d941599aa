//! The interface to the file system. The store's disk operations go through these traits, so that a
//! simulated disk can fail each of them.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Write},
    ops::Deref,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    time::SystemTime,
};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};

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
    /// The id of the file system that holds the file.
    pub device: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    /// A symbolic link whose target exists. A dangling link is an error.
    Link,
    /// A socket, a pipe or a device.
    Special,
}

/// The free and total bytes and inodes of a file system.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub bytes: Supply,
    pub inodes: Supply,
}

/// Some file systems report a total of 0, and then neither number means anything.
#[derive(Clone, Copy, Debug)]
pub struct Supply {
    /// The amount available to an unprivileged user.
    pub free: u64,
    pub total: u64,
}

pub trait Disk: Send + Sync {
    fn open(&self, path: &Path, mode: Mode) -> io::Result<Box<dyn DiskFile>>;
    /// It does not follow a link at the end of the path.
    fn stat(&self, path: &Path) -> io::Result<Stat>;
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;
    /// Makes a folder and its parents. It succeeds if the folder already exists.
    fn make_dir(&self, dir: &Path) -> io::Result<()>;
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file, or a folder and everything in it.
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn touch(&self, path: &Path) -> io::Result<()>;
    fn space(&self, path: &Path) -> io::Result<Space>;
    fn mount_points(&self) -> io::Result<Vec<PathBuf>>;
}

pub trait DiskFile: Send + Sync {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    fn len(&self) -> io::Result<u64>;
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;
    fn truncate(&mut self, len: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Takes an exclusive `flock`, which lasts until the file is closed. NFS grants it only on a
    /// file that is open for writing.
    fn lock(&self) -> io::Result<()>;
    /// Takes a shared `flock`. The file must be open for reading.
    fn lock_shared(&self) -> io::Result<()>;
}

/// Reads a file from some offset on.
pub struct Sequential<F>(pub F, pub u64);

impl<'a, F: Deref<Target = dyn DiskFile + 'a>> io::Read for Sequential<F> {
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

    /// Reads the first `len` bytes, a block at a time.
    pub fn blocks(&self, len: u64) -> impl Iterator<Item = io::Result<Vec<u8>>> {
        let offsets = (0..len).step_by(MIB);
        offsets.map(move |at| self.read_exactly(at, (len - at).min(MIB as u64) as usize))
    }
}

/// Turns "not found" into `None`. No other error, such as too many open files, may read as absence.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Turns "not found", and content that does not parse, into `None`. An error of the operating
/// system may be temporary, so it stays an error.
pub fn if_intact<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{InvalidData, Other, UnexpectedEof};
    match result {
        Err(error) if matches!(error.kind(), InvalidData | UnexpectedEof | Other) => Ok(None),
        result => if_present(result),
    }
}

/// Store paths are strings, but a file name need not be UTF-8. So each invalid byte is escaped as
/// the private-use character `ESCAPED_BYTES + byte`, as is each byte of a character in that range.
const ESCAPED_BYTES: u32 = 0x10_ff00;

fn escaped_byte(c: char) -> Option<u8> {
    u32::from(c).checked_sub(ESCAPED_BYTES).map(|byte| byte as u8)
}

pub fn name_to_text(name: &OsStr) -> String {
    let escape = |bytes: &[u8]| -> String {
        bytes.iter().filter_map(|it| char::from_u32(ESCAPED_BYTES + u32::from(*it))).collect()
    };
    let mut text = String::new();
    for chunk in name.as_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            match escaped_byte(c) {
                Some(_) => text += &escape(c.to_string().as_bytes()),
                None => text.push(c),
            }
        }
        text += &escape(chunk.invalid());
    }
    text
}

pub fn text_to_name(text: &str) -> OsString {
    if is_utf8(text) {
        return text.into();
    }
    let bytes = text.chars().flat_map(|c| {
        escaped_byte(c).map_or_else(|| c.to_string().into_bytes(), |byte| vec![byte])
    });
    OsString::from_vec(bytes.collect())
}

pub fn is_utf8(text: &str) -> bool {
    text.is_ascii() || text.chars().all(|c| escaped_byte(c).is_none())
}

pub struct RealDisk;

/// Adds the path to an error. A path behind a dangling link gets an error other than "not found",
/// so that an unmounted disk is not mistaken for a missing file.
fn with_path<T>(path: &Path, result: io::Result<T>) -> io::Result<T> {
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
        Ok(Box::new(with_path(path, options.open(path))?))
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        let found = with_path(path, fs::symlink_metadata(path))?;
        let kind = match found.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Folder,
            kind if kind.is_symlink() => {
                with_path(path, fs::metadata(path)).map(|_| FileKind::Link)?
            }
            _ => FileKind::Special,
        };
        Ok(Stat { len: found.len(), modified: found.modified()?, kind, device: found.dev() })
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let entries = with_path(dir, fs::read_dir(dir))?;
        entries.map(|entry| Ok(name_to_text(&with_path(dir, entry)?.file_name()))).collect()
    }

    fn make_dir(&self, dir: &Path) -> io::Result<()> {
        with_path(dir, DirBuilder::new().recursive(true).mode(0o700).create(dir))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        with_path(dir, File::open(dir).and_then(|dir| dir.sync_all()))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        with_path(to, fs::rename(from, to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let is_dir = with_path(path, fs::symlink_metadata(path))?.is_dir();
        with_path(path, if is_dir { fs::remove_dir_all(path) } else { fs::remove_file(path) })
    }

    fn touch(&self, path: &Path) -> io::Result<()> {
        // Setting a given time needs the file's owner, but "now" only needs the right to write.
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let times = Timestamps { last_access: now, last_modification: now };
        with_path(path, utimensat(CWD, path, &times, AtFlags::empty()).map_err(io::Error::from))
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        let found = with_path(path, rustix::fs::statvfs(path).map_err(io::Error::from))?;
        let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize);
        Ok(Space {
            bytes: Supply { free: bytes(found.f_bavail), total: bytes(found.f_blocks) },
            inodes: Supply { free: found.f_favail, total: found.f_files },
        })
    }

    /// Reads Linux's `mountinfo`, whose fifth field is the path, with escapes such as `\040`.
    fn mount_points(&self) -> io::Result<Vec<PathBuf>> {
        let list = if_present(fs::read("/proc/self/mountinfo"))?.unwrap_or_default();
        let fields = list
            .split(|byte| *byte == b'\n')
            .filter_map(|line| line.split(|byte| *byte == b' ').nth(4));
        let unescape = |field: &[u8]| {
            let text = name_to_text(OsStr::from_bytes(field));
            let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
            text_to_name(&escapes.into_iter().fold(text, |text, (code, c)| text.replace(code, c)))
                .into()
        };
        Ok(fields.map(unescape).collect())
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
