//! Create and Update.

use super::{
    Authorized, Ruling,
    files::{Upload, nameable, no_file_of_yours},
};
use crate::{
    activity::{CellHash, FILE, Intent, NOTE, Object},
    error::Refusal,
    fields::{bounded, required},
    identity::Digest,
    query::{Post, View},
    reach::Cleared,
};

/// An object of the right shape, with an id. If it is a file, the member may name its bytes.
#[derive(Debug)]
pub struct Composed {
    object: Object,
    file: Option<Digest>,
    has_chosen_id: bool,
}

impl Composed {
    pub fn object(&self) -> &Object {
        &self.object
    }

    pub fn file(&self) -> Option<Digest> {
        self.file
    }

    pub fn chosen_id(&self) -> Option<&str> {
        self.has_chosen_id.then_some(&self.object.id)
    }

    /// `size` is that of the stored bytes, if they are still there.
    pub fn with_file_size(mut self, size: Option<u64>) -> Result<Self, Refusal> {
        self.object.size =
            size.and_then(|size| size.try_into().ok()).ok_or_else(no_file_of_yours)?;
        Ok(self)
    }
}

/// `minted_id` is for an object that comes without one.
pub fn compose(
    view: View,
    object: Option<Object>,
    minted_id: String,
    upload: Upload,
) -> Result<Composed, Refusal> {
    let mut object = object.ok_or_else(|| Refusal::invalid("`object` is required"))?;
    required("object.cell", &object.cell)?;
    bounded("object.id", &object.id)?;
    bounded("object.mediaType", &object.media_type)?;
    let file = match object.kind.as_str() {
        NOTE if object.blob.is_empty() && object.file_name.is_empty() && object.size == 0 => None,
        NOTE => return Err(Refusal::invalid("a MemoryNote has no `blob`, `fileName` or `size`")),
        FILE if object.content.is_empty() => {
            required("object.blob", &object.blob)?;
            required("object.fileName", &object.file_name)?;
            Some(nameable(view, &object.blob, upload)?)
        }
        FILE => {
            return Err(Refusal::invalid(
                "a MemoryFile has no `content`; use MemoryNote for text, or upload the bytes of a file",
            ));
        }
        _ => return Err(Refusal::invalid("`object.type` must be MemoryNote or MemoryFile")),
    };
    let has_chosen_id = !object.id.is_empty();
    if !has_chosen_id {
        object.id = minted_id;
    }
    Ok(Composed { object, file, has_chosen_id })
}

/// If the author has a slot on the cell in another Unicode spelling, the post takes that spelling.
pub fn publish(view: View, post: Composed, to: Cleared) -> Ruling {
    // New text must never inherit an old post's shares.
    if post.chosen_id().is_some_and(|id| view.post(id).is_some()) {
        return Err(Refusal::Conflict("that `object.id` is taken; leave it out to get a new one"));
    }
    // The post must be later than any revoke or reaction that has named this id already. Otherwise
    // the next fold could apply that line to it.
    let named = post.chosen_id().and_then(|id| view.last_unresolved_reference(id));
    let cell = CellHash::of(&post.object.cell);
    let object = post.object;
    let to = to.into_addresses();
    let earlier = view.own_post_on(view.caller().kind, cell);
    let intent = match earlier {
        Some(earlier) if !earlier.is_withdrawn() => Intent::Update { object, to },
        _ => Intent::Create { object, to },
    };
    let copies_names_from = earlier.filter(|it| it.cell() != cell).and_then(Post::own_line);
    Ok(Authorized { copies_names_from, ..Authorized::new(view, intent) }
        .after(view.last_written_on(cell).max(named)))
}
