//! The service's own log is never silenced by mistake, and never holds up a request.

use std::{
    io::{BufRead, BufReader, Read},
    net::SocketAddr,
    process::Stdio,
};

use rustix::process::Signal;
use serde_json::Value;

use crate::support::*;

#[test]
fn a_mistyped_log_level_does_not_silence_the_log() {
    let w = World::new(false);
    w.set("RUST_LOG", "warning");
    w.restarted()[0].try_publish("c", "", &["*"]).refused(403);
    assert_eq!(w.logged("refused").len(), 1);
}

#[test]
fn a_reader_that_stops_reading_the_log_costs_lines_and_no_request() {
    let w = World::new(false);
    w.set("MANGROVE_METRICS_LISTEN", "127.0.0.1:0");
    let mut process = Running(w.command(&[BINARY]).stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(process.0.stderr.take().unwrap());
    let serving: Value =
        serde_json::from_str(&(&mut log).lines().next().unwrap().unwrap()).unwrap();
    let address: SocketAddr = serving["listen"].as_str().unwrap().parse().unwrap();
    let alice = Caller::new(address, "t1", "s1", "alice");
    let refused = alice.request("publish", Caller::note("c", "", &["*"]));
    let mut connection = Connection::open(address).unwrap();
    for _ in 0..6000 {
        connection.exchange(&refused).unwrap().refused(403);
    }
    alice.publish("c", "", &[]);
    let dropped = metric(&scrape(&serving), "log_lines_dropped_total") as usize;
    let kept = (&mut log).lines().take(6000 - dropped).map(Result::unwrap);
    assert!(dropped > 0 && kept.filter(|line| line.contains("refused")).count() == 6000 - dropped);

    process.signal(Signal::TERM);
    let mut rest = String::new();
    log.read_to_string(&mut rest).unwrap();
    assert!(rest.lines().count() == 1 && rest.contains("shutting down"), "{rest}");
}
