//! A fixed extent of each log, taken beside a running service.

use std::io::{self, Read};

use super::Progress;
use crate::{
    error::{about, bail},
    limits::{KIB, STORED_LINE_BYTES},
    store::{
        Files, Folder,
        checked::{Checked, LineChecker},
        copies::Logs,
        disk::{DiskFile, Mode, Sequential},
        layout::{LOG, shard_of},
        lines::{Line, Lines},
        listing::Listing,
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
    /// A key or a blob is on disk before the line that needs it. So whatever these lines need is
    /// in a listing that is made afterwards.
    pub fn of_every_log(files: &Files) -> io::Result<(Vec<Self>, Logs)> {
        let logs = files.logs(&Listing::below(&files.folder, LOG)?)?;
        let snapshots = logs.real.iter().map(|log| Self::of(&files.folder, log.path.clone()));
        Ok((snapshots.collect::<io::Result<_>>()?, logs))
    }

    pub fn of(folder: &Folder, path: String) -> io::Result<Self> {
        let file = folder.open(&path, Mode::Read)?;
        // The writer locks the file from its append to its sync, so no batch is seen half-way.
        file.lock_shared()?;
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

    pub fn tenant(&self) -> &str {
        shard_of(&self.path).unwrap_or_default().0
    }

    pub fn subscription(&self) -> &str {
        shard_of(&self.path).unwrap_or_default().1
    }

    /// Hands `visit` each line with what it is, as the service would find it.
    pub fn each_checked(
        &self,
        files: &Files,
        progress: &Progress,
        mut visit: impl FnMut(&Line, Checked) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut checker = LineChecker::new(files, &self.path)?;
        self.each_line(&files.folder, progress, |line| visit(line, checker.check(files, line)?))
    }

    pub fn len(&self) -> u64 {
        self.whole_lines + self.tail.len() as u64
    }

    pub fn lines(&self, folder: &Folder) -> io::Result<Lines<impl Read>> {
        // The service may have set the tail aside by now, and written other bytes in its place.
        let file = Sequential(folder.open(&self.path, Mode::Read)?, 0);
        Ok(Lines::new(file.take(self.whole_lines).chain(&self.tail[..]), self.len()))
    }

    /// Hands `visit` each line, and counts its bytes as progress.
    pub fn each_line(
        &self,
        folder: &Folder,
        progress: &Progress,
        mut visit: impl FnMut(&Line) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut lines = self.lines(folder)?;
        while let Some(line) = lines.next().map_err(|error| about(&self.path, error))? {
            visit(&line)?;
            progress.advance(line.bytes.map_or(0, |bytes| bytes.len() as u64 + 1))?;
        }
        Ok(())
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
