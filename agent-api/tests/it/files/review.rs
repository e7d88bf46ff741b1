use axiom_agent_api::{Branches, Diff, Graph, Merge, Workspace};
use expect_test::expect;
use serde_json::{Value, json};

use super::SHOP;
use crate::support::{application, printed};
use crate::transactions::commit;

fn edited(list: Value) -> Graph {
    let mut workspace = Workspace::new(application(SHOP));
    commit(&mut workspace, list);
    application(&printed(workspace.graph(None).unwrap()))
}

fn rename(id: &str, name: &str) -> Value {
    json!({"op": "patchNode", "id": id, "pointer": "/name", "value": name})
}

#[test]
fn a_diff_names_each_file_and_passes_over_moves_between_files() {
    let new = edited(json!([
        rename("count", "Count"),
        {"op": "removeNode", "id": "total", "cascade": true},
        {"op": "moveNode", "id": "root", "file": "routes.axiom-nodes.json"},
        {"op": "setPolicy", "key": "serverTelemetry", "value": {}},
    ]));
    let changes = Diff::between(&application(SHOP), &new).changes;
    expect![[r#"
        {"nodeId":"count","kind":"added","file":"parts/data.axiom-nodes.json","pointer":"/name","after":"Count"}
        {"nodeId":"home","kind":"removed","file":"parts/screens.axiom-nodes.json","pointer":"/children/0","before":"total"}
        {"nodeId":"total","kind":"removed","file":"parts/screens.axiom-nodes.json","pointer":"","before":{"id":"total","kind":"text","value":{"kind":"ref","targetId":"count"}}}
        {"nodeId":null,"kind":"added","file":"app.policies.json","pointer":"/serverTelemetry","after":{}}
    "#]].assert_eq(
        &changes.iter().map(|change| format!("{}\n", json!(change))).collect::<String>(),
    );
}

#[test]
fn an_edit_follows_a_node_that_the_other_side_moved_to_a_new_file() {
    let moved =
        edited(json!([{"op": "moveNode", "id": "count", "file": "count.axiom-nodes.json"}]));
    let renamed = edited(json!([rename("count", "Count")]));
    let merged = |ours, theirs| Merge::of(&application(SHOP), ours, theirs, None).unwrap();
    let merge = merged(&renamed, &moved);
    assert!(merge.clashes.is_empty() && merge.errors.is_empty());
    expect![[r#"
        //- /app.axiom.json
        {
          "include": ["parts/*.axiom-nodes.json", "count.axiom-nodes.json"],
          "nodes": {
            "root": {"id": "root", "kind": "route", "path": "/", "viewId": "home"}
          },
          "edges": {}
        }
        //- /parts/data.axiom-nodes.json
        {
          "nodes": {}
        }
        //- /parts/screens.axiom-nodes.json
        {
          "nodes": {
            "home": {"id": "home", "kind": "view", "children": ["total"]},
            "total": {"id": "total", "kind": "text", "value": {"kind": "ref", "targetId": "count"}}
          }
        }
        //- /count.axiom-nodes.json
        {
          "nodes": {
            "count": {"id": "count", "kind": "state", "valueType": {"kind": "primitive", "primitive": "number"}, "name": "Count"}
          }
        }
    "#]].assert_eq(&printed(&merge.graph));
    assert_eq!(printed(&merged(&moved, &renamed).graph), printed(&merge.graph));
}

#[test]
fn a_clash_is_marked_in_its_own_file() {
    let [ours, theirs] = ["Ours", "Theirs"].map(|name| edited(json!([rename("count", name)])));
    let branches =
        Branches { ancestors: &[application(SHOP)], ours: &ours, theirs: &theirs, prefer: None };
    let merge = branches.merge().unwrap();
    assert_eq!(merge.clashes[0].file.path(), "parts/data.axiom-nodes.json");
    let marked = branches.marked(&merge, 7).unwrap();
    assert_eq!(marked.graph, ours.to_string());
    expect![[r#"
        {
          "nodes": {
        <<<<<<< ours
            "count": {"id": "count", "kind": "state", "valueType": {"kind": "primitive", "primitive": "number"}, "name": "Ours"}
        =======
            "count": {"id": "count", "kind": "state", "valueType": {"kind": "primitive", "primitive": "number"}, "name": "Theirs"}
        >>>>>>> theirs
          }
        }
    "#]].assert_eq(&marked.included[0].1);
}
