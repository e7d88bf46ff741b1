//! Both drivers under real git, and whole revisions.

use axiom_agent_api::{Side, markers};
use serde_json::{Value, json};

use super::{ACTION, RULE, STATE, application, moved, rename};
use crate::review::{Repository, commands_with};
use crate::support::{GRAPH, Ran, assert_has, parse};

fn repository() -> Repository {
    let repository = Repository::new();
    for (path, text) in application().files() {
        repository.0.write(&path, text);
    }
    repository.0.write(".gitignore", ".*.axiom.json.*\n");
    repository.shell("git add .; git commit -qm application").exits(0);
    repository
}

impl Repository {
    fn commit(&self, operations: &[Value]) {
        self.0.apply(operations);
        self.shell("git add .; git commit -qm change").exits(0);
    }

    /// Leaves `main` checked out, beside the branch `theirs`.
    fn diverge(&self, ours: &[Value], theirs: &[Value]) {
        self.shell("git checkout -qb theirs").exits(0);
        self.commit(theirs);
        self.shell("git checkout -q main").exits(0);
        self.commit(ours);
    }

    fn merge_theirs(&self) -> Ran {
        self.shell("git merge --no-edit theirs")
    }
}

fn added(id: &str, file: &str) -> Value {
    json!({"op": "addNode", "node": {"id": id, "kind": "integration"}, "file": file})
}

fn named(id: &str, name: &str) -> Value {
    json!({"op": "patchNode", "id": id, "pointer": "/name", "value": name})
}

fn removed(id: &str) -> Value {
    json!({"op": "removeNode", "id": id})
}

/// A new node that mentions `count`.
fn rule(id: &str, file: &str) -> Value {
    let node = json!({"id": id, "kind": "constraint", "expression": {"$expr": "count > -1"}});
    json!({"op": "addNode", "node": node, "file": file})
}

#[test]
fn a_diff_has_the_risk_of_a_removal_and_none_for_a_move_or_a_split() {
    let repository = repository();
    let shown = |script: &str| repository.shell(script).exits(0).stdout;
    repository.0.apply(&[moved("small", STATE)]);
    for script in
        ["git diff", "git add .; git diff --cached", "git commit -qm m; git show --ext-diff"]
    {
        let diff = shown(script);
        assert_has(&diff, "b/parts/c.axiom-nodes.json\n- constraint small\n");
        assert!(!diff.contains("risk["), "{diff}");
    }
    assert_eq!(shown("axiom diff HEAD^:app.axiom.json HEAD:app.axiom.json"), "No changes.\n");

    repository.0.apply(&[removed("small")]);
    for script in ["git diff", "git commit -qam r; git show --ext-diff"] {
        assert_has(&shown(script), "risk[RULE_REMOVED] small");
    }
    let whole = shown("cd parts; axiom diff HEAD~2:../app.axiom.json ../app.axiom.json");
    assert_has(&whole, "risk[RULE_REMOVED] small in parts/c.axiom-nodes.json: ");
    for (version, cause) in [("nothing:app.axiom.json", "git says"), ("HEAD:x", "no such file")] {
        let ran = repository.shell(&format!("axiom diff {version} app.axiom.json")).exits(2);
        assert_has(&ran.stderr, cause);
    }

    let repository = Repository::new();
    let split = "axiom split app.axiom.json --max-nodes 5; git add .; git diff --cached; \
                 git commit -qm split; git show --ext-diff";
    let diff = repository.shell(split).exits(0).stdout;
    assert!(diff.contains("- state state_tasks") && !diff.contains("risk["), "{diff}");
}

#[test]
fn the_workflow_compares_whole_revisions() {
    let workflow = include_str!("../../../../examples/github/axiom.yml");
    let (_, step) = workflow.split_once("its risks\n").unwrap();
    let script = step.split_once("run: |\n").unwrap().1.split_once("\n\n").unwrap().0;
    let repository = repository();
    repository.commit(&[removed("small")]);
    repository.shell(&format!("GRAPH={GRAPH} GITHUB_STEP_SUMMARY=summary\n{script}")).exits(0);
    let row = "| **RULE_REMOVED** | `small` in `parts/c.axiom-nodes.json` |";
    assert_has(&repository.0.read("summary"), row);
}

#[test]
fn included_files_and_their_document_merge_by_node() {
    for command in ["git merge --no-edit theirs", "git rebase theirs"] {
        let repository = repository();
        let changes = |side: &str, file: &str| {
            [
                rule(&format!("{side}_rule"), ACTION),
                rule(side, GRAPH),
                added(&format!("{side}_new"), file),
            ]
        };
        repository.diverge(
            &changes("ours", "x/ours.axiom-nodes.json"),
            &changes("theirs", "y/theirs.axiom-nodes.json"),
        );
        repository.shell(&format!("{command}; axiom check")).exits(0);
        let file = parse(&repository.0.read(ACTION));
        assert_eq!(
            (file.as_object().unwrap().len(), file["nodes"].as_object().unwrap().len()),
            (1, 3)
        );
        assert_eq!(parse(&repository.0.read(GRAPH))["include"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn what_a_file_holds_beside_its_nodes_is_merged_too() {
    let with_note = |note: &str| {
        application().read(ACTION).replacen('{', &format!("{{\n  \"note\": \"{note}\","), 1)
    };
    let (merged, ours) = (repository(), application().read(ACTION).replace("Fill", "Pour"));
    merged.merge(ACTION, &ours, &with_note("theirs")).exits(0);
    assert_eq!(merged.0.read(ACTION), with_note("theirs").replace("Fill", "Pour"));

    let disputed = repository();
    disputed.merge(ACTION, &with_note("ours"), &with_note("theirs")).exits(1);
    assert_eq!(markers::resolved(&disputed.0.read(ACTION), Side::Theirs), with_note("theirs"));
}

#[test]
fn a_conflict_is_marked_in_its_file_by_the_driver_and_by_hand() {
    let repository = repository();
    repository.diverge(&[named("fill", "Ours")], &[named("fill", "Theirs")]);
    let by_hand = "git merge --abort; axiom merge main^:app.axiom.json app.axiom.json \
                   theirs:app.axiom.json";
    for (script, owner) in [("git merge theirs", "`fill` at"), (by_hand, "`fill` in parts/b.")] {
        assert_has(&repository.shell(script).exits(1).stderr, owner);
        let theirs = markers::resolved(&repository.0.read(ACTION), Side::Theirs);
        assert_eq!(theirs, application().read(ACTION).replace("Fill", "Theirs"));
        assert_has(&repository.shell("axiom check").exits(1).stdout, ACTION);
    }
}

#[test]
fn an_edit_of_a_moved_node_is_a_conflict_that_the_whole_revisions_settle() {
    let repository = repository();
    repository.diverge(&[moved("fill", STATE)], &[named("fill", "Pour")]);
    assert_has(&repository.merge_theirs().exits(1).stderr, "`fill` may have moved");
    assert_has(&repository.0.read(ACTION), "Pour");
    repository.shell(&commands_with("MERGE_HEAD:").replace("app.nodes", "parts")).exits(0);
    assert_eq!(parse(&repository.0.read(STATE))["nodes"]["fill"]["name"], "Pour");
    assert_eq!(repository.shell("git status --porcelain").exits(0).stdout, "");
    repository.shell("axiom check").exits(0);
}

#[test]
fn a_mention_of_a_node_that_only_moved_is_no_error() {
    let repository = repository();
    repository.diverge(&[moved("count", RULE)], &[rule("positive", STATE)]);
    repository.merge_theirs().exits(0);
    repository.shell("axiom check").exits(0);
}

#[test]
fn what_only_both_sides_together_get_wrong_stops_a_merge() {
    let (ours, theirs) = (|| added("ours", RULE), || added("theirs", RULE));
    for (our_change, their_change, complaint) in [
        (rename("count", "total"), rule("positive", RULE), "at /nodes/positive/"),
        (added("same", STATE), added("same", ACTION), "one side put `same` into parts/a."),
        (removed("small"), moved("small", ACTION), "removed `small`, and the other moved it"),
    ] {
        let repository = repository();
        repository.diverge(&[our_change, ours()], &[their_change, theirs()]);
        assert_has(&repository.merge_theirs().exits(1).stderr, complaint);
        let kept = parse(&markers::resolved(&repository.0.read(RULE), Side::Theirs));
        assert!(kept["nodes"]["ours"].is_object() && kept["nodes"]["theirs"].is_object());
    }

    // Git calls no driver where each file was changed by one side alone.
    let repository = repository();
    repository.diverge(&[added("same", STATE)], &[added("same", ACTION)]);
    repository.merge_theirs().exits(0);
    assert_has(&repository.shell("axiom check").exits(1).stdout, "DUPLICATE_NODE_ID");
}

fn trigger(id: &str, file: &str) -> Value {
    let when = json!({"kind": "lifecycle", "event": "application-start"});
    let node = json!({"id": id, "kind": "trigger", "actionId": "fill", "when": when});
    json!({"op": "addNode", "node": node, "file": file})
}

#[test]
fn a_diff_shows_an_edit_of_include_with_what_it_drops_or_reorders() {
    for (globs, effect) in [
        (&[STATE, ACTION][..], "risk[RULE_REMOVED] small"),
        (&[ACTION, STATE, RULE], "moved past others of its kind"),
    ] {
        let repository = repository();
        repository.commit(&[trigger("first", STATE), trigger("second", ACTION)]);
        repository.0.include(globs);
        for (script, expected) in [
            ("git diff", effect),
            ("git add .; git diff --cached", "Note: only this file was read"),
            ("git commit -qm include; git show --ext-diff", effect),
        ] {
            let diff = repository.shell(script).exits(0).stdout;
            assert_has(&diff, "~ (include) [\"parts/*.axiom-nodes.json\"] -> [");
            assert_has(&diff, expected);
        }
    }
}

#[test]
fn a_diff_shows_a_rename_with_a_risk_if_the_file_leaves_its_glob() {
    for (path, has_risk) in [("c.axiom-nodes.json", true), ("parts/d.axiom-nodes.json", false)] {
        let script = format!("git mv {RULE} {path}; git commit -qm rename; git show --ext-diff");
        let diff = repository().shell(&script).exits(0).stdout;
        assert_has(&diff, &format!("~ (path) \"{RULE}\" -> \"{path}\""));
        assert_eq!(diff.contains("risk[RULE_REMOVED] small"), has_risk, "{diff}");
        assert!(!diff.contains("Note:"), "{diff}");
    }
}

#[test]
fn a_diff_of_revisions_names_the_entry_that_matches_nothing() {
    let repository = repository();
    repository.0.include(&["gone.axiom-nodes.json"]);
    let ran = repository.shell("axiom diff HEAD:./app.axiom.json app.axiom.json").exits(0);
    assert_has(&ran.stderr, "nothing matches `gone.axiom-nodes.json`");
    assert!(!ran.stderr.contains("REVISION:GRAPH"), "{}", ran.stderr);
}

#[test]
fn a_trigger_that_would_overtake_a_moved_one_stops_a_merge() {
    for command in
        ["git merge theirs", "git checkout -q theirs; git merge main", "git rebase theirs"]
    {
        let repository = repository();
        repository.commit(&[trigger("first", GRAPH)]);
        repository.diverge(&[moved("first", ACTION)], &[trigger("second", GRAPH)]);
        assert_has(&repository.shell(command).exits(1).stderr, "move `second` to stay after it");
        assert!(parse(&repository.0.read(GRAPH))["nodes"]["second"].is_object());
    }

    // The order holds if the earlier trigger moves to an earlier file, or is removed.
    for change in [moved("first", STATE), removed("first")] {
        let repository = repository();
        repository.commit(&[trigger("first", ACTION)]);
        repository.diverge(&[change], &[trigger("second", ACTION)]);
        repository.merge_theirs().exits(0);
    }
}

#[test]
fn a_new_file_that_would_not_be_read_back_once_is_refused() {
    for (link, path, cause) in [
        ("ln -s parts in", "in/n.axiom-nodes.json", "also be included as parts/n."),
        ("ln -s . in", "in/n.axiom-nodes.json", "would not find it"),
        ("true", "parts/d.axiom-nodes.json/n.axiom-nodes.json", "would not find it"),
    ] {
        let repository = repository();
        repository.shell(&format!("{link}; git add .")).exits(0);
        let script = json!({"operations": [added("new", path)]}).to_string();
        let ran = repository.0.pipe(&["apply", GRAPH, "-"], script).exits(2);
        assert_has(&ran.stderr, cause);
        repository.shell("axiom check && git diff --quiet").exits(0);
    }
}
