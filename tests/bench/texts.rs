//! What a search costs, whatever has been posted and whatever is asked.

use std::{thread, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    Options, http,
    logs::{serving, words},
    measure::{at_most, medians, memory, time},
    recall::{median, post, search_until_complete, searching},
    service::{GROUP, Service, person, request},
};

const MB: usize = 1_000_000;

fn lines(bytes: usize, mut line: impl FnMut(usize) -> String) -> String {
    let mut text = String::new();
    for number in 0.. {
        if text.len() >= bytes {
            break;
        }
        text += &line(number);
    }
    text
}

fn prose(random: &mut Rng, bytes: usize) -> String {
    lines(bytes, |_| words(random, 90) + ".\n\n")
}

/// A sensor's readings, in which most values occur once.
fn table(random: &mut Rng, bytes: usize) -> String {
    let row = |minute: usize| {
        let day = format!("2026-{:02}-{:02}", minute / 40_320 + 1, minute / 1440 % 28 + 1);
        let time = format!("{:02}:{:02}:{:02}", minute / 60 % 24, minute % 60, random.u8(..60));
        let reading = format!("S-{},{:.2}", random.u8(..200), 60.0 * random.f64());
        format!("{day}T{time}Z,{reading},{:012x}\n", random.u64(..1 << 48))
    };
    "time,sensor,moisture,batch\n".to_owned() + &lines(bytes, row)
}

/// Words that never repeat.
fn junk(random: &mut Rng, bytes: usize) -> String {
    lines(bytes, |_| (0..9).map(|_| random.lowercase()).chain([' ']).collect())
}

fn upload(service: &Service, text: &str) -> Value {
    service.call(&http::request("blob", "", text.as_bytes()))["blob"].take()
}

fn post_file(service: &Service, account: &str, cell: usize, blob: &Value, to: &[&str]) {
    let object =
        json!({ "type": "MemoryFile", "cell": cell.to_string(), "blob": blob, "fileName": "f" });
    service.call(&request(account, "publish", json!({ "object": object, "to": to })));
}

fn question(account: &str, query: &str) -> Vec<u8> {
    request(account, "search", json!({ "query": query }))
}

fn warm_against_first(options: &Options, what: &str, texts: impl Iterator<Item = String>) {
    let service = Service::started(options);
    for (cell, text) in texts.enumerate() {
        post_file(&service, "writer", cell, &upload(&service, &text), &[GROUP]);
    }
    let mut slowest = Duration::ZERO;
    let first = time(|| slowest = search_until_complete(&service, "reader"));
    let query = format!("moisture S-17 {}", words(&mut Rng::with_seed(1), 4));
    let warm = median(service.repeating(question("reader", &query)));
    at_most(&format!("A search of {what}"), warm, ("indexing them", first), 0.05);
    at_most("The slowest search meanwhile", slowest, ("the limit", Duration::from_secs(5)), 1.0);
}

pub fn large_files(options: &Options) {
    let mut random = Rng::with_seed(1);
    let mixed = (0..10).map(|number| [table, table, prose][number % 3](&mut random, 10 * MB));
    warm_against_first(options, "100 MB of tables and prose", mixed);
    let files = (0..40).map(|_| prose(&mut random, 9 * MB));
    warm_against_first(options, "forty files of 9 MB", files);

    let service = Service::started(options);
    let members: Vec<_> = (0..20).map(|number| format!("m{number}")).collect();
    for member in &members {
        post_file(&service, member, 0, &upload(&service, &junk(&mut random, 2 * MB)), &[]);
    }
    thread::scope(|scope| {
        for member in &members {
            scope.spawn(|| search_until_complete(&service, member));
        }
    });
    memory("20 members search 2 MB of unique words each", service.peak_memory(), 512.0);
}

pub fn long_questions(options: &Options) {
    let service = Service::started(options);
    post(&service, "m0", "c", "abc ".repeat(10_000), &[]);
    let pairs = ('a'..='z').flat_map(|a| ('a'..='z').map(move |b| format!("abc{a}{b} ")));
    let all_words: String = pairs.collect();
    let mut long = service.repeating(question("m0", &all_words));
    let [long, short] = medians([&mut long, &mut service.repeating(question("m0", "abcaa"))]);
    at_most("A question of 676 words, against a note of 40 kB", long, ("one word", short), 676.0);

    let mut random = Rng::with_seed(1);
    let note = lines(400_000, |_| "abc".to_owned() + &junk(&mut random, 1));
    post(&service, "m3", "c", note, &[]);
    let mut long = service.repeating(question("m3", &all_words));
    let [long, short] = medians([&mut long, &mut service.repeating(question("m3", "abcaa"))]);
    at_most(
        "The same, against 30,000 words that begin as they do",
        long,
        ("one word", short),
        50.0,
    );

    // Each word has two n-grams of the question, and not the first.
    let mut searches = [("m1", 10_000), ("m2", 100_000)].map(|(account, count)| {
        let note = lines(12 * count, |_| junk(&mut random, 1)[..6].to_owned() + "wxyz ");
        post(&service, account, "c", note + " qqqa", &[]);
        search_until_complete(&service, account);
        service.repeating(question(account, "qqqwxyz qqwxyz"))
    });
    let [few, many] = medians(searches.each_mut().map(|it| it as &mut dyn FnMut()));
    at_most(
        "A question that 100,000 words of a note resemble",
        many,
        ("a tenth of them", few),
        15.0,
    );
}

pub fn other_posts(options: &Options) {
    let mut service = serving(options, |log| log.varied_broadcasts(10_000));
    let mut random = Rng::with_seed(1);
    let alone = ("without it", median(searching(&service, "m9")));
    post(&service, "m0", "junk", junk(&mut random, MB), &[&person("m9")]);
    service.settings.push(("MANGROVE_ADMISSION", "receipt"));
    service.start();
    at_most("A search beside an unread junk post", median(searching(&service, "m9")), alone, 1.5);

    for author in ["ana", "bia"] {
        post(&service, author, "notes", prose(&mut random, 60_000), &[GROUP]);
    }
    let in_turn = || {
        let mut searches = ["ana", "bia", "cris"].map(|reader| searching(&service, reader));
        median(|| searches.iter_mut().for_each(|search| search()))
    };
    let before = ("before", in_turn());
    for author in ["ana", "bia"] {
        post(&service, author, "notes", "A correction.".into(), &[]);
    }
    at_most("Three readers' searches after two private corrections", in_turn(), before, 1.5);
}

pub fn many_files(options: &Options) {
    let mut service = Service::started(options);
    let mut random = Rng::with_seed(1);
    for cell in 0..1500 {
        post_file(&service, "m0", cell, &upload(&service, &prose(&mut random, 4000)), &[GROUP]);
        service.call(&question("reader", "ba"));
    }
    let one_by_one = median(searching(&service, "reader"));
    service.start();
    let restarted = ("after a restart", median(searching(&service, "reader")));
    at_most("A search of 1,500 files that came one by one", one_by_one, restarted, 3.0);

    // Most posts of the file are not the reader's, and those come first in a search by digest.
    let [few, many] = [300, 3000].map(|posts| {
        let service = Service::started(options);
        for account in ["m0", "m1"] {
            let blob = upload(&service, "ba");
            (0..posts).for_each(|cell| post_file(&service, account, cell, &blob, &[]));
        }
        time(|| _ = search_until_complete(&service, "m0"))
    });
    at_most("The first search of 3,000 posts of one file", many, ("a tenth of them", few), 15.0);
}

pub fn eviction(options: &Options) {
    let mut service = serving(options, |log| (0..20_000).for_each(|_| log.direct_post()));
    service.settings.push(("MANGROVE_SEARCH_BYTES", "8000000"));
    service.start();
    let mut connection = service.connect();
    for member in 0..6000 {
        connection.exchange(&question(&format!("m{member}"), "ba")).unwrap().ok();
    }
    let other = request("m0", "search", json!({ "tenant": "other", "query": "ba" }));
    let mut other = service.repeating(other);
    let quiet = ("when quiet", (0..500).map(|_| time(&mut other)).max().unwrap());
    let mut random = Rng::with_seed(1);
    (0..20)
        .for_each(|cell| post(&service, "m0", &cell.to_string(), junk(&mut random, 60_000), &[]));
    let slowest = thread::scope(|scope| {
        let evicting = scope.spawn(|| search_until_complete(&service, "m0"));
        let times = std::iter::from_fn(|| (!evicting.is_finished()).then(|| time(&mut other)));
        times.max().unwrap_or_default()
    });
    at_most("Another tenant's slowest search, while thousands are evicted", slowest, quiet, 100.0);
}
