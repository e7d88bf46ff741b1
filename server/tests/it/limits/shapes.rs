//! Graphs in which each node uses the one before it: once for a chain, twice for one that doubles.

use serde_json::{Map, Value, json};

pub const LONG: usize = 10_000;
/// Two to this power is beyond any machine.
pub const DOUBLINGS: usize = 64;

pub fn number() -> Value {
    json!({"kind": "primitive", "primitive": "number"})
}

pub fn literal(value: impl Into<Value>) -> Value {
    json!({"kind": "literal", "value": value.into()})
}

pub fn read(id: &str) -> Value {
    json!({"kind": "ref", "targetId": id})
}

/// Evaluates the first, but a check must look at all.
pub fn first_of(values: Vec<Value>) -> Value {
    let other = values.get(1).cloned().unwrap_or(literal(0));
    json!({"kind": "conditional", "condition": literal(true), "whenTrue": values[0], "whenFalse": other})
}

pub fn set_base(value: Value) -> Value {
    json!({"kind": "set", "target": {"kind": "state", "stateId": "base"}, "value": value})
}

pub fn use_of(id: &str, argument: Value) -> Value {
    json!({"kind": "expression-ref", "expressionId": id, "arguments": {format!("{id}_x"): argument}})
}

pub fn derived(value_type: Value, derivation: Value) -> Value {
    json!({"kind": "state", "authority": "server", "valueType": value_type, "derivation": derivation})
}

pub fn button() -> Value {
    json!({"kind": "button", "label": "Go", "actionId": "start"})
}

pub struct Shape(Map<String, Value>);

impl Shape {
    /// Has the server state `base`, and the action `start`, which sets it to 2.
    pub fn new() -> Self {
        Self(Map::new())
            .with("base", json!({"kind": "state", "authority": "server", "valueType": number(), "initialValue": 1}))
            .starting([set_base(literal(2))])
    }

    pub fn with(mut self, id: &str, mut node: Value) -> Self {
        node["id"] = id.into();
        self.0.insert(id.into(), node);
        self
    }

    pub fn starting(self, operations: impl Into<Value>) -> Self {
        self.with("start", json!({"kind": "action", "operations": operations.into()}))
    }

    pub fn showing(self, child: &str) -> Self {
        self.with("view", json!({"kind": "view", "children": [child]}))
            .with("route", json!({"kind": "route", "path": "/", "viewId": "view"}))
    }

    /// `NAME1` to `NAME_top`, each made from its own id and that of the one before. `NAME1` follows
    /// `first`.
    pub fn chain(
        mut self,
        name: &str,
        first: &str,
        length: usize,
        link: impl Fn(&str, &str) -> Value,
    ) -> Self {
        let mut previous = first.to_owned();
        for index in 1..=length {
            let id = if index == length { format!("{name}_top") } else { format!("{name}{index}") };
            self = self.with(&id, link(&id, &previous));
            previous = id;
        }
        self
    }

    /// Named expressions from `named0`, which gives its parameter back, to `named_top`.
    pub fn definitions(self, length: usize, body: impl Fn(&str, Value) -> Value) -> Self {
        let named = |id: &str, body: Value| json!({"kind": "expression", "parameters": [{"id": format!("{id}_x")}], "expression": body});
        self.with("named0", named("named0", read("named0_x"))).chain(
            "named",
            "named0",
            length,
            |id, previous| named(id, body(previous, read(&format!("{id}_x")))),
        )
    }

    /// Derivations, named expressions, invocations and containers. `start` sets `base`, and so
    /// `derived_top`, to 2.
    pub fn of_each_kind(length: usize, uses: usize) -> Self {
        let invoke = |id: &str| json!({"kind": "invoke", "actionId": id});
        // Were it to invoke twice, it would have that much to do.
        let entry = if uses == 1 { "action_top" } else { "action2" };
        Self::new()
            .chain("derived", "base", length, |_, previous| derived(number(), first_of(vec![read(previous); uses])))
            .definitions(length, |previous, x| first_of(vec![use_of(previous, x); uses]))
            .with("action0", json!({"kind": "action", "operations": [set_base(use_of("named_top", literal(2)))]}))
            .chain("action", "action0", length, |_, it| json!({"kind": "action", "operations": vec![invoke(it); uses]}))
            .starting([invoke(entry)])
            .with("button", button())
            .chain("box", "button", length, |_, it| json!({"kind": "container", "children": vec![it; uses]}))
            .showing("box_top")
    }

    pub fn text(self) -> String {
        json!({"id": "app", "name": "App", "version": "1", "nodes": self.0, "edges": {}})
            .to_string()
    }
}
