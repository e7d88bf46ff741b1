//! Deliveries that each touch one row, under the guards and rules that could make them read all the
//! others.

pub mod served;

use serde_json::{Value, json};

use crate::client::{Client, median};

/// Small, so that the smallest table is never more than twice its size.
const BATCH: usize = 100;
const ROUNDS: usize = 150;
const TARGET: f64 = 3.0;

fn get(target: &str) -> Value {
    json!({"kind": "ref", "targetId": target})
}

fn field(of: &str, field: &str) -> Value {
    json!({"kind": "field", "source": get(of), "fieldId": field})
}

fn compare(left: Value, operator: &str, right: Value) -> Value {
    json!({"kind": "binary", "operator": operator, "left": left, "right": right})
}

fn literal(value: usize) -> Value {
    json!({"kind": "literal", "value": value})
}

fn call(function: &str, argument: Value) -> Value {
    json!({"kind": "call", "function": function, "arguments": [argument]})
}

/// Each graph has one search, whose member is `row`.
fn search(kind: &str, predicate: Value) -> Value {
    json!({"kind": kind, "source": get("items"), "scopeId": "row", "predicate": predicate})
}

fn primitive(name: &str) -> Value {
    json!({"kind": "primitive", "primitive": name})
}

/// A derived state is worked out only when it is read, so a constraint reads it after every
/// delivery.
fn watched(derivation: Value) -> Vec<Value> {
    vec![
        json!({"id": "total", "kind": "state", "authority": "server", "valueType": primitive("number"), "derivation": derivation}),
        json!({"id": "rule", "kind": "constraint", "expression": compare(get("total"), "gte", literal(0))}),
    ]
}

/// The subscription `name`, and the action that each of its deliveries runs on the parameter
/// `name_item`.
fn feed(name: &str, guards: &[Value], operation: Value) -> [Value; 4] {
    let [event, action, trigger, parameter] =
        ["event", "action", "trigger", "item"].map(|it| format!("{name}_{it}"));
    let item = json!({"kind": "entity", "entityId": "item"});
    [
        json!({"id": name, "kind": "subscription", "integrationId": "gateway", "eventId": event, "source": name}),
        json!({"id": event, "kind": "event", "payloadType": item}),
        json!({"id": trigger, "kind": "trigger", "actionId": action, "when": {"kind": "event", "eventId": event},
            "arguments": {&parameter: get(&trigger)}}),
        json!({"id": action, "kind": "action", "invocation": {"allowedSources": ["system"]}, "guards": guards,
            "parameters": [{"id": parameter, "valueType": item, "required": true}], "operations": [operation]}),
    ]
}

fn graph(guards: &[Value], rules: Vec<Value>) -> Value {
    let items = json!({"kind": "state", "stateId": "items"});
    let row_of = |item| {
        let selector = json!({"kind": "identity", "fieldId": "key", "value": field(item, "key")});
        json!({"kind": "collection-item", "collection": items, "selector": selector})
    };
    let amount = json!({"kind": "field", "target": row_of("set_item"), "fieldId": "amount"});
    let fields = [("key", "string"), ("amount", "number")]
        .map(|(id, name)| json!({"id": id, "valueType": primitive(name), "required": true}));
    let data = [
        json!({"id": "gateway", "kind": "integration"}),
        json!({"id": "item", "kind": "entity", "identityFieldId": "key", "fields": fields}),
        json!({"id": "items", "kind": "state", "authority": "server",
            "valueType": {"kind": "collection", "itemType": {"kind": "entity", "entityId": "item"}}}),
    ];
    let feeds = [
        feed(
            "insert",
            &[],
            json!({"kind": "insert", "target": items, "value": get("insert_item")}),
        ),
        feed("remove", &[], json!({"kind": "remove", "target": row_of("remove_item")})),
        feed(
            "set",
            guards,
            json!({"kind": "set", "target": amount, "value": field("set_item", "amount")}),
        ),
    ];
    let nodes = data.into_iter().chain(feeds.into_iter().flatten()).chain(rules);
    let nodes: Value = nodes.map(|node| (node["id"].as_str().unwrap().to_owned(), node)).collect();
    json!({"id": "rows", "name": "Rows", "version": "0.9.0", "nodes": nodes})
}

fn item(key: usize, amount: usize) -> Value {
    json!({"key": format!("k{key}"), "amount": amount})
}

struct Case {
    client: Client,
    authority: Value,
    keys: Vec<usize>,
    changes: usize,
}

impl Case {
    /// No two rows ever have the same amount.
    fn start(graph: &Value, rows: usize) -> Self {
        let mut client = Client::start();
        client.call("graph/open", json!({"document": graph}));
        let items = json!({"stateId": "items", "value": (0..rows).map(|key| item(key, key)).collect::<Value>(), "revision": 1});
        let (mut started, _) = client.call("authority/start", json!({"initialState": [items]}));
        Self {
            client,
            authority: started["authorityId"].take(),
            keys: (0..rows).collect(),
            changes: 0,
        }
    }

    /// The microseconds of an insert, a remove and a set, at places spread over the table.
    fn round(&mut self) -> [f64; 3] {
        let (mut inserted, mut removed, mut set) = (Vec::new(), Vec::new(), Vec::new());
        let rows = self.keys.len();
        for change in self.changes..self.changes + BATCH {
            inserted.push(item(rows + change, rows + 2 * change));
            removed.push(item(
                std::mem::replace(&mut self.keys[change * 7919 % rows], rows + change),
                0,
            ));
        }
        for change in self.changes..self.changes + BATCH {
            set.push(item(self.keys[change * 104_729 % rows], rows + 2 * change + 1));
        }
        self.changes += BATCH;
        [("insert", inserted), ("remove", removed), ("set", set)].map(|(feed, payloads)| {
            let params = json!({"authorityId": self.authority, "subscriptionId": feed, "payloads": payloads});
            let (answer, elapsed) = self.client.call("authority/deliver", params);
            assert!(answer["outcomes"].as_array().unwrap().iter().all(|it| it["status"] == "applied"), "{answer}");
            elapsed * 1000.0 / BATCH as f64
        })
    }
}

/// For each size, the medians of a round's figures. The sizes take turns, so that a slow spell
/// falls on them all.
fn measure(graph: &Value, sizes: &[usize]) -> Vec<[f64; 3]> {
    let mut cases: Vec<_> = sizes.iter().map(|&rows| Case::start(graph, rows)).collect();
    let rounds: Vec<Vec<_>> =
        (0..ROUNDS).map(|_| cases.iter_mut().map(Case::round).collect()).collect();
    (0..sizes.len())
        .map(|case| [0, 1, 2].map(|figure| median(rounds.iter().map(|it| it[case][figure]))))
        .collect()
}

fn report(work: &str, times: impl Iterator<Item = f64>) {
    let times: Vec<_> = times.collect();
    let cells: Vec<_> =
        times.iter().map(|time| format!("{time:.1} ({:.2})", time / times[0])).collect();
    println!("| {work} | {} |", cells.join(" | "));
}

pub fn run(sizes: &[usize]) {
    let heads: Vec<_> = sizes.iter().map(|rows| format!("{rows} rows")).collect();
    println!(
        "| A delivery, µs (times the first size; the target is {TARGET}) | {} |",
        heads.join(" | ")
    );
    println!("|---|{}", "--:|".repeat(sizes.len()));

    let found = call(
        "required",
        search("find", compare(field("row", "key"), "eq", field("set_item", "key"))),
    );
    let times = measure(&graph(&[json!({"condition": found})], Vec::new()), sizes);
    for (figure, work) in
        ["Insert", "Remove", "Set, after a `find` in a guard"].into_iter().enumerate()
    {
        report(work, times.iter().map(|it| it[figure]));
    }

    let count = call("count", search("filter", compare(field("row", "amount"), "gt", literal(50))));
    let amounts = json!({"kind": "map", "source": get("items"), "scopeId": "row", "projection": field("row", "amount")});
    let twins = call(
        "count",
        search("filter", compare(field("row", "amount"), "eq", field("item", "amount"))),
    );
    let is_unique = compare(twins, "eq", literal(1));
    for (rule, nodes) in [
        ("a `count` of a filter", watched(count)),
        ("a `sum`", watched(call("sum", amounts))),
        (
            "uniqueness",
            vec![
                json!({"id": "rule", "kind": "constraint", "entityId": "item", "expression": is_unique}),
            ],
        ),
    ] {
        let times = measure(&graph(&[], nodes), sizes);
        for (figure, work) in ["Insert", "Remove", "Set"].into_iter().enumerate() {
            report(&format!("{work} under {rule}"), times.iter().map(|it| it[figure]));
        }
    }
}
