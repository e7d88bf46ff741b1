//! The lifecycle, bad messages, URIs, and when diagnostics are sent.

use serde_json::{Value, json};

use super::editor::{Editor, codes, items, uri};
use crate::support::{Folder, GRAPH, STARTER, assert_has, broken};

#[test]
fn exit_ends_the_process_while_its_input_is_open() {
    let folder = Folder::empty();
    for params in ["", r#","params":null"#, r#","params":{}"#, r#","params":[]"#] {
        let mut editor = Editor::start(&folder, json!({}));
        editor.send(format!(r#"{{"jsonrpc":"2.0","id":"s","method":"shutdown"{params}}}"#));
        assert_eq!(editor.receive(), json!({"jsonrpc": "2.0", "id": "s", "result": null}));
        assert_eq!(editor.ask("workspace/symbol", json!({"query": ""}))["error"]["code"], -32600);
        editor.send(format!(r#"{{"jsonrpc":"2.0","method":"exit"{params}}}"#));
        assert_eq!(editor.status(), 0);
    }
    for mut editor in [Editor::start(&folder, json!({})), Editor::uninitialized(&folder)] {
        editor.notify("exit", Value::Null);
        assert_eq!(editor.status(), 1);
    }
}

#[test]
fn the_end_of_the_input_ends_the_process_even_inside_a_message() {
    for rest in ["", "Content-Le", "Content-Length: 99\r\n\r\n{"] {
        let mut editor = Editor::start(&Folder::empty(), json!({}));
        editor.write(rest.as_bytes());
        editor.hang_up();
        assert_eq!(editor.status(), 0);
    }
}

#[test]
fn a_bad_message_costs_that_message() {
    let mut editor = Editor::uninitialized(&Folder::empty());
    assert_eq!(editor.ask("workspace/symbol", json!({"query": ""}))["error"]["code"], -32002);
    editor.call("initialize", json!({"capabilities": {}}));
    let deep = "[".repeat(100_000);
    for (body, code) in
        [("{", -32700), ("", -32700), (&deep, -32700), ("[]", -32600), (r#"{"method":1}"#, -32600)]
    {
        editor.send(body);
        assert_eq!(editor.receive()["error"]["code"], code);
    }
    for bytes in [
        &b"Content-Length: x\r\n\r\n"[..],
        b"hello\xff\r\n\r\n",
        b"content-length: 2\r\n\r\n{\"short\":1}",
    ] {
        editor.write(bytes);
        assert_eq!(editor.receive()["error"]["code"], -32700);
    }
    for (method, code) in
        [("nothing", -32601), ("$/nothing", -32601), ("textDocument/hover", -32602)]
    {
        editor.notify(method, json!({}));
        assert_eq!(editor.ask(method, json!({}))["error"]["code"], code, "{method}");
    }
    let position = json!({"line": 0, "character": 0});
    assert_eq!(
        editor.about("file:///not/open.axiom.json", "hover", json!({"position": position})),
        Value::Null
    );
}

#[test]
fn half_an_emoji_does_not_lose_an_edit() {
    let (mut editor, uri, _) = Editor::with(STARTER, json!({}));
    let text = broken().replacen("Tasks", "HALF", 1);
    let params =
        json!({"textDocument": {"uri": uri, "version": 2}, "contentChanges": [{"text": text}]});
    let message = json!({"jsonrpc": "2.0", "method": "textDocument/didChange", "params": params});
    editor.send(message.to_string().replace("HALF", "\\ud83d"));
    assert_eq!(
        codes(items(&editor.expect("textDocument/publishDiagnostics")["diagnostics"])),
        ["INVALID_ACTION_REF"]
    );
}

#[test]
fn a_document_is_answered_under_the_clients_spelling() {
    let links = json!({"textDocument": {"definition": {"linkSupport": true}}});
    let mut editor = Editor::start(&Folder::empty(), links);
    for uri in [
        "file:///no such/größe 漢😀.axiom.json",
        "file:///no%20such/gr%c3%b6%C3%9Fe.axiom.json",
        "file:///c%3A/a+b%2Bc/[x].axiom.json",
        "file:/one/slash.axiom.json",
        "file://localhost/a/../b.axiom.json",
        "untitled:Untitled-1",
        "git:/app.axiom.json?{\"ref\": \"HEAD\"}",
    ] {
        editor.open(uri, &broken());
        assert_eq!(codes(&editor.diagnostics(uri)), ["INVALID_ACTION_REF"]);
        assert_eq!(editor.at(uri, "definition", "\"state_|tasks\"")[0]["targetUri"], uri);
        assert_eq!(editor.at(uri, "references", "\"state_|tasks\"")[0]["uri"], uri);
        assert_eq!(
            editor.call("workspace/symbol", json!({"query": "state_tasks"}))[0]["location"]["uri"],
            uri
        );
        let rename =
            json!({"position": editor.cursor(uri, "\"state_|tasks\""), "newName": "state_all"});
        assert!(editor.about(uri, "rename", rename)["changes"][uri].is_array());
        editor.close(uri);
        assert!(editor.diagnostics(uri).is_empty());
    }
}

#[test]
fn diagnostics_never_go_back_in_version_or_outlive_their_document() {
    let (mut editor, uri, _) = Editor::with(STARTER, json!({}));
    let names = ["\"actionId\": \"action_delete_task\"", "\"actionId\": \"action_gone\""];
    for edit in 0..300 {
        editor.replace(&uri, names[edit % 2], names[(edit + 1) % 2]);
        if edit % 50 == 0 {
            editor.at(&uri, "hover", "\"state_|tasks\"");
        }
    }
    let mut latest = 1;
    while latest < 301 {
        let published = editor.expect("textDocument/publishDiagnostics");
        let version = published["version"].as_i64().unwrap();
        assert!(version > latest, "{version} after {latest}");
        assert_eq!(items(&published["diagnostics"]).is_empty(), version % 2 == 1, "{published}");
        latest = version;
    }
    editor.replace(&uri, names[0], names[1]);
    editor.close(&uri);
    let mut last = editor.expect("textDocument/publishDiagnostics");
    if last["version"] == 302 {
        last = editor.expect("textDocument/publishDiagnostics");
    }
    assert_eq!(last, json!({"uri": uri, "diagnostics": []}));
}

#[test]
fn a_client_that_pulls_is_not_pushed_to() {
    let (mut pushed_to, uri, pushed) = Editor::with(&broken(), json!({}));
    let report = json!({"kind": "full", "items": pushed});
    assert_eq!(pushed_to.about(&uri, "diagnostic", json!({})), report);

    let mut editor = Editor::start(&Folder::empty(), json!({"textDocument": {"diagnostic": {}}}));
    editor.open(&uri, &broken());
    assert_eq!(editor.about(&uri, "diagnostic", json!({})), report);
    editor.replace(&uri, "action_add_tsk", "action_add_task");
    assert_eq!(editor.about(&uri, "diagnostic", json!({}))["items"], json!([]));
    editor.close(&uri);
}

#[test]
fn diagnostics_are_capped_and_say_how_many_are_left_out() {
    let route = |n| {
        (
            format!("r{n}"),
            json!({"id": format!("r{n}"), "kind": "route", "path": format!("/{n}"), "viewId": "v"}),
        )
    };
    let nodes: serde_json::Map<_, _> = (0..230).map(route).collect();
    let folder =
        Folder::with(json!({"id": "a", "name": "A", "version": "1", "nodes": nodes}).to_string());
    let report = folder.run(&["check", "--format", "json"]).json();
    let total: usize = ["errors", "warnings", "lints"]
        .iter()
        .map(|list| items(&report["files"][0][list]).len())
        .sum();
    let (mut editor, uri) = (Editor::start(&folder, json!({})), uri(&folder, GRAPH));
    editor.open(&uri, &folder.read(GRAPH));
    let diagnostics = editor.diagnostics(&uri);
    assert_eq!(diagnostics.len(), 201);
    assert_has(
        diagnostics[200]["message"].as_str().unwrap(),
        &format!("{} more findings", total - 200),
    );
}
