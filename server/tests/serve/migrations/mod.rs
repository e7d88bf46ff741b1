//! `axiom data migrate`, and servers on a store that needs it.

mod commands;
mod files;
mod kills;

use serde_json::{Value, json};

use crate::folder::Ran;
use crate::support::*;

/// `state_items` holds items with a count, and `action_add` adds one whose count is 0.
fn stock() -> Folder {
    let folder = Folder::with(r#"{"id": "stock", "name": "Stock", "version": "1", "nodes": {}}"#);
    let field = |id, name| json!({"id": id, "valueType": {"$type": name}, "required": true});
    let nodes = [
        json!({"id": "entity_item", "kind": "entity", "identityFieldId": "field_id",
            "fields": [field("field_id", "string"), field("field_count", "number")]}),
        json!({"id": "state_items", "kind": "state", "authority": "server", "valueType": {"$type": "entity_item[]"}}),
        json!({"id": "action_add", "kind": "action", "parameters": [field("param_id", "string")],
            "operations": [{"kind": "insert", "target": {"$loc": "state_items"},
                "value": {"$expr": "{field_id: param_id, field_count: 0}"}}]}),
    ];
    let operations = nodes.map(|node| json!({"op": "addNode", "node": node}));
    folder.pipe(&["apply", GRAPH, "-"], json!({"operations": operations}).to_string()).exits(0);
    folder
}

/// One transaction, which writes its own migration.
#[track_caller]
fn change(folder: &Folder, operations: Value) {
    let script = json!({"migrate": true, "operations": operations});
    folder.pipe(&["apply", GRAPH, "-"], script.to_string()).exits(0);
}

fn rename(from: &str, to: &str) -> Value {
    json!({"op": "renameId", "from": from, "to": to})
}

/// A step that sets each count to what `expression` makes of `COUNT`.
fn recount(expression: &str) -> Value {
    let value = json!({"$expr": expression.replace("COUNT", "axiom_migration_old.field_count")});
    let step = json!({"kind": "populate-field", "entityId": "entity_item", "fieldId": "field_count", "value": value});
    json!({"op": "addMigrationStep", "operation": step})
}

/// The item `n` has the count `n + raised`.
fn items(count: usize, raised: usize) -> Value {
    (0..count).map(|n| json!({"field_id": format!("i{n}"), "field_count": n + raised})).collect()
}

fn export_of(items: Value) -> String {
    json!({"format": "axiom.data.v2", "states": {"state_items": items}}).to_string()
}

/// `axiom data WORDS`, on the store of [`Server::command`].
fn data(folder: &Folder, words: &str) -> Ran {
    let words = words.replace("GRAPH", GRAPH);
    folder
        .run(&[&["data"], &words.split(' ').collect::<Vec<_>>()[..], &["--data", "data"]].concat())
}

fn stock_with(count: usize) -> Folder {
    let folder = stock();
    folder.write("export.json", export_of(items(count, 0)));
    data(&folder, "import GRAPH export.json").exits(0);
    folder
}
