//! Workflows and schedules, tried on the application of the tests of tables.

mod answers;
mod incremental;
mod lints;
mod safety;
mod spoiled;
mod validation;

use axiom_analysis::database::validate;
use serde_json::{Value, json};

use crate::tables::{action, allow, graph, invoke, retitle, set, shared, typed, with, x};

/// The workflow `flow`, which starts at its first step.
fn flow(steps: &[Value]) -> Value {
    json!({"id": "flow", "kind": "workflow", "entry": steps[0]["id"], "steps": steps})
}

fn done() -> Value {
    json!({"id": "done", "type": "complete"})
}

fn showing(value: &str) -> Value {
    with(done(), json!({"output": {"shown": x(value)}}))
}

/// The step `act`, which leads to `done`.
fn act(action: &str, arguments: Value) -> Value {
    json!({"id": "act", "type": "action", "action": action, "arguments": arguments, "next": "done"})
}

/// The step `wait`, which leads to `done` unless `more` says otherwise.
fn wait(more: Value) -> Value {
    with(json!({"id": "wait", "type": "wait-event", "event": "finished", "next": "done"}), more)
}

fn timer(id: &str, next: &str) -> Value {
    json!({"id": id, "type": "timer", "after": {"seconds": 60}, "next": next})
}

fn taking(workflow: Value, value_type: &str) -> Value {
    with(workflow, json!({"inputs": [typed("given", value_type)]}))
}

fn binding(workflow: Value, value_type: &str) -> Value {
    let binding = with(typed("got", value_type), json!({"producedBy": "wait"}));
    with(workflow, json!({"bindings": [binding]}))
}

fn start(arguments: Value) -> Value {
    json!({"kind": "start-workflow", "workflowId": "flow", "arguments": arguments})
}

fn of_system(action: Value) -> Value {
    with(action, json!({"invocation": {"allowedSources": ["system"]}}))
}

/// An event, and an action of the system that writes its parameter to a state of all clients.
fn surroundings(changes: &[Value]) -> Vec<Value> {
    let parameter = with(typed("text", "string"), json!({"required": true}));
    let note = with(action("note", &[set("board", "text")]), json!({"parameters": [parameter]}));
    let own = [
        json!({"id": "finished", "kind": "event", "payloadType": {"$type": "job"}}),
        shared("board", "string"),
        of_system(note),
    ];
    [&own, changes].concat()
}

#[track_caller]
fn check(changes: &[Value], expected: &[&str]) {
    crate::tables::check(&surroundings(changes), expected);
}

/// A workflow with every type of step, and the action that starts it.
fn escalation() -> [Value; 2] {
    let retry = json!({"maxAttempts": 3, "initialDelaySeconds": 1, "backoffMultiplier": 2,
        "maxDelaySeconds": 9});
    let steps = [
        timer("pause", "wait"),
        wait(json!({"where": x("EVENT.job_id == given && EVENT.job_org == PRINCIPAL.org"),
            "bind": {"got": x("EVENT.hours")}, "next": "ask", "timeout": {"seconds": 14_400},
            "onTimeout": "act"})),
        json!({"id": "ask", "type": "branch", "when": x("got > 8"), "then": "late", "else": "done"}),
        with(act("note", json!({"text": x("given")})), json!({"retry": retry, "onError": "late"})),
        done(),
        json!({"id": "late", "type": "fail", "error": {"job": x("given")}}),
    ];
    let workflow = with(flow(&steps), json!({"startPolicy": "admins"}));
    [
        binding(taking(workflow, "string"), "number"),
        action("begin", &[start(json!({"given": x("'a'")}))]),
    ]
}

#[test]
fn a_correct_workflow_has_no_finding() {
    check(&escalation(), &[]);
    let report = validate(&graph(&surroundings(&escalation())), None);
    let unused: Vec<_> = report.lints.iter().map(|it| it.node_id).collect();
    assert_eq!(json!(unused), json!(["add_job", "purge", "begin"]));
}
