//! `inspect`: what happened to a post, and who can see it now. It shows no content, cell or file
//! name, and only reads, so it is safe beside a running service.

use std::{collections::BTreeSet, fmt, io};

use serde::Serialize;

use super::{
    Task,
    sides::{Folded, Log},
};
use crate::{
    activity::{Action, ActivityId, Decision, Event, EventKind, Reaction, Stance, TextHash},
    error::bail,
    identity::{Address, Caller, Id, Kind, Member},
    random,
    reduce::{Admission, EntryNo, Facts, Position, ShardNo},
    store::layout::tenant_of,
    text::printable,
    visibility::{Purpose, Queue, Reader, Sight, decide},
};

/// An object id is unique only within its tenant, so several posts may have it.
#[derive(Serialize)]
pub struct Inspection {
    posts: Vec<PostReport>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct PostReport {
    tenant: String,
    subscription: String,
    object_id: String,
    activity_id: String,
    author: String,
    /// `live`, `superseded`, `revoked` or `erased`.
    state: &'static str,
    /// The post's history, oldest first, including the claim's other versions.
    events: Vec<EventReport>,
    readers: Vec<ReaderReport>,
    /// The groups that can see the post. The service cannot list members who have never written.
    groups: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EventReport {
    at: String,
    actor: String,
    what: &'static str,
    to: Vec<String>,
    activity_id: String,
    /// Where the line is stored, as `path:number`.
    line: String,
}

#[derive(Serialize)]
struct ReaderReport {
    subscription: String,
    actor: String,
    /// `None` if the actor's group can see the post, but they block it or have yet to admit it.
    access: Option<Access>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
enum Access {
    Own,
    Visible,
    /// The human can read the post, and has not let it through to their agent.
    Held,
    /// The human can read the post only in `pending`.
    Pending,
    /// The actor can read the post only in `flagged`, and only if they govern.
    Flagged,
}

impl Task<'_> {
    /// `id` is a post's object or activity id, or the id of any activity that refers to the post.
    pub fn inspect(&self, id: &str, admission: Admission) -> io::Result<Inspection> {
        let mut sides = self.sides(None)?;
        let mut posts = Vec::new();
        for tenant in &sides.tenants()? {
            tenant.in_store.require_decided()?;
            let logs = sides.read_all(tenant)?;
            let mut subject = None;
            let folded = sides.fold(&logs, admission, |_, _, activity| {
                if activity.id() == id {
                    subject = Some(activity.subject().to_owned());
                }
            })?;
            let mut matches = folded.facts.posts_known_as(id);
            if matches.is_empty() {
                matches.extend(subject.iter().flat_map(|id| folded.facts.posts_known_as(id)));
            }
            for post in matches {
                posts.push(describe(&logs, &folded, post)?);
            }
        }
        if posts.is_empty() {
            bail!("no post has that object or activity id");
        }
        Ok(Inspection { posts })
    }
}

fn describe(logs: &[Log], folded: &Folded, no: EntryNo) -> io::Result<PostReport> {
    let facts = &folded.facts;
    let entry = facts.entry(no);
    let (log, line) = folded.places(no);
    let log = &logs[log];
    let mut post = PostReport {
        tenant: tenant_of(&log.path).to_owned(),
        subscription: log.subscription().to_owned(),
        object_id: log.reader().activity(&log.lines[line])?.subject().to_owned(),
        activity_id: entry.id.to_string(),
        author: facts.names().text(facts.home(no).author).to_string(),
        state: match (facts.is_withdrawn(no), facts.newest(entry.slot) == no) {
            _ if facts.is_erased(no) => "erased",
            (true, _) => "revoked",
            (false, true) => "live",
            (false, false) => "superseded",
        },
        ..PostReport::default()
    };
    let members = add_events(&mut post, logs, folded, no)?;
    add_readers(&mut post, facts, no, members).map(|()| post)
}

/// Adds the post's history. Returns the subscription and account of each member who has written
/// anything, or was sent the post.
fn add_events<'a>(
    post: &mut PostReport,
    logs: &'a [Log],
    Folded { facts, shards }: &Folded,
    no: EntryNo,
) -> io::Result<BTreeSet<(&'a str, String)>> {
    let claim = facts.entries(facts.entry(no).slot, None).map(|it| facts.entry(it));
    let claim: BTreeSet<_> = claim.map(|it| (it.span.shard, it.span.offset)).collect();
    let mut members = BTreeSet::new();
    for (log, &shard) in logs.iter().zip(shards) {
        let mut reader = log.reader();
        for (place, line) in (0..).zip(&log.lines).filter(|it| it.1.is_sound()) {
            let event = Event::from(reader.activity(line)?);
            let is_in_claim = claim.contains(&(shard, place));
            let told = match &event.kind {
                EventKind::Wrote { .. } if !is_in_claim => None,
                _ => describe_event(facts, no, shard, &event),
            };
            let addressed = told.iter().flat_map(|(_, to)| to);
            for address in addressed.chain([&event.actor]) {
                if let Some(Address::Actor(account, _)) = Address::parse(address) {
                    members.insert((log.subscription(), account.to_owned()));
                }
            }
            post.events.extend(told.map(|(what, to)| {
                let at = event.stamp.to_string();
                let activity_id = event.id.to_string();
                let line = format!("{}:{}", log.path, line.number);
                EventReport { at, actor: event.actor, what, to, activity_id, line }
            }));
        }
    }
    post.events.sort_by(|a, b| a.at.cmp(&b.at));
    Ok(members)
}

/// Describes what an event did to post `no`, and to whom. `None` if it concerns another post.
fn describe_event(
    facts: &Facts,
    no: EntryNo,
    shard: ShardNo,
    event: &Event,
) -> Option<(&'static str, Vec<String>)> {
    let entry = facts.entry(no);
    let Position { stamp, id } = &entry.position();
    let is_local = shard == entry.span.shard;
    let is_its_object = |object: &TextHash| is_local && *object == entry.object_id;
    let is_it = |post: &ActivityId| is_local && post == id;
    let (what, to) = match &event.kind {
        EventKind::Wrote { action: Action::Revoked, to, .. } if event.stamp >= *stamp => {
            ("revoked", &to[..])
        }
        EventKind::Wrote { action: Action::Revoked, .. } => return None,
        EventKind::Wrote { to, .. } if event.id == *id => ("wrote", &to[..]),
        EventKind::Wrote { to, .. } => ("wrote another version", &to[..]),
        EventKind::Shared { object, to } if is_its_object(object) => ("shared", &to[..]),
        EventKind::EndedShares { object, target } if is_its_object(object) => {
            ("ended every share", std::slice::from_ref(target))
        }
        EventKind::TookShareBack { object, target } if is_its_object(object) => {
            ("took back their share", std::slice::from_ref(target))
        }
        EventKind::Admitted { post } if is_it(post) => ("admitted", &[][..]),
        EventKind::Dismissed { post } if is_it(post) => ("dismissed", &[][..]),
        EventKind::Decided { post, decision } if is_it(post) => {
            (if *decision == Decision::Accept { "accepted" } else { "rejected" }, &[][..])
        }
        EventKind::Reacted { reaction, post, stance }
            if post.object == entry.object_id || post.activity.as_ref() == Some(id) =>
        {
            // Skip a reaction that the fold ignored because the post's id was unknown at the time.
            facts.last_reaction(no, *reaction, facts.names().find(&event.actor))?;
            let words = match reaction {
                Reaction::Read => ["read", "undid their read"],
                Reaction::Like => ["liked", "undid their like"],
                Reaction::Flag => ["flagged", "undid their flag"],
            };
            (words[usize::from(*stance == Stance::Undone)], &[][..])
        }
        _ => return None,
    };
    Some((what, to.to_vec()))
}

/// Adds the members who can see the post. A made-up member shows whether a whole group can.
fn add_readers(
    post: &mut PostReport,
    facts: &Facts,
    no: EntryNo,
    members: BTreeSet<(&str, String)>,
) -> io::Result<()> {
    let tenant = Id::parse(&post.tenant);
    let stranger = random::name()?;
    let access = |subscription: &str, account: &str, kind| {
        let subscription = Id::parse(subscription)?;
        let account = Id::parse(account)?;
        let caller =
            Caller { member: Member { tenant: tenant.clone()?, subscription, account }, kind };
        let reader = Reader::new(facts, &caller);
        let with_text =
            |purpose| decide(reader, purpose, no).filter(|it| it.whole_line().is_some());
        with_text(Purpose::Inspecting)?;
        Some(match with_text(Purpose::Reading).map(|it| it.sight()) {
            Some(Sight::Own) => Access::Own,
            Some(Sight::Visible) => Access::Visible,
            Some(Sight::Held) => Access::Held,
            None if with_text(Purpose::Governing(Queue::Pending)).is_some() => Access::Pending,
            None => Access::Flagged,
        })
    };
    let reaches_all_of =
        |subscription: &str| access(subscription, &stranger, Kind::Person).is_some();
    let groups = [
        reaches_all_of(&post.subscription).then_some(Address::Subscription(&post.subscription)),
        reaches_all_of(&stranger).then_some(Address::Tenant(&post.tenant)),
    ];
    post.groups = groups.into_iter().flatten().map(Address::text).collect();
    for (subscription, account) in members {
        for kind in [Kind::Person, Kind::Agent] {
            let access = access(subscription, &account, kind);
            if access.is_some() || reaches_all_of(subscription) {
                let actor = Address::Actor(&account, kind).text();
                let subscription = subscription.to_owned();
                post.readers.push(ReaderReport { subscription, actor, access });
            }
        }
    }
    Ok(())
}

impl fmt::Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut say = |line: String| writeln!(f, "{}", printable(&line));
        for post in &self.posts {
            let PostReport { tenant, subscription, object_id, activity_id, author, state, .. } =
                post;
            say(format!("{object_id:?}, which is {activity_id}, is {state}"))?;
            say(format!("by {author}, in subscription {subscription} of tenant {tenant}"))?;
            say("what happened:".into())?;
            for EventReport { at, actor, what, to, activity_id, line } in &post.events {
                let to =
                    if to.is_empty() { String::new() } else { format!(" to {}", to.join(", ")) };
                say(format!("  {at}  {actor} {what}{to}  ({activity_id}, {line})"))?;
            }
            say("who can see it now:".into())?;
            post.groups.iter().try_for_each(|group| say(format!("  everybody in {group}")))?;
            for ReaderReport { subscription, actor, access } in &post.readers {
                let (start, end) = match access {
                    Some(Access::Own) => ("", ", as their own"),
                    Some(Access::Visible) => ("", ""),
                    Some(Access::Held) => ("", ", as a held post"),
                    Some(Access::Pending) => ("", ", in `pending`"),
                    Some(Access::Flagged) => ("", ", in `flagged` if they govern"),
                    None => ("but not ", ""),
                };
                say(format!("  {start}{actor} in {subscription}{end}"))?;
            }
        }
        Ok(())
    }
}
