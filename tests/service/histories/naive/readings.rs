//! Each reading's entries, as the reader is shown them.

use serde_json::{Value, json};

use super::{Blocks, Line, Naive, is_group};
use crate::support::merged;

pub struct Listed<'a> {
    /// The name of its list in the reply.
    pub list: &'static str,
    pub entry: Value,
    /// It is held, or is a claim that the member's agent does not have.
    pub is_waiting: bool,
    /// The ids by which `objectId` finds it, beside the one that it shows.
    pub earlier_ids: Vec<&'a str>,
}

impl<'a> Naive<'a> {
    fn seen_versions(&self, slot: [&str; 3]) -> Vec<&'a Line> {
        self.in_slot(slot).into_iter().filter(|it| !it.is(&["Delete"]) && self.sees(it)).collect()
    }

    fn as_claim(&self, entry: &'a Line) -> Value {
        let slot = self.slot(entry);
        let deleted = entry.is(&["Delete"]);
        let is_own = self.owns(slot);
        let is_withdrawn = !deleted && !self.is_live(entry);
        let mut object = entry.json["object"].clone();
        let mut audience = self.audience(entry);
        if deleted || is_withdrawn && !is_own {
            object = json!({ "id": object["id"], "type": object["type"], "cell": slot[1] });
        }
        if deleted && !is_own {
            let id = entry.object("id");
            let is_safe =
                id.starts_with("mangrove:obj:") || self.post(id).is_some_and(|it| self.sees(it));
            if !self.reader.is_human && !is_safe {
                object["id"] = "".into();
            }
            let older =
                self.seen_versions(slot).into_iter().filter(|it| it.order() < entry.order());
            let known: Vec<_> = older.flat_map(|version| self.audience(version)).collect();
            audience.retain(|address| known.contains(address));
        }
        let mut claim = json!({
            "cell": slot[1], "author": slot[2], "object": object, "published": entry.json["published"],
            "deleted": deleted, "evidence": self.marked_by(entry, "Like").len(), "audience": audience,
            "action": if deleted { "revoked" } else if entry.is(&["Update"]) { "updated" } else { "published" },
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
        if is_own && !deleted && self.is_rejected(entry) {
            claim["rejected"] = true.into();
        }
        claim
    }

    /// An entry of `held`, `pending` or `flagged`. An agent is shown the text of only the last.
    fn as_queued(&self, list: &str, version: &'a Line) -> Value {
        let object = match self.reader.is_human || list == "flagged" {
            true => version.json["object"].clone(),
            false => json!({ "id": "", "type": version.object("type"), "cell": "" }),
        };
        let author = version.actor();
        let shared_by = self.shared_by(version);
        let fields = match list {
            "held" if shared_by.is_empty() => json!({ "from": author }),
            "held" => json!({ "from": author, "sharedBy": shared_by }),
            "pending" if self.reader.is_human && self.has_open_flag(version) => {
                json!({ "author": author, "scope": self.scope(version), "flagged": true })
            }
            "pending" => json!({ "author": author, "scope": version.group() }),
            _ => json!({ "author": author, "flaggedBy": self.flagged_by(version) }),
        };
        let published = version.text("published");
        merged(
            json!({ "activityId": version.text("id"), "object": object, "published": published }),
            fields,
        )
    }

    /// The group that a version is addressed to or, failing that, the narrowest that it is shared
    /// to.
    fn scope(&self, version: &'a Line) -> Option<&'a str> {
        let shared_to = self.shares(version).into_iter().map(|share| share.to);
        version.group().or(shared_to.filter(|to| is_group(to)).min())
    }

    fn has_open_flag(&self, entry: &'a Line) -> bool {
        self.is_local(entry)
            && !self.flagged_by(entry).is_empty()
            && self.is_live(entry)
            && self.ways(entry).iter().any(|way| is_group(way.to))
    }

    /// The list that an entry is in for a reading, or for `history`.
    fn list_of(&self, reading: &str, entry: &'a Line) -> Option<&'static str> {
        let slot = self.slot(entry);
        let is = |other: Option<&Line>| other.is_some_and(|other| std::ptr::eq(other, entry));
        let is_or_withdrew = |version| is(Some(version)) || is(self.tombstone_after(version));
        match reading {
            "held" => self.is_held_for_agent(entry).then_some("held"),
            "received" => (!self.owns(slot) && is(self.claim(slot))).then_some("claims"),
            "published" => (self.owns(slot) && is(self.claim(slot))).then_some("claims"),
            "pending" => (self.is_pending(entry)
                || self.reader.is_human && self.has_open_flag(entry) && self.sees(entry))
            .then_some("pending"),
            "flagged" => (self.has_open_flag(entry) && self.sees_with(entry, Blocks::Ignored))
                .then_some("flagged"),
            _ => (self.owns(slot)
                || is(self.claim(slot))
                || self.seen_versions(slot).into_iter().any(is_or_withdrew))
            .then_some("versions"),
        }
    }

    fn listed(&self, list: &'static str, line: &'a Line) -> Listed<'a> {
        let is_claim = ["claims", "versions"].contains(&list);
        let mut entry = if is_claim { self.as_claim(line) } else { self.as_queued(list, line) };
        let slot = self.slot(line);
        if list == "claims" && self.is_live(line) {
            if self.owns(slot) && !self.stale(line).is_empty() {
                entry["stale"] = json!(self.stale(line));
            }
            if self.is_superseded(line) {
                entry["superseded"] = true.into();
            }
        }
        let is_waiting = list == "held" || list == "claims" && !self.is_let_in(line);
        let earlier =
            if line.is(&["Delete"]) { self.seen_versions(self.slot(line)) } else { vec![] };
        let earlier_ids =
            earlier.into_iter().filter(|it| !self.is_live(it)).map(|it| it.object("id"));
        Listed { list, entry, is_waiting, earlier_ids: earlier_ids.collect() }
    }

    /// The claim that has this object id, or that has replaced a version with it that the reader
    /// sees.
    pub fn claim_by_id(&self, id: &str) -> Option<Value> {
        let claims = self
            .entries()
            .filter(|it| self.claim(self.slot(it)).is_some_and(|claim| std::ptr::eq(claim, *it)));
        let mut claims: Vec<_> = claims.map(|it| (it, self.listed("claims", it).entry)).collect();
        claims.sort_by_key(|(line, _)| line.order());
        let replaces = |claim: &'a Line| {
            let seen = self.seen_versions(self.slot(claim));
            seen.iter().any(|it| it.object("id") == id && it.order() < claim.order())
        };
        let with_id = claims.iter().rfind(|(_, entry)| entry["object"]["id"] == id);
        with_id.or(claims.iter().rfind(|(line, _)| replaces(line))).map(|(_, entry)| entry.clone())
    }

    /// Newest first.
    pub fn reading(&self, reading: &str) -> Vec<Listed<'a>> {
        let mut entries: Vec<_> = self.entries().collect();
        entries.sort_by_key(|it| std::cmp::Reverse(it.order()));
        let parts = [Some(reading), (reading == "received").then_some("held")];
        let listed = |entry| {
            let lists = parts.into_iter().flatten().filter_map(move |it| self.list_of(it, entry));
            lists.map(move |list| self.listed(list, entry))
        };
        entries.into_iter().flat_map(listed).collect()
    }
}
