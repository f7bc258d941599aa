//! The containment gate: nothing travels further than its sharer can reach.

use std::collections::HashSet;

use crate::{
    error::Refusal,
    identity::{Address, Id, Member},
};

/// What the proxy says that the caller's role allows.
#[derive(Clone, Copy, Debug)]
pub struct Licences {
    pub subscription: bool,
    pub tenant: bool,
}

impl Licences {
    /// Whether `address` is one of the member's two groups, with its licence.
    pub fn cover(self, member: &Member, address: &str) -> bool {
        match Address::parse(address) {
            Some(Address::Subscription(id)) => {
                self.subscription && id == member.subscription.as_str()
            }
            Some(Address::Tenant(id)) => self.tenant && id == member.tenant.as_str(),
            _ => false,
        }
    }
}

/// Proof that every address passed the gate. Each rule that widens an audience demands one.
#[derive(Debug)]
pub struct Cleared(Vec<String>);

impl Cleared {
    pub fn addresses(&self) -> &[String] {
        &self.0
    }

    pub fn into_addresses(self) -> Vec<String> {
        self.0
    }
}

/// Proof that the caller governs: their subscription, and if they needed it their tenant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Licensed(());

/// How far a governor's word takes a post.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Subscription,
    Tenant,
}

/// The gate for governing, where the post and not the request names the addresses.
pub fn govern(licences: Licences, scope: Scope) -> Result<Licensed, Refusal> {
    if !licences.subscription {
        Err(Refusal::Forbidden("only somebody who governs the subscription may do that"))
    } else if scope == Scope::Tenant && !licences.tenant {
        Err(Refusal::Forbidden(
            "only its author or a governor of the tenant may accept a post to the tenant",
        ))
    } else {
        Ok(Licensed(()))
    }
}

/// Clears all of `to` or none of it. `members` gives the accounts of the member's subscription, and
/// is awaited at most once, when an address needs it.
pub async fn gate<E: From<Refusal>>(
    member: &Member,
    licences: Licences,
    to: Vec<String>,
    members: impl Future<Output = Result<HashSet<String>, E>>,
) -> Result<Cleared, E> {
    let mut unasked = Some(members);
    let mut accounts = HashSet::new();
    for address in &to {
        let reason = match Address::parse(address) {
            Some(Address::Actor(account, _)) if account == member.account.as_str() => continue,
            Some(Address::Actor(account, _)) if Id::parse(account).is_some() => {
                if let Some(members) = unasked.take() {
                    accounts = members.await?;
                }
                if accounts.contains(account) {
                    continue;
                }
                "that account is not a member of your subscription"
            }
            _ if licences.cover(member, address) => continue,
            Some(Address::Subscription(id)) if id == member.subscription.as_str() => {
                "only a human who governs the subscription may address it"
            }
            Some(Address::Tenant(id)) if id == member.tenant.as_str() => {
                "only a human who governs the tenant may address it"
            }
            Some(Address::Subscription(_) | Address::Tenant(_)) => "that group is not yours",
            _ => "that is not the address of an actor or a group",
        };
        return Err(Refusal::OutOfReach { addressee: address.clone(), reason }.into());
    }
    Ok(Cleared(to))
}
