use crate::{
    limits::RELATIONS,
    testing::kit::{World, cases},
};

#[test]
fn a_caller_reacts_to_what_has_reached_them() {
    cases(
        "ana posts a1 to=bob",
        "bob reads a1 => Read a1; bob likes #a1 => Like #a1; bob flags a1 => Flag a1
        bob likes a1 kind=FLAG undo => Undo/Flag a1
        ana.bot likes a1 => Like a1
        cy likes z9 => Like z9
        cy likes a1 undo => Undo/Like a1
        cy likes a1 kind=love => 403 reached you
        bob.bot likes a1 => 403 reached you
        bob likes a1 kind=love => 400 `kind` must be
        bob likes => 400 `ref` is required
        // The tombstone shows the id of a version that was never theirs.
        ana posts a2; ana posts a3; ana revokes a2; bob reads a2 => Read a2; bob reads a3 => 403
        ana Update a1; bob admits #a1; bob reads ##a1 => 403 reached you",
    );
}

#[test]
fn a_reaction_is_later_than_the_post_the_last_like_it_and_the_last_decision() {
    cases(
        "ana+ posts a1 to=group",
        "bob likes a1 at=0 => Like a1 at=1+1
        bob likes a1 at=9; bob likes a1 undo at=0 => Undo/Like a1 at=9+1
        bob likes a1 at=9; bob reads a1 at=0 => Read a1 at=1+1; cy likes a1 at=0 => Like a1 at=1+1
        cy+ accepts a1 at=9; bob flags a1 at=0 => Flag a1 at=9+1
        ana Update a1 to=group at=9; bob likes a1 at=0 => Like a1 at=9+1",
    );
}

#[test]
fn only_the_human_follows_or_blocks_and_only_another_members_actor() {
    cases(
        "",
        "ana follows bob => Follow target=bob; ana follows bob undo => Undo/Follow target=bob
        ana blocks eve.bot => Block target=eve.bot; ana blocks bob undo => Undo/Block target=bob
        ana.bot follows bob => 403 only the human
        ana.bot blocks bob undo => 403 only the human
        ana follows => 400 `target` is required
        ana follows ana.bot => 400 not your own
        ana blocks group => 400 the id of an actor
        ana blocks b..b => 400 the id of an actor",
    );
}

#[test]
fn follows_and_blocks_each_have_a_limit() {
    let mut world = World::after("");
    (1..RELATIONS).for_each(|n| world.run(&format!("ana Block target=m{n}")));
    world.run(
        "ana blocks bob; ana blocks cy => 400 at most; ana follows cy; bob blocks cy;
        ana blocks bob undo; ana blocks cy",
    );
}
