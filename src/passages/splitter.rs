//! Splits prose, tables and JSON into passages, each under its headings and its table's header.

use std::sync::Arc;

use super::{
    Source,
    passage::{Excerpt, PASSAGE_BYTES, shortened},
    seams::{SHORTEST_BYTES, lines, passage_len},
    table::{Table, has_quoted_cell, is_empty_row},
};
use crate::text::{decoded, is_json};

/// How much of the headings above a passage is shown with it. The nearest are kept.
const HEADINGS_BYTES: usize = 300;

/// Reads a text line by line, and tracks the headings and the table that the last line is under.
pub struct Splitter<'a> {
    text: &'a str,
    source: Source,
    /// A short text is one passage, whatever headings it has.
    is_short: bool,
    next_passage: usize,
    next_line: usize,
    /// The level, offset and line of each heading that is in force, the outermost first.
    headings: Vec<(usize, usize, &'a str)>,
    /// The last table under those headings, and the offset of its header.
    table: Option<(Table<'a>, usize)>,
    last_line: Line,
    is_in_code: bool,
    /// A quoted cell goes on in the next line.
    is_in_cell: bool,
    context: Option<Arc<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Line {
    Empty,
    Prose,
    Row,
    Json,
}

impl<'a> Splitter<'a> {
    pub fn new(text: &'a str, source: Source) -> Self {
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        Self {
            text,
            source,
            is_short: start + passage_len(&text[start..], false) == text.len(),
            next_passage: start,
            next_line: start,
            headings: Vec::new(),
            table: None,
            last_line: Line::Empty,
            is_in_code: false,
            is_in_cell: false,
            context: None,
        }
    }

    /// The level of the next line, if that is a Markdown heading. A `#` also begins a comment
    /// between two rows, and the header of some tables.
    fn heading_level(&self) -> Option<usize> {
        let mut lines = lines(&self.text[self.next_line..]);
        let line = lines.next().filter(|_| !self.is_in_code && !self.is_in_cell)?;
        let title = line.trim_start_matches('#');
        let level = line.len() - title.len();
        if (1..=6).contains(&level) && title.starts_with(' ') {
            let is_between_rows = self.last_line == Line::Row && self.is_row(lines.next());
            let is_header = title.contains([',', ';', '\t']) && !title.trim().contains(' ');
            return (!is_between_rows && !is_header).then_some(level);
        } else if self.last_line != Line::Empty || line.trim().is_empty() {
            return None;
        }
        let underline = lines.next()?.trim_end();
        let is_made_of = |c| underline.len() >= 3 && underline.trim_matches(c).is_empty();
        if is_made_of('=') { Some(1) } else { is_made_of('-').then_some(2) }
    }

    fn is_row(&self, line: Option<&str>) -> bool {
        self.table.zip(line).is_some_and(|((table, _), line)| table.has_row(line))
    }

    fn read_line(&mut self) {
        let offset = self.next_line;
        let line = lines(&self.text[offset..]).next().unwrap_or_default();
        let heading_level = self.heading_level();
        self.next_line += line.len();
        let is_fence =
            |mark| line.trim_start().starts_with(mark) && line.matches(mark).count() == 1;
        self.is_in_code ^= is_fence("```") || is_fence("~~~");
        self.last_line = if let Some(level) = heading_level {
            self.headings.retain(|(outer, ..)| *outer < level);
            self.headings.push((level, offset, line.trim_end()));
            self.table = None;
            Line::Prose
        } else if self.is_in_cell {
            if let Some((table, at)) = &mut self.table
                && *at + table.header.len() == offset
            {
                table.header = &self.text[*at..self.next_line];
            }
            Line::Row
        } else if is_empty_row(line) {
            Line::Empty
        } else if is_json(line) && self.last_line != Line::Row {
            Line::Json
        } else {
            self.read_row(line, offset)
        };
        let is_quoted = self.is_in_cell || self.last_line == Line::Row && has_quoted_cell(line);
        self.is_in_cell ^= is_quoted && line.matches('"').count() % 2 == 1;
    }

    fn read_row(&mut self, line: &'a str, offset: usize) -> Line {
        let current = self.table.map(|(table, _)| table);
        let has_gap = self.last_line != Line::Row;
        if let Some(table) = Table::new(line, &self.text[self.next_line..], current, has_gap) {
            self.table = Some((table, offset));
            return Line::Row;
        }
        if self.is_row(Some(line)) { Line::Row } else { Line::Prose }
    }

    /// From `start` to the next passage.
    fn excerpt(&self, start: usize, begins_in_json: bool) -> Excerpt {
        let end = start + self.text[start..self.next_passage].trim_end().len();
        let range = start as u32..end as u32;
        Excerpt { source: self.source, range, context: self.context.clone(), begins_in_json }
    }

    /// Sets the lines that the passage at `start` stands under. Neighbours share one copy of them.
    fn update_context(&mut self, start: usize) {
        let mut context = String::new();
        for (_, _, heading) in self.headings.iter().rev().filter(|(_, at, _)| *at < start) {
            let heading = shortened(heading, HEADINGS_BYTES);
            if !context.is_empty() && context.len() + heading.len() > HEADINGS_BYTES {
                break;
            }
            context = heading + "\n" + &context;
        }
        // A passage may begin with a label or a comment between two rows.
        let is_in_table = matches!(self.last_line, Line::Row | Line::Empty)
            || self.next_line - start < PASSAGE_BYTES
                && self.is_row(lines(&self.text[self.next_line..]).next());
        if let Some((table, _)) = self.table.filter(|(_, at)| is_in_table && *at < start) {
            context += &(shortened(table.header, PASSAGE_BYTES).trim_end().to_owned() + "\n");
        }
        let context = decoded(&context, false);
        if self.context.as_deref().map_or("", String::as_str) != context {
            self.context = (!context.is_empty()).then(|| Arc::new(context.into_owned()));
        }
    }
}

impl Iterator for Splitter<'_> {
    type Item = Excerpt;

    fn next(&mut self) -> Option<Excerpt> {
        let rest = &self.text[self.next_passage..];
        let blank = &rest[..rest.find(|c: char| !c.is_whitespace())?];
        // A row's first cells may be empty, so a line keeps its indentation.
        let indentation = blank.bytes().rev().take_while(|byte| matches!(byte, b' ' | b'\t'));
        let start = self.next_passage + blank.len() - indentation.take(SHORTEST_BYTES / 2).count();
        if self.is_short {
            self.next_passage = self.text.len();
            return Some(self.excerpt(start, false));
        }
        while self.next_line <= start {
            self.read_line();
        }
        self.update_context(start);
        let begins_in_json = self.last_line == Line::Json;
        let mut end = start + passage_len(&self.text[start..], self.last_line == Line::Row);
        while self.next_line < end {
            let may_end = self.next_line - start >= SHORTEST_BYTES;
            if may_end && self.heading_level().is_some() {
                end = self.next_line;
            } else {
                self.read_line();
            }
        }
        self.next_passage = end;
        Some(self.excerpt(start, begins_in_json))
    }
}
