//! A crash loses nothing that was acknowledged, wherever it cuts the log.

use std::{collections::HashSet, fs, io::ErrorKind, thread, time::Duration};

use serde_json::json;

use crate::support::*;

/// Writes until the service dies. Returns every object id that was acknowledged or shown, and
/// with whether the service died while it had a write in hand.
fn write_until_killed(caller: &Caller, seed: u64) -> (Vec<String>, bool) {
    let mut promised = Vec::new();
    let mut was_cut_short = false;
    let mut step = |number: u64| {
        let content = "x".repeat((seed * 7919 + number * 104_729) as usize % 20_000);
        let note =
            Caller::licensed(Caller::note(&format!("{seed}.{number}"), &content, &[SUBSCRIPTION]));
        let reply = caller.try_call("publish", note);
        was_cut_short = reply.as_ref().is_err_and(|it| it.kind() != ErrorKind::ConnectionRefused);
        promised.push(reply.ok()?.ok()["activity"]["object"]["id"].take());
        let page = caller.try_call("timeline", json!({ "limit": 3 })).ok()?.ok();
        promised.extend(
            page["claims"].as_array().into_iter().flatten().map(|it| it["object"]["id"].clone()),
        );
        Some(())
    };
    (0..10_000).try_for_each(&mut step);
    (promised.iter().map(|id| id.as_str().unwrap().to_owned()).collect(), was_cut_short)
}

fn a_kill_loses_nothing_that_was_acknowledged_or_shown(w: &World) {
    let mut random = fastrand::Rng::with_seed(3);
    let mut promised = HashSet::new();
    let mut cut_short = 0;
    for round in 0..rounds("MANGROVE_TEST_KILLS", 10) {
        // The open of a growing log would otherwise take up the whole round.
        w.alice().call("timeline", json!({ "limit": 1 })).ok();
        thread::scope(|scope| {
            let writers = [0, 1, 2, 3, 4, 5].map(|writer| {
                let caller = w.member("t1", "s1", &format!("a{}", round * 2 + writer));
                scope.spawn(move || write_until_killed(&caller, round * 6 + writer))
            });
            // On a busy machine, every kill could otherwise come before the first write.
            if round == 0 {
                let shown = eventually("a first write", || w.alice().claims().pop());
                promised.insert(shown["object"]["id"].as_str().unwrap().to_owned());
            }
            thread::sleep(Duration::from_micros(random.u64(..80_000)));
            w.kill();
            for (ids, was_cut_short) in writers.map(|writer| writer.join().unwrap()) {
                promised.extend(ids);
                cut_short += u32::from(was_cut_short);
            }
        });
        w.start();
    }
    let claims = w.alice().claims();
    let shown: HashSet<_> =
        claims.iter().map(|it| it["object"]["id"].as_str().unwrap().to_owned()).collect();
    assert!(!promised.is_empty() && promised.is_subset(&shown));
    assert!(cut_short > 0, "no kill landed inside a write");
    w.run(&["verify"]).ok();
}

fn a_last_line_cut_at_any_byte_costs_nothing_else(w: &World) {
    // One tenant for each cut, so that one start covers them all.
    w.alice().publish("a", "kept", &[]);
    w.alice().publish("b", "é", &[]);
    w.kill();
    let lines = w.lines_of(SHARD);
    let whole = w.stored(SHARD, &lines[1]).len();
    let tails = (1..=whole).map(|cut| {
        let path = format!("log/cut{cut}/s1.jsonl");
        let tail = w.stored(&path, &lines[1])[..cut].to_vec();
        fs::create_dir(w.store.join(format!("log/cut{cut}"))).unwrap();
        fs::write(w.store.join(&path), [&w.stored(&path, &lines[0])[..], b"\n", &tail].concat())
            .unwrap();
        tail
    });
    let tails: Vec<_> = tails.collect();
    let alice = |cut: usize| w.member(&format!("cut{cut}"), "s1", "alice");
    w.start();
    (1..=whole).for_each(|cut| drop(alice(cut).publish("c", "new", &[])));
    w.start();
    for (cut, tail) in (1..whole).zip(tails) {
        assert_eq!(texts(alice(cut).published()), ["kept", "new"]);
        let kept = files_in(&w.store.join(format!("torn/cut{cut}"))).into_keys().next().unwrap();
        let kept = format!("torn/cut{cut}/{kept}");
        let bytes = if w.is_sealed {
            w.lines_of(&kept).concat().into()
        } else {
            fs::read(w.store.join(kept)).unwrap()
        };
        assert_eq!(bytes, tail);
    }
    assert_eq!(texts(alice(whole).published()), ["kept", "new", "é"]);
    w.run(&["verify"]).ok();
}

in_both_modes!(
    a_kill_loses_nothing_that_was_acknowledged_or_shown,
    a_last_line_cut_at_any_byte_costs_nothing_else,
);
