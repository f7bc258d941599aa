//! One entry of a page, made from its line and from what the view says of it.

use std::{io, sync::Arc};

use serde::Serialize;

use crate::{
    activity::{ActivityId, Object, Published, Verb, is_default, is_minted_object_id},
    limits::FIELD_BYTES,
    store::LogReader,
    visibility::{Form, Shown},
};

/// How many addresses or actors are kept of a list that is too long for any page.
const CLIPPED_LIST: usize = 100;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    #[serde(flatten)]
    head: Head,
    pub object: Object,
    published: Published,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Head {
    Claim {
        cell: String,
        author: Arc<str>,
        deleted: bool,
        action: &'static str,
        evidence: usize,
        audience: Vec<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        read_by: Vec<Arc<str>>,
        #[serde(skip_serializing_if = "is_default")]
        read: bool,
        #[serde(skip_serializing_if = "is_default")]
        withdrawn: bool,
    },
    Held {
        activity_id: String,
        from: Arc<str>,
    },
    Pending {
        activity_id: String,
        author: Arc<str>,
        scope: String,
    },
    Flagged {
        activity_id: String,
        author: Arc<str>,
        flagged_by: Vec<Arc<str>>,
    },
}

impl Item {
    /// `None` if the line is no longer what was folded.
    pub fn read(shown: Shown, log: &mut LogReader) -> io::Result<Option<Self>> {
        let line = log.read(shown.span)?;
        let Some(mut activity) = line.filter(|it| ActivityId::parse(&it.id) == shown.position.id)
        else {
            return Ok(None);
        };
        let mut object = activity.object.take().unwrap_or_default();
        let deleted = activity.verb == Verb::Delete;
        if shown.is_cut {
            object = Object { kind: object.kind, ..Object::default() };
        } else if deleted || shown.is_withdrawn && !shown.is_own {
            object = object.into_label();
        }
        if shown.id_is_unseen && !is_minted_object_id(&object.id) {
            object.id.clear();
        }
        if let Some(span) = shown.cell_from {
            object.cell = log.read(span)?.and_then(|post| post.object).unwrap_or_default().cell;
        }

        let Shown { author, marked_by, .. } = shown;
        let head = match shown.form {
            Form::Claim => {
                let mut audience = activity.to;
                audience.append(&mut activity.cc);
                let shares =
                    shown.shares.iter().filter(|share| !audience.iter().any(|it| it == &***share));
                let shares: Vec<_> = shares.map(|share| share.to_string()).collect();
                audience.extend(shares);
                Head::Claim {
                    cell: object.cell.clone(),
                    author,
                    deleted,
                    action: match activity.verb {
                        Verb::Delete => "revoked",
                        Verb::Update => "updated",
                        _ => "published",
                    },
                    evidence: shown.evidence,
                    audience,
                    read_by: marked_by,
                    read: shown.is_read,
                    withdrawn: shown.is_withdrawn,
                }
            }
            Form::Held => Head::Held { activity_id: activity.id, from: author },
            Form::Pending => {
                let scope = activity.first_group().unwrap_or_default().to_owned();
                Head::Pending { activity_id: activity.id, author, scope }
            }
            Form::Flagged => {
                Head::Flagged { activity_id: activity.id, author, flagged_by: marked_by }
            }
        };
        Ok(Some(Self { head, object, published: activity.published, truncated: false }))
    }

    pub fn drop_content(&mut self) {
        self.truncated = true;
        self.object.content = String::new();
    }

    /// For a stored entry whose other fields are too big as well.
    pub fn clip(&mut self) {
        let clip = |text: &mut String| text.truncate(text.floor_char_boundary(FIELD_BYTES));
        let Object { id, kind, cell, media_type, blob, file_name, .. } = &mut self.object;
        [id, kind, cell, media_type, blob, file_name].into_iter().for_each(clip);
        match &mut self.head {
            Head::Claim { cell, audience, read_by, .. } => {
                read_by.truncate(CLIPPED_LIST);
                audience.truncate(CLIPPED_LIST);
                audience.iter_mut().chain([cell]).for_each(clip);
            }
            Head::Flagged { flagged_by, .. } => flagged_by.truncate(CLIPPED_LIST),
            Head::Held { .. } | Head::Pending { .. } => {}
        }
    }
}
