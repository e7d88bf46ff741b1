//! What a server logs while it handles a request names that request.

use serde_json::{Value, json};

use crate::mcp::greeting;
use crate::support::{AXIOM, Folder, GRAPH, Ran, STARTER, assert_has};

fn request(id: Value, method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()
}

fn logs(arguments: &[&str], input: &str) -> String {
    let folder = Folder::with(STARTER);
    let mut command = folder.command(AXIOM, arguments);
    command.env("AXIOM_LOG", "axiom=debug");
    Ran::of(command, input.as_bytes()).exits(0).stderr
}

#[track_caller]
fn line_with<'a>(logs: &'a str, message: &str) -> &'a str {
    let line = logs.lines().find(|line| line.contains(message));
    line.unwrap_or_else(|| panic!("no {message:?} in:\n{logs}"))
}

#[test]
fn a_json_rpc_request_is_named_without_its_parameters() {
    let start = request(json!(-7), "authority/start", json!({"principals": {"hunter2": null}}));
    let logs = logs(&["rpc", GRAPH], &start);
    assert_has(line_with(&logs, "compiled"), r#"request{method="authority/start" id=-7}"#);
    assert!(!logs.contains("hunter2"), "{logs}");
}

#[test]
fn an_mcp_request_is_named_without_its_parameters() {
    let arguments = json!({"method": "start", "params": {"principals": {"hunter2": null}}});
    let call = json!({"name": "authority", "arguments": arguments});
    let input =
        [request(json!(0), "initialize", greeting()), request(json!(7), "tools/call", call)];
    let logs = logs(&["mcp", GRAPH], &input.join("\n"));
    assert_has(line_with(&logs, "compiled"), r#"request{method="tools/call" id=7}"#);
    assert!(!logs.contains("hunter2"), "{logs}");
}

#[test]
fn an_lsp_request_is_named_without_its_parameters() {
    let params = json!({"capabilities": {}, "initializationOptions": "hunter2"});
    let body = request(json!(7), "initialize", params);
    let logs = logs(&["lsp"], &format!("Content-Length: {}\r\n\r\n{body}", body.len()));
    assert_has(line_with(&logs, "received"), r#"request{method="initialize" id=7}"#);
    assert!(!logs.contains("hunter2"), "{logs}");
}
