//! Every route checks the shared secret, takes its actor from the tuple, and says what is
//! malformed.

use serde_json::json;

use crate::support::{http::*, *};

fn only_health_needs_no_token(w: &World) {
    let health = w.raw(HEALTH);
    assert_eq!((health.status, health.text()), (200, "ok".into()));
    for route in JSON_ROUTES.into_iter().chain(["blob"]) {
        let right = String::from_utf8(w.alice().request(route, json!({}))).unwrap();
        for wrong in ["", "wrong", &TOKEN[1..], &format!("{TOKEN}x")] {
            w.raw(right.replace(TOKEN, wrong)).refused(401);
        }
        w.raw(right.replace("Bearer", "Basic1")).refused(401);
        w.raw(right.replace("Authorization", "X")).refused(401);
        assert_eq!(w.raw(right.replace("POST", "GET")).header("allow"), Some("POST"));
    }
    w.post("nothing", "{}").refused(404);
}

fn the_token_is_checked_before_the_body_is_read(w: &World) {
    w.raw(head("publish", "Content-Length: 100\r\n").replace(TOKEN, "wrong")).refused(401);
}

fn the_actor_comes_from_the_tuple(w: &World) {
    for (acting, kind) in
        [(json!("PERSON"), "person"), (json!("admin"), "service"), (json!(null), "service")]
    {
        let fields = json!({ "as": acting, "actor": "mangrove:actor:mallory:person" });
        let reply = w.alice().call("publish", merged(Caller::note("c", "", &[]), fields)).ok();
        assert_eq!(reply["activity"]["actor"], format!("mangrove:actor:alice:{kind}"));
    }
    let person = w.document(&w.alice().id);
    let agent = w.document(&w.alice().agent().id);
    assert_eq!((&person["type"], person.get("attributedTo")), (&json!("Person"), None));
    assert_eq!((&agent["type"], &agent["attributedTo"]), (&json!("Service"), &person["id"]));
    assert_eq!([&agent["tenantId"], &agent["subsAccId"], &agent["accId"]], ["t1", "s1", "alice"]);
}

fn an_id_is_refused_by_name_and_never_rewritten(w: &World) {
    for field in ["tenantId", "subsAccId", "userAccId"] {
        for id in ["", "a/b", "a..b", ".a", "a-", " a", "é", "a:b", &"s".repeat(129)] {
            let mut body = w.alice().body(json!({}));
            body["tuple"][field] = id.into();
            assert!(w.post("timeline", body.to_string()).refused(400).contains(field), "{id}");
        }
    }
    let longest = "s".repeat(128);
    w.member(&longest, &longest, &longest).publish("c", "", &[]);
    w.member("a.b", "a_b", "a-b").publish("c", "", &[]);
}

fn a_malformed_request_is_told_its_cause(w: &World) {
    let deep = format!(r#"{{"x":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for route in JSON_ROUTES {
        for (body, cause) in [
            (&b""[..], "JSON object"),
            (b"[1]", "JSON object"),
            (b"\xef\xbb\xbf{}", "byte order mark"),
            (b"{", "line 1, column 1"),
            (b"{}{}", "trailing"),
            (b"{\"as\":\"\xff\"}", "UTF-8"),
            (br#"{"tuple":["t1","s1","r","bob"]}"#, "`tuple` must be an object"),
            (br#"{"tuple":{"role":[]}}"#, "`tuple.role` must be a string"),
            (br#"{"as":"","as":""}"#, "duplicate field `as`"),
            (deep.as_bytes(), "128 levels"),
        ] {
            let said = w.post(route, body).refused(400);
            assert!(said.contains(cause), "{route}: {said}");
        }
        if !["timeline", "changes"].contains(&route) {
            assert!(
                w.alice()
                    .call(route, json!({ "governs": true }))
                    .refused(400)
                    .contains("is required")
            );
        }
    }
    w.alice().publish("brackets", &"\\\"[{".repeat(1000), &[]);
}

fn null_is_absent_and_unknown_fields_are_ignored(w: &World) {
    let object =
        json!({ "type": "MemoryNote", "cell": "c", "blob": null, "size": null, "colour": 1 });
    let fields =
        json!({ "object": object, "to": null, "groupsLicensed": null, "limit": "x", "cc": ["*"] });
    let reply = w.alice().call("publish", fields).ok();
    assert_eq!([&reply["activity"]["to"], &reply["activity"]["cc"]], [&json!([]); 2]);
    assert_eq!(reply["pending"], false);
    for (asked, answered) in
        [("PUBLISHED", "published"), ("Pending", "pending"), ("what", "received")]
    {
        assert_eq!(
            w.people()[1].call("timeline", json!({ "reading": asked })).ok(),
            json!({ "reading": answered })
        );
    }
}

fn half_an_emoji_is_named(w: &World) {
    let body = w.alice().body(Caller::note("c", "harvest @", &[])).to_string();
    for half in [r"\ud83c", r"\udf3e", r"\ud83c\u0041", r"\ud83c and more"] {
        let said = w.post("publish", body.replace('@', half)).refused(400);
        assert!(said.contains("surrogate"), "{half}: {said}");
    }
    w.post("publish", body.replace('@', r"\ud83c\udf3e \\ud83c")).ok();
    assert_eq!(texts(w.alice().published()), [r"harvest 🌾 \ud83c"]);
}

fn a_head_may_have_exactly_64_kib(w: &World) {
    let of_size = |size: usize| {
        let padding = "x".repeat(size - head("blob", "Content-Length: 0\r\nX: \r\n").len());
        head("blob", &format!("Content-Length: 0\r\nX: {padding}\r\n"))
    };
    assert_eq!([0, 1, 4000].map(|over| w.raw(of_size((64 << 10) + over)).status), [200, 431, 431]);
}

fn each_refusal_is_one_log_line_with_nothing_typed_in_it(w: &World) {
    let alice = w.alice();
    // The caller is told which addressee it was, and the log is not.
    let said = alice.try_publish("typed", "typed", &["typed\nforged line"]).refused(403);
    assert!(said.contains("forged line"));
    alice.call("publish", json!({ "to": "typed, expected typed" })).refused(400);
    alice.call("react", json!({ "kind": "typed", "ref": "typed" })).refused(400);
    w.post("typed", "typed").refused(404);
    alice.publish("typed", "typed", &[]);
    let refusals = w.logged("refused");
    assert_eq!(
        refusals.iter().map(|line| &line["status"]).collect::<Vec<_>>(),
        [403, 400, 400, 404]
    );
    assert_eq!([&refusals[0]["route"], &refusals[0]["actor"]], ["publish", &alice.id]);
    assert_eq!(w.output().lines().count(), 5);
    assert!(!w.output().contains("typed") && !w.output().contains(TOKEN));
}

in_both_modes!(
    only_health_needs_no_token,
    the_token_is_checked_before_the_body_is_read,
    the_actor_comes_from_the_tuple,
    an_id_is_refused_by_name_and_never_rewritten,
    a_malformed_request_is_told_its_cause,
    null_is_absent_and_unknown_fields_are_ignored,
    half_an_emoji_is_named,
    a_head_may_have_exactly_64_kib,
    each_refusal_is_one_log_line_with_nothing_typed_in_it,
);
