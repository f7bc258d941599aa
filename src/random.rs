//! The operating system's randomness.

use std::io;

use crate::activity::ActivityId;

pub fn bytes<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

/// 24 hex digits.
pub fn name() -> io::Result<String> {
    Ok(base16ct::lower::encode_string(&bytes::<12>()?))
}

pub fn activity_id() -> io::Result<ActivityId> {
    bytes().map(ActivityId::new)
}
