//! What the operator's work, and other people's uploads, cost everybody else.

use std::{fs, thread, time::Duration};

use serde_json::{Value, json};

use crate::{
    Options, http,
    logs::serving,
    measure::{at_most, compared, percentile, served, time},
    service::{Service, note, request},
};

fn run(service: &Service, arguments: &[&str]) -> Duration {
    time(|| assert!(service.command().args(arguments).status().unwrap().success(), "{arguments:?}"))
}

fn in_tenant(tenant: &str, mut fields: Value) -> Value {
    fields["tenant"] = tenant.into();
    fields
}

/// Sends each request again and again, each on a thread of its own, while `work` runs.
fn during<const N: usize>(
    service: &Service,
    requests: [&[u8]; N],
    work: impl FnOnce() + Send,
) -> [Vec<Option<Duration>>; N] {
    let is_done = &std::sync::OnceLock::new();
    thread::scope(|scope| {
        let senders = requests.map(|request| {
            scope.spawn(move || {
                let next = || {
                    thread::sleep(Duration::from_millis(2));
                    is_done.get().is_none().then(|| service.attempt(request))
                };
                std::iter::from_fn(next).collect()
            })
        });
        let outcome = scope.spawn(work).join();
        is_done.set(()).unwrap();
        outcome.unwrap();
        senders.map(|it| it.join().unwrap())
    })
}

fn quiet(service: &Service, request: &[u8]) -> Duration {
    percentile((0..200).map(|_| service.attempt(request).unwrap()).collect(), 50)
}

pub fn small_upload(options: &Options) {
    let service = Service::started(options);
    let small = http::request("blob", "", &[1; 2000]);
    let large = http::request("blob", "", &vec![7; 10 << 20]);
    let quiet = quiet(&service, &small);
    let flood = || {
        thread::scope(|scope| (0..100).for_each(|_| drop(scope.spawn(|| service.attempt(&large)))))
    };
    let [times] = during(&service, [&small], flood);
    let median = percentile(times.into_iter().map(Option::unwrap).collect(), 50);
    compared("A small upload among a hundred of 10 MiB", median, ("when quiet", quiet));
}

pub fn erasure(options: &Options) {
    let service = serving(options, |log| drop(log.broadcasts(options.activities / 2)));
    let publish = |tenant, cell| request("m0", "publish", in_tenant(tenant, note(cell, &[])));
    let erase = |post: Value| {
        run(
            &service,
            &[
                "erase",
                "--reason",
                "r",
                "--post",
                post["activity"]["object"]["id"].as_str().unwrap(),
            ],
        )
    };
    let [secret, lone] = ["t", "lone"].map(|tenant| service.call(&publish(tenant, "secret")));
    let own = publish("t", "c");
    let other = publish("other", "c");
    let quiet = quiet(&service, &other);
    let mut took = Duration::ZERO;

    let [own, other] = during(&service, [&own, &other], || took = erase(secret));
    let what = format!("during an erasure in {} lines", options.activities);
    let slowest = other.iter().flatten().max().copied().unwrap_or_default();
    at_most(
        &format!("Another tenant's slowest publish {what}"),
        slowest,
        ("a quiet one", quiet),
        100.0,
    );
    served(&format!("Another tenant's publishes {what}"), &other);
    served(&format!("The erased tenant's publishes {what}"), &own);
    compared("An erasure in a tenant of one line", erase(lone), ("in the long log", took));
}

pub fn idle_tenants(options: &Options) {
    let mut service = serving(options, |log| drop(log.broadcasts(100)));
    service.settings.push(("MANGROVE_IDLE_SECONDS", "20"));
    for tenant in 0..2000 {
        fs::create_dir(service.path(&format!("store/log/t{tenant}"))).unwrap();
        fs::copy(service.log(), service.path(&format!("store/log/t{tenant}/s.jsonl"))).unwrap();
    }
    service.start();
    let at_start = service.memory();
    for tenant in 0..2000 {
        service.call(&request("reader", "timeline", in_tenant(&format!("t{tenant}"), json!({}))));
    }
    let open = service.memory();
    thread::sleep(Duration::from_secs(35));
    let idle = service.memory();
    println!(
        "| Memory once 2,000 small tenants are idle | {idle:.0} MiB | open: {open:.0} MiB; at the start: {at_start:.0} MiB | {:.2}× | |",
        idle / open
    );
}

pub fn recovery(options: &Options) {
    let mut service = Service::started(options);
    let lines = options.activities / 10;
    thread::scope(|scope| {
        for writer in 0..50 {
            let mut publish =
                service.repeating(request(&format!("m{writer}"), "publish", note("c", &[])));
            scope.spawn(move || (0..lines / 50).for_each(|_| publish()));
        }
    });
    service.stop();
    let verified = run(&service, &["verify"]);
    let copy = service.path("copy");
    let [first, repeat] = [(); 2].map(|()| run(&service, &["backup", copy.to_str().unwrap()]));
    fs::remove_dir_all(service.path("store")).unwrap();
    let restored = run(&service, &["restore", copy.to_str().unwrap()]);
    for (what, took) in [
        ("A first backup", first),
        ("A backup with nothing new", repeat),
        ("Restoring a lost store", restored),
    ] {
        compared(&format!("{what}, of {lines} lines"), took, ("`verify`", verified));
    }
}
