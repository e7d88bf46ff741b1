//! The outline that every Server IR has, whatever its contract. Its faults have codes of their own,
//! which are those of Axiom 1.0.

use axiom_schema::Diagnostic;
use axiom_schema::json::pointer_step;
use serde_json::Value as Json;

const NODE_LISTS: [&str; 15] = [
    "entities",
    "states",
    "constraints",
    "transitionConstraints",
    "integrations",
    "events",
    "triggers",
    "subscriptions",
    "storages",
    "queries",
    "relationships",
    "readPolicies",
    "authorizationPolicies",
    "workflows",
    "migrations",
];
const NODE_MAPS: [&str; 3] = ["actions", "integrationOperations", "expressionDefs"];
const OBSERVABLE: &str = "observableStateIds";

/// A diagnostic about the part of a document at `pointer`.
pub(super) fn diagnostic_at(code: &'static str, pointer: &str, message: &str) -> Diagnostic {
    let message =
        if pointer.is_empty() { message.into() } else { format!("at {pointer}: {message}") };
    Diagnostic::error(code, message).with("pointer", pointer).with("path", pointer)
}

/// Whether a top-level key holds a list or a map.
pub(super) fn is_collection(key: &str) -> bool {
    NODE_LISTS.contains(&key) || NODE_MAPS.contains(&key) || [OBSERVABLE, "fields"].contains(&key)
}

/// The document is JSON, since it is one that could not be decoded.
pub(super) fn check(document: &Json) -> Vec<Diagnostic> {
    let Json::Object(members) = document else {
        return vec![diagnostic_at("SERVER_IR_NOT_OBJECT", "", "a Server IR should be an object")];
    };
    let mut errors = Vec::new();
    for (key, collection) in members.iter().filter(|(key, _)| is_collection(key)) {
        let is_list = key == OBSERVABLE || NODE_LISTS.contains(&key.as_str());
        match collection {
            Json::Array(ids) if key == OBSERVABLE => {
                for (index, _) in ids.iter().enumerate().filter(|(_, id)| !id.is_string()) {
                    errors.push(invalid_node(&format!("/{key}/{index}"), "should be a string"));
                }
            }
            Json::Array(nodes) if is_list => {
                for (index, node) in nodes.iter().enumerate() {
                    check_node(node, &format!("/{key}/{index}"), &mut errors);
                }
            }
            Json::Object(_) if key == "fields" => {}
            Json::Object(nodes) if !is_list => {
                for (id, node) in nodes {
                    let pointer = format!("/{key}{}", pointer_step(id));
                    check_node(node, &pointer, &mut errors);
                    if key == "actions" {
                        check_operations(node, &pointer, &mut errors);
                    }
                }
            }
            _ => errors.push(invalid_collection(&format!("/{key}"), is_list)),
        }
    }
    errors
}

fn check_node(node: &Json, pointer: &str, errors: &mut Vec<Diagnostic>) {
    if !node["id"].is_string() {
        errors.push(invalid_node(pointer, "should be an object with a string `id`"));
    }
}

/// `holder` is an action or a `for-each`.
fn check_operations(holder: &Json, pointer: &str, errors: &mut Vec<Diagnostic>) {
    let pointer = format!("{pointer}/operations");
    let operations = match &holder["operations"] {
        Json::Null => return,
        Json::Array(operations) => operations,
        _ => return errors.push(invalid_collection(&pointer, true)),
    };
    for (index, operation) in operations.iter().enumerate() {
        let pointer = format!("{pointer}/{index}");
        match operation["kind"].as_str() {
            Some("for-each") => check_operations(operation, &pointer, errors),
            Some(_) => {}
            None => errors.push(invalid_node(&pointer, "should be an object with a string `kind`")),
        }
    }
}

fn invalid_node(pointer: &str, message: &str) -> Diagnostic {
    diagnostic_at("SERVER_IR_INVALID_NODE", pointer, message)
}

fn invalid_collection(pointer: &str, is_list: bool) -> Diagnostic {
    let message = if is_list { "should be an array" } else { "should be an object" };
    diagnostic_at("SERVER_IR_INVALID_COLLECTION", pointer, message)
}
