//! What a write costs beside its signature and its sync, and how the service bears a crowd.

use std::{
    array,
    fs::File,
    hint::black_box,
    io::Write,
    net::SocketAddr,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
};

use crate::{
    Options,
    http::{self, HEALTH},
    logs::{MEMBERS, serving},
    measure::{at_least, at_most, medians, memory, percentile, show, time},
    reads::{each, small_reads_during},
    service::{GROUP, Service, note, person, request},
};

const TURN: Duration = Duration::from_secs(1);

fn sign_and_verify(key: &SigningKey) {
    // What is signed of a 500-byte note. It differs each time, as real ones do.
    let message = [fastrand::u32(..).to_be_bytes(); 195];
    key.verify(message.as_flattened(), &key.sign(message.as_flattened())).unwrap();
}

/// On all cores, a second.
fn signature_rate() -> f64 {
    let key = SigningKey::from_bytes(&[1; 32]);
    let count = AtomicU64::new(0);
    let started = Instant::now();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while started.elapsed() < TURN {
                    sign_and_verify(&key);
                    count.fetch_add(1, Relaxed);
                }
            });
        }
    });
    count.into_inner() as f64 / started.elapsed().as_secs_f64()
}

/// Publishes a second, from 64 connections, each to a new cell. The client shares the machine's
/// cores, so it is one thread that does as little as it can.
fn publish_rate(address: SocketAddr) -> f64 {
    static CELLS: AtomicU64 = AtomicU64::new(0);
    let started = Instant::now();
    let publish = |number: u32| async move {
        let mut request = request(&format!("w{number}"), "publish", note("################", &[]));
        let cell = request.iter().position(|byte| *byte == b'#').unwrap();
        let mut stream = TcpStream::connect(address).await.unwrap();
        let mut reply = Vec::with_capacity(4096);
        let mut count = 0;
        while started.elapsed() < TURN {
            write!(&mut request[cell..], "{:016}", CELLS.fetch_add(1, Relaxed)).unwrap();
            stream.write_all(&request).await.unwrap();
            reply.clear();
            while !reply.trim_ascii_end().ends_with(b"}") {
                assert!(stream.read_buf(&mut reply).await.unwrap() > 0);
            }
            assert!(reply.starts_with(b"HTTP/1.1 200"), "{}", String::from_utf8_lossy(&reply));
            count += 1;
        }
        count
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let counts: Vec<u32> =
        runtime.block_on(async { (0..64).map(publish).collect::<JoinSet<_>>().join_all().await });
    f64::from(counts.iter().sum::<u32>()) / started.elapsed().as_secs_f64()
}

/// The two take turns. This is the pair with the median ratio, of nine after one that makes the
/// keys.
fn rates(jobs: [&dyn Fn() -> f64; 2]) -> [f64; 2] {
    let [_, mut pairs @ ..] = [(); 10].map(|()| jobs.map(|job| job()));
    pairs.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
    pairs[4]
}

/// The small reads wait behind the signing of the writes in flight, and never for a sync.
pub fn throughput(options: &Options) {
    let service = Service::started(options);
    let [published, signed] = rates([&|| publish_rate(service.address), &signature_rate]);
    at_least(
        "Durable publishes into one shard, 64 connections",
        published,
        ("sign + verify", signed),
        60.0,
    );
    let saturate = || (0..3).for_each(|_| _ = publish_rate(service.address));
    small_reads_during("Small reads while writes saturate", &service, saturate);
}

pub fn lone_publish(options: &Options) {
    let service = Service::started(options);
    let key = SigningKey::from_bytes(&[1; 32]);
    let mut file = File::create(service.path("baseline")).unwrap();
    let [published, signed, synced, round_trip] = medians([
        &mut service.repeating(request("m0", "publish", note("c", &[]))),
        &mut || sign_and_verify(&key),
        &mut || file.write_all(&[b'x'; 900]).and_then(|()| file.sync_data()).unwrap(),
        &mut service.repeating(HEALTH.into()),
    ]);
    let against = format!(
        "sign + verify {}, append + sync {}, round trip {}",
        show(signed),
        show(synced),
        show(round_trip)
    );
    at_most("One lone publish", published, (&against, signed + synced + round_trip), 2.0);
}

pub fn upload(options: &Options) {
    let service = Service::started(options);
    let bytes = vec![7; 10 << 20];
    let mut request = http::request("blob", "", &bytes);
    let mut connection = service.connect();
    let mut number = 0_u32;
    let mut upload = || {
        number += 1;
        *request.last_chunk_mut().unwrap() = number.to_be_bytes();
        connection.exchange(&request).unwrap().ok();
    };
    let mut files =
        (0..).map(|number| File::create(service.path(&format!("baseline{number}"))).unwrap());
    let mut baseline = || {
        black_box(Sha256::digest(&bytes));
        let mut file = files.next().unwrap();
        file.write_all(&bytes).and_then(|()| file.sync_data()).unwrap();
    };
    let [uploaded, written] = medians([&mut upload, &mut baseline]);
    at_most("A 10 MiB upload", uploaded, ("hash + write + sync", written), 2.0);
}

pub fn sealed(options: &Options) {
    let mut services = [(); 2].map(|()| serving(options, |log| drop(log.broadcasts(200))));
    services[0].seal();
    let [sealed, plain] = each(services.each_ref().map(|it| it.reading("reader", json!({}), 200)));
    at_most("Timeline of 200 claims, sealed", sealed, ("plain", plain), 1.5);
    let [sealed, plain] =
        rates([&|| publish_rate(services[0].address), &|| publish_rate(services[1].address)]);
    at_least("Publishes, sealed", sealed, ("plain", plain), 85.0);
}

/// Sixteen clients each play two members: a direct post, its admission, a like, an update to the
/// group, a revoke every fourth time, and three polls of 50.
pub fn realistic_mix(options: &Options) {
    let service = &Service::started(options);
    let started = Instant::now();
    let play = |client: u64| {
        let [author, recipient] = [client, MEMBERS - 1 - client].map(|number| format!("m{number}"));
        let mut connection = service.connect();
        let mut samples = Vec::new();
        let mut call = |account: &str, route: &str, fields: Value| {
            let request = request(account, route, fields);
            let mut reply = None;
            samples.push(time(|| reply = connection.exchange(&request).ok()));
            let reply = reply.unwrap();
            assert_eq!(reply.status, 200, "{}", reply.text());
            if route == "publish" { reply.json()["activity"].take() } else { Value::Null }
        };
        for round in (0..).take_while(|_| started.elapsed() < 4 * TURN) {
            let cell = format!("c{round}");
            let post = call(&author, "publish", note(&cell, &[&person(&recipient)]));
            call(&recipient, "admit", json!({ "activityId": post["id"] }));
            call(&recipient, "react", json!({ "kind": "like", "ref": post["object"]["id"] }));
            call(&author, "publish", note(&cell, &[GROUP]));
            if round % 4 == 0 {
                call(&author, "revoke", json!({ "objectId": post["object"]["id"], "cell": cell }));
            }
            for (account, reading) in
                [(&recipient, "received"), (&author, "received"), (&author, "published")]
            {
                call(account, "timeline", json!({ "reading": reading, "limit": 50 }));
            }
        }
        samples
    };
    let samples: Vec<_> = thread::scope(|scope| {
        let clients: Vec<_> = (0..16).map(|client| scope.spawn(move || play(client))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let rate = samples.len() as f64 / started.elapsed().as_secs_f64();
    let [median, p99] = [50, 99].map(|percent| show(percentile(samples.clone(), percent)));
    println!(
        "| A realistic mix, 16 connections | {rate:.0} requests/s, median {median}, p99 {p99} | | | |"
    );
}

pub fn crowds(options: &Options) {
    // Each escape is six bytes of request and two of object, so this one is accepted.
    let mut large = String::from_utf8(request("m0", "publish", note("c", &[]))).unwrap();
    large = large.split_off(large.find('{').unwrap()).replacen(
        "A ",
        &"\\u00e9".repeat((8 << 20) / 6 - 200),
        1,
    );
    let mut service = serving(options, |log| drop(log.broadcasts(6000)));
    let write = &http::request("publish", "", large.as_bytes());
    let read = &request("reader", "timeline", json!({}));
    for (what, requests) in [
        ("reading a 4 MiB page", [read, read]),
        ("sending an 8 MiB request", [write, write]),
        ("doing one or the other", [read, write]),
    ] {
        service.start();
        let client = |number: usize| {
            let mut connection = service.connect();
            connection.send(requests[number % 2]).unwrap();
            // A reply that is not taken at once has to be held.
            thread::sleep(TURN);
            connection.reply().unwrap().status
        };
        let statuses = thread::scope(|scope| {
            let clients: [_; 200] = array::from_fn(|number| scope.spawn(move || client(number)));
            clients.map(|it| it.join().unwrap())
        });
        assert!(statuses.iter().all(|status| [200, 503].contains(status)));
        let served = statuses.iter().filter(|status| **status == 200).count();
        memory(
            &format!("Peak memory, 200 clients each {what} ({served} served)"),
            service.peak_memory(),
            512.0,
        );
    }
}
