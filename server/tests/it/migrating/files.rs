//! The scripts and the deployment beside a graph, and how they are saved with it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{SCENARIO, rename, shop};
use crate::support::{Folder, GRAPH, HISTORY, assert_has, parse};

const DEPLOYMENT: &str = "deployment.json";

#[test]
fn the_deployment_follows_and_its_plan_is_still_to_be_reviewed() {
    let folder = shop();
    folder
        .run(&["deployment", GRAPH, "--grant", "integration_bank", "--grant", "storage_receipts"])
        .exits(0);
    let before = folder.read(DEPLOYMENT);
    let names = [
        ("storage_receipts", "storage_papers"),
        ("integration_bank", "integration_till"),
        ("subscription_payments", "subscription_money"),
    ];
    let answer = folder.migrate(names.iter().map(|(from, to)| rename(from, to)).collect());
    let quoted = |id| format!("\"{id}\"");
    let expected =
        names.iter().fold(before, |text, (from, to)| text.replace(&quoted(from), &quoted(to)));
    assert_eq!(folder.read(DEPLOYMENT), expected);
    assert_has(&answer["files"][0]["notes"].to_string(), "`planHash` stays");
    assert_eq!(folder.graph()["nodes"]["subscription_money"]["source"], "subscription_payments");

    assert_has(&folder.run(&["deployment", GRAPH, "--check"]).exits(1).stderr, "has 1 problem");
    folder.run(&["deployment", GRAPH, "--update"]).exits(0);
    folder.run(&["deployment", GRAPH, "--check"]).exits(0);
}

#[test]
fn a_script_follows_and_still_applies() {
    let folder = shop();
    let script = r#"{"reason": "field_status", "operations": [
        {"op": "patchNode", "id": "trigger_paid", "pointer": "/arguments/param_status", "value": {"$expr": "'closed'"}},
        {"op": "addConstraint", "constraint": {"id": "rule", "entityId": "entity_order", "message": "field_status",
          "expression": {"$expr": "entity_order.field_status != 'paid' || entity_order.field_note != 'field_status'"}}}]}"#;
    folder.write("later.axiom-tx.json", script);
    let renames = json!({"operations": [
        rename("field_status", "field_stage"), rename("param_status", "param_stage"),
        {"op": "renameEnumValue", "fieldId": "field_stage", "from": "paid", "to": "settled"}]});
    folder.write("now.axiom-tx.json", renames.to_string());
    folder.run(&["apply", GRAPH, "now.axiom-tx.json"]).exits(0);
    let expected = script
        .replace("/param_status", "/param_stage")
        .replace(".field_status != 'paid'", ".field_stage != 'settled'");
    assert_eq!(folder.read("later.axiom-tx.json"), expected);
    assert_eq!(parse(&folder.read("now.axiom-tx.json")), renames);
    folder.run(&["apply", GRAPH, "later.axiom-tx.json"]).exits(0);
}

#[test]
fn the_files_of_other_graphs_and_links_are_left_alone() {
    let folder = shop();
    let theirs = folder.read(SCENARIO).replace("app.axiom", "other.axiom");
    let script = json!({"operations": [{"op": "removeNode", "id": "state_visits"}]}).to_string();
    folder.write("other.axiom.json", folder.read(GRAPH));
    folder.write("tests/other.axiom-test.json", &theirs);
    for name in
        ["app.axiom-tx.json", "other.axiom-tx.json", "whose.axiom-tx.json", "tests/real.txt"]
    {
        folder.write(
            name,
            if name.ends_with("txt") { folder.read(SCENARIO) } else { script.clone() },
        );
    }
    symlink("real.txt", folder.path("tests/link.axiom-test.json")).unwrap();
    let answer =
        folder.run_script(json!([rename("state_visits", "state_hits")]), &[]).exits(0).json();
    let outcome = |file: &Value| format!("{} {}", file["path"].as_str().unwrap(), file["changed"]);
    assert_eq!(
        answer["files"].as_array().unwrap().iter().map(outcome).collect::<Vec<_>>(),
        [
            "app.axiom-tx.json true",
            "tests/link.axiom-test.json false",
            &format!("{SCENARIO} true"),
            "whose.axiom-tx.json false"
        ]
    );
    assert_eq!(folder.read("tests/other.axiom-test.json"), theirs);
    assert_has(&folder.read("tests/real.txt"), "state_visits");
}

#[test]
fn an_id_that_is_also_a_key_of_the_format_is_renamed_only_in_data() {
    let folder = shop();
    let before = folder.read(SCENARIO);
    folder.migrate(json!([rename("field_note", "value"), rename("param_id", "kind")]));
    folder.migrate(json!([rename("value", "field_note"), rename("kind", "param_id")]));
    assert_eq!(folder.read(SCENARIO), before);
}

#[test]
fn a_save_that_fails_at_its_last_step_leaves_every_file() {
    let folder = shop();
    let before = [GRAPH, SCENARIO].map(|name| folder.read(name));
    // The history is rewritten through this name, once all the new texts wait beside their files.
    fs::remove_file(folder.path(HISTORY)).unwrap();
    fs::create_dir(folder.path(&format!("{HISTORY}.tmp"))).unwrap();
    folder.run_script(json!([rename("field_note", "field_remark")]), &["--migrate"]).exits(2);
    assert_eq!([GRAPH, SCENARIO].map(|name| folder.read(name)), before);
    assert_eq!(fs::read_dir(folder.path("tests")).unwrap().count(), 1);
}

#[test]
fn without_autosave_the_files_follow_as_they_are_at_the_save() {
    let folder = shop();
    let mut client = folder.serve();
    client.call("graph/open", json!({"path": GRAPH, "autosave": false}));
    client.commit(rename("field_note", "field_remark"));
    client.commit(rename("field_remark", "field_comment"));
    let edited = folder.read(SCENARIO).replace("An open order", "Edited");
    folder.write(SCENARIO, &edited);
    client.call("graph/save", json!({}));
    assert_eq!(folder.read(SCENARIO), edited.replace("field_note", "field_comment"));
}

/// The sample is of a save that was killed after it had replaced the document. It renames `count`,
/// with `migrate`. Users may have one: never regenerate it.
#[test]
fn the_third_format_is_finished_and_reverted() {
    let files: BTreeMap<String, String> =
        serde_json::from_str(include_str!("v3/interrupted.json")).unwrap();
    let folder = Folder::empty();
    for (name, text) in &files {
        folder.write(name, text);
    }
    let (scenario, mut client) = ("tests/count.axiom-test.json", folder.serve());
    assert_eq!(folder.read(scenario), files[scenario].replace("\"count\"", "\"total\""));
    let change = client.call("graph/history", json!({}))[0]["id"].take();
    let answer = client.call("graph/revert", json!({"changeId": change}));
    assert_eq!(answer["migration"]["operations"][0]["to"], "count");
    assert_eq!(folder.read(scenario), files[scenario]);
}
