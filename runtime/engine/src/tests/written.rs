//! What an action may leave in a stored state.

use super::support::*;

const DUPLICATE: [&str; 1] = ["DUPLICATE_IDENTITY"];
const MISMATCH: [&str; 1] = ["TYPE_MISMATCH"];

#[test]
fn a_value_that_is_not_of_its_type_does_not_commit() {
    let row = json!({"kind": "entity", "entityId": "row"});
    for (declared, value, code) in [
        (list_of(primitive("string")), lit(json!(["a", null])), "TYPE_MISMATCH"),
        (list_of(list_of(primitive("number"))), lit(json!([[1], ["2"]])), "TYPE_MISMATCH"),
        (list_of(primitive("string")), lit("a"), "TYPE_MISMATCH"),
        (primitive("string"), lit(json!([])), "TYPE_MISMATCH"),
        (primitive("number"), op(lit(1), "divide", lit(0)), "TYPE_MISMATCH"),
        (primitive("number"), op(lit(1e308), "multiply", lit(10)), "TYPE_MISMATCH"),
        (primitive("number"), op(lit("x"), "add", lit(1)), "TYPE_MISMATCH"),
        (primitive("date"), lit("2026-02-30"), "TYPE_MISMATCH"),
        (primitive("datetime"), lit("2026-02-03T10:00:00"), "TYPE_MISMATCH"),
        (json!({"kind": "enum", "values": ["open"]}), lit("shut"), "ENUM_VALUE_INVALID"),
        (row.clone(), lit(json!({"id": 7})), "TYPE_MISMATCH"),
        (row.clone(), lit(json!({"id": "a", "more": 1})), "TYPE_MISMATCH"),
        (row, lit(json!({"id": "a", "parts": [{"id": "p"}, {"id": "p"}]})), "DUPLICATE_IDENTITY"),
    ] {
        let mut app = Ir::new()
            .state("it", declared.clone())
            .does("write", [set(whole("it"), value.clone())])
            .start();
        let before = app.json("it");
        assert_eq!(app.codes("write", 0), [code], "{value} in {declared}");
        assert_eq!(app.json("it"), before);
    }
}

#[test]
fn a_state_may_return_to_how_it_started() {
    let clear = [set(whole("one"), lit(Json::Null)), set(whole("day"), lit(""))];
    let mut app = Ir::new().state("day", primitive("date")).does("clear", clear).start();
    app = app.holding("one", json!({"id": "a", "n": null})).holding("day", json!("2026-01-01"));
    assert_eq!(app.codes("clear", 0), NONE);
}

fn with_twins() -> App {
    let rename = |position| set(part(at(whole("rows"), lit(position)), "id"), get("x"));
    Ir::new()
        .constraint(Some("row"), op(get("row.n"), "neq", lit(13)))
        .does("add", [insert(whole("rows"), get("x"))])
        .does("count", [set(part(by_id(whole("rows"), get("x")), "n"), lit(1))])
        .does("rename", [rename(2)])
        .does("swap", [invoke("add"), remove(at(whole("rows"), lit(0)))])
        .start()
        .holding("rows", json!([{"id": "a"}, {"id": "twin"}, {"id": "twin"}]))
}

#[test]
fn an_identity_is_taken_once() {
    let mut app = with_twins();
    assert_eq!(app.codes("add", json!({"id": "a"})), DUPLICATE);
    assert_eq!(app.codes("rename", "a"), DUPLICATE);
    // Only the end of the outermost action counts, and any other error comes first.
    assert_eq!(app.codes("swap", json!({"id": "a"})), NONE);
    assert_eq!(app.codes("add", json!({"id": "a", "n": 13})), ["CONSTRAINT_VIOLATION"]);
}

#[test]
fn an_odd_row_refuses_only_the_action_that_writes_it_and_leaves_it_wrong() {
    let mut app = with_twins();
    assert_eq!(app.codes("add", json!({"id": "b"})), NONE);
    assert_eq!(app.codes("count", "twin"), DUPLICATE);
    assert_eq!(app.codes("rename", "c"), NONE);
    assert_eq!(app.codes("count", "twin"), NONE);

    app = app.holding("rows", json!([{"id": "a", "parts": [null]}, {"id": "b"}]));
    assert_eq!(app.codes("count", "b"), NONE);
    assert_eq!(app.codes("count", "a"), MISMATCH);
}

fn with_times() -> Ir {
    let mut ir = Ir::new().state("at", primitive("datetime"));
    ir.0["entities"][1]["fields"]
        .as_array_mut()
        .unwrap()
        .push(json!({"id": "due", "valueType": primitive("datetime")}));
    ir
}

#[test]
fn a_time_from_the_graph_is_put_into_utc() {
    let (tokyo, utc) = ("2026-01-01T08:00:00+09:00", "2025-12-31T23:00:00.000Z");
    let mut ir = with_times()
        .does(
            "add",
            [insert(
                whole("rows"),
                object([("id", lit("a")), ("due", call("concat", [lit(tokyo)]))]),
            )],
        )
        .does("fill", [set(whole("spare"), lit(json!([{"id": "b", "due": tokyo}])))])
        .derived("is_same", op(get("at"), "eq", lit("2025-12-31 18:00:00-05:00")));
    ir.0["states"][4]["initialValue"] = tokyo.into();
    let mut app = ir.start();
    assert_eq!([app.codes("add", 0), app.codes("fill", 0)], [NONE, NONE]);
    assert_eq!(
        [&app.json("at"), &app.json("rows")[0]["due"], &app.json("spare")[0]["due"]],
        [utc; 3]
    );
    assert_eq!(app.json("is_same"), true);
}

#[test]
fn a_stored_time_in_another_spelling_is_not_changed_by_being_copied() {
    let counted = object([("id", get("r.id")), ("due", get("r.due")), ("n", lit(1))]);
    let mut app = with_times()
        .transition("row", op(get("old.due"), "eq", get("new.due")))
        .does("count", [set(whole("rows"), each("map", get("rows"), "r", counted))])
        .start()
        .holding("rows", json!([{"id": "a", "due": "2026-01-01T00:00:00Z"}]));
    assert_eq!(app.codes("count", 0), NONE);
}

#[test]
fn stored_times_in_any_spelling_compare_as_moments() {
    let ids = |rows: Json| each("map", rows, "r", get("r.id"));
    let due_at = |operator, time| {
        ids(each("filter", get("rows"), "r", op(get("r.due"), operator, lit(time))))
    };
    let rows = json!([
        {"id": "finer", "due": "2025-12-31T23:00:00.0001Z"}, {"id": "later", "due": "2025-12-31 23:30:00Z"},
        {"id": "tokyo", "due": "2026-01-01T08:00:00+09:00"}, {"id": "utc", "due": "2025-12-31T23:00:00.000Z"}
    ]);
    let mut app = with_times()
        .derived("same", due_at("eq", "2025-12-31T18:00:00-05:00"))
        .derived("after", due_at("gt", "2025-12-31T23:00:00Z"))
        .derived("sorted", ids(each("sort", get("rows"), "r", get("r.due"))))
        .derived("moments", call("count", [each("group", get("rows"), "r", get("r.due"))]))
        .start()
        .holding("rows", rows);
    assert_eq!(
        [app.json("same"), app.json("after")],
        [json!(["tokyo", "utc"]), json!(["finer", "later"])]
    );
    assert_eq!(
        [app.json("sorted"), app.json("moments")],
        [json!(["tokyo", "utc", "finer", "later"]), json!(3)]
    );
}

/// Each row costs 10,000 steps to check, so 3,000 of them cost more than one invocation may.
fn costly(row: &str) -> Json {
    let text = lit("x".repeat(80_000));
    op(op(text.clone(), "eq", text), "and", op(get(&format!("{row}.n")), "lte", get("limit")))
}

#[test]
fn rows_that_were_loaded_are_not_checked_on_the_budget_of_an_action() {
    let rows: Json = (0..3000).map(|id| json!({"id": id.to_string(), "n": 0})).collect();
    for ir in [
        Ir::new().constraint(Some("row"), costly("row")),
        Ir::new().constraint(None, each("every", get("rows"), "r", costly("r"))),
        Ir::new()
            .derived("is_fine", each("every", get("rows"), "r", costly("r")))
            .constraint(None, get("is_fine")),
    ] {
        let ir = ir
            .does("add", [insert(whole("rows"), get("x"))])
            .does("raise", [set(whole("limit"), lit(1))]);
        let mut app = ir.start().holding("rows", rows.clone());
        assert_eq!(app.codes("add", json!({"id": "a", "n": 0})), NONE);
        // This one does have to check every row, and its rollback leaves them all to be checked
        // again.
        assert_eq!(app.codes("raise", 0), ["LIMIT_EXCEEDED"]);
        assert_eq!(app.codes("add", json!({"id": "b", "n": 0})), NONE);
        assert_eq!(app.codes("add", json!({"id": "c", "n": 1})), ["CONSTRAINT_VIOLATION"]);
    }
}
