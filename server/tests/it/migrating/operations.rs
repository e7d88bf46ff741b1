//! What each operation implies, and what a commit refuses.

use serde_json::{Value, json};

use super::{SCENARIO, expr, kinds, rename, shop};
use crate::support::{GRAPH, assert_has};

fn text_field(id: &str) -> Value {
    json!({"op": "addField", "entityId": "entity_order",
        "field": {"id": id, "valueType": {"$type": "string"}, "required": true}})
}

#[test]
fn a_renamed_field_gets_its_step_and_changes_only_those_bytes_of_a_scenario() {
    let folder = shop();
    let before = folder.read(SCENARIO);
    let answer = folder.migrate(json!([rename("field_customer", "field_buyer")]));
    let step = json!({"id": "v2_rename_field_customer", "kind": "rename-field",
        "entityId": "entity_order", "from": "field_customer", "to": "field_buyer"});
    assert_eq!(
        answer["migration"],
        json!({"id": "migration_2_rename_field_customer", "fromSchema": 1, "toSchema": 2,
            "operations": [step], "needsApproval": []})
    );
    assert_eq!(answer["files"], json!([{"path": SCENARIO, "changed": true}]));
    assert_eq!(folder.read(SCENARIO), before.replace("field_customer", "field_buyer"));
    assert_has(&folder.read(GRAPH), "\"version\": \"1\",\n  \"schemaVersion\": 2,\n");

    // A later rename leaves the first migration as it is.
    folder.migrate(json!([
        rename("field_buyer", "field_client"),
        rename("entity_order", "entity_sale")
    ]));
    let graph = folder.graph();
    assert_eq!(graph["schemaVersion"], 3);
    assert_eq!(graph["nodes"]["migration_2_rename_field_customer"]["operations"], json!([step]));
}

#[test]
fn a_field_that_becomes_required_keeps_its_values_and_its_actions() {
    let folder = shop();
    let change = json!({"op": "changeField", "fieldId": "field_note", "required": true});
    assert_has(&folder.refusal(json!([change]), &["--migrate"]), "Give `changeField` a `populate`");

    let mut change = change;
    change["populate"] = expr("concat('for ', axiom_migration_old.field_customer)");
    let answer = folder.migrate(json!([change]));
    assert_eq!(kinds(&answer), ["change-field", "populate-field"]);
    assert_eq!(answer["migration"]["needsApproval"], json!([]));
    assert_has(&folder.read(SCENARIO), r#""field_note": "open""#);
    assert_has(&folder.read(SCENARIO), r#""field_note": "for Alan Turing""#);
    assert_eq!(
        folder.graph()["nodes"]["state_orders"]["initialValue"][0]["field_note"],
        "for Grace Hopper"
    );
    let built = folder.compact("action_add", "/operations/0/value");
    assert_has(&built, r#"coalesce(param_note, concat("for ", param_customer))"#);
}

#[test]
fn an_action_that_clears_a_field_needs_a_decision_once_it_is_required() {
    let clear = json!({"op": "addAction", "action": {"id": "action_clear", "operations": [{"kind": "set",
        "target": {"$loc": "state_orders[field_id = 'o0'].field_note"}, "value": expr("null")}]}});
    let change = json!({"op": "changeField", "fieldId": "field_note", "required": true, "populate": expr("''")});
    assert_has(
        &shop().refusal(json!([clear, change]), &["--migrate"]),
        "`action_clear` at /operations/0",
    );
}

#[test]
fn an_enum_value_is_renamed_wherever_it_flows_and_nowhere_else() {
    let folder = shop();
    let respell = |from, to| json!({"op": "renameEnumValue", "fieldId": "field_status", "from": from, "to": to});
    let answer = folder.migrate(json!([respell("open", "new"), respell("paid", "settled")]));
    let mut holders = answer["results"][0]["holderIds"].as_array().unwrap().clone();
    holders.sort_by_key(Value::to_string);
    assert_eq!(holders, ["field_status", "param_status", "state_last"]);
    assert_eq!(
        folder.compact("state_due", "/derivation"),
        r#"count(filter(state_orders, o => oneOf(o.field_status, "new", "settled") && state_door == "open"))"#
    );
    assert_eq!(folder.compact("trigger_paid", "/arguments/param_status"), "\"settled\"");
    assert_eq!(folder.compact("state_door", "/valueType"), r#"enum("open", "paid", "closed")"#);
    assert_has(&folder.read(SCENARIO), r#""field_status": "new", "field_note": "open""#);
    assert_has(&folder.read(SCENARIO), r#""state_last": "new", "state_door": "open""#);

    assert_has(&folder.refusal(json!([respell("nwe", "x")]), &[]), "did you mean `new`?");
    assert_has(
        &folder.refusal(json!([respell("new", "closed")]), &[]),
        "has the value `closed` already",
    );
}

#[test]
fn an_enum_value_reaches_options_queries_workflows_and_policies() {
    let folder = shop();
    let status = json!({"$type": "enum('open', 'paid', 'closed')"});
    let options = |id| {
        json!({"op": "addState", "state": {"id": id, "valueType": {"$type": "entity_option[]"},
            "initialValue": [{"field_value": "open", "field_label": "open"}]}})
    };
    let node = |node: Value| json!({"op": "addNode", "node": node});
    let additions = json!([
        {"op": "addEntity", "entity": {"id": "entity_option", "fields": [
            {"id": "field_value", "valueType": {"$type": "string"}}, {"id": "field_label", "valueType": {"$type": "string"}}]}},
        options("state_statuses"), options("state_hours"),
        {"op": "addState", "state": {"id": "state_choice", "valueType": {"$type": "string"}, "initialValue": "open"}},
        {"op": "addInput", "input": {"id": "input_status", "label": "Status", "binding": {"location": {"$loc": "state_choice"}},
            "options": {"source": expr("state_statuses"), "valueFieldId": "field_value"}}},
        {"op": "addButton", "button": {"id": "button_set", "label": "open", "actionId": "action_set_status",
            "arguments": {"param_order": expr("'open'"), "param_status": expr("state_choice")}}},
        node(json!({"id": "event_moved", "kind": "event", "payloadType": status})),
        node(json!({"id": "workflow_follow", "kind": "workflow", "entry": "wait",
            "inputs": [{"id": "input_wanted", "valueType": status}],
            "bindings": [{"id": "binding_seen", "valueType": status, "producedBy": "wait"}],
            "steps": [
                {"id": "wait", "type": "wait-event", "event": "event_moved", "next": "set",
                    "where": expr("EVENT == input_wanted || EVENT == 'open'"), "bind": {"binding_seen": expr("EVENT")}},
                {"id": "set", "type": "action", "action": "action_set_status", "next": "done",
                    "arguments": {"param_order": expr("'o0'"), "param_status": expr("binding_seen")}},
                {"id": "done", "type": "complete"}]})),
        {"op": "setPolicy", "key": "streamPolicy", "value": {"path": "/feed", "transport": "sse",
            "stateIds": ["state_door"], "authorization": expr("state_last == 'open'")}},
    ]);
    folder.run_script(additions, &[]).exits(0);
    let respell =
        json!({"op": "renameEnumValue", "fieldId": "field_status", "from": "open", "to": "new"});
    let answer = folder.migrate(json!([respell]));
    for holder in ["event_moved", "input_wanted", "binding_seen", "state_choice"] {
        assert_has(&answer["results"][0]["holderIds"].to_string(), holder);
    }
    let nodes = &folder.graph()["nodes"];
    assert_eq!(
        nodes["state_statuses"]["initialValue"],
        json!([{"field_value": "new", "field_label": "open"}])
    );
    assert_eq!(nodes["state_hours"]["initialValue"][0]["field_value"], "open");
    assert_eq!(nodes["state_choice"]["initialValue"], "new");
    assert_eq!(folder.compact("button_set", "/arguments/param_order"), "\"open\"");
    assert_has(&folder.compact("workflow_follow", "/steps/0/where"), "EVENT == \"new\"");
    assert_has(&folder.read("app.policies.json"), "\"new\"");
}

#[test]
fn a_feature_goes_with_its_files_and_its_expectations() {
    let folder = shop();
    let action = json!({"op": "removeNode", "id": "action_attach", "cascade": true});
    let storage = json!({"op": "removeNode", "id": "storage_receipts", "cascade": true});
    assert_has(&folder.refusal(json!([action, storage]), &["--migrate"]), "hold its references");

    let field = json!({"op": "removeField", "fieldId": "field_receipt", "cascade": true});
    let state = json!({"op": "removeNode", "id": "state_visits"});
    let entity = json!({"op": "removeNode", "id": "entity_file"});
    let answer = folder.migrate(json!([action, storage, field, state, entity]));
    assert_eq!(
        answer["migration"]["needsApproval"],
        json!(["v2_remove_field_receipt", "v2_remove_state_visits", "v2_remove_entity_file"])
    );
    assert!(
        !folder.read(SCENARIO).contains("receipt") && !folder.read(SCENARIO).contains("visits")
    );
}

#[test]
fn a_scenario_that_runs_a_removed_action_is_named() {
    let removal = json!([{"op": "removeNode", "id": "action_add", "cascade": true}]);
    let answer = shop().run_script(removal, &["--migrate"]).exits(0).json();
    let note = "/steps/0 runs `action_add`, which is gone, so it fails";
    assert_eq!(answer["files"], json!([{"path": SCENARIO, "changed": false, "notes": [note]}]));
}

#[test]
fn a_field_that_is_read_is_not_removed_by_a_cascade() {
    let removal = json!([{"op": "removeField", "fieldId": "field_status", "cascade": true}]);
    assert_has(&shop().refusal(removal, &["--migrate"]), "`state_due` at /derivation");
}

const SPLIT: &str = "{field_first: substringBefore(axiom_migration_old.field_customer, ' '), \
                     field_last: substringAfter(axiom_migration_old.field_customer, ' ')}";

#[test]
fn a_field_is_split_by_one_written_step() {
    let folder = shop();
    let step = json!({"op": "addMigrationStep", "operation": {"kind": "transform-record",
        "entityId": "entity_order", "produce": expr(SPLIT),
        "addsFields": ["field_first", "field_last"], "removesFields": ["field_customer"]}});
    let removal = json!({"op": "removeField", "fieldId": "field_customer", "cascade": true});
    let [first, last] = ["field_first", "field_last"].map(text_field);
    let too_late = json!([first, last, removal, step]);
    assert_has(&folder.refusal(too_late, &["--migrate"]), "reads `field_customer`");
    let operations = json!([first, last, step, removal]);
    assert_has(&folder.refusal(operations.clone(), &[]), "MIGRATION_REQUIRED");

    let answer = folder.migrate(operations);
    assert_eq!(kinds(&answer), ["transform-record"]);
    assert_eq!(folder.graph()["nodes"]["state_orders"]["initialValue"][0]["field_last"], "Hopper");
    assert_has(&folder.read(SCENARIO), "Lovelace");
}

#[test]
fn a_whole_written_migration_gets_the_steps_that_it_lacks() {
    let folder = shop();
    let written = json!({"op": "addNode", "node": {"id": "migration_mine", "kind": "migration",
        "fromSchema": 1, "toSchema": 2, "operations": [
            {"id": "shout", "kind": "transform-field", "entityId": "entity_order", "fieldId": "field_note",
                "fromType": {"$type": "string?"}, "toType": {"$type": "string?"},
                "expression": expr("axiom_migration_old.field_note"), "x-ticket": 7},
            {"id": "forget", "kind": "remove-state", "stateId": "state_visits", "destructive": true}]}});
    let removal = json!({"op": "removeNode", "id": "state_visits"});
    let answer = folder.migrate(json!([rename("state_last", "state_latest"), written, removal]));
    assert_eq!(answer["migration"]["id"], "migration_mine");
    assert_eq!(kinds(&answer), ["rename-id", "transform-field", "remove-state"]);
    assert_eq!(answer["migration"]["operations"][1]["x-ticket"], 7);

    // Its `toType` must follow the field, and that is no edit of what it does.
    folder.remember();
    folder.migrate(json!([{"op": "changeField", "fieldId": "field_note", "required": true, "populate": expr("''")}]));
    assert_eq!(folder.compact("migration_mine", "/operations/1/toType"), "string");
    assert_eq!(folder.risks(), "");
}

#[test]
fn a_new_field_is_populated_in_seeds_constructors_and_scenarios() {
    let folder = shop();
    let mut addition = text_field("field_key");
    assert_has(&folder.refusal(json!([addition]), &["--migrate"]), "Give `addField` a `populate`");
    for (populate, cause) in [
        ("axiom_migration_old.field_custmer", "did you mean `field_customer`?"),
        ("axiom_migration_old.field_note", "`field_note` may be null"),
        ("state_search", "sees only `axiom_migration_old`"),
        ("uuid()", "it calls `uuid`"),
        ("3", "is no value of `field_key`"),
    ] {
        addition["populate"] = expr(populate);
        assert_has(&folder.refusal(json!([addition]), &["--migrate"]), cause);
    }

    // The named expression is written out, so that no later change to it alters the migration.
    let named = json!({"op": "addNode", "node": {"id": "expr_key", "kind": "expression",
        "parameters": [{"id": "param_name"}], "expression": expr("lowercase(param_name)")}});
    addition["populate"] = expr("expr_key(param_name: axiom_migration_old.field_customer)");
    let answer = folder.migrate(json!([named, addition]));
    let populate = &answer["migration"]["operations"][0]["populate"];
    assert_eq!(*populate, expr("lowercase(axiom_migration_old.field_customer)"));
    assert_has(&folder.read(SCENARIO), "alan turing");
}

#[test]
fn a_state_is_retyped_with_its_seed() {
    let folder = shop();
    let patch = json!({"op": "updateNode", "node": {"id": "state_visits", "kind": "state",
        "authority": "server", "valueType": {"$type": "string"}}});
    assert_has(&folder.refusal(json!([patch]), &["--migrate"]), "with `changeState`");
    let answer = folder.migrate(json!([{"op": "changeState", "stateId": "state_visits",
        "valueType": {"$type": "string"}, "populate": expr("toString(axiom_migration_old)")}]));
    assert_eq!(kinds(&answer), ["transform-state"]);
    assert_eq!(folder.graph()["nodes"]["state_visits"]["initialValue"], "3");
    assert_has(&folder.read(SCENARIO), r#""state_visits": "7""#);
}

#[test]
fn overwriting_values_that_no_longer_fit_needs_approval() {
    let change = json!({"op": "changeField", "fieldId": "field_receipt", "valueType": {"$type": "number?"}, "populate": expr("0")});
    let answer = shop().migrate(json!([{"op": "removeNode", "id": "action_attach"}, change]));
    assert_eq!(answer["migration"]["needsApproval"], json!(["v2_populate_field_receipt"]));
}

#[test]
fn what_no_store_holds_needs_no_migration() {
    let folder = shop();
    let answer = folder.migrate(json!([
        rename("state_search", "state_query"), rename("action_add", "action_order"), rename("state_due", "state_owed"),
        {"op": "patchNode", "id": "state_orders", "pointer": "/name", "value": "Orders"},
        {"op": "addField", "entityId": "entity_order", "field": {"id": "field_x", "valueType": {"$type": "string?"}}},
        rename("field_x", "field_y"),
    ]));
    assert_eq!((answer.get("migration"), folder.graph().get("schemaVersion")), (None, None));
}

#[test]
fn a_graph_with_migrations_takes_no_change_that_its_server_would_refuse() {
    let folder = shop();
    folder.migrate(json!([rename("field_note", "field_remark")]));
    let operations = json!([rename("field_customer", "field_buyer")]);
    assert_has(&folder.refusal(operations.clone(), &[]), "MIGRATION_REQUIRED");
    folder.run_script(json!([rename("state_search", "state_query")]), &[]).exits(0);
    let script = json!({"operations": operations, "migrate": false}).to_string();
    folder.pipe(&["apply", GRAPH, "-", "--migrate"], script).exits(0);
    assert_eq!(folder.graph()["schemaVersion"], 2);
}

#[test]
fn a_dry_run_shows_the_migration_and_stages_it() {
    let folder = shop();
    let before = [GRAPH, SCENARIO].map(|name| folder.read(name));
    let mut client = folder.serve();
    let id = client.stage(rename("field_note", "field_remark"));
    let answer = client
        .call("transaction/commit", json!({"transactionId": id, "migrate": true, "dryRun": true}));
    assert_eq!(
        (kinds(&answer), &answer["files"][0]["changed"]),
        (vec!["rename-field"], &json!(true))
    );
    assert_eq!([GRAPH, SCENARIO].map(|name| folder.read(name)), before);
    assert_eq!(client.call("graph/document", json!({"transactionId": id}))["schemaVersion"], 2);

    // Another commit takes version 2 meanwhile, so this one gets the next.
    client.call(
        "transaction/run",
        json!({"operations": [rename("state_visits", "state_hits")], "migrate": true}),
    );
    let answer = client.call("transaction/commit", json!({"transactionId": id}));
    assert_eq!((&answer["committed"], &answer["migration"]["toSchema"]), (&json!(true), &json!(3)));
    folder.run(&["test"]).exits(0);
}

#[test]
fn apply_prints_the_migration_and_the_files() {
    let script = json!({"operations": [{"op": "removeNode", "id": "state_visits"}]}).to_string();
    let printed =
        shop().pipe(&["apply", GRAPH, "-", "--migrate", "--dry-run"], script).exits(0).stdout;
    assert_has(
        &printed,
        "remove-state      v2_remove_state_visits (loses data, and needs approval)\n",
    );
    assert_has(&printed, &format!("Follows: {SCENARIO}\n"));
}

#[test]
fn the_items_of_a_query_that_withholds_fields_get_no_new_one() {
    let folder = shop();
    let shown = ["field_id", "field_customer", "field_status"]
        .map(|id| json!({"id": id, "value": expr(&format!("row.{id}"))}));
    let query = json!({"op": "addNode", "node": {"id": "query_orders", "kind": "query", "rowScopeId": "row",
        "source": "entity_order", "projection": {"entityId": "entity_order", "fields": shown}}});
    folder.run_script(json!([query]), &[]).exits(0);
    let row = json!({"field_id": "o", "field_customer": "Ada", "field_status": "open"});
    let scenario = json!({"graph": "../app.axiom.json", "dataset": {"entity_order": [row]},
        "steps": [{"kind": "query", "queryId": "query_orders", "expect": {"items": [row]}}]});
    folder.write(SCENARIO, scenario.to_string());
    let mut addition = text_field("field_key");
    (addition["populate"], addition["field"]["required"]) = (expr("'k'"), json!(false));
    folder.migrate(json!([addition]));
    assert_eq!(folder.read(SCENARIO).matches("field_key").count(), 1);

    // Without its last query the hidden table is gone, which no operation has asked for.
    let removal = json!([{"op": "removeNode", "id": "query_orders"}]);
    assert_has(&folder.refusal(removal, &[]), "remove-entity");
}

#[test]
fn a_rename_does_not_alter_what_an_earlier_migration_computes() {
    let folder = shop();
    let named = json!({"op": "addNode", "node": {"id": "expr_note", "kind": "expression",
        "parameters": [{"id": "param_row", "valueType": {"$type": "entity_order"}}],
        "expression": expr("param_row.field_note")}});
    let written = json!({"op": "addNode", "node": {"id": "migration_mine", "kind": "migration",
        "fromSchema": 1, "toSchema": 2, "operations": [{"id": "copy", "kind": "populate-field",
            "entityId": "entity_order", "fieldId": "field_note",
            "value": expr("expr_note(param_row: axiom_migration_old)")}]}});
    folder.migrate(json!([named, written]));
    let refusal = folder.refusal(json!([rename("field_note", "field_remark")]), &["--migrate"]);
    assert_has(&refusal, "`migration_mine` at /operations/0/value/expressionId");
    folder.migrate(json!([rename("expr_note", "expr_remark"), rename("param_row", "param_it")]));
}
