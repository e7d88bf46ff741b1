//! Short ways to write a Server IR, and to run it.

use std::sync::Arc;

use axiom_schema::{Diagnostic, Id};
pub(super) use serde_json::{Value as Json, json};
use smol_str::{SmolStr, format_smolstr};

use crate::{
    Applied, Call, Caller, Detail, Draws, KeyOrder, Program, State, StateWrite, Step, Value, step,
};

pub(super) fn lit(value: impl Into<Json>) -> Json {
    json!({"kind": "literal", "value": value.into()})
}

/// `name.field.field`
pub(super) fn get(path: &str) -> Json {
    let mut steps = path.split('.');
    let root = json!({"kind": "ref", "targetId": steps.next()});
    steps.fold(root, field)
}

pub(super) fn field(source: Json, id: &str) -> Json {
    json!({"kind": "field", "source": source, "fieldId": id})
}

pub(super) fn op(left: Json, operator: &str, right: Json) -> Json {
    json!({"kind": "binary", "operator": operator, "left": left, "right": right})
}

pub(super) fn not(operand: Json) -> Json {
    json!({"kind": "unary", "operator": "not", "operand": operand})
}

pub(super) fn call<const N: usize>(function: &str, arguments: [Json; N]) -> Json {
    json!({"kind": "call", "function": function, "arguments": arguments.to_vec()})
}

pub(super) fn each(kind: &str, source: Json, scope: &str, body: Json) -> Json {
    let key = match kind {
        "map" => "projection",
        "sort" | "group" => "by",
        _ => "predicate",
    };
    json!({"kind": kind, "source": source, "scopeId": scope, key: body})
}

pub(super) fn object<const N: usize>(entries: [(&str, Json); N]) -> Json {
    json!({"kind": "object", "entries": entries.map(|(id, value)| json!({"fieldId": id, "value": value})).to_vec()})
}

pub(super) fn use_of(id: &str, argument: Json) -> Json {
    json!({"kind": "expression-ref", "expressionId": id, "arguments": {"x": argument}})
}

pub(super) fn whole(state: &str) -> Json {
    json!({"kind": "state", "stateId": state})
}

pub(super) fn part(target: Json, id: &str) -> Json {
    json!({"kind": "field", "target": target, "fieldId": id})
}

pub(super) fn by_id(collection: Json, value: Json) -> Json {
    let selector = json!({"kind": "identity", "fieldId": "id", "value": value});
    json!({"kind": "collection-item", "collection": collection, "selector": selector})
}

pub(super) fn at(collection: Json, index: Json) -> Json {
    json!({"kind": "collection-item", "collection": collection, "selector": {"kind": "index", "index": index}})
}

pub(super) fn set(target: Json, value: Json) -> Json {
    json!({"kind": "set", "target": target, "value": value})
}

pub(super) fn insert(target: Json, value: Json) -> Json {
    json!({"kind": "insert", "target": target, "value": value})
}

pub(super) fn remove(target: Json) -> Json {
    json!({"kind": "remove", "target": target})
}

pub(super) fn invoke(action: &str) -> Json {
    json!({"kind": "invoke", "actionId": action, "arguments": {"x": get("x")}})
}

pub(super) fn primitive(name: &str) -> Json {
    json!({"kind": "primitive", "primitive": name})
}

pub(super) fn list_of(item: Json) -> Json {
    json!({"kind": "collection", "itemType": item})
}

/// An application with a collection `rows` of `row` records, each with `parts`, and a number
/// `limit`.
pub(super) struct Ir(pub Json);

impl Ir {
    pub(super) fn new() -> Self {
        let list = |id| list_of(json!({"kind": "entity", "entityId": id}));
        let id = json!({"id": "id", "valueType": primitive("string"), "required": true});
        let n = json!({"id": "n", "valueType": primitive("number")});
        Self(json!({
            "contract": "axiom.server.v5",
            "principalEntityId": "user",
            "entities": [
                {"id": "part", "identityFieldId": "id", "fields": [id, n]},
                {"id": "row", "identityFieldId": "id", "fields": [id, n, {"id": "parts", "valueType": list("part")}]},
            ],
            "states": [
                {"id": "rows", "valueType": list("row")},
                {"id": "spare", "valueType": list("row")},
                {"id": "one", "valueType": {"kind": "entity", "entityId": "row"}},
                {"id": "limit", "valueType": primitive("number")},
            ],
            "observableStateIds": ["rows", "one", "limit"],
            "actions": {}, "constraints": [], "transitionConstraints": [], "expressionDefs": {},
        }))
    }

    fn push(mut self, list: &str, item: Json) -> Self {
        self.0[list].as_array_mut().unwrap().push(item);
        self
    }

    /// An action with one parameter, `x`.
    pub(super) fn action(mut self, id: &str, mut keys: Json) -> Self {
        (keys["id"], keys["parameters"]) = (id.into(), json!([{"id": "x"}]));
        self.0["actions"][id] = keys;
        self
    }

    pub(super) fn state(self, id: &str, value_type: Json) -> Self {
        self.push("states", json!({"id": id, "valueType": value_type}))
    }

    pub(super) fn does<const N: usize>(self, id: &str, operations: [Json; N]) -> Self {
        self.action(id, json!({"operations": operations.to_vec()}))
    }

    pub(super) fn derived(self, id: &str, derivation: Json) -> Self {
        let number = json!({"kind": "primitive", "primitive": "number"});
        self.push("states", json!({"id": id, "valueType": number, "derivation": derivation}))
            .push("observableStateIds", id.into())
    }

    /// A named expression with one parameter, `x`.
    pub(super) fn named(mut self, id: &str, expression: Json) -> Self {
        self.0["expressionDefs"][id] =
            json!({"id": id, "parameters": [{"id": "x"}], "expression": expression});
        self
    }

    pub(super) fn constraint(self, entity: Option<&str>, expression: Json) -> Self {
        let id = format!("rule{}", self.0["constraints"].as_array().unwrap().len());
        self.push("constraints", json!({"id": id, "entityId": entity, "expression": expression}))
    }

    pub(super) fn transition(self, entity: &str, expression: Json) -> Self {
        let id = format!("transition{}", self.0["transitionConstraints"].as_array().unwrap().len());
        let rule = json!({"id": id, "entityId": entity, "previousScopeId": "old", "proposedScopeId": "new", "expression": expression});
        self.push("transitionConstraints", rule)
    }

    pub(super) fn program(&self) -> Program {
        Program::admit(&self.0.to_string(), KeyOrder::Written).unwrap()
    }

    pub(super) fn start(&self) -> App {
        App::of(self.program())
    }
}

#[derive(Clone, Default)]
pub(super) struct Counter(pub u32);

impl Draws for Counter {
    fn now(&mut self) -> SmolStr {
        self.uuid()
    }

    fn uuid(&mut self) -> SmolStr {
        self.0 += 1;
        format_smolstr!("{}", self.0)
    }

    fn transaction_id(&mut self) -> SmolStr {
        "tx".into()
    }
}

#[derive(Clone)]
pub(super) struct App {
    pub state: State,
    pub principal: Value,
    pub counter: Counter,
}

impl App {
    pub(super) fn of(program: Program) -> Self {
        Self {
            state: State::new(Arc::new(program)),
            principal: Value::Null,
            counter: Counter::default(),
        }
    }

    pub(super) fn holding(mut self, state: &str, value: Json) -> Self {
        self.state.apply(&StateWrite::whole(Id::new(state), &(&value).into()));
        self
    }

    pub(super) fn run(
        &mut self,
        action: &str,
        x: impl Into<Json>,
    ) -> Result<Applied, Vec<Diagnostic>> {
        match self.step(action, x, Detail::States) {
            Step::Applied(applied) => Ok(applied),
            Step::Refused(diagnostics) | Step::Failed(diagnostics) => Err(diagnostics),
            other => panic!("{other:?}"),
        }
    }

    pub(super) fn step(&mut self, action: &str, x: impl Into<Json>, detail: Detail) -> Step {
        let caller = Caller { principal: self.principal.clone(), detail, ..Caller::default() };
        let arguments = Value::from(&json!({"x": x.into()}));
        step(&mut self.state, Call::new(action, &arguments, &caller, &mut self.counter))
    }

    /// The codes of the diagnostics; none if the action succeeds.
    pub(super) fn codes(&mut self, action: &str, x: impl Into<Json>) -> Vec<String> {
        self.run(action, x)
            .err()
            .unwrap_or_default()
            .into_iter()
            .map(|it| it.code.into_owned())
            .collect()
    }

    /// The steps that `work` takes, which stand for its time.
    pub(super) fn steps(&mut self, work: impl FnOnce(&mut Self)) -> u64 {
        let before = self.state.store.steps_spent;
        work(self);
        self.state.store.steps_spent - before
    }

    /// `None` if its derivation fails.
    pub(super) fn try_read(&mut self, state: &str) -> Option<Value> {
        let position = self.state.program().state_position(state).unwrap();
        let (principal, draws) = (&self.principal, &mut self.counter);
        self.state.compute(principal, draws, &[], |run| run.state_value(position)).ok()
    }

    pub(super) fn read(&mut self, state: &str) -> Value {
        self.try_read(state).unwrap_or_default()
    }

    pub(super) fn json(&mut self, state: &str) -> Json {
        serde_json::to_value(self.read(state)).unwrap()
    }
}

pub(super) fn value_of(expression: Json) -> Json {
    Ir::new().derived("it", expression).start().json("it")
}

pub(super) const NONE: [&str; 0] = [];
