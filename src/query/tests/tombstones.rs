use crate::testing::kit::{World, cases};

#[test]
fn a_tombstone_takes_the_place_of_the_claim() {
    cases(
        "ana+ posts a1 to=group; ana posts a2; ana revokes a2",
        "bob.bot claims => -a2; ana published => -a2; bob@far claims => nothing
        ana revokes a1; bob claims => -a2; ana published => -a1
        ana posts a3; bob claims => -a2; ana published => a3
        ana+ posts a3 to=group; bob claims => a3; ana revokes a3; bob claims => -a3
        ana++ posts a3 to=tenant; ana revokes a3; bob@far claims => -a3
        bob blocks ana; bob claims => nothing
        // A Delete withdraws only within its own member's slots.
        cy+ posts b1 to=group; ana Delete b1; bob claims => b1 -a2; ana published => -b1 -a2",
    );
}

#[test]
fn a_tombstone_is_never_held_from_the_human() {
    cases(
        "ana posts a1 to=bob",
        "ana revokes a1; bob claims => -a1; bob held => nothing; bob.bot claims => nothing
        bob admits #a1; ana revokes a1; bob.bot claims => -a1
        bob follows ana; ana revokes a1; bob.bot claims => -a1
        ana revokes a1; ana posts a2 to=bob; bob claims => -a1; bob held => a2;
            ana revokes a2; bob claims => -a2
        ana revokes a1; ana posts a2 to=bob; bob admits #a2; bob claims => a2
        ana posts a2 to=bob; bob dismisses #a1; ana revokes a2; ana posts a3 to=bob; bob claims => -a2",
    );
}

#[test]
fn a_human_with_no_other_claim_gets_the_first_delete_that_names_them() {
    cases(
        "ana posts a1 to=cy; cy shares a1 to=bob",
        "cy unshares a1 to=bob; ana revokes a1; bob claims => -a1; bob.bot claims => nothing;
            ana posts a2; ana revokes a2; bob claims => -a1; bob history cell=a => -a1; bob.bot claims cell=a => nothing
        cy unshares a1 to=bob; ana revokes a1; bob blocks ana; bob claims => nothing
        bob blocks cy; ana revokes a1; bob claims => nothing
        bob blocks cy; cy unshares a1 to=bob; ana revokes a1; bob claims => nothing;
            bob blocks cy undo; bob claims => nothing
        cy unshares a1 to=bob; bob blocks cy; ana revokes a1; bob claims => nothing
        bob blocks ana.bot; ana.bot shares a1 to=bob; ana unshares a1 to=bob; ana revokes a1; bob claims => -a1
        dee blocks cy; cy shares a1 to=dee; cy unshares a1 to=dee; dee blocks cy undo; ana revokes a1;
            dee claims => nothing
        bob admits #a1; bob blocks cy; ana revokes a1; bob claims => nothing
        bob blocks cy; ana revokes a1; ana posts a2 to=cy; cy shares a2 to=bob; bob claims => nothing
        // What a blocked member passes on afterwards cannot take the tombstone away.
        cy unshares a1 to=bob; ana revokes a1; bob blocks cy; ana posts a2 to=cy; cy shares a2 to=bob;
            bob claims => -a1",
    );
}

#[test]
fn a_dismissed_post_leaves_no_tombstone() {
    cases(
        "ana posts a1 to=cy; cy shares a1 to=bob",
        "bob dismisses #a1; ana revokes a1; bob claims => nothing; cy claims => -a1
        ana revokes a1; bob Reject #a1; bob claims => nothing
        bob dismisses #a1; bob Reject #a1; bob admits #a1; cy unshares a1 to=bob; ana revokes a1;
            bob claims => -a1
        ana posts a2 to=bob; bob dismisses #a1; bob dismisses #a2; bob admits #a1;
            cy unshares a1 to=bob; ana revokes a2; bob claims => nothing
        ana posts a2 to=bob; bob dismisses #a2; bob admits #a1; cy unshares a1 to=bob;
            ana revokes a2; bob claims => nothing
        ana posts a2 to=cy; cy shares a2 to=bob; bob dismisses from=cy; bob admits #a1; bob admits #a2;
            cy unshares a1 to=bob; cy unshares a2 to=bob; ana revokes a2; bob claims => -a2",
    );
}

#[test]
fn a_tombstone_shows_no_recipient_and_no_id_that_the_reader_has_not_seen() {
    cases(
        "ana posts a1 to=bob,cy; bob admits #a1; ana posts a2 to=dee",
        "ana revokes a2; bob claims fully => -a2(label knows=bob,cy); ana published fully => -a2(label);
            bob.bot claims fully => -a2(label no-id knows=bob,cy); ana.bot published fully => -a2(label)
        ana revokes a1; bob.bot claims fully => -a1(label knows=bob,cy)
        cy shares a1 to=dee.bot; ana revokes a1; bob claims fully => -a1(label knows=bob,cy,dee.bot)
        dee shares a2 to=bob; ana revokes a2; bob.bot claims fully => -a2(label no-id knows=bob,cy)
        ana posts a3 to=bob; bob admits #a3; ana revokes a1; bob.bot claims fully => -a1(label knows=bob,cy)
        ana Delete a9; bob.bot claims fully => -a9(label no-id knows=bob,cy)
        ana Delete a1 cell=z; bob claims fully => -a1(label cell-of=a1 knows=bob,cy)",
    );
}

#[test]
fn a_tombstones_audience_comes_from_the_last_64_versions() {
    for (later, known) in [(63, "bob,cy"), (64, "bob")] {
        let later = "ana posts a2 to=bob;".repeat(later);
        World::after(&format!("ana posts a1 to=bob,cy; {later} ana revokes a1"))
            .run(&format!("bob claims fully => -a1(label knows={known})"));
    }
}
