//! Why a request fails, sorted by who must act.
//!
//! Members read these sentences and the service logs them, so none holds a path, a secret or
//! anything that a member typed. Only [`Error::sentence`], which is not logged, quotes a request.

use std::io;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a rule refuses a request.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Forbidden(&'static str),
    /// It names the first address that failed.
    #[error("nothing was delivered, because one addressee is out of your reach: {reason}")]
    OutOfReach { addressee: String, reason: &'static str },
    #[error("{0}")]
    Conflict(&'static str),
    #[error(
        "this write of {adds} bytes would take you past your quota of {quota} bytes, of which you \
         and your agent have used {used}; revoke what you no longer need and ask the operator to \
         erase it, or to raise the quota"
    )]
    OverQuota { adds: u64, used: u64, quota: u64 },
    #[error(
        "with this, you and your agent would hold {would_hold} {unit}, which is more than remains free on the \
         disk; revoke what you no longer need, and ask the operator to erase old versions or to make room"
    )]
    OverShare { would_hold: u64, unit: &'static str },
    #[error("there is no such file among those that you can see")]
    NoSuchFile,
}

impl Refusal {
    pub fn invalid(sentence: impl Into<String>) -> Self {
        Self::Invalid(sentence.into())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    // The member must act.
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{what} is larger than the limit of {limit} bytes; send less")]
    TooLarge { what: &'static str, limit: u64 },

    // The proxy must act.
    #[error("send the mangrove's shared secret as a bearer token")]
    Unauthorized,
    #[error("there is no such route")]
    NoSuchRoute,
    #[error("this route takes only {0}")]
    WrongMethod(&'static str),
    #[error("the body stopped arriving; send the request again")]
    Stalled,
    #[error("the caller hung up before its read was done")]
    Abandoned,
    #[error("the request's head is larger than the limit of {0} bytes")]
    HeadTooLarge(usize),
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
        Refusal::invalid(sentence).into()
    }

    pub fn is_for_lack_of_room(&self) -> bool {
        match self {
            Self::Refused(refusal) => {
                matches!(refusal, Refusal::OverQuota { .. } | Refusal::OverShare { .. })
            }
            Self::Storage(cause) => cause.kind() == io::ErrorKind::StorageFull,
            _ => false,
        }
    }

    /// What the caller is told. The newest proxy shows its member nothing else of a refusal.
    pub fn sentence(&self) -> String {
        match self {
            Self::Refused(Refusal::OutOfReach { addressee, reason }) => {
                format!(
                    "nothing was delivered, because `{addressee}` is out of your reach: {reason}"
                )
            }
            Self::Storage(cause) if cause.kind() == io::ErrorKind::StorageFull => {
                "the mangrove's disk is too full to take this; tell the operator".to_owned()
            }
            _ => self.to_string(),
        }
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
