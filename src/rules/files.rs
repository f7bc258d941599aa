//! Who may fetch a file's bytes, and who may name them in a post.

use crate::{
    error::Refusal,
    identity::Digest,
    query::View,
    reach::Licensed,
    reduce::{EntryNo, Span},
};

/// Proof that the reader is shown a post with these bytes. Opening a blob demands one.
#[derive(Debug)]
pub struct FileGrant {
    digest: Digest,
    post: Span,
}

impl FileGrant {
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn post(&self) -> Span {
        self.post
    }
}

/// Whether the member has lately uploaded the bytes that their post names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Upload {
    Own,
    NotOwn,
}

/// Absent bytes and bytes that the reader may not see get the same answer.
pub fn fetch(view: View, digest: Digest, licence: Option<Licensed>) -> Result<FileGrant, Refusal> {
    let post = view.post_with_file(digest, licence).ok_or(Refusal::NoSuchFile)?;
    Ok(FileGrant { digest, post })
}

/// As [`fetch`], for a caller who knows the claim, and so need not look among the file's posts.
pub fn fetch_of_claim(view: View, claim: EntryNo, digest: Digest) -> Option<FileGrant> {
    Some(FileGrant { digest, post: view.claim_with_file(claim, digest)? })
}

/// Knowing a digest is not enough, and the refusal does not tell whether the bytes exist.
pub(super) fn nameable(view: View, blob: &str, upload: Upload) -> Result<Digest, Refusal> {
    let may_name = |digest: &Digest| upload == Upload::Own || fetch(view, *digest, None).is_ok();
    Digest::parse(blob).filter(may_name).ok_or_else(no_file_of_yours)
}

pub(super) fn no_file_of_yours() -> Refusal {
    Refusal::invalid("`object.blob` names no file of yours; upload the bytes first")
}
