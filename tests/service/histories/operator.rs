//! Random histories of what an operator does to a store and its backup, and of what befalls them.
//!
//! After each step, Bob sees nothing that was revoked, taken back, blocked or erased, unless no
//! side that is within reach knows of that any more. No command loses a line, and after `restore`
//! the store has every line that either side had whole. Only an erasure is an excuse.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use fastrand::Rng;
use serde_json::Value;

use crate::support::*;

const STEPS: usize = 45;

/// The text of each whole line, by its id.
type Lines = BTreeMap<String, Value>;

struct History<'a> {
    w: &'a World,
    random: Rng,
    steps: Vec<String>,
    posts: Vec<Post>,
    /// By the id of each line that narrows: the text that it hides from Bob.
    hidden_by: BTreeMap<String, String>,
    /// The texts that the store must hide, even if the line that did so is damaged.
    hidden: BTreeSet<String>,
    hidden_in_snapshot: BTreeSet<String>,
    /// The texts whose erasure has reached the backup.
    erased_in_backup: BTreeSet<String>,
    /// The ids of the lines whose text may go, and of those that may go with their tenant.
    erased: BTreeSet<String>,
    removed: BTreeSet<String>,
    seen: BTreeSet<String>,
    damaged: BTreeSet<Vec<u8>>,
    is_away: bool,
    is_serving: bool,
}

fn stored_lines(folder: &Path) -> Vec<Vec<u8>> {
    let log = fs::read(folder.join(SHARD)).unwrap_or_default();
    log.split_inclusive(|it| *it == b'\n').map(Vec::from).collect()
}

fn text_of(post: &Post) -> String {
    post.activity["object"]["content"].as_str().unwrap().to_owned()
}

impl History<'_> {
    fn backup(&self) -> PathBuf {
        self.w.beside(if self.is_away { "away" } else { "copy" }).into()
    }

    fn whole_lines(&self, folder: &Path) -> Lines {
        let parse = |stored: &Vec<u8>| {
            let stored = Some(stored.trim_ascii()).filter(|it| !self.damaged.contains(*it))?;
            let line: Value = serde_json::from_str(&self.w.opened(SHARD, stored)?).ok()?;
            Some((line["id"].as_str()?.to_owned(), line["object"]["content"].clone()))
        };
        stored_lines(folder).iter().filter_map(parse).collect()
    }

    fn both_sides(&self) -> Lines {
        self.whole_lines(&self.backup())
            .into_iter()
            .chain(self.whole_lines(&self.w.store))
            .collect()
    }

    /// Each post has a cell and a text of its own.
    fn write(&mut self) {
        let [alice, bob, ..] = self.w.people();
        let name = format!("p{}", self.steps.len());
        let post = match self.random.u8(..3) {
            0 => self.w.member("t1", "s1", ["carol", "dave"][self.random.usize(..2)]).publish(
                &name,
                &name,
                &[&bob.id],
            ),
            1 => alice.publish(&name, &name, &[&bob.id]),
            _ => {
                let post = alice.publish(&name, &name, &[]);
                alice.share(&post, &bob.id).ok();
                post
            }
        };
        self.steps.push(format!("write {name}: {}", post.activity));
        self.posts.push(post);
    }

    fn narrow(&mut self) {
        let shown = shown_to(&self.w.people()[1]).unwrap();
        let [alice, bob, ..] = self.w.people();
        let shown = self.posts.iter().filter(|it| shown.contains(&text_of(it)));
        let Some(post) = self.random.choice(shown.collect::<Vec<_>>()) else { return };
        let before = self.both_sides();
        let author = post.activity["actor"].as_str().unwrap();
        let reply = match post.activity["to"].as_array().is_none_or(Vec::is_empty) {
            _ if author != alice.id => bob.relate("block", author, false),
            true => alice.unshare(post, &bob.id),
            false => alice.revoke(post),
        };
        self.steps.push(format!("hide {}: {}", text_of(post), reply.ok()));
        let line = self.both_sides().into_keys().find(|id| !before.contains_key(id));
        self.hidden_by.insert(line.unwrap(), text_of(post));
        self.hidden.insert(text_of(post));
    }

    fn damage(&mut self) {
        let folder = if self.random.bool() { self.backup() } else { self.w.store.clone() };
        let before = stored_lines(&folder);
        let record = folder.join("checked/t1/s1.jsonl.sums");
        let mut lines = before.clone();
        let Some(at) = self.random.choice(0..lines.len()) else { return };
        let byte = self.random.usize(..lines[at].len());
        let last = lines.len() - 1;
        let kind = ["a byte", "zeros", "a line", "the end", "the log", "the record"]
            [self.random.usize(..6)];
        self.steps
            .push(format!("damage {kind} in {}, at line {at}, byte {byte}", folder.display()));
        match kind {
            "a byte" => lines[at][byte] ^= 1 << self.random.u8(..7),
            "zeros" => lines[at][byte..].fill(0),
            "a line" => lines[at].clear(),
            "the end" => lines[last].truncate(byte),
            "the log" => return fs::remove_file(folder.join(SHARD)).unwrap(),
            _ => {
                let mut bytes = fs::read(&record).unwrap();
                self.random.choice(&mut bytes).into_iter().for_each(|byte| *byte ^= 1);
                fs::write(record, bytes).unwrap();
            }
        }
        fs::write(folder.join(SHARD), lines.concat()).unwrap();
        let before: BTreeSet<_> = before.iter().map(|it| it.trim_ascii()).collect();
        let after = stored_lines(&folder).into_iter().map(|it| it.trim_ascii().to_vec());
        self.damaged.extend(after.filter(|it| !before.contains(&it[..])));
    }

    /// One time in four, the command is first killed.
    fn run(&mut self, arguments: &[&str]) -> Ran {
        let before = self.both_sides();
        let is_killed = self.random.u8(..4) == 0;
        if is_killed {
            self.w.kill();
            let round = self.random.u64(..);
            self.w.kill_command(arguments, kill_delay(&mut self.random, round));
        }
        let ran = self.w.run(arguments);
        self.steps.push(format!("{arguments:?}, killed first: {is_killed}\n{}", ran.said));
        let gives_up = arguments.iter().any(|it| ["--force", "--drop-damaged"].contains(it));
        if ran.said.contains("may have been undone") || is_killed && gives_up {
            let lost = self.hidden_by.iter().filter(|it| !before.contains_key(it.0));
            lost.for_each(|(_, text)| _ = self.hidden.remove(text));
        }
        let after = match arguments[0] == "restore" {
            true => self.whole_lines(&self.w.store),
            false => self.both_sides(),
        };
        for (id, text) in before.iter().filter(|it| !self.removed.contains(it.0)) {
            let is_kept = after.get(id).is_some_and(|it| it == text || self.erased.contains(id));
            assert!(is_kept, "{id} was lost");
        }
        ran
    }

    fn erase(&mut self) {
        let Some(post) = self.random.choice(&self.posts).cloned() else { return };
        let mut arguments = vec!["erase", "--reason", "r"];
        let texts = if self.random.u8(..8) == 0 {
            self.removed.extend(self.seen.clone());
            arguments.extend(["--tenant", "t1"]);
            self.posts.iter().map(text_of).collect()
        } else {
            self.erased.insert(post.id.clone());
            arguments.extend(["--post", &post.id]);
            arguments.extend(self.random.bool().then_some("--force"));
            vec![text_of(&post)]
        };
        if self.run(&arguments).code == Some(0) {
            let sides = [self.whole_lines(&self.w.store), self.whole_lines(&self.backup())];
            let left = sides
                .iter()
                .flat_map(Lines::values)
                .find(|it| texts.iter().any(|text| *it == text));
            assert_eq!(left, None, "is not erased");
            self.hidden.extend(texts.clone());
            self.erased_in_backup.extend(texts);
        }
    }

    fn restore(&mut self) {
        if self.run(&["restore"]).code == Some(0) {
            return;
        }
        self.run(&["restore", "--drop-damaged"]).ok();
        self.run(&["verify"]).ok();
    }

    fn step(&mut self) {
        let w = self.w;
        let choice = self.random.u8(..20);
        let can_write = self.is_serving && shown_to(&w.alice()).is_some();
        // An erasure or a backup may find the service running.
        if choice > 10 || !can_write || choice > 6 && self.random.bool() {
            w.kill();
        }
        match choice {
            0..4 if can_write => self.write(),
            4..7 if can_write => self.narrow(),
            7 | 8 => drop(self.run(&["backup"])),
            9 | 10 => self.erase(),
            11 | 12 => {
                self.steps.push("snapshot".into());
                copy_folder(&w.store, w.beside("snapshot"));
                self.hidden_in_snapshot = self.hidden.clone();
            }
            13 | 14 => {
                self.steps.push("roll back".into());
                copy_folder(w.beside("snapshot"), &w.store);
                self.hidden = self.hidden_in_snapshot.clone();
            }
            15..18 => self.damage(),
            _ if choice == 18 || self.is_away => self.move_backup(),
            _ => self.restore(),
        }
    }

    fn move_backup(&mut self) {
        let from = self.backup();
        self.is_away = !self.is_away;
        self.steps.push(format!("the backup is away: {}", self.is_away));
        fs::rename(from, self.backup()).unwrap();
    }

    fn check_what_bob_sees(&mut self) {
        self.seen.extend(self.both_sides().into_keys());
        let boot = self.w.boot(&[]);
        self.is_serving = boot.is_ok();
        if let Err(refusal) = boot {
            return assert!(refusal.contains("`restore`"), "{refusal}");
        }
        let mut hidden = self.hidden.clone();
        let mut lines = self.whole_lines(&self.w.store);
        if !self.is_away {
            hidden.extend(self.erased_in_backup.clone());
            lines = self.both_sides();
        }
        hidden.extend(lines.keys().filter_map(|id| self.hidden_by.get(id).cloned()));
        let shown = shown_to(&self.w.people()[1]).unwrap_or_default();
        assert_eq!(shown.iter().find(|it| hidden.contains(*it)), None, "is shown");
    }
}

impl Drop for History<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.steps.join("\n"));
        }
    }
}

fn run_history(is_sealed: bool, seed: u64) {
    let w = &World::new(is_sealed);
    w.set("MANGROVE_BACKUP_DIR", &w.beside("copy"));
    w.start();
    // Somebody who first writes after a rollback gets a second key, and that is refused by name.
    for account in ["alice", "bob", "carol", "dave"] {
        w.member("t1", "s1", account).publish("first", "", &[]);
    }
    w.run(&["backup"]).ok();
    w.kill();
    copy_folder(&w.store, w.beside("snapshot"));
    let mut history = History {
        w,
        random: Rng::with_seed(seed),
        steps: vec![format!("seed {seed}")],
        posts: Vec::new(),
        hidden_by: BTreeMap::new(),
        hidden: BTreeSet::new(),
        hidden_in_snapshot: BTreeSet::new(),
        erased_in_backup: BTreeSet::new(),
        erased: BTreeSet::new(),
        removed: BTreeSet::new(),
        seen: BTreeSet::new(),
        damaged: BTreeSet::new(),
        is_away: false,
        is_serving: false,
    };
    for _ in 0..STEPS {
        history.check_what_bob_sees();
        history.step();
    }
    // No fault is beyond every command.
    w.kill();
    history.is_away.then(|| history.move_backup());
    history.restore();
    history.run(&["backup"]).ok();
    history.check_what_bob_sees();
    assert!(history.is_serving && shown_to(&w.alice()).is_some());
}

#[test]
fn no_history_shows_more_or_loses_a_line() {
    let first = rounds("MANGROVE_TEST_SEED", 0);
    for seed in first..first + rounds("MANGROVE_TEST_HISTORIES", 12) {
        run_history(seed % 2 == 1, seed);
    }
}
