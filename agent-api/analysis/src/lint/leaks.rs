//! The ways by which the rows of a table reach a client without passing its read policy.
//!
//! Expressions see every row, so only a `query` operation narrows the rows to the caller's.

use axiom_schema::Id;
use axiom_schema::graph::{Action, Arguments, Def, Expr, NodeKind, Op, Trigger};
use rustc_hash::FxHashSet;
use serde_json::json;

use crate::checker::Check;
use crate::db::Reader;
use crate::index::List;
use crate::rule::READ_POLICY_CIRCUMVENTED;

/// How many named expressions, derived states and actions one search enters. Without a limit, a
/// chain would cost the square of its length.
pub(super) const NODES_SEARCHED: usize = 256;

pub(super) fn node(cx: &mut Check) {
    match &cx.node.def {
        Def::State(state) if state.is_observable() => {
            if let Some(derivation) = &state.derivation
                && let Some(source) = Search::new(cx.read).source_in(derivation, &[])
            {
                report(cx, source, "every client gets this state".into(), SHARED_HELP);
            }
        }
        Def::Action(action) => {
            let mut search = Search::new(cx.read);
            for (source, state) in search.shared_writes(action, Vec::new()) {
                let fate = format!("every client gets what this action writes to `{state}`");
                report(cx, source, fate, SHARED_HELP);
            }
            // What a `result` takes from other `serverOnly` state is the author's choice.
            let mut search = Search { enters_states: false, ..Search::new(cx.read) };
            if let Some(source) = action.result.as_ref().and_then(|it| search.source_in(it, &[])) {
                let help = "Read the rows with a `query` operation, which gives only the caller's.";
                report(cx, source, "the caller gets this `result`".into(), help);
            }
        }
        Def::Trigger(Trigger { action_id, arguments, .. }) => {
            let shared = Search::new(cx.read).shared_by_callee(*action_id, arguments, &[]);
            if let Some((source, state)) = shared {
                let fate = format!("every client gets what `{action_id}` writes to `{state}`");
                report(cx, source, fate, SHARED_HELP);
            }
        }
        _ => {}
    }
}

const SHARED_HELP: &str = "Let clients read it through a query, or keep it in `serverOnly` state.";

fn report(cx: &mut Check, Source { mention, table }: Source, fate: String, help: &str) {
    let message = format!("{fate}, which draws on rows of `{table}` that its read policy may hide");
    cx.report(&READ_POLICY_CIRCUMVENTED, mention, message)
        .details(json!({"tableId": table}))
        .help(help);
}

/// Where an expression comes by the rows of a table whose read policy hides some.
#[derive(Clone, Copy)]
struct Source<'e> {
    mention: &'e Id,
    table: Id,
}

/// A local name that holds something from those rows, and the table.
type Carrier = (Id, Id);

struct Search<'a, 'db> {
    read: &'a Reader<'db>,
    /// Whether it follows the derivations of `serverOnly` states. Those of other states are
    /// reported where they stand.
    enters_states: bool,
    entered_actions: usize,
}

impl<'a, 'db> Search<'a, 'db> {
    fn new(read: &'a Reader<'db>) -> Self {
        Self { read, enters_states: true, entered_actions: 0 }
    }

    /// The first.
    fn source_in<'e>(&mut self, root: &'e Expr, carriers: &[Carrier]) -> Option<Source<'e>> {
        let mut seen = FxHashSet::default();
        for mention in self.links(root, carriers) {
            let carried = carriers.iter().rfind(|(name, _)| name == mention).map(|(_, it)| *it);
            if let Some(table) = carried.or_else(|| self.table_behind(*mention, &mut seen)) {
                return Some(Source { mention, table });
            }
        }
        None
    }

    /// The mentions that may lead to a table.
    fn links<'e>(&self, root: &'e Expr, carriers: &[Carrier]) -> Vec<&'e Id> {
        let mut links = Vec::new();
        root.for_each(&mut |expr| match expr {
            Expr::Ref { target_id: id }
                if carriers.iter().any(|(name, _)| name == id)
                    || self.read.state(*id).is_some_and(|state| state.is_server_only) =>
            {
                links.push(id)
            }
            Expr::ExpressionRef { expression_id: id, .. }
                if self.read.flow(*id).names_hidden_state =>
            {
                links.push(id)
            }
            _ => {}
        });
        links
    }

    fn table_behind(&self, start: Id, seen: &mut FxHashSet<Id>) -> Option<Id> {
        let mut pending = vec![start];
        while let Some(id) = pending.pop().filter(|_| seen.len() < NODES_SEARCHED) {
            if !seen.insert(id) {
                continue;
            }
            if let Some(state) = self.read.state(id) {
                if state.table_entity.is_some_and(|entity| self.read.hides_rows(entity)) {
                    return Some(id);
                }
                if !state.is_derived || !self.enters_states {
                    continue;
                }
            }
            if !self.has_read_policies() {
                return None;
            }
            for root in self.read.body(id).into_iter().flat_map(|node| node.expressions()) {
                pending.extend(self.links(root, &[]));
            }
        }
        None
    }

    /// It is asked before any body is read, which would check this node again after each edit of
    /// that one.
    fn has_read_policies(&self) -> bool {
        self.read.any(List::Kind(NodeKind::ReadPolicy))
    }

    /// Each source that feeds a write to an observable state, with that state.
    fn shared_writes<'e>(
        &mut self,
        action: &'e Action,
        mut carriers: Vec<Carrier>,
    ) -> Vec<(Source<'e>, Id)> {
        let mut found = Vec::new();
        for op in &action.operations {
            match op {
                Op::Query { query_id, bind_as, .. } => {
                    carriers.extend(self.table_read_by(*query_id).map(|table| (*bind_as, table)));
                }
                Op::Invoke { action_id, arguments } => {
                    found.extend(self.shared_by_callee(*action_id, arguments, &carriers))
                }
                // Even a loop that never reads its member tells how many there are.
                Op::ForEach { collection, operations, .. } => {
                    for nested in operations {
                        found.extend(self.shared_write(nested, Some(collection), &carriers));
                    }
                }
                _ => found.extend(self.shared_write(op, None, &carriers)),
            }
        }
        found
    }

    fn shared_write<'e>(
        &mut self,
        op: &'e Op,
        collection: Option<&'e Expr>,
        carriers: &[Carrier],
    ) -> Option<(Source<'e>, Id)> {
        let is_observable =
            |id: &&Id| self.read.state(**id).is_some_and(|it| it.is_server && !it.is_server_only);
        let state = *op.written_states().find(is_observable)?;
        let mut feeding = op.expressions().chain(collection);
        Some((feeding.find_map(|expr| self.source_in(expr, carriers))?, state))
    }

    /// An argument that the callee shares. What the callee reads itself is reported there.
    fn shared_by_callee<'e>(
        &mut self,
        action_id: Id,
        arguments: &'e Arguments,
        carriers: &[Carrier],
    ) -> Option<(Source<'e>, Id)> {
        for (parameter, argument) in arguments.iter() {
            let Some(source) = self.source_in(argument, carriers) else { continue };
            self.entered_actions += 1;
            let callee = self.read.body(action_id).and_then(|node| node.as_action());
            let callee = callee.filter(|_| self.entered_actions <= NODES_SEARCHED)?;
            let shared = self.shared_writes(callee, vec![(*parameter, source.table)]);
            if let Some((_, state)) = shared.iter().find(|(it, _)| it.mention == parameter) {
                return Some((source, *state));
            }
        }
        None
    }

    /// A query gives the rows of one caller, which the others may not see.
    fn table_read_by(&self, query_id: Id) -> Option<Id> {
        let query = self.read.body(query_id)?.as_query()?;
        let mut entities = self.read.entities_of(query).into_iter();
        entities.find(|entity| self.read.hides_rows(*entity)).map(|it| self.read.rows_of(it))
    }
}
