//! `axiom diff`, `graph/diff` and `axiom merge`, alone and under git.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{AXIOM, Client, Folder, GRAPH, Ran, STARTER, addition, assert_has, parse};

const HOSTILE: &str = "\"a\" <img src=x> | `b` \\| @all\n::error::boom\u{1b}[2J\u{2028}::error::";

pub fn starter_with(edit: impl FnOnce(&mut Value)) -> String {
    let mut document = parse(STARTER);
    edit(&mut document["nodes"]);
    format!("{document:#}\n")
}

fn unguarded() -> String {
    starter_with(|nodes| {
        _ = nodes["action_delete_task"].as_object_mut().unwrap().shift_remove("authorization")
    })
}

fn with_child(id: &str) -> String {
    starter_with(|nodes| {
        nodes[id] = json!({"id": id, "kind": "text", "value": id});
        nodes["view_tasks"]["children"].as_array_mut().unwrap().push(id.into());
    })
}

const GUIDE: &str = include_str!("../../../docs/guides/ci.md");

/// The guide's block of commands that holds `part`.
pub fn commands_with(part: &str) -> &'static str {
    GUIDE
        .split("```")
        .filter_map(|block| block.strip_prefix("sh\n"))
        .find(|block| block.contains(part))
        .unwrap()
}

/// With the set-up that the manual gives, and none of the user's.
pub struct Repository(pub Folder);

impl Repository {
    pub fn new() -> Self {
        let repository = Self(Folder::with(starter_with(|_| {})));
        let setup = commands_with(".gitattributes");
        repository
            .shell(&format!("git init -qb main\n{setup}git add .\ngit commit -qm base"))
            .exits(0);
        repository
    }

    pub fn shell(&self, script: &str) -> Ran {
        let path = format!(
            "{}:{}",
            Path::new(AXIOM).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = self.0.command("sh", &["-ec", script]);
        command.env_clear().env("PATH", path).env("GIT_CONFIG_NOSYSTEM", "1");
        command.envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"].map(|name| (name, "test")));
        let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        Ran {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn merge(&self, name: &str, ours: &str, theirs: &str) -> Ran {
        self.0.write(name, theirs);
        self.shell(
            "git checkout -qb theirs; git add .; git commit -qm theirs; git checkout -q main",
        )
        .exits(0);
        self.0.write(name, ours);
        self.shell("git add .; git commit -qm ours; git merge --no-edit theirs")
    }
}

#[test]
fn a_diff_prints_as_the_manual_shows_and_can_deny_risks() {
    let folder = Folder::with(unguarded());
    folder.write("old", STARTER);
    assert_has(
        GUIDE,
        &format!("```text\n{}```", folder.run(&["diff", "old", GRAPH]).exits(0).stdout),
    );
    let denied =
        folder.run(&["diff", "old", GRAPH, "--deny-risks", "--format", "json"]).exits(1).json();
    assert_eq!(
        (&denied["risks"][0]["code"], &denied["changes"][0]["kind"]),
        (&json!("ACCESS_WIDENED"), &json!("removed"))
    );
    assert_eq!(
        folder
            .pipe(&["diff", "--deny-risks", "-", "old"], parse(STARTER).to_string())
            .exits(0)
            .stdout,
        "No changes.\n"
    );

    assert_has(&folder.run(&["diff", "old"]).exits(2).stderr, "give two graphs");
    assert_has(&folder.run(&["diff", "old", "missing"]).exits(2).stderr, "cannot read missing");
    assert_has(&folder.pipe(&["diff", "old", "-"], "{\n,").exits(1).stderr, "-:2:1");
}

#[test]
fn a_hostile_name_stays_text() {
    let action = |parameters: Value| {
        starter_with(|nodes| {
            nodes[HOSTILE] = nodes["action_add_task"].clone();
            nodes[HOSTILE]["name"] = format!("{HOSTILE}{parameters}").into();
            nodes[HOSTILE]["parameters"] = parameters;
        })
    };
    let folder = Folder::with(action(json!([])));
    folder.write("old", action(json!([{"id": HOSTILE}])));
    folder.write("theirs", action(json!([{"id": HOSTILE, "name": HOSTILE}])));
    let diff = |format| folder.run(&["diff", "old", GRAPH, "--format", format]).exits(0);
    assert_eq!(diff("json").json()["risks"][0]["nodeId"], HOSTILE);
    folder.write("ours", folder.read(GRAPH));
    let (markdown, conflict) =
        (diff("markdown").stdout, folder.run(&["merge", "old", "ours", "theirs"]).exits(1).stderr);
    for text in [
        &diff("human").stdout,
        &folder.run(&["diff", "/dev/null", GRAPH]).stdout,
        &markdown,
        &conflict,
    ] {
        assert!(text.contains("boom") && !text.contains(['\u{1b}', '\u{2028}']), "{text}");
        assert!(!text.lines().any(|line| line.trim_start().starts_with("::")), "{text}");
    }
    assert!(!markdown.contains("<img") && !markdown.contains("@all"), "{markdown}");
    let bars: Vec<_> =
        markdown.lines().map(|line| line.matches('|').count()).filter(|count| *count > 0).collect();
    assert_eq!(bars, [4, 4, 4, 6, 6, 6, 6], "{markdown}");
}

#[test]
fn markdown_fits_a_comment() {
    let folder = Folder::with(starter_with(|nodes| {
        for n in 0..900 {
            nodes[format!("n{n}")] = json!({"name": "é".repeat(400)});
        }
    }));
    let page = folder.run(&["diff", "/dev/null", GRAPH, "--format", "markdown"]).exits(0).stdout;
    assert!(page.len() < 65_536);
    assert_has(&page, "rows left out");
}

#[test]
fn any_two_versions_are_compared_over_rpc() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    client.commit(addition("first"));
    let staged = client.stage(addition("second"));
    let mut changed = |params| {
        let changes = client.call("graph/diff", params)["changes"].take();
        changes
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", it["kind"], it["nodeId"]).replace('"', ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(changed(json!({"from": {"revision": 0}})), ["added first"]);
    assert_eq!(
        changed(json!({"from": {"path": GRAPH}, "transactionId": staged})),
        ["added second"]
    );
    assert_eq!(
        changed(json!({"from": {"revision": 1}, "to": {"document": parse(STARTER)}})),
        ["removed first"]
    );
    folder.write(GRAPH, STARTER);
    assert_eq!(changed(json!({"from": {"revision": 1}})), ["removed first"]);

    assert_eq!(
        client.refused("UNKNOWN_REVISION", "graph/diff", json!({"from": {"revision": 3}}))["data"]
            ["newest"],
        2
    );
    client.refused("GRAPH_UNREADABLE", "graph/diff", json!({"from": {"path": "-"}}));
    client.refused("GRAPH_UNREADABLE", "graph/diff", json!({"from": {"document": {}}}));
    assert_eq!(
        client.ask("graph/diff", json!({"from": {"path": GRAPH, "revision": 0}}))["error"]["code"],
        -32602
    );

    let mut unopened = Client::start(folder.command(AXIOM, &["rpc"]));
    let diff = unopened.call(
        "graph/diff",
        json!({"from": {"path": GRAPH}, "to": {"document": parse(&unguarded())}}),
    );
    assert_eq!(diff["risks"][0]["nodeId"], "action_delete_task");
    unopened.refused("NO_GRAPH_OPEN", "graph/diff", json!({"from": {"path": GRAPH}}));
}

#[test]
fn git_shows_edited_added_renamed_and_broken_graphs() {
    let repository = Repository::new();
    let shown = |script| repository.shell(script).exits(0).stdout;
    assert_has(&shown("git show --ext-diff"), "+ action action_delete_task\n");
    repository.0.write(GRAPH, unguarded());
    assert_has(&shown("git diff"), "risk[ACCESS_WIDENED] action_delete_task");
    let renamed = shown("git mv -- app.axiom.json -b.axiom.json; git diff -M HEAD");
    assert_has(&renamed, "diff --axiom a/app.axiom.json b/-b.axiom.json\n~ action_delete_task\n");
    repository.0.write("-b.axiom.json", "{");
    assert_has(&shown("git diff"), "Not compared");
    assert_has(&shown("rm ./-b.axiom.json; git diff"), "- state state_tasks\n");
}

#[test]
fn branches_that_each_append_a_node_and_a_child_merge_cleanly() {
    let repository = Repository::new();
    repository.merge(GRAPH, &with_child("text_ours"), &with_child("text_theirs")).exits(0);
    let both = starter_with(|nodes| {
        for id in ["text_ours", "text_theirs"] {
            nodes[id] = json!({"id": id, "kind": "text", "value": id});
            nodes["view_tasks"]["children"].as_array_mut().unwrap().push(id.into());
        }
    });
    assert_eq!(repository.0.read(GRAPH), both);
    assert_eq!(
        repository.shell("git status --porcelain; axiom check >/dev/null").exits(0).stdout,
        ""
    );
}

#[test]
fn a_file_that_both_branches_add_merges_without_a_base() {
    let (repository, with) = (Repository::new(), |id: &str| {
        starter_with(|nodes| nodes[id] = json!({"id": id, "kind": "integration"}))
    });
    repository.merge("new.axiom.json", &with("a"), &with("b")).exits(0);
    assert!(["a", "b"].iter().all(|id| repository.0.has_node("new.axiom.json", id)));
}

#[test]
fn branches_that_change_one_value_conflict_by_name_until_a_side_is_chosen() {
    let (repository, titled) = (Repository::new(), |title: &str| {
        starter_with(|nodes| nodes["text_heading"]["value"] = title.into())
    });
    let ours = titled("Jobs").replace("Nothing to do.", "All done.");
    let stderr = repository.merge(GRAPH, &ours, &titled("Chores")).exits(1).stderr;
    assert_has(
        &stderr,
        "conflict: `text_heading` at /value\n    base:   \"Tasks\"\n    ours:   \"Jobs\"\n    theirs: \"Chores\"\n",
    );
    let marked = "<<<<<<< ours\n      \"value\": \"Jobs\",\n=======\n      \"value\": \"Chores\",\n>>>>>>> theirs\n";
    assert_eq!(repository.0.read(GRAPH), ours.replace("      \"value\": \"Jobs\",\n", marked));
    assert_has(
        &repository.shell("git diff --cached").exits(0).stdout,
        "Unmerged path app.axiom.json",
    );

    let recipe = commands_with("--prefer theirs");
    repository.shell(&format!("{recipe}git commit -q --no-edit")).exits(0);
    assert_eq!(repository.0.read(GRAPH), ours.replace("Jobs", "Chores"));
}

#[test]
fn a_new_error_is_a_conflict_unless_it_is_allowed() {
    let ours = STARTER.replace("action_add_task", "action_create_task");
    let folder = Folder::with(&ours);
    folder.write("base", STARTER);
    folder.write(
        "theirs",
        starter_with(|nodes| {
            nodes["extra"] =
                json!({"id": "extra", "kind": "diagnostic", "actionId": "action_add_task"})
        }),
    );
    assert_has(
        &folder.run(&["merge", "base", GRAPH, "theirs"]).exits(1).stderr,
        "at /nodes/extra/actionId",
    );
    assert_has(&folder.read(GRAPH), "=======\n    },\n    \"extra\": {");
    folder.write(GRAPH, &ours);
    folder.write("cut", &STARTER[..900]);
    assert_has(&folder.run(&["merge", "base", GRAPH, "cut"]).exits(1).stderr, "(theirs) cut:");
    assert_has(
        &folder.run(&["merge", "missing", GRAPH, "theirs"]).exits(2).stderr,
        "(base) missing",
    );
    assert_eq!(folder.read(GRAPH), ours);
    folder.run(&["merge", "base", GRAPH, "theirs", "--allow-errors"]).exits(0);
    assert!(folder.has_node(GRAPH, "extra"));
}
