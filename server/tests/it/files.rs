//! Saving, beside other processes and editors.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Value, json};

use crate::support::{
    AXIOM, Client, Folder, GRAPH, HISTORY, STARTER, addition, assert_has, broken, parse,
};

fn heading(value: &str) -> Value {
    let mut node = parse(STARTER)["nodes"]["text_heading"].take();
    node["value"] = value.into();
    json!({"op": "updateNode", "node": node})
}

fn with_heading(text: &str, value: &str) -> String {
    text.replace(r#""value": "Tasks""#, &format!(r#""value": "{value}""#))
}

#[track_caller]
fn assert_history_is_the_additions(folder: &Folder) {
    let (graph, history) = (
        parse(&folder.read(GRAPH)),
        folder.serve().call("graph/history", json!({"report": "delta"})),
    );
    let added = graph["nodes"]
        .as_object()
        .unwrap()
        .keys()
        .skip(parse(STARTER)["nodes"].as_object().unwrap().len());
    let logged = history
        .as_array()
        .unwrap()
        .iter()
        .map(|change| change["operations"][0]["nodeId"].as_str().unwrap());
    assert_eq!(logged.collect::<Vec<_>>(), added.collect::<Vec<_>>());
}

#[test]
fn two_processes_lose_none_of_their_commits() {
    let folder = Folder::with(STARTER);
    symlink(GRAPH, folder.path("link")).unwrap();
    std::thread::scope(|scope| {
        for name in [GRAPH, "link"] {
            let mut client = Client::start(folder.command(AXIOM, &["rpc", name]));
            scope.spawn(move || {
                for n in 0..200 {
                    client.commit(addition(&format!("{name}{n}")));
                }
            });
        }
    });
    let count = |text: &str| parse(text)["nodes"].as_object().unwrap().len();
    assert_eq!(count(&folder.read(GRAPH)), count(STARTER) + 400);
    assert_eq!(folder.names(), [HISTORY, GRAPH, "link"]);
    assert_history_is_the_additions(&folder);
}

#[test]
fn a_kill_leaves_a_whole_file_with_every_answered_commit() {
    let folder = Folder::with(STARTER);
    for round in 0..20 {
        let mut client = folder.serve();
        for n in 0..30 {
            client.send(
                "transaction/run",
                json!({"operations": [addition(&format!("c{round}-{n}"))], "report": "delta"}),
            );
        }
        for _ in 0..=round % 4 {
            assert_eq!(client.receive()["result"]["committed"], true);
        }
        // Every other kill waits for a save to be under way.
        let _ = (0..round % 2 * 20_000).any(|_| folder.path(".app.axiom.json.tmp").exists());
        drop(client);
        assert!(folder.has_node(GRAPH, &format!("c{round}-{}", round % 4)));
        assert_history_is_the_additions(&folder);
    }
    folder.write(".app.axiom.json.tmp", "left by a kill");
    folder.serve().commit(addition("last"));
    assert_eq!(folder.names(), [HISTORY, GRAPH]);
    assert_history_is_the_additions(&folder);
}

#[test]
fn a_failed_save_commits_nothing() {
    let folder = Folder::with(STARTER);
    let mut client = Client::start(
        folder.command("sh", &["-c", "ulimit -f 4; exec \"$0\" rpc \"$1\"", AXIOM, GRAPH]),
    );
    let staged = json!({"transactionId": client.stage(addition("c"))});
    assert_has(
        client.refused("SAVE_FAILED", "transaction/commit", staged.clone())["message"]
            .as_str()
            .unwrap(),
        GRAPH,
    );
    assert_eq!(
        (client.node("c"), client.call("graph/history", json!({}))),
        (Value::Null, json!([]))
    );
    assert_eq!(client.call("graph/document", staged)["nodes"]["c"]["id"], "c");
    assert_eq!((folder.read(GRAPH), folder.names()), (STARTER.to_owned(), vec![GRAPH.to_owned()]));
}

#[test]
fn where_no_lock_can_be_made_reading_works_and_saving_is_refused() {
    let folder = Folder::with(STARTER);
    symlink("nowhere/at/all", folder.path(".app.axiom.json.lock")).unwrap();
    let mut client = folder.serve();
    assert_eq!(
        client.call("transaction/run", json!({"operations": [addition("c")], "dryRun": true}))["result"]
            ["valid"],
        true
    );
    client.refused("SAVE_FAILED", "transaction/run", json!({"operations": [addition("c")]}));
    assert_eq!(folder.read(GRAPH), STARTER);
}

#[test]
fn a_save_keeps_mode_owner_and_symlink() {
    let folder = Folder::empty();
    let real = folder.path("deep/real.json");
    folder.write("deep/real.json", STARTER);
    symlink("deep/real.json", folder.path(GRAPH)).unwrap();
    fs::set_permissions(&real, Permissions::from_mode(0o660)).unwrap();
    // Only root can give a file away; for anyone else, the owner to keep is themselves.
    let _ = chown(&real, Some(1234), Some(5678));
    let access = || fs::metadata(&real).map(|file| (file.mode(), file.uid(), file.gid())).unwrap();
    let before = access();
    folder.serve().commit(addition("c"));
    assert!(folder.path(GRAPH).is_symlink() && folder.has_node("deep/real.json", "c"));
    assert_eq!(access(), before);
}

#[test]
fn every_form_of_a_file_gives_the_same_findings_and_is_kept() {
    let indented = |value: &Value, indent: &[u8]| {
        let mut text = Vec::new();
        value
            .serialize(&mut serde_json::Serializer::with_formatter(
                &mut text,
                PrettyFormatter::with_indent(indent),
            ))
            .unwrap();
        String::from_utf8(text).unwrap()
    };
    let forms: [&dyn Fn(&Value) -> String; 6] = [
        &|value| format!("{value:#}"),
        &|value| format!("\u{feff}{value:#}\n"),
        &|value| format!("{value:#}\n").replace('\n', "\r\n"),
        &|value| indented(value, b"\t"),
        &|value| indented(value, b"    "),
        &|value| value.to_string(),
    ];
    let before = parse(&broken().replace("button_add_task", "кнопка_追加_🙂"));
    let mut after = before.clone();
    after["nodes"]["text_heading"]["value"] = "مهام".into();
    after["nodes"]["c"] = json!({"id": "c", "kind": "integration"});
    let reports = forms.map(|form| {
        let folder = Folder::with(form(&before));
        let mut client = folder.serve();
        assert_eq!(client.call("graph/document", json!({})), before);
        let report = client.call("graph/validate", json!({}));
        let operations = json!([heading("مهام"), {"op": "addNode", "node": after["nodes"]["c"]}]);
        client.call("transaction/run", json!({"operations": operations, "gate": "no-new-errors"}));
        assert_eq!(folder.read(GRAPH), form(&after));
        report
    });
    assert_eq!(reports[0]["errors"][0]["nodeId"], "кнопка_追加_🙂");
    assert!(reports.iter().all(|report| *report == reports[0]));
}

#[test]
fn a_save_rewrites_only_the_node_that_changed() {
    let by_hand =
        STARTER.replace("\"path\": \"/\",\n      ", "\"path\" : \"\\/\", \"x-weight\": 1.50,  ");
    assert_ne!(by_hand, STARTER);
    let folder = Folder::with(&by_hand);
    folder.serve().commit(heading("Chores"));
    assert_eq!(folder.read(GRAPH), with_heading(&by_hand, "Chores"));
}

#[test]
fn an_edit_that_keeps_size_and_time_is_noticed() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let modified = fs::metadata(folder.path(GRAPH)).unwrap().modified().unwrap();
    let edit = |value| {
        folder.write(GRAPH, with_heading(STARTER, value));
        File::open(folder.path(GRAPH)).unwrap().set_modified(modified).unwrap();
    };
    for value in ["Work1", "Work2", "Work3"] {
        edit(value);
        assert_eq!(client.node("text_heading")["value"], value);
    }
    edit("Work4");
    client.commit(addition("c"));
    assert_has(&folder.read(GRAPH), "Work4");
}

#[test]
fn a_commit_is_carried_over_an_outside_edit_unless_both_changed_one_node() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let (apart, clashing) = (client.stage(addition("c")), client.stage(heading("Ours")));
    folder.write(GRAPH, with_heading(STARTER, "Theirs"));
    let error = client.refused(
        "TRANSACTION_CONFLICT",
        "transaction/commit",
        json!({"transactionId": clashing}),
    );
    assert_eq!(error["data"]["nodeIds"], json!(["text_heading"]));
    assert_eq!(
        client.call("transaction/commit", json!({"transactionId": apart}))["committed"],
        true
    );
    assert!(folder.has_node(GRAPH, "c") && folder.read(GRAPH).contains("Theirs"));
}

#[test]
fn an_unreadable_file_is_not_overwritten() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let staged = json!({"transactionId": client.stage(addition("c"))});
    folder.write(GRAPH, "<<<<<<< HEAD");
    client.refused("GRAPH_UNREADABLE", "graph/validate", json!({}));
    client.refused("GRAPH_UNREADABLE", "transaction/commit", staged.clone());
    client.refused("GRAPH_UNREADABLE", "graph/save", json!({"path": GRAPH}));
    client.call("graph/save", json!({"path": "rescued.json"}));
    assert_eq!(
        (folder.read(GRAPH), folder.read("rescued.json")),
        ("<<<<<<< HEAD".to_owned(), STARTER.to_owned())
    );
    folder.write(GRAPH, STARTER);
    assert_eq!(client.call("transaction/commit", staged)["committed"], true);
}

#[test]
fn a_deleted_file_comes_back_only_when_it_is_named() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    fs::remove_file(folder.path(GRAPH)).unwrap();
    client.refused("SAVE_FAILED", "transaction/run", json!({"operations": [addition("c")]}));
    client.refused("SAVE_FAILED", "graph/save", json!({}));
    assert_eq!((folder.names(), client.node("c")), (vec![], Value::Null));
    client.call("graph/save", json!({"path": GRAPH}));
    client.commit(addition("c"));
    assert!(folder.has_node(GRAPH, "c"));
}

#[test]
fn a_manual_save_never_overwrites_what_others_saved() {
    let folder = Folder::with(STARTER);
    let (mut manual, mut other) = (folder.serve(), folder.serve());
    manual.call("graph/open", json!({"path": GRAPH, "autosave": false}));
    other.commit(addition("theirs"));
    manual.commit(addition("ours"));
    assert!(!folder.has_node(GRAPH, "ours"));
    manual.call("graph/save", json!({}));
    assert!(folder.has_node(GRAPH, "ours") && folder.has_node(GRAPH, "theirs"));

    manual.commit(addition("first"));
    other.commit(addition("second"));
    manual.commit(addition("third"));
    manual.call("graph/save", json!({}));
    assert!(["ours", "first", "second", "third"].iter().all(|id| folder.has_node(GRAPH, id)));

    other.commit(json!({"op": "addText", "text": {"id": "spare", "value": "Spare"}}));
    manual.commit(json!({"op": "addView", "view": {"id": "page", "children": ["spare"]}}));
    other.commit(json!({"op": "removeNode", "id": "spare"}));
    assert_has(
        manual.refused("SAVE_FAILED", "graph/save", json!({}))["message"].as_str().unwrap(),
        "INVALID_UI_CHILD",
    );
    manual.commit(json!({"op": "removeNode", "id": "page"}));
    manual.call("graph/save", json!({}));

    manual.commit(heading("Ours"));
    other.commit(heading("Theirs"));
    let conflict = manual.refused("TRANSACTION_CONFLICT", "graph/save", json!({}));
    assert_eq!(conflict["data"]["nodeIds"], json!(["text_heading"]));
    manual.refused("TRANSACTION_CONFLICT", "graph/save", json!({"path": format!("./{GRAPH}")}));
    manual.call("graph/save", json!({"path": "copy.json"}));
    assert_has(&folder.read(GRAPH), "Theirs");
    assert_has(&folder.read("copy.json"), "Ours");
}

#[test]
#[cfg(target_os = "linux")]
fn a_save_keeps_the_access_list_and_gives_it_to_the_history() {
    const ACCESS_LIST: &str = "system.posix_acl_access";
    // The owner and user 1234 may write. The group may do nothing, though the mode's bits for it
    // say `rw`.
    let entries = [
        (0x01_u16, 6_u16, u32::MAX),
        (0x02, 6, 1234),
        (0x04, 0, u32::MAX),
        (0x10, 6, u32::MAX),
        (0x20, 0, u32::MAX),
    ];
    let mut list = 2_u32.to_le_bytes().to_vec();
    for (tag, rights, id) in entries {
        list.extend([&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    }
    let folder = Folder::with(STARTER);
    match rustix::fs::setxattr(
        folder.path(GRAPH),
        ACCESS_LIST,
        &list,
        rustix::fs::XattrFlags::empty(),
    ) {
        Err(rustix::io::Errno::NOTSUP) => return eprintln!("this file system has no access lists"),
        set => set.unwrap(),
    }
    folder.serve().commit(addition("added"));
    for name in [GRAPH, HISTORY] {
        let mut kept = [0; 100];
        let length = rustix::fs::getxattr(folder.path(name), ACCESS_LIST, &mut kept).unwrap();
        assert_eq!(kept[..length], list, "{name}");
    }
}

#[test]
fn another_file_is_replaced_only_with_overwrite() {
    for opening in [json!({"path": GRAPH}), json!({"document": parse(STARTER)})] {
        let folder = Folder::with(STARTER);
        folder.write("other.axiom.json", "another application");
        folder.write("moved.policies.json", "{}");
        let mut client = folder.serve();
        client.call("graph/open", opening);
        for (path, in_the_way) in
            [("other.axiom.json", "other.axiom.json"), ("moved.axiom.json", "moved.policies.json")]
        {
            let error = client.refused("SAVE_FAILED", "graph/save", json!({"path": path}));
            assert_has(error["message"].as_str().unwrap(), &format!("{in_the_way} exists already"));
            assert_has(error["message"].as_str().unwrap(), "`overwrite: true`");
            client.refused("SAVE_FAILED", "graph/new", json!({"id": "new", "path": path}));
        }
        assert_eq!(folder.names(), [GRAPH, "moved.policies.json", "other.axiom.json"]);
        assert_eq!(folder.read("other.axiom.json"), "another application");
        client.call("graph/save", json!({"path": "other.axiom.json", "overwrite": true}));
        assert_eq!(parse(&folder.read("other.axiom.json")), parse(STARTER));
    }
}
