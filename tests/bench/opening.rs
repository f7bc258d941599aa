//! Opening must cost the same for each byte, whichever verbs a log holds.

use std::fs;

use serde_json::json;

use crate::{
    Options,
    logs::{Log, serving},
    measure::{at_most, memory, percentile, time},
    service::{person, request},
};

const POSTS: u64 = 20_000;

/// Each toggle changes whether every one of the posts is held.
fn follow_toggles(log: &mut Log) {
    (0..POSTS).for_each(|cell| drop(log.post("m0", &cell.to_string(), &[&person("m1")])));
    (0..500).for_each(|_| log.follow_and_undo("m1", "m0"));
}

fn shares_of_one_post(log: &mut Log) {
    let post = log.broadcasts(1);
    (0..10_000).for_each(|number| log.share("m0", &post, &person(&format!("r{number}"))));
}

pub fn opening(options: &Options) {
    for (shape, fill, mebibytes) in [
        ("500 follow toggles over 20000 posts", follow_toggles as fn(&mut Log), None),
        ("10000 shares of one post", shares_of_one_post, Some(40.0)),
    ] {
        let odd = serving(options, fill);
        let bytes = fs::metadata(odd.log()).unwrap().len();
        let usual = serving(options, |log| {
            while log.bytes < bytes {
                log.broadcasts(1);
            }
        });
        let mut services = [odd, usual];
        let mut samples = [vec![], vec![]];
        for _ in 0..5 {
            for (service, samples) in services.iter_mut().zip(&mut samples) {
                service.start();
                let first = request("reader", "timeline", json!({ "reading": "published" }));
                samples.push(time(|| drop(service.call(&first))));
            }
        }
        let [odd, usual] = samples.map(|samples| percentile(samples, 50));
        at_most(&format!("Opening {shape}"), odd, ("as many bytes of notes", usual), 3.0);
        if let Some(target) = mebibytes {
            memory(&format!("Peak memory, {shape}"), services[0].peak_memory(), target);
        }
    }
}
