use axiom_schema::Id;
use axiom_schema::graph::{EdgeKind, NodeKind};
use axiom_syntax::graph::Graph;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::sample::*;
use super::{Edge, Edges, READ};
use crate::database::Database;

fn describe(edges: impl IntoIterator<Item = Edge>) -> Vec<String> {
    let line = |edge: Edge| {
        let fields: String = edge.fields.iter().map(|field| format!(" {field}")).collect();
        format!("{} {} {}{fields}", edge.from, edge.kind, edge.to)
    };
    edges.into_iter().map(line).collect()
}

fn outgoing(more: impl IntoIterator<Item = Value>, id: &str) -> Vec<String> {
    describe(Edges::new(&Database::new(&graph(shop(more), json!({})))).outgoing(Id::new(id), None))
}

#[test]
fn writes_merge_and_name_their_trailing_and_selector_fields() {
    let edit = action(
        "edit",
        [
            set("orders.[number].lines.[sku].qty", named("x")),
            set("orders.[number].status", named("x")),
        ],
    );
    assert_eq!(
        outgoing([edit], "edit"),
        ["edit writes orders qty status", "edit reads orders number sku"]
    );
}

#[test]
fn reads_pass_through_repeats_and_parameters() {
    let nodes = [
        definition("status_of", field(named("it"), "status")),
        repeat("each", named("orders"), "label"),
        text("label", using("status_of", named("each"))),
    ];
    assert_eq!(
        outgoing(nodes.clone(), "label"),
        ["label reads orders status", "label references status_of"]
    );
    assert_eq!(outgoing(nodes.clone(), "each"), ["each renders label", "each reads orders"]);
    assert_eq!(outgoing(nodes, "status_of"), [""; 0]);
}

#[test]
fn a_rule_reads_the_states_that_hold_its_entity() {
    let draft =
        json!({"id": "draft", "kind": "state", "valueType": list_of("line"), "draft": true});
    let rule = constraint("rule", Some("line"), field(named("line"), "qty"));
    assert_eq!(
        outgoing([draft, rule], "rule"),
        ["rule constrains line qty", "rule reads orders qty"]
    );
}

#[test]
fn guards_dialogs_and_diagnostics_have_edges() {
    let nodes = [
        state("admins", "line"),
        json!({"id": "close", "kind": "action", "guards": [{"condition": named("orders")}], "authorization": named("admins")}),
        json!({"id": "why", "kind": "diagnostic", "actionId": "close"}),
        json!({"id": "box", "kind": "dialog", "openWhen": named("admins"), "title": field(named("orders"), "number"),
            "children": ["why", "missing"], "closeActionId": "close"}),
    ];
    assert_eq!(outgoing(nodes.clone(), "close"), ["close reads orders", "close reads admins"]);
    assert_eq!(outgoing(nodes.clone(), "why"), ["why references close"]);
    let expected =
        ["box contains why", "box invokes close", "box reads admins", "box reads orders number"];
    assert_eq!(outgoing(nodes, "box"), expected);
}

#[test]
fn a_stored_edge_replaces_its_derived_twin_whole() {
    let twin =
        json!({"id": "twin", "from": "order", "to": "line", "kind": "references", "note": 1});
    let extra = json!({"id": "extra", "from": "orders", "to": "line", "kind": "depends-on"});
    let database = Database::new(&graph(shop([]), json!({"extra": extra, "twin": twin})));
    let edges = Edges::new(&database);
    assert_eq!(json!(edges.incoming(Id::new("line"), None)), json!([twin, extra]));
    let derived = json!({"id": "orders:references:order", "from": "orders", "to": "order", "kind": "references",
        "metadata": {"derived": true}});
    assert_eq!(json!(edges.around(Id::new("order"), None)), json!([twin, derived]));
}

/// Each definition uses the one before it twice, so expanding the last would never end.
#[test]
fn long_doubling_chains_and_cycles_of_definitions_are_followed() {
    const LENGTH: usize = 3000;
    let last = format!("d{}", LENGTH - 1);
    for bottom in [named("it"), using(&last, named("it"))] {
        let first =
            definition("d0", either(field(named("it"), "qty"), either(named("orders"), bottom)));
        let chain = (1..LENGTH).map(|n| {
            let previous = using(&format!("d{}", n - 1), named("it"));
            definition(&format!("d{n}"), either(previous.clone(), previous))
        });
        let ends = [first, state("cart", "line"), text("label", using(&last, named("cart")))];
        let database = Database::new(&graph(shop(chain.chain(ends)), json!({})));
        let edges = Edges::new(&database);
        assert_eq!(edges.incoming(Id::new("orders"), Some(READ)).len(), LENGTH + 1);
        assert_eq!(describe(edges.incoming(Id::new("cart"), None)), ["label reads cart qty"]);
    }
}

#[test]
fn the_edges_into_a_state_are_those_out_of_its_readers_along_any_chain() {
    const LENGTH: usize = 3 * super::MEMOISED_DEFINITIONS;
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..20 {
        let mut part = |below: usize| {
            let own = named(&format!("s{}", random.usize(..LENGTH)));
            let argument = if random.bool() { named("it") } else { own };
            let value = using(&format!("d{}", below - random.usize(..=below.min(1))), argument);
            if random.bool() {
                field(value, "qty")
            } else {
                either(value, named(&format!("s{below}")))
            }
        };
        let mut nodes = vec![definition("d0", named("it"))];
        for n in 0..LENGTH {
            let chained = definition(&format!("d{}", n + 1), either(part(n), part(n)));
            nodes.extend([
                chained,
                state(&format!("s{n}"), "line"),
                text(&format!("t{n}"), part(n)),
            ]);
        }
        let database = Database::new(&graph(shop(nodes), json!({})));
        let edges = Edges::new(&database);
        let all = edges.all().unwrap();
        for to in (0..LENGTH).map(|n| Id::new(&format!("s{n}"))) {
            let expected: Vec<_> = all.iter().filter(|edge| edge.to == to).cloned().collect();
            assert_eq!(describe(edges.incoming(to, None)), describe(expected));
        }
    }
}

/// Points one id in the node at another node, mostly at one that reads can pass through.
fn redirect(value: &mut Value, targets: &[Id], random: &mut fastrand::Rng) {
    fn collect<'a>(value: &'a mut Value, places: &mut Vec<&'a mut Value>) {
        match value {
            Value::Array(items) => {
                for item in items.iter_mut() {
                    collect(item, places);
                }
            }
            Value::Object(members) => {
                for (key, member) in members {
                    if key.ends_with("Id") { places.push(member) } else { collect(member, places) }
                }
            }
            _ => {}
        }
    }
    let mut places = Vec::new();
    collect(value, &mut places);
    if let Some(place) = random.choice(places) {
        *place = json!(random.choice(targets));
    }
}

#[test]
fn indexed_and_memoised_edges_equal_a_cold_scan_after_random_edits() {
    use NodeKind::{Entity, Expression, Repeat, State};
    let original =
        Graph::parse(include_str!("../../../../fixtures/cold-chain.axiom.json")).unwrap();
    let ids: Vec<_> = original.nodes().map(|(_, node)| node.key()).collect();
    let is_conduit = |id: &Id| {
        matches!(original.node(*id).unwrap().kind(), Entity | Expression | Repeat | State)
    };
    let conduits: Vec<_> = ids.iter().copied().filter(is_conduit).collect();
    let (mut random, mut database) = (fastrand::Rng::with_seed(7), Database::new(&original));
    let mut graph = original.clone();
    for round in 0..40 {
        for _ in 0..12 {
            let pool = if random.bool() { &ids } else { &conduits };
            let id = *random.choice(pool).unwrap();
            match (random.u8(..8), graph.node(id)) {
                (0, _) => _ = graph.remove_node(id),
                (2.., Some(node)) => {
                    let mut value = node.to_value();
                    redirect(
                        &mut value,
                        if random.u8(..4) == 0 { &ids } else { &conduits },
                        &mut random,
                    );
                    graph.put_node(graph.write_node(id, &value, None).unwrap());
                }
                _ => graph.put_node(original.node(id).unwrap().clone()),
            }
        }
        database.switch_to(&graph);
        let cold = Database::new(&graph);
        let (edges, cold) = (Edges::new(&database), Edges::new(&cold));
        let mut scanned = FxHashMap::<Id, Vec<Edge>>::default();
        for (_, node) in graph.nodes() {
            let outgoing = cold.outgoing(node.key(), None);
            assert_eq!(
                describe(edges.outgoing(node.key(), None)),
                describe(outgoing.clone()),
                "round {round}"
            );
            for edge in outgoing {
                scanned.entry(edge.to).or_default().push(edge);
            }
        }
        for &id in &ids {
            let mut expected = scanned.remove(&id).unwrap_or_default();
            assert_eq!(
                describe(edges.incoming(id, None)),
                describe(expected.clone()),
                "round {round}"
            );
            expected.retain(|edge| edge.kind == EdgeKind::Writes);
            assert_eq!(
                describe(edges.incoming(id, Some(&[EdgeKind::Writes]))),
                describe(expected),
                "round {round}"
            );
        }
    }
}
