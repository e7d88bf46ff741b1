//! Opening, committing and querying, on a graph made of renamed copies of the cold-chain example.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::client::{Client, median};

/// The principal and the entities with reserved field ids exist once, so every copy leans on them.
const SHARED: [&str; 3] = ["entity_user", "entity_photo", "entity_alert_outcome"];

fn declared_ids<'a>(value: &'a Value, ids: &mut HashSet<&'a str>) {
    ids.extend(value.get("id").and_then(Value::as_str));
    let parts = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values));
    parts.for_each(|part| declared_ids(part, ids));
}

fn renamed(value: &Value, ids: &HashSet<&str>, copy: usize) -> Value {
    let name = |text: &str| if ids.contains(text) { format!("{text}_{copy}") } else { text.to_owned() };
    match value {
        Value::String(path) if path.starts_with('/') => format!("/copy{copy}{path}").into(),
        Value::String(text) => name(text).into(),
        Value::Array(items) => items.iter().map(|item| renamed(item, ids, copy)).collect(),
        Value::Object(members) => members.iter().map(|(key, member)| (name(key), renamed(member, ids, copy))).collect(),
        other => other.clone(),
    }
}

pub fn scaled(node_count: usize) -> Value {
    let mut graph: Value = serde_json::from_str(include_str!("../../../fixtures/cold-chain.axiom.json")).unwrap();
    let all = std::mem::take(graph["nodes"].as_object_mut().unwrap());
    let (mut nodes, own): (Map<_, _>, Map<_, _>) = all.into_iter().partition(|(id, _)| SHARED.contains(&id.as_str()));
    let mut ids = HashSet::new();
    own.values().for_each(|node| declared_ids(node, &mut ids));
    for copy in 0..node_count.div_ceil(own.len()) {
        nodes.extend(own.iter().map(|(id, node)| (format!("{id}_{copy}"), renamed(node, &ids, copy))));
    }
    graph["nodes"] = nodes.into();
    graph
}

fn commit(client: &mut Client, action: &Value, serial: usize) -> f64 {
    let mut action = action.clone();
    let guard = json!({"condition": {"kind": "literal", "value": true}, "failureMode": {"code": format!("c{serial}")}});
    action["guards"].as_array_mut().unwrap().push(guard);
    let operations = json!([{"op": "updateNode", "node": action}]);
    let (outcome, elapsed) = client.call("transaction/run", json!({"operations": operations, "report": "delta"}));
    assert_eq!(outcome["committed"], true);
    elapsed
}

pub fn run(sizes: &[usize]) {
    println!(
        "| Nodes | File, MiB | Open and validate, ms | Commit, ms | Impact query, ms | Peak, MiB | Commit and save, ms |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|");
    for &size in sizes {
        let graph = scaled(size);
        let (folder, text) = (tempfile::tempdir().unwrap(), serde_json::to_string_pretty(&graph).unwrap());
        let path = folder.path().join("scaled.axiom.json");
        std::fs::write(&path, &text).unwrap();
        let nodes = || graph["nodes"].as_object().unwrap().values();
        let guarded = || nodes().filter(|node| node.get("guards").is_some()).cycle().enumerate();

        let mut client = Client::start();
        let (_, opening) = client.call("graph/open", json!({"path": path, "autosave": false}));
        let (report, validating) = client.call("graph/validate", json!({"report": "delta"}));
        assert_eq!(report["valid"], true);
        let committing = median(guarded().take(500).map(|(serial, action)| commit(&mut client, action, serial)));
        let impact = median(nodes().filter(|node| node["kind"] == "state").take(90).map(|state| {
            let location = json!({"kind": "state", "stateId": state["id"]});
            client.call("query/getMutationImpact", json!({"location": location, "detail": "id"})).1
        }));
        let peak = client.peak_mib();

        client.call("graph/open", json!({"path": path}));
        let saving = median(guarded().take(11).map(|(serial, action)| commit(&mut client, action, serial)));
        let (count, mib, open) = (nodes().count(), text.len() as f64 / f64::from(1 << 20), opening + validating);
        println!("| {count} | {mib:.1} | {open:.0} | {committing:.3} | {impact:.3} | {peak:.0} | {saving:.1} |");
    }
}
