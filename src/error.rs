//! Why a request fails, sorted by who must act.
//!
//! Members read these sentences and the service logs them, so none holds a path, a secret or
//! anything that a member typed.

use std::io;

use crate::reach::Refusal;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    // The member must act.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Forbidden(&'static str),
    #[error("nothing was delivered, because one addressee is out of your reach: {}", .0.reason)]
    OutOfReach(Refusal),
    #[error("{0}")]
    Conflict(&'static str),
    #[error("{what} is larger than the limit of {limit} bytes; send less")]
    TooLarge { what: &'static str, limit: u64 },
    #[error("there is no such file among those that you can see")]
    NoSuchFile,

    // The proxy must act.
    #[error("send the mangrove's shared secret as a bearer token")]
    Unauthorized,
    #[error("there is no such route")]
    NoSuchRoute,
    #[error("this route takes only {0}")]
    WrongMethod(&'static str),
    #[error("the body stopped arriving; send the request again")]
    Stalled,
    #[error("the mangrove has too many {0} in hand; try again in a moment")]
    Busy(&'static str),

    // The operator must act.
    #[error("the mangrove is paused and takes no writes; try again later")]
    Paused,
    #[error("membership could not be checked, so nothing was delivered; try again later")]
    Membership(#[source] io::Error),
    #[error("the signing key of {actor} is missing or unreadable; ask the operator to restore it")]
    Key { actor: String, source: io::Error },
    #[error("the mangrove's storage failed; try again, and tell the operator if it goes on")]
    Storage(#[from] io::Error),
}

impl Error {
    pub fn invalid(sentence: impl Into<String>) -> Self {
        Self::Invalid(sentence.into())
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::OutOfReach(refusal)
    }
}

/// Says what an I/O error was about, and keeps its kind.
pub fn about(subject: impl std::fmt::Display, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{subject}: {error}"))
}

/// Returns early with a sentence for the operator.
macro_rules! bail {
    ($($sentence:tt)*) => { return Err(std::io::Error::other(format!($($sentence)*))) };
}
pub(crate) use bail;
