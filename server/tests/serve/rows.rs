//! Changes row by row.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::protocol::add_task;
use crate::support::*;

fn by_rows(server: &Client, mut request: Value) -> Value {
    request["changes"] = json!("rows");
    server.ask(&request)
}

fn apply(mirror: &mut BTreeMap<u64, Value>, answer: &Value) {
    let Some(rows) = answer["rows"].get("state_tasks") else { return };
    if rows["replace"] == true {
        mirror.clear();
    }
    for id in rows["delete"].as_array().unwrap() {
        mirror.remove(&id.as_u64().unwrap()).unwrap();
    }
    mirror.extend(
        rows["put"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| (row[0].as_u64().unwrap(), row[1].clone())),
    );
}

/// The starter, with the finished tasks and their count as derived states.
fn with_views() -> String {
    let (mut graph, of) = (parse(STARTER), |id| json!({"kind": "ref", "targetId": id}));
    let is_done =
        json!({"kind": "field", "source": of("scope_seen"), "fieldId": "field_task_done"});
    let done = json!({"kind": "filter", "source": of("state_tasks"), "scopeId": "scope_seen", "predicate": is_done});
    let count = json!({"kind": "call", "function": "count", "arguments": [of("state_done")]});
    let (tasks, number) = (
        graph["nodes"]["state_tasks"]["valueType"].clone(),
        json!({"kind": "primitive", "primitive": "number"}),
    );
    for (id, value_type, derivation) in
        [("state_done", tasks, done), ("state_done_count", number, count)]
    {
        graph["nodes"][id] = json!({"id": id, "kind": "state", "authority": "server", "valueType": value_type, "derivation": derivation});
    }
    graph.to_string()
}

#[test]
fn a_mirror_that_is_kept_by_rows_agrees_with_every_snapshot() {
    let folder = Folder::with(with_views());
    let (mut server, mut random) = (Server::development(&folder), fastrand::Rng::with_seed(7));
    let mut mirror = BTreeMap::new();
    let first =
        by_rows(&server, json!({"protocol": PROTOCOL, "kind": "snapshot", "credential": "ann"}));
    apply(&mut mirror, &first);
    let mut views = first["snapshot"]["states"].clone();
    assert_eq!(views, json!({"state_done": [], "state_done_count": 0}));
    for step in 0..120 {
        if step % 40 == 39 {
            drop(server);
            server = Server::development(&folder);
        }
        let task = random
            .choice(mirror.values().collect::<Vec<_>>())
            .map_or(json!("none"), |it| it["field_task_id"].clone());
        let request = match random.u8(..4) {
            0 => invocation("ann", "action_complete_task", json!({"param_complete_task": task})),
            1 => invocation("root", "action_delete_task", json!({"param_delete_task": task})),
            _ => add_task(&format!("Task {step}")),
        };
        let (answer, states) = (by_rows(&server, request), server.snapshot("ann")["states"].take());
        assert!(mirror.len() < 5 || answer.to_string().len() < 400, "{answer}");
        apply(&mut mirror, &answer);
        answer["changes"]
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(id, value)| views[id] = value.clone());
        for id in answer["stale"].as_array().unwrap().iter().map(|id| id.as_str().unwrap()) {
            views[id] = states[id].clone();
        }
        let mut mirrored = views.clone();
        mirrored["state_tasks"] = mirror.values().cloned().collect();
        assert_eq!(mirrored, states, "after {answer}");
    }
    assert!(mirror.len() > 10 && views["state_done_count"] != 0);
}

#[test]
fn a_replay_repeats_the_rows_or_says_that_they_are_stale() {
    let folder = Folder::with(STARTER);
    let server = Server::development(&folder);
    let mut request = add_task("Once");
    request["requestId"] = json!("first");
    let (first, again) = (by_rows(&server, request.clone()), by_rows(&server, request.clone()));
    assert_eq!((&again["replayed"], &again["rows"]), (&json!(true), &first["rows"]));
    assert_eq!(server.ask(&request)["changes"]["state_tasks"][1]["field_task_title"], "Once");
    drop(server);
    let later = by_rows(&Server::development(&folder), request);
    assert_eq!((&later["rows"], &later["stale"]), (&json!({}), &json!(["state_tasks"])));
}
