//! `AXIOM_SEEDS=500` runs these for longer.

use axiom_agent_api::{ChangeSet, Detail, Query, ReportForm, StoredChange, Target};

use super::random::Editor;
use super::*;

pub fn seeds(usually: u64) -> std::ops::Range<u64> {
    0..std::env::var("AXIOM_SEEDS").map_or(usually, |count| count.parse().unwrap())
}

pub fn queries(editor: &mut Editor) -> Vec<Query> {
    let location = json!({"kind": "state", "stateId": editor.id(&["state"])});
    let queries = json!([
        {"getEdges": {"id": editor.id(&[])}},
        {"getSubgraph": {"root": editor.id(&[]), "depth": 2}},
        {"getField": {"id": editor.field_id()}},
        {"getFieldReaders": {"fieldId": editor.field_id()}},
        {"getFieldWriters": {"fieldId": editor.field_id()}},
        {"getViewsForEntity": {"entityId": editor.id(&["entity"])}},
        {"getActionsForEntity": {"entityId": editor.id(&["entity"])}},
        {"getMutationImpact": {"location": location}},
        {"getActionsAffectingServerState": {}},
        {"findDestructiveActions": {}},
        {"findReferences": {"id": editor.id(&["integration-operation", "action"])}},
        {"getPolicies": {"id": editor.id(&["integration-operation"])}},
    ]);
    serde_json::from_value(queries).unwrap()
}

fn assert_as_if_cold(
    workspace: &mut Workspace,
    id: Option<&TransactionId>,
    editor: &mut Editor,
    at: &str,
) {
    let policies = workspace.graph(id).unwrap().policies_text();
    let mut cold =
        Workspace::new(Graph::parse(&text_of(workspace, id)).unwrap().with_policies(policies));
    let target = editor.rng.bool().then_some(Target::Browser);
    let report = json!(cold.validate(None, target, ReportForm::Full).unwrap());
    let warm = json!(workspace.validate(id, target, ReportForm::Full).unwrap());
    let delta = json!(workspace.validate(id, target, ReportForm::Delta).unwrap());
    let committed = json!(workspace.validate(None, target, ReportForm::Full).unwrap());
    let list = |report: &Value, key| report[key].as_array().unwrap().clone();
    let (mut before, mut after) = (0, 0);
    for (key, count) in
        [("errors", "errorCount"), ("warnings", "warningCount"), ("lints", "lintCount")]
    {
        let (warm, cold) = (list(&warm, key), list(&report, key));
        let odd: Vec<_> = warm
            .iter()
            .chain(&cold)
            .filter(|one| warm.contains(one) != cold.contains(one))
            .collect();
        assert!(
            warm == cold,
            "{at}: {} {key}, but {} when cold; only one side has {:#}",
            warm.len(),
            cold.len(),
            json!(odd)
        );
        assert_eq!(delta[count], cold.len(), "{at}");
        (before, after) = (before + list(&committed, key).len(), after + cold.len());
    }
    assert_eq!(
        before + list(&delta, "introduced").len(),
        after + list(&delta, "resolved").len(),
        "{at}"
    );
    for query in queries(editor) {
        let answer = |workspace: &mut Workspace, id| {
            workspace.query(id, &query, Detail::Id).map(|answer| json!(answer))
        };
        assert_eq!(answer(workspace, id), answer(&mut cold, None), "{at}: {query:?}");
    }
}

#[test]
fn incremental_answers_equal_cold_ones() {
    let mut commits = 0;
    for seed in seeds(4) {
        let mut editor = Editor::new(seed);
        let mut workspace = open(&editor.file());
        let mut transactions = [(); 3].map(|()| workspace.begin().unwrap());
        for step in 0..20 {
            let id = &mut transactions[editor.rng.usize(..3)];
            match editor.rng.u8(..10) {
                0 => {
                    workspace.rollback(id).unwrap();
                    *id = workspace.begin().unwrap();
                }
                1 | 2 if finish(&mut workspace, id).is_ok_and(|outcome| outcome.committed) => {
                    commits += 1;
                    *id = workspace.begin().unwrap();
                }
                // No gate lets most of these edits in, but an editor's save does.
                3 => {
                    let text = editor.reordered(json_of(&workspace, Some(id)));
                    let policies =
                        editor.retyped(workspace.graph(Some(id)).unwrap().policies_text());
                    workspace
                        .adopt(workspace.graph(None).unwrap().with_policies(policies.as_deref()));
                    adopt(&mut workspace, &text);
                }
                4 => {
                    let run = workspace.run(
                        operations(editor.edit()),
                        &gated(Gate::NoNewErrors),
                        &mut saved,
                    );
                    commits += usize::from(run.is_ok_and(|outcome| outcome.committed));
                }
                _ => editor.stage(&mut workspace, id),
            }
            // The first seed stays without policies.
            for _ in 0..if seed == 0 { 0 } else { editor.rng.u8(..4) } {
                _ = workspace.apply(id, operations(editor.policy_edit()));
            }
            let asked = (editor.rng.u8(..5) > 0).then_some(&*id);
            assert_as_if_cold(
                &mut workspace,
                asked,
                &mut editor,
                &format!("seed {seed}, step {step}"),
            );
        }
    }
    assert!(commits > 0);
}

#[test]
fn reverts_restore_the_text() {
    let mut reverted = 0;
    for seed in seeds(4) {
        let mut editor = Editor::new(seed);
        let mut workspace = open(&editor.file());
        let mut undo = Vec::new();
        for _ in 0..40 {
            let (before, id) = (text_of(&workspace, None), workspace.begin().unwrap());
            editor.stage(&mut workspace, &id);
            let change =
                workspace.commit(&id, &gated(Gate::Valid).commit, &mut saved).unwrap().change;
            undo.extend(change.map(|change| (change.id, before)));
        }
        // The reverts are changes too, so the second round redoes everything.
        for _ in 0..2 {
            for (change, expected) in std::mem::take(&mut undo).into_iter().rev() {
                let before = text_of(&workspace, None);
                let outcome = workspace.revert(&change, &gated(Gate::Valid), &mut saved).unwrap();
                assert!(
                    text_of(&workspace, None) == expected,
                    "seed {seed}: {}",
                    json!(outcome.change)
                );
                undo.push((outcome.change.unwrap().id, before));
                reverted += 1;
            }
        }
    }
    assert!(reverted > 20, "{reverted}");
}

#[test]
fn a_stored_change_reads_the_same_and_is_undone_exactly_by_another_workspace() {
    let stored = |change: &ChangeSet| {
        let text = serde_json::to_string(&StoredChange::from(change)).unwrap();
        let restored = serde_json::from_str::<StoredChange>(&text).unwrap().restore().unwrap();
        assert_eq!(json!(restored), json!(change));
        restored
    };
    let mut reverted = 0;
    for seed in seeds(3) {
        let mut editor = Editor::new(seed);
        let mut workspace = open(&editor.file());
        let mut undo = Vec::new();
        for _ in 0..30 {
            let (before, id) = (text_of(&workspace, None), workspace.begin().unwrap());
            editor.stage(&mut workspace, &id);
            let change =
                workspace.commit(&id, &gated(Gate::Valid).commit, &mut saved).unwrap().change;
            undo.extend(change.map(|change| (stored(&change), before)));
        }
        for _ in 0..2 {
            for (change, expected) in std::mem::take(&mut undo).into_iter().rev() {
                let before = text_of(&workspace, None);
                workspace = open(&before);
                let outcome = workspace.undo(&change, &gated(Gate::Valid), &mut saved).unwrap();
                assert!(
                    text_of(&workspace, None) == expected,
                    "seed {seed}: {}",
                    json!(outcome.change)
                );
                undo.push((stored(&outcome.change.unwrap()), before));
                reverted += 1;
            }
        }
    }
    assert!(reverted > 20, "{reverted}");
}
