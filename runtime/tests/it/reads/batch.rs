//! `batchPolicy`.

use axiom_runtime::testbed::{self, Testbed};

use super::*;
use crate::support::from_json;

fn policies(settings: Json) -> Json {
    json!({"batchPolicy": [batch(settings)]})
}

/// The action `many` looks each key up.
fn many<T: AsRef<str>>(keys: impl IntoIterator<Item = T>) -> [Json; 1] {
    [reader("many", keys.into_iter().map(|key| look(text(key.as_ref()))))]
}

fn item(id: u32, value: &str) -> Json {
    json!({"itemId": id.to_string(), "value": value})
}

fn failed(id: u32, retryable: bool) -> Json {
    json!({"itemId": id.to_string(), "failure": {"code": "gone", "message": "s3cret", "retryable": retryable}})
}

impl Rig {
    /// The keys of each request so far.
    fn batches(&self) -> Json {
        let keys = |call: OperationCall| match call.batch {
            Some(batch) => {
                batch.items.iter().map(|item| json!(item.input)["about"].take()).collect()
            }
            None => json!(call.arguments)["about"].take(),
        };
        (0..self.calls()).map(|number| keys(self.call(number))).collect()
    }
}

#[test]
fn ids_tie_a_reply_in_any_order_to_its_calls_and_equal_calls_stay_apart() {
    let mut rig = Rig::new(policies(json!({})), many(["a", "b", "a"]));
    let many = rig.invoke("many", "");
    assert_eq!(rig.batches(), json!([["a", "b", "a"]]));
    rig.answer(
        0,
        json!([item(3, "z"), item(1, "x"), {"itemId": "2", "value": "y", "failure": null}]),
    );
    assert_eq!((many.outcome().as_str(), rig.seen()), ("ok", json!(["x", "y", "z"])));
}

#[test]
fn a_request_holds_max_items() {
    for (count, sizes) in [(32, &[32][..]), (33, &[32, 1])] {
        let mut rig = Rig::new(policies(json!({"maxItems": 32})), many(vec!["k"; count]));
        rig.invoke("many", "");
        let sent: Vec<_> =
            (0..rig.calls()).map(|number| rig.call(number).batch.unwrap().items.len()).collect();
        assert_eq!(sent, sizes);
    }
}

#[test]
fn a_request_holds_max_bytes() {
    let body_bytes = |rig: &Rig| json!(rig.call(0).batch.unwrap().items).to_string().len();
    let frame = r#"{"itemId":"1","input":{"about":""}},"#.len();
    for keys in [vec![], vec![String::new(); 11]] {
        let room = 1024 - 1 - frame * (keys.len() + 1) - keys.len().saturating_sub(8);
        let run = |length: usize| {
            let mut rig = Rig::new(
                policies(json!({"maxItems": 32, "maxBytes": 1024})),
                many(keys.iter().chain([&"k".repeat(length)])),
            );
            (rig.invoke("many", "").outcome(), rig)
        };
        let ((_, fits), (outcome, over)) = (run(room), run(room + 1));
        assert_eq!((fits.calls(), body_bytes(&fits)), (1, 1024));
        let expected = if keys.is_empty() { ("BATCH_ITEM_TOO_LARGE", 0) } else { ("waiting", 2) };
        assert_eq!((outcome.as_str(), over.calls()), expected);
    }
}

#[test]
fn a_call_waits_for_the_answers_that_it_needs_and_no_others() {
    let peek = with(look(text("p")), json!({"operationId": "peek"}));
    let first_of = |list: Json| json!({"kind": "find", "source": list, "scopeId": "each", "predicate": get("each")});
    let scoped = first_of(json!({"kind": "literal", "value": ["", "b"]}));
    let queries = [
        look(text("a")),
        look(get("a0")),
        peek,
        look(scoped),
        look(get("a3")),
        look(get("a2")),
        within(5, look(text("c"))),
    ];
    let mut rig = Rig::new(policies(json!({})), [reader("many", queries)]);
    let many = rig.invoke("many", "");
    rig.answer(0, json!([item(1, "A"), item(2, "B")]));
    rig.answer(1, json!([item(1, "AA"), item(2, "BB")]));
    rig.answer(2, "P");
    rig.answer(3, json!([item(1, "PP")]));
    rig.answer(4, json!([item(1, "C")]));
    assert_eq!(rig.batches(), json!([["a", "b"], ["A", "B"], "p", ["P"], ["c"]]));
    assert_eq!(
        (many.outcome().as_str(), rig.seen()),
        ("ok", json!(["A", "AA", "P", "B", "BB", "PP", "C"]))
    );
}

#[test]
fn invocations_never_share_a_request_and_256_may_be_under_way() {
    let mut rig = Rig::new(policies(json!({})), []);
    let reads: Vec<_> = (0..257).map(|_| rig.invoke("read", "k")).collect();
    assert_eq!(
        (rig.calls(), reads[255].outcome().as_str(), reads[256].outcome().as_str()),
        (256, "waiting", "BATCH_BUSY")
    );
    rig.answer(0, json!([item(1, "v")]));
    assert_eq!(rig.invoke("read", "k").outcome(), "waiting");
}

#[test]
fn the_first_failure_in_the_order_of_the_queries_ends_the_invocation_and_cancels_the_rest() {
    let mut rig = Rig::new(policies(json!({"maxItems": 1})), many(["a", "b", "c"]));
    let many = rig.invoke("many", "");
    rig.complete(1, Err(AdapterError::new("SECOND", "")));
    assert_eq!(
        (many.outcome().as_str(), rig.is_cancelled(0), rig.is_cancelled(2)),
        ("waiting", false, true)
    );
    rig.answer(0, json!([failed(1, false)]));
    let result = json!(many.0.try_recv().unwrap().diagnostics);
    assert_eq!(result[0]["details"]["providerCode"], "ITEM_gone");
    assert!(!result.to_string().contains("s3cret"));
}

#[test]
fn a_malformed_reply_is_refused_whole_and_never_retried() {
    let second = |members| json!([item(1, "x"), with(json!({"itemId": "2"}), members)]);
    let replies = [
        json!({"items": []}),
        json!([item(1, "x")]),
        json!([item(1, "x"), item(1, "x")]),
        json!([item(1, "x"), item(2, "y"), item(2, "y")]),
        json!([item(1, "x"), item(2, "y"), item(3, "z")]),
        json!([item(1, "x"), "y"]),
        second(json!({"itemId": 2, "value": "y"})),
        second(json!({"itemId": "02", "value": "y"})),
        second(json!({})),
        second(json!({"value": null})),
        second(json!({"value": 7})),
        second(json!({"value": "y", "failure": {"code": "gone"}})),
        second(json!({"failure": "gone"})),
        second(json!({"failure": {"code": "two words"}})),
        second(json!({"failure": {"code": "x".repeat(65)}})),
        second(json!({"failure": {"code": "gone", "retryable": "yes"}})),
    ];
    for reply in replies {
        let mut rig = Rig::new(
            with(retrying(3), json!({"serverCache": [cache(json!({}))]})),
            many(["a", "b"]),
        );
        let many = rig.invoke("many", "");
        rig.answer(0, reply.clone());
        assert_eq!(many.outcome(), "INTEGRATION_RESULT_INVALID", "{reply}");
        assert_eq!(
            [&rig.status()["cache"]["entries"], &rig.status()["batch"]["malformed"]],
            [0, 1]
        );
    }
}

fn retrying(attempts: u32) -> Json {
    let outbound = json!({"operationId": "look", "method": "get", "path": "/one", "safety": "safe", "attempts": attempts, "backoffMs": 100, "timeoutMs": 1000});
    with(policies(json!({})), json!({"outbound": [outbound]}))
}

#[test]
fn keys_that_a_service_adds_to_its_items_are_passed_over() {
    let mut rig = Rig::new(retrying(1), many(["a", "b"]));
    let many = rig.invoke("many", "");
    rig.answer(0, json!([item(1, "x"), with(item(2, "y"), json!({"tookMs": 1}))]));
    assert_eq!(many.outcome(), "ok");
}

#[test]
fn a_failed_item_is_retried_without_its_siblings() {
    for (last, outcome) in [(item(1, "y"), "ok"), (failed(1, true), "ITEM_gone")] {
        let mut rig = Rig::new(retrying(3), many(["a", "b", "c"]));
        let many = rig.invoke("many", "");
        rig.answer(0, json!([item(1, "x"), failed(2, true), failed(3, true)]));
        rig.advance(99.0);
        assert_eq!(rig.calls(), 1);
        rig.advance(1.0);
        rig.answer(1, json!([failed(1, true), item(2, "z")]));
        rig.advance(200.0);
        rig.answer(2, json!([last]));
        assert_eq!(
            (many.outcome().as_str(), rig.batches()),
            (outcome, json!([["a", "b", "c"], ["b", "c"], ["b"]]))
        );
    }
}

#[test]
fn a_retry_needs_a_policy_and_the_time_for_it() {
    for (policies, spent_ms, outcome) in [
        (policies(json!({})), 0.0, "ITEM_gone"),
        (retrying(2), 899.0, "waiting"),
        (retrying(2), 900.0, "ITEM_gone"),
    ] {
        let mut rig = Rig::new(policies, []);
        let read = rig.invoke("read", "k");
        rig.advance(spent_ms);
        rig.answer(0, json!([failed(1, true)]));
        assert_eq!(read.outcome(), outcome);
    }
}

#[test]
fn each_item_carries_its_own_idempotency_key() {
    let mut policies = retrying(2);
    let keyed = json!({"method": "post", "safety": "idempotencyKey", "idempotencyField": "about"});
    policies["outbound"][0] = with(policies["outbound"][0].take(), keyed);
    let mut rig = Rig::new(policies, many(["key-0001", "key-0002", "short"]));
    let many = rig.invoke("many", "");
    rig.answer(0, json!([item(1, "x"), item(2, "y")]));
    assert_eq!(
        (many.outcome().as_str(), rig.batches()),
        ("outbound_key_invalid", json!([["key-0001", "key-0002"]]))
    );
}

#[test]
fn an_item_that_nobody_needs_is_not_sent_again() {
    let mut rig = Rig::new(retrying(2), many(["a", "b", "c"]));
    let many = rig.invoke("many", "");
    rig.answer(0, json!([failed(1, true), failed(2, false), failed(3, true)]));
    rig.advance(100.0);
    rig.answer(1, json!([item(1, "x")]));
    assert_eq!(
        (many.outcome().as_str(), rig.batches()),
        ("ITEM_gone", json!([["a", "b", "c"], ["a"]]))
    );
}

#[test]
fn only_the_misses_of_a_cache_are_sent() {
    let mut rig = Rig::new(
        with(policies(json!({})), json!({"serverCache": [cache(json!({}))]})),
        many(["a", "b", "c", "c", "d"]),
    );
    rig.invoke("read", "a");
    rig.answer(0, json!([item(1, "A")]));
    let (_read, many) = (rig.invoke("read", "b"), rig.invoke("many", ""));
    rig.answer(2, json!([item(1, "C"), item(2, "D")]));
    rig.answer(1, json!([item(1, "B")]));
    assert_eq!((many.outcome().as_str(), rig.batches()), ("ok", json!([["a"], ["b"], ["c", "d"]])));
    assert_eq!(rig.seen(), json!(["A", "B", "A", "B", "C", "C", "D"]));
}

#[test]
fn a_batch_takes_along_only_what_its_cache_has_room_for() {
    let caches = json!({"serverCache": [cache(json!({"maxEntries": 2}))]});
    let mut rig = Rig::new(with(policies(json!({})), caches), many(["a", "b", "c"]));
    let many = rig.invoke("many", "");
    rig.answer(0, json!([item(1, "A"), item(2, "B")]));
    assert_eq!(rig.batches(), json!([["a", "b"], ["c"]]));
    rig.answer(1, json!([item(1, "C")]));
    assert_eq!((many.outcome().as_str(), &rig.status()["cache"]["refused"]), ("ok", &json!(0)));
}

#[test]
fn a_fill_is_retried_for_another_caller_and_its_answer_outlasts_an_open_circuit() {
    let mut policies =
        with(retrying(2), json!({"serverCache": [cache(json!({"isolation": "public"}))]}));
    policies["outbound"][0]["circuitThreshold"] = 1.into();
    let mut rig = Rig::new(policies, many(["a", "b"]));
    let (many, read) = (rig.invoke("many", ""), rig.invoke_as("dan b user", "read", "b"));
    rig.answer(0, json!([failed(1, false), failed(2, true)]));
    assert_eq!([many.outcome(), read.outcome()], ["ITEM_gone", "waiting"]);
    rig.advance(100.0);
    rig.answer(1, json!([item(1, "B")]));
    assert_eq!(read.outcome(), "ok");

    let miss = rig.invoke("read", "c");
    rig.complete(2, Err(AdapterError::new("HTTP_500", "")));
    rig.advance(100.0);
    assert_eq!(
        [miss.outcome(), rig.invoke("read", "b").outcome()],
        ["outbound_circuit_open", "ok"]
    );
    assert_eq!((rig.batches(), rig.seen()), (json!([["a", "b"], ["b"], ["c"]]), json!(["B", "B"])));
}

#[test]
fn an_adapter_must_say_that_it_takes_batches() {
    let service = Arc::new(Service { refuses_batches: true, ..Service::default() });
    let timers = Timers::new(Arc::new(VirtualClock::default()));
    let refusal = authority(&application([]), &policies(json!({})), &service, &timers).err();
    assert_eq!(refusal.as_deref(), Some("BATCH_UNSUPPORTED"));
}

#[test]
fn a_script_of_single_responses_answers_a_batch_item_by_item() {
    let response = |result, ms| json!({"result": result, "resolveAfterMs": ms});
    let script = [
        response(json!({"ok": true, "value": "x"}), 30),
        response(json!({"ok": false, "code": "busy", "retryable": true}), 10),
        response(json!({"ok": true, "value": "y"}), 5),
    ];
    let world = from_json(json!({"externalAdapters": {"far": {"query": script}}}));
    let mut testbed = Testbed::start(
        program(&application(many(["a", "b"])), &retrying(2)),
        world,
        testbed::Clock::Virtual,
    )
    .unwrap();
    assert!(testbed.invoke(request("many"), Default::default()).unwrap().ok);
    assert_eq!(json!(testbed.get_state("seen").unwrap()), json!(["x", "y"]));
    assert_eq!(testbed.advance(0.0).unwrap().now, "2026-01-01T00:00:00.135Z");
}
