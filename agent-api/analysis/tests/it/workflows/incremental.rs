//! A database that follows edits of workflows and migrations must agree with a new one.

use std::collections::BTreeSet;

use axiom_analysis::database::Database;
use axiom_schema::Id;

use super::*;
use crate::migrations::{migration, populate, removal};
use crate::tables::plain;

fn variants() -> Vec<Value> {
    let helper = |body| json!({"id": "helper", "kind": "expression", "expression": x(body)});
    let bound = wait(json!({"bind": {"got": x("EVENT.title")}}));
    let bypassing = json!({"bypassReadPolicy": true});
    let second = |operations: &[Value]| with(migration(2, operations), json!({"id": "later"}));
    let others = [
        taking(flow(&[showing("given")]), "string"),
        flow(&[showing("helper()")]),
        flow(&[act("begin", json!({})), done()]),
        flow(&[wait(json!({"next": "act"})), act("note", json!({})), done()]),
        with(binding(flow(&[bound, showing("got")]), "string"), json!({"startPolicy": "rule"})),
        with(flow(&[act("note", json!({})), done()]), json!({"startPolicy": "rule"})),
        with(flow(&[done()]), json!({"instanceAccessPolicy": "rule"})),
        action("begin", &[start(json!({}))]),
        action("begin", &[start(json!({"given": x("item(jobs, 0).title")}))]),
        action("begin", &[]),
        action("note", &[retitle()]),
        of_system(with(action("note", &[retitle()]), bypassing)),
        action("done", &[]),
        allow(x("true")),
        allow(x("axiom_resource.status == 'waiting'")),
        helper("1"),
        helper("board"),
        json!({"id": "finished", "kind": "event", "payloadType": {"$type": "site"}}),
        migration(1, &[populate("gone", "1")]),
        migration(1, &[populate("title", "helper()")]),
        second(&[removal("gone")]),
        second(&[populate("title", "'a'")]),
        with(migration(1, &[]), json!({"id": "later"})),
    ];
    surroundings(&[&escalation()[..], &others].concat()).iter().map(plain).collect()
}

#[test]
fn findings_after_any_edits_are_those_from_scratch() {
    let (variants, mut random) = (variants(), fastrand::Rng::with_seed(14));
    let mut graph = graph(&surroundings(&[]));
    let mut database = Database::new(&graph);
    let mut codes = BTreeSet::new();
    for _ in 0..900 {
        let node = random.choice(&variants).unwrap();
        let id = Id::new(node["id"].as_str().unwrap());
        match random.usize(..12) {
            0 => _ = graph.remove_node(id),
            1 => {
                let mut document: Value = serde_json::from_str(&graph.to_string()).unwrap();
                document["schemaVersion"] = random.u32(1..=3).into();
                graph = axiom_syntax::graph::Graph::parse(&document.to_string()).unwrap();
            }
            _ => graph.put_node(graph.write_node(id, node, None).unwrap()),
        }
        database.switch_to(&graph);
        let report = validate(&graph, None);
        assert_eq!(database.verdict().report(database.index(), None), report, "after `{id}`");
        codes.extend(report.errors.iter().chain(&report.lints).map(|finding| finding.code));
    }
    for code in [
        "DUPLICATE_MIGRATION_OPERATION_ID",
        "FORGEABLE_SYSTEM_ACTION",
        "IMPURE_NAMED_EXPRESSION",
        "INVALID_MIGRATION_VERSION",
        "MIGRATION_CANNOT_RUN",
        "MIGRATION_CHAIN_FORK",
        "MIGRATION_PATH_NOT_FOUND",
        "READ_POLICY_CIRCUMVENTED",
        "SERVER_ONLY_LEAK",
        "UNGUARDED_ROW_WRITE",
        "WORKFLOW_ARGUMENT_MISMATCH",
        "WORKFLOW_DUPLICATE_STEP_ID",
        "WORKFLOW_RESTARTS_ITSELF",
    ] {
        assert!(codes.contains(code), "the edits never raised {code}");
    }
}
