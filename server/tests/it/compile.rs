//! `axiom compile` and `graph/compile`.

use std::fs;

use serde_json::json;

use crate::support::{Folder, GRAPH, STARTER, addition, assert_has, broken, parse, repository};

#[test]
fn the_server_ir_fits_its_schema() {
    let folder = Folder::with(fs::read(repository("fixtures/cold-chain.axiom.json")).unwrap());
    let schema = jsonschema::validator_for(&folder.run(&["schema", "server-ir"]).json()).unwrap();
    let mut ir = folder.run(&["compile", GRAPH, "--target", "server"]).exits(0).json();
    schema.validate(&ir).unwrap();
    assert_eq!(ir, folder.serve().call("graph/compile", json!({"target": "server"})));
    ir["contract"] = "axiom.server.v99".into();
    assert!(!schema.is_valid(&ir));
}

#[test]
fn a_staged_graph_compiles_apart_from_the_committed_one() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let staged = client.stage(addition("rule"));
    let has_rule = |ir: serde_json::Value| ir["nodes"].get("rule").is_some();
    assert!(has_rule(
        client.call("graph/compile", json!({"target": "client", "transactionId": staged}))
    ));
    assert!(!has_rule(client.call("graph/compile", json!({"target": "client"}))));
}

#[test]
fn an_invalid_graph_is_refused_with_its_errors() {
    let folder = Folder::with(broken());
    let ran = folder
        .run(&["compile", GRAPH, "--target", "client", "--allow", "INVALID_ACTION_REF"])
        .exits(1);
    assert_has(&ran.stderr, "action_add_tsk");
    assert_eq!(ran.stdout, "");
    let error =
        folder.serve().refused("GRAPH_INVALID", "graph/compile", json!({"target": "server"}));
    assert_eq!(error["data"]["errors"][0]["nodeId"], "button_add_task");
    folder.run(&["compile", "missing", "--target", "server"]).exits(2);
}

#[test]
fn only_the_command_refuses_a_hazard_and_only_until_it_is_allowed() {
    let mut graph = parse(STARTER);
    graph["nodes"]["loop"] = json!({"id": "loop", "kind": "action", "operations": [{"kind": "invoke", "actionId": "loop"}]});
    let folder = Folder::with(graph.to_string());
    for target in ["server", "client"] {
        let compile = |code| folder.run(&["compile", GRAPH, "--target", target, "--allow", code]);
        assert_has(&compile("SERVER_ONLY_LEAK").exits(1).stderr, "add --allow DEPENDENCY_CYCLE");
        let allowed = compile("DEPENDENCY_CYCLE").exits(0).json();
        assert_eq!(allowed, folder.serve().call("graph/compile", json!({"target": target})));
    }
}
