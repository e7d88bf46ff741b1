use super::*;

/// What the operations return, and the document that they stage.
fn staged(list: Value) -> (Value, Value) {
    let mut workspace = notes();
    let id = workspace.begin().unwrap();
    let results = workspace.apply(&id, operations(list)).unwrap();
    (results.into(), json_of(&workspace, Some(&id)))
}

#[track_caller]
fn error_of(workspace: &mut Workspace, list: Value) -> WorkspaceError {
    let id = workspace.begin().unwrap();
    let error = workspace.apply(&id, operations(list)).unwrap_err();
    assert_eq!(
        text_of(workspace, Some(&id)),
        text_of(workspace, None),
        "a refused batch stages nothing"
    );
    error
}

#[test]
fn an_error_names_its_operation_and_the_nearest_id() {
    let bind = json!({"op": "bindField", "parentId": "hmoe", "location": {"kind": "state", "stateId": "draft"}});
    let error = error_of(&mut notes(), json!([add_state("count"), bind]));
    assert_eq!(
        error.to_string(),
        "operation 1 was refused: there is no node `hmoe`; did you mean `home`?"
    );
    assert_eq!(
        (error.code(), json!(error.data())),
        ("OPERATION_REFUSED", json!({"index": 1, "suggestion": "home"}))
    );
}

#[test]
fn operations_refuse_what_they_cannot_do() {
    for (operation, cause) in [
        (add_state("title"), "`title` is taken by a text"),
        (json!({"op": "addNode", "node": {"id": 7}}), "`id` must be a string"),
        (json!({"op": "addEntity", "entity": {"feilds": []}}), "did you mean `fields`?"),
        (json!({"op": "updateNode", "node": {"kind": "text"}}), "no `id`"),
        (json!({"op": "removeNode", "id": "nothing"}), "no node `nothing`"),
        (
            json!({"op": "addField", "entityId": "notes", "field": {}}),
            "a state, not an entity; did you mean `note`?",
        ),
        (json!({"op": "removeField", "fieldId": "note_di"}), "did you mean `note_id`?"),
        (json!({"op": "appendChild", "parentId": "title", "childId": "x"}), "has `children`"),
        (
            json!({"op": "addEdge", "from": "notes", "to": "drat", "kind": "reads"}),
            "did you mean `draft`?",
        ),
        (json!({"op": "setDensity", "nodeId": "draft"}), "not a UI node"),
    ] {
        let message = error_of(&mut notes(), json!([operation])).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn an_unknown_parameter_is_named() {
    let error =
        serde_json::from_value::<Operation>(json!({"op": "removeNode", "id": "a", "force": true}))
            .unwrap_err();
    assert!(error.to_string().contains("`force`"), "{error}");
}

#[test]
fn omitted_ids_are_generated() {
    let (results, document) = staged(json!([
        {"op": "addNode", "node": {"kind": "integration-operation"}},
        {"op": "addFieldDisplay", "display": {}},
        {"op": "addEntity", "entity": {}},
        {"op": "addField", "entityId": "note", "field": {}},
    ]));
    let ids: Vec<_> = results.as_array().unwrap().iter().map(|id| id.as_str().unwrap()).collect();
    let prefixes: Vec<_> = ids.iter().map(|id| &id[..id.len() - 12]).collect();
    assert_eq!(prefixes, ["integration-operation_", "field_display_", "entity_", "field_"]);
    assert_eq!(document["nodes"][ids[2]], json!({"id": ids[2], "kind": "entity", "fields": []}));
    assert_eq!(document["nodes"]["note"]["fields"][1]["id"], ids[3]);
}

#[test]
fn removing_the_identity_field_drops_its_mention() {
    let (_, document) = staged(json!([{"op": "removeField", "fieldId": "note_id"}]));
    assert_eq!(document["nodes"]["note"], json!({"id": "note", "kind": "entity", "fields": []}));
}

#[test]
fn positions_count_from_either_end_and_clamp() {
    let append = |child, position: Option<i64>| json!({"op": "appendChild", "parentId": "home", "childId": child, "position": position});
    let (_, document) = staged(json!([
        append("a", None),
        append("b", Some(-1)),
        append("c", Some(i64::MIN)),
        append("d", Some(i64::MAX)),
        append("e", Some(1)),
    ]));
    assert_eq!(document["nodes"]["home"]["children"], json!(["c", "e", "title", "b", "a", "d"]));
}

#[test]
fn constructors_are_reached_inside_for_each_and_filled_once() {
    let insert = json!({"kind": "insert", "target": {"kind": "state", "stateId": "notes"},
        "value": {"kind": "object", "entityId": "note", "entries": []}});
    let each = json!({"kind": "for-each", "scopeId": "one", "collection": {"kind": "ref", "targetId": "notes"}, "operations": [insert]});
    let fill = json!({"op": "addFieldToConstructors", "entityId": "note", "fieldId": "note_id", "value": {"kind": "literal", "value": "x"}});
    let (results, document) = staged(
        json!([{"op": "addAction", "action": {"id": "copy", "operations": [insert, each]}}, fill, fill]),
    );
    assert_eq!(results, json!(["copy", ["copy"], []]));
    let entries = json!([{"fieldId": "note_id", "value": fill["value"]}]);
    let steps = &document["nodes"]["copy"]["operations"];
    assert_eq!(
        (&steps[0]["value"]["entries"], &steps[1]["operations"][0]["value"]["entries"]),
        (&entries, &entries)
    );
}

#[test]
fn presentation_edits_keep_unknown_keys_and_their_order() {
    let (_, document) = staged(json!([
        {"op": "mergePresentation", "nodeId": "title", "patch": {"uxRole": "toolbar", "z": 1, "gap": "small", "a": 2}},
        {"op": "setUxRole", "nodeId": "title"},
        {"op": "setDensity", "nodeId": "title", "density": "compact"},
        {"op": "mergePresentation", "nodeId": "title", "patch": {"gap": null, "z": 3}},
        {"op": "setResponsiveBehavior", "nodeId": "title", "device": "wide", "override": null},
    ]));
    assert_eq!(
        document["nodes"]["title"].to_string(),
        r#"{"id":"title","kind":"text","x-owner":"ops","value":"Notes","presentation":{"z":3,"a":2,"density":"compact","responsive":{}}}"#
    );
}

#[test]
fn a_theme_merges_deeply() {
    let (_, document) = staged(json!([
        {"op": "mergeTheme", "patch": {"colors": {"a": 1, "b": [1]}}},
        {"op": "mergeTheme", "patch": {"colors": {"b": [2], "c": null}}},
    ]));
    assert_eq!(document["theme"], json!({"colors": {"a": 1, "b": [2], "c": null}}));
}

#[test]
fn an_edge_is_stored_once_and_goes_with_its_node() {
    let edge = json!({"op": "addEdge", "from": "notes", "to": "draft", "kind": "depends-on"});
    let (results, document) = staged(json!([edge, edge]));
    assert_eq!((&results[0], document["edges"].as_object().unwrap().len()), (&results[1], 1));
    assert_eq!(staged(json!([edge, {"op": "removeNode", "id": "draft"}])).1["edges"], json!({}));
}

#[test]
fn an_update_to_equal_json_leaves_the_text_alone() {
    let text = document()
        .to_string()
        .replace(r#""value":"Notes""#, r#""value" : "N\u006ftes""#)
        .replace(r#""1""#, r#""\u0031""#);
    let mut workspace = open(&text);
    let same = json!([
        {"op": "updateNode", "node": document()["nodes"]["title"]},
        {"op": "setGraphProperty", "key": "version", "value": "1"},
    ]);
    commit(&mut workspace, same);
    assert_eq!(text_of(&workspace, None), text);
}

#[test]
fn no_edit_loses_a_repeated_value() {
    let text = document().to_string();
    let density = json!({"op": "setDensity", "nodeId": "title", "density": "compact"});
    let rename = json!({"op": "setGraphProperty", "key": "name", "value": "New"});
    let merge = json!({"op": "mergeTheme", "patch": {}});
    for (place, repeat, operation, cause) in [
        (r#""x-owner""#, r#""value":"Old","#, density, "/value twice"),
        (r#""home":"#, r#""title":{},"#, retitle("New"), "two nodes `title`"),
        (r#""version""#, r#""name":"Old","#, rename, "`name` twice"),
        (r#""version""#, r#""theme":{"a":1,"a":2},"#, merge, "a key twice"),
    ] {
        let mut workspace = open(&text.replace(place, &format!("{repeat}{place}")));
        let message = error_of(&mut workspace, json!([operation])).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn replacing_a_node_mends_its_repeated_key() {
    let text = document().to_string();
    let mut workspace = open(&text.replace(r#""x-owner""#, r#""x-owner":"dev","x-owner""#));
    commit(&mut workspace, json!([{"op": "updateNode", "node": document()["nodes"]["title"]}]));
    assert_eq!(text_of(&workspace, None), text);
}

#[test]
fn a_value_nested_past_the_limit_is_refused() {
    axiom_schema::with_stack(|| {
        let deep =
            (0..axiom_schema::json::MAX_DEPTH).fold(json!(0), |inner, _| Value::Array(vec![inner]));
        let set = Operation::SetGraphProperty {
            key: axiom_agent_api::GraphProperty::Metadata,
            value: Some(deep),
        };
        let error = open(&document().to_string())
            .run(vec![set], &RunOptions::default(), &mut saved)
            .unwrap_err();
        assert!(error.to_string().contains("nest deeper"), "{error}");
    });
}

#[test]
fn a_whole_number_may_be_written_with_a_point() {
    let insertion = |position| json!([{"op": "appendChild", "parentId": "home", "childId": "x", "position": position}]);
    let mut workspace = notes();
    let id = stage(&mut workspace, insertion(0.0));
    assert_eq!(json_of(&workspace, Some(&id))["nodes"]["home"]["children"], json!(["x", "title"]));
    assert!(serde_json::from_value::<Vec<Operation>>(insertion(0.5)).is_err());
}

#[test]
fn a_field_given_for_a_node_is_named_as_a_field() {
    let removal = operations(json!([{"op": "removeNode", "id": "note_id"}]));
    let error = notes().run(removal, &Default::default(), &mut saved).unwrap_err();
    assert_eq!(
        error.to_string(),
        "operation 0 was refused: `note_id` is a field of `note`, not a node"
    );
}
