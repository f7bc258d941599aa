//! Read, Like and Flag; Follow and Block; and their Undo.

use super::{
    Authorized, Effect, Ruling,
    command::{React, Relate},
    require_human,
};
use crate::{
    activity::{Intent, Reaction, Relation, Stance},
    error::Refusal,
    fields::required,
    identity::{Address, Id},
    limits::RELATIONS,
    query::View,
};

const REACTIONS: [(&str, Reaction); 3] =
    [("read", Reaction::Read), ("like", Reaction::Like), ("flag", Reaction::Flag)];

/// An unknown `ref` is recorded, as the Go service records it, and never has an effect.
pub fn react(view: View, command: &React) -> Ruling {
    let (post, stance) = (view.post(required("ref", &command.r#ref)?), command.stance());
    if stance == Stance::Stands
        && post.is_some_and(|it| !it.is_seen() && !it.is_shown_as_tombstone())
    {
        return Err(Refusal::Forbidden("you can react only to a post that has reached you"));
    }
    let (_, reaction) = (REACTIONS.into_iter())
        .find(|(kind, _)| kind.eq_ignore_ascii_case(&command.kind))
        .ok_or_else(|| Refusal::invalid("`kind` must be read, like or flag"))?;
    // Reactions may lie in other logs than their post, so only their times can order them.
    let floor = post.and_then(|post| {
        let last = post.last_reaction(reaction).map(|(stamp, _)| stamp);
        last.max(post.last_decided()).max(Some(post.last_of_its_object().position().stamp))
    });
    let intent = Intent::React { reaction, reference: command.r#ref.clone(), stance };
    // An agent could otherwise write without limit, by undoing what it never did.
    let stood =
        post.and_then(|post| post.last_reaction(reaction)).is_some_and(|it| it.1 == Stance::Stands);
    let effect = if stance == Stance::Undone && stood { Effect::Narrows } else { Effect::Adds };
    Ok(Authorized { effect, ..Authorized::new(view, intent) }.after(floor))
}

pub fn relate(view: View, relation: Relation, command: &Relate) -> Ruling {
    require_human(view, "only the human may follow or block, or undo either; ask your human")?;
    let (target, stance) = (other_actor(view, "target", &command.target)?, command.stance());
    if stance == Stance::Stands && view.count_related(relation) >= RELATIONS {
        return Err(Refusal::invalid(format!("you may have at most {RELATIONS}; undo one first")));
    }
    Ok(Authorized::new(view, Intent::Relate { relation, target, stance }))
}

pub(super) fn other_actor(view: View, field: &str, text: &str) -> Result<String, Refusal> {
    match Address::parse(required(field, text)?) {
        _ if view.caller().member.is_actor(text) => {
            Err(Refusal::invalid(format!("`{field}` must be another member's actor, not your own")))
        }
        Some(Address::Actor(account, _)) if Id::parse(account).is_some() => Ok(text.to_owned()),
        _ => Err(Refusal::invalid(format!("`{field}` must be the id of an actor"))),
    }
}
