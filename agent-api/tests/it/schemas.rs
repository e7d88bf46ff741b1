//! What queries and compilers give fits the JSON Schemas that describe it.

use std::collections::BTreeSet;

use axiom_agent_api::{CompileTarget, Detail, Graph, Query, Workspace};
use axiom_schema::ir::{ClientIr, ServerIr};
use axiom_schema::shape::decode_value;
use axiom_schema::{client_ir_schema, server_ir_schema};
use jsonschema::Validator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::support::example_texts;

const COLD_CHAIN: &str = include_str!("../../../fixtures/cold-chain.axiom.json");
const HELPDESK: &str = include_str!("../../../fixtures/helpdesk.axiom.json");

#[track_caller]
fn assert_fits(validator: &Validator, value: &Value, what: &str) {
    if let Err(error) = validator.validate(value) {
        panic!("{what}, at {}: {error}", error.instance_path());
    }
}

/// Forbids the keys that the schema does not name, so that one which it lacks is noticed.
fn close(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(close),
        Value::Object(members) => {
            members.values_mut().for_each(close);
            // A whole node has more keys than its summary. Where there is a choice, the keys are
            // spread over the object and its choices.
            let is_open = members
                .get("required")
                .is_none_or(|keys| *keys == json!(["id", "kind"]) || keys[0] == "visibility");
            if !is_open && !members.contains_key("oneOf") {
                members.entry("additionalProperties").or_insert(false.into());
            }
        }
        _ => {}
    }
}

/// The validator for a query's results, from a generator like that of `rpc.discover`.
fn result_validator(name: &str) -> Validator {
    let mut generator = SchemaSettings::draft07().for_serialize().into_generator();
    let result = Query::result_schema(name, &mut generator).unwrap();
    let mut schema = json!({"allOf": [result], "definitions": generator.take_definitions(true)});
    close(&mut schema);
    jsonschema::draft7::new(&schema).unwrap()
}

/// The values to try for one required parameter.
fn arguments(key: &str, ids: &[String]) -> Vec<Value> {
    let with_each_id = |argument: fn(&String) -> Value| ids.iter().map(argument).collect();
    match key {
        "location" => with_each_id(|id| json!({"kind": "state", "stateId": id})),
        "expression" => with_each_id(|id| json!({"kind": "expression-ref", "expressionId": id})),
        "uxRole" => vec![json!("primary-action")],
        "role" => vec![json!("primary")],
        "density" => vec![json!("comfortable")],
        _ => with_each_id(|id| json!(id)),
    }
}

#[test]
fn every_answer_fits_the_schema_of_its_query() {
    let mut document: Value = serde_json::from_str(COLD_CHAIN).unwrap();
    let with_tables: Value = serde_json::from_str(HELPDESK).unwrap();
    for (id, node) in with_tables["nodes"].as_object().unwrap() {
        document["nodes"].as_object_mut().unwrap().entry(id).or_insert(node.clone());
    }
    document["nodes"]["flow"] = json!({"id": "flow", "kind": "workflow", "entry": "wait", "steps": [
        {"id": "wait", "type": "wait-event", "event": "event_reading_received", "next": "pause"},
        {"id": "pause", "type": "timer", "after": {"seconds": 1}, "next": "act"},
        {"id": "act", "type": "action", "action": "action_record_audit", "next": "done"},
        {"id": "done", "type": "complete"}]});
    document["schemaVersion"] = 2.into();
    document["nodes"]["move"] = json!({"id": "move", "kind": "migration", "fromSchema": 1,
        "toSchema": 2, "operations": [{"id": "op", "kind": "rename-id", "from": "a", "to": "b"}]});
    let older = Graph::parse(include_str!("editor/shop.axiom.json")).unwrap();
    document["edges"]["e"] =
        json!({"id": "e", "from": "state_audit", "to": "entity_user", "kind": "reads"});
    let policies = json!({"serverTelemetry": {"maxEvents": 1}}).to_string();
    let graph = Graph::parse(&document.to_string()).unwrap().with_policies(Some(&policies));
    let mut ids = vec!["nothing".to_owned()];
    for (_, node) in graph.nodes() {
        ids.push(node.key().to_string());
        let first_field = node.as_entity().and_then(|entity| entity.fields.first());
        ids.extend(first_field.map(|field| field.id.to_string()));
    }

    let mut workspace = Workspace::new(graph);
    let table = schemars::schema_for!(Query).to_value();
    let queries = table["oneOf"].as_array().unwrap();
    assert!(queries.len() > 80);
    for (name, parameters) in queries.iter().flat_map(|it| it["properties"].as_object().unwrap()) {
        // No query requires more than one parameter.
        let optional = (name == "explainAuthorizationDecision").then_some("actionId");
        let calls = match parameters["required"][0].as_str().or(optional) {
            Some(key) => arguments(key, &ids).into_iter().map(|it| json!({key: it})).collect(),
            None => vec![Value::from(Map::new())],
        };
        let (validator, mut seen) = (result_validator(name), BTreeSet::new());
        for call in calls {
            let mut query: Query = serde_json::from_value(json!({name: call})).unwrap();
            if let Some(previous) = query.previous_mut() {
                previous.set(&older);
            }
            for detail in [Detail::Id, Detail::Summary, Detail::Full, Detail::Compact] {
                let Ok(answer) = workspace.query(None, &query, detail) else { break };
                let answer = json!(answer);
                // Most ids give the same empty answer.
                if !seen.insert(answer.to_string()) && detail == Detail::Id {
                    break;
                }
                assert_fits(&validator, &answer, &format!("{name} {call}"));
            }
        }
        assert!(!seen.is_empty(), "{name} was never answered");
        assert!(name == "getNode" || !validator.is_valid(&json!(1)), "{name} admits anything");
    }
}

#[test]
fn both_compiled_documents_fit_their_schemas_and_decode() {
    let schemas = [server_ir_schema(), client_ir_schema()];
    let validators = schemas.each_ref().map(|schema| jsonschema::validator_for(schema).unwrap());
    for text in example_texts(".axiom.json") {
        let mut workspace = Workspace::new(Graph::parse(&text).unwrap());
        let documents = [CompileTarget::Server, CompileTarget::Client]
            .map(|target| json!(workspace.compile(None, target).unwrap()));
        for (at, document) in documents.iter().enumerate() {
            assert_fits(&validators[at], document, &document["id"].to_string());
            for key in document.as_object().unwrap().keys() {
                assert!(schemas[at]["properties"].get(key).is_some(), "the type lacks `{key}`");
            }
        }
        assert_eq!(decode_value::<ServerIr>(&documents[0]).1, []);
        assert_eq!(decode_value::<ClientIr>(&documents[1]).1, []);
    }
}
