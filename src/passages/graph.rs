//! A knowledge graph, split into a passage for each entity.
//!
//! A relation is shown with both of its ends. It also has a passage of its own, for when newer
//! graphs supersede both ends. A long entity is indexed in parts.

use std::{cmp::Reverse, ops::Range};

use itertools::Itertools;
use time::{Date, UtcDateTime};

use super::{
    Name, Passage, Quote,
    passage::{LONGEST_BYTES, PASSAGE_BYTES, shortened},
    seams::passage_len,
};

/// How much of a name and a type is repeated with each part of an entity.
const HEADING_BYTES: usize = 200;

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// For each passage, its node and its lines there.
    parts: Vec<(usize, Range<usize>)>,
}

/// An entity or a relation.
struct Node {
    heading: String,
    names: [Name; 2],
    is_entity: bool,
    lines: Vec<Line>,
}

#[derive(Default)]
pub struct Line {
    pub text: String,
    /// In milliseconds, or 0.
    pub timestamp: i64,
    pub confidence: Option<f32>,
    pub is_shown: bool,
}

impl Graph {
    pub(super) fn add_entity(
        &mut self,
        name: Name,
        heading: &str,
        facts: Vec<Line>,
        relations: Vec<Line>,
    ) {
        self.add([name; 2], true, heading, facts, relations);
    }

    pub(super) fn add_relation(&mut self, ends: [Name; 2], text: &str) {
        self.add(ends, false, text, Vec::new(), Vec::new());
    }

    fn add(
        &mut self,
        names: [Name; 2],
        is_entity: bool,
        heading: &str,
        mut facts: Vec<Line>,
        relations: Vec<Line>,
    ) {
        if heading.len() > HEADING_BYTES {
            facts.push(Line::new(heading));
        }
        let is_long =
            facts.iter().chain(&relations).map(Line::bytes).sum::<usize>() > LONGEST_BYTES;
        let lines: Vec<_> = if is_long {
            let newest_first = facts.into_iter().rev().sorted_by_key(|it| Reverse(it.timestamp));
            newest_first.interleave(relations).flat_map(Line::into_pieces).collect()
        } else {
            facts.into_iter().chain(relations).collect()
        };
        let mut start = 0;
        let mut bytes = 0;
        for (number, line) in lines.iter().enumerate() {
            if is_long && number > start && bytes + line.bytes() > PASSAGE_BYTES {
                self.parts.push((self.nodes.len(), start..number));
                start = number;
                bytes = 0;
            }
            bytes += line.bytes();
        }
        self.parts.push((self.nodes.len(), start..lines.len()));
        let heading = shortened(heading, HEADING_BYTES) + "\n";
        self.nodes.push(Node { heading, names, is_entity, lines });
    }

    /// Each passage, with the text to index.
    pub(super) fn into_passages(mut self) -> impl Iterator<Item = (Passage, String)> {
        let parts = std::mem::take(&mut self.parts);
        (0..).zip(parts).map(move |(number, (node, lines))| {
            let Node { heading, names, is_entity, .. } = &self.nodes[node];
            let lines = &self.nodes[node].lines[lines];
            let bytes = (heading.len() + lines.iter().map(Line::bytes).sum::<usize>()) as u16;
            let text = heading.clone() + &lines.iter().map(Line::indexed).join("\n");
            (Passage::Graph { number, bytes, names: *names, is_entity: *is_entity }, text)
        })
    }

    /// A passage's text, and its entity's place in the graph. For a part of a long entity, that is
    /// the part's matching lines and then the entity's newest. No line is shown twice, so it is
    /// `None` if earlier quotes have shown them all. `weight` is given a heading and a line.
    pub fn take_quote(
        &mut self,
        number: u32,
        weight: impl Fn(&str, &str) -> u64,
    ) -> Option<(usize, Quote)> {
        let (node, part) = self.parts.get(number as usize)?.clone();
        let Node { heading, lines, .. } = &mut self.nodes[node];
        let is_long = part.len() < lines.len();
        let mut body = String::new();
        if is_long {
            let weights = part.map(|at| (weight(heading, &lines[at].indexed()), at));
            let matching = weights.sorted_by_key(|(weight, _)| Reverse(*weight)).collect_vec();
            let least = matching.first().map_or(0, |(best, _)| best / 4);
            for (_, at) in matching.into_iter().filter(|(weight, _)| *weight > least) {
                lines[at].show(&mut body);
            }
        }
        for (count, line) in lines.iter_mut().filter(|line| !line.is_shown).enumerate() {
            if is_long && count > 0 && body.len() + line.bytes() > PASSAGE_BYTES {
                break;
            }
            line.show(&mut body);
        }
        let quote = Quote { context: heading.clone(), body };
        (!is_long || !quote.body.is_empty()).then_some((node, quote))
    }

    /// Whether the quotes have shown only some lines of an entity.
    pub fn has_left_out_lines(&self) -> bool {
        self.nodes.iter().any(|node| !node.lines.iter().map(|line| line.is_shown).all_equal())
    }
}

impl Line {
    pub fn new(text: &str) -> Self {
        Self { text: text.replace(['\u{a0}', '\u{202f}'], " "), ..Self::default() }
    }

    fn bytes(&self) -> usize {
        self.text.len() + if self.timestamp > 0 { "- 2026-01-01: \n" } else { "- \n" }.len()
    }

    fn date(&self) -> Option<Date> {
        let time = UtcDateTime::from_unix_timestamp(self.timestamp / 1000).ok();
        time.filter(|_| self.timestamp > 0).map(UtcDateTime::date)
    }

    /// The date is one word, so that a question for a day finds it, and one for a number does not.
    fn indexed(&self) -> String {
        let date = self.date().map(|date| format!("\t{date}").replace('-', ""));
        self.text.clone() + &date.unwrap_or_default()
    }

    fn into_pieces(self) -> impl Iterator<Item = Self> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let rest = Some(&self.text[start..]).filter(|rest| !rest.is_empty())?;
            let text = rest[..passage_len(rest, false)].to_owned();
            start += text.len();
            Some(Self { text, ..self })
        })
    }

    /// Appends the line to `body`. A fact with full confidence continues the previous line if that
    /// is a sentence with the same date. Any other fact begins a line.
    fn show(&mut self, body: &mut String) {
        if std::mem::replace(&mut self.is_shown, true) {
            return;
        }
        let date = self.date().map(|date| format!("- {date}: "));
        let last_line = body.lines().last().unwrap_or_default();
        let is_same_day = date.as_ref().is_some_and(|date| last_line.starts_with(date));
        let runs_on = is_same_day && self.confidence.is_none();
        if runs_on && body.ends_with('.') {
            body.push(' ');
        } else if !runs_on || !body.ends_with('。') {
            body.extend((!body.is_empty()).then_some('\n'));
            *body += date.as_deref().unwrap_or("- ");
        }
        *body += self.text.trim();
        body.extend(self.confidence.map(|it| format!(" (confidence {it})")));
    }
}
