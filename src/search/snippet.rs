//! The passage of a claim that best answers a question.

use hashbrown::HashMap;

use super::terms::{Term, each_term, each_word};
use crate::{
    activity::Object,
    text::{GraphFields, decoded},
};

/// The matches that count together lie within this many characters.
const PASSAGE_CHARS: usize = 220;
const SNIPPET_CHARS: usize = 320;

/// It is taken from the content or, where there is none, from the file's name or the cell.
pub fn snippet(object: &Object, weights: &[(Term, f32)]) -> String {
    let content = decoded(&object.content, GraphFields::Dropped);
    let texts = [content.trim(), &object.file_name, &object.cell];
    let text = texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
    if text.chars().nth(SNIPPET_CHARS).is_none() {
        return text.to_owned();
    }
    let (first, last) = best_passage(text, weights);
    let lead = SNIPPET_CHARS.saturating_sub(text[first..last].chars().count()) / 3;
    let start = text[..first].char_indices().rev().take(lead).last().map_or(first, |(at, _)| at);
    let end =
        text[start..].char_indices().nth(SNIPPET_CHARS).map_or(text.len(), |(at, _)| start + at);
    // It begins and ends between two words, where there is a space nearby.
    let start = text[start..first]
        .find(char::is_whitespace)
        .filter(|_| start > 0)
        .map_or(start, |at| start + at);
    let cut = text.get(last..end).and_then(|tail| tail.rfind(char::is_whitespace));
    let end = cut.filter(|_| end < text.len()).map_or(end, |at| last + at);
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    [ellipsis(start > 0), text[start..end].trim(), ellipsis(end < text.len())].concat()
}

/// A word that has some of the question's terms.
struct Match {
    start: usize,
    /// How many characters come before it.
    chars: usize,
    term: usize,
}

/// The bytes of the stretch whose different terms weigh most.
fn best_passage(text: &str, weights: &[(Term, f32)]) -> (usize, usize) {
    let numbers: HashMap<_, _> = weights.iter().map(|(term, _)| *term).zip(0..).collect();
    let (mut known, mut window) =
        (HashMap::<_, Vec<usize>>::new(), std::collections::VecDeque::new());
    let (mut counts, mut weight, mut best) = (vec![0; weights.len()], 0.0, (0.0, (0, 0)));
    let (mut counted_to, mut chars) = (0, 0);
    each_word(text, |at, word| {
        let terms = known.entry(word).or_insert_with(|| {
            let mut terms = Vec::new();
            each_term(word, |term| terms.extend(numbers.get(&term)));
            terms
        });
        for &term in &*terms {
            (chars, counted_to) = (chars + text[counted_to..at].chars().count(), at);
            while let Some(old) =
                window.pop_front_if(|it: &mut Match| it.chars + PASSAGE_CHARS < chars)
            {
                counts[old.term] -= 1;
                weight -= if counts[old.term] == 0 { f64::from(weights[old.term].1) } else { 0.0 };
            }
            weight += if counts[term] == 0 { f64::from(weights[term].1) } else { 0.0 };
            counts[term] += 1;
            window.push_back(Match { start: at, chars, term });
            // The margin keeps rounding from preferring a later passage that is no better.
            if weight > best.0 + 1e-6 {
                best = (weight, (window[0].start, at + word.len()));
            }
        }
    });
    best.1
}
