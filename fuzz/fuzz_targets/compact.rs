//! One text, read as an expression, a location and a type. What is read prints as text that reads
//! the same.

#![no_main]

use axiom_agent_api::{Detail, Graph, Workspace};
use axiom_schema::with_stack;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|text: &str| with_stack(|| run(text)));

fn run(text: &str) {
    let set =
        json!({"kind": "set", "target": {"$loc": text}, "value": {"kind": "literal", "value": 1}});
    let nodes = [
        (
            json!({"id": "it", "kind": "constraint", "expression": {"$expr": text}}),
            "/expression/$expr",
        ),
        (json!({"id": "it", "kind": "action", "operations": [set]}), "/operations/0/target/$loc"),
        (json!({"id": "it", "kind": "state", "valueType": {"$type": text}}), "/valueType/$type"),
    ];
    let mut workspace = Workspace::new(Graph::blank());
    for (node, pointer) in nodes {
        let Some((plain, compact)) = stored(&mut workspace, &node) else { continue };
        let printed =
            compact.pointer(pointer).and_then(Value::as_str).expect("what was text can be text");
        assert!(!printed.contains(char::is_control), "it is one line: {printed:?}");
        let again = stored(&mut workspace, &compact)
            .unwrap_or_else(|| panic!("{printed:?} cannot be read"));
        assert_eq!(again, (plain, compact.clone()), "printing loses nothing");
    }
}

/// The node as JSON and with compact text, once a transaction has taken it.
fn stored(workspace: &mut Workspace, node: &Value) -> Option<(Value, Value)> {
    let transaction = workspace.begin().unwrap();
    let add = serde_json::from_value(json!({"op": "addNode", "node": node})).unwrap();
    let forms = workspace.apply(&transaction, vec![add]).ok().map(|_| {
        let query = serde_json::from_value(json!({"getNode": {"id": "it"}})).unwrap();
        let mut get = |detail| json!(workspace.query(Some(&transaction), &query, detail).unwrap());
        (get(Detail::Full), get(Detail::Compact))
    });
    workspace.rollback(&transaction).unwrap();
    forms
}
