//! Merges under real git.

use axiom_agent_api::{Side, markers};
use serde_json::{Value, json};

use crate::review::{Repository, starter_with};
use crate::support::{GRAPH, assert_has, parse};

const RULE: &str = "/nodes/action_delete_task/authorization";

/// The starter with another rule for deleting, and with a node of the branch's own.
fn version(operator: &str, role: &str, own_node: &str) -> String {
    starter_with(|nodes| {
        let rule = &mut nodes["action_delete_task"]["authorization"];
        (rule["operator"], rule["right"]["value"]) = (operator.into(), role.into());
        nodes[own_node] = json!({"id": own_node, "kind": "integration"});
    })
}

impl Repository {
    /// Commits `text` as the graph on `branch`, which starts at `start`.
    fn branch(&self, branch: &str, start: &str, text: &str) {
        self.shell(&format!("git checkout -qB {branch} {start}")).exits(0);
        self.0.write(GRAPH, text);
        self.shell(&format!("git commit -qam {branch}")).exits(0);
    }

    fn side(&self, side: Side) -> Value {
        parse(&markers::resolved(&self.0.read(GRAPH), side))
    }

    /// Makes `branch` a merge of `parents`, settled as `text`.
    fn settled(&self, branch: &str, parents: &[&str], text: &str) {
        let others = parents[1..].join(" ");
        self.shell(&format!(
            "git checkout -qB {branch} {}; git merge -qs ours --no-commit {others}",
            parents[0]
        ))
        .exits(0);
        self.0.write(GRAPH, text);
        self.shell("git commit -qam settled").exits(0);
    }
}

#[test]
fn a_merge_a_rebase_and_a_cherry_pick_each_mark_the_rule_and_keep_the_rest() {
    let (first, second) = (version("neq", "admin", "first"), version("eq", "member", "second"));
    for (command, ours, theirs) in [
        ("git merge first", &second, &first),
        ("git cherry-pick first", &second, &first),
        ("git rebase first", &first, &second),
    ] {
        let repository = Repository::new();
        repository.branch("first", "main", &first);
        repository.branch("second", "main", &second);
        assert_has(
            &repository.shell(command).exits(1).stderr,
            "conflict: `action_delete_task` at /authorization\n",
        );
        for (side, text) in [(Side::Ours, ours), (Side::Theirs, theirs)] {
            let chosen = repository.side(side);
            assert_eq!(chosen.pointer(RULE), parse(text).pointer(RULE), "{command}");
            assert!(
                chosen["nodes"]["first"].is_object() && chosen["nodes"]["second"].is_object(),
                "{command}"
            );
        }
        assert_has(&repository.shell("axiom check").exits(1).stdout, "remove the conflict markers");
    }
}

#[test]
fn a_rebase_of_separate_changes_is_clean() {
    let repository = Repository::new();
    repository.branch("first", "main", &version("eq", "member", "first"));
    repository.branch("second", "main", &version("eq", "admin", "second"));
    repository.shell("git rebase first; axiom check").exits(0);
    assert_eq!(parse(&repository.0.read(GRAPH)).pointer(RULE).unwrap()["right"]["value"], "member");
    assert!(repository.0.has_node(GRAPH, "second"));
}

#[test]
fn the_marker_size_is_gits() {
    let repository = Repository::new();
    repository
        .shell(
            "echo '*.axiom.json conflict-marker-size=12' >> .gitattributes; git commit -qam size",
        )
        .exits(0);
    repository.merge(GRAPH, &version("neq", "admin", "a"), &version("eq", "member", "b")).exits(1);
    assert_has(&repository.0.read(GRAPH), "\n<<<<<<<<<<<< ours\n");
}

#[test]
fn a_criss_cross_makes_no_rule_vanish() {
    let guarded = version("eq", "member", "shared");
    let mut open = parse(&guarded);
    open["nodes"]["action_delete_task"].as_object_mut().unwrap().shift_remove("authorization");
    let (open, third) = (format!("{open:#}\n"), version("neq", "admin", "shared"));
    // With three ancestors, git also hands over a side that has markers.
    for parents in [&["guarded", "open"][..], &["guarded", "open", "third"]] {
        for (ours, theirs) in [(&guarded, &open), (&open, &guarded), (&guarded, &guarded)] {
            let repository = Repository::new();
            for (branch, text) in [("guarded", &guarded), ("open", &open), ("third", &third)] {
                repository.branch(branch, "main", text);
            }
            repository.settled(
                "theirs",
                &parents.iter().rev().copied().collect::<Vec<_>>(),
                theirs,
            );
            repository.settled("ours", parents, ours);
            assert_eq!(
                repository.shell("git merge-base --all ours theirs").stdout.lines().count(),
                parents.len()
            );
            repository.shell("git merge --no-edit theirs").exits(i32::from(ours != theirs));
            assert_eq!(
                (repository.side(Side::Ours), repository.side(Side::Theirs)),
                (parse(ours), parse(theirs))
            );
        }
    }
}

#[test]
fn a_criss_cross_that_both_sides_settled_alike_merges_their_later_changes() {
    let repository = Repository::new();
    repository.branch("one", "main", &version("neq", "admin", "shared"));
    repository.branch("other", "main", &version("eq", "member", "shared"));
    let settled = version("eq", "member", "shared");
    repository.settled(
        "theirs",
        &["other", "one"],
        &settled.replace("Nothing to do.", "All done."),
    );
    repository.settled(
        "ours",
        &["one", "other"],
        &settled.replace("\"value\": \"Tasks\"", "\"value\": \"Jobs\""),
    );
    repository.shell("git merge --no-edit theirs").exits(0);
    let both = settled
        .replace("Nothing to do.", "All done.")
        .replace("\"value\": \"Tasks\"", "\"value\": \"Jobs\"");
    assert_eq!(repository.0.read(GRAPH), both);
}

#[test]
fn a_side_that_is_not_json_is_kept_whole() {
    let (repository, ours) = (Repository::new(), version("eq", "admin", "a"));
    let theirs = version("eq", "member", "b").replace("\"b\": {", "\"b\" {");
    assert_has(&repository.merge(GRAPH, &ours, &theirs).exits(1).stderr, "(theirs)");
    assert_eq!(
        repository.0.read(GRAPH),
        format!("<<<<<<< ours\n{ours}=======\n{theirs}>>>>>>> theirs\n")
    );
}

#[test]
fn a_policies_file_is_marked_too() {
    let policies = |operator: &str, role: &str, buffer: u8| {
        let rule = parse(&version(operator, role, "a")).pointer(RULE).cloned();
        let stream = json!({"path": "/tasks", "transport": "sse", "authorization": rule, "stateIds": ["state_tasks"], "buffer": buffer});
        format!("{:#}\n", json!({"streamPolicy": [stream]}))
    };
    let (repository, name) = (Repository::new(), "app.policies.json");
    repository.0.write(name, policies("eq", "admin", 8));
    repository.shell("git add .; git commit -qm policies").exits(0);
    repository.merge(name, &policies("neq", "admin", 8), &policies("eq", "member", 4)).exits(1);
    let text = repository.0.read(name);
    assert_eq!(markers::resolved(&text, Side::Ours), policies("neq", "admin", 4));
    assert_eq!(markers::resolved(&text, Side::Theirs), policies("eq", "member", 4));
    let report = repository.shell("axiom check").exits(1).stdout;
    assert_has(&report, "remove the conflict markers");
    assert_has(&report, name);
}

#[test]
fn an_update_mends_a_deployment_in_which_both_branches_changed_the_plan() {
    for style in ["merge", "diff3"] {
        let repository = Repository::new();
        let update = "axiom deployment app.axiom.json --update";
        let start = "axiom deployment app.axiom.json; git add .; git commit -qm deployment";
        repository.shell(&format!("git config merge.conflictStyle {style}; {start}")).exits(0);
        let renamed = starter_with(|nodes| nodes["state_tasks"]["name"] = "Chores".into());
        for (branch, text) in [("first", version("eq", "member", "a")), ("second", renamed)] {
            repository.branch(branch, "main", &text);
            repository.shell(&format!("{update}; git commit -qam plan")).exits(0);
        }
        assert_has(
            &repository.shell("git merge first").exits(1).stdout,
            "Merge conflict in deployment.json",
        );
        assert_has(
            &repository.shell("axiom deployment app.axiom.json --check").exits(1).stderr,
            update,
        );
        repository.shell(&format!("{update}; axiom deployment app.axiom.json --check")).exits(0);
    }
}
