//! A small application with a subscription, a query, a store and timers.

use serde_json::{Map, Value, json};

use crate::support::Folder;

/// `record` and each reading set `last`, `ask` sets `label` to the answer of a query, and `keep`
/// commits a blob. `starts` counts starts, and `alarms` the times that 20 ms have passed since one.
pub fn feed() -> Folder {
    let primitive = |name| json!({"kind": "primitive", "primitive": name});
    let literal = |value: Value| json!({"kind": "literal", "value": value});
    let read = |id| json!({"kind": "ref", "targetId": id});
    let state = |id, name| json!({"id": id, "kind": "state", "valueType": primitive(name), "authority": "server"});
    let set = |id, value| json!({"kind": "set", "target": {"kind": "state", "stateId": id}, "value": value});
    let count = |action, id| {
        let next = json!({"kind": "binary", "operator": "add", "left": read(id), "right": literal(1.into())});
        json!({"id": action, "kind": "action", "operations": [set(id, next)]})
    };
    let parameter = |id, name| json!([{"id": id, "valueType": primitive(name), "required": true}]);
    let field =
        |id, name, required| json!({"id": id, "valueType": primitive(name), "required": required});
    let is_positive = json!({"kind": "binary", "operator": "gt", "left": read("value"), "right": literal(0.into())});
    let nodes = [
        state("last", "number"),
        state("label", "string"),
        state("starts", "number"),
        state("alarms", "number"),
        json!({"id": "record", "kind": "action", "parameters": parameter("value", "number"),
            "guards": [{"condition": is_positive, "failureMode": {"code": "too-low"}}],
            "operations": [set("last", read("value"))]}),
        json!({"id": "broker", "kind": "integration"}),
        json!({"id": "reading", "kind": "event", "payloadType": primitive("number")}),
        json!({"id": "on_reading", "kind": "trigger", "actionId": "record",
            "when": {"kind": "event", "eventId": "reading"}, "arguments": {"value": read("on_reading")}}),
        json!({"id": "readings", "kind": "subscription", "integrationId": "broker", "eventId": "reading"}),
        json!({"id": "lookup", "kind": "integration-operation", "integrationId": "broker", "mode": "query",
            "resultType": primitive("string")}),
        json!({"id": "ask", "kind": "action", "operations": [
            {"kind": "integration-query", "operationId": "lookup", "bindAs": "answer"}, set("label", read("answer"))]}),
        count("count_start", "starts"),
        json!({"id": "on_start", "kind": "trigger", "actionId": "count_start",
            "when": {"kind": "lifecycle", "event": "application-start"}}),
        count("count_alarm", "alarms"),
        json!({"id": "on_alarm", "kind": "trigger", "actionId": "count_alarm", "when": {"kind": "delay", "afterMs": 20}}),
        json!({"id": "blob", "kind": "entity", "identityFieldId": "field_blob_key", "fields": [
            field("field_blob_key", "string", true), field("field_blob_media_type", "string", true),
            field("field_blob_size", "number", true), field("field_blob_filename", "string", false),
            field("field_blob_checksum", "string", false)]}),
        json!({"id": "files", "kind": "storage", "blobEntityId": "blob", "acceptedMediaTypes": ["text/plain"],
            "readAuthorization": literal(true.into()), "uploadAuthorization": literal(true.into())}),
        json!({"id": "keep", "kind": "action", "parameters": parameter("key", "string"),
            "operations": [{"kind": "blob-commit", "storageId": "files", "blobKey": read("key")}]}),
    ];
    let nodes: Map<_, _> =
        nodes.into_iter().map(|node| (node["id"].as_str().unwrap().to_owned(), node)).collect();
    Folder::with(json!({"id": "feed", "name": "Feed", "version": "1", "nodes": nodes}).to_string())
}

/// `base` with the keys of `more`.
pub fn merged(mut base: Value, mut more: Value) -> Value {
    base.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
    base
}
