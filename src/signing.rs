//! The way from an authorised write to the log: `Authorized`, then `Signed`, then `Verified`.

use std::io;

use ed25519_dalek::{SigningKey, Verifier, VerifyingKey};

use crate::{
    activity::{ActivityId, Event, Stamp, signed_line, take_apart},
    rules::{Authorized, Effect},
};

/// A line with a fresh signature, which nobody has verified yet.
pub struct Signed {
    line: Vec<u8>,
    event: Event,
    effect: Effect,
    key: VerifyingKey,
}

impl Signed {
    pub fn new(
        write: Authorized,
        id: &ActivityId,
        now: Stamp,
        key: &SigningKey,
    ) -> io::Result<Self> {
        let effect = write.effect();
        let mut activity = write.into_activity(id, now);
        let line = signed_line(&mut activity, key)?;
        Ok(Self { line, event: activity.into(), effect, key: key.verifying_key() })
    }

    /// Without its newline.
    pub fn line(&self) -> &[u8] {
        &self.line
    }

    pub fn event(&self) -> &Event {
        &self.event
    }

    pub fn effect(&self) -> Effect {
        self.effect
    }

    pub fn into_parts(self) -> (Vec<u8>, Event) {
        (self.line, self.event)
    }

    /// A Like whose line has more than `bytes` bytes.
    #[cfg(test)]
    pub fn example(bytes: usize) -> Self {
        let id = ActivityId::parse("a");
        let key = SigningKey::from_bytes(&[1; 32]);
        Self::new(Authorized::example(bytes), &id, crate::clock::now(), &key).unwrap()
    }
}

/// Proof that each line of some writes holds a valid signature. The log appends nothing else.
pub struct Verified<W>(Vec<W>);

impl<W> Default for Verified<W> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<W: AsRef<[Signed]>> Verified<W> {
    /// Takes both the message and the signature from the very bytes that will be stored.
    pub fn check(writes: Vec<W>) -> io::Result<Self> {
        let invalid = || io::Error::other("a fresh signature does not verify");
        let lines = || writes.iter().flat_map(W::as_ref);
        let parts: Option<(Vec<_>, Vec<_>)> = lines().map(|it| take_apart(&it.line)).collect();
        let (signatures, messages) = parts.ok_or_else(invalid)?;
        let keys: Vec<_> = lines().map(|it| it.key).collect();
        // A batch of one, or of none, is slower than the plain check.
        let checked = match &keys[..] {
            [] => Ok(()),
            [key] => key.verify(&messages[0], &signatures[0]),
            _ => {
                let messages: Vec<_> = messages.iter().map(Vec::as_slice).collect();
                ed25519_dalek::verify_batch(&messages, &signatures, &keys)
            }
        };
        checked.map(|()| Self(writes)).map_err(|_| invalid())
    }

    pub fn join(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Takes out the writes for which `is_refused` holds.
    pub fn refuse(&mut self, mut is_refused: impl FnMut(&W) -> bool) -> Vec<W> {
        self.0.extract_if(.., |write| is_refused(write)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn writes(&self) -> &[W] {
        &self.0
    }

    pub fn lines(&self) -> impl Iterator<Item = &Signed> {
        self.0.iter().flat_map(W::as_ref)
    }

    pub fn into_writes(self) -> Vec<W> {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_any_byte_of_a_line_fails_a_batch_of_any_size() {
        let mut lines = [1, 2, 3].map(Signed::example);
        for at in 0..lines[0].line.len() {
            let count = 1 + at % 3;
            assert!(Verified::check(lines[..count].chunks(1).collect()).is_ok());
            lines[0].line[at] ^= 1;
            assert!(Verified::check(lines[..count].chunks(1).collect()).is_err(), "byte {at}");
            lines[0].line[at] ^= 1;
        }
    }
}
