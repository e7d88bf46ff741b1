//! How a testbed waits, and where it gives up.

use axiom_runtime::authority::InvokeOptions;
use axiom_runtime::testbed::{Clock, Error, Testbed};

use crate::support::*;

fn start(ir: &Json, world: Json) -> Testbed {
    Testbed::start(program(ir), from_json(world), Clock::Virtual).unwrap()
}

fn count(testbed: &mut Testbed) -> Json {
    json!(testbed.get_state("count").unwrap())
}

#[test]
fn the_clock_jumps_to_a_late_answer_but_not_for_one_that_never_comes() {
    let queries = json!([{"resolveAfterMs": 2500, "result": {"ok": true, "value": "late"}}, {"neverSettle": true}]);
    let mut testbed = start(
        &with_interval(counter(), 1000.0),
        json!({"externalAdapters": {"post": {"query": queries}}}),
    );
    assert!(testbed.invoke(request("ask"), InvokeOptions::default()).unwrap().ok);
    assert!(matches!(
        testbed.invoke(request("ask"), InvokeOptions::default()),
        Err(Error::Stalled(_))
    ));
    assert!(testbed.invoke(request("bump"), InvokeOptions::default()).unwrap().ok);
    assert_eq!(
        (testbed.advance(0.0).unwrap().now.as_str(), count(&mut testbed)),
        ("2026-01-01T00:00:02.500Z", json!(3))
    );
}

#[test]
fn an_advance_over_too_many_ticks_is_refused_before_the_first() {
    let mut testbed = start(&with_interval(counter(), 1.0), json!({}));
    for ms in [1e9, f64::MAX] {
        assert!(matches!(testbed.advance(ms), Err(Error::Limit(_))));
    }
    assert_eq!(
        (testbed.advance(5.0).unwrap().now.as_str(), count(&mut testbed)),
        ("2026-01-01T00:00:00.005Z", json!(5))
    );
}

#[test]
fn a_loop_without_delay_costs_one_call() {
    let mut ir = counter();
    ir["subscriptions"][0]["lifecycle"] = json!({"reconnect": {"policy": "fixed", "delayMs": 0}});
    let mut testbed = start(
        &ir,
        json!({"externalSubscriptions": {"feed": {"entries": [{"kind": "disconnect"}]}}}),
    );
    assert!(matches!(testbed.advance(0.0), Err(Error::Limit(_))));
    assert!(testbed.invoke(request("bump"), InvokeOptions::default()).unwrap().ok);
}

#[test]
fn effects_that_multiply_are_cut_short() {
    let mut ir = counter();
    ir["actions"]["mail"]["operations"] = json!(vec![send_mail(); 4]);
    ir["triggers"][1]["actionId"] = json!("mail");
    let mut testbed = start(
        &ir,
        json!({"externalAdapters": {"post": {"effect": [{"result": {"ok": true, "value": ""}}]}}}),
    );
    assert!(matches!(
        testbed.invoke(request("mail"), InvokeOptions::default()),
        Err(Error::Limit(_))
    ));
    testbed.stop().unwrap();
    assert_eq!(count(&mut testbed), json!(0));
}

#[test]
fn a_dry_run_answers_and_keeps_nothing() {
    let mut testbed = start(&counter(), json!({}));
    let options = InvokeOptions { dry_run: true, ..InvokeOptions::default() };
    assert_eq!(
        json!(testbed.invoke(request("bump"), options).unwrap().changes),
        json!({"count": 1})
    );
    assert!(testbed.invoke(request("mail"), options).unwrap().ok);
    assert_eq!(
        (count(&mut testbed), testbed.effect_log().len(), testbed.mutation_log().len()),
        (json!(0), 0, 0)
    );
}

#[test]
fn data_is_checked_against_other_types_and_rules() {
    let mut testbed = start(
        &counter(),
        json!({"initialState": [{"stateId": "count", "value": 3, "revision": 1}]}),
    );
    assert!(testbed.check_state(&program(&counter())).fits);

    let mut retyped = counter();
    retyped["states"][0]["valueType"]["primitive"] = json!("string");
    let check = testbed.check_state(&program(&retyped));
    assert_eq!((check.fits, check.problems[0].state_id.as_str()), (false, "count"));

    let mut stricter = counter();
    let is_zero = json!({"kind": "unary", "operator": "not", "operand": {"kind": "ref", "targetId": "count"}});
    stricter["constraints"] = json!([{"id": "is_zero", "expression": is_zero}]);
    let check = testbed.check_state(&program(&stricter));
    assert_eq!((check.fits, &*check.violations[0].code), (false, "CONSTRAINT_VIOLATION"));
}
