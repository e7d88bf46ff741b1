//! Policies as a part of the graph.

mod checks;
mod review;
mod transactions;

use axiom_agent_api::{Graph, validate};
use serde_json::{Value, json};

use axiom_fixture::build::*;

fn entity(id: &str) -> Value {
    json!({"kind": "entity", "entityId": id})
}

fn document() -> Value {
    let (text, number) = (primitive("string"), primitive("number"));
    let rows = json!({"kind": "collection", "itemType": entity("row")});
    let blob_fields =
        axiom_schema::reserved::BLOB_FIELDS.map(|id| json!({"id": id, "valueType": text}));
    let nodes = json!([
        {"id": "user", "kind": "entity", "fields": [{"id": "firm", "valueType": text}, {"id": "teams", "valueType": rows}]},
        {"id": "row", "kind": "entity", "fields": [
            {"id": "code", "valueType": text, "required": true}, {"id": "remark", "valueType": text},
        ]},
        {"id": "blob", "kind": "entity", "fields": blob_fields},
        {"id": "score", "kind": "state", "authority": "server", "valueType": number, "initialValue": 0},
        {"id": "level", "kind": "state", "authority": "server", "valueType": number, "initialValue": 0},
        {"id": "secret", "kind": "state", "authority": "server", "serverOnly": true, "valueType": number, "initialValue": 0},
        {"id": "zoom", "kind": "state", "valueType": number, "initialValue": 0},
        {"id": "is_open", "kind": "expression", "expression": binary(read("level"), "gt", literal(0))},
        {"id": "opened", "kind": "constraint", "expression": named("is_open")},
        {"id": "shop", "kind": "integration"},
        {"id": "price", "kind": "integration-operation", "integrationId": "shop", "mode": "query", "resultType": number,
            "parameters": [{"id": "sku", "valueType": text}]},
        {"id": "charge", "kind": "integration-operation", "integrationId": "shop", "mode": "effect", "resultType": text,
            "parameters": [{"id": "token", "valueType": text, "required": true}, {"id": "memo", "valueType": text}]},
        {"id": "archive", "kind": "integration-operation", "integrationId": "shop", "mode": "effect", "resultType": rows,
            "parameters": [{"id": "rows", "valueType": rows, "required": true}]},
        {"id": "added", "kind": "event", "payloadType": entity("row")},
        {"id": "files", "kind": "storage", "blobEntityId": "blob", "acceptedMediaTypes": ["image/png", "Text/Plain"],
            "maxSizeBytes": 16_777_216, "readAuthorization": literal(true), "uploadAuthorization": literal(true)},
        {"id": "quote", "kind": "action", "authorization": read("axiom_principal"),
            "operations": [{"kind": "integration-query", "operationId": "price", "bindAs": "cost"}, set("secret", read("cost"))]},
        {"id": "bump", "kind": "action", "operations": [set("score", literal(1))]},
        {"id": "tick", "kind": "action", "invocation": {"allowedSources": ["system"]}, "operations": [set("score", literal(2))]},
        {"id": "magnify", "kind": "action", "operations": [set("zoom", literal(2))]},
        {"id": "attach", "kind": "action", "operations": [set("score", literal(3))],
            "parameters": [{"id": "photo", "valueType": entity("blob")}, {"id": "caption", "valueType": text}]},
    ]);
    let nodes: Value = nodes
        .as_array()
        .unwrap()
        .iter()
        .map(|node| (node["id"].as_str().unwrap(), node.clone()))
        .collect();
    json!({"id": "shop", "name": "Shop", "version": "1", "principalEntityId": "user", "nodes": nodes, "edges": {}})
}

fn policies() -> Value {
    let is_ours = binary(field("axiom_principal", "firm"), "eq", literal("ours"));
    json!({
        "$schema": "policies.schema.json",
        "outbound": [
            {"operationId": "price", "method": "get", "path": "/price", "safety": "safe", "timeoutMs": 300_000},
            {"operationId": "charge", "method": "post", "path": "/charge", "safety": "idempotencyKey", "idempotencyField": "token"},
        ],
        "serverCache": [{"operationId": "price", "isolation": "tenant", "tenantFieldId": "firm", "invalidateOn": ["bump", "tick"]}],
        "batchPolicy": [{"operationId": "price", "batchPath": "/prices"}],
        "insertBatch": [{"operationId": "archive", "table": "app.rows", "inputField": "rows", "fields": {"code": "code"},
            "values": {"code": {"kind": "item", "field": "code"}, "firm": {"kind": "principal", "field": "firm"}}}],
        "multipart": [{"path": "/photos", "actionId": "attach", "storageId": "files", "fileField": "file",
            "fileParameterId": "photo", "mediaTypes": ["image/png", "text/plain"]}],
        "streamPolicy": [
            {"path": "/scores", "transport": "websocket", "stateIds": ["score", "level"], "actionIds": ["bump"],
                "origins": ["https://app.example"], "authorization": named("is_open")},
            {"path": "/rows", "transport": "sse", "eventId": "added", "idField": "code", "authorization": is_ours},
        ],
        "serverTelemetry": {"maxSeries": 8},
    })
}

/// The application after edits `{POINTER: VALUE}`. Those under `/nodes` and `/principalEntityId`
/// are the graph's, the others the policies'. Null removes, and the step `-` appends.
fn edited(edits: Value) -> Graph {
    let (mut document, mut policies) = (document(), policies());
    for (pointer, value) in edits.as_object().unwrap() {
        let is_graphs = pointer.starts_with("/nodes") || pointer == "/principalEntityId";
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match (
            if is_graphs { &mut document } else { &mut policies }.pointer_mut(parent).unwrap(),
            value.clone(),
        ) {
            (Value::Array(items), Value::Null) => _ = items.remove(key.parse().unwrap()),
            (Value::Array(items), value) if key == "-" => items.push(value),
            (Value::Array(items), value) => items[key.parse::<usize>().unwrap()] = value,
            (object, Value::Null) => _ = object.as_object_mut().unwrap().shift_remove(key).unwrap(),
            (object, value) => object[key] = value,
        }
    }
    Graph::parse(&format!("{document:#}")).unwrap().with_policies(Some(&format!("{policies:#}\n")))
}

fn shop() -> Graph {
    edited(json!({}))
}

fn written(graph: &Graph) -> Value {
    serde_json::from_str(graph.policies_text().unwrap().trim_start_matches('\u{feff}')).unwrap()
}

/// Each finding in the policies, as `CODE POINTER`.
fn findings(graph: &Graph) -> Vec<String> {
    let report = validate(graph, None);
    let all = [report.errors, report.warnings, report.lints].concat();
    all.iter()
        .filter(|finding| finding.file.is_policies())
        .map(|finding| format!("{} {}", finding.code, finding.pointer))
        .collect()
}
