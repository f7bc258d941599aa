//! Log lines, from and to the words that tests spell them with.

use itertools::Itertools;
use serde_json::{from_value, json, to_value};

use super::{
    Statement, World,
    words::{cell_of, words_for},
};
use crate::activity::{Activity, ActivityId, Stamp};

impl World {
    pub(super) fn next_id(&mut self) -> ActivityId {
        self.ids_used += 1;
        ActivityId::parse(&format!("mangrove:act:{:024x}", self.ids_used))
    }

    /// `#a1` is the activity id of the first line with that object id, and `##a1` of the second.
    pub fn id(&self, word: &str) -> String {
        let name = word.trim_start_matches('#');
        let Some(skipped) = (word.len() - name.len()).checked_sub(1) else { return word.into() };
        let lines = self.lines.iter().map(|(_, line)| line);
        let mut named = lines.filter(|line| line.object().is_some_and(|it| it.id == name));
        named.nth(skipped).map_or(word, Activity::id).to_owned()
    }

    /// The object id of the line with this activity id.
    pub(super) fn name(&self, activity_id: &str) -> Option<&str> {
        let (_, line) = self.lines.iter().rfind(|(_, line)| line.id() == activity_id)?;
        Some(&line.object()?.id)
    }

    /// The line that a statement such as `ana Undo/Add a1 target=bob` spells out.
    pub(super) fn spelled_line(&mut self, statement: &Statement, now: Stamp) -> Activity {
        let (verb, undone) = statement.verb.split_once('/').unzip();
        let has_object = ["Create", "Update", "Delete"].contains(&statement.verb);
        let id = statement.option("id").map(|it| self.id(it));
        let line = json!({
            "id": id.unwrap_or_else(|| self.next_id().to_string()),
            "type": verb.unwrap_or(statement.verb),
            "undoType": undone,
            "actor": statement.caller.actor(),
            "to": statement.addresses("to"),
            "cc": statement.addresses("cc"),
            "target": statement.address("target"),
            "object": has_object.then(|| statement.object()),
            "inReplyTo": self.id(statement.subject()),
            "published": now.coarse(),
        });
        from_value(line).unwrap()
    }

    pub(super) fn spell(&self, activity: &Activity) -> String {
        let line = to_value(activity).unwrap();
        let text = |field: &str| line[field].as_str();
        let verb = [text("type"), text("undoType")].into_iter().flatten().join("/");
        let about =
            text("inReplyTo").map(|id| self.name(id).map_or(id.to_owned(), |it| format!("#{it}")));
        let object = activity.object();
        let words = [
            Some(verb),
            object.map(|it| it.id.clone()).or(about),
            object.filter(|it| it.cell != cell_of(&it.id)).map(|it| format!("cell={}", it.cell)),
            text("target").map(|it| format!("target={}", words_for([it]))),
            activity.addresses().next().map(|_| format!("to={}", words_for(activity.addresses()))),
        ];
        words.into_iter().flatten().join(" ")
    }
}
