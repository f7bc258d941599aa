//! The operating system's randomness.

use std::{cell::RefCell, io};

use crate::activity::ActivityId;

pub fn bytes<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

/// The bytes of an id. They are no secret, so each thread draws many ids' worth in one call.
fn id() -> io::Result<[u8; 12]> {
    thread_local!(static DRAWN: RefCell<Vec<[u8; 12]>> = const { RefCell::new(Vec::new()) });
    DRAWN.with_borrow_mut(|drawn| {
        loop {
            match drawn.pop() {
                Some(id) => return Ok(id),
                None => drawn.extend(bytes::<{ 12 * 32 }>()?.as_chunks().0),
            }
        }
    })
}

/// 24 hex digits.
pub fn name() -> io::Result<String> {
    Ok(base16ct::lower::encode_string(&id()?))
}

pub fn activity_id() -> io::Result<ActivityId> {
    id().map(ActivityId::new)
}
