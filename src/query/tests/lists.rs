use crate::testing::kit::cases;

#[test]
fn pending_has_what_waits_for_a_decision() {
    cases(
        "ana Create a1 to=group,tenant; ana Create a2 to=bob,tenant,group",
        "cy pending fully => a2(scope=tenant) a1(scope=group); cy@far pending => nothing
        cy pending cell=a => a2 a1; cy pending id=a1 => a1; cy@far pending cell=a => nothing
        cy+ rejects a1; cy pending => a2; cy pending id=a1 => nothing
        cy blocks ana; cy pending => nothing; cy pending cell=a => nothing
        ana revokes a1; cy pending => nothing; cy pending id=a1 => nothing",
    );
}

#[test]
fn flagged_has_group_posts_with_a_flag_since_the_last_decision() {
    cases(
        "ana+ posts a1 to=group; bob flags a1",
        "cy.bot flags a1; dee likes a1; dee flagged fully => a1(flagged-by=bob,cy.bot); ana flagged => a1
        bob flags a1 undo; dee flagged => nothing
        dee+ accepts a1; dee flagged => nothing; cy flags a1; dee flagged fully => a1(flagged-by=cy)
        ana+ accepts a1; dee flagged => nothing
        dee+ rejects a1; ana flags a1; ana flagged => nothing
        dee blocks ana; dee flagged => a1
        ana revokes a1; dee flagged => nothing; dee flagged id=a1 => nothing
        ana posts b1 to=bob; bob flags b1; bob flagged => a1; bob flagged id=b1 => nothing;
            ana+ shares b1 to=group; dee flagged => b1 a1; ana unshares b1 to=group; ana flagged => a1
        ana+ posts b1 to=group,dee; bob flags b1; dee.bot flagged => a1; dee flagged => b1 a1
        ana++ posts b1 to=tenant; bob@far flags b1; dee flagged => b1 a1; dee@far flagged cell=b => nothing",
    );
}

#[test]
fn history_has_each_version_that_the_reader_sees_and_its_tombstone() {
    cases(
        "ana+ posts a1 to=group; ana posts a2; ana posts a3 to=bob",
        "ana history cell=a => a3 a2 a1; bob history cell=a => a3 a1; bob.bot history cell=a => a1
        cy+ posts a4 to=group; bob history cell=a => a4 a3 a1; bob history cell=a author=cy => a4
        ana revokes a2; ana revokes a3; ana+ posts a4 to=group; bob history cell=a => a4 -a2 a3 a1;
            ana history cell=a => a4 -a3 -a2 a3 a2 a1
        ana revokes a1; cy history cell=a fully => -a1(label knows=group) a1(label withdrawn);
            ana history cell=a fully => -a1(label) a3(withdrawn) a2(withdrawn) a1(withdrawn)",
    );
}

#[test]
fn filters_narrow_a_list_and_never_widen_it() {
    cases(
        "ana+ posts a1 to=group; ana+ posts b1 to=group; cy+ posts a2 to=group; cy posts b2 to=bob",
        "bob claims cell=a => a2 a1; bob claims author=ana => b1 a1; bob claims cell=a author=cy => a2
        bob claims author=eve => nothing; bob claims cell=z => nothing
        bob claims id=a1 => a1; bob claims id=a1 cell=b => nothing; bob claims id=a1 author=cy => nothing
        bob claims id=b2 => nothing; bob held id=b2 => b2; dee held id=b2 => nothing
        bob held cell=b => b2; bob held cell=a => nothing
        dee posts d1 to=cy; cy+ announces d1 to=group; cy+ shares a1 to=group; bob claims author=dee => d1;
            bob claims author=cy => a2; restart; bob claims author=ana => b1 a1
        ana claims id=a1 => nothing; bob published id=a1 => nothing; ana published cell=a => a1
        ana+ posts a3 to=group; bob claims id=a1 => nothing
        ana+ posts é1 to=group; cy+ posts e\u{301}2 to=group; bob claims cell=é => e\u{301}2 é1;
            bob claims id=e\u{301}2 cell=é => e\u{301}2",
    );
}

#[test]
fn an_id_finds_a_tombstone_that_shows_it_or_replaced_a_post_that_the_reader_saw() {
    cases(
        "ana+ posts a1 to=group; ana posts a2; ana posts a3",
        "ana revokes a2; bob claims id=a1 => -a2; bob claims id=a2 => -a2; bob claims id=a3 => nothing;
            bob.bot claims id=a1 => -a2; bob.bot claims id=a2 => nothing; ana published id=a3 => -a2
        ana Delete a9; bob claims id=a9 => -a9; bob.bot claims id=a9 => nothing
        ana Delete a9; ana Delete a8; bob claims id=a8 => nothing
        ana Delete mangrove:obj:0123456789abcdef01234567 cell=a;
            bob.bot claims id=mangrove:obj:0123456789abcdef01234567 => -mangrove:obj:0123456789abcdef01234567",
    );
}

#[test]
fn a_reader_remembers_their_live_claims_own_and_received() {
    cases(
        "ana+ posts a1 to=group; bob.bot posts b1; ana posts c1 to=bob; cy posts d1",
        "bob remembers => b1 a1; bob admits #c1; bob.bot remembers => c1 b1 a1
        ana revokes a1; bob revokes b1; bob remembers => nothing",
    );
}
