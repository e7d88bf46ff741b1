//! Workflows in refactorings, diffs and merges.

use serde_json::{Value, json};

use super::{expr, kinds, rename, shop};
use crate::support::{Folder, GRAPH, assert_has};

fn workflow(id: &str) -> Value {
    json!({"op": "addNode", "node": {"id": id, "kind": "workflow", "entry": "wait",
        "inputs": [{"id": "input_order", "valueType": {"$type": "string"}}],
        "bindings": [{"id": "binding_payer", "valueType": {"$type": "string"}, "producedBy": "wait"}],
        "steps": [
            {"id": "wait", "type": "wait-event", "event": "event_paid", "bind": {"binding_payer": expr("EVENT")}, "next": "close"},
            {"id": "close", "type": "action", "action": "action_set_status", "next": "done",
                "arguments": {"param_order": expr("input_order"), "param_status": expr("'closed'")}},
            {"id": "done", "type": "complete"}]}})
}

fn patch(id: &str, pointer: &str, value: Value) -> Value {
    json!({"op": "patchNode", "id": id, "pointer": pointer, "value": value})
}

/// The shop with two workflows that are alike, an action that starts one, and one of the system's.
fn with_workflows() -> Folder {
    let folder = shop();
    let additions = json!([
        {"op": "addEntity", "entity": {"id": "entity_user", "fields": [{"id": "field_user", "valueType": {"$type": "string"}}]}},
        {"op": "setGraphProperty", "key": "principalEntityId", "value": "entity_user"},
        {"op": "addNode", "node": {"id": "policy_known", "kind": "authorization-policy", "allow": expr("required(axiom_principal)")}},
        workflow("workflow_close"), workflow("workflow_twin"),
        {"op": "addAction", "action": {"id": "action_begin", "operations": [
            {"kind": "start-workflow", "workflowId": "workflow_close", "arguments": {"input_order": expr("'o0'")}}]}},
        {"op": "addAction", "action": {"id": "action_reset", "invocation": {"allowedSources": ["system"]},
            "operations": [{"kind": "set", "target": {"$loc": "state_visits"}, "value": expr("0")}]}},
    ]);
    folder.run_script(additions, &[]).exits(0);
    folder.remember();
    folder
}

fn reset_step() -> Value {
    json!({"id": "close", "type": "action", "action": "action_reset", "next": "done"})
}

#[test]
fn what_an_instance_names_is_renamed_by_a_step() {
    let folder = with_workflows();
    let names = [
        "workflow_close",
        "input_order",
        "binding_payer",
        "action_set_status",
        "param_order",
        "event_paid",
    ];
    let renames: Vec<_> = names.iter().map(|id| rename(id, &format!("{id}_2"))).collect();
    folder.run_script(json!(renames), &[]).exits(0);
    assert_has(&folder.risks(), "its instances that wait could not go on");

    let folder = with_workflows();
    assert_eq!(kinds(&folder.migrate(json!(renames))), ["rename-id"; 6]);
    assert!(!folder.risks().contains("STORED_STATE_INCOMPATIBLE"), "{}", folder.risks());
}

#[test]
fn a_step_is_renamed_in_one_workflow_or_in_all() {
    let folder = with_workflows();
    let own = json!({"op": "renameId", "from": "wait", "to": "await", "within": "workflow_twin"});
    let answer = folder.migrate(json!([own, rename("done", "end")]));
    assert_eq!((answer.get("migration"), folder.risks()), (None, String::new()));
    let nodes = &folder.graph()["nodes"];
    assert_eq!(
        [&nodes["workflow_close"]["entry"], &nodes["workflow_twin"]["entry"]],
        ["wait", "await"]
    );
    assert_eq!(nodes["workflow_twin"]["bindings"][0]["producedBy"], "await");
    assert_eq!(nodes["workflow_twin"]["steps"][1]["next"], "end");
    assert_has(&folder.refusal(json!([rename("input_order", "EVENT")]), &[]), "is reserved");
}

#[test]
fn steps_and_starts_are_callers() {
    let folder = with_workflows();
    let addition = |owner, id| {
        json!({"op": "addParameter", "actionId": owner, "argument": expr("1"),
            "parameter": {"id": id, "valueType": {"$type": "number"}, "required": true}})
    };
    let additions =
        json!([addition("workflow_close", "input_n"), addition("action_set_status", "param_n")]);
    folder.run_script(additions, &[]).exits(0);
    assert_eq!(folder.compact("action_begin", "/operations/0/arguments/input_n"), "1");
    assert_eq!(folder.compact("workflow_twin", "/steps/1/arguments/param_n"), "1");
    assert_has(&folder.risks(), "they do not pass `param_n`, which `action_set_status` requires");

    let removal = json!([{"op": "removeNode", "id": "event_paid", "cascade": true}]);
    assert_has(&folder.refusal(removal, &[]), "`workflow_close` at /steps/0/event");
}

#[test]
fn each_way_to_reach_more_through_a_workflow_is_a_risk() {
    let folder = with_workflows();
    let risks_of = |operations: Value| {
        folder.remember();
        folder.run_script(operations, &[]).exits(0);
        folder.risks()
    };
    assert_eq!(risks_of(json!([patch("workflow_twin", "/steps/1", reset_step())])), "");
    assert_has(
        &risks_of(json!([patch("workflow_twin", "/startPolicy", json!("policy_known"))])),
        "clients can start it, and through it run the system's `action_reset`",
    );
    assert_has(
        &risks_of(json!([patch("workflow_close", "/steps/1", reset_step())])),
        "ACCESS_WIDENED workflow_close: its starter now reaches the system's `action_reset`",
    );
    assert_has(
        &risks_of(json!([patch(
            "action_begin",
            "/operations/0/workflowId",
            json!("workflow_twin")
        )])),
        "ACCESS_WIDENED action_begin: it starts `workflow_twin`",
    );
    assert_has(
        &risks_of(json!([patch("workflow_close", "/instanceAccessPolicy", json!("policy_known"))])),
        "ACCESS_WIDENED workflow_close: with `instanceAccessPolicy`",
    );
    assert_has(
        &risks_of(json!([patch(
            "workflow_close",
            "/steps/2/output",
            json!({"payer": expr("binding_payer")})
        )])),
        "who inspects an instance now learns of `binding_payer`",
    );
    let input = json!({"op": "addParameter", "actionId": "workflow_twin", "argument": expr("1"),
        "parameter": {"id": "input_n", "valueType": {"$type": "number"}}});
    assert_has(
        &risks_of(json!([input])),
        "CLIENT_BREAKING workflow_twin: the parameter `input_n` is now required",
    );
    let risks = risks_of(
        json!([{"op": "removeNode", "id": "action_begin"}, {"op": "removeNode", "id": "workflow_twin"}]),
    );
    assert_has(&risks, "CLIENT_BREAKING workflow_twin");
    assert_has(&risks, "STORED_STATE_INCOMPATIBLE workflow_twin");
}

#[test]
fn steps_and_inputs_merge_by_id() {
    let (ours, theirs) = (with_workflows(), with_workflows());
    let input = |id| json!({"id": id, "valueType": {"$type": "number"}, "required": false});
    let mut steps = workflow("")["node"]["steps"].take();
    steps.as_array_mut().unwrap().reverse();
    let edits = json!([
        patch("workflow_close", "/steps", steps),
        patch("workflow_close", "/inputs/-", input("input_a"))
    ]);
    ours.run_script(edits, &[]).exits(0);
    let edits = json!([
        patch("workflow_close", "/steps/0/timeout", json!({"seconds": 5})),
        patch("workflow_close", "/inputs/-", input("input_b")),
    ]);
    theirs.run_script(edits, &[]).exits(0);
    ours.write("theirs.json", theirs.read(GRAPH));
    ours.run(&["merge", "old.json", GRAPH, "theirs.json"]).exits(0);
    let merged = &ours.graph()["nodes"]["workflow_close"];
    assert_eq!(
        (&merged["steps"][2]["id"], &merged["steps"][2]["timeout"]["seconds"]),
        (&json!("wait"), &json!(5))
    );
    assert_eq!(merged["inputs"].as_array().unwrap().len(), 3);
}

/// A step passes `expression_first`, which nothing else uses, to `action_set_status`.
fn with_named_argument() -> Folder {
    let folder = with_workflows();
    let named = json!({"id": "expression_first", "kind": "expression", "expression": expr("'o0'")});
    let operations = json!([
        {"op": "addNode", "node": named},
        patch("workflow_close", "/steps/1/arguments/param_order", expr("expression_first()")),
    ]);
    folder.run_script(operations, &[]).exits(0);
    folder.remember();
    folder
}

#[test]
fn an_instance_needs_only_that_its_named_expressions_exist_and_take_its_arguments() {
    let unused = patch("workflow_close", "/steps/1/arguments/param_order", expr("input_order"));
    let parameter = json!([{"id": "param_extra", "valueType": {"$type": "string"}}]);
    let wider = patch("expression_first", "/parameters", parameter);
    for (operations, is_compatible) in [(json!([unused]), true), (json!([unused, wider]), false)] {
        let folder = with_named_argument();
        let mut client = folder.serve();
        let id = client.call("authority/start", json!({}))["authorityId"].take();
        client.call("authority/invoke", json!({"authorityId": id, "actionId": "action_begin"}));
        client.call("transaction/run", json!({"operations": operations}));
        assert_eq!(client.call("authority/migrate", json!({"authorityId": id}))["ok"], true);
        let view =
            client.call("authority/getWorkflow", json!({"authorityId": id, "instanceId": "wf_1"}));
        assert_eq!(view["compatible"], is_compatible);

        let folder = with_named_argument();
        folder.run_script(operations, &[]).exits(0);
        assert_eq!(folder.risks().contains("could not go on"), !is_compatible);
    }
}

#[test]
fn another_type_of_a_step_s_parameter_is_a_risk() {
    let folder = with_workflows();
    let mut graph = folder.graph();
    graph["nodes"]["action_set_status"]["parameters"][0]["valueType"] =
        json!({"kind": "primitive", "primitive": "number"});
    folder.write(GRAPH, graph.to_string());
    assert_has(&folder.risks(), "they pass `param_order`, and its type changes");
}
