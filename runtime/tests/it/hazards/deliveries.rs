//! Deliveries and webhook events are neither lost nor applied twice.

use super::*;

fn keyed(mut policy: Json) -> Ir {
    policy["deduplicateBy"] = json!("key");
    Ir::new().delivery(policy)
}

/// Each delivery waits for a query before it is recorded.
fn slow(ir: Ir) -> Host {
    let host = ir.action("record", [query(), push("log", get("x"))]).start();
    host.port.set(Call::Query, Mode::Hold);
    host
}

/// A second trigger of `heard`, which fails while `open` is false.
fn with_copy(ir: Ir) -> Ir {
    ir.action("copy", [push("copies", get("x"))])
        .only_while_open("copy")
        .on("heard", "copy", "text")
}

#[test]
fn a_delivery_that_found_the_queue_full_is_no_duplicate() {
    for (policy, loser, status) in
        [("reject", 2, Refused), ("drop-newest", 2, Dropped), ("drop-oldest", 1, Dropped)]
    {
        let (mut host, texts) =
            (slow(keyed(json!({"maxQueued": 1, "backpressure": policy}))), ["a", "b", "c"]);
        let acks = host.burst(texts.map(message));
        host.release(Call::Query);
        assert_eq!(acks[loser].get().status, status, "{policy}");
        assert_eq!(host.deliver(texts[loser]).get().status, Applied, "{policy}");
        assert_eq!(host.log().len(), 3);
    }
}

#[test]
fn a_delivery_that_was_invalid_failed_or_not_stored_is_no_duplicate() {
    let mut host = keyed(json!({})).only_while_open("record").start();
    assert_eq!(statuses(&host.burst([json!({"key": "a", "text": 1})])), [Rejected]);
    switch(&mut host, false);
    assert_eq!(host.deliver("a").get().status, Failed);
    switch(&mut host, true);
    host.port.set(Call::Commit, Mode::Fail);
    assert_eq!(host.deliver("a").get().status, Refused);
    host.release(Call::Commit);
    assert_eq!(statuses(&[host.deliver("a"), host.deliver("a")]), [Applied, Duplicate]);
    assert_eq!(host.log(), ["a"]);
}

#[test]
fn a_key_is_stored_with_the_change_or_not_at_all() {
    for (is_stored, status) in [(false, Applied), (true, Duplicate)] {
        let mut host = keyed(json!({})).start();
        host.port.set(Call::Commit, Mode::Hold);
        let acks = [host.deliver("a"), host.deliver("a")];
        assert!(acks.iter().all(Later::is_waiting));
        if is_stored {
            host.port.take(Call::Commit).unwrap().take_effect();
        }
        host.crash();
        assert_eq!(statuses(&acks), [Stopped, Stopped]);
        assert_eq!(host.deliver("a").get().status, status);
        assert_eq!(host.log(), ["a"]);
    }
}

#[test]
fn a_repeat_in_flight_takes_the_place_of_a_first_that_fails() {
    let mut host = slow(keyed(json!({})));
    let acks = host.burst(["a", "a", "a"].map(message));
    host.port.take(Call::Query).unwrap().fail();
    host.release(Call::Query);
    assert_eq!(statuses(&acks), [Failed, Applied, Duplicate]);
    assert_eq!(host.log(), ["a"]);
}

#[test]
fn a_webhook_is_remembered_only_once_it_is_applied_and_then_for_good() {
    let mut host = Ir::new().only_while_open("record").start();
    switch(&mut host, false);
    assert_eq!(webhook(&mut host, "a").get().status, Failed);
    switch(&mut host, true);
    assert_eq!(webhook(&mut host, "a").get().status, Applied);
    host.crash();
    assert_eq!(webhook(&mut host, "a").get().status, Duplicate);
    assert_eq!(host.log(), ["a"]);
}

#[test]
fn a_retry_fires_only_the_triggers_that_failed() {
    let mut host = with_copy(Ir::new().delivery(json!({"maxAttempts": 3}))).start();
    switch(&mut host, false);
    assert_eq!(host.deliver("a").get().status, Failed);
    assert_eq!(host.reported(ReportKind::TriggerInvocationFailed).len(), 3);
    assert_eq!(host.log(), ["a"]);
}

#[test]
fn a_redelivery_fires_only_the_triggers_that_failed() {
    let mut host = with_copy(keyed(json!({}))).start();
    switch(&mut host, false);
    assert_eq!(host.deliver("a").get().status, Failed);
    host.crash();
    switch(&mut host, true);
    assert_eq!(host.deliver("a").get().status, Applied);
    assert_eq!([host.log(), host.outside.texts("copies")], [["a"], ["a"]]);
}

#[test]
fn one_free_slot_admits_one_blocked_delivery_in_the_order_of_arrival() {
    let (mut host, texts) = (slow(keyed(json!({"maxQueued": 2}))), ["a", "b", "c", "d", "e", "f"]);
    let every_other_is_keyless =
        |(at, text): (usize, &str)| if at % 2 == 0 { message(text) } else { json!({"text": text}) };
    let acks = host.burst(texts.into_iter().enumerate().map(every_other_is_keyless));
    for received in 3..=6 {
        assert_eq!((host.subscription().queued, host.subscription().received), (2, received));
        host.release_one(Call::Query);
    }
    host.release(Call::Query);
    assert_eq!(statuses(&acks), [Applied; 6]);
    assert_eq!(host.log(), texts);
}

#[test]
fn the_condition_of_a_trigger_sees_the_payload() {
    let mut host = Ir::new()
        .with("/triggers/0/enabledWhen", op(get("heard_record.text"), "eq", lit("b")))
        .start();
    assert_eq!(statuses(&host.burst(["a", "b"].map(message))), [Applied, Applied]);
    assert_eq!(host.log(), ["b"]);
}

#[test]
fn an_empty_list_disables_a_trigger_and_a_broken_condition_fails_it() {
    for (condition, status) in [(lit(json!([])), Applied), (unevaluable(), Failed)] {
        let mut host = Ir::new().with("/triggers/0/enabledWhen", condition).start();
        assert_eq!(host.deliver("a").get().status, status);
        assert_eq!(host.log(), NONE);
    }
}

#[test]
fn a_failed_delivery_and_its_trigger_are_reported_with_their_codes() {
    let mut host = Ir::new().only_while_open("record").start();
    switch(&mut host, false);
    host.deliver("a");
    assert_eq!(host.reported(ReportKind::TriggerInvocationFailed), ["TRIGGER_INVOCATION_FAILED"]);
    assert_eq!(
        host.reported(ReportKind::SubscriptionDeliveryFailed),
        ["SUBSCRIPTION_DELIVERY_FAILED"]
    );
}
