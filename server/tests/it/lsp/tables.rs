//! Tables, queries and their policies.

use serde_json::{Value, json};

use super::editor::{Editor, codes, items, takes_fixes, uri};
use crate::support::{Folder, GRAPH, assert_has, parse};

const NODES: &str = include_str!("../../../../agent-api/tests/it/desk/nodes.json");

/// The help desk on one line, after `edits`, which may leave it invalid.
fn desk(edits: &[Value]) -> String {
    let empty = json!({"id": "desk", "name": "Desk", "version": "1", "principalEntityId": "user",
        "nodes": {}, "edges": {}});
    let folder = Folder::with(empty.to_string());
    let mut client = folder.serve();
    let nodes = parse(NODES);
    let added = items(&nodes).iter().map(|node| json!({"op": "addNode", "node": node}));
    let operations: Vec<_> = added.chain(edits.iter().cloned()).collect();
    let mut staged = client.call("transaction/begin", json!({}));
    let transaction = staged.clone();
    staged["operations"] = operations.into();
    client.call("transaction/apply", staged);
    client.call("graph/document", transaction).to_string()
}

fn opened(text: &str) -> (Editor, String) {
    let (editor, uri, found) = Editor::with(text, takes_fixes());
    assert!(found.iter().all(|it| it["severity"] != 1), "{found:#?}");
    (editor, uri)
}

#[test]
fn completion_offers_what_fits_the_place() {
    let text = desk(&[]);
    let (mut editor, uri) = opened(&text);
    let ticket = "ticket_id ticket_team ticket_code ticket_topic ticket_hours";
    let topic = "topic_id topic_title topic_memo";
    for (place, expected) in [
        (r#""queryId":"|cards"#, "cards effort"),
        (r#""relationshipId":"|about"#, "about"),
        (r#""authorizationPolicy":"|leads"#, "leads"),
        (r#""source":"|ticket"#, "user ticket topic card"),
        (r#""arguments":{"|prefix"#, "prefix"),
        (r#""targetId":"|subject"#, "subject prefix row axiom_principal"),
        (r#""targetId":"|guarded"#, "guarded axiom_principal"),
        (r#""targetId":"|axiom_operation"#, "axiom_resource axiom_operation axiom_principal"),
        (r#""targetId":"|found"#, "found which axiom_principal tickets"),
        (r#""subject"},"fieldId":"|topic_title"#, topic),
        (r#""guarded"},"fieldId":"|ticket_team"#, ticket),
        (r#""fieldId":"|user_role"#, "user_id user_team user_role"),
        (r#""entityId":"topic","fieldId":"|topic_id"#, topic),
        (r#""ticket","identityFieldId":"|ticket_id"#, ticket),
        (r#"{"id":"|card_title","value""#, "card_code card_title card_hours card_team"),
        (r#""function":"|sum"#, "count sum min max average"),
        (r#""cardinality":"|to-one"#, "to-one to-many"),
        (r#""as":"|how_many"#, ""),
    ] {
        let offered = editor.at(&uri, "completion", place)["items"].take();
        let labels: Vec<_> =
            items(&offered).iter().map(|it| it["label"].as_str().unwrap()).collect();
        assert_eq!(labels.join(" "), expected, "{place}");
    }
    for (place, label) in [
        (r#""function":"|trim"#, "add-time"),
        (r#""kind":"|relationship"#, "read-policy"),
        (r#""kind":"|provider-record"#, "provider-record"),
        (r#""|groupBy""#, "pagination"),
        (r#""|bypassReadPolicy""#, "result"),
    ] {
        let offered = editor.at(&uri, "completion", place)["items"].take();
        assert!(items(&offered).iter().any(|it| it["label"] == label), "{place}: {offered}");
    }
}

#[test]
fn each_id_leads_to_its_declaration_and_is_renamed_everywhere() {
    let text = desk(&[]);
    let (mut editor, uri) = opened(&text);
    for (id, declared_by) in [
        ("cards", ""),
        ("about", ""),
        ("leads", ""),
        ("prefix", r#""id":"#),
        ("row", r#""rowScopeId":"#),
        ("guarded", r#""rowScopeId":"#),
        ("subject", r#""bindAs":"#),
        ("found", r#""bindAs":"#),
        ("all_hours", r#""as":"#),
        ("card_title", r#""id":"#),
    ] {
        let quoted = format!("\"{id}\"");
        let declaration = text.find(&format!("{declared_by}{quoted}")).unwrap() + declared_by.len();
        for (offset, _) in text.match_indices(&quoted) {
            let mut params = json!({"position": editor.position(&text, offset + 1),
                "context": {"includeDeclaration": true}});
            let target = editor.about(&uri, "definition", params.clone())[0].take();
            assert_eq!(editor.span(&text, &target["range"]).start, declaration + 1, "{id}");
            let all = editor.about(&uri, "references", params.clone());
            assert_eq!(items(&all).len(), text.matches(&quoted).count(), "{id}");
            params["newName"] = "other".into();
            let edits = editor.about(&uri, "rename", params);
            assert_eq!(items(&edits["changes"][&uri]).len(), items(&all).len(), "{id}");
        }
    }
}

#[test]
fn hovers_hints_symbols_and_calls_tell_of_them() {
    let text = desk(&[]);
    let (mut editor, uri) = opened(&text);
    for (place, parts) in [
        (
            r#""queryId":"|cards"#,
            &[
                "prefix: string (required)",
                "for row in ticket",
                "where contains(",
                "Table: `tickets`",
                "Read policy: `own_team`",
            ][..],
        ),
        (r#""|own_team""#, &["where guarded.ticket_team == axiom_principal.user_team"]),
        (r#""|leads""#, &["allow axiom_principal.user_role", "Used by: `effort`, `log`, `purge`"]),
        (r#""|about""#, &["ticket.ticket_topic to-one topic.topic_id"]),
        (r#""stateId":"|tickets"#, &["server-only, table", "Read policy: `own_team`"]),
        (r#""|purge""#, &["with authorization, bypasses read policies"]),
        (r#""|ticket_code""#, &["ticket_code: string (unique)"]),
        (r#""targetId":"|subject"#, &["scope subject: topic"]),
        (r#""targetId":"|axiom_operation"#, &["`action.invoke`"]),
        (r#""kind":"|provider-record"#, &["table(ticket)[ticket_id = which]", "Type: `ticket`"]),
    ] {
        let hover = editor.at(&uri, "hover", place);
        for part in parts {
            assert_has(hover["contents"]["value"].as_str().unwrap(), part);
        }
    }

    let range =
        json!({"start": editor.position(&text, 0), "end": editor.position(&text, text.len())});
    let hints = editor.about(&uri, "inlayHint", json!({"range": range}));
    let labels: Vec<_> = items(&hints).iter().map(|hint| hint["label"].as_str().unwrap()).collect();
    assert_eq!(labels, [": ticket", ": ticket", ": topic", ": ticket", ": card[]"]);

    let symbols = editor.about(&uri, "documentSymbol", json!({}));
    let prefix = items(&symbols).iter().find(|symbol| symbol["name"] == "prefix").unwrap();
    assert_eq!(prefix["containerName"], "cards");
    let item = editor.at(&uri, "prepareCallHierarchy", r#""queryId":"|cards"#)[0].take();
    assert_eq!(item["detail"], "query of ticket");
    let callers = editor.call("callHierarchy/incomingCalls", json!({"item": item}));
    assert_eq!(callers[0]["from"]["name"], "log");
}

#[test]
fn a_scenario_knows_the_queries_and_their_parameters() {
    let folder = Folder::with(desk(&[]));
    let (mut editor, uri) = (Editor::start(&folder, json!({})), uri(&folder, "a.axiom-test.json"));
    let step = |query, parameter: &str| json!({"kind": "query", "queryId": query, "arguments": {parameter: "a"}});
    let steps = [step("cards", "prefix"), step("cards", "prefx"), step("crads", "prefix")];
    editor.open(&uri, &json!({"graph": GRAPH, "steps": steps}).to_string());
    let found = editor.diagnostics(&uri);
    let marked: Vec<_> = found.iter().map(|it| editor.marked(&uri, &it["range"])).collect();
    assert_eq!(marked, ["prefx", "crads"]);
}

#[test]
fn a_fix_clears_its_finding() {
    let patch = |id, pointer, value: Value| json!({"op": "patchNode", "id": id, "pointer": pointer, "value": value});
    let cards = json!({"op": "addNode", "node": {"id": "all_cards", "kind": "query",
        "source": "card", "rowScopeId": "r"}});
    for (edit, code, written) in [
        (
            json!({"op": "removeNode", "id": "own_team"}),
            "MISSING_READ_POLICY",
            r#""entityId":"ticket","rowScopeId":"row_2","predicate":{"kind":"literal","value":false}"#,
        ),
        (patch("tickets", "/serverOnly", json!(false)), "INVALID_TABLE", r#""serverOnly":true"#),
        (
            patch("log", "/operations/0/arguments", json!({})),
            "INVALID_QUERY_OPERATION",
            r#""arguments":{"prefix":"#,
        ),
        (
            patch("effort", "/aggregate/0/key", json!({"$expr": "1"})),
            "INVALID_QUERY_AGGREGATE",
            r#"{"function":"count","as":"how_many"}"#,
        ),
        (
            patch("log", "/operations/1/target/target/identityFieldId", json!("ticket_team")),
            "INVALID_PROVIDER_RECORD_LOCATION",
            r#""identityFieldId":"ticket_id","identityValue""#,
        ),
        (
            patch("effort", "/filter", json!({"$expr": "counted.ticket_code != null"})),
            "COMPARISON_WITH_NULL",
            r#""function":"required""#,
        ),
        (cards, "UNSTABLE_PAGINATION", r#""pagination":{"strategy":"offset"}"#),
    ] {
        let (mut editor, uri, found) = Editor::with(&desk(&[edit]), takes_fixes());
        let finding = found
            .iter()
            .find(|it| it["code"] == code)
            .unwrap_or_else(|| panic!("{code}: {found:#?}"));
        let params = json!({"range": finding["range"], "context": {"diagnostics": [finding]}});
        let fixes = editor.about(&uri, "codeAction", params);
        editor.apply(&uri, &fixes[0]["edit"]["changes"][&uri]);
        let left = editor.diagnostics(&uri);
        assert!(left.iter().all(|it| it["severity"] != 1), "{code}: {:?}", codes(&left));
        assert_has(editor.text(&uri), written);
    }
}
