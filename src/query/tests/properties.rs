//! Two ways to the same answer must agree, after every few writes of a random history.

use std::{collections::HashMap, mem};

use fastrand::Rng;
use itertools::Itertools;

use crate::{
    index::{ChangeLog, Index},
    query::LiveClaims,
    reduce::Admission,
    testing::kit::{Statement, World},
};

const READERS: [&str; 4] = ["ana", "bob", "bob.bot", "bob@far"];
const LISTS: [&str; 5] = ["published", "claims", "held", "pending", "flagged"];

#[derive(Clone, Copy, PartialEq)]
enum Lines {
    /// Only what the rules allow.
    Allowed,
    /// Also lines that no rule has seen, with reused ids and times out of order.
    Any,
}

struct History {
    world: World,
    random: Rng,
    lines: Lines,
    posts: Vec<String>,
    /// All that was done, ready to be pasted into a table.
    script: String,
}

impl History {
    fn pick(&mut self, words: &'static str) -> &'static str {
        self.random.choice(words.split(',').collect_vec()).unwrap()
    }

    fn statement(&mut self) -> String {
        let who = self.pick("ana++,ana++,ana++,ana.bot++,ana.bot++,bob++,bob++,cy++,ana@far++");
        let to = self.pick("bob,bob,bob.bot,cy,group,tenant");
        let more = self.pick(",,,group,cy");
        let list = [to, more].join(",").trim_end_matches(',').to_owned();
        let new = format!("{}{}", self.pick("a,a,b"), self.posts.len());
        let recent = &self.posts[self.posts.len().saturating_sub(4)..];
        let post = self.random.choice(recent).unwrap_or(&new).clone();
        let at = self.random.u8(..60);
        let undo = self.pick(",,undo");
        // A third of the posts are files, and some files are in several posts.
        let file = ["", "", "file=f uploaded", "", "", "file=g uploaded"][usize::from(at % 6)];
        match self.random.u8(..if self.lines == Lines::Any { 27 } else { 20 }) {
            0..4 => format!("{who} posts {} to={list} {file}", self.posts.push_mut(new)),
            4..7 => format!("{who} shares {post} to={to}"),
            7..9 => format!("{who} unshares {post} to={to}"),
            9..11 => format!("bob {} #{post}", self.pick("admits,dismisses")),
            11..13 => format!("{who} {} {post}", self.pick("accepts,rejects")),
            13..15 => format!("{who} {} {post} {undo}", self.pick("reads,flags")),
            15..17 => format!("{who} revokes {post}"),
            17 => format!("bob {} {} {undo}", self.pick("follows,blocks"), self.pick("ana,cy")),
            18 => format!("bob blocks {} undo", self.pick("ana,cy")),
            19 => self.pick("tidy,restart").to_owned(),
            20..22 => format!("{who} Create {} to={list} at={at}", self.posts.push_mut(new)),
            22 => format!("{who} Update {post} to={list} at={at}"),
            23..25 => format!("{who} Delete {post} to={list} at={at}"),
            25 => format!("{who} Add {post} target={to}"),
            _ => format!("bob {} #{post}", self.pick("Accept,Reject")),
        }
    }

    /// The answer's words. A refusal has none.
    fn ask(&mut self, statement: &str) -> Vec<String> {
        self.script += &format!("{statement}; ");
        let answer = self.world.answer(statement).unwrap_or_default();
        answer.split_whitespace().map(String::from).collect()
    }

    /// Like [`Self::ask`], for a reading that leaves no trace.
    fn read(&mut self, statement: &str) -> Vec<String> {
        let script = std::mem::take(&mut self.script);
        let words = self.ask(statement);
        self.script = script;
        words
    }
}

/// Writes `seeds` histories, and calls `check` for each reader after every `stride` statements.
fn histories(
    lines: Lines,
    seeds: u64,
    stride: usize,
    mut check: impl FnMut(&mut History, &'static str),
) {
    for seed in 0..seeds {
        let admission = [Admission::Hold, Admission::Hold, Admission::Receipt][seed as usize % 3];
        let world = World::new(admission);
        let random = Rng::with_seed(seed);
        let script = format!("under {admission:?}: ");
        let mut history = History { world, random, lines, posts: Vec::new(), script };
        for step in 1..=60 {
            let statement = history.statement();
            history.ask(&statement);
            if step % stride == 0 {
                READERS.into_iter().for_each(|reader| check(&mut history, reader));
            }
        }
    }
}

fn sorted(words: impl IntoIterator<Item = String>) -> Vec<String> {
    words.into_iter().sorted().collect()
}

#[test]
fn a_list_is_the_union_of_its_cells() {
    histories(Lines::Any, 30, 6, |it, reader| {
        for list in LISTS {
            // An agent's filters find nothing in what is withheld from it.
            if reader == "bob.bot" && ["held", "pending"].contains(&list) {
                continue;
            }
            let by_cell = ["a", "b"].map(|cell| it.read(&format!("{reader} {list} cell={cell}")));
            let whole = it.read(&format!("{reader} {list}"));
            assert_eq!(sorted(whole), sorted(by_cell.concat()), "{}{reader} {list}", it.script);
        }
    });
}

#[test]
fn small_steps_give_what_one_large_step_gives() {
    histories(Lines::Any, 15, 20, |it, reader| {
        for list in LISTS.into_iter().chain(["history cell=a", "held cell=a", "claims cell=a"]) {
            let [small, large] = [0, 99].map(|n| it.read(&format!("{reader} {list} step={n}")));
            assert_eq!(small, large, "{}{reader} {list}", it.script);
        }
    });
}

#[test]
fn a_restart_changes_no_reading() {
    histories(Lines::Allowed, 15, 60, |it, reader| {
        if reader == READERS[0] {
            let readings = |it: &mut History| {
                let all = READERS.into_iter().cartesian_product(LISTS);
                all.map(|(reader, list)| it.read(&format!("{reader} {list} fully"))).collect_vec()
            };
            let before = readings(it);
            it.ask("restart");
            assert_eq!(readings(it), before, "{}", it.script);
        }
    });
}

#[test]
fn the_rules_and_history_agree_on_what_a_reader_sees() {
    histories(Lines::Allowed, 15, 20, |it, reader| {
        let listed = ["a", "b"].map(|cell| it.read(&format!("{reader} history cell={cell}")));
        let versions = listed.concat().into_iter().filter(|word| !word.starts_with('-'));
        let statement = Statement::parse(reader);
        let is_seen =
            |id: &&String| it.world.view(&statement).post(id).is_some_and(|it| it.is_seen());
        let seen = it.posts.iter().filter(is_seen).cloned();
        assert_eq!(sorted(seen), sorted(versions), "{}{reader}", it.script);
    });
}

#[test]
fn the_claims_that_a_search_follows_are_the_live_ones() {
    let mut followed = READERS.map(|_| (String::new(), LiveClaims::default()));
    histories(Lines::Allowed, 10, 1, |it, reader| {
        let remembered = it.read(&format!("{reader} remembers"));
        let claims = ["published", "claims"].map(|list| it.read(&format!("{reader} {list}")));
        let live = claims.concat().into_iter().filter(|word| !word.starts_with('-'));
        assert_eq!(sorted(remembered.clone()), sorted(live), "{}{reader}", it.script);

        let (script, claims) = &mut followed[READERS.iter().position(|it| *it == reader).unwrap()];
        if it.script.strip_prefix(&*script).is_none_or(|since| since.contains("restart")) {
            *claims = LiveClaims::default();
        }
        script.clone_from(&it.script);
        let statement = Statement::parse(reader);
        let mut fresh = LiveClaims::default();
        let view = it.world.view(&statement);
        while !view.update_live_claims(claims) || !view.update_live_claims(&mut fresh) {}
        assert!(claims.entries.iter().eq(fresh.entries.iter()), "{}{reader}", it.script);
        assert!(claims.held.iter().eq(fresh.held.iter()), "{}{reader}", it.script);
    });
}

#[test]
fn a_caller_who_applies_each_page_of_changes_has_exactly_the_claims() {
    for lines in [Lines::Allowed, Lines::Any] {
        histories(lines, 30, 4, |it, reader| {
            if it.random.u8(..40) == 0 {
                it.ask("restart");
            }
            let limit = it.pick("1,1,2,99");
            let bytes = it.pick("1,999");
            let page = it.ask(&format!("{reader} syncs limit={limit} bytes={bytes}"));
            assert!(lines == Lines::Any || !page.contains(&"reset".into()), "{}", it.script);
            if !page.contains(&"more".into()) {
                let claims = sorted(it.read(&format!("{reader} claims")));
                assert_eq!(it.read(&format!("{reader} mirror")), claims, "{}", it.script);
            }
        });
    }
}

#[test]
fn a_caller_who_keeps_up_is_told_nothing_but_the_differences() {
    let mut last_claims = HashMap::new();
    histories(Lines::Allowed, 20, 5, |it, reader| {
        let before = it.read(&format!("{reader} mirror"));
        let claims = it.read(&format!("{reader} claims fully")).join(" ");
        let claims_before = last_claims.insert(reader, claims.clone()).unwrap_or_default();
        let is_superseded = |claims: &str, post: &str| {
            claims
                .split(')')
                .any(|it| it.contains(&format!("{post}(")) && it.contains("superseded"))
        };
        let has_turned =
            |post: &str| is_superseded(&claims_before, post) != is_superseded(&claims, post);
        let told = it.ask(&format!("{reader} syncs"));
        for word in &told {
            let had = |post: &str| before.iter().any(|it| it == post);
            let is_news = word.strip_prefix('~').map_or(!had(word) || word.starts_with('-'), had);
            assert!(is_news || has_turned(word), "{}was told {word}", it.script);
        }
        for post in it.read(&format!("{reader} claims")) {
            assert!(told.contains(&post) || !has_turned(&post), "{}was not told {post}", it.script);
        }
    });
}

#[test]
fn an_index_that_proposes_everything_changes_no_reply() {
    let lists = LISTS.into_iter().chain(["let-in", "not-let-in"]);
    let filtered = lists.cartesian_product(["", "cell=a", "author=ana", "id=a0", "id=a2", "id=b1"]);
    let others =
        ["history cell=a fully", "history cell=b fully", "remembers", "fetches f", "fetches g"];
    let readings = filtered.map(|(list, filter)| format!("{list} {filter} fully"));
    let readings = readings.chain(others.map(String::from)).collect_vec();
    histories(Lines::Any, 40, 15, |it, reader| {
        // With the licence, a fetch also looks among the flagged posts.
        let statements = readings.iter().map(|reading| format!("{reader} {reading}"));
        for statement in statements.chain([format!("{reader}+ fetches f")]) {
            let naive = proposing_everything(it, |it| it.read(&statement));
            assert_eq!(it.read(&statement), naive, "{}{statement}", it.script);
        }
    });
}

#[test]
fn an_index_that_proposes_everything_finds_no_further_change() {
    histories(Lines::Any, 60, 1, |it, reader| {
        // The order of the changes is that of the index's records.
        let statement = format!("{reader} syncs");
        let naive = proposing_everything(it, |it| sorted(it.read(&statement)));
        assert_eq!(sorted(it.ask(&statement)), naive, "{}", it.script);
    });
}

/// Reads while every entry is a candidate for every list, and every slot has changed at every line.
fn proposing_everything<T>(history: &mut History, read: impl FnOnce(&mut History) -> T) -> T {
    let mirrors = history.world.mirrors.clone();
    let Index { facts, candidates } = &mut history.world.index;
    let changes = mem::replace(&mut candidates.changes, ChangeLog::of_everything(facts));
    candidates.proposes_everything = true;
    let answer = read(history);
    history.world.index.candidates.proposes_everything = false;
    history.world.index.candidates.changes = changes;
    history.world.mirrors = mirrors;
    answer
}
