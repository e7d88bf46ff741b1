//! Each kind of operation, at the top of a value and deep within it.

use axiom_schema::ir::ServerIr;
use axiom_schema::shape::{Encoder, decode_value};
use serde_json::{Value as Json, json};

use super::*;
use crate::{KeyOrder, Program, StateWrite};

fn old(field: &str) -> Json {
    let source = json!({"kind": "ref", "targetId": reserved::MIGRATION_OLD});
    if field.is_empty() {
        source
    } else {
        json!({"kind": "field", "source": source, "fieldId": field})
    }
}

fn literal(value: Json) -> Json {
    json!({"kind": "literal", "value": value})
}

fn binary(left: Json, operator: &str, right: Json) -> Json {
    json!({"kind": "binary", "operator": operator, "left": left, "right": right})
}

fn text() -> Json {
    json!({"kind": "primitive", "primitive": "string"})
}

fn list_of(entity: &str) -> Json {
    json!({"kind": "collection", "itemType": {"kind": "entity", "entityId": entity}})
}

/// In the target, the state `orders` holds orders with `lines`, and a line has `parts` of its own
/// kind, `count` and `unit`.
fn rewriter(operations: Json) -> Result<Rewriter, RewriteError> {
    let field = |id, declared| json!({"id": id, "valueType": declared});
    let ir: ServerIr = decode_value(&json!({
        "entities": [
            {"id": "order", "identityFieldId": "id",
             "fields": [field("id", text()), field("lines", list_of("line"))]},
            {"id": "line",
             "fields": [field("count", text()), field("unit", text()), field("parts", list_of("line"))]},
        ],
        "states": [field("orders", list_of("order"))],
    }))
    .0;
    let mut operations = operations;
    for (number, op) in operations.as_array_mut().unwrap().iter_mut().enumerate() {
        op["id"] = format!("op_{number}").into();
    }
    let operations: Vec<MigrationOp> = decode_value(&operations).0;
    let formulas = Formulas::new(None, KeyOrder::Written);
    Rewriter::new(&operations, &Projection::of_ir(&ir), None, &formulas)
}

fn orders(operations: Json, orders: Json) -> Result<String, RowError> {
    let mut write = StateWrite::whole(Id::new("orders"), &(&orders).into());
    rewriter(operations).unwrap().state(&mut write, &mut Trace::default(), || ())?;
    Ok(serde_json::to_string(&write.value()).unwrap())
}

/// Checks the line, keys in order, both in an order and as a part of another line.
#[track_caller]
fn check_line(operations: Json, before: Json, after: Json) {
    let within = |line: &Json| json!([{"id": "o", "lines": [line]}]);
    assert_eq!(orders(operations.clone(), within(&before)).unwrap(), within(&after).to_string());
    let mut outer = before.clone();
    outer["parts"] = json!([before]);
    let found: Json = serde_json::from_str(&orders(operations, within(&outer)).unwrap()).unwrap();
    assert_eq!(found[0]["lines"][0]["parts"], json!([after]));
}

fn on_line(kind: &str, mut rest: Json) -> Json {
    (rest["kind"], rest["entityId"]) = (kind.into(), "line".into());
    rest
}

#[test]
fn each_operation_on_records_reaches_every_depth() {
    let (unit, doubled) = (
        json!({"id": "unit", "valueType": text()}),
        binary(old("count"), "multiply", literal(json!(2))),
    );
    let constant = json!({"kind": "ref", "targetId": "usual"});
    let produce =
        json!({"kind": "object", "entries": [{"fieldId": "count", "value": old("amount")}]});
    for (op, before, after) in [
        (on_line("add-field", json!({"field": unit})), json!({"count": 1}), json!({"count": 1})),
        (
            on_line(
                "add-field",
                json!({"field": unit, "populate": constant, "constants": [{"id": "usual", "value": "kg"}]}),
            ),
            json!({}),
            json!({"unit": "kg"}),
        ),
        (on_line("remove-field", json!({"fieldId": "gone"})), json!({"gone": 1}), json!({})),
        (
            on_line("change-field", json!({"fieldId": "count", "to": {"required": true}})),
            json!({"count": 1}),
            json!({"count": 1}),
        ),
        (
            on_line("populate-field", json!({"fieldId": "unit", "value": literal(json!("g"))})),
            json!({"unit": "kg", "count": 1}),
            json!({"unit": "g", "count": 1}),
        ),
        (
            on_line(
                "transform-field",
                json!({"fieldId": "count", "fromType": text(), "toType": text(), "expression": doubled}),
            ),
            json!({"count": 4}),
            json!({"count": 8}),
        ),
        (
            on_line(
                "transform-record",
                json!({"produce": produce, "removesFields": ["amount"], "addsFields": ["count"]}),
            ),
            json!({"amount": 3, "unit": "g"}),
            json!({"unit": "g", "count": 3}),
        ),
        (
            on_line("rename-field", json!({"from": "amount", "to": "count"})),
            json!({"amount": 3, "unit": "g"}),
            json!({"count": 3, "unit": "g"}),
        ),
        (
            json!({"kind": "rename-enum-value", "holderIds": ["unit"], "from": "g", "to": "gram"}),
            json!({"unit": ["g", "kg"], "count": "g"}),
            json!({"unit": ["gram", "kg"], "count": "g"}),
        ),
    ] {
        check_line(json!([op]), before, after);
    }
}

#[test]
fn an_operation_knows_an_entity_and_a_field_by_the_ids_of_its_own_time() {
    let operations = json!([
        {"kind": "populate-field", "entityId": "item", "fieldId": "measure", "value": old("amount")},
        {"kind": "rename-field", "entityId": "item", "from": "amount", "to": "count"},
        {"kind": "rename-id", "from": "item", "to": "line"},
        {"kind": "rename-field", "entityId": "line", "from": "measure", "to": "unit"},
    ]);
    check_line(operations, json!({"amount": 2}), json!({"count": 2, "unit": 2}));
}

#[test]
fn inner_records_go_first_and_what_is_produced_is_not_visited() {
    let sum = json!({"kind": "call", "function": "sum", "arguments": [{
        "kind": "map", "source": old("parts"), "scopeId": "part",
        "projection": {"kind": "field", "source": {"kind": "ref", "targetId": "part"}, "fieldId": "count"},
    }]});
    let operations = json!([
        on_line(
            "populate-field",
            json!({"fieldId": "count", "value": binary(sum, "add", literal(json!(1)))})
        ),
        on_line("populate-field", json!({"fieldId": "parts", "value": literal(json!([{}]))})),
    ]);
    let found = orders(operations, json!([{"lines": [{"parts": [{"parts": []}, {"parts": []}]}]}]));
    assert_eq!(found.unwrap(), r#"[{"lines":[{"parts":[{}],"count":3}]}]"#);
}

#[test]
fn a_long_list_keeps_its_order_and_stays_apart_from_its_row() {
    let lines = |key: &str| (0..9).map(|count| json!({key: count})).collect::<Json>();
    let mut write =
        StateWrite::whole(Id::new("orders"), &(&json!([{"lines": lines("amount")}])).into());
    let rename =
        rewriter(json!([on_line("rename-field", json!({"from": "amount", "to": "count"}))]));
    assert_eq!(rename.unwrap().state(&mut write, &mut Trace::default(), || ()), Ok(true));
    assert!(write.has_long_list());
    assert_eq!(write.value(), (&json!([{"lines": lines("count")}])).into());
}

#[test]
fn a_state_is_transformed_between_the_operations_on_its_rows() {
    let is_kept =
        json!({"kind": "field", "source": {"kind": "ref", "targetId": "it"}, "fieldId": "key"});
    let kept = json!({"kind": "filter", "source": old(""), "scopeId": "it", "predicate": is_kept});
    let operations = json!([
        {"kind": "rename-field", "entityId": "order", "from": "name", "to": "key"},
        {"kind": "transform-state", "stateId": "orders", "expression": kept},
        {"kind": "rename-field", "entityId": "order", "from": "key", "to": "id"},
    ]);
    assert_eq!(
        orders(operations, json!([{"name": ""}, {"name": "b"}])).unwrap(),
        r#"[{"id":"b"}]"#
    );
}

#[test]
fn states_and_hidden_tables_follow_renames_and_removals() {
    let rewriter = rewriter(json!([
        {"kind": "rename-id", "from": "item", "to": "line"},
        {"kind": "rename-id", "from": "list", "to": "orders"},
        {"kind": "remove-entity", "entityId": "note"},
        {"kind": "remove-state", "stateId": "notes"},
    ]))
    .unwrap();
    let hidden = |entity| hidden_table_of(Id::new(entity));
    assert_eq!(rewriter.state_after(hidden("item")), Some(hidden("line")));
    assert_eq!(rewriter.state_after(Id::new("list")), Some(Id::new("orders")));
    assert_eq!([hidden("note"), Id::new("notes")].map(|id| rewriter.state_after(id)), [None; 2]);
}

#[test]
fn a_failure_names_the_row_and_the_operation() {
    let rename = json!({"kind": "rename-field", "entityId": "order", "from": "name", "to": "id"});
    let now = json!({"kind": "call", "function": "now", "arguments": []});
    for (op, line, code) in [
        (
            on_line("populate-field", json!({"fieldId": "unit", "value": now})),
            json!({}),
            "MIGRATION_TRANSFORM_FAILED",
        ),
        (
            on_line("transform-record", json!({"produce": old("count")})),
            json!({"count": 1}),
            "MIGRATION_TRANSFORM_FAILED",
        ),
        (
            on_line("remove-field", json!({"fieldId": "gone"})),
            json!({"gone": 1, "id": "x"}),
            "MIGRATION_FAILED",
        ),
        (
            on_line("rename-field", json!({"from": "a", "to": "unit"})),
            json!({"a": 1, "unit": 2}),
            "MIGRATION_FAILED",
        ),
    ] {
        let rows = json!([{"name": "first"}, {"name": "second", "lines": [line]}]);
        let RowError { row, error } = orders(json!([op, rename]), rows).unwrap_err();
        assert_eq!(row, r#"orders/1 (name "second")"#);
        assert_eq!((error.code, error.operation_id.as_str()), (code, "op_0"));
    }
    let unknown = rewriter(json!([{"kind": "shuffle"}])).err().unwrap();
    assert!(unknown.message.contains("`shuffle`"));
}

#[test]
fn arguments_follow_the_ids_and_the_enums_of_their_parameters() {
    let rewriter = rewriter(json!([
        {"kind": "rename-id", "from": "param_a", "to": "param_b"},
        {"kind": "rename-enum-value", "holderIds": ["param_b"], "from": "g", "to": "gram"},
    ]));
    let arguments = (&json!({"param_a": "g", "other": "g"})).into();
    let found = rewriter.unwrap().arguments(&arguments, |_| None, &mut Trace::default());
    assert_eq!(found, Ok(Some((&json!({"param_b": "gram", "other": "g"})).into())));
}

#[test]
fn a_workflow_follows_renames_of_ids_fields_and_enum_values() {
    let workflow = |input: &str, field: &str, word: &str, action: &str| {
        let name = |id: &str| json!({"kind": "ref", "targetId": id});
        let of_event = json!({"kind": "field", "source": name("EVENT"), "fieldId": field});
        let steps = json!([
            {"id": "wait", "type": "wait-event", "event": "heard", "next": "act",
             "where": binary(of_event, "eq", literal(json!(word)))},
            {"id": "act", "type": "action", "action": action, "next": "wait",
             "arguments": {input: name(input), "param_unit": literal(json!(word)), "label": literal(json!("g"))}},
        ]);
        let inputs = json!([{"id": input, "valueType": {"kind": "enum", "values": [word, "kg"]}}]);
        decode_value(&json!({"inputs": inputs, "entry": "wait", "steps": steps})).0
    };
    let rewriter = rewriter(json!([
        {"kind": "rename-id", "from": "a", "to": "b"},
        {"kind": "rename-id", "from": "weigh", "to": "measure"},
        on_line("rename-field", json!({"from": "kind", "to": "unit"})),
        {"kind": "rename-enum-value", "holderIds": ["unit", "param_unit", "b"], "from": "g", "to": "gram"},
    ]));
    let found = rewriter.unwrap().workflow(&workflow("a", "kind", "g", "weigh"));
    let written = |workflow| Encoder::default().encode(workflow).to_string();
    assert_eq!(written(&found), written(&workflow("b", "unit", "gram", "measure")));
}

#[test]
fn a_workflow_s_constructors_get_a_new_field_and_its_payloads_a_renamed_value() {
    let workflow = |entries: Json, word: &str| {
        let payload = json!({"kind": "ref", "targetId": "EVENT"});
        let wait = |id, event, word| {
            let is_ours = binary(payload.clone(), "eq", literal(json!(word)));
            json!({"id": id, "type": "wait-event", "event": event, "next": "act", "where": is_ours})
        };
        let act = json!({"id": "act", "type": "action", "action": "add", "next": "act",
            "arguments": {"line": {"kind": "object", "entries": entries}}});
        let steps = [wait("unit", "chosen", word), wait("text", "typed", "g"), act];
        decode_value(&json!({"entry": "unit", "steps": steps})).0
    };
    let field = json!({"id": "unit", "valueType": text()});
    let rewriter = rewriter(json!([
        on_line("add-field", json!({"field": field, "populate": old("count")})),
        {"kind": "rename-enum-value", "holderIds": ["chosen"], "from": "g", "to": "gram"},
    ]));
    let count = json!({"fieldId": "count", "value": literal(json!(2))});
    let source = json!({"kind": "object", "entries": [count]});
    let unit = json!({"fieldId": "unit", "value": {"kind": "field", "source": source, "fieldId": "count"}});
    let found = rewriter.unwrap().workflow(&workflow(json!([count]), "g"));
    assert_eq!(found, workflow(json!([count, unit]), "gram"));
}

#[test]
fn a_node_that_takes_a_freed_id_has_another_first_id() {
    let step = |version: u32, from: &str, to: &str| {
        let op =
            json!({"id": format!("op_{version}"), "kind": "rename-id", "from": from, "to": to});
        json!({"id": format!("to_{version}"), "fromSchema": version - 1, "toSchema": version, "operations": [op]})
    };
    let migrations = [step(3, "b", "c"), step(2, "a", "b")];
    let ir = json!({"contract": "axiom.server.x1", "schemaVersion": 3, "migrations": migrations, "states": [], "actions": {}});
    let program = Program::admit(&ir.to_string(), KeyOrder::Written).unwrap();
    let first = ["c", "b", "a", "d"].map(|id| program.first_id(Id::new(id)).as_str());
    assert_eq!(first, ["a", "b@op_3", "a@op_2", "d"]);
}
