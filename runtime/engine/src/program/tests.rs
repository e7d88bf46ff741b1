use serde_json::{Value as Json, json};

use super::Sender;
use crate::{KeyOrder, Program};

/// The code and pointer of each error in a small document with some keys replaced.
fn errors(patch: Json) -> Vec<String> {
    let mut ir = json!({"contract": "axiom.server.v3", "states": [], "actions": {}});
    ir.as_object_mut().unwrap().extend(patch.as_object().unwrap().clone());
    let errors = Program::admit(&ir.to_string(), KeyOrder::Written).err().unwrap_or_default();
    errors
        .iter()
        .map(|it| {
            format!("{} {}", it.code, it.details.as_ref().unwrap()["pointer"].as_str().unwrap())
        })
        .collect()
}

#[test]
fn admission_names_the_place_of_a_broken_structure() {
    let state = json!({"id": "s", "valueType": {"kind": "primitive", "primitive": "number"}});
    let trigger = json!({"id": "t", "actionId": "gone", "when": {"kind": "delay", "afterMs": 1}});
    for (patch, pointer) in [
        (json!({"states": [state, state]}), "/states/1/id"),
        (
            json!({"actions": {"a": {"id": "a", "operations": [{"kind": "explode"}]}}}),
            "/actions/a/operations/0/kind",
        ),
        (json!({"actions": {"a": {"id": "b"}}}), "/actions/a/id"),
        (json!({"observableStateIds": ["gone"]}), "/observableStateIds/0"),
        (json!({"triggers": [trigger]}), "/triggers/0/actionId"),
    ] {
        assert_eq!(errors(patch), [format!("INVALID_SERVER_IR {pointer}")]);
    }
}

#[test]
fn a_broken_outline_has_codes_of_its_own_and_is_judged_before_the_contract() {
    let nested = json!([{"kind": "for-each", "operations": [{"kind": 1}]}, null]);
    let broken = json!({
        "contract": "none", "states": {}, "fields": [], "queries": null, "observableStateIds": [1],
        "entities": [{"id": 1}], "actions": {"a": {"id": "a", "operations": nested}, "b": null},
    });
    assert_eq!(
        errors(broken),
        [
            "SERVER_IR_INVALID_COLLECTION /states",
            "SERVER_IR_INVALID_NODE /actions/a/operations/0/operations/0",
            "SERVER_IR_INVALID_NODE /actions/a/operations/1",
            "SERVER_IR_INVALID_NODE /actions/b",
            "SERVER_IR_INVALID_COLLECTION /fields",
            "SERVER_IR_INVALID_COLLECTION /queries",
            "SERVER_IR_INVALID_NODE /observableStateIds/0",
            "SERVER_IR_INVALID_NODE /entities/0",
        ]
    );
    assert_eq!(errors(json!({"events": null})), ["SERVER_IR_INVALID_COLLECTION /events"]);
    for text in ["null", "[]", "7"] {
        let errors = Program::admit(text, KeyOrder::Written).err().unwrap();
        assert_eq!(Vec::from_iter(errors.iter().map(|it| &it.code)), ["SERVER_IR_NOT_OBJECT"]);
    }
}

#[test]
fn each_guard_must_be_the_precondition_at_its_place() {
    let [yes, no] = [true, false].map(|value| json!({"kind": "literal", "value": value}));
    let with = |preconditions| {
        let guards = json!([{"condition": no}]);
        errors(
            json!({"actions": {"a": {"id": "a", "guards": guards, "preconditions": preconditions}}}),
        )
    };
    assert_eq!(with(json!([no, yes])), [""; 0]);
    for preconditions in [json!([]), json!([yes, no])] {
        assert_eq!(with(preconditions), ["SERVER_IR_NOT_NORMALIZED /actions/a/guards"]);
    }
}

#[test]
fn what_this_runtime_would_misread_is_refused() {
    let query = json!({"id": "q", "source": "e", "rowScopeId": "r"});
    assert_eq!(errors(json!({"queries": [query]})), ["UNSUPPORTED_CONTRACT /contract"]);
    let workflow = json!({"id": "w", "entry": "end", "steps": [{"id": "end", "type": "complete"}]});
    assert_eq!(errors(json!({"workflows": [workflow]})), ["UNSUPPORTED_CONTRACT /contract"]);
    assert_eq!(errors(json!({"workflows": []})), [""; 0]);

    let entities = json!([{"id": "e", "identityFieldId": "id", "fields": []}]);
    let rows = json!({"kind": "collection", "itemType": {"kind": "entity", "entityId": "e"}});
    let table = |id| json!({"id": id, "valueType": rows, "table": true});
    let observed =
        json!({"entities": entities, "states": [table("a")], "observableStateIds": ["a"]});
    assert_eq!(errors(observed), ["INVALID_SERVER_IR /states/0/table"]);
    let twice = json!({"entities": entities, "states": [table("a"), table("b")]});
    assert_eq!(errors(twice), ["INVALID_SERVER_IR /states/1/table"]);
}

#[test]
fn a_contract_may_be_higher_than_needed_but_not_lower() {
    assert_eq!(errors(json!({"expressionDefs": {}})), [""; 0]);
    for contract in ["axiom.server.v1", "axiom.server.v10"] {
        assert_eq!(
            errors(json!({"contract": contract, "expressionDefs": {}})),
            ["UNSUPPORTED_CONTRACT /contract"]
        );
    }
}

#[test]
fn the_type_check_points_at_each_error_and_quotes_no_value() {
    let status = json!({"kind": "enum", "values": ["open"]});
    let ir = json!({
        "contract": "axiom.server.v1", "actions": {},
        "entities": [{"id": "e", "fields": [{"id": "status", "valueType": status, "required": true}]}],
        "states": [{"id": "s", "valueType": {"kind": "collection", "itemType": {"kind": "entity", "entityId": "e"}}}],
    });
    let program = Program::admit(&ir.to_string(), KeyOrder::Written).unwrap();
    let value = json!([{"status": "open"}, {"status": "secret"}, {"a/b": 1}, null]);
    let fit_errors = program
        .accept(&(&value).into(), &program.ir().states[0].value_type, Sender::Client)
        .unwrap_err();
    assert_eq!(
        fit_errors.iter().map(|it| format!("{} {}", it.pointer, it.message)).collect::<Vec<_>>(),
        [
            "/1/status should be enum(open), but is another string",
            "/2/a~1b is not a field of `e`",
            "/2 lacks the required field `status`",
            "/3 should be e, but is null",
        ]
    );
}

fn accepted(declared: Json, value: Json, sender: Sender) -> Result<String, String> {
    let [text, time] =
        ["string", "datetime"].map(|name| json!({"kind": "primitive", "primitive": name}));
    let children = json!({"kind": "collection", "itemType": {"kind": "entity", "entityId": "e"}});
    let fields = json!([
        {"id": "name", "valueType": text, "required": true},
        {"id": "at", "valueType": time},
        {"id": "children", "valueType": children},
    ]);
    let ir = json!({
        "contract": "axiom.server.v1", "actions": {},
        "entities": [{"id": "e", "fields": fields}], "states": [{"id": "s", "valueType": declared}],
    });
    let program = Program::admit(&ir.to_string(), KeyOrder::Written).unwrap();
    match program.accept(&(&value).into(), &program.ir().states[0].value_type, sender) {
        Ok(value) => Ok(value.text().into()),
        Err(fit_errors) => Err(format!("{} {}", fit_errors[0].pointer, fit_errors[0].message)),
    }
}

#[test]
fn only_an_outside_sender_may_add_keys_and_either_may_send_null() {
    let entity = json!({"kind": "entity", "entityId": "e"});
    let more = json!({"name": "a", "children": [{"more": 1, "name": "b", "at": "2026-01-01 01:00:00+01:00"}]});
    assert_eq!(
        accepted(entity.clone(), more.clone(), Sender::Outside).unwrap(),
        r#"{"name":"a","children":[{"name":"b","at":"2026-01-01T00:00:00.000Z"}]}"#
    );
    assert_eq!(
        accepted(entity.clone(), more, Sender::Client).unwrap_err(),
        "/children/0/more is not a field of `e`"
    );
    for sender in [Sender::Client, Sender::Outside] {
        assert_eq!(
            accepted(entity.clone(), json!({"name": "a", "at": null}), sender).unwrap(),
            r#"{"name":"a","at":null}"#
        );
        assert_eq!(
            accepted(entity.clone(), json!({"name": null}), sender).unwrap_err(),
            "/name should be string, but is null"
        );
    }
}

#[test]
fn dates_and_times_have_one_form() {
    let accept = |name, text: &str| {
        accepted(json!({"kind": "primitive", "primitive": name}), text.into(), Sender::Client)
    };
    assert_eq!(accept("date", "2024-02-29").unwrap(), "2024-02-29");
    for text in [
        "",
        "31/12/2020",
        "2023-02-29",
        "2026-1-1",
        "20260101",
        "2026-01-01T00:00:00Z",
        "+002026-01-01",
    ] {
        assert!(accept("date", text).unwrap_err().contains("YYYY-MM-DD"), "{text}");
    }
    for (text, utc) in [
        ("2026-01-01T08:00:00+09:00", "2025-12-31T23:00:00.000Z"),
        ("2026-01-01 08:00:00.5-00:30", "2026-01-01T08:30:00.500Z"),
        ("2026-01-01t08:00:00.123999999999z", "2026-01-01T08:00:00.123Z"),
        ("2026-01-01T08:00:00.123Z", "2026-01-01T08:00:00.123Z"),
        ("2016-12-31T23:59:60.000Z", "2016-12-31T23:59:59.000Z"),
        ("9999-12-31T23:59:59Z", "9999-12-31T23:59:59.000Z"),
        ("0001-01-01T00:00:00Z", "0001-01-01T00:00:00.000Z"),
    ] {
        assert_eq!(accept("datetime", text).unwrap(), utc);
    }
    for text in [
        "2026-01-01",
        "2026-01-01T08:00Z",
        "2026-01-01T08:00:00",
        "2026-01-01T24:00:00Z",
        "2026-02-30T08:00:00.000Z",
        "2026-01-01T08:00:00.Z",
        "2026-01-01T08:00:00+0900",
        "2026-01-01T08:00:00+24:00",
        "2026-01-01T08:00:00Z[UTC]",
        "2026-01-01T08:00:0éZ",
        "9999-12-31T23:59:59-01:00",
        "0000-01-01T00:00:00+01:00",
    ] {
        assert!(accept("datetime", text).unwrap_err().contains("RFC 3339"), "{text}");
    }
}
