//! How work spreads: from a subscription to its event, a trigger, an action, its callees, its
//! workflows and its effects' outcomes.

use axiom_schema::Id;
use axiom_schema::graph::{Def, InvocationSource, Kind, Node, NodeKind, Op};
use axiom_syntax::graph::a_kind;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use schemars::JsonSchema;
use serde::Serialize;

use super::QueryContext;
use crate::error::QueryError;
use crate::index::List;

/// Whole paths along a chain would grow with the square of its length.
const LONGEST_PATH: usize = 32;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Path {
    /// The nodes on the way, each of which sets off the next.
    path: Vec<Id>,
    /// How many steps of a long path are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    omitted_steps: Option<usize>,
}

impl Path {
    /// The first steps of `length`.
    pub(super) fn cut(steps: impl Iterator<Item = Id>, length: usize) -> Self {
        let omitted_steps = (length > LONGEST_PATH).then(|| length - LONGEST_PATH);
        Self { path: steps.take(LONGEST_PATH).collect(), omitted_steps }
    }
}

/// A node that is reached, and one of the shortest paths to the action that reaches it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Reached {
    id: Id,
    #[serde(flatten)]
    path: Path,
}

/// All that one node may set off.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ReachReport {
    /// The actions that may run.
    actions: Vec<Reached>,
    /// The states that they may write, declared tables among them.
    states: Vec<Reached>,
    /// The entities whose rows they may write, where no state declares the table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    hidden_tables: Vec<Reached>,
    /// The queries of tables that they may run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    table_queries: Vec<Reached>,
    /// The workflows that may be started, or may go on after a wait.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    workflows: Vec<Reached>,
    /// The integration effects that they may cause.
    effects: Vec<Reached>,
    /// The integration queries that they may ask.
    queries: Vec<Reached>,
    /// The stores that they may use.
    storages: Vec<Reached>,
    /// False if one of the actions has a native operation that declares no effects.
    analysis_complete: bool,
}

/// Ids in the order found, each with the position in the [`Reach`] of the node that led to it.
type Found = IndexMap<Id, usize, FxBuildHasher>;

/// All that may run once one node has, nearest first.
pub(super) struct Reach {
    nodes: Found,
    /// The length of the path to each node, itself included.
    lengths: Vec<usize>,
}

impl Reach {
    /// A long path loses its start, which the caller knows.
    fn path_through(&self, position: usize) -> Path {
        let positions =
            std::iter::successors(Some(position), |at| (*at > 0).then(|| self.nodes[*at]));
        let steps = positions.filter_map(|at| self.nodes.get_index(at)).map(|(id, _)| *id);
        let mut path = Path::cut(steps, self.lengths[position]);
        path.path.reverse();
        path
    }

    fn with_paths(&self, found: Found) -> Vec<Reached> {
        found
            .into_iter()
            .map(|(id, position)| Reached { id, path: self.path_through(position) })
            .collect()
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = Id> {
        self.nodes.keys().copied()
    }
}

pub(super) fn effect_of(op: &Op) -> Option<Id> {
    if let Op::IntegrationEffect { operation_id, .. } = op { Some(*operation_id) } else { None }
}

pub(super) fn table_query_of(op: &Op) -> Option<Id> {
    if let Op::Query { query_id, .. } = op { Some(*query_id) } else { None }
}

fn query_of(op: &Op) -> Option<Id> {
    if let Op::IntegrationQuery { operation_id, .. } = op { Some(*operation_id) } else { None }
}

/// Whether other nodes set this one off by naming it. A trigger, by contrast, names its event.
pub(super) fn is_set_off_by_name(node: &Node) -> bool {
    match node.def {
        Def::Action(_) | Def::Event(_) | Def::Workflow(_) => true,
        Def::Entity(_)
        | Def::State(_)
        | Def::Constraint(_)
        | Def::TransitionConstraint(_)
        | Def::Route(_)
        | Def::Expression(_)
        | Def::Integration
        | Def::IntegrationOperation(_)
        | Def::Trigger(_)
        | Def::Subscription(_)
        | Def::Storage(_)
        | Def::Query(_)
        | Def::Relationship(_)
        | Def::ReadPolicy(_)
        | Def::AuthorizationPolicy(_)
        | Def::Ui(_)
        | Def::Migration(_)
        | Def::Unknown(_) => false,
    }
}

/// Whether the node can be a step on the way to an action. A UI node is none: it acts as the client
/// that it runs in.
pub(super) fn sets_work_off(node: &Node) -> bool {
    let starts_something = node.facts().raises.is_some() || !node.started_actions().is_empty();
    is_set_off_by_name(node) || (starts_something && node.as_ui().is_none())
}

impl QueryContext<'_> {
    /// What this node sets off itself. `invoke` ignores the callee's allowed sources, and a trigger
    /// or a step does not.
    pub(super) fn sets_off(&self, id: Id) -> Vec<Id> {
        let Some(node) = self.index.node(id).filter(|node| sets_work_off(node)) else {
            return Vec::new();
        };
        if node.as_event().is_some() {
            let listeners = [List::TriggersOn(id), List::WorkflowsWaitingFor(id)];
            return listeners.into_iter().flat_map(|list| self.index.list(list)).collect();
        }
        let mut next = node.started_actions();
        next.retain(|id| self.action(*id).is_some_and(|it| it.allows(InvocationSource::System)));
        next.extend(self.callees(id).chain(self.workflows_started_by(id)));
        let outcomes = self.operations(id).filter_map(Op::outcome_events).flat_map(|it| it.ids());
        next.extend(self.of_kind(NodeKind::Event, outcomes.copied().chain(node.facts().raises)));
        next
    }

    pub(super) fn reach_from(&self, start: Id) -> Reach {
        let (mut reach, mut expanded) =
            (Reach { nodes: Found::from_iter([(start, 0)]), lengths: vec![1] }, 0);
        while let Some((&id, _)) = reach.nodes.get_index(expanded) {
            for next in self.sets_off(id) {
                reach.nodes.entry(next).or_insert(expanded);
            }
            reach.lengths.resize(reach.nodes.len(), reach.lengths[expanded] + 1);
            expanded += 1;
        }
        reach
    }

    /// What the operations of the reached actions name.
    pub(super) fn touched<I: IntoIterator<Item = Id>>(
        &self,
        reach: &Reach,
        named: impl Fn(&Op) -> I,
    ) -> Found {
        let mut found = Found::default();
        for (position, action) in reach.ids().enumerate() {
            for id in self.operations(action).flat_map(&named) {
                found.entry(id).or_insert(position);
            }
        }
        found
    }

    pub(super) fn reach(&self, start: Id) -> Result<Option<ReachReport>, QueryError> {
        let Some(node) = self.index.node(start) else { return Ok(None) };
        if !sets_work_off(node) {
            return Err(QueryError::Query(format!(
                "`{start}` is {}, and getReach starts from a subscription, event, trigger, \
                 action or workflow; getAccessMatrix tells who reaches a state or a store",
                a_kind(node.kind())
            )));
        }
        let reach = self.reach_from(start);
        let of_kind = |kind| {
            reach.ids().zip(0..).filter(|(id, _)| self.edges.kind(*id) == Some(kind)).collect()
        };
        let mut operations = reach.ids().flat_map(|id| self.operations(id));
        let written = self.touched(&reach, |op| self.read.written_by(op));
        let (hidden_tables, states) =
            written.into_iter().partition(|(id, _)| self.edges.kind(*id) == Some(NodeKind::Entity));
        Ok(Some(ReachReport {
            actions: reach.with_paths(of_kind(NodeKind::Action)),
            workflows: reach.with_paths(of_kind(NodeKind::Workflow)),
            states: reach.with_paths(states),
            hidden_tables: reach.with_paths(hidden_tables),
            table_queries: reach.with_paths(self.touched(&reach, table_query_of)),
            effects: reach.with_paths(self.touched(&reach, effect_of)),
            queries: reach.with_paths(self.touched(&reach, query_of)),
            storages: reach.with_paths(self.touched(&reach, |op| op.storage_id().copied())),
            analysis_complete: !operations.any(Op::is_opaque),
        }))
    }
}
