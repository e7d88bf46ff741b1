use axiom_agent_api::Workspace;

use super::*;

fn changes(edits: Value) -> Value {
    json!(diff(edits).changes)
}

#[test]
fn a_change_is_reported_at_its_leaf() {
    let rule = document()["nodes"]["positive"].clone();
    assert_eq!(
        changes(
            json!({"is_admin/expression/right/value": "root", "positive": null, "title/a~b": 1, "/name": "Store"})
        ),
        json!([
            {"nodeId": null, "kind": "changed", "file": "document", "pointer": "/name", "before": "Shop", "after": "Store"},
            {"nodeId": "is_admin", "kind": "changed", "file": "document", "pointer": "/expression/right/value", "before": "admin", "after": "root"},
            {"nodeId": "positive", "kind": "removed", "file": "document", "pointer": "", "before": rule},
            {"nodeId": "title", "kind": "added", "file": "document", "pointer": "/a~0b", "after": 1},
        ])
    );
    assert_eq!(
        changes(json!({"may_edit/expression": literal(true)})),
        json!([{"nodeId": "may_edit", "kind": "changed", "file": "document", "pointer": "/expression", "before": named("is_admin"), "after": literal(true)}])
    );
}

#[test]
fn items_are_followed_through_insertions_and_moves() {
    let places = |edits| {
        diff(edits)
            .changes
            .iter()
            .map(|it| format!("{:?} {}", it.kind, it.pointer))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        places(json!({"order/fields/+0": {"id": "x"}, "order/fields/1/name": "No."})),
        ["Added /fields/0", "Added /fields/1/name"]
    );
    assert_eq!(
        places(json!({"orders/initialValue": [{"number": "b", "status": "paid"}]})),
        ["Removed /initialValue/0", "Changed /initialValue/0/status"]
    );
    assert_eq!(
        places(json!({"reset/operations": [set("zoom", literal(0)), set("secret", read("zoom"))]})),
        ["Added /operations/0", "Changed /operations/1/value/targetId"]
    );
    assert_eq!(places(json!({"home/children": ["note", "title"]})).len(), 2);
}

#[test]
fn spelling_is_no_change_but_the_order_of_triggers_is() {
    let (old, mut sorted) = (graph(&document()), document());
    sorted["nodes"].as_object_mut().unwrap().values_mut().for_each(Value::sort_all_objects);
    let respelt = format!("\u{feff}{}\r\n", moved_first(sorted, "home")).replace(":9", ":9.0");
    assert!(Diff::between(&old, &Graph::parse(&respelt).unwrap()).is_empty());

    let diff = Diff::between(&old, &graph(&moved_first(document(), "late")));
    assert_eq!((diff.changes.len(), diff.reordered.len(), diff.is_empty()), (0, 1, false));
}

#[test]
fn only_the_latest_revisions_are_kept() {
    let mut workspace = Workspace::new(Graph::blank());
    for revision in 1..=1002 {
        workspace.adopt(graph(&json!({"name": revision.to_string(), "nodes": {}})));
    }
    assert_eq!(
        [2, 1002].map(|revision| workspace.graph_at(revision).unwrap().name()),
        ["2", "1002"]
    );
    for revision in [1, 1003] {
        assert_eq!(
            json!(workspace.graph_at(revision).unwrap_err().data()),
            json!({"oldest": 2, "newest": 1002})
        );
    }
}
