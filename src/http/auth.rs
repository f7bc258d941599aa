//! The shared-secret check.

use std::io;

use hmac::{Hmac, KeyInit, Mac, digest::Output};
use hyper::{HeaderMap, header::AUTHORIZATION};
use sha2::Sha256;

use crate::{
    config::Token,
    error::{Error, Result},
    random,
};

/// Compares MACs under a key of this process, so timing tells neither the token nor its length.
pub struct Authenticator {
    mac: Hmac<Sha256>,
    expected: Output<Sha256>,
}

impl Authenticator {
    pub fn new(token: &Token) -> io::Result<Self> {
        let mac = Hmac::new_from_slice(&random::bytes::<32>()?).map_err(io::Error::other)?;
        let expected = Hmac::clone(&mac).chain_update(token.expose()).finalize().into_bytes();
        Ok(Self { mac, expected })
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<()> {
        let header = headers.get(AUTHORIZATION).map(|value| value.as_bytes());
        let (scheme, token) = header.and_then(|it| it.split_at_checked(7)).unwrap_or_default();
        let matches = self.mac.clone().chain_update(token).verify(&self.expected).is_ok();
        if matches && scheme.eq_ignore_ascii_case(b"Bearer ") {
            Ok(())
        } else {
            Err(Error::Unauthorized)
        }
    }
}
