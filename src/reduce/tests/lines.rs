//! From the bytes of a stored line to its event and its parts.

use ed25519_dalek::SigningKey;
use serde_json::{Value, from_slice, json};

use crate::{
    activity::{
        Activity, ActivityId, Event, EventKind, Intent, Layout, NOTE, Object, ObjectKind, TextHash,
        signed_line,
    },
    clock,
};

fn kind(fields: Value) -> EventKind {
    let mut line = json!({"id": "i", "actor": "a", "published": "2026-01-01T00:00:00Z"});
    line.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    Event::from(Activity::parse(line.to_string().as_bytes()).unwrap()).kind
}

#[test]
fn an_undo_means_something_only_for_a_reaction_a_relation_or_an_add() {
    for verb in ["Create", "Update", "Delete", "Remove", "Accept", "Reject", "Announce", "Undo"] {
        let undo = json!({"type": "Undo", "undoType": verb, "object": {}, "target": "t"});
        assert!(matches!(kind(undo), EventKind::Nothing), "{verb}");
    }
    assert!(matches!(kind(json!({"type": "Add", "undoType": "Add"})), EventKind::Shared { .. }));
}

#[test]
fn an_object_of_an_unknown_type_is_a_note_and_no_size_is_below_zero() {
    let create = json!({"type": "Create", "object": {"type": "Video", "blob": "b", "size": -1}});
    let EventKind::Wrote { object, .. } = kind(create) else { panic!("a Create writes") };
    assert_eq!((object.kind, object.file), (ObjectKind::Note, Some((TextHash::of("b"), 0))));
}

fn line(change: Intent) -> Vec<u8> {
    let mut activity = Activity::new(&ActivityId::parse("i"), "a".into(), clock::now(), change);
    signed_line(&mut activity, &SigningKey::from_bytes(&[1; 32])).unwrap()
}

fn post(text: &str) -> Vec<u8> {
    let [id, cell, content] = [text; 3].map(String::from);
    let object = Object { id, cell, content, kind: NOTE.into(), ..Object::default() };
    line(Intent::Create { object, to: vec!["b".into(), "c".into()] })
}

#[test]
fn the_parts_of_a_line_are_found_whatever_its_texts_hold() {
    for text in ["a", "", "\"", "\\", "\\\"]}", r#"","published":"x"#, "é\n<"] {
        let line = [post(text), b"\r".to_vec()].concat();
        let parts = Layout::of(&line).unwrap();
        let whole = from_slice::<Value>(&line).unwrap();
        let parsed = |part| from_slice::<Value>(part).unwrap();
        assert_eq!(parts.to, br#""b","c""#);
        assert_eq!(parsed(parts.object), whole["object"]);
        assert_eq!(parsed(parts.cell), text);
        assert_eq!(parsed(parts.published), whole["published"]);
    }
}

#[test]
fn a_line_in_any_other_arrangement_has_no_layout() {
    let plain = String::from_utf8(post("a")).unwrap();
    for (old, new) in [
        (r#"{"id":"i""#, r#"{"id": "i""#),
        (r#""cc":[]"#, r#""cc":["d"]"#),
        (r#""b","c""#, r#""b]","c""#),
        (r#","published""#, r#","target":"t","published""#),
        (r#""cell":"a""#, r#""cell":null"#),
        ("ed25519", "other"),
    ] {
        assert_eq!(Layout::of(plain.replace(old, new).as_bytes()), None, "{new}");
    }
    let delete = line(Intent::Revoke { object_id: "o".into(), cell: "a".into(), to: Vec::new() });
    assert_eq!(Layout::of(&delete), None);
}
