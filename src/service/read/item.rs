//! The JSON of one entry. For most, it is the stored line's own bytes with a few more around them.

use std::{io, sync::Arc};

use itertools::Itertools;
use serde::Serialize;

use crate::{
    activity::{Action, Layout, Object},
    limits::FIELD_BYTES,
    query::{Claim, Form, Item},
    reduce::Span,
    store::LogReader,
    text::Words,
    visibility::Text,
};

/// How many addresses or actors are kept of a list that is too long for any page.
const CLIPPED_LIST: usize = 100;

/// What a caller wants of each entry.
#[derive(Default)]
pub struct ItemOptions {
    /// An entry without these is left out.
    pub words: Option<Words>,
    pub content_bytes: Option<usize>,
}

/// How much of an entry is given up so that it fits.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Nothing,
    Content,
    /// Its other texts and its lists too.
    Everything,
}

/// Appends the entry, cut to at most `allowed` bytes. `false` if it is left out.
pub fn write(
    item: &Item,
    (log, upcoming): (&mut LogReader, impl Iterator<Item = Span>),
    options: &ItemOptions,
    allowed: usize,
    out: &mut Vec<u8>,
) -> io::Result<bool> {
    let start = out.len();
    if let Some(span) = item.span() {
        let line = log.line(span, upcoming)?;
        let is_whole = matches!(item.shown.text(), Text::Whole(_)) && options.words.is_none();
        if is_whole
            && line.len() <= options.content_bytes.unwrap_or(allowed)
            && let Some(layout) = Layout::of(&line)
        {
            assemble(item, &layout, Cut::Nothing, out)?;
            if out.len() - start <= allowed {
                return Ok(true);
            }
            out.truncate(start);
        }
    }
    let mut parsed = Parsed::read(item, log)?;
    if options.words.as_ref().is_some_and(|words| !words.are_all_in(&parsed.object)) {
        return Ok(false);
    }
    let cap = options.content_bytes.filter(|cap| *cap < parsed.object.content.len());
    cap.into_iter().for_each(|cap| clip(&mut parsed.object.content, cap));
    for cut in [Cut::Nothing, Cut::Content, Cut::Everything] {
        parsed.cut(cut);
        parsed.assemble(
            item,
            if cap.is_some() && cut == Cut::Nothing { Cut::Content } else { cut },
            out,
        )?;
        if out.len() - start <= allowed {
            return Ok(true);
        }
        out.truncate(start);
    }
    Ok(false)
}

/// An entry that cannot just be copied, with only what the reader may have of it.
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
        let (mut to, mut object, published) = log.activity(span)?.into_shown();
        if let Some((cell_from, has_id)) = label {
            object = object.into_label();
            if !has_id {
                object.id.clear();
            }
            if let Some(span) = cell_from {
                object.cell = log.activity(span)?.into_shown().1.cell;
            }
        }
        if let Form::Claim(claim) = &item.form {
            to.retain(|address| may_learn_of(claim, address));
        }
        Ok(Self { to, object, published: published.into_text() })
    }

    fn cut(&mut self, cut: Cut) {
        let Object { id, kind, cell, content, media_type, blob, file_name, .. } = &mut self.object;
        match cut {
            Cut::Nothing => {}
            Cut::Content => *content = String::new(),
            Cut::Everything => {
                self.to.truncate(CLIPPED_LIST);
                let texts =
                    [id, kind, cell, media_type, blob, file_name].into_iter().chain(&mut self.to);
                texts.for_each(|text| clip(text, FIELD_BYTES));
            }
        }
    }

    fn assemble(&self, item: &Item, cut: Cut, out: &mut Vec<u8>) -> io::Result<()> {
        let (to, object) = (serde_json::to_vec(&self.to)?, serde_json::to_vec(&self.object)?);
        let (cell, published) =
            (serde_json::to_vec(&self.object.cell)?, serde_json::to_vec(&self.published)?);
        let layout = Layout {
            to: &to[1..to.len() - 1],
            object: &object,
            cell: &cell,
            published: &published,
        };
        assemble(item, &layout, cut, out)
    }
}

fn clip(text: &mut String, bytes: usize) {
    text.truncate(text.floor_char_boundary(bytes));
}

fn may_learn_of(claim: &Claim, address: &str) -> bool {
    claim.known_audience.as_ref().is_none_or(|known| known.contains(address))
}

fn assemble(item: &Item, line: &Layout, cut: Cut, out: &mut Vec<u8>) -> io::Result<()> {
    let mut json = JsonWriter {
        out,
        most_names: if cut == Cut::Everything { CLIPPED_LIST } else { usize::MAX },
    };
    let (author, id) = (&*item.author, || item.position.id.to_string());
    match &item.form {
        Form::Claim(claim) => json.claim(author, claim, line)?,
        Form::Held { shared_by } => {
            json.field(r#"{"activityId":"#, &id())?.field(r#","from":"#, author)?;
            json.names(r#","sharedBy":"#, shared_by)?;
        }
        Form::Pending { scope } => {
            json.field(r#"{"activityId":"#, &id())?.field(r#","author":"#, author)?;
            json.field(r#","scope":"#, scope)?;
        }
        Form::Flagged { flagged_by } => {
            json.field(r#"{"activityId":"#, &id())?.field(r#","author":"#, author)?;
            json.names(r#","flaggedBy":"#, flagged_by)?;
        }
    }
    json.copy(r#","object":"#, line.object).copy(r#","published":"#, line.published);
    json.copy(if cut == Cut::Nothing { "}" } else { r#","truncated":true}"# }, b"");
    Ok(())
}

/// Writes JSON piece by piece. Each `lead` is all that comes before a value.
struct JsonWriter<'a> {
    out: &'a mut Vec<u8>,
    most_names: usize,
}

impl JsonWriter<'_> {
    fn copy(&mut self, lead: &str, json: &[u8]) -> &mut Self {
        self.out.extend_from_slice(lead.as_bytes());
        self.out.extend_from_slice(json);
        self
    }

    fn field(&mut self, lead: &str, value: &(impl Serialize + ?Sized)) -> io::Result<&mut Self> {
        serde_json::to_writer(&mut *self.copy(lead, b"").out, value)?;
        Ok(self)
    }

    /// An empty list is left out.
    fn names(&mut self, lead: &str, names: &[Arc<str>]) -> io::Result<()> {
        if !names.is_empty() {
            self.field(lead, &names.iter().sorted_unstable().take(self.most_names).collect_vec())?;
        }
        Ok(())
    }

    fn claim(&mut self, author: &str, claim: &Claim, line: &Layout) -> io::Result<()> {
        let action = match claim.action {
            Action::Published => r#","deleted":false,"action":"published","evidence":"#,
            Action::Updated => r#","deleted":false,"action":"updated","evidence":"#,
            Action::Revoked => r#","deleted":true,"action":"revoked","evidence":"#,
        };
        self.copy(r#"{"cell":"#, line.cell).field(r#","author":"#, author)?;
        self.field(action, &claim.evidence)?.copy(r#","audience":["#, line.to);
        let shared_to = claim.shared_to.iter().filter(|address| may_learn_of(claim, address));
        for (number, address) in
            shared_to.sorted_unstable().dedup().take(self.most_names).enumerate()
        {
            self.field(
                if number == 0 && line.to.trim_ascii().is_empty() { "" } else { "," },
                address,
            )?;
        }
        self.copy("]", b"").names(r#","readBy":"#, &claim.read_by)?;
        self.names(r#","stale":"#, &claim.stale)?;
        let flags = [
            (claim.is_read, r#","read":true"#),
            (claim.is_withdrawn, r#","withdrawn":true"#),
            (claim.is_rejected, r#","rejected":true"#),
            (claim.is_superseded, r#","superseded":true"#),
        ];
        for (_, flag) in flags.into_iter().filter(|(holds, _)| *holds) {
            self.copy(flag, b"");
        }
        Ok(())
    }
}
