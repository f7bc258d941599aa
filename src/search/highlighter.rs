//! Finds the matches within one passage, for when only some of it can be shown.

use std::ops::Range;

use hashbrown::HashMap;
use itertools::Itertools;

use super::{
    Ranking,
    question::Lookup,
    tokens::{Term, Token, Word, each_token},
};
use crate::passages::{Quote, shortened};

/// The weight of each query term.
#[derive(Default)]
pub struct Highlighter(HashMap<Term, u64>);

impl Highlighter {
    pub fn new(ranking: &Ranking) -> Self {
        let mut weights = HashMap::new();
        for (lookup, weight) in ranking.clauses.iter().flat_map(|clause| &clause.weights) {
            let (Lookup::Exactly(term) | Lookup::InAnyForm(term) | Lookup::Gram(term)) =
                ranking.question.lookups[*lookup];
            *weights.entry(term).or_default() += u64::from(*weight);
        }
        Self(weights)
    }

    /// Each token that matches, and its weight.
    fn matches(&self, text: &str) -> Vec<(Range<usize>, u64)> {
        let weight_of = |term| self.0.get(&term).copied().unwrap_or(0);
        let mut matches = Vec::new();
        each_token(text, |range, token| {
            let weight = match token {
                Token::Joined(pieces) => weight_of(Term::of_joined(&pieces)),
                Token::Name(name) => weight_of(Term::of_name(name)),
                Token::Word(typed) => {
                    let word = Word::of(typed);
                    word.forms().chain([word.exact]).map(weight_of).sum()
                }
            };
            matches.extend((weight > 0).then_some((range, weight)));
        });
        matches
    }

    /// The total weight of a line's matches, leaving out words that are also in its heading.
    pub fn weight_beyond(&self, heading: &str, line: &str) -> u64 {
        let matches = self.matches(line).into_iter();
        matches.filter(|(range, _)| !heading.contains(&line[range.clone()])).map(|it| it.1).sum()
    }

    /// The first match that matters. Lines that match far less than the best do not count, and
    /// neither do weak matches such as `the`.
    fn first_match(&self, text: &str) -> Option<Range<usize>> {
        let mut lines = Vec::new();
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            let matches = self.matches(line);
            let distinct = matches.iter().unique_by(|(range, _)| &line[range.clone()]);
            lines.push((distinct.map(|(_, weight)| weight).sum::<u64>(), start, matches));
            start += line.len();
        }
        let best = lines.iter().map(|(weight, ..)| *weight).max()?;
        let (_, start, matches) = lines.into_iter().find(|(weight, ..)| 10 * weight > 9 * best)?;
        let best = matches.iter().map(|(_, weight)| *weight).max()?;
        let strong = matches.into_iter().filter(|(_, weight)| 2 * weight > best);
        strong.map(|(it, _)| start + it.start..start + it.end).min_by_key(|range| range.start)
    }

    /// About `bytes` of a passage, around its first match.
    pub fn cut(&self, Quote { context, body }: &Quote, bytes: usize) -> String {
        let mut context = shortened(context.trim_end(), bytes / 2);
        let room = bytes.saturating_sub(context.len());
        context += if context.is_empty() { "" } else { "\n" };
        let first = self.first_match(body).unwrap_or_default();

        // Start the excerpt at a nearby line break if there is any, and otherwise between words.
        let lead = room.saturating_sub(first.len()) / 3;
        let earliest = body.ceil_char_boundary(first.start.saturating_sub(lead));
        let before = &body[earliest..first.start];
        let start = match before.rfind('\n').or(before.find(' ').filter(|_| earliest > 0)) {
            Some(at) => earliest + at + 1,
            None => earliest,
        };
        let mut end = body.floor_char_boundary(start + room);
        if let Some(after) = body.get(first.end..end).filter(|_| end < body.len()) {
            end = after.rfind('\n').or(after.rfind(' ')).map_or(end, |at| first.end + at);
        }
        let ellipsis = |is_cut| if is_cut { "…" } else { "" };
        context + ellipsis(start > 0) + &body[start..end] + ellipsis(end < body.len())
    }
}
