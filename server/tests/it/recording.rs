//! `authority/record`.

use serde_json::{Value, json};

use crate::feed::{feed, merged};
use crate::support::{Client, Folder, GRAPH, assert_has, parse};

fn on(client: &mut Client, authority: &Value, method: &str, params: Value) -> Value {
    client.ask(&format!("authority/{method}"), merged(authority.clone(), params))["result"].take()
}

#[track_caller]
fn run(folder: &Folder, scenario: &Value, status: i32) -> String {
    folder.write("recorded.axiom-test.json", scenario.to_string());
    folder.run(&["test", "recorded.axiom-test.json"]).exits(status).stdout
}

fn world() -> Value {
    let answer = json!({"result": {"ok": true, "value": "\"<b>|\n::error::"}, "resolveAfterMs": 5});
    json!({"principals": {"ada": {}}, "externalAdapters": {"broker": {"query": [answer]}}, "blobStores": null,
        "initialState": [{"stateId": "last", "value": 3}]})
}

#[test]
fn any_calls_give_a_scenario_that_passes() {
    let calls = json!([
        ["invoke", {"actionId": "record", "arguments": {"value": 0.1}, "requestId": "once"}],
        ["invoke", {"actionId": "record", "arguments": {"value": 0}, "credential": "ada"}],
        ["invoke", {"actionId": "record", "arguments": {"value": 9}, "dryRun": true}],
        ["invoke", {"actionId": "ask"}], ["invoke", {"actionId": "nothing"}], ["invoke", {"misspelt": 1}],
        ["invoke", {"actionId": "keep", "arguments": {"key": "blob-1"}}],
        ["event", {"eventId": "reading", "payload": -1}], ["event", {"eventId": "reading", "payload": {}}],
        ["deliver", {"subscriptionId": "readings", "payloads": [1, -1, "x"]}],
        ["deliver", {"subscriptionId": "readings", "payloads": [2, 3], "burst": true}],
        ["stageBlob", {"storageId": "files", "mediaType": "text/plain", "base64": "/w=="}],
        ["stageBlob", {"storageId": "files", "mediaType": "image/png", "text": ""}],
        ["readBlob", {"storageId": "files", "key": "blob-1"}], ["listBlobs", {"storageId": "files"}],
        ["sweepStaged", {"storageId": "files", "olderThanMs": 10}], ["advance", {"ms": 15}], ["advance", {"ms": 2000}],
        ["disconnect", {"subscriptionId": "readings"}], ["activate", {"subscriptionId": "readings"}],
        ["getState", {"stateId": "label"}], ["getState", {"stateId": "nothing"}], ["snapshot", {}], ["restart", {}],
        ["subscriptionLog", {}], ["blobLog", {}], ["effectLog", {}], ["mutationLog", {}], ["stop", {}],
        ["checkState", {}], ["record", {}],
    ]);
    let folder = feed();
    let mut client = folder.serve();
    for seed in 0..12 {
        let (mut rng, authority) =
            (fastrand::Rng::with_seed(seed), client.call("authority/start", world()));
        for _ in 0..60 {
            let call = rng.choice(calls.as_array().unwrap()).unwrap();
            on(&mut client, &authority, call[0].as_str().unwrap(), call[1].clone());
        }
        let scenario = on(&mut client, &authority, "record", json!({}));
        assert_eq!((&scenario["graph"], &scenario["description"]), (&json!(GRAPH), &Value::Null));
        assert!(scenario["steps"].as_array().unwrap().len() > 30);
        run(&folder, &scenario, 0);
    }
}

#[test]
fn it_expects_outcomes_and_not_wording() {
    let folder = feed();
    let mut client = folder.serve();
    let authority = client.call("authority/start", json!({}));
    for value in [0, 4] {
        on(
            &mut client,
            &authority,
            "invoke",
            json!({"actionId": "record", "arguments": {"value": value}}),
        );
    }
    let scenario = on(&mut client, &authority, "record", json!({"name": "\"<b>|\n::error::"}));
    let error = json!({"code": "PRECONDITION_FAILED", "details": {"failureMode": "too-low"}});
    assert_eq!(scenario["steps"][0]["expect"], json!({"ok": false, "diagnostics": [error]}));
    assert_eq!(scenario["expectedState"]["last"], 4);
    assert!(!run(&folder, &scenario, 0).contains("\n::error::"));

    folder.write(GRAPH, folder.read(GRAPH).replace("\"gt\"", "\"gte\""));
    assert_has(&run(&folder, &scenario, 1), "step 0");
}

#[test]
fn what_is_in_no_file_is_embedded_unless_a_graph_is_named() {
    let folder = feed();
    let mut client = folder.serve();
    let changed = merged(client.node("last"), json!({"initialValue": 5}));
    let transaction =
        json!({"transactionId": client.stage(json!({"op": "updateNode", "node": changed}))});
    let authority = client.call("authority/start", transaction.clone());
    on(&mut client, &authority, "getState", json!({"stateId": "last"}));
    let embedded = on(&mut client, &authority, "record", json!({}));
    assert_has(embedded["description"].as_str().unwrap(), "compiled copy");
    run(&folder, &embedded, 0);
    let named = on(&mut client, &authority, "record", json!({"graph": GRAPH}));
    run(&folder, &named, 1);
    client.call("transaction/commit", transaction);
    assert_eq!(on(&mut client, &authority, "record", json!({})), named);
    run(&folder, &named, 0);

    client.call("graph/open", json!({"document": parse(&folder.read(GRAPH))}));
    let authority = client.call("authority/start", json!({}));
    run(&Folder::empty(), &on(&mut client, &authority, "record", json!({})), 0);
}

#[test]
fn it_stops_where_a_replay_could_not_follow_and_says_so() {
    let folder = feed();
    let mut client = folder.serve();
    let real = client.call("authority/start", json!({"clock": "real"}));
    assert_has(
        client.refused("QUERY_REFUSED", "authority/record", real)["message"].as_str().unwrap(),
        "real clock",
    );

    let authority = client.call("authority/start", json!({}));
    let huge = json!({"storageId": "files", "mediaType": "none", "text": "x".repeat(16 << 20)});
    let record = |value| ("invoke", json!({"actionId": "record", "arguments": {"value": value}}));
    for (method, params) in [record(1), ("stageBlob", huge), record(2)] {
        on(&mut client, &authority, method, params);
    }
    let scenario = on(&mut client, &authority, "record", json!({}));
    assert_has(
        scenario["description"].as_str().unwrap(),
        "It stops after call 1: the recording was full",
    );
    run(&folder, &scenario, 0);
}

#[test]
fn the_access_rules_of_a_server_are_kept() {
    let folder = Folder::empty();
    folder.run(&["init"]).exits(0);
    assert_eq!(parse(&folder.read("tasks.axiom-test.json"))["requiresPrincipal"], true);
    let mut client = folder.serve();
    let authority = client.call("authority/start", json!({"requiresPrincipal": true}));
    assert_eq!(on(&mut client, &authority, "snapshot", json!({}))["kind"], "error");
    let mut scenario = on(&mut client, &authority, "record", json!({}));
    run(&folder, &scenario, 0);
    assert_eq!(std::mem::replace(&mut scenario["requiresPrincipal"], false.into()), true);
    run(&folder, &scenario, 1);
}
