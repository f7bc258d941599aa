//! Long lists take several steps, and lose nothing between them.

use crate::{
    query::{Amount, Claims, Filter, List},
    testing::kit::{LINE_BYTES, Statement, World, address},
};

#[test]
fn a_step_ends_with_the_entry_that_takes_it_past_its_amount() {
    let world = World::after("ana posts a1; ana posts b1; ana posts c1; ana posts d1");
    let ana = Statement::parse("ana");
    let everything = Filter::default();
    for (entries, bytes, taken) in [(0, 999, 1), (2, 999, 3), (9, 197, 2), (9, 198, 3), (4, 999, 4)]
    {
        let most = Amount { entries, bytes };
        let step = world.view(&ana).next_batch(List::Published, &everything, None, most);
        assert_eq!((step.entries.len(), step.resume.is_some()), (taken, taken < 4), "{most:?}");
    }
}

#[test]
fn an_entry_weighs_its_line_and_the_names_that_it_lists() {
    let mut world = World::after("ana posts a1 to=bob; ana announces a1 to=cy,dee; bob reads a1");
    let line = LINE_BYTES as usize - 1;
    let name = address("ana").len();
    let weight = |world: &World, it| world.list(&Statement::parse(it)).unwrap()[0].weight();
    assert_eq!(weight(&world, "ana published"), line + 3 * name);
    world.run("ana revokes a1");
    assert_eq!(weight(&world, "bob claims"), line + 3 * name);
}

#[test]
fn a_long_run_of_entries_that_are_not_shown_takes_several_steps() {
    let mut world = World::after("ana posts a1 to=bob; bob follows ana; cy posts b1 to=bob");
    (0..2100).for_each(|n| world.run(&format!("ana Delete x cell={n} to=bob")));
    world.run("dee Create c1 to=bob; bob Accept #c1");
    let agent = Statement::parse("bob.bot");
    let everything = Filter::default();
    let most = Amount { entries: 9, bytes: 999 };
    assert!(
        world
            .view(&agent)
            .next_batch(List::Claims(Claims::All), &everything, None, most)
            .resume
            .is_some()
    );
    let mut pager = world.view(&agent).changes_since(None);
    assert_eq!(world.view(&agent).next_changes(&mut pager, 9, 999).len(), 1);
    world.run("bob.bot claims => c1 a1; bob.bot syncs => a1 c1");
    world.run("restart; bob.bot claims => c1 a1");
    let count = |statement| world.list(&Statement::parse(statement)).unwrap().len();
    assert_eq!([count("bob claims"), count("ana published")], [2102, 2101]);
}

#[test]
fn a_step_of_changes_ends_in_the_same_way() {
    let world =
        World::after("ana+ posts a1 to=group; ana+ posts b1 to=group; ana+ posts c1 to=group");
    let bob = Statement::parse("bob");
    for (entries, bytes, taken) in [(0, 999, 1), (1, 999, 2), (9, 100, 2), (9, 999, 3)] {
        let mut pager = world.view(&bob).changes_since(None);
        assert_eq!(world.view(&bob).next_changes(&mut pager, entries, bytes).len(), taken);
    }
}
