//! Chooses the best passages, whichever claims they are in, and reads their text.

use std::sync::Arc;

use super::{
    super::{Read, entry::Parsed, file_text::unless_damaged},
    SearchRequest,
    reply::{Hit, Outcome, Quoted},
};
use crate::{
    activity::Object,
    error::Result,
    identity::Digest,
    limits::{SEARCH_PASSAGES, SMALL_BYTES, STEP_BYTES},
    passages::{Passage, Quote, Source, parse_graph},
    reduce::EntryNo,
    rules::FileGrant,
    search::{Corpus, Found, Highlighter, Ranking, TextId},
    text::FileMap,
};

/// A claim and its passages with their scores, the best first.
type Matches<'a> = (Found, Vec<(&'a Passage, f32)>);

/// Keeps the best passages until their estimated size passes the reply's room. Returns their size,
/// and whether any were left out.
fn keep_best(claims: &mut Vec<Matches>, request: &SearchRequest) -> (usize, bool) {
    let count: usize = claims.iter().map(|(_, passages)| passages.len()).sum();
    let mut all = Vec::new();
    for (claim, (_, passages)) in claims.iter().enumerate() {
        let passages = passages.iter().take(request.format.passages_each);
        all.extend(passages.enumerate().map(|(at, (it, score))| (*score, claim, at, it.bytes())));
    }
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut kept = vec![0; claims.len()];
    let mut bytes = 0;
    let mut further = 0;
    for (_, claim, at, passage_bytes) in all {
        // Escapes may make a passage shorter than it was stored.
        if bytes <= request.format.most_bytes * 3 / 2 && (at == 0 || further < SEARCH_PASSAGES) {
            bytes += passage_bytes;
            further += usize::from(at > 0);
            kept[claim] += 1;
        }
    }
    claims.iter_mut().zip(&kept).for_each(|((_, passages), kept)| passages.truncate(*kept));
    claims.retain(|(_, passages)| !passages.is_empty());
    (bytes, kept.iter().sum::<usize>() < count)
}

impl Read {
    pub(super) async fn quote(
        &mut self,
        mut claims: Vec<Matches<'_>>,
        corpus: &Corpus,
        ranking: &Ranking,
        request: &SearchRequest,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let (bytes, has_left_out) = keep_best(&mut claims, request);
        outcome.more |= has_left_out;
        if bytes > SMALL_BYTES {
            self.reserve(3 * bytes).await?;
        }
        let guard = self.next_step().await;
        let items: Vec<_> = claims.iter().map(|it| guard.view().search_hit(it.0.entry)).collect();
        drop(guard);
        outcome.highlighter = Highlighter::new(ranking);
        for ((found, passages), item) in claims.into_iter().zip(items) {
            // It may have stopped being the reader's claim since it was found.
            let Some((item, other_claims)) = item else { continue };
            if request.is_late() && !outcome.hits.is_empty() {
                outcome.more = true;
                break;
            }
            self.pace(item.weight(), STEP_BYTES).await;
            let Parsed { object, published, .. } = Parsed::read(&item, &mut self.tenant.reader())?;
            let hit = outcome.hits.len();
            let quotes =
                self.read_passages(found.entry, &object, &passages, corpus, outcome).await?;
            for ((_, score), quote) in passages.into_iter().zip(quotes) {
                let quoted = quote.map(|(place, quote)| Quoted { hit, score, place, quote });
                outcome.passages.extend(quoted);
            }
            outcome.hits.push(Hit::new(&item, object, published, found.score, other_claims));
        }
        outcome.permit = self.permit.take().unwrap_or_default();
        Ok(())
    }

    /// Each passage's place in the text and its quote. If the first cannot be read, the file's name
    /// or the cell stands in for it.
    async fn read_passages(
        &mut self,
        claim: EntryNo,
        object: &Object,
        passages: &[(&Passage, f32)],
        corpus: &Corpus,
        outcome: &mut Outcome,
    ) -> Result<Vec<Option<(usize, Quote)>>> {
        let mut graph = None;
        let mut file = None;
        let mut quotes = Vec::new();
        for (passage, _) in passages {
            quotes.push(match passage {
                Passage::Label => None,
                Passage::Graph { number, .. } => {
                    graph = graph.or_else(|| parse_graph(&object.content));
                    let weight = |heading: &str, line: &str| {
                        outcome.highlighter.weight_beyond(heading, line)
                    };
                    graph.as_mut().and_then(|graph| graph.take_quote(*number, weight))
                }
                Passage::Text(excerpt) => {
                    let range = excerpt.range();
                    if excerpt.source == Source::File && file.is_none() {
                        file =
                            unless_damaged(self.text_file(claim, object, corpus).await)?.flatten();
                    }
                    let text = match (excerpt.source, &file) {
                        (Source::Content, _) => object.content.get(range.clone()).map(String::from),
                        (Source::File, Some((grant, map))) => {
                            unless_damaged(self.file_text(grant, map, range.clone()).await)?
                        }
                        (Source::File, None) => None,
                    };
                    text.map(|text| (range.start, excerpt.quote(&text)))
                }
            });
        }
        outcome.more |= graph.is_some_and(|graph| graph.has_left_out_lines());
        if let Some(first @ None) = quotes.first_mut() {
            let name = if object.file_name.is_empty() { &object.cell } else { &object.file_name };
            *first = Some((0, Quote { context: String::new(), body: name.clone() }));
        }
        Ok(quotes)
    }

    /// `None` if the claim is no longer the reader's.
    async fn text_file(
        &mut self,
        claim: EntryNo,
        object: &Object,
        corpus: &Corpus,
    ) -> Result<Option<(FileGrant, Arc<FileMap>)>> {
        let Some(digest) = Digest::parse(&object.blob) else { return Ok(None) };
        let Some(grant) = self.file_grant(claim, digest).await else { return Ok(None) };
        let index = corpus.text(TextId(Source::File, digest));
        let map = match index.and_then(|index| index.file_map.clone()) {
            Some(map) => map,
            None => self.file_map(&grant).await?,
        };
        Ok(Some((grant, map)))
    }
}
