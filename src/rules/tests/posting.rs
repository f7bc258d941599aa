use serde_json::{Value, from_value, json};

use crate::{
    error::Refusal,
    limits::FIELD_BYTES,
    rules::{self, Upload, publish::Composed},
    testing::kit::{Statement, World, address, cases, digest},
};

#[test]
fn publish_creates_or_updates_the_callers_own_slot() {
    cases(
        "ana posts a1",
        "ana posts a2 to=bob => Update a2 to=bob
        ana posts b1 at=0 => Create b1 at=0
        ana posts a2 at=0 => Update a2 at=1+1; ana posts a3 at=0 => Update a3 at=1+2
        ana.bot posts a2 at=0 => Create a2 at=1+1; ana posts a3 at=0 => Update a3 at=1+2
        ana@far posts a2 at=0 => Create a2 at=0
        bob posts a2 at=0 => Create a2 at=0
        ana revokes a1; ana posts a2 at=0 => Create a2 at=2+1
        ana revokes a1; ana revokes a1; ana posts a2 => Create a2",
    );
}

#[test]
fn a_post_to_a_group_is_accepted_at_source() {
    cases(
        "",
        "ana+ posts a1 to=bob,group at=5 => Create a1 to=bob,group at=5, Accept #a1 target=group at=5+1
        ana++ posts a1 to=tenant,group => Create a1 to=tenant,group, Accept #a1 target=tenant
        ana posts a1;
            ana+ posts a2 to=group at=0 => Update a2 to=group at=1+1, Accept #a2 target=group at=1+2
        // A crash can come between the two lines, and a retry then writes the second.
        ana Create a1 to=group; bob retries #a1 => nothing;
            ana retries #a1 => Accept #a1 target=group; ana retries #a1 => nothing
        ana Create a1 to=group; bob+ rejects a1; ana retries #a1 => nothing
        ana Create a1 to=group; ana revokes a1; ana retries #a1 => nothing
        ana Create a1 to=bob; ana+ shares a1 to=group; ana retries #a1 => nothing",
    );
}

#[test]
fn a_chosen_id_must_be_new_in_the_tenant() {
    cases(
        "ana posts a1 chosen => Create a1",
        "ana posts a1 chosen => 409 taken
        bob@far posts a1 chosen => 409 taken
        ana revokes a1; ana posts a1 chosen => 409 taken
        bob posts mangrove:act:000000000000000000000001 cell=b chosen => 409 taken
        // It comes after each line that named the id in vain.
        bob@far likes b1 at=9; bob@far likes b1 at=7; ana posts b1 chosen at=0 => Create b1 at=9+1
        bob@far revokes b1 at=9; ana posts b1 chosen at=0 => Create b1 at=9+1",
    );
}

#[test]
fn a_post_takes_the_spelling_of_its_authors_slot() {
    cases(
        "",
        "ana posts é1; ana posts e\u{301}2 at=0 => Update e\u{301}2 cell=é at=1+1
        ana posts e\u{301}1; ana posts é2 => Update é2 cell=e\u{301}
        ana posts e\u{301}1; ana revokes e\u{301}1; ana posts é2 => Create é2 cell=e\u{301}
        ana posts e\u{301}1; bob posts é2 => Create é2; ana@far posts é3 => Create é3
        ana Create é1; ana Create e\u{301}2; ana posts é3 => Update é3;
            ana posts e\u{301}4 => Update e\u{301}4
        ana revokes é9; ana Create e\u{301}1; ana posts é2 => Update é2 cell=e\u{301}",
    );
}

#[test]
fn a_file_names_bytes_that_the_member_uploaded_or_can_fetch() {
    cases(
        "ana posts a1 file=f uploaded to=bob",
        "ana.bot posts b1 file=f => Create b1
        bob posts b1 file=f => Create b1
        bob.bot posts b1 file=f => 400 no file of yours
        cy posts b1 file=f => 400 no file of yours
        ana posts b1 file=g => 400 no file of yours",
    );
}

fn compose(object: Value) -> Result<Composed, Refusal> {
    let world = World::after("");
    let ana = Statement::parse("ana");
    rules::compose(world.view(&ana), from_value(object).unwrap(), "new".into(), Upload::Own)
}

#[test]
fn an_object_must_have_the_shape_of_its_type() {
    let note = json!({"type": "MemoryNote", "cell": "a", "content": "text"});
    let blob = digest("f").to_string();
    let file = json!({"type": "MemoryFile", "cell": "a", "blob": blob, "fileName": "f"});
    let long = || json!("x".repeat(FIELD_BYTES + 1));
    for (object, field, value, cause) in [
        (&note, "cell", json!(""), "`object.cell` is required"),
        (&note, "cell", long(), "`object.cell` may have at most"),
        (&note, "id", long(), "`object.id` may have at most"),
        (&note, "mediaType", long(), "`object.mediaType` may have at most"),
        (&note, "type", json!("Note"), "must be MemoryNote or MemoryFile"),
        (&note, "blob", json!(blob), "a MemoryNote has no"),
        (&note, "fileName", json!("f"), "a MemoryNote has no"),
        (&note, "size", json!(1), "a MemoryNote has no"),
        (&file, "content", json!("text"), "a MemoryFile has no `content`; use MemoryNote for text"),
        (&file, "blob", json!(""), "`object.blob` is required"),
        (&file, "blob", json!("not a digest"), "no file of yours"),
        (&file, "fileName", json!(""), "`object.fileName` is required"),
    ] {
        let mut object = object.clone();
        object[field] = value;
        let refusal = compose(object).unwrap_err();
        assert!(matches!(&refusal, Refusal::Invalid(it) if it.contains(cause)), "{refusal}");
    }
    assert_eq!(compose(Value::Null).unwrap_err(), Refusal::invalid("`object` is required"));

    let note = compose(note).unwrap();
    assert_eq!((note.object().id.as_str(), note.chosen_id(), note.file()), ("new", None, None));
    let stored = compose(file.clone()).unwrap().with_file_size(Some(7)).unwrap();
    assert_eq!((stored.file(), stored.object().size), (Some(digest("f")), 7));
    assert!(compose(file).unwrap().with_file_size(None).is_err());
}

#[test]
fn only_the_human_revokes_and_only_their_own() {
    cases(
        "ana posts a1 to=bob; ana.bot posts b1",
        "ana revokes a1 at=0 => Delete a1 to=bob at=1+1
        ana revokes #a1 => Delete a1 to=bob
        ana revokes b1 => Delete b1; ana published => -b1 a1
        ana@far revokes a1 => Delete a1 to=bob in=home
        ana.bot revokes b1 => 403 only the human
        bob++ revokes a1 cell=b => 403 only what you or your agent posted
        ana revokes cell=a => 400 `objectId` is required
        ana revokes a1 cell=b => 400 the cell of that post
        ana posts é1; ana revokes é1 cell=e\u{301} => Delete é1
        ana posts e\u{301}1; ana revokes e\u{301}1 cell=é => Delete e\u{301}1",
    );
}

#[test]
fn a_delete_goes_wherever_its_slot_has_been() {
    cases(
        "ana posts a1 to=cy",
        "ana posts a2 to=bob; ana posts a3; ana revokes a1 at=0 => Delete a1 to=bob,cy at=3+1
        cy shares a1 to=dee.bot; cy unshares a1 to=dee; ana revokes a1 => Delete a1 to=cy,dee.bot
        ana shares a1 to=cy; ana revokes a1 => Delete a1 to=cy
        ana revokes a1; ana revokes a1 at=0 => Delete a1 to=cy at=2+1
        ana Delete b1 to=dee; ana posts b2; ana revokes b2 => Delete b2
        ana Delete b1 to=dee; ana posts b2 to=dee; ana revokes b2 => Delete b2 to=dee",
    );
}

#[test]
fn an_unknown_id_withdraws_the_persons_own_claim_on_the_cell() {
    cases(
        "ana posts a1 to=bob; ana posts a2; ana.bot posts b1",
        "ana revokes a9 => Delete a2 to=bob
        ana.bot posts a3; ana revokes a9 => Delete a2 to=bob
        ana revokes b9 => 400 your agent's
        ana posts b2; ana revokes b2; ana revokes b9 => 400 your agent's
        ana revokes b1; ana revokes b9 => Delete b9
        ana revokes c9; ana revokes c8 at=0 => Delete c8 at=4+1
        ana revokes c9 cell= => 400 `cell` is required",
    );
}

/// A heavy write is signed off the async workers.
#[test]
fn a_write_weighs_its_content_or_the_addresses_that_a_revoke_lists() {
    let world = World::after("ana posts a1 to=bob,cy");
    let ana = Statement::parse("ana");
    let note = json!({ "type": "MemoryNote", "cell": "c", "content": "12345" });
    let post =
        rules::compose(world.view(&ana), from_value(note).unwrap(), "new".into(), Upload::Own);
    let write = rules::publish(world.view(&ana), post.unwrap(), ana.gate(|| Ok("")).unwrap());
    assert_eq!(write.unwrap().weight(), 5);
    let revoke = world.rule(&Statement::parse("ana revokes a1")).unwrap();
    assert_eq!(revoke[0].weight(), address("bob").len() + address("cy").len());
}
