//! `axiom split`, and the other commands on what it leaves.

use std::fs;

use serde_json::{Value, json};

use super::{RULE, application};
use crate::support::{Folder, GRAPH, STARTER, assert_has, parse, repository};

/// The findings without their places, which differ between a whole graph and a split one.
fn findings(folder: &Folder) -> Value {
    let mut report = folder.run(&["check", GRAPH, "--format", "json"]).json()["files"][0].take();
    for list in ["errors", "warnings", "lints"] {
        for finding in report[list].as_array_mut().unwrap() {
            let finding = finding.as_object_mut().unwrap();
            finding.retain(|key, _| !["file", "path", "line", "column"].contains(&key.as_str()));
        }
    }
    report
}

fn behaviour(folder: &Folder) -> (Value, Vec<(i32, String)>) {
    let mut outputs = Vec::new();
    for target in ["plan", "server", "client"] {
        let ran = folder.run(&["compile", GRAPH, "--target", target]);
        outputs.push((ran.status, ran.stdout));
    }
    let drawn = folder.run(&["graph", GRAPH]);
    outputs.push((drawn.status, drawn.stdout));
    (findings(folder), outputs)
}

#[test]
fn a_split_graph_has_the_same_plan_hash_irs_and_findings_as_the_whole_one() {
    let mut rng = fastrand::Rng::with_seed(12);
    let names = ["cold-chain", "courier", "device-feed", "expenses", "live-board", "parcel-scans"];
    for (name, is_broken) in names.into_iter().flat_map(|name| [(name, false), (name, true)]) {
        let read =
            |extension| fs::read_to_string(repository(&format!("fixtures/{name}.{extension}")));
        let mut document = parse(&read("axiom.json").unwrap());
        let nodes = document["nodes"].as_object_mut().unwrap();
        for _ in 0..2 * usize::from(is_broken) {
            let id = nodes.keys().nth(rng.usize(..nodes.len())).unwrap().clone();
            nodes.shift_remove(&id);
        }
        let mut max_nodes = nodes.len();
        let folder = Folder::with(format!("{document:#}\n"));
        if let Ok(policies) = read("policies.json") {
            folder.write("app.policies.json", policies);
        }
        let whole = behaviour(&folder);
        assert!(is_broken || whole.1[0].1.contains("planHash"), "{name}");
        // The second split is of files that are included already.
        for _ in 0..2 {
            max_nodes = rng.usize(1..max_nodes.max(2));
            folder.run(&["split", GRAPH, "--max-nodes", &max_nodes.to_string()]).exits(0);
            assert!(behaviour(&folder) == whole, "{name} in files of {max_nodes}");
        }
        let joined = folder.run(&["compile", GRAPH, "--target", "graph"]).exits(0).stdout;
        assert_eq!(joined, format!("{document:#}\n"), "{name}");
    }
}

#[test]
fn a_split_says_what_it_did_and_takes_no_name_that_is_in_use() {
    let folder = Folder::with(STARTER);
    assert_has(&folder.run(&["split", GRAPH]).exits(0).stdout, "Nothing to split");
    folder.run(&["split", GRAPH, "--max-nodes", "0"]).exits(2);
    assert_eq!(folder.names(), [GRAPH]);
    folder.write("app.nodes/mine", "");
    let shown = folder.run(&["split", GRAPH, "--max-nodes", "10"]).exits(0).stdout;
    for part in [
        "Wrote app.nodes-2/01-entity_user.axiom-nodes.json, with 10 nodes.\n",
        "app.axiom.json includes app.nodes-2/*.axiom-nodes.json.\n",
    ] {
        assert_has(&shown, part);
    }
    let schema = jsonschema::validator_for(&folder.run(&["schema", "nodes"]).json()).unwrap();
    schema.validate(&parse(&folder.read("app.nodes-2/01-entity_user.axiom-nodes.json"))).unwrap();
}

#[test]
fn the_starter_is_tested_changed_and_deployed_after_a_split() {
    let folder = Folder::empty();
    for command in [
        "init",
        "deployment app.axiom.json",
        "split app.axiom.json --max-nodes 3",
        "deployment app.axiom.json --check",
        "test",
        "apply app.axiom.json add-notes.axiom-tx.json --test .",
        "check --deny warnings",
    ] {
        folder.run(&command.split(' ').collect::<Vec<_>>()).exits(0);
    }
    let export = r#"{"format": "axiom.data.v1", "states": {}}"#;
    folder.pipe(&["data", "import", GRAPH, "-"], export).exits(0);
    assert_has(&folder.read(".gitattributes"), "*.axiom-nodes.json diff=axiom merge=axiom\n");
}

#[test]
fn a_refused_script_is_shown_in_the_included_file_which_is_itself_no_graph() {
    let folder = application();
    let script = json!({"operations": [{"op": "removeNode", "id": "count"}]}).to_string();
    let shown = folder.pipe(&["apply", GRAPH, "-"], &script).exits(1).stdout;
    assert_has(&shown, "parts/c.axiom-nodes.json (after the script):7:");
    assert_has(&folder.pipe(&["apply", RULE, "-"], script).exits(2).stderr, "give the graph");
    assert_eq!(folder.files(), application().files());
}

#[test]
fn a_document_that_is_parted_from_its_files_is_not_taken_for_the_application() {
    let (folder, elsewhere) = (application(), application());
    let piped =
        |more: &[&str]| folder.pipe(&[&["diff", GRAPH, "-"], more].concat(), folder.read(GRAPH));
    let ran = piped(&[]).exits(0);
    assert_eq!(ran.stdout, "No changes.\n");
    assert_has(&ran.stderr, "came without the files that it includes");
    assert_has(&piped(&["--deny-risks"]).exits(2).stderr, "risks cannot be ruled out");

    let mut client = folder.serve();
    let inline = json!({"from": {"document": parse(&folder.read(GRAPH))}});
    assert_eq!(client.ask("graph/diff", inline)["error"]["code"], -32602);
    elsewhere.edit(RULE, "Small", "Little");
    let diff = client.call("graph/diff", json!({"from": {"path": elsewhere.path(GRAPH)}}));
    assert_eq!(diff["changes"][0]["file"], RULE);

    fs::remove_dir_all(elsewhere.path("parts")).unwrap();
    let theirs = elsewhere.path(GRAPH);
    let refused = folder.run(&["merge", GRAPH, GRAPH, theirs.to_str().unwrap()]).exits(1);
    assert_has(&refused.stderr, "nothing was merged");
    assert_eq!(folder.files(), application().files());
}
