//! Which files belong to an application, and where `check` says that a finding lies.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{ACTION, RULE, STATE, application, lone_node, moved};
use crate::mcp::Agent;
use crate::support::{Folder, GRAPH, assert_has};

fn errors(folder: &Folder) -> Vec<Value> {
    let report = folder.run(&["check", GRAPH, "--format", "json"]).json();
    report["files"][0]["errors"].as_array().unwrap().clone()
}

#[test]
fn a_finding_lies_in_its_own_file_in_every_format() {
    let folder = application();
    assert_has(&folder.run(&["check"]).exits(0).stdout, "1 file: 0 errors");
    let misspelt = folder.read(ACTION).replace("\"count\"", "\"cuont\"");
    for text in [misspelt.clone(), format!("\u{feff}{}", misspelt.replace('\n', "\r\n"))] {
        folder.write(ACTION, text);
        for paths in [&["."][..], &[GRAPH], &[RULE], &["parts"], &[GRAPH, STATE, "parts"]] {
            let shown = folder.run(&[&["check"], paths].concat()).exits(1).stdout;
            for part in ["--> parts/b.axiom-nodes.json:7:", "\"cuont\"", "1 file: 1 error"] {
                assert_has(&shown, part);
            }
        }
        let error = &errors(&folder)[0];
        assert_eq!(
            json!([error["file"], error["path"], error["line"]]),
            json!([ACTION, ACTION, 7])
        );
        let shown = |format| folder.run(&["check", "--format", format]).exits(1).stdout;
        assert_has(&shown("github"), "file=parts/b.axiom-nodes.json,line=7,");
        assert_has(&shown("sarif"), r#""uri": "parts/b.axiom-nodes.json""#);
        let compiled = folder.run(&["compile", GRAPH, "--target", "server"]).exits(1);
        assert_has(&compiled.stderr, "parts/b.axiom-nodes.json:7:");
    }
    let mut from_below = folder.command(crate::support::AXIOM, &["check"]);
    let shown = from_below.current_dir(folder.path("parts")).output().unwrap().stdout;
    assert_has(&String::from_utf8(shown).unwrap(), "../parts/b.axiom-nodes.json:7:");
}

#[test]
fn an_included_file_that_is_not_json_is_named_with_its_place() {
    let folder = application();
    for (content, place) in [
        (&b"\xef\xbb\xbf{\n  \"nodes\": {,}\n}"[..], "2:13"),
        (b"", "1:1"),
        (b"{}", "1:1"),
        (b"{\n\"\xe9\"", "2:2"),
    ] {
        folder.write(RULE, content);
        let place = format!("{RULE}:{place}");
        assert_has(&folder.run(&["check"]).exits(1).stdout, &place);
        assert_has(&folder.run(&["query", GRAPH, "getOverview"]).exits(1).stderr, &place);
    }
}

#[test]
fn a_file_that_no_graph_includes_is_reported_and_an_ignored_one_is_read() {
    const CODE: &str = "NODES_WITHOUT_GRAPH";
    let folder = application();
    folder.write(".gitignore", "parts/\n");
    folder.run(&["check"]).exits(0);
    folder.write("stray.axiom-nodes.json", lone_node("stray"));
    for path in [".", "stray.axiom-nodes.json"] {
        let shown = folder.run(&["check", path]).exits(1).stdout;
        assert_has(&shown, CODE);
        assert_has(&shown, "--> stray.axiom-nodes.json:1:1");
    }
    folder.run(&["check", GRAPH]).exits(0);
    folder.run(&["check", "--allow", CODE]).exits(0);
    assert_has(&folder.run(&["explain", CODE]).exits(0).stdout, "To mend it");

    // A document that cannot be read may well include its files.
    fs::remove_file(folder.path(".gitignore")).unwrap();
    folder.edit(GRAPH, "\"nodes\": {}", "\"nodes\": {");
    assert_has(&folder.run(&["check"]).exits(1).stdout, "1 file: 1 error");
}

#[test]
fn what_is_no_file_of_the_folder_is_named_and_not_read() {
    const NAME: &str = "parts/z.axiom-nodes.json";
    let outside = Folder::empty();
    outside.write("x.axiom-nodes.json", lone_node("outsider"));
    let target = outside.path("x.axiom-nodes.json");
    type Make<'a> = &'a dyn Fn(&Folder);
    let cases: [(Make, &str); 7] = [
        (&|it| symlink(&target, it.path(NAME)).unwrap(), "leads out of the document's folder"),
        (&|it| symlink("gone", it.path(NAME)).unwrap(), "or nowhere"),
        (&|it| symlink("a.axiom-nodes.json", it.path(NAME)).unwrap(), "another name for parts/a."),
        (&|it| fs::hard_link(it.path(STATE), it.path(NAME)).unwrap(), "another name for parts/a."),
        (&|it| symlink("../app.axiom.json", it.path(NAME)).unwrap(), "name for the document"),
        (&|it| fs::create_dir(it.path(NAME)).unwrap(), "not a regular file"),
        (&|it| assert!(it.command("mkfifo", &[NAME]).status().unwrap().success()), "not a regular"),
    ];
    for (make, cause) in cases {
        let folder = application();
        make(&folder);
        let errors = errors(&folder);
        assert_eq!((errors.len(), &errors[0]["code"]), (1, &json!("INVALID_INCLUDE")), "{cause}");
        assert_has(errors[0]["message"].as_str().unwrap(), NAME);
        assert_has(errors[0]["message"].as_str().unwrap(), cause);
        assert_has(&folder.run(&["check"]).exits(1).stdout, "1 file: 1 error");
        assert_has(&folder.run(&["split", GRAPH]).exits(1).stderr, "was not split");
        folder.run(&["compile", GRAPH, "--target", "graph"]).exits(1);
    }

    let folder = application();
    symlink(outside.path(""), folder.path("more")).unwrap();
    symlink("..", folder.path("parts/up")).unwrap();
    folder.include(&["**/*.axiom-nodes.json"]);
    let errors = errors(&folder);
    assert_eq!(errors.len(), 1, "{errors:?}");
    assert_has(errors[0]["message"].as_str().unwrap(), "more/x.axiom-nodes.json leads out");
}

#[test]
fn links_within_the_folder_are_followed_and_kept() {
    let folder = application();
    fs::rename(folder.path(RULE), folder.path("rules.json")).unwrap();
    symlink("../rules.json", folder.path(RULE)).unwrap();
    let elsewhere = Folder::empty();
    symlink(folder.path(GRAPH), elsewhere.path(GRAPH)).unwrap();
    elsewhere.apply(&[super::rename("count", "total")]);
    assert!(folder.path(RULE).is_symlink() && folder.read("rules.json").contains("total"));
    assert_eq!(elsewhere.names(), [GRAPH]);
    folder.run(&["check"]).exits(0);
}

#[test]
fn an_agent_works_on_many_files_and_not_beyond_its_folder() {
    let (folder, outside) = (application(), Folder::empty());
    outside.write("secret.axiom-nodes.json", lone_node("outsider"));
    symlink(outside.path(""), folder.path("out")).unwrap();
    let mut agent = Agent::start(&folder, &[GRAPH]);
    agent.json("change", json!({"operations": [moved("small", "rules/all.axiom-nodes.json")]}));
    assert!(folder.has_node("rules/all.axiom-nodes.json", "small"));
    let escape = json!({"operations": [moved("small", "out/new.axiom-nodes.json")]});
    assert_has(&agent.refused("SAVE_FAILED", "change", escape).to_string(), "leads out");

    folder.include(&["*/*.axiom-nodes.json"]);
    let report = agent.json("inspect", json!({"method": "graph/validate"})).to_string();
    assert!(!report.contains("secret") && !report.contains("outsider"), "{report}");
    assert_eq!(outside.names(), ["secret.axiom-nodes.json"]);
}
