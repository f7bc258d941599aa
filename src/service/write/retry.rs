//! Safe retries. The activity's id is derived from the idempotency key, so the log itself
//! remembers the write and needs no second store.
//!
//! The id is 7 bytes of an HMAC over the tenant, subscription and key, 4 bytes of one that also
//! covers the request, and a check byte. The first part finds the line, and the second tells a
//! repeat from a conflict. An id outlives an erasure, so it leaves out the request's text, and that
//! is compared with the stored line.

use std::io;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Serialize, Serializer};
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
        command::{Announce, Command, Share},
    },
};

pub struct Retry {
    key: Vec<u8>,
    /// Of the request as it was understood, so that its spelling does not matter.
    hash_without_text: [u8; 32],
    /// Ids that versions 1.0 and 1.1 wrote cover the text too.
    hash_with_text: [u8; 32],
}

impl Retry {
    pub fn new(key: &[u8], caller: &Caller, command: &Command) -> Result<Self> {
        let hash = |request: &Canonical| {
            let bytes =
                serde_json::to_vec(&(caller.kind.suffix(), request)).map_err(io::Error::from)?;
            Result::Ok(Sha256::digest(bytes).into())
        };
        let mut request = canonical(command);
        let hash_with_text = hash(&request)?;
        request.remove_text();
        Ok(Self { key: key.to_vec(), hash_without_text: hash(&request)?, hash_with_text })
    }
}

impl Canonical<'_> {
    /// Takes out all that an erasure can remove from the request's line.
    fn remove_text(&mut self) {
        let Self::Fields(fields) = self else { return };
        for (name, value) in fields {
            match (*name, &*value) {
                ("object" | "cell", _) => *value = Self::Null,
                ("ref" | "objectId", Self::Text(id))
                    if !is_minted_object_id(id) && ActivityId::hex(id).is_none() =>
                {
                    *value = Self::Null
                }
                _ => value.remove_text(),
            }
        }
    }
}

/// Whether a stored line has the text that [`Canonical::remove_text`] takes out of a request.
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
            let id = Text(&it.activity_id);
            let licence = Flag(it.tenant_licensed);
            let accept = Flag(it.accept);
            let governs = Flag(it.governs);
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
