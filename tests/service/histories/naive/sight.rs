//! What reaches the reader, and by which ways.

use std::collections::{BTreeMap, BTreeSet};

use super::{Line, Naive, Share, answers_for, is_decision, is_group, party, standing};

/// From the worst to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    Unseen,
    Held,
    Visible,
    Own,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Blocks {
    Heeded,
    /// As in `flagged`.
    Ignored,
}

impl<'a> Naive<'a> {
    pub fn is_mine(&self, actor: &str) -> bool {
        party(actor) == self.reader.account
    }

    pub fn is_local(&self, line: &Line) -> bool {
        line.subscription == self.reader.subscription
    }

    pub fn owns(&self, [subscription, _, author]: [&str; 3]) -> bool {
        subscription == self.reader.subscription && self.is_mine(author)
    }

    /// The reader's human wrote it, in this subscription.
    fn is_by_my_human(&self, line: &Line) -> bool {
        self.is_local(line) && self.is_mine(line.actor()) && line.actor().ends_with(":person")
    }

    pub fn related(&self, verb: &str) -> BTreeSet<&'a str> {
        let lines = self.all(&["Follow", "Block", "Undo"]).filter(|it| self.is_by_my_human(it));
        standing(lines.collect(), verb, "target")
    }

    pub fn blocks(&self, actor: &str) -> bool {
        self.related("Block").iter().any(|blocked| answers_for(blocked, actor))
    }

    /// Every way by which a version goes to anybody. Its own `to` counts as the author's share.
    pub fn ways(&self, version: &'a Line) -> Vec<Share<'a>> {
        let addressed = version.to().into_iter().map(|to| Share { to, by: version.actor() });
        let addressed = addressed.filter(|it| !is_group(it.to) || self.is_accepted(version));
        let shared = self.shares(version).into_iter();
        addressed
            .chain(shared.filter(|it| !is_group(it.to) || !self.is_rejected(version)))
            .collect()
    }

    fn ways_to_me(&self, version: &'a Line) -> Vec<Share<'a>> {
        let is_local = self.is_local(version);
        let is_named = is_local && version.names(&self.reader.id);
        let leads_here = |way: &Share| match is_group(way.to) {
            true => !is_named && (is_local || way.to.contains(":tenant:")),
            false => is_local && self.is_mine(way.to),
        };
        self.ways(version).into_iter().filter(leads_here).collect()
    }

    pub fn was_sent_to_me(&self, version: &'a Line) -> bool {
        self.ways_to_me(version).iter().any(|way| !is_group(way.to))
    }

    /// The human's admissions or dismissals of a version.
    fn answers(&self, version: &Line, verb: &str) -> Vec<&'a Line> {
        let is_answer = |it: &&Line| it.is(&[verb]) && !is_decision(it) && self.is_by_my_human(it);
        self.about(version).into_iter().filter(is_answer).collect()
    }

    /// The log as it was when a line had just been written.
    fn until(&self, line: &Line) -> Self {
        let at = self.lines.iter().position(|it| std::ptr::eq(it, line)).unwrap();
        Self { lines: &self.lines[..=at], ..*self }
    }

    /// A dismissal turns away the members who were sending the version at the time.
    fn is_dismissed(&self, version: &'a Line, sender: &str) -> bool {
        let was_sending = |way: &Share| !is_group(way.to) && party(way.by) == party(sender);
        self.answers(version, "Accept").is_empty()
            && self
                .answers(version, "Reject")
                .iter()
                .any(|it| self.until(it).ways_to_me(version).iter().any(was_sending))
    }

    fn has_receipt(&self, version: &Line) -> bool {
        let mine = self.about(version).into_iter().filter(|it| self.is_by_my_human(it));
        !standing(mine.collect(), "Read", "actor").is_empty()
    }

    fn sight_by(&self, version: &'a Line, way: Share) -> Sight {
        let is_followed = || way.by == version.actor() && self.related("Follow").contains(way.by);
        match (self.answers(version, "Accept").first(), self.admission) {
            _ if is_group(way.to) => Sight::Visible,
            _ if self.is_dismissed(version, way.by) => Sight::Unseen,
            (Some(_), _) | (_, "off") => Sight::Visible,
            (_, "receipt") if self.reader.is_human || self.has_receipt(version) => Sight::Visible,
            _ if is_followed() => Sight::Visible,
            _ => Sight::Held,
        }
    }

    pub fn sight(&self, version: &'a Line, blocks: Blocks) -> Sight {
        if self.owns(self.slot(version)) {
            return Sight::Own;
        }
        let is_open = |way: &Share| {
            blocks == Blocks::Ignored || !self.blocks(version.actor()) && !self.blocks(way.by)
        };
        let ways = self.ways_to_me(version).into_iter().filter(is_open);
        ways.map(|way| self.sight_by(version, way)).max().unwrap_or(Sight::Unseen)
    }

    pub fn sees_with(&self, version: &'a Line, blocks: Blocks) -> bool {
        self.sight(version, blocks)
            >= if self.reader.is_human { Sight::Held } else { Sight::Visible }
    }

    pub fn sees(&self, version: &'a Line) -> bool {
        self.sees_with(version, Blocks::Heeded)
    }

    pub fn is_held(&self, entry: &'a Line) -> bool {
        self.is_live(entry) && self.sight(entry, Blocks::Heeded) == Sight::Held
    }

    pub fn is_held_for_agent(&self, entry: &Line) -> bool {
        Naive { reader: &self.reader.agent(), ..*self }.is_held(entry)
    }

    /// Whether the member's agent has this entry as a claim.
    pub fn is_let_in(&self, entry: &Line) -> bool {
        let agent = Naive { reader: &self.reader.agent(), ..*self };
        agent.claim(agent.slot(entry)).is_some_and(|claim| std::ptr::eq(claim, entry))
    }

    /// Whether a version goes to an address, or to a group that covers it.
    fn covers(&self, version: &'a Line, to: &str) -> bool {
        self.ways(version).iter().any(|way| {
            party(way.to) == party(to)
                || way.to.contains(":tenant:")
                || way.to.contains(":subscription:") && !to.contains(":tenant:")
        })
    }

    /// The live versions that one of the author's actors has on an entry's cell, oldest first.
    fn live_versions_by(&self, kind: &str, entry: &'a Line) -> Vec<&'a Line> {
        let [subscription, cell, author] = self.slot(entry);
        let author = format!("mangrove:actor:{}:{kind}", party(author));
        let entries = self.in_slot([subscription, cell, &author]);
        entries.into_iter().filter(|it| self.is_live(it)).collect()
    }

    /// Its author has a later version on that cell, or their human has.
    pub fn is_superseded(&self, version: &'a Line) -> bool {
        let by_human = self.live_versions_by("person", version);
        let mut others = self.in_slot(self.slot(version)).into_iter().chain(by_human);
        others.any(|it| it.order() > version.order())
    }

    /// Whom an earlier live version by the author or their agent reaches, and neither the slot's
    /// newest does, nor a still later one by the actor who wrote the earlier.
    pub fn stale(&self, newest: &'a Line) -> BTreeSet<&'a str> {
        let mut versions = self.live_versions_by("service", newest);
        if newest.actor().ends_with(":person") {
            versions.extend(self.live_versions_by("person", newest));
        }
        versions.sort_by_key(|it| it.order());
        let (earlier, later) =
            versions.split_at(versions.partition_point(|it| it.order() < newest.order()));
        let mut left = BTreeMap::new();
        for version in earlier {
            let updates = || later.iter().copied().filter(|it| it.actor() == version.actor());
            let is_covered = |to: &str| {
                self.is_mine(to) || updates().chain([newest]).any(|it| self.covers(it, to))
            };
            let addresses: BTreeSet<_> = self.ways(version).iter().map(|way| way.to).collect();
            left.extend(
                addresses.into_iter().rev().filter(|to| !is_covered(to)).map(|to| (party(to), to)),
            );
        }
        left.into_values().collect()
    }

    pub fn shared_by(&self, version: &'a Line) -> BTreeSet<&'a str> {
        let to_me = self.shares(version).into_iter().filter(|share| self.is_mine(share.to));
        to_me.map(|share| share.by).filter(|by| self.is_open(version, by)).collect()
    }

    pub fn is_open(&self, version: &'a Line, sender: &str) -> bool {
        !self.blocks(sender) && !self.is_dismissed(version, sender)
    }

    /// Whether it has had a share to the reader from somebody whom they blocked neither at the end
    /// of that share nor at the revoke.
    fn had_open_share(&self, version: &'a Line, revoke: &Line) -> bool {
        let is_last = |line: &&Line| std::ptr::eq(*line, self.lines.last().unwrap());
        let mut ends =
            self.lines.iter().filter(|line| line.is(&["Remove", "Undo"]) || is_last(line));
        ends.any(|line| {
            let after = self.until(line);
            let before = Naive { lines: &after.lines[..after.lines.len() - 1], ..after };
            let stands = |it: &Share| {
                after.shares(version).iter().any(|other| (other.to, other.by) == (it.to, it.by))
            };
            before.shares(version).iter().any(|it| {
                self.is_mine(it.to)
                    && (is_last(&line) || !stands(it))
                    && !after.blocks(it.by)
                    && !self.until(revoke).blocks(it.by)
            })
        })
    }

    pub fn is_pending(&self, version: &'a Line) -> bool {
        self.is_local(version)
            && version.group().is_some()
            && self.decision(version).is_none()
            && self.is_live(version)
            && !self.blocks(version.actor())
    }

    /// The one entry that stands for a slot.
    pub fn claim(&self, slot: [&'a str; 3]) -> Option<&'a Line> {
        let mut entries = self.in_slot(slot);
        if self.owns(slot) {
            return entries.pop();
        }
        let counts = |it: &&&'a Line| !it.is(&["Delete"]) && self.sees(it) && !self.is_held(it);
        if let Some(version) = entries.iter().rfind(counts) {
            return self.tombstone_after(version).or(Some(version));
        }
        let told = entries.iter().position(|it| it.is(&["Delete"]) && it.names(&self.reader.id))?;
        let earlier = || entries[..told].iter().filter(|it| !it.is(&["Delete"]));
        let was_dismissed = |it: &&Line| {
            !self.answers(it, "Reject").is_empty() && self.answers(it, "Accept").is_empty()
        };
        let was_shared = |it: &&Line| {
            self.about(it).iter().any(|it| it.is(&["Add", "Announce"]) && it.names(&self.reader.id))
        };
        let is_told = self.reader.is_human
            && slot[0] == self.reader.subscription
            && !self.blocks(slot[2])
            && !earlier().any(was_dismissed)
            && (!earlier().any(was_shared)
                || earlier().any(|it| self.had_open_share(it, entries[told])));
        is_told.then_some(entries[told])
    }
}
