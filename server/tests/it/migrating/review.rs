//! Migrations in a diff and in a merge.

use serde_json::json;

use super::{expr, rename, shop};
use crate::support::{GRAPH, assert_has};

#[test]
fn what_the_migrations_cover_is_no_risk_to_stored_data() {
    let folder = shop();
    folder.remember();
    folder.migrate(json!([
        rename("field_note", "field_remark"),
        rename("state_orders", "state_sales")
    ]));
    folder.migrate(json!([
        {"op": "changeField", "fieldId": "field_remark", "required": true, "populate": expr("''")},
        {"op": "renameEnumValue", "fieldId": "field_status", "from": "open", "to": "new"},
        rename("entity_order", "entity_sale"), rename("storage_receipts", "storage_papers"),
    ]));
    assert!(!folder.risks().contains("STORED_STATE_INCOMPATIBLE"), "{}", folder.risks());

    // A step about the same field does not cover this.
    let mut graph = folder.graph();
    graph["nodes"]["entity_sale"]["fields"][3]["valueType"]["primitive"] = "date".into();
    folder.write(GRAPH, graph.to_string());
    assert_has(&folder.risks(), "the field `field_remark` changes from `string` to `date`");
}

#[test]
fn a_declared_rename_is_known_whatever_else_differs() {
    let folder = shop();
    let visibility = |value| json!({"op": "patchNode", "id": "state_visits", "pointer": "/serverOnly", "value": value});
    folder.run_script(json!([visibility(true)]), &[]).exits(0);
    folder.remember();
    folder.migrate(json!([visibility(false), rename("state_visits", "state_hits")]));
    assert_eq!(
        folder.risks(),
        "ACCESS_WIDENED state_hits: it is no longer `serverOnly`, so clients can read it\n"
    );
}

#[test]
fn losing_data_and_editing_the_past_are_risks() {
    let folder = shop();
    folder.remember();
    folder.migrate(json!([{"op": "removeNode", "id": "state_visits"}]));
    let id = "migration_2_remove_state_visits";
    assert_has(&folder.risks(), &format!("DATA_LOSS {id}: its step `v2_remove_state_visits`"));

    folder.remember();
    folder
        .run_script(
            json!([{"op": "patchNode", "id": id, "pointer": "/operations", "value": []}]),
            &[],
        )
        .exits(0);
    assert_has(
        &folder.risks(),
        &format!("MIGRATION_CHANGED {id}: a store may have run it already"),
    );
}

#[test]
fn two_migrations_from_one_version_are_a_conflict_with_advice() {
    let (ours, theirs) = (shop(), shop());
    ours.remember();
    ours.migrate(json!([rename("state_visits", "state_hits")]));
    theirs.migrate(json!([rename("field_note", "field_remark")]));
    ours.write("theirs.json", theirs.read(GRAPH));
    let merged = ours.run(&["merge", "old.json", GRAPH, "theirs.json"]).exits(1);
    assert_has(&merged.stderr, "both sides add a migration from schema 1");
}
