//! The ways round a read policy: `bypassReadPolicy`, and a `result` or an observable state that is
//! computed from a table.

use axiom_analysis::index::{Index, List};
use axiom_analysis::walk::{Ids, closure};
use axiom_schema::Id;
use axiom_schema::graph::{Action, Def, Expr, Kind, Node};
use axiom_syntax::graph::Graph;

use super::RiskCode::*;
use super::risks::RiskFinder;

fn action(graph: &Graph, id: Id) -> Option<&Action> {
    graph.node(id)?.as_action()
}

fn callees(graph: &Graph, id: Id) -> Vec<Id> {
    action(graph, id).into_iter().flat_map(Action::callees).copied().collect()
}

fn callers(index: &Index, id: Id) -> Vec<Id> {
    let mut callers = Vec::new();
    for node in index.nodes_on(List::Mentioning(id)) {
        if node.as_action().is_some_and(|it| it.callees().any(|callee| *callee == id)) {
            callers.push(node.key());
        }
    }
    callers
}

/// The actions that it invokes, and the states and entities that it writes.
fn targets(action: &Action) -> impl Iterator<Item = Id> {
    let written = action.all_operations().flat_map(|op| op.written_states());
    action.callees().chain(written).copied()
}

/// The expression whose value the server sends to clients, with its key.
fn sent(node: &Node) -> Option<(&'static str, &Expr)> {
    match &node.def {
        Def::Action(action) => Some(("result", action.result.as_deref()?)),
        Def::State(state) if state.is_observable() => {
            Some(("derivation", state.derivation.as_ref()?))
        }
        _ => None,
    }
}

fn names_in(root: &Expr) -> Vec<Id> {
    let mut found = Vec::new();
    root.for_each(&mut |expr| {
        if let Expr::Ref { target_id: id } | Expr::ExpressionRef { expression_id: id, .. } = expr {
            found.push(*id);
        }
    });
    found
}

/// All that an expression reads, through named expressions and the derivations that are not sent
/// themselves.
fn names_read(graph: &Graph, root: &Expr) -> Ids {
    closure(names_in(root), |id| {
        let node = graph.node(id).filter(|node| sent(node).is_none());
        node.and_then(|node| node.facts().formula).map(names_in).unwrap_or_default()
    })
}

impl RiskFinder<'_> {
    /// `changed` has the nodes of the new graph that were added or may mean something else.
    pub(super) fn bypasses(&mut self, index: &Index, changed: &Ids) {
        let (old_graph, graph) = (self.types.old, self.types.new);
        let mut gains = Vec::new();
        for (id, new) in changed.iter().filter_map(|id| Some((*id, action(graph, *id)?))) {
            self.id = id;
            let old = action(old_graph, self.successors.predecessor(id));
            if new.bypass_read_policy && !old.is_some_and(|old| old.bypass_read_policy) {
                let message = "with `bypassReadPolicy`, it writes rows that its caller cannot see";
                self.report(AccessWidened, message);
                continue;
            }
            let had: Ids =
                old.into_iter().flat_map(targets).map(|it| self.successors.of(it)).collect();
            let gained: Ids = targets(new).filter(|target| !had.contains(target)).collect();
            gains.extend(gained.into_iter().map(|target| (id, target)));
        }

        // Each walk starts from all the gains at once, so a long chain is followed once.
        let bypassing = |mut ids: Ids| {
            ids.retain(|id| action(graph, *id).is_some_and(|it| it.bypass_read_policy));
            ids
        };
        let (down, up) = (|id| callees(graph, id), |id| callers(index, id));
        let leading_to_one = closure(bypassing(closure(gains.iter().map(|it| it.1), down)), up);
        let run_by_one = closure(bypassing(closure(gains.iter().map(|it| it.0), up)), down);
        for (id, target) in gains {
            self.id = id;
            if leading_to_one.contains(&target) {
                let message = format!("it now reaches `bypassReadPolicy` through `{target}`");
                self.report(AccessWidened, message);
            } else if run_by_one.contains(&id) && may_write_table(index, target) {
                let message =
                    format!("it runs under `bypassReadPolicy`, and now reaches `{target}`");
                self.report(AccessWidened, message);
            }
        }
    }

    /// Expressions see every row, so no read policy stands between a table and a value that is
    /// sent.
    pub(super) fn revelations(&mut self, index: &Index, changed: &Ids) {
        for &id in changed.iter().filter(|id| index.flow(**id).names_hidden_state) {
            let Some((key, new)) = index.node(id).and_then(|node| sent(node)) else { continue };
            let old = self.types.old.node(self.successors.predecessor(id)).and_then(|it| sent(it));
            let read_before =
                old.map(|(_, old)| names_read(self.types.old, old)).unwrap_or_default();
            self.id = id;
            for name in names_read(self.types.new, new) {
                let state = index.node(name).and_then(|node| node.as_state());
                if state.is_some_and(|state| state.table)
                    && !read_before.contains(&self.successors.predecessor(name))
                {
                    let message =
                        format!("its `{key}` now reads `{name}`, and sees every row there");
                    self.report(AccessChanged, message);
                }
            }
        }
    }
}

/// `target` is an action that is invoked, or what a mutation is rooted in.
fn may_write_table(index: &Index, target: Id) -> bool {
    let Some(node) = index.node(target) else { return false };
    match node.as_state() {
        Some(state) => state.table,
        None if node.as_entity().is_some() => index.list(List::TablesOf(target)).len() > 0,
        None => index.flow(target).is_server_action,
    }
}
