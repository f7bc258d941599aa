//! The gate, and its question to the proxy.

use serde_json::json;

use crate::support::{proxy::Quirk, *};

fn every_widening_verb_passes_the_gate(w: &World) {
    let [alice, bob, _, dave] = w.people();
    let post = alice.publish("live", "", &[]);
    let groups = json!({ "groupsLicensed": true });
    let tenant = json!({ "tenantLicensed": true });
    let both = Caller::licensed(json!({}));
    for (address, licences) in [
        (SUBSCRIPTION, &tenant),
        (TENANT, &groups),
        ("mangrove:group:subscription:s2", &both),
        ("mangrove:group:tenant:t2", &both),
        (&dave.id, &both),
        ("mangrove:actor:bob", &both),
        ("mangrove:actor:bob:Person", &both),
        ("*", &both),
    ] {
        let to = [&bob.id, address, "also wrong"];
        for (route, fields) in [
            ("publish", Caller::note("new", "a Create", &to)),
            ("publish", Caller::note("live", "an Update", &to)),
            ("publish", json!({ "object": { "type": "wrong" }, "to": to })),
            ("share", json!({ "objectId": post.object_id, "target": address })),
            ("share", json!({ "objectId": "unknown", "target": address })),
            ("announce", json!({ "objectId": post.object_id, "to": to })),
        ] {
            let reply = alice.call(route, merged(fields, licences.clone()));
            assert!(reply.refused(403).contains(address));
            let refusal = reply.json();
            assert_eq!(
                (&refusal["addressee"], &refusal["delivered"]),
                (&json!(address), &json!(false))
            );
            assert!(refusal["reason"].is_string());
        }
    }
    assert_eq!(w.log().len(), 1);
    alice.agent().call("publish", merged(Caller::note("c", "", &[SUBSCRIPTION]), groups)).ok();
    alice.call("publish", merged(Caller::note("c", "", &[TENANT]), tenant)).ok();
}

fn membership_is_asked_once_when_needed_and_never_cached(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let post = alice.publish("c", "", &[&alice.agent().id, SUBSCRIPTION]);
    alice.try_publish("c", "", &["*", &bob.id]).refused(403);
    alice.unshare(&post, &bob.id).ok();
    assert!(w.proxy.asked().is_empty());

    alice.publish("c", "", &[&bob.id, &carol.agent().id]);
    let [question] = &w.proxy.asked()[..] else { panic!("not one question") };
    assert!(
        question.starts_with("GET /v1/mangrove/subscription-members?tenant_id=t1&subs_acc_id=s1 ")
    );
    assert!(question.contains(&format!("Bearer {TOKEN}\r\n")));
    w.proxy.next(Quirk::Reply(200, br#"{"accIds":null}"#.into()));
    alice.try_publish("c", "", &[&bob.id]).refused(403);
    alice.try_publish("c", "", &[&bob.id]).ok();
}

fn a_wrong_answer_fails_closed(w: &World) {
    let [alice, bob, ..] = w.people();
    let roll = br#"{"accIds":["bob"]}"#;
    w.proxy.next(Quirk::HangUp);
    alice.try_publish("c", "", &[&bob.id]).refused(503);
    for (status, body) in [
        (401, roll.to_vec()),
        (404, roll.to_vec()),
        (502, roll.to_vec()),
        (200, b"<html>".to_vec()),
        (200, b"{}".to_vec()),
        (200, br#"{"members":["bob"]}"#.to_vec()),
        (200, br#"[["bob"]]"#.to_vec()),
        (200, br#"{"accIds":"bob"}"#.to_vec()),
        (200, [&roll[..], &vec![b' '; 5 * MIB]].concat()),
    ] {
        w.proxy.next(Quirk::Reply(status, body));
        let reply = alice.try_publish("c", "", &[&bob.id]);
        assert!(
            reply.refused(503).contains("nothing was delivered")
                && reply.header("retry-after").is_some()
        );
    }
    w.set("MANGROVE_PROXY_BASE_URL", "http://127.0.0.1:9");
    w.restarted()[0].try_publish("c", "", &[&bob.id]).refused(503);
    assert!(w.log().is_empty());
    w.alice().publish("private", "", &[]);
}

fn a_kept_connection_that_was_closed_is_retried_once(w: &World) {
    w.set(
        "MANGROVE_PROXY_BASE_URL",
        &format!("{}/base/", w.proxy.url.replace("127.0.0.1", "localhost")),
    );
    let [alice, bob, ..] = w.restarted();
    alice.publish("c", "", &[&bob.id]);
    assert!(w.proxy.asked()[0].starts_with("GET /base/v1/"));
    w.proxy.next(Quirk::HangUp);
    alice.publish("c", "", &[&bob.id]);
    (0..2).for_each(|_| w.proxy.next(Quirk::HangUp));
    alice.try_publish("c", "", &[&bob.id]).refused(503);
    assert_eq!(w.proxy.asked().len(), 5);
}

#[test]
fn a_tenant_keeps_its_connection_to_the_proxy_until_several_are_idle() {
    let w = World::started(false);
    let to = w.people()[1].id.clone();
    for tenant in ["a", "b", "a", "b", "c", "d", "e", "b"] {
        w.member(tenant, "s", "alice").publish("c", "", &[&to]);
    }
    let ports = w.proxy.state.lock().unwrap().ports.clone();
    let first_with_port = |port| ports.iter().position(|it| it == port).unwrap();
    assert_eq!(ports.iter().map(first_with_port).collect::<Vec<_>>(), [0, 1, 0, 1, 4, 5, 0, 1]);
}

in_both_modes!(
    every_widening_verb_passes_the_gate,
    membership_is_asked_once_when_needed_and_never_cached,
    a_wrong_answer_fails_closed,
    a_kept_connection_that_was_closed_is_retried_once,
);
