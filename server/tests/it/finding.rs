//! Starting a graph, and finding one's way around one.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    AXIOM, Client, Folder, GRAPH, STARTER, addition, assert_has, broken, parse, repository,
};

const AWKWARD: &str = "a \"b\" <c> | d\n::error::e";

fn cold_chain() -> Folder {
    Folder::with(fs::read(repository("fixtures/cold-chain.axiom.json")).unwrap())
}

fn holding(nodes: impl IntoIterator<Item = Value>) -> Folder {
    let nodes: Value =
        nodes.into_iter().map(|node| (node["id"].as_str().unwrap().to_owned(), node)).collect();
    Folder::with(json!({"id": "app", "name": "App", "version": "1", "nodes": nodes}).to_string())
}

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[key]).collect()
}

#[test]
fn a_new_graph_is_valid_and_saves_its_commits() {
    let folder = Folder::empty();
    let mut client = Client::start(folder.command(AXIOM, &["rpc"]));
    let opened = client.call("graph/new", json!({"id": "feed"}));
    assert_eq!(opened, json!({"graphId": "feed", "name": "feed", "nodeCount": 0, "revision": 0}));
    client.commit(addition("rule"));
    assert!(folder.names().is_empty());

    client.call("graph/new", json!({"id": "feed", "name": AWKWARD, "path": GRAPH}));
    assert_has(&folder.run(&["check"]).exits(0).stdout, "no findings");
    client.commit(addition("rule"));
    let saved = parse(&folder.read(GRAPH));
    assert_eq!(folder.read(GRAPH).trim_end(), format!("{saved:#}"));
    assert_eq!((&saved["name"], &saved["nodes"]["rule"]["id"]), (&json!(AWKWARD), &json!("rule")));
}

#[test]
fn a_new_graph_that_is_refused_costs_neither_a_file_nor_the_open_graph() {
    let folder = Folder::with(STARTER);
    let mut client = folder.serve();
    let error = client.refused("SAVE_FAILED", "graph/new", json!({"id": "a", "path": GRAPH}));
    assert_has(error["message"].as_str().unwrap(), "exists already");
    client.refused(
        "SAVE_FAILED",
        "graph/new",
        json!({"id": "a", "path": "no/such/folder.axiom.json"}),
    );
    assert_eq!(client.ask("graph/new", json!({"id": ""}))["error"]["code"], -32602);
    assert_eq!((folder.read(GRAPH).as_str(), folder.names()), (STARTER, vec![GRAPH.to_owned()]));
    assert_eq!(client.node("state_tasks")["kind"], "state");
}

#[test]
fn the_overview_of_a_real_application_is_whole() {
    let overview = cold_chain().run(&["query", GRAPH, "getOverview"]).exits(0).json();
    assert_eq!(overview["omitted"], json!({}));
    assert_eq!(
        overview["kinds"].as_object().unwrap().values().filter_map(Value::as_u64).sum::<u64>(),
        117
    );
    assert_eq!(overview["entities"][0]["fields"]["field_user_id"], "string, identity, required");
    assert_eq!(
        overview["surface"]["observableStates"],
        json!([
            "state_shipments",
            "state_sensors",
            "state_readings",
            "state_excursions",
            "state_total_weight"
        ])
    );
    assert_eq!(overview["surface"]["clientInvocableActions"].as_array().unwrap().len(), 6);
    assert_eq!(
        Folder::with(broken()).serve().call("query/getOverview", json!({}))["findings"]["errors"],
        1
    );
}

#[test]
fn the_overview_stays_under_8_kb_and_counts_what_it_leaves_out() {
    let text = json!({"kind": "primitive", "primitive": "string"});
    for (stem, count) in
        [(String::new(), 700), ("\u{9b}🙂\"".repeat(9), 40), (AWKWARD.repeat(500), 3)]
    {
        let mut nodes = Vec::new();
        for number in 0..count {
            let id = |kind: &str| format!("{stem}{kind}{number}");
            let choice = json!({"kind": "enum", "values": [stem.repeat(3)]});
            let fields =
                json!([{"id": id("f"), "valueType": text}, {"id": id("g"), "valueType": choice}]);
            nodes.push(json!({"id": id("e"), "kind": "entity", "fields": fields}));
            let kinds = [
                "subscription",
                "event",
                "trigger",
                "integration-operation",
                "storage",
                "route",
                &id("k"),
            ];
            nodes.extend(kinds.map(|kind| json!({"id": id(kind), "kind": kind})));
        }
        let folder = holding(nodes);
        let mut graph = parse(&folder.read(GRAPH));
        for key in ["id", "name", "principalEntityId"] {
            graph[key] = stem.repeat(20).into();
        }
        folder.write(GRAPH, graph.to_string());

        let ran = folder.run(&["query", GRAPH, "getOverview"]).exits(0);
        assert!(ran.stdout.len() < 8000, "{} bytes", ran.stdout.len());
        let overview = ran.json();
        let omitted = |key: &str| overview["omitted"][key].as_u64().unwrap_or(0) as usize;
        let entities = column(&overview["entities"], "fields");
        let fields: usize = entities.iter().map(|fields| fields.as_object().unwrap().len()).sum();
        assert_eq!(
            (entities.len() + omitted("entities"), fields + omitted("fields")),
            (count, 2 * entities.len())
        );
        assert_eq!(
            overview["surface"]["routes"].as_array().unwrap().len() + omitted("routes"),
            count
        );
        assert_eq!(overview["kinds"]["unknown"], count);
    }
}

#[test]
fn nodes_are_found_by_their_own_or_their_fields_text_in_any_case() {
    let folder = holding([
        json!({"id": "place", "kind": "entity", "fields": [{"id": "road", "name": "Straße"}, {"id": "town"}]}),
        json!({"id": "STRASSE_1", "kind": "text", "name": "ΟΔΟΣ"}),
        json!({"id": "odd", "kind": "text", "name": AWKWARD}),
    ]);
    let mut client = folder.serve();
    let mut find = |text: &str, kind: Option<&str>| {
        client.call("query/findNodes", json!({"text": text, "kind": kind, "detail": "id"}))
    };
    assert_eq!(
        find("strasse", None),
        json!({"nodes": ["place", "STRASSE_1"], "total": 2, "fieldIds": ["road"]})
    );
    assert_eq!(find("straße", Some("text")), json!({"nodes": ["STRASSE_1"], "total": 1}));
    assert_eq!(find("οδος", None)["nodes"], json!(["STRASSE_1"]));
    assert_eq!(find(AWKWARD, None)["nodes"], json!(["odd"]));
    assert_eq!(find(".*", None), json!({"nodes": [], "total": 0}));
    assert_has(
        &client.ask("query/findNodes", json!({"kind": "entty"})).to_string(),
        "did you mean `entity`",
    );
}

#[test]
fn pages_hold_every_node_once_though_the_graph_changes_between_them() {
    let folder = cold_chain();
    let (mut client, mut seen, mut cursor) = (folder.serve(), Vec::new(), Value::Null);
    let all: Vec<_> = parse(&folder.read(GRAPH))["nodes"]
        .as_object()
        .unwrap()
        .keys()
        .map(|id| json!(id))
        .collect();
    loop {
        let page =
            client.call("query/findNodes", json!({"limit": 25, "cursor": cursor, "detail": "id"}));
        seen.extend(page["nodes"].as_array().unwrap().iter().cloned());
        if cursor.is_null() {
            let mut graph = parse(&folder.read(GRAPH));
            graph["nodes"].as_object_mut().unwrap().shift_remove("entity_user");
            folder.write(GRAPH, graph.to_string());
        }
        cursor = page["nextCursor"].clone();
        if cursor.is_null() {
            assert_eq!(page["total"], all.len() - 1);
            break;
        }
    }
    assert_eq!(seen, all);
    client.refused("QUERY_REFUSED", "query/findNodes", json!({"cursor": "entity_user"}));
}

#[test]
fn a_pointer_gives_one_part_in_either_form() {
    let rule =
        json!({"kind": "unary", "operator": "not", "operand": {"kind": "ref", "targetId": "open"}});
    let folder = holding([
        json!({"id": "a", "kind": "action", "authorization": rule, "metadata": {"x/y": rule}}),
    ]);
    let mut client = folder.serve();
    let mut part = |pointer, detail| {
        client.call("query/getNode", json!({"id": "a", "pointer": pointer, "detail": detail}))
    };
    assert_eq!(part("/authorization", "full"), rule);
    assert_eq!(part("/authorization/operand", "compact"), json!({"$expr": "open"}));
    assert_eq!(part("/authorization/operand/targetId", "compact"), "open");
    assert_eq!(part("/metadata/x~1y", "compact"), rule);
    assert_eq!((part("/guards/0", "full"), part("", "id")), (Value::Null, json!("a")));
    client.refused(
        "QUERY_REFUSED",
        "query/getNode",
        json!({"id": "a", "pointer": "authorization"}),
    );
}

#[test]
fn reach_follows_effect_outcomes() {
    let folder = cold_chain();
    let mut client = folder.serve();
    let reach = client.call("query/getReach", json!({"id": "subscription_temperature"}));
    assert_eq!(
        column(&reach["actions"], "id"),
        ["action_record_reading", "action_send_alert", "action_settle_alert"]
    );
    let to_alert = [
        "subscription_temperature",
        "event_reading_received",
        "trigger_send_alert",
        "action_send_alert",
    ];
    assert_eq!(reach["effects"][0]["path"], json!(to_alert));
    let outcome = ["event_alert_sent", "trigger_alert_sent", "action_settle_alert"];
    assert_eq!(reach["actions"][2]["path"], json!([&to_alert[..], &outcome].concat()));

    let reach = client.call("query/getReach", json!({"id": "action_remove_photo"}));
    assert_eq!(
        reach["states"][1],
        json!({"id": "state_audit", "path": ["action_remove_photo", "action_record_audit"]})
    );
    assert_eq!(column(&reach["storages"], "id"), ["storage_photos"]);
    assert_eq!(client.call("query/getReach", json!({"id": "nothing"})), Value::Null);
    client.refused("QUERY_REFUSED", "query/getReach", json!({"id": "state_audit"}));
}

#[test]
fn one_small_call_tells_who_can_reach_a_state() {
    let folder = cold_chain();
    let mut client = folder.serve();
    let matrix = client.call("query/getAccessMatrix", json!({}));
    assert_eq!(
        ["actions", "states", "storages"].map(|key| column(&matrix[key], "id").len()),
        [11, 6, 1]
    );
    for row in matrix["states"].as_array().unwrap() {
        let alone = client.call("query/getAccessMatrix", json!({"id": row["id"]}));
        assert_eq!(alone, json!({"actions": [], "states": [row], "storages": []}));
        assert!(alone.to_string().len() < 2000, "{alone}");
    }
    let audit = &matrix["states"][4];
    assert_eq!(
        (&audit["id"], &audit["visibility"]),
        (&json!("state_audit"), &json!("server-only"))
    );
    assert_eq!(column(&audit["writtenBy"], "source"), ["client"; 4]);
    let way = &audit["writtenBy"][0];
    assert_eq!(way["path"], json!(["action_create_shipment", "action_record_audit"]));
    let params =
        json!({"id": "action_create_shipment", "pointer": "/authorization", "detail": "compact"});
    assert_eq!(
        way["rules"],
        json!({"action_create_shipment": client.call("query/getNode", params)["$expr"]})
    );
    client.refused("QUERY_REFUSED", "query/getAccessMatrix", json!({"id": "entity_user"}));
}
