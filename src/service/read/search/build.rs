//! Reads claims and large texts, and builds their indexes in short steps.

use std::{collections::VecDeque, mem, sync::Arc};

use itertools::Itertools;
use sha2::{Digest as _, Sha256};

use super::super::{Read, file_text::unless_damaged};
use crate::{
    activity::Object,
    error::Result,
    identity::Digest,
    limits::{FILE_TEXT_BYTES, MIB, SEGMENT_BYTES, SMALL_BYTES},
    passages::{Passage, Source, split},
    reduce::EntryNo,
    rules::FileGrant,
    search::{LargeText, Segment, SegmentBuilder, TextId, TextIndex},
    sync::Requester,
};

/// How much text is tokenised in one step. That costs far more than copying it.
const STEP_TEXT_BYTES: usize = SMALL_BYTES;

/// A segment of claims that is being built.
#[derive(Default)]
pub struct Build {
    pub builder: SegmentBuilder,
    /// How many bytes of text have been read for the segment.
    pub text_bytes: usize,
}

/// Finishes a segment, and returns a large builder's memory to the system. The allocator would
/// otherwise hold it while the next builder grows.
pub fn finish(builder: SegmentBuilder) -> Segment {
    let segment = builder.finish();
    if segment.load > SEGMENT_BYTES / 4 {
        mimalloc::collect(true);
    }
    segment
}

impl Read {
    /// Indexes claims from the front of `entries`, until the segment is full.
    pub(super) async fn add_claims(
        &mut self,
        build: &mut Build,
        entries: &mut VecDeque<EntryNo>,
    ) -> Result<()> {
        while !entries.is_empty() && !build.builder.is_full() {
            if build.text_bytes > 2 * SMALL_BYTES && self.permit.is_none() {
                self.permit = Some(self.service.index_builds.wait(self.requester, 1).await);
            }
            let guard = self.index_now().await;
            let mut lines = Vec::new();
            let mut bytes = 0;
            while let Some(entry) = entries.pop_front_if(|_| bytes < STEP_TEXT_BYTES) {
                bytes += guard.view().bytes_to_index(entry);
                lines.extend(guard.view().whole_line(entry).map(|line| (entry, line)));
            }
            drop(guard);
            let objects = self.tenant.reader().objects(lines.iter().map(|(_, line)| *line))?;
            for ((entry, line), object) in lines.into_iter().zip(objects) {
                self.add_claim(build, entry, line.len, object).await?;
            }
            self.pace(bytes, STEP_TEXT_BYTES).await;
        }
        Ok(())
    }

    async fn add_claim(
        &mut self,
        build: &mut Build,
        entry: EntryNo,
        line_bytes: u32,
        object: Object,
    ) -> Result<()> {
        let builder = &mut build.builder;
        // If it is no longer the reader's claim, it must not be indexed without its text.
        let Some(file) = self.small_file_text(builder, entry, &object).await? else {
            return Ok(());
        };
        let mut content = &*object.content;
        if content.len() > SMALL_BYTES {
            let digest = Digest(Sha256::digest(content).into());
            builder.add_large_text(entry, TextId(Source::Content, digest), content.len());
            content = "";
        }

        builder.add_text(&object.cell);
        builder.add_text(&object.file_name);
        let passages = split(content, Source::Content).chain(split(&file, Source::File));
        let passages = passages.collect_vec();
        if passages.len() != 1 || builder.has_large_text(entry) {
            builder.add_passage(Passage::Label, "");
        }
        for (passage, text) in passages {
            builder.add_passage(passage, &text);
        }
        let text =
            [&object.blob, &object.content, &object.cell].into_iter().find(|it| !it.is_empty());
        let text_hash = xxhash_rust::xxh3::xxh3_64(text.map_or("", |it| it.trim()).as_bytes());
        let text_bytes = line_bytes + file.len() as u32;
        builder.end_claim(entry, text_bytes, text_hash as u32);
        build.text_bytes += text_bytes as usize;
        Ok(())
    }

    /// Returns the text of a claim's file if the file is small. A large file is only recorded in
    /// `builder`. Returns `None` if the claim is no longer the reader's.
    async fn small_file_text(
        &mut self,
        builder: &mut SegmentBuilder,
        entry: EntryNo,
        object: &Object,
    ) -> Result<Option<String>> {
        let Some(digest) = Digest::parse(&object.blob) else { return Ok(Some(String::new())) };
        let Some(grant) = self.file_grant(entry, digest).await else { return Ok(None) };
        let mut text = None;
        match unless_damaged(self.open_file(&grant))?.map(|file| file.size as usize) {
            Some(size) if size > SMALL_BYTES => {
                builder.add_large_text(entry, TextId(Source::File, digest), size)
            }
            Some(_) => text = unless_damaged(self.whole_text(&grant).await)?,
            None => {}
        }
        Ok(Some(text.unwrap_or_default()))
    }

    /// `None` if the claim is no longer the reader's, or its file is lost or damaged.
    pub(super) async fn index_large_text(&mut self, large: LargeText) -> Result<Option<TextIndex>> {
        // A tenant's slow builds share one place in the queue, so that no quick build waits behind
        // them.
        let slow = Requester::within(&self.tenant.id, "slow builds");
        let requester = if large.bytes > MIB { slow } else { self.requester };
        let _permit = self.service.index_builds.wait(requester, 1).await;
        let TextId(source, digest) = large.id;
        let mut index = TextIndex::default();
        let text = if source == Source::Content {
            let line = self.next_step().await.view().whole_line(large.entry);
            let Some(line) = line else { return Ok(None) };
            self.tenant.reader().activity(line)?.into_shown().1.content
        } else {
            let Some(grant) = self.file_grant(large.entry, digest).await else { return Ok(None) };
            let Some(map) = unless_damaged(self.file_map(&grant).await)? else { return Ok(None) };
            let text = self.file_text(&grant, &map, 0..FILE_TEXT_BYTES).await;
            let Some(text) = unless_damaged(text)? else { return Ok(None) };
            index.file_map = Some(map);
            text
        };
        let mut builder = SegmentBuilder::default();
        let mut passages = split(&text, source).peekable();
        while let Some((passage, text)) = passages.next() {
            builder.add_passage(passage, &text);
            if builder.is_full() || passages.peek().is_none() {
                index.segments.push(Arc::new(finish(mem::take(&mut builder))));
            }
            self.pace(text.len(), STEP_TEXT_BYTES).await;
        }
        Ok(Some(index))
    }

    async fn whole_text(&mut self, grant: &FileGrant) -> Result<String> {
        let map = self.file_map(grant).await?;
        self.file_text(grant, &map, 0..FILE_TEXT_BYTES).await
    }
}
