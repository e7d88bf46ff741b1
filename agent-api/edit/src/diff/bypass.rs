//! The risks in `bypassReadPolicy`, under which only an action's own logic guards the rows.

use axiom_analysis::index::{Index, List};
use axiom_analysis::walk::{Ids, closure};
use axiom_schema::Id;
use axiom_schema::graph::Action;
use axiom_syntax::graph::Graph;

use super::RiskCode::*;
use super::meanings::Meanings;
use super::risks::RiskFinder;
use super::wording::Wording;

pub(super) fn action(graph: &Graph, id: Id) -> Option<&Action> {
    graph.node(id)?.as_action()
}

pub(super) fn callees(graph: &Graph, id: Id) -> Vec<Id> {
    let steps = graph.node(id).filter(|node| node.as_workflow().is_some());
    let invoked = action(graph, id).into_iter().flat_map(Action::callees).copied();
    invoked.chain(steps.into_iter().flat_map(|node| node.started_actions())).collect()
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

/// Its guards and postconditions.
fn checks(action: &Action) -> Vec<Wording> {
    let mut found: Vec<_> = action.conditions().map(Wording::of).collect();
    for postcondition in &action.postconditions {
        // One that moves from before the writes to after them checks something else.
        let mut wording = Wording::of(postcondition);
        wording.skeleton += " afterwards";
        found.push(wording);
    }
    found
}

/// What differs in an action. One more check can only refuse more, so it does not count.
fn difference(meanings: &Meanings, old: &Action, new: &Action) -> Option<&'static str> {
    let kept = checks(new);
    if checks(old).iter().any(|old| !kept.iter().any(|new| meanings.is_same(old, new))) {
        return Some("a guard or a postcondition differs");
    }
    let [old, new] = [old, new].map(|action| Wording::of(&action.operations));
    (!meanings.is_same(&old, &new)).then_some("its operations differ")
}

impl RiskFinder<'_> {
    /// `changed` has the nodes of the new graph that were added or may mean something else.
    pub(super) fn bypasses(&mut self, index: &Index, meanings: &Meanings, changed: &Ids) {
        let (old_graph, graph) = (self.types.old, self.types.new);
        let (mut gains, mut edits) = (Vec::new(), Vec::new());
        for (id, new) in changed.iter().filter_map(|id| Some((*id, action(graph, *id)?))) {
            self.id = id;
            let old = action(old_graph, self.successors.predecessor(id));
            if new.bypass_read_policy && !old.is_some_and(|old| old.bypass_read_policy) {
                let message = "with `bypassReadPolicy`, it writes rows that its caller cannot see";
                self.report(AccessWidened, message);
                continue;
            }
            edits.extend(old.map(|old| (id, old, new)));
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
        let edited = || edits.iter().map(|it| it.0);
        let below = closure(gains.iter().map(|it| it.1).chain(edited()), down);
        let above = closure(gains.iter().map(|it| it.0).chain(edited()), up);
        let (leading_to_one, run_by_one) =
            (closure(bypassing(below), up), closure(bypassing(above), down));
        let mut widened = Ids::default();
        for (id, target) in gains {
            self.id = id;
            if leading_to_one.contains(&target) {
                let message = format!("it now reaches `bypassReadPolicy` through `{target}`");
                self.report(AccessWidened, message);
            } else if run_by_one.contains(&id) && may_write_table(index, target) {
                let message =
                    format!("it runs under `bypassReadPolicy`, and now reaches `{target}`");
                self.report(AccessWidened, message);
            } else {
                continue;
            }
            widened.insert(id);
        }
        for (id, old, new) in edits.into_iter().filter(|it| !widened.contains(&it.0)) {
            self.id = id;
            let relation = if run_by_one.contains(&id) {
                "runs under"
            } else if leading_to_one.contains(&id) {
                "invokes an action with"
            } else {
                continue;
            };
            if let Some(difference) = difference(meanings, old, new) {
                let message = format!("it {relation} `bypassReadPolicy`, and {difference}");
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
