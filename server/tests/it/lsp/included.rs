//! An application in many files, most of them unopened.

use std::collections::BTreeMap;
use std::fs;

use axiom_agent_api::Graph;
use serde_json::{Value, json};

use super::editor::{Editor, codes, items, takes_fixes, uri};
use crate::support::{Folder, GRAPH, STARTER, assert_has};

const FEED: &str = include_str!("../../../../fixtures/device-feed.axiom.json");

/// A graph on disk with each node in a file of its own.
struct Split {
    folder: Folder,
    graph: Graph,
}

impl Split {
    fn of(text: &str) -> Self {
        let whole = Graph::parse(text).unwrap().named(GRAPH, "app.policies.json");
        let split =
            Self { folder: Folder::empty(), graph: whole.split(1, "app", |_| false).unwrap() };
        for file in split.graph.files() {
            split.replace(file.path(), &split.graph.text_of(file).unwrap().to_string());
        }
        split
    }

    /// The path of the file that holds this node.
    fn path(&self, node: &str) -> &'static str {
        self.graph.file_of(axiom_schema::Id::new(node)).path()
    }

    fn uri(&self, node: &str) -> String {
        uri(&self.folder, self.path(node))
    }

    fn text(&self, node: &str) -> String {
        self.folder.read(self.path(node))
    }

    /// In one step, so that the server never sees half a file.
    fn replace(&self, path: &str, text: &str) {
        let temporary = format!("{path}.new");
        self.folder.write(&temporary, text);
        fs::rename(self.folder.path(&temporary), self.folder.path(path)).unwrap();
    }

    /// An editor with only this node's file open, which has no findings.
    fn opened_at(&self, node: &str, capabilities: Value) -> (Editor, String) {
        let (mut editor, uri) = (Editor::start(&self.folder, capabilities), self.uri(node));
        editor.open(&uri, &self.text(node));
        assert_eq!(editor.diagnostics(&uri), [] as [Value; 0]);
        (editor, uri)
    }
}

fn on_disk(uri: &Value) -> String {
    fs::read_to_string(uri.as_str().unwrap().trim_start_matches("file://")).unwrap()
}

fn tell_of_change(editor: &mut Editor, uri: &str) {
    editor.notify("workspace/didChangeWatchedFiles", json!({"changes": [{"uri": uri, "type": 2}]}));
}

/// The next `count` publications, as the codes for each URI.
fn published(editor: &mut Editor, count: usize) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for _ in 0..count {
        let params = editor.expect("textDocument/publishDiagnostics");
        let uri = params["uri"].as_str().unwrap().to_owned();
        all.insert(uri, codes(items(&params["diagnostics"])).join(" "));
    }
    all
}

#[test]
fn references_and_a_rename_reach_unopened_files() {
    let split = Split::of(STARTER);
    // An editor counts two columns for this character, and none for a BOM.
    let odd = split.text("action_add_task").replace("\"stateId\"", "\"😀\": 1, \"stateId\"");
    split.replace(split.path("action_add_task"), &odd.replace('\n', "\r\n"));
    split.replace(
        split.path("action_delete_task"),
        &format!("\u{feff}{}", split.text("action_delete_task")),
    );
    let versioned = json!({"workspace": {"workspaceEdit": {"documentChanges": true}}});
    let (mut editor, own) = split.opened_at("state_tasks", versioned);
    let (place, count) = ("\"state_|tasks\"", STARTER.matches("\"state_tasks\"").count());

    let references = editor.at(&own, "references", place);
    assert_eq!(items(&references).len(), count);
    for location in items(&references) {
        let text = on_disk(&location["uri"]).replace('\u{feff}', "");
        assert_eq!(&text[editor.span(&text, &location["range"])], "state_tasks");
    }
    assert_eq!(items(&editor.at(&own, "documentHighlight", place)).len(), 2);

    // No notice comes of this change, and the edits must fit it all the same.
    split.replace(split.path("action_add_task"), &format!("\n\n{odd}"));
    let params = json!({"position": editor.cursor(&own, place), "newName": "state_chores"});
    let changes = editor.about(&own, "rename", params)["documentChanges"].take();
    let mut renamed = 0;
    for change in items(&changes) {
        let document = &change["textDocument"];
        assert_eq!(
            document["version"],
            if document["uri"] == own { json!(1) } else { Value::Null }
        );
        let text = on_disk(&document["uri"]).replace('\u{feff}', "");
        for edit in items(&change["edits"]) {
            assert_eq!(&text[editor.span(&text, &edit["range"])], "state_tasks");
            renamed += 1;
        }
    }
    assert_eq!(renamed, count);
}

#[test]
fn an_unopened_file_is_told_of_only_when_its_findings_change() {
    let split = Split::of(STARTER);
    let related = json!({"textDocument": {"publishDiagnostics": {"relatedInformation": true}}});
    let (mut editor, own) = split.opened_at("view_tasks", related);
    let route = split.graph.nodes().find(|(_, node)| node.as_route().is_some()).unwrap().1.key();
    let route = split.uri(route.as_str());

    editor.replace(&own, "\"kind\": \"view\"", "\"kind\": \"container\"");
    editor.diagnostics(&own);
    // The view's content is unreachable too, which the other files are told.
    let mut told = BTreeMap::new();
    while !told.contains_key(&route) {
        let params = editor.expect("textDocument/publishDiagnostics");
        assert_eq!(params["version"], Value::Null);
        told.insert(params["uri"].as_str().unwrap().to_owned(), params["diagnostics"].clone());
    }
    assert_eq!(told[&route][0]["code"], "INVALID_ROUTE_VIEW");
    assert_eq!(told[&route][0]["relatedInformation"][0]["location"]["uri"], own);
    let others = editor.drain().len() + told.len();

    // This moves nothing that another file points to.
    let end = editor.text(&own).len();
    editor.edit(&own, end..end, "\n");
    editor.diagnostics(&own);
    std::thread::sleep(std::time::Duration::from_millis(400));

    editor.close(&own);
    assert!(editor.diagnostics(&own).is_empty());
    let cleared = published(&mut editor, others);
    assert!(cleared.contains_key(&route) && cleared.values().all(String::is_empty), "{cleared:?}");
}

#[test]
fn files_that_change_come_and_go_on_disk_are_followed() {
    let split = Split::of(STARTER);
    let watching = json!({"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": true}}});
    let mut editor = Editor::start(&split.folder, watching);
    assert_has(&editor.expect("client/registerCapability").to_string(), "**/*.axiom-nodes.json");
    let (own, new) = (split.uri("state_tasks"), "app.nodes/new.axiom-nodes.json");
    editor.open(&own, &split.text("state_tasks"));
    editor.diagnostics(&own);

    let route =
        |view| json!({"nodes": {"b": {"id": "b", "kind": "route", "path": "/b", "viewId": view}}});
    split.replace(new, &route("view_none").to_string());
    tell_of_change(&mut editor, &uri(&split.folder, new));
    assert_eq!(codes(&editor.diagnostics(&uri(&split.folder, new))), ["INVALID_ROUTE_VIEW"]);

    // The clock finds what no notice tells of.
    let moved = "app.nodes/moved.axiom-nodes.json";
    fs::rename(split.folder.path(new), split.folder.path(moved)).unwrap();
    let (new, moved_uri) = (uri(&split.folder, new), uri(&split.folder, moved));
    let expected = [(moved_uri.clone(), "INVALID_ROUTE_VIEW".to_owned()), (new, String::new())];
    assert_eq!(published(&mut editor, 2), expected.into());

    editor.open(&moved_uri, &route("view_tasks").to_string());
    assert!(editor.diagnostics(&moved_uri).is_empty(), "the buffer wins over the disk");
    editor.close(&moved_uri);
    assert!(editor.diagnostics(&moved_uri).is_empty());
    assert_eq!(codes(&editor.diagnostics(&moved_uri)), ["INVALID_ROUTE_VIEW"]);
    fs::remove_file(split.folder.path(moved)).unwrap();
    assert!(editor.diagnostics(&moved_uri).is_empty());
}

#[test]
fn a_file_that_no_graph_includes_says_so_until_one_does() {
    let folder = Folder::with(STARTER);
    let mut editor = Editor::start(&folder, json!({}));
    let (graph, lone) = (uri(&folder, GRAPH), uri(&folder, "new/a.axiom-nodes.json"));
    let route =
        json!({"nodes": {"b": {"id": "b", "kind": "route", "path": "/b", "viewId": "none"}}});
    editor.open(&lone, "{ ");
    assert_eq!(codes(&editor.diagnostics(&lone)), ["INVALID_JSON", "NO_GRAPH"]);
    assert_eq!(editor.at(&lone, "completion", "{ |")["items"][0]["label"], "nodes");
    editor.edit(&lone, 0..2, &route.to_string());
    assert_eq!(codes(&editor.diagnostics(&lone)), ["NO_GRAPH"]);

    // Neither the file nor its folder is on disk.
    editor.open(&graph, STARTER);
    editor.diagnostics(&graph);
    editor.edit(&graph, 1..1, "\"include\": [\"new/*\", \"gone/*\"],");
    let missing = editor.diagnostics(&graph);
    assert_eq!(
        (codes(&missing), editor.marked(&graph, &missing[0]["range"])),
        (vec!["MISSING_INCLUDE"], "gone/*")
    );
    assert_eq!(codes(&editor.diagnostics(&lone)), ["INVALID_ROUTE_VIEW"]);
    editor.close(&graph);
    editor.diagnostics(&graph);
    assert_eq!(codes(&editor.diagnostics(&lone)), ["NO_GRAPH"]);
}

#[test]
fn a_client_that_pulls_is_pushed_the_findings_of_unopened_files() {
    let split = Split::of(STARTER);
    let action = split.uri("action_add_task");
    split.replace(
        split.path("action_add_task"),
        &split.text("action_add_task").replacen("\"name\"", "\"nmae\"", 1),
    );
    let pulling = json!({"textDocument": {"diagnostic": {}}, "workspace": {"diagnostics": {"refreshSupport": true}}});
    let (mut editor, own) = (Editor::start(&split.folder, pulling), split.uri("state_tasks"));
    editor.open(&own, &split.text("state_tasks"));
    assert_eq!(editor.about(&own, "diagnostic", json!({}))["items"], json!([]));
    assert_eq!(codes(&editor.diagnostics(&action)), ["MISSPELT_KEY"]);

    editor.open(&action, &split.text("action_add_task"));
    assert_eq!(published(&mut editor, 1), [(action.clone(), String::new())].into());
    assert_eq!(
        codes(items(&editor.about(&action, "diagnostic", json!({}))["items"])),
        ["MISSPELT_KEY"]
    );
}

#[test]
fn a_fix_edits_an_unopened_file() {
    let split = Split::of(STARTER);
    let (mut editor, own) = split.opened_at("state_tasks", takes_fixes());
    let (path, text) = (
        "app.nodes/note.axiom-nodes.json",
        r#"{"nodes": {"note": {"id": "note", "kind": "text", "value": "a"}}}"#,
    );
    split.replace(path, text);
    let note = uri(&split.folder, path);
    editor.diagnostics(&note);
    let lost = r#""nodes": { "lost": {"id": "lost", "kind": "container", "children": ["note"]},"#;
    editor.replace(&own, "\"nodes\": {", lost);
    let found = editor.diagnostics(&own);
    let params = json!({"range": found[0]["range"], "context": {"diagnostics": found}});
    let fix = editor.about(&own, "codeAction", params)[0].take();
    assert_eq!(fix["title"], "Remove `lost` and `note`");
    let removed = &text[editor.span(text, &fix["edit"]["changes"][&note][0]["range"])];
    assert_eq!(text.replace(removed, ""), r#"{"nodes": {}}"#);
    editor.drain();
}

#[test]
fn symbols_and_calls_name_their_files() {
    let split = Split::of(FEED);
    // A second graph with the same files must not double their symbols.
    split.folder.write("twin.axiom.json", split.folder.read(GRAPH));
    let mut editor = Editor::start(&split.folder, json!({}));
    let found = editor.call("workspace/symbol", json!({"query": "subscription_readings"}));
    let own = split.uri("subscription_readings");
    assert_eq!((items(&found).len(), &found[0]["location"]["uri"]), (1, &json!(own)));

    editor.open(&own, &split.text("subscription_readings"));
    editor.diagnostics(&own);
    assert_eq!(items(&editor.about(&own, "documentSymbol", json!({}))).len(), 1);
    assert!(!items(&editor.about(&own, "semanticTokens/full", json!({}))["data"]).is_empty());
    assert!(!items(&editor.about(&own, "foldingRange", json!({}))).is_empty());
    let mut item = editor.at(&own, "prepareCallHierarchy", "\"|subscription_readings\"")[0].take();
    editor.close(&own);
    for _ in ["event", "trigger", "action"] {
        let call = editor.call("callHierarchy/outgoingCalls", json!({"item": item}))[0].take();
        let (text, callee) = (on_disk(&item["uri"]), call["to"]["name"].as_str().unwrap());
        let marked = &text[editor.span(&text, &call["fromRanges"][0])];
        assert!(marked == callee || marked == item["name"], "{call}");
        assert_eq!(call["to"]["uri"], split.uri(callee));
        item = call["to"].clone();
    }
    editor.drain();
}

#[test]
fn a_script_is_tried_on_all_the_files() {
    let split = Split::of(STARTER);
    let (mut editor, script) =
        (Editor::start(&split.folder, json!({})), uri(&split.folder, "a.axiom-tx.json"));
    let removal = json!({"operations": [{"op": "removeNode", "id": "constraint_short_title"}]});
    editor.open(&script, &removal.to_string());
    assert_eq!(editor.diagnostics(&script), [] as [Value; 0]);
    let target = editor.at(&script, "definition", "constraint_|short_title")[0].take();
    assert_eq!(target["uri"], split.uri("constraint_short_title"));

    split.replace(split.path("state_tasks"), "{\"nodes\": {,}}");
    let found = editor.diagnostics(&script);
    assert_has(found[0]["message"].as_str().unwrap(), &format!("{}:1:", split.path("state_tasks")));
}

#[test]
fn a_split_and_an_agents_commit_are_followed() {
    let folder = Folder::with(STARTER);
    let (mut editor, graph) = (Editor::start(&folder, json!({})), uri(&folder, GRAPH));
    editor.open(&graph, STARTER);
    editor.diagnostics(&graph);
    folder.run(&["split", GRAPH, "--max-nodes", "5"]).exits(0);
    // An editor reloads a buffer whose file has changed.
    editor.change(&graph, json!([{"text": folder.read(GRAPH)}]), folder.read(GRAPH));
    assert_eq!(editor.diagnostics(&graph), [] as [Value; 0]);
    let entity = editor.at(&graph, "definition", "\"entity_|user\"")[0].take();
    assert_has(entity["uri"].as_str().unwrap(), "/app.nodes/");

    let (always, file) =
        (json!({"kind": "literal", "value": true}), "app.nodes/a.axiom-nodes.json");
    let node = json!({"id": "constraint_new", "kind": "constraint", "expression": always});
    folder.serve().commit(json!({"op": "addNode", "node": node, "file": file}));
    tell_of_change(&mut editor, &uri(&folder, file));
    let found = editor.call("workspace/symbol", json!({"query": "constraint_new"}));
    let (place, text) = (&found[0]["location"], on_disk(&found[0]["location"]["uri"]));
    assert_eq!(&text[editor.span(&text, &place["range"])], "constraint_new");
}
