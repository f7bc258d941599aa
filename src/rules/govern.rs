//! A governor's decision on a post that is before a group.

use super::{Authorized, Effect, Ruling, command::Decide};
use crate::{
    activity::{ActivityId, Decision, Intent},
    error::Refusal,
    fields::required,
    query::{Post, View},
    reach::{self, Scope},
};

/// By its activity id or, since claims show no other, its object id.
pub fn post_to_decide<'a>(view: View<'a>, id: &str) -> Option<Post<'a>> {
    let by_object = || view.post_by_object(id).map(Post::last_of_its_object);
    view.post_by_activity(&ActivityId::parse(id)).or_else(by_object)
}

pub fn decide(view: View, command: &Decide) -> Ruling {
    let post = post_to_decide(view, &command.activity_id);
    let widens = command.accept && post.is_some_and(Post::would_reach_tenant_for_others);
    reach::govern(command.licences(), if widens { Scope::Tenant } else { Scope::Subscription })?;
    required("activityId", &command.activity_id)?;
    let decision = if command.accept { Decision::Accept } else { Decision::Reject };
    post.and_then(|post| decided(view, post, decision)).ok_or_else(|| {
        Refusal::invalid(
            "`activityId` must be a post of this subscription, addressed or shared to a group",
        )
    })
}

/// The Accept that a crash kept from following the caller's own post to a group, if one did.
pub fn accept_at_source(view: View, post: &ActivityId) -> Option<Authorized> {
    let post =
        view.post_by_activity(post).filter(|post| post.is_by_member() && post.is_pending())?;
    decided(view, post, Decision::Accept)
}

fn decided(view: View, post: Post, decision: Decision) -> Option<Authorized> {
    let position = post.position();
    let group = post.group_to_decide_for()?;
    // It must be later than the Flags that it settles.
    let floor = post.last_reviewed().max(Some(position.stamp));
    let narrows =
        decision == Decision::Reject && post.decision() != Some(decision) && !post.is_withdrawn();
    let write =
        Authorized::new(view, Intent::Decide { post: position.id, group, decision }).after(floor);
    Some(
        write
            .with_effect_if(!post.is_decided_by_member(), Effect::Answers)
            .with_effect_if(narrows, Effect::Narrows),
    )
}
