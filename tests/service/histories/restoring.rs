//! Whatever is damaged in a store and its backup, `restore` mends all that one of them has whole.

use std::{fs, ops::Range, path::Path};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{History, histories};
use crate::support::*;

fn every_reading(history: &History) -> Vec<Value> {
    history.w.start();
    let everybody = ["t1", "t2"].into_iter().flat_map(|tenant| history.everybody_in(tenant));
    let readings = |caller: Caller| {
        ["received", "published", "pending", "relations"].map(|reading| {
            let mut page =
                caller.call("timeline", Caller::licensed(json!({ "reading": reading }))).json();
            page.as_object_mut().unwrap().retain(|name, _| !name.contains("ursor"));
            page
        })
    };
    everybody.flat_map(readings).collect()
}

/// Changes a byte of a range, or a block that may span lines.
fn damage(random: &mut Rng, path: &Path, range: Range<usize>) {
    let mut bytes = fs::read(path).unwrap();
    let start = random.usize(range.clone());
    let block = &mut bytes[start..range.end.min(start + random.usize(1..1500))];
    match random.u8(..3) {
        0 => block[0] ^= random.u8(1..),
        1 => block.fill(0),
        _ => random.fill(block),
    }
    fs::write(path, bytes).unwrap();
}

#[test]
fn after_a_restore_every_reading_is_that_of_the_undamaged_store() {
    for mut history in histories(4) {
        (0..120).for_each(|_| drop(history.write()));
        let w = &history.w;
        let mut random = history.random.fork();
        let expected = every_reading(&history);
        let copy = w.scratch.path().join("copy");
        w.kill();
        for round in 0..6 {
            w.run(&["backup", &w.beside("copy")]).ok();
            for (path, bytes) in &files_in(&w.store) {
                let mut sides = [w.store.join(path), copy.join(path)];
                random.shuffle(&mut sides);
                // Half of a log's lines may be damaged on one side, and the rest on the other.
                let middle = bytes[..bytes.len() / 2]
                    .iter()
                    .rposition(|it| *it == b'\n')
                    .filter(|_| path.starts_with("log"));
                match (random.u8(..4), middle) {
                    (0, _) => {}
                    (1, _) if path != "format.json" => fs::remove_file(&sides[0]).unwrap(),
                    (_, Some(middle)) => {
                        for _ in 0..random.u8(1..4) {
                            damage(&mut random, &sides[0], 0..middle);
                            damage(&mut random, &sides[1], middle + 1..bytes.len());
                        }
                    }
                    (_, None) => damage(&mut random, &sides[0], 0..bytes.len()),
                }
            }
            let ran = w.run(&["restore", &w.beside("copy")]);
            let context = format!("seed {}, round {round}", history.seed);
            assert_eq!(ran.code, Some(0), "{context}: {}", ran.said);
            assert!(every_reading(&history) == expected, "{context}");
            w.kill();
        }
    }
}
