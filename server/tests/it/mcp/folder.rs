use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::Agent;
use crate::support::{Folder, GRAPH, STARTER, addition, assert_has};

/// The server's folder is `in`. Beside it lies `in-not`, whose name starts the same.
fn neighbours() -> (Folder, Agent) {
    let folder = Folder::empty();
    folder.write("in/app.axiom.json", STARTER);
    folder.write("in-not/b.axiom-test.json", STARTER);
    for (link, target) in [
        ("in/out", "../in-not"),
        ("in/link.axiom-test.json", "../in-not/b.axiom-test.json"),
        ("in/dangling.axiom-test.json", "../in-not/new.axiom-test.json"),
    ] {
        symlink(target, folder.path(link)).unwrap();
    }
    let agent = Agent::start(&folder, &[GRAPH, "--folder", "in"]);
    (folder, agent)
}

#[test]
fn no_path_leads_outside() {
    let (folder, mut agent) = neighbours();
    agent.json("authority", json!({"method": "start"}));
    let absolute = folder.path("in-not/b");
    let stems = [
        "../in-not/b",
        "../in-not/no/new",
        "out/b",
        "out/new",
        "out/../new",
        "no/../../new",
        "link",
        "dangling",
    ];
    for stem in stems.into_iter().chain(absolute.to_str()) {
        let path = format!("{stem}.axiom-test.json");
        folder.write("in/names.axiom-test.json", json!({"graph": path}).to_string());
        for (tool, arguments) in [
            ("open_graph", json!({"path": path})),
            ("write", json!({"method": "graph/save", "path": path})),
            ("write", json!({"method": "graph/new", "id": "new", "path": path})),
            ("inspect", json!({"method": "graph/diff", "from": {"path": path}})),
            (
                "inspect",
                json!({"method": "graph/diff", "from": {"revision": 0}, "to": {"path": path}}),
            ),
            (
                "save_scenario",
                json!({"authorityId": "authority_1", "path": path, "overwrite": true}),
            ),
            ("run_scenarios", json!({"path": path})),
            ("run_scenarios", json!({"path": "names.axiom-test.json"})),
        ] {
            let (error, is_error) = agent.call(tool, arguments.clone());
            assert!(is_error && error.contains("leads outside"), "{tool} {arguments}: {error}");
        }
    }
    for path in ["..", "out"] {
        assert_has(&agent.call("run_scenarios", json!({"path": path})).0, "leads outside");
    }
    assert_eq!(
        (folder.names().len(), fs::read_dir(folder.path("in-not")).unwrap().count()),
        (2, 1)
    );
    assert_eq!(folder.read("in-not/b.axiom-test.json"), STARTER);
}

#[test]
fn a_path_that_ends_inside_is_taken_and_a_dash_is_not_standard_input() {
    let (folder, mut agent) = neighbours();
    symlink(GRAPH, folder.path("in/alias.json")).unwrap();
    for path in
        ["alias.json", "../in/app.axiom.json", folder.path("in/app.axiom.json").to_str().unwrap()]
    {
        assert_eq!(agent.json("open_graph", json!({"path": path}))["revision"], 0);
    }
    agent.refused("SCENARIO_UNREADABLE", "run_scenarios", json!({"path": "-"}));
}

#[test]
fn a_graph_that_becomes_a_link_to_the_outside_is_not_followed() {
    let (folder, mut agent) = neighbours();
    fs::remove_file(folder.path("in/app.axiom.json")).unwrap();
    symlink("../in-not/b.axiom-test.json", folder.path("in/app.axiom.json")).unwrap();
    agent.refused("SAVE_FAILED", "change", json!({"operations": [addition("a")]}));
    assert_eq!(folder.read("in-not/b.axiom-test.json"), STARTER);
    let script = json!({"operations": [addition("private")]}).to_string();
    folder.pipe(&["apply", "in-not/b.axiom-test.json", "-"], script).exits(0);
    agent.refused("HISTORY_UNREADABLE", "inspect", json!({"method": "graph/history"}));
}

#[test]
fn a_history_or_a_lock_that_is_a_link_to_the_outside_is_not_used() {
    for name in ["history", "lock"] {
        let (folder, mut agent) = neighbours();
        let header = "{\"format\":\"axiom.history.v1\"}\n";
        folder.write("in-not/other", header);
        symlink("../in-not/other", folder.path(&format!("in/.{GRAPH}.{name}"))).unwrap();
        agent.refused("SAVE_FAILED", "change", json!({"operations": [addition("a")]}));
        assert_eq!(agent.call("inspect", json!({"method": "graph/history"})).1, name == "history");
        assert_eq!(folder.read("in-not/other"), header);
    }
}

#[test]
fn a_graph_is_written_under_no_other_kind_of_name() {
    let (folder, mut agent) = neighbours();
    folder.write("in/README.md", "Mine");
    symlink("README.md", folder.path("in/alias.axiom.json")).unwrap();
    for path in ["README.md", "alias.axiom.json", "settings.json", "."] {
        for call in [
            json!({"method": "save", "path": path}),
            json!({"method": "new", "id": "a", "path": path}),
        ] {
            assert_has(
                super::text(&agent.refused("SAVE_FAILED", "write", call)["message"]),
                "ends in .axiom.json",
            );
        }
    }
    assert!(folder.read("in/README.md") == "Mine" && !folder.path("in/settings.json").exists());
    agent.json("write", json!({"method": "save", "path": "copy.axiom.json"}));
    assert_eq!(folder.read("in/copy.axiom.json"), STARTER);
}

#[test]
fn the_graph_of_the_command_line_is_inside_too() {
    let (folder, _) = neighbours();
    assert_has(
        &folder.run(&["mcp", "--folder", "in", "out/b.axiom-test.json"]).exits(2).stderr,
        "leads outside",
    );
    assert_has(
        &folder.run(&["mcp", "--folder", "missing"]).exits(2).stderr,
        "cannot enter missing",
    );
}

#[test]
fn policies_are_saved_inside_and_never_through_a_link_to_the_outside() {
    let (folder, mut agent) = neighbours();
    let change =
        json!({"operations": [{"op": "setPolicy", "key": "serverTelemetry", "value": {}}]});
    agent.json("change", change.clone());
    fs::rename(folder.path("in/app.policies.json"), folder.path("in-not/other")).unwrap();
    symlink("../in-not/other", folder.path("in/app.policies.json")).unwrap();
    assert_has(&agent.refused("GRAPH_UNREADABLE", "change", change).to_string(), "leads outside");
}
