//! An agent's two questions: what is known, and what has changed.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    Options,
    logs::{serving, words},
    measure::{at_most, compared, medians, percentile, time},
    service::{GROUP, Service, note, person, request},
};

/// Searches as one member, for eight words that change each time.
pub fn searching(service: &Service, account: &str) -> impl FnMut() + use<> {
    search_until_complete(service, account);
    let mut connection = service.connect();
    let mut random = Rng::with_seed(9);
    let account = account.to_owned();
    move || {
        let question = request(&account, "search", json!({ "query": words(&mut random, 8) }));
        let reply = connection.exchange(&question).unwrap().ok();
        assert!(reply["results"][0].is_object() && reply["incomplete"].is_null());
    }
}

/// It answers with the time of the slowest search.
pub fn search_until_complete(service: &Service, account: &str) -> Duration {
    let mut slowest = Duration::ZERO;
    for _ in 0..100 {
        let started = Instant::now();
        let reply = service.call(&request(account, "search", json!({ "query": "ba" })));
        slowest = slowest.max(started.elapsed());
        if reply["incomplete"].is_null() {
            return slowest;
        }
    }
    panic!("the index was never complete");
}

pub fn median(mut work: impl FnMut()) -> Duration {
    percentile((0..41).map(|_| time(&mut work)).collect(), 50)
}

/// Runs `work` while somebody posts to the group fifty times a second.
fn beside_a_writer<T>(service: &Service, work: impl FnOnce() -> T) -> T {
    let is_done = &OnceLock::new();
    let mut random = Rng::with_seed(2);
    thread::scope(|scope| {
        scope.spawn(move || {
            while is_done.get().is_none() {
                post(
                    service,
                    "writer",
                    &random.u64(..).to_string(),
                    words(&mut random, 70),
                    &[GROUP],
                );
                thread::sleep(Duration::from_millis(20));
            }
        });
        let outcome = catch_unwind(AssertUnwindSafe(work));
        is_done.set(()).unwrap();
        outcome.unwrap()
    })
}

pub fn post(service: &Service, account: &str, cell: &str, content: String, to: &[&str]) {
    let mut fields = note(cell, to);
    fields["object"]["content"] = content.into();
    service.call(&request(account, "publish", fields));
}

fn with_notes(options: &Options, notes: u64) -> (Service, Duration) {
    let service = serving(options, |log| log.varied_broadcasts(notes));
    let opening =
        time(|| drop(service.call(&request("reader", "timeline", json!({ "limit": 1 })))));
    let before = service.memory();
    let first = time(|| _ = search_until_complete(&service, "reader"));
    compared(&format!("First search of {notes} notes"), first, ("opening their log", opening));
    println!("| Memory that it adds | {:.0} MiB | | | |", service.memory() - before);
    let busy = beside_a_writer(&service, || median(searching(&service, "reader")));
    (service, busy)
}

pub fn search_size(options: &Options) {
    let [few, many] =
        [options.activities / 10, options.activities].map(|notes| with_notes(options, notes).1);
    at_most(
        &format!("A search of {} notes, beside a writer", options.activities),
        many,
        ("a tenth of them", few),
        10.0,
    );
}

pub fn search(options: &Options) {
    let (service, busy) = with_notes(options, options.activities / 10);
    let mut search = searching(&service, "reader");
    let mut random = Rng::with_seed(3);
    let quiet = ("when quiet", median(&mut search));
    at_most("A search beside a writer", busy, quiet, 1.5);
    for _ in 0..1500 {
        post(&service, "writer", "status", words(&mut random, 70), &[GROUP]);
        search();
    }
    beside_a_writer(&service, || {
        at_most("A search after 1,500 rewrites of one cell", median(&mut search), quiet, 1.5);
        let before = service.memory();
        (0..200).for_each(|reader| searching(&service, &format!("m{reader}"))());
        at_most("A search after 200 other readers'", median(&mut search), quiet, 1.5);
        println!("| Memory that those readers add | {:.0} MiB | | | |", service.memory() - before);

        let mut noise = vec![0; 1_500_000];
        for cell in 0..10 {
            random.fill(&mut noise);
            post(
                &service,
                "hoarder",
                &cell.to_string(),
                base64_simd::STANDARD.encode_to_string(&noise),
                &[],
            );
        }
        let colleague = thread::scope(|scope| {
            (0..8).for_each(|_| drop(scope.spawn(|| search_until_complete(&service, "hoarder"))));
            (0..20).map(|_| time(&mut search)).max().unwrap()
        });
        at_most("The slowest search beside eight over 20 MB of base64", colleague, quiet, 100.0);
        at_most("A search after those", median(&mut search), quiet, 1.5);
    });
}

/// Each version goes to the group and to one more member, so each has another audience.
pub fn changes_of_one_cell(options: &Options) {
    let counts = [options.activities / 10, options.activities / 100];
    let services = counts.map(|versions| {
        serving(options, |log| {
            for version in 0..versions {
                log.post("m0", "hot", &[GROUP, &person(&format!("guest{version}"))]);
            }
        })
    });
    let [many, few] = crate::reads::each(services.each_ref().map(|service| {
        let poll = request("reader", "changes", json!({}));
        assert_eq!(service.call(&poll)["changes"].as_array().unwrap().len(), 1);
        service.repeating(poll)
    }));
    let what = format!("`changes` of a cell with {} versions, each to another audience", counts[0]);
    at_most(&what, many, ("a tenth of them", few), 15.0);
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
