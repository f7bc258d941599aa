//! Random writes, each with the answer that the rules give it. Every text holds a marker.

use fastrand::Rng;
use serde_json::{Value, json};

use super::naive::{Line, Naive, answers_for, is_group, party};
use crate::support::{Caller, World, merged};

pub const CELLS: [&str; 3] = ["«cell0»", "«cell1»", "«cell2»"];
pub const WORDS: [&str; 6] = ["lime", "north", "field", "gypsum", "flooding", "gate"];

pub fn pick<T: Clone>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())].clone()
}

pub fn actor(random: &mut Rng) -> String {
    let account = pick(random, &["alice", "bob", "carol"]);
    format!("mangrove:actor:{account}:{}", pick(random, &["person", "service"]))
}

fn address(random: &mut Rng, caller: &Caller) -> String {
    match random.u8(..6) {
        0 => format!("mangrove:group:tenant:{}", caller.tenant),
        1 | 2 => format!("mangrove:group:subscription:{}", caller.subscription),
        _ => actor(random),
    }
}

pub struct Write {
    pub route: &'static str,
    pub fields: Value,
    pub status: u16,
    /// The verb that it must log, where the rules choose one.
    pub verb: Option<&'static str>,
}

impl Write {
    fn new(route: &'static str, fields: Value) -> Self {
        Self { route, fields, status: 200, verb: None }
    }

    /// The first refusal counts, so a 403 is to be given before a 400.
    fn refused_if(self, is_refused: bool, status: u16) -> Self {
        if is_refused && self.status == 200 { Self { status, ..self } } else { self }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Licence {
    Governor,
    None,
}

/// Makes up one write by the reader of `naive`.
pub struct Writer<'a> {
    pub random: Rng,
    pub naive: Naive<'a>,
    pub licence: Licence,
    pub step: usize,
}

impl<'a> Writer<'a> {
    pub fn any(&mut self, w: &World) -> Write {
        let posts = self.naive.versions().collect();
        let about_a_post = (self.random.u8(..4) > 0).then(|| self.about_one_of(posts)).flatten();
        about_a_post.unwrap_or_else(|| {
            let write = self.publish(w);
            self.with_licence(write)
        })
    }

    pub fn about_one_of(&mut self, posts: Vec<&'a Line>) -> Option<Write> {
        let naive = self.naive;
        let post = self.mostly(&posts, |it| naive.sees(it) && naive.is_live(it))?;
        let write = match self.random.u8(..22) {
            0..=3 => self.share(post),
            4 => self.announce(post),
            5..=8 => self.unshare(&posts)?,
            9..=12 => self.react(post),
            13..=14 => self.admit(&posts)?,
            15 => self.dismiss(&posts)?,
            16..=17 => self.decide(post),
            18..=19 => self.revoke(&posts)?,
            _ => self.relate(),
        };
        Some(self.with_licence(write))
    }

    /// Most writes should succeed, so most choose a post that is fit for them.
    fn mostly(
        &mut self,
        posts: &[&'a Line],
        is_fit: impl Fn(&'a Line) -> bool,
    ) -> Option<&'a Line> {
        let fit: Vec<_> = posts.iter().filter(|post| is_fit(post)).collect();
        let fit = self.random.choice(fit).filter(|_| self.random.u8(..6) > 0);
        fit.or_else(|| self.random.choice(posts)).copied()
    }

    fn with_licence(&self, write: Write) -> Write {
        let has = self.licence == Licence::Governor;
        let licences = json!({ "groupsLicensed": has, "tenantLicensed": has, "governs": has });
        Write { fields: merged(licences, write.fields), ..write }
    }

    fn addresses(&mut self, count: std::ops::Range<usize>) -> Vec<String> {
        (0..self.random.usize(count))
            .map(|_| address(&mut self.random, self.naive.reader))
            .collect()
    }

    fn is_gated(&self, to: &[String]) -> bool {
        self.licence == Licence::None && to.iter().any(|it| is_group(it))
    }

    fn is_agent(&self) -> bool {
        !self.naive.reader.is_human
    }

    fn publish(&mut self, w: &World) -> Write {
        let to = self.addresses(0..4);
        let random = &mut self.random;
        let cell = pick(random, &CELLS);
        let marker = format!("«text{}»", self.step);
        let words: Vec<_> = (0..random.usize(..6)).map(|_| pick(random, &WORDS)).collect();
        let text = format!("{marker} {}", words.join(" "));
        let mut object = match random.u8(..4) {
            0 => {
                json!({ "type": "MemoryFile", "cell": cell, "blob": w.upload(&marker), "fileName": text })
            }
            _ => {
                json!({ "type": "MemoryNote", "cell": cell, "content": text, "mediaType": marker })
            }
        };
        if random.u8(..4) == 0 {
            object["id"] = format!("«id{}»", self.step).into();
        }
        Write::new("publish", json!({ "object": object, "to": to }))
            .refused_if(self.is_gated(&to), 403)
    }

    fn is_shareable(&self, post: &'a Line) -> bool {
        self.naive.is_local(post) && self.naive.sees(post) && self.naive.is_live(post)
    }

    /// By any person's Remove, or by an Undo of the agent's own human.
    fn is_vetoed(&self, post: &Line, target: &str) -> bool {
        let mut lines = self.naive.about(post);
        lines.retain(|it| it.names(target) && it.actor().ends_with(":person"));
        let anybodys = lines.iter().rfind(|it| it.is(&["Add", "Announce", "Remove"]));
        let own =
            |it: &&&Line| self.naive.is_mine(it.actor()) && it.is(&["Add", "Announce", "Undo"]);
        anybodys.into_iter().chain(lines.iter().rfind(own)).any(|it| it.is(&["Remove", "Undo"]))
    }

    fn may_add(&self, post: &'a Line, to: &[String]) -> bool {
        let is_barred = |target: &String| {
            self.naive.is_mine(target) && !self.naive.is_mine(post.actor())
                || is_group(target) && self.naive.is_rejected(post)
                || self.is_agent() && self.is_vetoed(post, target)
        };
        !self.is_gated(to) && self.is_shareable(post) && !to.iter().any(is_barred)
    }

    /// Often to where the post has been shared before, so that sharers overlap.
    fn share(&mut self, post: &'a Line) -> Write {
        let earlier: Vec<_> = self.naive.about(post).into_iter().flat_map(Line::to).collect();
        let earlier = self.random.choice(earlier).filter(|_| self.naive.is_local(post));
        let to = match earlier.filter(|_| self.random.bool()) {
            Some(target) => vec![target.to_owned()],
            None => self.addresses(1..2),
        };
        Write::new("share", json!({ "objectId": post.object("id"), "target": to[0] }))
            .refused_if(!self.may_add(post, &to), 403)
    }

    fn announce(&mut self, post: &'a Line) -> Write {
        let to = self.addresses(0..4);
        Write::new("announce", json!({ "objectId": post.object("id"), "to": to }))
            .refused_if(!self.may_add(post, &to), 403)
            .refused_if(to.is_empty(), 400)
    }

    fn unshare(&mut self, posts: &[&'a Line]) -> Option<Write> {
        let naive = self.naive;
        let me = &self.naive.reader.id;
        let has_my_share = |post| naive.shares(post).iter().any(|it| naive.is_mine(it.by));
        let post = self.mostly(posts, |it| naive.is_live(it) && has_my_share(it))?;
        let shares = naive.shares(post);
        let target = match self.random.choice(&shares).filter(|_| self.random.u8(..6) > 0) {
            Some(share) if self.random.bool() => share.to.replace(":service", ":person"),
            Some(share) => share.to.to_owned(),
            None => self.addresses(1..2).remove(0),
        };
        let to_target = shares.iter().filter(|share| party(share.to) == party(&target));
        let (mine, others): (Vec<_>, Vec<_>) =
            to_target.map(|it| it.by).partition(|by| answers_for(me, by));
        let is_licensed = self.licence == Licence::Governor && is_group(&target);
        let ends_all = !self.is_agent() && (naive.is_mine(post.actor()) || is_licensed);
        let is_live_here = self.naive.is_local(post) && self.naive.tombstone_after(post).is_none();
        let is_open = self.is_shareable(post) || is_live_here && !mine.is_empty();
        let fields = json!({ "objectId": post.object("id"), "target": target, "undo": true });
        let own_words =
            naive.about(post).into_iter().filter(|it| it.actor() == me && it.names(&target));
        let last_word = own_words.rev().find(|it| it.is(&["Add", "Announce", "Remove", "Undo"]));
        let ends_none = mine.is_empty() && (others.is_empty() || !ends_all);
        if naive.is_local(post)
            && ends_none
            && last_word.is_some_and(|it| it.is(&["Remove", "Undo"]))
        {
            return Some(Write::new("share", fields));
        }
        let write = Write::new("share", fields)
            .refused_if(!is_open || !ends_all && mine.is_empty(), 403)
            .refused_if(post.names(&target), 400);
        Some(Write {
            verb: Some(if ends_all || others.is_empty() { "Remove" } else { "Undo" }),
            ..write
        })
    }

    fn react(&mut self, post: &'a Line) -> Write {
        let naive = self.naive;
        let random = &mut self.random;
        let tombstone = naive.claim(naive.slot(post)).filter(|claim| claim.is(&["Delete"]));
        let is_told = tombstone.is_some_and(|it| it.object("id") == post.object("id"));
        let reference = pick(random, &[post.text("id"), post.object("id")]);
        let kind = pick(random, &["read", "read", "like", "flag", "flag"]);
        let undo = random.u8(..4) == 0;
        Write::new("react", json!({ "kind": kind, "ref": reference, "undo": undo }))
            .refused_if(!(undo || is_told || naive.sees(post)), 403)
    }

    fn admit(&mut self, posts: &[&'a Line]) -> Option<Write> {
        let naive = self.naive;
        let post = self.mostly(posts, |it| naive.was_sent_to_me(it))?;
        let write = Write::new("admit", json!({ "activityId": post.text("id") }));
        Some(write.refused_if(self.is_agent(), 403).refused_if(!naive.was_sent_to_me(post), 400))
    }

    fn dismiss(&mut self, posts: &[&'a Line]) -> Option<Write> {
        let agent = self.naive.reader.agent();
        let naive = Naive { reader: &agent, ..self.naive };
        let post = self.mostly(posts, |it| naive.is_held(it))?;
        let (fields, has_any) = if self.random.bool() {
            (json!({ "activityId": post.text("id") }), naive.is_held(post))
        } else {
            let from = self.random.choice(naive.shared_by(post)).unwrap_or(post.actor());
            let is_addressed = |it: &Line| {
                it.to().iter().any(|to| naive.is_mine(to)) && naive.is_open(it, it.actor())
            };
            let is_from = |it: &Line| {
                it.actor() == from
                    || !is_addressed(it) && naive.shared_by(it).into_iter().eq([from])
            };
            (json!({ "from": from }), naive.versions().any(|it| naive.is_held(it) && is_from(it)))
        };
        let write = Write { verb: Some("Reject"), ..Write::new("dismiss", fields) };
        Some(write.refused_if(self.is_agent(), 403).refused_if(!has_any, 400))
    }

    fn decide(&mut self, post: &'a Line) -> Write {
        let naive = self.naive;
        let random = &mut self.random;
        let accept = random.bool();
        let has_tenant_licence = random.bool();
        let shares = naive.shares(post);
        let is_rejected = naive.is_rejected(post);
        let is_anothers_to_tenant = |to: &str, by| to.contains(":tenant:") && !naive.is_mine(by);
        let widens = post.to().iter().any(|to| is_anothers_to_tenant(to, post.actor()))
            || is_rejected && shares.iter().any(|it| is_anothers_to_tenant(it.to, it.by));
        let is_a_groups = is_rejected || naive.audience(post).into_iter().any(is_group);
        let id = pick(random, &[post.text("id"), post.object("id")]);
        let fields =
            json!({ "activityId": id, "accept": accept, "tenantLicensed": has_tenant_licence });
        Write::new("decide", fields)
            .refused_if(
                self.licence == Licence::None || accept && widens && !has_tenant_licence,
                403,
            )
            .refused_if(!naive.is_local(post) || !is_a_groups, 400)
    }

    fn revoke(&mut self, posts: &[&'a Line]) -> Option<Write> {
        let naive = self.naive;
        let caller = self.naive.reader;
        let post = self.mostly(posts, |it| naive.is_mine(it.actor()))?;
        let cell = post.object("cell");
        let revoke = |id: &str| Write::new("revoke", json!({ "objectId": id, "cell": cell }));
        if !naive.is_mine(post.actor()) || self.random.u8(..4) > 0 {
            let may = caller.is_human && naive.is_mine(post.actor());
            return Some(revoke(post.object("id")).refused_if(!may, 403));
        }
        let is_live = |author: &str| {
            naive
                .in_slot([&caller.subscription, cell, author])
                .pop()
                .is_some_and(|it| naive.is_live(it))
        };
        let write = revoke(&format!("«typed{}»", self.step)).refused_if(self.is_agent(), 403);
        Some(write.refused_if(!is_live(&caller.id) && is_live(&caller.agent().id), 400))
    }

    fn relate(&mut self) -> Write {
        let naive = self.naive;
        let random = &mut self.random;
        let (route, verb) = pick(random, &[("follow", "Follow"), ("block", "Block")]);
        let standing = random.choice(naive.related(verb));
        let target = actor(random);
        Write::new(
            route,
            json!({ "target": standing.unwrap_or(&target), "undo": standing.is_some() }),
        )
        .refused_if(self.is_agent(), 403)
        .refused_if(standing.is_none() && naive.is_mine(&target), 400)
    }
}

/// A line that only the Go service would write: an undecided or copied-in post, at an old
/// instant, or a revoke with a typed id or the wrong cell.
pub fn legacy_line(random: &mut Rng, naive: &Naive, number: usize) -> Option<Value> {
    let posts: Vec<_> = naive.versions().filter(|it| naive.is_local(it)).collect();
    let post = random.choice(&posts)?;
    let other = random.choice(&posts)?;
    let marker = format!("«old{number}»");
    let to = [address(random, naive.reader)];
    let line = json!({
        "id": format!("mangrove:act:{:x}", random.u64(..)), "actor": post.actor(), "to": to, "cc": [],
        "published": post.order().max(other.order()).0,
    });
    let object = |id: &str, cell: &str| json!({ "id": id, "type": "MemoryNote", "cell": cell });
    let fields = match random.u8(..4) {
        0 => json!({ "type": "Delete", "object": object(post.object("id"), &marker) }),
        1 => json!({ "type": "Delete", "object": object(&marker, post.object("cell")) }),
        _ => {
            let object = merged(object(&marker, post.object("cell")), json!({ "content": marker }));
            json!({ "type": "Update", "cc": [address(random, naive.reader)], "object": object })
        }
    };
    Some(merged(line, fields))
}
