//! Live queries share their work, and a change wakes only those that it concerns.

use super::cost::among;
use super::random::as_system;
use super::*;
use crate::{LiveQueries, WatchId};

/// The watches whose results changed, and how many were read anew.
fn settle(live: &mut LiveQueries, app: &mut App) -> (Vec<WatchId>, u64) {
    let (before, mut changed) = (live.evaluations(), Vec::new());
    live.advance_to(app.state.tables(), 0);
    while live.has_work() {
        changed.extend(live.work());
    }
    (changed, live.evaluations() - before)
}

#[test]
fn callers_share_a_watch_exactly_when_they_see_the_same() {
    let is_staff = op(get("axiom_principal.role"), "eq", lit("staff"));
    let policy = op(
        eq("p.org", "axiom_principal.org"),
        "and",
        op(is_staff, "or", eq("p.owner", "axiom_principal.id")),
    );
    let app = shop().read_policy(policy).query("q", json!({"filter": eq("r.status", "x")})).start();
    let mut live = LiveQueries::default();
    let mut watch = |id, org, role, x| {
        let app = app.clone().signed_in(json!({"id": id, "org": org, "role": role}));
        live.watch(app.bound("q", &json!({"x": x})).unwrap())
    };
    let usual = watch("ann", "a", "staff", "open");
    assert_eq!(watch("bob", "a", "staff", "open"), usual);
    assert_ne!(watch("ann", "b", "staff", "open"), usual);
    assert_ne!(watch("ann", "a", "staff", "done"), usual);
    assert_ne!(watch("cy", "a", "customer", "open"), watch("di", "a", "customer", "open"));
}

#[test]
fn a_change_is_read_only_by_the_watches_whose_page_it_touches() {
    let page = json!({"sort": [{"key": get("r.total")}], "pagination": {"strategy": "cursor", "maxPageSize": 3}});
    let mut app = shop().query("q", page).start().holding("orders", among(700));
    let mut live = LiveQueries::default();
    let [own, _] = ["a", "org 1"].map(|org| {
        live.watch(app.clone().signed_in(json!({"org": org})).bound("q", &json!({})).unwrap())
    });
    assert_eq!(settle(&mut live, &mut app).1, 2);
    for (order, expected) in [
        (json!({"id": "o100", "org": "a", "total": 50}), (vec![], 0)),
        (json!({"id": "o203", "org": "nobody's", "total": 0}), (vec![], 0)),
        (json!({"id": "o100", "org": "a", "total": 0}), (vec![own], 1)),
    ] {
        as_system(&mut app, "put_order", order);
        assert_eq!(settle(&mut live, &mut app), expected);
    }
}

#[test]
fn a_change_that_is_costly_to_test_is_left_to_slices_and_to_those_who_follow_it() {
    let ir = shop().query("q", json!({"filter": call("contains", [get("r.status"), get("x")])}));
    let (mut app, mut live) = (ir.start(), LiveQueries::default());
    let mut watch = |org, x: usize| {
        let app = app.clone().signed_in(json!({"org": org}));
        live.watch(app.bound("q", &json!({"x": x.to_string()})).unwrap())
    };
    let (searches, bystander) = (Vec::from_iter((0..100).map(|x| watch("a", x))), watch("b", 0));
    settle(&mut live, &mut app);
    as_system(&mut app, "add_order", json!({"id": "new", "org": "a", "status": "99"}));
    live.advance_to(app.state.tables(), 1);
    assert!(live.is_current(searches[0]) && live.is_current(bystander));
    assert!(!live.is_current(searches[50]), "it was tested after the budget had run out");
    assert_eq!(settle(&mut live, &mut app).0, [searches[9], searches[99]]);
}

#[test]
fn whole_totals_are_kept_up_without_a_scan() {
    let aggregate = json!([{"function": "count", "as": "n"}, {"function": "sum", "key": get("r.total"), "as": "sum"}]);
    let ir = shop().query("q", json!({"aggregate": aggregate, "groupBy": [get("r.status")]}));
    let (mut app, mut live) =
        (ir.start().signed_in(ann()).holding("orders", among(0)), LiveQueries::default());
    let id = live.watch(app.bound("q", &json!({})).unwrap());
    settle(&mut live, &mut app);
    for action in ["add_order", "drop_order"] {
        app.run(action, json!({"id": "new", "org": "a", "status": "open", "total": 5})).unwrap();
        assert_eq!(settle(&mut live, &mut app), (vec![id], 0));
    }
}

#[test]
fn a_query_that_reads_the_clock_cannot_be_live() {
    let app =
        shop().query("q", json!({"filter": op(get("r.status"), "gt", call("now", []))})).start();
    let refusal =
        BoundQuery::live(app.state.program(), "q", &(&json!({"z": 1})).into(), &app.caller());
    assert_eq!(refusal.err().unwrap()[0].code, "LIVE_QUERY_NOT_CAPABLE");
}
