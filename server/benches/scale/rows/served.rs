//! Actions through `axiom serve` whose cost must not follow the data beside them: a long list in a
//! row, and a join.

use std::time::Instant;

use axiom_test_services::Postgres;
use serde_json::{Value, json};

use super::{TARGET, call, compare, field, get, literal, primitive};
use crate::client::median;
use crate::serve::server::{STOCK, Server};

const ROUNDS: usize = 7;
const ACTIONS_PER_ROUND: usize = 50;
const JOIN_TARGET: f64 = 2.0;

fn list_of(entity_id: &str) -> Value {
    json!({"kind": "collection", "itemType": {"kind": "entity", "entityId": entity_id}})
}

fn state(id: &str, value_type: Value, key: &str, value: Value) -> Value {
    json!({"id": id, "kind": "state", "authority": "server", "valueType": value_type, key: value})
}

/// Its one parameter is the text `ID_key`.
fn action(id: &str, operation: Value) -> Value {
    let key =
        json!({"id": format!("{id}_key"), "valueType": primitive("string"), "required": true});
    json!({"id": id, "kind": "action", "parameters": [key], "operations": [operation]})
}

fn items(count: usize) -> Value {
    (0..count).map(|item| json!({"field_id": format!("i{item}"), "field_count": 0})).collect()
}

fn stock_with(nodes: impl IntoIterator<Item = Value>) -> String {
    let mut graph: Value = serde_json::from_str(STOCK).unwrap();
    for node in nodes {
        let id = node["id"].as_str().unwrap().to_owned();
        graph["nodes"][id] = node;
    }
    graph.to_string()
}

/// The milliseconds of one action, over a round in which each takes the next key.
fn round(server: &Server, action_id: &str, round: usize) -> f64 {
    let (mut connection, start) = (server.connect(), Instant::now());
    for key in round * ACTIONS_PER_ROUND..(round + 1) * ACTIONS_PER_ROUND {
        connection.invoke(action_id, json!({format!("{action_id}_key"): format!("new{key}")}));
    }
    start.elapsed().as_secs_f64() * 1000.0 / ACTIONS_PER_ROUND as f64
}

/// A shelf with so many items is the one row of `shelves`, and another is the record `counter`.
fn shelves(members: usize) -> String {
    let shelf = json!({"shelf_id": 1, "shelf_items": items(members)});
    let fields = [("shelf_id", primitive("number")), ("shelf_items", list_of("entity_item"))]
        .map(|(id, declared)| json!({"id": id, "valueType": declared, "required": true}));
    let member = |collection: &Value, field_id: &str, value: Value| {
        let selector = json!({"kind": "identity", "fieldId": field_id, "value": value});
        json!({"kind": "collection-item", "collection": collection, "selector": selector})
    };
    let part = |target: Value, field_id: &str| json!({"kind": "field", "target": target, "fieldId": field_id});
    let new_item = |key| {
        let entries = json!([{"fieldId": "field_id", "value": get(key)}, {"fieldId": "field_count", "value": literal(0)}]);
        json!({"kind": "object", "entityId": "entity_item", "entries": entries})
    };
    let in_row = part(
        member(&json!({"kind": "state", "stateId": "shelves"}), "shelf_id", literal(1)),
        "shelf_items",
    );
    let in_record = part(json!({"kind": "state", "stateId": "counter"}), "shelf_items");
    let count = part(member(&in_row, "field_id", get("set_key")), "field_count");
    stock_with([
        json!({"id": "shelf", "kind": "entity", "identityFieldId": "shelf_id", "fields": fields}),
        state("shelves", list_of("shelf"), "initialValue", json!([shelf])),
        state("counter", json!({"kind": "entity", "entityId": "shelf"}), "initialValue", shelf),
        action(
            "append",
            json!({"kind": "insert", "target": in_row, "value": new_item("append_key")}),
        ),
        action("set", json!({"kind": "set", "target": count, "value": literal(1)})),
        action(
            "remove",
            json!({"kind": "remove", "target": member(&in_row, "field_id", get("remove_key"))}),
        ),
        action(
            "extend",
            json!({"kind": "insert", "target": in_record, "value": new_item("extend_key")}),
        ),
    ])
}

/// The sizes take turns, so that a slow spell falls on them all.
fn report_lists(store: &str, servers: &[Server], written_bytes: impl Fn(&Server) -> f64) {
    for (action_id, work) in [
        ("append", "Append in a row"),
        ("set", "Set a member"),
        ("remove", "Remove a member"),
        ("extend", "Append in a record"),
    ] {
        let measure = |server: &Server, number| {
            let (before, ms) = (written_bytes(server), round(server, action_id, number));
            [ms, (written_bytes(server) - before) / 1024.0 / ACTIONS_PER_ROUND as f64]
        };
        let rounds: Vec<Vec<_>> = (0..ROUNDS)
            .map(|number| servers.iter().map(|it| measure(it, number)).collect())
            .collect();
        for (figure, unit) in ["ms", "KiB written"].into_iter().enumerate() {
            let medians = (0..servers.len())
                .map(|size| median(rounds.iter().map(|round| round[size][figure])));
            super::report(&format!("{store}: {work}, {unit}"), medians);
        }
    }
}

pub fn lists(sizes: &[usize]) {
    let heads: Vec<_> = sizes.iter().map(|members| format!("{members} members")).collect();
    println!(
        "| An action (times the first size; the target is {TARGET}) | {} |",
        heads.join(" | ")
    );
    println!("|---|{}", "--:|".repeat(sizes.len()));
    let on_sqlite = |&members: &usize| Server::start_on(&shelves(members), "{}", json!({}), &[], 0);
    report_lists("SQLite", &sizes.iter().map(on_sqlite).collect::<Vec<_>>(), Server::written_bytes);
    if crate::serve::is_installed("PostgreSQL", "initdb") {
        let postgres = Postgres::start();
        let on_postgres = |&members: &usize| {
            let store = json!({"provider": "postgres", "url": {"env": "DATABASE"}, "schema": format!("of_{members}")});
            Server::start_on(
                &shelves(members),
                "{}",
                json!({"persistence": store}),
                &[("DATABASE", &postgres.url())],
                0,
            )
        };
        let logged_bytes = |_: &Server| {
            postgres.sql("SELECT pg_current_wal_lsn() - '0/0'").trim().parse().unwrap()
        };
        report_lists(
            "PostgreSQL",
            &sizes.iter().map(on_postgres).collect::<Vec<_>>(),
            logged_bytes,
        );
    }
}

/// Counts the items that match one of a derived list, which is a tenth as long.
fn join(rows: usize) -> Vec<Value> {
    let search = |kind, source, scope, predicate| json!({"kind": kind, "source": get(source), "scopeId": scope, "predicate": predicate});
    let active =
        search("filter", "wanted", "one", compare(field("one", "field_count"), "eq", literal(0)));
    let is_wanted = search(
        "some",
        "active",
        "left",
        compare(field("left", "field_id"), "eq", field("right", "field_id")),
    );
    vec![
        state("wanted", list_of("entity_item"), "initialValue", items(rows / 10)),
        state("active", list_of("entity_item"), "derivation", active),
        state(
            "matched",
            primitive("number"),
            "derivation",
            call("count", search("filter", "state_items", "right", is_wanted)),
        ),
    ]
}

pub fn joins(sizes: &[usize]) {
    println!(
        "| Rows | An unrelated action, ms | Beside a join with a tenth as many, ms | Times (at most {JOIN_TARGET}) |"
    );
    println!("|--:|--:|--:|--:|");
    let note = json!({"kind": "set", "target": {"kind": "state", "stateId": "noted"}, "value": get("note_key")});
    let unrelated =
        vec![state("noted", primitive("string"), "initialValue", "".into()), action("note", note)];
    for &rows in sizes {
        let servers = [unrelated.clone(), [unrelated.clone(), join(rows)].concat()]
            .map(|nodes| Server::start_on(&stock_with(nodes), "{}", json!({}), &[], rows));
        let rounds: Vec<_> = (0..ROUNDS)
            .map(|number| servers.each_ref().map(|it| round(it, "note", number)))
            .collect();
        let [alone, beside] = [0, 1].map(|case| median(rounds.iter().map(|round| round[case])));
        println!("| {rows} | {alone:.3} | {beside:.3} | {:.2} |", beside / alone);
    }
}
