//! Covers a reader's claims with segments: those that are kept, and new ones for the rest.
//!
//! A new segment takes in the kept ones that are not much larger, as in a log-structured merge tree. So
//! an index has few segments, and a claim is indexed again only a few times. What has no room in the
//! budget is indexed for one question only, which is little more than reading it.

use std::{collections::VecDeque, sync::Arc};

use super::{IndexKey, Read, STEP_POSTINGS, STEP_TEXT_BYTES};
use crate::{
    activity::Object,
    error::Result,
    identity::Digest,
    limits::{KIB, SEARCH_WORKING_BYTES, SMALL_BYTES, STEP_ENTRIES},
    query::{Audience, EntrySet},
    reduce::{EntryNo, Span},
    search::{Covered, Question, Segment, SegmentBuilder, slices},
    text::{GraphFields, decoded},
};

/// A few notes have few words in common, so a segment may be this much larger than its text.
const ALLOWANCE_BYTES: usize = 256 * KIB;

/// One audience's part of the work.
struct Part {
    audience: Audience,
    covered: Vec<Covered>,
    /// The claims that no segment has, and the bytes of their lines.
    missing: VecDeque<EntryNo>,
    missing_bytes: usize,
}

impl Read {
    pub(super) async fn cover(
        &mut self,
        mut claims: EntrySet,
        audiences: [Audience; 3],
        question: &Arc<Question>,
    ) -> Result<Vec<Covered>> {
        let mut parts = audiences.map(|audience| Part {
            audience,
            covered: Vec::new(),
            missing: VecDeque::new(),
            missing_bytes: 0,
        });
        for part in &mut parts {
            self.cover_with_kept(part, &mut claims).await;
        }
        let mut missing = VecDeque::from_iter(claims.iter());
        while !missing.is_empty() {
            let guard = self.next_step().await;
            for entry in missing.drain(..missing.len().min(4 * STEP_ENTRIES)) {
                let audience = guard.view().audience_of(entry);
                for part in parts.iter_mut().filter(|it| it.audience == audience) {
                    part.missing.push_back(entry);
                    part.missing_bytes +=
                        guard.view().whole_line(entry).map_or(0, |it| it.len as usize);
                }
            }
        }
        let (mut covered, mut unindexed) = (Vec::new(), VecDeque::new());
        for mut part in parts {
            self.renew(&mut part, &mut claims).await?;
            unindexed.extend(part.missing);
            for segment in part.covered.into_iter().filter(|it| !it.is_empty()) {
                if segment.segment.is_indexed() {
                    covered.push(segment)
                } else {
                    unindexed.extend(segment.entries())
                }
            }
        }
        self.reserve_for(128 * unindexed.len()).await?;
        while !unindexed.is_empty() {
            let segment = self
                .build(SegmentBuilder::only_for(question.clone()), &mut unindexed, usize::MAX)
                .await?;
            covered.push(Covered::new(Arc::new(segment), |_| true));
        }
        Ok(covered)
    }

    async fn reserve_for(&mut self, bytes: usize) -> Result<()> {
        self.permit = None;
        if bytes > SMALL_BYTES {
            self.reserve(bytes.min(SEARCH_WORKING_BYTES)).await
        } else {
            Ok(())
        }
    }

    /// Takes out of `claims` those that the index's further segments have.
    async fn cover_with_kept(&mut self, part: &mut Part, claims: &mut EntrySet) {
        for segment in
            self.service.search_indexes.segments(IndexKey::new(&self.tenant, part.audience))
        {
            if !part.covered.iter().any(|it| Arc::ptr_eq(&it.segment, &segment)) {
                self.pace(segment.claims.len(), STEP_POSTINGS).await;
                part.covered.push(Covered::new(segment, |entry| claims.take(entry)));
            }
        }
    }

    /// Indexes what is missing for as long as there is room, and builds again what is mostly replaced versions.
    async fn renew(&mut self, part: &mut Part, claims: &mut EntrySet) -> Result<()> {
        let (service, key) = (self.service.clone(), IndexKey::new(&self.tenant, part.audience));
        let (indexes, mut worn) = (&service.search_indexes, Vec::new());
        for covered in part.covered.iter().filter(|it| it.is_mostly(|_| true)) {
            let guard = self.next_step().await;
            worn.extend(
                covered
                    .is_mostly(|it| guard.view().has_left(part.audience, it))
                    .then(|| covered.segment.clone()),
            );
        }
        if worn.is_empty() && (part.missing.is_empty() || indexes.room_for(key) < SMALL_BYTES) {
            part.missing.retain(|entry| claims.take(*entry));
            return Ok(());
        }
        self.permit = None;
        let _alone = indexes.building.lock(key).await;
        let (seen, wanted) = (part.covered.len(), part.missing.len());
        self.cover_with_kept(part, claims).await;
        part.missing.retain(|entry| claims.take(*entry));
        let was_overtaken = part.covered.len() > seen;

        let mut bytes = part.missing_bytes / wanted.max(1) * part.missing.len();
        part.covered.sort_by_key(|it| it.segment.text_bytes);
        let taken_in = part.covered.extract_if(.., |it| {
            let own = it.segment.text_bytes;
            let is_small = own <= 2 * bytes && own + bytes <= SegmentBuilder::TEXT_BYTES / 2;
            let goes = !was_overtaken
                && (is_small || worn.iter().any(|worn| Arc::ptr_eq(worn, &it.segment)));
            bytes += if goes && is_small { own } else { 0 };
            goes
        });
        for old in taken_in {
            indexes.discard(key, &old.segment);
            part.missing.extend(old.entries());
        }
        part.missing.make_contiguous().sort_unstable();

        self.reserve_for(4 * bytes).await?;
        while let room @ SMALL_BYTES.. = indexes.room_for(key)
            && !part.missing.is_empty()
        {
            let segment =
                Arc::new(self.build(SegmentBuilder::default(), &mut part.missing, room).await?);
            // Text whose words never repeat is read by each search, since its index would be larger.
            let is_kept = segment.bytes() <= segment.text_bytes + ALLOWANCE_BYTES
                && indexes.keep_segment(&self.tenant, key, segment.clone());
            let segment = if is_kept { segment } else { Arc::new(segment.without_index()) };
            let has_room = is_kept || indexes.keep_segment(&self.tenant, key, segment.clone());
            part.covered.push(Covered::new(segment, |_| true));
            if !has_room {
                break;
            }
        }
        Ok(())
    }

    /// Takes claims from the front, until the segment is full or their lines have `most_bytes`.
    async fn build(
        &mut self,
        mut builder: SegmentBuilder,
        entries: &mut VecDeque<EntryNo>,
        most_bytes: usize,
    ) -> Result<Segment> {
        let mut read = 0;
        while !entries.is_empty() && !builder.is_full() && read < most_bytes {
            let (guard, mut lines, start) =
                (self.next_step().await, Vec::<(EntryNo, Span)>::new(), read);
            while let Some(entry) =
                entries.pop_front_if(|_| read < most_bytes.min(start + STEP_TEXT_BYTES))
            {
                let line = guard.view().whole_line(entry);
                read += line.map_or(KIB, |it| it.len as usize);
                lines.extend(line.map(|it| (entry, it)));
            }
            drop(guard);
            let objects = self.tenant.reader().objects(lines.iter().map(|it| it.1))?;
            for ((entry, _), object) in lines.into_iter().zip(objects) {
                read += self.add_claim(&mut builder, entry, &object).await?;
            }
        }
        self.pace(read, STEP_TEXT_BYTES).await;
        Ok(builder.finish())
    }

    /// Answers with how many bytes of a file it read.
    async fn add_claim(
        &mut self,
        builder: &mut SegmentBuilder,
        entry: EntryNo,
        object: &Object,
    ) -> Result<usize> {
        let file = match Digest::parse(&object.blob) {
            // It has stopped being the reader's claim meanwhile, and must not be indexed without its text.
            Some(digest) => match self.searchable_text(digest).await? {
                Some(text) => text,
                None => return Ok(0),
            },
            None => String::new(),
        };
        builder.add_text(&object.cell);
        builder.add_text(&object.file_name);
        for text in [&object.content, &file].into_iter().filter(|it| !it.is_empty()) {
            for (at, slice) in
                slices(&decoded(text, GraphFields::Dropped).text, STEP_TEXT_BYTES / 2)
            {
                if at > 0 {
                    self.next_step().await;
                }
                builder.add_text(slice);
            }
        }
        let text =
            [&object.blob, &object.content, &object.cell].into_iter().find(|it| !it.is_empty());
        builder.end_claim(
            entry,
            xxhash_rust::xxh3::xxh3_64(text.map_or("", |it| it.trim()).as_bytes()) as u32,
        );
        Ok(file.len())
    }
}
