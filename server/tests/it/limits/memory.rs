//! A message that is under the limit on size, but too large for a cap on memory, costs only that
//! message.

use serde_json::{Value, json};

use super::under;
use crate::lsp::editor::{Editor, uri};
use crate::mcp::greeting;
use crate::support::{Client, Folder, GRAPH, Ran, STARTER, assert_has, parse};

const CAPS: [&str; 2] = ["ulimit -c 0; ulimit -v 2000000", "ulimit -c 0; ulimit -d 1000000"];

/// One that is too long to hold, one that decodes into millions of values, and a short one that
/// expands.
fn large_values() -> [String; 3] {
    let sums = vec![["1"; 100].join("+"); 5_000].join(",");
    let compact = json!({"$expr": format!("concat({sums})")}).to_string();
    [format!("\"{}\"", "x".repeat(150 << 20)), format!("[{}0]", "0,".repeat(5 << 20)), compact]
}

#[test]
fn the_refusal_has_the_id_even_if_that_comes_last() {
    let folder = Folder::with(STARTER);
    let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": greeting()});
    let after = json!({"jsonrpc": "2.0", "id": 2, "method": "ping"});
    for value in large_values() {
        let change = format!(
            r#"{{"operations": [{{"op": "setGraphProperty", "key": "metadata", "value": {value}}}]}}"#
        );
        let call = format!(r#"{{"name": "change", "arguments": {change}}}"#);
        for (server, method, params) in
            [("rpc", "transaction/run", &change), ("mcp", "tools/call", &call)]
        {
            let input = format!(
                "{hello}\n{{\"jsonrpc\": \"2.0\", \"method\": \"{method}\", \"params\": {params}, \"id\": \"big\"}}\n{after}"
            );
            for cap in CAPS {
                let ran = Ran::of(under(cap, &folder, &[server, GRAPH]), input.as_bytes()).exits(0);
                let answers: Vec<Value> = ran.stdout.lines().map(parse).collect();
                assert_eq!(
                    (&answers[1]["id"], &answers[2]["id"]),
                    (&json!("big"), &json!(2)),
                    "{server}: {cap}"
                );
                assert_has(answers[1]["error"]["message"].as_str().unwrap(), "more memory");
            }
        }
    }
    assert_eq!(folder.read(GRAPH), STARTER);
}

/// A thread that starts briefly reserves more than it keeps, so a start under [`CAPS`] is only sure
/// if a tighter cap leaves room too.
#[test]
fn the_server_starts_with_room_to_spare() {
    let folder = Folder::with(STARTER);
    Ran::of(under("ulimit -c 0; ulimit -v 1900000", &folder, &["rpc", GRAPH]), b"").exits(0);
}

#[test]
fn what_fits_is_still_taken_after_a_refusal() {
    let folder = Folder::with(STARTER);
    for cap in ["ulimit -c 0; ulimit -v 3000000", "ulimit -c 0; ulimit -d 3000000"] {
        let mut client = Client::start(under(cap, &folder, &["rpc", GRAPH]));
        let naming =
            |bytes| json!({"op": "setGraphProperty", "key": "name", "value": "x".repeat(bytes)});
        client.refused(
            "LIMIT_EXCEEDED",
            "transaction/run",
            json!({"operations": [naming(150 << 20)]}),
        );
        client.commit(naming(2 << 20));
        client.call("authority/start", json!({}));
    }
}

#[test]
fn an_editor_is_told_that_its_document_is_out_of_step() {
    let folder = Folder::empty();
    let (mut editor, uri) =
        (Editor::run_by(under(CAPS[0], &folder, &["lsp"])), uri(&folder, GRAPH));
    editor.call("initialize", json!({"capabilities": {}}));
    editor.open(&uri, STARTER);
    editor.diagnostics(&uri);
    editor.edit(&uri, 0..0, &"0,".repeat(5 << 20));
    assert_has(editor.expect("window/showMessage")["message"].as_str().unwrap(), "opened again");
    editor.expect("textDocument/publishDiagnostics");
    assert_has(editor.receive()["error"]["message"].as_str().unwrap(), "more memory");
    assert_eq!(editor.about(&uri, "documentSymbol", json!({})), Value::Null);
    editor.open(&uri, STARTER);
    assert!(editor.diagnostics(&uri).is_empty());
}
