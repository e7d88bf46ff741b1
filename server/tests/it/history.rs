//! The history beside the graph.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Client, Folder, GRAPH, HISTORY, STARTER, addition, assert_has, parse};

const TEMPORARY: &str = ".app.axiom.json.tmp";

fn commit(client: &mut Client, operation: Value) -> Value {
    json!({"changeId": client.commit(operation)["change"]["id"]})
}

/// The node that each change is first about.
fn listed(client: &mut Client, params: Value) -> Vec<String> {
    let history = client.call("graph/history", params);
    let first = |change: &Value| change["operations"][0]["nodeId"].as_str().unwrap().to_owned();
    history.as_array().unwrap().iter().map(first).collect()
}

fn all(folder: &Folder) -> Vec<String> {
    listed(&mut folder.serve(), json!({"report": "delta"}))
}

#[test]
fn other_processes_list_a_change_and_revert_it_to_the_byte() {
    for text in [
        STARTER.to_owned(),
        format!("\u{feff}{}", STARTER.replace('\n', "\r\n")),
        parse(STARTER).to_string(),
    ] {
        let folder = Folder::with(&text);
        let mut early = folder.serve();
        let script = json!([
            {"operations": [{"op": "renameId", "from": "entity_task", "to": "\"<b>|\n::error::"}], "reason": "a\nb"},
            {"operations": [{"op": "setGraphProperty", "key": "name", "value": "名"}, addition("c")], "actor": "me"},
        ]);
        let applied = folder
            .pipe(&["apply", GRAPH, "-", "--format", "json"], script.to_string())
            .exits(0)
            .json();
        let changes = [0, 1].map(|index| &applied["transactions"][index]["change"]);
        assert_eq!(early.call("graph/history", json!({})), json!(changes));
        for change in changes.iter().rev() {
            assert_eq!(
                folder.serve().call("graph/revert", json!({"changeId": change["id"]}))["committed"],
                true
            );
        }
        assert_eq!(folder.read(GRAPH), text);
        assert_eq!(early.call("graph/history", json!({})).as_array().unwrap().len(), 4);
    }
}

#[test]
fn undoing_a_rename_of_the_last_node_leaves_it_ahead_of_later_ones() {
    let folder = Folder::with(STARTER);
    folder.serve().commit(addition("old"));
    let rename = commit(&mut folder.serve(), json!({"op": "renameId", "from": "old", "to": "new"}));
    folder.serve().commit(addition("later"));
    folder.serve().call("graph/revert", rename);
    let graph = parse(&folder.read(GRAPH));
    assert_eq!(
        graph["nodes"].as_object().unwrap().keys().rev().take(2).collect::<Vec<_>>(),
        ["later", "old"]
    );
}

#[test]
fn pages_run_across_saved_and_unsaved_changes() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let mut ids =
        Vec::from(["a", "b", "c"].map(|id| commit(&mut client, addition(id))["changeId"].take()));
    client.call("graph/open", json!({"path": GRAPH, "autosave": false}));
    ids.extend(["d", "e"].map(|id| commit(&mut client, addition(id))["changeId"].take()));
    assert_eq!(all(&folder), ["a", "b", "c"]);
    for _ in 0..2 {
        assert_eq!(listed(&mut client, json!({"limit": 3})), ["c", "d", "e"]);
        assert_eq!(listed(&mut client, json!({"limit": 2, "before": ids[4]})), ["c", "d"]);
        assert_eq!(listed(&mut client, json!({"before": ids[2]})), ["a", "b"]);
        assert!(listed(&mut client, json!({"limit": 0})).is_empty());
        client.refused("UNKNOWN_CHANGE", "graph/history", json!({"before": "change_0"}));
        client.call("graph/save", json!({}));
    }
    assert_eq!(all(&folder), ["a", "b", "c", "d", "e"]);
}

#[test]
fn a_document_brings_its_history_to_its_first_file() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    client.call("graph/open", json!({"document": parse(STARTER)}));
    client.commit(addition("a"));
    client.call("graph/save", json!({"path": GRAPH, "overwrite": true}));
    client.call("graph/save", json!({"path": "copy.json"}));
    assert_eq!(all(&folder), ["a"]);
    assert_eq!(folder.names(), [HISTORY, GRAPH, "copy.json"]);
}

#[test]
fn a_crash_at_any_point_leaves_a_commit_in_both_files_or_in_neither() {
    let source = Folder::with(STARTER);
    let [(old_graph, old_history), (graph, history)] = ["a", "b"].map(|id| {
        source.serve().commit(addition(id));
        (source.read(GRAPH), source.read(HISTORY))
    });
    let (unended, torn) = (history.trim_end(), &history[..old_history.len() + 60]);
    let edited = |text: &str| text.replace("\"Tasks\"", "\"Chores\"");
    let zeroed = format!("{torn}{}", "\0".repeat(9000));
    for (graph, temporary, history, expected) in [
        (&old_graph, Some(&graph), &*old_history, &["a"][..]),
        (&old_graph, Some(&graph), torn, &["a"]),
        (&old_graph, Some(&graph), &zeroed, &["a"]),
        (&old_graph, Some(&graph), unended, &["a"]),
        (&edited(&old_graph), Some(&graph), unended, &["a"]),
        (&old_graph, None, unended, &["a"]),
        (&graph, None, unended, &["a", "b"]),
        (&edited(&graph), None, unended, &["a", "b"]),
    ] {
        let folder = Folder::with(graph);
        folder.write(HISTORY, history);
        if let Some(text) = temporary {
            folder.write(TEMPORARY, text);
        }
        assert_eq!(all(&folder), expected);
        assert_eq!(folder.read(HISTORY), history);
        folder.serve().commit(addition("c"));
        assert_eq!(all(&folder), [expected, &["c"]].concat());
        assert_eq!(folder.read(HISTORY).lines().count(), expected.len() + 2);
    }
}

#[test]
fn after_a_checkout_a_revert_conflicts_and_writes_nothing() {
    let folder = Folder::with(STARTER);
    let change = commit(&mut folder.serve(), addition("a"));
    let history = folder.read(HISTORY);
    folder.write(GRAPH, STARTER);
    assert_eq!(
        folder.serve().refused("TRANSACTION_CONFLICT", "graph/revert", change)["data"]["nodeIds"],
        json!(["a"])
    );
    assert_eq!((folder.read(GRAPH), folder.read(HISTORY)), (STARTER.to_owned(), history));
}

#[test]
fn damage_costs_only_its_own_line() {
    let folder = Folder::with(STARTER);
    let [_, second, _, _] =
        ["a", "b", "c", "d"].map(|id| commit(&mut folder.serve(), addition(id)));
    let damaged = folder
        .read(HISTORY)
        .replace(r#"\"b\": {"#, r#"\"b\": 1, \"x\": {"#)
        .replace(r#"\"c\": {"#, "\"");
    folder.write(HISTORY, format!("\u{feff}{}", damaged.replace('\n', "\r\n")));
    folder.serve().refused("HISTORY_UNREADABLE", "graph/revert", second);
    folder.serve().commit(addition("e"));
    assert_eq!(all(&folder), ["a", "d", "e"]);
}

#[test]
fn a_newer_format_or_another_file_is_refused_and_left_alone() {
    for (text, cause) in [
        ("{\"format\":\"axiom.history.v4\",\"more\":1}\nunended", "history.v4"),
        ("notes", "header"),
    ] {
        let folder = Folder::with(STARTER);
        folder.write(HISTORY, text);
        let mut client = folder.serve();
        assert_eq!(client.call("graph/validate", json!({}))["valid"], true);
        let read = client.refused("HISTORY_UNREADABLE", "graph/history", json!({}));
        let written = client.refused(
            "SAVE_FAILED",
            "transaction/run",
            json!({"operations": [addition("a")]}),
        );
        for error in [read, written] {
            for part in [HISTORY, cause].iter() {
                assert_has(error["message"].as_str().unwrap(), part);
            }
        }
        assert_eq!(
            (folder.read(GRAPH), folder.read(HISTORY)),
            (STARTER.to_owned(), text.to_owned())
        );
        fs::remove_file(folder.path(HISTORY)).unwrap();
        client.commit(addition("a"));
        assert_eq!(all(&folder), ["a"]);
    }
}

#[test]
fn it_is_read_where_nothing_can_be_written() {
    let folder = Folder::with(STARTER);
    let change = commit(&mut folder.serve(), addition("a"));
    // Unlike a folder's mode, this stops root too.
    symlink("nowhere/at/all", folder.path(".app.axiom.json.lock")).unwrap();
    assert_eq!(all(&folder), ["a"]);
    folder.serve().refused("SAVE_FAILED", "graph/revert", change);
    assert_eq!(all(&folder), ["a"]);
}

#[test]
fn it_is_as_private_as_the_graph() {
    let folder = Folder::with(STARTER);
    for (id, mode) in [("a", 0o664), ("b", 0o600)] {
        fs::set_permissions(folder.path(GRAPH), Permissions::from_mode(mode)).unwrap();
        folder.serve().commit(addition(id));
        assert_eq!(fs::metadata(folder.path(HISTORY)).unwrap().permissions().mode() & 0o777, mode);
    }
    assert_eq!(all(&folder), ["a", "b"]);
}

#[test]
fn past_its_limit_it_keeps_the_newest_changes() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let first = commit(&mut client, addition("first"));
    for id in ["a", "b", "c", "d", "e", "f"] {
        let params = json!({"operations": [addition(id)], "reason": "x".repeat(3 << 20)});
        client.call("transaction/run", params);
    }
    client.commit(addition("last"));
    assert_eq!(all(&folder), ["e", "f", "last"]);
    client.refused("UNKNOWN_CHANGE", "graph/revert", first);
}

/// The sample has every kind of step. It must never be regenerated: users have files like it.
#[test]
fn the_first_format_still_reverts() {
    let folder = Folder::with(include_str!("history/after.json"));
    folder.write(HISTORY, include_str!("history/v1.jsonl"));
    let mut client = folder.serve();
    for change in client.call("graph/history", json!({})).as_array().unwrap().iter().rev() {
        client.call("graph/revert", json!({"changeId": change["id"], "gate": "no-new-errors"}));
    }
    assert_eq!(folder.read(GRAPH), include_str!("history/before.json"));
    let (_, lines) = include_str!("history/v1.jsonl").split_once('\n').unwrap();
    assert_has(&folder.read(HISTORY), &format!("{{\"format\":\"axiom.history.v3\"}}\n{lines}"));
}
