//! Counts the engine's steps, which stand for its time.

use super::support::*;
use crate::{Detail, Step};

fn has_id(member: &str, id: Json) -> Json {
    op(get(&format!("{member}.id")), "eq", id)
}

fn is_unique(of: &str) -> Json {
    op(
        call("count", [each("filter", get("rows"), "r", has_id("r", get(&format!("{of}.id"))))]),
        "eq",
        lit(1),
    )
}

fn busy_app(rows: usize) -> App {
    let is_high = op(get("r.n"), "gt", get("limit"));
    let is_known = each(
        "find",
        get("rows"),
        "r",
        op(op(get("r.n"), "gte", lit(0)), "and", has_id("r", get("x"))),
    );
    let is_new = each("every", get("rows"), "r", not(has_id("r", get("x"))));
    let guarded = |guard, operation| json!({"preconditions": [guard], "operations": [operation]});
    Ir::new()
        .derived("high", call("count", [each("filter", get("rows"), "r", is_high)]))
        .derived("total", call("sum", [each("map", get("rows"), "r", get("r.n"))]))
        .derived("counted", each("filter", get("rows"), "r", op(get("r.n"), "gte", lit(0))))
        .constraint(
            None,
            op(
                call("count", [each("group", get("rows"), "r", get("r.id"))]),
                "eq",
                call("count", [get("counted")]),
            ),
        )
        .constraint(Some("row"), is_unique("row"))
        .constraint(None, each("every", get("rows"), "each", is_unique("each")))
        .constraint(None, op(get("total"), "gte", get("high")))
        .transition("row", op(not(get("new")), "or", op(get("new.n"), "gte", get("old.n"))))
        .action(
            "add",
            guarded(is_new, insert(whole("rows"), object([("id", get("x")), ("n", lit(1))]))),
        )
        .action("edit", guarded(is_known, set(part(by_id(whole("rows"), get("x")), "n"), lit(5))))
        .does("drop", [remove(by_id(whole("rows"), get("x")))])
        .start()
        .holding("rows", (0..rows).map(|id| json!({"id": id.to_string(), "n": 1})).collect())
}

fn steps(app: &mut App, action: &str, id: &str) -> u64 {
    app.steps(|app| {
        let outcome = app.step(action, id, Detail::Nothing);
        assert!(matches!(outcome, Step::Applied(_)), "{outcome:?}");
    })
}

#[test]
fn an_action_takes_the_same_steps_whatever_the_number_of_rows() {
    let [few, many] = [10, 3000].map(|rows| {
        let mut app = busy_app(rows);
        steps(&mut app, "edit", "1");
        [("add", "new"), ("edit", "7"), ("drop", "8")]
            .map(|(action, id)| steps(&mut app, action, id))
    });
    assert_eq!(few, many);
}

#[test]
fn rows_that_come_and_go_leave_no_watch_behind() {
    let mut app = busy_app(10);
    let watches: Vec<_> = (0..20)
        .map(|round| {
            steps(&mut app, "add", &(round + 10).to_string());
            steps(&mut app, "drop", &round.to_string());
            app.state.store.watches.len()
        })
        .collect();
    assert_eq!(watches[0], watches[19]);
}

#[test]
fn a_clone_needs_no_more_steps_than_its_original() {
    let mut app = busy_app(3000);
    steps(&mut app, "edit", "1");
    let mut clone = app.clone();
    for (action, id) in [("add", "new"), ("edit", "7"), ("drop", "8")] {
        assert_eq!(steps(&mut clone, action, id), steps(&mut app, action, id));
    }
}
