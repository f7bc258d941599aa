//! Whatever a member without a licence does to other people's posts, every other reader keeps each
//! claim, at that version or a newer one, unless it rested on that member's own share alone.
//!
//! No answer to a write is checked here, so the property is tested even where the rules are wrong.

use serde_json::Value;

use super::{
    ACCOUNTS, History, histories,
    naive::{Line, Naive, party},
    writes::{Licence, Writer, pick},
};
use crate::support::*;

/// The entry that a claim shows. The claim itself does not name its subscription.
fn entry_of<'a>(naive: &Naive<'a>, claim: &Value) -> &'a Line {
    let is_shown = |entry: &&'a Line| {
        let [_, cell, author] = naive.slot(entry);
        claim["published"] == entry.text("published")
            && claim["cell"] == cell
            && claim["author"] == author
    };
    naive.entries().find(is_shown).unwrap()
}

fn rested_on_their_share_alone(before: &Naive, claim: &Value, meddler: &str) -> bool {
    let is_their_share =
        |line: &Line| line.is(&["Add", "Announce"]) && party(line.actor()) == meddler;
    let lines: Vec<_> = before.lines.iter().filter(|it| !is_their_share(it)).cloned().collect();
    let without = Naive { lines: &lines, ..*before };
    let kept = without.claim(without.slot(entry_of(&without, claim)));
    kept.is_none_or(|kept| claim["published"] != kept.text("published"))
}

impl History {
    /// Returns whether the service took the write.
    fn meddle(&mut self, meddler: &Caller) -> bool {
        let random = self.random.fork();
        let step = self.step;
        let naive = self.naive(meddler);
        let posts = naive.versions().filter(|post| !naive.is_mine(post.actor())).collect();
        let write = Writer { random, naive, licence: Licence::None, step }.about_one_of(posts);
        write.is_some_and(|write| self.send(meddler, &write).status == 200)
    }

    fn check_meddling_by(&mut self, account: &str) {
        let mut readers = self.everybody_in("t1");
        readers.retain(|reader| reader.account != account);
        let claims_of = |reader: &Caller| [reader.claims(), reader.published()].concat();
        let mut had: Vec<_> = readers.iter().map(claims_of).collect();
        for _ in 0..25 {
            let human = self.w.member("t1", "s1", account);
            let meddler = if self.random.bool() { human.agent() } else { human };
            let length_before = self.tenants["t1"].len();
            if !self.meddle(&meddler) {
                continue;
            }
            for (reader, had) in readers.iter().zip(&mut had) {
                let naive = self.naive(reader);
                let has = claims_of(reader);
                let before = Naive { lines: &naive.lines[..length_before], ..naive };
                for claim in had.iter().filter(|claim| !has.contains(claim)) {
                    let old = entry_of(&naive, claim);
                    let is_kept = has.iter().map(|it| entry_of(&naive, it)).any(|new| {
                        naive.slot(new) == naive.slot(old) && new.order() >= old.order()
                    });
                    assert!(
                        is_kept || rested_on_their_share_alone(&before, claim, account),
                        "{} lost {claim} by {}",
                        self.context(reader),
                        naive.lines.last().unwrap().json
                    );
                }
                *had = has;
            }
        }
    }
}

#[test]
fn one_member_cannot_take_a_claim_from_another() {
    for mut history in histories(6) {
        for _ in 0..4 {
            for _ in 0..30 {
                let (caller, write) = history.random_write();
                history.send(&caller, &write);
            }
            let account = pick(&mut history.random, &ACCOUNTS);
            history.check_meddling_by(account);
        }
    }
}
