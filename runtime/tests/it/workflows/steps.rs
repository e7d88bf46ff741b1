//! Actions, timers and ends.

use axiom_runtime::adapter::Table;

use super::*;

const START_MS: i64 = 1_767_225_600_000;

fn retrying(attempts: u32) -> Json {
    json!({"retry": {
        "maxAttempts": attempts, "initialDelaySeconds": 1, "backoffMultiplier": 2, "maxDelaySeconds": 3,
    }})
}

/// `ask` times out after 10 ms.
fn impatient(ir: Ir) -> Ir {
    ir.with("/actions/ask/operations/0/timeoutMs", json!(10))
}

#[test]
fn a_start_answers_once_the_instance_waits_and_a_timer_fires_no_earlier_than_its_time() {
    let mut host =
        flow([step("a", "note", "t"), timer("t", 1.1, "b"), step("b", "note", "end")]).start();
    assert_eq!(
        as_json(host.begin("m").get().unwrap()),
        json!({"instanceId": "wf_1", "status": "waiting"})
    );
    assert_eq!(host.view("wf_1")["nextEligibleAt"], START_MS + 1100);
    host.advance(1099.0);
    assert_eq!(host.log(), ["m"]);
    host.advance(1.0);
    assert_eq!(host.log(), ["m", "m"]);
    assert_eq!(
        host.kinds("wf_1"),
        "started step-activated step-succeeded step-activated timer-fired step-activated \
         step-succeeded completed"
    );
    let expected = json!({
        "instanceId": "wf_1", "seq": 2, "kind": "step-succeeded", "stepId": "a",
        "activationId": "a#0", "attempt": 1, "at": START_MS,
    });
    assert_eq!(host.history("wf_1")[2], expected);
    assert_eq!(
        (host.view("wf_1")["instanceRevision"].clone(), host.authority.revision()),
        (json!(7), 2)
    );
}

#[test]
fn a_timer_takes_a_datetime_or_milliseconds_and_fails_on_anything_else() {
    for (at, status) in [
        (json!("2026-01-01T02:00:01+02:00"), "completed"),
        (json!(START_MS + 1000), "completed"),
        (json!(START_MS + 1001), "waiting"),
        (json!("tomorrow"), "failed"),
        (Json::Null, "failed"),
    ] {
        let mut host =
            flow([json!({"id": "t", "type": "timer", "at": lit(at.clone()), "next": "end"})])
                .start();
        host.begin("m");
        host.advance(1000.0);
        assert_eq!(host.view("wf_1")["status"], status, "{at}");
    }
}

#[test]
fn a_timer_that_an_outage_passed_fires_at_the_start() {
    let mut host = flow([timer("t", 60.0, "a"), step("a", "note", "end")]).start();
    host.begin("m");
    host.stop();
    host.advance(3_600_000.0);
    host.crash();
    assert_eq!(host.log(), ["m"]);
}

#[test]
fn a_timeout_is_tried_again_with_backoff_and_a_refusal_never() {
    let steps = [with(step("a", "ask", "end"), retrying(4))];
    let mut host = impatient(flow(steps.clone())).start();
    host.port.set(Call::Query, Mode::Hold);
    host.begin("m");
    host.advance(60_000.0);
    let history = host.history("wf_1");
    let wait = |it: &Json| Some(it["detail"]["nextAt"].as_i64()? - it["at"].as_i64()?);
    assert_eq!(history.iter().filter_map(wait).collect::<Vec<_>>(), [1000, 2000, 3000]);
    let failure =
        json!({"reason": "action-failed", "action": "ask", "diagnostics": ["INTEGRATION_TIMEOUT"]});
    assert_eq!(host.view("wf_1")["failure"], failure);
    assert_eq!(host.reported(ReportKind::WorkflowFailed).len(), 1);

    let mut host = flow(steps).only_while_open("ask").start();
    host.invoke("switch", false);
    host.begin("m");
    assert_eq!(host.kinds("wf_1"), "started step-activated failed");
}

#[test]
fn a_service_s_failure_is_tried_again_if_it_is_retryable() {
    for (mode, queries) in [(Mode::Unavailable, 3), (Mode::Fail, 1)] {
        let mut host = flow([with(step("a", "ask", "end"), retrying(3))]).start();
        host.port.set(Call::Query, mode);
        host.begin("m");
        host.advance(60_000.0);
        assert_eq!(host.port.count(Call::Query), queries);
    }
}

#[test]
fn a_long_history_is_stored_in_parts_and_goes_with_its_instance() {
    let ir = impatient(flow([with(step("a", "ask", "end"), retrying(50))]));
    let mut host = ir.start_with(|it| it.keep_ended_instances_ms = Some(1e6));
    host.port.set(Call::Query, Mode::Hold);
    host.begin("m");
    host.advance(200_000.0);
    host.crash();
    let history = host.history("wf_1");
    assert!(history.iter().map(|it| it["seq"].as_u64().unwrap()).eq(0..101));
    assert_eq!(history[99]["attempt"], 50);
    let entries = host.outside.stored().entries;
    assert!(entries.iter().all(|(_, entry)| as_json(entry).to_string().len() < 2500));
    host.advance(1e6);
    assert_eq!(host.view("wf_1"), Json::Null);
    let is_of_instance = |table| matches!(table, Table::Instances | Table::Histories);
    assert!(!host.outside.stored().entries.iter().any(|(key, _)| is_of_instance(key.table)));
}

#[test]
fn an_attempt_that_a_crash_cut_short_is_made_again_under_its_number() {
    let mut host = flow([step("a", "ask", "end")]).start();
    host.port.set(Call::Query, Mode::Hold);
    assert!(host.begin("m").is_waiting());
    host.crash();
    assert_eq!(host.kinds("wf_1"), "started step-activated step-succeeded completed");
    assert_eq!(
        (host.log(), host.history("wf_1")[2]["attempt"].clone()),
        (vec!["m".into()], json!(1))
    );
}

#[test]
fn a_commit_that_fails_is_no_attempt() {
    for mode in [Mode::Fail, Mode::FailAfter] {
        let mut host = flow([timer("t", 1.0, "a"), step("a", "note", "end")]).start();
        host.begin("m");
        host.port.set(Call::Commit, mode);
        host.advance(5000.0);
        host.release(Call::Commit);
        host.advance(5000.0);
        assert_eq!(host.log(), ["m"]);
        assert_eq!(host.history("wf_1").len(), 6);
    }
}

#[test]
fn an_attempt_that_has_not_committed_at_a_cancellation_never_does() {
    let mut host = flow([step("a", "ask", "end")]).start();
    host.port.set(Call::Query, Mode::Hold);
    let started = host.begin("m");
    assert_eq!(host.cancel("wf_1"), json!({"ok": true, "status": "cancelled"}));
    assert_eq!(as_json(started.get().unwrap())["status"], "cancelled");
    host.release(Call::Query);
    assert_eq!(
        (host.log().len(), host.kinds("wf_1").as_str()),
        (0, "started step-activated cancelled")
    );
}

#[test]
fn a_slow_service_holds_up_no_other_workflow() {
    let ir = flow([timer("t", 1.0, "a"), step("a", "note", "end")])
        .workflow("slow", [step("a", "ask", "end")])
        .action("spawn", [start_workflow("slow")]);
    let mut host = ir.start();
    host.port.set(Call::Query, Mode::Hold);
    for _ in 0..300 {
        host.invoke("spawn", "slow");
    }
    host.begin("m");
    host.advance(1000.0);
    assert_eq!(host.log(), ["m"]);
    host.release(Call::Query);
    assert_eq!(host.log().len(), 301);
}

#[test]
fn an_action_starts_instances_only_if_it_commits() {
    let each = json!({"kind": "for-each", "collection": get("x"), "scopeId": "x", "operations": [start_workflow("flow")]});
    let mut host = flow([step("a", "note", "end")]).action("spawn", [each]).start();
    assert_eq!(host.invoke("spawn", json!(["a", 5])).code(), "WORKFLOW_ARGUMENT_MISMATCH");
    let dry_run = axiom_runtime::authority::InvokeOptions { dry_run: true, as_system: false };
    host.ask(|it, reply| it.invoke(request(None, None, "spawn", json!(["dry"])), dry_run, reply));
    assert_eq!(host.invoke("spawn", json!(["a", "b"])).code(), "ok");
    assert_eq!(host.log(), ["a", "b"]);
}

#[test]
fn a_start_beyond_the_memory_for_instances_is_refused_until_one_ends() {
    let ir = flow([timer("t", 1.0, "end")]).action("spawn", [start_workflow("flow")]);
    let mut host = ir.start_with(|it| it.max_unfinished_instance_bytes = 1500);
    host.begin("m").get().unwrap();
    assert_eq!(host.begin("m").get().unwrap_err().code, "AUTHORITY_BUSY");
    assert_eq!(host.invoke("spawn", "m").code(), "AUTHORITY_BUSY");
    host.advance(1000.0);
    assert_eq!(host.invoke("spawn", "m").code(), "ok");
}

#[test]
fn an_expression_that_fails_ends_the_instance_and_takes_no_error_path() {
    let broken = json!({"arguments": {"x": unevaluable()}, "onError": "end"});
    let mut host = flow([with(step("a", "note", "end"), broken)]).start();
    host.begin("m");
    let failure = host.view("wf_1")["failure"].take();
    assert_eq!(
        (&failure["reason"], &failure["stepId"]),
        (&json!("workflow-step-execution-error"), &json!("a"))
    );
}

#[test]
fn a_workflow_that_cannot_run_is_not_admitted() {
    let no_next = json!({"id": "a", "type": "timer", "after": {"seconds": 1}});
    let drawing = json!({"arguments": {"x": {"kind": "call", "function": "now", "arguments": []}}});
    for (first, code) in [
        (timer("a", 1.0, "a"), "WORKFLOW_CYCLE_NOT_ALLOWED"),
        (timer("a", 0.0, "end"), "WORKFLOW_INVALID_TIMER"),
        (no_next, "WORKFLOW_STEP_NOT_FOUND"),
        (json!({"id": "a", "type": "sleep"}), "WORKFLOW_INVALID_STEP"),
        (with(step("a", "note", "end"), drawing), "WORKFLOW_NONDETERMINISTIC"),
        (
            with(step("a", "note", "end"), json!({"arguments": {"x": get("log")}})),
            "WORKFLOW_EXPRESSION_SCOPE",
        ),
        (with(step("a", "note", "end"), json!({"retry": {}})), "WORKFLOW_INVALID_RETRY_POLICY"),
    ] {
        let error = as_json(flow([first]).admit().err().unwrap().pop());
        assert_eq!(
            (&error["code"], &error["details"]["problems"][0]["code"]),
            (&json!("WORKFLOW_INVALID_IR"), &json!(code))
        );
    }
}
