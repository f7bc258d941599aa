use crate::testing::kit::cases;

#[test]
fn a_caller_passes_on_only_a_live_local_post_that_they_see() {
    cases(
        "ana posts a1 to=bob",
        "bob shares a1 to=cy => Add a1 target=cy to=cy
        bob announces a1 to=cy,dee.bot => Announce a1 to=cy,dee.bot
        ana.bot shares a1 to=ana => Add a1 target=ana to=ana
        bob.bot shares a1 to=cy => 403 that you can see; bob admits #a1; bob.bot shares a1 to=cy
        cy shares a1 to=dee => 403 that you can see
        cy announces a1 => 403 that you can see
        bob shares z9 to=cy => 403 that you can see
        bob shares #a1 to=cy => 403 that you can see
        ana revokes a1; ana shares a1 to=cy => 403 not revoked
        ana++ posts b1 to=tenant; bob@far shares b1 to=cy => 403 of this subscription
        bob shares a1 to=bob.bot => 403 with yourself
        bob announces a1 to=cy,bob => 403 with yourself
        bob shares to=cy => 400 `objectId` is required
        bob shares a1 => 400 `target` is required
        bob announces a1 => 400 `to` is required",
    );
}

#[test]
fn a_rejected_post_is_not_shared_to_a_group() {
    cases(
        "ana+ posts a1 to=group; bob+ rejects a1",
        "ana+ shares a1 to=group => 403 rejected
        ana++ announces a1 to=cy,tenant => 403 rejected
        ana shares a1 to=cy
        bob+ accepts a1; ana++ shares a1 to=tenant",
    );
}

#[test]
fn an_agent_does_not_restore_what_a_human_took_back() {
    cases(
        "ana+ posts a1 to=group; bob.bot shares a1 to=dee",
        "ana unshares a1 to=dee; bob.bot shares a1 to=dee.bot => 403 only a human;
            cy.bot announces a1 to=ana,dee => 403 only a human; bob.bot shares a1 to=cy
        ana unshares a1 to=dee; cy shares a1 to=dee; bob.bot shares a1 to=dee
        ana unshares a1 to=dee; bob.bot Add a1 target=dee; cy.bot shares a1 to=dee => 403
        bob.bot unshares a1 to=dee; bob.bot shares a1 to=dee
        cy shares a1 to=dee; bob.bot unshares a1 to=dee; bob.bot shares a1 to=dee
        cy shares a1 to=dee; bob unshares a1 to=dee; cy.bot shares a1 to=dee; cy shares a1 to=dee;
            bob.bot shares a1 to=dee => 403 only a human; bob shares a1 to=dee; bob.bot shares a1 to=dee",
    );
}

#[test]
fn a_sharer_takes_back_only_their_own_share() {
    cases(
        "ana+ posts a1 to=group; bob shares a1 to=dee",
        "bob unshares a1 to=dee => Remove a1 target=dee to=dee
        bob unshares a1 to=dee.bot => Remove a1 target=dee.bot to=dee.bot
        bob.bot shares a1 to=dee; bob unshares a1 to=dee => Remove a1 target=dee to=dee
        cy shares a1 to=dee; cy unshares a1 to=dee => Undo/Add a1 target=dee to=dee;
            cy unshares a1 to=dee => 403 only the author, the sharer
        cy.bot shares a1 to=dee; cy unshares a1 to=dee => Undo/Add a1 target=dee to=dee;
            cy.bot unshares a1 to=dee => 403
        bob.bot shares a1 to=dee; bob.bot unshares a1 to=dee => Undo/Add a1 target=dee to=dee
        bob.bot unshares a1 to=dee => 403 only a share that it made
        ana.bot unshares a1 to=dee => 403 only a share that it made
        cy++ unshares a1 to=dee => 403 only the author, the sharer
        bob unshares a1 to=eve => 403 only the author, the sharer
        // They can do so after they have lost sight of the post, but not once it is revoked.
        cy+ rejects a1; bob unshares a1 to=dee => Remove a1 target=dee to=dee;
            bob unshares a1 to=dee => 403 that you can see
        bob@far unshares a1 to=dee => 403 of this subscription
        ana revokes a1; bob unshares a1 to=dee => 403 not revoked",
    );
}

#[test]
fn the_author_and_the_groups_governor_end_every_share() {
    cases(
        "ana posts a1 to=bob; bob++ announces a1 to=group,tenant,dee",
        "ana unshares a1 to=dee => Remove a1 target=dee to=dee
        ana unshares a1 to=eve => Remove a1 target=eve to=eve
        cy+ unshares a1 to=group => Remove a1 target=group to=group
        cy++ unshares a1 to=tenant => Remove a1 target=tenant to=tenant
        cy+ unshares a1 to=tenant => 403 governor
        cy unshares a1 to=group => 403 governor
        cy.bot+ unshares a1 to=group => 403 an agent
        cy blocks ana; cy+ unshares a1 to=group => 403 that you can see",
    );
}

#[test]
fn only_a_share_to_an_address_can_be_taken_back() {
    cases(
        "ana+ posts a1 to=bob,group",
        "ana unshares a1 to=bob.bot => 400 only a revoke
        ana unshares a1 to=group => 400 only a revoke
        cy unshares a1 to=bob => 403
        ana unshares a1 => 400 `target` is required
        ana unshares a1 to=no:address => 400 must be the address
        ana unshares a1 to=b..b => 400 must be the address
        ana revokes a1; ana unshares a1 to=cy => 403 not revoked",
    );
}
