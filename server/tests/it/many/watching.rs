//! An open graph follows every outside change to any of its files.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{ACTION, RULE, application, lone_node};
use crate::support::{Client, addition, assert_has};

/// Asks often enough that the server goes over to notification, where the system has it.
fn settle(client: &mut Client) -> Value {
    for _ in 0..4 {
        client.node("count");
    }
    client.call("transaction/run", json!({"operations": [], "dryRun": true}))["revision"].take()
}

#[test]
fn every_kind_of_outside_change_is_seen_by_the_next_request() {
    const NEW: &str = "parts/deep/er/d.axiom-nodes.json";
    // With a link among the files, they are polled.
    for has_link in [false, true] {
        let folder = application();
        folder.include(&["parts/**/*.axiom-nodes.json"]);
        if has_link {
            folder.write("real.json", lone_node("linked"));
            symlink("../real.json", folder.path("parts/l.axiom-nodes.json")).unwrap();
        }
        let mut client = folder.serve();
        let mut after = |change: &dyn Fn(), id: &str| {
            settle(&mut client);
            change();
            client.node(id)
        };
        let keeping_size_and_time = || {
            let modified = fs::metadata(folder.path(ACTION)).unwrap().modified().unwrap();
            folder.edit(ACTION, "Fill", "Pour");
            File::open(folder.path(ACTION)).unwrap().set_modified(modified).unwrap();
        };
        assert_eq!(after(&keeping_size_and_time, "fill")["name"], "Pour");
        let rename = |from: &str, to: &str| fs::rename(folder.path(from), folder.path(to)).unwrap();
        let by_renaming = || {
            folder.write("next", folder.read(ACTION).replace("Pour", "Load"));
            rename("next", ACTION);
        };
        assert_eq!(after(&by_renaming, "fill")["name"], "Load");
        let through_a_new_hard_link = || {
            fs::hard_link(folder.path(ACTION), folder.path("twin")).unwrap();
            folder.edit("twin", "Load", "Pack");
        };
        assert_eq!(after(&through_a_new_hard_link, "fill")["name"], "Pack");
        assert!(after(&|| folder.write(NEW, lone_node("one")), "one").is_object());
        assert!(after(&|| folder.write(NEW, lone_node("two")), "two").is_object());
        assert!(after(&|| rename("parts/deep", "away"), "two").is_null());
        assert!(after(&|| symlink("../away", folder.path("parts/in")).unwrap(), "two").is_object());
        assert!(after(&|| fs::remove_file(folder.path("parts/in")).unwrap(), "two").is_null());
        assert!(after(&|| fs::remove_file(folder.path(RULE)).unwrap(), "small").is_null());
        assert!(after(&|| rename("parts", "old"), "count").is_null());
        assert!(after(&|| rename("old", "parts"), "count").is_object());
        let in_a_flood = || {
            for _ in 0..9_000 {
                rename("twin", "parts/twin");
                rename("parts/twin", "twin");
            }
            folder.write(RULE, lone_node("late"));
        };
        assert!(after(&in_a_flood, "late").is_object());
    }
}

#[test]
fn its_own_saves_and_an_unchanged_text_are_no_outside_change() {
    let folder = application();
    let mut client = folder.serve();
    settle(&mut client);
    client.commit(super::rename("count", "total"));
    client.commit(super::moved("small", "parts/new.axiom-nodes.json"));
    folder.write(ACTION, folder.read(ACTION));
    assert_eq!(settle(&mut client), 2);

    // The file that a save has put in place is watched in its turn.
    client.commit(super::rename("total", "sum"));
    settle(&mut client);
    folder.edit(ACTION, "Fill", "Pour");
    client.commit(super::rename("sum", "count"));
    assert_has(&folder.read(ACTION), "Pour");
}

#[test]
fn a_commit_is_judged_against_the_files_as_they_are() {
    let folder = application();
    let mut client = folder.serve();
    settle(&mut client);
    let staged = json!({"transactionId": client.stage(addition("extra"))});
    let text = folder.read(RULE);
    folder.write(RULE, "{\n<<<<<<< HEAD");
    let error = client.refused("GRAPH_UNREADABLE", "transaction/commit", staged.clone());
    assert_eq!((&error["data"]["path"], &error["data"]["line"]), (&json!(RULE), &json!(2)));
    folder.write(RULE, text.replace("\"count\"", "\"gone\""));
    assert_eq!(client.call("transaction/commit", staged.clone())["committed"], false);
    folder.write(RULE, text);
    assert_eq!(client.call("transaction/commit", staged)["committed"], true);
}

#[test]
fn two_processes_lose_none_of_their_commits_to_different_files() {
    let folder = application();
    std::thread::scope(|scope| {
        for (name, file) in [("a", ACTION), ("b", RULE)] {
            let mut client = folder.serve();
            scope.spawn(move || {
                for number in 0..40 {
                    let node = json!({"id": format!("{name}{number}"), "kind": "integration"});
                    client.commit(json!({"op": "addNode", "node": node, "file": file}));
                }
            });
        }
    });
    let document = folder.serve().call("graph/document", json!({}));
    assert_eq!(document["nodes"].as_object().unwrap().len(), 83);
}
