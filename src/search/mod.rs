//! Ranked search, with no model and no language setting. It is pure.
//!
//! A passage's score is BM25 (Robertson and Zaragoza, 2009) over the question's words. Two words match by
//! the character 4-grams that they share, which stand in for a stemmer. Names and accents that
//! match as typed earn more. As in tantivy, segments never change, and a reader sees each through
//! a mask. Every statistic is counted through that mask, so nothing unseen can move a score.

mod best;
mod builder;
mod corpus;
mod highlighter;
mod lists;
mod newest;
mod numbers;
mod pieces;
mod question;
mod ranking;
mod segment;
mod statistics;
mod tokens;

pub use best::{Best, Found};
pub use builder::SegmentBuilder;
pub use corpus::{ClaimAddress, Corpus};
pub use highlighter::Highlighter;
pub use newest::NewestGraphs;
pub use question::Question;
pub use ranking::{Ranking, Scorer};
pub use segment::{LargeText, Segment, TextId, TextIndex};
pub use statistics::{SegmentReader, Statistics};
