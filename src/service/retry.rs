//! Safe retries. The activity's id is derived from the idempotency key, so the log itself
//! remembers the write and needs no second store.

use std::io;

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::{
    act::{Act, Subject},
    compute,
    draft::Draft,
    request::Write,
};
use crate::{
    activity::{Activity, ActivityId, Record, canonical},
    error::{Error, Result},
    identity::{Caller, Kind},
    limits::IDEMPOTENCY_KEY_BYTES,
};

pub struct Retry {
    key: Vec<u8>,
    /// Of the request as it was understood, so that its spelling does not matter.
    request_hash: [u8; 32],
}

impl Retry {
    pub fn new(key: &[u8], caller: &Caller, write: &Write) -> Result<Self> {
        // Stored ids depend on these bytes: a field that is added to a request must be left out
        // of them while it has its default.
        let request =
            serde_json::to_vec(&(caller.kind.suffix(), write)).map_err(io::Error::from)?;
        Ok(Self { key: key.to_vec(), request_hash: Sha256::digest(request).into() })
    }
}

impl Act<'_> {
    /// The activity that this key has written already. If there is none, this write takes its id.
    pub async fn recall(&mut self, retry: Retry) -> Result<Option<Record>> {
        if !(1..=IDEMPOTENCY_KEY_BYTES).contains(&retry.key.len()) {
            let rule = format!("`Idempotency-Key` must have 1 to {IDEMPOTENCY_KEY_BYTES} bytes");
            return Err(Error::invalid(rule));
        }
        let member = self.caller.member.clone();
        // The person's own key outlives a change of token or of store key.
        let secret = self.service.store.key(&self.tenant, &member, Kind::Person).await?;
        let mut mac =
            Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(io::Error::other)?;
        mac.update(format!("retry\0{}\0{}\0", member.tenant, member.subscription).as_bytes());
        mac.update(&retry.key);
        let tag = mac.clone().finalize().into_bytes();
        let tag = std::array::from_fn(|at| tag[at]);
        let request =
            mac.chain_update(b"\0").chain_update(retry.request_hash).finalize().into_bytes();
        self.id = ActivityId::for_retry(tag, std::array::from_fn(|at| request[at]));

        self.lock(Subject::Retry(member, tag)).await;
        let span = self.view(|view| view.index.retried(view.subscription, view.member, tag)).await;
        let Some(span) = span else { return Ok(None) };
        let first = self.read(span).await?;
        if first.id != self.id.to_string() {
            return Err(Error::Conflict(
                "that `Idempotency-Key` was used for a different request; send a new key",
            ));
        }
        self.finish_accepting(&first).await?;
        let encode = || Ok(Some(Record { line: canonical::encode(&first)?, activity: first }));
        compute(span.len as usize, encode).await
    }

    /// A crash can fall between a group post and its Accept. The retry completes that write.
    async fn finish_accepting(&mut self, first: &Activity) -> Result<()> {
        let is_pending = self
            .view(|view| {
                let post = view.index.post_by_activity(&self.id, view.subscription);
                post.is_some_and(|post| view.index.is_pending(post))
            })
            .await;
        if let (true, Some(group)) = (is_pending, first.first_group()) {
            self.id = ActivityId::random()?;
            self.commit(Draft::decision(&first.id, group, true)).await?;
        }
        Ok(())
    }
}
