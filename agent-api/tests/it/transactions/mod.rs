//! Workspaces, driven with the JSON that clients send.

mod cascades;
mod lifecycle;
mod operations;
pub mod properties;
pub mod random;
mod refactorings;
mod renames;
mod spelling;

use axiom_agent_api::{
    Gate, Graph, Operation, Outcome, RunOptions, TransactionId, Unsaved, Workspace, WorkspaceError,
};
use serde_json::{Value, json};

fn document() -> Value {
    let text = json!({"kind": "primitive", "primitive": "string"});
    json!({
        "id": "notes", "name": "Notes", "version": "1",
        "nodes": {
            "note": {"id": "note", "kind": "entity", "identityFieldId": "note_id", "fields": [
                {"id": "note_id", "valueType": text, "required": true},
            ]},
            "notes": {"id": "notes", "kind": "state", "initialValue": [],
                "valueType": {"kind": "collection", "itemType": {"kind": "entity", "entityId": "note"}}},
            "draft": {"id": "draft", "kind": "state", "valueType": text, "initialValue": ""},
            "title": {"id": "title", "kind": "text", "x-owner": "ops", "value": "Notes"},
            "home": {"id": "home", "kind": "view", "children": ["title"]},
            "root": {"id": "root", "kind": "route", "path": "/", "viewId": "home"},
        },
        "edges": {},
    })
}

fn open(text: &str) -> Workspace {
    Workspace::new(Graph::parse(text).unwrap())
}

fn notes() -> Workspace {
    open(&format!("{:#}", document()))
}

pub fn operations(list: Value) -> Vec<Operation> {
    serde_json::from_value(list).unwrap()
}

pub fn gated(gate: Gate) -> RunOptions {
    let mut options = RunOptions::default();
    options.commit.gate = gate;
    options
}

pub fn saved(_: Unsaved) -> Result<(), String> {
    Ok(())
}

/// Commits, and returns the change's id.
#[track_caller]
pub fn commit(workspace: &mut Workspace, list: Value) -> String {
    let outcome = workspace.run(operations(list), &gated(Gate::NoNewErrors), &mut saved).unwrap();
    outcome.change.unwrap_or_else(|| panic!("refused: {:#?}", outcome.blocking)).id
}

pub fn stage(workspace: &mut Workspace, list: Value) -> TransactionId {
    let id = workspace.begin().unwrap();
    workspace.apply(&id, operations(list)).unwrap();
    id
}

pub fn finish(workspace: &mut Workspace, id: &TransactionId) -> Result<Outcome, WorkspaceError> {
    workspace.commit(id, &Default::default(), &mut saved)
}

pub fn revert(workspace: &mut Workspace, change: &str) -> Result<Outcome, WorkspaceError> {
    workspace.revert(change, &gated(Gate::NoNewErrors), &mut saved)
}

fn text_of(workspace: &Workspace, id: Option<&TransactionId>) -> String {
    workspace.graph(id).unwrap().to_string()
}

fn json_of(workspace: &Workspace, id: Option<&TransactionId>) -> Value {
    json!(workspace.graph(id).unwrap())
}

fn adopt(workspace: &mut Workspace, text: &str) {
    workspace.adopt(workspace.graph(None).unwrap().reparse(text).unwrap());
}

fn add_state(id: &str) -> Value {
    json!({"op": "addState", "state": {"id": id, "valueType": {"kind": "primitive", "primitive": "number"}, "initialValue": 0}})
}

fn retitle(value: &str) -> Value {
    json!({"op": "updateNode", "node": {"id": "title", "kind": "text", "value": value}})
}
