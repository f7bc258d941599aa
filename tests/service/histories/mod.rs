//! Seeded random histories over two tenants, with two subscriptions and six actors each.
//!
//! Every write must get the answer that a naive fold gives, and no reply may hold a marker that the
//! rules deny its reader. Each module with tests checks one more property along the way.

mod markers;
mod meddling;
mod naive;
mod operator;
mod readings;
mod replacing;
mod restoring;
mod searching;
mod syncing;
mod writes;

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::Value;

use crate::support::*;
use markers::{markers, permitted_markers};
use naive::{Line, Naive};
use writes::{Licence, Write, Writer, legacy_line, pick};

const ADMISSIONS: [&str; 3] = ["hold", "receipt", "off"];
const ACCOUNTS: [&str; 3] = ["alice", "bob", "carol"];

struct History {
    w: World,
    seed: u64,
    random: Rng,
    admission: &'static str,
    step: usize,
    tenants: HashMap<String, Vec<Line>>,
}

/// They take each setting of admission in turn, and every other one is sealed.
fn histories(count: u64) -> impl Iterator<Item = History> {
    (0..rounds("MANGROVE_TEST_HISTORIES", count)).map(|seed| {
        let w = World::new(seed % 2 == 1);
        let random = Rng::with_seed(seed);
        let mut history =
            History { w, seed, random, admission: "", step: 0, tenants: HashMap::new() };
        history.restart_under(ADMISSIONS[seed as usize % 3]);
        history
    })
}

impl History {
    fn restart_under(&mut self, admission: &'static str) {
        self.admission = admission;
        self.w.set("MANGROVE_ADMISSION", admission);
        self.w.start();
    }

    fn context(&self, caller: &Caller) -> String {
        let Caller { tenant, subscription, id, .. } = caller;
        let Self { seed, step, admission, .. } = self;
        format!("seed {seed}, step {step}, under {admission}, {id} in {tenant}/{subscription}")
    }

    fn naive<'a>(&'a self, reader: &'a Caller) -> Naive<'a> {
        let lines = self.tenants.get(&reader.tenant).map_or(&[][..], |lines| lines);
        Naive { lines, reader, admission: self.admission }
    }

    fn somebody(&mut self) -> Caller {
        let random = &mut self.random;
        let tenant = if random.u8(..8) == 0 { "t2" } else { "t1" };
        let subscription = if random.u8(..5) == 0 { "s2" } else { "s1" };
        let human = self.w.member(tenant, subscription, pick(random, &ACCOUNTS));
        if random.u8(..3) == 0 { human.agent() } else { human }
    }

    fn everybody_in(&self, tenant: &str) -> Vec<Caller> {
        let humans =
            ["s1", "s2"].map(|it| ACCOUNTS.map(|account| self.w.member(tenant, it, account)));
        humans.into_iter().flatten().flat_map(|human| [human.agent(), human]).collect()
    }

    /// Takes in what a tenant's shards have gained on disk.
    fn catch_up(&mut self, tenant: &str) {
        let lines = self.tenants.entry(tenant.to_owned()).or_default();
        for subscription in ["s1", "s2"] {
            let known = lines.iter().filter(|line| line.subscription == subscription).count();
            let stored = self.w.lines_of(&format!("log/{tenant}/{subscription}.jsonl"));
            lines.extend(
                stored[known..].iter().map(|it| Line::new(subscription, it.parse().unwrap())),
            );
        }
    }

    /// Whatever the answer is.
    fn send(&mut self, caller: &Caller, write: &Write) -> Reply {
        let reply = caller.call(write.route, write.fields.clone());
        self.catch_up(&caller.tenant);
        self.step += 1;
        reply
    }

    fn random_write(&mut self) -> (Caller, Write) {
        let caller = self.somebody();
        let mut random = self.random.fork();
        let licence = if random.u8(..4) == 0 { Licence::None } else { Licence::Governor };
        let mut writer = Writer { random, naive: self.naive(&caller), licence, step: self.step };
        let write = writer.any(&self.w);
        (caller, write)
    }

    /// Sends a random write and checks its answer. The activity is null for a refusal.
    fn write(&mut self) -> Value {
        let (caller, write) = self.random_write();
        let Write { route, fields, status, verb } = &write;
        let permitted = &permitted_markers(&self.naive(&caller)) | &markers(&fields.to_string());
        let reply = self.send(&caller, &write);
        let context = format!("{}: {route} {fields}: {}", self.context(&caller), reply.text());
        assert_eq!(reply.status, *status, "{context}");
        assert!(markers(&reply.text()).is_subset(&permitted), "{context}");
        let activity = reply.json()["activity"].take();
        assert!(*status != 200 || verb.is_none_or(|verb| activity["type"] == verb), "{context}");
        activity
    }

    /// It restarts the service.
    fn plant_legacy_lines(&mut self) {
        for number in self.step * 10..self.step * 10 + 4 {
            let caller = self.somebody();
            let mut random = self.random.fork();
            if let Some(line) = legacy_line(&mut random, &self.naive(&caller), number) {
                self.w
                    .plant(&format!("log/{}/{}.jsonl", caller.tenant, caller.subscription), [line]);
                self.catch_up(&caller.tenant);
            }
        }
        self.w.start();
    }
}
