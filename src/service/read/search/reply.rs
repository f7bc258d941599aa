//! The reply to a search: the best passages for as long as they fit, each under its claim.

use itertools::Itertools;
use serde::Serialize;

use super::super::{Body, Encoding};
use crate::{
    activity::{Object, is_default},
    error::{Error, Result},
    limits::SHORT_FIELD_BYTES,
    passages::Quote,
    query::Item,
    search::Highlighter,
    sync::Permit,
    visibility::About,
};

const BETWEEN_PASSAGES: &str = " … ";

#[derive(Clone, Copy)]
pub struct ReplyFormat {
    pub most_bytes: usize,
    pub passages_each: usize,
    /// For a caller who cannot choose the room: a long cell or id is cut to make the first result
    /// fit.
    pub may_cut_names: bool,
    pub encoding: Encoding,
}

/// What a search has found, before it is fitted into a reply.
#[derive(Default, Serialize)]
pub struct Outcome {
    #[serde(rename = "results")]
    pub hits: Vec<Hit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unmatched: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub more: bool,
    #[serde(rename = "incomplete", skip_serializing_if = "is_default")]
    pub is_incomplete: bool,
    /// The one post to search has no text that the reader sees.
    #[serde(skip)]
    pub is_without_text: bool,
    #[serde(skip)]
    pub passages: Vec<Quoted>,
    #[serde(skip)]
    pub highlighter: Highlighter,
    #[serde(skip)]
    pub permit: Permit,
}

pub struct Quoted {
    /// The number of its hit.
    pub hit: usize,
    pub score: f32,
    /// A hit's passages are shown in this order.
    pub place: usize,
    pub quote: Quote,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    cell: String,
    author: String,
    object_id: String,
    published: String,
    evidence: usize,
    score: f32,
    snippet: String,
    other_claims: usize,
    #[serde(skip_serializing_if = "is_default")]
    superseded: bool,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
}

impl Hit {
    pub fn new(item: &Item, object: Object, published: String, score: f32, others: usize) -> Self {
        let claim = if let About::Claim(claim) = &item.about { Some(claim) } else { None };
        Self {
            cell: object.cell,
            author: item.author.to_string(),
            object_id: object.id,
            published,
            evidence: claim.map_or(0, |claim| claim.evidence),
            score,
            snippet: String::new(),
            other_claims: others,
            superseded: claim.is_some_and(|claim| claim.is_superseded),
            truncated: false,
        }
    }
}

impl Outcome {
    pub fn into_body(mut self, format: ReplyFormat) -> Result<Body> {
        let ReplyFormat { most_bytes, may_cut_names, encoding, .. } = format;
        while may_cut_names && encoding.size_of(&self.unmatched)? > most_bytes / 2 {
            self.unmatched.truncate(self.unmatched.len() / 2);
        }
        self.passages.sort_by(|a, b| b.score.total_cmp(&a.score));
        match self.count_fitting(format)? {
            0 => self.show_cut(format)?,
            count => self.show(count),
        }
        let reply = encoding.encode(&self)?;
        if reply.len() > most_bytes {
            return Err(Error::invalid(format!(
                "`maxBytes` is too small for this reply, which needs at least {}",
                reply.len()
            )));
        }
        self.permit.shrink_to(reply.len());
        Ok(Body { parts: vec![reply.into()], permit: self.permit })
    }

    /// How many of the best passages fit, with the other fields of their hits.
    fn count_fitting(
        &self,
        ReplyFormat { most_bytes, encoding, .. }: ReplyFormat,
    ) -> Result<usize> {
        let Self { unmatched, is_incomplete, .. } = self;
        let frame =
            Self { unmatched: unmatched.clone(), is_incomplete: *is_incomplete, ..Self::default() };
        let mut bytes = encoding.size_of(&frame)?;
        let mut hits = 0;
        for (count, Quoted { hit, quote, .. }) in self.passages.iter().enumerate() {
            bytes += encoding.size_of_text(&quote.to_string());
            if *hit < hits {
                bytes += BETWEEN_PASSAGES.len();
            } else {
                bytes += encoding.size_of(&self.hits[*hit])? + usize::from(hits > 0);
                hits += 1;
            }
            let has_more = self.more || count + 1 < self.passages.len();
            if bytes + usize::from(has_more) * r#","more":true"#.len() > most_bytes {
                return Ok(count);
            }
        }
        Ok(self.passages.len())
    }

    fn show(&mut self, count: usize) {
        self.more |= count < self.passages.len();
        let shown = self.passages[..count].iter().sorted_by_key(|it| (it.hit, it.place));
        let mut hits = 0;
        for same_hit in shown.as_slice().chunk_by(|a, b| a.hit == b.hit) {
            self.hits[hits].snippet = same_hit.iter().map(|it| &it.quote).join(BETWEEN_PASSAGES);
            hits += 1;
        }
        self.hits.truncate(hits);
    }

    /// Shows as much of the best passage as fits.
    fn show_cut(&mut self, format: ReplyFormat) -> Result<()> {
        let Some(Quoted { quote, .. }) = self.passages.first() else { return Ok(()) };
        self.hits.truncate(1);
        self.more = true;
        let mut bytes = quote.context.len() + quote.body.len();
        if format.may_cut_names {
            let Hit { cell, object_id, truncated, .. } = &mut self.hits[0];
            for text in [cell, object_id] {
                *truncated |= format.encoding.truncate(text, SHORT_FIELD_BYTES);
            }
        }
        loop {
            self.hits[0].snippet = self.highlighter.cut(quote, bytes);
            if bytes == 0 || format.encoding.size_of(self)? <= format.most_bytes {
                return Ok(());
            }
            bytes = bytes * 7 / 8;
        }
    }
}
