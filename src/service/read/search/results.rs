//! The reply to a search: each of the best claims with its passage, for as long as they fit.

use std::{collections::VecDeque, io};

use serde::Serialize;

use super::super::{Read, item::Parsed};
use crate::{
    error::Result,
    limits::STEP_BYTES,
    query::Form,
    search::{Ranking, snippet},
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

impl Read {
    pub(super) async fn quote(
        &self,
        ranking: &Ranking,
        limit: usize,
        most_bytes: usize,
    ) -> Result<Vec<u8>> {
        self.next_step().await;
        let (weights, mut reply) = (ranking.weights(), Vec::from(OPENING));
        let mut best = VecDeque::from(ranking.best(limit));
        while !best.is_empty() {
            let (guard, mut batch, mut bytes) = (self.next_step().await, Vec::new(), 0);
            while let Some((claim, score)) = best.pop_front_if(|_| bytes < STEP_BYTES / 4) {
                bytes += claim.span.len as usize;
                batch.extend(guard.view().recall(claim).map(|recalled| (recalled, score)));
            }
            drop(guard);
            let mut log = self.tenant.reader();
            for ((item, other_claims), score) in batch {
                let Parsed { object, published, .. } = Parsed::read(&item, &mut log)?;
                let found = Hit {
                    cell: &object.cell,
                    author: &item.author,
                    object_id: &object.id,
                    published: &published,
                    evidence: if let Form::Claim(claim) = &item.form { claim.evidence } else { 0 },
                    score,
                    snippet: snippet(&object, &weights),
                    other_claims,
                    superseded: matches!(&item.form, Form::Claim(claim) if claim.is_superseded),
                };
                let before = reply.len();
                reply.extend((before > OPENING.len()).then_some(b','));
                serde_json::to_writer(&mut reply, &found).map_err(io::Error::from)?;
                if reply.len() + "]}".len() > most_bytes {
                    reply.truncate(before);
                    best.clear();
                    break;
                }
            }
        }
        reply.extend_from_slice(b"]}");
        Ok(reply)
    }
}
