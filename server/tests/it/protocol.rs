//! The JSON-RPC envelope, and what is said about a wrong call.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{AXIOM, Folder, GRAPH, STARTER, addition, assert_has, parse};

fn exchange(input: impl AsRef<[u8]>) -> Vec<String> {
    Folder::with(STARTER)
        .pipe(&["rpc", GRAPH], input)
        .exits(0)
        .stdout
        .lines()
        .map(str::to_owned)
        .collect()
}

fn history(id: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"graph/history"}}"#)
}

#[test]
fn an_id_comes_back_as_it_was_sent() {
    let ids = [
        "0",
        "-1",
        "1.50",
        "1e3",
        "123456789012345678901234567890",
        "null",
        r#""\u0041""#,
        r#""ключ""#,
        r#""""#,
    ];
    let answers = exchange(ids.map(|id| history(id) + "\n").concat());
    assert_eq!(answers, ids.map(|id| format!(r#"{{"jsonrpc":"2.0","id":{id},"result":[]}}"#)));
}

#[test]
fn a_bad_line_gets_an_error_and_the_server_goes_on() {
    let unclosed = "[".repeat(100_000);
    let cases: [(&[u8], i32, Value); 10] = [
        (b"hello", -32700, Value::Null),
        (b"{\"jsonrpc\":\"2.0\",\"id\":1,", -32700, Value::Null),
        (b"{\"method\":\"\xff\"}", -32700, Value::Null),
        (unclosed.as_bytes(), -32700, Value::Null),
        (b"7", -32600, Value::Null),
        (b"[]", -32600, Value::Null),
        (br#"{"id":4,"method":"graph/history"}"#, -32600, json!(4)),
        (br#"{"jsonrpc":"2.0","id":5,"method":5}"#, -32600, json!(5)),
        (br#"{"jsonrpc":"2.0","id":{},"method":"graph/history"}"#, -32600, Value::Null),
        (br#"{"jsonrpc":"2.0","id":6,"method":"graph/open","params":["a"]}"#, -32602, json!(6)),
    ];
    for (line, code, id) in cases {
        let answers = exchange([line, b"\n", history("9").as_bytes()].concat());
        let error = parse(&answers[0]);
        assert_eq!((&error["error"]["code"], &error["id"]), (&json!(code), &id), "{error}");
        assert_eq!(answers[1..], [r#"{"jsonrpc":"2.0","id":9,"result":[]}"#]);
    }
}

#[test]
fn a_bom_crlf_and_blank_lines_are_passed_over() {
    let plain = exchange(format!("{}\n{}\n", history("1"), history("2")));
    assert_eq!(plain.len(), 2);
    assert_eq!(exchange(format!("\u{feff}{}\r\n\r\n  \n\t{}", history("1"), history("2"))), plain);
}

#[test]
fn notifications_take_effect_unanswered_and_batches_keep_their_order() {
    let add = json!({"jsonrpc": "2.0", "method": "transaction/run", "params": {"operations": [addition("c")]}});
    let wrong = json!({"jsonrpc": "2.0", "method": "nothing"});
    let get = |id| json!({"jsonrpc": "2.0", "id": id, "method": "query/getNode", "params": {"id": "c", "detail": "id"}});
    let answers = exchange(format!("{wrong}\n[{wrong}]\n{}\n", json!([get(1), add, 5, get(2)])));
    assert_eq!(answers.len(), 1);
    let batch = parse(&answers[0]);
    assert_eq!(batch[0], json!({"jsonrpc": "2.0", "id": 1, "result": null}));
    assert_eq!(batch[1]["error"]["code"], -32600);
    assert_eq!(batch[2], json!({"jsonrpc": "2.0", "id": 2, "result": "c"}));
}

#[test]
fn a_client_may_send_everything_before_it_reads() {
    let request = |id| json!({"jsonrpc": "2.0", "id": id, "method": "query/getNode", "params": {"id": "action_add_task"}});
    let answers = exchange((0..3000).map(|id| format!("{}\n", request(id))).collect::<String>());
    assert!(answers.iter().map(|line| parse(line)["id"].as_u64().unwrap()).eq(0..3000));
}

#[test]
fn a_message_past_the_size_limit_is_refused() {
    let answers =
        exchange([&vec![b'x'; (256 << 20) + 5], &b"\n"[..], history("1").as_bytes()].concat());
    assert_eq!(parse(&answers[0])["error"]["data"]["code"], "LIMIT_EXCEEDED");
    assert_eq!(answers[1..], [r#"{"jsonrpc":"2.0","id":1,"result":[]}"#]);
}

#[test]
fn deep_expressions_pass_up_to_the_limit() {
    let run = |depth: usize| {
        let not = r#"{"kind":"unary","operator":"not","operand":"#.repeat(depth);
        let expression = format!(r#"{not}{{"kind":"literal","value":true}}{}"#, "}".repeat(depth));
        let operation = format!(
            r#"{{"op":"addConstraint","constraint":{{"id":"c","expression":{expression}}}}}"#
        );
        let params = format!(r#"{{"report":"delta","operations":[{operation}]}}"#);
        parse(
            &exchange(format!(
                r#"{{"jsonrpc":"2.0","id":1,"method":"transaction/run","params":{params}}}"#
            ))[0],
        )
    };
    assert_eq!(run(2000)["result"]["committed"], true);
    assert_eq!(run(100_000)["error"]["data"]["code"], "LIMIT_EXCEEDED");
}

#[test]
fn the_server_ends_quietly_when_nobody_reads() {
    let folder = Folder::with(STARTER);
    let mut server = folder.command(AXIOM, &["rpc", GRAPH]).spawn().unwrap();
    drop(server.stdout.take());
    let mut input = server.stdin.take().unwrap();
    while writeln!(input, "{}", history("1")).is_ok() {}
    assert!(server.wait().unwrap().success());
}

#[test]
fn logs_stay_off_stdout() {
    let folder = Folder::with(STARTER);
    let script = format!("echo '{}' | AXIOM_LOG=debug \"$0\" rpc {GRAPH}", history("1"));
    let output = folder.command("sh", &["-c", &script, AXIOM]).output().unwrap();
    assert_eq!(output.stdout, b"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":[]}\n");
    assert_has(&String::from_utf8_lossy(&output.stderr), "graph/history");
}

#[test]
fn the_database_logs_only_when_it_is_named() {
    let folder = Folder::with(STARTER);
    for (filter, is_heard) in [("debug", false), ("salsa=info", true)] {
        let mut command = folder.command(AXIOM, &["query", GRAPH, "getOverview"]);
        let logs = command.env("AXIOM_LOG", filter).output().unwrap().stderr;
        assert_eq!(String::from_utf8_lossy(&logs).contains("salsa"), is_heard, "{filter}");
    }
}

#[test]
fn a_wrong_call_names_the_place_and_the_nearest_spelling() {
    let run = |operation: Value| json!({"operations": [addition("c"), operation]});
    let cases = [
        ("graph/valdate", json!({}), -32601, "did you mean `graph/validate`"),
        ("getNode", json!({}), -32601, "did you mean `query/getNode`"),
        ("graph/open", json!({"pth": "a"}), -32602, "did you mean `path`"),
        ("graph/open", json!({}), -32602, "either `path` or `document`"),
        ("graph/open", json!({"path": 3}), -32602, "/path: expected string, found number"),
        ("graph/validate", json!({"report": "detla"}), -32602, "did you mean `delta`"),
        ("query/getReaders", json!({"stateID": "a"}), -32602, "did you mean `stateId`"),
        ("query/getReaders", json!({}), -32602, "missing parameter `stateId`"),
        ("query/listStorages", json!({"detial": "id"}), -32602, "did you mean `detail`"),
        ("query/listStorages", json!({"detail": "sumary"}), -32602, "did you mean `summary`"),
        ("query/getSubgraph", json!({"root": "a", "depth": "2"}), -32602, "/depth: expected"),
        ("query/getEdges", json!({"id": "a", "kinds": ["reeds"]}), -32602, "did you mean `reads`"),
        (
            "transaction/run",
            json!({"operations": [], "dryrun": true}),
            -32602,
            "did you mean `dryRun`",
        ),
        (
            "transaction/run",
            run(json!({"op": "removeNod", "id": "a"})),
            -32602,
            "did you mean `removeNode`",
        ),
        (
            "transaction/run",
            run(json!({"op": "removeField", "feildId": "a"})),
            -32602,
            "did you mean `fieldId`",
        ),
        (
            "transaction/run",
            run(json!({"op": "removeNode", "id": 1})),
            -32602,
            "/operations/1/id: expected string",
        ),
        (
            "transaction/run",
            run(json!({"id": "a"})),
            -32602,
            "/operations/1: missing parameter `op`",
        ),
    ];
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    for (method, params, code, message) in cases {
        let error = &client.ask(method, params)["error"];
        assert_eq!(error["code"], code, "{method} {message}: {error}");
        assert_has(error["message"].as_str().unwrap(), message);
    }
    assert_eq!(folder.read(GRAPH), STARTER);
}

#[test]
fn discovery_lists_methods_that_exist_with_schemas_that_their_answers_fit() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let document = client.call("rpc.discover", json!({}));
    let methods = document["methods"].as_array().unwrap();
    assert!(methods.len() > 60);
    let validator = |schema: &Value| {
        jsonschema::draft7::new(&json!({"allOf": [schema], "components": document["components"]}))
            .unwrap()
    };
    for method in methods {
        let name = method["name"].as_str().unwrap();
        assert_ne!(method["summary"], "", "{name}");
        // These need an application with a feed and a store, and have a test of their own.
        if name.starts_with("authority/") {
            continue;
        }
        let mut params = json!({});
        for param in
            method["params"].as_array().unwrap().iter().filter(|param| param["required"] == true)
        {
            params[param["name"].as_str().unwrap()] = match param["name"].as_str().unwrap() {
                "transactionId" => client.stage(json!({"op": "setTheme", "theme": {"name": name}})),
                "changeId" => client.commit(addition("reverted"))["change"]["id"].clone(),
                _ if name == "query/getReach" => json!("action_add_task"),
                _ if name == "query/analyzeLiveQuery" => {
                    let query = json!({"id": "q", "kind": "query", "source": "entity_task", "rowScopeId": "row"});
                    client.commit(json!({"op": "addNode", "node": query}));
                    json!("q")
                }
                "workflowId" => {
                    let id = name.replace("query/", "workflow_");
                    let workflow = json!({"id": id, "kind": "workflow", "entry": "wait", "steps": [
                        {"id": "wait", "type": "timer", "after": {"seconds": 5}, "next": "done"},
                        {"id": "done", "type": "complete"}]});
                    client.commit(json!({"op": "addNode", "node": workflow}));
                    json!(id)
                }
                "target" => json!("server"),
                "from" => json!({"revision": 0}),
                "operations" => json!([addition(name)]),
                "location" => json!({"kind": "state", "stateId": "state_tasks"}),
                "expression" => json!({"kind": "ref", "targetId": "state_tasks"}),
                "uxRole" => json!("primary-action"),
                "role" => json!("primary"),
                "density" => json!("comfortable"),
                "formId" => json!("form_new_task"),
                "entityId" => json!("entity_task"),
                "fieldId" => json!("field_task_title"),
                "actionId" => json!("action_add_task"),
                "nodeId" | "viewId" => json!("view_tasks"),
                _ => json!("state_tasks"),
            };
        }
        if method["params"].as_array().unwrap().iter().any(|param| param["name"] == "previous") {
            params["previous"] = json!({"nodes": {}});
        }
        let result =
            client.call(name, if name == "graph/open" { json!({"path": GRAPH}) } else { params });
        if let Err(error) = validator(&method["result"]["schema"]).validate(&result) {
            panic!("{name}: {error}");
        }
        if name == "graph/new" {
            client.call("graph/open", json!({"path": GRAPH}));
        }
    }
}

#[test]
fn a_schema_is_compared_with_an_older_graph_in_any_form() {
    let folder = Folder::with(STARTER);
    folder.write("old.axiom.json", STARTER);
    let mut client = folder.serve();
    let added = |diff: Value| json!([diff["entries"][0]["kind"], diff["entries"][0]["stateId"]]);
    let expected = json!(["state-added", "extra"]);
    let state = json!({"id": "extra", "kind": "state", "valueType": {"$type": "number"}});
    let operation = json!({"op": "addNode", "node": state});
    let staged = client.stage(operation.clone());
    assert_eq!(added(client.call("query/diffSchema", json!({"transactionId": staged}))), expected);
    client.commit(operation);
    let document = crate::support::parse(STARTER);
    let forms = [
        json!({"revision": 0}),
        json!({"path": "old.axiom.json"}),
        json!({"document": document}),
        document,
    ];
    for previous in forms {
        assert_eq!(added(client.call("query/diffSchema", json!({"previous": previous}))), expected);
    }
    let wrong = [("{}", 1), (r#"{"previous": {"file": "a"}}"#, 2), (r#"{"previous": 1}"#, 2)];
    for (params, status) in wrong {
        let refusal = folder.run(&["query", GRAPH, "migrationImpact", params]).exits(status).stderr;
        assert!(refusal.contains("`previous`"), "{refusal}");
    }
}
