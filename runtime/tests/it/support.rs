//! A small application, and short ways to run it.

use std::sync::{Arc, mpsc};

use axiom_runtime::adapter::{Adapters, Persistence, Timers, VirtualClock};
use axiom_runtime::authority::{Authority, InvokeOptions, Settings};
use axiom_runtime::testbed::{ScriptedIntegration, ScriptedSource};
use axiom_runtime::{KeyOrder, Program, Value};
use axiom_schema::Id;
use axiom_schema::protocol::{InvokeRequest, InvokeResult};
pub use serde_json::{Value as Json, json};

pub fn value(json: Json) -> Value {
    Value::from(&json)
}

pub fn from_json<T: serde::de::DeserializeOwned>(json: Json) -> T {
    serde_json::from_value(json).unwrap()
}

pub fn send_mail() -> Json {
    json!({"kind": "integration-effect", "operationId": "send", "succeededEventId": "sent"})
}

/// `count` goes up by one with the action `bump`, with each `reading` from `feed`, and with each
/// mail that was `sent`. `mail` asks for that effect, and `ask` makes a query.
pub fn counter() -> Json {
    let [number, text] =
        ["number", "string"].map(|name| json!({"kind": "primitive", "primitive": name}));
    let entity = |id| json!({"kind": "entity", "entityId": id});
    let one_more = json!({"kind": "binary", "operator": "add",
        "left": {"kind": "ref", "targetId": "count"}, "right": {"kind": "literal", "value": 1}});
    let bump_on = |event| json!({"id": format!("on_{event}"), "actionId": "bump", "when": {"kind": "event", "eventId": event}});
    let outcome_fields = ["id", "operation_id", "integration_id", "correlation_id", "result"]
        .map(|name| json!({"id": format!("field_effect_{name}"), "valueType": text}));
    json!({
        "contract": "axiom.server.v5",
        "entities": [
            {"id": "sample", "fields": [{"id": "serial", "valueType": number}]},
            {"id": "outcome", "fields": outcome_fields},
        ],
        "states": [{"id": "count", "valueType": number}],
        "observableStateIds": ["count"],
        "actions": {
            "bump": {"id": "bump", "operations": [
                {"kind": "set", "target": {"kind": "state", "stateId": "count"}, "value": one_more}]},
            "mail": {"id": "mail", "operations": [send_mail()]},
            "ask": {"id": "ask", "operations": [{"kind": "integration-query", "operationId": "look", "bindAs": "seen"}]},
        },
        "integrations": [{"id": "post"}],
        "integrationOperations": {
            "send": {"id": "send", "integrationId": "post", "mode": "effect", "resultType": text},
            "look": {"id": "look", "integrationId": "post", "mode": "query", "resultType": text},
        },
        "events": [{"id": "reading", "payloadType": entity("sample")}, {"id": "sent", "payloadType": entity("outcome")}],
        "triggers": [bump_on("reading"), bump_on("sent")],
        "subscriptions": [
            {"id": "feed", "integrationId": "post", "eventId": "reading", "delivery": {"deduplicateBy": "serial"}},
        ],
    })
}

pub fn with_interval(mut ir: Json, every_ms: f64) -> Json {
    let tick = json!({"id": "tick", "actionId": "bump", "when": {"kind": "interval", "everyMs": every_ms}});
    ir["triggers"].as_array_mut().unwrap().push(tick);
    ir
}

pub fn program(ir: &Json) -> Arc<Program> {
    Arc::new(Program::admit(&ir.to_string(), KeyOrder::Written).unwrap())
}

pub fn request(action_id: &str) -> InvokeRequest<Value> {
    InvokeRequest { action_id: action_id.into(), ..InvokeRequest::default() }
}

/// A callback, and where its argument arrives.
pub fn reply<T: Send + 'static>() -> (impl FnOnce(T) + Send + 'static, mpsc::Receiver<T>) {
    let (sender, receiver) = mpsc::channel();
    (move |answer| drop(sender.send(answer)), receiver)
}

/// Adapters for `counter`, whose effects all get `effect`.
pub fn adapters(
    persistence: Arc<dyn Persistence>,
    clock: &Arc<VirtualClock>,
    effect: Json,
) -> Adapters {
    let (timers, post) = (Timers::new(clock.clone()), Id::new("post"));
    let mut adapters = Adapters::new(persistence, timers.clone());
    let integration =
        ScriptedIntegration::new(from_json(json!({"effect": [effect]})), timers.clone());
    adapters.integrations.insert(post, Arc::new(integration));
    adapters.sources.insert(post, Arc::new(ScriptedSource::new([], timers)));
    adapters
}

pub fn started(ir: &Json, adapters: &Adapters) -> Authority {
    let mut authority = Authority::new(program(ir), adapters.clone(), Settings::default()).unwrap();
    authority.start(|started| started.unwrap());
    authority.settle();
    assert!(authority.is_serving());
    authority
}

/// Sends a request and settles. The answer may be yet to come.
pub fn send(
    authority: &mut Authority,
    request: InvokeRequest<Value>,
) -> mpsc::Receiver<InvokeResult<Value>> {
    let (reply, answer) = reply();
    authority.invoke(request, InvokeOptions::default(), reply);
    authority.settle();
    answer
}
