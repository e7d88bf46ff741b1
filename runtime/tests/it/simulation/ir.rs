//! Short ways to write a Server IR.

use std::sync::Arc;

use axiom_runtime::{KeyOrder, Program};
use axiom_schema::Diagnostic;

use super::{Json, json};

pub fn lit(value: impl Into<Json>) -> Json {
    json!({"kind": "literal", "value": value.into()})
}

/// `name.field.field`
pub fn get(path: &str) -> Json {
    let mut steps = path.split('.');
    let root = json!({"kind": "ref", "targetId": steps.next()});
    steps.fold(root, |source, id| json!({"kind": "field", "source": source, "fieldId": id}))
}

pub fn op(left: Json, operator: &str, right: Json) -> Json {
    json!({"kind": "binary", "operator": operator, "left": left, "right": right})
}

pub fn call(function: &str, argument: Json) -> Json {
    json!({"kind": "call", "function": function, "arguments": [argument]})
}

/// An expression that fails to evaluate.
pub fn unevaluable() -> Json {
    call("sum", lit(json!(["text"])))
}

pub fn state(id: &str) -> Json {
    json!({"kind": "state", "stateId": id})
}

pub fn member(collection: &str, field: &str, value: Json) -> Json {
    let selector = json!({"kind": "identity", "fieldId": field, "value": value});
    json!({"kind": "collection-item", "collection": state(collection), "selector": selector})
}

pub fn set(target: Json, value: Json) -> Json {
    json!({"kind": "set", "target": target, "value": value})
}

pub fn push(list: &str, value: Json) -> Json {
    json!({"kind": "insert", "target": state(list), "value": value})
}

pub fn query() -> Json {
    json!({"kind": "integration-query", "operationId": "look_up", "bindAs": "answer"})
}

/// An effect whose outcome adds its key `x` to `outcomes`.
pub fn effect() -> Json {
    json!({
        "kind": "integration-effect", "operationId": "send", "idempotencyKey": get("x"),
        "succeededEventId": "ended", "failedEventId": "ended",
    })
}

pub fn blob_operation(kind: &str, key: Json) -> Json {
    json!({"kind": kind, "storageId": "store", "blobKey": key})
}

/// Starts a workflow with the `x` of the action.
pub fn start_workflow(id: &str) -> Json {
    json!({"kind": "start-workflow", "workflowId": id, "arguments": {"x": get("x")}})
}

/// A step that gives an action the `x` of the instance.
pub fn step(id: &str, action: &str, next: &str) -> Json {
    json!({"id": id, "type": "action", "action": action, "arguments": {"x": get("x")}, "next": next})
}

pub fn primitive(name: &str) -> Json {
    json!({"kind": "primitive", "primitive": name})
}

pub fn entity(id: &str) -> Json {
    json!({"kind": "entity", "entityId": id})
}

pub fn list_of(item: Json) -> Json {
    json!({"kind": "collection", "itemType": item})
}

fn fields(required: &[(&str, &str)], optional: &[(&str, &str)]) -> Json {
    let field = |&(id, name): &(&str, &str), required| json!({"id": id, "valueType": primitive(name), "required": required});
    required
        .iter()
        .map(|it| field(it, true))
        .chain(optional.iter().map(|it| field(it, false)))
        .collect()
}

fn entities() -> Json {
    let text = |id| (id, "string");
    let blob = fields(
        &[text("field_blob_key"), text("field_blob_media_type"), ("field_blob_size", "number")],
        &["field_blob_filename", "field_blob_checksum"].map(text),
    );
    let outcome = fields(
        &["field_effect_id", "field_effect_integration_id", "field_effect_operation_id"].map(text),
        &[
            text("field_effect_result"),
            text("field_effect_code"),
            text("field_effect_message"),
            ("field_effect_retryable", "boolean"),
            text("field_effect_idempotency_key"),
            text("field_effect_correlation_id"),
        ],
    );
    json!([
        {"id": "user", "identityFieldId": "name", "fields": fields(&[text("name")], &[text("password")])},
        {"id": "message", "fields": fields(&[text("text")], &[text("key")])},
        {"id": "blob", "identityFieldId": "field_blob_key", "fields": blob},
        {"id": "outcome", "fields": outcome},
    ])
}

#[derive(Clone)]
pub struct Ir(pub Json);

impl Ir {
    /// An application in which:
    /// - the subscription `feed` raises `heard`, which adds the message's text to `log`;
    /// - anyone may `note` a text in `log`, `ask` before noting it, `order` an effect, or set
    ///   `open` with `switch`;
    /// - a user may upload to `store`, `attach` an upload to `files`, and `detach` it;
    /// - `ann` may read what `files` refers to.
    pub fn new() -> Self {
        let texts = |id| json!({"id": id, "valueType": list_of(primitive("string"))});
        let operation = |id, mode| json!({"id": id, "integrationId": "partner", "mode": mode, "resultType": primitive("string")});
        let is_requested = op(get("file.field_blob_key"), "eq", get("store.field_blob_key"));
        let is_attached = json!({"kind": "some", "source": get("files"), "scopeId": "file", "predicate": is_requested});
        let unlink =
            json!({"kind": "remove", "target": member("files", "field_blob_key", get("x"))});
        Self(json!({
            "contract": "axiom.server.v5",
            "principalEntityId": "user",
            "entities": entities(),
            "states": [
                texts("log"), texts("copies"), texts("outcomes"),
                {"id": "files", "valueType": list_of(entity("blob"))},
                {"id": "open", "valueType": primitive("boolean"), "initialValue": true},
            ],
            "observableStateIds": ["log", "files"],
            "actions": {}, "constraints": [], "transitionConstraints": [], "triggers": [],
            "integrations": [{"id": "partner"}],
            "integrationOperations": {"look_up": operation("look_up", "query"), "send": operation("send", "effect")},
            "events": [{"id": "heard", "payloadType": entity("message")}, {"id": "ended", "payloadType": entity("outcome")}],
            "subscriptions": [{"id": "feed", "integrationId": "partner", "eventId": "heard"}],
            "storages": [{
                "id": "store", "blobEntityId": "blob",
                "uploadAuthorization": call("required", get("axiom_principal")),
                "readAuthorization": op(op(get("axiom_principal.name"), "eq", lit("ann")), "and", is_attached),
            }],
        }))
        .action("note", [push("log", get("x"))])
        .action("ask", [query(), push("log", get("x"))])
        .action("order", [push("log", get("x")), effect()])
        .action("switch", [set(state("open"), get("x"))])
        .action("record", [push("log", get("x"))])
        .with("/actions/record/invocation", json!({"allowedSources": ["system"]}))
        .on("heard", "record", "text")
        .action("conclude", [push("outcomes", get("x"))])
        .on("ended", "conclude", "field_effect_idempotency_key")
        .action("attach", [push("files", get("x")), blob_operation("blob-commit", get("x.field_blob_key"))])
        .with("/actions/attach/parameters/0/valueType", entity("blob"))
        .action("detach", [unlink, blob_operation("blob-delete", get("x"))])
    }

    /// Sets the key of an object that a JSON pointer names.
    pub fn with(mut self, pointer: &str, value: Json) -> Self {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        self.0.pointer_mut(parent).unwrap()[key] = value;
        self
    }

    pub fn add(mut self, list: &str, item: Json) -> Self {
        self.0[list].as_array_mut().unwrap().push(item);
        self
    }

    /// An action with one parameter, `x`.
    pub fn action<const N: usize>(mut self, id: &str, operations: [Json; N]) -> Self {
        self.0["actions"][id] =
            json!({"id": id, "parameters": [{"id": "x"}], "operations": operations.to_vec()});
        self
    }

    /// A workflow with one input, the text `x`. It begins at the first of `steps`, and its last
    /// step is `end`.
    pub fn workflow<const N: usize>(mut self, id: &str, steps: [Json; N]) -> Self {
        let (entry, mut steps) = (steps[0]["id"].clone(), steps.to_vec());
        steps.push(json!({"id": "end", "type": "complete"}));
        let inputs = json!([{"id": "x", "valueType": primitive("string")}]);
        self.0["contract"] = json!("axiom.server.x1");
        self.0.as_object_mut().unwrap().entry("workflows").or_insert(json!([]));
        self.add("workflows", json!({"id": id, "inputs": inputs, "entry": entry, "steps": steps}))
    }

    /// Adds `keep`, which refers to an upload without committing it, and `unlink`, which drops
    /// every reference without deleting anything.
    pub fn with_loose_references(self) -> Self {
        self.action("keep", [push("files", get("x"))])
            .with("/actions/keep/parameters/0/valueType", entity("blob"))
            .action("unlink", [set(state("files"), lit(json!([])))])
    }

    /// Makes an action fail unless `open` is true.
    pub fn only_while_open(self, action: &str) -> Self {
        self.with(&format!("/actions/{action}/preconditions"), json!([get("open")]))
            .with(&format!("/actions/{action}/failureModes"), json!([{"code": "closed"}]))
    }

    /// The trigger `<event>_<action>`, which passes one field of the payload.
    pub fn on(self, event: &str, action: &str, field: &str) -> Self {
        let id = format!("{event}_{action}");
        let (when, x) = (json!({"kind": "event", "eventId": event}), get(&format!("{id}.{field}")));
        self.add(
            "triggers",
            json!({"id": id, "actionId": action, "when": when, "arguments": {"x": x}}),
        )
    }

    /// A trigger that passes its own id.
    pub fn trigger(self, id: &str, action: &str, when: Json) -> Self {
        self.add(
            "triggers",
            json!({"id": id, "actionId": action, "when": when, "arguments": {"x": lit(id)}}),
        )
    }

    pub fn delivery(self, policy: Json) -> Self {
        self.with("/subscriptions/0/delivery", policy)
    }

    pub fn retrying_effects(self, attempts: u32) -> Self {
        let retry = json!({"policy": "fixed", "maxAttempts": attempts, "delayMs": 100});
        self.with("/integrationOperations/send/retry", retry.clone())
            .with("/storages/0/retry", retry)
    }

    pub fn admit_with(&self, policies: &Json) -> Arc<Program> {
        Arc::new(
            Program::admit_with_policies(
                &self.0.to_string(),
                &policies.to_string(),
                KeyOrder::Written,
            )
            .unwrap(),
        )
    }

    pub fn admit(&self) -> Result<Arc<Program>, Vec<Diagnostic>> {
        Program::admit(&self.0.to_string(), KeyOrder::Written).map(Arc::new)
    }
}
