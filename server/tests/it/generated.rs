//! Generated files are fresh, and our examples fit them.

use std::fs;

use expect_test::expect_file;
use serde_json::json;

use crate::support::{Folder, GRAPH, parse, repository};

/// `cargo xtask codegen` rewrites them.
#[test]
fn generated_files_are_fresh() {
    const COLD_CHAIN: &str = "fixtures/cold-chain.axiom.json";
    let folder = Folder::empty();
    folder.write(COLD_CHAIN, fs::read(repository(COLD_CHAIN)).unwrap());
    let hold = |path: &str, arguments: &[&str]| {
        expect_file![repository(path)].assert_eq(&folder.run(arguments).exits(0).stdout);
    };
    hold("docs/reference/methods.md", &["reference"]);
    hold("docs/reference/findings.md", &["reference", "--findings"]);
    for name in [
        "graph",
        "nodes",
        "policies",
        "transaction",
        "scenario",
        "server-ir",
        "client-ir",
        "protocol",
        "deployment",
    ] {
        hold(&format!("schema/json/{name}.schema.json"), &["schema", name]);
    }
    let focus = ["--focus", "event_reading_received", "--depth", "2", "--format", "svg"];
    hold("docs/cold-chain.svg", &[&["graph", COLD_CHAIN], &focus[..]].concat());
}

/// serde's defaults would pass over a misspelt setting in silence, and spell keys unlike the rest.
#[test]
fn every_object_of_a_deployment_is_closed_and_in_camel_case() {
    let schema = Folder::empty().run(&["schema", "deployment"]).json();
    let (mut pending, mut objects) = (vec![&schema], 0);
    while let Some(part) = pending.pop() {
        if let Some(keys) = part["properties"].as_object() {
            assert!(
                part["additionalProperties"] == false,
                "needs `#[serde(deny_unknown_fields)]`: {part:#}"
            );
            assert!(
                keys.keys().all(|key| !key.contains('_')),
                "needs `rename_all = \"camelCase\"`: {part:#}"
            );
            objects += 1;
        }
        pending.extend(part.as_object().into_iter().flat_map(|members| members.values()));
        pending.extend(part.as_array().into_iter().flatten());
    }
    assert!(objects > 10);
}

#[test]
fn examples_fit_their_schemas_before_and_after_their_scripts() {
    let validator =
        |name| jsonschema::validator_for(&Folder::empty().run(&["schema", name]).json()).unwrap();
    let (graphs, scripts) = (validator("graph"), validator("transaction"));
    for (graph, script) in [
        ("fixtures/cold-chain.axiom.json", "fixtures/limit-parcels.axiom-tx.json"),
        ("server/starter/app.axiom.json", "server/starter/add-notes.axiom-tx.json"),
    ] {
        let (folder, script) = (
            Folder::with(fs::read(repository(graph)).unwrap()),
            fs::read_to_string(repository(script)).unwrap(),
        );
        graphs.validate(&parse(&folder.read(GRAPH))).unwrap();
        scripts.validate(&parse(&script)).unwrap();
        folder.pipe(&["apply", GRAPH, "-"], script).exits(0);
        folder.run(&["check"]).exits(0);
        graphs.validate(&parse(&folder.read(GRAPH))).unwrap();
    }
    assert!(!scripts.is_valid(&json!({"operations": [{"op": "removeNode"}]})));
    assert!(
        !graphs.is_valid(&json!({"id": "a", "name": "a", "version": "1", "nodes": {"a": {"id": "a", "kind": "view"}}}))
    );
}
