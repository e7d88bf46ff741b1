use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::{FILE, POLICIES, application, rename, telemetry};
use crate::support::{Folder, GRAPH, HISTORY, STARTER, addition, assert_has, parse};

const NOTE: &str = ".app.axiom.json.pending";
const NEW_GRAPH: &str = ".app.axiom.json.tmp";
const NEW_POLICIES: &str = ".app.policies.json.tmp";

fn history_length(folder: &Folder) -> usize {
    folder.serve().call("graph/history", json!({"report": "delta"})).as_array().unwrap().len()
}

fn planned(folder: &Folder) -> Value {
    folder.run(&["compile", GRAPH, "--target", "plan"]).exits(0).json()["policies"].take()
}

#[test]
fn a_save_writes_only_the_files_that_changed() {
    let folder = Folder::with(STARTER);
    let (mut client, identity) =
        (folder.serve(), |name| fs::metadata(folder.path(name)).unwrap().ino());
    client.commit(addition("a"));
    assert_eq!(folder.names(), [HISTORY, GRAPH]);
    let graph = identity(GRAPH);
    let change = client.commit(telemetry(9))["change"]["id"].take();
    assert_eq!(
        (folder.names(), identity(GRAPH)),
        ([HISTORY, GRAPH, FILE].map(String::from).into(), graph)
    );
    let policies = identity(FILE);
    client.commit(addition("b"));
    assert_eq!(identity(FILE), policies);
    folder.serve().call("graph/revert", json!({"changeId": change}));
    assert_eq!(folder.names(), [HISTORY, GRAPH]);
}

#[test]
fn a_rename_and_its_revert_keep_the_layout_and_follow_a_link() {
    let (folder, text) =
        (Folder::with(STARTER), format!("\u{feff}{}", POLICIES.replace('\n', "\r\n")));
    folder.write("elsewhere/real.json", &text);
    symlink("elsewhere/real.json", folder.path(FILE)).unwrap();
    let change =
        folder.serve().commit(rename("state_tasks", "state_chores"))["change"]["id"].take();
    assert_eq!(folder.read("elsewhere/real.json"), text.replace("tasks", "chores"));
    folder.serve().call("graph/revert", json!({"changeId": change}));
    assert_eq!(
        (folder.read(GRAPH), folder.read("elsewhere/real.json")),
        (STARTER.to_owned(), text)
    );
}

#[test]
fn policies_that_cannot_be_written_stop_the_whole_save() {
    let folder = application();
    folder.write(&format!("{NEW_POLICIES}/in-the-way"), "");
    let mut client = folder.serve();
    let error = client.refused(
        "SAVE_FAILED",
        "transaction/run",
        json!({"operations": [rename("state_tasks", "b")]}),
    );
    assert_has(error["message"].as_str().unwrap(), FILE);
    assert_eq!((folder.read(GRAPH), folder.read(FILE)), (STARTER.to_owned(), POLICIES.to_owned()));
    assert_eq!((folder.names().len(), client.node("b")), (3, Value::Null));
}

/// The sample is of a save that was killed after the graph's rename. Users may have one: never
/// regenerate it.
fn interrupted() -> Folder {
    let folder = Folder::with(include_str!("v1/new.graph.json"));
    folder.write(FILE, include_str!("v1/old.json"));
    folder.write(NEW_POLICIES, include_str!("v1/new.json"));
    folder.write(NOTE, include_str!("v1/note.json"));
    folder.write(HISTORY, include_str!("v1/history.jsonl"));
    folder
}

#[test]
fn a_crash_at_any_point_leaves_all_old_or_all_new() {
    let (old, new) = (include_str!("v1/old.json"), include_str!("v1/new.json"));
    let before_the_commit = |folder: &Folder| {
        fs::rename(folder.path(GRAPH), folder.path(NEW_GRAPH)).unwrap();
        folder.write(GRAPH, include_str!("v1/old.graph.json"));
    };
    type Crash<'a> = &'a dyn Fn(&Folder);
    let crashes: [(Crash, &str); 5] = [
        (&|it| (before_the_commit(it), it.write(NOTE, "{\"form"), it.write(HISTORY, "")).0, old),
        (&before_the_commit, old),
        (&|it| (before_the_commit(it), fs::remove_file(it.path(NEW_GRAPH)).unwrap()).0, old),
        (&|_| {}, new),
        (&|it| fs::rename(it.path(NEW_POLICIES), it.path(FILE)).unwrap(), new),
    ];
    for (crash, expected) in crashes {
        let folder = interrupted();
        crash(&folder);
        // Where nothing can be written, it is read right all the same.
        symlink("nowhere/at/all", folder.path(".app.axiom.json.lock")).unwrap();
        assert_eq!(
            (planned(&folder), history_length(&folder)),
            (parse(expected), usize::from(expected == new))
        );
        assert!(folder.path(NOTE).exists());
        fs::remove_file(folder.path(".app.axiom.json.lock")).unwrap();
        folder.run(&["check"]).exits(0);
        assert_eq!(
            (folder.read(FILE), history_length(&folder)),
            (expected.to_owned(), usize::from(expected == new))
        );
        folder.serve().commit(addition("later"));
        assert_eq!(history_length(&folder), 1 + usize::from(expected == new));
        assert_eq!(folder.names(), [HISTORY, GRAPH, FILE]);
    }
}

#[test]
fn an_edit_made_after_a_crash_is_kept_and_a_newer_note_is_refused() {
    let folder = interrupted();
    folder.write(FILE, "{}");
    assert_eq!((planned(&folder), folder.read(FILE)), (json!({}), "{}".to_owned()));

    let folder = interrupted();
    folder.write(NOTE, r#"{"format": "axiom.pending.v4"}"#);
    assert_has(&folder.run(&["check"]).exits(2).stderr, "axiom.pending.v4");
    assert_eq!(folder.names().len(), 5);
}

#[test]
fn a_crash_in_a_save_of_the_policies_alone_is_in_the_history_only_if_it_took_effect() {
    let folder = application();
    folder.serve().commit(telemetry(9));
    let new = folder.read(FILE);
    folder.write(HISTORY, folder.read(HISTORY).trim_end());
    assert_eq!(history_length(&folder), 1);
    folder.write(FILE, POLICIES);
    folder.write(NEW_POLICIES, new);
    assert_eq!(history_length(&folder), 0);
    folder.serve().commit(addition("later"));
    assert_eq!((history_length(&folder), folder.names().len()), (1, 3));
}

fn name(number: usize) -> String {
    if number == 0 { "state_tasks".to_owned() } else { format!("state_{number}") }
}

#[test]
fn a_kill_leaves_the_three_files_in_step() {
    let (folder, mut done) = (application(), 0);
    for round in 0..12 {
        let mut client = folder.serve();
        for number in done..done + 20 {
            let operations = [rename(&name(number), &name(number + 1))];
            client.send("transaction/run", json!({"operations": operations, "report": "delta"}));
        }
        assert_eq!(client.receive()["result"]["committed"], true);
        let _ =
            (0..20_000).any(|_| folder.path([NEW_GRAPH, NEW_POLICIES, NOTE][round % 3]).exists());
        drop(client);
        done = history_length(&folder);
        assert!(folder.has_node(GRAPH, &name(done)));
        assert_eq!(folder.read(FILE), POLICIES.replace("state_tasks", &name(done)));
    }
}

#[test]
fn a_reader_never_sees_one_file_ahead_of_the_other() {
    let (folder, is_over) = (application(), AtomicBool::new(false));
    let (mut reader, mut writer) = (folder.serve(), folder.serve());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                assert_eq!(reader.call("graph/validate", json!({}))["errors"], json!([]));
            }
        });
        let run = |n| {
            writer.ask("transaction/run", json!({"operations": [rename(&name(n), &name(n + 1))]}))
        };
        let answers: Vec<_> = (0..40).map(run).collect();
        is_over.store(true, Ordering::Relaxed);
        assert!(answers.iter().all(|answer| answer["result"]["committed"] == true));
    });
}
