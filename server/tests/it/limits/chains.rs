//! Long chains, and definitions that double at each level, through every way in.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::shapes::*;
use super::{capped, rpc, run};
use crate::lsp::editor::{Editor, uri};
use crate::mcp::greeting;
use crate::support::{Client, Folder, GRAPH, assert_has, parse};

fn long() -> Folder {
    Folder::with(Shape::of_each_kind(LONG, 1).text())
}

fn doubling() -> Folder {
    Folder::with(Shape::of_each_kind(DOUBLINGS, 2).text())
}

/// Both ends of the chains that a parameter of a query can name.
fn values_of(parameter: &str) -> Vec<Value> {
    let ids = |ids: &[&str]| ids.iter().map(|id| json!(id)).collect();
    match parameter {
        "id" | "root" => ids(&["base", "named0", "named_top", "action_top", "box_top"]),
        "stateId" => ids(&["base", "derived_top"]),
        "actionId" => ids(&["action0", "action_top"]),
        "nodeId" => ids(&["button"]),
        "expression" => vec![use_of("named_top", read("derived_top"))],
        "location" => vec![json!({"$loc": "base"})],
        _ => ids(&["view"]),
    }
}

fn every_method_answers(folder: &Folder, length: usize) {
    let mut client = rpc(folder);
    assert_eq!(client.call("graph/validate", json!({}))["valid"], true);
    let document = client.call("rpc.discover", json!({}));
    let mut answered = 0;
    for method in document["methods"].as_array().unwrap() {
        let Some(name) = method["name"].as_str().filter(|name| name.starts_with("query/")) else {
            continue;
        };
        let required =
            method["params"].as_array().unwrap().iter().find(|it| it["required"] == true);
        let key = required.map_or("transactionId", |it| it["name"].as_str().unwrap());
        for value in required.map_or(vec![Value::Null], |_| values_of(key)) {
            let answer = client.ask(name, json!({key: value, "detail": "id"}));
            assert_ne!(answer["error"]["code"], -32603, "{name}: {answer}");
            answered += usize::from(answer.get("result").is_some());
        }
    }
    assert!(answered > 100, "{answered}");

    let ir = client.call("graph/compile", json!({"target": "server"}));
    assert_eq!(ir["expressionDefs"].as_object().unwrap().len(), length + 1);
    let authority = client.call("authority/start", json!({}))["authorityId"].clone();
    let result =
        client.call("authority/invoke", json!({"authorityId": authority, "actionId": "start"}));
    assert_eq!(result["changes"]["derived_top"], 2);
    client.commit(json!({"op": "removeNode", "id": "view", "cascade": true}));
    assert_eq!(client.node("button"), Value::Null);
}

fn every_command_ends(folder: &Folder) {
    let text = folder.read(GRAPH);
    folder.write("ours.json", text.replace(r#""Go""#, r#""Went""#));
    folder.write("theirs.json", text.replace(r#""initialValue":1"#, r#""initialValue":7"#));
    let steps = json!([{"kind": "invoke", "actionId": "start", "expect": {"ok": true}}]);
    folder.write("a.axiom-test.json", json!({"graph": GRAPH, "steps": steps}).to_string());
    folder.write(
        "script.json",
        r#"{"operations": [{"op": "renameId", "from": "named0", "to": "first"}]}"#,
    );
    for (command, printed) in [
        ("check app.axiom.json --format json", r#""valid": true"#),
        ("compile app.axiom.json --target client", "box_top"),
        ("graph app.axiom.json --focus derived_top --depth 80 --format svg", "derived_top"),
        ("diff app.axiom.json theirs.json", "base"),
        ("merge app.axiom.json ours.json theirs.json", ""),
        ("test a.axiom-test.json --timeout 600", "1 passed"),
        ("apply app.axiom.json script.json --format json", r#""committed": true"#),
    ] {
        assert_has(&run(folder, &command.split(' ').collect::<Vec<_>>()).exits(0).stdout, printed);
    }
    assert_has(&folder.read("ours.json"), r#""initialValue":7"#);
}

fn every_server_answers(folder: &Folder) {
    let mut agent = Client::start(capped(folder, &["mcp", GRAPH]));
    agent.call("initialize", greeting());
    let question = json!({"method": "getMutationImpact", "params": {"location": {"$loc": "base"}}});
    assert_has(
        &agent.call("tools/call", json!({"name": "query", "arguments": question})).to_string(),
        "derived1",
    );

    let (mut editor, uri) = (Editor::run_by(capped(folder, &["lsp"])), uri(folder, GRAPH));
    editor.call("initialize", json!({"capabilities": {"textDocument": {"diagnostic": {}}}}));
    editor.notify("initialized", json!({}));
    editor.open(&uri, &folder.read(GRAPH));
    assert_eq!(editor.about(&uri, "diagnostic", json!({}))["kind"], "full");
    assert_has(
        &editor.at(&uri, "hover", r#""expressionId":"na|med_top""#).to_string(),
        "named_top",
    );

    let mut server = capped(folder, &["serve", GRAPH, "--listen", "127.0.0.1:0"]).spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let request = json!({"protocol": "axiom.protocol.v1", "kind": "invoke", "actionId": "start"});
    let post = reqwest::blocking::Client::builder().no_proxy().timeout(None).build().unwrap();
    let post = post.post(format!("{}/axiom", line.trim_start_matches("listening on ")));
    let answer = post.header("content-type", "application/json").body(request.to_string()).send();
    let answer = answer.and_then(|answer| answer.text());
    server.kill().unwrap();
    server.wait().unwrap();
    let answer = answer.unwrap();
    assert_eq!(parse(&answer)["changes"]["derived_top"], 2, "{answer:.1000}");
}

#[test]
fn doubling_definitions_pass_through_every_way_in() {
    let folder = doubling();
    every_server_answers(&folder);
    every_command_ends(&folder);
    every_method_answers(&doubling(), DOUBLINGS);
}

#[test]
#[ignore = "needs minutes without optimisation"]
fn long_chains_pass_through_every_method() {
    every_method_answers(&long(), LONG);
}

#[test]
#[ignore = "needs minutes without optimisation"]
fn long_chains_pass_through_every_command_and_server() {
    let folder = long();
    every_server_answers(&folder);
    every_command_ends(&folder);
}

#[test]
fn an_answer_that_is_the_square_of_a_chain_is_refused() {
    const LENGTH: usize = 1700;
    let own = |id: &str| format!("{id}_state");
    let mut shape =
        Shape::new().with("named0", json!({"kind": "expression", "expression": literal(1)}));
    shape = shape.chain("named", "named0", LENGTH, |id, previous| {
        let below = json!({"kind": "expression-ref", "expressionId": previous});
        json!({"kind": "expression", "expression": first_of(vec![below, read(&own(id))])})
    });
    shape = shape.chain("action", "start", LENGTH, |id, previous| {
        let target = json!({"kind": "state", "stateId": own(&id.replace("action", "named"))});
        let set = json!({"kind": "set", "target": target, "value": literal(2)});
        json!({"kind": "action", "operations": [set, {"kind": "invoke", "actionId": previous}]})
    });
    for id in (1..LENGTH).map(|n| format!("named{n}")).chain(["named_top".into()]) {
        shape = shape.with(
            &own(&id),
            json!({"kind": "state", "authority": "server", "valueType": number()}),
        );
    }
    let folder = Folder::with(shape.text());
    let mut client = rpc(&folder);
    let readers =
        client.call("query/getReaders", json!({"stateId": "named1_state", "detail": "id"}));
    assert_eq!(readers.as_array().unwrap().len(), LENGTH);
    for (method, params) in [
        ("query/getActionsAffectingServerState", json!({})),
        ("query/getSubgraph", json!({"root": "named1_state", "depth": 3})),
        ("graph/compile", json!({"target": "client"})),
    ] {
        assert_eq!(
            client.ask(method, params)["error"]["data"]["code"],
            "LIMIT_EXCEEDED",
            "{method}"
        );
    }
}

fn report_on(shape: Shape) -> Value {
    rpc(&Folder::with(shape.text())).call("graph/validate", json!({}))
}

fn count(findings: &Value, code: &str) -> usize {
    findings.as_array().unwrap().iter().filter(|finding| finding["code"] == code).count()
}

#[test]
fn a_type_that_doubles_becomes_unknown() {
    let confusions = |levels| {
        let group =
            |x| json!({"kind": "group", "source": x, "scopeId": "member", "by": read("member")});
        let list =
            json!({"kind": "state", "valueType": {"kind": "collection", "itemType": number()}});
        let wrong = json!({"kind": "state", "valueType": number(), "derivation": use_of("named_top", read("list"))});
        let shape = Shape::new().definitions(levels, |previous, x| use_of(previous, group(x)));
        count(&report_on(shape.with("list", list).with("wrong", wrong))["lints"], "TYPE_CONFUSION")
    };
    assert_eq!([confusions(4), confusions(DOUBLINGS)], [1, 0]);
}

#[test]
fn a_long_cycle_of_definitions_is_reported_once() {
    let reports = |length: usize| {
        let closing = json!({"kind": "expression", "expression": use_of("named_top", literal(1))});
        let shape = Shape::new().definitions(length - 1, use_of).with("named0", closing);
        count(&report_on(shape)["errors"], "EXPRESSION_DEF_CYCLE")
    };
    assert_eq!([reports(64), reports(65), reports(2000)], [64, 1, 1]);
}

#[test]
fn only_the_innermost_of_many_nested_regions_are_judged() {
    let forms =
        Shape::new().with("text", json!({"kind": "text", "value": "Hello"})).showing("form_top");
    let forms = forms.chain(
        "form",
        "text",
        1000,
        |_, it| json!({"kind": "form", "target": literal(1), "children": [it]}),
    );
    let folder = Folder::with(forms.text());
    let mut client = rpc(&folder);
    assert_eq!(
        count(&client.call("graph/validate", json!({}))["warnings"], "FORM_WITHOUT_PRIMARY_ACTION"),
        16
    );
    assert_eq!(
        client.call("query/getFormsWithoutPrimaryAction", json!({})).as_array().unwrap().len(),
        16
    );
    assert_eq!(
        client.call("query/getFormStructure", json!({"formId": "form16"}))["formId"],
        "form16"
    );
    assert_has(
        &client.ask("query/getFormStructure", json!({"formId": "form17"})).to_string(),
        "past the limit",
    );
}

#[test]
fn derived_values_that_double_are_too_big_for_an_answer() {
    let pair = |id: &str| json!({"kind": "object", "entries": [{"fieldId": "a", "value": read(id)}, {"fieldId": "b", "value": read(id)}]});
    let fields = json!([{"id": "a", "valueType": number()}, {"id": "b", "valueType": number()}]);
    let shape = Shape::new()
        .with("pair", json!({"kind": "entity", "fields": fields}))
        // Text is the cheapest weight to send.
        .with(
            "text",
            derived(
                json!({"kind": "primitive", "primitive": "string"}),
                literal("x".repeat(100_000)),
            ),
        )
        .chain("value", "text", DOUBLINGS, |_, it| {
            derived(json!({"kind": "entity", "entityId": "pair"}), pair(it))
        });
    let folder = Folder::with(shape.text());
    let mut client = rpc(&folder);
    let authority = client.call("authority/start", json!({}))["authorityId"].clone();
    let answer = client.call("authority/snapshot", json!({"authorityId": authority}));
    assert_has(&answer["snapshot"]["failed"].to_string(), "value_top");
    assert_eq!(
        client.call("authority/invoke", json!({"authorityId": authority, "actionId": "start"}))["ok"],
        true
    );
}
