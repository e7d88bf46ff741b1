use serde_json::{Value as Json, json};

use crate::{KeyOrder, Program};

/// The code and pointer of each refusal of a small document with some keys replaced.
fn refusals(patch: Json) -> Vec<String> {
    let mut ir = json!({"contract": "axiom.server.v3", "states": [], "actions": {}});
    ir.as_object_mut().unwrap().extend(patch.as_object().unwrap().clone());
    let refusals = Program::admit(&ir.to_string(), KeyOrder::Written).err().unwrap_or_default();
    refusals
        .iter()
        .map(|it| format!("{} {}", it.code, it.details.as_ref().unwrap()["pointer"].as_str().unwrap()))
        .collect()
}

#[test]
fn admission_names_the_place_of_a_broken_structure() {
    let guard = json!({"condition": {"kind": "literal", "value": false}});
    let state = json!({"id": "s", "valueType": {"kind": "primitive", "primitive": "number"}});
    let trigger = json!({"id": "t", "actionId": "gone", "when": {"kind": "delay", "afterMs": 1}});
    for (patch, pointer) in [
        (json!({"states": {}}), "/states"),
        (json!({"states": [state, state]}), "/states/1/id"),
        (json!({"actions": {"a": {"id": "a", "operations": [{"kind": "explode"}]}}}), "/actions/a/operations/0/kind"),
        (json!({"actions": {"a": {"id": "b"}}}), "/actions/a/id"),
        (json!({"actions": {"a": {"id": "a", "guards": [guard]}}}), "/actions/a/guards"),
        (json!({"observableStateIds": ["gone"]}), "/observableStateIds/0"),
        (json!({"triggers": [trigger]}), "/triggers/0/actionId"),
    ] {
        assert_eq!(refusals(patch), [format!("INVALID_SERVER_IR {pointer}")]);
    }
}

#[test]
fn a_contract_may_be_higher_than_needed_but_not_lower() {
    assert_eq!(refusals(json!({"expressionDefs": {}})), [""; 0]);
    for contract in ["axiom.server.v1", "axiom.server.v6"] {
        assert_eq!(refusals(json!({"contract": contract, "expressionDefs": {}})), ["UNSUPPORTED_CONTRACT /contract"]);
    }
}

#[test]
fn the_type_check_points_at_each_misfit_and_quotes_no_value() {
    let status = json!({"kind": "enum", "values": ["open"]});
    let ir = json!({
        "contract": "axiom.server.v1", "actions": {},
        "entities": [{"id": "e", "fields": [{"id": "status", "valueType": status, "required": true}]}],
        "states": [{"id": "s", "valueType": {"kind": "collection", "itemType": {"kind": "entity", "entityId": "e"}}}],
    });
    let program = Program::admit(&ir.to_string(), KeyOrder::Written).unwrap();
    let value = json!([{"status": "open"}, {"status": "secret"}, {"a/b": 1}, null]);
    let misfits = program.misfits(&(&value).into(), &program.ir().states[0].value_type);
    assert_eq!(
        misfits.iter().map(|it| format!("{} {}", it.pointer, it.message)).collect::<Vec<_>>(),
        [
            "/1/status should be enum(open), but is another string",
            "/2/a~1b is not a field of `e`",
            "/2 lacks the required field `status`",
            "/3 should be e, but is null",
        ]
    );
}
