//! Delete.

use super::{
    act::Act,
    draft::Draft,
    request::{Revoke, required},
};
use crate::{
    activity::{Record, Stamp},
    error::{Error, Result},
    reduce::{Key, SlotKey, Span},
    visibility::View,
};

/// What a revoke withdraws.
#[derive(Default)]
struct Claim {
    reached: Vec<String>,
    newest: Option<Stamp>,
    /// The post whose object the Delete names, where the request did not give that object's id.
    name_from: Option<Span>,
}

impl Act<'_> {
    pub async fn revoke(&mut self, request: Revoke) -> Result<Record> {
        self.require_human(
            "only the human may revoke; an agent cannot revoke on its own authority",
        )?;
        let cell = Key::of(&request.cell);
        self.lock_own_cell(cell).await;
        let claim = self.view(|view| find_claim(view, &request, cell)).await?;
        let id = match claim.name_from {
            Some(span) => self.read(span).await?.object.unwrap_or_default().id,
            None => request.object_id,
        };
        self.commit(Draft::tombstone(claim.reached, id, request.cell).after(claim.newest)).await
    }
}

fn find_claim(view: View, request: &Revoke, cell: Key) -> Result<Claim> {
    let (index, id) = (view.index, required("objectId", &request.object_id)?);
    let named = match index.post(id, view.subscription) {
        Some(post) if !view.owns(index.entry(post).slot) => {
            return Err(Error::Forbidden(
                "you may revoke only what you or your agent posted in this subscription",
            ));
        }
        // The cell's length is not checked here, so that any stored post can be revoked.
        Some(post) if index.home(post).cell == cell => post,
        Some(_) => return Err(Error::invalid("`cell` must be the cell of that post")),
        None => {
            required("cell", &request.cell)?;
            let slot = SlotKey { subscription: view.subscription, cell, author: view.actor };
            let Some(slot) = index.slot(&slot) else { return Ok(Claim::default()) };
            let newest = index.newest(slot).map(|no| index.entry(no).position.stamp);
            let Some(post) = index.newest_version(slot) else {
                return Ok(Claim { newest, ..Claim::default() });
            };
            post
        }
    };
    let post = index.entry(named);
    let reached = index.names.sorted_texts(index.reached(post.slot));
    Ok(Claim {
        reached: reached.iter().map(|address| address.to_string()).collect(),
        newest: index.newest(post.slot).map(|no| index.entry(no).position.stamp),
        name_from: (post.object_id != Key::of(id)).then_some(post.span),
    })
}
