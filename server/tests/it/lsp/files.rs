//! An editor and an agent at the same files.

use serde_json::json;

use super::editor::{Editor, items, uri};
use crate::support::{Folder, GRAPH, STARTER, addition};

#[test]
fn an_agents_commit_reaches_the_editor_and_a_save_reaches_the_agent() {
    let folder = Folder::with(STARTER);
    let (mut agent, mut editor, uri) =
        (folder.serve(), Editor::start(&folder, json!({})), uri(&folder, GRAPH));
    editor.open(&uri, STARTER);
    editor.diagnostics(&uri);

    agent.commit(addition("constraint_new"));
    // An editor reloads a buffer whose file has changed.
    editor.change(&uri, json!([{"text": folder.read(GRAPH)}]), folder.read(GRAPH));
    editor.diagnostics(&uri);
    let rename = json!({"position": editor.cursor(&uri, "\"|constraint_new\""), "newName": "constraint_renamed"});
    let edit = editor.about(&uri, "rename", rename);
    editor.apply(&uri, &edit["changes"][&uri]);
    editor.diagnostics(&uri);

    folder.write(GRAPH, editor.text(&uri));
    editor.notify("textDocument/didSave", json!({"textDocument": {"uri": uri}}));
    assert_eq!(agent.node("constraint_renamed")["kind"], "constraint");
}

#[test]
fn workspace_symbols_follow_the_disk_until_a_file_is_opened() {
    let (folder, elsewhere) = (Folder::with(format!("\u{feff}{STARTER}")), Folder::with(STARTER));
    folder.write("node_modules/x.axiom.json", STARTER);
    folder.write("sub/bad.axiom.json", b"\xff\xfe");
    let (mut editor, graph) = (Editor::start(&folder, json!({})), uri(&folder, GRAPH));
    let files_with = |editor: &mut Editor, id: &str| {
        let found = editor.call("workspace/symbol", json!({"query": id}));
        let exact = items(&found).iter().filter(|symbol| symbol["name"] == id);
        exact
            .map(|symbol| symbol["location"]["uri"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(files_with(&mut editor, "state_tasks"), [graph.as_str()]);
    folder.serve().commit(addition("constraint_new"));
    assert_eq!(files_with(&mut editor, "constraint_new"), [graph.as_str()]);

    editor.open(&graph, STARTER);
    editor.diagnostics(&graph);
    assert!(files_with(&mut editor, "constraint_new").is_empty());
    let event = json!({"added": [{"uri": uri(&elsewhere, ""), "name": "other"}], "removed": []});
    editor.notify("workspace/didChangeWorkspaceFolders", json!({"event": event}));
    assert_eq!(files_with(&mut editor, "state_tasks"), [graph, uri(&elsewhere, GRAPH)]);
}
