//! Compact text within nodes.

use axiom_schema::graph::Node;
use serde_json::{Value, json};

use crate::compact::{expand, expression, location, node};

#[test]
fn every_node_of_the_examples_is_wholly_compact_and_comes_back_byte_for_byte() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let mut count = 0;
    for path in paths.filter(|path| path.to_string_lossy().ends_with(".axiom.json")) {
        let document: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        for plain in document["nodes"].as_object().unwrap().values() {
            let compact = node(plain);
            for key in ["targetId", "primitive", "selector", "operator", "itemType"] {
                assert!(!compact.to_string().contains(&format!("\"{key}\":")), "{compact}");
            }
            assert_eq!(expand::<Node>(&compact).unwrap().to_string(), plain.to_string());
            count += 1;
        }
    }
    assert!(count > 100);
}

#[test]
fn data_stays_data() {
    let lookalikes =
        json!([{"$expr": "1 +"}, {"$type": "string"}, {"kind": "ref", "targetId": "a"}]);
    let state = |value_type: Value, derivation: Value| {
        json!({"id": "s", "kind": "state", "valueType": value_type, "derivation": derivation,
            "initialValue": lookalikes, "metadata": {"expression": lookalikes[0]}, "x-notes": lookalikes})
    };
    let plain = state(
        json!({"kind": "entity", "entityId": "e"}),
        json!({"kind": "literal", "value": lookalikes[0]}),
    );
    let compact = state(json!({"$type": "e"}), json!({"$expr": r#"literal({"$expr": "1 +"})"#}));
    assert_eq!(node(&plain), compact);
    assert_eq!(*expand::<Node>(&compact).unwrap(), plain);
    assert_eq!(*expand::<Node>(&plain).unwrap(), plain);
}

#[test]
fn what_the_text_would_lose_stays_json() {
    let read = json!({"kind": "ref", "targetId": "a"});
    for odd in [
        json!({"kind": "ref", "targetId": "a", "note": "\u{85}\n"}),
        json!({"kind": "ref", "targetId": 1}),
        json!({"kind": "literal"}),
        json!({"kind": "call", "function": "capitalize", "arguments": []}),
        json!({"kind": "binary", "operator": "modulo", "left": read, "right": read}),
        json!({"kind": "object", "entityId": null, "entries": []}),
        json!({"kind": "object", "entries": [{"fieldId": "f", "value": read, "note": 1}]}),
        json!({"kind": "group", "source": read, "scopeId": "x", "by": read, "direction": "desc"}),
        json!({"kind": "expression-ref", "expressionId": "e", "arguments": null}),
        json!({"kind": "flatten", "source": {"kind": "reverse"}}),
    ] {
        let action =
            |last: &Value| json!({"id": "a", "kind": "action", "postconditions": [odd, last]});
        assert_eq!(node(&action(&read)), action(&json!({"$expr": "a"})));
        let line = expression(&odd).unwrap();
        assert!(!line.contains(char::is_control));
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), odd);
    }
    let state = json!({"kind": "state", "stateId": "s"});
    assert_eq!((expression(&state), location(&state)), (None, Some("s".to_owned())));
    assert_eq!((expression(&json!("a")), location(&read)), (None, None));
    assert_eq!(expression(&json!({"targetId": "a", "kind": "ref"})).unwrap(), "a");
}

#[test]
fn forms_mix_with_json_at_any_depth() {
    let action = |target: Value, value: Value| {
        let operations = json!([{"kind": "invoke", "actionId": "b", "arguments": {"a/b": value}},
            {"kind": "remove", "target": target}]);
        json!({"id": "a", "kind": "action", "operations": [{"kind": "for-each", "operations": operations}]})
    };
    let target = json!({"kind": "collection-item", "collection": {"$loc": "xs"},
        "selector": {"kind": "index", "index": {"$expr": "0"}}});
    let mixed =
        action(target, json!({"kind": "unary", "operator": "not", "operand": {"$expr": "b"}}));
    assert_eq!(
        node(&expand::<Node>(&mixed).unwrap()),
        action(json!({"$loc": "xs[0]"}), json!({"$expr": "!b"}))
    );

    for (value, message) in [
        (
            json!({"$expr": "1 +"}),
            "$expr, column 4: expected an expression, found the end of the text",
        ),
        (json!({"$loc": "b"}), "$loc, expected an expression, which is written `$expr`"),
        (json!({"$expr": 1}), "$expr, expected a string"),
        (json!({"$expr": "b", "note": 1}), "$expr, expected no other key beside this one"),
    ] {
        let error = expand::<Node>(&action(json!({"$loc": "xs[0]"}), value)).unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("at /operations/0/operations/0/arguments/a~1b/{message}")
        );
    }
}
