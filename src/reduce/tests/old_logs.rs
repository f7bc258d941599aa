use crate::testing::kit::cases;

#[test]
fn a_slot_is_ordered_by_time_and_then_by_id_whatever_the_order_of_its_lines() {
    cases(
        "bob follows ana; ana Create a1 to=bob at=5 id=m",
        "ana Update a2 to=bob at=4; bob claims => a1; ana history cell=a => a1 a2
        ana Update a2 to=bob at=5 id=n; ana Update a3 to=bob at=5 id=l; bob claims => a2
        ana Delete a1 at=4; bob claims => a1; ana Delete a1 at=9; bob claims => -a1
        ana Delete a1 at=9; ana Update a2 to=bob at=7; bob history cell=a => -a1 a2 a1
        ana Update a2 at=7; ana Delete a2 at=9; ana Delete a1 at=6; bob claims => -a1;
            ana published => -a2; ana shares a2 to=cy => 403",
    );
}

#[test]
fn a_line_that_was_copied_counts_once_in_each_log() {
    cases(
        "ana Create a1 to=bob at=1; ana Update a2 to=bob at=2",
        "ana Create a1 to=bob at=1 id=#a1; ana Update a2 to=bob at=2 id=#a2; ana history cell=a => a2 a1
        ana Delete a1 at=3 id=x; ana Update a3; ana Delete a1 at=3 id=x; ana history cell=a => a3 -a1 a2 a1
        ana@far Create a1 to=bob at=1 id=#a1; bob@far admits #a1; bob@far claims => a1;
            bob claims => nothing; bob admits #a1; bob claims => a1
        ana@far Create a1 at=1 id=#a1; ana@far revokes a1 => Delete a1; bob held => a2 a1",
    );
}

#[test]
fn versions_that_share_an_id_in_one_slot_share_its_shares_and_reactions() {
    cases(
        "ana Create a1; ana Add a1 target=group; bob likes a1",
        "ana Update a1; bob history cell=a fully => a1(likes=1 shared-to=group) a1(likes=1 shared-to=group);
            bob flags a1; cy flagged => a1 a1; ana unshares a1 to=group; bob claims => nothing
        cy Create a1; cy published fully => a1(); bob history cell=a => a1
        ana Create a1 cell=b; bob claims => a1; bob claims cell=b => nothing",
    );
}

#[test]
fn a_reaction_from_another_subscription_counts_only_on_what_reached_the_tenant() {
    cases(
        "ana+ posts a1 to=group",
        "bob@far Like a1; ana published fully => a1()
        ana++ posts b1 to=tenant; bob@far likes b1; restart; ana published fully => b1(likes=1) a1()
        ana++ posts a2 to=tenant; bob@far likes #a2; ana published fully => a2(likes=1)
        ana Delete b1 to=tenant; ana posts b2; bob@far Like b2; ana published fully => b2() a1()
        bob likes a1; bob@far likes a1 undo; restart; ana published fully => a1()
        // The later word wins, whichever log is folded first. In one instant, the later line does.
        ana++ posts b1 to=tenant; bob@far likes b1; bob likes b1 undo; restart;
            ana published fully => b1() a1()
        bob Like a1 at=5; bob Undo/Like a1 at=5; ana published fully => a1()",
    );
}

#[test]
fn a_line_that_named_an_unknown_id_stays_without_effect() {
    cases(
        "",
        "bob likes a1; ana posts a1 chosen; restart; ana published fully => a1()
        bob Like a1 at=9; ana Create a1 at=1; restart; ana published fully => a1()
        bob@far likes a1; ana++ posts a1 chosen to=tenant; restart; ana published fully => a1()
        ana@far revokes a1; ana posts a1 chosen; restart; ana published => a1
        ana Create a1 at=1; ana@far Delete a1 at=1; restart; ana published => -a1
        ana Undo/Create a1; ana Undo a1; ana published => nothing",
    );
}

#[test]
fn a_decision_settles_the_flags_before_it_in_time_whatever_the_order_of_the_lines() {
    cases(
        "ana++ posts a1 to=tenant",
        "bob@far flags a1; cy++ accepts a1; restart; cy flagged => nothing
        cy++ accepts a1; bob@far flags a1; restart; cy flagged => a1
        bob@far flags a1; ana+ accepts a1; restart; cy flagged => nothing
        bob Flag a1 at=9; cy Accept #a1 target=group at=8; cy flagged => a1;
            cy Accept #a1 target=group at=9; cy flagged => nothing; bob Flag a1 at=9; cy flagged => nothing
        cy Accept #a1 target=group at=9; cy Accept #a1 target=group at=5; bob Flag a1 at=7;
            cy flagged => nothing
        ana Create b1; ana Add b1 target=group; bob flags b1; ana+ accepts b1; cy flagged => nothing
        ana Create b1 to=tenant; cy Accept #b1 target=group at=9; bob Flag b1 at=8; cy flagged => nothing",
    );
}

#[test]
fn a_dismissal_hides_a_tombstone_that_is_older_than_the_slots_newest_version() {
    cases(
        "ana Create a1 to=bob at=1; bob dismisses #a1; ana Update a2 at=9",
        "ana Delete a1 to=bob at=5; bob claims => nothing",
    );
}

#[test]
fn a_later_dismissal_does_not_hide_a_tombstone_that_dangled() {
    cases(
        "ana Delete a9 to=bob; ana posts a1 to=bob; bob dismisses #a1",
        "bob claims => -a9; restart; bob claims => -a9",
    );
}
