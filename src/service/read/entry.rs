//! One entry of a reply, field by field.

use std::{io, sync::Arc};

use itertools::Itertools;
use serde::Serialize;

use super::encoding::Encoding;
use crate::{
    activity::{Action, Object, is_default},
    query::Item,
    store::LogReader,
    visibility::{About, Text},
};

/// [`super::item`] writes the same JSON without parsing the line, so a new field goes there too.
#[derive(Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub details: Details,
    pub object: Object,
    pub published: String,
    /// A text file's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
}

/// The fields that depend on the list that an entry is in.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Details {
    Claim {
        cell: String,
        author: String,
        deleted: bool,
        action: &'static str,
        evidence: usize,
        audience: Vec<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        read_by: Vec<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        stale: Vec<String>,
        #[serde(skip_serializing_if = "is_default")]
        read: bool,
        #[serde(skip_serializing_if = "is_default")]
        withdrawn: bool,
        #[serde(skip_serializing_if = "is_default")]
        rejected: bool,
        #[serde(skip_serializing_if = "is_default")]
        superseded: bool,
    },
    Held {
        activity_id: String,
        from: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        shared_by: Vec<String>,
    },
    Pending {
        activity_id: String,
        author: String,
        scope: String,
        #[serde(skip_serializing_if = "is_default")]
        flagged: bool,
    },
    Flagged {
        activity_id: String,
        author: String,
        flagged_by: Vec<String>,
    },
}

impl Details {
    /// `cell` and `to` come from the item's line.
    pub fn new(item: &Item, cell: &str, to: Vec<String>) -> Self {
        let author = item.author.to_string();
        let activity_id = || item.position.id.to_string();
        match &item.about {
            About::Claim(claim) => Self::Claim {
                cell: cell.to_owned(),
                author,
                deleted: claim.action == Action::Revoked,
                action: match claim.action {
                    Action::Published => "published",
                    Action::Updated => "updated",
                    Action::Revoked => "revoked",
                },
                evidence: claim.evidence,
                audience: claim.audience(to),
                read_by: sorted(&claim.read_by),
                stale: sorted(&claim.stale),
                read: claim.is_read,
                withdrawn: claim.is_withdrawn,
                rejected: claim.is_rejected,
                superseded: claim.is_superseded,
            },
            About::Held { shared_by } => Self::Held {
                activity_id: activity_id(),
                from: author,
                shared_by: sorted(shared_by),
            },
            About::Pending { scope, is_flagged } => Self::Pending {
                activity_id: activity_id(),
                author,
                scope: scope.to_string(),
                flagged: *is_flagged,
            },
            About::Flagged { flagged_by } => {
                Self::Flagged { activity_id: activity_id(), author, flagged_by: sorted(flagged_by) }
            }
        }
    }
}

/// Sorts names and removes repeats.
pub fn sorted<'a>(names: impl IntoIterator<Item = &'a Arc<str>>) -> Vec<String> {
    names.into_iter().sorted_unstable().dedup().map(|name| name.to_string()).collect()
}

/// The fields of an item's line that the reader may see.
pub struct Parsed {
    to: Vec<String>,
    pub object: Object,
    pub published: String,
}

impl Parsed {
    pub fn read(item: &Item, log: &mut LogReader) -> io::Result<Self> {
        let (span, label) = match item.shown.text() {
            Text::Whole(span) => (span, None),
            Text::Label { span, cell_from, has_id } => (span, Some((cell_from, has_id))),
            Text::Withheld => {
                let object = Object { kind: item.kind.name().to_owned(), ..Object::default() };
                return Ok(Self {
                    to: Vec::new(),
                    object,
                    published: item.position.stamp.format(item.stamp_digits),
                });
            }
        };
        let (to, mut object, published) = log.activity(span)?.into_shown();
        if let Some((cell_from, has_id)) = label {
            object = object.into_label();
            if !has_id {
                object.id.clear();
            }
            if let Some(span) = cell_from {
                object.cell = log.activity(span)?.into_shown().1.cell;
            }
        }
        Ok(Self { to, object, published: published.into_text() })
    }
}

impl Entry {
    pub fn new(item: &Item, Parsed { to, object, published }: Parsed) -> Self {
        let details = Details::new(item, &object.cell, to);
        Self { details, object, published, text: None, truncated: false }
    }

    /// Cuts `content` to at most `bytes`, between two characters, and frees the rest.
    pub fn cut_content(&mut self, bytes: usize) {
        let content = &mut self.object.content;
        if content.len() > bytes {
            *content = content[..content.floor_char_boundary(bytes)].to_owned();
            self.truncated = true;
        }
    }

    /// Cuts `content` to `bytes`, and each other text and list to about `bytes` in any encoding.
    /// An entry has at most nine such texts and three lists.
    pub fn shorten(&mut self, bytes: usize) {
        self.cut_content(bytes);
        let (texts, lists) = match &mut self.details {
            Details::Claim { cell, author, audience, read_by, stale, .. } => {
                (vec![cell, author], vec![audience, read_by, stale])
            }
            Details::Held { activity_id, from: author, shared_by: names }
            | Details::Flagged { activity_id, author, flagged_by: names } => {
                (vec![activity_id, author], vec![names])
            }
            Details::Pending { activity_id, author, scope, .. } => {
                (vec![activity_id, author, scope], Vec::new())
            }
        };
        let Object { id, kind, cell, media_type, blob, file_name, .. } = &mut self.object;
        let own_texts = [id, kind, cell, media_type, blob, file_name, &mut self.published];
        for text in texts.into_iter().chain(own_texts) {
            self.truncated |= Encoding::Go.truncate(text, bytes);
        }
        for names in lists {
            let count = names.len();
            let mut fits = Encoding::Go.fitting_in(bytes);
            names.retain(|name| fits(name));
            self.truncated |= names.len() < count;
        }
    }
}
