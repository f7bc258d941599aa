//! Long logs, written straight into a store. Opening does not verify, so the signatures are filler.

use std::{
    fs::{File, OpenOptions},
    io::{BufWriter, Write},
};

use fastrand::Rng;
use serde_json::json;

use crate::{
    Options,
    service::{GROUP, Service, content, note, person, request},
};

/// They are `m0` to `m49`. The reader is not among them.
pub const MEMBERS: u64 = 50;

pub struct Log {
    file: BufWriter<File>,
    pub lines: u64,
    pub bytes: u64,
    random: Rng,
    /// Of the next posts, as a JSON string.
    content: String,
}

pub struct Post {
    author: String,
    cell: String,
    pub id: String,
    pub object_id: String,
}

/// A service that has been restarted on the lines that `write` adds. `m0` has keys.
pub fn serving(options: &Options, write: impl FnOnce(&mut Log)) -> Service {
    let mut service = Service::started(options);
    service.call(&request("m0", "publish", note("first", &[])));
    service.stop();
    let file = BufWriter::new(OpenOptions::new().append(true).open(service.log()).unwrap());
    let mut log =
        Log { file, lines: 1, bytes: 0, random: Rng::with_seed(4), content: String::new() };
    log.set_content(&content());
    write(&mut log);
    log.file.into_inner().unwrap().sync_all().unwrap();
    // These lines are not signed, so the service must take the log for one that it has never seen.
    let _ = std::fs::remove_dir_all(service.path("store/checked"));
    service.start();
    service
}

/// Made-up words. As in a language, the n-th most common is about n times rarer than the first.
pub fn words(random: &mut Rng, count: usize) -> String {
    let word = |_| {
        let mut rank = 50_000_f64.powf(random.f64()) as usize;
        let mut word = String::new();
        while rank > 0 {
            word.extend([b"bcdfglmnprstvz"[rank % 14], b"aeiou"[rank / 14 % 5]].map(char::from));
            rank /= 70;
        }
        word
    };
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

impl Log {
    pub fn set_content(&mut self, content: &str) {
        let escaped = json!(content).to_string();
        self.content =
            escaped.replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026");
    }

    fn line(&mut self, verb: &str, account: &str, to: &[&str], middle: &str) -> String {
        self.line_ending("", verb, account, to, middle)
    }

    /// `end` follows the signature.
    fn line_ending(
        &mut self,
        end: &str,
        verb: &str,
        account: &str,
        to: &[&str],
        middle: &str,
    ) -> String {
        self.lines += 1;
        let id = self.id("act");
        let actor = person(account);
        let to = json!(to);
        let published = format!("2026-01-01T00:00:00.{:09}Z", self.lines);
        let signature = "A".repeat(86);
        let head = format!(r#""id":"{id}","type":"{verb}","actor":"{actor}","to":{to},"cc":[]"#);
        let tail = format!(
            r#""published":"{published}","signature":{{"alg":"ed25519","value":"{signature}=="}}"#
        );
        let line = format!("{{{head},{middle},{tail}{end}}}\n");
        self.bytes += line.len() as u64;
        self.file.write_all(line.as_bytes()).unwrap();
        id
    }

    fn id(&mut self, kind: &str) -> String {
        format!("mangrove:{kind}:{:024x}", self.random.u128(..1 << 96))
    }

    fn member(&mut self) -> String {
        format!("m{}", self.random.u64(..MEMBERS))
    }

    /// A post to the group brings its Accept.
    pub fn post(&mut self, author: &str, cell: &str, to: &[&str]) -> Post {
        let object_id = self.id("obj");
        let object = format!(
            r#""id":"{object_id}","type":"MemoryNote","cell":"{cell}","content":{}"#,
            self.content
        );
        let id = self.line("Create", author, to, &format!(r#""object":{{{object}}}"#));
        if to.contains(&GROUP) {
            self.line("Accept", author, &[], &format!(r#""target":"{GROUP}","inReplyTo":"{id}""#));
        }
        Post { author: author.to_owned(), cell: cell.to_owned(), id, object_id }
    }

    pub fn admit(&mut self, account: &str, post: &Post) {
        self.line("Accept", account, &[], &format!(r#""inReplyTo":"{}""#, post.id));
    }

    pub fn share(&mut self, account: &str, post: &Post, target: &str) {
        let middle = format!(r#""target":"{target}","inReplyTo":"{}""#, post.object_id);
        self.line("Add", account, &[target], &middle);
    }

    pub fn follow_and_undo(&mut self, account: &str, followed: &str) {
        let target = format!(r#""target":"{}""#, person(followed));
        self.line("Follow", account, &[], &target);
        self.line_ending(r#","undoType":"Follow""#, "Undo", account, &[], &target);
    }

    /// As [`Self::broadcasts`], but each has a text of its own.
    pub fn varied_broadcasts(&mut self, count: u64) {
        for _ in 0..count {
            let length = self.random.usize(20..140);
            let content = words(&mut self.random, length);
            self.set_content(&content);
            self.broadcasts(1);
        }
    }

    /// Posts to the group, each on a cell of its own. Returns the first.
    pub fn broadcasts(&mut self, count: u64) -> Post {
        let mut posts = (0..count).map(|_| {
            let author = self.member();
            let cell = format!("news-{}", self.lines);
            self.post(&author, &cell, &[GROUP])
        });
        let first = posts.next().unwrap();
        posts.for_each(drop);
        first
    }

    /// The most that a line can add to the index: a new cell, sent to somebody.
    pub fn direct_post(&mut self) {
        let author = self.member();
        let to = person(&self.member());
        let cell = format!("cell-{}", self.lines);
        self.post(&author, &cell, &[&to]);
    }

    /// Mostly short lines, which are the dearest to fold for their size.
    pub fn conversation(&mut self) {
        let author = self.member();
        let recipient = self.member();
        let other = person(&self.member());
        let cell = format!("cell-{}", self.random.u64(..=self.lines / 200));
        let post = self.post(&author, &cell, &[&person(&recipient)]);
        let about = format!(r#""inReplyTo":"{}""#, post.object_id);
        self.admit(&recipient, &post);
        match self.random.u8(..10) {
            0..=5 => drop(self.line("Like", &recipient, &[], &about)),
            6..=8 => self.share(&recipient, &post, &other),
            _ => {
                let object =
                    json!({ "id": post.object_id, "type": "MemoryNote", "cell": post.cell });
                self.line(
                    "Delete",
                    &post.author,
                    &[&person(&recipient)],
                    &format!(r#""object":{object},{about}"#),
                );
            }
        }
    }
}
