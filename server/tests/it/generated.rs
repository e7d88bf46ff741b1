//! Generated files are fresh, and our examples fit them.

use std::fs;

use serde_json::json;

use crate::support::{Folder, GRAPH, parse, repository};

#[test]
fn generated_files_are_fresh() {
    const COLD_CHAIN: &str = "fixtures/cold-chain.axiom.json";
    let folder = Folder::empty();
    folder.write(COLD_CHAIN, fs::read(repository(COLD_CHAIN)).unwrap());
    for (arguments, path) in [
        (&["reference"][..], "docs/reference/methods.md"),
        (&["reference", "--findings"], "docs/reference/findings.md"),
        (&["schema", "graph"], "schema/json/graph.schema.json"),
        (&["schema", "transaction"], "schema/json/transaction.schema.json"),
        (&["schema", "server-ir"], "schema/json/server-ir.schema.json"),
        (&["schema", "scenario"], "schema/json/scenario.schema.json"),
        (&["schema", "protocol"], "schema/json/protocol.schema.json"),
        (&["schema", "policies"], "schema/json/policies.schema.json"),
        (&["schema", "deployment"], "schema/json/deployment.schema.json"),
        (
            &["graph", COLD_CHAIN, "--focus", "event_reading_received", "--depth", "2", "--format", "svg"],
            "docs/cold-chain.svg",
        ),
    ] {
        let is_fresh = fs::read_to_string(repository(path)).ok() == Some(folder.run(arguments).exits(0).stdout);
        assert!(is_fresh, "{path} is stale. Run: cargo run -q -- {} > {path}", arguments.join(" "));
    }
}

#[test]
fn examples_fit_their_schemas_before_and_after_their_scripts() {
    let validator = |name| jsonschema::validator_for(&Folder::empty().run(&["schema", name]).json()).unwrap();
    let (graphs, scripts) = (validator("graph"), validator("transaction"));
    for (graph, script) in [
        ("fixtures/cold-chain.axiom.json", "fixtures/limit-parcels.axiom-tx.json"),
        ("server/starter/app.axiom.json", "server/starter/add-notes.axiom-tx.json"),
    ] {
        let (folder, script) =
            (Folder::with(fs::read(repository(graph)).unwrap()), fs::read_to_string(repository(script)).unwrap());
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
