//! Short ways to write graphs in tests.

use axiom_syntax::graph::Graph;
use serde_json::{Map, Value, json};

pub(crate) fn graph(nodes: impl IntoIterator<Item = Value>, edges: Value) -> Graph {
    let nodes: Map<_, _> =
        nodes.into_iter().map(|node| (node["id"].as_str().unwrap().to_owned(), node)).collect();
    Graph::parse(&json!({"nodes": nodes, "edges": edges}).to_string()).unwrap()
}

pub(crate) fn named(id: &str) -> Value {
    json!({"kind": "ref", "targetId": id})
}

pub(crate) fn field(source: Value, id: &str) -> Value {
    json!({"kind": "field", "source": source, "fieldId": id})
}

/// A use of a named expression, whose one parameter is `it`.
pub(crate) fn using(id: &str, argument: Value) -> Value {
    json!({"kind": "expression-ref", "expressionId": id, "arguments": {"it": argument}})
}

pub(crate) fn definition(id: &str, body: Value) -> Value {
    json!({"id": id, "kind": "expression", "parameters": [{"id": "it"}], "expression": body})
}

pub(crate) fn either(one: Value, other: Value) -> Value {
    json!({"kind": "call", "function": "coalesce", "arguments": [one, other]})
}

pub(crate) fn list_of(entity: &str) -> Value {
    json!({"kind": "collection", "itemType": {"kind": "entity", "entityId": entity}})
}

pub(crate) fn state(id: &str, entity: &str) -> Value {
    json!({"id": id, "kind": "state", "valueType": list_of(entity)})
}

pub(crate) fn text(id: &str, value: Value) -> Value {
    json!({"id": id, "kind": "text", "value": value})
}

pub(crate) fn repeat(id: &str, source: Value, template: &str) -> Value {
    json!({"id": id, "kind": "repeat", "source": source, "templateId": template})
}

pub(crate) fn action(id: &str, operations: impl IntoIterator<Item = Value>) -> Value {
    json!({"id": id, "kind": "action", "operations": Vec::from_iter(operations)})
}

pub(crate) fn invoke(id: &str) -> Value {
    json!({"kind": "invoke", "actionId": id})
}

pub(crate) fn set(target: &str, value: Value) -> Value {
    json!({"kind": "set", "target": location(target), "value": value})
}

pub(crate) fn constraint(id: &str, entity: Option<&str>, expression: Value) -> Value {
    json!({"id": id, "kind": "constraint", "entityId": entity, "expression": expression})
}

/// `orders.[number].status`: a state, then fields and identity selectors.
pub(crate) fn location(path: &str) -> Value {
    let mut steps = path.split('.');
    let root = json!({"kind": "state", "stateId": steps.next()});
    steps.fold(root, |parent, step| match step.strip_prefix('[') {
        Some(key) => {
            let selector = json!({"kind": "identity", "fieldId": key.trim_end_matches(']'), "value": named("key")});
            json!({"kind": "collection-item", "collection": parent, "selector": selector})
        }
        None => json!({"kind": "field", "target": parent, "fieldId": step}),
    })
}

/// The state `orders`, of `order {number, status, lines}`, whose lines are `line {sku, qty}`; then
/// `more`.
pub(crate) fn shop(more: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let plain = |id| json!({"id": id, "valueType": {"kind": "primitive", "primitive": "string"}});
    let lines = json!({"id": "lines", "valueType": list_of("line")});
    let base = [
        json!({"id": "line", "kind": "entity", "fields": [plain("sku"), plain("qty")]}),
        json!({"id": "order", "kind": "entity", "name": "Order", "fields": [plain("number"), plain("status"), lines]}),
        state("orders", "order"),
    ];
    base.into_iter().chain(more).collect()
}
