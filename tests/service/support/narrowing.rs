//! These helpers hide posts from a reader, and tell what the reader is still shown.

use serde_json::json;

use super::*;

/// Each kind of line that narrows hides one "secret" from Bob. Returns their places in the log.
pub fn narrow_in_every_way(w: &World) -> Vec<usize> {
    let [alice, bob, carol, _] = w.people();
    let mut places = Vec::new();
    let mut narrow = |reply: Reply| {
        reply.ok();
        places.push(w.log().len() - 1);
    };
    alice.publish("other", "other", &[&bob.id]);
    narrow(alice.revoke(&alice.publish("revoked", "secret", &[&bob.id])));
    let shared = alice.publish("shared", "secret", &[]);
    alice.share(&shared, &bob.id).ok();
    narrow(alice.unshare(&shared, &bob.id));
    carol.publish("blocked", "secret", &[&bob.id]);
    narrow(bob.relate("block", &carol.id, false));
    alice.publish("last", "last", &[]);
    places
}

/// What a reader has or waits for, or `None` if their tenant answers 500.
pub fn shown_to(reader: &Caller) -> Option<Vec<String>> {
    let reply = reader.call("timeline", json!({ "limit": 1000 }));
    (reply.status != 500)
        .then(|| ["claims", "held"].map(|it| texts(entries(&[reply.ok()], it))).concat())
}
