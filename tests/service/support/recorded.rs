//! These helpers compare today's replies with those that older programs gave.

use std::fs;

use serde_json::{Value, json};

use super::*;

/// Fields that entries have gained since. A program that does not know them ignores them.
const NEWER_FIELDS: [&str; 5] = ["sharedBy", "rejected", "superseded", "stale", "hint"];

pub fn without_newer_fields(mut page: Value) -> Value {
    // This is the upgrade step for a program that wants only the undecided posts.
    if let Some(pending) = page.get_mut("pending").and_then(Value::as_array_mut) {
        pending.retain(|entry| entry["flagged"] != true);
        if pending.is_empty() {
            page.as_object_mut().unwrap().remove("pending");
        }
    }
    let lists = page.as_object_mut().unwrap().values_mut().filter_map(Value::as_array_mut);
    for entry in lists.flatten().filter_map(Value::as_object_mut) {
        entry.retain(|name, _| !NEWER_FIELDS.contains(&name.as_str()));
    }
    page.as_object_mut().unwrap().retain(|name, _| !NEWER_FIELDS.contains(&name.as_str()));
    page
}

pub fn go_answers() -> Value {
    serde_json::from_slice(&fs::read(fixture("go-answers.json")).unwrap()).unwrap()
}

pub fn caller_of(w: &World, tuple: &Value) -> Caller {
    let [tenant, subscription, account] =
        ["tenantId", "subsAccId", "userAccId"].map(|it| tuple[it].as_str().unwrap());
    w.member(tenant, subscription, account)
}

pub fn assert_answers_as_go_did(w: &World) {
    // The Go service showed shares in `audience` only to whoever made them.
    let comparable = |mut reply: Value| {
        if reply["reading"] == "received" {
            let claims = reply.get_mut("claims").and_then(Value::as_array_mut);
            claims.into_iter().flatten().for_each(|claim| claim["audience"] = Value::Null);
        }
        reply
    };
    let answers = go_answers();
    for asked in answers["readings"].as_array().unwrap() {
        let reply =
            caller_of(w, &asked["tuple"]).call("timeline", json!({ "reading": asked["reading"] }));
        assert_eq!(
            comparable(without_newer_fields(reply.ok())),
            comparable(asked["reply"].clone())
        );
    }
    for asked in answers["fetches"].as_array().unwrap() {
        let reply = caller_of(w, &asked["tuple"]).fetch(asked["blob"].as_str().unwrap());
        assert_eq!(reply.status, asked["status"]);
        assert_eq!(reply.status == 200, sha256(&reply.body) == asked["blob"]);
    }
}
