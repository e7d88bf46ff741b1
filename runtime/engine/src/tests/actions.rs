use super::support::*;
use crate::RowId;

fn nan() -> Json {
    op(lit("x"), "multiply", lit(1))
}

fn three_rows(ir: Ir) -> App {
    ir.start()
        .holding("rows", json!([{"id": "a", "n": 1}, {"id": "b", "n": 2}, {"id": "c", "n": 3}]))
}

#[test]
fn a_failing_derivation_fails_its_reader_whether_or_not_it_is_cached() {
    let mut app = Ir::new()
        .derived("broken", call("count", [get("limit")]))
        .action("guarded", json!({"preconditions": [not(get("broken"))]}))
        .does("copy", [set(whole("limit"), get("broken"))])
        .start();
    for _ in 0..2 {
        assert_eq!(app.codes("guarded", 0), ["EXPRESSION_EVALUATION_FAILED"]);
        assert_eq!(app.codes("copy", 0), ["MUTATION_FAILED"]);
    }
    assert_eq!(app.json("broken"), Json::Null);
}

#[test]
fn an_index_that_is_not_a_whole_number_fails() {
    for index in [lit(0.5), lit(-0.5), nan()] {
        let item = at(whole("rows"), index);
        let ir = Ir::new()
            .does("set", [set(part(item.clone(), "n"), lit(9))])
            .does("remove", [remove(item)]);
        let mut app = three_rows(ir);
        assert_eq!(app.codes("set", 0), ["LOCATION_RESOLUTION_FAILED"]);
        assert_eq!(app.codes("remove", 0), ["LOCATION_RESOLUTION_FAILED"]);
    }
}

#[test]
fn removing_what_is_not_there_writes_nothing() {
    let ir = Ir::new().does(
        "remove",
        [remove(at(whole("rows"), get("x"))), remove(by_id(whole("rows"), get("x")))],
    );
    let mut app = three_rows(ir);
    for index in [-1, 3] {
        assert_eq!(app.run("remove", index).unwrap().writes, []);
    }
}

#[test]
fn a_number_that_is_not_finite_never_equals_null() {
    assert_eq!(value_of(op(object([("n", nan())]), "eq", object([("n", lit(Json::Null))]))), false);
    let key = json!({"kind": "conditional", "condition": get("i"), "whenTrue": nan(), "whenFalse": lit(Json::Null)});
    assert_eq!(value_of(call("count", [each("group", lit([1, 0, 1]), "i", key)])), 2);
}

#[test]
fn messages_quote_no_value_of_the_state() {
    let ir = Ir::new()
        .action(
            "sum",
            json!({"preconditions": [call("sum", [each("map", get("rows"), "r", get("r.id"))])]}),
        )
        .action("count", json!({"preconditions": [call("count", [get("one.id")])]}))
        .does("miss", [set(part(by_id(whole("spare"), get("one.id")), "n"), lit(1))]);
    let mut app = ir
        .start()
        .holding("rows", json!([{"id": "secret"}]))
        .holding("one", json!({"id": "secret"}));
    for action in ["sum", "count", "miss"] {
        let message = app.run(action, 0).err().unwrap().remove(0).message;
        assert!(!message.contains("secret"), "{message}");
    }
}

#[test]
fn a_commit_carries_the_changed_rows_alone() {
    let ir = Ir::new().does("edit", [set(part(by_id(whole("rows"), get("x")), "n"), lit(9))]).does(
        "drop",
        [set(whole("rows"), each("filter", get("rows"), "r", op(get("r.id"), "neq", get("x"))))],
    );
    let mut app = three_rows(ir);
    let mut rows = |action, id| app.run(action, id).unwrap().writes.remove(0).rows;
    assert_eq!(rows("edit", "b"), [(RowId(1), Some((&json!({"id": "b", "n": 9})).into()))]);
    assert_eq!(rows("edit", "b"), []);
    assert_eq!(rows("drop", "a"), [(RowId(0), None)]);
}

#[test]
fn a_row_that_is_removed_and_put_back_is_no_change() {
    let mut ir = Ir::new()
        .does("again", [remove(at(whole("rows"), lit(0))), insert(whole("rows"), get("x"))]);
    // Only rows without an identity can be equal.
    ir.0["entities"][1]["identityFieldId"].take();
    let mut app = ir.start().holding("rows", json!([{"id": "a"}, {"id": "a"}]));
    assert_eq!(app.run("again", json!({"id": "a"})).unwrap().changes, []);
    assert_eq!(app.run("again", json!({"id": "b"})).unwrap().changes.len(), 1);
}

#[test]
fn what_was_invalid_before_fails_every_action_until_one_mends_it() {
    let ir = Ir::new()
        .constraint(Some("row"), op(get("row.n"), "lt", lit(3)))
        .does("other", [set(whole("limit"), lit(1))])
        .does("mend", [remove(by_id(whole("rows"), lit("c")))]);
    let mut app = three_rows(ir);
    assert_eq!(app.codes("other", 0), ["CONSTRAINT_VIOLATION"]);
    assert_eq!(app.codes("other", 0), ["CONSTRAINT_VIOLATION"]);
    assert_eq!(app.codes("mend", 0), NONE);
    assert_eq!(app.codes("other", 0), NONE);
}

#[test]
fn a_sum_of_fractions_is_added_from_left_to_right() {
    let total = call("sum", [each("map", get("rows"), "r", get("r.n"))]);
    let ir = Ir::new().derived("total", total).does("add", [insert(whole("rows"), get("x"))]);
    for (numbers, expected) in [
        ([0.1, 0.2, 0.3], 0.1 + 0.2 + 0.3),
        ([2_f64.powi(53) - 1.0, 2.0, -2.0], 2_f64.powi(53) - 2.0),
    ] {
        let mut app = ir.start();
        for n in &numbers {
            app.run("add", json!({"id": n.to_string(), "n": n})).unwrap();
        }
        assert_eq!(app.json("total").as_f64(), Some(expected));
    }
}

#[test]
fn a_long_sort_is_stable_in_both_directions() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut rows: Vec<_> = (0..300).map(|id| json!({"id": id, "n": random.u8(0..20)})).collect();
    let mut sort = each("sort", lit(rows.clone()), "r", get("r.n"));
    rows.sort_by_key(|row| row["n"].as_u64());
    assert_eq!(value_of(sort.clone()), json!(rows));
    sort["direction"] = "desc".into();
    rows.sort_by_key(|row| std::cmp::Reverse(row["n"].as_u64()));
    assert_eq!(value_of(sort), json!(rows));
}

#[test]
fn a_search_fails_on_a_row_that_it_would_not_have_found() {
    let predicate =
        op(call("count", [get("r.parts")]), "and", op(get("r.id"), "eq", lit("nobody")));
    let ir = Ir::new()
        .action("it", json!({"preconditions": [each("find", get("rows"), "r", predicate)]}));
    assert_eq!(three_rows(ir).codes("it", 0), ["EXPRESSION_EVALUATION_FAILED"]);
}
