use serde_json::{Value, json};

use super::{greeting, text};
use crate::support::{Folder, GRAPH, STARTER, addition, assert_has, parse};

fn call(id: u32, tool: &str, arguments: &str) -> String {
    let params = format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#)
}

/// Sends the greeting and all the lines at once, ends the input, and gives the answers but the
/// greeting's.
fn answers(folder: &Folder, lines: &[String]) -> Vec<Value> {
    let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": greeting()});
    let ran =
        folder.pipe(&["mcp", GRAPH], format!("\u{feff}{hello}\r\n{}", lines.join("\r\n"))).exits(0);
    ran.stdout.lines().map(parse).filter(|answer| answer["id"] != 0).collect()
}

fn result(answers: &[Value], id: u32) -> Value {
    parse(text(
        &answers.iter().find(|answer| answer["id"] == id).unwrap()["result"]["content"][0]["text"],
    ))
}

#[test]
fn calls_sent_at_once_take_effect_in_order_and_outlive_the_input() {
    let change = |id: u32| {
        call(id, "change", &json!({"operations": [addition(&format!("c{id}"))]}).to_string())
    };
    let mut lines: Vec<_> = (1..=80).map(change).collect();
    lines.push(call(81, "authority", r#"{"method":"start"}"#));
    lines.push(call(82, "authority", r#"{"method":"blobLog","authorityId":"authority_1"}"#));
    let answers = answers(&Folder::with(STARTER), &lines);
    for id in 1..=80 {
        assert_eq!(result(&answers, id)["revision"], id);
    }
    assert_eq!(result(&answers, 82), json!([]));
}

#[test]
fn a_bad_line_gets_an_error_and_ends_nothing() {
    let too_deep =
        call(1, "query", &format!(r#"{{"a":{}{}}}"#, "[".repeat(5_000), "]".repeat(5_000)));
    let stray = r#"{"jsonrpc":"2.0","id":9,"result":{}}"#;
    let mut lines = ["{", "", "[]", stray, &too_deep].map(String::from).to_vec();
    lines.push(call(2, "query", r#"{"method":"getNode","id":"state_tasks"}"#));
    let answers = answers(&Folder::with(STARTER), &lines);
    let codes: Vec<_> =
        answers.iter().filter_map(|answer| answer["error"]["code"].as_i64()).collect();
    assert_eq!((codes, &answers[2]["id"]), (vec![-32700, -32600, -32600], &json!(1)));
    assert_eq!(result(&answers, 2)["id"], "state_tasks");
}

#[test]
fn deep_json_and_half_a_surrogate_pair_are_taken() {
    let not = r#"{"kind":"unary","operator":"not","operand":"#;
    let expression =
        format!(r#"{}{{"kind":"literal","value":true}}{}"#, not.repeat(1_000), "}".repeat(1_000));
    let constraint = format!(r#"{{"id":"deep","name":"cut \ud83d","expression":{expression}}}"#);
    let change = call(
        1,
        "change",
        &format!(r#"{{"operations":[{{"op":"addConstraint","constraint":{constraint}}}]}}"#),
    );
    let folder = Folder::with(STARTER);
    assert_eq!(result(&answers(&folder, &[change]), 1)["committed"], true);
    assert_has(&folder.read(GRAPH), "cut \u{fffd}");
}

#[test]
fn a_cancelled_call_does_not_keep_the_server_alive() {
    let lines = [
        call(1, "authority", r#"{"method":"start","clock":"real"}"#),
        call(2, "authority", r#"{"method":"advance","authorityId":"authority_1","ms":600000}"#),
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}})
            .to_string(),
    ];
    let answers = answers(&Folder::with(STARTER), &lines);
    assert_eq!(answers.iter().map(|answer| &answer["id"]).collect::<Vec<_>>(), [1]);
}

/// The lines that answer `batches` in a session of this version of the protocol.
fn batch_answers(version: &str, batches: &[&[&str]]) -> Vec<Value> {
    let mut hello =
        json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": greeting()});
    hello["params"]["protocolVersion"] = version.into();
    let lines: String = batches.iter().map(|batch| format!("\n[{}]", batch.join(","))).collect();
    let ran = Folder::with(STARTER).pipe(&["mcp", GRAPH], format!("{hello}{lines}")).exits(0);
    ran.stdout.lines().skip(1).map(parse).collect()
}

#[test]
fn a_batch_gets_one_answer_in_the_version_that_has_batches() {
    let notification = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
    let change = call(1, "change", &json!({"operations": [addition("added")]}).to_string());
    let query = call(2, "query", r#"{"method":"getNode","id":"added"}"#);
    let lines = batch_answers(
        "2025-03-26",
        &[&[notification], &[], &[&change, notification, "7", &query, &query]],
    );
    let [empty, Value::Array(answers)] = &lines[..] else { panic!("{lines:?}") };
    assert_eq!(empty["error"]["code"], -32600);
    let (refusals, results): (Vec<_>, Vec<_>) =
        answers.iter().cloned().partition(|it| it["error"]["code"] == -32600);
    assert_eq!((refusals.len(), results.len()), (2, 2));
    assert_eq!(
        (&result(&results, 1)["committed"], &result(&results, 2)["id"]),
        (&json!(true), &json!("added"))
    );

    let refused = batch_answers("2025-06-18", &[&[&change]]);
    assert_has(text(&refused[0]["error"]["message"]), "2025-03-26");
}

#[test]
fn a_cancelled_call_does_not_hold_up_its_batch() {
    let start = call(1, "authority", r#"{"method":"start","clock":"real"}"#);
    let wait =
        call(2, "authority", r#"{"method":"advance","authorityId":"authority_1","ms":600000}"#);
    let cancel = r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}"#;
    let lines = batch_answers("2025-03-26", &[&[&start, &wait], &[cancel]]);
    assert_eq!((lines.len(), &lines[0][0]["id"], &lines[0][1]), (1, &json!(1), &Value::Null));
}
