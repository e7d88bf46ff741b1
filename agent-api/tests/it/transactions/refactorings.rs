//! Moves, patches, and fields and parameters with their values.

use super::*;

const COLD_CHAIN: &str = include_str!("../../../../fixtures/cold-chain.axiom.json");

fn order(workspace: &Workspace) -> Vec<String> {
    json_of(workspace, None)["nodes"].as_object().unwrap().keys().cloned().collect()
}

#[track_caller]
fn error_of(workspace: &mut Workspace, operation: Value) -> WorkspaceError {
    workspace
        .run(operations(json!([operation])), &gated(Gate::NoNewErrors), &mut saved)
        .unwrap_err()
}

/// The nodes that the operation leaves, once it is known to revert exactly.
#[track_caller]
fn nodes_after(workspace: &mut Workspace, operation: Value) -> Value {
    let before = text_of(workspace, None);
    let change = commit(workspace, json!([operation]));
    let nodes = json_of(workspace, None)["nodes"].take();
    assert!(revert(workspace, &change).unwrap().committed);
    assert_eq!(text_of(workspace, None), before);
    nodes
}

fn add_nodes(workspace: &mut Workspace, nodes: Value) {
    commit(
        workspace,
        nodes
            .as_array()
            .unwrap()
            .iter()
            .map(|node| json!({"op": "addNode", "node": node}))
            .collect(),
    );
}

#[test]
fn a_node_moves_between_any_two_places_and_back() {
    let mut workspace = notes();
    let ids = order(&workspace);
    for (id, before) in
        ids.iter().flat_map(|id| ids.iter().map(Some).chain([None]).map(move |before| (id, before)))
    {
        let mut expected = ids.clone();
        if before != Some(id) {
            expected.retain(|other| other != id);
            let position = expected.iter().position(|other| Some(other) == before);
            expected.insert(position.unwrap_or(expected.len()), id.clone());
        }
        let nodes =
            nodes_after(&mut workspace, json!({"op": "moveNode", "id": id, "before": before}));
        assert!(nodes.as_object().unwrap().keys().eq(&expected), "{id} before {before:?}");
    }
    let refused =
        error_of(&mut workspace, json!({"op": "moveNode", "id": "root", "before": "drafd"}));
    assert_eq!(refused.data()["suggestion"], "draft");
}

#[test]
fn a_move_is_carried_onto_a_newer_graph() {
    let mut workspace = notes();
    let id = stage(&mut workspace, json!([{"op": "moveNode", "id": "root", "before": "draft"}]));
    commit(&mut workspace, json!([add_state("n"), {"op": "moveNode", "id": "draft"}]));
    assert!(finish(&mut workspace, &id).unwrap().committed);
    assert_eq!(order(&workspace), ["note", "notes", "title", "home", "n", "root", "draft"]);
}

fn patch(id: &str, pointer: &str, rest: Value) -> Value {
    let mut operation = json!({"op": "patchNode", "id": id, "pointer": pointer});
    operation.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    operation
}

#[test]
fn a_patch_sets_appends_and_deletes() {
    let mut workspace = notes();
    let read = json!({"kind": "ref", "targetId": "draft"});
    for (id, pointer, rest, key, expected) in [
        (
            "title",
            "/value",
            json!({"value": {"$expr": "draft"}, "expect": "Notes"}),
            "value",
            Some(read),
        ),
        ("title", "/a~1b", json!({"value": null, "expect": null}), "a/b", Some(Value::Null)),
        ("title", "/x-owner", json!({}), "x-owner", None),
        (
            "title",
            "/x-owner",
            json!({"value": {"$expr": "1"}}),
            "x-owner",
            Some(json!({"$expr": "1"})),
        ),
        ("home", "/children/0", json!({"expect": "title"}), "children", Some(json!([]))),
        (
            "notes",
            "/initialValue/-",
            json!({"value": {"note_id": "a"}}),
            "initialValue",
            Some(json!([{"note_id": "a"}])),
        ),
        (
            "notes",
            "/initialValue/0",
            json!({"value": {"note_id": "a"}}),
            "initialValue",
            Some(json!([{"note_id": "a"}])),
        ),
        (
            "notes",
            "/valueType",
            json!({"value": {"$type": "note[]"}, "expect": {"$type": "note[]"}}),
            "id",
            Some(json!("notes")),
        ),
    ] {
        assert_eq!(
            nodes_after(&mut workspace, patch(id, pointer, rest))[id].get(key),
            expected.as_ref(),
            "{pointer}"
        );
    }
}

#[test]
fn a_patch_keeps_the_rest_of_the_text() {
    let text = r#"{"nodes": {"n": { "id":"n", "kind":"state", "name" : "\u0061", "x": 12345678901234567890123,
        "valueType": {"kind":"primitive","primitive":"number"}, "initialValue": 1.0 }}, "edges": {}}"#;
    let mut workspace = open(text);
    commit(&mut workspace, json!([patch("n", "/initialValue", json!({"value": 2, "expect": 1}))]));
    assert_eq!(text_of(&workspace, None), text.replace("1.0", "2"));
}

#[test]
fn a_patch_is_refused_with_its_cause() {
    let mut workspace = notes();
    for (pointer, rest, cause) in [
        ("children", json!({}), "as in `/children`"),
        ("/childern/0", json!({"value": "a"}), "nothing at /childern; did you mean `children`?"),
        ("/children/2", json!({"value": "a"}), "a length of 1"),
        ("/children/01", json!({"value": "a"}), "a length of 1"),
        ("/children/-", json!({}), "nothing at /children/-"),
        ("/kind/x", json!({"value": 1}), "neither an object nor a list"),
        ("/children/0", json!({"value": "a", "expect": "b"}), "which is \"title\""),
        ("/children/0", json!({"expect": null}), "which is \"title\""),
        ("/name", json!({"value": "a", "expect": "b"}), "which is nothing"),
        ("/visibleWhen", json!({"value": {"$expr": "1 +"}}), "/visibleWhen/$expr"),
        ("/id", json!({"value": "other"}), "renameId"),
        ("", json!({"value": 1}), "renameId"),
        ("", json!({}), "removeNode"),
    ] {
        let refused = error_of(&mut workspace, patch("home", pointer, rest)).to_string();
        assert!(refused.contains(cause), "{refused}");
    }
}

#[test]
fn a_new_field_reaches_records_however_they_are_written() {
    let mut workspace = notes();
    let built =
        json!({"kind": "object", "entries": [{"fieldId": "note_id", "value": {"$expr": "draft"}}]});
    let set = |target: &str, value: Value| json!({"kind": "set", "target": {"$loc": target}, "value": value});
    add_nodes(
        &mut workspace,
        json!([
            {"id": "box", "kind": "entity", "fields": [{"id": "inside", "valueType": {"$type": "note?[]"}}]},
            {"id": "kept", "kind": "state", "draft": true, "valueType": {"$type": "box"},
                "initialValue": {"inside": [{"note_id": "a"}, null, {}]}, "metadata": {"note_id": "free"}},
            {"id": "first", "kind": "expression", "expression":
                {"kind": "conditional", "condition": {"$expr": "true"}, "whenTrue": built, "whenFalse": {"$expr": "null"}}},
            {"id": "reset", "kind": "action", "operations": [
                set("kept.inside[0]", json!({"kind": "object", "entries": []})),
                set("kept", json!({"kind": "literal", "value": {"inside": [{}]}})),
                set("kept", json!({"kind": "literal", "value": {}})),
            ]},
        ]),
    );
    let field = json!({"id": "stars", "valueType": {"$type": "number"}, "required": true});
    let mut operation = json!({"op": "addField", "entityId": "note", "field": field, "constructorValue": {"$expr": "2"}});
    let nodes = nodes_after(&mut workspace, operation.clone());
    assert_eq!(nodes["kept"], json_of(&workspace, None)["nodes"]["kept"]);
    assert_eq!(
        nodes["reset"]["operations"][1]["value"]["value"],
        json!({"inside": [{"stars": 2}]})
    );

    operation["seedValue"] = 1.into();
    let nodes = nodes_after(&mut workspace, operation);
    let entry = json!({"fieldId": "stars", "value": {"kind": "literal", "value": 2}});
    assert_eq!(
        nodes["kept"]["initialValue"],
        json!({"inside": [{"note_id": "a", "stars": 1}, null, {"stars": 1}]})
    );
    assert_eq!(nodes["kept"]["metadata"], json!({"note_id": "free"}));
    assert_eq!(nodes["first"]["expression"]["whenTrue"]["entries"][1], entry);
    let values = [0, 1, 2].map(|index| &nodes["reset"]["operations"][index]["value"]);
    assert_eq!(values[0]["entries"], json!([entry]));
    assert_eq!(
        [&values[1]["value"], &values[2]["value"]],
        [&json!({"inside": [{"stars": 1}]}), &json!({})]
    );
}

#[test]
fn every_entity_takes_a_required_field_and_every_callee_a_required_parameter() {
    let mut workspace = open(COLD_CHAIN);
    let declared = json!({"id": "extra", "valueType": {"$type": "number"}, "required": true});
    for (id, node) in json_of(&workspace, None)["nodes"].as_object().unwrap() {
        let one = json!({"$expr": "1"});
        let operation = match node["kind"].as_str().unwrap() {
            _ if id == "action_dismiss_cancel" => continue,
            "entity" => {
                json!({"op": "addField", "entityId": id, "field": declared, "seedValue": 1, "constructorValue": one})
            }
            "action" | "expression" | "integration-operation" => {
                json!({"op": "addParameter", "actionId": id, "parameter": declared, "argument": one})
            }
            _ => continue,
        };
        let nodes = nodes_after(&mut workspace, operation);
        assert!(nodes[id].to_string().contains("\"extra\""));
        let mut diagnostics =
            nodes.as_object().unwrap().values().filter(|node| node["kind"] == "diagnostic");
        assert!(diagnostics.all(|node| node.get("arguments").is_none()));
    }
}

#[test]
fn a_parameter_is_refused_with_its_cause() {
    let mut workspace = open(COLD_CHAIN);
    let add = |action: &str, id: &str, argument: &str| {
        let parameter = json!({"id": id, "required": true});
        json!({"op": "addParameter", "actionId": action, "parameter": parameter, "argument": {"$expr": argument}})
    };
    for (operation, cause) in [
        (add("state_audit", "p", "1"), "a state, not an action"),
        (add("action_ask_cancel", "param_ask_shipment", "1"), "already has"),
        (add("action_ask_cancel", "p", "1 +"), "in `argument`"),
        (add("action_dismiss_cancel", "p", "1"), "`dialog_cancel_shipment` at /closeActionId"),
    ] {
        let refused = error_of(&mut workspace, operation).to_string();
        assert!(refused.contains(cause), "{refused}");
    }
}
