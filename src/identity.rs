//! Ids that are valid by construction. Only these become paths.

use std::{fmt, sync::Arc};

/// A tenant, subscription or account id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id(Arc<str>);

impl Id {
    pub const RULE: &str = "1 to 128 of A-Z a-z 0-9 . _ -, begin and end with a letter or digit, \
                            and hold no `..`";

    /// Refuses and never rewrites: two ids must not come to share one file.
    pub fn parse(text: &str) -> Option<Self> {
        let alphanumeric = |c: char| c.is_ascii_alphanumeric();
        let valid = text.len() <= 128
            && text.starts_with(alphanumeric)
            && text.ends_with(alphanumeric)
            && text.chars().all(|c| alphanumeric(c) || "._-".contains(c))
            && !text.contains("..");
        valid.then(|| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Which of an account's two actors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Person,
    Agent,
}

impl Kind {
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Person => "person",
            Self::Agent => "service",
        }
    }
}

/// An account within one subscription.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub tenant: Id,
    pub subscription: Id,
    pub account: Id,
}

impl Member {
    pub fn actor(&self, kind: Kind) -> String {
        Address::Actor(self.account.as_str(), kind).text()
    }

    /// Whether the address is that of their person or their agent.
    pub fn is_actor(&self, address: &str) -> bool {
        matches!(Address::parse(address), Some(Address::Actor(it, _)) if it == self.account.as_str())
    }
}

/// Who a request is from, by the proxy's verified tuple.
#[derive(Clone, Debug)]
pub struct Caller {
    pub member: Member,
    pub kind: Kind,
}

impl Caller {
    pub fn actor(&self) -> String {
        self.member.actor(self.kind)
    }

    pub fn is_human(&self) -> bool {
        self.kind == Kind::Person
    }
}

/// The form of an address. Its id is unchecked, because stored logs predate [`Id`]'s rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address<'a> {
    Actor(&'a str, Kind),
    Subscription(&'a str),
    Tenant(&'a str),
}

impl<'a> Address<'a> {
    const ACTOR: &'static str = "mangrove:actor:";
    const SUBSCRIPTION: &'static str = "mangrove:group:subscription:";
    const TENANT: &'static str = "mangrove:group:tenant:";

    pub fn parse(text: &'a str) -> Option<Self> {
        if let Some(actor) = text.strip_prefix(Self::ACTOR) {
            let (account, suffix) = actor.rsplit_once(':')?;
            let kind = [Kind::Person, Kind::Agent].into_iter().find(|k| k.suffix() == suffix)?;
            return Some(Self::Actor(account, kind));
        }
        let subscription = text.strip_prefix(Self::SUBSCRIPTION).map(Self::Subscription);
        subscription.or_else(|| text.strip_prefix(Self::TENANT).map(Self::Tenant))
    }

    pub fn is_group(text: &str) -> bool {
        matches!(Address::parse(text), Some(Address::Subscription(_) | Address::Tenant(_)))
    }

    pub fn text(self) -> String {
        match self {
            Self::Actor(account, kind) => [Self::ACTOR, account, ":", kind.suffix()].concat(),
            Self::Subscription(id) => [Self::SUBSCRIPTION, id].concat(),
            Self::Tenant(id) => [Self::TENANT, id].concat(),
        }
    }
}

/// The SHA-256 of a blob.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn parse(hex: &str) -> Option<Self> {
        let mut bytes = [0; 32];
        (hex.len() == 64 && base16ct::lower::decode(hex.as_bytes(), &mut bytes).is_ok())
            .then_some(Self(bytes))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}", base16ct::HexDisplay(&self.0))
    }
}
