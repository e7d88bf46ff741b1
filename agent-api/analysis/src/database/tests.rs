//! That an edit checks few nodes again. Whether the answers are right is tested through the public
//! API.

use std::cell::Cell;

use axiom_fixture::build::{binary, field, literal};
use axiom_schema::Id;
use axiom_syntax::graph::Graph;
use serde_json::{Map, Value, json};

use super::Database;

thread_local!(static ANALYSES: Cell<usize> = const { Cell::new(0) });

pub(super) fn count_check() {
    ANALYSES.set(ANALYSES.get() + 1);
}

const READERS: usize = 50;

fn counter(primitive: &str, name: &str) -> Value {
    json!({"id": "count", "kind": "state", "name": name, "valueType": {"kind": "primitive", "primitive": primitive}})
}

fn setter(id: &str, value: usize) -> Value {
    let set = json!({"kind": "set", "target": {"kind": "state", "stateId": "count"}, "value": {"kind": "literal", "value": value}});
    json!({"id": id, "kind": "action", "operations": [set]})
}

/// One state, and many actions that write it.
fn checked() -> (Graph, Database) {
    let nodes =
        (0..READERS).map(|n| setter(&format!("set{n}"), n)).chain([counter("number", "Count")]);
    let nodes: Map<_, _> =
        nodes.map(|node| (node["id"].as_str().unwrap().to_owned(), node)).collect();
    let graph = Graph::parse(&json!({"nodes": nodes}).to_string()).unwrap();
    let mut database = Database::new(&graph);
    assert_eq!(analyses(&mut database, &graph), READERS + 2, "every node and the document");
    (graph, database)
}

fn with(graph: &Graph, node: &Value) -> Graph {
    let mut edited = graph.clone();
    edited.put_node(graph.write_node(Id::new(node["id"].as_str().unwrap()), node, None).unwrap());
    edited
}

fn analyses(database: &mut Database, graph: &Graph) -> usize {
    let before = ANALYSES.get();
    database.switch_to(graph);
    database.verdict();
    ANALYSES.get() - before
}

#[test]
fn editing_or_adding_an_action_checks_it_alone() {
    let (graph, mut database) = checked();
    assert_eq!(analyses(&mut database, &graph), 0);
    assert_eq!(analyses(&mut database, &with(&graph, &setter("set7", 100))), 1);
    assert_eq!(analyses(&mut database, &graph), 1);
    assert_eq!(analyses(&mut database, &with(&graph, &setter("new", 0))), 1);
}

#[test]
fn a_workflow_and_a_migration_are_checked_again_only_for_what_they_read() {
    let (graph, mut database) = checked();
    let workflow = json!({"id": "flow", "kind": "workflow", "entry": "act", "steps": [
        {"id": "act", "type": "action", "action": "set7", "next": "done"},
        {"id": "done", "type": "complete"}]});
    let migration = |n: usize| {
        json!({"id": format!("move{n}"), "kind": "migration", "fromSchema": n, "toSchema": n + 1,
            "operations": [{"id": format!("op{n}"), "kind": "rename-id", "from": "a", "to": "b"}]})
    };
    let graph = (1..READERS).fold(with(&graph, &workflow), |graph, n| with(&graph, &migration(n)));
    analyses(&mut database, &graph);
    assert_eq!(analyses(&mut database, &with(&graph, &setter("set7", 100))), 1);
    analyses(&mut database, &graph);
    assert_eq!(analyses(&mut database, &with(&graph, &migration(READERS))), 1);
}

#[test]
fn readers_are_checked_again_only_when_the_signature_changes() {
    let (graph, mut database) = checked();
    assert_eq!(analyses(&mut database, &with(&graph, &counter("number", "Total"))), 1);
    assert_eq!(analyses(&mut database, &with(&graph, &counter("string", "Total"))), READERS + 1);
    assert_eq!(database.verdict().error_count(None), READERS);
}

#[test]
fn the_users_of_an_expression_are_checked_again_only_when_its_type_changes() {
    let limit = |name: &str, value: Value| {
        let expression = json!({"kind": "literal", "value": value});
        json!({"id": "limit", "kind": "expression", "name": name, "expression": expression})
    };
    let (mut graph, mut database) = checked();
    for n in 0..READERS {
        let mut reader = setter(&format!("set{n}"), n);
        reader["operations"][0]["value"] =
            json!({"kind": "expression-ref", "expressionId": "limit"});
        graph = with(&graph, &reader);
    }
    analyses(&mut database, &with(&graph, &limit("Limit", json!(1))));
    assert_eq!(analyses(&mut database, &with(&graph, &limit("Most", json!(1)))), 1);
    assert_eq!(analyses(&mut database, &with(&graph, &limit("Most", json!(2)))), 1);
    let graph = with(&graph, &limit("Most", json!("two")));
    assert_eq!(analyses(&mut database, &graph), READERS + 1);
    let graph = with(&graph, &setter("set7", 7));
    assert_eq!(analyses(&mut database, &graph), 1);
    assert_eq!(
        analyses(&mut database, &with(&graph, &limit("Most", json!(3)))),
        READERS,
        "one reader has left"
    );
}

#[test]
fn drafts_that_are_asked_about_in_turn_check_only_what_they_change() {
    let (graph, mut database) = checked();
    let drafts: Vec<_> =
        (0..READERS).map(|n| with(&graph, &setter(&format!("set{n}"), 100))).collect();
    analyses(&mut database, &drafts[READERS - 1]);
    for draft in &drafts {
        assert_eq!(analyses(&mut database, draft), 2, "the last one's node and its own");
    }
}

#[test]
fn a_check_on_every_core_agrees_with_the_database() {
    let (mut graph, mut database) = checked();
    for n in 0..1000 {
        graph = with(&graph, &setter(&format!("set{n}"), n));
    }
    let graph = with(&graph, &counter("string", "Count"));
    database.switch_to(&graph);
    let report = super::validate(&graph, None);
    assert_eq!(report.errors.len(), 1000);
    assert_eq!(database.verdict().report(database.index(), None), report);
}

#[test]
fn an_outside_edit_checks_only_the_node_whose_text_changed() {
    let (graph, mut database) = checked();
    let edited =
        graph.reparse(&graph.to_string().replace(r#""value":49"#, r#""value":-1"#)).unwrap();
    assert_eq!(analyses(&mut database, &edited), 2, "the node and the document");
}

#[test]
fn a_declaration_is_checked_again_only_when_what_it_reads_changes() {
    let policies = |first: usize, buffer: usize| {
        let stream = |n| {
            json!({"path": format!("/{n}"), "transport": "websocket", "eventId": "none", "actionIds": [format!("set{n}")],
            "buffer": if n == 7 { buffer } else { 1 }})
        };
        json!({"streamPolicy": (first..READERS).map(stream).collect::<Value>()}).to_string()
    };
    let (graph, mut database) = checked();
    let graph = graph.with_policies(Some(&policies(0, 1)));
    analyses(&mut database, &graph);
    assert_eq!(analyses(&mut database, &with(&graph, &setter("set7", 100))), 1, "the action alone");
    let mut closed = setter("set7", 7);
    closed["invocation"] = json!({"allowedSources": ["system"]});
    assert_eq!(analyses(&mut database, &with(&graph, &closed)), 2, "the action and its stream");
    analyses(&mut database, &graph);
    assert_eq!(
        analyses(&mut database, &graph.with_policies(Some(&policies(0, 2)))),
        2,
        "one stream and the file"
    );
    let shifted = graph.with_policies(Some(&policies(1, 1)));
    assert_eq!(
        analyses(&mut database, &shifted),
        4,
        "the stream that went, its action, one stream and the file"
    );
    assert_eq!(database.verdict().report(database.index(), None), super::validate(&shifted, None));
}

#[test]
fn inputs_of_abandoned_ids_are_freed() {
    let (graph, mut database) = checked();
    let mut most = 0;
    for n in 0..2500 {
        analyses(&mut database, &with(&graph, &setter(&format!("typed{n}"), 0)));
        most = most.max(database.inputs.count());
    }
    assert!(most < 5500, "{most} inputs for {READERS} nodes");
}

#[test]
fn many_expressions_over_one_long_chain_all_have_their_type() {
    let using = |id: String| json!({"kind": "expression-ref", "expressionId": id});
    let defined = |id: String, body| json!({"id": id, "kind": "expression", "expression": body});
    let (mut graph, mut database) = checked();
    graph = with(&graph, &defined("link0".into(), json!({"kind": "literal", "value": "text"})));
    for n in 1..200 {
        graph = with(&graph, &defined(format!("link{n}"), using(format!("link{}", n - 1))));
    }
    let mut action = setter("all", 0);
    let set = action["operations"][0].take();
    let mut operations = Vec::new();
    for n in 0..120 {
        graph = with(&graph, &defined(format!("head{n}"), using("link199".into())));
        operations.push_mut(set.clone())["value"] = using(format!("head{n}"));
    }
    action["operations"] = operations.into();
    let graph = with(&graph, &action);
    database.switch_to(&graph);
    assert_eq!(database.verdict().error_count(None), 120);
    assert_eq!(super::validate(&graph, None).errors.len(), 120);
}

#[test]
fn an_edit_to_a_read_policy_or_a_table_checks_only_what_reads_its_rows() {
    let string = json!({"kind": "primitive", "primitive": "string"});
    let entity = |id: &str| {
        json!({"id": id, "kind": "entity", "identityFieldId": format!("{id}_id"),
            "fields": [{"id": format!("{id}_id"), "valueType": string}]})
    };
    let table = |is_table: bool| {
        json!({"id": "notes", "kind": "state", "authority": "server", "serverOnly": true, "table": is_table,
            "valueType": {"kind": "collection", "itemType": {"kind": "entity", "entityId": "note"}}})
    };
    let policy = |owner: &str| {
        let predicate = binary(field("row", "note_id"), "eq", literal(owner));
        json!({"id": "own", "kind": "read-policy", "entityId": "note", "rowScopeId": "row", "predicate": predicate})
    };
    let query = |id: String, source: &str| json!({"id": id, "kind": "query", "source": source, "rowScopeId": "row"});
    let (mut graph, mut database) = checked();
    let others = (0..READERS).map(|n| query(format!("tags{n}"), "tag"));
    let own =
        [entity("note"), entity("tag"), table(true), policy("a"), query("all".into(), "note")];
    for node in others.chain(own) {
        graph = with(&graph, &node);
    }
    analyses(&mut database, &graph);
    graph = with(&graph, &policy("b"));
    assert_eq!(analyses(&mut database, &graph), 2, "the read policy and its query");
    graph = with(&graph, &table(false));
    assert_eq!(analyses(&mut database, &graph), 3, "the state, the read policy and the document");
    let mut wider = entity("note");
    wider["fields"].as_array_mut().unwrap().push(json!({"id": "title", "valueType": string}));
    assert_eq!(analyses(&mut database, &with(&graph, &wider)), 2, "the entity and its query");
}
