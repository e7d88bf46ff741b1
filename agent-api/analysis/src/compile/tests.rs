//! That compiling again redoes few nodes. What the documents hold is tested through the public API.

use std::cell::Cell;

use axiom_fixture::build::{literal, primitive, set};
use axiom_schema::Id;
use axiom_syntax::graph::Graph;
use serde_json::{Value, json};

use super::CompileTarget::{self, Client, Server};
use super::compile;
use crate::database::Database;

thread_local!(static COMPILED_NODES: Cell<usize> = const { Cell::new(0) });

pub(super) fn count_compiled_node() {
    COMPILED_NODES.set(COMPILED_NODES.get() + 1);
}

const ACTIONS: usize = 20;

fn counter(authority: &str) -> Value {
    json!({"id": "count", "kind": "state", "valueType": primitive("number"), "authority": authority})
}

fn setter(number: usize, value: usize) -> Value {
    let operations = [set("count", literal(value))];
    json!({"id": format!("set{number}"), "kind": "action", "operations": operations})
}

fn put(graph: &mut Graph, node: &Value) {
    graph.put_node(graph.write_node(Id::new(node["id"].as_str().unwrap()), node, None).unwrap());
}

/// How many nodes were compiled. The document must be the one that a new database gives.
fn work(database: &mut Database, graph: &Graph, target: CompileTarget) -> usize {
    let expected = json!(compile(&mut Database::new(graph), target).unwrap());
    let before = COMPILED_NODES.get();
    database.switch_to(graph);
    assert_eq!(json!(compile(database, target).unwrap()).to_string(), expected.to_string());
    COMPILED_NODES.get() - before
}

#[test]
fn compiling_again_redoes_only_the_nodes_that_changed() {
    let mut graph = Graph::parse(r#"{"nodes": {}}"#).unwrap();
    put(&mut graph, &counter("server"));
    for number in 0..ACTIONS {
        put(&mut graph, &setter(number, 0));
    }
    let database = &mut Database::new(&graph);
    for target in [Server, Client] {
        assert_eq!(work(database, &graph, target), ACTIONS + 1);
        assert_eq!(work(database, &graph, target), 0);
    }

    put(&mut graph, &setter(7, 1));
    for target in [Server, Client] {
        assert_eq!(work(database, &graph, target), 1);
    }

    // The stubs become whole actions, which were already compiled for the server.
    put(&mut graph, &counter("client"));
    assert_eq!(work(database, &graph, Client), 1);
}
