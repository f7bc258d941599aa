//! Read, Like and Flag; Follow and Block; and their Undo.

use super::{
    act::Act,
    draft::{Draft, Mark, Relation},
    request::{React, Relate, required},
};
use crate::{
    activity::Record,
    error::{Error, Result},
    identity::{Address, Id},
    limits::RELATIONS,
};

impl Act<'_> {
    pub async fn react(&self, request: React) -> Result<Record> {
        let reference = required("ref", &request.r#ref)?;
        let marks = [("read", Mark::Read), ("like", Mark::Like), ("flag", Mark::Flag)];
        let mark = marks.into_iter().find(|(kind, _)| kind.eq_ignore_ascii_case(&request.kind));
        let floor = self
            .view(|view| {
                let Some(post) = view.index.post(reference, view.subscription) else {
                    return Ok(None);
                };
                if !(request.undo || view.sees(post) || view.shows_tombstone_of(post)) {
                    return Err(Error::Forbidden(
                        "you can react only to a post that has reached you",
                    ));
                }
                // Marks from several shards are ordered by time, among themselves and after the post.
                let last =
                    mark.and_then(|(_, mark)| view.index.last_mark(post, mark.verb(), view.actor));
                Ok(last.map(|(stamp, _)| stamp).max(Some(view.index.entry(post).position.stamp)))
            })
            .await?;
        let (_, mark) = mark.ok_or_else(|| Error::invalid("`kind` must be read, like or flag"))?;
        self.commit(Draft::mark(mark, reference, request.undo).after(floor)).await
    }

    pub async fn relate(&self, relation: Relation, request: Relate) -> Result<Record> {
        self.require_human("only the human may follow or block, or undo either; ask your human")?;
        match Address::parse(required("target", &request.target)?) {
            Some(Address::Actor(account, _)) if account == self.caller.member.account.as_str() => {
                return Err(Error::invalid(
                    "`target` must be another member's actor, not your own",
                ));
            }
            Some(Address::Actor(account, _)) if Id::parse(account).is_some() => {}
            _ => return Err(Error::invalid("`target` must be the id of an actor")),
        }
        let standing = self
            .view(|view| {
                view.index.related(view.subscription, view.member, relation.verb()).count()
            })
            .await;
        if standing >= RELATIONS && !request.undo {
            return Err(Error::invalid(format!(
                "you may have at most {RELATIONS}; undo one first"
            )));
        }
        self.commit(Draft::relation(relation, request.target, request.undo)).await
    }
}
