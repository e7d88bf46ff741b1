use std::collections::{BTreeSet};

use serde_json::{Value, json};

use super::{Detail, answer};
use crate::database::{Database};
use crate::edges::sample::{*};




fn ask(nodes: &[Value], name: &str, id: &str) -> Value {
    let query = serde_json::from_value(json!({name: {"id": id}})).unwrap();
    json!(answer(&mut Database::new(&graph(nodes.to_vec(), json!({}))), &query, Detail::Id).unwrap())
}

fn row(nodes: &[Value], list: &str, id: &str) -> Value {
    ask(nodes, "getAccessMatrix", id)[list][0].take()
}

fn with(mut node: Value, key: &str, value: Value) -> Value {
    node[key] = value;
    node
}

fn server_state(id: &str) -> Value {
    with(state(id, "order"), "authority", json!("server"))
}

fn only(source: &str, action: Value) -> Value {
    with(action, "invocation", json!({"allowedSources": [source]}))
}

fn inner(id: &str, operations: impl IntoIterator<Item = Value>) -> Value {
    only("system", action(id, operations))
}

fn guarded(action: Value, rule: &str) -> Value {
    with(action, "authorization", named(rule))
}

fn writer() -> [Value; 2] {
    [server_state("orders"), inner("write", [set("orders", named("x"))])]
}

fn trigger(id: &str, when: Value, action: &str) -> Value {
    json!({"id": id, "kind": "trigger", "when": when, "actionId": action})
}

fn on(event: &str) -> Value {
    json!({"kind": "event", "eventId": event})
}

fn event(id: &str) -> Value {
    json!({"id": id, "kind": "event"})
}

fn effect(failed: &str) -> Value {
    json!({"kind": "integration-effect", "operationId": "send", "failedEventId": failed})
}

#[test]
fn each_source_is_named_with_the_rules_on_its_way() {
    let more = [
        guarded(only("client", action("ask", [effect("failed")])), "is_staff"),
        event("failed"),
        with(trigger("on_failed", on("failed"), "write"), "enabledWhen", named("is_open")),
        event("hook"),
        trigger("on_hook", on("hook"), "write"),
        trigger("tick", json!({"kind": "interval", "everyMs": 5}), "write"),
        trigger("start", json!({"kind": "lifecycle", "event": "runtime-ready"}), "write"),
        trigger("refused", json!({"kind": "delay", "afterMs": 5}), "ask"),
    ];
    assert_eq!(
        row(&[&writer()[..], &more].concat(), "states", "orders")["writtenBy"],
        json!([
            {"source": "timer", "path": ["tick", "write"], "rules": {}},
            {"source": "lifecycle", "path": ["start", "write"], "rules": {}},
            {"source": "event", "path": ["hook", "on_hook", "write"], "rules": {}},
            {"source": "client", "path": ["ask", "failed", "on_failed", "write"],
                "rules": {"ask": "is_staff", "on_failed": "is_open"}},
        ])
    );
}

#[test]
fn a_short_guarded_way_does_not_hide_a_long_open_one() {
    let more = [
        action("entry", [invoke("checked"), invoke("far")]),
        guarded(inner("checked", [invoke("write")]), "is_admin"),
        inner("far", [invoke("near")]),
        inner("near", [invoke("write")]),
    ];
    assert_eq!(
        row(&[&writer()[..], &more].concat(), "states", "orders")["writtenBy"],
        json!([{"source": "client", "path": ["entry", "far", "near", "write"], "rules": {}}])
    );
}

#[test]
fn a_loop_of_outcomes_is_started_by_its_event() {
    let nodes = [event("failed"), trigger("again", on("failed"), "retry"), inner("retry", [effect("failed")])];
    assert_eq!(
        row(&nodes, "actions", "retry")["reachedBy"],
        json!([{"source": "event", "path": ["failed", "again", "retry"], "rules": {}}])
    );
}

#[test]
fn hidden_state_shows_through_derivations_and_actions() {
    let nodes = [
        with(server_state("secret"), "serverOnly", json!(true)),
        with(server_state("summary"), "derivation", named("secret")),
        server_state("copy"),
        action("hide", [set("secret", named("x"))]),
        action("publish", [set("copy", named("summary"))]),
    ];
    let by = |id| json!([{"source": "client", "path": [id], "rules": {}}]);
    assert_eq!(
        row(&nodes, "states", "secret"),
        json!({"id": "secret", "visibility": "server-only", "readBy": by("publish"), "revealedBy": ["summary"],
            "writtenBy": by("hide")})
    );
    assert_eq!(
        row(&nodes, "states", "summary"),
        json!({"id": "summary", "visibility": "everyone", "reveals": ["secret"], "writtenBy": by("hide")})
    );
    assert_eq!(row(&nodes, "actions", "publish")["reveals"], json!(["secret"]));
}

#[test]
fn a_trigger_that_passes_hidden_state_on_is_a_reader() {
    let tick = trigger("tick", json!({"kind": "interval", "everyMs": 5}), "write");
    let more = [
        with(server_state("secret"), "serverOnly", json!(true)),
        with(tick, "arguments", json!({"x": named("secret")})),
    ];
    assert_eq!(
        row(&[&writer()[..], &more].concat(), "states", "secret")["readBy"],
        json!([{"source": "timer", "path": ["tick"], "rules": {}}])
    );
}

#[test]
fn a_store_without_a_rule_admits_nobody() {
    let store = json!({"id": "files", "kind": "storage", "uploadAuthorization": named("is_staff")});
    let upload = json!({"source": "client", "path": ["files"], "rules": {"files": "is_staff"}});
    assert_eq!(
        row(&[store], "storages", "files"),
        json!({"id": "files", "readBy": [], "uploadedBy": [upload], "usedBy": []})
    );
}

#[test]
fn long_chains_and_many_branches_give_bounded_answers() {
    let mut chain = writer().to_vec();
    chain.extend((1..2000).map(|at| inner(&format!("a{at}"), [invoke(&format!("a{}", at + 1))])));
    chain.extend([inner("a2000", [invoke("write")]), action("a0", [invoke("a1")])]);
    let reached = &ask(&chain, "getReach", "a0")["states"][0];
    assert_eq!((&reached["path"][31], &reached["omittedSteps"]), (&json!("write"), &json!(2002 - 32)));
    let way = &row(&chain, "states", "orders")["writtenBy"][0];
    assert_eq!((&way["path"][0], &way["omittedSteps"]), (&json!("a0"), &json!(2002 - 32)));

    let mut diamonds = writer().to_vec();
    for level in 0..30 {
        let (sides, below) = ([format!("l{level}"), format!("r{level}")], format!("d{}", level + 1));
        diamonds.extend(sides.iter().map(|side| guarded(action(side, [invoke(&below)]), side)));
        diamonds.push(inner(&format!("d{level}"), sides.iter().map(|side| invoke(side))));
    }
    diamonds.extend([inner("d30", [invoke("write")]), action("open", [set("orders", named("x"))])]);
    let state = row(&diamonds, "states", "orders");
    assert_eq!((&state["waysOmitted"], state["writtenBy"].as_array().unwrap().len()), (&json!(true), 50));
    assert_eq!(state["writtenBy"][0], json!({"source": "client", "path": ["open"], "rules": {}}));
}

#[test]
fn a_caller_is_listed_exactly_when_its_rules_open_some_path() {
    const COUNT: usize = 7;
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let calls: Vec<Vec<_>> = (0..COUNT).map(|_| (0..COUNT).filter(|_| random.u8(..4) == 0).collect()).collect();
        let has_rule: Vec<_> = (0..COUNT).map(|_| random.bool()).collect();
        let node = |at: usize| {
            let write = set(if at == 0 { "orders" } else { "other" }, named("x"));
            let node = action(&at.to_string(), calls[at].iter().map(|to| invoke(&to.to_string())).chain([write]));
            if has_rule[at] { guarded(node, "rule") } else { node }
        };
        let nodes: Vec<_> = (0..COUNT).map(node).chain(["orders", "other"].map(server_state)).collect();
        let ways = row(&nodes, "states", "orders")["writtenBy"].take();
        let number = |text: &str| text.parse::<usize>().unwrap();
        for passed_rules in 0..1 << COUNT {
            let passes = |at: usize| !has_rule[at] || passed_rules >> at & 1 == 1;
            let mut expected = BTreeSet::new();
            for at in (0..COUNT).cycle().take(COUNT * COUNT) {
                if passes(at) && (at == 0 || calls[at].iter().any(|to| expected.contains(to))) {
                    expected.insert(at);
                }
            }
            let is_open = |way: &&Value| way["rules"].as_object().unwrap().keys().all(|id| passes(number(id)));
            let open = ways.as_array().unwrap().iter().filter(is_open);
            let listed: BTreeSet<_> = open.map(|way| number(way["path"][0].as_str().unwrap())).collect();
            assert_eq!(listed, expected, "seed {seed}");
        }
    }
}
