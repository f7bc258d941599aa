//! Actor documents and signing keys.

use std::io;

use base64_simd::STANDARD as BASE64;
use ed25519_dalek::{SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{
    Files,
    layout::{ACTORS, KEYS},
    lines::without_bom,
};
use crate::{
    clock,
    error::{Error, Result, bail},
    identity::{Address, Kind, Member},
    random,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Document {
    pub id: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    attributed_to: Option<String>,
    acc_id: String,
    tenant_id: String,
    subs_acc_id: String,
    public_key: String,
    published: String,
}

impl Document {
    fn new(member: &Member, kind: Kind, key: &SigningKey) -> Self {
        Self {
            id: member.actor(kind),
            kind: if kind == Kind::Person { "Person" } else { "Service" }.to_owned(),
            attributed_to: (kind == Kind::Agent).then(|| member.actor(Kind::Person)),
            acc_id: member.account.to_string(),
            tenant_id: member.tenant.to_string(),
            subs_acc_id: member.subscription.to_string(),
            public_key: BASE64.encode_to_string(key.verifying_key().as_bytes()),
            published: clock::now().coarse(),
        }
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(without_bom(bytes)).ok()
    }

    /// Whether the account first wrote in this subscription.
    pub fn began_in(&self, tenant: &str, subscription: &str) -> bool {
        self.tenant_id == tenant && self.subs_acc_id == subscription
    }

    pub fn public_key(&self) -> Option<VerifyingKey> {
        VerifyingKey::try_from(&BASE64.decode_to_vec(self.public_key.as_bytes()).ok()?[..]).ok()
    }
}

pub fn document_path(actor: &str) -> String {
    format!("{ACTORS}/{}.json", actor.replace(':', "-"))
}

pub fn key_path(actor: &str) -> String {
    format!("{KEYS}/{}.ed25519", actor.replace(':', "-"))
}

/// Whether `text` is an actor id that is safe in a path. An altered line may name anything.
pub(super) fn is_actors_name(text: &str) -> bool {
    let is_file_name = |account: &str| !account.contains(['/', '\0']) && account.len() < 200;
    matches!(Address::parse(text), Some(Address::Actor(account, _)) if is_file_name(account))
}

impl Files {
    pub fn read_document(&self, path: &str) -> io::Result<Option<Document>> {
        let Some(bytes) = self.folder.read(path)? else { return Ok(None) };
        match Document::parse(&bytes) {
            Some(document) => Ok(Some(document)),
            None => bail!("{path} is not an actor document"),
        }
    }

    pub fn read_key(&self, path: &str) -> io::Result<Option<SigningKey>> {
        let Some(stored) = self.folder.read(path)?.map(Zeroizing::new) else { return Ok(None) };
        match self.parse_key(path, &stored) {
            Some(key) => Ok(Some(key)),
            None => bail!("{path} does not hold the base64 of a seed and its public key"),
        }
    }

    /// Reads the public key from the actor's document or, failing that, from their key file.
    pub fn public_key(&self, actor: &str) -> io::Result<Option<VerifyingKey>> {
        if !is_actors_name(actor) {
            return Ok(None);
        }
        let document = self
            .folder
            .read(&document_path(actor))?
            .and_then(|it| Document::parse(&it)?.public_key());
        if document.is_some() {
            return Ok(document);
        }
        Ok(self.key_in_file(actor)?.map(|it| it.verifying_key()))
    }

    /// `None` if the key is lost or damaged, or is not the one in the actor's document.
    pub fn signing_key(&self, actor: &str) -> io::Result<Option<SigningKey>> {
        let Some(public_key) = self.public_key(actor)? else { return Ok(None) };
        Ok(self.key_in_file(actor)?.filter(|key| key.verifying_key() == public_key))
    }

    fn key_in_file(&self, actor: &str) -> io::Result<Option<SigningKey>> {
        let path = key_path(actor);
        Ok(self.folder.read(&path)?.map(Zeroizing::new).and_then(|it| self.parse_key(&path, &it)))
    }

    pub fn parse_key(&self, path: &str, stored: &[u8]) -> Option<SigningKey> {
        let text = Zeroizing::new(self.codec(path).decode_text(without_bom(stored))?);
        let pair = Zeroizing::new(BASE64.decode_to_vec(text.trim_ascii()).ok()?);
        SigningKey::from_keypair_bytes(pair[..].try_into().ok()?).ok()
    }

    /// Loads an actor's key, or makes it if the actor has never existed. The caller must not run
    /// this function twice at once for the same account.
    pub fn load_or_make_key(
        &self,
        member: &Member,
        kind: Kind,
        has_signed: impl FnOnce() -> io::Result<bool>,
    ) -> Result<SigningKey> {
        let actor = member.actor(kind);
        let key_path = key_path(&actor);
        let document_path = document_path(&actor);
        let unusable = |source| Error::Key { actor: actor.clone(), source };
        let document = self.read_document(&document_path).map_err(unusable)?;
        let key = match self.read_key(&key_path).map_err(unusable)? {
            Some(key) => key,
            // The actor's old signatures would not verify under a new key.
            None if document.is_some() || has_signed()? => {
                return Err(unusable(io::Error::other(format!("{key_path} is missing"))));
            }
            None => self.make_key(&key_path)?,
        };
        // The key goes to disk first, since a lost document can be made again from it.
        self.folder.sync_name(&key_path)?;
        match document {
            Some(document) if document.public_key() == Some(key.verifying_key()) => {
                self.folder.sync_name(&document_path)?;
            }
            Some(_) => {
                let mismatch = format!("{key_path} is not the key in {document_path}");
                return Err(unusable(io::Error::other(mismatch)));
            }
            None => {
                let document = serde_json::to_vec(&Document::new(member, kind, &key));
                self.folder.put_new(&document_path, &document.map_err(io::Error::from)?)?;
            }
        }
        Ok(key)
    }

    fn make_key(&self, path: &str) -> io::Result<SigningKey> {
        let key = SigningKey::from_bytes(&Zeroizing::new(random::bytes()?));
        let text = Zeroizing::new(
            BASE64.encode_to_string(Zeroizing::new(key.to_keypair_bytes()).as_slice()),
        );
        self.folder.put_new(path, &self.codec(path).encode(text.as_bytes())?)?;
        Ok(key)
    }
}
