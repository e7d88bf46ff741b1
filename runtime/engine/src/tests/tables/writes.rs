//! Writing tables: the read policy as a guard, record locations, `unique` and `result`.

use super::random::as_system;
use super::*;
use crate::Step;

const DENIED: [&str; 1] = ["AUTHORIZATION_DENIED"];
const MISSING: [&str; 1] = ["LOCATION_RESOLUTION_FAILED"];

fn theirs() -> Json {
    json!({"id": "theirs", "org": "b", "status": "open", "code": "B"})
}

fn started(ir: &Ir) -> App {
    let orders = json!([theirs(), {"id": "mine", "org": "a", "status": "open"}]);
    ir.start().signed_in(ann()).holding("orders", orders)
}

#[test]
fn a_hidden_row_is_missing_to_every_kind_of_write() {
    let by_status = json!({"kind": "collection-item", "collection": whole("orders"), "selector": {"kind": "identity", "fieldId": "status", "value": lit("open")}});
    let every = json!({"kind": "for-each", "collection": get("orders"), "scopeId": "it", "operations": [remove(by_id(whole("orders"), get("it.id")))]});
    let ir = shop()
        .does("steal", [set(part(record("order", get("x")), "org"), lit("a"))])
        .does("nested", [invoke("steal")])
        .does("first", [set(part(at(whole("orders"), lit(0)), "org"), lit("a"))])
        .does("close", [set(part(by_status, "status"), lit("closed"))])
        .does("each", [every])
        .does("clear", [set(whole("orders"), lit(json!([])))])
        .does(
            "keep",
            [set(
                whole("orders"),
                each("filter", get("orders"), "it", op(get("it.id"), "neq", get("x"))),
            )],
        );
    for action in ["steal", "nested", "first"] {
        assert_eq!(started(&ir).codes(action, "theirs"), MISSING);
    }
    assert_eq!(
        started(&ir).run("steal", "theirs").err(),
        started(&ir).run("steal", "nobody's").err()
    );
    for (action, x, mine) in [
        ("drop_order", theirs(), json!("open")),
        ("close", Json::Null, json!("closed")),
        ("each", Json::Null, Json::Null),
        ("clear", Json::Null, Json::Null),
        ("keep", json!("theirs"), json!("open")),
        ("keep", json!("mine"), Json::Null),
    ] {
        let mut app = started(&ir);
        assert_eq!(app.codes(action, x), NONE, "{action}");
        let orders = app.json("orders");
        assert_eq!(
            (&orders[0], &orders[1]["status"], &orders[2]),
            (&theirs(), &mine, &Json::Null),
            "{action}"
        );
    }
}

#[test]
fn a_written_row_must_be_the_callers_afterwards() {
    let later = [
        insert(whole("orders"), object([("id", get("x"))])),
        set(part(record("order", get("x")), "org"), lit("a")),
    ];
    let ir = shop().does("in_steps", later).does("all", [set(whole("orders"), get("x"))]);
    let mut app =
        started(&ir.constraint(Some("order"), op(get("order.status"), "neq", lit("bad"))));
    let before = app.json("orders");
    // Neither the taken code nor the broken constraint of another tenant's row is told.
    assert_eq!(
        app.codes("add_order", json!({"id": "new", "org": "b", "code": "B", "status": "bad"})),
        DENIED
    );
    assert_eq!(app.codes("add_order", json!({"id": "new"})), DENIED);
    assert_eq!(app.codes("put_order", json!({"id": "mine", "org": "b"})), DENIED);
    assert_eq!(app.codes("all", json!([{"id": "new", "org": "b"}])), DENIED);
    assert_eq!(app.codes("all", json!([{"id": "theirs", "org": "a"}])), ["DUPLICATE_IDENTITY"]);
    assert_eq!(app.clone().signed_in(Json::Null).codes("add_order", json!({"id": "new"})), DENIED);
    assert_eq!(app.json("orders"), before);
    assert_eq!(app.codes("in_steps", "new"), NONE);
}

#[test]
fn a_write_of_every_row_tells_neither_the_contents_nor_the_number_of_hidden_ones() {
    let zeroed = object([("id", get("it.id")), ("org", get("it.org")), ("total", lit(0))]);
    let zero = set(part(record("order", get("it.id")), "total"), lit(0));
    let ir = shop()
        .does("all", [set(whole("orders"), get("x"))])
        .does("map", [set(whole("orders"), each("map", get("orders"), "it", zeroed))])
        .does("each", [json!({"kind": "for-each", "collection": get("orders"), "scopeId": "it", "operations": [zero]})]);
    let wrong_guess = json!({"id": "theirs", "org": "b", "status": "closed", "code": "B"});
    for (action, x) in
        [("all", json!([theirs()])), ("all", json!([wrong_guess])), ("map", Json::Null)]
    {
        let mut app = started(&ir);
        assert_eq!(app.codes(action, x), NONE);
        assert_eq!(app.json("orders")[0], theirs());
    }
    let mut app = started(&ir);
    as_system(&mut app, "add_order", json!({"id": "another", "org": "b"}));
    assert_eq!(app.codes("each", 0), MISSING);
}

#[test]
fn a_row_that_is_made_of_the_callers_record_has_no_claims() {
    let policy = op(eq("p.org", "axiom_principal.org"), "and", not(get("p.done")));
    let ir = shop().read_policy(policy).query("q", json!({}));
    let ir = ir.does("join", [insert(whole("orders"), get("axiom_principal"))]);
    let mut app = ir.start().signed_in(json!({"id": "ann", "org": "a"}));
    assert_eq!(app.codes("join", 0), NONE);
    assert_eq!(app.ids("q", json!({})), "ann");
}

#[test]
fn the_system_and_an_action_that_says_so_bypass_the_policy() {
    let write = |field, value| set(part(record("order", get("x")), field), lit(value));
    let ir = shop()
        .action("give", json!({"bypassReadPolicy": true, "operations": [write("org", "c")]}))
        .does("mark", [write("status", "seen")])
        .action("through", json!({"bypassReadPolicy": true, "operations": [invoke("mark")]}))
        .does("mark_and_give", [write("status", "seen"), invoke("give")])
        .does("give_and_mark", [invoke("give"), write("status", "seen")])
        .does("launder", [write("org", "b"), invoke("give")]);
    for (action, x, expected) in [
        ("give", "theirs", &NONE[..]),
        ("through", "theirs", &NONE),
        ("mark_and_give", "mine", &NONE),
        ("give_and_mark", "mine", &MISSING),
        ("launder", "mine", &DENIED),
    ] {
        assert_eq!(started(&ir).codes(action, x), expected, "{action}");
    }
    assert!(matches!(as_system(&mut started(&ir), "mark", json!("theirs")), Step::Applied(_)));
}

#[test]
fn a_record_location_keeps_the_identity() {
    let row = || record("order", lit("mine"));
    let ir = shop()
        .does("rename", [set(part(row(), "id"), get("x"))])
        .does("replace", [set(row(), get("x"))]);
    let mut app = started(&ir);
    assert_eq!(app.codes("rename", "other"), ["MUTATION_FAILED"]);
    assert_eq!(app.codes("replace", json!({"id": "other", "org": "a"})), ["MUTATION_FAILED"]);
    assert_eq!(app.codes("rename", "mine"), NONE);
    assert_eq!(app.codes("replace", json!({"id": "mine", "org": "a"})), NONE);
}

#[test]
fn a_hidden_table_is_unguarded_unnamed_and_checked_only_where_it_is_written() {
    const TABLE: &str = "axiom_provider_staging_order";
    let mut ir = shop()
        .does("mark", [set(part(record("order", lit("theirs")), "status"), get("x"))])
        .action("peek", json!({"result": get(TABLE)}))
        .does("wipe", [set(whole(TABLE), lit(json!([])))]);
    ir.0["states"] = json!([]);
    ir.0["entities"][0]["fields"][1]["required"] = true.into();
    let rows = json!([{"id": "lacks its org"}, {"id": "theirs", "org": "b", "owner": 7}]);
    let mut app = ir.start().signed_in(ann()).holding(TABLE, rows);
    assert_eq!(app.codes("mark", "seen"), NONE);
    assert_eq!(app.codes("mark", 7), ["TYPE_MISMATCH"]);
    assert_eq!(app.codes("peek", 0), ["UNRESOLVED_REFERENCE"]);
    assert_eq!(app.codes("wipe", 0), ["UNKNOWN_STATE"]);
}

#[test]
fn a_wrong_row_of_a_table_fails_only_the_actions_that_touch_it() {
    let ir = shop().constraint(Some("order"), op(get("order.code"), "neq", lit("B")));
    let mut app = started(&ir);
    assert_eq!(app.codes("add_order", json!({"id": "new", "org": "a"})), NONE);
    app = app.signed_in(json!({"id": "bob", "org": "b"}));
    assert_eq!(app.codes("put_order", theirs()), ["CONSTRAINT_VIOLATION"]);
}

#[test]
fn a_constraint_that_reads_another_table_holds_when_that_one_is_written() {
    let has_order = each("some", get("orders"), "it", eq("it.id", "note.order"));
    let mut app = started(&shop().constraint(Some("note"), has_order));
    assert_eq!(app.codes("add_note", json!({"id": "n", "org": "a", "order": "mine"})), NONE);
    for _ in 0..2 {
        assert_eq!(app.codes("drop_order", json!({"id": "mine"})), ["CONSTRAINT_VIOLATION"]);
    }
}

#[test]
fn a_unique_field_may_repeat_only_null() {
    let code = |id, value| set(part(record("order", lit(id)), "code"), lit(value));
    let mut app = started(&shop().does("swap", [code("mine", "2"), code("new", "1")]));
    assert_eq!(app.codes("add_order", json!({"id": "none", "org": "a", "code": null})), NONE);
    assert_eq!(app.codes("put_order", json!({"id": "mine", "org": "a", "code": "1"})), NONE);
    let why = app.run("add_order", json!({"id": "new", "org": "a", "code": "1"})).unwrap_err();
    assert_eq!((&*why[0].code, why[0].field_id.unwrap().as_str()), ("DUPLICATE_VALUE", "code"));
    assert_eq!(app.codes("add_order", json!({"id": "new", "org": "a", "code": "2"})), NONE);
    assert_eq!(app.codes("swap", 0), NONE);
}

#[test]
fn a_result_sees_the_writes_and_takes_them_back_if_it_fails() {
    let add = |result| json!({"operations": [insert(whole("orders"), get("x"))], "result": result});
    let ir = shop()
        .action("add", add(call("count", [get("orders")])))
        .action("fails", add(call("count", [get("x")])))
        .action("huge", add(call("split", [get("x.status"), lit("")])));
    let (mut app, order) =
        (started(&ir), json!({"id": "new", "org": "a", "status": "x".repeat(300_000)}));
    assert_eq!(app.codes("fails", order.clone()), ["EXPRESSION_EVALUATION_FAILED"]);
    assert_eq!(app.codes("huge", order.clone()), ["LIMIT_EXCEEDED"]);
    assert_eq!(app.run("add", order).unwrap().value, Some(3.0.into()));
}
