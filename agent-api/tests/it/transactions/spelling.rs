//! An edit keeps the text of all that it does not change.

use super::*;

const BY_HAND: &str = r#"{
  "metadata": { "build": 12345678901234567890123, "by": "me" },
  "nodes": {
    "note": {
      "id": "note", "kind": "entity",
      "metadata": {"ticket": 12345678901234567890123, "price": 1.10, "cut": "\u00e9\ud83d"},
      "fields": [
        {"id": "a", "valueType": {"kind": "primitive", "primitive": "string"}}
      ]
    },
    "home": { "id": "home", "kind": "view", "children": ["one"] },
    "one": { "id": "one", "kind": "text", "value": "1" }
  },
  "edges": {}
}"#;

#[test]
fn an_edit_to_a_node_laid_out_by_hand_changes_only_what_differs() {
    let new_field = "\"string\"}},\n        {\n          \"id\": \"b\",\n          \"valueType\": {\n            \
                     \"kind\": \"entity\",\n            \"entityId\": \"note\"\n          }\n        }\n";
    let field = json!({"id": "b", "valueType": {"kind": "entity", "entityId": "note"}});
    let metadata = json!({"build": 12345678901234567890123.0, "by": "you"});
    for (operation, before, after) in [
        (
            json!({"op": "addField", "entityId": "note", "field": field}),
            "\"string\"}}\n",
            new_field,
        ),
        (
            json!({"op": "appendChild", "parentId": "home", "childId": "one"}),
            r#"["one"]"#,
            r#"["one", "one"]"#,
        ),
        (
            json!({"op": "setDensity", "nodeId": "one", "density": "compact"}),
            r#""1""#,
            r#""1", "presentation": {"density":"compact"}"#,
        ),
        (
            json!({"op": "setGraphProperty", "key": "metadata", "value": metadata}),
            r#""me""#,
            r#""you""#,
        ),
    ] {
        for line_end in ["\n", "\r\n"] {
            let mut workspace = open(&BY_HAND.replace('\n', line_end));
            let id = stage(&mut workspace, json!([operation]));
            assert_eq!(
                text_of(&workspace, Some(&id)),
                BY_HAND.replace(before, after).replace('\n', line_end)
            );
        }
    }
}

fn any_value(random: &mut fastrand::Rng, depth: usize) -> Value {
    let size = random.usize(..4);
    match random.usize(..if depth == 0 { 2 } else { 6 }) {
        0 => json!(random.u8(..2)),
        1 => json!(["", "\"],\n"][random.usize(..2)]),
        2 | 3 => (0..size).map(|_| any_value(random, depth - 1)).collect(),
        _ => (0..size)
            .map(|_| (["a", "b", "\",{"][random.usize(..3)], any_value(random, depth - 1)))
            .collect(),
    }
}

#[test]
fn rewriting_printed_text_equals_printing_anew() {
    let mut random = fastrand::Rng::with_seed(7);
    for print in [serde_json::to_string::<Value>, serde_json::to_string_pretty::<Value>] {
        let mut expected = document();
        let mut workspace = open(&print(&expected).unwrap());
        let id = workspace.begin().unwrap();
        for round in 0..500 {
            let node = &mut expected["nodes"]["title"];
            node["metadata"] = json!({"round": round, "any": any_value(&mut random, 3)});
            workspace.apply(&id, operations(json!([{"op": "updateNode", "node": node}]))).unwrap();
            assert_eq!(text_of(&workspace, Some(&id)), print(&expected).unwrap());
        }
    }
}

#[test]
fn an_integer_that_would_be_rounded_is_refused_in_json_and_in_compact_text() {
    let patch = |pointer, value| json!({"op": "patchNode", "id": "title", "pointer": pointer, "value": value});
    let state = json!({"id": "ids", "valueType": {"$type": "number[]"}, "initialValue": [1_234_567_890_123_456_781_u64]});
    for operation in [
        json!({"op": "addState", "state": state}),
        patch("/value", json!({"kind": "literal", "value": 9_007_199_254_740_993_u64})),
        patch("/value", json!({"$expr": "-9007199254740993"})),
        patch("/value", json!({"$expr": "[123456789012345678901234567890]"})),
    ] {
        let error = notes()
            .run(operations(json!([operation])), &gated(Gate::Valid), &mut saved)
            .unwrap_err();
        assert!(error.to_string().ends_with("send it as text"), "{error}");
    }
    commit(&mut notes(), json!([patch("/value", json!({"$expr": "9007199254740992"}))]));
}

#[test]
fn what_a_caller_wrote_is_stored_with_its_unknown_keys_and_its_key_order() {
    let mut workspace = notes();
    let built = json!({"kind": "object", "entityId": "note", "entries": []});
    let insert = json!({"kind": "insert", "target": {"$loc": "notes"}, "value": built});
    let invoke = json!({"kind": "invoke", "actionId": "add"});
    let declared = |id| json!({"required": "yes", "own": [1], "id": id});
    let value = json!({"value": 1.0, "own": null, "kind": "literal"});
    let id = stage(
        &mut workspace,
        json!([
            {"op": "addAction", "action": {"id": "add", "operations": [insert]}},
            {"op": "addAction", "action": {"id": "again", "operations": [invoke]}},
            {"op": "addField", "entityId": "note", "field": declared("f"), "constructorValue": value},
            {"op": "addParameter", "actionId": "add", "parameter": declared("p"), "argument": value},
        ]),
    );
    let nodes = &json_of(&workspace, Some(&id))["nodes"];
    for (pointer, written) in [
        ("/note/fields/1", &declared("f")),
        ("/add/parameters/0", &declared("p")),
        ("/add/operations/0/value/entries/0/value", &value),
        ("/again/operations/0/arguments/p", &value),
    ] {
        assert_eq!(nodes.pointer(pointer).unwrap().to_string(), written.to_string());
    }
}

#[test]
fn a_part_that_an_edit_makes_equal_to_what_the_caller_wrote_keeps_its_unknown_keys() {
    let mut workspace = notes();
    let field = |id| json!({"id": id, "valueType": {"$type": "number"}});
    let insert = |value| json!({"kind": "insert", "target": {"$loc": "notes"}, "value": value});
    let inserts = [
        insert(json!({"kind": "literal", "value": {"a": 1}, "own": "keep"})),
        insert(json!({"kind": "object", "entityId": "pair", "entries": []})),
    ];
    let given = json!({"kind": "literal", "value": {"a": 1, "b": 2}});
    let id = stage(
        &mut workspace,
        json!([
            {"op": "addEntity", "entity": {"id": "pair", "fields": [field("a")]}},
            {"op": "addAction", "action": {"id": "add", "operations": inserts}},
            {"op": "addField", "entityId": "pair", "field": field("b"), "seedValue": 2, "constructorValue": given},
        ]),
    );
    let written = &json_of(&workspace, Some(&id))["nodes"]["add"]["operations"];
    let filled = json!({"kind": "literal", "value": {"a": 1, "b": 2}, "own": "keep"});
    assert_eq!(written[0]["value"], filled);
    assert_eq!(written[1]["value"]["entries"][0]["value"], given);
}
