//! Splits a text once, along its own seams, into the passages that a search ranks and shows. It is
//! pure.
//!
//! | Text | A passage is |
//! |---|---|
//! | prose | paragraphs, or sentences of a long one, under their Markdown headings |
//! | a table | some rows, under the header |
//! | JSON | some lines or objects, with their escapes read |
//! | a graph | an entity with its facts and relations |

mod graph;
mod graph_json;
mod passage;
mod seams;
mod splitter;
mod table;
#[cfg(test)]
mod tests;

pub use graph_json::parse_graph;
use itertools::Either;
pub use passage::{Name, Passage, Quote, Source, shortened};

/// A text's passages, each with the text to index. Only a note is read as a graph.
pub fn split(text: &str, source: Source) -> impl Iterator<Item = (Passage, String)> {
    match Some(text).filter(|_| source == Source::Content).and_then(parse_graph) {
        Some(graph) => Either::Left(graph.into_passages()),
        None => Either::Right(splitter::Splitter::new(text, source).map(|excerpt| {
            let indexed = excerpt.quote(&text[excerpt.range()]).to_string();
            (Passage::Text(excerpt), indexed)
        })),
    }
}
