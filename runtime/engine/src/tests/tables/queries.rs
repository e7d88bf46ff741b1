//! What the clauses of a query mean.

use super::*;
use crate::{Question, Step, step};

/// What an expression gives in a projection, for an order whose `total` is 0 and whose `status` is
/// null.
fn in_query(value: Json) -> Json {
    let projection = json!({"entityId": "order", "fields": [{"id": "it", "value": value}]});
    let app = shop().query("q", json!({"projection": projection})).start().signed_in(ann());
    let answer =
        app.holding("orders", json!([{"id": "o", "org": "a", "total": 0}])).ask("q", json!({}));
    if answer.is_string() { answer } else { answer[0]["it"].clone() }
}

#[test]
fn a_clause_differs_from_an_action_in_null_truth_and_case() {
    let negate = |operand| json!({"kind": "unary", "operator": "negate", "operand": operand});
    let nan = op(lit("x"), "multiply", lit(1));
    for (expression, expected) in [
        (eq("r.status", "x"), json!(false)),
        (op(get("r.total"), "neq", get("x")), json!(false)),
        (op(get("r.status"), "lte", lit("z")), json!(false)),
        (not(eq("r.status", "x")), json!(true)),
        (op(op(get("r.total"), "and", lit("")), "and", lit(json!([]))), json!(true)),
        (op(op(lit(true), "lt", lit(0)), "and", op(lit(99), "lt", lit("1"))), json!(true)),
        (op(nan, "gt", lit(1e300)), json!(true)),
        (op(lit("\u{ffff}"), "lt", lit("😀")), json!(true)),
        (negate(lit("1")), Json::Null),
        (op(lit(1), "divide", get("r.total")), Json::Null),
        (call("contains", [lit("Rush"), lit("rush")]), json!(false)),
        (call("contains", [lit("Rush"), get("x")]), json!(true)),
        (call("contains", [lit(15), lit("1")]), json!(false)),
        (call("is-empty", [lit(" ")]), json!(false)),
        (call("length", [lit(123)]), json!(0)),
        (call("lowercase", [lit(true)]), json!(true)),
        (call("quotient", [lit(1), lit(0)]), Json::Null),
        (get("nothing"), Json::Null),
        (call("now", []), json!("QUERY_CAPABILITY_UNSUPPORTED")),
        (each("some", lit(json!([])), "it", lit(true)), json!("QUERY_CAPABILITY_UNSUPPORTED")),
        (call("count", [get("notes")]), json!("QUERY_STATE_REF_NOT_ALLOWED")),
    ] {
        assert_eq!(in_query(expression.clone()), expected, "{expression}");
    }
}

fn orders() -> Json {
    json!([
        {"id": "c", "org": "a", "total": 1, "status": "open", "parent": "x"},
        {"id": "b", "org": "a", "parent": "c"},
        {"id": "x", "org": "b", "total": 9, "status": "secret"},
        {"id": "a", "org": "a", "total": 1},
        {"id": "d", "org": "a", "total": 4, "status": "open"},
    ])
}

#[test]
fn nulls_are_placed_absolutely_and_ties_go_by_identity() {
    for (direction, nulls, expected) in [
        ("asc", Json::Null, "a c d b"),
        ("desc", Json::Null, "b d a c"),
        ("asc", json!("first"), "b a c d"),
        ("desc", json!("last"), "d a c b"),
    ] {
        let sort = json!([{"key": get("r.total"), "direction": direction, "nulls": nulls}]);
        let app = shop().query("q", json!({"sort": sort})).start();
        assert_eq!(app.signed_in(ann()).holding("orders", orders()).ids("q", json!({})), expected);
    }
}

#[test]
fn groups_come_in_the_order_of_their_first_rows_and_skip_null_keys() {
    let functions = ["sum", "average", "min"];
    let mut aggregate =
        functions.map(|it| json!({"function": it, "key": get("r.total"), "as": it})).to_vec();
    aggregate.push(json!({"function": "count", "as": "n"}));
    let ir = shop()
        .query("all", json!({"aggregate": aggregate}))
        .query("each", json!({"aggregate": aggregate, "groupBy": [get("r.status")]}));
    let mut app = ir.start().signed_in(ann());
    assert_eq!(
        app.ask("all", json!({})),
        json!([{"values": {"sum": 0, "average": null, "min": null, "n": 0}}])
    );
    assert_eq!(app.ask("each", json!({})), json!([]));
    assert_eq!(
        app.holding("orders", orders()).ask("each", json!({})),
        json!([
            {"key": ["open"], "values": {"sum": 5, "average": 2.5, "min": 1, "n": 2}},
            {"key": [null], "values": {"sum": 1, "average": 1, "min": 1, "n": 2}},
        ])
    );
}

#[test]
fn a_join_gives_no_hidden_row_matches_no_null_and_is_cut_at_25() {
    let uses = json!([{"relationshipId": "parent", "bindAs": "up"}, {"relationshipId": "notes_of", "bindAs": "down"}]);
    let fields = json!([{"id": "up", "value": get("up.status")}, {"id": "n", "value": call("length", [get("down")])}]);
    let ir = shop().query(
        "q",
        json!({"relationships": uses, "projection": {"entityId": "order", "fields": fields}}),
    );
    let note = |n: usize| json!({"id": format!("n{n}"), "org": if n < 30 { "b" } else { "a" }, "order": if n.is_multiple_of(20) { "a" } else { "d" }});
    let mut app = ir
        .start()
        .signed_in(ann())
        .holding("orders", orders())
        .holding("notes", (0..70).map(note).collect());
    assert_eq!(
        app.ask("q", json!({})),
        json!([{"up": null, "n": 2}, {"up": "open", "n": 0}, {"up": null, "n": 0}, {"up": null, "n": 25}])
    );
}

#[test]
fn a_page_size_is_within_the_lesser_of_two_limits() {
    let paged = |max| json!({"pagination": {"strategy": "cursor", "maxPageSize": max}});
    let app = shop().query("small", paged(10)).query("large", paged(500)).start();
    let size =
        |query, asked| app.bound(query, &json!({})).unwrap().page_size(asked).map_err(|it| it.code);
    assert_eq!([size("small", None), size("large", None)], [Ok(10), Ok(50)]);
    assert_eq!([size("large", Some(0)), size("large", Some(100))], [Ok(1), Ok(100)]);
    for refused in
        [size("small", Some(11)), size("large", Some(101)), size("large", Some(u64::MAX))]
    {
        assert_eq!(refused.unwrap_err(), "QUERY_PAGE_SIZE_EXCEEDED");
    }
}

#[test]
fn a_cursor_is_bound_to_the_caller_and_the_arguments_but_not_to_their_spelling() {
    let ir = shop().query("q", json!({}));
    let binding = |ir: &Ir, principal, arguments| {
        ir.start().signed_in(principal).bound("q", &arguments).unwrap().binding()
    };
    let usual = binding(&ir, ann(), json!({"x": 1}));
    assert_eq!(
        binding(&ir, json!({"role": "staff", "org": "a", "id": "ann"}), json!({"y": null, "x": 1})),
        usual
    );
    assert_ne!(binding(&ir, json!({"id": "ann", "org": "a"}), json!({"x": 1})), usual);
    assert_ne!(binding(&ir, ann(), json!({"y": 1})), usual);
    assert_ne!(binding(&ir.read_policy(lit(true)), ann(), json!({"x": 1})), usual);
    let sorted = shop().query("q", json!({"sort": [{"key": get("r.total")}]}));
    assert_ne!(binding(&sorted, ann(), json!({"x": 1})), usual);
}

#[test]
fn a_position_keeps_a_key_that_json_cannot_spell() {
    let sort = json!([{"key": op(get("r.status"), "multiply", lit(1))}]);
    let app = shop().query("q", json!({"sort": sort})).start();
    let mut app = app.signed_in(ann()).holding("orders", orders());
    let first = app.page("q", &json!({}), Page { size: 3, ..Page::default() }).unwrap();
    let QueryAnswer::Rows { next: Some(next), .. } = first else { panic!("{first:?}") };
    let after = crate::Position::from_bytes(&next.to_bytes());
    let rest = app.page("q", &json!({}), Page { size: 3, after, offset: 0 }).unwrap();
    assert_eq!(json_of(&rest), json!([orders()[4]]));
}

fn read(query: &str) -> Json {
    json!({"kind": "query", "queryId": query, "arguments": {"x": get("x")}, "bindAs": "found"})
}

#[test]
fn a_query_operation_sees_the_callers_rows_as_they_were_before_the_action() {
    let operations = json!([remove(record("order", lit("c"))), read("q")]);
    let ids = each("map", get("found"), "it", get("it.id"));
    let ir = shop()
        .query("q", json!({"filter": eq("r.total", "x")}))
        .query("n", json!({"aggregate": [{"function": "count", "as": "n"}]}))
        .action("take", json!({"operations": operations, "result": ids}))
        .action("count", json!({"operations": [read("n")], "result": get("found")}))
        .does("lost", [read("gone")]);
    let mut app = ir.start().signed_in(ann()).holding("orders", orders());
    let mut value =
        |action, x: i32| serde_json::to_value(app.run(action, x).unwrap().value).unwrap();
    assert_eq!(value("take", 1), json!(["a", "c"]));
    assert_eq!(value("take", 9), json!([]));
    assert_eq!(value("count", 0), json!([{"values": {"n": 3}}]));

    let Step::Aborted(why) = app.step("lost", 0, crate::Detail::Nothing) else { panic!() };
    assert_eq!(why.code, "QUERY_OPERATION_FAILED");
    assert_eq!(Json::from(why.details), json!({"queryId": "gone", "code": "QUERY_NOT_FOUND"}));
}

#[test]
fn an_action_that_waited_commits_on_the_rows_as_they_are_then() {
    let ask = json!({"kind": "integration-query", "operationId": "price", "arguments": {"n": call("count", [get("found")])}, "bindAs": "price"});
    let result = call("list", [call("count", [get("found")]), get("price")]);
    let ir = shop()
        .query("q", json!({}))
        .action("quote", json!({"operations": [read("q"), ask], "result": result}));
    let mut app = ir.start().signed_in(ann()).holding("orders", orders());

    let mut outcome = app.step("quote", 0, crate::Detail::Nothing);
    let mut asked = Vec::new();
    while let Step::Asks(mut waiting, Question::Integration { arguments, .. }) = outcome {
        asked.push(arguments.get("n").unwrap().number());
        waiting.answer(Ok((10.0 * asked[asked.len() - 1]).into()));
        let org = if asked.len() == 1 { "a" } else { "b" };
        super::random::as_system(
            &mut app,
            "add_order",
            json!({"id": format!("new {org}"), "org": org}),
        );
        outcome = step(&mut app.state, crate::Call::resume(waiting, &mut app.counter));
    }
    let Step::Applied(applied) = outcome else { panic!("{outcome:?}") };
    assert_eq!(asked, [4.0, 5.0]);
    assert_eq!(serde_json::to_value(applied.value).unwrap(), json!([5, 50]));
}
