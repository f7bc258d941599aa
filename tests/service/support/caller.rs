//! A member as the proxy presents them.

use std::{io, net::SocketAddr};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Connection, Reply, go_escaped, http};

pub fn merged(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
    base
}

/// One list, across several replies.
pub fn entries(replies: &[Value], list: &str) -> Vec<Value> {
    replies.iter().flat_map(|reply| reply[list].as_array().cloned().unwrap_or_default()).collect()
}

/// Each entry's content, or its action if it is a tombstone. Sorted.
pub fn texts(entries: Vec<Value>) -> Vec<String> {
    let text = |entry: &Value| match entry["deleted"] == true {
        true => entry["action"].as_str().unwrap().to_owned(),
        false => entry["object"]["content"].as_str().unwrap_or_default().to_owned(),
    };
    let mut texts: Vec<_> = entries.iter().map(text).collect();
    texts.sort();
    texts
}

#[derive(Clone, Debug)]
pub struct Post {
    pub activity: Value,
    pub id: String,
    pub object_id: String,
    pub cell: String,
    pub blob: String,
}

impl Post {
    pub fn of(activity: Value) -> Self {
        let text = |pointer| {
            activity.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned()
        };
        let [id, object_id, cell, blob] =
            ["/id", "/object/id", "/object/cell", "/object/blob"].map(text);
        Self { activity, id, object_id, cell, blob }
    }
}

#[derive(Clone, Debug)]
pub struct Caller {
    address: SocketAddr,
    pub tenant: String,
    pub subscription: String,
    pub account: String,
    pub is_human: bool,
    /// The actor's.
    pub id: String,
    headers: String,
}

impl Caller {
    pub fn new(address: SocketAddr, tenant: &str, subscription: &str, account: &str) -> Self {
        let id = format!("mangrove:actor:{account}:person");
        let [tenant, subscription, account] = [tenant, subscription, account].map(String::from);
        Self { address, tenant, subscription, account, is_human: true, id, headers: String::new() }
    }

    pub fn agent(&self) -> Self {
        Self {
            is_human: false,
            id: format!("mangrove:actor:{}:service", self.account),
            ..self.clone()
        }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { headers: format!("Idempotency-Key: {key}\r\n"), ..self.clone() }
    }

    pub fn body(&self, fields: Value) -> Value {
        let tuple = json!({
            "tenantId": self.tenant, "subsAccId": self.subscription, "role": "grower", "userAccId": self.account,
        });
        merged(
            json!({ "tuple": tuple, "as": if self.is_human { "person" } else { "service" } }),
            fields,
        )
    }

    pub fn request(&self, route: &str, fields: Value) -> Vec<u8> {
        http::request(route, &self.headers, self.body(fields).to_string().as_bytes())
    }

    pub fn try_call(&self, route: &str, fields: Value) -> io::Result<Reply> {
        Connection::open(self.address)?.exchange(&self.request(route, fields))
    }

    pub fn call(&self, route: &str, fields: Value) -> Reply {
        self.try_call(route, fields).unwrap()
    }

    pub fn note(cell: &str, content: &str, to: &[&str]) -> Value {
        json!({ "object": { "type": "MemoryNote", "cell": cell, "content": content }, "to": to })
    }

    pub fn licensed(fields: Value) -> Value {
        merged(fields, json!({ "groupsLicensed": true, "tenantLicensed": true }))
    }

    /// With no licence.
    pub fn try_publish(&self, cell: &str, content: &str, to: &[&str]) -> Reply {
        self.call("publish", Self::note(cell, content, to))
    }

    /// With both licences.
    #[track_caller]
    pub fn publish(&self, cell: &str, content: &str, to: &[&str]) -> Post {
        Post::of(
            self.call("publish", Self::licensed(Self::note(cell, content, to))).ok()["activity"]
                .take(),
        )
    }

    pub fn name_blob(&self, digest: &str, cell: &str, name: &str, to: &[&str]) -> Reply {
        let object =
            json!({ "type": "MemoryFile", "cell": cell, "blob": digest, "fileName": name });
        self.call("publish", Self::licensed(json!({ "object": object, "to": to })))
    }

    #[track_caller]
    pub fn publish_file(&self, cell: &str, bytes: impl AsRef<[u8]>, to: &[&str]) -> Post {
        let upload = http::request("blob", "", bytes.as_ref());
        let upload = Connection::open(self.address).unwrap().exchange(&upload).unwrap().ok();
        Post::of(
            self.name_blob(upload["blob"].as_str().unwrap(), cell, "a.bin", to).ok()["activity"]
                .take(),
        )
    }

    pub fn share(&self, post: &Post, target: &str) -> Reply {
        self.call("share", Self::licensed(json!({ "objectId": post.object_id, "target": target })))
    }

    /// With no licence.
    pub fn unshare(&self, post: &Post, target: &str) -> Reply {
        self.call("share", json!({ "objectId": post.object_id, "target": target, "undo": true }))
    }

    pub fn announce(&self, post: &Post, to: &[&str]) -> Reply {
        self.call("announce", Self::licensed(json!({ "objectId": post.object_id, "to": to })))
    }

    pub fn react(&self, kind: &str, post: &Post, undo: bool) -> Reply {
        self.call("react", json!({ "kind": kind, "ref": post.object_id, "undo": undo }))
    }

    pub fn relate(&self, route: &str, target: &str, undo: bool) -> Reply {
        self.call(route, json!({ "target": target, "undo": undo }))
    }

    pub fn admit(&self, post: &Post) -> Reply {
        self.call("admit", json!({ "activityId": post.id }))
    }

    pub fn dismiss(&self, post: &Post) -> Reply {
        self.call("dismiss", json!({ "activityId": post.id }))
    }

    pub fn decide(&self, post: &Post, accept: bool) -> Reply {
        self.call("decide", json!({ "activityId": post.id, "accept": accept, "governs": true }))
    }

    pub fn revoke(&self, post: &Post) -> Reply {
        self.call("revoke", json!({ "objectId": post.object_id, "cell": post.cell }))
    }

    pub fn fetch(&self, digest: &str) -> Reply {
        self.call("blob/fetch", json!({ "blob": digest }))
    }

    #[track_caller]
    /// The results of a search that is complete.
    pub fn search(&self, fields: Value) -> Vec<Value> {
        let mut replies = (0..20).map(|_| self.call("search", fields.clone()).ok());
        let reply = replies.find(|reply| reply["incomplete"].is_null()).unwrap();
        reply["results"].as_array().unwrap().clone()
    }

    /// A timeline call as the proxy makes it. An agent must be able to see the reply.
    #[track_caller]
    pub fn ask(&self, reading: &str) -> Value {
        let reply = self.call("timeline", json!({ "reading": reading }));
        let bytes = go_escaped(reply.text()).len();
        assert!(self.is_human || bytes <= 8000, "{reading:.80}: {bytes} bytes at the agent");
        reply.ok()
    }

    /// The reply to a reading, and to each `nextReading` after it.
    #[track_caller]
    pub fn ask_all(&self, reading: &str) -> Vec<Value> {
        let mut replies = vec![self.ask(reading)];
        while let Some(next) = replies.last().unwrap()["nextReading"].as_str() {
            let reply = self.ask(next);
            assert_ne!(reply["nextReading"], next, "no progress");
            replies.push(reply);
        }
        replies
    }

    /// As a program reads them, which sends `limit`.
    pub fn pages(&self, route: &str, fields: Value) -> Vec<Value> {
        let mut fields = merged(json!({ "limit": u32::MAX }), fields);
        let mut pages = vec![self.call(route, fields.clone()).ok()];
        while let Some(next) = pages.last().unwrap().get("next") {
            fields["cursor"] = next.clone();
            pages.push(self.call(route, fields.clone()).ok());
        }
        pages
    }

    /// One list, across all pages.
    pub fn list(&self, name: &str, fields: Value) -> Vec<Value> {
        entries(&self.pages(if name == "versions" { "history" } else { "timeline" }, fields), name)
    }

    pub fn claims(&self) -> Vec<Value> {
        self.list("claims", json!({}))
    }

    pub fn held(&self) -> Vec<Value> {
        self.list("held", json!({}))
    }

    pub fn published(&self) -> Vec<Value> {
        self.list("claims", json!({ "reading": "published" }))
    }

    pub fn pending(&self) -> Vec<Value> {
        self.list("pending", json!({ "reading": "pending" }))
    }
}

/// Characters of every length, in UTF-8 and in both encodings of JSON.
pub fn awkward_text(random: &mut Rng, most_chars: usize) -> String {
    let alphabet: Vec<_> = "ab <>&\"\\\n\t\u{1b}é語😀\u{2028}".chars().collect();
    let alphabet = &alphabet[..random.usize(1..=alphabet.len())];
    (0..random.usize(..=most_chars)).map(|_| random.choice(alphabet).unwrap()).collect()
}
