//! Each feature once, for a client that declares nothing and for one that takes everything.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::editor::{Editor, codes, items, takes_fixes};
use crate::support::{STARTER, assert_has, broken, parse};

const FEED: &str = include_str!("../../../../fixtures/device-feed.axiom.json");

fn everything() -> Value {
    json!({
        "workspace": {"workspaceEdit": {"documentChanges": true}, "symbol": {"symbolKind": {"valueSet": [24]}}},
        "textDocument": {
            "completion": {"completionItem": {"snippetSupport": true, "documentationFormat": ["markdown"]},
                "completionItemKind": {"valueSet": [22]}},
            "hover": {"contentFormat": ["markdown", "plaintext"]},
            "definition": {"linkSupport": true},
            "documentSymbol": {"hierarchicalDocumentSymbolSupport": true, "symbolKind": {"valueSet": [23]}},
            "publishDiagnostics": {"relatedInformation": true, "tagSupport": {"valueSet": [1]}},
            "rename": {"prepareSupport": true},
            "foldingRange": {"lineFoldingOnly": true, "rangeLimit": 30},
        },
    })
}

fn both(text: &str) -> (Editor, Editor, String) {
    let ((plain, uri, _), (mut rich, ..)) =
        (Editor::with(text, json!({})), Editor::with(text, everything()));
    rich.open(&uri, text);
    rich.diagnostics(&uri);
    (plain, rich, uri)
}

fn named<'a>(list: &'a Value, key: &str, name: &str) -> &'a Value {
    items(list)
        .iter()
        .find(|item| item[key] == name)
        .unwrap_or_else(|| panic!("no {name} in {list}"))
}

fn whole(editor: &Editor, uri: &str) -> Value {
    let text = editor.text(uri);
    json!({"range": {"start": editor.position(text, 0), "end": editor.position(text, text.len())}})
}

#[test]
fn a_diagnostic_has_help_and_a_fix_that_clears_it() {
    let (mut editor, uri, diagnostics) = Editor::with(&broken(), takes_fixes());
    assert_eq!(
        (&diagnostics[0]["severity"], &diagnostics[0]["source"]),
        (&json!(1), &json!("axiom"))
    );
    assert_has(
        diagnostics[0]["message"].as_str().unwrap().split_once("\nhelp: ").unwrap().1,
        "action_add_task",
    );
    let mut params =
        json!({"range": diagnostics[0]["range"], "context": {"diagnostics": diagnostics}});
    let fix = editor.about(&uri, "codeAction", params.clone())[0].take();
    assert_eq!((&fix["kind"], &fix["diagnostics"]), (&json!("quickfix"), &json!(diagnostics)));
    params["context"]["only"] = json!(["refactor"]);
    assert_eq!(editor.about(&uri, "codeAction", params), json!([]));
    editor.apply(&uri, &fix["edit"]["changes"][&uri]);
    assert_eq!((editor.diagnostics(&uri), editor.text(&uri)), (Vec::new(), STARTER));
}

#[test]
fn a_syntax_error_hides_nothing_else_and_a_repeat_points_to_the_first() {
    let text = broken().replacen("\"name\": \"User\",", "\"name\": \"User\"", 1);
    let text = text.replacen("\"id\": \"field_task_done\"", "\"id\": \"field_user_role\"", 1);
    let (editor, uri, diagnostics) = Editor::with(&text, everything());
    assert!(
        codes(&diagnostics).contains(&"INVALID_JSON")
            && codes(&diagnostics).contains(&"INVALID_ACTION_REF")
    );
    let repeat = named(&json!(diagnostics), "code", "DUPLICATE_FIELD_ID").clone();
    let other = &repeat["relatedInformation"][0]["location"]["range"];
    assert_eq!(editor.marked(&uri, other), "entity_user");
}

#[test]
fn definitions_references_and_highlights() {
    let (mut plain, mut rich, uri) = both(STARTER);
    for id in ["state_tasks", "field_task_title", "param_add_title", "scope_task"] {
        let place = format!("\"|{id}\"");
        let (location, link) =
            (plain.at(&uri, "definition", &place)[0].take(), rich.at(&uri, "definition", &place));
        assert_eq!(plain.marked(&uri, &location["range"]), id);
        assert_eq!(link[0]["targetSelectionRange"], location["range"]);
        assert_eq!(
            link[0]["originSelectionRange"]["start"]["line"],
            plain.cursor(&uri, &place)["line"]
        );

        let (all, highlights) =
            (plain.at(&uri, "references", &place), plain.at(&uri, "documentHighlight", &place));
        assert_eq!(items(&all).len(), STARTER.matches(&format!("\"{id}\"")).count());
        assert_eq!(items(&highlights).len(), items(&all).len());
        let params = json!({"position": plain.cursor(&uri, &place), "context": {"includeDeclaration": false}});
        let uses = plain.about(&uri, "references", params);
        assert!(items(&all).contains(&location) && !items(&uses).contains(&location));
        assert_eq!(
            items(&uses).len(),
            items(&highlights).iter().filter(|it| it["kind"] == 2).count()
        );
    }
}

#[test]
fn symbols_are_nested_only_for_a_client_that_can_take_it() {
    let (mut plain, mut rich, uri) = both(STARTER);
    let (flat, nested) = (
        plain.about(&uri, "documentSymbol", json!({})),
        rich.about(&uri, "documentSymbol", json!({})),
    );
    assert_eq!(named(&flat, "name", "field_task_done")["containerName"], "entity_task");
    assert_eq!(items(&nested).len(), parse(STARTER)["nodes"].as_object().unwrap().len());
    let field =
        named(&named(&nested, "name", "entity_task")["children"], "name", "field_task_done");
    assert_eq!(
        (rich.marked(&uri, &field["selectionRange"]), &field["kind"]),
        ("field_task_done", &json!(8))
    );
}

#[test]
fn calls_lead_from_a_subscription_to_an_action_and_back() {
    let (mut editor, uri, _) = Editor::with(FEED, json!({}));
    let mut item =
        editor.at(&uri, "prepareCallHierarchy", "\"id\": \"|subscription_readings\"")[0].take();
    for kind in ["event", "trigger", "action"] {
        let calls = editor.call("callHierarchy/outgoingCalls", json!({"item": item}));
        let is_next = |call: &&Value| {
            parse(FEED)["nodes"][call["to"]["name"].as_str().unwrap()]["kind"] == kind
        };
        let next =
            items(&calls).iter().find(is_next).unwrap_or_else(|| panic!("no {kind} in {calls}"));
        let back = editor.call("callHierarchy/incomingCalls", json!({"item": next["to"]}));
        assert!(
            items(&back)
                .iter()
                .any(|call| call["from"] == item && call["fromRanges"][0].is_object()),
            "{back}"
        );
        item = next["to"].clone();
    }
}

#[test]
fn hover_is_markdown_only_for_a_client_that_can_take_it() {
    let (plain, rich, uri) = both(STARTER);
    for (mut editor, kind) in [(plain, "plaintext"), (rich, "markdown")] {
        let hover = editor.at(&uri, "hover", "\"state_|tasks\"");
        assert_eq!(
            (&hover["contents"]["kind"], editor.marked(&uri, &hover["range"])),
            (&json!(kind), "state_tasks")
        );
        let value = hover["contents"]["value"].as_str().unwrap();
        assert_has(value, "server");
        assert!(kind == "markdown" || !value.contains("```"), "{value}");
    }
}

#[test]
fn completion_finishes_an_id_in_unfinished_json() {
    let (mut editor, uri, _) = Editor::with(STARTER, json!({}));
    editor.replace(&uri, "\"viewId\": \"view_tasks\"", "\"viewId\": \"vi");
    assert!(codes(&editor.diagnostics(&uri)).contains(&"INVALID_JSON"));
    let list = editor.at(&uri, "completion", "\"viewId\": \"vi|");
    assert_eq!(items(&list["items"]).len(), 1, "{list}");
    let item = &list["items"][0];
    let typed = &editor.text(&uri)[editor.span(editor.text(&uri), &item["textEdit"]["range"])];
    assert!(
        item.get("filterText").unwrap_or(&item["label"]).as_str().unwrap().starts_with(typed),
        "{item}"
    );
    editor.apply(&uri, &json!([item["textEdit"]]));
    assert_eq!((editor.diagnostics(&uri), editor.text(&uri)), (Vec::new(), STARTER));
}

#[test]
fn a_long_completion_list_is_cut_and_marked_incomplete() {
    let mut graph = parse(STARTER);
    for id in (0..1000).map(|serial| format!("view_{serial}")) {
        graph["nodes"][&id] = json!({"id": id, "kind": "view", "children": []});
    }
    let (mut editor, uri, _) = Editor::with(&graph.to_string(), json!({}));
    let list = editor.at(&uri, "completion", "\"viewId\":\"|");
    assert!(
        (10..1000).contains(&items(&list["items"]).len()) && list["isIncomplete"] == true,
        "{list}"
    );
    assert!(items(&list["items"]).is_sorted_by_key(|item| item["sortText"].as_str().unwrap()));
}

#[test]
fn snippets_have_placeholders_only_for_a_client_that_can_take_them() {
    let (mut plain, mut rich, uri) =
        both(r#"{"id": "a", "name": "A", "version": "1", "nodes": {  }}"#);
    let (bare, full) =
        (plain.at(&uri, "completion", "{ | }"), rich.at(&uri, "completion", "{ | }"));
    let snippet = items(&full["items"]).iter().find(|item| item["insertTextFormat"] == 2).unwrap();
    assert_has(snippet["textEdit"]["newText"].as_str().unwrap(), "${1");
    assert!(items(&bare["items"]).iter().all(|item| item.get("insertTextFormat").is_none()));
    plain.apply(
        &uri,
        &json!([named(&bare["items"], "label", snippet["label"].as_str().unwrap())["textEdit"]]),
    );
    plain.diagnostics(&uri);
    assert!(!plain.text(&uri).contains('$'));
    assert_eq!(parse(plain.text(&uri))["nodes"].as_object().unwrap().len(), 1);
}

#[test]
fn rename_changes_every_mention_and_refuses_a_taken_id() {
    let (mut editor, uri, _) = Editor::with(STARTER, everything());
    let place = "\"field_task_|title\"";
    let range = editor.at(&uri, "prepareRename", place);
    assert_eq!(editor.marked(&uri, &range), "field_task_title");
    let mut params = json!({"textDocument": {"uri": uri}, "position": editor.cursor(&uri, place)});
    params["newName"] = "field_task_done".into();
    let error = editor.ask("textDocument/rename", params.clone())["error"].take();
    assert_eq!(error["code"], -32803);
    assert_has(error["message"].as_str().unwrap(), "field_task_done");

    params["newName"] = "field_task_text".into();
    let change = editor.call("textDocument/rename", params)["documentChanges"][0].take();
    assert_eq!(change["textDocument"], json!({"uri": uri, "version": 1}));
    editor.apply(&uri, &change["edits"]);
    assert!(editor.diagnostics(&uri).is_empty());
    assert_eq!(editor.text(&uri), STARTER.replace("field_task_title", "field_task_text"));
}

#[test]
fn tokens_decode_to_ids_and_hints_keep_to_their_range() {
    let (mut editor, uri, _) =
        Editor::with(&STARTER.replace("\"targetId\"", "\"😀\": 1, \"targetId\""), json!({}));
    let tokens = editor.about(&uri, "semanticTokens/full", json!({}));
    assert_eq!(tokens, editor.about(&uri, "semanticTokens/range", whole(&editor, &uri)));
    let types = &editor.offered["semanticTokensProvider"]["legend"]["tokenTypes"];
    let (mut line, mut column, mut decoded) = (0, 0, Vec::new());
    for token in serde_json::from_value::<Vec<usize>>(tokens["data"].clone()).unwrap().chunks(5) {
        (line, column) = (line + token[0], token[1] + if token[0] == 0 { column } else { 0 });
        let at = |column| json!({"line": line, "character": column});
        let text = editor.marked(&uri, &json!({"start": at(column), "end": at(column + token[2])}));
        decoded.push((text, types[token[3]].as_str().unwrap(), token[4]));
    }
    for token in [
        ("entity_task", "struct", 1),
        ("param_add_title", "parameter", 0),
        ("scope_task", "variable", 0),
    ] {
        assert!(decoded.contains(&token), "no {token:?} in {decoded:?}");
    }

    let all = editor.about(&uri, "inlayHint", whole(&editor, &uri));
    let hint = &all[items(&all).len() / 2];
    let line = hint["position"]["line"].as_u64().unwrap();
    let range = json!({"start": {"line": line - 1, "character": 0}, "end": {"line": line + 1, "character": 0}});
    let few = editor.about(&uri, "inlayHint", json!({"range": range}));
    assert!(items(&few).contains(hint) && items(&few).len() < items(&all).len(), "{few}");
}

#[test]
fn folds_leave_the_brackets_in_sight_and_keep_to_the_limit() {
    let (mut plain, mut rich, uri) = both(STARTER);
    let line = |editor: &Editor, place| editor.cursor(&uri, place)["line"].as_u64().unwrap();
    let (start, next) = (line(&plain, "|\"entity_user\": {"), line(&plain, "|\"entity_task\": {"));
    let (exact, by_line) =
        (plain.about(&uri, "foldingRange", json!({})), rich.about(&uri, "foldingRange", json!({})));
    let fold =
        json!({"startLine": start, "startCharacter": 20, "endLine": next - 1, "endCharacter": 4});
    assert!(items(&exact).contains(&fold), "{exact}");
    assert!(
        items(&by_line).contains(&json!({"startLine": start, "endLine": next - 2})),
        "{by_line}"
    );
    assert!(items(&by_line).len() <= 30 && items(&exact).len() > 30);
}

#[test]
fn formatting_uses_the_clients_indent() {
    let (mut editor, uri, _) = Editor::with(&parse(STARTER).to_string(), json!({}));
    for (spaces, start) in [(true, "{\n   \"id\""), (false, "{\n\t\"id\"")] {
        let options = json!({"options": {"tabSize": 3, "insertSpaces": spaces}});
        let edits = editor.about(&uri, "formatting", options.clone());
        editor.apply(&uri, &edits);
        assert!(editor.diagnostics(&uri).is_empty() && editor.text(&uri).starts_with(start));
        assert_eq!(parse(editor.text(&uri)), parse(STARTER));
        assert_eq!(editor.about(&uri, "formatting", options), json!([]));
    }
}

#[test]
fn options_and_newer_kinds_go_only_to_a_client_that_declares_them() {
    let (mut plain, mut rich, uri) = both(FEED);
    assert_eq!(
        json!([plain.offered["renameProvider"], rich.offered["renameProvider"]]),
        json!([true, {"prepareProvider": true}])
    );
    let newer = |list: &Value| {
        let kinds = items(list).iter().map(|item| item["kind"].as_u64().unwrap());
        kinds.filter(|kind| *kind > 18).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    };
    let kinds = |editor: &mut Editor| {
        json!([
            newer(&editor.about(&uri, "documentSymbol", json!({}))),
            newer(&editor.call("workspace/symbol", json!({"query": ""}))),
            newer(&editor.at(&uri, "prepareCallHierarchy", "\"id\": \"|subscription_readings\"")),
            newer(&editor.at(&uri, "completion", "\"entityId\": \"|")["items"]),
        ])
    };
    assert_eq!(kinds(&mut plain), json!([[], [], [], []]));
    assert_eq!(kinds(&mut rich), json!([[23], [24], [], [22]]));
}

#[test]
fn tags_and_related_places_go_only_to_a_client_that_declares_them() {
    let mut graph =
        parse(&STARTER.replacen("\"id\": \"field_task_done\"", "\"id\": \"field_user_role\"", 1));
    graph["nodes"]["text_lost"] = json!({"id": "text_lost", "kind": "text", "value": "Lost"});
    for (capabilities, is_declared) in [(json!({}), false), (everything(), true)] {
        let diagnostics = Editor::with(&graph.to_string(), capabilities).2;
        for key in ["tags", "relatedInformation"] {
            assert_eq!(diagnostics.iter().any(|it| it.get(key).is_some()), is_declared, "{key}");
        }
    }
}

#[test]
fn without_code_action_literals_a_fix_is_a_command_or_is_not_offered() {
    let (mut editor, uri, diagnostics) = Editor::with(&broken(), json!({}));
    let params = json!({"range": diagnostics[0]["range"], "context": {"diagnostics": diagnostics}});
    assert_eq!(editor.about(&uri, "codeAction", params.clone()), json!([]));
    assert_eq!(editor.offered["codeActionProvider"], false);

    let (mut editor, uri, _) = Editor::with(&broken(), json!({"workspace": {"applyEdit": true}}));
    let command = editor.about(&uri, "codeAction", params)[0].take();
    assert_eq!(editor.offered["codeActionProvider"], true);
    assert_eq!(editor.offered["executeCommandProvider"]["commands"], json!([command["command"]]));
    editor.call("workspace/executeCommand", command);
    let edit = editor.expect("workspace/applyEdit")["edit"].take();
    editor.apply(&uri, &edit["changes"][&uri]);
    assert_eq!((editor.diagnostics(&uri), editor.text(&uri)), (Vec::new(), STARTER));
}
