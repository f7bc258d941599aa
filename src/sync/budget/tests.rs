//! Fairness is a matter of order, so none of these looks at a clock.

use std::task::{Context, Waker};

use super::*;

fn who(tenant: &str, account: usize) -> Requester {
    Requester::within(&Id::parse(tenant).unwrap(), account)
}

fn take_all(budget: &Budget, requester: Requester) -> Vec<Permit> {
    std::iter::from_fn(|| budget.try_take(requester, 1)).collect()
}

/// The order in which one unit goes round those who queue for it.
fn order_of_service(queueing: &[Requester]) -> Vec<Requester> {
    let budget = Budget::new("units", 1);
    let mut held = budget.try_take(Requester::NOBODY, 1);
    let mut waiting: Vec<_> = queueing.iter().map(|it| (*it, budget.join_queue(*it, 1))).collect();
    let serve = |_| {
        held = None;
        let mut served =
            waiting.iter_mut().filter_map(|(who, it)| Some((*who, it.try_recv().ok()?)));
        let (requester, permit) = served.next().unwrap();
        held = Some(permit);
        requester
    };
    queueing.iter().map(serve).collect()
}

#[test]
fn a_lone_caller_takes_most_and_leaves_room_for_a_colleague_and_for_another_tenant() {
    let budget = Budget::new("units", 288);
    let hog = take_all(&budget, who("a", 0));
    let colleagues: Vec<_> = (1..100).flat_map(|it| take_all(&budget, who("a", it))).collect();
    let other_tenant = take_all(&budget, who("b", 0));
    assert_eq!([hog.len(), colleagues.len(), other_tenant.len()], [256, 15, 15]);
}

#[test]
fn tenants_take_turns_and_so_do_the_members_of_one() {
    let [a0, a1, b0] = [who("a", 0), who("a", 1), who("b", 0)];
    assert_eq!(order_of_service(&[a0, a0, a0, a1, b0, b0]), [a0, b0, a1, b0, a0, a0]);
}

#[test]
fn whoever_holds_least_is_served_first() {
    let budget = Budget::new("units", 100);
    let _held = [budget.try_take(who("a", 0), 20), budget.try_take(who("b", 0), 10)];
    let blocker = budget.try_take(Requester::NOBODY, 70);
    let mut waiting = ["a", "b"].map(|tenant| budget.join_queue(who(tenant, 0), 40));
    drop(blocker);
    assert_eq!(
        waiting.each_mut().map(|it| it.try_recv().map(std::mem::forget).is_ok()),
        [false, true]
    );
}

#[test]
fn small_requests_do_not_overtake_a_large_one_for_ever() {
    let budget = Budget::new("units", 100);
    let small = budget.try_take(who("a", 0), 30);
    let mut large = budget.join_queue(who("b", 0), 90);
    assert!(budget.try_take(who("c", 0), 1).is_none());
    drop(small);
    assert!(large.try_recv().is_ok());
}

#[test]
fn one_who_gives_up_holds_up_nobody_and_nothing_is_lost_or_remembered() {
    let budget = Budget::new("units", 10);
    let mut held = budget.try_take(who("a", 0), 8).unwrap();
    drop(budget.join_queue(who("b", 0), 10));
    let mut next = budget.join_queue(who("c", 0), 5);
    assert!(next.try_recv().is_err());
    held.shrink_to(5);
    drop((next.try_recv().unwrap(), held));
    let state = budget.0.state.lock();
    assert_eq!((state.free, state.holders.len(), state.queues.len()), (10, 0, 0));
}

#[test]
fn those_behind_one_who_stops_waiting_are_served_at_once() {
    let budget = Budget::new("units", 10);
    let _held = budget.try_take(who("a", 0), 5);
    let mut large = Box::pin(budget.wait(who("b", 0), 10));
    assert!(large.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    let mut small = budget.join_queue(who("c", 0), 1);
    assert!(small.try_recv().is_err());
    drop(large);
    assert!(small.try_recv().is_ok());
}
