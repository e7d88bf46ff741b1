use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{FILE, POLICIES, application, misspelt};
use crate::support::{Folder, GRAPH, STARTER, assert_has};

fn plan(folder: &Folder, graph: &str) -> Value {
    folder.run(&["compile", graph, "--target", "plan"]).exits(0).json()
}

#[test]
fn a_finding_is_shown_in_the_policies_however_they_were_saved() {
    let folder = application();
    assert_has(&folder.run(&["check"]).exits(0).stdout, "no findings");
    for text in [misspelt(), format!("\u{feff}{}", misspelt().replace('\n', "\r\n"))] {
        folder.write(FILE, text);
        for arguments in [&["check"][..], &["check", FILE], &["check", GRAPH, FILE]] {
            let shown = folder.run(arguments).exits(1).stdout;
            for part in ["app.policies.json:3:57", "[\"state_tsks\"]", "1 file: 1 error"] {
                assert_has(&shown, part);
            }
        }
        let report = folder.run(&["check", "--format", "json"]).exits(1).json()["files"][0].take();
        let error = &report["errors"][0];
        assert_eq!(
            json!([report["path"], report["valid"], error["path"], error["line"], error["column"]]),
            json!([GRAPH, false, FILE, 3, 57])
        );
        assert_has(
            &folder.run(&["check", "--format", "github"]).stdout,
            "file=app.policies.json,line=3,col=57",
        );
        assert_has(&folder.run(&["check", "--format", "sarif"]).stdout, FILE);
        for command in
            [&["compile", GRAPH, "--target", "plan"][..], &["deployment", GRAPH], &["serve", GRAPH]]
        {
            assert_has(&folder.run(command).exits(1).stderr, "app.policies.json:3:57");
        }
    }
}

#[test]
fn unreadable_policies_are_never_taken_for_none() {
    let folder = application();
    for (content, place) in [
        (&b"\xef\xbb\xbf{\n  \"outbound\": [,]\n}"[..], "app.policies.json:2:16"),
        (b"", "app.policies.json:1:1"),
        (b"[]", "app.policies.json:1:1"),
        (b"\xff\xfe{\0}\0", "app.policies.json:1:1"),
    ] {
        folder.write(FILE, content);
        assert_has(&folder.run(&["check"]).exits(1).stdout, place);
        let compiled = folder.run(&["compile", GRAPH, "--target", "plan"]);
        assert!(compiled.status > 0 && compiled.stderr.contains(place), "{}", compiled.stderr);
    }
    std::fs::remove_file(folder.path(FILE)).unwrap();
    symlink("gone", folder.path(FILE)).unwrap();
    assert_has(&folder.run(&["check"]).exits(2).stderr, "cannot read app.policies.json");
}

#[test]
fn the_plan_hash_follows_what_is_declared_and_nothing_else() {
    let folder = Folder::with(STARTER);
    let bare = plan(&folder, GRAPH);
    folder.write(FILE, r#"{"$schema": "x", "outbound": [], "serverTelemetry": null}"#);
    assert_eq!(plan(&folder, GRAPH), bare);
    folder.write(FILE, POLICIES);
    let declared = plan(&folder, GRAPH);
    assert!(declared["planHash"] != bare["planHash"] && declared["serverIR"] == bare["serverIR"]);
    folder.write(
        FILE,
        "\u{feff}{\"streamPolicy\":[{\"stateIds\":[\"state_tasks\"],\"transport\":\"sse\",\"path\":\"\\/feed\"}]}",
    );
    assert_eq!(plan(&folder, GRAPH)["planHash"], declared["planHash"]);

    folder.run(&["deployment", GRAPH]).exits(0);
    folder.write(FILE, POLICIES.replace("/feed", "/news"));
    assert_has(&folder.run(&["deployment", GRAPH, "--check"]).exits(1).stderr, "--update");
}

#[test]
fn a_link_has_the_policies_beside_it_or_else_those_of_its_target() {
    let folder = application();
    symlink(GRAPH, folder.path("link.axiom.json")).unwrap();
    assert_eq!(plan(&folder, "link.axiom.json"), plan(&folder, GRAPH));
    folder.write("link.policies.json", "{}");
    assert_eq!(plan(&folder, "link.axiom.json")["policies"], json!({}));
}

#[test]
fn a_refused_script_is_shown_in_the_policies_that_it_would_leave() {
    let folder = application();
    let script = json!({"operations": [super::telemetry(0)]}).to_string();
    let shown = folder.pipe(&["apply", GRAPH, "-"], script).exits(1).stdout;
    for part in ["app.policies.json (after the script):", "\"maxSeries\": 0"] {
        assert_has(&shown, part);
    }
    assert_eq!((folder.read(FILE), folder.names().len()), (POLICIES.to_owned(), 2));
}

#[test]
fn a_scenario_has_the_policies_of_its_graph_or_its_own() {
    let folder = application();
    let ir = plan(&folder, GRAPH)["serverIR"].take();
    let run = |scenario: Value, status| {
        folder.pipe(&["test", "-"], scenario.to_string()).exits(status).stdout
    };
    run(json!({"graph": GRAPH}), 0);
    assert_has(&run(json!({"graph": GRAPH, "policies": {}}), 1), "goes with `serverIR`");
    assert_has(&run(json!({"serverIR": ir, "policies": {"outbound": 3}}), 1), "at /outbound");
    folder.write(FILE, misspelt());
    assert_has(&run(json!({"graph": GRAPH}), 1), "state_tsks");
}

#[test]
fn policies_that_a_renamed_graph_left_behind_are_reported() {
    const CODE: &str = "POLICIES_WITHOUT_GRAPH";
    let folder = application();
    std::fs::rename(folder.path(GRAPH), folder.path("shop.axiom.json")).unwrap();
    for path in [".", FILE, "shop.axiom.json"] {
        for format in ["human", "json", "github", "sarif"] {
            let shown = folder.run(&["check", path, "--format", format]).exits(1).stdout;
            for part in [CODE, FILE, "no app.axiom.json beside it"] {
                assert_has(&shown, part);
            }
        }
    }
    let sarif = folder.run(&["check", "--format", "sarif"]).json();
    assert_eq!(sarif["runs"][0]["tool"]["driver"]["rules"][0]["id"], CODE);
    assert_has(&folder.run(&["explain", CODE]).exits(0).stdout, "To mend it");
    assert_has(&folder.run(&["check", "--allow", CODE]).exits(0).stdout, "1 file: no findings");
    assert_has(&folder.run(&["init"]).exits(2).stderr, "app.policies.json already exists");

    std::fs::rename(folder.path(FILE), folder.path("shop.policies.json")).unwrap();
    folder.write("plain.json", STARTER);
    folder.write("plain.json.policies.json", "{}");
    assert_has(&folder.run(&["check"]).exits(0).stdout, "1 file: no findings");
}
