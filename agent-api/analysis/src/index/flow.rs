//! Facts that flow along chains: through derivations, named expressions, `invoke`s and UI children.
//!
//! Chains can be long and can loop, so these are not recursive queries. After a change, the nodes
//! downstream of it are settled in dependency order, and each result becomes an input like any
//! other.

use axiom_schema::Id;
use axiom_schema::graph::{Def, Expr, Function, Kind, NodeKind, Op};
use axiom_syntax::graph::StoredNode;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Index;
use super::list::List;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flow {
    /// A state, named expression or action reads a client state, however indirectly.
    pub reads_client_state: bool,
    /// It names a `serverOnly` state, itself or through named expressions. A derivation stops this:
    /// deriving is how a server chooses to reveal something.
    pub names_hidden_state: bool,
    /// An action writes a server state or a row of a table, or starts a workflow, itself or through
    /// `invoke`.
    pub writes_server_state: bool,
    /// An action runs a query or reaches an integration or a store, itself or through `invoke`.
    pub reaches_outside: bool,
    /// An action has a `remove` at any depth, itself or through `invoke`.
    pub removes_members: bool,
    /// An action has a `start-workflow` at any depth, itself or through `invoke`.
    pub starts_workflow: bool,
    /// It is or uses a named expression that reads a state or calls `now` or `uuid`.
    pub is_impure: bool,
    pub is_server_action: bool,
    /// Some route shows this UI node.
    pub is_reachable: bool,
    pub is_on_cycle: bool,
    /// True for exactly one node of each group of cycles that share nodes, so that the group is
    /// reported once.
    pub leads_cycle: bool,
}

type Ids = SmallVec<[Id; 8]>;

/// All that the flow of a state, named expression or action takes from the node itself.
#[derive(PartialEq)]
struct Links {
    kind: NodeKind,
    is_server_state: bool,
    is_hidden_state: bool,
    has_external_operation: bool,
    has_removal: bool,
    has_record_location: bool,
    has_workflow_start: bool,
    /// It is a named expression that calls `now` or `uuid`.
    draws: bool,
    refs: Ids,
    expressions: Ids,
    callees: Ids,
    writes: Ids,
}

impl Links {
    fn of(node: &StoredNode) -> Option<Self> {
        if !is_linked(node) {
            return None;
        }
        let (mut refs, mut expressions, mut draws) = (Ids::new(), Ids::new(), false);
        node.for_each_expression(&mut |root| {
            root.for_each(&mut |expr| match expr {
                Expr::Ref { target_id } => refs.push(*target_id),
                Expr::ExpressionRef { expression_id, .. } => expressions.push(*expression_id),
                Expr::Call { function: Function::Now | Function::Uuid, .. } => draws = true,
                _ => {}
            });
        });
        let action = node.as_action();
        let operations = action.into_iter().flat_map(|action| action.all_operations());
        Some(Self {
            kind: node.kind(),
            is_server_state: node.as_state().is_some_and(|state| state.is_server()),
            is_hidden_state: node.as_state().is_some_and(|state| state.server_only),
            has_external_operation: action.is_some_and(|action| {
                action
                    .operations
                    .iter()
                    .any(|op| op.is_external() || matches!(op, Op::Query { .. }))
            }),
            has_record_location: action.is_some_and(|it| it.record_entities().next().is_some()),
            has_workflow_start: action
                .is_some_and(|action| action.all_operations().any(|op| op.workflow_id().is_some())),
            draws: draws && node.as_expression().is_some(),
            has_removal: action.is_some_and(|action| {
                action.all_operations().any(|op| matches!(op, Op::Remove { .. }))
            }),
            refs: as_set(refs),
            expressions: as_set(expressions),
            callees: as_set(
                action.into_iter().flat_map(|action| action.callees()).copied().collect(),
            ),
            writes: as_set(operations.flat_map(Op::written_states).copied().collect()),
        })
    }
}

fn as_set(mut ids: Ids) -> Ids {
    ids.sort_unstable_by_key(|id| id.address());
    ids.dedup();
    ids
}

/// Whether what the node reads and writes also counts for the nodes that use it.
fn is_linked(node: &StoredNode) -> bool {
    match node.def {
        Def::State(_) | Def::Expression(_) | Def::Action(_) => true,
        Def::Entity(_)
        | Def::Constraint(_)
        | Def::TransitionConstraint(_)
        | Def::Route(_)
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
        | Def::Ui(_)
        | Def::Migration(_)
        | Def::Workflow(_)
        | Def::Unknown(_) => false,
    }
}

fn has_flow(node: &StoredNode) -> bool {
    is_linked(node) || node.as_ui().is_some()
}

/// The ids that a route or a UI node shows directly.
fn shown_by(node: Option<&StoredNode>) -> FxHashSet<Id> {
    let children =
        node.and_then(|node| node.as_ui()).into_iter().flat_map(|ui| ui.children().copied());
    children.chain(node.and_then(|node| node.as_route()).map(|route| route.view_id)).collect()
}

/// Adds the nodes whose flow this change may alter directly. Most edits add none.
pub(super) fn add_seeds(
    id: Id,
    before: Option<&StoredNode>,
    after: Option<&StoredNode>,
    seeds: &mut Vec<Id>,
) {
    let (shown_before, shown_after) = (shown_by(before), shown_by(after));
    let is_same_kind = before.map(|node| node.kind()) == after.map(|node| node.kind());
    if is_same_kind {
        seeds.extend(shown_before.symmetric_difference(&shown_after));
    } else {
        seeds.extend(shown_before.union(&shown_after));
    }
    let is_ui = |node: Option<&StoredNode>| node.is_some_and(|node| node.as_ui().is_some());
    if is_ui(before) != is_ui(after) || before.and_then(Links::of) != after.and_then(Links::of) {
        seeds.push(id);
    }
}

/// What one node's flow is made of: its own part, and the nodes that it inherits from.
#[derive(Default)]
struct Equation {
    own: Flow,
    has_external_operation: bool,
    inputs: SmallVec<[(Id, Input); 2]>,
}

#[derive(Clone, Copy)]
enum Input {
    State,
    Expression,
    Callee,
    Parent,
}

impl Equation {
    fn of(index: &Index, id: Id) -> Self {
        let mut equation = Self::default();
        let Some(node) = index.node(id) else { return equation };
        if node.as_ui().is_some() {
            equation.own.is_reachable = index.list(List::RoutesShowing(id)).len() > 0;
            equation
                .inputs
                .extend(index.list(List::Parents(id)).map(|parent| (parent, Input::Parent)));
        }
        let Some(links) = Links::of(node) else { return equation };
        let state = |id: &Id| index.node(*id).and_then(|node| node.as_state());
        for (read, state) in links.refs.iter().filter_map(|id| Some((*id, state(id)?))) {
            equation.own.reads_client_state |= !state.is_server();
            equation.own.names_hidden_state |= state.server_only;
            equation.own.is_impure |= links.kind == NodeKind::Expression;
            equation.inputs.push((read, Input::State));
        }
        for (ids, kind, inherits) in [
            (links.expressions, NodeKind::Expression, Input::Expression),
            (links.callees, NodeKind::Action, Input::Callee),
        ] {
            let found = ids
                .into_iter()
                .filter(|id| index.node(*id).is_some_and(|node| node.kind() == kind));
            equation.inputs.extend(found.map(|id| (id, inherits)));
        }
        equation.own.writes_server_state = links.has_record_location
            || links.has_workflow_start
            || links.writes.iter().filter_map(state).any(|state| state.is_server());
        equation.own.reaches_outside = links.has_external_operation;
        equation.own.starts_workflow = links.has_workflow_start;
        equation.own.is_impure |= links.draws;
        equation.own.removes_members = links.has_removal;
        equation.has_external_operation = links.has_external_operation;
        equation
    }

    fn solve(&self, flow_of: impl Fn(Id) -> Flow) -> Flow {
        let mut flow = self.own;
        for &(id, inherits) in &self.inputs {
            let input = flow_of(id);
            flow.reads_client_state |= input.reads_client_state;
            flow.writes_server_state |= input.writes_server_state;
            flow.reaches_outside |= input.reaches_outside;
            flow.removes_members |= input.removes_members;
            flow.starts_workflow |= input.starts_workflow;
            flow.is_impure |= input.is_impure;
            flow.is_reachable |= input.is_reachable;
            flow.names_hidden_state |=
                input.names_hidden_state && matches!(inherits, Input::Expression);
        }
        flow.is_server_action = self.has_external_operation || flow.writes_server_state;
        flow
    }
}

/// The seeds and all that inherits from them, each with its position. Every cycle through one of
/// them lies inside.
fn downstream(index: &Index, seeds: Vec<Id>) -> (Vec<Id>, FxHashMap<Id, usize>) {
    let mut region = Vec::with_capacity(seeds.len());
    let mut positions = FxHashMap::with_capacity_and_hasher(seeds.len(), Default::default());
    let mut pending = seeds;
    while let Some(id) = pending.pop() {
        if *positions.entry(id).or_insert(region.len()) < region.len() {
            continue;
        }
        region.push(id);
        pending.extend(
            index.node(id).and_then(|node| node.as_ui()).into_iter().flat_map(|ui| ui.children()),
        );
        pending.extend(
            index
                .nodes_on(List::Mentioning(id))
                .filter(|node| is_linked(node))
                .map(|node| node.key()),
        );
    }
    (region, positions)
}

/// Works out every flow of an index that has none yet.
///
/// [`settle`] could do it, but would hold the equations of the whole graph at once. A search, depth
/// first, holds those of one chain, and leaves only the cycles that it meets to [`settle`].
pub(super) fn settle_all<'a>(index: &mut Index, nodes: impl Iterator<Item = &'a StoredNode>) {
    // Each with how many of its inputs have been visited.
    let mut chain: Vec<(Id, Equation, usize)> = Vec::new();
    let (mut on_chain, mut on_cycles) = (FxHashSet::default(), Vec::new());
    for node in nodes.filter(|node| has_flow(node)) {
        let mut next = Some(node.key());
        loop {
            match next {
                Some(id) if index.flows.contains_key(&id) => {}
                Some(id) if on_chain.insert(id) => chain.push((id, Equation::of(index, id), 0)),
                Some(id) => on_cycles.push(id),
                None => {}
            }
            let Some((id, equation, visited)) = chain.last_mut() else { break };
            next = equation.inputs.get(*visited).map(|(input, _)| *input);
            *visited += 1;
            if next.is_none() {
                let flow = equation.solve(|input| index.flow(input));
                index.server_action_count += usize::from(flow.is_server_action);
                index.flows.insert(*id, flow);
                on_chain.remove(id);
                chain.pop();
            }
        }
    }
    settle(index, on_cycles);
}

/// Works out the flows downstream of `seeds` afresh. Returns the nodes whose flow changed.
pub(super) fn settle(index: &mut Index, seeds: Vec<Id>) -> Vec<Id> {
    let (region, positions) = downstream(index, seeds);
    let equations: Vec<_> = region.iter().map(|id| Equation::of(index, *id)).collect();
    let mut inputs = DiGraph::<(), ()>::with_capacity(region.len(), region.len());
    for _ in &region {
        inputs.add_node(());
    }
    for (position, equation) in equations.iter().enumerate() {
        for input in equation.inputs.iter().filter_map(|(id, _)| positions.get(id)) {
            inputs.add_edge(NodeIndex::new(position), NodeIndex::new(*input), ());
        }
    }

    let mut flows = vec![Flow::default(); region.len()];
    let mut is_open = vec![false; region.len()];
    // Components come inputs first, so only a node on a cycle is ever solved twice.
    for component in petgraph::algo::kosaraju_scc(&inputs) {
        for member in &component {
            is_open[member.index()] = true;
        }
        let mut pending: SmallVec<[_; 2]> = component.iter().copied().collect();
        while let Some(member) = pending.pop() {
            let flow_of =
                |id| positions.get(&id).map_or_else(|| index.flow(id), |position| flows[*position]);
            let flow = equations[member.index()].solve(flow_of);
            if std::mem::replace(&mut flows[member.index()], flow) != flow {
                pending.extend(
                    inputs
                        .neighbors_directed(member, petgraph::Incoming)
                        .filter(|heir| is_open[heir.index()]),
                );
            }
        }
        let is_cycle = component.len() > 1 || inputs.contains_edge(component[0], component[0]);
        let leader =
            component.iter().map(|member| region[member.index()]).min().filter(|_| is_cycle);
        for member in component.iter().map(|member| member.index()) {
            is_open[member] = false;
            flows[member].is_on_cycle = is_cycle;
            flows[member].leads_cycle = leader == Some(region[member]);
        }
    }

    let mut changed = Vec::new();
    for (id, flow) in region.into_iter().zip(flows) {
        let old = if flow == Flow::default() {
            index.flows.remove(&id)
        } else {
            index.flows.insert(id, flow)
        };
        let old = old.unwrap_or_default();
        index.server_action_count += usize::from(flow.is_server_action);
        index.server_action_count -= usize::from(old.is_server_action);
        if old != flow {
            changed.push(id);
        }
    }
    changed
}
