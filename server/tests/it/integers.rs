//! An integer that a double cannot hold is refused wherever an application's values come in.

use axiom_schema::protocol::Request;
use serde_json::{Value, json};

use crate::feed::feed;
use crate::mcp::{Agent, greeting};
use crate::support::{GRAPH, assert_has, parse};

const ROUNDED: u64 = (1 << 53) + 1;
const ADVICE: &str = "send it as text";

#[test]
fn in_the_parameters_of_an_authority() {
    let folder = feed();
    let mut client = folder.serve();
    let id = client.call("authority/start", json!({}))["authorityId"].clone();
    let response = json!({"result": {"ok": true, "value": ROUNDED}});
    for (method, params, pointer) in [
        (
            "invoke",
            json!({"authorityId": id, "actionId": "record", "arguments": {"value": ROUNDED}}),
            "/arguments/value",
        ),
        ("event", json!({"authorityId": id, "eventId": "reading", "payload": ROUNDED}), "/payload"),
        (
            "deliver",
            json!({"authorityId": id, "subscriptionId": "readings", "payloads": [1, ROUNDED]}),
            "/payloads/1",
        ),
        ("start", json!({"principals": {"a/b": {"id": ROUNDED}}}), "/principals/a~1b/id"),
        (
            "start",
            json!({"initialState": [{"stateId": "last", "value": ROUNDED}]}),
            "/initialState/0/value",
        ),
        (
            "start",
            json!({"externalAdapters": {"broker": {"query": [response]}}}),
            "/externalAdapters/broker/query/0/result/value",
        ),
    ] {
        let error = client.ask(&format!("authority/{method}"), params)["error"].take();
        assert_eq!((&error["code"], &error["data"]["pointer"]), (&json!(-32602), &json!(pointer)));
        assert_has(error["message"].as_str().unwrap(), ADVICE);
    }
    client.call(
        "authority/invoke",
        json!({"authorityId": id, "actionId": "record", "arguments": {"value": ROUNDED + 1}}),
    );
    let last = client.call("authority/getState", json!({"authorityId": id, "stateId": "last"}));
    assert_eq!(last.as_f64(), Some((ROUNDED + 1) as f64));
}

#[test]
fn in_a_scenario() {
    let folder = feed();
    folder.write(
        "a.axiom-test.json",
        format!("{{\"graph\": \"{GRAPH}\",\n\"expectedState\": {{\"last\": {ROUNDED}}}}}"),
    );
    let shown = folder.run(&["test"]).exits(1).stdout;
    for part in ["a.axiom-test.json:2:27", "/expectedState/last", ADVICE] {
        assert_has(&shown, part);
    }
}

#[test]
fn in_the_arguments_of_a_tool_but_not_in_the_id_of_a_request() {
    let folder = feed();
    let quoted =
        json!({"method": "start", "params": json!({"principals": {"a": ROUNDED}}).to_string()});
    let error = Agent::start(&folder, &[GRAPH]).refused("INVALID_PARAMS", "authority", quoted);
    assert_eq!(error["pointer"], "/params/principals/a");

    // This one is past every integer type, so only its text shows it.
    let arguments = r#"{"method": "start", "principals": {"a": 123456789012345678901234567890}}"#;
    let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": greeting()});
    let call = |arguments: &str| {
        let params = format!(r#"{{"name": "authority", "arguments": {arguments}}}"#);
        let lines = format!(
            "{hello}\n{{\"jsonrpc\": \"2.0\", \"id\": {ROUNDED}, \"method\": \"tools/call\", \"params\": {params}}}"
        );
        parse(folder.pipe(&["mcp", GRAPH], lines).stdout.lines().last().unwrap())
    };
    assert_has(
        &call(arguments).to_string(),
        &format!("/principals/a: {}", axiom_schema::json::ROUNDED_INTEGER),
    );
    let started = call(r#"{"method": "start"}"#);
    assert_eq!((&started["id"], &started["result"]["isError"]), (&json!(ROUNDED), &json!(false)));
}

#[test]
fn in_a_request_to_a_server_but_not_in_its_unknown_keys() {
    let request = |key: &str| {
        let request = json!({"protocol": "axiom.protocol.v1", "kind": "invoke", "actionId": "a", key: {"n": ROUNDED}});
        Request::<Value>::parse(&request.to_string())
    };
    let error = request("arguments").unwrap_err();
    assert_has(&error.diagnostics[0].message, "in `arguments`, at line 1 column 81");
    assert_has(&error.diagnostics[0].message, ADVICE);
    assert!(request("sentAt").is_ok());
}

#[test]
fn in_an_operation_if_it_is_past_64_bits() {
    let folder = feed();
    let (before, value) =
        (folder.read(GRAPH), format!("[{ROUNDED}, -123456789012345678901234567890]"));
    let script = format!(
        r#"{{"operations": [{{"op": "setGraphProperty", "key": "metadata", "value": {{"a": {value}}}}}]}}"#
    );
    let request = format!(
        r#"{{"jsonrpc": "2.0", "id": 1, "method": "transaction/run", "params": {script}}}"#
    );
    let error = format!("/operations/0/value/a/1: {}", axiom_schema::json::ROUNDED_INTEGER);
    assert_eq!(folder.pipe(&["rpc", GRAPH], request).json()["error"]["message"], error);
    assert_has(
        &folder.pipe(&["apply", GRAPH, "-"], script).exits(1).stderr,
        &format!("<stdin>:1:97: {error}"),
    );
    assert_eq!(folder.read(GRAPH), before);
}

#[test]
fn in_an_operation_if_it_has_a_point() {
    let operation = format!(
        r#"{{"op": "setGraphProperty", "key": "metadata", "value": {{"a": {ROUNDED}.0}}}}"#
    );
    let refused =
        feed().pipe(&["apply", GRAPH, "-"], format!(r#"{{"operations": [{operation}]}}"#)).exits(1);
    assert_has(
        &refused.stderr,
        &format!("/operations/0/value/a: {}", axiom_schema::json::ROUNDED_INTEGER),
    );
}
