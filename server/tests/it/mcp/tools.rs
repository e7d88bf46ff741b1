use serde_json::{Value, json};

use super::{Agent, items, text};
use crate::support::{Folder, GRAPH, STARTER, addition, assert_has, broken, parse};

/// The names in a description that lists signatures.
fn offered(schema: &Value) -> Vec<&str> {
    let words = schema["description"].as_str().unwrap_or_default().split(' ');
    words.filter_map(|word| Some(word.split_once('(')?.0)).collect()
}

#[test]
fn the_list_is_short_plain_and_marked() {
    let tools = Agent::start(&Folder::empty(), &[]).tools();
    let list = json!(tools).to_string();
    assert!(
        tools.len() <= 12 && list.len() < 20_000,
        "{} tools in {} bytes",
        tools.len(),
        list.len()
    );
    for keyword in ["$ref", "$defs", "anyOf", "oneOf", "allOf"] {
        assert!(!list.contains(keyword), "{keyword}");
    }
    for tool in &tools {
        assert_eq!(tool["inputSchema"]["type"], "object");
        jsonschema::meta::validate(&tool["inputSchema"]).unwrap();
        let writes = ["change", "write", "save_scenario"].contains(&text(&tool["name"]));
        assert_eq!(tool["annotations"]["destructiveHint"], writes);
        assert_eq!(tool["annotations"]["readOnlyHint"], !writes);
    }
}

#[test]
fn every_method_and_operation_is_offered_reached_and_described() {
    let folder = Folder::with(STARTER);
    let (mut rpc, mut agent) = (folder.serve(), Agent::start(&folder, &[GRAPH]));
    let (document, tools) = (rpc.call("rpc.discover", json!({})), agent.tools());
    // Only the method itself can complain as it does over JSON-RPC.
    let params = json!({"authorityId": "authority_1", "zzz": 1});
    rpc.call("authority/start", json!({}));
    agent.json("authority", json!({"method": "start"}));
    for name in items(&document["methods"]).iter().map(|method| text(&method["name"])) {
        let offer = tools.iter().find_map(|tool| {
            let names = offered(&tool["inputSchema"]["properties"]["method"]);
            let found = names
                .into_iter()
                .find(|it| *it == name || format!("{}/{it}", text(&tool["name"])) == name)?;
            Some((text(&tool["name"]), json!({"method": found, "params": params})))
        });
        let (tool, arguments) = match name {
            "graph/open" => ("open_graph", params.clone()),
            "transaction/run" => ("change", params.clone()),
            _ => offer.unwrap_or_else(|| panic!("no tool offers {name}")),
        };
        let error = agent.refused("INVALID_PARAMS", tool, arguments);
        assert_eq!(error["message"], rpc.ask(name, params.clone())["error"]["message"]);
        assert_has(text(&error["next"]), name);
        assert_has(&agent.page(name), &format!("The tool `{tool}` calls it."));
    }
    let change = tools.iter().find(|tool| tool["name"] == "change").unwrap();
    let operations = items(&document["components"]["schemas"]["Operation"]["oneOf"]);
    let names: Vec<_> =
        operations.iter().map(|it| text(&it["properties"]["op"]["const"])).collect();
    assert_eq!(offered(&change["inputSchema"]["properties"]["operations"]["items"]), names);
    for name in names {
        let error = agent.refused(
            "INVALID_PARAMS",
            "change",
            json!({"operations": [{"op": name, "zzz": 1}]}),
        );
        assert_has(text(&error["message"]), "`zzz`");
        assert_has(&agent.page(name), &format!("op: \"{name}\""));
    }
}

#[test]
fn answers_default_to_summaries_compact_text_and_deltas() {
    let folder = Folder::with(STARTER);
    let mut agent = Agent::start(&folder, &[GRAPH]);
    let action = &agent.query("getServerActions", json!({}))[0];
    assert_eq!(action.as_object().unwrap().keys().collect::<Vec<_>>(), ["id", "kind", "name"]);
    assert_eq!(
        agent.query("getNode", json!({"id": "state_tasks"}))["valueType"],
        json!({"$type": "entity_task[]"})
    );
    let full = agent.query("query/getNode", json!({"id": "state_tasks", "detail": "full"}));
    assert_eq!(full, parse(STARTER)["nodes"]["state_tasks"]);
    assert!(
        agent.json("change", json!({"operations": [addition("a")]}))["result"]
            .get("errors")
            .is_none()
    );
    folder.write(GRAPH, broken());
    assert_eq!(
        agent.json("inspect", json!({"method": "graph/validate"}))["errors"][0]["nodeId"],
        "button_add_task"
    );
}

#[test]
fn json_inside_a_string_is_read_where_no_string_belongs() {
    let folder = Folder::with(STARTER);
    let mut agent = Agent::start(&folder, &[]);
    agent.json("open_graph", json!({"document": STARTER, "autosave": "false"}));
    let inner =
        json!({"op": "addConstraint", "constraint": addition("c")["constraint"].to_string()});
    for operations in [
        json!(json!([addition("a")]).to_string()),
        json!([addition("b").to_string()]),
        json!([inner]),
    ] {
        assert_eq!(
            agent.json("change", json!({"operations": operations, "dryRun": "false"}))["committed"],
            true
        );
    }
    assert_eq!(agent.query("getNode", json!(r#"{"id": "c"}"#))["kind"], "constraint");
    assert_eq!(agent.json("query", json!({"method": "getNode", "id": "b"}))["id"], "b");

    let looks_like_json = r#"{"a": [1]}"#;
    let operations = json!([
        {"op": "setGraphProperty", "key": "name", "value": looks_like_json},
        {"op": "addState", "state": {"id": "s", "valueType": {"$type": "string"}, "initialValue": looks_like_json}},
    ]);
    let outcome = agent.json("change", json!({"operations": operations, "reason": "[1]"}));
    assert_eq!(outcome["change"]["reason"], "[1]");
    assert_eq!(agent.query("getNode", json!({"id": "s"}))["initialValue"], looks_like_json);
    let renamed =
        agent.json("inspect", json!({"method": "graph/history", "limit": 1, "report": "full"}));
    assert_eq!(renamed[0]["operations"][0]["after"], looks_like_json);

    let error = agent.refused("INVALID_PARAMS", "change", json!({"operations": "[{\"op\": }]"}));
    assert_has(text(&error["message"]), "/operations: this string is not JSON");
}

#[test]
fn a_refusal_says_what_to_do_next() {
    let folder = Folder::with(STARTER);
    let mut agent = Agent::start(&folder, &[]);
    let error = agent.refused("NO_GRAPH_OPEN", "query", json!({"method": "getServerActions"}));
    assert_eq!(error["graphFiles"], json!([GRAPH]));
    agent.json("open_graph", json!({"path": GRAPH}));
    let unknown =
        agent.0.ask("tools/call", json!({"name": "quary", "arguments": {}}))["error"].take();
    assert_eq!(
        (&unknown["code"], &unknown["data"]["suggestion"]),
        (&json!(-32602), &json!("query"))
    );
    assert_eq!(
        agent.refused("UNKNOWN_METHOD", "query", json!({"method": "getNod"}))["suggestion"],
        "query/getNode"
    );
    assert_has(
        text(&agent.refused("WRONG_TOOL", "query", json!({"method": "renameId"}))["next"]),
        "`change`",
    );
    assert_has(
        text(&agent.refused("WRONG_TOOL", "inspect", json!({"method": "save"}))["next"]),
        "`write`",
    );
    agent.refused("INVALID_PARAMS", "query", json!({}));
    agent.refused(
        "UNKNOWN_AUTHORITY",
        "authority",
        json!({"method": "blobLog", "authorityId": "a"}),
    );
    assert_eq!(
        agent.refused(
            "OPERATION_REFUSED",
            "change",
            json!({"operations": [addition("state_tasks")]})
        )["index"],
        0
    );

    let (outcome, is_error) =
        agent.call("change", json!({"operations": [{"op": "removeNode", "id": "state_tasks"}]}));
    assert!(is_error && parse(&outcome)["blocking"][0]["code"].is_string());
    assert_has(text(&parse(&outcome)["next"]), "Nothing was committed");
    assert_eq!(folder.read(GRAPH), STARTER);
}

#[test]
fn read_only_can_stage_and_try_but_never_writes() {
    let folder = Folder::with(STARTER);
    let mut agent = Agent::start(&folder, &[GRAPH, "--read-only"]);
    let tools = agent.tools();
    assert!(tools.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
    let staged = agent.json("inspect", json!({"method": "transaction/begin"}));
    let params = json!({"transactionId": staged["transactionId"], "operations": [addition("a")]});
    agent.json("inspect", json!({"method": "transaction/apply", "params": params}));
    let started = agent.json("authority", json!({"method": "start", "params": staged}));

    agent.refused("READ_ONLY", "change", json!({"operations": [addition("b")]}));
    agent.refused("READ_ONLY", "write", json!({"method": "transaction/commit", "params": staged}));
    let scenario = json!({"authorityId": started["authorityId"], "path": "a.axiom-test.json"});
    agent.refused("READ_ONLY", "save_scenario", scenario);
    for tool in ["query", "inspect", "authority"] {
        for method in [
            "transaction/commit",
            "transaction/run",
            "graph/save",
            "graph/new",
            "graph/revert",
            "commit",
        ] {
            agent.refused("READ_ONLY", tool, json!({"method": method, "params": staged}));
        }
    }
    assert_eq!((folder.names(), folder.read(GRAPH)), (vec![GRAPH.to_owned()], STARTER.to_owned()));
}

#[test]
fn a_hostile_name_stays_text() {
    let name = "\"'<b>|\n::error::\\ \u{2028}\"},\"isError\":true";
    let folder = Folder::with(STARTER);
    let mut agent = Agent::start(&folder, &[GRAPH]);
    let state = json!({"id": name, "name": name, "valueType": {"$type": "string"}});
    agent.json("change", json!({"operations": [{"op": "addState", "state": state}]}));
    assert_eq!(agent.query("getNode", json!({"id": name}))["name"], name);
    assert_has(
        text(&agent.refused("UNKNOWN_TOPIC", "reference", json!({"topic": name}))["message"]),
        name,
    );
}

#[test]
fn a_saved_scenario_passes_from_any_folder_and_fails_once_the_graph_differs() {
    let folder = Folder::empty();
    folder.write("app/tasks.axiom.json", STARTER);
    let mut agent = Agent::start(&folder, &["app/tasks.axiom.json"]);
    agent.refused("SCENARIO_UNREADABLE", "run_scenarios", json!({}));
    agent.json("authority", json!({"method": "start"}));
    agent.json(
        "authority",
        json!({"method": "getState", "authorityId": "authority_1", "stateId": "state_tasks"}),
    );
    let at = |path: &str| json!({"authorityId": "authority_1", "path": format!("{path}.axiom-test.json")});
    for (path, way) in [("a", "app/"), ("app/a", ""), ("tests/deep/a", "../../app/")] {
        assert_eq!(agent.json("save_scenario", at(path))["steps"], 1);
        assert_eq!(
            parse(&folder.read(text(&at(path)["path"])))["graph"],
            format!("{way}tasks.axiom.json")
        );
    }
    assert_has(&folder.run(&["test"]).exits(0).stdout, "3 passed");
    assert_has(text(&agent.refused("SAVE_FAILED", "save_scenario", at("a"))["next"]), "overwrite");
    agent.json(
        "save_scenario",
        json!({"authorityId": "authority_1", "path": "a.axiom-test.json", "overwrite": true}),
    );
    agent.refused(
        "INVALID_PARAMS",
        "save_scenario",
        json!({"authorityId": "authority_1", "path": "README.md"}),
    );

    let mut state = agent.query("getNode", json!({"id": "state_tasks"}));
    state["initialValue"] = json!([]);
    agent.json("change", json!({"operations": [{"op": "updateNode", "node": state}]}));
    let (verdicts, is_error) = agent.call("run_scenarios", json!({"path": "tests"}));
    assert!(is_error);
    assert_eq!(parse(&verdicts)["failed"][0]["path"], "tests/deep/a.axiom-test.json");
}

#[test]
fn a_blank_optional_argument_is_absent_unless_it_is_data() {
    let folder = Folder::with(STARTER);
    let mut agent = Agent::start(&folder, &[]);
    agent.json(
        "open_graph",
        json!({"path": GRAPH, "document": {}, "policies": "{}", "autosave": ""}),
    );
    let found = agent.query(
        "findNodes",
        json!({"text": "state_tasks", "kind": "", "cursor": "", "transactionId": "", "detail": ""}),
    );
    assert_eq!(found, agent.query("findNodes", json!({"text": "state_tasks"})));
    for blank in [json!({"topic": {}}), json!(null)] {
        assert_eq!(agent.call("reference", blank), agent.call("reference", json!({})));
    }

    let operations = json!([
        {"op": "patchNode", "id": "state_tasks", "pointer": "/name", "value": ""},
        {"op": "patchNode", "id": "state_tasks", "pointer": "/metadata", "value": {}},
        {"op": "moveNode", "id": "state_tasks", "before": ""},
    ]);
    agent.json("change", json!({"operations": operations, "gate": "", "dryRun": {}}));
    let graph = parse(&folder.read(GRAPH));
    let (id, last) = graph["nodes"].as_object().unwrap().iter().next_back().unwrap();
    assert_eq!(json!([id, last["name"], last["metadata"]]), json!(["state_tasks", "", {}]));
    let diff = json!({"from": {"revision": 0, "path": "", "document": {}}, "to": {}});
    assert!(
        !items(&agent.json("inspect", json!({"method": "graph/diff", "params": diff}))["changes"])
            .is_empty()
    );
    assert_eq!(agent.json("write", json!({"method": "graph/save", "path": ""}))["path"], GRAPH);
    agent.refused("INVALID_PARAMS", "change", json!({"operations": ""}));
}

#[test]
fn an_authority_takes_blank_scripts_and_an_empty_upload() {
    let folder = crate::feed::feed();
    let mut agent = Agent::start(&folder, &[GRAPH]);
    let world = json!({"serverIR": {}, "externalAdapters": {}, "externalSubscriptions": {}, "blobStores": "", "clock": ""});
    let id =
        agent.json("authority", json!({"method": "start", "params": world}))["authorityId"].clone();
    for (text, base64, size) in [("", "", 0), ("ab", "", 2), ("", "YQ==", 1)] {
        let upload = json!({"authorityId": id, "storageId": "files", "mediaType": "text/plain", "text": text, "base64": base64});
        let staged = agent.json("authority", json!({"method": "stageBlob", "params": upload}));
        assert_eq!(staged["ref"]["field_blob_size"], size);
    }
    agent.json(
        "save_scenario",
        json!({"authorityId": id, "path": "a.axiom-test.json", "overwrite": ""}),
    );
    assert_eq!(agent.json("run_scenarios", json!({"path": ""}))["passed"], 1);
}
