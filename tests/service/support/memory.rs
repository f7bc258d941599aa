//! An agent's copy of its claims, kept as the manual tells a caller of `changes` to keep it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Caller, texts};

#[derive(Clone, Default)]
pub struct Memory {
    pub since: Value,
    pub claims: BTreeMap<String, Value>,
    pub resets: usize,
}

/// Sorted, and without the fields that may lag.
fn comparable(claims: impl IntoIterator<Item = Value>) -> Vec<String> {
    let settled = |mut claim: Value| {
        let may_lag = |name: &str| ["evidence", "read", "audience"].contains(&name);
        claim.as_object_mut().unwrap().retain(|name, _| !may_lag(name));
        claim.to_string()
    };
    let mut claims: Vec<_> = claims.into_iter().map(settled).collect();
    claims.sort();
    claims
}

impl Memory {
    /// Applies one page. Returns how many changes it had, and whether there are more.
    #[track_caller]
    pub fn poll(&mut self, reader: &Caller, limit: Option<usize>) -> (usize, bool) {
        let reply = reader.call("changes", json!({ "since": self.since, "limit": limit }));
        let page = reply.ok();
        let changes = page["changes"].as_array().unwrap();
        assert!(changes.len() <= limit.unwrap_or(usize::MAX) && reply.body.len() < 4 << 20);
        if page["reset"].as_bool().unwrap() {
            self.claims.clear();
            self.resets += 1;
        }
        for change in changes {
            let key = change["key"].as_str().unwrap().to_owned();
            match change.get("claim") {
                Some(claim) => self.claims.insert(key, claim.clone()),
                None => self.claims.remove(&key),
            };
        }
        let has_more = page["more"].as_bool().unwrap();
        assert!(!has_more || page["next"] != self.since, "the next page would be this one");
        self.since = page["next"].as_str().unwrap().into();
        (changes.len(), has_more)
    }

    /// Returns how many changes it took.
    #[track_caller]
    pub fn catch_up(&mut self, reader: &Caller, limit: Option<usize>) -> usize {
        let mut applied = 0;
        loop {
            let (count, has_more) = self.poll(reader, limit);
            applied += count;
            if !has_more {
                return applied;
            }
        }
    }

    pub fn texts(&self) -> Vec<String> {
        texts(self.claims.values().cloned().collect())
    }

    #[track_caller]
    pub fn assert_is_received_by(&self, reader: &Caller, context: &str) {
        assert_eq!(
            comparable(self.claims.values().cloned()),
            comparable(reader.claims()),
            "{context}"
        );
    }
}
