//! What the index tells the store and the operator.

use crate::{
    activity::ActivityId,
    kit::{LINE_BYTES, World, address},
    reduce::{Feed, Party},
};

#[test]
fn it_knows_who_has_signed_and_how_much_was_written() {
    let index = World::after("ana posts a1 to=bob; cy.bot Undo; ana@far posts a2").index;
    let signers =
        ["ana", "ana.bot", "bob", "cy.bot", "eve"].map(|it| index.has_lines_by(&address(it)));
    assert_eq!(signers, [true, false, false, true, false]);
    assert_eq!(index.log_bytes(), 3 * LINE_BYTES);
}

#[test]
fn a_retry_tag_finds_the_first_line_that_its_account_wrote_under_it() {
    let id = ActivityId::for_retry([7; 7], [1; 4]);
    let index =
        World::after(&format!("bob posts a1; ana Like a1 id={id}; ana Read a1 id={id}")).index;
    let line = |account, tag| index.retried(account, [tag; 7]).map(|span| span.offset);
    assert_eq!([line("ana", 7), line("ana", 8), line("bob", 7)], [Some(1), None, None]);
}

#[test]
fn tidying_leaves_only_live_versions_in_the_queues() {
    let mut world =
        World::after("ana Create b1 to=bob,group; ana Add b1 target=group; cy flags b1");
    world.run("ana Create a1 to=bob,group; ana Add a1 target=group; cy flags a1");
    (0..800).for_each(|n| world.run(&format!("ana Update a{} to=bob,group", n + 2)));
    world.run("ana revokes a1");
    assert!(world.index.tidy(), "one step does a bounded amount");
    assert!(!world.index.tidy());
    let (index, names) = (&world.index, world.index.names());
    let (home, bob) = (names.find_subscription("home"), names.find_member("bob"));
    for feed in [Feed::Held(home, bob), Feed::Pending(home), Feed::Flagged(home)] {
        assert_eq!(index.feed(feed, None, |_| true).flatten().count(), 1, "{feed:?}");
    }
}

#[test]
fn an_id_finds_its_post_in_each_slot_that_has_it() {
    let index = World::after(
        "ana Create a1 id=x; ana Update a1; bob Create a1; ana@far Create b1 id=x;
        ana Create c1 id=y; ana@far Create c1 id=y",
    )
    .index;
    let lines = |id| -> Vec<_> {
        index.posts_known_as(id).into_iter().map(|post| index.entry(post).span.offset).collect()
    };
    assert_eq!(["a1", "x", "z"].map(lines), [vec![0, 2], vec![0, 3], vec![]]);
    assert_eq!(index.all_slots().count(), 5);
}

#[test]
fn a_trail_stays_in_order_and_has_each_record_once() {
    let index = World::after(
        "ana Create a1 to=bob; ana Create b1 to=bob; bob admits #b1; ana Create c1 to=bob; ana Delete b9",
    )
    .index;
    let (home, bob) = (index.names().find_subscription("home"), index.names().find_member("bob"));
    let ticks: Vec<_> =
        index.trail(home, Party::Member(bob)).iter().map(|(tick, _)| tick.0).collect();
    assert_eq!(ticks, [1, 1, 2, 3, 4]);
}
