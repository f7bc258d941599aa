//! The passage of a claim that best answers a question.

use std::{collections::VecDeque, ops::Range};

use hashbrown::HashMap;

use super::{
    Ranking,
    question::Lookup,
    tokens::{Term, Token, Word, each_token, joined_across},
};
use crate::text::Decoded;

/// The matches that count together lie within this many characters.
const PASSAGE_CHARS: usize = 220;
const CACHED_WORDS: usize = 50_000;

/// A part of the score, and what a token earns by it.
type Earns = (usize, u32);

/// Finds the stretch of a text whose different matches weigh most.
pub struct Passage {
    by_lookup: HashMap<Lookup, Vec<Earns>>,
    by_word: HashMap<Box<str>, Vec<Earns>>,
    /// The matches within reach, with how many characters come before each.
    window: VecDeque<(Range<usize>, usize, Earns)>,
    chars: usize,
    best_weight: u64,
    best: Range<usize>,
    /// The heaviest match in `best`.
    focus: Range<usize>,
}

impl Passage {
    pub const SNIPPET_CHARS: usize = 320;

    pub fn new(ranking: &Ranking) -> Self {
        let mut by_lookup = HashMap::<_, Vec<_>>::new();
        for (number, part) in ranking.parts.iter().enumerate() {
            part.weights.iter().for_each(|(it, weight)| {
                by_lookup.entry(ranking.question.lookups[*it]).or_default().push((number, *weight))
            });
        }
        Self {
            by_lookup,
            by_word: HashMap::new(),
            window: VecDeque::new(),
            chars: 0,
            best_weight: 0,
            best: 0..0,
            focus: 0..0,
        }
    }

    /// Call it before each text.
    pub fn reset(&mut self) {
        (self.window, self.chars, self.best_weight, self.best, self.focus) = Default::default();
    }

    /// `offset` is the slice's place in the whole text.
    pub fn add_text(&mut self, offset: usize, slice: &str) {
        let (mut at, mut previous, mut matches) = (offset, (offset, ""), Vec::new());
        for chunk in slice.split(|c: char| c.is_ascii_whitespace()) {
            if let Some(joined) = joined_across(previous.1, chunk) {
                matches.extend(
                    self.earnings(&Token::Joined(joined))
                        .into_iter()
                        .map(|it| (previous.0..at + chunk.len(), it)),
                );
            }
            each_token(chunk, |range, token| {
                matches.extend(
                    self.earnings(&token)
                        .into_iter()
                        .map(|it| (at + range.start..at + range.end, it)),
                )
            });
            matches.sort_by_key(|(range, _)| range.end);
            let mut counted = at;
            for (range, earns) in matches.drain(..) {
                self.chars += chunk[counted - at..range.end - at].chars().count();
                counted = range.end;
                self.add_match(range, earns);
            }
            self.chars += chunk[counted - at..].chars().count() + 1;
            (previous, at) = ((at, chunk), at + chunk.len() + 1);
        }
    }

    fn earnings(&mut self, token: &Token) -> Vec<Earns> {
        let of = |lookup| self.by_lookup.get(&lookup).cloned().unwrap_or_default();
        match token {
            Token::Joined(pieces) => of(Lookup::Exactly(Term::of_joined(pieces))),
            Token::Name(name) => of(Lookup::Exactly(Term::of_name(name))),
            Token::Word(typed) => self.by_word.get(*typed).cloned().unwrap_or_else(|| {
                let word = Word::of(typed);
                let lookups = word
                    .forms()
                    .chain([word.exact])
                    .map(Lookup::InAnyForm)
                    .chain([Lookup::Exactly(word.exact)]);
                let mut all: Vec<_> =
                    lookups.filter_map(|it| self.by_lookup.get(&it)).flatten().copied().collect();
                all.sort_unstable();
                let sums: Vec<_> = all
                    .chunk_by(|a, b| a.0 == b.0)
                    .map(|it| (it[0].0, it.iter().map(|it| it.1).fold(0, u32::saturating_add)))
                    .collect();
                self.by_word.extend(
                    (self.by_word.len() < CACHED_WORDS).then(|| ((*typed).into(), sums.clone())),
                );
                sums
            }),
        }
    }

    fn add_match(&mut self, range: Range<usize>, earns: Earns) {
        // Only a part's best match counts, and of two alike the later stays within reach for longer.
        self.window.retain(|(_, chars, old)| {
            chars + PASSAGE_CHARS >= self.chars && (old.0 != earns.0 || old.1 > earns.1)
        });
        if self.window.iter().any(|it| it.2.0 == earns.0) {
            return;
        }
        self.window.push_back((range.clone(), self.chars, earns));
        let weight = self.window.iter().map(|it| u64::from(it.2.1)).sum();
        if weight > self.best_weight {
            self.best =
                self.window.iter().map(|it| it.0.start).min().unwrap_or(range.start)..range.end;
            self.focus =
                self.window.iter().max_by_key(|it| it.2.1).map_or(range, |it| it.0.clone());
            self.best_weight = weight;
        }
    }

    /// About `chars` characters around the passage. In a graph they stay within one entity, and come with its name.
    pub fn snippet(&self, Decoded { text, entities }: &Decoded, chars: usize) -> String {
        if text.trim().chars().nth(chars).is_none() {
            return text.trim().to_owned();
        }
        let entity = entities
            .iter()
            .find(|(all, _)| all.contains(&self.focus.start) && self.focus.end <= all.end);
        let bounds = entity.map_or(0..text.len(), |(all, _)| all.clone());
        let best = self.best.start.max(bounds.start)..self.best.end.min(bounds.end);
        let Range { start: first, end: last } =
            if text[best.clone()].chars().nth(chars).is_none() { best } else { self.focus.clone() };
        let lead = chars.saturating_sub(text[first..last].chars().count()) / 3;
        let start = text[bounds.start..first]
            .char_indices()
            .rev()
            .take(lead)
            .last()
            .map_or(first, |(at, _)| bounds.start + at);
        let end = text[start..bounds.end]
            .char_indices()
            .nth(chars)
            .map_or(bounds.end, |(at, _)| start + at);
        // It begins and ends between two words, where there is a space nearby.
        let start = text[start..first]
            .find(char::is_whitespace)
            .filter(|_| start > bounds.start)
            .map_or(start, |at| start + at);
        let cut = text.get(last..end).and_then(|tail| tail.rfind(char::is_whitespace));
        let end = cut.filter(|_| end < bounds.end).map_or(end, |at| last + at);
        let name =
            entity.filter(|(_, name)| name.start < start || name.end > end).map(|(_, name)| {
                text[name.clone()].chars().take(chars / 3).chain(": ".chars()).collect()
            });
        let ellipsis = |is_cut| if is_cut { "…" } else { "" };
        name.unwrap_or(String::new())
            + ellipsis(start > bounds.start)
            + text[start..end.max(start)].trim()
            + ellipsis(end < bounds.end)
    }
}
