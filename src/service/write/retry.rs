//! Safe retries. The activity's id is derived from the idempotency key, so the log itself
//! remembers the write and needs no second store.
//!
//! The id is 7 bytes of an HMAC over the tenant, subscription and key, 4 bytes of one that also
//! covers the request, and a check byte. The first part finds the line, and the second tells a
//! repeat from a conflict. An id outlives an erasure, so it leaves out the request's text, and that
//! is compared with the stored line.

use std::io;

use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{LockKey, WriteTransaction, Written};
use crate::{
    activity::{Activity, ActivityId, CellHash, Event, Object, is_minted_object_id},
    error::{Error, Refusal, Result},
    fields::Fields,
    identity::{Caller, Kind},
    limits::IDEMPOTENCY_KEY_BYTES,
    query::View,
    rules::{
        self,
        command::{Announce, Command, Decide, Publish, Share},
    },
};

pub struct Retry {
    key: Vec<u8>,
    /// The hash of the parsed request, so that the spelling of its JSON does not matter.
    hash_without_text: [u8; 32],
    /// Ids that versions 1.0 and 1.1 wrote cover the text too.
    hash_with_text: [u8; 32],
}

impl Retry {
    pub fn new(key: &[u8], caller: &Caller, command: &Command) -> Result<Self> {
        let hash = |with_text| {
            let request = (caller.kind.suffix(), canonical(command, with_text));
            io::Result::Ok(Sha256::digest(serde_json::to_vec(&request)?).into())
        };
        Ok(Self { key: key.to_vec(), hash_without_text: hash(false)?, hash_with_text: hash(true)? })
    }
}

/// Whether a stored line has the text that [`canonical`] can leave out of a request.
fn has_same_text(view: View, command: &Command, line: &Activity) -> bool {
    let stored = line.object().cloned().unwrap_or_default();
    let is_cell = |cell: &str| CellHash::of(cell).normal == CellHash::of(&stored.cell).normal;
    match command {
        Command::Publish(it) => it.object.as_ref().is_some_and(|Fields(sent)| {
            let is_id = if sent.id.is_empty() {
                is_minted_object_id(&stored.id)
            } else {
                sent.id == stored.id
            };
            let id = stored.id.clone();
            let cell = stored.cell.clone();
            is_id
                && is_cell(&sent.cell)
                && stored == Object { id, cell, size: stored.size, ..sent.clone() }
        }),
        // The line of a revoke has its post's object id, whichever id was sent.
        Command::Revoke(it) => {
            is_cell(&it.cell)
                && (it.object_id == stored.id || view.post_by_object(&it.object_id).is_none())
        }
        Command::React(it) => it.r#ref == line.subject(),
        Command::Share(Share { object_id, .. }) | Command::Announce(Announce { object_id, .. }) => {
            object_id == line.subject()
        }
        _ => true,
    }
}

/// A request as it is hashed. Stored ids depend on its JSON, so no name or order here may ever
/// change. A field that is added to a request must be left out while it has its default.
#[derive(Serialize)]
#[serde(rename_all_fields = "camelCase")]
enum Canonical<'a> {
    Publish {
        object: Option<&'a Object>,
        to: &'a [String],
        groups_licensed: bool,
        tenant_licensed: bool,
    },
    Share {
        object_id: Option<&'a str>,
        target: &'a str,
        undo: bool,
        groups_licensed: bool,
        tenant_licensed: bool,
    },
    Announce {
        object_id: Option<&'a str>,
        to: &'a [String],
        groups_licensed: bool,
        tenant_licensed: bool,
    },
    React {
        kind: &'a str,
        r#ref: Option<&'a str>,
        undo: bool,
    },
    Admit {
        activity_id: &'a str,
    },
    Dismiss {
        activity_id: &'a str,
        from: &'a str,
    },
    Decide {
        activity_id: &'a str,
        accept: bool,
        governs: bool,
        tenant_licensed: bool,
    },
    Revoke {
        object_id: Option<&'a str>,
        cell: Option<&'a str>,
    },
    Follow {
        target: &'a str,
        undo: bool,
    },
    Block {
        target: &'a str,
        undo: bool,
    },
}

/// Without `with_text`, each field that an erasure can remove from the request's line is `null`.
fn canonical<'a>(command: &'a Command, with_text: bool) -> Canonical<'a> {
    let is_ours = |id: &str| is_minted_object_id(id) || ActivityId::hex(id).is_some();
    let id = |id: &'a str| (with_text || is_ours(id)).then_some(id);
    match *command {
        Command::Publish(Publish { ref object, ref to, groups_licensed, tenant_licensed }) => {
            let object = object.as_ref().filter(|_| with_text).map(|Fields(object)| object);
            Canonical::Publish { object, to: &to.0, groups_licensed, tenant_licensed }
        }
        Command::Share(Share {
            ref object_id,
            ref target,
            undo,
            groups_licensed,
            tenant_licensed,
        }) => {
            let object_id = id(object_id);
            Canonical::Share { object_id, target, undo, groups_licensed, tenant_licensed }
        }
        Command::Announce(Announce { ref object_id, ref to, groups_licensed, tenant_licensed }) => {
            let object_id = id(object_id);
            Canonical::Announce { object_id, to: &to.0, groups_licensed, tenant_licensed }
        }
        Command::React(ref it) => {
            Canonical::React { kind: &it.kind, r#ref: id(&it.r#ref), undo: it.undo }
        }
        Command::Admit(ref it) => Canonical::Admit { activity_id: &it.activity_id },
        Command::Dismiss(ref it) => {
            Canonical::Dismiss { activity_id: &it.activity_id, from: &it.from }
        }
        Command::Decide(Decide { ref activity_id, accept, governs, tenant_licensed }) => {
            Canonical::Decide { activity_id, accept, governs, tenant_licensed }
        }
        Command::Revoke(ref it) => {
            Canonical::Revoke { object_id: id(&it.object_id), cell: with_text.then_some(&it.cell) }
        }
        Command::Follow(ref it) => Canonical::Follow { target: &it.target, undo: it.undo },
        Command::Block(ref it) => Canonical::Block { target: &it.target, undo: it.undo },
    }
}

impl WriteTransaction<'_> {
    /// Returns the line that this key has written already. If there is none, the transaction takes
    /// the id that is derived from the key.
    pub async fn recall(&mut self, retry: Retry, command: &Command) -> Result<Option<Written>> {
        if !(1..=IDEMPOTENCY_KEY_BYTES).contains(&retry.key.len()) {
            let rule = format!("`Idempotency-Key` must have 1 to {IDEMPOTENCY_KEY_BYTES} bytes");
            return Err(Error::invalid(rule));
        }
        let member = self.caller.member.clone();
        // The secret is the person's signing key, because that survives a change of token or of
        // store key.
        let secret = self.service.store.key(&self.tenant, &member, Kind::Person).await?;
        let mut mac =
            Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(io::Error::other)?;
        mac.update(format!("retry\0{}\0{}\0", member.tenant, member.subscription).as_bytes());
        mac.update(&retry.key);
        let tag = mac.clone().finalize().into_bytes();
        let tag = std::array::from_fn(|at| tag[at]);
        let id_for = |request_hash: [u8; 32]| {
            let request =
                mac.clone().chain_update(b"\0").chain_update(request_hash).finalize().into_bytes();
            ActivityId::for_retry(tag, std::array::from_fn(|at| request[at]))
        };
        self.id = id_for(retry.hash_without_text);

        self.lock(LockKey::Retry(member.clone(), tag)).await;
        let span = self.tenant.index().await?.facts.retried(member.account.as_str(), tag);
        let Some(span) = span else { return Ok(None) };
        let (line, first) = self.read(span).await?;
        let index = self.tenant.index().await?;
        let has_same_text = index.facts.is_retried_line_erased(member.account.as_str(), tag)
            || has_same_text(View::new(&index, &self.caller), command, &first);
        drop(index);
        let event = Event::from(first);
        if !(event.id == self.id && has_same_text || event.id == id_for(retry.hash_with_text)) {
            let sentence =
                "that `Idempotency-Key` was used for a different request; send a new key";
            return Err(Refusal::Conflict(sentence).into());
        }
        // A crash can fall between a group post and its Accept. The retry completes that write.
        let acceptance = self.view(|view| rules::accept_at_source(view, &event.id)).await?;
        self.commit_extra(acceptance.into_iter().collect()).await?;
        Ok(Some(Written { line, event }))
    }
}
