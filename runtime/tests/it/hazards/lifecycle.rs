//! Starting, connecting and stopping.

use super::*;

fn reconnecting(mut lifecycle: Json) -> Ir {
    lifecycle["reconnect"] = json!({"policy": "fixed", "maxAttempts": 3, "delayMs": 100});
    Ir::new().with("/subscriptions/0/lifecycle", lifecycle)
}

fn ticking(ir: Ir, action: &str) -> Ir {
    ir.trigger("tick", action, json!({"kind": "interval", "everyMs": 1000}))
}

#[test]
fn after_a_stop_only_the_turn_that_had_ended_changes_state() {
    let ir = ticking(Ir::new(), "note")
        .retrying_effects(3)
        .delivery(json!({"deduplicateBy": "key", "maxAttempts": 3}));
    let mut host = ir.action("record", [query(), push("log", get("x"))]).start();
    host.port.set(Call::Effect, Mode::Fail);
    host.invoke("order", "retrying");
    host.port.set(Call::Effect, Mode::Hold);
    host.invoke("order", "running");
    host.port.set(Call::Query, Mode::Hold);
    let (asking, acks) = (host.invoke("ask", "asking"), host.burst(["a", "a", "b"].map(message)));
    host.port.set(Call::Commit, Mode::Hold);
    let ended = host.invoke("note", "ended");

    let stopping = host.stop();
    assert!(stopping.is_waiting());
    for call in [Call::Query, Call::Effect, Call::Commit] {
        host.release(call);
    }
    stopping.get();
    assert_eq!((host.timers.next_due_ms(), host.port.open_connections()), (None, 0));
    assert_eq!([ended.code(), asking.code()], ["ok", "AUTHORITY_STOPPED"]);
    assert_eq!(statuses(&acks), [Stopped; 3]);
    assert_eq!(host.invoke("note", "late").code(), "AUTHORITY_STOPPED");
    assert_eq!(
        [host.deliver("late").get().status, webhook(&mut host, "late").get().status],
        [Stopped; 2]
    );
    assert_eq!(host.log(), ["retrying", "running", "ended"]);
    assert_eq!((host.outside.texts("outcomes").len(), host.port.count(Call::Effect)), (0, 2));

    host.crash();
    assert_eq!(host.outside.texts("outcomes"), ["retrying", "running"]);
}

#[test]
fn a_failed_start_leaves_nothing_running_and_stays_failed() {
    let broken = json!({
        "id": "broken", "integrationId": "partner", "eventId": "heard",
        "arguments": {"topic": unevaluable()}, "lifecycle": {"required": true},
    });
    let mut host = ticking(Ir::new(), "note").add("subscriptions", broken).unstarted();
    let early = host.invoke("note", "early");
    assert_eq!(host.start().get().unwrap_err()[0].code, "SUBSCRIPTION_START_FAILED");
    assert_eq!(
        (host.port.count(Call::Connect), host.port.open_connections(), host.timers.next_due_ms()),
        (1, 0, None)
    );
    assert!(host.start().get().is_err());
    assert_eq!(early.code(), "AUTHORITY_STOPPED");
}

#[test]
fn a_start_waits_out_the_retries_of_a_required_source() {
    for recovers in [true, false] {
        let mut host = reconnecting(json!({"required": true})).unstarted();
        host.port.set(Call::Connect, Mode::Fail);
        let starting = host.start();
        host.advance(100.0);
        assert!(starting.is_waiting());
        if recovers {
            host.release(Call::Connect);
        }
        host.advance(100.0);
        assert_eq!((starting.get().is_ok(), host.port.count(Call::Connect)), (recovers, 3));
    }
}

#[test]
fn a_required_source_that_is_out_of_attempts_starts_anew_once() {
    for (is_required, is_activated, connects) in
        [(true, false, 4), (true, true, 4), (false, false, 3)]
    {
        let ir = reconnecting(json!({"required": is_required}));
        let mut host =
            ir.start_with(|settings| settings.restart_subscriptions_after_ms = Some(5000.0));
        host.port.set(Call::Connect, Mode::Fail);
        host.feed().connection_lost("reset");
        host.authority.settle();
        host.advance(1000.0);
        assert_eq!(
            (host.subscription().state, host.port.count(Call::Connect)),
            (SubscriptionState::Failed, 3)
        );
        host.release(Call::Connect);
        if is_activated {
            host.authority.activate("feed");
        }
        host.advance(60_000.0);
        assert_eq!(
            (host.port.count(Call::Connect), host.port.open_connections()),
            (connects, connects - 3)
        );
    }
}

#[test]
fn a_source_without_reconnect_outlasts_any_outage_unless_it_is_paused() {
    let pausing = Ir::new().only_while_open("record").delivery(json!({"onFailure": "pause"}));
    let mut host =
        pausing.start_with(|settings| settings.restart_subscriptions_after_ms = Some(5000.0));
    host.port.set(Call::Connect, Mode::Fail);
    host.feed().connection_lost("reset");
    host.authority.settle();
    host.advance(3_600_000.0);
    host.release(Call::Connect);
    host.advance(20_000.0);
    assert_eq!(host.subscription().state, SubscriptionState::Active);
    switch(&mut host, false);
    assert_eq!(host.deliver("a").get().status, Failed);
    host.advance(60_000.0);
    assert_eq!(host.subscription().state, SubscriptionState::Failed);
}

#[test]
fn a_lost_session_is_told_from_a_first_one_across_restarts() {
    let mut host = Ir::new().start();
    let begin = |host: &mut Host, name: &str, is_resumed, shortened_to_seconds| {
        host.crash();
        host.feed().session_began(axiom_runtime::adapter::Session {
            name: name.into(),
            is_resumed,
            shortened_to_seconds,
        });
        host.authority.settle();
        (host.subscription().sessions_lost, host.subscription().sessions_shortened)
    };
    assert_eq!(begin(&mut host, "a", false, None), (0, 0));
    assert_eq!(begin(&mut host, "a", true, Some(60)), (0, 1));
    assert_eq!(begin(&mut host, "b", false, None), (0, 0));
    assert_eq!(begin(&mut host, "a", false, None), (1, 0));
    assert_eq!(host.reported(ReportKind::SubscriptionSessionLost), ["SUBSCRIPTION_SESSION_LOST"]);
}

#[test]
fn a_start_on_what_the_host_has_read_asks_only_for_the_rest() {
    let mut first = Ir::new().start();
    first.invoke("note", "read");
    let read = first.outside.stored();
    first.invoke("note", "missed");

    let mut second = first.twin();
    second.authority.preload(read);
    let mut second = second.started();
    assert_eq!(as_json(second.authority.state("log")), json!(["read", "missed"]));
    assert_eq!(second.port.count(Call::Load), 0);
}

#[test]
fn an_early_request_waits_for_the_stored_state_and_the_startup_triggers() {
    let ir = Ir::new().trigger(
        "boot",
        "ask",
        json!({"kind": "lifecycle", "event": "application-start"}),
    );
    let mut host = ir.start().twin();
    host.port.set(Call::Query, Mode::Hold);
    let before = host.invoke("note", "before");
    host.start();
    let during = host.invoke("note", "during");
    assert!(before.is_waiting() && during.is_waiting());
    host.release(Call::Query);
    assert_eq!(host.log(), ["boot", "boot", "before", "during"]);
}

#[test]
fn a_connection_that_is_lost_while_it_is_made_is_made_again() {
    let mut host = reconnecting(json!({})).unstarted();
    host.port.set(Call::Connect, Mode::Hold);
    host.start();
    host.feed().connection_lost("reset");
    host.release(Call::Connect);
    assert_eq!(
        (host.subscription().state, host.port.open_connections()),
        (SubscriptionState::Reconnecting, 0)
    );
    host.advance(100.0);
    assert_eq!(
        (host.subscription().state, host.port.open_connections()),
        (SubscriptionState::Active, 1)
    );
}

#[test]
fn a_lost_connection_has_no_more_say() {
    let mut host = reconnecting(json!({})).start();
    let old = host.feed();
    old.connection_lost("once");
    old.connection_lost("twice");
    host.authority.settle();
    host.advance(1000.0);
    old.connection_lost("late");
    let ack = host.ask(|_, reply| old.deliver((&message("a")).into(), None, reply));
    host.advance(1000.0);
    assert_eq!(
        (ack.get().status, host.port.count(Call::Connect), host.port.open_connections()),
        (Stopped, 2, 1)
    );
}

#[test]
fn a_pending_reconnect_does_not_revive_a_paused_subscription() {
    let ir = reconnecting(json!({})).delivery(json!({"onFailure": "pause"}));
    let mut host = ir.action("record", [query()]).start();
    host.port.set(Call::Query, Mode::Hold);
    let ack = host.deliver("a");
    host.feed().connection_lost("reset");
    host.port.take(Call::Query).unwrap().fail();
    host.authority.settle();
    host.advance(1000.0);
    assert_eq!(ack.get().status, Failed);
    assert_eq!(
        (host.subscription().state, host.port.count(Call::Connect)),
        (SubscriptionState::Failed, 1)
    );
}

#[test]
fn the_host_can_activate_a_subscription_that_does_not_start_itself() {
    let mut host = reconnecting(json!({"autoStart": false})).start();
    assert_eq!(
        (host.subscription().state, host.port.count(Call::Connect)),
        (SubscriptionState::Inactive, 0)
    );
    assert!(host.authority.activate("feed") && host.authority.activate("feed"));
    assert_eq!((host.deliver("a").get().status, host.port.count(Call::Connect)), (Applied, 1));
}

#[test]
fn a_skipped_tick_is_reported_with_its_code() {
    let mut host = ticking(Ir::new(), "ask").start();
    host.port.set(Call::Query, Mode::Hold);
    host.advance(2000.0);
    assert_eq!(host.reported(ReportKind::TriggerSkippedOverlap), ["TRIGGER_OVERLAP_SKIPPED"]);
}
