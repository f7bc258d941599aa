use std::collections::HashSet;

use crate::{
    reduce::Admission,
    testing::kit::{Statement, World, cases, cases_under},
};

#[test]
fn a_caller_is_told_each_arrival_and_departure_once() {
    cases(
        "ana+ posts a1 to=group; ana posts b1 to=bob; cy posts c1; bob syncs => a1",
        "bob syncs => nothing; restart; bob syncs => nothing
        ana+ posts a2 to=group; ana+ posts a3 to=group; bob syncs => a3; bob mirror => a3
        bob admits #b1; bob syncs => b1; ana revokes b1; bob syncs => -b1
        bob follows ana; bob syncs => b1; bob syncs => nothing; bob follows ana undo; bob syncs => ~b1
        cy+ shares c1 to=group; bob syncs => c1; cy unshares c1 to=group; bob syncs => ~c1
        cy posts c2; cy+ shares c2 to=group; cy+ shares c1 to=group; bob syncs => c2;
            cy unshares c2 to=group; bob syncs => c1
        cy++ shares c1 to=tenant; bob syncs => c1
        cy+ rejects a1; bob syncs => ~a1; cy+ accepts a1; bob syncs => a1
        bob blocks ana; bob syncs => ~a1; bob blocks ana undo; restart; bob syncs => a1
        ana@far++ posts a2 to=tenant; cy+ posts a3 to=group; bob syncs => a3 a2; bob mirror => a1 a2 a3",
    );
}

#[test]
fn what_never_reached_the_reader_is_no_change() {
    cases(
        "ana+ posts a1 to=group; bob syncs",
        "ana posts a2; bob syncs => a1; ana posts a3; bob syncs => nothing
        ana posts b1 to=bob; bob posts c1; cy likes a1; bob syncs => nothing
        ana+ posts b1 to=group; cy+ rejects b1; bob syncs => nothing
        cy Delete c1 to=bob; cy posts c2; cy Delete c2 to=bob; bob syncs; bob Reject #c2; bob syncs => nothing
        bob blocks cy; cy+ posts b1 to=group; bob syncs => nothing",
    );
}

#[test]
fn a_page_ends_at_its_limit_and_news_waits_for_the_rest() {
    cases(
        "ana+ posts a1 to=group; ana+ posts b1 to=group; ana+ posts c1 to=group;
        bob syncs limit=1 => a1 more",
        "bob syncs limit=1 => b1 more; restart; bob syncs limit=1 => c1; bob syncs => nothing
        ana+ posts d1 to=group; bob syncs limit=2 => b1 c1 more; bob syncs => d1
        ana+ posts c2 to=group; bob syncs => b1 c2
        // A slot with many records is told at one of them.
        ana+ posts a2 to=group; ana+ posts d1 to=group; ana+ posts a3 to=group;
            bob syncs limit=3 => b1 c1 d1 more; bob syncs => a3
        ana@far++ posts d1 to=tenant; ana@far++ posts e1 to=tenant; bob syncs limit=3 => b1 c1 d1 more;
            bob syncs => e1
        // What was different only while the caller paged is told again.
        cy+ rejects b1; bob syncs limit=1 => ~ more; cy+ accepts b1; bob syncs => c1 b1
        bob blocks ana; bob syncs limit=1 => ~ more; bob blocks ana undo; bob syncs; bob mirror => a1 b1 c1",
    );
}

#[test]
fn busy_slots_starve_no_other() {
    let mut world =
        World::after("ana+ posts x1 to=group; ana+ posts y1 to=group; ana+ posts z1 to=group");
    let mut told = String::new();
    for poll in 0..12 {
        if poll == 4 {
            world.run("ana+ posts w1 to=group");
        }
        told += &world.answer("bob syncs limit=1").unwrap();
        world.run(&format!("ana+ posts a{poll} to=group; ana+ posts b{poll} to=group"));
    }
    assert!(["x1", "y1", "z1", "w1"].iter().all(|post| told.contains(post)), "{told}");
}

#[test]
fn a_cursor_is_honoured_only_while_the_logs_begin_as_they_did() {
    cases(
        "ana+ posts a1 to=group; ana@far++ posts b1 to=tenant; ana posts c1; bob syncs => a1 b1",
        "ana posts d1; restore 5; bob syncs => nothing
        restore 4; bob syncs => reset a1 b1
        restore 4; ana posts c1; bob syncs => reset a1 b1
        restore 0; bob syncs => reset
        ana@far posts d1; bob syncs; restore 5; bob syncs => reset a1 b1
        ana@lone posts d1 to=cy; bob syncs; restore 5; bob syncs => nothing
        ana Create d1 id=x; bob syncs; restore 5; ana Create d1 id=y; bob syncs => reset a1 b1
        // An erasure keeps a line's id and changes its cell.
        ana Create d1 id=x; bob syncs; restore 5; ana Create e1 id=x; bob syncs => reset a1 b1
        // A Delete that names no post of its log has no place among that log's lines.
        ana Delete a9; bob syncs => reset -a9 b1; restart; bob syncs => nothing
        ana Delete z9 to=bob; bob syncs => reset -z9 a1 b1
        ana@far posts d1; ana@far posts d2; ana@far revokes d2; ana@far Delete a1; bob syncs => reset -a1 b1
        ana revokes z9; ana revokes z8; bob syncs => nothing
        cy@new syncs => b1; dee@new+ posts d1 to=group@new; cy@new syncs => d1",
    );
}

#[test]
fn a_cursor_that_is_cut_short_is_not_read() {
    let world = World::after("ana+ posts a1 to=group");
    let bob = Statement::parse("bob");
    let view = world.view(&bob);
    let numbers = view.encode_cursor(&view.changes_since(None).cursor(None));
    for len in 0..=numbers.len() {
        assert_eq!(view.decode_cursor(&numbers[..len]).is_some(), len == numbers.len());
    }
}

#[test]
fn readers_who_may_be_shown_different_things_have_different_names() {
    let worlds = [Admission::Hold, Admission::Off].map(World::new);
    let readers = ["ana", "ana.bot", "ana@far", "bob"].map(Statement::parse);
    let views = worlds.iter().flat_map(|world| readers.iter().map(|it| world.view(it)));
    assert_eq!(views.map(|view| view.reader_name()).collect::<HashSet<_>>().len(), 8);
}

/// Callers keep cursors across an upgrade. The numbers are the count of logs, a log's name, its
/// length, and the FNV-1a of its lines' ids and cells mixed with that of its late tombstones.
#[test]
fn a_cursor_is_always_encoded_the_same() {
    let world = World::after("ana Create a1 id=x; ana Delete a9 id=y");
    let bob = Statement::parse("bob");
    let view = world.view(&bob);
    assert_eq!(
        view.encode_cursor(&view.changes_since(None).cursor(None)),
        [1, 119760241, 1518308343, 2581585769, 2, 3948069238]
    );
    // Callers keep the keys too. If one ever changes, the cursors' label must change with it.
    let world = World::after("ana+ posts a1 to=group");
    let view = world.view(&bob);
    let key = base16ct::lower::encode_string;
    let changes = view.next_changes(&mut view.changes_since(None), 9, 999);
    assert_eq!(key(&changes[0].key.0), "e0f9f7683066a46afc0b7a54");
}

#[test]
fn a_pager_knows_how_long_its_longest_cursor_is() {
    let world = World::after("ana@far++ posts a1 to=tenant; ana@lone++ posts a2 to=tenant");
    let bob = Statement::parse("bob");
    let view = world.view(&bob);
    let mut pager = view.changes_since(None);
    let first = view.next_changes(&mut pager, 9, 999).remove(0);
    assert_eq!(view.encode_cursor(&pager.cursor(Some(&first))).len(), pager.longest_cursor());
}

#[test]
fn a_cursor_from_the_first_line_of_a_log_knows_what_it_was_told() {
    cases_under(
        Admission::Off,
        "ana posts a1 to=bob; bob syncs => a1",
        "bob admits #a1; bob syncs => nothing",
    );
}
