//! The rules of `.specs/rules.md`, written as plainly as they are stated: every question scans the
//! whole log. It shares no code with the service. This file has what the log says, whoever asks.

mod readings;
mod sight;

use std::collections::BTreeSet;

use serde_json::Value;

pub use readings::Listed;
use sight::Blocks;

use crate::support::Caller;

#[derive(Clone)]
pub struct Line {
    pub subscription: String,
    pub json: Value,
    /// Looked at in every scan, so kept at hand.
    verb: String,
    in_reply_to: String,
}

impl Line {
    pub fn new(subscription: &str, json: Value) -> Self {
        let [verb, in_reply_to] =
            ["type", "inReplyTo"].map(|name| json[name].as_str().unwrap_or_default().to_owned());
        Self { subscription: subscription.to_owned(), json, verb, in_reply_to }
    }

    pub fn text(&self, name: &str) -> &str {
        self.json[name].as_str().unwrap_or_default()
    }

    pub fn object(&self, name: &str) -> &str {
        self.json["object"][name].as_str().unwrap_or_default()
    }

    pub fn actor(&self) -> &str {
        self.text("actor")
    }

    pub fn is(&self, verbs: &[&str]) -> bool {
        verbs.contains(&&*self.verb)
    }

    pub fn to(&self) -> Vec<&str> {
        let lists = ["to", "cc"].map(|name| self.json[name].as_array().unwrap());
        lists.into_iter().flatten().map(|it| it.as_str().unwrap()).collect()
    }

    /// Whether `to` has that group, or either actor of that member.
    pub fn names(&self, address: &str) -> bool {
        self.to().into_iter().any(|to| party(to) == party(address))
    }

    /// Every stamp in these histories has the same form, so text order is time order.
    pub fn order(&self) -> (&str, &str) {
        (self.text("published"), self.text("id"))
    }

    pub fn group(&self) -> Option<&str> {
        self.to().into_iter().find(|address| is_group(address))
    }
}

/// An actor's account. A group is its own party.
pub fn party(address: &str) -> &str {
    let actor = address.strip_prefix("mangrove:actor:");
    actor.and_then(|rest| rest.split(':').next()).unwrap_or(address)
}

pub fn is_group(address: &str) -> bool {
    address.starts_with("mangrove:group:")
}

/// A human answers for their agent too.
pub fn answers_for(actor: &str, other: &str) -> bool {
    actor == other || actor.ends_with(":person") && party(actor) == party(other)
}

#[derive(Clone, Copy)]
pub struct Share<'a> {
    pub to: &'a str,
    pub by: &'a str,
}

/// One tenant's lines, in the order in which they were written, as one reader finds them.
#[derive(Clone, Copy)]
pub struct Naive<'a> {
    pub lines: &'a [Line],
    pub reader: &'a Caller,
    /// `MANGROVE_ADMISSION`.
    pub admission: &'a str,
}

impl<'a> Naive<'a> {
    pub fn all(&self, verbs: &'static [&str]) -> impl Iterator<Item = &'a Line> + use<'a> {
        self.lines.iter().filter(|line| line.is(verbs))
    }

    pub fn versions(&self) -> impl Iterator<Item = &'a Line> + use<'a> {
        self.all(&["Create", "Update"])
    }

    pub fn entries(&self) -> impl Iterator<Item = &'a Line> + use<'a> {
        self.all(&["Create", "Update", "Delete"])
    }

    pub fn post(&self, id: &str) -> Option<&'a Line> {
        self.versions().find(|post| post.object("id") == id || post.text("id") == id)
    }

    /// The lines that refer to a post by either id. A tombstone stands for the post that it names.
    pub fn about(&self, entry: &Line) -> Vec<&'a Line> {
        let post = if entry.is(&["Delete"]) { self.post(entry.object("id")) } else { Some(entry) };
        let Some(post) = post else { return Vec::new() };
        let ids = [post.text("id"), post.object("id")];
        self.lines.iter().filter(|line| ids.contains(&&*line.in_reply_to)).collect()
    }

    /// Subscription, cell and author.
    pub fn slot(&self, entry: &'a Line) -> [&'a str; 3] {
        let named = entry.is(&["Delete"]).then(|| self.post(entry.object("id"))).flatten();
        let home = named.filter(|post| party(post.actor()) == party(entry.actor()));
        let home = home.unwrap_or(entry);
        [&home.subscription, home.object("cell"), home.actor()]
    }

    /// Oldest first.
    pub fn in_slot(&self, slot: [&str; 3]) -> Vec<&'a Line> {
        let by_member = self.entries().filter(|it| party(it.actor()) == party(slot[2]));
        let mut entries: Vec<_> = by_member.filter(|it| self.slot(it) == slot).collect();
        entries.sort_by_key(|it| it.order());
        entries
    }

    pub fn tombstone_after(&self, version: &'a Line) -> Option<&'a Line> {
        let later = self.all(&["Delete"]).filter(|it| it.order() > version.order());
        later.filter(|it| self.slot(it) == self.slot(version)).min_by_key(|it| it.order())
    }

    pub fn is_live(&self, entry: &'a Line) -> bool {
        !entry.is(&["Delete"]) && self.tombstone_after(entry).is_none()
    }

    /// Those that stand.
    pub fn shares(&self, entry: &Line) -> Vec<Share<'a>> {
        let mut shares = Vec::new();
        for line in self.about(entry) {
            let is_to_target = |share: &Share| party(share.to) == party(line.text("target"));
            if line.is(&["Add", "Announce"]) {
                shares.extend(line.to().into_iter().map(|to| Share { to, by: line.actor() }));
            } else if line.is(&["Remove"]) {
                shares.retain(|share| !is_to_target(share));
            } else if line.text("undoType") == "Add" {
                shares.retain(|it| !(is_to_target(it) && answers_for(line.actor(), it.by)));
            }
        }
        shares
    }

    /// `to` and `cc` as written, then the other standing shares, sorted.
    pub fn audience(&self, entry: &'a Line) -> Vec<&'a str> {
        let shared: BTreeSet<_> = self.shares(entry).iter().map(|share| share.to).collect();
        let others = shared.into_iter().filter(|to| !entry.to().contains(to));
        entry.to().into_iter().chain(others).collect()
    }

    fn decision(&self, version: &Line) -> Option<&'a Line> {
        self.about(version).into_iter().rfind(|it| is_decision(it))
    }

    fn is_accepted(&self, version: &Line) -> bool {
        self.decision(version).is_some_and(|it| it.is(&["Accept"]))
    }

    pub fn is_rejected(&self, version: &Line) -> bool {
        self.decision(version).is_some_and(|it| it.is(&["Reject"]))
    }

    fn marked_by(&self, entry: &Line, verb: &str) -> BTreeSet<&'a str> {
        standing(self.about(entry), verb, "actor")
    }

    /// A decision settles the flags before it.
    fn flagged_by(&self, version: &Line) -> BTreeSet<&'a str> {
        let about = self.about(version);
        standing(about.rsplit(|it| is_decision(it)).next().unwrap().to_vec(), "Flag", "actor")
    }
}

fn is_decision(line: &Line) -> bool {
    line.is(&["Accept", "Reject"]) && !line.text("target").is_empty()
}

/// That field of each line of a verb, without those that were undone.
fn standing<'a>(lines: Vec<&'a Line>, verb: &str, field: &str) -> BTreeSet<&'a str> {
    let mut standing = BTreeSet::new();
    for line in lines {
        if line.is(&[verb]) {
            standing.insert(line.text(field));
        } else if line.text("undoType") == verb {
            standing.remove(line.text(field));
        }
    }
    standing
}
