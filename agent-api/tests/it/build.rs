//! Short spellings of the parts of a graph.

use serde_json::{Value, json};

pub fn primitive(name: &str) -> Value {
    json!({"kind": "primitive", "primitive": name})
}

pub fn literal(value: impl Into<Value>) -> Value {
    json!({"kind": "literal", "value": value.into()})
}

pub fn read(id: &str) -> Value {
    json!({"kind": "ref", "targetId": id})
}

pub fn field(id: &str, field_id: &str) -> Value {
    json!({"kind": "field", "source": read(id), "fieldId": field_id})
}

pub fn binary(left: Value, operator: &str, right: Value) -> Value {
    json!({"kind": "binary", "operator": operator, "left": left, "right": right})
}

pub fn call(function: &str, arguments: &[Value]) -> Value {
    json!({"kind": "call", "function": function, "arguments": arguments})
}

pub fn named(id: &str) -> Value {
    json!({"kind": "expression-ref", "expressionId": id})
}

pub fn set(id: &str, value: Value) -> Value {
    json!({"kind": "set", "target": {"kind": "state", "stateId": id}, "value": value})
}
