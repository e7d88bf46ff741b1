//! Diffs and merges.

mod changes;
pub mod conflicts;
mod merges;
mod properties;
mod risks;

use axiom_agent_api::{Diff, Graph, Merge};
use serde_json::{Value, json};

use axiom_fixture::build::*;

fn entity(id: &str) -> Value {
    json!({"kind": "entity", "entityId": id})
}

fn optional(inner: Value) -> Value {
    json!({"kind": "optional", "valueType": inner})
}

fn document() -> Value {
    let (text, number) = (primitive("string"), primitive("number"));
    let nodes = json!([
        {"id": "user", "kind": "entity", "fields": [{"id": "role", "valueType": text}]},
        {"id": "line", "kind": "entity", "fields": [{"id": "amount", "valueType": number}]},
        {"id": "order", "kind": "entity", "identityFieldId": "number", "fields": [
            {"id": "number", "valueType": text, "required": true},
            {"id": "status", "valueType": {"kind": "enum", "values": ["open", "paid"]}},
            {"id": "first_line", "valueType": optional(entity("line"))},
        ]},
        {"id": "orders", "kind": "state", "authority": "server",
            "valueType": {"kind": "collection", "itemType": entity("order")},
            "initialValue": [{"number": "a", "status": "open"}, {"number": "b", "status": "open"}]},
        {"id": "secret", "kind": "state", "authority": "server", "serverOnly": true, "valueType": number},
        {"id": "zoom", "kind": "state", "valueType": number, "persistence": {"kind": "local-storage"}},
        {"id": "is_admin", "kind": "expression", "expression": binary(field("axiom_principal", "role"), "eq", literal("admin"))},
        {"id": "may_edit", "kind": "expression", "expression": named("is_admin")},
        {"id": "reset", "kind": "action", "authorization": named("may_edit"),
            "parameters": [{"id": "to", "valueType": number}],
            "guards": [
                {"condition": binary(read("to"), "gt", literal(0)), "failureMode": {"code": "small"}},
                {"condition": binary(read("to"), "lt", literal(9)), "failureMode": {"code": "large"}},
            ],
            "operations": [set("secret", read("to"))]},
        {"id": "tick", "kind": "action", "invocation": {"allowedSources": ["system"]}, "operations": [set("secret", literal(1))]},
        {"id": "wipe", "kind": "action", "operations": [{"kind": "invoke", "actionId": "reset"}]},
        {"id": "magnify", "kind": "action", "operations": [set("zoom", literal(2))]},
        {"id": "early", "kind": "trigger", "actionId": "tick", "when": {"kind": "delay", "afterMs": 1}},
        {"id": "late", "kind": "trigger", "actionId": "tick", "when": {"kind": "delay", "afterMs": 1}},
        {"id": "positive", "kind": "constraint", "expression": binary(read("secret"), "gte", literal(0))},
        {"id": "final", "kind": "transition-constraint", "entityId": "order", "previousScopeId": "was",
            "proposedScopeId": "is", "expression": literal(true)},
        {"id": "shop", "kind": "integration"},
        {"id": "ordered", "kind": "event", "payloadType": entity("order")},
        {"id": "feed", "kind": "subscription", "integrationId": "shop", "eventId": "ordered", "delivery": {"deduplicateBy": "number"}},
        {"id": "files", "kind": "storage", "blobEntityId": "line", "readAuthorization": named("is_admin")},
        {"id": "title", "kind": "text", "value": "Orders"},
        {"id": "note", "kind": "text", "value": "None yet"},
        {"id": "home", "kind": "view", "children": ["title", "note"]},
        {"id": "root", "kind": "route", "path": "/", "viewId": "home"},
    ]);
    let nodes: Value = nodes
        .as_array()
        .unwrap()
        .iter()
        .map(|node| (node["id"].as_str().unwrap(), node.clone()))
        .collect();
    json!({"id": "shop", "name": "Shop", "version": "1", "principalEntityId": "user", "nodes": nodes, "edges": {}})
}

/// The document after edits `{PATH: VALUE}`. A path starts inside `nodes` unless it starts with a
/// slash. Null removes, and the step `+N` inserts into a list.
fn edited(edits: Value) -> Value {
    let mut document = document();
    for (path, value) in edits.as_object().unwrap() {
        let path = if path.starts_with('/') { path.clone() } else { format!("/nodes/{path}") };
        let (parent, key) = path.rsplit_once('/').unwrap();
        match (document.pointer_mut(parent).unwrap(), value.clone()) {
            (Value::Array(items), Value::Null) => _ = items.remove(key.parse().unwrap()),
            (Value::Array(items), value) if key.starts_with('+') => {
                items.insert(key.parse().unwrap(), value)
            }
            (Value::Array(items), value) => items[key.parse::<usize>().unwrap()] = value,
            (object, Value::Null) => _ = object.as_object_mut().unwrap().shift_remove(key).unwrap(),
            (object, value) => object[key] = value,
        }
    }
    document
}

fn graph(document: &Value) -> Graph {
    Graph::parse(&format!("{document:#}")).unwrap()
}

fn diff(edits: Value) -> Diff {
    Diff::between(&graph(&document()), &graph(&edited(edits)))
}

fn merge(ours: Value, theirs: Value) -> Merge {
    Merge::of(&graph(&document()), &graph(&edited(ours)), &graph(&edited(theirs)), None).unwrap()
}

fn moved_first(mut document: Value, id: &str) -> Value {
    let nodes = document["nodes"].as_object_mut().unwrap();
    let node = nodes.shift_remove(id).unwrap();
    nodes.shift_insert(0, id.to_owned(), node);
    document
}
