//! The wrong and the right example on each rule's page.
//!
//! A `text` example is a whole file. A `json` example lists nodes, and objects without an `id` that
//! set top-level keys. The key `policies` holds the policies file, and `files` the included ones.
//! The right list is applied on top of the wrong one, where `{"id": ..}` alone removes a node.

use std::collections::BTreeSet;

use axiom_analysis::database::validate;
use axiom_analysis::loader::{Loader, Sources};
use axiom_analysis::rule::Rule;
use axiom_analysis::verdict::Target;
use axiom_schema::Id;
use serde_json::{Value, json};

/// Examples are too small to have routes, users and uses.
const INCIDENTAL: [&str; 3] =
    ["UNREACHABLE_UI_NODE", "UNUSED_NODE", "AUTHORIZATION_WITHOUT_PRINCIPAL"];

/// The first of each pair is never raised without another code, such as the second.
const COMPANIONS: [[&str; 2]; 2] = [
    ["MIGRATION_CHAIN_FORK", "MIGRATION_PATH_NOT_FOUND"],
    ["WORKFLOW_NO_TERMINAL", "INCOMPLETE_STEP"],
];

fn examples(page: &str) -> Vec<String> {
    let mut document = json!({"nodes": {}});
    let blocks = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    let texts = blocks.map(|(language, text)| {
        if language == "text" {
            return text.to_owned();
        }
        for item in serde_json::from_str::<Vec<serde_json::Map<_, _>>>(text).unwrap() {
            match item.get("id").and_then(Value::as_str) {
                Some(id) if item.len() == 1 => {
                    _ = document["nodes"].as_object_mut().unwrap().shift_remove(id)
                }
                Some(id) => document["nodes"][id] = item.clone().into(),
                None => document.as_object_mut().unwrap().extend(item),
            }
        }
        document.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        document.to_string()
    });
    texts.collect()
}

fn codes(rule: &Rule, text: &str) -> BTreeSet<&'static str> {
    let document = serde_json::from_str::<Value>(text).unwrap_or_default();
    let mut sources = Sources::of_document(text.to_owned());
    sources.policies = document.get("policies").map(Value::to_string);
    for (path, file) in document["files"].as_object().into_iter().flatten() {
        sources.included.push((Id::new(path), file.to_string().into()));
    }
    let graph = Loader::default().load(&sources, None);
    let findings = match graph.map(|graph| validate(&graph, Some(Target::Browser))) {
        Ok(report) => [report.errors, report.warnings, report.lints].concat(),
        Err(unreadable) => vec![*unreadable.finding],
    };
    for finding in &findings {
        assert!(finding.help.as_ref().is_some_and(|help| !help.is_empty()), "{finding:?}");
    }
    findings
        .iter()
        .map(|finding| finding.code)
        .filter(|code| *code == rule.code() || !INCIDENTAL.contains(code))
        .collect()
}

#[test]
fn each_wrong_example_raises_its_code_alone_and_each_right_one_nothing() {
    let failures = Rule::all().filter_map(|rule| {
        assert!(rule.page().contains("\nTo mend it: "), "{} says how to mend it", rule.code());
        let found: Vec<_> = examples(rule.page()).iter().map(|text| codes(rule, text)).collect();
        let pair = COMPANIONS.into_iter().find(|[code, _]| *code == rule.code());
        (found != [BTreeSet::from(pair.unwrap_or([rule.code(); 2])), BTreeSet::new()])
            .then(|| format!("{}: {found:?}", rule.code()))
    });
    assert_eq!(failures.collect::<Vec<_>>(), [""; 0]);
}
