//! A fixed extent of each log, taken beside a running service.

use std::io;

use super::Progress;
use crate::{
    error::{about, bail},
    limits::{KIB, STORED_LINE_BYTES},
    store::{
        Folder,
        disk::{DiskFile, Mode},
        files::{LOG, shard_of},
    },
};

pub struct Snapshot {
    pub path: String,
    /// Up to the last newline. The service never changes these bytes.
    pub whole_lines: u64,
    /// What follows, which the service may yet set aside.
    pub tail: Vec<u8>,
}

impl Snapshot {
    pub fn of_every_log(folder: &Folder) -> io::Result<Vec<Self>> {
        let logs = folder.walk(LOG)?.into_iter().filter(|(path, _)| shard_of(path).is_some());
        logs.map(|(path, _)| Self::of(folder, path)).collect()
    }

    pub fn of(folder: &Folder, path: String) -> io::Result<Self> {
        let file = folder.open(&path, Mode::Read)?;
        // The writer holds this from its append to its sync, so no batch is seen half-way.
        file.lock()?;
        let len = file.len()?;
        let mut whole_lines = len;
        while whole_lines > 0 {
            let start = whole_lines.saturating_sub(4 * KIB as u64);
            let block = file.read_exactly(start, (whole_lines - start) as usize)?;
            let newline = block.iter().rposition(|byte| *byte == b'\n');
            whole_lines = start + newline.map_or(0, |at| at as u64 + 1);
            if newline.is_some() {
                break;
            } else if len - whole_lines > STORED_LINE_BYTES as u64 {
                bail!("{path}: its last line is longer than any record");
            }
        }
        let tail = file.read_exactly(whole_lines, (len - whole_lines) as usize)?;
        Ok(Self { path, whole_lines, tail })
    }

    pub fn len(&self) -> u64 {
        self.whole_lines + self.tail.len() as u64
    }
}

/// Hands `each` the offset and bytes of every block in a range of a file.
pub fn read_blocks(
    (path, file): (&str, &(dyn DiskFile + 'static)),
    range: std::ops::Range<u64>,
    progress: &Progress,
    mut each: impl FnMut(u64, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    for block in file.blocks(range) {
        let (offset, bytes) = block.map_err(|error| about(path, error))?;
        each(offset, &bytes)?;
        progress.advance(bytes.len() as u64)?;
    }
    Ok(())
}
