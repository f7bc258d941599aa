use std::cell::Cell;

use crate::{
    error::Refusal,
    reach::{self, Licences, Scope},
    testing::kit::{Statement, address, cases},
};

#[test]
fn nothing_travels_further_than_its_sender_can_reach() {
    cases(
        "",
        "ana posts a1 to=ana,ana.bot,bob,cy.bot => Create a1 to=ana,ana.bot,bob,cy.bot
        ana posts a1 to=bob,eve => 403 not a member of your subscription
        ana++ posts a1 to=eve.bot => 403 not a member of your subscription
        ana posts a1 to=group => 403 governs the subscription
        ana+ posts a1 to=group,tenant => 403 governs the tenant
        ana++ posts a1 to=group,tenant
        ana++ posts a1 to=group@far => 403 not yours
        ana++ posts a1 to=tenant@other => 403 not yours
        ana++ posts a1 to=no:address => 403 not the address
        ana++ posts a1 to=b..b => 403 not the address
        // The gate comes before any check on the object.
        ana shares z9 to=eve => 403 not a member
        ana announces z9 to=group => 403 governs",
    );
}

#[test]
fn the_roll_is_asked_for_only_when_an_address_needs_it() {
    for (to, is_needed) in [("ana,ana.bot,group", false), ("b..b", false), ("bob,cy", true)] {
        let was_asked = Cell::new(false);
        drop(Statement::parse(&format!("ana+ posts to={to}")).gate(|| {
            was_asked.set(true);
            Ok("bob cy")
        }));
        assert_eq!(was_asked.get(), is_needed, "{to}");
    }
}

#[test]
fn a_roll_that_fails_is_not_an_empty_one() {
    let answer = Statement::parse("ana posts to=bob").gate(|| Err(Refusal::Conflict("down")));
    assert_eq!(answer.unwrap_err(), Refusal::Conflict("down"));
}

#[test]
fn a_refusal_names_the_first_address_that_failed() {
    let refusal = Statement::parse("ana posts to=bob,eve,group").gate(|| Ok("bob")).unwrap_err();
    assert!(
        matches!(refusal, Refusal::OutOfReach { addressee, .. } if addressee == address("eve"))
    );
}

#[test]
fn the_tenants_licence_does_not_stand_in_for_the_subscriptions() {
    let licences = Licences { subscription: false, tenant: true };
    let ana = Statement::parse("ana");
    assert!(licences.cover(&ana.caller.member, &address("tenant")));
    assert!(!licences.cover(&ana.caller.member, &address("group")));
    assert!(reach::govern(licences, Scope::Tenant).is_err());
}
