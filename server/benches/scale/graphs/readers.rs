//! Edits to a state and a named expression that every other node reads.

use serde_json::{Map, Value, json};

use super::{OnDisk, committed, print_growth};
use crate::client::median;

const ROWS: [&str; 6] = [
    "The state's name, µs",
    "The expression's name, µs",
    "One reader stops or starts reading, µs",
    "The expression's value, µs a reader",
    "The state's persistence, µs a reader",
    "The state's id, µs a reader",
];

fn sum() -> Value {
    let (left, right) = (
        json!({"kind": "ref", "targetId": "count"}),
        json!({"kind": "expression-ref", "expressionId": "step"}),
    );
    json!({"kind": "binary", "operator": "add", "left": left, "right": right})
}

fn graph(readers: usize) -> Value {
    let number = json!({"kind": "primitive", "primitive": "number"});
    let read = [
        json!({"id": "count", "kind": "state", "valueType": number, "initialValue": 0}),
        json!({"id": "step", "kind": "expression", "expression": {"kind": "literal", "value": 1}}),
    ];
    let reader = |n| json!({"id": format!("reader{n}"), "kind": "state", "valueType": number, "derivation": sum()});
    let nodes = read.into_iter().chain((0..readers).map(reader));
    let nodes: Map<_, _> =
        nodes.map(|node| (node["id"].as_str().unwrap().to_owned(), node)).collect();
    json!({"id": "hub", "name": "Hub", "version": "1", "nodes": nodes, "edges": {}})
}

fn measure(readers: usize) -> [f64; 6] {
    let mut client = OnDisk::new(&graph(readers)).open_unsaved();
    let mut alternate = |rounds: usize, edits: [Value; 2]| {
        1000.0
            * median(
                edits.iter().cycle().take(rounds).map(|edit| committed(&mut client, json!([edit]))),
            )
    };
    let patches = |id: &str, pointer: &str, values: [Value; 2]| {
        values.map(|value| json!({"op": "patchNode", "id": id, "pointer": pointer, "value": value}))
    };
    let names = || [json!("One"), json!("Other")];
    let renames = [("count", "total"), ("total", "count")]
        .map(|(from, to)| json!({"op": "renameId", "from": from, "to": to}));
    [
        alternate(200, patches("count", "/name", names())),
        alternate(200, patches("step", "/name", names())),
        alternate(
            200,
            patches("reader0", "/derivation", [json!({"kind": "literal", "value": 0}), sum()]),
        ),
        alternate(4, patches("step", "/expression/value", [json!(2), json!(1)])) / readers as f64,
        alternate(4, patches("count", "/persistence", [json!({"kind": "memory"}), Value::Null]))
            / readers as f64,
        alternate(2, renames) / readers as f64,
    ]
}

pub fn run(sizes: &[usize]) {
    print_growth("An edit to", ROWS, "readers", sizes, measure);
}
