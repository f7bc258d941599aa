//! Addresses, members, subscriptions and lists of addresses, as small numbers.

use std::{hash::BuildHasher, sync::Arc};

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::table::{AddressNo, ListNo, MemberNo, RowNo, Rows, SubscriptionNo};
use crate::identity::{Address, Kind};

/// Whom an address stands for, seen from the subscription of a post.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Party {
    Member(MemberNo),
    Subscription,
    Tenant,
}

impl Party {
    pub const GROUPS: [Self; 2] = [Self::Subscription, Self::Tenant];
    /// The bounds of a range over a sorted map. They follow the order of the variants.
    pub const FIRST: Self = Self::Member(MemberNo::FIRST);
    pub const LAST: Self = Self::Tenant;
}

#[derive(Clone, Copy)]
enum Meaning {
    Actor(MemberNo, Kind),
    Subscription(SubscriptionNo),
    Tenant,
    /// Another tenant's group, or text that is no address.
    Nobody,
}

/// The tables of names. Row 1 of each is a placeholder that matches nothing, and looking up an
/// unknown name returns it.
pub struct Names {
    addresses: Rows<AddressNo, (Arc<str>, Meaning)>,
    by_text: HashMap<Arc<str>, AddressNo>,
    /// The person and the agent.
    members: Rows<MemberNo, [AddressNo; 2]>,
    subscriptions: Rows<SubscriptionNo, AddressNo>,
    tenant: AddressNo,
    /// All lists end to end. List `n` lies between `bounds[n]` and `bounds[n + 1]`.
    listed: Vec<AddressNo>,
    bounds: Vec<usize>,
    lists: HashTable<ListNo>,
    hasher: DefaultHashBuilder,
}

impl Names {
    pub(super) fn new(tenant: &str) -> Self {
        let mut names = Self {
            addresses: Rows::default(),
            by_text: HashMap::new(),
            members: Rows::default(),
            subscriptions: Rows::default(),
            tenant: AddressNo::FIRST,
            listed: Vec::new(),
            bounds: vec![0],
            lists: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
        };
        let unknown = names.addresses.push(("".into(), Meaning::Nobody));
        names.members.push([unknown; 2]);
        names.subscriptions.push(unknown);
        names.tenant = names.push(&Address::Tenant(tenant).text(), Meaning::Tenant);
        names
    }

    pub fn find(&self, text: &str) -> AddressNo {
        self.by_text.get(text).copied().unwrap_or(AddressNo::FIRST)
    }

    pub fn find_member(&self, account: &str) -> MemberNo {
        let person = self.find(&Address::Actor(account, Kind::Person).text());
        self.member(person).unwrap_or(MemberNo::FIRST)
    }

    pub fn find_subscription(&self, id: &str) -> SubscriptionNo {
        match self.addresses[self.find(&Address::Subscription(id).text())].1 {
            Meaning::Subscription(subscription) => subscription,
            _ => SubscriptionNo::FIRST,
        }
    }

    pub(super) fn intern(&mut self, text: &str) -> AddressNo {
        if let Some(address) = self.by_text.get(text) {
            return *address;
        }
        match Address::parse(text) {
            Some(Address::Actor(account, _)) => {
                let member = self.members.next_no();
                let actors = [Kind::Person, Kind::Agent].map(|kind| {
                    self.push(&Address::Actor(account, kind).text(), Meaning::Actor(member, kind))
                });
                self.members.push(actors);
                self.find(text)
            }
            Some(Address::Subscription(_)) => {
                let group = self.push(text, Meaning::Subscription(self.subscriptions.next_no()));
                self.subscriptions.push(group);
                group
            }
            _ => self.push(text, Meaning::Nobody),
        }
    }

    fn push(&mut self, text: &str, meaning: Meaning) -> AddressNo {
        let text = Arc::<str>::from(text);
        let address = self.addresses.push((text.clone(), meaning));
        self.by_text.insert(text, address);
        address
    }

    pub fn text(&self, address: AddressNo) -> &Arc<str> {
        &self.addresses[address].0
    }

    pub fn texts(&self, addresses: impl Iterator<Item = AddressNo>) -> Vec<Arc<str>> {
        addresses.map(|address| self.text(address).clone()).collect()
    }

    /// `None` unless the address is an actor's.
    pub fn member(&self, address: AddressNo) -> Option<MemberNo> {
        match self.addresses[address].1 {
            Meaning::Actor(member, _) => Some(member),
            _ => None,
        }
    }

    pub fn is_person(&self, address: AddressNo) -> bool {
        matches!(self.addresses[address].1, Meaning::Actor(_, Kind::Person))
    }

    pub fn actor(&self, member: MemberNo, kind: Kind) -> AddressNo {
        self.members[member][usize::from(kind == Kind::Agent)]
    }

    /// The person behind an actor. Any other address stands for itself.
    pub fn person_behind(&self, address: AddressNo) -> AddressNo {
        self.member(address).map_or(address, |member| self.actor(member, Kind::Person))
    }

    /// `None` if a post of `home` cannot reach anybody at this address.
    pub fn party(&self, address: AddressNo, home: SubscriptionNo) -> Option<Party> {
        match self.addresses[address].1 {
            Meaning::Actor(member, _) => Some(Party::Member(member)),
            Meaning::Subscription(it) => (it == home).then_some(Party::Subscription),
            Meaning::Tenant => Some(Party::Tenant),
            Meaning::Nobody => None,
        }
    }

    /// A member's two addresses, or a group's one address, repeated.
    pub fn addresses_of(&self, party: Party, home: SubscriptionNo) -> [AddressNo; 2] {
        match party {
            Party::Member(member) => self.members[member],
            Party::Subscription => [self.subscriptions[home]; 2],
            Party::Tenant => [self.tenant; 2],
        }
    }

    pub(super) fn intern_list(&mut self, texts: &[String]) -> ListNo {
        let mut addresses: Vec<_> = texts.iter().map(|text| self.intern(text)).collect();
        addresses.sort_unstable();
        addresses.dedup();
        let hash = self.hasher.hash_one(&addresses[..]);
        if let Some(list) = self.lists.find(hash, |list| self.list(*list) == addresses) {
            return *list;
        }
        let list = ListNo::at(self.bounds.len() - 1);
        self.listed.extend(addresses);
        self.bounds.push(self.listed.len());
        let Self { listed, bounds, lists, hasher, .. } = self;
        lists.insert_unique(hash, list, |list| hasher.hash_one(slice(listed, bounds, *list)));
        list
    }

    /// Sorted, and without repeats.
    pub fn list(&self, list: ListNo) -> &[AddressNo] {
        slice(&self.listed, &self.bounds, list)
    }

    pub fn list_names(&self, list: ListNo, party: Party, home: SubscriptionNo) -> bool {
        self.addresses_of(party, home).iter().any(|it| self.list(list).binary_search(it).is_ok())
    }
}

fn slice<'a>(listed: &'a [AddressNo], bounds: &[usize], list: ListNo) -> &'a [AddressNo] {
    &listed[bounds[list.ordinal()]..bounds[list.ordinal() + 1]]
}
