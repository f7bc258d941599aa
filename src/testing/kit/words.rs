//! What the words of a statement stand for.

use itertools::Itertools;

use crate::{
    activity::{FILE, NOTE, Object, Stamp},
    identity::{Address, Caller, Digest, Id, Kind, Member},
    reach::Licences,
};

pub struct Statement<'a> {
    pub caller: Caller,
    pub licences: Licences,
    pub verb: &'a str,
    words: Vec<&'a str>,
}

impl<'a> Statement<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut words = text.split_whitespace();
        let who = words.next().unwrap();
        let licences = Licences { subscription: who.ends_with('+'), tenant: who.ends_with("++") };
        let (name, subscription) = located(who.trim_end_matches('+'), "home");
        let (account, kind) = actor(name);
        let [tenant, subscription, account] =
            ["tenant", subscription, account].map(|id| Id::parse(id).unwrap());
        let caller = Caller { member: Member { tenant, subscription, account }, kind };
        Self { caller, licences, verb: words.next().unwrap_or(""), words: words.collect() }
    }

    /// The first word after the verb, unless that is an option.
    pub fn subject(&self) -> &'a str {
        self.words.first().copied().filter(|word| !word.contains('=')).unwrap_or("")
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    pub fn option(&self, name: &str) -> Option<&'a str> {
        self.words.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn addresses(&self, name: &str) -> Vec<String> {
        self.option(name).into_iter().flat_map(|list| list.split(',')).map(address).collect()
    }

    pub fn address(&self, name: &str) -> String {
        self.option(name).map(address).unwrap_or_default()
    }

    pub fn cell(&self) -> String {
        self.option("cell").unwrap_or(cell_of(self.subject())).to_owned()
    }

    /// A note, or with `file=f` a file of 1000 bytes.
    pub fn object(&self) -> Object {
        let id = self.subject().to_owned();
        let cell = self.cell();
        let note = Object { id, cell, kind: NOTE.into(), ..Object::default() };
        let Some(name) = self.option("file") else { return note };
        let blob = digest(name).to_string();
        Object { kind: FILE.into(), blob, file_name: name.into(), size: 1000, ..note }
    }
}

fn located<'a>(word: &'a str, otherwise: &'a str) -> (&'a str, &'a str) {
    word.split_once('@').unwrap_or((word, otherwise))
}

fn actor(name: &str) -> (&str, Kind) {
    name.strip_suffix(".bot").map_or((name, Kind::Person), |account| (account, Kind::Agent))
}

/// A word with a colon stands for itself.
pub fn address(word: &str) -> String {
    match word {
        _ if word.is_empty() || word.contains(':') => word.to_owned(),
        _ if word.starts_with("group") => Address::Subscription(located(word, "home").1).text(),
        _ if word.starts_with("tenant") => Address::Tenant(located(word, "tenant").1).text(),
        _ => Address::Actor(actor(word).0, actor(word).1).text(),
    }
}

/// The words for some addresses, in the order given.
pub fn words_for(addresses: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let word = |text: &str| match Address::parse(text) {
        Some(Address::Actor(account, Kind::Person)) => account.to_owned(),
        Some(Address::Actor(account, Kind::Agent)) => format!("{account}.bot"),
        Some(Address::Subscription("home")) => "group".to_owned(),
        Some(Address::Subscription(id)) => format!("group@{id}"),
        Some(Address::Tenant("tenant")) => "tenant".to_owned(),
        _ => text.to_owned(),
    };
    addresses.into_iter().map(|it| word(it.as_ref())).join(",")
}

pub fn cell_of(post: &str) -> &str {
    post.trim_start_matches('#').trim_end_matches(|it: char| it.is_ascii_digit())
}

pub fn digest(file: &str) -> Digest {
    Digest([file.as_bytes()[0]; 32])
}

pub fn stamp(second: u32) -> Stamp {
    let hour = second / 3600;
    let minute = second / 60 % 60;
    let second = second % 60;
    Stamp::parse(&format!("2026-01-01T{hour:02}:{minute:02}:{second:02}Z")).unwrap()
}

/// For a time within the first minute.
pub fn word_for_stamp(stamp: Stamp) -> String {
    let text = stamp.to_string();
    match [&text[17..19], &text[20..29]].map(|digits| digits.parse::<u32>().unwrap()) {
        [second, 0] => second.to_string(),
        [second, nanos] => format!("{second}+{nanos}"),
    }
}
