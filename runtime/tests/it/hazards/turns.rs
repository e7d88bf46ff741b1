//! One request's trouble is its own: with the store, with an adapter, or with its action.

use axiom_runtime::adapter::{Clock, MemoryPersistence, Upload};
use axiom_runtime::testbed::Lockstep;

use super::*;

#[test]
fn a_commit_that_fails_leaves_nothing_in_memory() {
    for mode in [Mode::Fail, Mode::Drop, Mode::Panic] {
        let mut host = Ir::new().start();
        host.port.set(Call::Commit, mode);
        assert_eq!(host.invoke("order", "lost").code(), "PERSISTENCE_FAILED");
        host.release(Call::Commit);
        let answer = host.invoke("note", "kept").get();
        assert_eq!(
            (as_json(answer.changes), answer.revision),
            (json!({"log": ["kept"]}), 1),
            "{mode:?}"
        );
        assert_eq!(host.port.count(Call::Effect), 0);
    }
}

#[test]
fn a_conflict_reloads_and_runs_the_action_again() {
    let mut first = Ir::new().start();
    let mut second = first.twin().started();
    first.invoke("note", "a");
    assert_eq!(second.invoke("note", "b").code(), "ok");
    assert_eq!(second.reported(ReportKind::Conflict), ["CONCURRENCY_CONFLICT"]);
    assert_eq!(second.log(), ["a", "b"]);
}

#[test]
fn a_state_that_is_only_read_conflicts_too() {
    for store in [MemoryPersistence::default(), MemoryPersistence::shared()] {
        let program = Ir::new().only_while_open("note").admit().unwrap();
        let mut first = Host::new(program, Outside::new(store), Settings::default()).started();
        let mut second = first.twin().started();
        switch(&mut first, false);
        assert_eq!(second.invoke("note", "a").code(), "PRECONDITION_FAILED");
    }
}

#[test]
fn a_query_that_cannot_be_put_is_a_diagnostic() {
    let mut integration = query();
    integration["arguments"] = json!({"about": unevaluable()});
    let metadata = json!({"kind": "blob-metadata", "storageId": "store", "blobKey": unevaluable(), "bindAs": "file"});
    for operation in [integration, metadata] {
        let mut host = Ir::new().action("ask", [operation, push("log", get("x"))]).start();
        assert_eq!(host.invoke("ask", "a").code(), "EXPRESSION_EVALUATION_FAILED");
        assert_eq!(host.invoke("note", "b").code(), "ok");
        assert_eq!(host.log(), ["b"]);
    }
}

#[test]
fn an_authenticator_that_panics_costs_one_request() {
    let mut host = Ir::new().start();
    host.port.set(Call::Authenticate, Mode::Panic);
    assert_eq!(host.download(Some("ann"), "blob-1").unwrap_err().code, "AUTHENTICATION_FAILED");
    let upload = Upload::new("text/plain", std::io::empty());
    assert_eq!(host.stage(Some("ann"), upload).get().unwrap_err().code, "AUTHENTICATION_FAILED");
    host.release(Call::Authenticate);
    assert_eq!(host.invoke("note", "a").code(), "ok");
}

#[test]
fn what_follows_an_endless_recursion_is_stored() {
    let again = json!({"kind": "invoke", "actionId": "again", "arguments": {"x": get("x")}});
    let mut host = Ir::new().action("again", [push("log", get("x")), again]).start();
    assert_eq!(axiom_schema::with_stack(|| host.invoke("again", "a").code()), "LIMIT_EXCEEDED");
    host.invoke("note", "b");
    assert_eq!(host.log(), ["b"]);
}

#[test]
fn a_slow_query_or_authenticator_holds_up_nobody_else_and_has_a_deadline() {
    for (call, code) in
        [(Call::Query, "INTEGRATION_TIMEOUT"), (Call::Authenticate, "AUTHENTICATION_FAILED")]
    {
        let mut host = Ir::new().start();
        host.port.set(call, Mode::Hold);
        let slow = host.invoke("ask", "slow");
        host.port.set(call, Mode::Answer);
        assert_eq!(host.invoke("ask", "quick").code(), "ok");
        assert_eq!(host.snapshot(None)["snapshot"]["states"]["log"], json!(["quick"]));
        assert!(slow.is_waiting());
        host.advance(Settings::default().call_timeout_ms);
        assert_eq!(slow.code(), code);
        host.release(call);
        assert_eq!(host.log(), ["quick"]);
    }
}

#[test]
fn only_so_many_requests_may_wait() {
    for call in [Call::Authenticate, Call::Query, Call::Commit] {
        let mut host = Ir::new().start_with(|settings| settings.max_pending_requests = 5);
        host.port.set(call, Mode::Hold);
        let answers: Vec<_> = (0..6).map(|_| host.invoke("ask", "a")).collect();
        assert_eq!(answers[5].code(), "AUTHORITY_BUSY", "{call:?}");
        host.release(call);
        assert_eq!([answers[0].code(), host.invoke("ask", "a").code()], ["ok", "ok"]);
    }
}

#[test]
fn a_timely_answer_beats_a_deadline_that_passes_before_its_turn_except_in_fixtures() {
    for (is_lockstep, code) in [(false, "ok"), (true, "INTEGRATION_TIMEOUT")] {
        let ir = Ir::new().with("/actions/ask/operations/0/timeoutMs", json!(500));
        let mut host = ir.start();
        if is_lockstep {
            host.authority.set_turn_order(Lockstep::default());
        }
        host.port.set(Call::Query, Mode::Hold);
        let asking = host.invoke("ask", "a");
        host.port.take(Call::Query).unwrap().finish();
        host.outside.clock.move_to(host.outside.clock.elapsed_ms() + 500.0);
        host.timers.fire_due();
        host.authority.settle();
        assert_eq!(asking.code(), code);
    }
}
