//! Random edits of a real application.

use axiom_agent_api::{Change, ChangeKind, Side, Workspace};

use axiom_schema::graph::{Expr, Location, Node, Type};
use axiom_schema::shape::{Shape, decode_value};

use super::conflicts::{chosen, marked};
use super::*;
use crate::transactions::random::Editor;

fn branch(editor: &mut Editor, workspace: &mut Workspace) -> Graph {
    let id = workspace.begin().unwrap();
    for _ in 0..3 {
        editor.stage(workspace, &id);
    }
    workspace.graph(Some(&id)).unwrap().clone()
}

fn value_at<'a>(document: &'a Value, change: &Change) -> Option<&'a Value> {
    change.node_id.map_or(document, |id| &document["nodes"][id.as_str()]).pointer(&change.pointer)
}

#[test]
fn an_incremental_diff_equals_a_cold_one_and_points_at_its_values() {
    let mut editor = Editor::new(1);
    let mut workspace = Workspace::new(Graph::parse(&editor.file()).unwrap());
    let mut risks = 0;
    for _ in 0..30 {
        let [old, new] = [(); 2].map(|()| branch(&mut editor, &mut workspace));
        let (diff, documents) = (workspace.diff(&old, &new), [json!(old), json!(new)]);
        assert_eq!(json!(diff), json!(Diff::between(&graph(&documents[0]), &graph(&documents[1]))));
        assert_eq!(diff.changes.is_empty(), documents[0] == documents[1]);
        for change in &diff.changes {
            match change.kind {
                ChangeKind::Removed => {
                    assert_eq!(value_at(&documents[0], change), change.before.as_ref())
                }
                _ => assert_eq!(value_at(&documents[1], change), change.after.as_ref()),
            }
        }
        risks += diff.risks.len();
    }
    assert!(risks > 0);
}

#[test]
fn a_merge_keeps_what_only_one_side_changed() {
    let mut editor = Editor::new(2);
    let base = Graph::parse(&editor.file()).unwrap();
    let (mut workspace, old) = (Workspace::new(base.clone()), json!(base));
    for _ in 0..8 {
        let [ours, theirs] = [(); 2].map(|()| branch(&mut editor, &mut workspace));
        let merged = |ours, theirs, prefer| Merge::of(&base, ours, theirs, Some(prefer)).unwrap();
        assert_eq!(merged(&ours, &ours, Side::Theirs).graph.to_string(), ours.to_string());
        assert!(Diff::between(&merged(&base, &theirs, Side::Ours).graph, &theirs).is_empty());

        let (one, other) =
            (merged(&ours, &theirs, Side::Ours), merged(&theirs, &ours, Side::Theirs));
        assert_eq!(one.clashes.len(), other.clashes.len());
        let [result, ours, theirs] =
            [&Graph::parse(&one.graph.to_string()).unwrap(), &ours, &theirs].map(|it| json!(it));
        for id in [&old, &ours, &theirs]
            .into_iter()
            .flat_map(|it| it["nodes"].as_object().unwrap().keys())
        {
            let [old, ours, theirs, result] =
                [&old, &ours, &theirs, &result].map(|it| &it["nodes"][id]);
            assert!(old != ours || result == theirs, "{id}");
            assert!(old != theirs || result == ours, "{id}");
        }
    }
}

#[test]
fn lists_merge_as_sets_and_keep_one_sides_order() {
    let mut rng = fastrand::Rng::with_seed(3);
    let wrapped = |ids: &[u32]| {
        graph(
            &json!({"list": ids.iter().map(|id| json!({"id": id})).collect::<Vec<_>>(), "nodes": {}}),
        )
    };
    for _ in 0..300 {
        let base: Vec<u32> = (0..rng.u32(..7)).collect();
        let [mut ours, mut theirs] = [10, 20].map(|first| {
            let mut side: Vec<_> = base.iter().copied().filter(|_| rng.u8(..4) > 0).collect();
            for id in first..first + rng.u32(..3) {
                side.insert(rng.usize(..=side.len()), id);
            }
            side
        });
        let shuffles_ours = rng.bool();
        rng.shuffle(if shuffles_ours { &mut ours } else { &mut theirs });
        let merged = Merge::of(&wrapped(&base), &wrapped(&ours), &wrapped(&theirs), None).unwrap();
        assert_eq!(merged.clashes, []);
        let list = json!(merged.graph)["list"].take();
        let result: Vec<_> =
            list.as_array().unwrap().iter().map(|it| it["id"].as_u64().unwrap() as u32).collect();
        let is_kept = |id: &u32| *id >= 10 || (ours.contains(id) && theirs.contains(id));
        let (leader, follower) = if shuffles_ours { (&ours, &theirs) } else { (&theirs, &ours) };
        let kept = |ids: &[u32]| {
            ids.iter().copied().filter(|id| leader.contains(id) && is_kept(id)).collect::<Vec<_>>()
        };
        assert_eq!(kept(&result), kept(leader), "{base:?} {ours:?} {theirs:?}");
        assert_eq!(
            result.len(),
            kept(leader).len() + follower.iter().filter(|id| **id >= 10).count()
        );
    }
}

/// The pointer to each outermost expression, location and type of a node.
fn formulas(node: &Value) -> Vec<String> {
    let mut pointers = Vec::new();
    decode_value::<Node>(node).0.for_each_part(|part, at| {
        let is_formula = part.is::<Expr>() || part.is::<Location>() || part.is::<Type>();
        pointers.extend((is_formula && at.find(node).is_some()).then(|| at.to_string()));
        !is_formula
    });
    pointers
}

/// Respells one leaf, and leaves every `kind`, so that two such edits could be joined key by key.
fn edit_a_leaf(value: &mut Value, rng: &mut fastrand::Rng) {
    let parts: Vec<_> = match value {
        Value::Object(members) => {
            members.iter_mut().filter(|(key, _)| *key != "kind").map(|(_, part)| part).collect()
        }
        Value::Array(items) => items.iter_mut().collect(),
        leaf => return *leaf = format!("edit_{}", rng.u32(..)).into(),
    };
    if let Some(part) = rng.choice(parts) {
        edit_a_leaf(part, rng);
    }
}

#[test]
fn each_expression_of_a_merge_is_whole_from_one_version() {
    let mut editor = Editor::new(4);
    let mut clashes = 0;
    for _ in 0..6 {
        let base = Graph::parse(&editor.file()).unwrap();
        let (rng, old) = (&mut editor.rng, json!(base));
        let sides = [(); 2].map(|()| {
            let mut side = old.clone();
            for node in side["nodes"].as_object_mut().unwrap().values_mut() {
                for pointer in formulas(node) {
                    if rng.bool() {
                        edit_a_leaf(node.pointer_mut(&pointer).unwrap(), rng);
                    }
                }
            }
            side
        });
        let [ours, theirs] = sides.each_ref().map(graph);
        let text = marked(std::slice::from_ref(&base), &ours, &theirs).graph;
        let mut results =
            vec![chosen(&text, || if rng.bool() { Side::Ours } else { Side::Theirs })];
        for side in [Side::Ours, Side::Theirs] {
            let merge = Merge::of(&base, &ours, &theirs, Some(side)).unwrap();
            clashes += merge.clashes.len();
            assert_eq!(chosen(&text, || side), json!(merge.graph));
            results.push(json!(merge.graph));
        }
        for (id, node) in results.iter().flat_map(|result| result["nodes"].as_object().unwrap()) {
            let versions = [&old, &sides[0], &sides[1]].map(|document| &document["nodes"][id]);
            let written: Vec<_> = versions
                .iter()
                .flat_map(|it| formulas(it).into_iter().map(|pointer| it.pointer(&pointer)))
                .collect();
            for pointer in formulas(node) {
                assert!(written.contains(&node.pointer(&pointer)), "{id}{pointer}");
            }
        }
    }
    assert!(clashes > 100, "{clashes}");
}
