//! The reply to a search: each of the best claims with its passage, for as long as they fit.

use std::{collections::VecDeque, io, mem};

use serde::Serialize;

use super::super::{AfterStep, Look, Steps, item::Parsed};
use crate::{
    error::Result,
    limits::STEP_BYTES,
    query::{Form, Remembered},
    search::{Ranking, Term, snippet},
    store::LogReader,
};

const OPENING: &str = r#"{"results":["#;
pub const EMPTY_REPLY: &str = r#"{"results":[]}"#;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Hit<'a> {
    cell: &'a str,
    author: &'a str,
    object_id: &'a str,
    published: &'a str,
    evidence: usize,
    score: f32,
    snippet: String,
    other_claims: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    superseded: bool,
}

pub struct Quoting {
    best: VecDeque<(Remembered, f32)>,
    weights: Vec<(Term, f32)>,
    most_bytes: usize,
    reply: Vec<u8>,
}

impl Quoting {
    pub fn new(ranking: &Ranking, limit: usize, most_bytes: usize) -> Self {
        Self {
            best: ranking.best(limit).into(),
            weights: ranking.weights(),
            most_bytes,
            reply: OPENING.into(),
        }
    }
}

impl Steps for Quoting {
    type Output = Vec<u8>;

    fn step(&mut self, look: Look, log: &mut LogReader) -> Result<AfterStep<Vec<u8>>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some((claim, score)) = self.best.pop_front_if(|_| bytes < STEP_BYTES / 4) {
            bytes += claim.span.len as usize;
            batch.extend(look.view().recall(claim).map(|recalled| (recalled, score)));
        }
        drop(look);
        for ((shown, other_claims), score) in batch {
            let Parsed { object, published, .. } = Parsed::read(&shown, log)?;
            let found = Hit {
                cell: &object.cell,
                author: &shown.author,
                object_id: &object.id,
                published: &published,
                evidence: if let Form::Claim(claim) = &shown.form { claim.evidence } else { 0 },
                score,
                snippet: snippet(&object, &self.weights),
                other_claims,
                superseded: matches!(&shown.form, Form::Claim(claim) if claim.is_superseded),
            };
            let before = self.reply.len();
            self.reply.extend((before > OPENING.len()).then_some(b','));
            serde_json::to_writer(&mut self.reply, &found).map_err(io::Error::from)?;
            if self.reply.len() + "]}".len() > self.most_bytes {
                self.reply.truncate(before);
                self.best.clear();
                break;
            }
        }
        if !self.best.is_empty() {
            return Ok(AfterStep::More);
        }
        self.reply.extend_from_slice(b"]}");
        Ok(AfterStep::Done(mem::take(&mut self.reply)))
    }
}
