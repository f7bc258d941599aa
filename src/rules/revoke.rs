//! Delete.

use super::{Authorized, Effect, Ruling, command::Revoke, require_human};
use crate::{
    activity::{CellHash, Intent},
    error::Refusal,
    fields::required,
    identity::Kind,
    query::View,
};

pub fn revoke(view: View, command: &Revoke) -> Ruling {
    require_human(view, "only the human may revoke; an agent cannot revoke on its own authority")?;
    let id = required("objectId", &command.object_id)?;
    let cell = CellHash::of(&command.cell);
    let post = match view.post(id) {
        Some(post) if !post.is_by_member() => {
            return Err(Refusal::Forbidden("you may revoke only what you or your agent posted"));
        }
        // The cell's length is not checked here, so that any stored post can be revoked.
        Some(post) if post.cell().normal == cell.normal => Some(post),
        Some(_) => return Err(Refusal::invalid("`cell` must be the cell of that post")),
        // As in the Go service, an unknown id withdraws the person's own claim on the cell.
        None => {
            required("cell", &command.cell)?;
            let is_live = |kind| view.own_post_on(kind, cell).is_some_and(|it| !it.is_withdrawn());
            if is_live(Kind::Agent) && !is_live(Kind::Person) {
                return Err(Refusal::invalid(
                    "no post has that `objectId`, so nothing was revoked; the live claim on that \
                     cell is your agent's, and revoking it takes its own `objectId`",
                ));
            }
            view.own_post_on(Kind::Person, cell)
        }
    };
    let to = post.map(|post| post.reached()).unwrap_or_default();
    let intent = Intent::Revoke { object_id: id.to_owned(), cell: command.cell.clone(), to };
    let Some(post) = post else {
        return Ok(Authorized::new(view, intent).after(view.last_written_on(cell)));
    };
    let copies_names_from =
        post.own_line().filter(|_| !post.has_object_id(id) || post.cell() != cell);
    let revoke = Authorized {
        shard: Some(post.shard()),
        copies_names_from,
        ..Authorized::new(view, intent)
    };
    Ok(revoke
        .after(Some(post.slot_last_written()))
        .with_effect_if(post.has_live_slot(), Effect::Narrows))
}
