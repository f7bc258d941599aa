//! An agent's two questions: what is known, and what has changed.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    Options,
    logs::{serving, words},
    measure::{at_most, compared, medians, time},
    service::{GROUP, note, request},
};

pub fn search(options: &Options) {
    let notes = options.activities / 10;
    let service = serving(options, |log| log.varied_broadcasts(notes));
    let opening =
        time(|| drop(service.call(&request("reader", "timeline", json!({ "limit": 1 })))));
    let (memory_before, mut random) = (service.peak_memory(), Rng::with_seed(9));
    let mut connection = service.connect();
    let mut search = || {
        let question = request("reader", "search", json!({ "query": words(&mut random, 8) }));
        assert!(connection.exchange(&question).unwrap().ok()["results"][0].is_object());
    };
    let first = time(&mut search);
    compared(&format!("First search of {notes} notes"), first, ("opening their log", opening));
    let index = service.peak_memory() - memory_before;
    println!("| Memory that the first search adds | {index:.1} MiB | | | |");

    let mut scan = service.reading("reader", json!({ "query": "absent" }), 0);
    let [searched, scanned] = medians([&mut search, &mut scan]);
    let what = format!("A search for eight words in {notes} notes");
    compared(&what, searched, ("a `query` that reads them all", scanned));
}

pub fn changes(options: &Options) {
    let claims = options.activities / 10;
    let service = serving(options, |log| drop(log.broadcasts(claims)));
    let poll = |since: &Value| request("reader", "changes", json!({ "since": since }));
    let mut since = Value::Null;
    loop {
        let mut page = service.call(&poll(&since));
        since = page["next"].take();
        if page["more"] == false {
            break;
        }
    }
    // The cursor does not move past what never reached the reader, so each poll finds these again.
    for cell in 0..1000 {
        service.call(&request("m0", "publish", note(&cell.to_string(), &[])));
    }
    let mut page = service.reading("reader", json!({ "limit": 1 }), 1);
    for (news, count) in [("no news", 0), ("one change", 1)] {
        assert_eq!(service.call(&poll(&since))["changes"].as_array().unwrap().len(), count);
        let [polled, paged] = medians([&mut service.repeating(poll(&since)), &mut page]);
        let what = format!("`changes` with {news}, seeing {claims} claims");
        at_most(&what, polled, ("a page of one entry", paged), 2.0);
        service.call(&request("m0", "publish", note("news", &[GROUP])));
    }
}
