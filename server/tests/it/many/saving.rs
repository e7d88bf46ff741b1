//! A commit across files is all or nothing.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::{ACTION, Files, RULE, STATE, application, lone_node, moved, rename};
use crate::support::{AXIOM, Folder, GRAPH, HISTORY, addition, assert_has, parse};

const NOTE: &str = ".app.axiom.json.pending";
const LOCK: &str = ".app.axiom.json.lock";
const NEW: &str = "more/deep/new.axiom-nodes.json";

/// All that a reader can learn: the nodes with their files, the policies and the history's length.
fn as_read(folder: &Folder) -> Value {
    let mut client = folder.serve();
    let history = client.call("graph/history", json!({"report": "delta"}));
    let id = if client.node("count").is_null() { "total" } else { "count" };
    json!([
        client.call("graph/document", json!({})),
        client.call("query/findReferences", json!({"id": id})),
        client.call("graph/validate", json!({})),
        history.as_array().unwrap().len(),
    ])
}

/// As a reader finds it who cannot write, and so cannot finish a save.
fn as_read_without_lock(folder: &Folder) -> Value {
    let _ = fs::remove_file(folder.path(LOCK));
    symlink("nowhere/at/all", folder.path(LOCK)).unwrap();
    let read = as_read(folder);
    fs::remove_file(folder.path(LOCK)).unwrap();
    read
}

/// Runs axiom on a copy of `before`, and kills it on entering each call that changes a file or
/// flushes one. Wherever it dies, all must be as before or as after a whole run.
fn kill_at_every_step(before: &Folder, arguments: &[&str], input: &str) {
    let after = Folder::of(&before.files());
    after.pipe(arguments, input).exits(0);
    let outcomes = [before, &after].map(|it| (as_read(it), it.visible_files()));
    assert_ne!(outcomes[0], outcomes[1]);
    let mut counts = [0, 0];
    for calls in ["/^rename", "/^unlink", "/^mkdir", "?rmdir", "fchmod", "fsync", "write"] {
        for number in 1.. {
            let folder = Folder::of(&before.files());
            if !is_killed(&folder, calls, number, arguments, input) {
                break;
            }
            let (step, read) = (format!("{calls} {number}"), as_read_without_lock(&folder));
            let outcome = outcomes.iter().position(|(expected, _)| *expected == read);
            let outcome = outcome.unwrap_or_else(|| panic!("a mixture at {step}: {read}"));
            counts[outcome] += 1;
            assert_eq!((as_read(&folder), folder.visible_files()), outcomes[outcome], "{step}");

            folder.serve().commit(addition("later"));
            let mut left = folder.files();
            left.retain(|path, _| path != HISTORY && !outcomes[outcome].1.contains_key(path));
            assert_eq!(left, Files::new(), "{step}");
        }
    }
    assert!(counts.iter().all(|count| *count >= 3), "{counts:?}");
}

fn is_killed(folder: &Folder, calls: &str, number: usize, arguments: &[&str], input: &str) -> bool {
    let inputs = Folder::empty();
    inputs.write("input", input);
    let injection = format!("inject={calls}:signal=KILL:when={number}");
    let mut strace = folder.command("strace", &["-f", "-o", "/dev/null", "-e", &injection, AXIOM]);
    strace.args(arguments).stdin(fs::File::open(inputs.path("input")).unwrap());
    let status = strace.stdout(Stdio::null()).status().unwrap();
    assert!(matches!(status.code(), None | Some(0 | 137)), "{status}");
    !status.success()
}

fn script(operations: &[Value]) -> String {
    json!({"operations": operations}).to_string()
}

#[test]
#[ignore = "needs strace"]
fn a_commit_to_three_files_and_the_policies_is_killed_at_every_step() {
    kill_at_every_step(
        &application(),
        &["apply", GRAPH, "-"],
        &script(&[rename("count", "total")]),
    );
}

#[test]
#[ignore = "needs strace"]
fn a_commit_that_makes_a_file_is_killed_at_every_step() {
    kill_at_every_step(&application(), &["apply", GRAPH, "-"], &script(&[moved("small", NEW)]));
}

#[test]
#[ignore = "needs strace"]
fn a_commit_that_removes_a_file_is_killed_at_every_step() {
    let node = json!({"id": "lone", "kind": "integration"});
    for operation in [moved("small", NEW), json!({"op": "addNode", "node": node, "file": NEW})] {
        let folder = application();
        let change = folder.serve().commit(operation)["change"]["id"].take();
        let revert = json!({
            "jsonrpc": "2.0", "id": 1, "method": "graph/revert", "params": {"changeId": change},
        });
        kill_at_every_step(&folder, &["rpc", GRAPH], &format!("{revert}\n"));
    }
}

#[test]
#[ignore = "needs strace"]
fn a_split_is_killed_at_every_step() {
    let folder = Folder::with(application().run(&["compile", GRAPH, "--target", "graph"]).stdout);
    kill_at_every_step(&folder, &["split", GRAPH, "--max-nodes", "1"], "");
}

/// The sample is of a save that was killed after its first rename. It renames `count` and moves
/// `small` to a new file. Users may have one: never regenerate it.
fn interrupted() -> Folder {
    Folder::of(&serde_json::from_str(include_str!("v2/interrupted.json")).unwrap())
}

#[test]
fn the_second_format_is_finished_and_reverted() {
    let folder = interrupted();
    assert_eq!(as_read_without_lock(&folder)[2]["errors"], json!([]));
    assert!(folder.path(NOTE).exists());
    let mut client = folder.serve();
    assert!(folder.has_node(NEW, "small") && folder.has_node(STATE, "total"));
    let change = client.call("graph/history", json!({}))[0]["id"].take();
    client.call("graph/revert", json!({"changeId": change}));
    let mut files = folder.files();
    files.remove(HISTORY);
    assert_eq!(files, application().files());
}

#[test]
fn an_edit_made_after_a_crash_is_kept() {
    let folder = interrupted();
    let edited = folder.read(ACTION).replace("Fill", "Pour");
    folder.write(ACTION, &edited);
    folder.run(&["check"]).exits(1);
    assert!(folder.read(ACTION) == edited && folder.has_node(NEW, "small"));
}

#[test]
fn a_note_from_a_checkout_touches_nothing_outside_the_application() {
    // The digest of this file is the one that the sample's note has for it.
    let text = application().read(ACTION);
    let sample = parse(&interrupted().read(NOTE));
    let files = sample["files"].as_array().unwrap();
    let digest = &files.iter().find(|it| it["file"]["included"] == ACTION).unwrap()["old"];

    let outer = Folder::empty();
    for (path, text) in application().files() {
        outer.write(&format!("in/{path}"), text);
    }
    symlink("..", outer.path("in/out")).unwrap();
    let document = outer.read("in/app.axiom.json").replace("\"parts/", "\"out/*\", \"parts/");
    outer.write("in/app.axiom.json", document);
    let absolute = outer.path("x.axiom-nodes.json");
    let paths = ["../x.axiom-nodes.json", "out/x.axiom-nodes.json", absolute.to_str().unwrap()];
    let mut files = vec![json!({"file": "document", "old": "0", "new": "1"})];
    for path in paths.into_iter().chain(["other/x.axiom-nodes.json", "parts/notes.json"]) {
        fs::create_dir_all(outer.path("in/other")).unwrap();
        fs::write(outer.path("in").join(path), &text).unwrap();
        files.push(json!({"file": {"included": path}, "old": digest, "new": null}));
    }
    // This one is the application's own, which shows that the note is acted on.
    files.push(json!({"file": {"included": ACTION}, "old": digest, "new": null}));
    let note = json!({"format": "axiom.pending.v2", "files": files});
    outer.write(&format!("in/{NOTE}"), note.to_string());
    outer.run(&["check", "in/app.axiom.json"]).exits(1);
    assert!(!outer.path(&format!("in/{ACTION}")).exists());
    for path in ["x.axiom-nodes.json", "in/other/x.axiom-nodes.json", "in/parts/notes.json"] {
        assert_eq!(outer.read(path), text);
    }
}

#[test]
fn a_save_writes_only_what_changed_and_over_nothing_that_it_has_not_read() {
    let folder = application();
    let mut client = folder.serve();
    let identities =
        || [GRAPH, STATE, RULE].map(|name| fs::metadata(folder.path(name)).unwrap().ino());
    let before = identities();
    client.commit(json!({"op": "patchNode", "id": "fill", "pointer": "/name", "value": "Pour"}));
    assert_eq!(identities(), before);

    folder.write(NEW, lone_node("unread"));
    let files = folder.files();
    let operations = json!({"operations": [rename("count", "total"), moved("small", NEW)]});
    let error = client.refused("SAVE_FAILED", "transaction/run", operations);
    assert_has(error["message"].as_str().unwrap(), &format!("{NEW}: it exists already"));
    assert_eq!((folder.files(), client.node("total")), (files, Value::Null));
}

#[test]
fn a_reader_never_sees_a_mixture() {
    let (folder, is_over) = (application(), AtomicBool::new(false));
    let (mut reader, mut writer) = (folder.serve(), folder.serve());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                assert_eq!(reader.call("graph/validate", json!({}))["errors"], json!([]));
            }
        });
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                folder.run(&["check", GRAPH]).exits(0);
            }
        });
        let mut answers = Vec::new();
        for round in 0..40 {
            let file = format!("parts/{round}.axiom-nodes.json");
            let operations = [rename("count", "total"), moved("small", &file)];
            let answer = writer.ask("transaction/run", json!({"operations": operations}));
            let change = &answer["result"]["change"]["id"];
            answers.push(writer.ask("graph/revert", json!({"changeId": change})));
        }
        is_over.store(true, Ordering::Relaxed);
        assert!(answers.iter().all(|answer| answer["result"]["committed"] == true), "{answers:?}");
    });
}

#[test]
fn a_copy_is_one_document_and_a_deleted_document_comes_back_with_its_files() {
    let folder = application();
    let mut client = folder.serve();
    fs::create_dir(folder.path("copy")).unwrap();
    client.call("graph/save", json!({"path": "copy/b.axiom.json"}));
    assert!(folder.has_node("copy/b.axiom.json", "small"));
    assert_has(&folder.run(&["diff", GRAPH, "copy/b.axiom.json"]).exits(0).stdout, "No changes");
    fs::remove_dir_all(folder.path("copy")).unwrap();
    client.refused("SAVE_FAILED", "graph/save", json!({"path": "parts/z.axiom-nodes.json"}));

    for name in [GRAPH, RULE] {
        fs::remove_file(folder.path(name)).unwrap();
    }
    client.call("graph/save", json!({"path": GRAPH}));
    assert_eq!(folder.visible_files(), application().files());
    client.commit(rename("count", "total"));

    folder.include(&["parts/*.axiom-nodes.json", "gone.axiom-nodes.json"]);
    let error = client.refused("SAVE_FAILED", "graph/save", json!({"path": "b.axiom.json"}));
    assert_has(error["message"].as_str().unwrap(), "matches no file");
}

#[test]
fn a_document_without_a_folder_gets_its_files_at_its_first_save() {
    let (source, folder) = (application(), application());
    let mut client = folder.serve();
    client.call("graph/open", json!({"document": parse(&source.read(GRAPH))}));
    assert_eq!(client.call("graph/validate", json!({}))["errors"][0]["code"], "MISSING_INCLUDE");

    let whole = source.serve().call("graph/document", json!({}));
    client.call("graph/open", json!({"document": whole}));
    client.commit(moved("small", NEW));
    let staged = client.stage(json!({"op": "removeNode", "id": "count"}));
    client.call("graph/save", json!({"path": "b.axiom.json"}));
    assert!(folder.has_node(NEW, "small"));
    let outcome = client.call("transaction/commit", json!({"transactionId": staged}));
    let files = outcome["blocking"].as_array().unwrap().iter().map(|it| it["file"].clone());
    assert_eq!(files.collect::<Vec<_>>(), ["b.axiom.json", NEW]);
    client.commit(moved("small", "b.axiom.json"));
    folder.run(&["check", "b.axiom.json"]).exits(0);
}
