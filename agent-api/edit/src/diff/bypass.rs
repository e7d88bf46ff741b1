//! The ways in which an action gets round a read policy: `bypassReadPolicy`, and a `result` that
//! reads a table.

use axiom_analysis::index::{Index, List};
use axiom_analysis::walk::{Ids, closure};
use axiom_schema::Id;
use axiom_schema::graph::{Action, Expr, Kind};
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

/// The states that an expression reads, through named expressions and derivations too.
fn states_read(graph: &Graph, root: Option<&Expr>) -> Ids {
    let named_in = |root: Option<&Expr>| {
        let mut found = Vec::new();
        root.inspect(|root| {
            root.for_each(&mut |expr| {
                if let Expr::Ref { target_id: id } | Expr::ExpressionRef { expression_id: id, .. } =
                    expr
                {
                    found.push(*id);
                }
            });
        });
        found
    };
    closure(named_in(root), |id| named_in(graph.node(id).and_then(|node| node.facts().formula)))
}

impl RiskFinder<'_> {
    /// `changed` has the ids of the new graph whose nodes were added or edited.
    pub(super) fn bypasses(&mut self, index: &Index, changed: &[Id]) {
        let (old_graph, graph) = (self.types.old, self.types.new);
        let mut gains = Vec::new();
        for (id, new) in changed.iter().filter_map(|id| Some((*id, action(graph, *id)?))) {
            self.id = id;
            let old = action(old_graph, self.successors.predecessor(id));
            self.result(index, old, new);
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

    /// Expressions see every row, so no read policy stands between a table and a `result`.
    fn result(&mut self, index: &Index, old: Option<&Action>, new: &Action) {
        let read_before = states_read(self.types.old, old.and_then(|old| old.result.as_deref()));
        for id in states_read(self.types.new, new.result.as_deref()) {
            let is_table = index.node(id).and_then(|it| it.as_state()).is_some_and(|it| it.table);
            if is_table && !read_before.contains(&self.successors.predecessor(id)) {
                let message = format!("its `result` now reads `{id}`, and sees every row there");
                self.report(AccessChanged, message);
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
