use axiom_agent_api::{Side, markers};
use serde_json::json;

use super::{FILE, POLICIES, application, telemetry};
use crate::support::{Folder, GRAPH, STARTER, assert_has, parse};

fn with_origin() -> String {
    POLICIES.replace("\"sse\",", "\"sse\", \"origins\": [\"https://a.example\"],")
}

#[test]
fn a_diff_covers_the_policies_of_the_sides_that_tell_them() {
    let folder = application();
    folder.write("new.axiom.json", STARTER);
    folder.write("new.policies.json", with_origin());
    for sides in [[GRAPH, "new.axiom.json"], [FILE, "new.policies.json"]] {
        let shown = folder.run(&["diff", sides[0], sides[1], "--deny-risks"]).exits(1).stdout;
        for part in ["~ (policies)\n    + /streamPolicy/0/origins", "risk[ACCESS_WIDENED]"] {
            assert_has(&shown, part);
        }
    }
    folder.write("temporary", STARTER);
    assert_has(&folder.pipe(&["diff", "-", GRAPH], STARTER).exits(0).stdout, "No changes");
    assert_has(&folder.run(&["diff", "temporary", GRAPH]).exits(0).stdout, "No changes");
    assert_has(
        &folder.run(&["diff", GRAPH, "new.axiom.json", "0", "0", GRAPH, "0", "0"]).stdout,
        "No changes",
    );

    let mut client = folder.serve();
    let staged = client.stage(telemetry(9));
    let mut count = |params| client.call("graph/diff", params)["changes"].as_array().unwrap().len();
    assert_eq!(count(json!({"from": {"path": GRAPH}, "transactionId": staged})), 1);
    assert_eq!(count(json!({"from": {"path": "new.axiom.json"}})), 1);
    assert_eq!(count(json!({"from": {"document": parse(STARTER)}})), 0);
    assert_eq!(count(json!({"from": {"document": parse(STARTER), "policies": {}}})), 1);
}

#[test]
fn policies_merge_by_themselves_as_git_hands_them_over() {
    let folder = Folder::empty();
    let merge = |theirs: &str, status| {
        for (name, text) in [("base", POLICIES), ("ours", &with_origin()), ("theirs", theirs)] {
            folder.write(name, text);
        }
        folder.run(&["merge", "base", "ours", "theirs"]).exits(status).stderr
    };
    merge(&POLICIES.replace("sse", "ndjson"), 0);
    assert_eq!(folder.read("ours"), with_origin().replace("sse", "ndjson"));
    assert_has(
        &merge(&with_origin().replace("[\"https://a.example\"]", "null"), 1),
        "the policies at /streamPolicy/0",
    );
    assert_has(&merge("{", 1), "(theirs)");
    assert_eq!(
        (markers::resolved(&folder.read("ours"), Side::Ours).trim_end(), folder.names().len()),
        (with_origin().trim_end(), 3)
    );
}

#[test]
fn graphs_merge_with_the_policies_beside_them() {
    let folder = application();
    for (side, graph, policies) in [
        ("base", STARTER.to_owned(), POLICIES.to_owned()),
        (
            "theirs",
            STARTER.replace("state_tasks", "state_chores"),
            POLICIES.replace("state_tasks", "state_chores"),
        ),
    ] {
        folder.write(&format!("{side}.axiom.json"), graph);
        folder.write(&format!("{side}.policies.json"), policies);
    }
    folder.write(FILE, with_origin());
    folder.run(&["merge", "base.axiom.json", GRAPH, "theirs.axiom.json"]).exits(0);
    assert_eq!(folder.read(FILE), with_origin().replace("state_tasks", "state_chores"));
    folder.run(&["check", GRAPH]).exits(0);
}

#[test]
fn a_conflict_in_the_policies_beside_a_graph_is_marked_there() {
    let folder = application();
    let theirs = STARTER.replace("Nothing to do.", "All done.");
    for (side, graph, transport) in [("base", STARTER, "sse"), ("theirs", &theirs, "websocket")] {
        folder.write(&format!("{side}.axiom.json"), graph);
        folder.write(&format!("{side}.policies.json"), POLICIES.replace("sse", transport));
    }
    folder.write(FILE, POLICIES.replace("sse", "ndjson"));
    folder.run(&["merge", "base.axiom.json", GRAPH, "theirs.axiom.json"]).exits(1);
    assert_eq!(folder.read(GRAPH), theirs);
    assert_eq!(
        markers::resolved(&folder.read(FILE), Side::Theirs),
        POLICIES.replace("sse", "websocket")
    );
    assert_has(&folder.run(&["check", GRAPH]).exits(1).stdout, "a merge conflict is not resolved");
}
