//! What cannot be brought about from outside: a panic, and a queue that is full before the first
//! message runs.

use serde_json::{Value, json};

use super::*;

const URI: &str = "untitled:1";
const GRAPH: &str = include_str!("../../tests/starter/app.axiom.json");

impl Backend {
    /// While it holds the documents.
    async fn panic(&self) -> tower_lsp::jsonrpc::Result<()> {
        let _state = self.state();
        panic!("on purpose")
    }
}

/// What is sent after the answer to `initialize`, when `calls` are already waiting behind the
/// opening of a graph.
fn served(calls: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let document = json!({"uri": URI, "languageId": "json", "version": 0, "text": GRAPH});
    let opening = [
        json!({"id": 0, "method": "initialize", "params": {"capabilities": {}}}),
        json!({"method": "textDocument/didOpen", "params": {"textDocument": document}}),
    ];
    let (sender, input) = mpsc::channel();
    for mut call in opening.into_iter().chain(calls) {
        call["jsonrpc"] = "2.0".into();
        sender
            .send((Incoming::Call(serde_json::from_value(call).unwrap()), Reservation::default()))
            .unwrap();
    }
    drop(sender);
    let (service, _) =
        LspService::build(|_| Backend::default()).custom_method("panic", Backend::panic).finish();
    let mut sent = Vec::new();
    let write = |bytes: Vec<u8>| {
        sent.push(serde_json::from_str(
            String::from_utf8(bytes).unwrap().split_once("\r\n\r\n").unwrap().1,
        )?);
        Ok(())
    };
    axiom_schema::with_stack(|| Worker::new(service, write).run(&input)).unwrap();
    sent.split_off(1)
}

fn symbols(id: u32) -> Value {
    let params = json!({"textDocument": {"uri": URI}});
    json!({"id": id, "method": "textDocument/documentSymbol", "params": params})
}

fn new_line(version: u32) -> Value {
    let start = json!({"line": 0, "character": 0});
    let changes = json!([{"range": {"start": start, "end": start}, "text": "\n"}]);
    let params =
        json!({"textDocument": {"uri": URI, "version": version}, "contentChanges": changes});
    json!({"method": "textDocument/didChange", "params": params})
}

#[test]
fn a_panic_costs_one_request_and_no_edit() {
    let sent = served([
        symbols(1),
        new_line(1),
        json!({"id": 2, "method": "panic"}),
        new_line(2),
        symbols(2),
    ]);
    let answers: Vec<_> = sent.iter().filter(|message| message.get("id").is_some()).collect();
    assert_eq!(answers[1]["error"]["code"], -32603);
    assert!(answers[1]["error"]["message"].as_str().unwrap().contains("on purpose"));
    let first_line = |answer: &Value| {
        answer["result"][0]["location"]["range"]["start"]["line"].as_u64().unwrap()
    };
    assert_eq!(first_line(answers[2]), first_line(answers[0]) + 2);
    assert_eq!(
        sent.last().unwrap()["params"],
        json!({"uri": URI, "diagnostics": [], "version": 2})
    );
}

#[test]
fn a_burst_of_edits_is_not_answered_one_by_one() {
    let sent = served((1..=100).map(new_line));
    assert!(sent.len() < 50, "{} publications", sent.len());
    assert_eq!(sent.last().unwrap()["params"]["version"], 100);
}

#[test]
fn a_request_that_is_cancelled_while_it_waits_does_not_run() {
    let cancel = json!({"method": "$/cancelRequest", "params": {"id": 1}});
    let sent = served([json!({"id": 1, "method": "panic"}), symbols(2), cancel]);
    let answers: Vec<_> = sent.iter().filter(|message| message.get("id").is_some()).collect();
    assert_eq!(answers[0]["error"]["code"], -32800);
    assert!(answers[1]["result"].is_array());
}
