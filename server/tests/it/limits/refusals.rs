//! Past each limit comes a refusal that names it, and a server goes on.

use std::fs::File;

use serde_json::json;

use super::shapes::*;
use super::{capped, rpc, run, under};
use crate::mcp::greeting;
use crate::support::{Client, Folder, GRAPH, Ran, STARTER, assert_has, parse};

/// Every command that reads a file, with `FILE` in each place that takes one.
const READERS: [&str; 17] = [
    "check FILE",
    "query FILE getOverview",
    "graph FILE",
    "compile FILE --target server",
    "apply FILE script.json",
    "apply app.axiom.json FILE",
    "diff app.axiom.json FILE",
    "merge app.axiom.json app.axiom.json FILE",
    "test FILE",
    "deployment FILE",
    "deployment app.axiom.json --check --deployment FILE",
    "data import app.axiom.json FILE",
    "serve FILE --listen 127.0.0.1:0",
    "serve app.axiom.json --listen 127.0.0.1:0 --principals FILE",
    "serve app.axiom.json --listen 127.0.0.1:0 --deployment FILE",
    "rpc FILE",
    "mcp FILE",
];

fn every_reader_refuses(write: impl Fn(&Folder), cause: &str) {
    let folder = Folder::with(STARTER);
    folder.write("script.json", r#"{"operations": []}"#);
    write(&folder);
    for command in READERS {
        let ran = run(&folder, &command.split(' ').collect::<Vec<_>>());
        let said = ran.stdout + &ran.stderr;
        assert!(ran.status != 0 && said.contains(cause), "`{command}` said {said:.1000}");
    }
    assert_eq!(folder.read(GRAPH), STARTER);
}

#[test]
fn a_file_that_is_too_large() {
    every_reader_refuses(
        |folder| File::create(folder.path("FILE")).unwrap().set_len(1 << 40).unwrap(),
        "1 GiB",
    );
}

#[test]
fn a_file_that_nests_too_deep() {
    let deep = format!("{}1{}", r#"{"a":"#.repeat(100_000), "}".repeat(100_000));
    let text = format!(
        r#"{{"format":"axiom.data.v1","metadata":{deep},"id":"a","name":"A","version":"1","nodes":{{}},"edges":{{}}}}"#
    );
    every_reader_refuses(|folder| folder.write("FILE", &text), "2048");
}

#[test]
fn a_message_that_is_too_long() {
    let folder = Folder::empty();
    let body = vec![b'x'; (256 << 20) + 1];
    let initialize = |params| {
        json!({"jsonrpc": "2.0", "id": 7, "method": "initialize", "params": params}).to_string()
    };
    let framed = |length: usize| format!("Content-Length: {length}\r\n\r\n");
    let for_editor = initialize(json!({"capabilities": {}}));
    for (server, before, after) in [
        ("mcp", String::new(), format!("\n{}\n", initialize(greeting()))),
        ("lsp", framed(body.len()), framed(for_editor.len()) + &for_editor),
    ] {
        let ran = Ran::of(
            capped(&folder, &[server]),
            &[before.as_bytes(), &body, after.as_bytes()].concat(),
        )
        .exits(0);
        assert_has(&ran.stdout, "256 MiB");
        assert_has(&ran.stdout, "serverInfo");
    }
}

#[test]
fn a_batch_that_is_too_long() {
    let batch = format!("[{}1]\n", "1,".repeat(100_000));
    let ran = Ran::of(capped(&Folder::empty(), &["rpc"]), batch.as_bytes()).exits(0);
    assert_eq!(parse(&ran.stdout)["error"]["data"]["code"], "LIMIT_EXCEEDED");
}

#[test]
#[ignore = "needs ten seconds without optimisation"]
fn one_open_transaction_too_many() {
    let begin = json!({"jsonrpc": "2.0", "id": 1, "method": "transaction/begin"});
    let ran = Ran::of(
        capped(&Folder::with(STARTER), &["rpc", GRAPH]),
        format!("{begin}\n").repeat(100_001).as_bytes(),
    );
    assert_eq!(ran.stdout.lines().position(|line| line.contains("LIMIT_EXCEEDED")), Some(100_000));
}

#[test]
fn one_authority_too_many() {
    let folder = Folder::with(Shape::new().text());
    // Each reserves a stack that it hardly touches, which a cap on memory would count in full.
    let mut client = Client::start(under("ulimit -t 120", &folder, &["rpc", GRAPH]));
    for _ in 0..1000 {
        client.call("authority/start", json!({}));
    }
    client.refused("LIMIT_EXCEEDED", "authority/start", json!({}));
    client.call("authority/dispose", json!({"authorityId": "authority_1"}));
    client.call("authority/start", json!({}));
}

#[test]
fn an_invocation_whose_work_doubles() {
    let twice = |previous: &str, x| use_of(previous, use_of(previous, x));
    let text = literal("x".repeat(80_000));
    let compared = json!({"kind": "binary", "operator": "eq", "left": text, "right": text});
    // The comparison spends many steps in little time.
    let first = json!({"kind": "expression", "parameters": [{"id": "named0_x"}], "expression":
        {"kind": "conditional", "condition": compared, "whenTrue": literal(2), "whenFalse": literal(3)}});
    let shape = Shape::new().definitions(DOUBLINGS, twice).with("named0", first);
    let shape = shape.starting([set_base(literal(5)), set_base(use_of("named_top", literal(1)))]);
    let costly = shape
        .chain("derived", "base", 100, |_, _| derived(number(), use_of("named_top", literal(1))));
    let folder = Folder::with(costly.text());
    let mut client = rpc(&folder);
    let authority = client.call("authority/start", json!({}))["authorityId"].clone();
    let result =
        client.call("authority/invoke", json!({"authorityId": authority, "actionId": "start"}));
    assert_eq!(result["diagnostics"][0]["code"], "LIMIT_EXCEEDED");
    let answer = client.call("authority/snapshot", json!({"authorityId": authority}));
    assert_has(&answer["snapshot"]["failed"].to_string(), "derived_top");
    assert_eq!(
        client.call("authority/getState", json!({"authorityId": authority, "stateId": "base"})),
        1
    );
}
