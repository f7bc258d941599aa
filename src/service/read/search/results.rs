//! The reply to a search: each of the best claims with its passage, for as long as they fit.

use serde::Serialize;

use super::{
    super::{Read, entry::Parsed},
    Recalled, STEP_TEXT_BYTES, SearchRequest,
};
use crate::{
    activity::Object,
    error::{Error, Result},
    identity::Digest,
    limits::SHORT_FIELD_BYTES,
    query::Form,
    search::{Passage, Ranking, slices},
    text::{GraphFields, decoded},
};

/// What to do if `maxBytes` has no room for the first result.
#[derive(Clone, Copy, PartialEq)]
pub enum IfTooSmall {
    Refuse,
    /// For a caller who cannot choose it. Its cell and its id are cut if they are long.
    Shorten,
}

#[derive(Serialize)]
struct Reply<'a> {
    results: &'a [Hit],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unmatched: &'a [String],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    more: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Hit {
    cell: String,
    author: String,
    object_id: String,
    published: String,
    evidence: usize,
    score: f32,
    snippet: String,
    other_claims: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    superseded: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

impl Read {
    pub(super) async fn quote(
        &mut self,
        ranking: &Ranking,
        (best, mut more): (Vec<Recalled>, bool),
        mut unmatched: &[String],
        request: &SearchRequest,
    ) -> Result<Vec<u8>> {
        let encoding = request.encoding;
        let may_shorten = request.if_too_small == IfTooSmall::Shorten;
        let frame = |unmatched, more| encoding.size_of(&Reply { results: &[], unmatched, more });
        while may_shorten && frame(unmatched, true)? > request.most_bytes / 2 {
            unmatched = &unmatched[..unmatched.len() / 2];
        }
        let (mut results, mut bytes, mut passage) = (Vec::new(), 0, Passage::new(ranking));
        let too_small = |needed| {
            Error::invalid(format!(
                "`maxBytes` is too small for this reply, which needs at least {needed}"
            ))
        };
        let count = best.len();
        for (number, Recalled { item, other_claims, score }) in (1..).zip(best) {
            let Parsed { object, published, .. } = Parsed::read(&item, &mut self.tenant.reader())?;
            let text = self.text_to_quote(&object).await?;
            let text = decoded(&text, GraphFields::Dropped);
            passage.reset();
            for (at, slice) in slices(&text.text, STEP_TEXT_BYTES / 2) {
                self.pace(4 * slice.len(), STEP_TEXT_BYTES).await;
                passage.add_text(at, slice);
            }
            let (evidence, superseded) = if let Form::Claim(it) = &item.form {
                (it.evidence, it.is_superseded)
            } else {
                (0, false)
            };
            let (author, mut chars) = (item.author.to_string(), Passage::SNIPPET_CHARS);
            let mut hit = Hit {
                cell: object.cell,
                author,
                object_id: object.id,
                published,
                evidence,
                score,
                snippet: passage.snippet(&text, chars),
                other_claims,
                superseded,
                truncated: false,
            };
            let around = bytes + frame(unmatched, more || number < count)?;
            if may_shorten
                && results.is_empty()
                && around + encoding.size_of(&hit)? > request.most_bytes
            {
                for text in [&mut hit.cell, &mut hit.object_id] {
                    hit.truncated |= encoding.truncate(text, SHORT_FIELD_BYTES);
                }
            }
            while results.is_empty()
                && chars > 0
                && around + encoding.size_of(&hit)? > request.most_bytes
            {
                chars = chars * 7 / 8;
                hit.snippet = passage.snippet(&text, chars);
            }
            let len = encoding.size_of(&hit)?;
            if around + len > request.most_bytes {
                if results.is_empty() && !may_shorten {
                    return Err(too_small(around + len));
                }
                more = true;
                break;
            }
            bytes += len + ",".len();
            results.push(hit);
        }
        let reply = encoding.encode(&Reply { results: &results, unmatched, more })?;
        if reply.len() > request.most_bytes { Err(too_small(reply.len())) } else { Ok(reply) }
    }

    /// The content and the file's text or, where there is neither, the file's name or the cell.
    async fn text_to_quote(&mut self, object: &Object) -> Result<String> {
        let file = match Digest::parse(&object.blob) {
            Some(digest) => self.searchable_text(digest).await?.unwrap_or_default(),
            None => String::new(),
        };
        Ok(match (object.content.trim(), file.trim()) {
            ("", "") if object.file_name.is_empty() => object.cell.clone(),
            ("", "") => object.file_name.clone(),
            ("", _) => file,
            (content, file) => format!("{content}\n{file}"),
        })
    }
}
