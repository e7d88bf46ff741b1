//! Which files a command or a server finds below a folder.

use serde_json::json;

use crate::lsp::editor::{Editor, items};
use crate::mcp::Agent;
use crate::support::{Folder, GRAPH, STARTER, assert_has};

const SCENARIO: &str = r#"{"graph": "app.axiom.json"}"#;

/// An application in `app/`, with a copy in each of two ignored folders.
fn project(is_repository: bool) -> Folder {
    let folder = Folder::empty();
    if is_repository {
        folder.write(".git/HEAD", "ref: refs/heads/main\n");
    }
    folder.write(".gitignore", "dist/\n[unclosed\nout/*\n");
    for place in ["app", "app/dist", "out"] {
        folder.write(&format!("{place}/{GRAPH}"), STARTER);
        folder.write(&format!("{place}/a.axiom-test.json"), SCENARIO);
    }
    folder
}

#[test]
fn ignored_files_are_passed_over_unless_they_are_named() {
    for folder in [project(true), project(false)] {
        for path in [".", "out", "app/dist"] {
            assert_has(&folder.run(&["check", path]).exits(0).stdout, "Checked 1 file:");
            assert_has(&folder.run(&["test", path]).exits(0).stdout, "Ran 1 scenario:");
        }
        assert_has(
            &folder.run(&["check", ".", "out/app.axiom.json"]).exits(0).stdout,
            "Checked 2 files:",
        );
    }
}

#[test]
fn the_rules_above_a_folder_count_up_to_the_top_of_its_repository() {
    let folder = project(true);
    assert_has(&folder.run(&["check", "app"]).exits(0).stdout, "Checked 1 file:");
    folder.write("app/.git/HEAD", "ref: refs/heads/main\n");
    assert_has(&folder.run(&["check", "app"]).exits(0).stdout, "Checked 2 files:");
}

#[test]
fn agents_and_editors_pass_over_them_too() {
    let folder = project(true);
    let mut agent = Agent::start(&folder, &[]);
    assert_eq!(agent.json("run_scenarios", json!({}))["passed"], 1);
    let error = agent.refused("NO_GRAPH_OPEN", "query", json!({"method": "getOverview"}));
    assert_eq!(error["graphFiles"], json!(["app/app.axiom.json"]));
    let symbols =
        Editor::start(&folder, json!({})).call("workspace/symbol", json!({"query": "state_tasks"}));
    assert_eq!(items(&symbols).iter().filter(|symbol| symbol["name"] == "state_tasks").count(), 1);
}
