//! Reads a knowledge graph as the proxy shares it. Fields that the proxy does not send become
//! facts, so that nothing an agent wrote is lost to search.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Name,
    graph::{Graph, Line},
};
use crate::text::decoded;

const BOOKKEEPING: [&str; 4] = ["createdAt", "updatedAt", "mergedAt", "sourceSessionId"];
/// In 1973. An earlier time is missing, or is not in milliseconds, and would show a false date.
const EARLIEST_TIMESTAMP: f64 = 1e11;

/// An object's fields. Only one object is taken apart at a time, which keeps memory low.
#[derive(Deserialize)]
struct Fields<'a>(#[serde(borrow)] BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    fn of(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    /// A field of another type is left for [`Self::others`].
    fn take<T: Deserialize<'a>>(&mut self, name: &str) -> Option<T> {
        let value = serde_json::from_str(self.0.get(name)?.get()).ok()?;
        self.0.remove(name);
        Some(value)
    }

    /// Each remaining field as `name: value`, less the bookkeeping.
    fn others(self) -> impl Iterator<Item = String> {
        let says_something = |(name, value): &(String, &RawValue)| {
            !BOOKKEEPING.contains(&&**name) && !["null", "[]"].contains(&value.get())
        };
        let fields = self.0.into_iter().filter(says_something);
        fields.map(|(name, value)| name + ": " + &decoded(value.get(), true))
    }

    fn appended_to(self, text: String) -> String {
        [text].into_iter().chain(self.others()).join(", ")
    }
}

/// `None` unless the content is a graph, alone or in a Markdown fence.
pub fn parse_graph(content: &str) -> Option<Graph> {
    let json = content.trim_start_matches('\u{feff}').trim().trim_matches('`');
    let json = json.trim_start_matches("json").trim_start();
    let mut fields = Fields::of(Some(json).filter(|json| json.starts_with('{'))?)?;
    let entities: Vec<&RawValue> = fields.take("entities").unwrap_or_default();
    let relations: Vec<&RawValue> = fields.take("relations").unwrap_or_default();
    if entities.is_empty() && relations.is_empty() {
        return None;
    }
    let relations: Vec<_> = relations.into_iter().map(relation).collect::<Option<_>>()?;
    let mut by_end = HashMap::<Name, Vec<Line>>::new();
    for (ends, text) in &relations {
        for name in ends.iter().dedup() {
            by_end.entry(*name).or_default().push(Line::new(text));
        }
    }
    let mut graph = Graph::default();
    for json in entities {
        let (name, heading, facts) = entity(json)?;
        graph.add_entity(name, &heading, facts, by_end.remove(&name).unwrap_or_default());
    }
    for field in fields.others() {
        graph.add_entity(Name::of(&field), &field, Vec::new(), Vec::new());
    }
    for (ends, text) in relations {
        graph.add_relation(ends, &text);
    }
    Some(graph)
}

/// Its name, its heading and its facts.
fn entity(json: &RawValue) -> Option<(Name, String, Vec<Line>)> {
    let mut fields = Fields::of(json.get())?;
    let name: String = fields.take("name")?;
    let heading = match fields.take::<String>("entityType") {
        Some(kind) if !kind.is_empty() => format!("{name} ({kind})"),
        _ => name.clone(),
    };
    let observations: Vec<&RawValue> = fields.take("observations").unwrap_or_default();
    let mut facts: Vec<_> = observations.into_iter().map(fact).collect::<Option<_>>()?;
    facts.extend(fields.others().map(|field| Line::new(&field)));
    Some((Name::of(&name), heading, facts))
}

fn fact(json: &RawValue) -> Option<Line> {
    let Some(mut fields) = Fields::of(json.get()) else {
        return Some(Line::new(&serde_json::from_str::<String>(json.get()).ok()?));
    };
    let content = fields.take("content").unwrap_or_default();
    let timestamp = fields.take("timestamp").filter(|it| *it >= EARLIEST_TIMESTAMP);
    let timestamp = timestamp.unwrap_or(0.0) as i64;
    let confidence = fields.take("confidence").filter(|confidence| *confidence < 1.0);
    Some(Line { timestamp, confidence, ..Line::new(&fields.appended_to(content)) })
}

/// Its ends, and its text.
fn relation(json: &RawValue) -> Option<([Name; 2], String)> {
    let mut fields = Fields::of(json.get())?;
    let from: String = fields.take("from")?;
    let to: String = fields.take("to")?;
    let kind: String = fields.take("relationType").unwrap_or_default();
    Some(([Name::of(&from), Name::of(&to)], fields.appended_to(format!("{from} {kind} {to}"))))
}
