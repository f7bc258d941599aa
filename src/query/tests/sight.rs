use crate::{
    reduce::Admission,
    testing::kit::{Statement, World, cases, cases_under},
    visibility::{Purpose, Reader, Sight, Text, decide},
};

#[test]
fn a_post_reaches_whom_it_is_addressed_to() {
    cases(
        "",
        "ana posts a1; ana.bot published => a1; bob claims => nothing; ana@far published => nothing
        ana posts a1 to=ana.bot; ana.bot claims => nothing; ana held => nothing
        ana posts a1 to=bob.bot; bob held => a1; bob claims => nothing; bob@far held => nothing
        ana Create a1 cc=bob; bob held => a1; cy held => nothing
        ana+ posts a1 to=group; bob.bot claims => a1; ana claims => nothing; bob@far claims => nothing
        ana++ posts a1 to=tenant; bob.bot claims => a1; ana claims => nothing; ana@far claims => a1
        ana Create a1 to=group; bob claims => nothing; cy+ accepts a1; bob claims => a1
        ana Create a1 to=group@far,tenant@other; ana Accept #a1 target=group@far;
            bob claims => nothing; bob@far claims => nothing
        // Each version has its own audience.
        ana+ posts a1 to=group; ana posts a2; bob claims => a1; ana published => a2
        ana+ posts a1 to=group; ana+ posts a2 to=group; cy+ posts a3 to=group; bob claims => a3 a2",
    );
}

#[test]
fn a_post_that_names_a_member_is_held_whatever_group_it_reaches() {
    cases(
        "ana++ posts a1 to=bob,group,tenant",
        "bob held => a1; bob.bot claims => nothing; bob.bot likes a1 => 403; cy.bot claims => a1
        bob@far claims => a1
        cy++ accepts a1; cy+ shares a1 to=group; bob.bot claims => nothing
        bob dismisses #a1; bob held => nothing; bob claims => nothing",
    );
}

#[test]
fn an_admission_clears_one_members_hold_on_one_version() {
    cases(
        "ana posts a1 to=bob,cy",
        "bob admits #a1; bob.bot claims => a1; bob held => nothing; cy held => a1
        bob admits #a1; ana posts a2 to=bob; bob claims => a1; bob held => a2
        ana posts a2 to=bob; bob held => a2 a1; bob admits #a2; bob held => a1; bob claims => a2;
            bob admits #a1; bob claims => a2
        bob dismisses #a1; ana posts a2 to=bob; bob held => a2; bob admits #a1; bob claims => a1
        bob dismisses #a1; ana.bot shares a1 to=bob; bob held => nothing; bob likes a1 => 403
        bob dismisses #a1; cy shares a1 to=bob; bob held fully => a1(shared-by=cy); bob dismisses from=cy;
            cy shares a1 to=bob.bot; bob held => nothing
        cy shares a1 to=dee; dee dismisses from=cy; ana shares a1 to=dee; dee held fully => a1(shared-by=ana)
        bob admits #a1; bob Reject #a1; bob claims => a1
        bob@far Accept #a1; bob claims => nothing
        bob reads a1; bob claims => nothing",
    );
}

#[test]
fn a_follow_admits_what_that_actor_wrote_and_sent() {
    cases(
        "ana posts a1 to=bob; bob follows ana",
        "bob following => ana; bob blocking => nothing; bob@far following => nothing
        ana posts b1; ana shares b1 to=bob; bob.bot claims => b1 a1; bob held => nothing
        ana.bot posts b1 to=bob; bob held => b1
        ana posts b1 to=cy; cy shares b1 to=bob; bob follows cy; bob held => b1
        ana posts b1 to=bob; bob admits #b1; bob follows ana undo; bob claims => b1; bob held => a1
        bob follows ana; bob follows ana undo; bob following => nothing; bob follows ana undo;
            bob held => a1; bob follows ana; bob following => ana; bob claims => a1
        bob blocks ana; bob claims => nothing; bob held => nothing",
    );
}

#[test]
fn a_block_stops_what_an_actor_writes_and_passes_on() {
    cases(
        "ana+ posts a1 to=group; ana.bot posts b1 to=bob,cy",
        "bob blocks ana; bob blocking => ana; bob claims => nothing; bob held => nothing; cy held => b1
        bob blocks ana.bot; bob claims => a1; bob held => nothing
        bob blocks ana; bob blocks ana undo; bob claims => a1; bob held => b1
        bob@far blocks ana; bob claims => a1
        cy shares b1 to=dee; dee blocks cy; dee held => nothing; bob shares b1 to=dee; dee held => b1
        cy shares b1 to=dee; dee blocks ana; dee held => nothing
        cy+ shares b1 to=group; dee claims => b1 a1; dee blocks cy; dee claims => a1",
    );
}

#[test]
fn a_share_only_adds_and_each_sharer_has_their_own() {
    cases(
        "ana posts a1 to=bob,cy",
        "bob shares a1 to=dee; dee held => a1; dee admits #a1; dee.bot claims => a1
        bob shares a1 to=ana; ana held => nothing
        ana shares a1 to=dee; dee admits #a1; ana unshares a1 to=dee; dee claims => nothing
        ana+ shares a1 to=group; bob shares a1 to=dee; dee.bot claims => a1; dee held => nothing
        bob shares a1 to=dee; cy shares a1 to=dee; bob unshares a1 to=dee; dee held => a1;
            cy unshares a1 to=dee; dee held => nothing
        bob announces a1 to=dee,dee.bot; cy shares a1 to=dee; ana unshares a1 to=dee; dee held => nothing
        bob shares a1 to=dee; dee admits #a1; bob unshares a1 to=dee; dee claims => nothing;
            cy shares a1 to=dee; dee claims => a1
        bob++ shares a1 to=tenant; dee@far claims => a1; ana unshares a1 to=tenant;
            dee@far claims => nothing
        ana shares a1 to=bob; ana Remove a1 target=bob; bob held => a1
        bob@far Add a1 target=dee; dee held => nothing",
    );
}

#[test]
fn a_reject_ends_every_way_through_a_group() {
    cases(
        "ana+ posts a1 to=group; ana+ posts a2 to=group,cy; ana++ shares a2 to=tenant; bob+ rejects a2",
        "bob claims => a1; bob likes a2 => 403; bob@far claims => nothing; cy held => a2
        ana Add a2 target=group; bob claims => a1
        bob++ accepts a2; bob claims => a2; bob@far claims => a2
        bob@far Accept #a2 target=group; bob claims => a1",
    );
}

#[test]
fn under_receipt_the_humans_read_admits_that_version() {
    cases_under(
        Admission::Receipt,
        "ana posts a1 to=bob",
        "bob claims => a1; bob held => a1; bob.bot claims => nothing; bob.bot held => a1
        bob not-let-in => a1; bob let-in => nothing; bob reads a1; bob let-in => a1; bob held => nothing
        ana revokes a1; bob not-let-in => -a1; bob let-in => nothing
        bob reads a1; ana posts a2 to=bob; ana revokes a2; bob let-in => -a2; bob not-let-in => nothing
        bob reads a1; bob.bot claims => a1; bob reads a1 undo; bob.bot claims => nothing
        bob likes a1; bob.bot Read a1; bob@far Read a1; bob.bot claims => nothing
        bob reads a1; ana posts a2 to=bob; bob claims => a2; bob.bot claims => a1
        bob reads a1; ana Update a1 to=bob; bob.bot held => a1; bob.bot history cell=a => a1;
            bob reads a1; bob.bot held => a1; bob dismisses #a1
        bob admits #a1; bob reads a1 undo; bob.bot claims => a1
        bob dismisses from=ana => Reject #a1; bob claims => nothing",
    );
}

#[test]
fn with_admission_off_nothing_is_held() {
    cases_under(
        Admission::Off,
        "ana posts a1 to=bob",
        "bob.bot claims => a1; bob.bot held => nothing; cy claims => nothing
        bob blocks ana; bob claims => nothing",
    );
}

#[test]
fn a_file_is_fetched_by_exactly_those_who_are_shown_it() {
    cases(
        "ana posts a1 file=f uploaded to=bob",
        "ana.bot fetches f => a1; bob fetches f => a1; bob.bot fetches f => 404; cy fetches f => 404
        bob fetches g => 404
        bob admits #a1; bob.bot fetches f => a1; ana posts a2; bob fetches f; ana fetches f => 404
        bob admits #a1; ana posts a2 to=bob; bob fetches f; bob admits #a2; bob fetches f => 404
        ana posts a2 to=bob; ana posts a3 file=f uploaded; bob fetches f => a1
        ana posts b1 file=f; ana posts c1 file=f to=cy; bob fetches f => a1; cy fetches f => c1
        bob blocks ana; bob fetches f => 404
        ana revokes a1; ana fetches f => 404; bob fetches f => 404",
    );
}

#[test]
fn the_operator_is_told_who_can_read_a_version() {
    let mut world = World::after("ana posts a1 to=bob,cy; cy admits #a1");
    let access = |world: &World| {
        let facts = &world.index.facts;
        let version = world.index.facts.posts_known_as("a1")[0];
        ["ana.bot", "bob", "bob.bot", "cy.bot", "dee"].map(|it| {
            let shown = decide(
                Reader::new(facts, &Statement::parse(it).caller),
                Purpose::Inspecting,
                version,
            )?;
            matches!(shown.text(), Text::Whole(_)).then_some(shown.sight())
        })
    };
    assert_eq!(
        access(&world),
        [Some(Sight::Own), Some(Sight::Held), None, Some(Sight::Visible), None]
    );
    world.run("ana revokes a1");
    assert_eq!(access(&world), [Some(Sight::Own), None, None, None, None]);
}
