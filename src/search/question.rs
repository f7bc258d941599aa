//! Parses a query into the words, joined pieces and names to search for.

use std::ops::Range;

use hashbrown::HashMap;
use itertools::Itertools;

use super::{
    pieces::{Class, Piece, each_group, span},
    tokens::{JOINED_PIECES, Term, Token, Word, each_token_of, is_sign, join},
};

/// At most this many words of a question look up one n-gram, so that its postings are read only a
/// few times however long the question is.
const GRAM_USES: usize = 16;

/// A term to look up, and whether it must be a word's exact form, any spelling, or an n-gram.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Lookup {
    Exactly(Term),
    InAnyForm(Term),
    Gram(Term),
}

/// One part of the query. Each `usize` is an index into [`Question::lookups`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Asked {
    Word(QueryWord),
    /// Adjacent pieces, looked up both as a single word and as a joined token.
    Joined([usize; 2]),
    /// A whole name, or a word with a sign. A full match outranks a match of only its pieces.
    Name {
        lookups: Vec<usize>,
        outranks: Outranks,
    },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct QueryWord {
    pub exact: usize,
    pub simple: usize,
    /// Finds the word written as several pieces, such as `e-mail` for `email`.
    pub joined: usize,
    pub grams: Vec<usize>,
    pub length: u32,
    pub has_accents: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Outranks {
    /// For a compound such as `well-known`. Holds its pieces' indexes in [`Question::asked`].
    ItsPieces(Vec<usize>),
    /// A code such as `LB-12` names one thing, so no other word can stand in for it.
    EveryWord,
}

/// A query word as typed. It is matched if any of `any_of` is, or all of a nonempty `all_of`. Both
/// hold indexes into [`Question::asked`].
pub(super) struct Typed {
    pub text: String,
    pub any_of: Vec<usize>,
    pub all_of: Vec<usize>,
}

#[derive(Default)]
pub struct Question {
    pub(super) lookups: Vec<Lookup>,
    pub(super) asked: Vec<Asked>,
    pub(super) typed: Vec<Typed>,
    gram_uses: HashMap<Term, usize>,
    words: HashMap<Term, usize>,
    lookup_places: HashMap<Lookup, usize>,
    asked_places: HashMap<Asked, usize>,
}

/// What one group's tokens have added to the query, as indexes into [`Question::asked`].
#[derive(Default)]
struct Parts {
    words: Vec<usize>,
    joins: Vec<usize>,
    whole: Option<usize>,
    /// The lookups that find the whole group. These are indexes into [`Question::lookups`].
    spellings: Vec<usize>,
}

impl Question {
    pub fn new(query: &str) -> Self {
        let mut question = Self::default();
        let mut names = Vec::<Range<usize>>::new();
        each_group(query, |group| {
            question.add_group(query, group);
            names.extend(
                group.iter().filter(|it| it.class.is_of_a_name()).map(|it| it.range.clone()),
            );
        });
        let is_apart =
            |pair: &[Range<usize>]| query[pair[0].end..pair[1].start].contains(char::is_whitespace);
        let are_neighbours = |a: &Range<usize>, b: &Range<usize>| {
            query[a.end..b.start].trim().len() <= usize::from(!query[a.end..b.start].contains(' '))
        };
        for run in names
            .chunk_by(are_neighbours)
            .flat_map(|it| (2..=JOINED_PIECES).flat_map(move |size| it.windows(size)))
        {
            if run.windows(2).any(is_apart) {
                let lookups = question.joined(&join(run.iter().map(|it| &query[it.clone()])));
                question.ask(Asked::Joined(lookups));
            }
        }
        question
    }

    fn add_group(&mut self, query: &str, group: &[Piece]) {
        let mut tokens = Vec::new();
        each_token_of(query, group, |range, token| tokens.push((range, token)));
        let start = tokens.iter().map(|it| it.0.start).min().unwrap_or(0);
        let text = &query[start..tokens.iter().map(|it| it.0.end).max().unwrap_or(start)];
        let has_non_letters = group.iter().any(|it| it.class != Class::Letters);
        let is_code =
            has_non_letters || text.contains('_') || group.len() > 2 && !text.contains('-');
        let Parts { mut words, joins, spellings, mut whole } = self.add_tokens(tokens, group);
        if !spellings.is_empty() {
            let outranks =
                if is_code { Outranks::EveryWord } else { Outranks::ItsPieces(words.clone()) };
            whole = Some(self.ask(Asked::Name { lookups: spellings, outranks }));
        }
        let (any_of, all_of) = match whole {
            // Match unspaced text by its bigrams, which follow the single letters in `words`.
            None if group[0].class == Class::Unspaced && group.len() > 1 => {
                (words.split_off(group.len()), Vec::new())
            }
            // Within a longer name, only the short runs of its pieces are indexed.
            Some(whole) if group.len() > JOINED_PIECES => (vec![whole], [words, joins].concat()),
            Some(whole) if has_non_letters || group.len() == 1 => (vec![whole], Vec::new()),
            whole => (whole.into_iter().collect(), words),
        };
        // The `s` of `Ana's` is no word.
        if !query[..start].ends_with(['\'', '’']) || text.len() > 2 {
            self.typed.push(Typed { text: text.to_owned(), any_of, all_of });
        }
    }

    fn add_tokens(&mut self, tokens: Vec<(Range<usize>, Token)>, group: &[Piece]) -> Parts {
        let mut parts = Parts::default();
        let is_mixed = matches!(group, [piece] if piece.class == Class::Mixed);
        for (range, token) in tokens {
            let is_whole = range.start <= span(group).start && range.end >= span(group).end;
            match token {
                // Skip a short number within a name: the 6 of `IL6` means nothing alone.
                Token::Word(typed)
                    if group[0].class == Class::Letters
                        && typed.len() <= 2
                        && typed.bytes().all(|it| it.is_ascii_digit()) => {}
                Token::Word(typed) => {
                    parts.words.push(self.add_word(typed));
                    if typed.contains(is_sign) || is_mixed {
                        let name = self.add_name(Word::of(typed).exact, Outranks::EveryWord);
                        parts.whole = is_whole.then_some(name);
                    }
                }
                Token::Joined(pieces) if is_whole => parts.spellings.extend(self.joined(&pieces)),
                Token::Joined(pieces) => {
                    let lookups = self.joined(&pieces);
                    parts.joins.push(self.ask(Asked::Joined(lookups)));
                }
                Token::Name(name) => {
                    self.add_name(Term::of_name(name), Outranks::ItsPieces(parts.words.clone()));
                }
            }
        }
        parts
    }

    fn add_name(&mut self, term: Term, outranks: Outranks) -> usize {
        let lookups = vec![self.look_up(Lookup::Exactly(term))];
        self.ask(Asked::Name { lookups, outranks })
    }

    fn add_word(&mut self, typed: &str) -> usize {
        let Word { exact, simple, grams, length } = Word::of(typed);
        if let Some(known) = self.words.get(&exact) {
            return *known;
        }
        let has_accents = Word::of(typed.trim_matches(is_sign)).exact != Term::of(&simple);
        let [simple, joined] = self.joined(&simple);
        let mut word = QueryWord {
            exact: self.look_up(Lookup::Exactly(exact)),
            simple,
            joined,
            grams: Vec::new(),
            length,
            has_accents,
        };
        for gram in grams.into_iter().unique() {
            let uses = self.gram_uses.entry(gram).or_default();
            *uses += 1;
            if *uses <= GRAM_USES {
                word.grams.push(self.look_up(Lookup::Gram(gram)));
            }
        }
        let asked = self.ask(Asked::Word(word));
        self.words.insert(exact, asked);
        asked
    }

    fn joined(&mut self, text: &str) -> [usize; 2] {
        [Lookup::InAnyForm(Term::of(text)), Lookup::Exactly(Term::of_joined(text))]
            .map(|it| self.look_up(it))
    }

    fn look_up(&mut self, lookup: Lookup) -> usize {
        *self.lookup_places.entry(lookup).or_insert_with(|| {
            self.lookups.push(lookup);
            self.lookups.len() - 1
        })
    }

    fn ask(&mut self, asked: Asked) -> usize {
        *self.asked_places.entry(asked.clone()).or_insert_with(|| {
            self.asked.push(asked);
            self.asked.len() - 1
        })
    }
}
