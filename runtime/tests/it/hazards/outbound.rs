//! `outbound`, on the virtual clock.

use axiom_runtime::adapter::MemoryPersistence;

use super::*;

const INDETERMINATE: &str = "outbound_indeterminate";

fn policies(operation_id: &str, method: &str, safety: &str, settings: Json) -> Json {
    let mut policy =
        json!({"operationId": operation_id, "method": method, "path": "/", "safety": safety});
    policy.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    json!({"outbound": [policy]})
}

fn asking(ir: Ir, mode: Mode, settings: Json) -> Host {
    let host = ir.start_under(policies("look_up", "get", "safe", settings));
    host.port.set(Call::Query, mode);
    host
}

fn unsafe_send() -> Json {
    policies("send", "post", "unsafe", json!({}))
}

/// `ok`, or the code that the policy or the adapter gave.
#[track_caller]
fn cause(answer: &Answer) -> String {
    as_json(answer.get())["diagnostics"][0]["details"]["providerCode"]
        .as_str()
        .unwrap_or("ok")
        .into()
}

fn errors(host: &Host) -> Vec<String> {
    host.authority
        .effect_log()
        .into_iter()
        .filter_map(|record| Some(record.last_error?.code.into()))
        .collect()
}

#[test]
fn the_wait_doubles_and_no_call_makes_a_fifth_attempt() {
    for attempts in [4, 5] {
        let mut host =
            asking(Ir::new(), Mode::Fail, json!({"attempts": attempts, "backoffMs": 100}));
        let answer = host.invoke("ask", "a");
        for (ms, count) in [(99.0, 1), (1.0, 2), (199.0, 2), (1.0, 3), (399.0, 3), (1.0, 4)] {
            host.advance(ms);
            assert_eq!(host.port.count(Call::Query), count);
        }
        assert_eq!(cause(&answer), "ON_FIRE");
    }
}

#[test]
fn the_deadline_covers_the_waits() {
    for (timeout_ms, count) in [(300, 2), (301, 3)] {
        let mut host = asking(
            Ir::new(),
            Mode::Fail,
            json!({"attempts": 4, "backoffMs": 100, "timeoutMs": timeout_ms}),
        );
        let answer = host.invoke("ask", "a");
        host.advance(300.0);
        assert_eq!((cause(&answer).as_str(), host.port.count(Call::Query)), ("ON_FIRE", count));
    }
}

#[test]
fn a_deadline_beyond_the_authoritys_own_holds() {
    let mut host = asking(Ir::new(), Mode::Hold, json!({"timeoutMs": 300_000}));
    let answer = host.invoke("ask", "a");
    host.advance(299_999.0);
    assert!(answer.is_waiting());
    host.advance(1.0);
    assert_eq!(answer.code(), "INTEGRATION_TIMEOUT");
}

#[test]
fn an_invocation_has_sixteen_attempts() {
    for (queries, expected) in [(16, "ok"), (17, "outbound_budget_exhausted")] {
        let query = |n| json!({"kind": "integration-query", "operationId": "look_up", "bindAs": format!("answer_{n}")});
        let ir = Ir::new().with("/actions/ask/operations", (0..queries).map(query).collect());
        let mut host = asking(ir, Mode::Answer, json!({}));
        for round in 1..=2 {
            assert_eq!(cause(&host.invoke("ask", "a")), expected);
            assert_eq!(host.port.count(Call::Query), 16 * round);
        }
    }
}

#[test]
fn the_seventeenth_call_waits_for_a_place_within_its_deadline() {
    let hurried = json!({"kind": "integration-query", "operationId": "look_up", "bindAs": "it", "timeoutMs": 10});
    let mut host =
        asking(Ir::new().action("hurry", [hurried]), Mode::Hold, json!({"circuitThreshold": 1}));
    let answers: Vec<_> = (0..17).map(|_| host.invoke("ask", "a")).collect();
    let late = host.invoke("hurry", "a");
    host.advance(10.0);
    assert_eq!((late.code().as_str(), host.port.count(Call::Query)), ("INTEGRATION_TIMEOUT", 16));
    host.release_one(Call::Query);
    assert_eq!(host.port.count(Call::Query), 17);
    host.release(Call::Query);
    assert!(answers.iter().all(|answer| cause(answer) == "ok"));
}

#[test]
fn a_call_that_never_gets_a_place_is_busy_and_a_stop_sends_none() {
    let mut host = asking(Ir::new(), Mode::Hold, json!({}));
    let answers: Vec<_> = (0..17).map(|_| host.invoke("ask", "a")).collect();
    host.advance(2000.0);
    assert_eq!(
        [cause(&answers[15]), cause(&answers[16])],
        ["INTEGRATION_TIMEOUT", "outbound_busy"]
    );

    let mut host = asking(Ir::new(), Mode::Hold, json!({}));
    (0..20).for_each(|_| drop(host.invoke("ask", "a")));
    host.stop();
    host.advance(10_000.0);
    assert_eq!(host.port.count(Call::Query), 16);
}

#[test]
fn a_circuit_opens_at_its_threshold_and_lets_one_probe_through() {
    let settings =
        json!({"attempts": 2, "backoffMs": 0, "circuitThreshold": 3, "resetAfterMs": 500});
    let mut host = asking(Ir::new(), Mode::Fail, settings);
    let ask = |host: &mut Host, mode| {
        host.port.set(Call::Query, mode);
        let (before, answer) = (host.port.count(Call::Query), host.invoke("ask", "a"));
        host.advance(0.0);
        format!("{} after {}", cause(&answer), host.port.count(Call::Query) - before)
    };
    let (failed, ok, refused) = ("ON_FIRE after 2", "ok after 1", "outbound_circuit_open after 0");
    let modes =
        [Mode::Fail, Mode::Fail, Mode::Answer, Mode::Fail, Mode::Fail, Mode::Fail, Mode::Answer];
    assert_eq!(
        modes.map(|mode| ask(&mut host, mode)),
        [failed, failed, ok, failed, failed, failed, refused]
    );
    host.advance(499.0);
    assert_eq!(ask(&mut host, Mode::Answer), refused);
    host.advance(1.0);
    assert_eq!(
        [Mode::Fail, Mode::Answer].map(|mode| ask(&mut host, mode)),
        ["ON_FIRE after 1", refused]
    );
    host.advance(500.0);
    host.port.set(Call::Query, Mode::Hold);
    let probe = host.invoke("ask", "a");
    assert_eq!(ask(&mut host, Mode::Answer), refused);
    host.release(Call::Query);
    assert_eq!(
        [cause(&probe), ask(&mut host, Mode::Fail), ask(&mut host, Mode::Answer)],
        ["ok", failed, ok]
    );
}

#[test]
fn an_answer_from_before_the_circuit_opened_does_not_close_it() {
    let mut host = asking(Ir::new(), Mode::Hold, json!({"circuitThreshold": 1}));
    let early = host.invoke("ask", "a");
    host.port.set(Call::Query, Mode::Panic);
    assert_eq!(cause(&host.invoke("ask", "a")), "ADAPTER_FAILED");
    host.release(Call::Query);
    assert_eq!([cause(&early), cause(&host.invoke("ask", "a"))], ["ok", "outbound_circuit_open"]);
}

#[test]
fn a_querys_own_deadline_counts_against_the_circuit() {
    let ir = Ir::new().with("/actions/ask/operations/0/timeoutMs", json!(100));
    let mut host = asking(ir, Mode::Hold, json!({"circuitThreshold": 1}));
    host.invoke("ask", "a");
    host.advance(100.0);
    assert_eq!(cause(&host.invoke("ask", "a")), "outbound_circuit_open");
}

#[test]
fn an_unsafe_effect_is_sent_once_whatever_the_graph_retries() {
    // A POST that claims to be safe is not believed.
    for policies in [unsafe_send(), policies("send", "post", "safe", json!({"attempts": 4}))] {
        for (mode, code) in
            [(Mode::Hold, INDETERMINATE), (Mode::Panic, INDETERMINATE), (Mode::Fail, "ON_FIRE")]
        {
            let mut host = Ir::new().retrying_effects(3).start_under(policies.clone());
            host.port.set(Call::Effect, mode);
            host.invoke("order", "a");
            host.advance(100_000.0);
            assert_eq!((errors(&host), host.port.count(Call::Effect)), (vec![code.into()], 1));
        }
    }
}

#[test]
fn an_unsafe_effect_that_was_not_sent_is_retried_as_the_graph_says() {
    let settings = json!({"timeoutMs": 10, "circuitThreshold": 1, "resetAfterMs": 150});
    let mut host =
        Ir::new().retrying_effects(3).start_under(policies("send", "post", "unsafe", settings));
    host.port.set(Call::Effect, Mode::Drop);
    host.invoke("order", "a");
    host.release(Call::Effect);
    host.invoke("order", "b");
    host.advance(200.0);
    assert_eq!(
        (host.outside.effect_keys(), host.authority.effect_log()[1].attempts),
        (vec!["b".into()], 3)
    );
}

#[test]
fn no_crash_stop_or_takeover_replays_an_unsafe_effect() {
    for end in ["crash", "stop", "takeover"] {
        let store = if end == "takeover" {
            MemoryPersistence::shared()
        } else {
            MemoryPersistence::default()
        };
        let program = Ir::new().retrying_effects(3).admit_with(&unsafe_send());
        let mut first = Host::new(program, Outside::new(store), Settings::default()).started();
        first.port.set(Call::Effect, Mode::Hold);
        (0..20).for_each(|number| drop(first.invoke("order", number.to_string())));
        assert_eq!(first.port.count(Call::Effect), 16);
        match end {
            "crash" => first.crash(),
            "stop" => first.stop().get(),
            _ => {}
        }
        let mut second = if end == "crash" { first } else { first.twin().started() };
        second.advance(100_000.0);
        // The four that waited for a place have no attempt on record.
        assert_eq!(second.outside.effect_keys(), ["16", "17", "18", "19"], "{end}");
        assert_eq!(errors(&second), [INDETERMINATE; 16], "{end}");
        assert_eq!(second.outside.texts("outcomes").len(), 20, "{end}");
    }
}

#[test]
fn a_trigger_whose_unsafe_query_is_in_doubt_does_not_fire_again() {
    let ir = Ir::new().action("record", [query(), push("log", get("x"))]);
    let ir = ir.delivery(json!({"maxAttempts": 3, "deduplicateBy": "key"}));
    let mut host = ir.start_under(policies("look_up", "post", "unsafe", json!({})));
    host.port.set(Call::Query, Mode::Drop);
    assert_eq!(host.deliver("a").get().status, Failed);
    assert_eq!(host.port.count(Call::Query), 1);
    host.crash();
    host.deliver("a").get();
    assert_eq!((host.port.count(Call::Query), host.log().len()), (0, 0));
}

/// Seeded storms of calls, failures, waits and crashes.
#[test]
fn every_call_ends_within_its_places_and_no_unsafe_effect_is_repeated() {
    let mut both = unsafe_send();
    let safe = policies("look_up", "get", "safe", json!({"attempts": 3, "circuitThreshold": 20}));
    both["outbound"].as_array_mut().unwrap().push(safe["outbound"][0].clone());
    for seed in 0..25 {
        let (mut random, mut answers) = (fastrand::Rng::with_seed(seed), Vec::new());
        let (mut host, mut orders) = (Ir::new().retrying_effects(3).start_under(both.clone()), 0);
        for _ in 0..150 {
            let call = [Call::Query, Call::Effect][random.usize(..2)];
            match random.u8(..40) {
                0 => {
                    host.crash();
                    answers.clear();
                }
                1..4 => host.advance(f64::from(random.u16(..1500))),
                4..12 => host.port.set(
                    call,
                    [Mode::Hold, Mode::Hold, Mode::FailAfter, Mode::Drop][random.usize(..4)],
                ),
                12..18 => host.port.take(call).into_iter().for_each(Held::finish),
                _ if call == Call::Query => answers.push(host.invoke("ask", "a")),
                _ => {
                    orders += 1;
                    answers.push(host.invoke("order", orders.to_string()));
                }
            }
        }
        host.advance(60_000.0);
        assert!(answers.iter().all(|answer| !answer.is_waiting()), "seed {seed}");
        host.release(Call::Effect);
        let sent = host.outside.effect_keys();
        assert_eq!(
            sent.iter().collect::<std::collections::HashSet<_>>().len(),
            sent.len(),
            "seed {seed}"
        );
        assert_eq!(host.outside.texts("outcomes").len(), orders, "seed {seed}");
        // No place and no probe was lost.
        host.release(Call::Query);
        assert_eq!(cause(&host.invoke("ask", "a")), "ok", "seed {seed}");
        host.port.set(Call::Query, Mode::Hold);
        (0..20).for_each(|_| drop(host.invoke("ask", "a")));
        assert_eq!(host.port.held.lock().len(), 16, "seed {seed}");
    }
}
