use axiom_agent_api::ReportForm;

use super::*;

fn blocked_by(workspace: &mut Workspace, gate: Gate, list: Value) -> Vec<&'static str> {
    let mut options = gated(gate);
    options.dry_run = true;
    let outcome = workspace
        .run(operations(list), &options, &mut |_| panic!("a dry run saves nothing"))
        .unwrap();
    assert_eq!((outcome.committed, outcome.accepted), (false, outcome.blocking.is_empty()));
    outcome.blocking.iter().map(|finding| finding.code).collect()
}

fn node_ids(workspace: &Workspace) -> Vec<String> {
    json_of(workspace, None)["nodes"].as_object().unwrap().keys().cloned().collect()
}

#[test]
fn only_no_new_errors_lets_a_broken_graph_change() {
    let mut workspace =
        open(&document().to_string().replace(r#""viewId":"home""#, r#""viewId":"gone""#));
    let harmless = json!([add_state("count")]);
    assert_eq!(blocked_by(&mut workspace, Gate::Strict, harmless.clone()).len(), 1);
    assert_eq!(blocked_by(&mut workspace, Gate::Valid, harmless.clone()).len(), 1);
    assert_eq!(blocked_by(&mut workspace, Gate::NoNewErrors, harmless), [""; 0]);
    let malformed = json!([{"op": "addState", "state": {"valueType": 3}}]);
    assert_eq!(blocked_by(&mut workspace, Gate::NoNewErrors, malformed), ["INVALID_SHAPE"]);
}

#[test]
fn an_error_lint_blocks_only_when_it_is_new() {
    let mut workspace = notes();
    let cycle = json!([{"op": "addAction", "action": {"id": "again", "operations": [{"kind": "invoke", "actionId": "again"}]}}]);
    assert_eq!(blocked_by(&mut workspace, Gate::Strict, cycle.clone()), ["DEPENDENCY_CYCLE"]);
    assert_eq!(blocked_by(&mut workspace, Gate::NoNewErrors, cycle.clone()), ["DEPENDENCY_CYCLE"]);
    assert!(workspace.run(operations(cycle), &gated(Gate::Valid), &mut saved).unwrap().committed);
    assert_eq!(blocked_by(&mut workspace, Gate::Strict, json!([add_state("count")])), [""; 0]);
}

#[test]
fn a_refused_run_can_be_kept_open_and_repaired() {
    let mut workspace = notes();
    let mut options = RunOptions::default();
    options.keep_open = true;
    let dangling = json!([{"op": "appendChild", "parentId": "home", "childId": "hint"}]);
    let id =
        workspace.run(operations(dangling), &options, &mut saved).unwrap().transaction_id.unwrap();
    assert!(!finish(&mut workspace, &id).unwrap().committed);
    workspace
        .apply(&id, operations(json!([{"op": "addText", "text": {"id": "hint", "value": "Hi"}}])))
        .unwrap();
    assert_eq!(finish(&mut workspace, &id).unwrap().revision, 1);
    assert_eq!(workspace.apply(&id, Vec::new()).unwrap_err().code(), "UNKNOWN_TRANSACTION");
}

#[test]
fn a_failed_save_commits_nothing_and_can_be_retried() {
    let mut workspace = notes();
    let id = stage(&mut workspace, json!([add_state("count")]));
    commit(&mut workspace, json!([retitle("Theirs")]));
    let state = |workspace: &Workspace| {
        (
            text_of(workspace, None),
            text_of(workspace, Some(&id)),
            workspace.revision(),
            workspace.history().len(),
        )
    };
    let before = state(&workspace);
    let error =
        workspace.commit(&id, &Default::default(), &mut |_| Err("disk full".into())).unwrap_err();
    assert_eq!((error.code(), state(&workspace)), ("SAVE_FAILED", before));
    assert!(finish(&mut workspace, &id).unwrap().committed);
}

#[test]
fn transactions_on_different_nodes_both_land() {
    let mut workspace = notes();
    let first = stage(&mut workspace, json!([add_state("a"), retitle("First")]));
    let second = stage(&mut workspace, json!([add_state("b")]));
    assert!(finish(&mut workspace, &first).unwrap().committed);
    assert_eq!(json_of(&workspace, Some(&second))["nodes"]["title"]["value"], "Notes");
    assert!(finish(&mut workspace, &second).unwrap().committed);
    assert_eq!(node_ids(&workspace)[6..], ["a", "b"]);
    assert_eq!(json_of(&workspace, None)["nodes"]["title"]["value"], "First");
}

#[test]
fn changing_the_same_thing_twice_is_a_conflict() {
    let edge = json!({"op": "addEdge", "from": "notes", "to": "draft", "kind": "depends-on"});
    let name = |name| json!({"op": "setGraphProperty", "key": "name", "value": name});
    for (ours, theirs, list) in [
        (retitle("Ours"), retitle("Theirs"), "nodeIds"),
        (json!({"op": "removeNode", "id": "title"}), retitle("Theirs"), "nodeIds"),
        (add_state("a"), add_state("a"), "nodeIds"),
        (edge.clone(), edge, "edgeIds"),
        (name("Ours"), name("Theirs"), "keys"),
    ] {
        let mut workspace = notes();
        let id = stage(&mut workspace, json!([ours]));
        let change = commit(&mut workspace, json!([theirs]));
        let before = text_of(&workspace, None);
        let error = finish(&mut workspace, &id).unwrap_err();
        assert_eq!(
            (error.code(), error.data()[list].as_array().unwrap().len()),
            ("TRANSACTION_CONFLICT", 1)
        );
        assert_eq!(text_of(&workspace, None), before);
        revert(&mut workspace, &change).unwrap();
        assert!(finish(&mut workspace, &id).is_ok(), "it stayed open");
    }
}

#[test]
fn a_carried_transaction_is_validated_and_repaired_on_the_new_graph() {
    let mut workspace = notes();
    let id = stage(&mut workspace, json!([{"op": "removeNode", "id": "draft"}]));
    let reader = json!({"op": "addConstraint", "constraint": {"id": "rule", "expression": {"kind": "ref", "targetId": "draft"}}});
    commit(&mut workspace, json!([reader]));
    assert!(!finish(&mut workspace, &id).unwrap().committed);
    workspace.apply(&id, operations(json!([{"op": "removeNode", "id": "rule"}]))).unwrap();
    assert!(finish(&mut workspace, &id).unwrap().committed);
}

#[test]
fn a_reformatted_file_is_no_conflict_and_sets_the_form_of_new_text() {
    let restyled = |text: String| text.replace("  ", "\t").replace('\n', "\r\n");
    let mut workspace = notes();
    let edits = json!([retitle("Ours"), add_state("a"), {"op": "mergeTheme", "patch": {"id": "dark"}},
        {"op": "addEdge", "from": "a", "to": "draft", "kind": "depends-on"}]);
    let id = stage(&mut workspace, edits);
    let (outside, expected) =
        (restyled(text_of(&workspace, None)), restyled(text_of(&workspace, Some(&id))));
    adopt(&mut workspace, &outside);
    assert_eq!(finish(&mut workspace, &id).unwrap().revision, 2);
    assert_eq!(text_of(&workspace, None), expected);
}

#[test]
fn a_revert_keeps_later_work_or_refuses() {
    let mut workspace = notes();
    let first = commit(&mut workspace, json!([retitle("First")]));
    let second = commit(&mut workspace, json!([retitle("Second")]));
    commit(&mut workspace, json!([add_state("later")]));
    assert_eq!(revert(&mut workspace, &first).unwrap_err().data()["nodeIds"], json!(["title"]));
    assert!(revert(&mut workspace, &second).unwrap().committed);
    let nodes = &json_of(&workspace, None)["nodes"];
    assert_eq!(
        (&nodes["title"]["value"], &nodes["later"]["id"]),
        (&json!("First"), &json!("later"))
    );
}

#[test]
fn removed_neighbours_return_to_their_places_in_either_order() {
    let mut workspace = notes();
    commit(&mut workspace, json!([add_state("a"), add_state("b"), add_state("c")]));
    let before = node_ids(&workspace);
    let changes =
        ["a", "b"].map(|id| commit(&mut workspace, json!([{"op": "removeNode", "id": id}])));
    for change in changes.iter() {
        assert!(revert(&mut workspace, change).unwrap().committed);
    }
    assert_eq!(node_ids(&workspace), before);
}

#[test]
fn ids_mean_nothing_after_a_reopen() {
    let [mut old, mut new] = [notes(), notes()];
    let [(change, transaction), _] = [&mut old, &mut new]
        .map(|workspace| (commit(workspace, json!([])), workspace.begin().unwrap()));
    assert_eq!(new.rollback(&transaction).unwrap_err().code(), "UNKNOWN_TRANSACTION");
    assert_eq!(revert(&mut new, &change).unwrap_err().code(), "UNKNOWN_CHANGE");
}

#[test]
fn a_delta_answer_has_bare_records_and_the_history_whole_ones() {
    let mut workspace = notes();
    let mut options = RunOptions::default();
    (options.commit.report, options.commit.reason, options.commit.actor) =
        (ReportForm::Delta, Some("Tidy".into()), Some("".into()));
    let field = json!({"id": "body", "valueType": {"kind": "primitive", "primitive": "string"}});
    let edits = json!([{"op": "removeNode", "id": "draft"}, {"op": "addField", "entityId": "note", "field": field},
        {"op": "setGraphProperty", "key": "version", "value": "2"}]);
    let outcome = json!(workspace.run(operations(edits), &options, &mut saved).unwrap());
    let bare = json!([
        {"kind": "remove-node", "nodeId": "draft", "beforeId": "title"},
        {"kind": "add-field", "entityId": "note", "fieldId": "body"},
        {"kind": "update-node", "nodeId": "note"},
        {"kind": "set-property", "key": "version"},
    ]);
    assert_eq!(
        (&outcome["change"]["operations"], &outcome["result"]["errorCount"]),
        (&bare, &json!(0))
    );
    let change = json!(workspace.history()[0]);
    assert_eq!((&change["reason"], change.get("actor")), (&json!("Tidy"), None));
    assert_eq!(change["operations"][0]["node"], document()["nodes"]["draft"]);
    assert_eq!(change["operations"][1]["field"], field);
    assert_eq!(
        change["operations"][3],
        json!({"kind": "set-property", "key": "version", "before": "1", "after": "2"})
    );
}

#[test]
fn open_transactions_have_a_limit() {
    let mut workspace = notes();
    let open: Vec<_> = std::iter::from_fn(|| workspace.begin().ok()).take(200_000).collect();
    assert_eq!((open.len(), workspace.begin().unwrap_err().code()), (100_000, "LIMIT_EXCEEDED"));
    workspace.rollback(&open[0]).unwrap();
    assert!(workspace.begin().is_ok());
}

#[test]
fn a_long_history_loses_its_oldest_commits_and_none_of_their_work() {
    let mut workspace = notes();
    let file = workspace.graph(None).unwrap().clone();
    let first = commit(&mut workspace, json!([add_state("early")]));
    for serial in 0..10_000 {
        commit(&mut workspace, json!([retitle(&serial.to_string())]));
    }
    let kept = workspace.history().len();
    assert!((9_900..=10_000).contains(&kept), "{kept}");
    assert_eq!(revert(&mut workspace, &first).unwrap_err().code(), "UNKNOWN_CHANGE");

    let edited = |file: &Graph, from: &str, to: &str| {
        file.reparse(&file.to_string().replace(from, to)).unwrap()
    };
    let clash =
        workspace.adopt_beneath(edited(&file, r#""value": "Notes""#, r#""value": "Theirs""#), kept);
    assert!(
        matches!(&clash, Err(WorkspaceError::Conflict(it)) if json!(it.node_ids) == json!(["title"])),
        "{clash:?}"
    );
    let file = edited(&file, r#""path": "/""#, r#""path": "/a""#);
    workspace.adopt_beneath(file.clone(), kept).unwrap();
    workspace.adopt_beneath(edited(&file, r#""/a""#, r#""/b""#), kept).unwrap();
    let nodes = &json_of(&workspace, None)["nodes"];
    assert_eq!(
        [&nodes["early"]["id"], &nodes["title"]["value"], &nodes["root"]["path"]],
        ["early", "9999", "/b"]
    );
}
