//! The nodes whose meaning a change may alter, though their own text stays the same.
//!
//! The old graph's index is enough: on the way from such a node to the first changed one, no
//! mention has changed.

use axiom_analysis::index::{Index, List};
use axiom_analysis::walk::{Ids, closure};
use axiom_schema::Id;
use axiom_schema::graph::{Def, Expr, Kind, Node};
use axiom_syntax::graph::NodeChange;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Affected {
    /// The old nodes to judge, in document order.
    pub nodes: Vec<Id>,
    /// Which of them were server actions.
    pub server_actions: FxHashSet<Id>,
    /// Each named expression and state that may give another value, with the one whose formula
    /// changed.
    pub formulas: FxHashMap<Id, Id>,
    /// The entities whose records may have another shape, at any depth.
    pub entities: Ids,
}

fn formula(node: &Node) -> Option<&Expr> {
    node.facts().formula
}

impl Affected {
    pub(super) fn by(changes: &[NodeChange], old: &Index) -> Self {
        let seeds = |matters: fn(&Node, Option<&Node>) -> bool| -> Vec<Id> {
            let is_seed = |change: &&NodeChange| {
                change.before.is_some_and(|before| {
                    matters(&before.node, change.after.map(|after| &**after.node))
                })
            };
            changes.iter().filter(is_seed).map(|change| change.id).collect()
        };
        let users = |id, is_wanted: fn(&Node) -> bool| {
            old.nodes_on(List::Mentioning(id))
                .filter(move |node| is_wanted(node))
                .map(|node| node.key())
        };

        let rewritten = seeds(|old, new| formula(old) != new.and_then(formula));
        let mut formulas: FxHashMap<_, _> = rewritten.iter().map(|id| (*id, *id)).collect();
        closure(rewritten, |id| {
            let (cause, heirs) =
                (formulas[&id], users(id, |node| formula(node).is_some()).collect::<Vec<_>>());
            for heir in &heirs {
                formulas.entry(*heir).or_insert(cause);
            }
            heirs
        });
        let reshaped = seeds(|old, new| {
            old.as_entity().is_some() && old.as_entity() != new.and_then(Node::as_entity)
        });
        let entities = closure(reshaped, |id| users(id, |node| node.as_entity().is_some()));
        // Whether an action is the server's follows from the states that it writes and the actions
        // that it invokes.
        let changing_sides = seeds(|old, new| match &old.def {
            Def::State(state) => {
                Some(state.is_server()) != new.and_then(Node::as_state).map(|new| new.is_server())
            }
            Def::Action(action) => {
                Some(&action.operations) != new.and_then(Node::as_action).map(|new| &new.operations)
            }
            Def::Entity(_)
            | Def::Constraint(_)
            | Def::TransitionConstraint(_)
            | Def::Route(_)
            | Def::Expression(_)
            | Def::Integration
            | Def::IntegrationOperation(_)
            | Def::Event(_)
            | Def::Trigger(_)
            | Def::Subscription(_)
            | Def::Storage(_)
            | Def::Query(_)
            | Def::Relationship(_)
            | Def::ReadPolicy(_)
            | Def::AuthorizationPolicy(_)
            | Def::Migration(_)
            | Def::Workflow(_)
            | Def::Ui(_)
            | Def::Unknown(_) => false,
        });
        let mut nodes = closure(changing_sides, |id| users(id, |node| node.as_action().is_some()));
        nodes.extend(seeds(|_, _| true));
        for link in seeds(|old, _| old.as_relationship().is_some()) {
            nodes.extend(users(link, |node| node.as_query().is_some()));
        }
        // An instance that waits needs what its steps name, even if the workflow has moved on.
        for needed in seeds(|old, _| old.as_action().is_some() || old.as_event().is_some()) {
            nodes.extend(users(needed, |node| node.as_workflow().is_some()));
        }
        nodes.extend(
            formulas
                .keys()
                .chain(&entities)
                .flat_map(|id| users(*id, |node| node.as_ui().is_none())),
        );

        let mut nodes: Vec<_> = nodes.into_iter().collect();
        nodes.sort_by_cached_key(|id| old.order(*id));
        let server_actions =
            nodes.iter().copied().filter(|id| old.flow(*id).is_server_action).collect();
        Self { nodes, server_actions, formulas, entities }
    }
}
