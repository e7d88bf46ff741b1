//! Workflows: one event or timer among many waiting instances, and durable steps beside plain
//! actions.

use std::time::Instant;

use serde_json::{Value, json};

use super::actions::{self, CALLERS, ROUNDS};
use super::server::{STOCK, Server};
use crate::client::{Client, median};

const SAMPLES: usize = 500;
const STARTS_PER_ACTION: usize = 10_000;
const ROWS: usize = 1000;
/// The start of the virtual clock.
const START_MS: usize = 1_767_225_600_000;

fn reference(id: &str) -> Value {
    json!({"kind": "ref", "targetId": id})
}

fn primitive(name: &str) -> Value {
    json!({"kind": "primitive", "primitive": name})
}

fn add(left: Value, right: usize) -> Value {
    json!({"kind": "binary", "operator": "add", "left": left, "right": {"kind": "literal", "value": right}})
}

fn with_nodes(nodes: Vec<Value>) -> Value {
    let mut graph: Value = serde_json::from_str(STOCK).unwrap();
    for node in nodes {
        graph["nodes"][node["id"].as_str().unwrap()] = node.clone();
    }
    graph
}

/// `action_spawn` starts an instance for each of its numbers, which waits at `first`.
fn waiting_at(first: &Value) -> Value {
    let start = json!({
        "kind": "start-workflow", "workflowId": "workflow_wait",
        "arguments": {"input_number": reference("number")},
    });
    with_nodes(vec![
        json!({"id": "event_go", "kind": "event", "payloadType": primitive("number")}),
        json!({
            "id": "workflow_wait", "kind": "workflow", "entry": "wait",
            "inputs": [{"id": "input_number", "valueType": primitive("number")}],
            "steps": [first, {"id": "done", "type": "complete"}],
        }),
        json!({
            "id": "action_spawn", "kind": "action",
            "parameters": [{"id": "param_numbers", "required": true,
                "valueType": {"kind": "collection", "itemType": primitive("number")}}],
            "operations": [{"kind": "for-each", "collection": reference("param_numbers"),
                "scopeId": "number", "operations": [start]}],
        }),
    ])
}

fn for_event() -> Value {
    let is_ours = json!({"kind": "binary", "operator": "eq", "left": reference("EVENT"), "right": reference("input_number")});
    json!({"id": "wait", "type": "wait-event", "event": "event_go", "where": is_ours,
        "timeout": {"seconds": 86_400}, "next": "done"})
}

/// The instance `n` is due after `n + 1` ms.
fn for_timer() -> Value {
    json!({"id": "wait", "type": "timer", "at": add(reference("input_number"), START_MS + 1), "next": "done"})
}

/// The arguments of `action_spawn` for the numbers from 1 to `count`, in a scrambled order.
fn spawns(count: usize) -> Vec<Value> {
    let mut numbers: Vec<_> = (1..=count).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    numbers.chunks(STARTS_PER_ACTION).map(|numbers| json!({"param_numbers": numbers})).collect()
}

/// The milliseconds of a call that ends one of so many instances.
fn one_among(count: usize, first: &Value, method: &str, params: impl Fn(usize) -> Value) -> f64 {
    let mut client = Client::start();
    client.call("graph/open", json!({"document": waiting_at(first)}));
    let authority = client.call("authority/start", json!({})).0["authorityId"].take();
    let mut call = |method, mut params: Value| {
        params["authorityId"] = authority.clone();
        client.call(method, params)
    };
    for arguments in spawns(count) {
        let spawned =
            call("authority/invoke", json!({"actionId": "action_spawn", "arguments": arguments}));
        assert_eq!(spawned.0["ok"], true);
    }
    // So the instances that end from here on are the last that were updated.
    call("authority/advance", json!({"ms": 1}));
    let ms = median((0..SAMPLES).map(|sample| call(method, params(sample)).1));
    let views = call("authority/inspectWorkflows", json!({"limit": SAMPLES + 1})).0;
    let ended = views.as_array().unwrap().iter().filter(|view| view["status"] == "completed");
    assert_eq!(ended.count(), SAMPLES);
    ms
}

fn waits(sizes: &[usize]) {
    println!(
        "| Waiting instances | An event, ms | Times the first size | A due timer, ms | Times the first size |"
    );
    println!("|--:|--:|--:|--:|--:|");
    let mut first = None;
    for &count in sizes {
        let event = one_among(
            count,
            &for_event(),
            "authority/event",
            |sample| json!({"eventId": "event_go", "payload": 1 + sample * (count / SAMPLES)}),
        );
        let timer = one_among(count, &for_timer(), "authority/advance", |_| json!({"ms": 1}));
        let (first_event, first_timer) = *first.get_or_insert((event, timer));
        let (event_growth, timer_growth) = (event / first_event, timer / first_timer);
        println!("| {count} | {event:.3} | {event_growth:.2} | {timer:.3} | {timer_growth:.2} |");
    }
}

/// A workflow whose every step is `action_count`.
fn chain(length: usize) -> Value {
    let step = |number: usize| {
        json!({
            "id": format!("step_{number}"), "type": "action", "action": "action_count",
            "arguments": {"param_id": reference("input_id"), "param_count": add(reference("input_count"), number)},
            "next": format!("step_{}", number + 1),
        })
    };
    let end = json!({"id": format!("step_{length}"), "type": "complete"});
    let steps: Vec<_> = (0..length).map(step).chain([end]).collect();
    with_nodes(vec![
        json!({"id": "policy_anyone", "kind": "authorization-policy", "allow": {"kind": "literal", "value": true}}),
        json!({
            "id": "workflow_chain", "kind": "workflow", "startPolicy": "policy_anyone",
            "inputs": [{"id": "input_id", "valueType": primitive("string")}, {"id": "input_count", "valueType": primitive("number")}],
            "entry": "step_0", "steps": steps,
        }),
    ])
}

fn steps() {
    println!(
        "| Steps of each instance | {CALLERS} instances, steps a second | {CALLERS} callers, actions a second | Times the actions |"
    );
    println!("|--:|--:|--:|--:|");
    for length in [1, 5, 25] {
        let server = Server::start_on(&chain(length).to_string(), "{}", json!({}), &[], ROWS);
        let round = |_| {
            let starts = actions::rate(&server, ROWS, CALLERS, |connection, id, count| {
                let answer = connection.request(&json!({
                    "kind": "workflow", "protocol": "axiom.protocol.v1", "call": "startWorkflow",
                    "workflowId": "workflow_chain",
                    "arguments": {"input_id": id, "input_count": count * 100},
                }));
                assert_eq!(answer["result"]["status"], "completed");
            });
            [starts * length as f64, actions::served(&server, ROWS, CALLERS)]
        };
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        let [steps, plain] = [0, 1].map(|figure| median(rounds.iter().map(|round| round[figure])));
        println!("| {length} | {steps:.0} | {plain:.0} | {:.2} |", steps / plain);
    }
}

/// What so many waiting instances cost a server.
fn held(count: usize) {
    let graph = waiting_at(&for_event()).to_string();
    let server = Server::start_on(&graph, "{}", json!({}), &[], ROWS);
    let (mut connection, spawns, start) = (server.connect(), spawns(count), Instant::now());
    for arguments in spawns {
        connection.invoke("action_spawn", arguments);
    }
    let (rate, resident) =
        (count as f64 / start.elapsed().as_secs_f64(), server.memory_mib("VmRSS:"));
    println!("| Waiting instances | Durable starts a second, by `for-each` | Resident, MiB |");
    println!("|--:|--:|--:|");
    println!("| {count} | {rate:.0} | {resident:.0} |");
}

/// Waking another core costs several times what these calls do, and happens in some runs only.
fn on_one_core(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            #[cfg(target_os = "linux")]
            {
                let mut cores = rustix::thread::CpuSet::new();
                cores.set(rustix::thread::sched_getcpu());
                rustix::thread::sched_setaffinity(None, &cores).unwrap();
            }
            work();
        });
    });
}

pub fn run(sizes: &[usize]) {
    on_one_core(|| waits(sizes));
    println!();
    steps();
    println!();
    held(*sizes.iter().max().unwrap());
}
