//! Compact text, from the wire to the file.

use serde_json::{Value, json};

use crate::support::{Folder, GRAPH, STARTER, assert_has, parse};

#[test]
fn operations_take_compact_text_and_the_file_holds_json() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let step = json!({"kind": "set", "target": {"$loc": "notes[0]"}, "value": {"$expr": "note {note_id: uuid()}"}});
    let operations = json!([
        {"op": "addEntity", "entity": {"id": "note", "fields": [{"id": "note_id", "valueType": {"$type": "string"}}]}},
        {"op": "addState", "state": {"id": "notes", "valueType": {"$type": "note[]"}}},
        {"op": "addAction", "action": {"id": "reset", "operations": [step]}},
        {"op": "addField", "entityId": "note", "field": {"id": "note_rank", "valueType": {"$type": "number?"}}},
        {"op": "addFieldToConstructors", "entityId": "note", "fieldId": "note_rank", "value": {"$expr": "notes.count()"}},
        {"op": "addView", "view": {"id": "page", "children": [], "visibleWhen": {"$expr": "not notes.isEmpty()"}}},
        {"op": "bindField", "id": "rank", "parentId": "page", "location": {"$loc": "notes[0].note_rank"}},
        {"op": "displayField", "parentId": "page", "fieldId": "note_id", "source": {"$expr": "notes.find(n => true)"}},
    ]);
    assert!(
        jsonschema::is_valid(
            &folder.run(&["schema", "transaction"]).json(),
            &json!({"operations": operations})
        ),
        "the schema of scripts refuses compact text"
    );
    let outcome = client.call("transaction/run", json!({"operations": operations}));
    assert_eq!(outcome["committed"], true, "{outcome}");
    let saved = folder.read(GRAPH);
    assert!(["$expr", "$loc", "$type"].iter().all(|key| !saved.contains(key)), "{saved}");
    assert_eq!(
        parse(&saved)["nodes"]["notes"]["valueType"]["itemType"],
        json!({"kind": "entity", "entityId": "note"})
    );

    let action = client.call("query/getNode", json!({"id": "reset", "detail": "compact"}));
    assert_eq!(
        action["operations"][0]["value"],
        json!({"$expr": "note {note_id: uuid(), note_rank: count(notes)}"})
    );
    client.commit(json!({"op": "updateNode", "node": action}));
    assert_eq!(folder.read(GRAPH), saved);
}

#[test]
fn queries_take_compact_text_as_their_schemas_say() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let expression = json!({"kind": "flatten", "source": {"$expr": "a ? b : c"}});
    assert_eq!(
        client.call("query/referencedBy", json!({"expression": expression})),
        json!(["a", "b", "c"])
    );
    let mut impact =
        |location: Value| client.call("query/getMutationImpact", json!({"location": location}));
    assert_eq!(
        impact(json!({"$loc": "state_tasks"})),
        impact(json!({"kind": "state", "stateId": "state_tasks"}))
    );

    let components = client.call("rpc.discover", json!({}))["components"].take();
    let admits = |name: &str, value: &Value| {
        let schema =
            json!({"$ref": format!("#/components/schemas/{name}"), "components": components});
        jsonschema::draft7::is_valid(&schema, value)
    };
    let selector = json!({"kind": "index", "index": expression});
    assert!(admits(
        "Location",
        &json!({"kind": "collection-item", "collection": {"$loc": "a"}, "selector": selector})
    ));
    assert!(
        !admits("Location", &json!({"$expr": "a"})) && !admits("Expression", &json!({"$expr": 1}))
    );
}

#[test]
fn a_mistake_is_refused_with_its_pointer_and_column() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let operation =
        json!({"op": "addConstraint", "constraint": {"id": "c", "expression": {"$expr": "1 > )"}}});
    let error =
        client.refused("OPERATION_REFUSED", "transaction/run", json!({"operations": [operation]}));
    assert_has(
        error["message"].as_str().unwrap(),
        "in `c`, at /expression/$expr, column 5: expected an expression",
    );
    assert_eq!(folder.read(GRAPH), STARTER);

    let location = json!({"kind": "field", "target": {"$loc": "a[1"}, "fieldId": "f"});
    let error =
        client.ask("query/getRulesProtecting", json!({"location": location}))["error"].take();
    assert_eq!(error["code"], -32602);
    assert_has(error["message"].as_str().unwrap(), "at /target/$loc, column 4: expected `]`");
}
