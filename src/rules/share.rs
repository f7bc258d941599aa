//! Passing a post on, and taking that back.

use super::{Authorized, Effect, Ruling, command::Share};
use crate::{
    activity::{Decision, Intent},
    error::Refusal,
    fields::required,
    identity::{Address, Id},
    query::{Post, View},
    reach::Cleared,
    reduce::Span,
};

/// One sentence for every cause, so that it does not tell whether an id exists.
fn shareable<'a>(view: View<'a>, object_id: &str) -> Result<Post<'a>, Refusal> {
    let post = view.post_by_object(required("objectId", object_id)?);
    post.filter(|post| post.is_local() && post.is_seen() && !post.is_withdrawn()).ok_or(
        Refusal::Forbidden(
            "you can share only a post of this subscription that you can see and that is not revoked",
        ),
    )
}

fn may_pass_on(view: View, object_id: &str, to: &[String]) -> Result<(), Refusal> {
    let post = shareable(view, object_id)?;
    let caller = view.caller();
    let is_own_actor = |address: &String| caller.member.is_actor(address);
    // A share to themselves would keep the post with them after the author took theirs back.
    if !post.is_by_member() && to.iter().any(is_own_actor) {
        Err(Refusal::Forbidden("you cannot share another member's post with yourself"))
    } else if !caller.is_human() && to.iter().any(|address| post.is_vetoed(address)) {
        Err(Refusal::Forbidden("a human took this share back, so only a human may restore it"))
    } else if post.decision() == Some(Decision::Reject) && to.iter().any(|it| Address::is_group(it))
    {
        Err(Refusal::Forbidden("that post was rejected, and reaches no group until it is accepted"))
    } else {
        Ok(())
    }
}

/// `target` holds one address.
pub fn share(view: View, object_id: &str, target: Cleared) -> Ruling {
    may_pass_on(view, object_id, target.addresses())?;
    let target =
        target.into_addresses().pop().ok_or_else(|| Refusal::invalid("`target` is required"))?;
    Ok(Authorized::new(view, Intent::Share { object_id: object_id.to_owned(), target }))
}

pub fn announce(view: View, object_id: &str, to: Cleared) -> Ruling {
    may_pass_on(view, object_id, to.addresses())?;
    if to.addresses().is_empty() {
        return Err(Refusal::invalid("`to` is required, with at least one address"));
    }
    let object_id = object_id.to_owned();
    let to = to.into_addresses();
    Ok(Authorized::new(view, Intent::Announce { object_id, to }))
}

/// The caller's earlier take-back, if it was their last word and another would end no share. The
/// web app takes a share back once for each of a member's actors.
pub fn repeated_unshare(view: View, command: &Share) -> Option<Span> {
    let post = view.post_by_object(&command.object_id).filter(|it| it.is_local())?;
    let shares = post.shares_to(&command.target);
    let ends_any = shares.own || shares.others && may_end_all(view, post, command);
    post.last_take_back(&command.target)
        .filter(|_| !ends_any && !post.is_addressed_to(&command.target))
}

fn may_end_all(view: View, post: Post, command: &Share) -> bool {
    let caller = view.caller();
    caller.is_human()
        && (post.is_by_member() || command.licences().cover(&caller.member, &command.target))
}

/// It only narrows, so it passes no gate. The caller must see the post unless the share is their
/// own, so a governor who blocks its author must first undo that block.
pub fn unshare(view: View, command: &Share) -> Ruling {
    let target = required("target", &command.target)?;
    let caller = view.caller();
    // A sharer who has lost sight of a post can still take their own share back.
    let is_own_share =
        |post: &Post| post.is_local() && !post.is_withdrawn() && post.shares_to(target).own;
    let shared = view.post_by_object(&command.object_id).filter(is_own_share);
    let post = shared.map_or_else(|| shareable(view, &command.object_id), Ok)?;
    let Some(Address::Actor(id, _) | Address::Subscription(id) | Address::Tenant(id)) =
        Address::parse(target)
    else {
        return Err(not_an_address());
    };
    Id::parse(id).ok_or_else(not_an_address)?;
    let shares = post.shares_to(target);
    let ends_all = may_end_all(view, post, command);
    if !ends_all && !shares.own {
        return Err(Refusal::Forbidden(match caller.is_human() {
            true => "only the author, the sharer or the group's governor may take this share back",
            false => "an agent may take back only a share that it made; ask your human",
        }));
    } else if post.is_addressed_to(target) {
        return Err(Refusal::invalid(
            "the post was addressed to `target`; only a revoke withdraws it",
        ));
    }
    let object_id = command.object_id.clone();
    let target = command.target.clone();
    // If no other share would remain, the line is a Remove, which the Go service understands too.
    let intent = match ends_all || !shares.others {
        true => Intent::EndShares { object_id, target },
        false => Intent::TakeShareBack { object_id, target },
    };
    Ok(Authorized::new(view, intent).with_effect_if(shares.own || shares.others, Effect::Narrows))
}

fn not_an_address() -> Refusal {
    Refusal::invalid("`target` must be the address of an actor or a group")
}
