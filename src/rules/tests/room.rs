use crate::{
    activity::{ActivityId, Event},
    clock,
    error::Refusal,
    rules::{self, Effect},
    testing::kit::{Statement, World, cases},
};

#[test]
fn only_a_write_that_takes_something_away_narrows() {
    let world = World::after(
        "ana+ posts a1 to=group; ana posts b1 to=bob; bob shares a1 to=dee; cy shares a1 to=dee;
        bob likes a1; cy likes a1; cy likes a1 undo; bob follows cy; cy flags a1; cy blocks bob;
 ana posts d1; ana revokes d1",
    );
    let narrowing = "ana revokes a1; ana unshares a1 to=dee; bob unshares a1 to=dee; \
        bob dismisses #b1; bob+ rejects a1; bob blocks ana; bob follows cy undo; bob likes a1 undo";
    let adding = "ana posts a2; ana posts c1; ana shares a1 to=cy; ana announces a1 to=cy; \
        ana revokes d1; ana revokes z9; cy blocks bob; bob blocks eve; bob follows ana undo; \
        ana unshares a1 to=cy; bob blocks ana undo; bob follows ana; cy flags a1; \
        bob likes a1; bob reads a1 undo; cy likes a1 undo; bob likes z9 undo";
    let answering = "bob admits #b1; bob reads b1; bob flags a1; cy+ accepts a1";
    for (statements, effect) in
        [(narrowing, Effect::Narrows), (answering, Effect::Answers), (adding, Effect::Adds)]
    {
        for statement in statements.split(';') {
            let writes = world.rule(&Statement::parse(statement)).unwrap();
            assert_eq!(writes[0].effect(), effect, "{statement}");
        }
    }
}

#[test]
fn only_a_governors_first_decision_and_a_reject_that_narrows_pass_the_quota() {
    for (history, statement, effect) in [
        ("", "cy+ accepts a1", Effect::Answers),
        ("", "ana+ accepts a1", Effect::Answers),
        ("; bob+ rejects a1", "cy+ accepts a1", Effect::Answers),
        ("; bob+ rejects a1", "cy+ rejects a1", Effect::Answers),
        ("; cy+ accepts a1", "cy+ rejects a1", Effect::Narrows),
        ("; cy+ rejects a1", "cy+ accepts a1", Effect::Adds),
        ("; cy+ rejects a1", "cy+ rejects a1", Effect::Adds),
        ("; cy+ accepts a1; bob flags a1", "cy+ accepts a1", Effect::Adds),
    ] {
        let world = World::after(&format!("ana+ posts a1 to=group{history}"));
        let writes = world.rule(&Statement::parse(statement)).unwrap();
        assert_eq!(writes[0].effect(), effect, "{history}; {statement}");
    }
}

#[test]
fn a_member_is_charged_for_their_lines_and_once_for_each_file() {
    cases(
        "ana posts a1 file=f uploaded to=bob",
        "ana stored => 4196; bob stored => 0
        ana.bot likes a1; ana@far posts a2; ana.bot stored => 4396
        ana.bot posts b1 file=f; ana stored => 4296; ana posts c1 file=g uploaded; ana stored => 8492
        bob posts b1 file=f; bob stored => 4196",
    );
}

#[test]
fn a_write_may_fill_the_quota_and_not_pass_it() {
    let world = World::after("ana posts a1 file=f uploaded");
    for (statement, adds) in [
        ("ana likes a1", 60),
        ("ana.bot posts b1 file=f", 60),
        ("ana posts b1 file=g uploaded", 4156),
    ] {
        let statement = Statement::parse(statement);
        let write = world.rule(&statement).unwrap().remove(0);
        let event = Event::from(write.into_activity(&ActivityId::parse("id"), clock::now()));
        let within =
            |quota| rules::within_quota(world.view(&statement), [(60, &event)].into_iter(), quota);
        let used = 4196;
        let quota = 4196 + adds - 1;
        assert_eq!(within(quota + 1), Ok(()));
        assert_eq!(within(quota), Err(Refusal::OverQuota { adds, used, quota }));
    }
}
