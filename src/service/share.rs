//! Add, Announce and Remove.

use super::{
    act::Act,
    draft::Draft,
    request::{Announce, Share, required},
};
use crate::{
    activity::Record,
    error::{Error, Result},
    identity::Kind,
    reach::Cleared,
    reduce::{EntryNo, Key},
    visibility::View,
};

/// One sentence for every cause, so that it does not tell whether an id exists.
const NOT_SHAREABLE: Error = Error::Forbidden(
    "you can share only a post of this subscription that you can see and that is not revoked",
);

fn shareable(view: View, object_id: Key) -> Result<EntryNo> {
    let index = view.index;
    let post = index.post_by_object(object_id, view.subscription);
    post.filter(|post| {
        view.is_local(index.entry(*post).slot) && view.sees(*post) && !index.is_withdrawn(*post)
    })
    .ok_or(NOT_SHAREABLE)
}

impl Act<'_> {
    pub async fn share(&mut self, request: Share) -> Result<Record> {
        let target = required("target", &request.target)?.to_owned();
        let to = self.gate(request.licences(), vec![target]).await?;
        self.check_adding(&request.object_id, &to).await?;
        self.commit(Draft::add(to, &request.object_id)).await
    }

    pub async fn announce(&mut self, request: Announce) -> Result<Record> {
        let to = self.gate(request.licences(), request.to.checked()?).await?;
        self.check_adding(&request.object_id, &to).await?;
        if to.addresses().is_empty() {
            return Err(Error::invalid("`to` is required, with at least one address"));
        }
        self.commit(Draft::announce(to, &request.object_id)).await
    }

    pub async fn unshare(&mut self, request: Share) -> Result<Record> {
        let target = required("target", &request.target)?;
        let object_id = self.lock_post(&request.object_id).await?;
        self.view(|view| {
            let (index, post) = (view.index, shareable(view, object_id)?);
            let address = index.names.find(target);
            let added_by = index.share(post, address).and_then(|share| share.added_by);
            if !self.caller.is_human() && added_by != Some(view.actor) {
                return Err(Error::Forbidden(
                    "an agent may take back only a share that it made; ask your human",
                ));
            }
            let has_a_say = view.wrote(index.entry(post).slot)
                || added_by.is_some_and(|actor| index.names.party(actor) == view.member)
                || request.licences().cover(&self.caller.member, target);
            if !has_a_say {
                Err(Error::Forbidden(
                    "only the author, the sharer or the group's governor may take this share back",
                ))
            } else if index.is_addressed(post, address) {
                Err(Error::invalid(
                    "the post was addressed to `target`; only a revoke withdraws it",
                ))
            } else {
                Ok(())
            }
        })
        .await?;
        self.commit(Draft::remove(target.to_owned(), &request.object_id)).await
    }

    /// Keeps a revoke, or another share, from coming between the checks and the sync.
    async fn lock_post(&mut self, object_id: &str) -> Result<Key> {
        let object_id = Key::of(required("objectId", object_id)?);
        let (person, cell) = self
            .view(|view| {
                let (names, home) =
                    (&view.index.names, view.index.home(shareable(view, object_id)?));
                Ok::<_, Error>((Key::of(names.text(names.party(home.author))), home.cell))
            })
            .await?;
        self.lock_cell(person, cell).await;
        Ok(object_id)
    }

    async fn check_adding(&mut self, object_id: &str, to: &Cleared) -> Result<()> {
        let object_id = self.lock_post(object_id).await?;
        let own_actors = [Kind::Person, Kind::Agent].map(|kind| self.caller.member.actor(kind));
        self.view(|view| {
            let (index, post) = (view.index, shareable(view, object_id)?);
            let is_vetoed = |target: &String| {
                let party = index.names.party(index.names.find(target));
                index.share(post, party).is_some_and(|share| share.vetoed)
            };
            let to_self = to.addresses().iter().any(|target| own_actors.contains(target));
            if to_self && !view.wrote(index.entry(post).slot) {
                Err(Error::Forbidden("you cannot share another member's post with yourself"))
            } else if !self.caller.is_human() && to.addresses().iter().any(is_vetoed) {
                Err(Error::Forbidden(
                    "a human took this share back, so only a human may restore it",
                ))
            } else {
                Ok(())
            }
        })
        .await
    }
}
