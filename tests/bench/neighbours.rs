//! What one tenant's heaviest loads cost another tenant.

use std::{
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    Options,
    logs::serving,
    measure::{at_most, percentile, served},
    service::{GROUP, Service, note, person, request},
};

const SPAN: Duration = Duration::from_secs(4);

/// One client of the heavy tenant, which sends one request.
struct Client {
    request: Vec<u8>,
    /// How long it waits before it sends, and then before it gives up.
    delay: Duration,
    patience: Duration,
}

fn client(request: Vec<u8>) -> Client {
    Client { request, delay: Duration::ZERO, patience: SPAN }
}

type Load = fn(&Options) -> (Service, Vec<Client>);

/// `count` at the default length of the long log, and fewer in a shorter run.
fn scaled(options: &Options, count: u64) -> u64 {
    (count * options.activities).div_ceil(1_000_000)
}

fn abandoned_queries(options: &Options) -> (Service, Vec<Client>) {
    let service = serving(options, |log| {
        // Text that is not ASCII is the dearest to fold.
        log.set_content(&"σοδειά ".repeat(200_000));
        log.broadcasts(scaled(options, 30));
    });
    let query = || client(request("reader", "timeline", json!({ "query": "absent" })));
    (service, (0..12).map(|_| Client { patience: SPAN / 8, ..query() }).collect())
}

fn polls_of_large_held_notes(options: &Options) -> (Service, Vec<Client>) {
    let service = serving(options, |log| {
        log.set_content(&"held ".repeat(600_000));
        (0..scaled(options, 200)).for_each(|_| drop(log.post("m0", "c", &[&person("m1")])));
    });
    let poll = |_| client(request("m1", "timeline", json!({ "as": "service" })));
    (service, (0..24).map(poll).collect())
}

fn a_wide_revoke(options: &Options) -> (Service, Vec<Client>) {
    let recipients: Vec<_> = (0..1000).map(|number| person(&format!("r{number}"))).collect();
    let to = recipients.iter().map(String::as_str).collect::<Vec<_>>();
    let mut id = String::new();
    let service = serving(options, |log| {
        (0..scaled(options, 2000)).for_each(|_| id = log.post("m0", "c", &to).object_id);
    });
    let revoke = client(request("m0", "revoke", json!({ "objectId": id, "cell": "c" })));
    // These come while the revoke is applied, and outnumber the disk threads.
    let poll = |number| client(request(&format!("r{number}"), "timeline", json!({ "limit": 1 })));
    let polls = (0..48).map(|number| Client { delay: SPAN / 20, ..poll(number) });
    (service, polls.chain([revoke]).collect())
}

fn a_slow_proxy(options: &Options) -> (Service, Vec<Client>) {
    let service = serving(options, |_| {});
    service.proxy.state.lock().unwrap().slow_tenant = Some(("t", SPAN * 3 / 4));
    let publish = |_| client(request("m0", "publish", note("c", &[&person("m1")])));
    (service, (0..300).map(publish).collect())
}

fn a_first_search(options: &Options) -> (Service, Vec<Client>) {
    let service = serving(options, |log| log.varied_broadcasts(options.activities / 10));
    let search = |_| client(request("reader", "search", json!({ "query": "ca da fa" })));
    (service, (0..12).map(search).collect())
}

fn beside(what: &str, service: &Service, clients: &[Client]) {
    let in_other_tenant = |account, route, mut fields: serde_json::Value| {
        fields["tenant"] = "other".into();
        request(account, route, fields)
    };
    // Of those who are in the planted logs, only `m0` has keys.
    for cell in 0..200 {
        service.call(&in_other_tenant("m0", "publish", note(&cell.to_string(), &[GROUP])));
    }
    service.call(&request("reader", "timeline", json!({ "reading": "published" })));
    let probes = [
        in_other_tenant("reader", "timeline", json!({})),
        in_other_tenant("reader", "publish", note("c", &[&person("m0")])),
    ];
    let probe = || {
        thread::sleep(Duration::from_millis(10));
        probes.each_ref().map(|request| service.attempt(request))
    };
    let quiet = (0..31).map(|_| probe().into_iter().max().flatten().unwrap()).collect();
    let outcomes: Vec<_> = thread::scope(|scope| {
        for Client { request, delay, patience } in clients {
            scope.spawn(|| {
                thread::sleep(*delay);
                service.attempt_within(request, *patience)
            });
        }
        let started = Instant::now();
        (0..).take_while(|_| started.elapsed() < SPAN).flat_map(|_| probe()).collect()
    });
    let what = format!("Another tenant's polls and posts, beside {what}");
    if outcomes.contains(&None) {
        return served(&what, &outcomes);
    }
    let slowest = outcomes.into_iter().max().flatten().unwrap();
    at_most(&format!("{what}: the slowest"), slowest, ("when quiet", percentile(quiet, 50)), 100.0);
}

pub fn neighbours(options: &Options) {
    let loads: [(&str, Load); 5] = [
        ("abandoned queries", abandoned_queries),
        ("polls of large held notes", polls_of_large_held_notes),
        ("a wide revoke", a_wide_revoke),
        ("a slow proxy", a_slow_proxy),
        ("a first search", a_first_search),
    ];
    for (what, load) in loads {
        let (service, clients) = load(options);
        beside(what, &service, &clients);
    }
}
