//! Reverting a commit whose migration a store may have run.

use serde_json::{Value, json};

use super::{SCENARIO, kinds, rename, shop};
use crate::support::{GRAPH, assert_has};

fn respell() -> Value {
    json!({"op": "renameEnumValue", "fieldId": "field_status", "from": "open", "to": "new"})
}

#[test]
fn a_migration_stays_and_another_leads_back() {
    let folder = shop();
    let (before, nodes) = (folder.read(SCENARIO), folder.graph()["nodes"].take());
    let change = folder.migrate(json!([rename("field_note", "field_remark"), respell()]))["change"]
        ["id"]
        .take();
    let answer = folder.serve().call("graph/revert", json!({"changeId": change}));
    assert_eq!(kinds(&answer), ["rename-enum-value", "rename-field"]);
    assert_eq!(answer["migration"]["operations"][1]["to"], "field_note");
    let mut graph = folder.graph();
    graph["nodes"].as_object_mut().unwrap().retain(|_, node| node["kind"] != "migration");
    assert_eq!((&graph["schemaVersion"], &graph["nodes"]), (&json!(3), &nodes));
    assert_eq!(folder.read(SCENARIO), before);
}

#[test]
fn a_migration_that_loses_data_is_reverted_only_as_told() {
    let folder = shop();
    let before = [GRAPH, SCENARIO].map(|name| folder.read(name));
    let removal = json!([{"op": "removeField", "fieldId": "field_note", "cascade": true}]);
    let change = folder.migrate(removal)["change"]["id"].take();
    let mut client = folder.serve();
    let error = client.refused("MIGRATION_REFUSED", "graph/revert", json!({"changeId": change}));
    assert_has(error["message"].as_str().unwrap(), "`v2_remove_field_note`");
    client.call("graph/revert", json!({"changeId": change, "migrate": false}));
    assert_eq!([GRAPH, SCENARIO].map(|name| folder.read(name)), before);
}

#[test]
fn a_scenario_that_was_edited_since_is_renamed_back() {
    let folder = shop();
    let before = folder.read(SCENARIO);
    let change = folder.migrate(json!([rename("state_last", "state_latest"), respell()]))["change"]
        ["id"]
        .take();
    folder.write(SCENARIO, folder.read(SCENARIO).replace("Alan", "Alonzo"));
    folder.serve().call("graph/revert", json!({"changeId": change}));
    assert_eq!(folder.read(SCENARIO), before.replace("Alan", "Alonzo"));
}
