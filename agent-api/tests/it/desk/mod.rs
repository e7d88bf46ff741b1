//! Edits, diffs and merges of a help desk that has tables, queries and both kinds of policy.

mod listings;
mod make_table;
mod merges;
mod refactorings;
mod revelations;
mod risks;

use axiom_agent_api::{Detail, Diff, Gate, Graph, Outcome, Workspace, WorkspaceError};
use serde_json::{Value, json};

use crate::transactions::{gated, operations, saved};

fn nodes() -> Vec<Value> {
    serde_json::from_str(include_str!("nodes.json")).unwrap()
}

fn add(node: Value) -> Value {
    json!({"op": "addNode", "node": node})
}

/// Null deletes.
fn patch(id: &str, pointer: &str, value: Value) -> Value {
    match value {
        Value::Null => json!({"op": "patchNode", "id": id, "pointer": pointer}),
        value => json!({"op": "patchNode", "id": id, "pointer": pointer, "value": value}),
    }
}

fn remove(id: &str) -> Value {
    json!({"op": "removeNode", "id": id})
}

fn rename(from: &str, to: &str) -> Value {
    json!({"op": "renameId", "from": from, "to": to})
}

fn expr(text: &str) -> Value {
    json!({"$expr": text})
}

fn run(workspace: &mut Workspace, list: &[Value]) -> Result<Outcome, WorkspaceError> {
    workspace.run(operations(json!(list)), &gated(Gate::Strict), &mut saved)
}

/// Commits under the strict gate, and returns the last operation's result.
#[track_caller]
fn commit(workspace: &mut Workspace, list: &[Value]) -> Value {
    let outcome = run(workspace, list).unwrap();
    assert!(outcome.committed, "{:#?}", outcome.blocking);
    outcome.results.unwrap().pop().unwrap_or_default()
}

fn with_nodes(nodes: Vec<Value>) -> Workspace {
    let empty = json!({"id": "desk", "name": "Desk", "version": "1", "principalEntityId": "user",
        "nodes": {}, "edges": {}});
    let mut workspace = Workspace::new(Graph::parse(&format!("{empty:#}")).unwrap());
    commit(&mut workspace, &nodes.into_iter().map(add).collect::<Vec<_>>());
    workspace
}

fn desk() -> Workspace {
    with_nodes(nodes())
}

fn graph(workspace: &Workspace) -> Graph {
    workspace.graph(None).unwrap().clone()
}

/// The result need not be valid.
#[track_caller]
fn edited(graph: &Graph, list: &[Value]) -> Graph {
    let mut workspace = Workspace::new(graph.clone());
    let id = crate::transactions::stage(&mut workspace, json!(list));
    workspace.graph(Some(&id)).unwrap().clone()
}

fn compact(graph: &Graph, id: &str) -> Value {
    let query = serde_json::from_value(json!({"getNode": {"id": id}})).unwrap();
    json!(Workspace::new(graph.clone()).query(None, &query, Detail::Compact).unwrap())
}

fn risks(old: &Graph, new: &Graph) -> Vec<String> {
    let risks = Diff::between(old, new).risks;
    risks.iter().map(|risk| format!("{} {}", risk.code, risk.node_id)).collect()
}

/// The places that a refusal lists.
#[track_caller]
fn refused(workspace: &mut Workspace, operation: Value) -> Vec<String> {
    let before = graph(workspace).to_string();
    let error = run(workspace, &[operation]).unwrap_err();
    assert_eq!((error.code(), graph(workspace).to_string()), ("OPERATION_REFUSED", before));
    let place = |it: &Value| {
        format!("{}{}", it["nodeId"].as_str().unwrap_or_default(), it["pointer"].as_str().unwrap())
    };
    let references = error.data().remove("references").unwrap_or_else(|| panic!("{error}"));
    references.as_array().unwrap().iter().map(place).collect()
}

/// Every id that the desk declares.
#[rustfmt::skip]
const IDS: [&str; 31] = [
    "user", "user_id", "user_team", "user_role", "ticket", "ticket_id", "ticket_team",
    "ticket_code", "ticket_topic", "ticket_hours", "topic", "topic_id", "topic_title", "card",
    "card_code", "tickets", "own_team", "guarded", "leads", "about", "cards", "row", "prefix",
    "subject", "effort", "counted", "how_many", "log", "found", "purge", "touch",
];
