//! A policies file, with its graph.

use serde_json::{Value, json};

use super::editor::{Editor, codes, items, takes_fixes, uri};
use crate::policies::{FILE, POLICIES, application};
use crate::support::{Folder, GRAPH, STARTER, assert_has, repository};

fn opened(folder: &Folder, name: &str, text: &str) -> (Editor, String, Vec<Value>) {
    let (mut editor, uri) = (Editor::start(folder, takes_fixes()), uri(folder, name));
    editor.open(&uri, text);
    let diagnostics = editor.diagnostics(&uri);
    (editor, uri, diagnostics)
}

#[test]
fn findings_are_in_their_own_file_and_follow_the_graph() {
    let folder = application();
    let text =
        format!("\u{feff}{}", POLICIES.replace("state_tasks", "state_tsks").replace('\n', "\r\n"));
    let (mut editor, policies, found) = opened(&folder, FILE, &text);
    assert_eq!((found.len(), editor.marked(&policies, &found[0]["range"])), (1, "state_tsks"));
    let graph = uri(&folder, GRAPH);
    editor.open(&graph, STARTER);
    assert_eq!(editor.diagnostics(&graph), [] as [Value; 0]);

    let params = json!({"range": found[0]["range"], "context": {"diagnostics": found}});
    let fix = editor.about(&policies, "codeAction", params)[0].take();
    editor.apply(&policies, &fix["edit"]["changes"][&policies]);
    assert_eq!(editor.diagnostics(&policies), [] as [Value; 0]);

    let renamed = STARTER.replace("state_tasks", "state_chores");
    editor.change(&graph, json!([{"text": renamed}]), renamed);
    editor.diagnostics(&graph);
    let found = editor.diagnostics(&policies);
    assert_eq!(editor.marked(&policies, &found[0]["range"]), "state_tasks");
    editor.replace(&policies, "\"sse\",", "\"sse\"");
    assert_eq!(codes(&editor.diagnostics(&policies)), ["INVALID_JSON"]);
}

#[test]
fn without_a_graph_they_are_an_error() {
    assert_eq!(codes(&opened(&Folder::empty(), FILE, POLICIES).2), ["POLICIES_WITHOUT_GRAPH"]);
}

#[test]
fn ids_complete_by_their_place_and_lead_to_their_declarations() {
    let graph = std::fs::read_to_string(repository("fixtures/cold-chain.axiom.json")).unwrap();
    let folder = Folder::with(&graph);
    let (mut editor, policies, _) = opened(&folder, FILE, "{}");
    let batteries = r#""operationId": "operation_fetch_batteries""#;
    let rule = r#"{"streamPolicy": [{"authorization": "#;
    let principal = r#"{"kind": "ref", "targetId": "axiom_principal"}"#;
    for (typed, first, count) in [
        (r#"{"outbound": [{"operationId": ""#.to_owned(), "operation_fetch_batteries", 2),
        (
            format!(r#"{{"outbound": [{{{batteries}, "idempotencyField": ""#),
            "param_fetch_sensors",
            1,
        ),
        (r#"{"serverCache": [{"tenantFieldId": ""#.to_owned(), "field_user_id", 3),
        (
            r#"{"serverCache": [{"invalidateOn": ["action_poll"#.to_owned(),
            "action_poll_batteries",
            1,
        ),
        (format!(r#"{{"insertBatch": [{{{batteries}, "fields": {{""#), "field_battery_id", 2),
        (
            r#"{"insertBatch": [{"values": {"a": {"kind": "principal", "field": ""#.to_owned(),
            "field_user_id",
            3,
        ),
        (
            r#"{"multipart": [{"actionId": "action_attach_photo", "fileParameterId": ""#.to_owned(),
            "param_attach_shipment",
            2,
        ),
        (
            r#"{"streamPolicy": [{"eventId": "event_reading_received", "idField": ""#.to_owned(),
            "field_reading_id",
            4,
        ),
        (format!(r#"{rule}{{"kind": "ref", "targetId": "axiom"#), "axiom_principal", 1),
        (
            format!(r#"{rule}{{"kind": "field", "source": {principal}, "fieldId": ""#),
            "field_user_id",
            3,
        ),
        (r#"{"streamPolicy": [{"transport": ""#.to_owned(), "sse", 3),
    ] {
        editor.change(&policies, json!([{"text": typed}]), typed.clone());
        editor.diagnostics(&policies);
        let offered = editor.at(&policies, "completion", &format!("{typed}|"))["items"].take();
        assert_eq!(
            (offered[0]["label"].as_str(), items(&offered).len()),
            (Some(first), count),
            "{typed}"
        );
        if first.starts_with("axiom") || first == "sse" {
            continue;
        }
        editor.apply(&policies, &json!([offered[0]["textEdit"]]));
        editor.diagnostics(&policies);
        let target = editor.at(&policies, "definition", &format!("|{first}"))[0].take();
        assert_eq!(
            (&target["uri"], &graph[editor.span(&graph, &target["range"])]),
            (&json!(uri(&folder, GRAPH)), first)
        );
        assert_has(&editor.at(&policies, "hover", &format!("|{first}")).to_string(), first);
    }
}

#[test]
fn references_and_renames_cover_both_files_from_either() {
    let folder = application();
    let (graph, policies) = (uri(&folder, GRAPH), uri(&folder, FILE));
    for (name, text) in [(GRAPH, STARTER), (FILE, POLICIES)] {
        let (mut editor, own, _) = opened(&folder, name, text);
        let references = editor.at(&own, "references", "\"state_|tasks\"");
        let count = |uri: &str| items(&references).iter().filter(|it| it["uri"] == uri).count();
        assert_eq!(
            (count(&graph), count(&policies)),
            (STARTER.matches("\"state_tasks\"").count(), 1)
        );
        assert_eq!(
            items(&editor.at(&own, "documentHighlight", "\"state_|tasks\"")).len(),
            count(&own)
        );
        let range = editor.at(&own, "prepareRename", "\"state_|tasks\"");
        assert_eq!(editor.marked(&own, &range), "state_tasks");

        let position = editor.cursor(&own, "\"state_|tasks\"");
        let changes =
            editor.about(&own, "rename", json!({"position": position, "newName": "b"}))["changes"]
                .take();
        assert_eq!(items(&changes[&graph]).len(), count(&graph));
        assert_eq!(
            &POLICIES[editor.span(POLICIES, &changes[&policies][0]["range"])],
            "state_tasks"
        );
    }
    let (mut editor, ..) = opened(&folder, GRAPH, STARTER);
    let position = editor.cursor(&graph, "\"state_|tasks\"");
    for (broken, shown) in [(&b"{\"streamPolicy\": ["[..], &["INVALID_JSON"][..]), (b"\xff", &[])] {
        folder.write(FILE, broken);
        let params = json!({"textDocument": {"uri": graph}, "position": position, "newName": "b"});
        assert_has(
            editor.ask("textDocument/rename", params)["error"]["message"].as_str().unwrap(),
            "policies",
        );
        assert_eq!(codes(&editor.diagnostics(&policies)), shown);
    }
}

#[test]
fn a_script_is_tried_on_the_graph_with_its_policies() {
    let stream =
        json!({"path": "/feed", "transport": "sse", "stateIds": ["state_tasks"], "buffer": 77});
    let script = json!({"operations": [{"op": "removePolicy", "key": "streamPolicy", "target": "/feed"},
        {"op": "setPolicy", "key": "streamPolicy", "value": stream}]});
    let folder = application();
    let (editor, uri, found) = opened(&folder, "a.axiom-tx.json", &script.to_string());
    assert_eq!((found.len(), editor.marked(&uri, &found[0]["range"])), (1, "77"));
}
