//! `AXIOM_SEEDS=500` runs these for longer.

use axiom_agent_api::{
    AnyReport, CompileTarget, Detail, Diff, Gate, Graph, Loader, ReportForm, StoredChange,
    Workspace, validate,
};
use serde_json::{Value, json};

use crate::support::{all_findings, sources, texts};
use crate::transactions::properties::{queries, seeds};
use crate::transactions::random::Editor;
use crate::transactions::{gated, operations, saved};

fn reopened(graph: &Graph) -> Graph {
    Loader::default().load(&sources(texts(graph)), None).unwrap()
}

fn whole(editor: &mut Editor) -> Graph {
    reopened(&Graph::parse(&editor.file()).unwrap().named("app.axiom.json", "app.policies.json"))
}

fn without_files(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_files).collect(),
        Value::Object(members) => {
            let kept = members.into_iter().filter(|(key, _)| key != "file");
            kept.map(|(key, member)| (key, without_files(member))).collect()
        }
        other => other,
    }
}

#[test]
fn a_split_graph_gives_the_same_findings_answers_and_compiled_documents() {
    let (mut compiled, mut found) = (0, 0);
    for seed in seeds(8) {
        let mut editor = Editor::new(seed);
        let mut workspace = Workspace::new(whole(&mut editor));
        let id = workspace.begin().unwrap();
        // Nearly any of these edits breaks the graph, so every other seed makes none.
        for _ in 0..seed % 2 * 10 {
            editor.stage(&mut workspace, &id);
            _ = workspace.apply(&id, operations(editor.policy_edit()));
        }
        let whole = reopened(workspace.graph(Some(&id)).unwrap());
        let mut split = whole.clone();
        for most in [editor.rng.usize(20..90), editor.rng.usize(1..40)] {
            split = reopened(&split.split(most, "app", |_| false).unwrap());
            assert!(split.nodes_files().iter().all(|file| file.nodes.len() <= most));
        }
        assert!(split.files().len() > 2 && Diff::between(&whole, &split).is_empty(), "seed {seed}");
        assert_eq!(split.joined().to_string(), whole.to_string(), "seed {seed}");
        assert_eq!(json!(split), json!(whole), "seed {seed}");

        let files: Vec<_> = texts(&split);
        for finding in all_findings(&split) {
            let (_, text) = files.iter().find(|(path, _)| path == finding.file.path()).unwrap();
            let file: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap();
            assert!(file.pointer(&finding.pointer).is_some(), "seed {seed}: {finding:?}");
            found += 1;
        }
        let queries = queries(&mut editor);
        let [one, other] = [whole, split].map(|graph| {
            let mut workspace = Workspace::new(graph);
            let mut all = vec![json!(workspace.validate(None, None, ReportForm::Full).unwrap())];
            for query in &queries {
                all.push(json!(workspace.query(None, query, Detail::Full).ok()));
            }
            for target in [CompileTarget::Server, CompileTarget::Client] {
                let ir = workspace.compile(None, target).ok();
                compiled += usize::from(ir.is_some());
                all.push(serde_json::to_string(&ir).unwrap().into());
            }
            without_files(all.into())
        });
        assert!(one == other, "seed {seed}");
    }
    assert!(compiled > 0 && found > 0);
}

#[test]
fn edits_across_files_read_back_the_same_and_are_undone_exactly() {
    let mut commits = 0;
    for seed in seeds(3) {
        let mut editor = Editor::new(seed);
        let mut workspace =
            Workspace::new(reopened(&whole(&mut editor).split(25, "app", |_| false).unwrap()));
        let (mut loader, mut followed) = (Loader::default(), Workspace::new(Graph::blank()));
        let mut undo = Vec::new();
        for step in 0..25 {
            let at = format!("seed {seed}, step {step}");
            let (before, id) = (workspace.graph(None).unwrap().clone(), workspace.begin().unwrap());
            let file = match editor.rng.u8(..3) {
                0 => format!("app.nodes/0{}-new.axiom-nodes.json", editor.rng.u8(..6)),
                1 => format!("{}.axiom-nodes.json", editor.rng.u8(..3)),
                _ => editor.rng.choice(before.files()).unwrap().to_string(),
            };
            let moves = json!([{"op": "moveNode", "id": editor.id(&[]), "file": file},
                {"op": "moveNode", "id": editor.id(&[]), "before": editor.id(&[])}]);
            _ = workspace.apply(&id, operations(moves));
            if editor.rng.bool() {
                editor.stage(&mut workspace, &id);
            }

            let staged = workspace.graph(Some(&id)).unwrap().clone();
            let (cold, new_texts) = (reopened(&staged), texts(&staged));
            assert!(texts(&cold) == new_texts, "{at}");
            let changed = staged.files_changed_since(&before);
            for (path, _) in new_texts.iter().filter(|file| !texts(&before).contains(file)) {
                assert!(changed.iter().any(|file| file.path() == path), "{at}: {path}");
            }
            // Another process reads each version from the files, on top of the last.
            let relative = followed.graph(None).unwrap();
            followed.adopt(loader.load(&sources(new_texts), Some(relative)).unwrap());
            let report = Ok(AnyReport::Full(validate(&cold, None)));
            assert_eq!(workspace.validate(Some(&id), None, ReportForm::Full), report, "{at}");
            assert_eq!(followed.validate(None, None, ReportForm::Full), report, "{at}");
            assert!(texts(followed.graph(None).unwrap()) == texts(&cold), "{at}");

            let outcome = workspace.commit(&id, &gated(Gate::Valid).commit, &mut saved).unwrap();
            undo.extend(outcome.change.map(|change| (json!(StoredChange::from(&change)), before)));
        }
        commits += undo.len();
        for (stored, before) in undo.into_iter().rev() {
            let change = serde_json::from_value::<StoredChange>(stored).unwrap().restore().unwrap();
            workspace = Workspace::new(reopened(workspace.graph(None).unwrap()));
            assert!(workspace.undo(&change, &gated(Gate::Valid), &mut saved).unwrap().committed);
            assert!(texts(workspace.graph(None).unwrap()) == texts(&before), "seed {seed}");
        }
    }
    assert!(commits > 20, "{commits}");
}
