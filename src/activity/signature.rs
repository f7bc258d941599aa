//! Signing, and the verification that the log demands.

use std::io;

use base64_simd::STANDARD as BASE64;
use ed25519_dalek::{Signer, SigningKey, Verifier, VerifyingKey};
use serde::{Deserialize, Serialize};

use super::{Activity, canonical};

const ALGORITHM: &str = "ed25519";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signature {
    alg: String,
    value: String,
}

/// An activity and its line, without the newline. Only the line is sure to hold the signature.
pub struct Record {
    pub activity: Activity,
    pub line: Vec<u8>,
}

/// An activity with a fresh signature, which nobody has verified yet.
pub struct Signed {
    record: Record,
    unsigned: Vec<u8>,
    signature: ed25519_dalek::Signature,
    key: VerifyingKey,
}

impl Signed {
    pub fn new(mut activity: Activity, key: &SigningKey) -> io::Result<Self> {
        activity.signature = None;
        let unsigned = canonical::encode(&activity)?;
        let signature = key.sign(&unsigned);
        let value = BASE64.encode_to_string(signature.to_bytes());
        // Splicing spares a second pass over the content. Only `undoType` follows the signature.
        let next = if activity.undo_type.is_some() { b',' } else { b'}' };
        let (head, tail) =
            unsigned.split_at(unsigned.iter().rposition(|byte| *byte == next).unwrap_or(0));
        let member = format!(r#","signature":{{"alg":"{ALGORITHM}","value":"{value}"}}"#);
        let line = [head, member.as_bytes(), tail].concat();
        Ok(Self {
            record: Record { activity, line },
            unsigned,
            signature,
            key: key.verifying_key(),
        })
    }

    pub fn activity(&self) -> &Activity {
        &self.record.activity
    }

    pub fn into_record(self) -> Record {
        self.record
    }

    pub fn line(&self) -> &[u8] {
        &self.record.line
    }

    /// A Like whose line has more than `bytes` bytes.
    #[cfg(test)]
    pub fn example(bytes: usize) -> Self {
        let line = br#"{"id":"a","type":"Like","actor":"b","published":"2026-01-01T00:00:00Z"}"#;
        let activity = Activity { target: "x".repeat(bytes), ..Activity::parse(line).unwrap() };
        Self::new(activity, &SigningKey::from_bytes(&[1; 32])).unwrap()
    }
}

/// Proof that the signatures in some writes hold. The log appends nothing else.
pub struct Verified<W>(Vec<W>);

impl<W> Default for Verified<W> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<W: AsRef<[Signed]>> Verified<W> {
    pub fn check(writes: Vec<W>) -> io::Result<Self> {
        let mut records = writes.iter().flat_map(W::as_ref);
        // A batch of one, or of none, is slower than the plain check.
        let checked = if writes.len() <= 1 {
            records.try_for_each(|it| it.key.verify(&it.unsigned, &it.signature))
        } else {
            let (messages, signatures, keys): (Vec<_>, Vec<_>, Vec<_>) =
                records.map(|it| (&it.unsigned[..], it.signature, it.key)).collect();
            ed25519_dalek::verify_batch(&messages, &signatures, &keys)
        };
        checked.map_err(|_| io::Error::other("a fresh signature does not verify"))?;
        Ok(Self(writes))
    }

    pub fn join(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn records(&self) -> impl Iterator<Item = &Signed> {
        self.0.iter().flat_map(W::as_ref)
    }

    pub fn into_writes(self) -> Vec<W> {
        self.0
    }
}

/// For a stored activity.
pub fn is_signed_by(mut activity: Activity, key: &VerifyingKey) -> bool {
    let mut check = || {
        let signature = activity.signature.take().filter(|it| it.alg == ALGORITHM)?;
        let signature = BASE64.decode_to_vec(signature.value.as_bytes()).ok()?;
        key.verify(&canonical::encode(&activity).ok()?, &signature[..].try_into().ok()?).ok()
    };
    check().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Signing is deterministic, so the Go service's lines are vectors for their keys.
    fn go_lines_signed_again() -> Vec<(String, Signed)> {
        let store =
            std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/go-store");
        let log =
            "log/7c1f3a52-0b6e-4d19-9a44-52e0c8a1d001/a3d94e70-61c2-4f0b-8d35-0f7b9e2c1101.jsonl";
        let sign = |line: &str| {
            let activity = Activity::parse(line.as_bytes()).unwrap();
            let key =
                std::fs::read(store.join(crate::store::actors::key_path(&activity.actor))).unwrap();
            let key =
                SigningKey::from_bytes(BASE64.decode_to_vec(&key).unwrap().first_chunk().unwrap());
            (line.to_owned(), Signed::new(activity, &key).unwrap())
        };
        std::fs::read_to_string(store.join(log)).unwrap().lines().map(sign).collect()
    }

    #[test]
    fn signing_gives_the_go_services_lines_byte_for_byte() {
        let lines = go_lines_signed_again();
        assert_eq!(lines.len(), 22);
        for (line, signed) in lines {
            assert_eq!(str::from_utf8(signed.line()).unwrap(), line);
        }
    }

    #[test]
    fn one_wrong_signature_fails_a_batch_of_any_size() {
        let mut records: Vec<_> = go_lines_signed_again().into_iter().map(|it| it.1).collect();
        assert!(Verified::check(records.chunks(1).collect()).is_ok());
        records[0].unsigned[20] ^= 1;
        for count in 1..=records.len() {
            assert!(Verified::check(records[..count].chunks(1).collect()).is_err());
        }
    }
}
