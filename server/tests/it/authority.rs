//! `authority/*`.

use serde_json::{Value, json};

use crate::feed::{feed, merged};
use crate::support::{Client, Folder, GRAPH, assert_has, broken, parse};

fn start(client: &mut Client, params: Value) -> Value {
    client.call("authority/start", params)
}

#[track_caller]
fn on(client: &mut Client, authority: &Value, method: &str, params: Value) -> Value {
    client.call(&format!("authority/{method}"), merged(authority.clone(), params))
}

#[track_caller]
fn state(client: &mut Client, authority: &Value, id: &str) -> Value {
    on(client, authority, "getState", json!({"stateId": id}))
}

fn record(value: i32) -> Value {
    json!({"actionId": "record", "arguments": {"value": value}})
}

#[test]
fn every_method_answers_as_discovery_says() {
    let folder = feed();
    folder.write(crate::policies::FILE, r#"{"serverTelemetry": {}}"#);
    let mut client = folder.serve();
    let document = client.call("rpc.discover", json!({}));
    let mut methods: Vec<_> = document["methods"].as_array().unwrap().iter().collect();
    methods.retain(|method| method["name"].as_str().unwrap().starts_with("authority/"));
    assert_eq!(methods.len(), 38);
    let examples = json!({
        "actionId": "ask", "eventId": "reading", "payload": 1, "payloads": [1, -1, "x"], "stateId": "last", "ms": 30,
        "subscriptionId": "readings", "storageId": "files", "mediaType": "text/plain", "size": 1, "key": "blob-1",
        "olderThanMs": 0, "operationId": "lookup", "queryId": "query_tasks",
        "workflowId": "flow", "instanceId": "wf_1",
    });
    folder.run(&["init", "tasks"]).exits(0);
    let tasks = folder.run(&["compile", "tasks/app.axiom.json", "--target", "server"]).json();
    let steps = json!([
        {"id": "sleep", "type": "timer", "after": {"seconds": 1}, "next": "end"},
        {"id": "end", "type": "complete"},
    ]);
    let waiting = json!({"contract": "axiom.server.v8", "entities": [], "states": [], "actions": {},
        "workflows": [{"id": "flow", "entry": "sleep", "steps": steps}]});
    for method in methods {
        let (name, authority) = (method["name"].as_str().unwrap(), start(&mut client, json!({})));
        let upload = json!({"storageId": "files", "mediaType": "text/plain", "text": "x"});
        on(&mut client, &authority, "stageBlob", upload);
        on(
            &mut client,
            &authority,
            "invoke",
            json!({"actionId": "keep", "arguments": {"key": "blob-1"}}),
        );
        let mut params =
            if name == "authority/stageBlob" { json!({"text": ""}) } else { json!({}) };
        for param in
            method["params"].as_array().unwrap().iter().filter(|param| param["required"] == true)
        {
            let key = param["name"].as_str().unwrap();
            params[key] = authority.get(key).unwrap_or(&examples[key]).clone();
        }
        // The feed has no table, so the methods that read one are tried on a graph that has.
        if name.to_lowercase().contains("quer") {
            let authority = start(&mut client, json!({"serverIR": tasks}));
            let live =
                on(&mut client, &authority, "openLiveQuery", json!({"queryId": "query_tasks"}));
            params = merged(params, authority);
            if let Some(id) = params.get_mut("subscriptionId") {
                id.clone_from(&live["subscriptionId"]);
            }
        }
        if name.to_lowercase().contains("workflow") {
            let authority = start(&mut client, json!({"serverIR": waiting}));
            on(&mut client, &authority, "startWorkflow", json!({"workflowId": "flow"}));
            params = merged(params, authority);
        }
        let schema =
            json!({"allOf": [method["result"]["schema"]], "components": document["components"]});
        let result = client.call(name, params);
        jsonschema::draft7::new(&schema)
            .unwrap()
            .validate(&result)
            .unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

#[test]
fn answers_fit_the_schema_of_the_protocol() {
    let folder = feed();
    let schema = jsonschema::validator_for(&folder.run(&["schema", "protocol"]).json()).unwrap();
    let mut client = folder.serve();
    let authority = start(&mut client, json!({}));
    let event = json!({"eventId": "reading", "payload": "x"});
    for (method, params) in
        [("invoke", record(1)), ("invoke", record(0)), ("snapshot", json!({})), ("event", event)]
    {
        schema.validate(&on(&mut client, &authority, method, params)).unwrap();
    }
    assert!(!schema.is_valid(&json!({"kind": "result", "protocol": "axiom.protocol.v1"})));
}

#[test]
fn a_staged_graph_runs_beside_the_committed_one() {
    let folder = feed();
    let mut client = folder.serve();
    let committed = start(&mut client, json!({}));
    let changed = merged(client.node("last"), json!({"initialValue": 5}));
    let transaction = client.stage(json!({"op": "updateNode", "node": changed}));
    let staged = start(&mut client, json!({"transactionId": transaction}));
    assert_eq!([&committed, &staged].map(|it| state(&mut client, it, "last")), [0, 5]);
    on(&mut client, &staged, "deliver", json!({"subscriptionId": "readings", "payloads": [7]}));
    assert_eq!([&committed, &staged].map(|it| state(&mut client, it, "last")), [0, 7]);
}

#[test]
fn data_is_held_against_a_staged_graph() {
    let folder = feed();
    let mut client = folder.serve();
    let authority = start(
        &mut client,
        json!({"initialState": [{"stateId": "label", "value": "old", "revision": 1}]}),
    );
    let narrowed =
        merged(client.node("label"), json!({"valueType": {"kind": "enum", "values": ["new"]}}));
    let transaction = client.stage(json!({"op": "updateNode", "node": narrowed}));
    assert_eq!(on(&mut client, &authority, "checkState", json!({}))["fits"], true);
    let check = on(&mut client, &authority, "checkState", json!({"transactionId": transaction}));
    assert_eq!(
        (&check["fits"], &check["problems"][0]["stateId"]),
        (&json!(false), &json!("label"))
    );
}

#[test]
fn requests_sent_without_waiting_keep_their_order_and_outlive_the_input() {
    let addressed = |params| merged(json!({"authorityId": "authority_1"}), params);
    let mut requests = vec![("authority/start", json!({}))];
    for value in 1..=100 {
        requests.push(("authority/invoke", addressed(record(value))));
        requests.push(("authority/getState", addressed(json!({"stateId": "last"}))));
    }
    requests.extend([
        ("authority/dispose", addressed(json!({}))),
        ("authority/stop", addressed(json!({}))),
    ]);
    let line = |(id, (method, params))| {
        format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
    };
    let ran = feed()
        .pipe(&["rpc", GRAPH], requests.into_iter().enumerate().map(line).collect::<String>())
        .exits(0);
    let mut answers: Vec<_> = ran.stdout.lines().map(parse).collect();
    answers.sort_by_key(|answer| answer["id"].as_u64());
    assert!((1..=100).all(|value| answers[2 * value]["result"] == value), "{}", ran.stdout);
    assert_eq!(answers[201].get("result"), Some(&Value::Null));
    assert_eq!(answers[202]["error"]["data"]["code"], "UNKNOWN_AUTHORITY");
}

#[test]
fn a_stalled_or_waiting_authority_holds_up_nothing_else() {
    let folder = feed();
    let mut client = folder.serve();
    let waiting = start(&mut client, json!({"clock": "real"}));
    client.send("authority/advance", merged(waiting, json!({"ms": 500_000})));
    let stalled = start(
        &mut client,
        json!({"externalAdapters": {"broker": {"query": [{"neverSettle": true}]}}}),
    );
    client.refused(
        "AUTHORITY_STALLED",
        "authority/invoke",
        merged(stalled.clone(), json!({"actionId": "ask"})),
    );
    assert_eq!(on(&mut client, &stalled, "invoke", record(3))["ok"], true);
    assert_eq!(client.node("last")["kind"], "state");
}

#[test]
fn the_real_clock_fires_timers_without_being_told() {
    let folder = feed();
    let mut client = folder.serve();
    let (frozen, real) =
        (start(&mut client, json!({})), start(&mut client, json!({"clock": "real"})));
    let has_rung = |_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        state(&mut client, &real, "alarms") == 1
    };
    assert!((0..1000).any(has_rung));
    assert_eq!(state(&mut client, &frozen, "alarms"), 0);
}

#[test]
fn opening_a_graph_drops_the_authorities_and_no_id_comes_back() {
    let folder = feed();
    let mut client = folder.serve();
    let first = start(&mut client, json!({}));
    client.call("graph/open", json!({"path": GRAPH}));
    assert_eq!(start(&mut client, json!({}))["authorityId"], "authority_2");
    client.refused("UNKNOWN_AUTHORITY", "authority/effectLog", first);
}

#[test]
fn a_start_that_fails_says_why() {
    let folder = feed();
    let ir = folder.serve().call("graph/compile", json!({"target": "server"}));
    let mut client = Client::start(folder.command(crate::support::AXIOM, &["rpc"]));
    client.refused("NO_GRAPH_OPEN", "authority/start", json!({}));
    assert_eq!(
        client.ask("authority/start", json!({"serverIr": ir}))["error"]["data"]["suggestion"],
        "serverIR"
    );
    for params in [
        json!({"serverIR": {"contract": "axiom.server.v99"}}),
        json!({"serverIR": ir, "blobStores": {}}),
    ] {
        let error = client.refused("AUTHORITY_START_FAILED", "authority/start", params);
        assert!(error["data"]["diagnostics"][0]["message"].is_string(), "{error}");
    }
    client.refused("UNKNOWN_AUTHORITY", "authority/stop", json!({"authorityId": "authority_1"}));
    let authority = start(&mut client, json!({"serverIR": ir}));
    assert_eq!(state(&mut client, &authority, "starts"), 1);
    let folder = Folder::with(broken());
    folder.serve().refused("GRAPH_INVALID", "authority/start", json!({}));
}

#[test]
fn wrong_parameters_are_named_with_their_place() {
    let folder = feed();
    let mut client = folder.serve();
    let id = start(&mut client, json!({}))["authorityId"].take();
    let upload = json!({"authorityId": id, "storageId": "files", "mediaType": "text/plain"});
    for (method, params, message) in [
        ("stop", json!({}), "missing parameter `authorityId`"),
        ("stop", json!({"authorityID": id}), "did you mean `authorityId`"),
        ("stop", json!({"authorityId": 1}), "/authorityId: expected string"),
        ("dispose", json!({"authorityId": id, "force": true}), "unknown parameter `force`"),
        (
            "invoke",
            json!({"authorityId": id, "actionId": "ask", "argument": {}}),
            "did you mean `arguments`",
        ),
        ("advance", json!({"authorityId": id, "ms": -1}), "/ms: expected at least 0"),
        ("event", json!({"authorityId": id, "eventId": "reading"}), "missing parameter `payload`"),
        ("stageBlob", merged(upload.clone(), json!({"base64": "a!"})), "/base64: "),
        ("stageBlob", upload, "either `text` or `base64`"),
        (
            "start",
            json!({"blobStores": {"files": {"object": []}}}),
            "/blobStores/files: unknown parameter `object`",
        ),
    ] {
        let error = client.ask(&format!("authority/{method}"), params)["error"].take();
        assert_eq!(error["code"], -32602, "{method}: {error}");
        assert_has(error["message"].as_str().unwrap(), message);
    }
    client.refused(
        "QUERY_REFUSED",
        "authority/getState",
        json!({"authorityId": id, "stateId": "nothing"}),
    );
}

#[test]
fn bytes_go_in_and_come_back_as_base64() {
    let folder = feed();
    let mut client = folder.serve();
    let authority = start(&mut client, json!({}));
    let upload = json!({"storageId": "files", "mediaType": "text/plain", "base64": "AP/+\r\nAQ=="});
    assert_eq!(on(&mut client, &authority, "stageBlob", upload)["ref"]["field_blob_size"], 4);
    on(
        &mut client,
        &authority,
        "invoke",
        json!({"actionId": "keep", "arguments": {"key": "blob-1"}}),
    );
    let read =
        on(&mut client, &authority, "readBlob", json!({"storageId": "files", "key": "blob-1"}));
    assert_eq!((&read["ok"], &read["base64"]), (&json!(true), &json!("AP/+AQ==")));
}

#[test]
fn a_dry_run_keeps_nothing() {
    let folder = feed();
    let mut client = folder.serve();
    let authority = start(&mut client, json!({}));
    let tried = on(
        &mut client,
        &authority,
        "invoke",
        merged(record(4), json!({"dryRun": true, "source": "system"})),
    );
    assert_eq!(
        (&tried["changes"], state(&mut client, &authority, "last")),
        (&json!({"last": 4}), json!(0))
    );
}

#[test]
fn a_start_after_a_commit_or_an_outside_change_runs_the_new_graph() {
    let folder = feed();
    let mut client = folder.serve();
    let seed = |client: &mut Client| {
        let authority = start(client, json!({}));
        client.call("authority/getState", merged(authority, json!({"stateId": "last"})))
    };
    let (original, first) = (folder.read(GRAPH), seed(&mut client));
    client
        .commit(json!({"op": "patchNode", "id": "last", "pointer": "/initialValue", "value": 77}));
    assert_eq!(seed(&mut client), 77);
    folder.write(GRAPH, original);
    assert_eq!(seed(&mut client), first);
}

#[test]
#[cfg(target_os = "linux")]
fn huge_pages_are_left_for_an_authority() {
    let has_huge_pages = |pid: u32| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        status.contains("THP_enabled:\t1")
    };
    let folder = feed();
    let mut client = folder.serve();
    assert!(!has_huge_pages(client.pid()));
    start(&mut client, json!({}));
    assert_eq!(has_huge_pages(client.pid()), has_huge_pages(std::process::id()));
}
