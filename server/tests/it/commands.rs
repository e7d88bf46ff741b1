//! `axiom init`, `query` and `explain`.

use std::path::Path;

use axiom_agent_api::Rule;
use axiom_schema::protocol::{Request, SnapshotRequest};
use serde_json::json;

use crate::support::{AXIOM, Folder, GRAPH, STARTER, assert_has};

#[test]
fn init_suggests_commands_that_work_and_leave_no_findings() {
    let folder = Folder::empty();
    let steps = folder.run(&["init", "my app's folder"]).exits(0).stdout;
    let path = format!("{}:/usr/bin:/bin", Path::new(AXIOM).parent().unwrap().display());
    let commands: Vec<_> = steps.lines().filter(|line| line.starts_with("  axiom ")).collect();
    assert_eq!(commands.len(), 5);
    for command in commands {
        assert!(
            folder
                .command("sh", &["-c", command])
                .env("PATH", &path)
                .output()
                .unwrap()
                .status
                .success(),
            "{command}"
        );
        assert_eq!(folder.run(&["check"]).exits(0).stdout, "Checked 1 file: no findings.\n");
        assert_has(&folder.run(&["test"]).exits(0).stdout, "Ran 1 scenario: 1 passed, 0 failed.");
    }
    assert!(folder.has_node("my app's folder/app.axiom.json", "input_notes"));
}

#[test]
fn init_keeps_the_history_out_of_git_or_says_how() {
    let folder = Folder::empty();
    folder.run(&["init"]).exits(0);
    folder.run(&["apply", GRAPH, "add-notes.axiom-tx.json"]).exits(0);
    folder.write(".axiom-data/state.sqlite", "");
    let status = folder
        .command("sh", &["-c", "git init -q && git status --short --ignored"])
        .output()
        .unwrap();
    let status = String::from_utf8(status.stdout).unwrap();
    assert_has(&status, "?? app.axiom.json\n");
    assert_has(&status, "!! .app.axiom.json.history\n");
    assert_has(&status, "!! .axiom-data/\n");

    folder.write("other/.gitignore", "mine");
    assert_has(
        &folder.run(&["init", "other"]).exits(0).stdout,
        "the line `.*.axiom.json.*` in .gitignore",
    );
    assert_eq!(folder.read("other/.gitignore"), "mine");
}

#[test]
fn init_overwrites_nothing() {
    let folder = Folder::with("mine");
    assert_has(&folder.run(&["init"]).exits(2).stderr, "already exists");
    assert_eq!((folder.read(GRAPH), folder.names()), ("mine".to_owned(), vec![GRAPH.to_owned()]));
}

#[test]
fn query_takes_parameters_with_white_space_around_them() {
    let arguments = ["query", GRAPH, "findDestructiveActions", r#" {"detail": "id"}"#];
    let answer = Folder::with(STARTER).run(&arguments).exits(0).json();
    assert_eq!(answer, json!(["action_delete_task"]));
}

#[test]
fn explain_lists_rules_and_shows_one() {
    let folder = Folder::empty();
    let list = folder.run(&["explain"]).exits(0).stdout;
    assert!(
        list.lines().any(|line| line.starts_with("INVALID_JSON ") && line.contains(" error ")),
        "{list}"
    );
    assert_has(
        &folder.run(&["explain", "invalid-json"]).exits(0).stdout,
        Rule::find("INVALID_JSON").unwrap().page().trim_end(),
    );
}

#[test]
fn wrong_usage_exits_2() {
    for arguments in [
        &[][..],
        &["chek"],
        &["schema", "nothing"],
        &["check", "--format", "xml"],
        &["rpc", "missing"],
    ] {
        assert_eq!(Folder::empty().run(arguments).exits(2).stdout, "");
    }
}

#[test]
fn the_protocol_schema_describes_rows_and_takes_null_for_an_optional_key() {
    let definitions = Folder::empty().run(&["schema", "protocol"]).json()["$defs"].take();
    let schema_of = |name: &str| {
        jsonschema::validator_for(&json!({"$defs": definitions, "$ref": format!("#/$defs/{name}")}))
            .unwrap()
    };
    let schema = schema_of("Request");
    let protocol = "axiom.protocol.v1";
    let request = |changes| json!({"protocol": protocol, "kind": "snapshot", "changes": changes, "sinceRevision": null});
    assert!(schema.is_valid(&request(json!("rows"))) && schema.is_valid(&request(json!(null))));
    assert!(!schema.is_valid(&request(json!("columns"))));
    let parsed = Request::<serde_json::Value>::parse(&request(json!(null)).to_string());
    assert!(matches!(parsed, Ok(Request::Snapshot(SnapshotRequest { since_revision: None, .. }))));

    let schema = schema_of("Response");
    let answer = |put, stale| {
        json!({"kind": "snapshot", "protocol": protocol, "snapshot": {"revision": 1, "states": {}}, "stale": stale,
            "rows": {"state_tasks": {"replace": true, "put": put, "delete": []}}})
    };
    assert!(schema.is_valid(&answer(json!([[7, {}]]), json!(["state_open"]))));
    assert!(
        !schema.is_valid(&answer(json!([{}]), json!([])))
            && !schema.is_valid(&answer(json!([]), json!([1])))
    );
}
