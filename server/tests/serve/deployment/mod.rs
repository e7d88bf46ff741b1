//! The plan, the deployment file, and a server that starts from one.

mod command;
mod refusals;
mod settings;

use serde_json::{Value, json};

use crate::support::{Folder, GRAPH, parse};

fn edit_graph(folder: &Folder, edit: impl FnOnce(&mut Value)) {
    let mut graph = parse(&folder.read(GRAPH));
    edit(&mut graph["nodes"]);
    folder.write(GRAPH, graph.to_string());
}

/// Gives the device feed's pager a second operation.
fn add_operation(folder: &Folder) {
    edit_graph(folder, |nodes| {
        nodes["operation_ring"] = json!({
            "id": "operation_ring", "kind": "integration-operation", "integrationId": "integration_pager",
            "mode": "effect", "parameters": [], "resultType": {"kind": "primitive", "primitive": "string"},
        });
    });
}
