//! Ranked search, with no model and no language setting. It is pure.
//!
//! The score is BM25 over words and their character n-grams, which stand in for a stemmer. Every
//! statistic is counted over the reader's own claims, so nothing unseen can move a score.

mod ranking;
mod segment;
mod snippet;
mod terms;

pub use ranking::{Memory, Ranking};
pub use segment::{Segment, SegmentBuilder};
pub use snippet::snippet;
pub use terms::Question;
