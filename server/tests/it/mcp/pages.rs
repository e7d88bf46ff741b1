use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Agent, items, text};
use crate::support::{Folder, GRAPH, STARTER, addition, parse};

/// Reads the other pages, and puts their parts together.
fn whole(agent: &mut Agent, first: Value) -> Value {
    if first.get("parts").is_none() {
        return first;
    }
    let (mut answer, mut texts, mut page) = (Value::Null, BTreeMap::<String, String>::new(), first);
    loop {
        for part in items(&page["parts"]) {
            let place = place(&mut answer, text(&part["at"]));
            match (&part["value"], part["from"].as_u64()) {
                (Value::Object(members), _) => {
                    for (key, it) in members.iter() {
                        place[key] = it.clone();
                    }
                }
                (Value::Array(more), Some(from)) => {
                    for (index, it) in (from..).zip(more) {
                        *child(place, &index.to_string()) = it.clone();
                    }
                }
                _ => texts
                    .entry(text(&part["at"]).to_owned())
                    .or_default()
                    .push_str(text(&part["text"])),
            }
        }
        let Some(next) = page.get("nextPage") else { break };
        page = agent.json("next_page", json!({"page": next}));
    }
    assert_eq!(page["page"], page["pages"]);
    for (at, text) in texts.iter() {
        *place(&mut answer, at) = parse(text);
    }
    answer
}

fn place<'a>(answer: &'a mut Value, pointer: &str) -> &'a mut Value {
    axiom_schema::json::pointer_keys(pointer).fold(answer, |parent, key| child(parent, &key))
}

/// No object in these tests has a number for a key. An index past the end panics, so a list's parts
/// must be in order.
fn child<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    let Ok(index) = key.parse::<usize>() else { return &mut parent[key] };
    if parent.is_null() {
        *parent = json!([]);
    }
    let list = parent.as_array_mut().unwrap();
    if list.len() == index {
        list.push(Value::Null);
    }
    &mut list[index]
}

/// About `bytes` of JSON that is awkward to cut.
fn random(dice: &mut fastrand::Rng, bytes: usize) -> Value {
    let mut string = |length: usize| -> String {
        (0..length)
            .map(|_| {
                dice.choice(['"', '\\', '\n', ' ', '/', '~', 'é', '😀', '\u{1}', 'a']).unwrap()
            })
            .collect()
    };
    let (word, key) = (string(bytes.min(20_000) / 3), string(5));
    let count = dice.choice([1, 2, 3, 7, 300]).unwrap().min(bytes / 8 + 1);
    match dice.u8(..if bytes < 30 { 1 } else { 8 }) {
        0 => word.into(),
        1 => json!({format!("k{word}"): random(dice, bytes / 2)}),
        2..5 => (0..count).map(|_| random(dice, bytes * 9 / 10 / count)).collect(),
        _ => (0..count)
            .map(|index| (format!("k{index}{key}"), random(dice, bytes * 9 / 10 / count)))
            .collect(),
    }
}

#[test]
fn any_answer_comes_in_small_pages_that_add_up_to_it() {
    let folder = Folder::empty();
    let mut agent = Agent::start(&folder, &[]);
    for seed in 0..12 {
        let mut document = parse(STARTER);
        document["metadata"] = json!({"k": random(&mut fastrand::Rng::with_seed(seed), 150_000)});
        document["name"] = "\"".repeat(seed as usize * 3_000).into();
        folder.write(GRAPH, format!("{document:#}"));
        let opened = agent.json("open_graph", json!({"path": GRAPH}));
        assert_eq!(whole(&mut agent, opened)["name"], document["name"]);
        let first = agent.json("inspect", json!({"method": "graph/document"}));
        assert!(whole(&mut agent, first) == document, "seed {seed}");
    }
}

#[test]
fn a_long_outcome_starts_with_how_it_went_and_its_pages_outlast_later_changes() {
    let folder = Folder::with(STARTER);
    let mut agent = Agent::start(&folder, &[GRAPH]);
    let operations: Vec<_> =
        (0..1_500).map(|index| addition(&format!("constraint_{index}"))).collect();
    let first = agent.json("change", json!({"operations": operations}));
    assert_eq!(first["parts"][0]["value"]["committed"], true);
    agent.json("change", json!({"operations": [addition("later")]}));
    assert_eq!(items(&whole(&mut agent, first)["results"]).len(), 1_500);
}

#[test]
fn a_long_diff_starts_with_its_risks() {
    let (folder, mut old) = (Folder::with(STARTER), parse(STARTER));
    for index in 0..300 {
        let (id, expression) = (format!("c{index}"), json!({"kind": "literal", "value": true}));
        old["nodes"][&id] = json!({"id": id, "kind": "constraint", "name": "n".repeat(200), "expression": expression});
    }
    let diff = json!({"method": "graph/diff", "from": {"document": old}});
    let first = Agent::start(&folder, &[GRAPH]).json("inspect", diff);
    assert!(items(&first["parts"]).iter().any(|part| part["at"] == "/risks" && part["from"] == 0));
}

#[test]
fn a_long_refusal_is_paged_and_old_pages_are_let_go() {
    let folder = Folder::with(STARTER);
    let mut agent = Agent::start(&folder, &[GRAPH]);
    let rollback = json!({"method": "transaction/rollback", "transactionId": "x".repeat(50_000)});
    let firsts: Vec<_> =
        (0..17).map(|_| parse(&agent.call("inspect", rollback.clone()).0)).collect();
    assert_eq!(firsts[0]["parts"][0]["value"]["code"], "UNKNOWN_TRANSACTION");
    assert!(text(&whole(&mut agent, firsts[1].clone())["message"]).len() > 50_000);
    for page in [text(&firsts[0]["nextPage"]), "2.0", "2.99", "0.1", "x"] {
        agent.refused("UNKNOWN_PAGE", "next_page", json!({"page": page}));
    }
}

#[test]
fn a_caller_may_ask_for_larger_pages() {
    let mut document = parse(STARTER);
    document["metadata"] = json!({"numbers": (0..10_000).collect::<Vec<_>>()});
    let folder = Folder::with(document.to_string());
    let mut agent = Agent::start(&folder, &[GRAPH]);
    let mut ask = |bytes: Value| {
        let arguments = json!({"method": "graph/document", "pageBytes": bytes});
        let answer = agent.0.ask("tools/call", json!({"name": "inspect", "arguments": arguments}));
        (answer.to_string().len(), parse(text(&answer["result"]["content"][0]["text"])))
    };
    assert!((20_000..=30_000).contains(&ask(json!(30_000)).0));
    assert_eq!(ask(json!("100000")).1, document);
    assert!(ask(json!(0)).0 <= 10_000 && ask(json!("")).1["page"] == 1);
    assert_eq!(ask(json!("many")).1["code"], "INVALID_PARAMS");
}
