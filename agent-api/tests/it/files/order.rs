//! A trigger that is last in a whole graph is last in a split one, however it gets there.

use axiom_agent_api::{Graph, Merge, StoredChange, Workspace};
use axiom_schema::Id;
use axiom_schema::graph::NodeKind;
use serde_json::{Value, json};

use crate::transactions::{commit, finish, gated, saved, stage};

fn whole() -> Graph {
    Graph::parse(include_str!("../../../../fixtures/cold-chain.axiom.json")).unwrap()
}

fn split(graph: &Graph) -> Graph {
    graph.split(10, "app", |_| false).unwrap()
}

fn add_trigger() -> Value {
    let mut trigger = whole().node(Id::new("trigger_send_alert")).unwrap().to_value();
    trigger["id"] = "trigger_new".into();
    json!([{"op": "addNode", "node": trigger}])
}

fn with_trigger(graph: Graph) -> Graph {
    let mut workspace = Workspace::new(graph);
    commit(&mut workspace, add_trigger());
    workspace.graph(None).unwrap().clone()
}

#[track_caller]
fn assert_fires_last(graph: &Graph) {
    let event = |node: &axiom_schema::graph::Node| node.as_trigger()?.event_id();
    let wanted = event(graph.node(Id::new("trigger_new")).unwrap());
    let triggers =
        graph.nodes().map(|(_, node)| node).filter(|node| node.kind() == NodeKind::Trigger);
    let ids: Vec<_> =
        triggers.filter(|node| event(node) == wanted).map(|node| node.key().as_str()).collect();
    assert_eq!(ids, ["trigger_record_reading", "trigger_send_alert", "trigger_new"]);
}

#[test]
fn added_to_a_split_graph() {
    assert_fires_last(&with_trigger(split(&whole())));
}

#[test]
fn staged_before_the_split() {
    let mut workspace = Workspace::new(whole());
    let staged = stage(&mut workspace, add_trigger());
    workspace.adopt(split(&whole()));
    assert!(finish(&mut workspace, &staged).unwrap().committed);
    assert_fires_last(workspace.graph(None).unwrap());
}

#[test]
fn removed_before_the_split_and_brought_back() {
    let mut workspace = Workspace::new(with_trigger(whole()));
    commit(&mut workspace, json!([{"op": "removeNode", "id": "trigger_new"}]));
    let removal = StoredChange::from(&workspace.history()[0]).restore().unwrap();
    let mut workspace = Workspace::new(split(&whole()));
    assert!(workspace.undo(&removal, &gated(Default::default()), &mut saved).unwrap().committed);
    assert_fires_last(workspace.graph(None).unwrap());
}

#[test]
fn added_on_one_branch_while_another_splits() {
    let (added, split) = (with_trigger(whole()), split(&whole()));
    for (ours, theirs) in [(&added, &split), (&split, &added)] {
        assert_fires_last(&Merge::of(&whole(), ours, theirs, None).unwrap().graph);
    }
}
