//! The place of end-to-end encryption, which the mangrove does not have.

/// Content encrypted for its recipients alone. No value of this type can be made.
///
/// End-to-end encryption excludes governance by role: whoever re-wraps keys when a role changes
/// reads everything anyway. The type exists to refuse, so that nobody believes that they
/// encrypted something.
///
/// If it is ever built, the signature must cover the recipient list. Otherwise whoever carries an
/// envelope could add a recipient without breaking it.
///
/// ```
/// use crab_mangrove_network::Envelope;
///
/// assert!(Envelope::seal(b"soil pH is 5.8", &["mangrove:actor:bob:person"]).is_err());
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Envelope;

/// What [`Envelope::seal`] always answers.
#[derive(Debug, thiserror::Error)]
#[error("the mangrove has no end-to-end encryption, so nothing was sealed")]
#[non_exhaustive]
pub struct SealingRefused;

impl Envelope {
    /// Refuses.
    pub fn seal(_content: &[u8], _recipients: &[&str]) -> Result<Self, SealingRefused> {
        Err(SealingRefused)
    }
}
