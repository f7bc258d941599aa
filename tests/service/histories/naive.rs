//! The rules of `.specs/rules.md`, written as plainly as they are stated: every question scans
//! the whole log. It shares no code with the service.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Caller, merged};

pub struct Line {
    pub subscription: String,
    pub json: Value,
}

impl Line {
    pub fn text(&self, pointer: &str) -> &str {
        self.json.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn is(&self, verbs: &[&str]) -> bool {
        verbs.contains(&self.text("/type"))
    }

    pub fn to(&self) -> Vec<&str> {
        let lists = ["to", "cc"].map(|name| self.json[name].as_array().unwrap());
        lists.into_iter().flatten().map(|it| it.as_str().unwrap()).collect()
    }

    /// Every stamp in these histories has the same form, so text order is time order.
    pub fn order(&self) -> (&str, &str) {
        (self.text("/published"), self.text("/id"))
    }

    pub fn group(&self) -> Option<&str> {
        self.to().into_iter().find(|address| address.contains(":group:"))
    }
}

pub fn account(actor: &str) -> &str {
    actor.strip_prefix("mangrove:actor:").and_then(|rest| rest.split(':').next()).unwrap_or(actor)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sight {
    Own,
    Held,
    Visible,
    Unseen,
}

/// One tenant's lines, in the order in which they were written, as one reader finds them.
pub struct Naive<'a> {
    pub lines: &'a [Line],
    pub reader: &'a Caller,
    pub admission_is_off: bool,
}

impl<'a> Naive<'a> {
    pub fn all(&self, verbs: &'static [&str]) -> impl Iterator<Item = &'a Line> + use<'a> {
        self.lines.iter().filter(|line| line.is(verbs))
    }

    pub fn versions(&self) -> impl Iterator<Item = &'a Line> + use<'a> {
        self.all(&["Create", "Update"])
    }

    pub fn post(&self, id: &str) -> Option<&'a Line> {
        self.versions().find(|post| post.text("/object/id") == id || post.text("/id") == id)
    }

    pub fn is_mine(&self, actor: &str) -> bool {
        account(actor) == self.reader.account
    }

    pub fn is_local(&self, line: &Line) -> bool {
        line.subscription == self.reader.subscription
    }

    /// Subscription, cell and author.
    pub fn slot(&self, entry: &'a Line) -> [&'a str; 3] {
        let named = Some(entry)
            .filter(|it| it.is(&["Delete"]))
            .and_then(|it| self.post(it.text("/object/id")));
        let home =
            named.filter(|post| account(post.text("/actor")) == account(entry.text("/actor")));
        let home = home.unwrap_or(entry);
        [&home.subscription, home.text("/object/cell"), home.text("/actor")]
    }

    fn owns(&self, [subscription, _, author]: [&str; 3]) -> bool {
        subscription == self.reader.subscription && self.is_mine(author)
    }

    pub fn tombstone_after(&self, version: &'a Line) -> Option<&'a Line> {
        let later = self.all(&["Delete"]).filter(|it| it.order() > version.order());
        later.filter(|it| self.slot(it) == self.slot(version)).min_by_key(|it| it.order())
    }

    /// Every Add, Announce and Remove of an object for an address.
    pub fn share_lines(&self, entry: &Line, address: &str) -> Vec<&'a Line> {
        let about = self.all(&["Add", "Announce", "Remove"]);
        about
            .filter(|it| {
                it.text("/inReplyTo") == entry.text("/object/id") && it.to().contains(&address)
            })
            .collect()
    }

    /// The Adds since the last Remove, newest first.
    pub fn adds(&self, entry: &Line, address: &str) -> Vec<&'a Line> {
        self.share_lines(entry, address)
            .into_iter()
            .rev()
            .take_while(|it| !it.is(&["Remove"]))
            .collect()
    }

    fn shares(&self, entry: &Line) -> BTreeSet<&'a str> {
        let about = self
            .all(&["Add", "Announce"])
            .filter(|it| it.text("/inReplyTo") == entry.text("/object/id"));
        about.flat_map(Line::to).filter(|address| !self.adds(entry, address).is_empty()).collect()
    }

    fn decision(&self, version: &Line) -> Option<bool> {
        let about = self
            .all(&["Accept", "Reject"])
            .filter(|it| it.text("/inReplyTo") == version.text("/id"));
        about.filter(|it| !it.text("/target").is_empty()).last().map(|it| it.is(&["Accept"]))
    }

    /// What `key` yields for the lines of a verb, without those that were undone.
    fn standing(&self, verb: &str, key: impl Fn(&'a Line) -> Option<&'a str>) -> BTreeSet<&'a str> {
        let mut standing = BTreeSet::new();
        for line in self.lines.iter().filter(|it| it.is(&[verb]) || it.text("/undoType") == verb) {
            match key(line) {
                Some(key) if line.is(&["Undo"]) => standing.remove(key),
                Some(key) => standing.insert(key),
                None => false,
            };
        }
        standing
    }

    fn marked_by(&self, entry: &Line, verb: &str) -> BTreeSet<&'a str> {
        self.standing(verb, |mark| {
            let post = self.post(mark.text("/inReplyTo"))?;
            (post.text("/object/id") == entry.text("/object/id")).then(|| mark.text("/actor"))
        })
    }

    pub fn related(&self, verb: &str) -> BTreeSet<&'a str> {
        self.standing(verb, |it| {
            (self.is_local(it) && self.is_mine(it.text("/actor"))).then(|| it.text("/target"))
        })
    }

    fn blocks(&self, author: &str) -> bool {
        self.related("Block")
            .iter()
            .any(|it| *it == author || *it == author.replace(":service", ":person"))
    }

    fn reaches(&self, version: &Line, group: &str) -> bool {
        version.to().contains(&group) && self.decision(version) == Some(true)
            || self.shares(version).contains(group)
    }

    fn groups(&self) -> [String; 2] {
        let Caller { tenant, subscription, .. } = self.reader;
        [
            format!("mangrove:group:subscription:{subscription}"),
            format!("mangrove:group:tenant:{tenant}"),
        ]
    }

    pub fn names_me(&self, version: &Line) -> bool {
        self.is_local(version)
            && version.to().into_iter().chain(self.shares(version)).any(|it| self.is_mine(it))
    }

    pub fn sight(&self, version: &'a Line) -> Sight {
        let (author, [subscription, tenant]) = (version.text("/actor"), self.groups());
        let is_admission = |it: &Line| {
            it.text("/inReplyTo") == version.text("/id")
                && it.text("/target").is_empty()
                && self.is_mine(it.text("/actor"))
        };
        let shared_by_author =
            |to: &str| self.adds(version, to).iter().any(|add| add.text("/actor") == author);
        let sent_by_author = version.to().iter().any(|to| self.is_mine(to))
            || self.shares(version).iter().any(|to| self.is_mine(to) && shared_by_author(to));
        if self.owns(self.slot(version)) {
            Sight::Own
        } else if self.blocks(author) {
            Sight::Unseen
        } else if self.names_me(version) {
            let is_followed = sent_by_author && self.related("Follow").contains(author);
            let is_admitted =
                self.admission_is_off || is_followed || self.all(&["Accept"]).any(is_admission);
            if is_admitted { Sight::Visible } else { Sight::Held }
        } else if self.reaches(version, &subscription) || self.reaches(version, &tenant) {
            Sight::Visible
        } else {
            Sight::Unseen
        }
    }

    pub fn sees(&self, version: &'a Line) -> bool {
        self.sight(version) != Sight::Unseen
            && (self.reader.is_human || self.sight(version) != Sight::Held)
    }

    pub fn is_pending(&self, version: &'a Line) -> bool {
        self.is_local(version)
            && version.group().is_some()
            && self.decision(version).is_none()
            && self.tombstone_after(version).is_none()
            && !self.blocks(version.text("/actor"))
    }

    fn entries(&self) -> impl Iterator<Item = &'a Line> + use<'a> {
        self.all(&["Create", "Update", "Delete"])
    }

    pub fn claim(&self, slot: [&'a str; 3]) -> Option<&'a Line> {
        let mut entries: Vec<_> = self.entries().filter(|it| self.slot(it) == slot).collect();
        entries.sort_by_key(|it| it.order());
        if self.owns(slot) {
            return entries.pop();
        }
        let counts = |it: &&&'a Line| {
            !it.is(&["Delete"])
                && self.sees(it)
                && (self.sight(it) == Sight::Visible || self.tombstone_after(it).is_some())
        };
        let tells_me =
            |it: &&&Line| it.is(&["Delete"]) && it.to().iter().any(|to| self.is_mine(to));
        match entries.iter().rfind(counts) {
            Some(version) => self.tombstone_after(version).or(Some(version)),
            None if self.reader.is_human
                && slot[0] == self.reader.subscription
                && !self.blocks(slot[2]) =>
            {
                entries.iter().find(tells_me).copied()
            }
            None => None,
        }
    }

    fn as_claim(&self, entry: &'a Line) -> Value {
        let (slot, deleted) = (self.slot(entry), entry.is(&["Delete"]));
        let (is_own, is_withdrawn) =
            (self.owns(slot), !deleted && self.tombstone_after(entry).is_some());
        let mut object = entry.json["object"].clone();
        if deleted || is_withdrawn && !is_own {
            object = json!({ "id": object["id"], "type": object["type"], "cell": slot[1] });
        }
        let id = entry.text("/object/id");
        if deleted
            && !id.starts_with("mangrove:obj:")
            && !is_own
            && !self.reader.is_human
            && !self.post(id).is_some_and(|it| self.sees(it))
        {
            object["id"] = "".into();
        }
        let shares = self.shares(entry).into_iter().filter(|share| !entry.to().contains(share));
        let mut claim = json!({
            "cell": slot[1], "author": slot[2], "object": object, "published": entry.json["published"],
            "deleted": deleted, "evidence": self.marked_by(entry, "Like").len(),
            "action": if deleted { "revoked" } else if entry.is(&["Update"]) { "updated" } else { "published" },
            "audience": entry.to().into_iter().chain(shares).collect::<Vec<_>>(),
        });
        let read_by = self.marked_by(entry, "Read");
        if is_own && !read_by.is_empty() {
            claim["readBy"] = json!(read_by);
        } else if !is_own && read_by.contains(&*self.reader.id.replace(":service", ":person")) {
            claim["read"] = true.into();
        }
        if is_withdrawn {
            claim["withdrawn"] = true.into();
        }
        claim
    }

    fn as_queued(&self, version: &Line, fields: Value) -> Value {
        let cut = json!({ "id": "", "type": version.json["object"]["type"], "cell": "" });
        let is_whole = self.reader.is_human || fields.get("flaggedBy").is_some();
        let object = if is_whole { version.json["object"].clone() } else { cut };
        merged(
            json!({ "activityId": version.json["id"], "object": object, "published": version.json["published"] }),
            fields,
        )
    }

    /// The list that an entry is in for a reading, or for `history`, and how it looks there.
    fn listed(&self, reading: &str, entry: &'a Line) -> Option<(&'static str, Value)> {
        let (slot, author) = (self.slot(entry), entry.text("/actor"));
        let is = |other: Option<&Line>| other.is_some_and(|other| std::ptr::eq(other, entry));
        let is_live = !entry.is(&["Delete"]) && self.tombstone_after(entry).is_none();
        let flagged_by = self.marked_by(entry, "Flag");
        Some(match reading {
            "received" if is_live && self.sight(entry) == Sight::Held => {
                ("held", self.as_queued(entry, json!({ "from": author })))
            }
            "received" | "published"
                if self.owns(slot) == (reading == "published") && is(self.claim(slot)) =>
            {
                ("claims", self.as_claim(entry))
            }
            "pending" if is_live && self.is_pending(entry) => (
                "pending",
                self.as_queued(entry, json!({ "author": author, "scope": entry.group() })),
            ),
            "flagged"
                if is_live
                    && !flagged_by.is_empty()
                    && self.is_local(entry)
                    && self.sees(entry)
                    && self.groups().iter().any(|group| self.reaches(entry, group)) =>
            {
                (
                    "flagged",
                    self.as_queued(entry, json!({ "author": author, "flaggedBy": flagged_by })),
                )
            }
            "history"
                if self.owns(slot)
                    || is(self.claim(slot))
                    || self.versions().any(|it| {
                        (is(Some(it)) || is(self.tombstone_after(it))) && self.sees(it)
                    }) =>
            {
                ("versions", self.as_claim(entry))
            }
            _ => return None,
        })
    }

    /// Newest first.
    pub fn reading(&self, reading: &str) -> Vec<(&'static str, Value)> {
        let mut entries: Vec<_> = self.entries().collect();
        entries.sort_by_key(|it| std::cmp::Reverse(it.order()));
        entries.into_iter().filter_map(|entry| self.listed(reading, entry)).collect()
    }
}
