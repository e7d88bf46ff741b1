//! No JSON value at any place in a graph causes a panic, and every finding about it points at
//! something.

use axiom_agent_api::{AnyReport, Detail, Graph, Query, ReportForm, Target, Workspace};
use axiom_schema::json::pointer_step;
use serde_json::{Map, Value, json};

const GRAPH: &str = include_str!("../../../fixtures/cold-chain.axiom.json");

fn places(value: &Value, pointer: String, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            for (index, item) in (0..).zip(items) {
                places(item, format!("{pointer}/{index}"), found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members.iter() {
                places(member, pointer.clone() + &pointer_step(key), found);
            }
        }
        _ => {}
    }
    found.push(pointer);
}

/// Each query that can be asked with `id` for all its required parameters.
fn queries(schema: &Value, id: &str) -> Vec<Query> {
    let variants = schema["oneOf"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|variant| variant["properties"].as_object().unwrap());
    let asked = variants.filter_map(|(name, parameters)| {
        let required =
            parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let argument = |key| match key {
            "location" => json!({"kind": "state", "stateId": id}),
            "expression" => json!({"kind": "expression-ref", "expressionId": id}),
            _ => json!(id),
        };
        serde_json::from_value(
            json!({name: required.map(|key| (key.into(), argument(key))).collect::<Map<_, _>>()}),
        )
        .ok()
    });
    asked.collect()
}

#[test]
fn no_value_at_any_place_causes_a_panic() {
    let rounds = std::env::var("AXIOM_SEEDS").map_or(150, |rounds| rounds.parse().unwrap());
    let mut original: Value = serde_json::from_str(GRAPH).unwrap();
    original["theme"] = json!({"defaults": {"density": "compact"}, "buttons": {"gap": "small"}, "colors": {"dark": {}}});
    original["edges"] = json!({"e": {"id": "e", "from": "state_audit", "to": "entity_user", "kind": "reads", "metadata": {"fieldIds": []}}});
    let mut pointers = Vec::new();
    places(&original, String::new(), &mut pointers);
    let odd = json!([null, true, 0, -1.5, 1e300, "", " ", "\u{0}/~é", [], [null], [[]], {}, {"kind": null}, {"kind": "?"}, {"": {}}]);
    let (odd, schema) = (odd.as_array().unwrap(), schemars::schema_for!(Query).to_value());
    assert!(queries(&schema, "state_audit").len() > 60);

    let mut workspace = Workspace::new(Graph::parse(GRAPH).unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..rounds {
        let (mut document, mut spoiled) = (original.clone(), Vec::new());
        for _ in 0..30 {
            let place = random.choice(&pointers).unwrap();
            // Parts from elsewhere in the graph get past the shape check, and so reach the rules
            // behind it.
            let value = if random.bool() {
                random.choice(odd)
            } else {
                original.pointer(random.choice(&pointers).unwrap())
            };
            if let Some(part) = document.pointer_mut(place) {
                *part = value.unwrap().clone();
                spoiled.extend(place.split('/').nth(2));
            }
        }
        let Ok(graph) = workspace.graph(None).unwrap().reparse(&document.to_string()) else {
            continue;
        };
        workspace.adopt(graph);
        let Ok(AnyReport::Full(report)) =
            workspace.validate(None, Some(Target::Browser), ReportForm::Full)
        else {
            panic!()
        };
        for finding in report.errors.iter().chain(&report.warnings).chain(&report.lints) {
            assert!(document.pointer(&finding.pointer).is_some(), "round {round}: {finding:?}");
        }
        let all = queries(&schema, spoiled[0]);
        for query in random.choose_multiple(&all, 25) {
            if let Ok(answer) = workspace.query(None, query, Detail::Summary) {
                serde_json::to_string(&answer).unwrap();
            }
        }
    }
}
