use std::fs;

use serde_json::json;

use super::{FILE, POLICIES, application, misspelt, rename, telemetry};
use crate::support::{AXIOM, Client, Folder, GRAPH, STARTER, addition, assert_has, parse};

#[test]
fn an_outside_change_to_the_policies_is_taken_in() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let mut is_valid = || client.call("graph/validate", json!({}))["valid"] == true;
    for (text, expected) in [(&*misspelt(), false), (POLICIES, true), ("{", false)] {
        folder.write(FILE, text);
        assert_eq!(is_valid(), expected);
    }
    fs::remove_file(folder.path(FILE)).unwrap();
    assert!(is_valid());
    folder.write(FILE, b"\xff");
    assert_eq!(
        client.refused("GRAPH_UNREADABLE", "graph/validate", json!({}))["data"]["path"],
        FILE
    );

    let staged = {
        fs::remove_file(folder.path(FILE)).unwrap();
        json!({"transactionId": client.stage(telemetry(9))})
    };
    folder.write(FILE, POLICIES);
    client.call("transaction/commit", staged);
    let saved = parse(&folder.read(FILE));
    assert_eq!(
        (&saved["streamPolicy"][0]["path"], &saved["serverTelemetry"]["maxSeries"]),
        (&json!("/feed"), &json!(9))
    );
}

#[test]
fn an_authority_runs_the_staged_policies_and_a_recording_keeps_them() {
    let folder = application();
    let mut client = folder.serve();
    let staged = client.stage(telemetry(9));
    let started = client.call("authority/start", json!({"transactionId": staged}));
    let recorded = client.call("authority/record", started);
    assert_eq!(recorded["policies"]["serverTelemetry"], json!({"maxSeries": 9}));
    folder.pipe(&["test", "-"], recorded.to_string()).exits(0);

    let started = client.call("authority/start", json!({}));
    let recorded = client.call("authority/record", started);
    assert_eq!((&recorded["graph"], recorded.get("policies")), (&json!(GRAPH), None));
    assert_has(
        &client.ask("authority/start", json!({"policies": {}}))["error"].to_string(),
        "goes with `serverIR`",
    );
}

#[test]
fn a_document_brings_its_policies_to_its_file_and_to_a_copy() {
    let folder = Folder::empty();
    let mut client = Client::start(folder.command(AXIOM, &["rpc"]));
    client.call("graph/open", json!({"document": parse(STARTER), "policies": parse(POLICIES)}));
    client.commit(rename("state_tasks", "state_chores"));
    client.call("graph/save", json!({"path": GRAPH}));
    client.call("graph/save", json!({"path": "copy.axiom.json"}));
    assert_eq!(parse(&folder.read(FILE)), parse(&POLICIES.replace("tasks", "chores")));
    assert_eq!(folder.read("copy.policies.json"), folder.read(FILE));
    folder.run(&["check"]).exits(0);

    client.call("graph/open", json!({"document": parse(STARTER), "policies": {}}));
    client.call("graph/save", json!({"path": "bare.axiom.json"}));
    assert!(!folder.path("bare.policies.json").exists());
    client.call("graph/save", json!({"path": "copy.axiom.json", "overwrite": true}));
    assert_eq!(folder.read("copy.policies.json"), folder.read(FILE));
}

#[test]
fn unsaved_commits_are_carried_onto_changed_policies() {
    let folder = application();
    let mut client = folder.serve();
    client.call("graph/open", json!({"path": GRAPH, "autosave": false}));
    client.commit(telemetry(9));
    client.commit(addition("a"));
    folder.write(FILE, POLICIES.replace("/feed", "/news"));
    client.call("graph/save", json!({}));
    for part in ["/news", "maxSeries"] {
        assert_has(&folder.read(FILE), part);
    }
    assert!(folder.has_node(GRAPH, "a"));
}

#[test]
fn a_deleted_graph_is_written_anew_beside_its_own_policies() {
    let folder = application();
    let mut client = folder.serve();
    std::fs::remove_file(folder.path(GRAPH)).unwrap();
    folder.write(FILE, POLICIES.replace("/feed", "/news"));
    client.refused("SAVE_FAILED", "graph/save", json!({"path": GRAPH}));
    folder.write(FILE, POLICIES);
    client.call("graph/save", json!({"path": GRAPH}));
    assert_eq!((folder.read(GRAPH), folder.read(FILE)), (STARTER.to_owned(), POLICIES.to_owned()));
}
