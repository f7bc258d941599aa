//! What the facts tells the store and the operator.

use crate::{
    activity::ActivityId,
    testing::kit::{World, address},
};

#[test]
fn it_knows_who_has_signed() {
    let facts = World::after("ana posts a1 to=bob; cy.bot Undo; ana@far posts a2").index.facts;
    let signers =
        ["ana", "ana.bot", "bob", "cy.bot", "eve"].map(|it| facts.has_lines_by(&address(it)));
    assert_eq!(signers, [true, false, false, true, false]);
}

#[test]
fn a_retry_tag_finds_the_first_line_that_its_account_wrote_under_it() {
    let id = ActivityId::for_retry([7; 7], [1; 4]);
    let facts = World::after(&format!("bob posts a1; ana Like a1 id={id}; ana Read a1 id={id}"))
        .index
        .facts;
    let line = |account, tag| facts.retried(account, [tag; 7]).map(|span| span.offset);
    assert_eq!([line("ana", 7), line("ana", 8), line("bob", 7)], [Some(1), None, None]);
}

#[test]
fn an_id_finds_its_post_in_each_slot_that_has_it() {
    let facts = World::after(
        "ana Create a1 id=x; ana Update a1; bob Create a1; ana@far Create b1 id=x;
        ana Create c1 id=y; ana@far Create c1 id=y",
    )
    .index
    .facts;
    let lines = |id| -> Vec<_> {
        facts.posts_known_as(id).into_iter().map(|post| facts.entry(post).span.offset).collect()
    };
    assert_eq!(["a1", "x", "z"].map(lines), [vec![0, 2], vec![0, 3], vec![]]);
    assert_eq!(facts.all_slots().count(), 5);
}
