//! A tenant in memory, and a small language in which to test the pure core against it.
//!
//! A statement is a caller, a verb, words and `name=value` options. `=>` gives the answer that it
//! must get, and without one it must not be refused:
//!
//! ```text
//! ana posts a1 to=bob; bob held => a1; bob.bot admits #a1 => 403 only the human
//! ```
//!
//! | Word | Meaning |
//! |---|---|
//! | `ana`, `ana.bot` | a person and their agent, in the subscription `home` |
//! | `ana@far` | the same account in another subscription |
//! | `ana+`, `ana++` | with the subscription's licence, and with the tenant's too |
//! | `group`, `group@far`, `tenant` | the groups |
//! | `a1`, `#a1`, `-a1` | a post on the cell `a`: its object id, its activity id, its tombstone |
//! | `posts`, `shares`, … | a request, which a rule answers with its lines or a refusal |
//! | `Create`, `Undo/Like`, … | a line that no rule has seen, as an old log may hold |
//! | `claims`, `held`, … | a reading |
//! | `at=3` | the clock, in seconds. Otherwise the third write is at 3. `3+1` is 1 ns later |
//! | `restart`, `restore 3`, `tidy` | folds the logs again, or their first 3 lines; tidies feeds |

mod lines;
mod reads;
mod words;
mod writes;

use std::collections::{BTreeMap, HashMap};

pub use words::{Statement, address, digest};

use crate::{
    activity::{Activity, Event},
    error::Refusal,
    index::Index,
    query::View,
    reduce::{Admission, ShardNo, Span},
};

/// What each line counts as, with its newline.
pub const LINE_BYTES: u64 = 100;

pub struct World {
    pub index: Index,
    shards: BTreeMap<String, ShardNo>,
    /// Each with its subscription. A span's offset is a place in this list.
    lines: Vec<(String, Activity)>,
    clock: u32,
    ids_used: u32,
    pub mirrors: HashMap<String, reads::Mirror>,
}

/// Runs each case after `setup`, in a world of its own. A case is a line, and goes on after a `;`.
#[track_caller]
pub fn cases(setup: &str, table: &str) {
    cases_under(Admission::Hold, setup, table);
}

#[track_caller]
pub fn cases_under(admission: Admission, setup: &str, table: &str) {
    let table = table.replace(";\n", ";");
    let cases = table.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with("//"));
    for case in cases {
        World::new(admission).run(&format!("{setup}; {case}"));
    }
}

impl World {
    pub fn new(admission: Admission) -> Self {
        let mut index = Index::new("tenant", admission);
        assert!(index.finish_opening());
        Self {
            index,
            shards: BTreeMap::new(),
            lines: Vec::new(),
            clock: 0,
            ids_used: 0,
            mirrors: HashMap::new(),
        }
    }

    #[track_caller]
    pub fn after(script: &str) -> Self {
        let mut world = Self::new(Admission::Hold);
        world.run(script);
        world
    }

    #[track_caller]
    pub fn run(&mut self, script: &str) {
        for step in script.split(';').map(str::trim).filter(|step| !step.is_empty()) {
            let (statement, expected) = step.split_once("=>").unzip();
            let answer = self.answer(statement.unwrap_or(step));
            let is_right = match (&answer, expected.map(str::trim)) {
                (answer, None) => answer.is_ok(),
                (Ok(answer), Some("nothing")) => answer.is_empty(),
                (Ok(answer), Some(expected)) => answer == expected,
                (Err(refusal), Some(expected)) => expected
                    .strip_prefix(status(refusal))
                    .is_some_and(|words| refusal.to_string().contains(words.trim())),
            };
            assert!(is_right, "`{step}` got {answer:?}\nin: {script}");
        }
    }

    pub fn answer(&mut self, statement: &str) -> Result<String, Refusal> {
        match statement.split_whitespace().collect::<Vec<_>>()[..] {
            ["restart"] => self.fold(self.lines.len()),
            ["restore", lines] => self.fold(lines.parse().unwrap()),
            ["tidy"] => while self.index.tidy() {},
            _ => {
                let statement = Statement::parse(statement);
                return self.read(&statement).unwrap_or_else(|| self.write(&statement));
            }
        }
        Ok(String::new())
    }

    pub fn view<'a>(&'a self, statement: &'a Statement) -> View<'a> {
        View::new(&self.index, &statement.caller)
    }

    fn append(&mut self, subscription: &str, activity: Activity) {
        self.lines.push((subscription.to_owned(), activity));
        self.apply(self.lines.len() - 1);
    }

    fn apply(&mut self, line: usize) {
        let (log, activity) = self.lines[line].clone();
        let shard = *self.shards.entry(log).or_insert_with_key(|it| self.index.facts.add_shard(it));
        let span = Span { shard, offset: line as u64, len: LINE_BYTES as u32 - 1, checksum: 0 };
        self.index.apply(&Event::from(activity), span);
    }

    /// One log after another, as when a tenant is opened. `far` comes before `home`.
    fn fold(&mut self, lines: usize) {
        self.lines.truncate(lines);
        self.index = Index::new("tenant", self.index.facts.admission());
        self.shards = BTreeMap::new();
        let mut order: Vec<_> = (0..lines).collect();
        order.sort_by_key(|line| &self.lines[*line].0);
        order.into_iter().for_each(|line| self.apply(line));
        while !self.index.finish_opening() {}
    }
}

fn status(refusal: &Refusal) -> &'static str {
    match refusal {
        Refusal::Invalid(_) => "400",
        Refusal::Forbidden(_) | Refusal::OutOfReach { .. } => "403",
        Refusal::NoSuchFile => "404",
        Refusal::Conflict(_) => "409",
        Refusal::OverQuota { .. } | Refusal::OverShare { .. } => "quota",
    }
}
