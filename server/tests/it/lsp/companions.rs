//! Scenarios and transaction scripts, against their graphs.

use serde_json::{Value, json};

use super::editor::{Editor, codes, items, uri};
use crate::support::{Folder, GRAPH, STARTER, addition, assert_has, broken};

const SCENARIO: &str = include_str!("../../starter/tasks.axiom-test.json");
const SCRIPT: &str = include_str!("../../starter/add-notes.axiom-tx.json");

fn message(diagnostic: &Value) -> &str {
    diagnostic["message"].as_str().unwrap()
}

fn removal(id: &str) -> String {
    json!({"operations": [{"op": "removeNode", "id": id}]}).to_string()
}

#[test]
fn a_scenario_gets_the_load_errors_of_the_command_line() {
    let (folder, name) = (Folder::with(STARTER), "a.axiom-test.json");
    folder.write("invalid.axiom.json", broken());
    let (mut editor, uri) = (Editor::start(&folder, json!({})), uri(&folder, name));
    for (old, new, marked) in [
        ("\"restartAndReassert\": true", "\"restartAndReassert\": \"😀 yes\"", "😀 yes"),
        ("\"name\": \"tasks\",", "\"name\": \"😀\" \"x\",", "x"),
        ("\"graph\": \"app.axiom.json\",", "", "{"),
        ("app.axiom.json", "invalid.axiom.json", "invalid.axiom.json"),
        ("app.axiom.json", "missing.axiom.json", "missing.axiom.json"),
    ] {
        let text = format!("\u{feff}{}", SCENARIO.replace(old, new).replace('\n', "\r\n"));
        folder.write(name, &text);
        let ran = folder
            .run(&["test", folder.path(name).to_str().unwrap(), "--format", "json"])
            .exits(1)
            .json();
        editor.open(&uri, &text);
        let diagnostics = editor.diagnostics(&uri);
        assert_eq!(diagnostics.len(), 1, "{diagnostics:?}");
        assert_has(message(&ran["results"][0]["failures"][0]), message(&diagnostics[0]));
        assert_eq!(editor.marked(&uri, &diagnostics[0]["range"]), marked);
    }
}

#[test]
fn a_scenario_knows_the_ids_of_its_graph() {
    let folder = Folder::with(STARTER);
    folder.write("tests/.keep", "");
    let (mut editor, scenario) =
        (Editor::start(&folder, json!({})), uri(&folder, "tests/a.axiom-test.json"));
    editor.open(&scenario, &SCENARIO.replace("app.axiom", "../app.axiom"));
    assert_eq!(editor.diagnostics(&scenario), [] as [Value; 0]);
    let target = editor.at(&scenario, "definition", "\"action_|add_task\"")[0].take();
    assert_eq!(target["uri"], uri(&folder, GRAPH));
    assert_eq!(
        STARTER[editor.span(STARTER, &target["range"])].trim_matches('"'),
        "action_add_task"
    );
    assert_has(&editor.at(&scenario, "hover", "\"action_|add_task\"").to_string(), "Add task");
    assert!(!items(&editor.about(&scenario, "foldingRange", json!({}))).is_empty());

    editor.replace(&scenario, "action_delete_task", "action_del");
    let unknown = editor.diagnostics(&scenario).remove(0);
    assert_eq!(
        (editor.marked(&scenario, &unknown["range"]), &unknown["severity"]),
        ("action_del", &json!(2))
    );
    editor.replace(&scenario, "action_del\",", "action_del");
    editor.diagnostics(&scenario);
    assert_eq!(
        editor.at(&scenario, "completion", "\"action_del|\n")["items"][0]["label"],
        "action_delete_task"
    );
}

#[test]
fn a_scripts_errors_are_on_their_operations() {
    let (folder, name) = (Folder::with(STARTER), "a.axiom-tx.json");
    let (mut editor, uri) = (Editor::start(&folder, json!({})), uri(&folder, name));
    let after = |operation: Value| json!({"operations": [addition("constraint_a"), operation]});
    let route = json!({"op": "addRoute", "route": {"path": "/b", "viewId": "view_none"}});
    for (script, code, marked) in [
        (after(json!({"op": "removeNode", "id": "nothing"})), "OPERATION_REFUSED", "removeNode"),
        (
            after(json!({"op": "removeNode", "id": "view_tasks"})),
            "INVALID_ROUTE_VIEW",
            "removeNode",
        ),
        (after(route.clone()), "INVALID_ROUTE_VIEW", "view_none"),
        (
            json!([{"operations": [addition("constraint_b")]}, after(route)]),
            "INVALID_ROUTE_VIEW",
            "view_none",
        ),
        (after(json!({"op": "removeNod", "id": "x"})), "SCRIPT_UNREADABLE", "removeNod"),
    ] {
        folder.write(name, format!("{script:#}"));
        let refused = folder.run(&["apply", GRAPH, name, "--dry-run"]).exits(1);
        // Twice, since a trial must leave nothing behind.
        for _ in 0..2 {
            editor.open(&uri, &folder.read(name));
            let diagnostics = editor.diagnostics(&uri);
            assert_eq!(
                (codes(&diagnostics), editor.marked(&uri, &diagnostics[0]["range"])),
                (vec![code], marked)
            );
            let cause =
                message(&diagnostics[0]).lines().next().unwrap().split(" (at /").next().unwrap();
            assert_has(&format!("{}{}", refused.stdout, refused.stderr), cause);
        }
    }
    editor.open(&uri, SCRIPT);
    assert_eq!(editor.diagnostics(&uri), [] as [Value; 0]);
    assert_eq!(
        editor.at(&uri, "completion", "\"entityId\": \"entity_t|ask\"")["items"][0]["label"],
        "entity_task"
    );
    assert_eq!(folder.read(GRAPH), STARTER);
}

#[test]
fn a_script_that_draws_ids_reads_the_same_each_time() {
    let folder = Folder::with(STARTER);
    let (mut editor, uri) = (Editor::start(&folder, json!({})), uri(&folder, "a.axiom-tx.json"));
    let edge = json!({"op": "addEdge", "from": "view_tasks", "to": "state_tasks", "kind": "likes"});
    let [first, second] = [(); 2].map(|()| {
        editor.open(&uri, &json!({"operations": [edge]}).to_string());
        editor.diagnostics(&uri)
    });
    assert_has(message(&first[0]), "/edges/edge_");
    assert_eq!(first, second);
}

#[test]
fn a_script_finds_its_namesake_or_the_graph_that_it_speaks_of() {
    let folder = Folder::empty();
    folder.write("apps/a.axiom.json", STARTER);
    folder.write("apps/b.axiom.json", STARTER.replace("constraint_short_title", "constraint_of_b"));
    let mut editor = Editor::start(&folder, json!({}));
    for (name, expected) in [
        ("apps/a.axiom-tx.json", &["OPERATION_REFUSED"][..]),
        ("apps/c.axiom-tx.json", &[]),
        ("apps/changes/c.axiom-tx.json", &[]),
        ("c.axiom-tx.json", &["NO_GRAPH"]),
    ] {
        editor.open(&uri(&folder, name), &removal("constraint_of_b"));
        assert_eq!(codes(&editor.diagnostics(&uri(&folder, name))), expected, "{name}");
    }
}

#[test]
fn a_script_follows_its_graph_on_disk_and_in_the_editor() {
    let folder = Folder::with(STARTER);
    let watching = json!({"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": true}}});
    let (mut editor, graph) = (Editor::start(&folder, watching), uri(&folder, GRAPH));
    assert_has(&editor.expect("client/registerCapability").to_string(), "**/*.axiom.json");
    let script = uri(&folder, "a.axiom-tx.json");
    editor.open(&script, &removal("constraint_new"));
    assert_eq!(codes(&editor.diagnostics(&script)), ["OPERATION_REFUSED"]);

    folder.serve().commit(addition("constraint_new"));
    editor
        .notify("workspace/didChangeWatchedFiles", json!({"changes": [{"uri": graph, "type": 2}]}));
    assert!(editor.diagnostics(&script).is_empty());

    editor.open(&graph, STARTER);
    editor.diagnostics(&graph);
    assert_eq!(codes(&editor.diagnostics(&script)), ["OPERATION_REFUSED"]);
    editor.replace(&graph, "}", "");
    editor.diagnostics(&graph);
    assert_has(message(&editor.diagnostics(&script)[0]), "app.axiom.json:");
    editor.close(&graph);
    editor.diagnostics(&graph);
    assert!(editor.diagnostics(&script).is_empty());

    // With no notice, any request will do.
    folder.serve().commit(json!({"op": "removeNode", "id": "constraint_new"}));
    editor.at(&script, "hover", "remove|Node");
    assert_eq!(codes(&editor.diagnostics(&script)), ["OPERATION_REFUSED"]);
}

#[test]
fn a_client_that_pulls_learns_of_a_changed_graph_in_one_way() {
    for can_refresh in [true, false] {
        let folder = Folder::with(STARTER);
        let workspace = json!({"diagnostics": {"refreshSupport": can_refresh}});
        let mut editor = Editor::start(
            &folder,
            json!({"textDocument": {"diagnostic": {}}, "workspace": workspace}),
        );
        let script = uri(&folder, "a.axiom-tx.json");
        editor.open(&script, &removal("constraint_new"));
        let pulled = items(&editor.about(&script, "diagnostic", json!({}))["items"]).len();
        let pushed = if can_refresh { 0 } else { editor.diagnostics(&script).len() };
        assert_eq!(pulled + pushed, 1);

        editor.open(
            &uri(&folder, GRAPH),
            &STARTER.replace("constraint_short_title", "constraint_new"),
        );
        if can_refresh {
            editor.expect("workspace/diagnostic/refresh");
            assert_eq!(editor.about(&script, "diagnostic", json!({}))["items"], json!([]));
        } else {
            assert!(editor.diagnostics(&script).is_empty());
        }
    }
}

#[test]
fn a_scenario_may_name_tables_by_their_entities_and_live_queries_by_their_numbers() {
    let (folder, name) = (Folder::empty(), "a.axiom-test.json");
    folder.run(&["init"]).exits(0);
    let (mut editor, uri) = (Editor::start(&folder, json!({})), uri(&folder, name));
    let read = json!({"kind": "call", "method": "authority/readLiveQuery", "params": {"subscriptionId": "live_1"}});
    let scenario = json!({"graph": GRAPH, "dataset": {"entity_tsk": [{"userId": "a", "stateId": "b"}]},
        "steps": [read], "expectedState": {"entity_task": []}});
    editor.open(&uri, &scenario.to_string());
    let diagnostics = editor.diagnostics(&uri);
    assert_eq!(diagnostics.len(), 1, "{diagnostics:?}");
    assert_has(message(&diagnostics[0]), "the graph has no entity `entity_tsk`");
}
