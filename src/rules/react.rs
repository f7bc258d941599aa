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
    let post = view.post(required("ref", &command.r#ref)?);
    let stance = command.stance();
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
    let last = post.map(|post| post.last_reaction(reaction).map(|(_, stance)| stance));
    let is_first_answer =
        stance == Stance::Stands && reaction != Reaction::Like && last == Some(None);
    let takes_back = stance == Stance::Undone && last == Some(Some(Stance::Stands));
    let write = Authorized::new(view, intent).after(floor);
    Ok(write
        .with_effect_if(is_first_answer, Effect::Answers)
        .with_effect_if(takes_back, Effect::Narrows))
}

pub fn relate(view: View, relation: Relation, command: &Relate) -> Ruling {
    require_human(view, "only the human may follow or block, or undo either; ask your human")?;
    let target = other_actor(view, "target", &command.target)?;
    let stance = command.stance();
    if stance == Stance::Stands && view.count_related(relation) >= RELATIONS {
        return Err(Refusal::invalid(format!("you may have at most {RELATIONS}; undo one first")));
    }
    let narrows = match (relation, stance) {
        (Relation::Follow, Stance::Undone) => view.is_related(relation, &target),
        (Relation::Block, Stance::Stands) => {
            !view.is_related(relation, &target) && view.has_written(&target)
        }
        _ => false,
    };
    Ok(Authorized::new(view, Intent::Relate { relation, target, stance })
        .with_effect_if(narrows, Effect::Narrows))
}

/// The rule for a block, given the subscription's members. A first block of a member narrows, even
/// if they have written nothing yet.
pub fn block_of_a_member(
    view: View,
    command: &Relate,
    is_on_roll: impl Fn(&str) -> bool,
) -> Ruling {
    let is_member = matches!(Address::parse(&command.target), Some(Address::Actor(account, _)) if is_on_roll(account));
    let is_first =
        command.stance() == Stance::Stands && !view.is_related(Relation::Block, &command.target);
    Ok(relate(view, Relation::Block, command)?
        .with_effect_if(is_member && is_first, Effect::Narrows))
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
