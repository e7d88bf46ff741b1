//! What an operator types, and what comes back.

use std::fs;

use super::*;
use crate::deployed::{DEPLOYMENT, deploy};
use crate::folder::repository;

fn refusal(mut command: std::process::Command) -> String {
    Server::try_spawn(&mut command).err().expect("it started")
}

#[test]
fn a_dry_run_shows_rows_while_a_server_runs_and_writes_nothing() {
    let folder = stock_with(5);
    let mut server = Server::start(&folder, &[]);
    change(&folder, json!([rename("field_count", "field_amount")]));
    let before = data(&folder, "export").stdout;
    let shown = data(&folder, "migrate GRAPH --dry-run").exits(0).stdout;
    assert_has(
        &shown,
        "(rename-field): 5 values\n    before {\"field_id\":\"i0\",\"field_count\":0}\n    after  {\"field_id\":\"i0\",\"field_amount\":0}\n",
    );
    assert_has(&data(&folder, "migrate GRAPH").exits(2).stderr, "another axiom process");
    assert_eq!(data(&folder, "export").stdout, before);
    server.stop();

    let report = data(&folder, "migrate GRAPH --format json").exits(0).json();
    assert_eq!(
        (&report["phase"], &report["alreadyAtTarget"]),
        (&json!("completed"), &json!(false))
    );
    let status = data(&folder, "status").exits(0).json();
    assert_eq!((&status["schemaVersion"], &status["phase"]), (&json!(2), &json!("idle")));
    assert_eq!(status["history"][0]["operationIds"][0], report["operations"][0]["operationId"]);
    assert_has(&data(&folder, "migrate GRAPH").exits(0).stdout, "Nothing to migrate");
}

#[test]
fn a_development_server_migrates_by_itself_until_a_step_loses_data() {
    let folder = stock_with(1);
    let note = json!({"id": "field_note", "valueType": {"$type": "string"}});
    change(
        &folder,
        json!([{"op": "addField", "entityId": "entity_item", "field": note, "populate": {"$expr": "'new'"}}]),
    );
    assert_eq!(
        Server::start(&folder, &[]).snapshot("")["states"]["state_items"][0]["field_note"],
        "new"
    );

    change(&folder, json!([{"op": "removeField", "fieldId": "field_note", "cascade": true}]));
    let said = refusal(Server::command(&folder, &[]));
    let refused = data(&folder, "migrate GRAPH --format json").exits(1).json();
    assert_eq!(refused["code"], "MIGRATION_APPROVAL_REQUIRED");
    let command = refused["command"].as_str().unwrap();
    assert_has(&said, &format!("run `{command}`"));
    folder.run(&command.split(' ').skip(1).collect::<Vec<_>>()).exits(0);
    assert_eq!(Server::start(&folder, &[]).snapshot("")["states"]["state_items"], items(1, 0));
}

#[test]
fn a_deployment_takes_one_transaction_and_one_command() {
    let folder = stock_with(2);
    deploy(&folder, json!({}));
    let old_graph = folder.read(GRAPH);
    change(&folder, json!([rename("state_items", "state_stock")]));
    data(&folder, "migrate GRAPH --deployment deployment.json").exits(0);
    assert_eq!(
        Server::deployed(&folder, &[]).snapshot("")["states"],
        json!({"state_stock": items(2, 0)})
    );

    change(&folder, json!([recount("COUNT + 1")]));
    folder.run(&["deployment", GRAPH, "--update"]).exits(0);
    let command = format!("run `axiom data migrate {GRAPH} --data data --deployment {DEPLOYMENT}`");
    assert_has(&refusal(Server::deployed_command(&folder, &[])), &command);
    assert_has(&refusal(Server::command(&folder, &[])), "a deployment has used this store");
    folder.write(GRAPH, old_graph);
    deploy(&folder, json!({}));
    assert_has(&refusal(Server::deployed_command(&folder, &[])), "SCHEMA_IDENTITY_REQUIRED");
}

#[test]
fn a_transform_that_fails_names_its_row_and_changes_nothing() {
    let folder = stock_with(5);
    change(&folder, json!([recount("1 / (COUNT - 3)")]));
    let before = data(&folder, "export").stdout;
    assert_has(&data(&folder, "migrate GRAPH").exits(1).stderr, r#"state_items/3 (field_id "i3")"#);
    assert_eq!(data(&folder, "export").stdout, before);
}

#[test]
fn an_export_carries_its_schema_and_an_older_one_is_stored_to_be_migrated() {
    let folder = stock_with(2);
    let (first_graph, first) = (folder.read(GRAPH), data(&folder, "export").stdout);
    change(&folder, json!([recount("COUNT + 1")]));
    data(&folder, "migrate GRAPH").exits(0);
    let second = data(&folder, "export").stdout;
    assert_eq!(parse(&second)["format"], "axiom.data.v3");

    let copy = Folder::with(folder.read(GRAPH));
    copy.write("export.json", &second);
    data(&copy, "import GRAPH export.json").exits(0);
    assert_eq!(data(&copy, "export").stdout, second);
    copy.write(GRAPH, first_graph);
    assert_has(&data(&copy, "import GRAPH export.json --replace").exits(1).stderr, "at schema 2");

    change(&folder, json!([recount("COUNT + 1")]));
    for older in [first, second] {
        folder.write("export.json", older);
        let said =
            data(&folder, "import GRAPH export.json --replace --discard-newer").exits(0).stdout;
        assert_has(&said, "run `axiom data migrate");
        data(&folder, "migrate GRAPH").exits(0);
        assert_eq!(data(&folder, "export").json()["states"]["state_items"], items(2, 2));
    }
}

#[test]
fn the_sample_of_format_3_is_imported_and_migrated() {
    let folder = Folder::with(include_str!("../data/v3.graph.json"));
    folder.write("export.json", include_str!("../data/v3.json"));
    data(&folder, "import GRAPH export.json").exits(0);
    change(&folder, json!([recount("COUNT + 1"), rename("workflow_restock", "workflow_refill")]));
    let report = data(&folder, "migrate GRAPH --format json").exits(0).json();
    assert_eq!(report["incompatibleInstances"], 0);
    let exported = data(&folder, "export");
    assert_eq!(exported.json()["states"]["state_items"][0]["field_count"], 2);
    assert_eq!(exported.json()["schema"]["history"].as_array().unwrap().len(), 2);
    assert_has(&exported.stdout, r#""workflowId":"workflow_refill","status":"waiting""#);
}

#[test]
fn a_store_from_before_migrations_is_at_schema_1_and_migrates() {
    for sample in ["v1.sqlite", "v2.sqlite"] {
        let folder = stock();
        fs::create_dir(folder.path("data")).unwrap();
        let sample = repository("runtime/providers/tests/providers/persistence").join(sample);
        fs::copy(sample, folder.path("data/state.sqlite")).unwrap();
        assert_eq!(data(&folder, "status").exits(0).json()["schemaVersion"], 1);
        // The second sample has an unfinished effect.
        let send = json!({"id": "send", "kind": "integration-operation", "integrationId": "post",
            "mode": "effect", "resultType": {"$type": "string"}});
        let add = |node| json!({"op": "addNode", "node": node});
        change(
            &folder,
            json!([
                add(json!({"id": "post", "kind": "integration"})),
                add(send),
                recount("COUNT + 1")
            ]),
        );
        // The graph has none of the sample's states, so each is to be approved.
        let refused = data(&folder, "migrate GRAPH --format json").exits(1).json();
        let mut command = folder.command(AXIOM, &["data", "migrate", GRAPH, "--data", "data"]);
        for approval in refused["report"]["approvals"].as_array().unwrap() {
            command.args(["--approve", approval["id"].as_str().unwrap()]);
        }
        Ran::of(command, b"").exits(0);
        assert_eq!(data(&folder, "status").json()["schemaVersion"], 2);
    }
}
