//! Uploads, who may name them, and downloads.

use serde_json::json;

use crate::support::{http::head, *};

fn chunked(route: &str, bytes: &[u8]) -> Vec<u8> {
    let mut request = head(route, "Transfer-Encoding: chunked\r\n").into_bytes();
    for chunk in bytes.chunks(50_000).chain([&[][..]]) {
        request.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
    }
    request
}

fn bytes_of_any_length_come_back_and_equal_ones_are_one_file(w: &World) {
    let sizes = [0, 1, (128 << 10) - 1, 128 << 10, (128 << 10) + 1, 256 << 10, 10 * MIB];
    for size in sizes {
        let mut bytes = vec![0; size];
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        let digest = sha256(&bytes);
        assert_eq!(w.raw(chunked("blob", &bytes)).ok(), json!({ "blob": digest, "size": size }));
        let post = w.alice().publish_file("file", &bytes, &[]);
        assert_eq!(post.activity["object"]["size"].as_u64().unwrap_or(0), size as u64);
        assert!(w.alice().fetch(&digest).body == bytes && w.blob_path(&digest).is_file());
    }
    assert_eq!(files_in(&w.store.join("blobs")).len(), sizes.len());
}

fn bytes_follow_the_post(w: &World) {
    let [alice, bob, carol, _] = w.people();
    let absent = carol.fetch(&"0".repeat(64));
    let first = alice.publish_file("file", "one", &[&bob.id]);
    assert_eq!(bob.call("blob/fetch", json!({ "blob": first.blob, "as": null })).text(), "one");
    for reply in [
        carol.fetch(&first.blob),
        bob.agent().fetch(&first.blob),
        alice.fetch("../keys"),
        alice.fetch(&w.upload("x")),
    ] {
        assert_eq!(reply.refused(404), absent.refused(404));
    }
    bob.admit(&first).ok();
    let second = alice.publish_file("file", "two", &[&bob.id]);
    assert_eq!(
        [bob.agent().fetch(&first.blob).text(), bob.fetch(&second.blob).text()],
        ["one", "two"]
    );
    alice.fetch(&first.blob).refused(404);
    carol.publish_file("copy", "two", &[]);
    alice.revoke(&second).ok();
    assert_eq!([&alice, &bob, &carol].map(|it| it.fetch(&second.blob).status), [404, 404, 200]);
}

fn a_digest_is_not_a_capability(w: &World) {
    let [alice, bob, carol, dave] = w.people();
    let digest = w.upload("secret");
    alice.name_blob(&digest, "c", "a", &[&dave.id]).refused(403);
    alice.with_key("").name_blob(&w.upload("secret"), "c", "a", &[]).refused(400);
    let unknown = carol.name_blob(&"0".repeat(64), "c", "a", &[]).refused(400);
    assert!(unknown.contains("upload"));
    assert_eq!(carol.name_blob(&digest, "c", "a", &[]).refused(400), unknown);
    alice.name_blob(&digest, "c", "a", &[&bob.id]).ok();
    bob.agent().name_blob(&digest, "c", "a", &[]).refused(400);
    bob.name_blob(&digest, "c", "a", &[]).ok();

    // An upload of bytes that its sender could already name is still used up.
    alice.publish_file("again", "secret", &[]);
    carol.name_blob(&digest, "c", "a", &[]).refused(400);
    let forgotten = w.upload("forgotten");
    w.restarted()[0].name_blob(&forgotten, "c", "a", &[]).refused(400);
}

fn a_files_name_stays_text_and_is_the_readers_own(w: &World) {
    let [alice, bob, ..] = w.people();
    let digest = w.upload("<html>");
    alice.name_blob(&digest, "c", "relatório 报告\"\\\r\n\x7fX-Injected: 1", &[]).ok();
    bob.publish_file("c", "<html>", &[]);
    let reply = alice.fetch(&digest);
    let headers =
        ["content-disposition", "content-type", "content-length", "x-content-type-options"];
    assert_eq!(
        headers.map(|name| reply.header(name).unwrap()),
        [
            "attachment; filename=\"relatório 报告_____X-Injected: 1\"",
            "application/octet-stream",
            "6",
            "nosniff"
        ]
    );
}

fn a_client_that_is_still_sending_reads_its_refusal(w: &World) {
    w.set("MANGROVE_MAX_BLOB_BYTES", "1000000");
    w.start();
    let huge = vec![b' '; 30 * MIB];
    for reply in [
        w.post("blob", &huge),
        w.raw(chunked("blob", &huge)),
        w.raw(chunked("blob", &huge[..1_000_001])),
    ] {
        assert!(reply.refused(413).contains("1000000"));
    }
    w.raw(chunked("publish", &huge)).refused(413);
    let wrong_token =
        head("blob", &format!("Content-Length: {}\r\n", huge.len())).replace(TOKEN, "wrong");
    w.raw([wrong_token.as_bytes(), &huge].concat()).refused(401);
    assert!(files_in(&w.store).keys().all(|path| path == "format.json"));
    w.post("blob", &huge[..1_000_000]).ok();
}

in_both_modes!(
    bytes_of_any_length_come_back_and_equal_ones_are_one_file,
    bytes_follow_the_post,
    a_digest_is_not_a_capability,
    a_files_name_stays_text_and_is_the_readers_own,
    a_client_that_is_still_sending_reads_its_refusal,
);

#[test]
fn a_downloads_name_is_no_path_and_turns_no_text_around() {
    let w = World::started(false);
    let alice = w.alice();
    let digest = w.upload("bytes");
    alice.name_blob(&digest, "c", "../a\\é\u{202e}b\u{61c}\u{2067}.txt", &[]).ok();
    let expected = r#"attachment; filename=".._a_é_b__.txt""#;
    assert_eq!(alice.fetch(&digest).header("content-disposition"), Some(expected));
}
