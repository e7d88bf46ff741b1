//! Files that users write, as the first release read them. The samples in `v1/` and `x1/` must
//! never be edited. `docs/formats.md` names the samples of the files that axiom writes.

use std::fs;

use serde_json::json;

use crate::support::{Folder, assert_has, parse, repository};

fn samples() -> Folder {
    let folder = Folder::empty();
    for entry in
        fs::read_dir(repository("server/tests/it/released/v1")).unwrap().map(Result::unwrap)
    {
        folder.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    folder
}

#[test]
fn graphs_and_every_kind_of_policy_still_open() {
    let (folder, mut kinds) = (samples(), Vec::new());
    for name in folder.names().iter().filter_map(|name| name.strip_suffix(".policies.json")) {
        let plan = folder
            .run(&["compile", &format!("{name}.axiom.json"), "--target", "plan"])
            .exits(0)
            .json();
        for (kind, _) in parse(&folder.read(&format!("{name}.policies.json"))).as_object().unwrap()
        {
            assert!(!plan["policies"][kind].is_null(), "the plan of {name} has no {kind}");
            kinds.push(kind.clone());
        }
    }
    kinds.sort();
    kinds.dedup();
    assert_eq!(kinds.len(), 7, "{kinds:?}");
    folder.run(&["check"]).exits(0);
}

#[test]
fn scenarios_and_a_server_ir_still_run() {
    assert_has(&samples().run(&["test"]).exits(0).stdout, "5 passed, 0 failed");
}

#[test]
fn a_server_ir_with_a_table_still_runs() {
    let sample = repository("server/tests/it/released/x1/server-ir.axiom-test.json");
    let ran = Folder::empty().pipe(&["test", "-"], fs::read_to_string(sample).unwrap());
    assert_has(&ran.exits(0).stdout, "1 passed, 0 failed");
}

#[test]
fn a_script_still_applies() {
    let folder = samples();
    let answer =
        folder.run(&["apply", "app.axiom.json", "add-notes.axiom-tx.json", "--format", "json"]);
    assert_eq!(answer.exits(0).json()["committed"], json!(true));
    assert!(folder.has_node("app.axiom.json", "input_notes"));
}
