//! Ranked search, with no model and no language setting. This module is pure.
//!
//! A passage's score is BM25 (Robertson and Zaragoza, 2009) over the query's words. Words match by
//! shared character 4-grams, which stand in for a stemmer. Names and accents that match as typed
//! score more. As in tantivy, segments never change, and a reader sees each through a mask. Every
//! statistic is counted through that mask, so text hidden from the reader cannot affect a score.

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
pub use corpus::Corpus;
pub use highlighter::Highlighter;
pub use newest::NewestGraphs;
pub use question::Question;
pub use ranking::{Ranking, Scorer};
pub use segment::{LargeText, Segment, TextId, TextIndex};
pub use statistics::{SegmentReader, Statistics};
