//! `axiom graph`.

use std::fs;

use quick_xml::Reader;
use quick_xml::events::Event;
use serde_json::{Map, Value, json};

use crate::support::{Folder, GRAPH, Ran, assert_has, broken, repository};

fn cold_chain() -> Folder {
    Folder::with(fs::read(repository("fixtures/cold-chain.axiom.json")).unwrap())
}

fn with_nodes(name: &str, nodes: impl IntoIterator<Item = Value>) -> Folder {
    let nodes: Map<_, _> =
        nodes.into_iter().map(|node| (node["id"].as_str().unwrap().to_owned(), node)).collect();
    Folder::with(json!({"id": "app", "name": name, "version": "1", "nodes": nodes}).to_string())
}

fn draw(folder: &Folder, options: &[&str]) -> Ran {
    folder.run(&[&["graph", GRAPH], options].concat())
}

/// The arrows of the flowchart, with each caller by its title.
fn arrows(folder: &Folder, options: &[&str]) -> Vec<String> {
    let chart = draw(folder, options).exits(0).stdout;
    let named = |line: &str| {
        let (key, rest) = line.trim().split_once(' ').unwrap();
        let title =
            || chart.split_once(&format!(" {key}(\"<b>")).unwrap().1.split_once('<').unwrap().0;
        format!("{} {}", key.strip_prefix("n_").unwrap_or_else(title), rest.replace(" n_", " "))
    };
    chart.lines().filter(|line| line.contains("->")).map(named).collect()
}

#[test]
fn the_flow_runs_from_every_kind_of_source_to_state() {
    let arrows = arrows(&cold_chain(), &[]);
    for arrow in [
        "subscription_temperature --> event_reading_received",
        "event_reading_received --> action_record_reading",
        "action_record_reading --> state_excursions",
        "action_send_alert -.-> operation_page_quality",
        "action_send_alert -.->|\"failure\"| event_alert_failed",
        "trigger_poll_batteries -->|\"if enabled\"| action_poll_batteries",
        "operation_fetch_batteries --> action_poll_batteries",
        "Authorized client --> action_create_shipment",
        "Authorized client -->|\"uploads\"| storage_photos",
        "action_create_shipment --> action_record_audit",
        "action_remove_photo -.->|\"reads, deletes\"| storage_photos",
        "state_shipments --> state_total_weight",
        "User interface --> action_ask_cancel",
        "User interface --> state_shipment_draft",
    ] {
        assert_eq!(
            arrows.iter().filter(|drawn| *drawn == arrow).count(),
            1,
            "{arrow} in {arrows:#?}"
        );
    }
    assert!(!arrows.iter().any(|arrow| arrow.starts_with("Any client")), "{arrows:#?}");
}

#[test]
fn an_action_that_loses_its_rule_hangs_from_any_client() {
    let folder = cold_chain();
    let mut graph = crate::support::parse(&folder.read(GRAPH));
    graph["nodes"]["action_add_parcel"].as_object_mut().unwrap().remove("authorization").unwrap();
    folder.write(GRAPH, graph.to_string());
    assert_eq!(
        arrows(&folder, &["--focus", "action_add_parcel", "--depth", "1"]),
        ["Any client --> action_add_parcel", "action_add_parcel --> state_shipments"]
    );
}

#[test]
fn a_focus_follows_arrows_each_way_and_says_what_it_hides() {
    let folder = cold_chain();
    let near = ["--focus", "state_readings", "--depth", "1"];
    assert_eq!(arrows(&folder, &near), ["action_record_reading --> state_readings"]);
    assert_has(&draw(&folder, &near).stdout, "<b>Record reading</b><br>server action · 2 hidden\"");
    assert_eq!(arrows(&folder, &near[..2]).len(), 3);
    assert_eq!(arrows(&folder, &["--focus", "state_readings", "--depth", "0"]).len(), 0);
    for (id, stand_in) in
        [("trigger_send_alert", "action_send_alert"), ("field_parcel_label", "entity_parcel")]
    {
        assert_eq!(
            draw(&folder, &["--focus", id]).exits(0).stdout,
            draw(&folder, &["--focus", stand_in]).stdout
        );
    }
}

#[test]
fn the_data_view_shows_fields_and_what_holds_each_entity() {
    let folder = cold_chain();
    assert_eq!(
        arrows(&folder, &["--focus", "entity_parcel", "--depth", "1"]),
        ["entity_shipment -->|\"Parcels\"| entity_parcel", "state_parcel_draft --> entity_parcel"]
    );
    assert!(
        arrows(&folder, &["--view", "data"])
            .contains(&"state_shipments_by_status --> entity_shipment".to_owned())
    );
    assert_has(&draw(&folder, &["--view", "data"]).stdout, "<br>Parcels: <i>Parcel[]</i>");
}

#[test]
fn a_focus_that_cannot_be_drawn_is_explained() {
    let folder = cold_chain();
    for (options, message) in [
        (&["--focus", "state_shipmnts"][..], "did you mean `state_shipments`?"),
        (
            &["--focus", "action_send_alert", "--view", "data"],
            "is an action, which the data view does not show",
        ),
        (&["--depth", "1"], "--focus <ID>"),
    ] {
        assert_has(&draw(&folder, options).exits(2).stderr, message);
    }
}

#[test]
fn a_huge_picture_is_refused_and_a_part_of_it_is_drawn() {
    let action = |at: usize| {
        let next = json!({"kind": "invoke", "actionId": format!("a{}", (at + 1) % 1000)});
        json!({"id": format!("a{at}"), "kind": "action", "operations": [next]})
    };
    let folder = with_nodes("Ring", (0..1000).map(action));
    assert_has(
        &draw(&folder, &[]).exits(2).stderr,
        "more than 200 boxes or 500 arrows; draw a part of it with --focus",
    );
    assert_has(&draw(&folder, &["--focus", "a0"]).exits(2).stderr, "--depth");
    assert_eq!(arrows(&folder, &["--focus", "a0", "--depth", "1"]), ["a0 --> a1", "a999 --> a0"]);
}

/// The names of the elements, which fails unless the XML is well formed.
fn elements(xml: &str) -> Vec<String> {
    let (mut reader, mut names) = (Reader::from_str(xml), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => names.push(format!("{:?}", tag.name())),
            Event::Eof => return names,
            _ => {}
        }
    }
}

#[test]
fn empty_and_invalid_graphs_are_drawn() {
    assert!(!elements(&draw(&with_nodes("", []), &["--format", "svg"]).exits(0).stdout).is_empty());
    let chart = draw(&Folder::with(broken()), &[]).exits(0).stdout;
    assert!(chart.contains("n_action_add_task") && !chart.contains("action_add_tsk"), "{chart}");
}

#[test]
fn names_stay_text_in_every_format() {
    const NAME: &str = "\"]<b>|&\\N\n::error::`\u{1b}\u{ffff}";
    let folder = |name: &str| {
        let own_type =
            json!({"kind": "optional", "valueType": {"kind": "entity", "entityId": name}});
        let entity = json!({"id": name, "kind": "entity", "fields": [{"id": "f", "name": name, "valueType": own_type}]});
        with_nodes(
            name,
            [entity, json!({"id": "s", "kind": "state", "name": name, "valueType": own_type})],
        )
    };
    for (format, escaped) in [
        ("svg", "&quot;]&lt;b&gt;|&amp;\\N\\n::error::`\\u{1b}\u{fffd}"),
        ("dot", "&quot;]&lt;b&gt;|&amp;\\\\N\\\\n::error::`\\\\u{1b}\u{fffd}"),
        (
            "mermaid",
            "#34;]#60;b#62;#124;#38;#92;#8288;N#92;#8288;n#58;#58;error#58;#58;#96;#92;#8288;u#123;1b#125;#65533;",
        ),
    ] {
        let [plain, odd] = ["plain name", NAME].map(|name| {
            draw(&folder(name), &["--view", "data", "--format", format]).exits(0).stdout
        });
        assert_has(&odd, escaped);
        match format {
            "svg" => assert_eq!(elements(&odd), elements(&plain)),
            _ => assert_eq!(odd.replace(escaped, "plain name"), plain),
        }
    }
}

#[test]
fn long_names_and_long_entities_are_cut() {
    let field = |at| json!({"id": format!("f{at}"), "valueType": {"kind": "primitive", "primitive": "string"}});
    let fields: Vec<_> = (0..100).map(field).collect();
    let folder = with_nodes(
        "",
        [json!({"id": "e", "kind": "entity", "name": "冷".repeat(5000), "fields": fields})],
    );
    let chart = draw(&folder, &["--view", "data"]).exits(0).stdout;
    assert_has(&chart, &format!("<b>{}…</b>", "冷".repeat(22)));
    assert_has(&chart, "f22: <i>string</i><br>…: <i>77 more fields</i>");
}

fn with_workflow() -> Folder {
    let clear = json!({"kind": "set", "target": {"kind": "state", "stateId": "open"},
        "value": {"kind": "literal", "value": 0}});
    let number = json!({"kind": "primitive", "primitive": "number"});
    let nodes = [
        json!({"id": "open", "kind": "state", "authority": "server", "valueType": number}),
        json!({"id": "answered", "kind": "event", "payloadType": number}),
        json!({"id": "escalate", "kind": "action", "operations": [clear],
            "invocation": {"allowedSources": ["system"]}}),
        json!({"id": "file", "kind": "action",
            "operations": [{"kind": "start-workflow", "workflowId": "watch"}]}),
        json!({"id": "watch", "kind": "workflow", "entry": "wait", "steps": [
            {"id": "wait", "type": "wait-event", "event": "answered", "next": "done",
                "timeout": {"seconds": 14_400}, "onTimeout": "act"},
            {"id": "act", "type": "action", "action": "escalate", "next": "done", "onError": "stop"},
            {"id": "done", "type": "complete"}, {"id": "stop", "type": "fail"}]}),
    ];
    with_nodes("Desk", nodes)
}

#[test]
fn a_workflow_stands_between_what_starts_it_and_its_actions() {
    let expected =
        ["answered -->|\"resumes\"| watch", "file -->|\"starts\"| watch", "watch -.-> escalate"];
    let options = ["--view", "flow", "--focus", "watch", "--depth", "1"];
    assert_eq!(arrows(&with_workflow(), &options), expected);
}

#[test]
fn the_focus_on_a_workflow_shows_its_steps() {
    let folder = with_workflow();
    let expected = [
        "watch --> wait",
        "wait -->|\"event\"| done",
        "wait -.->|\"after 4 h\"| act",
        "act -->|\"success\"| done",
        "act -.->|\"failure\"| stop",
    ];
    assert_eq!(arrows(&folder, &["--focus", "watch"]), expected);
    assert_eq!(arrows(&folder, &["--focus", "watch", "--depth", "1"]), expected[..1]);
    for format in ["svg", "dot"] {
        let drawn = draw(&folder, &["--focus", "watch", "--format", format]).exits(0).stdout;
        assert!(drawn.contains("after 4 h") && drawn.contains("runs escalate"), "{drawn}");
    }
    let refusal = draw(&folder, &["--view", "steps", "--focus", "open"]).exits(2).stderr;
    assert!(refusal.contains("shows one workflow; name one with --focus"), "{refusal}");
}
