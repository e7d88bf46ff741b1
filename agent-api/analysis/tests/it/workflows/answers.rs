//! What the queries, the compilers and the pictures make of a workflow.

use axiom_analysis::compile::{CompileTarget, compile};
use axiom_analysis::database::Database;
use axiom_analysis::query::{Detail, answer};
use axiom_analysis::timers::places_of_datetime_timers;
use expect_test::expect;

use super::*;
use crate::tables::answers::lines;

fn ask(name: &str, parameters: Value) -> Value {
    let feed = [
        json!({"id": "site_link", "kind": "integration"}),
        json!({"id": "feed", "kind": "subscription", "integrationId": "site_link", "eventId": "finished"}),
    ];
    crate::tables::answers::ask(&surroundings(&[escalation(), feed].concat()), name, parameters)
}

fn ir(changes: &[Value], target: CompileTarget) -> Value {
    json!(compile(&mut Database::new(&graph(&surroundings(changes))), target).unwrap())
}

#[test]
fn a_workflow_is_explained() {
    expect![[r#"
        workflowId: "flow"
        inputs[]: {"id": "given", "required": true}
        bindings[]: {"id": "got", "producedBy": "wait"}
        entry: "pause"
        steps[]: {"id": "pause", "type": "timer", "successors": ["wait"], "timer": {"afterSeconds": 60, "at": false}}
        steps[]: {"id": "wait", "type": "wait-event", "successors": ["ask", "act"], "event": {"eventId": "finished", "hasWhere": true, "timeout": true, "onTimeout": "act", "binds": ["got"]}}
        steps[]: {"id": "ask", "type": "branch", "successors": ["late", "done"]}
        steps[]: {"id": "act", "type": "action", "successors": ["done", "late"], "action": {"actionId": "note", "retry": true, "onError": "late"}}
        steps[]: {"id": "done", "type": "complete", "successors": [], "terminal": "completed"}
        steps[]: {"id": "late", "type": "fail", "successors": [], "terminal": "failed"}
        actionDependencies: ["note"]
        eventDependencies: ["finished"]
        terminalOutcomes: {"completed": ["done"], "failed": ["late"]}
        acyclic: true
        possibleWaitReasons: ["event", "ownership", "retry", "timer"]
        authorizationContext: "workflow-bound-principal"
        startPolicyId: "admins"
        instanceAccessPolicyId: null
        actionAuthorization[]: {"actionId": "note", "protection": {"kind": "public"}}
        privilegeReviewActions: []
        startedBy: ["begin"]
    "#]].assert_eq(&lines(&ask("explainWorkflow", json!({"workflowId": "flow"}))));
    let query =
        serde_json::from_value(json!({"analyzeWorkflow": {"workflowId": "purge"}})).unwrap();
    let refusal = answer(&mut Database::new(&graph(&[])), &query, Detail::Id).unwrap_err();
    assert!(format!("{refusal:?}").contains("`purge` is an action, not a workflow"));
}

#[test]
fn the_ways_to_an_action_lead_through_the_workflow() {
    let row = &ask("getAccessMatrix", json!({"id": "note"}))["actions"][0];
    expect![[r#"
        id: "note"
        reachedBy[]: {"source": "client", "path": ["begin", "flow", "note"], "rules": {}}
        reachedBy[]: {"source": "subscription", "path": ["feed", "finished", "flow", "note"], "rules": {}}
        reachedBy[]: {"source": "client", "path": ["flow", "note"], "rules": {"admins": "axiom_principal.role == \"admin\""}}
        writes: ["board"]
    "#]].assert_eq(&lines(row));
    let row = &ask("getAccessMatrix", json!({"id": "flow"}))["workflows"][0];
    assert_eq!(row["writes"], json!(["board"]));
    expect![[r#"
        actions[]: {"id": "begin", "path": ["begin"]}
        actions[]: {"id": "note", "path": ["begin", "flow", "note"]}
        states[]: {"id": "board", "path": ["begin", "flow", "note"]}
        workflows[]: {"id": "flow", "path": ["begin", "flow"]}
        effects: []
        queries: []
        storages: []
        analysisComplete: true
    "#]]
    .assert_eq(&lines(&ask("getReach", json!({"id": "begin"}))));
}

#[test]
fn the_other_queries_see_through_it() {
    let edges = ask("getEdges", json!({"id": "flow"}));
    let edges: Vec<_> = edges.as_array().unwrap().iter().map(|edge| &edge["id"]).collect();
    let expected = [
        "flow:invokes:note",
        "flow:references:finished",
        "flow:references:admins",
        "begin:depends-on:flow",
    ];
    assert_eq!(json!(edges), json!(expected));
    assert_eq!(ask("getWebhookEvents", json!({})), json!(["finished"]));
    assert_eq!(ask("getExternalEventSources", json!({}))["workflows"], json!(["flow"]));
    assert_eq!(ask("getOverview", json!({}))["surface"]["workflows"], json!(["flow"]));
    assert_eq!(ask("getActionAuthority", json!({"actionId": "begin"})), "server");
    let readers = ask("getFieldReaders", json!({"fieldId": "hours"}));
    assert!(readers.as_array().unwrap().contains(&json!("flow")), "{readers}");
    let impact = ask("getMutationImpact", json!({"location": {"$loc": "board"}}));
    assert_eq!(impact["directWriters"], json!(["note", "flow", "begin"]));
}

#[test]
fn a_delivery_reaches_the_actions_after_its_wait_alone() {
    let mut steps = vec![
        with(act("note", json!({"text": x("'a'")})), json!({"id": "first", "next": "wait"})),
        wait(json!({"next": "act"})),
    ];
    steps.extend([act("purge", json!({"purged": x("'a'")})), done()]);
    let feed =
        json!({"id": "feed", "kind": "subscription", "integrationId": "x", "eventId": "finished"});
    let (nodes, id) = (surroundings(&[flow(&steps), feed]), json!({"subscriptionId": "feed"}));
    let reached = crate::tables::answers::ask(&nodes, "getActionsReachableFromSubscription", id);
    assert_eq!(reached, json!(["purge"]));
}

#[test]
fn the_authorization_of_a_workflow_is_analyzed() {
    let analysis = ask("analyzeAuthorization", json!({}));
    let mut operations = analysis["operations"].as_array().unwrap().clone();
    operations.retain(|it| it["nodeId"] == "flow");
    expect![[r#"
        operations[]: {"operation": "workflow.start", "nodeId": "flow", "nodeKind": "workflow", "protection": {"kind": "policy", "policyId": "admins"}, "unresolved": false}
        operations[]: {"operation": "workflow.cancel", "nodeId": "flow", "nodeKind": "workflow", "protection": {"kind": "owner-fingerprint"}, "unresolved": false}
        operations[]: {"operation": "workflow.inspect", "nodeId": "flow", "nodeKind": "workflow", "protection": {"kind": "owner-fingerprint"}, "unresolved": false}
        operations[]: {"operation": "workflow.history", "nodeId": "flow", "nodeKind": "workflow", "protection": {"kind": "owner-fingerprint"}, "unresolved": false}
        workflows[]: {"workflowId": "flow", "start": "policy", "startPolicyId": "admins", "instanceAccess": "owner-fingerprint", "instanceAccessPolicyId": null, "actionDependencies": [{"actionId": "note", "protection": {"kind": "public"}}], "privilegeReviewActions": []}
    "#]].assert_eq(&lines(&json!({"operations": operations, "workflows": analysis["workflows"]})));
    for (role, decision) in [("admin", "ALLOW"), ("member", "DENY")] {
        let question = json!({"workflowId": "flow", "principal": {"role": role}});
        assert_eq!(ask("explainAuthorizationDecision", question)["decision"], decision);
    }
}

#[test]
fn only_the_server_gets_workflows_and_schedules() {
    let trigger = json!({"id": "tick", "kind": "trigger", "actionId": "begin",
        "when": {"kind": "schedule", "cron": "0 3 * * *"}});
    let nodes = [&escalation()[..], &[trigger]].concat();
    let client = ir(&nodes, CompileTarget::Client).to_string();
    assert!(!client.contains("flow") && !client.contains("tick"), "{client}");
    let server = ir(&nodes, CompileTarget::Server);
    assert_eq!([&server["workflows"][0]["id"], &server["triggers"][0]["id"]], ["flow", "tick"]);
}

#[test]
fn a_timer_that_waits_for_a_datetime_is_an_addition() {
    for (value_type, label, count) in
        [("number", "axiom.server.v8", 0), ("datetime", "axiom.server.x1", 1)]
    {
        let step = json!({"id": "t", "type": "timer", "at": x("given"), "next": "done"});
        let workflow = crate::tables::plain(&taking(flow(&[step, done()]), value_type));
        let document = json!({"nodes": {"flow": workflow}}).to_string();
        let graph = axiom_syntax::graph::Graph::parse(&document).unwrap();
        let ir = json!(compile(&mut Database::new(&graph), CompileTarget::Server).unwrap());
        assert_eq!(ir["contract"], label);
        assert_eq!(places_of_datetime_timers(&graph).len(), count);
    }
}
