use crate::testing::kit::{Statement, World, cases};

#[test]
fn an_agent_is_shown_nothing_that_the_sender_of_a_waiting_post_typed() {
    cases(
        "ana posts a1 file=f uploaded to=bob; ana Create b1 to=group",
        "bob.bot held fully => a1(only MemoryFile 01.000000000Z); bob held fully => a1()
        bob.bot pending fully => b1(only MemoryNote 02Z scope=group)
        bob.bot held author=ana => a1; bob held words => a1
        bob.bot held cell=a => nothing; bob.bot held id=a1 => nothing; bob.bot held words => nothing
        bob.bot pending cell=b => nothing",
    );
}

#[test]
fn a_claim_shows_its_shares_and_reactions() {
    cases(
        "ana+ posts a1 to=group",
        "bob likes a1; bob likes #a1; bob.bot likes a1; cy flags a1; dee claims fully => a1(likes=2);
            bob likes a1 undo; ana published fully => a1(likes=1)
        bob reads a1; cy.bot reads a1; ana reads a1; ana published fully => a1(read-by=ana,bob,cy.bot);
            bob.bot claims fully => a1(read); cy.bot claims fully => a1()
        bob reads a1; bob reads a1 undo; bob claims fully => a1()
        bob++ announces a1 to=group,tenant,cy.bot; dee claims fully => a1(shared-to=cy.bot,tenant)
        bob likes a1; bob shares a1 to=cy; ana+ posts a2 to=group; dee claims fully => a2()
        ana shares a1 to=cy; cy admits #a1; bob+ rejects a1; cy claims fully => a1(shared-to=cy);
            ana published fully => a1(shared-to=cy rejected)",
    );
}

#[test]
fn a_humans_later_version_supersedes_their_agents() {
    cases(
        "ana.bot+ posts a1 to=group",
        "ana posts a2; bob claims fully => a1(superseded);
            ana published fully => a2(stale=group) a1(superseded)
        ana+ posts a2 to=group; bob claims fully => a2() a1(superseded);
            ana published fully => a2() a1(superseded)
        ana posts a2; ana revokes a2; bob claims fully => a1()
        ana posts a2; ana revokes a1; ana published fully author=ana => a2()
        ana posts a2; ana.bot+ posts a3 to=group; ana published fully => a3() a2()
        ana posts a2; ana.bot posts a3; ana published fully => a3(stale=group) a2(stale=group)
        ana+ posts b1 to=group; ana.bot posts b2; bob claims fully cell=b => b1();
            ana published fully cell=b => b2() b1()
        ana posts b1; ana@far posts a2; cy posts a3; bob claims fully => a1()",
    );
}

#[test]
fn a_humans_pending_has_what_is_flagged_in_a_group() {
    cases(
        "ana+ posts a1 to=group; ana posts b1 to=bob,cy; bob.bot flags a1; bob flags b1",
        "cy pending fully => a1(scope=group flagged); cy.bot pending => nothing
        ana++ shares b1 to=tenant; cy pending fully cell=b => b1(scope=tenant flagged);
            cy@far pending => nothing
        cy+ accepts a1; cy pending => nothing; dee flags a1; cy pending => a1
        bob.bot flags a1 undo; cy pending => nothing
        ana revokes a1; cy pending => nothing
        cy blocks ana; cy pending => nothing",
    );
}

#[test]
fn a_held_post_names_who_passed_it_on() {
    cases(
        "ana posts a1 to=bob,cy; bob announces a1 to=dee,dee.bot; cy shares a1 to=dee",
        "dee held fully => a1(shared-by=bob,cy); dee blocks bob; dee held fully => a1(shared-by=cy)",
    );
}

#[test]
fn a_found_claim_counts_the_other_live_ones_on_its_cell() {
    let mut world = World::after("ana+ posts a1 to=group");
    let bob = Statement::parse("bob");
    let found = crate::reduce::EntryNo::FIRST;
    for (script, others) in [
        ("cy posts a2; dee posts a3 to=bob; cy+ posts b1 to=group", Some(0)),
        ("bob posts a4; bob admits #a3", Some(2)),
        ("dee revokes a3", Some(1)),
        ("ana+ posts a5 to=group", None),
    ] {
        world.run(script);
        assert_eq!(
            world.view(&bob).search_hit(found).map(|(_, others)| others),
            others,
            "{script}"
        );
    }
}
