use crate::testing::kit::cases;

#[test]
fn only_the_human_admits_and_only_what_was_sent_to_them() {
    cases(
        "ana+ posts a1 to=bob.bot,group",
        "bob admits #a1 => Accept #a1; bob admits #a1 accept=true => Accept #a1
        cy admits #a1 => 400 sent directly to you; ana shares a1 to=cy; cy admits #a1 => Accept #a1
        bob dismisses #a1; bob admits #a1 => Accept #a1
        bob.bot admits #a1 undo => 403 only the human
        bob admits #a1 undo => 400 call `dismiss`
        bob admits #a1 accept=false => 400 call `dismiss`
        bob admits => 400 `activityId` is required
        bob admits a1 => 400 sent directly to you
        bob@far admits #a1 => 400 sent directly to you",
    );
}

#[test]
fn only_the_human_dismisses_and_only_what_is_held() {
    cases(
        "ana posts a1 to=bob",
        "bob dismisses #a1 => Reject #a1; bob dismisses #a1 => 400 nothing to dismiss
        bob.bot dismisses #a1 => 403 only the human
        bob.bot dismisses from=ana => 403 only the human
        bob dismisses => 400 exactly one
        bob dismisses #a1 from=ana => 400 exactly one
        bob dismisses from=bob.bot => 400 not your own
        bob dismisses from=group => 400 the id of an actor
        cy dismisses #a1 => 400 nothing to dismiss
        bob admits #a1; bob dismisses #a1 => 400 nothing to dismiss
        bob follows ana; bob dismisses #a1 => 400 nothing to dismiss
        ana revokes a1; bob dismisses #a1 => 400 nothing to dismiss",
    );
}

#[test]
fn dismissing_an_actor_takes_what_they_wrote_or_passed_on() {
    cases(
        "ana posts a1 to=bob; ana.bot posts b1 to=bob; cy posts c1 to=ana; ana shares c1 to=bob",
        "bob dismisses from=ana => Reject #c1, Reject #a1; bob held => b1
        bob dismisses from=cy => Reject #c1
        cy shares c1 to=bob; bob dismisses from=ana => Reject #a1
        ana shares a1 to=cy; cy shares a1 to=bob; bob dismisses from=cy => Reject #c1
        ana shares c1 to=dee; dee shares c1 to=bob; bob blocks dee; bob dismisses from=ana => Reject #c1, Reject #a1
        bob dismisses from=dee => nothing",
    );
}
