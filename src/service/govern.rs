//! Accept and Reject: a member's admission of a direct post, and a governor's decision on a group's.

use super::{
    act::Act,
    draft::Draft,
    request::{Admit, Decide, required},
};
use crate::{
    activity::{ActivityId, Record},
    error::{Error, Result},
    reduce::Name,
};

impl Act<'_> {
    pub async fn admit(&self, request: Admit) -> Result<Record> {
        self.require_human("only the human may admit a post; ask your human to admit it")?;
        let id = ActivityId::parse(required("activityId", &request.activity_id)?);
        let was_sent = self
            .view(|view| {
                view.index.post_by_activity(&id, view.subscription).is_some_and(|post| {
                    view.is_local(view.index.entry(post).slot)
                        && view.index.delivery(post, view.member).is_some()
                })
            })
            .await;
        if !was_sent {
            return Err(Error::invalid(
                "`activityId` must be a post that was sent directly to you",
            ));
        }
        self.commit(Draft::admission(&request.activity_id)).await
    }

    pub async fn decide(&self, request: Decide) -> Result<Record> {
        if !request.governs {
            return Err(Error::Forbidden("only somebody who governs the subscription may decide"));
        }
        let id = ActivityId::parse(required("activityId", &request.activity_id)?);
        let undecidable = || {
            Error::invalid("`activityId` must be a post of this subscription, addressed to a group")
        };
        let span = self.view(|view| {
            let index = view.index;
            let post = index.post_by_activity(&id, view.subscription).ok_or_else(undecidable)?;
            let slot = index.entry(post).slot;
            let widens_to_tenant = request.accept && index.is_addressed(post, Name::TENANT);
            if widens_to_tenant && !request.tenant_licensed && !view.wrote(slot) {
                Err(Error::Forbidden(
                    "only its author or a governor of the tenant may accept a post to the tenant",
                ))
            } else if view.is_local(slot) && index.is_addressed_to_group(post) {
                Ok(index.entry(post).span)
            } else {
                Err(undecidable())
            }
        }).await?;
        let post = self.read(span).await?;
        let group = post.first_group().ok_or_else(undecidable)?;
        self.commit(Draft::decision(&post.id, group, request.accept)).await
    }
}
