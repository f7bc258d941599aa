use crate::testing::kit::cases;

#[test]
fn a_governor_decides_on_this_subscriptions_posts_to_a_group() {
    cases(
        "ana+ posts a1 to=group; ana posts b1 to=bob",
        "bob+ rejects #a1 => Reject #a1 target=group; bob+ accepts a1 => Accept #a1 target=group
        bob rejects a1 => 403 governs the subscription
        bob rejects => 403 governs the subscription
        bob+ rejects => 400 `activityId` is required
        bob+ rejects z9 => 400 addressed or shared to a group
        bob+ rejects b1 => 400 addressed or shared to a group
        bob@far++ rejects a1 => 400 of this subscription
        ana++ shares b1 to=tenant; bob+ rejects b1 => Reject #b1 target=tenant
        // A rejected post can be accepted again once its share has gone.
        ana+ shares b1 to=group; bob+ rejects b1; ana unshares b1 to=group;
            bob+ accepts b1 => Accept #b1 target=group; bob+ rejects b1 => 400
        // An object id that the Go service reused means its last version.
        ana Update a1 to=group; bob+ accepts a1; bob pending => nothing",
    );
}

#[test]
fn putting_another_members_word_before_the_tenant_takes_its_licence() {
    cases(
        "ana Create a1 to=group,tenant; ana posts b1 to=cy; cy++ shares b1 to=tenant",
        "bob+ accepts a1 => 403 governor of the tenant
        bob++ accepts a1 => Accept #a1 target=group
        ana+ accepts a1 => Accept #a1 target=group
        bob+ rejects a1 => Reject #a1 target=group
        bob+ accepts b1 => Accept #b1 target=tenant
        bob+ rejects b1; ana+ accepts b1 => 403 governor of the tenant; cy+ accepts b1",
    );
}

#[test]
fn a_decision_is_later_than_the_post_its_flags_and_the_last_decision() {
    cases(
        "ana+ posts a1 to=group",
        "bob+ rejects a1 at=0 => Reject #a1 target=group at=1+1
        cy flags a1 at=9; dee flags a1 at=7; bob+ accepts a1 at=0 => Accept #a1 target=group at=9+1
        bob+ rejects a1 at=9; bob+ accepts a1 at=0 => Accept #a1 target=group at=9+1",
    );
}
