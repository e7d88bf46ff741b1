//! Events that instances wait for.

use super::*;

fn timing_out(seconds: f64) -> Json {
    with(wait("w", "end"), json!({"timeout": {"seconds": seconds}}))
}

#[test]
fn an_event_moves_every_match_one_step_and_is_not_kept() {
    let mut host = flow([wait("first", "second"), wait("second", "end")]).start();
    host.hear(message("m"), None);
    for x in ["m", "other", "m"] {
        host.begin(x);
    }
    host.hear(message("m"), None);
    let steps = ["wf_1", "wf_2", "wf_3"].map(|id| host.view(id)["currentStepId"].take());
    assert_eq!(steps, ["second", "first", "second"]);
    host.hear(message("m"), None);
    let numbers: Vec<_> =
        host.history("wf_3").iter().filter_map(|it| it["detail"]["eventSeq"].as_u64()).collect();
    assert_eq!(numbers, [1, 2]);
}

#[test]
fn a_message_that_comes_again_for_a_failed_trigger_is_offered_once() {
    let ir = flow([wait("first", "second"), wait("second", "end")]);
    let mut host = ir.on("heard", "note", "text").only_while_open("note").start();
    host.begin("m");
    host.invoke("switch", false);
    host.hear(message("m"), Some("key"));
    assert_eq!(host.view("wf_1")["currentStepId"], "second");
    host.hear(message("m"), Some("key"));
    host.invoke("switch", true);
    host.handle_letters(None, Handling::Retry);
    host.hear(message("m"), Some("key"));
    assert_eq!(
        (host.log(), host.view("wf_1")["currentStepId"].take()),
        (vec!["m".into()], json!("second"))
    );
}

#[test]
fn the_wait_after_an_action_exists_before_the_outcome_of_its_effect() {
    let is_ours = op(get("EVENT.field_effect_idempotency_key"), "eq", get("x"));
    let outcome = with(wait("w", "end"), json!({"event": "ended", "where": is_ours}));
    let mut host = flow([step("a", "order", "w"), outcome]).start();
    host.begin("m");
    assert_eq!(host.view("wf_1")["status"], "completed");
}

#[test]
fn an_event_before_the_deadline_wins_even_if_its_trigger_is_slow() {
    let mut host = flow([timing_out(5.0)]).on("heard", "ask", "text").start();
    host.begin("m");
    host.begin("other");
    host.port.set(Call::Query, Mode::Hold);
    host.advance(4999.0);
    host.hear(message("m"), None);
    host.advance(3000.0);
    host.release(Call::Query);
    host.advance(1000.0);
    assert_eq!(host.view("wf_1")["status"], "completed");
    assert_eq!(
        host.view("wf_2")["failure"],
        json!({"reason": "wait-event-timeout", "event": "heard"})
    );
}

#[test]
fn an_event_at_the_deadline_loses_even_if_the_timer_is_late() {
    let mut host = flow([timing_out(5.0)]).start();
    host.begin("m");
    host.outside.clock.move_to(5000.0);
    host.hear(message("m"), None);
    host.advance(0.0);
    assert_eq!(host.kinds("wf_1"), "started step-activated timeout-fired");
}

#[test]
fn a_binding_that_does_not_fit_fails_that_instance_alone_and_an_unassigned_one_is_null() {
    let is_a = op(get("x"), "eq", lit("a"));
    let value = json!({"kind": "conditional", "condition": is_a, "whenTrue": lit(5), "whenFalse": get("EVENT.text")});
    let any_but_c = op(get("x"), "neq", lit("c"));
    let binding = json!({"where": any_but_c, "bind": {"seen": value}, "onTimeout": "end"});
    let mut host = flow([with(timing_out(1.0), binding)])
        .with(
            "/workflows/0/bindings",
            json!([{"id": "seen", "valueType": primitive("string"), "producedBy": "w"}]),
        )
        .with(
            "/workflows/0/steps/1/output",
            json!({"seen": get("seen"), "by": get("PRINCIPAL.name")}),
        )
        .start();
    for x in ["a", "b", "c"] {
        host.begin(x);
    }
    host.hear(message("m"), None);
    host.advance(1000.0);
    assert_eq!(host.view("wf_1")["failure"]["reason"], "workflow-step-execution-error");
    assert_eq!(host.view("wf_2")["output"], json!({"seen": "m", "by": "ann"}));
    assert_eq!(host.view("wf_3")["output"], json!({"seen": null, "by": "ann"}));
}

/// `not(not(…))` hides every equality from the index, which then offers each event to each
/// instance.
#[test]
fn the_index_finds_the_instances_that_a_scan_finds() {
    const TEXTS: [&str; 5] = ["a", "A", "", "2026-01-01T01:00:00+01:00", "2026-01-01T00:00:00Z"];
    fn side(rng: &mut fastrand::Rng) -> Json {
        match rng.u32(..8) {
            0 | 1 => get("EVENT.text"),
            2 => get("EVENT.key"),
            3 | 4 => get("x"),
            5 => call("lowercase", side(rng)),
            6 => lit(rng.choice(TEXTS).unwrap()),
            _ => [unevaluable(), lit(Json::Null), get("PRINCIPAL.name")][rng.usize(..3)].clone(),
        }
    }
    fn condition(rng: &mut fastrand::Rng) -> Json {
        match rng.u32(..8) {
            0 | 1 => op(condition(rng), "and", condition(rng)),
            2 => op(condition(rng), "or", condition(rng)),
            3 => op(side(rng), "neq", side(rng)),
            _ => op(side(rng), "eq", side(rng)),
        }
    }
    let not = |operand| json!({"kind": "unary", "operator": "not", "operand": operand});
    let mut matches = 0;
    axiom_schema::with_stack(|| {
        for seed in 0..150 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let condition = condition(rng);
            let payloads = [(); 3].map(|()| json!({"text": rng.choice(TEXTS), "key": rng.choice(TEXTS).filter(|_| rng.bool())}));
            let [indexed, scanned] = [condition.clone(), not(not(condition))].map(|condition| {
                let mut host = flow([with(wait("w", "end"), json!({"where": condition}))]).start();
                let ids = TEXTS.map(|x| host.begin(x).get().unwrap().instance_id);
                payloads.clone().map(|payload| {
                    host.hear(payload, None);
                    ids.clone().map(|id| host.view(&id)["status"] == "completed")
                })
            });
            assert_eq!(indexed, scanned, "seed {seed}");
            matches += indexed[2].iter().filter(|it| **it).count();
        }
    });
    assert!((100..650).contains(&matches), "{matches} of 750 matched");
}

#[test]
fn a_wait_that_begins_after_an_event_was_accepted_does_not_take_it() {
    let watchdog = flow([wait("w", "end")]).action("watch", [start_workflow("flow")]);
    let mut host = watchdog.on("heard", "watch", "text").start();
    host.hear(message("m"), None);
    host.hear(message("m"), None);
    assert_eq!(["wf_1", "wf_2"].map(|id| host.view(id)["status"].take()), ["completed", "waiting"]);

    let mut host = flow([wait("w", "end")]).on("heard", "ask", "text").start();
    host.begin("m");
    host.port.set(Call::Query, Mode::Hold);
    host.hear(message("m"), None);
    host.begin("m");
    host.release(Call::Query);
    assert_eq!(["wf_1", "wf_2"].map(|id| host.view(id)["status"].take()), ["completed", "waiting"]);
}
