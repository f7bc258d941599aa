//! Whoever applies every page of `changes` has the claims of `received`, and learns nothing else.

use serde_json::Value;

use super::{History, histories, naive::Naive, writes::pick};
use crate::support::*;

const STEPS: usize = 200;

impl History {
    fn check_memories(&mut self, memories: &mut [Memory]) {
        for (reader, memory) in self.everybody_in("t1").iter().zip(memories) {
            memory.catch_up(reader, pick(&mut self.random, &[Some(1), Some(3), None]));
            memory.assert_is_received_by(reader, &self.context(reader));
            assert_eq!(memory.resets, 0, "{}", self.context(reader));
        }
    }

    /// Whether the reader made the write, or saw its post before or after it.
    fn concerns(&self, reader: &Caller, activity: &Value, lines_before: usize) -> bool {
        let after = self.naive(reader);
        let before = Naive { lines: &after.lines[..lines_before], ..after };
        let id = activity["inReplyTo"].as_str().or(activity["id"].as_str()).unwrap_or_default();
        let sees = |naive: &Naive| naive.post(id).is_some_and(|post| naive.sees(post));
        activity["actor"].as_str().is_some_and(|it| after.is_mine(it))
            || sees(&before)
            || sees(&after)
    }
}

#[test]
fn applying_every_change_gives_the_claims_of_received() {
    for mut history in histories(6) {
        let mut memories = vec![Memory::default(); history.everybody_in("t1").len()];
        for step in 1..=STEPS {
            history.write();
            // Single pages, so that writes and restarts fall between them.
            for (reader, memory) in history.everybody_in("t1").iter().zip(&mut memories) {
                if history.random.u8(..8) == 0 {
                    memory.poll(reader, Some(history.random.usize(1..3)));
                }
            }
            match step {
                // A cursor need not survive lines that are dated in the past.
                20 => {
                    history.plant_legacy_lines();
                    memories.fill(Memory::default());
                }
                _ if step % 45 == 0 => history.w.start(),
                _ if step % 25 == 0 => history.check_memories(&mut memories),
                _ => {}
            }
            // Some start late, and page through a long past while it changes.
            if step % 20 == 10 {
                *history.random.choice(&mut memories).unwrap() = Memory::default();
            }
        }
    }
}

#[test]
fn what_never_reached_a_reader_moves_neither_their_cursor_nor_their_keys() {
    for mut history in histories(3) {
        let readers = history.everybody_in("t1");
        let mut memories = vec![Memory::default(); readers.len()];
        history.check_memories(&mut memories);
        for _ in 0..STEPS / 2 {
            let lines_before = history.naive(&readers[0]).lines.len();
            let activity = history.write();
            for (reader, memory) in readers.iter().zip(&mut memories) {
                let before = memory.clone();
                let applied = memory.catch_up(reader, None);
                let context = format!("{}: {activity}", history.context(reader));
                memory.assert_is_received_by(reader, &context);
                if memory.claims == before.claims
                    && !history.concerns(reader, &activity, lines_before)
                {
                    assert_eq!((applied, &memory.since), (0, &before.since), "{context}");
                }
            }
        }
    }
}
