//! Safe retries. The activity's id is derived from the idempotency key, so the log itself
//! remembers the write and needs no second store.
//!
//! The id is 7 bytes of an HMAC over the tenant, subscription and key, 4 bytes of one that also covers
//! the request, and a check byte. The first part finds the line, and the second tells a repeat from
//! a conflict.

use std::io;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};

use super::{LockKey, WriteTransaction, Written};
use crate::{
    activity::{ActivityId, Event, Object},
    error::{Error, Refusal, Result},
    identity::{Caller, Kind},
    limits::IDEMPOTENCY_KEY_BYTES,
    rules::{self, command::Command},
};

pub struct Retry {
    key: Vec<u8>,
    /// Of the request as it was understood, so that its spelling does not matter.
    request_hash: [u8; 32],
}

impl Retry {
    pub fn new(key: &[u8], caller: &Caller, command: &Command) -> Result<Self> {
        let request = (caller.kind.suffix(), canonical(command));
        let request = serde_json::to_vec(&request).map_err(io::Error::from)?;
        Ok(Self { key: key.to_vec(), request_hash: Sha256::digest(request).into() })
    }
}

/// JSON whose fields keep the order that they are given in.
enum Canonical<'a> {
    Null,
    Flag(bool),
    Number(i64),
    Text(&'a str),
    Texts(&'a [String]),
    Fields(Vec<(&'static str, Self)>),
}

impl Serialize for Canonical<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Flag(it) => it.serialize(serializer),
            Self::Number(it) => it.serialize(serializer),
            Self::Text(it) => it.serialize(serializer),
            Self::Texts(it) => it.serialize(serializer),
            Self::Fields(fields) => {
                serializer.collect_map(fields.iter().map(|(name, it)| (name, it)))
            }
        }
    }
}

/// Stored ids depend on these bytes, so no name or order here may ever change. A field that is
/// added to a request must be left out while it has its default.
fn canonical(command: &Command) -> Canonical<'_> {
    use Canonical::{Fields, Flag, Null, Text, Texts};
    let licences =
        |groups, tenant| [("groupsLicensed", Flag(groups)), ("tenantLicensed", Flag(tenant))];
    let (route, fields): (_, Vec<_>) = match command {
        Command::Publish(it) => {
            let object = it.object.as_ref().map_or(Null, |object| canonical_object(&object.0));
            let fields = [("object", object), ("to", Texts(&it.to.0))];
            (
                "Publish",
                fields
                    .into_iter()
                    .chain(licences(it.groups_licensed, it.tenant_licensed))
                    .collect(),
            )
        }
        Command::Share(it) => {
            let fields = [
                ("objectId", Text(&it.object_id)),
                ("target", Text(&it.target)),
                ("undo", Flag(it.undo)),
            ];
            (
                "Share",
                fields
                    .into_iter()
                    .chain(licences(it.groups_licensed, it.tenant_licensed))
                    .collect(),
            )
        }
        Command::Announce(it) => {
            let fields = [("objectId", Text(&it.object_id)), ("to", Texts(&it.to.0))];
            (
                "Announce",
                fields
                    .into_iter()
                    .chain(licences(it.groups_licensed, it.tenant_licensed))
                    .collect(),
            )
        }
        Command::React(it) => (
            "React",
            vec![("kind", Text(&it.kind)), ("ref", Text(&it.r#ref)), ("undo", Flag(it.undo))],
        ),
        Command::Admit(it) => ("Admit", vec![("activityId", Text(&it.activity_id))]),
        Command::Dismiss(it) => {
            ("Dismiss", vec![("activityId", Text(&it.activity_id)), ("from", Text(&it.from))])
        }
        Command::Decide(it) => {
            let (id, licence) = (Text(&it.activity_id), Flag(it.tenant_licensed));
            let (accept, governs) = (Flag(it.accept), Flag(it.governs));
            (
                "Decide",
                vec![
                    ("activityId", id),
                    ("accept", accept),
                    ("governs", governs),
                    ("tenantLicensed", licence),
                ],
            )
        }
        Command::Revoke(it) => {
            ("Revoke", vec![("objectId", Text(&it.object_id)), ("cell", Text(&it.cell))])
        }
        Command::Follow(it) => {
            ("Follow", vec![("target", Text(&it.target)), ("undo", Flag(it.undo))])
        }
        Command::Block(it) => {
            ("Block", vec![("target", Text(&it.target)), ("undo", Flag(it.undo))])
        }
    };
    Fields(vec![(route, Fields(fields))])
}

fn canonical_object(object: &Object) -> Canonical<'_> {
    let always = [("id", &object.id), ("type", &object.kind), ("cell", &object.cell)];
    let unless_empty = [
        ("content", &object.content),
        ("mediaType", &object.media_type),
        ("blob", &object.blob),
        ("fileName", &object.file_name),
    ];
    let texts = always.into_iter().chain(unless_empty.into_iter().filter(|(_, it)| !it.is_empty()));
    let size = (object.size != 0).then_some(("size", Canonical::Number(object.size)));
    Canonical::Fields(texts.map(|(name, text)| (name, Canonical::Text(text))).chain(size).collect())
}

impl WriteTransaction<'_> {
    /// The line that this key has written already. If there is none, this write takes its id.
    pub async fn recall(&mut self, retry: Retry) -> Result<Option<Written>> {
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
        let request =
            mac.chain_update(b"\0").chain_update(retry.request_hash).finalize().into_bytes();
        self.id = ActivityId::for_retry(tag, std::array::from_fn(|at| request[at]));

        self.lock(LockKey::Retry(member.clone(), tag)).await;
        let span = self.tenant.index().await?.facts.retried(member.account.as_str(), tag);
        let Some(span) = span else { return Ok(None) };
        let (line, first) = self.read(span).await?;
        let event = Event::from(first);
        if event.id != self.id {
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
