//! Ranked search, with no model and no language setting. It is pure.
//!
//! The score is BM25 (Robertson and Zaragoza, 2009) over the question's words. A word of a claim counts for a word of the
//! question by the character 4-grams that they share, which stand in for a stemmer. Names and accents that
//! match as typed earn more. Every statistic is counted over the reader's own claims, so nothing unseen can move a score.

mod best;
mod builder;
mod lists;
mod pieces;
mod question;
mod ranking;
mod segment;
mod snippet;
mod tokens;

pub use best::{Best, Found};
pub use builder::SegmentBuilder;
pub use question::Question;
pub use ranking::{Covered, Ranking, Scores, Statistics};
pub use segment::Segment;
pub use snippet::Passage;

/// A text in parts of about `bytes`, each with its offset. They end at white space, where there is any.
pub fn slices(text: &str, bytes: usize) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = Some(&text[start..]).filter(|it| !it.is_empty())?;
        let most = rest.ceil_char_boundary(bytes);
        let space =
            rest[..most].rfind(|c: char| c.is_ascii_whitespace()).filter(|_| most < rest.len());
        let len = space.map_or(most, |at| at + 1);
        start += len;
        Some((start - len, &rest[..len]))
    })
}
