//! The work of a query follows its answer, or its tenant's rows, and is bounded.

use axiom_schema::shape::decode_value;

use super::*;
use crate::{Scan, plan_indexes};

/// 200 orders of the tenant `a`, and this many of others.
pub(super) fn among(others: usize) -> Json {
    let order = |n: usize| {
        let org = if n < 200 { "a".into() } else { format!("org {}", n % 7) };
        let status = if n.is_multiple_of(10) { "open" } else { "done" };
        json!({"id": format!("o{n}"), "org": org, "owner": format!("user {}", n % 40), "status": status, "total": n % 200})
    };
    (0..200 + others).map(order).collect()
}

fn steps(app: &mut App, arguments: Json, page: Page) -> (u64, Option<crate::Position>) {
    let mut reading = app.bound("q", &arguments).unwrap().read(app.state.tables(), page).unwrap();
    loop {
        match reading.advance().map(Result::unwrap) {
            Some(QueryAnswer::Rows { next, .. }) => return (reading.steps_spent(), next),
            Some(_) => return (reading.steps_spent(), None),
            None => {}
        }
    }
}

fn first(size: usize) -> Page {
    Page { size, ..Page::default() }
}

fn optional_status() -> Json {
    op(call("is-empty", [get("x")]), "or", eq("r.status", "x"))
}

#[test]
fn a_page_costs_its_rows_under_each_usual_policy_and_filter() {
    let own = eq("p.org", "axiom_principal.org");
    let is_admin = op(get("axiom_principal.role"), "eq", lit("admin"));
    let sort = json!([{"key": get("r.total"), "direction": "desc"}]);
    for policy in [
        own.clone(),
        op(is_admin, "or", own.clone()),
        op(own, "or", eq("p.owner", "axiom_principal.id")),
        call("contains", [lit(json!(["a", "z"])), get("p.org")]),
    ] {
        for (filter, arguments) in [
            (optional_status(), json!({})),
            (optional_status(), json!({"x": "open"})),
            (op(get("r.total"), "lt", get("y")), json!({"y": 20})),
            (eq("r.id", "x"), json!({"x": "o7"})),
        ] {
            let ir = shop()
                .read_policy(policy.clone())
                .query("q", json!({"filter": filter, "sort": sort}));
            let [alone, crowded] = [0, 2000].map(|others| {
                let mut app = ir.start().signed_in(ann()).holding("orders", among(others));
                steps(&mut app, arguments.clone(), first(5)).0
            });
            assert!(alone == crowded && alone < 300, "{alone}, {crowded}: {policy} {filter}");
        }
    }
}

#[test]
fn the_last_page_costs_what_the_first_does() {
    let ir = shop().query("q", json!({"sort": [{"key": call("lowercase", [get("r.owner")])}]}));
    let mut app = ir.start().signed_in(ann()).holding("orders", among(0));
    let (of_first, mut after) = steps(&mut app, json!({}), first(5));
    while after.is_some() {
        let (of_later, next) = steps(&mut app, json!({}), Page { after, ..first(5) });
        assert!(of_later <= of_first, "{of_later} after {of_first}");
        after = next;
    }
}

#[test]
fn a_total_and_a_join_follow_the_tenants_rows() {
    let uses = json!([{"relationshipId": "notes_of", "bindAs": "down"}]);
    let aggregate = json!([{"function": "sum", "key": call("length", [get("down")]), "as": "n"}]);
    let ir = shop().query("q", json!({"relationships": uses, "aggregate": aggregate}));
    let [alone, crowded] = [0, 2000].map(|others| {
        let notes =
            (200..200 + others).map(|n| json!({"id": format!("n{n}"), "order": format!("o{n}")}));
        let app = ir.start().signed_in(ann()).holding("orders", among(others));
        steps(&mut app.holding("notes", notes.collect()), json!({}), first(1)).0
    });
    assert_eq!(alone, crowded);
}

#[test]
fn the_last_row_of_a_table_is_reached_without_a_walk() {
    let last = op(call("count", [get("orders")]), "subtract", lit(1));
    let ir =
        shop().action("last", json!({"result": field(call("item", [get("orders"), last]), "id")}));
    let mut app = ir.start().signed_in(ann()).holding("orders", among(2000));
    app.run("drop_order", json!({"id": "o7"})).unwrap();
    let steps =
        app.steps(|app| assert_eq!(app.run("last", 0).unwrap().value, Some("o2199".into())));
    assert!(steps < 50, "{steps}");
}

#[test]
fn a_run_past_a_limit_is_refused_and_says_why() {
    let search = json!({"filter": call("contains", [get("r.status"), get("x")])});
    let groups = json!({"groupBy": [get("r.id")], "aggregate": [{"function": "count", "as": "n"}]});
    let ir = shop().read_policy(lit(true)).query("search", search).query("groups", groups);
    let mut app = ir.start().holding("orders", among(10_000));
    for (query, cause) in [("search", "too many rows"), ("groups", "10,000 groups")] {
        let query = app.bound(query, &json!({"x": "?".repeat(200)})).unwrap();
        let why = query.read(app.state.tables(), first(5)).unwrap().finish().unwrap_err();
        assert!(why.code == "LIMIT_EXCEEDED" && why.message.contains(cause), "{why:?}");
    }
}

#[test]
fn a_run_keeps_its_snapshot_while_the_rows_change() {
    let ir = shop().query("q", json!({"aggregate": [{"function": "count", "as": "n"}]}));
    let mut app = ir.start().signed_in(ann()).holding("orders", among(0));
    let mut reading =
        app.bound("q", &json!({})).unwrap().read(app.state.tables(), first(1)).unwrap();
    assert!(reading.advance().is_none());
    app.run("drop_order", json!({"id": "o199"})).unwrap();
    assert_eq!(app.ask("q", json!({}))[0]["values"]["n"], 199);
    assert_eq!(json_of(&reading.finish().unwrap())[0]["values"]["n"], 200);
}

#[test]
fn the_plan_names_its_indexes_and_why_it_scans() {
    let plan = |policy, keys| {
        let ir = shop().read_policy(policy).query("q", keys);
        let ir: axiom_schema::ir::ServerIr = decode_value(&ir.0).0;
        let plan = plan_indexes(&ir.queries[0], &ir.entities[0], Some(&ir.read_policies[0]));
        let keys = plan
            .keys
            .iter()
            .map(|keys| Vec::from_iter(keys.iter().map(|it| it.as_str())).join("+"));
        (keys.collect::<Vec<_>>().join(", "), plan.is_ordered, plan.scan)
    };
    let own = || eq("p.org", "axiom_principal.org");
    let search = || json!({"filter": call("contains", [get("r.status"), get("x")])});
    let by_argument = || json!({"sort": [{"key": op(get("r.total"), "add", get("y"))}]});
    let shared = call("contains", [get("p.owner"), get("axiom_principal.id")]);
    assert_eq!(
        plan(own(), json!({"filter": optional_status()})),
        ("org, org+status".into(), true, None)
    );
    assert_eq!(plan(own(), json!({"filter": eq("r.code", "x")})), ("code".into(), false, None));
    assert_eq!(plan(own(), search()), ("org".into(), true, None));
    assert_eq!(plan(own(), by_argument()), ("org".into(), false, None));
    assert_eq!(plan(lit(true), search()).2, Some(Scan::Filter));
    assert_eq!(plan(lit(true), by_argument()).2, Some(Scan::Sort));
    assert_eq!(plan(shared, json!({"filter": eq("r.status", "x")})).2, Some(Scan::ReadPolicy));
}
