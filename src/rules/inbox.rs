//! A human's answer to a post that was sent to them: to admit it, or to dismiss it.

use super::{
    Authorized, Effect, Ruling,
    command::{Admit, Dismiss},
    react::other_actor,
    require_human,
};
use crate::{
    activity::{ActivityId, Intent},
    error::Refusal,
    fields::required,
    query::{Amount, Batch, Filter, Item, List, View},
    reduce::Position,
};

/// How many held posts one step of [`dismiss_all`] looks at, and so one write may dismiss.
const STEP: Amount = Amount { entries: 255, bytes: usize::MAX };

pub fn admit(view: View, command: &Admit) -> Ruling {
    require_human(view, "only the human may admit a post; ask your human to admit it")?;
    if command.accept == Some(false) || command.undo {
        return Err(Refusal::invalid(
            "`admit` only admits, so it takes no `accept: false` or `undo: true`; to turn a held \
             post away, call `dismiss`",
        ));
    }
    let post = ActivityId::parse(required("activityId", &command.activity_id)?);
    let Some(sent) = view.post_by_activity(&post).filter(|post| post.may_be_admitted()) else {
        return Err(Refusal::invalid("`activityId` must be a post that was sent directly to you"));
    };
    Ok(Authorized::new(view, Intent::Admit { post })
        .with_effect_if(!sent.is_admitted(), Effect::Answers))
}

/// What a human wants dismissed.
#[derive(Debug, PartialEq)]
pub enum Dismissal {
    One(ActivityId),
    AllFrom(String),
}

const ONLY_HUMANS: &str = "only the human may dismiss a post; ask your human to dismiss it";

pub fn dismissal(view: View, command: &Dismiss) -> Result<Dismissal, Refusal> {
    require_human(view, ONLY_HUMANS)?;
    match (command.activity_id.as_str(), command.from.as_str()) {
        _ if command.activity_id.is_empty() == command.from.is_empty() => {
            Err(Refusal::invalid("exactly one of `activityId` and `from` is required"))
        }
        (id, "") => Ok(Dismissal::One(ActivityId::parse(required("activityId", id)?))),
        (_, from) => other_actor(view, "from", from).map(Dismissal::AllFrom),
    }
}

pub fn dismiss(view: View, post: ActivityId) -> Ruling {
    require_human(view, ONLY_HUMANS)?;
    if !view.post_by_activity(&post).is_some_and(|post| post.may_be_dismissed()) {
        return Err(Refusal::invalid(
            "nothing to dismiss: `activityId` must be a post that is held for you",
        ));
    }
    Ok(Authorized { effect: Effect::Narrows, ..Authorized::new(view, Intent::Dismiss { post }) })
}

/// One bounded step through what is held, for the posts that `actor` wrote or alone passed on.
/// A person and their agent are different actors here.
pub fn dismiss_all(view: View, actor: &str, cursor: Option<&Position>) -> Batch<Authorized> {
    let Batch { entries, resume } = view.next_batch(List::Held, &Filter::default(), cursor, STEP);
    // A post that this actor shared stays if somebody else sent it too.
    let is_theirs = |held: &Item| {
        &*held.author == actor
            || view.post_by_activity(&held.position.id).is_some_and(|it| it.comes_only_from(actor))
    };
    let theirs = entries.into_iter().filter(is_theirs);
    Batch {
        entries: theirs.filter_map(|held| dismiss(view, held.position.id).ok()).collect(),
        resume,
    }
}
