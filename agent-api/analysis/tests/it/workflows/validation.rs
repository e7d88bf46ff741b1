//! Axiom's verdict on a workflow, and ours on what starts one.

use axiom_syntax::graph::Graph;

use super::*;

/// The errors about a workflow with these members, which may be of any shape.
fn errors(members: Value) -> Vec<String> {
    let workflow = with(json!({"id": "flow", "kind": "workflow"}), members);
    let graph = Graph::parse(&json!({"nodes": {"flow": workflow}}).to_string()).unwrap();
    let errors = validate(&graph, None).errors;
    let line = |it: &axiom_schema::Finding| {
        let code = it.code.trim_start_matches("WORKFLOW_");
        format!("{code} {}", it.pointer.trim_start_matches("/nodes/flow"))
    };
    errors.iter().map(line).collect()
}

#[test]
fn the_errors_come_in_the_order_of_axiom() {
    let strange = json!({"kind": "binary", "operator": "eq",
        "left": {"kind": "call", "function": "random", "arguments": []},
        "right": {"kind": "ref", "targetId": "EVENT"}});
    let blank = json!({"kind": "literal", "value": null});
    let found = errors(json!({"startPolicy": "nobody", "entry": "act",
        "bindings": [{"id": "got", "producedBy": "act"}, {"id": "got", "producedBy": "gone"}],
        "steps": [
            with(act("nothing", json!({"a": strange})), json!({"retry": {}, "onError": "gone"})),
            wait(json!({"bind": {"got": blank, "other": blank}, "timeout": {"seconds": 0}})),
            {"id": "done", "type": "finish"}, {"id": "flow", "type": "timer"}]}));
    let expected = [
        "AUTHORIZATION_UNKNOWN_POLICY /startPolicy",
        "INVALID_STEP /steps/2/type",
        "DUPLICATE_STEP_ID /steps/3/id",
        "DUPLICATE_BINDING /bindings/1/id",
        "STEP_NOT_FOUND /bindings/1/producedBy",
        "STEP_NOT_FOUND /steps/0/onError",
        "ACTION_NOT_FOUND /steps/0/action",
        "INVALID_RETRY_POLICY /steps/0/retry",
        "NONDETERMINISTIC /steps/0/arguments/a/left/function",
        "EXPRESSION_SCOPE /steps/0/arguments/a/right/targetId",
        "EVENT_NOT_FOUND /steps/1/event",
        "INVALID_TIMER /steps/1/timeout",
        "DUPLICATE_BINDING /steps/1/bind/got",
        "BINDING_NOT_FOUND /steps/1/bind/other",
        "INVALID_TIMER /steps/3",
        "UNREACHABLE_STEP /steps/1/id",
        "UNREACHABLE_STEP /steps/3/id",
        "NO_TERMINAL /steps/0/id",
        "NO_TERMINAL /steps/2/id",
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_part_of_the_wrong_shape_gets_the_code_of_its_rule() {
    assert_eq!(errors(json!({"entry": "done", "steps": 3})), ["ENTRY_NOT_FOUND /entry"]);
    let beside_done = |step: Value| errors(json!({"entry": "done", "steps": [done(), step]}));
    for step in [json!(null), json!("a"), json!({"type": "timer", "after": 1}), json!({"id": 4})] {
        assert_eq!(beside_done(step), ["INVALID_STEP /steps/1"]);
    }
    let first = |step: Value| errors(json!({"entry": step["id"], "steps": [step, done()]}));
    let soon = with(timer("t", "done"), json!({"after": {"seconds": "soon"}}));
    assert_eq!(first(soon), ["INVALID_TIMER /steps/0/after"]);
    let retry = json!({"maxAttempts": 1, "initialDelaySeconds": "x", "backoffMultiplier": 1,
        "maxDelaySeconds": 1});
    assert_eq!(
        first(with(act("", json!({})), json!({"action": 1, "onError": 2, "retry": retry}))),
        [
            "STEP_NOT_FOUND /steps/0/onError",
            "ACTION_NOT_FOUND /steps/0/action",
            "INVALID_RETRY_POLICY /steps/0/retry"
        ]
    );
    let broken = json!({"id": "t", "type": "timer", "at": {"kind": "ref"}, "next": "done"});
    assert_eq!(first(broken), ["INVALID_SHAPE /steps/0/at"]);
}

#[test]
fn cycles_are_reported_once_and_only_if_they_can_be_reached() {
    let branch = |then, other| json!({"id": "ask", "type": "branch", "when": x("true"), "then": then, "else": other});
    let twice = flow(&[branch("a", "b"), timer("a", "ask"), timer("b", "b")]);
    check(&[twice], &["WORKFLOW_CYCLE_NOT_ALLOWED /flow/steps/2/next"]);
    check(&[flow(&[done(), timer("a", "a")])], &["WORKFLOW_UNREACHABLE_STEP /flow/steps/1/id"]);
    check(&[flow(&[branch("a", "b"), timer("b", "a"), timer("a", "done"), done()])], &[]);
}

#[test]
fn a_step_sees_no_state_no_caller_and_no_member() {
    let at = "WORKFLOW_EXPRESSION_SCOPE /flow/steps/0/output/shown";
    for (value, below) in
        [("board", ""), ("axiom_principal", ""), ("map([1], n => n)", "/projection")]
    {
        check(&[flow(&[showing(value)])], &[&format!("{at}{below}/targetId")]);
    }
}

#[test]
fn a_start_is_checked_against_the_inputs_also_in_a_loop() {
    let starting = |op: Value| [taking(flow(&[done()]), "number"), action("begin", &[op])];
    let each = json!({"kind": "for-each", "collection": x("[1]"), "scopeId": "n",
        "operations": [start(json!({"given": x("n")}))]});
    check(&starting(each), &[]);
    let at = "/begin/operations/0";
    check(
        &starting(start(json!({"other": x("1")}))),
        &[
            &format!("WORKFLOW_ARGUMENT_MISMATCH {at}/workflowId"),
            &format!("WORKFLOW_ARGUMENT_MISMATCH {at}/arguments/other"),
        ],
    );
    for (value, code) in [("'one'", "TYPE_CONFUSION"), ("null", "MISSING_ARGUMENT")] {
        let op = start(json!({"given": x(value)}));
        check(&starting(op), &[&format!("{code} {at}/arguments/given")]);
    }
}

#[test]
fn a_schedule_needs_a_time_that_comes_and_a_server_action() {
    let trigger = |action: &str, when: Value| {
        json!({"id": "tick", "kind": "trigger", "actionId": action,
            "when": with(json!({"kind": "schedule", "cron": "0 3 * * *"}), when)})
    };
    let on_server = |when| [action("wipe", &[set("board", "''")]), trigger("wipe", when)];
    check(&on_server(json!({"timeZone": "Europe/Oslo"})), &[]);
    check(&on_server(json!({"cron": "daily"})), &["INVALID_SCHEDULE /tick/when/cron"]);
    check(&on_server(json!({"timeZone": "Oslo"})), &["INVALID_SCHEDULE /tick/when/timeZone"]);
    check(
        &[action("idle", &[]), trigger("idle", json!({}))],
        &["TRIGGER_WRONG_AUTHORITY /tick/actionId"],
    );
}

#[test]
fn an_event_that_only_a_workflow_waits_for_is_reachable() {
    let feed = [
        json!({"id": "site_link", "kind": "integration"}),
        json!({"id": "feed", "kind": "subscription", "integrationId": "site_link", "eventId": "finished"}),
    ];
    check(&feed, &["SUBSCRIPTION_EVENT_UNREACHABLE /feed/eventId"]);
    check(&[&feed[..], &[flow(&[wait(json!({})), done()])]].concat(), &[]);
}

#[test]
fn ten_thousand_steps_that_each_read_the_binding_before_are_checked() {
    const LAST: usize = 9_999;
    let name = |n: usize| format!("got{n}");
    let mut steps: Vec<_> = (0..=LAST)
        .map(|n| {
            let next = if n == LAST { "done".to_owned() } else { format!("wait{}", n + 1) };
            let value = if n == 0 { "1".to_owned() } else { name(n - 1) };
            wait(json!({"id": format!("wait{n}"), "bind": {name(n): x(&value)}, "next": next,
                "timeout": {"seconds": 1}, "onTimeout": if n == 0 { "early" } else { "late" }}))
        })
        .collect();
    let failing = |id| json!({"id": id, "type": "fail", "error": {"a": x("got0"), "b": x("got1")}});
    steps.extend([showing(&name(LAST)), failing("late"), json!({"id": "early", "type": "fail"})]);
    let bindings = (0..=LAST)
        .map(|n| with(typed(&name(n), "number"), json!({"producedBy": format!("wait{n}")})));
    let workflow = with(flow(&steps), json!({"bindings": Vec::from_iter(bindings)}));
    check(&[workflow], &["~UNASSIGNED_BINDING /flow/steps/10001/error/b/targetId"]);
}
