//! The story that `demo` plays over HTTP. Each line that it prints is made from a reply, and a
//! reply that differs from the expected one fails the command.

use std::io::{self, Write};

use bytes::Bytes;
use hyper::Method;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::{error::bail, http::routes::PREFIX, net::Client, sync::Requester};

/// An account, and `as`.
type Who = (&'static str, &'static str);

const ALICE: Who = ("alice", "person");
const ALICES_AGENT: Who = ("alice", "service");
const BOB: Who = ("bob", "person");
const BOBS_AGENT: Who = ("bob", "service");
const CAROL: Who = ("carol", "person");

pub fn request((account, acting): Who, mut fields: Value) -> Value {
    fields["tuple"] =
        json!({ "tenantId": "co-op", "subsAccId": "farm", "role": "grower", "userAccId": account });
    fields["as"] = acting.into();
    fields
}

fn note(cell: &str, content: &str, to: &[&str]) -> Value {
    json!({ "object": { "type": "MemoryNote", "cell": cell, "content": content }, "to": to })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn chapter(title: &str) -> io::Result<()> {
    writeln!(io::stdout(), "\n{title}")
}

fn step(what: &str, got: &str, expected: &str) -> io::Result<()> {
    writeln!(io::stdout(), "   {what:<48} {got}")?;
    if got != expected {
        bail!("that step should have given: {expected}");
    }
    Ok(())
}

struct Story<'a>(&'a Client);

pub async fn play(client: &Client) -> io::Result<()> {
    let story = Story(client);
    story.disagree().await?;
    story.refuse_a_stranger().await?;
    story.hold_until_read().await?;
    story.share_and_revoke_a_file().await?;
    story.ask_and_catch_up().await?;
    story.correct_an_agent().await?;
    chapter("Every step had the right outcome.")
}

impl Story<'_> {
    async fn send(&self, route: &str, body: impl Into<Bytes>) -> io::Result<(u16, Vec<u8>)> {
        let (status, body) = self
            .0
            .send(Requester::NOBODY, Method::POST, &[PREFIX, route].concat(), body.into())
            .await?;
        Ok((status.as_u16(), body))
    }

    async fn call(&self, who: Who, route: &str, fields: Value) -> io::Result<(u16, Value)> {
        let (status, body) = self.send(route, request(who, fields).to_string()).await?;
        Ok((status, serde_json::from_slice(&body)?))
    }

    /// Returns the activity, if there is one.
    async fn write(
        &self,
        what: &str,
        who: Who,
        route: &str,
        fields: Value,
        expected: &str,
    ) -> io::Result<Value> {
        let (status, mut reply) = self.call(who, route, fields).await?;
        let said = [&reply["activity"]["type"], &reply["reason"], &reply["error"]];
        let said = said.into_iter().find_map(Value::as_str).unwrap_or_default();
        step(what, &format!("{status} {said}"), expected)?;
        Ok(reply["activity"].take())
    }

    async fn read(&self, what: &str, who: Who, filter: Value, expected: &str) -> io::Result<()> {
        let (_, page) = self.call(who, "timeline", filter).await?;
        let list = |name: &str| page[name].as_array().cloned().unwrap_or_default();
        let content =
            |entry: &Value| entry["object"]["content"].as_str().map(|it| format!("{it:?}"));
        let claims = list("claims").into_iter().map(|claim| {
            let author = text(&claim["author"]).split(':').nth(2).unwrap_or_default();
            let mark = if claim["superseded"] == true { " (superseded)" } else { "" };
            format!(
                "{author}: {}{mark}",
                content(&claim).unwrap_or_else(|| text(&claim["action"]).into())
            )
        });
        let held = list("held").into_iter();
        let held =
            held.map(|it| format!("held: {}", content(&it).unwrap_or_else(|| "(no text)".into())));
        step(what, &claims.chain(held).join(", "), expected)
    }

    async fn fetch(&self, what: &str, who: Who, blob: &Value, expected: &str) -> io::Result<()> {
        let (status, body) =
            self.send("blob/fetch", request(who, json!({ "blob": blob })).to_string()).await?;
        let body = if status == 200 { String::from_utf8_lossy(&body) } else { "not served".into() };
        step(what, &format!("{status} {body}"), expected)
    }

    async fn disagree(&self) -> io::Result<()> {
        chapter("1. Two authors disagree on one cell, and both keep their claim")?;
        for (who, name, value) in [(ALICE, "Alice", "5.8"), (BOB, "Bob", "6.4")] {
            let mut post = note("soil-ph", value, &["mangrove:group:subscription:farm"]);
            post["groupsLicensed"] = true.into();
            let what = format!("{name} tells the subscription: soil-ph is {value}");
            self.write(&what, who, "publish", post, "200 Create").await?;
        }
        let expected = r#"bob: "6.4", alice: "5.8""#;
        self.read("Carol reads", CAROL, json!({ "cell": "soil-ph" }), expected).await
    }

    async fn refuse_a_stranger(&self) -> io::Result<()> {
        chapter("2. One stranger among the addressees refuses the whole post")?;
        let to = ["mangrove:actor:bob:person", "mangrove:actor:mallory:person"];
        let post = note("prices", "our costs", &to);
        let expected = "403 that account is not a member of your subscription";
        let what = "Alice's agent writes to Bob and Mallory";
        self.write(what, ALICES_AGENT, "publish", post, expected).await?;
        let (status, page) = self.call(BOB, "timeline", json!({ "cell": "prices" })).await?;
        let expected = r#"200 {"reading":"received"}"#;
        step("Bob has received nothing", &format!("{status} {page}"), expected)
    }

    async fn hold_until_read(&self) -> io::Result<()> {
        chapter("3. A note reaches the human first, and the agent once they have read it")?;
        let post = note("irrigation", "water at dawn", &["mangrove:actor:bob:service"]);
        let what = "Alice's agent writes to Bob's agent";
        let post = self.write(what, ALICES_AGENT, "publish", post, "200 Create").await?;
        let from = json!({ "author": post["actor"] });
        let read = json!({ "kind": "read", "ref": post["object"]["id"] });
        self.read("Bob's agent reads", BOBS_AGENT, from.clone(), "held: (no text)").await?;
        let expected = r#"alice: "water at dawn", held: "water at dawn""#;
        self.read("Bob looks", BOB, from.clone(), expected).await?;
        self.write("Bob opens it", BOB, "react", read, "200 Read").await?;
        self.read("Bob's agent reads again", BOBS_AGENT, from, r#"alice: "water at dawn""#).await
    }

    async fn share_and_revoke_a_file(&self) -> io::Result<()> {
        chapter("4. A file's bytes follow its post")?;
        let upload: Value = serde_json::from_slice(&self.send("blob", "plot 7: 5.8").await?.1)?;
        let blob = &upload["blob"];
        let post = json!({ "object": { "type": "MemoryFile", "cell": "survey", "blob": blob, "fileName": "survey.txt" } });
        let what = "Alice's agent posts survey.txt, privately";
        let post = self.write(what, ALICES_AGENT, "publish", post, "200 Create").await?;
        let object_id = &post["object"]["id"];
        self.fetch("Carol knows the digest, and asks for it", CAROL, blob, "404 not served")
            .await?;
        let share = json!({ "objectId": object_id, "target": "mangrove:actor:carol:person" });
        let what = "Alice's agent shares the post with Carol";
        self.write(what, ALICES_AGENT, "share", share, "200 Add").await?;
        self.fetch("Carol asks again", CAROL, blob, "200 plot 7: 5.8").await?;

        chapter("5. The human revokes the agent's post, and the bytes stop being served")?;
        let revoke = json!({ "objectId": object_id, "cell": "survey" });
        self.write("Alice revokes it", ALICE, "revoke", revoke, "200 Delete").await?;
        self.read("Carol reads", CAROL, json!({ "cell": "survey" }), "alice: revoked").await?;
        self.fetch("Carol asks for the bytes", CAROL, blob, "404 not served").await
    }

    async fn ask_and_catch_up(&self) -> io::Result<()> {
        chapter("6. An agent asks what is known, and learns what was taken back")?;
        let question = json!({ "reading": "search: When should we water?" });
        let best = self.call(BOBS_AGENT, "timeline", question).await?.1["results"][0].take();
        let found = format!("{}: {}", text(&best["cell"]), best["snippet"]);
        step("Bob's agent asks: When should we water?", &found, r#"irrigation: "water at dawn""#)?;
        let expected = "irrigation published, soil-ph published";
        let since = self.catch_up("It copies its memory", Value::Null, expected).await?;
        let revoke = json!({ "objectId": best["objectId"], "cell": best["cell"] });
        self.write("Alice revokes that note", ALICE, "revoke", revoke, "200 Delete").await?;
        self.catch_up("Bob's agent asks what has changed", since, "irrigation revoked")
            .await
            .map(drop)
    }

    async fn correct_an_agent(&self) -> io::Result<()> {
        chapter("7. A human corrects her agent, and whoever has the old text is warned")?;
        let post = note("lime", "5 t/ha", &["mangrove:actor:bob:person"]);
        let what = "Alice's agent tells Bob: lime is 5 t/ha";
        let post = self.write(what, ALICES_AGENT, "publish", post, "200 Create").await?;
        let object_id = &post["object"]["id"];
        let read = json!({ "kind": "read", "ref": object_id });
        self.write("Bob opens it", BOB, "react", read, "200 Read").await?;
        let (_, reply) = self.call(ALICE, "publish", note("lime", "2.5 t/ha", &[])).await?;
        let stale = format!("stale: {}", text(&reply["stale"][0]));
        step("Alice writes 2.5 t/ha, privately", &stale, "stale: mangrove:actor:bob:person")?;
        let by_id = json!({ "reading": object_id });
        let expected = r#"alice: "5 t/ha" (superseded)"#;
        self.read("Bob's agent opens the post by its id", BOBS_AGENT, by_id, expected).await
    }

    /// Returns the next cursor.
    async fn catch_up(&self, what: &str, since: Value, expected: &str) -> io::Result<Value> {
        let (_, mut page) = self.call(BOBS_AGENT, "changes", json!({ "since": since })).await?;
        let claims =
            page["changes"].as_array().into_iter().flatten().map(|change| &change["claim"]);
        let said =
            claims.map(|it| format!("{} {}", text(&it["cell"]), text(&it["action"]))).join(", ");
        step(what, &said, expected)?;
        Ok(page["next"].take())
    }
}
