//! Reading lines back by their spans.

use std::{borrow::Cow, io, ops::Range, sync::Arc};

use super::{
    Tenant,
    disk::{DiskFile, Sequential},
    shard::Shard,
};
use crate::{
    activity::{Activity, Object},
    limits::KIB,
    reduce::Span,
};

/// Lines that lie close together are read in one call, up to this many bytes.
const WINDOW_BYTES: u64 = 128 * KIB as u64;
/// The largest gap between lines that one read spans. Copying it costs about one system call.
const GAP_BYTES: u64 = 2 * KIB as u64;

/// A blocking reader that keeps one log open at a time. If a log has changed since it was folded,
/// the read fails and invalidates the tenant.
pub struct LogReader<'a> {
    tenant: &'a Tenant,
    open: Option<(Arc<Shard>, Box<dyn DiskFile>)>,
    /// The byte range of the open file that is held at the start of `buffer`.
    window: Range<u64>,
    buffer: Vec<u8>,
}

fn extent(span: Span) -> Range<u64> {
    span.offset..span.offset + u64::from(span.len)
}

impl Tenant {
    pub fn reader(&self) -> LogReader<'_> {
        LogReader { tenant: self, open: None, window: 0..0, buffer: Vec::new() }
    }
}

impl LogReader<'_> {
    pub fn activity(&mut self, span: Span) -> io::Result<Activity> {
        Activity::parse(&self.line(span, std::iter::empty())?).map_err(io::Error::other)
    }

    pub fn objects(
        &mut self,
        mut spans: impl Iterator<Item = Span> + Clone,
    ) -> io::Result<Vec<Object>> {
        let mut objects = Vec::new();
        while let Some(span) = spans.next() {
            let post =
                Activity::parse(&self.line(span, spans.clone())?).map_err(io::Error::other)?;
            objects.push(post.into_shown().1);
        }
        Ok(objects)
    }

    /// Returns a line's plaintext, which is known to parse. It reads ahead for `upcoming` spans.
    pub fn line(
        &mut self,
        span: Span,
        upcoming: impl Iterator<Item = Span>,
    ) -> io::Result<Cow<'_, [u8]>> {
        let stale = |shard: &Shard, error: io::Error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof => shard.changed(),
            _ => error,
        };
        let (shard, file) = match self.open.take().filter(|(shard, _)| shard.no == { span.shard }) {
            Some(open) => self.open.insert(open),
            None => {
                let shard = self.tenant.shard(span.shard)?;
                let file = shard.open().map_err(|error| stale(&shard, error))?;
                self.window = 0..0;
                self.open.insert((shard, file))
            }
        };
        let wanted = extent(span);
        if wanted.start < self.window.start || self.window.end < wanted.end {
            let window = widen(wanted.clone(), upcoming.take_while(|it| shard.no == { it.shard }));
            let len = (window.end - window.start) as usize;
            self.buffer.resize(self.buffer.len().max(len), 0);
            self.window = 0..0;
            io::Read::read_exact(&mut Sequential(&**file, window.start), &mut self.buffer[..len])
                .map_err(|error| stale(shard, error))?;
            self.window = window;
        }
        let start = (wanted.start - self.window.start) as usize;
        shard.decode(span, &self.buffer[start..start + span.len as usize])
    }
}

fn widen(mut window: Range<u64>, upcoming: impl Iterator<Item = Span>) -> Range<u64> {
    for next in upcoming.map(extent) {
        let wider = window.start.min(next.start)..window.end.max(next.end);
        let is_near = window.start <= next.end + GAP_BYTES && next.start <= window.end + GAP_BYTES;
        if !is_near || wider.end - wider.start > WINDOW_BYTES {
            break;
        }
        window = wider;
    }
    window
}
