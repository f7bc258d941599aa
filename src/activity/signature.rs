//! How a line carries its signature.

use std::{io, sync::LazyLock};

use base64_simd::STANDARD as BASE64;
use ed25519_dalek::{Signer, SigningKey, Verifier, VerifyingKey};
use memchr::memmem::FinderRev;

use super::{Activity, canonical};

const ALGORITHM: &str = "ed25519";
/// How a line spells its signature, before and after the base64.
pub const MEMBER_START: &[u8] = br#","signature":{"alg":"ed25519","value":""#;
pub const MEMBER_END: &[u8] = br#""}"#;
pub const VALUE_BYTES: usize = 88;

/// The line that stores an activity under a fresh signature, without its newline.
pub fn signed_line(activity: &mut Activity, key: &SigningKey) -> io::Result<Vec<u8>> {
    activity.signature = None;
    let unsigned = canonical::encode(activity)?;
    let value = BASE64.encode_to_string(key.sign(&unsigned).to_bytes());
    // Splicing spares a second pass over the content. Only `undoType` follows the signature.
    let next = if activity.undo_type.is_some() { b',' } else { b'}' };
    let (head, tail) = unsigned.split_at(memchr::memrchr(next, &unsigned).unwrap_or(0));
    Ok([head, MEMBER_START, value.as_bytes(), MEMBER_END, tail].concat())
}

/// The length of the line that [`signed_line`] would give.
pub fn signed_len(activity: &Activity) -> io::Result<usize> {
    let unsigned = canonical::encode(&activity.clone().without_signature())?;
    Ok(unsigned.len() + MEMBER_START.len() + VALUE_BYTES + MEMBER_END.len())
}

/// The signature in a line from [`signed_line`], and the bytes that it covers.
pub fn take_apart(line: &[u8]) -> Option<(ed25519_dalek::Signature, Vec<u8>)> {
    static FINDER: LazyLock<FinderRev> = LazyLock::new(|| FinderRev::new(MEMBER_START));
    let start = FINDER.rfind(line)?;
    let (value, rest) = line[start + MEMBER_START.len()..].split_at_checked(VALUE_BYTES)?;
    let signature = BASE64.decode_to_vec(value).ok()?[..].try_into().ok()?;
    Some((signature, [&line[..start], rest.strip_prefix(MEMBER_END)?].concat()))
}

/// Whether a key signed a stored line. The signature may cover the line's own bytes or their
/// canonical form. They differ if the line was reformatted, or written by Go before 1.22, which
/// spelled backspace and form feed as `\u0008` and `\u000c`.
pub fn is_signed_by(activity: &Activity, line: &[u8], key: &VerifyingKey) -> bool {
    let as_spelled = || {
        take_apart(line.trim_ascii())
            .filter(|(signature, bytes)| key.verify(bytes, signature).is_ok())
    };
    let canonical = || {
        let signature = activity.signature.as_ref().filter(|it| it.alg == ALGORITHM)?;
        let signature = BASE64.decode_to_vec(signature.value.as_bytes()).ok()?;
        let unsigned = canonical::encode(&activity.clone().without_signature()).ok()?;
        key.verify(&unsigned, &signature[..].try_into().ok()?).ok()
    };
    as_spelled().is_some() || canonical().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Signing is deterministic, so the Go service's lines are vectors for their keys.
    fn go_lines_signed_again() -> Vec<(String, Vec<u8>)> {
        let store =
            std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/go-store");
        let log =
            "log/7c1f3a52-0b6e-4d19-9a44-52e0c8a1d001/a3d94e70-61c2-4f0b-8d35-0f7b9e2c1101.jsonl";
        let sign = |line: &str| {
            let mut activity = Activity::parse(line.as_bytes()).unwrap();
            let key = std::fs::read(store.join(crate::store::actors::key_path(activity.actor())))
                .unwrap();
            let key =
                SigningKey::from_bytes(BASE64.decode_to_vec(&key).unwrap().first_chunk().unwrap());
            (line.to_owned(), signed_line(&mut activity, &key).unwrap())
        };
        std::fs::read_to_string(store.join(log)).unwrap().lines().map(sign).collect()
    }

    #[test]
    fn signing_gives_the_go_services_lines_byte_for_byte() {
        let lines = go_lines_signed_again();
        assert_eq!(lines.len(), 22);
        for (line, signed) in lines {
            assert_eq!(str::from_utf8(&signed).unwrap(), line);
        }
    }
}
