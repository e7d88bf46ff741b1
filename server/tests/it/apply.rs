//! `axiom apply`.

use serde_json::{Value, json};

use crate::support::{Folder, GRAPH, HISTORY, Ran, STARTER, addition, assert_has, broken};

fn apply(folder: &Folder, script: &Value, options: &[&str]) -> Ran {
    folder.pipe(&[&["apply", GRAPH, "-"], options].concat(), format!("{script:#}"))
}

#[test]
fn a_script_is_saved_and_its_changes_are_listed() {
    let folder = Folder::with(STARTER);
    folder.write(
        "tx.json",
        format!(
            "\u{feff}{}\r\n",
            json!({"$schema": "s", "reason": "Why", "operations": [addition("c")]})
        ),
    );
    assert_eq!(
        folder.run(&["apply", GRAPH, "tx.json"]).exits(0).stdout,
        format!("Why\n  add-node     c\nSaved 1 change to {GRAPH}.\n")
    );
    assert!(folder.has_node(GRAPH, "c"));

    let outcome = apply(&folder, &json!({"operations": [addition("d")]}), &["--format", "json"])
        .exits(0)
        .json();
    assert_eq!((&outcome["committed"], &outcome["results"]), (&json!(true), &json!(["d"])));
}

#[test]
fn a_script_cannot_command_a_ci_runner() {
    let script = json!({"reason": " ::error::a\n::error::b", "operations": [addition("##[error]c ##vso[task.complete]")]});
    let lines: Vec<_> = apply(&Folder::with(STARTER), &script, &[])
        .exits(0)
        .stdout
        .lines()
        .map(str::to_owned)
        .collect();
    assert_eq!(
        lines[..2],
        [
            r" \u{3a}:error::a\n::error::b",
            r"  add-node     #\u{23}[error]c #\u{23}vso[task.complete]"
        ]
    );
}

#[test]
fn a_dry_run_judges_without_saving() {
    let folder = Folder::with(STARTER);
    let script =
        json!([{"operations": [addition("c")]}, {"operations": [{"op": "removeNode", "id": "c"}]}]);
    assert_has(
        &apply(&folder, &script, &["--dry-run"]).exits(0).stdout,
        "2 changes would be saved",
    );
    let outcome = apply(&folder, &script[0], &["--dry-run", "--format", "json"]).exits(0).json();
    assert_eq!((&outcome["committed"], &outcome["accepted"]), (&json!(false), &json!(true)));
    assert_eq!(folder.read(GRAPH), STARTER);
}

#[test]
fn a_list_is_all_or_nothing() {
    let folder = Folder::with(STARTER);
    let then = |operation| json!([{"operations": [addition("c")]}, {"operations": [operation]}]);
    let invalid = then(json!({"op": "removeNode", "id": "text_heading"}));
    let refused = apply(&folder, &invalid, &[]).exits(1).stdout;
    assert_has(&refused, "error[INVALID_UI_CHILD]");
    assert_has(&refused, "transaction 2");
    let outcome = apply(&folder, &invalid, &["--format", "json"]).exits(1).json();
    assert_eq!(
        (&outcome["committed"], &outcome["transactions"][0]["committed"]),
        (&json!(false), &json!(false))
    );

    let error =
        apply(&folder, &then(addition("c")), &["--format", "json"]).exits(1).json()["error"].take();
    assert_eq!(
        (&error["code"], &error["pointer"]),
        (&json!("OPERATION_REFUSED"), &json!("/1/operations/0"))
    );
    assert_eq!(folder.read(GRAPH), STARTER);

    apply(&folder, &then(addition("d")), &[]).exits(0);
    assert!(folder.has_node(GRAPH, "c") && folder.has_node(GRAPH, "d"));
}

#[test]
fn the_gate_decides_about_a_broken_graph() {
    let folder = Folder::with(broken());
    assert_has(
        &apply(&folder, &json!({"operations": [addition("c")]}), &[]).exits(1).stdout,
        "INVALID_ACTION_REF",
    );
    apply(&folder, &json!({"operations": [addition("c")], "gate": "no-new-errors"}), &[]).exits(0);
}

#[test]
fn a_wrong_script_gets_its_place_named() {
    let folder = Folder::with(STARTER);
    let slip = apply(&folder, &json!({"operations": [{"op": "removeNod"}]}), &[]).exits(1).stderr;
    assert_has(
        &slip,
        "<stdin>:4:13: /operations/0/op: unknown value `removeNod`; did you mean `removeNode`?",
    );
    assert_has(
        &folder.pipe(&["apply", GRAPH, "-"], "{\"operations\": [],}").exits(1).stderr,
        "1:18: trailing comma",
    );
    let twice = r#"{"operations": [{"op": "addText", "text": {"value": "a", "value": "b"}}]}"#;
    assert_has(
        &folder.pipe(&["apply", GRAPH, "-"], twice).exits(1).stderr,
        "the key `value` is written twice",
    );
    assert_has(&folder.run(&["apply", GRAPH, GRAPH]).exits(1).stderr, "this is a graph");
    assert_has(
        &apply(&folder, &json!([addition("c")]), &[]).exits(1).stderr,
        r#"{"operations": […]}"#,
    );
    assert_has(&folder.run(&["apply", GRAPH, "-"]).exits(1).stderr, "empty");
    assert_has(&folder.run(&["apply", GRAPH, "missing"]).exits(2).stderr, "cannot read missing");
}

fn scenario(graph: &str, count: i32) -> String {
    json!({"name": "a \"<b>|\n::error::", "graph": graph, "expectedState": {"count": count}})
        .to_string()
}

fn counting_from(count: i32) -> Value {
    json!({"operations": [{"op": "addState", "state": {"id": "count", "authority": "server", "initialValue": count,
        "valueType": {"kind": "primitive", "primitive": "number"}}}]})
}

#[test]
fn with_tests_it_saves_only_if_they_pass_on_the_changed_graph() {
    let folder = Folder::with(STARTER);
    folder.write("tests/one.axiom-test.json", scenario("../app.axiom.json", 1));
    folder.write("tests/other.axiom.json", STARTER);
    folder.write("tests/other.axiom-test.json", scenario("other.axiom.json", 2));

    let refused = apply(&folder, &counting_from(2), &["--test", "tests"]).exits(1).stdout;
    assert_has(&refused, "`count` differs");
    assert_has(&refused, "Ran 1 scenario: 0 passed, 1 failed.\nRefused");
    assert!(!refused.contains("\n::error::"), "{refused}");
    for script in [counting_from(2), json!([counting_from(2)])] {
        let answer =
            apply(&folder, &script, &["--test", "tests", "--format", "json"]).exits(1).json();
        assert_eq!(
            [&answer["committed"], &answer["accepted"], &answer["scenarios"][0]["ok"]],
            [false; 3]
        );
    }
    assert_has(
        &apply(&folder, &counting_from(1), &["--test", "tests", "--dry-run"]).exits(0).stdout,
        "1 passed",
    );
    assert_eq!(folder.read(GRAPH), STARTER);
    assert!(!folder.path(HISTORY).exists());

    let both = ["--test", "tests/one.axiom-test.json", "--test", "tests/other.axiom-test.json"];
    let saved = apply(&folder, &counting_from(1), &both).exits(0);
    assert_has(&saved.stdout, "1 passed, 0 failed.\nSaved 1 change");
    assert_has(&saved.stderr, "other.axiom-test.json is left out");
}

#[test]
fn tests_that_cannot_speak_for_the_graph_let_nothing_through() {
    let folder = Folder::with(STARTER);
    folder.write("empty/notes.txt", "");
    folder.write("foreign/other.axiom.json", STARTER);
    folder.write("foreign/a.axiom-test.json", scenario("other.axiom.json", 1));
    folder.write("misspelt.axiom-test.json", scenario("ap.axiom.json", 1));
    folder.write("torn.axiom-test.json", "{");
    for (path, status, cause) in [
        ("empty", 2, "holds no"),
        ("missing", 2, "cannot read missing"),
        ("foreign", 2, "no scenario under --test"),
        ("-", 2, "not stdin"),
        ("misspelt.axiom-test.json", 1, "ap.axiom.json"),
        ("torn.axiom-test.json", 1, "FAIL torn"),
    ] {
        let ran = apply(&folder, &counting_from(1), &["--test", path]).exits(status);
        assert_has(&(ran.stdout + &ran.stderr), cause);
    }
    assert_eq!(folder.read(GRAPH), STARTER);
}
