//! Derived states: joins, and failures.

use axiom_schema::Id;

use super::support::*;

fn with_rows(ir: Ir, rows: usize) -> App {
    let table = |rows: usize| {
        (0..rows).map(|id| json!({"id": format!("K{id}"), "n": id % 7})).collect::<Json>()
    };
    ir.does("other", [set(whole("one"), object([("id", get("x"))]))])
        .does("clear", [set(whole("spare"), lit(json!([])))])
        .start()
        .holding("rows", table(rows))
        .holding("spare", table(rows / 2))
}

#[test]
fn a_join_takes_steps_in_proportion_to_its_rows() {
    let lower = |path| call("lowercase", [get(path)]);
    let active = || each("filter", get("spare"), "s", op(get("s.n"), "gte", lit(0)));
    let has_id = || op(get("s.id"), "eq", get("r.id"));
    for matches in [
        each("some", get("active"), "s", has_id()),
        each("some", active(), "s", has_id()),
        each("some", get("spare"), "s", op(lower("s.id"), "eq", lower("r.id"))),
        call("contains", [get("spare"), get("r")]),
        call("contains", [each("map", get("active"), "s", get("s.id")), get("r.id")]),
    ] {
        let [few, many] = [200, 2000].map(|rows| {
            let join = call("count", [each("filter", get("rows"), "r", matches.clone())]);
            let mut app =
                with_rows(Ir::new().derived("active", active()).derived("join", join), rows);
            let steps = app.steps(|app| assert_eq!(app.json("join"), rows / 2));
            assert_eq!(app.codes("clear", 0), NONE);
            assert_eq!(app.json("join"), 0);
            steps
        });
        assert!(many < 11 * few, "{few} steps, then {many}, for {matches}");
    }
}

#[test]
fn contains_on_a_state_takes_the_same_steps_whatever_its_length() {
    let [few, many] = [10, 3000].map(|length| {
        let is_new = not(call("contains", [get("tags"), get("x")]));
        let tag =
            json!({"preconditions": [is_new], "operations": [insert(whole("tags"), get("x"))]});
        let ir = Ir::new().state("tags", list_of(primitive("string"))).action("tag", tag);
        let mut app = ir.start().holding("tags", (0..length).map(|tag| tag.to_string()).collect());
        app.steps(|app| {
            assert_eq!([app.codes("tag", "new").len(), app.codes("tag", "new").len()], [0, 1])
        })
    });
    assert_eq!(few, many);
}

#[test]
fn a_failure_is_named_and_costs_other_actions_nothing() {
    let text = lit("x".repeat(80_000));
    let too_much = each("map", get("spare"), "s", op(text.clone(), "eq", text));
    let failing = each("map", get("spare"), "s", call("count", [get("s.n")]));
    for derivation in [too_much, failing] {
        let mut app = with_rows(
            Ir::new().derived("it", derivation).derived("its_size", call("count", [get("it")])),
            6000,
        );
        let failed = ["it", "its_size"].map(Id::new);
        let shown = app.state.snapshot(["limit", "it"].map(Id::new).into_iter(), &mut app.counter);
        assert_eq!(
            (shown.values, shown.failed),
            (vec![(Id::new("limit"), 0.0.into())], vec![Id::new("it")])
        );

        let applied = app.run("other", "a").unwrap();
        assert_eq!((applied.changes.len(), &applied.failed[..]), (1, &failed[..]));
        let steps = app.steps(|app| assert_eq!(app.run("other", "b").unwrap().failed, failed));
        assert!(steps < 100, "{steps} steps");

        let applied = app.run("clear", 0).unwrap();
        assert_eq!(applied.changes, [(failed[0], Vec::new().into()), (failed[1], 0.0.into())]);
        assert_eq!(applied.failed, []);
    }
}

#[test]
fn a_state_that_is_too_big_for_an_answer_is_named() {
    let doubled = (0..22).fold(get("limit"), |value, _| use_of("double", value));
    let ir = Ir::new()
        .named("double", object([("a", get("x")), ("b", get("x"))]))
        .derived("it", doubled);
    let mut app = ir.does("raise", [set(whole("limit"), lit(1))]).start();
    let applied = app.run("raise", 0).unwrap();
    assert_eq!((applied.changes.len(), applied.failed), (1, vec![Id::new("it")]));
    let shown = app.state.snapshot(["it", "limit"].map(Id::new).into_iter(), &mut app.counter);
    assert_eq!((shown.values.len(), shown.failed), (1, vec![Id::new("it")]));
}
