//! Addresses and lists of them, interned as small numbers.

use std::{hash::BuildHasher, sync::Arc};

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use crate::identity::{Address, Kind};

/// An address. A member goes by the name of their person, and a subscription by that of its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(u32);

impl Name {
    /// Stands for every address that the log never mentions, and so matches nothing in it.
    pub const UNKNOWN: Self = Self(0);
    pub const TENANT: Self = Self(1);
    pub const FIRST: Self = Self(0);
    pub const LAST: Self = Self(u32::MAX);

    /// A member's person and agent.
    pub fn actors(self) -> [Self; 2] {
        [self, if self == Self::UNKNOWN { self } else { Self(self.0 + 1) }]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct List(u32);

pub struct Names {
    /// Each name's text and, for an actor, its member.
    rows: Vec<(Arc<str>, Option<Name>)>,
    by_text: HashMap<Arc<str>, Name>,
    /// All lists end to end. List `n` lies between `bounds[n]` and `bounds[n + 1]`.
    listed: Vec<Name>,
    bounds: Vec<usize>,
    lists: HashTable<List>,
    hasher: DefaultHashBuilder,
}

impl Names {
    pub fn new(tenant: &str) -> Self {
        let mut names = Self {
            rows: vec![("".into(), None)],
            by_text: HashMap::new(),
            listed: Vec::new(),
            bounds: vec![0],
            lists: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
        };
        names.intern(&Address::Tenant(tenant).text());
        names
    }

    pub fn find(&self, text: &str) -> Name {
        self.by_text.get(text).copied().unwrap_or(Name::UNKNOWN)
    }

    pub(super) fn intern(&mut self, text: &str) -> Name {
        if let Some(name) = self.by_text.get(text) {
            return *name;
        }
        if let Some(Address::Actor(account, _)) = Address::parse(text) {
            let member = Name(self.rows.len() as u32);
            for kind in [Kind::Person, Kind::Agent] {
                self.push(&Address::Actor(account, kind).text(), Some(member));
            }
        } else {
            self.push(text, None);
        }
        self.find(text)
    }

    fn push(&mut self, text: &str, member: Option<Name>) {
        let text = Arc::<str>::from(text);
        self.by_text.insert(text.clone(), Name(self.rows.len() as u32));
        self.rows.push((text, member));
    }

    pub fn text(&self, name: Name) -> &Arc<str> {
        &self.rows[name.0 as usize].0
    }

    pub fn sorted_texts(&self, names: impl IntoIterator<Item = Name>) -> Vec<Arc<str>> {
        let mut texts: Vec<_> = names.into_iter().map(|name| self.text(name).clone()).collect();
        texts.sort_unstable();
        texts.dedup();
        texts
    }

    /// `None` unless `name` is an actor's.
    pub fn member(&self, name: Name) -> Option<Name> {
        self.rows[name.0 as usize].1
    }

    /// An actor's member. Anything else stands for itself.
    pub fn party(&self, name: Name) -> Name {
        self.member(name).unwrap_or(name)
    }

    pub(super) fn intern_list(&mut self, mut names: Vec<Name>) -> List {
        names.sort_unstable();
        names.dedup();
        let hash = self.hasher.hash_one(&names[..]);
        if let Some(list) = self.lists.find(hash, |list| self.list(*list) == names) {
            return *list;
        }
        let list = List(self.bounds.len() as u32 - 1);
        self.listed.extend(names);
        self.bounds.push(self.listed.len());
        let Self { listed, bounds, lists, hasher, .. } = self;
        lists.insert_unique(hash, list, |list| hasher.hash_one(slice(listed, bounds, *list)));
        list
    }

    /// Sorted, and without repeats.
    pub fn list(&self, list: List) -> &[Name] {
        slice(&self.listed, &self.bounds, list)
    }
}

fn slice<'a>(listed: &'a [Name], bounds: &[usize], List(number): List) -> &'a [Name] {
    &listed[bounds[number as usize]..bounds[number as usize + 1]]
}
