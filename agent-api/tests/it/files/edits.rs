use axiom_agent_api::{Graph, Workspace};
use axiom_schema::Id;
use expect_test::expect;
use serde_json::{Value, json};

use super::SHOP;
use crate::support::{application, findings, printed};
use crate::transactions::{commit, finish, operations, revert, stage};

fn graph(workspace: &Workspace) -> &Graph {
    workspace.graph(None).unwrap()
}

fn mail(id: &str, file: &str) -> Value {
    json!({"op": "addNode", "node": {"id": id, "kind": "integration"}, "file": file})
}

fn order(graph: &Graph) -> String {
    graph
        .nodes()
        .map(|(_, node)| format!("{} {}\n", graph.file_of(node.key()), node.key()))
        .collect()
}

#[test]
fn a_new_node_goes_beside_those_that_it_mentions_most() {
    let mut workspace = Workspace::new(application(SHOP));
    commit(
        &mut workspace,
        json!([
            {"op": "addText", "text": {"id": "twice", "value": {"$expr": "count + count"}}},
            {"op": "addView", "view": {"id": "other", "children": ["twice", "total", "note"]}},
            {"op": "addText", "text": {"id": "note", "value": "It mentions nothing."}},
            {"op": "addNode", "node": {"id": "alone", "kind": "integration"}},
            mail("asked", "./parts/screens.axiom-nodes.json"),
            mail("own", "app.axiom.json"),
        ]),
    );
    expect![[r#"
        app.axiom.json root
        app.axiom.json alone
        app.axiom.json own
        parts/data.axiom-nodes.json count
        parts/data.axiom-nodes.json twice
        parts/data.axiom-nodes.json other
        parts/data.axiom-nodes.json note
        parts/screens.axiom-nodes.json home
        parts/screens.axiom-nodes.json total
        parts/screens.axiom-nodes.json asked
    "#]]
    .assert_eq(&order(graph(&workspace)));
}

#[test]
fn a_new_file_is_made_and_included_and_a_revert_takes_it_away() {
    let mut workspace = Workspace::new(application(SHOP));
    let before = graph(&workspace).clone();
    let added = [mail("a", "parts/mail.axiom-nodes.json"), mail("b", "more/[b].axiom-nodes.json")];
    let change = commit(&mut workspace, json!(added));
    expect![[r#"
        //- /app.axiom.json
        {
          "include": ["parts/*.axiom-nodes.json", "more/[[]b[]].axiom-nodes.json"],
          "nodes": {
            "root": {"id": "root", "kind": "route", "path": "/", "viewId": "home"}
          },
          "edges": {}
        }
        //- /parts/data.axiom-nodes.json
        {
          "nodes": {
            "count": {"id": "count", "kind": "state", "valueType": {"kind": "primitive", "primitive": "number"}}
          }
        }
        //- /parts/mail.axiom-nodes.json
        {
          "nodes": {
            "a": {
              "id": "a",
              "kind": "integration"
            }
          }
        }
        //- /parts/screens.axiom-nodes.json
        {
          "nodes": {
            "home": {"id": "home", "kind": "view", "children": ["total"]},
            "total": {"id": "total", "kind": "text", "value": {"kind": "ref", "targetId": "count"}}
          }
        }
        //- /more/[b].axiom-nodes.json
        {
          "nodes": {
            "b": {
              "id": "b",
              "kind": "integration"
            }
          }
        }
    "#]].assert_eq(&printed(graph(&workspace)));
    expect![[r#"["app.axiom.json","more/[b].axiom-nodes.json","parts/mail.axiom-nodes.json"]"#]]
        .assert_eq(
            &json!(
                graph(&workspace)
                    .files_changed_since(&before)
                    .iter()
                    .collect::<std::collections::BTreeSet<_>>()
            )
            .to_string(),
        );
    assert!(revert(&mut workspace, &change).unwrap().committed);
    assert_eq!(printed(graph(&workspace)), printed(&before));
}

#[test]
fn two_transactions_may_make_one_file_and_neither_revert_takes_the_others_node() {
    let mut workspace = Workspace::new(application(SHOP));
    let [one, other] =
        ["a", "b"].map(|id| stage(&mut workspace, json!([mail(id, "parts/new.axiom-nodes.json")])));
    let made = finish(&mut workspace, &one).unwrap().change.unwrap();
    assert!(finish(&mut workspace, &other).unwrap().committed);
    expect!["node `b` changed in the meantime; start again from the current graph"]
        .assert_eq(&revert(&mut workspace, &made.id).unwrap_err().to_string());
}

#[test]
fn a_node_moves_between_files() {
    let mut workspace = Workspace::new(application(SHOP));
    commit(
        &mut workspace,
        json!([
            {"op": "moveNode", "id": "total", "before": "count"},
            {"op": "moveNode", "id": "home", "file": "app.axiom.json"},
            {"op": "moveNode", "id": "root"},
        ]),
    );
    expect![[r#"
        //- /app.axiom.json
        {
          "include": ["parts/*.axiom-nodes.json"],
          "nodes": {
            "home": {"id": "home", "kind": "view", "children": ["total"]}
          },
          "edges": {}
        }
        //- /parts/data.axiom-nodes.json
        {
          "nodes": {
            "total": {"id": "total", "kind": "text", "value": {"kind": "ref", "targetId": "count"}},
            "count": {"id": "count", "kind": "state", "valueType": {"kind": "primitive", "primitive": "number"}},
            "root": {"id": "root", "kind": "route", "path": "/", "viewId": "home"}
          }
        }
        //- /parts/screens.axiom-nodes.json
        {
          "nodes": {}
        }
    "#]].assert_eq(&printed(graph(&workspace)));
}

#[test]
fn a_file_that_cannot_be_used_is_refused() {
    let mut workspace = Workspace::new(application(SHOP));
    let id = workspace.begin().unwrap();
    let files = [
        "../a.axiom-nodes.json",
        "/a.axiom-nodes.json",
        "a.json",
        "parts/*",
        "parts/Data.axiom-nodes.json",
        "",
    ];
    let mut all = files.map(|file| mail("a", file)).to_vec();
    all.push(json!({"op": "moveNode", "id": "root", "before": "count", "file": "parts/screens.axiom-nodes.json"}));
    let refusals = all
        .iter()
        .map(|it| format!("{}\n", workspace.apply(&id, operations(json!([it]))).unwrap_err()));
    expect![[r#"
        operation 0 was refused: the file `../a.axiom-nodes.json` leads out of the document's folder
        operation 0 was refused: the file `/a.axiom-nodes.json` leads out of the document's folder
        operation 0 was refused: the file `a.json` is not named NAME.axiom-nodes.json
        operation 0 was refused: the file `parts/*` is not named NAME.axiom-nodes.json
        operation 0 was refused: the file `parts/Data.axiom-nodes.json` would be the same as parts/data.axiom-nodes.json on macOS and Windows
        operation 0 was refused: the file `` is not named NAME.axiom-nodes.json
        operation 0 was refused: `count` is in parts/data.axiom-nodes.json, not in parts/screens.axiom-nodes.json
    "#]].assert_eq(&refusals.collect::<String>());
}

#[test]
fn a_rename_reaches_every_file_and_changes_no_other() {
    let mut workspace = Workspace::new(application(SHOP));
    let before = graph(&workspace).clone();
    commit(&mut workspace, json!([{"op": "renameId", "from": "count", "to": "sum"}]));
    assert_eq!(printed(graph(&workspace)), printed(&before).replace("count", "sum"));
    let mut changed = graph(&workspace).files_changed_since(&before);
    changed.sort();
    assert_eq!(changed, before.files()[1..]);
}

#[test]
fn splitting_again_keeps_the_order() {
    let split = application(SHOP).split(1, "app", |_| false).unwrap();
    expect![[r#"
        app.axiom.json root
        parts/data.axiom-nodes.json count
        parts/screens.axiom-nodes.json home
        parts/screens_02.axiom-nodes.json total
    "#]]
    .assert_eq(&order(&split));
    assert_eq!(split.header().include, ["parts/*.axiom-nodes.json"]);

    let whole = split.joined();
    let split = whole.split(3, "app", |path| path == "app.nodes").unwrap();
    expect![[r#"
        //- /app.axiom.json
        {
          "include": [
            "app.nodes-2/*.axiom-nodes.json"
          ],
          "nodes": {},
          "edges": {}
        }
        //- /app.nodes-2/01-root.axiom-nodes.json
        {
          "nodes": {
            "root": {"id": "root", "kind": "route", "path": "/", "viewId": "home"},
            "count": {"id": "count", "kind": "state", "valueType": {"kind": "primitive", "primitive": "number"}},
            "home": {"id": "home", "kind": "view", "children": ["total"]}
          }
        }
        //- /app.nodes-2/02-total.axiom-nodes.json
        {
          "nodes": {
            "total": {"id": "total", "kind": "text", "value": {"kind": "ref", "targetId": "count"}}
          }
        }
    "#]].assert_eq(&printed(&split));

    // A glob for the new folder would match its files twice, so each file is listed.
    let grown = printed(&whole).replacen('{', r#"{"include": ["**/*"],"#, 1)
        + "//- /z.axiom-nodes.json\n{\"nodes\": {}}";
    let split = application(&grown).split(3, "z", |_| false).unwrap();
    assert_eq!(findings(&application(&printed(&split))), "");
    expect![[r#"["z.nodes/01-root.axiom-nodes.json","z.nodes/02-total.axiom-nodes.json","z.axiom-nodes.json"]"#]].assert_eq(&json!(split.header().include).to_string());
    assert_eq!(split.last_node(), Some(Id::new("total")));
}
