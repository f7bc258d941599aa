//! Signing, and the verification that the log demands.

use std::io;

use data_encoding::BASE64;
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

impl Signature {
    fn holds(&self, unsigned: &[u8], key: &VerifyingKey) -> bool {
        let bytes = BASE64.decode(self.value.as_bytes()).unwrap_or_default();
        self.alg == ALGORITHM
            && ed25519_dalek::Signature::from_slice(&bytes)
                .is_ok_and(|signature| key.verify(unsigned, &signature).is_ok())
    }
}

/// Proof that an activity's signature holds. The log appends nothing else.
#[derive(Debug)]
pub struct Verified {
    activity: Activity,
    line: Vec<u8>,
}

impl Verified {
    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    pub fn into_activity(self) -> Activity {
        self.activity
    }

    /// Without its newline.
    pub fn line(&self) -> &[u8] {
        &self.line
    }
}

/// Signs, and then verifies the signature as it will be stored.
pub fn sign(mut activity: Activity, key: &SigningKey) -> io::Result<Verified> {
    activity.signature = None;
    let unsigned = canonical::encode(&activity)?;
    let value = BASE64.encode(&key.sign(&unsigned).to_bytes());
    let signature = Signature { alg: ALGORITHM.to_owned(), value };
    if !signature.holds(&unsigned, key.as_ref()) {
        return Err(io::Error::other("a fresh signature does not verify"));
    }
    activity.signature = Some(signature);
    Ok(Verified { line: canonical::encode(&activity)?, activity })
}

pub fn is_signed_by(mut activity: Activity, key: &VerifyingKey) -> bool {
    activity.signature.take().is_some_and(|signature| {
        canonical::encode(&activity).is_ok_and(|unsigned| signature.holds(&unsigned, key))
    })
}
