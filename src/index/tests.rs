use super::Feed;
use crate::{reduce::Party, testing::kit::World};

#[test]
fn tidying_leaves_only_live_versions_in_the_queues() {
    let mut world =
        World::after("ana Create b1 to=bob,group; ana Add b1 target=group; cy flags b1");
    world.run("ana Create a1 to=bob,group; ana Add a1 target=group; cy flags a1");
    (0..800).for_each(|n| world.run(&format!("ana Update a{} to=bob,group", n + 2)));
    world.run("ana revokes a1");
    assert!(world.index.tidy(), "one step does a bounded amount");
    assert!(!world.index.tidy());
    let index = &world.index;
    let names = world.index.facts.names();
    let home = names.find_subscription("home");
    let bob = names.find_member("bob");
    for feed in [Feed::Held(home, bob), Feed::Pending(home), Feed::Flagged(home)] {
        assert_eq!(
            index.candidates.feeds.open(&index.facts, feed, None, |_| true).flatten().count(),
            1,
            "{feed:?}"
        );
    }
}

#[test]
fn a_change_log_stays_in_order_and_has_each_record_once() {
    let index = World::after(
        "ana Create a1 to=bob; ana Create b1 to=bob; bob admits #b1; ana Create c1 to=bob; ana Delete b9",
    )
    .index;
    let home = index.facts.names().find_subscription("home");
    let bob = index.facts.names().find_member("bob");
    let ticks: Vec<_> = index
        .candidates
        .changes
        .of(home, Party::Member(bob))
        .iter()
        .map(|(tick, _)| tick.0)
        .collect();
    assert_eq!(ticks, [1, 1, 2, 3, 4]);
}
