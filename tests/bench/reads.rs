//! What the length of a log, a view or a cell costs.

use std::{
    fs::{self, File},
    hint::black_box,
    io::Read,
    thread,
    time::Duration,
};

use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    Options, chart, http,
    logs::{Log, serving},
    measure::{at_most, medians, memory, percentile, tail, time},
    service::{GROUP, Service, note, person, request},
};

/// The reader sees 200 claims, spread over the whole log.
fn with_history(options: &Options, lines: u64, filler: fn(&mut Log)) -> Service {
    serving(options, |log| {
        for claim in 1..=200 {
            log.broadcasts(1);
            while log.lines < lines * claim / 200 {
                filler(log);
            }
        }
    })
}

/// Opening parses on one core and folds on the other. The fold is the slower, and spends its time
/// on cache misses, so its ratio to SHA-256 depends on what else the host is doing.
fn start_and_memory(service: &mut Service, shape: &str, mebibytes: f64) {
    let mut hash_times = Vec::new();
    let starts = [(); 3].map(|()| {
        service.stop();
        hash_times.push(time(|| {
            let mut file = File::open(service.log()).unwrap();
            let mut hasher = Sha256::new();
            let mut block = vec![0; 256 << 10];
            while let count @ 1.. = file.read(&mut block).unwrap() {
                hasher.update(&block[..count]);
            }
            black_box(hasher.finalize());
        }));
        time(|| {
            service.start();
            service.call(&request("reader", "timeline", json!({})));
        })
    });
    let against = ("one SHA-256 pass", percentile(hash_times, 50));
    at_most(
        &format!("Start to first answer, {shape}"),
        percentile(starts.into(), 50),
        against,
        6.0,
    );
    memory(&format!("Peak memory, {shape}"), service.peak_memory(), mebibytes);
}

/// Times a small read in a tenant of its own, again and again, while `work` runs.
pub fn small_reads_during(what: &str, service: &Service, work: impl FnOnce() + Send) {
    let mut own = note("c", &[]);
    own["tenant"] = "small".into();
    service.call(&request("reader", "publish", own));
    let mut read =
        service.reading("reader", json!({ "tenant": "small", "reading": "published" }), 1);
    let mut sample = || {
        thread::sleep(Duration::from_millis(1));
        time(&mut read)
    };
    let quiet = percentile((0..500).map(|_| sample()).collect(), 99);
    let samples = thread::scope(|scope| {
        let working = scope.spawn(work);
        std::iter::successors(Some(sample()), |_| (!working.is_finished()).then(&mut sample))
            .collect()
    });
    tail(what, samples, ("when quiet", quiet));
}

pub fn log_length(options: &Options) {
    memory("Memory when idle", Service::started(options).peak_memory(), 10.0);
    let long = options.activities;
    let lengths = [1000, 10_000, (10_000 * long).isqrt(), long];
    let mut services = lengths.map(|lines| with_history(options, lines, Log::direct_post));
    start_and_memory(&mut services[3], &format!("{long} direct posts"), 300.0);
    services[3].start();
    let open = || drop(services[3].call(&request("reader", "timeline", json!({}))));
    small_reads_during("Small reads while another tenant opens its log", &services[3], open);

    let fetch = |service: &Service| {
        let blob = service.call(&http::request("blob", "", &[7; 4096]))["blob"].take();
        let object = json!({ "type": "MemoryFile", "cell": "file", "blob": blob, "fileName": "f" });
        service.call(&request("reader", "publish", json!({ "object": object })));
        service.repeating(request("reader", "blob/fetch", json!({ "blob": blob })))
    };
    let series = [
        (
            "Timeline of 200 claims",
            each(services.each_ref().map(|it| it.reading("reader", json!({}), 200))),
        ),
        ("Blob fetch", each(services.each_ref().map(fetch))),
        (
            "Publish",
            each(
                services
                    .each_ref()
                    .map(|it| it.repeating(request("reader", "publish", note("c", &[])))),
            ),
        ),
    ];
    for (name, times) in series {
        at_most(&format!("{name}, at {long} activities"), times[3], ("at 10000", times[1]), 1.5);
    }
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/latency.svg");
    fs::write(path, chart::svg(lengths, series)).unwrap();
    eprintln!("the chart is in {path}");
}

pub fn each<const N: usize>(mut jobs: [impl FnMut(); N]) -> [Duration; N] {
    medians(jobs.each_mut().map(|job| job as &mut dyn FnMut()))
}

/// The memory target holds while at most half of the activities are posts, each to one address.
pub fn mixed_log(options: &Options) {
    let mut service = with_history(options, options.activities, Log::conversation);
    start_and_memory(&mut service, &format!("{} mixed activities", options.activities), 150.0);
}

pub fn view_size(options: &Options) {
    let large = options.activities / 10;
    let mut first = String::new();
    let services =
        [large, 200].map(|claims| serving(options, |log| first = log.broadcasts(claims).object_id));
    for (what, fields, claims, target) in [
        ("First page of 50", json!({ "limit": 50 }), 50, 2.0),
        ("Look-up by `cell`", json!({ "cell": "news-1" }), 1, 1.5),
        ("Look-up by `objectId`", json!({ "objectId": first }), 1, 1.5),
    ] {
        let [large_view, small_view] =
            each(services.each_ref().map(|it| it.reading("reader", fields.clone(), claims)));
        at_most(
            &format!("{what}, seeing {large} claims"),
            large_view,
            ("seeing 200", small_view),
            target,
        );
    }
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "only the parsing is of interest")]
struct Line {
    id: String,
    r#type: String,
    actor: String,
    to: Vec<String>,
    cc: Vec<String>,
    object: std::collections::BTreeMap<String, String>,
    published: String,
    signature: std::collections::BTreeMap<String, String>,
}

pub fn query(options: &Options) {
    let service = serving(options, |log| {
        (1..10_000).for_each(|cell| drop(log.post("m0", &cell.to_string(), &[])))
    });
    let mut search =
        service.reading("m0", json!({ "reading": "published", "query": "ADUBACAO first" }), 1);
    let mut parse = || {
        let log = fs::read_to_string(service.log()).unwrap();
        log.lines().for_each(|line| drop(black_box(serde_json::from_str::<Line>(line).unwrap())));
    };
    let [searched, parsed] = medians([&mut search, &mut parse]);
    at_most("A `query` over 10000 notes", searched, ("reading and parsing them", parsed), 3.0);
}

/// Versions go in turn to the group, to the reader (who admits them), and to nobody.
pub fn hot_cell(options: &Options) {
    let hot = options.activities / 10;
    let reader = person("reader");
    let services = [hot, 3].map(|versions| {
        serving(options, |log| {
            for version in 0..versions {
                let audiences = [&[GROUP][..], &[&*reader], &[]];
                let to = audiences[version as usize % 3];
                let post = log.post("m0", "hot", to);
                if to == [&reader] {
                    log.admit("reader", &post);
                }
            }
        })
    });
    let reads = each(services.each_ref().map(|it| it.reading("reader", json!({}), 1)));
    let writes = each(
        services.each_ref().map(|it| it.repeating(request("m0", "publish", note("hot", &[GROUP])))),
    );
    for (what, [hot_cell, new_cell]) in [("Read", reads), ("Write", writes)] {
        at_most(
            &format!("{what} of a cell with {hot} versions"),
            hot_cell,
            ("starting from 3", new_cell),
            1.5,
        );
    }
}
