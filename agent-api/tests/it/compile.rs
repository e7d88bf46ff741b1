//! What each compiled document holds, and what it must not.

use axiom_agent_api::CompileTarget::{self, Client, Server};
use axiom_agent_api::{Graph, Ir, Workspace, WorkspaceError};
use serde_json::{Map, Value, json};

use axiom_fixture::build::{literal, named, primitive, read, set};

/// Adds `nodes` to three states: `total` on the server, `secret` hidden there, and `search` on the
/// client.
fn workspace(nodes: Value) -> Workspace {
    let base = json!([
        state("total", json!({"authority": "server", "initialValue": 1234})),
        state("secret", json!({"authority": "server", "serverOnly": true, "initialValue": 5678})),
        state("search", json!({"initialValue": 9})),
    ]);
    let all = [base, nodes].into_iter().flat_map(|list| list.as_array().unwrap().clone());
    let nodes: Map<_, _> =
        all.map(|node| (node["id"].as_str().unwrap().to_owned(), node)).collect();
    Workspace::new(Graph::parse(&json!({"id": "app", "nodes": nodes}).to_string()).unwrap())
}

#[track_caller]
fn ir(target: CompileTarget, nodes: Value) -> Ir {
    workspace(nodes).compile(None, target).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn compile(target: CompileTarget, nodes: Value) -> Value {
    json!(ir(target, nodes))
}

fn state(id: &str, mut more: Value) -> Value {
    let node = json!({"id": id, "kind": "state", "valueType": primitive("number")});
    let mut members = node.as_object().unwrap().clone();
    members.append(more.as_object_mut().unwrap());
    members.into()
}

fn action(id: &str, operation: Value) -> Value {
    json!({"id": id, "kind": "action", "operations": [operation]})
}

fn definition(id: &str, body: Value) -> Value {
    json!({"id": id, "kind": "expression", "expression": body})
}

fn ids(nodes: &Value) -> Vec<&str> {
    match nodes {
        Value::Object(map) => map.keys().map(String::as_str).collect(),
        list => list.as_array().unwrap().iter().map(|node| node["id"].as_str().unwrap()).collect(),
    }
}

fn hazards(nodes: Value) -> Vec<&'static str> {
    ir(Server, nodes).hazards().iter().map(|finding| finding.code).collect()
}

#[test]
fn no_initial_value_of_the_server_reaches_the_client() {
    let client = compile(Client, json!([]));
    assert_eq!(client["nodes"]["search"]["initialValue"], 9);
    assert_eq!(client["nodes"]["total"], state("total", json!({"authority": "server"})));
    assert!(
        ["1234", "5678", "secret"].iter().all(|word| !client.to_string().contains(word)),
        "{client}"
    );
    assert_eq!(compile(Server, json!([]))["states"][0]["initialValue"], 1234);
}

#[test]
fn authoring_metadata_leaves_both_documents_and_all_else_stays() {
    let nodes = json!([
        state("a", json!({"authority": "server", "metadata": {"axiomAuthoring": {"x": 1}}})),
        state(
            "b",
            json!({"authority": "server", "metadata": {"z": 1, "axiomAuthoring": 2, "y": 3}, "own": [4]})
        ),
        state("c", json!({"authority": "server", "metadata": {}})),
    ]);
    for target in [Server, Client] {
        let states = compile(target, nodes.clone())["states"].take();
        assert_eq!(states[2], state("a", json!({"authority": "server"})));
        let expected =
            state("b", json!({"authority": "server", "metadata": {"z": 1, "y": 3}, "own": [4]}));
        assert_eq!(states[3].to_string(), expected.to_string());
        assert_eq!(states[4]["metadata"], json!({}));
    }
}

#[test]
fn a_named_expression_in_a_selector_is_shipped_and_raises_the_contract() {
    let list_type = json!({"kind": "collection", "itemType": primitive("number")});
    let selector = json!({"kind": "index", "index": named("first")});
    let target = json!({"kind": "collection-item", "collection": {"kind": "state", "stateId": "list"}, "selector": selector});
    let nodes = json!([
        state("list", json!({"authority": "server", "valueType": list_type})),
        definition("unused", literal(1)),
        definition("zero", literal(0)),
        definition("first", named("zero")),
        action("drop", json!({"kind": "remove", "target": target})),
    ]);
    let server = compile(Server, nodes);
    assert_eq!(ids(&server["expressionDefs"]), ["first", "zero"]);
    assert_eq!(server["contract"], "axiom.server.v2");
    assert_eq!(compile(Server, json!([]))["contract"], "axiom.server.v1");
}

#[test]
fn the_server_gets_the_states_that_triggers_subscriptions_and_storage_rules_read() {
    let blob_field = |(id, name): (&str, &str)| json!({"id": format!("field_blob_{id}"), "valueType": primitive(name), "required": !matches!(id, "filename" | "checksum")});
    let blob_fields = [
        ("key", "string"),
        ("media_type", "string"),
        ("size", "number"),
        ("filename", "string"),
        ("checksum", "string"),
    ];
    let nodes = json!([
        state("by_trigger", json!({})),
        state("by_feed", json!({})),
        state("by_derivation", json!({})),
        state("by_rule", json!({"derivation": read("by_derivation")})),
        definition("rule", read("by_rule")),
        action("bump", set("total", literal(1))),
        {"id": "broker", "kind": "integration"},
        {"id": "ping", "kind": "event", "payloadType": primitive("number")},
        {"id": "on_ping", "kind": "trigger", "actionId": "bump", "when": {"kind": "event", "eventId": "ping"},
            "enabledWhen": read("by_trigger")},
        {"id": "feed", "kind": "subscription", "integrationId": "broker", "eventId": "ping",
            "arguments": {"since": read("by_feed")}},
        {"id": "blob", "kind": "entity", "identityFieldId": "field_blob_key", "fields": blob_fields.map(blob_field)},
        {"id": "files", "kind": "storage", "blobEntityId": "blob", "uploadAuthorization": named("rule")},
    ]);
    let server = compile(Server, nodes.clone());
    assert_eq!(
        ids(&server["states"]),
        ["total", "secret", "by_trigger", "by_feed", "by_derivation", "by_rule"]
    );
    assert_eq!(
        (&server["observableStateIds"], &server["contract"]),
        (&json!(["total"]), &json!("axiom.server.v5"))
    );
    let client = compile(Client, nodes);
    assert!(
        ["broker", "ping", "on_ping", "feed", "files"]
            .iter()
            .all(|id| client["nodes"].get(id).is_none())
    );
}

#[test]
fn an_invoke_across_the_two_sides_is_a_hazard() {
    let invoke = |id| json!({"kind": "invoke", "actionId": id});
    let save = json!({"id": "save", "kind": "action", "operations": [set("total", literal(1)), invoke("clear")]});
    assert_eq!(
        hazards(json!([save, action("clear", set("search", literal(0)))])),
        ["AUTHORITY_MISMATCH"]
    );
    assert_eq!(hazards(json!([save, action("clear", set("total", literal(0)))])), [""; 0]);
    let nodes = json!([
        {"id": "mail", "kind": "integration"},
        {"id": "send", "kind": "integration-operation", "integrationId": "mail", "mode": "effect",
            "resultType": primitive("string")},
        action("notify", json!({"kind": "integration-effect", "operationId": "send"})),
        action("click", invoke("notify")),
    ]);
    assert_eq!(hazards(nodes), ["AUTHORITY_MISMATCH"]);
    assert_eq!(hazards(json!([action("again", invoke("again"))])), ["DEPENDENCY_CYCLE"]);
}

#[test]
fn a_derivation_that_names_hidden_state_stays_on_the_server() {
    let derived = |id, from| state(id, json!({"authority": "server", "derivation": from}));
    let nodes = json!([
        definition("peek", read("secret")),
        derived("direct", read("secret")),
        derived("indirect", named("peek")),
        derived("open", read("direct")),
    ]);
    let client = compile(Client, nodes.clone());
    assert!(["secret", "peek"].iter().all(|word| !client.to_string().contains(word)), "{client}");
    assert_eq!(ids(&client["states"]), ["total", "search", "direct", "indirect", "open"]);
    assert_eq!(client["nodes"]["open"]["derivation"], read("direct"));
    assert_eq!(hazards(nodes), [""; 0]);
}

#[test]
fn a_view_of_a_withheld_expression_is_a_hazard() {
    let nodes = json!([definition("peek", read("secret")), {"id": "text", "kind": "text", "value": named("peek")}]);
    assert_eq!(hazards(nodes), ["SERVER_ONLY_LEAK"]);
}

#[test]
fn the_server_gets_paired_guards_and_the_client_a_stub() {
    let guards = json!([{"condition": literal(true)}, {"condition": literal(false), "failureMode": {"code": "no"}}]);
    let nodes = json!([{
        "id": "save", "kind": "action", "operations": [set("total", literal(1))], "guards": guards,
        "name": "", "destructive": false, "parameters": [], "own": 1,
    }]);
    let server = compile(Server, nodes.clone())["actions"]["save"].take();
    assert_eq!(server["preconditions"], json!([literal(true), literal(false)]));
    assert_eq!(server["failureModes"], json!([{"code": "precondition-failed"}, {"code": "no"}]));
    assert_eq!((&server["guards"], &server["own"]), (&guards, &json!(1)));
    let client = compile(Client, nodes);
    let stub = json!({"id": "save", "kind": "action", "parameters": [], "destructive": false, "operations": []});
    assert_eq!((&client["actions"]["save"], &client["nodes"]["save"]), (&stub, &stub));
    assert_eq!(client["remoteActionIds"], json!(["save"]));
}

#[test]
fn routes_sort_by_specificity_and_then_by_root_collation() {
    let punctuation = r#"_-,;!?.'"()[]{}@*\&#%`^+<=>|~$09"#.chars().map(|mark| format!("/{mark}"));
    let words = ["/a", "/A", "/a-b", "/a/b", "/ab", "/Ab", "/e", "/é", "/f", "/я", "/:id"]
        .map(String::from);
    let paths: Vec<_> = punctuation.chain(words).collect();
    let route = |(at, path): (usize, &String)| {
        let parameters =
            if path == "/:id" { json!([{"id": "id", "name": "id"}]) } else { json!([]) };
        json!({"id": format!("r{at}"), "kind": "route", "path": path, "viewId": "view", "parameters": parameters})
    };
    let view = json!({"id": "view", "kind": "view", "children": []});
    let routes = compile(Client, paths.iter().enumerate().rev().map(route).chain([view]).collect())
        ["routes"]
        .take();
    let sorted: Vec<_> =
        routes.as_array().unwrap().iter().map(|route| route["path"].as_str().unwrap()).collect();
    assert_eq!(sorted, paths);
    assert_eq!(
        routes[paths.len() - 1]["segments"],
        json!([{"kind": "parameter", "value": "id", "parameterId": "id"}])
    );
}

#[test]
fn chains_of_ten_thousand_compile() {
    let link = |prefix: &str, at: usize| format!("{prefix}{at}");
    let mut nodes = vec![
        state("s0", json!({})),
        definition("e0", read("s10000")),
        action("a0", set("total", literal(1))),
        json!({"id": "rule", "kind": "constraint", "expression": named("e10000")}),
    ];
    for at in 1..=10_000 {
        nodes.push(state(&link("s", at), json!({"derivation": read(&link("s", at - 1))})));
        nodes.push(definition(&link("e", at), named(&link("e", at - 1))));
        nodes.last_mut().unwrap()["valueType"] = primitive("number");
        nodes
            .push(action(&link("a", at), json!({"kind": "invoke", "actionId": link("a", at - 1)})));
    }
    let mut workspace = workspace(nodes.into());
    let server = json!(workspace.compile(None, Server).unwrap());
    assert_eq!(
        ["states", "expressionDefs", "actions"].map(|key| ids(&server[key]).len()),
        [10_003, 10_001, 10_001]
    );
    let client = json!(workspace.compile(None, Client).unwrap());
    assert_eq!(client["remoteActionIds"].as_array().unwrap().len(), 10_001);
}

#[test]
fn an_invalid_graph_is_refused_and_a_browser_runs_no_triggers() {
    let codes = |target, nodes| match workspace(nodes).compile(None, target) {
        Err(WorkspaceError::Invalid(errors)) => errors.iter().map(|error| error.code).collect(),
        _ => Vec::new(),
    };
    assert_eq!(
        codes(Server, json!([definition("lost", named("nothing"))])),
        ["UNKNOWN_EXPRESSION_DEF"]
    );
    let timed = json!([
        action("clear", set("search", literal(0))),
        {"id": "tick", "kind": "trigger", "actionId": "clear", "when": {"kind": "delay", "afterMs": 5}},
    ]);
    assert_eq!(codes(Server, timed.clone()), [""; 0]);
    assert_eq!(codes(Client, timed), ["CLIENT_TRIGGER_UNSUPPORTED"]);
}
