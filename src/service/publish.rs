//! Create and Update.

use std::time::Instant;

use super::{
    act::{Act, Subject},
    draft::Draft,
    request::{Fields, Publish, bounded, required},
};
use crate::{
    activity::{FILE, NOTE, Object, Record, canonical, mint_object_id},
    error::{Error, Result},
    identity::Digest,
    limits::{OBJECT_BYTES, SMALL_BYTES},
    reduce::{Key, SlotKey},
    store::blocking,
};

impl Act<'_> {
    pub async fn publish(&mut self, request: Publish) -> Result<Record> {
        let to = self.gate(request.licences(), request.to.checked()?).await?;
        let Fields(mut object) =
            request.object.ok_or_else(|| Error::invalid("`object` is required"))?;
        check_shape(&object)?;
        if object.kind == FILE {
            object.size = self.size_of_nameable(&object.blob).await?;
        }
        let has_chosen_id = !object.id.is_empty();
        if !has_chosen_id {
            object.id = mint_object_id()?;
        }
        // The other fields are bounded, and no escaping can take this little past the limit.
        if object.content.len() > SMALL_BYTES {
            let too_large = Error::TooLarge { what: "the object", limit: OBJECT_BYTES as u64 };
            object = blocking(|| {
                canonical::fits(&object, OBJECT_BYTES).then_some(object).ok_or(too_large)
            })
            .await?;
        }

        let cell = Key::of(&object.cell);
        self.lock_own_cell(cell).await;
        let mut named_at = None;
        if has_chosen_id {
            self.lock(Subject::ObjectId(Key::of(&object.id))).await;
            if self.view(|view| view.index.post(&object.id, view.subscription).is_some()).await {
                return Err(Error::Conflict(
                    "that `object.id` is taken; leave it out to get a new one",
                ));
            }
            // A revoke that named this id while it was unknown must stay the earlier of the two.
            named_at = self
                .view(|view| {
                    let slots = view.index.slots_with_stray_id(Key::of(&object.id));
                    slots
                        .filter_map(|slot| view.index.newest(slot))
                        .map(|no| view.index.entry(no).position.stamp)
                        .max()
                })
                .await;
        }
        let newest = self
            .view(|view| {
                let slot = SlotKey { subscription: view.subscription, cell, author: view.actor };
                let newest = view.index.entry(view.index.newest(view.index.slot(&slot)?)?);
                Some((newest.position.stamp, !newest.is_tombstone))
            })
            .await;
        let (floor, is_live) = newest.unzip();
        self.commit(Draft::post(to, object, is_live == Some(true)).after(floor.max(named_at))).await
    }

    /// Knowing a digest is not enough, and the refusal does not tell whether the bytes exist.
    async fn size_of_nameable(&self, blob: &str) -> Result<i64> {
        let unknown =
            || Error::invalid("`object.blob` names no file of yours; upload the bytes first");
        let digest = Digest::parse(blob).ok_or_else(unknown)?;
        let is_own_upload =
            self.service.recent_uploads.is_claimed(digest, &self.caller.member, Instant::now());
        if !is_own_upload && self.view(|view| view.file(digest)).await.is_none() {
            return Err(unknown());
        }
        let store = self.service.store.clone();
        let size = blocking(move || store.pin_blob(digest)).await?;
        size.and_then(|size| size.try_into().ok()).ok_or_else(unknown)
    }
}

fn check_shape(object: &Object) -> Result<()> {
    required("object.cell", &object.cell)?;
    bounded("object.id", &object.id)?;
    bounded("object.mediaType", &object.media_type)?;
    match object.kind.as_str() {
        NOTE if object.blob.is_empty() && object.file_name.is_empty() && object.size == 0 => Ok(()),
        NOTE => Err(Error::invalid("a MemoryNote has no `blob`, `fileName` or `size`")),
        FILE if object.content.is_empty() => {
            required("object.blob", &object.blob)?;
            required("object.fileName", &object.file_name).map(drop)
        }
        FILE => Err(Error::invalid("a MemoryFile has no `content`; upload the bytes instead")),
        _ => Err(Error::invalid("`object.type` must be MemoryNote or MemoryFile")),
    }
}
