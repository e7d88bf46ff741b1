//! Any value at any place in a workflow or a migration gets findings and answers, and no panic.

use axiom_analysis::compile::{CompileTarget, compile};
use axiom_analysis::database::Database;
use axiom_analysis::picture::{Focus, Picture};
use axiom_analysis::query::{Detail, Query, answer};
use axiom_schema::Id;
use axiom_syntax::graph::Graph;

use super::*;
use crate::migrations::{migration, populate, removal};

fn places(value: &Value, pointer: String, found: &mut Vec<String>) {
    let members = value.as_object().into_iter().flatten().map(|(key, it)| (key.clone(), it));
    let items = value.as_array().into_iter().flatten().enumerate();
    for (key, inner) in members.chain(items.map(|(position, it)| (position.to_string(), it))) {
        places(inner, format!("{pointer}/{key}"), found);
    }
    found.push(pointer);
}

#[test]
fn no_value_at_any_place_causes_a_panic() {
    let operations = [populate("title", "axiom_migration_old.name"), removal("name")];
    let history = [json!({"schemaVersion": 2}), migration(1, &operations)];
    let whole = graph(&surroundings(&[escalation(), history].concat()));
    let original: Value = serde_json::from_str(&whole.to_string()).unwrap();
    let mut pointers = vec!["/schemaVersion".to_owned()];
    for id in ["flow", "move", "begin", "board"] {
        places(&original["nodes"][id], format!("/nodes/{id}"), &mut pointers);
    }
    let odd = json!([null, true, 0, -1.5, 1e300, "", "wait", [], [null], {}, {"kind": "?"}]);
    let questions = json!([{"explainWorkflow": {"workflowId": "flow"}}, {"inspectSchema": {}},
        {"migrationImpact": {}}, {"getAccessMatrix": {"id": "flow"}}]);
    let mut questions: Vec<Query> = serde_json::from_value(questions).unwrap();
    questions[2].previous_mut().unwrap().set(&whole);
    let mut random = fastrand::Rng::with_seed(14);
    for pointer in &pointers {
        let mut document = original.clone();
        let value = random.choice(odd.as_array().unwrap()).unwrap();
        document.pointer_mut(pointer).unwrap().clone_from(value);
        let spoiled = Graph::parse(&document.to_string()).unwrap();
        let report = validate(&spoiled, None);
        for finding in report.errors.iter().chain(&report.lints) {
            assert!(document.pointer(&finding.pointer).is_some(), "{pointer}: {finding:?}");
        }
        let mut database = Database::new(&spoiled);
        for question in &questions {
            if let Ok(found) = answer(&mut database, question, Detail::Id) {
                serde_json::to_string(&found).unwrap();
            }
        }
        let compiled = compile(&mut database, CompileTarget::Server).map(|ir| json!(ir));
        assert_eq!(compiled.is_ok(), report.valid, "{pointer}");
        let drawn = Picture::of(&spoiled, None, Some(Focus { id: Id::new("flow"), depth: None }));
        assert!(drawn.is_ok() || document["nodes"]["flow"]["kind"] != "workflow", "{pointer}");
    }
}
