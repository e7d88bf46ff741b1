//! The verdict on stored data at a start or an import.

use axiom_runtime::StateWrite;
use axiom_runtime::adapter::{Entry, RevisedState, Stored};
use axiom_schema::Id;

use crate::support::*;

fn primitive(name: &str) -> Json {
    json!({"kind": "primitive", "primitive": name})
}

fn shop() -> Json {
    let list_of = |item| json!({"kind": "collection", "itemType": item});
    let fields = json!([
        {"id": "code", "valueType": primitive("string"), "required": true},
        {"id": "due", "valueType": primitive("date")},
        {"id": "paid", "valueType": primitive("datetime")},
    ]);
    json!({
        "contract": "axiom.server.v5", "actions": {}, "constraints": [], "principalEntityId": "order",
        "entities": [{"id": "order", "identityFieldId": "code", "fields": fields}],
        "states": [
            {"id": "orders", "valueType": list_of(json!({"kind": "entity", "entityId": "order"}))},
            {"id": "tags", "valueType": list_of(primitive("string"))},
            {"id": "mood", "valueType": {"kind": "enum", "values": ["calm", "busy"]}},
        ],
    })
}

fn shop_with(pointer: &str, change: impl FnOnce(&mut Json)) -> Json {
    let mut ir = shop();
    change(ir.pointer_mut(pointer).unwrap());
    ir
}

/// As an export, it has no seal.
fn holding(states: Json) -> Stored {
    let mut stored = Stored::default();
    for (id, held) in states.as_object().unwrap() {
        stored.states.push(RevisedState {
            revision: 1,
            write: StateWrite::whole(Id::new(id), &held.into()),
        });
    }
    stored
}

fn sealed(mut stored: Stored, ir: &Json) -> Stored {
    stored.entries.push(Entry::of_seal(&program(ir).seal()));
    stored
}

fn verdict(ir: &Json, stored: &Stored) -> Result<Vec<String>, Vec<String>> {
    stored.judge(&program(ir)).map(|odd| odd.listed).map_err(|refused| refused.listed)
}

#[test]
fn odd_rows_are_named_and_taken() {
    let orders = json!([{"code": "a", "due": "31/12/2020"}, {"code": "b", "paid": "2026-01-01T00:00:00Z"},
        {"code": "b", "paid": "2026-01-01T00:00:00.0001Z"}]);
    let stored = holding(json!({"orders": orders, "tags": ["x", null]}));
    let odd = [
        r#"orders/0 (code "a"): `due` should be a real date as YYYY-MM-DD, such as 2026-01-31"#,
        r#"orders/2 (code "b"): `paid` is finer than a millisecond, so no new time equals it"#,
        r#"orders/2 (code "b") has the same `code` as another member of its collection"#,
        "tags/1 should be string, but is null",
    ];
    assert_eq!(verdict(&shop(), &stored).unwrap(), odd);
    assert_eq!(program(&shop()).odd_rows(&stored).listed, odd);
    let longer = shop_with("/entities/0/fields", |fields| {
        fields
            .as_array_mut()
            .unwrap()
            .push(json!({"id": "note", "valueType": primitive("string")}));
    });
    assert_eq!(verdict(&longer, &sealed(stored, &shop())).unwrap(), odd);
}

#[test]
fn an_unfit_value_stops_the_start_only_if_its_declaration_changed() {
    let stored = sealed(
        holding(json!({"orders": [{"code": "a"}], "tags": [null], "mood": "cross"})),
        &shop(),
    );
    let labelled = shop_with("/states/2", |state| state["name"] = "Mood".into());
    assert_eq!(verdict(&labelled, &stored).unwrap().len(), 2);
    for (pointer, key, changed, error) in [
        (
            "/states/2/valueType",
            "values",
            json!(["calm"]),
            "mood should be enum(calm), but is another string",
        ),
        (
            "/states/1/valueType",
            "itemType",
            primitive("number"),
            "tags/0 should be number, but is null",
        ),
        (
            "/entities/0/fields/1",
            "required",
            json!(true),
            r#"orders/0 (code "a") lacks the required field `due`"#,
        ),
        (
            "/entities/0/fields/0",
            "valueType",
            primitive("number"),
            r#"orders/0 (code "a"): `code` should be number, but is a string"#,
        ),
    ] {
        assert_eq!(
            verdict(&shop_with(pointer, |part| part[key] = changed), &stored).unwrap_err(),
            [error]
        );
    }
    // Without a seal, a foreign word cannot be told from a narrowed enum.
    assert!(verdict(&shop(), &holding(json!({"mood": "cross"}))).is_err());
}

#[test]
fn a_seal_of_the_first_format_still_vouches_for_its_graph() {
    let mut stored = sealed(holding(json!({"mood": "cross"})), &shop());
    let seal = serde_json::to_string(&stored.entries[0].1).unwrap();
    let (digest_of_the_whole, declarations) = seal.split_once(' ').unwrap();
    let closing = &declarations[declarations.find('"').unwrap()..];
    stored.entries[0].1 = serde_json::from_str(&format!("{digest_of_the_whole}{closing}")).unwrap();
    assert!(!program(&shop()).has_sealed(&stored));
    assert_eq!(verdict(&shop(), &stored).unwrap().len(), 1);
    let labelled = shop_with("/states/2", |state| state["name"] = "Mood".into());
    assert_eq!(verdict(&labelled, &stored).unwrap().len(), 1);
}

#[test]
fn a_rule_that_reads_the_clock_or_the_caller_keeps_out_nothing_that_committed() {
    let field =
        |of, id| json!({"kind": "field", "source": {"kind": "ref", "targetId": of}, "fieldId": id});
    let ruled = |left: Json, operator: &str, right: Json| {
        let expression =
            json!({"kind": "binary", "operator": operator, "left": left, "right": right});
        shop_with("/constraints", |rules| {
            *rules = json!([{"id": "rule", "entityId": "order", "expression": expression}])
        })
    };
    let stored = holding(json!({"orders": [{"code": "a", "due": "2001-01-01"}]}));
    let is_ahead = ruled(
        field("order", "due"),
        "gt",
        json!({"kind": "call", "function": "now", "arguments": []}),
    );
    assert_eq!(verdict(&is_ahead, &stored).unwrap().len(), 1);
    assert!(verdict(&is_ahead, &sealed(stored.clone(), &shop())).is_err(), "a new rule must hold");
    let is_own = ruled(field("order", "code"), "eq", field("axiom_principal", "code"));
    assert_eq!(verdict(&is_own, &stored).unwrap(), [""; 0]);
    assert!(verdict(&ruled(field("order", "code"), "eq", field("order", "due")), &stored).is_err());
}

#[test]
fn the_rows_do_not_share_one_budget() {
    // The comparison spends 10,000 steps in little time.
    let text = json!({"kind": "literal", "value": "x".repeat(80_000)});
    let costly = json!({"kind": "binary", "operator": "eq", "left": text, "right": text});
    let every = json!({"kind": "every", "source": {"kind": "ref", "targetId": "orders"}, "scopeId": "it", "predicate": costly});
    let rules = json!([{"id": "each", "entityId": "order", "expression": costly}, {"id": "all", "expression": every}]);
    let orders: Json = (0..3000).map(|code| json!({"code": code.to_string()})).collect();
    assert_eq!(
        verdict(&shop_with("/constraints", |it| *it = rules), &holding(json!({"orders": orders}))),
        Ok(Vec::new())
    );
}

#[test]
fn a_field_cannot_become_unique_while_rows_share_a_value() {
    let unique = shop_with("/entities/0/fields/1", |field| field["unique"] = true.into());
    let orders =
        |due| json!([{"code": "a", "due": "2026-01-01"}, {"code": "b", "due": due}, {"code": "c"}]);
    let stored = |due| sealed(holding(json!({"orders": orders(due)})), &shop());
    assert_eq!(verdict(&unique, &stored(Json::Null)), Ok(Vec::new()));
    let repeat = r#"orders/1 (code "b"): `due` is unique, but another row has that value"#;
    assert_eq!(verdict(&unique, &stored("2026-01-01".into())).unwrap_err(), [repeat]);
    let export = holding(json!({"orders": orders("2026-01-01".into())}));
    assert_eq!(verdict(&unique, &export).unwrap_err(), [repeat]);
}
