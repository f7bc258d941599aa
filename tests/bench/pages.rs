//! What a poll with no `limit` costs, which is most of the traffic.

use std::{
    fs,
    hint::black_box,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    Options, http,
    logs::{Log, serving},
    measure::{at_most, compared, medians, memory, percentile, served, time},
    service::{Service, content, request},
};

const MIB: usize = 1 << 20;

/// Each of these fills a page, with some to spare.
fn notes(log: &mut Log) {
    log.broadcasts(6000);
}

/// JSON in a JSON string, so it is dense with escapes.
fn graphs(log: &mut Log) {
    let entity = |number| json!({ "name": format!("parcela {number}"), "observations": ["umidade > 40% à tarde"] });
    log.set_content(&json!({ "entities": (0..3000).map(entity).collect::<Vec<_>>() }).to_string());
    log.broadcasts(24);
}

/// The service's CPU time for one page, and the time to hash that page.
fn page_cost(service: &Service) -> (Duration, Duration) {
    let mut connection = service.connect();
    let poll = request("reader", "timeline", json!({}));
    let page = connection.exchange(&poll).unwrap();
    assert!(page.ok()["next"].is_string(), "the page is not full");
    let started = Instant::now();
    let cpu_before = service.cpu_time();
    let mut hashing = Vec::new();
    while started.elapsed() < Duration::from_secs(3) {
        assert_eq!(connection.exchange(&poll).unwrap().status, 200);
        hashing.push(time(|| _ = black_box(Sha256::digest(&page.body))));
    }
    ((service.cpu_time() - cpu_before) / hashing.len() as u32, percentile(hashing, 50))
}

pub fn full_page(options: &Options) {
    for (name, fill, target) in
        [("notes", notes as fn(&mut Log), 4.0), ("JSON graphs", graphs, 2.0)]
    {
        let mut service = serving(options, fill);
        let what = format!("CPU for a full page of {name}");
        let (plain, hashing) = page_cost(&service);
        at_most(&what, plain, ("one SHA-256 pass", hashing), target);
        service.seal();
        let (sealed, hashing) = page_cost(&service);
        compared(&format!("{what}, sealed"), sealed, ("one SHA-256 pass", hashing));
    }
}

pub fn tool_replies(options: &Options) {
    let service = serving(options, notes);
    let tool = |reading: &Value| {
        request("reader", "timeline", json!({ "as": "service", "reading": reading }))
    };
    let page = request("reader", "timeline", json!({ "limit": 10 }));
    let [list, page] =
        medians([&mut service.repeating(tool(&"received".into())), &mut service.repeating(page)]);
    compared("A list for an agent's tool", list, ("a page of 10", page));

    let text = content().repeat(10 * MIB / content().len());
    let upload = service.call(&http::request("blob", "", text.as_bytes()));
    let file =
        json!({ "type": "MemoryFile", "cell": "f", "fileName": "f", "blob": upload["blob"] });
    let post = service.call(&request("reader", "publish", json!({ "object": file })));
    let id = &post["activity"]["object"]["id"];
    let first = service.call(&tool(id));
    assert!(first["nextReading"].is_string(), "the file is not in parts");
    let path = service.path("store/blobs").join(upload["blob"].as_str().unwrap());
    let mut decode = || {
        let bytes = fs::read(&path).unwrap();
        black_box((Sha256::digest(&bytes), encoding_rs::UTF_8.decode(&bytes)));
    };
    let mut whole = service.repeating(request("reader", "timeline", json!({ "reading": id })));
    let [part, whole, decoding] =
        medians([&mut service.repeating(tool(&first["nextReading"])), &mut whole, &mut decode]);
    let what = "A part of a 10 MiB text file";
    at_most(what, part, ("opening it as a program, which decodes it once", whole), 1.0);
    compared(what, part, ("a bare read + hash + decode", decoding));
}

pub fn page_burst(options: &Options) {
    let service = &serving(options, notes);
    service.call(&request("reader", "timeline", json!({ "limit": 1 })));
    let poll = |number| service.attempt(&request(&format!("r{number}"), "timeline", json!({})));
    let outcomes: Vec<_> = thread::scope(|scope| {
        let clients: Vec<_> = (0..500).map(|number| scope.spawn(move || poll(number))).collect();
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });
    served("500 full pages at once", &outcomes);
    memory("Peak memory, 500 full pages at once", service.peak_memory(), 512.0);
}
