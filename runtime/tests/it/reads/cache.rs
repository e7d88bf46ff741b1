//! `serverCache`.

use super::*;

fn rig(settings: Json, actions: impl IntoIterator<Item = Json>) -> Rig {
    Rig::new(json!({"serverCache": [cache(settings)]}), actions)
}

impl Rig {
    /// Reads the key, with `answer` if the service is asked. Says whether it was not.
    fn is_hit_as(&mut self, credential: &str, key: &str, answer: &str) -> bool {
        let (before, read) = (self.calls(), self.invoke_as(credential, "read", key));
        let is_hit = self.calls() == before;
        if !is_hit {
            self.answer(before, answer);
        }
        assert_eq!(read.outcome(), "ok");
        is_hit
    }

    fn is_hit(&mut self, key: &str) -> bool {
        self.is_hit_as("ann a user", key, "x")
    }
}

fn action(id: &str, operations: Json) -> Json {
    json!({"id": id, "parameters": [{"id": "key"}], "operations": operations})
}

#[test]
fn isolation_says_who_shares_an_answer() {
    let callers =
        ["ann a user", "ann a user", "bob a user", "ann a admin", "cat a admin", "dan b user"];
    let callers = [&callers[..], &["eve - user", "fay - user", "nobody"]].concat();
    for (isolation, hits) in
        [("principal", "-h-------"), ("tenant", "-hh-h----"), ("public", "-hhhhhhhh")]
    {
        let mut rig = rig(json!({"isolation": isolation, "tenantFieldId": "tenant"}), []);
        let seen: String =
            callers.iter().map(|it| if rig.is_hit_as(it, "k", "x") { 'h' } else { '-' }).collect();
        assert_eq!(seen, hits, "{isolation}");
    }
}

#[test]
fn an_answer_lives_for_its_ttl_from_its_arrival_however_often_it_is_read() {
    let mut rig = rig(json!({"ttlMs": 100}), []);
    rig.invoke("read", "k");
    rig.advance(50.0);
    rig.answer(0, "old");
    rig.advance(99.0);
    assert!(rig.is_hit("k"));
    rig.advance(1.0);
    assert!(!rig.is_hit_as("ann a user", "k", "new"));
    assert_eq!(rig.seen(), json!(["old", "old", "new"]));
}

#[test]
fn the_least_recently_used_answer_makes_room() {
    let entry_bytes = r#"{"about":"a"}"x""#.len();
    for mut settings in [
        json!({"maxEntries": 2}),
        json!({"maxBytes": 2 * entry_bytes}),
        json!({"maxBytes": 3 * entry_bytes - 1}),
    ] {
        settings["isolation"] = "public".into();
        let mut rig = rig(settings, []);
        let hits = ["a", "b", "a", "c", "a", "b"].map(|key| rig.is_hit(key));
        assert_eq!(hits, [false, false, true, false, true, false]);
        let status = rig.status()["cache"].take();
        assert_eq!(
            [&status["entries"], &status["bytes"], &status["evictions"]],
            [2, 2 * entry_bytes, 2]
        );
    }
}

#[test]
fn an_answer_beyond_max_bytes_is_used_but_neither_kept_nor_given_room() {
    let mut rig = rig(json!({"isolation": "public", "maxBytes": r#"{"about":"a"}"x""#.len()}), []);
    assert_eq!(["a", "bb", "bb", "a"].map(|key| rig.is_hit(key)), [false, false, false, true]);
}

#[test]
fn concurrent_misses_share_one_fill_up_to_4096_waiters() {
    let mut rig = rig(json!({}), []);
    assert!(!rig.is_hit("kept"));
    let waiters: Vec<_> = (0..4096).map(|_| rig.invoke("read", "k")).collect();
    assert_eq!(
        ["k", "other", "kept"].map(|key| rig.invoke("read", key).outcome()),
        ["CACHE_BUSY", "CACHE_BUSY", "ok"]
    );
    rig.answer(1, "v");
    assert!(waiters.iter().all(|waiter| waiter.outcome() == "ok"));
    assert_eq!((rig.calls(), rig.is_hit("other")), (2, false));
}

#[test]
fn max_entries_bounds_the_fills_too() {
    let mut rig = rig(json!({"maxEntries": 2}), []);
    let outcomes = ["a", "b", "c", "a"].map(|key| rig.invoke("read", key).outcome());
    assert_eq!(outcomes, ["waiting", "waiting", "CACHE_BUSY", "waiting"]);
    rig.answer(0, "v");
    assert!(!rig.is_hit("c"));
}

#[test]
fn a_failure_or_an_unfit_value_reaches_every_waiter_and_is_not_kept() {
    for (answer, code) in [
        (Err(AdapterError::new("DOWN", "")), "DOWN"),
        (Ok(1.0.into()), "INTEGRATION_RESULT_INVALID"),
    ] {
        let mut rig = rig(json!({}), []);
        let waiters = [rig.invoke("read", "k"), rig.invoke("read", "k")];
        rig.complete(0, answer);
        assert_eq!(waiters.map(|waiter| waiter.outcome()), [code; 2]);
        assert!(!rig.is_hit("k"));
    }
}

fn timed(timeouts_ms: [u32; 2]) -> Rig {
    rig(
        json!({}),
        ["first", "second"]
            .into_iter()
            .zip(timeouts_ms)
            .map(|(id, ms)| reader(id, [within(ms, look(get("key")))])),
    )
}

#[test]
fn a_waiter_that_leaves_keeps_the_others() {
    let mut rig = timed([1000, 10]);
    let (patient, hasty) = (rig.invoke("first", "k"), rig.invoke("second", "k"));
    rig.advance(10.0);
    assert_eq!((hasty.outcome().as_str(), rig.is_cancelled(0)), ("INTEGRATION_TIMEOUT", false));
    rig.answer(0, "v");
    assert_eq!((patient.outcome().as_str(), rig.seen()), ("ok", json!(["v"])));
}

#[test]
fn the_last_waiter_to_leave_cancels_the_fill() {
    let both = reader("both", [look(text("a")), look(text("b"))]);
    let mut rig = Rig::new(
        json!({"serverCache": [cache(json!({}))], "batchPolicy": [batch(json!({"maxItems": 1}))]}),
        [both],
    );
    let both = rig.invoke("both", "");
    rig.complete(0, Err(AdapterError::new("DOWN", "")));
    assert_eq!((both.outcome().as_str(), rig.is_cancelled(1)), ("DOWN", true));
    rig.answer(1, json!([{"itemId": "1", "value": "late"}]));
    let status = rig.status()["cache"].take();
    assert_eq!([&status["entries"], &status["fills"], &status["waiters"]], [0; 3]);
}

#[test]
fn a_fill_keeps_the_deadline_of_its_first_caller_up_to_30_seconds() {
    for (first_ms, fill_ms) in [(100, 100.0), (30_000, 30_000.0), (30_001, 30_000.0)] {
        let mut rig = timed([first_ms, 90_000]);
        let (_first, second) = (rig.invoke("first", "k"), rig.invoke("second", "k"));
        rig.advance(fill_ms - 1.0);
        assert_eq!(second.outcome(), "waiting");
        rig.advance(1.0);
        assert_eq!((second.outcome().as_str(), rig.is_cancelled(0)), ("INTEGRATION_TIMEOUT", true));
    }
}

#[test]
fn only_the_success_of_a_named_action_empties_the_cache_for_everyone() {
    let change = with(action("change", json!([])), json!({"preconditions": [get("key")]}));
    let outer = action(
        "outer",
        json!([{"kind": "invoke", "actionId": "change", "arguments": {"key": get("key")}}]),
    );
    let cases = [
        ("change", "k", true),
        ("change", "", false),
        ("outer", "k", true),
        ("outer", "", false),
        ("other", "k", false),
    ];
    for (action_id, key, empties) in cases {
        let mut rig = rig(
            json!({"invalidateOn": ["change"]}),
            [change.clone(), outer.clone(), action("other", json!([]))],
        );
        rig.is_hit_as("dan b user", "k", "x");
        assert_eq!(rig.invoke(action_id, key).outcome() == "ok", !key.is_empty());
        assert_eq!(rig.is_hit_as("dan b user", "k", "x"), !empties, "{action_id} {key:?}");
    }
}

#[test]
fn a_dry_run_empties_nothing() {
    let mut rig = rig(json!({"invalidateOn": ["change"]}), [action("change", json!([]))]);
    rig.is_hit("k");
    let options = axiom_runtime::authority::InvokeOptions { dry_run: true, as_system: false };
    rig.authority.invoke(request("change"), options, |result| assert!(result.ok));
    rig.authority.settle();
    assert!(rig.is_hit("k"));
}

#[test]
fn a_fill_from_before_an_invalidation_is_neither_joined_nor_kept() {
    for order in [[0, 1], [1, 0]] {
        let mut rig = rig(json!({"invalidateOn": ["change"]}), [action("change", json!([]))]);
        let [earlier, _, later] =
            ["read", "change", "read"].map(|action_id| rig.invoke(action_id, "k"));
        order.into_iter().for_each(|number| rig.answer(number, ["old", "new"][number]));
        assert_eq!([earlier.outcome(), later.outcome()], ["ok"; 2]);
        assert!(rig.is_hit("k"));
        assert_eq!(rig.seen()[2], "new");
    }
}

#[test]
fn what_is_read_while_the_change_is_on_its_way_is_not_kept_either() {
    let change = action("change", json!([{"kind": "invoke", "actionId": "inner"}]));
    let inner = action("inner", json!([{"kind": "integration-effect", "operationId": "edit"}]));
    let mut rig = rig(json!({"invalidateOn": ["change"]}), [change, inner]);
    assert_eq!(rig.invoke("change", "k").outcome(), "ok");
    assert_eq!([rig.is_hit("k"), rig.is_hit("k")], [false, true]);
    rig.answer(0, "edited");
    assert!(!rig.is_hit("k"));
}

#[test]
fn a_hit_needs_authorization_too() {
    let guarded =
        with(reader("guarded", [look(get("key"))]), json!({"authorization": get("is_open")}));
    let shut = json!([{"kind": "set", "target": {"kind": "state", "stateId": "is_open"}, "value": {"kind": "literal", "value": false}}]);
    let mut rig = rig(json!({}), [guarded, action("shut", shut)]);
    rig.is_hit("k");
    let outcomes =
        ["guarded", "shut", "guarded"].map(|action_id| rig.invoke(action_id, "k").outcome());
    assert_eq!(outcomes, ["ok", "ok", "AUTHORIZATION_DENIED"]);
    assert_eq!(rig.status()["cache"]["hits"], 1);
}
