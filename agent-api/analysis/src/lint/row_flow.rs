//! Follows the rows of a table whose read policy hides some, through expressions and operations.

use axiom_schema::graph::{
    Action, Arguments, BinaryOperator, Expr, Function, Location, Op, Search, Selector, StepDef,
    WorkflowStep,
};
use axiom_schema::{FieldId, Id};
use rustc_hash::FxHashSet;

use super::callers::tells_callers_apart;
use crate::db::Reader;
use crate::walk::is_test_or_size;

/// How many named expressions, derived states and actions one search enters. Without a limit, a
/// chain would cost the square of its length.
pub(super) const NODES_SEARCHED: usize = 256;

/// What counts as drawing on the rows.
#[derive(Clone, Copy)]
pub(super) struct Following {
    /// Only what the rows hold counts, and not their number or the outcome of a test.
    pub contents_only: bool,
    /// A search that keeps to rows which the caller may see is harmless.
    pub trusts_narrowing: bool,
    /// The items of a query count. They are the caller's, but the others may not see them.
    pub query_items: bool,
    /// Any `serverOnly` state counts, as if it were such a table.
    pub hidden_states: bool,
}

/// Where an expression comes by the rows.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    /// The place in the node that is being checked. `None` if a callee reads the rows itself, since
    /// that is reported there.
    pub mention: Option<&'a Id>,
    pub table: Id,
}

/// An operation that writes something from the rows.
pub(super) struct Write<'a> {
    pub op: &'a Op,
    pub mention: &'a Id,
    pub table: Id,
}

/// One row: its table, a field that identifies it, and that field's value.
type RowKey<'a> = (Id, FieldId, &'a Expr);

pub(super) struct RowFlow<'a> {
    read: &'a Reader<'a>,
    following: Following,
    /// The names in the current action that hold something from the rows.
    locals: Vec<(Id, Source<'a>)>,
    /// The `serverOnly` states that the operations so far have filled from the rows.
    stored: Vec<(Id, Source<'a>)>,
    /// The rows that the current action fails without, if they are hidden from the caller.
    visible: Vec<RowKey<'a>>,
    is_in_callee: bool,
    entered_actions: usize,
    pub writes: Vec<Write<'a>>,
    /// The workflows that are started with something from the rows, and show it at their end.
    pub shown: Vec<(Id, Source<'a>)>,
}

impl<'a> RowFlow<'a> {
    pub(super) fn new(read: &'a Reader<'a>, following: Following) -> Self {
        let (locals, stored, visible, writes, shown) = Default::default();
        let (is_in_callee, entered_actions) = (false, 0);
        Self {
            read,
            following,
            locals,
            stored,
            visible,
            is_in_callee,
            entered_actions,
            writes,
            shown,
        }
    }

    /// The first.
    pub(super) fn source_in(&self, root: &'a Expr) -> Option<Source<'a>> {
        let (mut mentions, mut seen) = (Vec::new(), FxHashSet::default());
        self.collect_mentions(root, &mut mentions);
        for mention in mentions {
            let local = held_by(&self.locals, *mention);
            if let Some(source) = local.or_else(|| self.source_behind(*mention, &mut seen)) {
                let mention = if self.is_in_callee { source.mention } else { Some(mention) };
                return Some(Source { mention, ..source });
            }
        }
        None
    }

    fn collect_mentions(&self, expr: &'a Expr, found: &mut Vec<&'a Id>) {
        let Following { contents_only, trusts_narrowing, .. } = self.following;
        match expr {
            Expr::Ref { target_id } => found.push(target_id),
            _ if contents_only && is_test_or_size(expr) => {}
            Expr::Filter(search)
            | Expr::Find(search)
            | Expr::Some(search)
            | Expr::Every(search) => {
                if !(trusts_narrowing && self.is_narrowed(search)) {
                    self.collect_mentions(&search.source, found);
                }
                if !contents_only {
                    self.collect_mentions(&search.predicate, found);
                }
            }
            Expr::Sort { source, .. } if contents_only => self.collect_mentions(source, found),
            Expr::Map { scope_id, projection, .. }
                if contents_only && !projection.refers_to(*scope_id) =>
            {
                self.collect_mentions(projection, found);
            }
            Expr::Conditional { when_true, when_false, .. } if contents_only => {
                self.collect_mentions(when_true, found);
                self.collect_mentions(when_false, found);
            }
            // The size of a whole table says nothing about any one row.
            Expr::Call {
                function: Function::Count | Function::Length | Function::Size,
                arguments,
            } if trusts_narrowing && matches!(arguments[..], [Expr::Ref { .. }]) => {}
            Expr::ExpressionRef { expression_id, arguments } => {
                let is_given_caller = |argument| tells_callers_apart(self.read, argument);
                if !(trusts_narrowing && arguments.values().any(is_given_caller)) {
                    found.push(expression_id);
                    arguments.values().for_each(|argument| self.collect_mentions(argument, found));
                }
            }
            _ => expr.for_each_operand(|operand| self.collect_mentions(operand, found)),
        }
    }

    fn is_narrowed(&self, search: &'a Search) -> bool {
        tells_callers_apart(self.read, &search.predicate)
            || self.rows_picked_by(search).iter().any(|row| self.visible.contains(row))
    }

    /// The keys that the predicate demands of a row of a table.
    fn rows_picked_by(&self, search: &'a Search) -> Vec<RowKey<'a>> {
        let Expr::Ref { target_id: table } = &*search.source else { return Vec::new() };
        let mut rows = Vec::new();
        for term in search.predicate.conjuncts() {
            let Expr::Binary { operator: BinaryOperator::Eq, left, right } = term else { continue };
            for (key, value) in [(left, right), (right, left)] {
                if let Some(field) = field_of_name(key, search.scope_id)
                    && self.identifies(*table, field)
                {
                    rows.push((*table, field, &**value));
                }
            }
        }
        rows
    }

    fn identifies(&self, table: Id, field: FieldId) -> bool {
        let entity = self.read.entity_of_table(table).and_then(|id| self.read.body(id));
        entity
            .and_then(|node| node.as_entity())
            .is_some_and(|entity| entity.is_identified_by(field))
    }

    /// Looks through named expressions and derived `serverOnly` states. An observable state is
    /// reported where it stands.
    fn source_behind(&self, start: Id, seen: &mut FxHashSet<Id>) -> Option<Source<'a>> {
        let mut pending = vec![start];
        while let Some(id) = pending.pop() {
            if let Some(source) = held_by(&self.stored, id) {
                return Some(source);
            }
            let leads_on = match self.read.state(id) {
                Some(state) if state.table_entity.is_some_and(|it| self.read.hides_rows(it)) => {
                    return Some(Source { mention: None, table: id });
                }
                Some(state)
                    if self.following.hidden_states
                        && state.is_server_only
                        && state
                            .table_entity
                            .is_none_or(|it| self.read.read_policy_of(it).is_none()) =>
                {
                    return Some(Source { mention: None, table: id });
                }
                Some(state) => state.is_server_only && state.is_derived,
                None => self.read.flow(id).names_hidden_state,
            };
            if leads_on && seen.len() < NODES_SEARCHED && seen.insert(id) {
                let mut mentions = Vec::new();
                for root in self.read.body(id).into_iter().flat_map(|node| node.expressions()) {
                    self.collect_mentions(root, &mut mentions);
                }
                pending.extend(mentions);
            }
        }
        None
    }

    /// Notes the rows that the action's guards and top-level `set`s prove the caller to see.
    pub(super) fn note_visible_rows(&mut self, action: &'a Action) {
        if !self.following.trusts_narrowing {
            return;
        }
        for term in
            action.conditions().chain(action.authorization.as_deref()).flat_map(Expr::conjuncts)
        {
            if let Expr::Some(search) = term
                && tells_callers_apart(self.read, &search.predicate)
            {
                self.visible.extend(self.rows_picked_by(search));
            }
        }
        for op in &action.operations {
            self.visible.extend(self.row_set_by(op));
        }
    }

    /// A `set` fails on a row that is hidden from the caller.
    fn row_set_by(&self, op: &'a Op) -> Option<RowKey<'a>> {
        let Op::Set { target, .. } = op else { return None };
        let table = self.read.holder_of(target)?;
        let (field, value) = target.steps().find_map(|step| match step {
            Location::ProviderRecord { identity_field_id, identity_value, .. } => {
                Some((*identity_field_id, identity_value))
            }
            Location::CollectionItem {
                collection,
                selector: Selector::Identity { field_id, value },
            } if collection.parent().is_none() => Some((*field_id, value)),
            _ => None,
        })?;
        self.identifies(table, field).then_some((table, field, value))
    }

    pub(super) fn run(&mut self, action: &'a Action) {
        self.note_visible_rows(action);
        for op in &action.operations {
            match op {
                Op::Query { query_id, bind_as, .. } if self.following.query_items => {
                    let mention = (!self.is_in_callee).then_some(bind_as);
                    let source =
                        self.table_read_by(*query_id).map(|table| Source { mention, table });
                    self.locals.extend(source.map(|source| (*bind_as, source)));
                }
                Op::Invoke { action_id, arguments } => self.invoke(action_id, arguments),
                Op::StartWorkflow { workflow_id, arguments } => self.start(*workflow_id, arguments),
                Op::ForEach { collection, scope_id, operations } => {
                    self.run_loop(collection, *scope_id, operations);
                }
                Op::Set { target: Location::State { state_id }, .. } => {
                    if !self.write(op, None) {
                        self.stored.retain(|(id, _)| id != state_id);
                    }
                }
                _ => _ = self.write(op, None),
            }
        }
    }

    fn run_loop(&mut self, collection: &'a Expr, member: Id, operations: &'a [Op]) {
        let Following { contents_only, trusts_narrowing, .. } = self.following;
        let source = self.source_in(collection);
        let (outer_locals, outer_rows) = (self.locals.len(), self.visible.len());
        for op in operations {
            self.visible.extend(self.row_set_by(op));
        }
        let sets_member = |(table, field, value): &RowKey| {
            source.is_some_and(|it| it.table == *table)
                && field_of_name(value, member) == Some(*field)
        };
        let is_visible = trusts_narrowing && self.visible[outer_rows..].iter().any(sets_member);
        // Even a loop that never reads its member tells how many there are.
        let counted = source.filter(|_| !contents_only && !trusts_narrowing);
        if counted.is_none() && !is_visible {
            self.locals.extend(source.map(|source| (member, source)));
        }
        for op in operations {
            self.write(op, counted);
        }
        self.locals.extend(counted.map(|source| (member, source)));
        for op in operations {
            if let Op::StartWorkflow { workflow_id, arguments } = op {
                self.start(*workflow_id, arguments);
            }
        }
        self.locals.truncate(outer_locals);
        self.visible.truncate(outer_rows);
    }

    /// The parameters that get something from the rows.
    fn passed(&self, arguments: &'a Arguments) -> Vec<(Id, Source<'a>)> {
        let source = |(id, argument): &'a (Id, Expr)| Some((*id, self.source_in(argument)?));
        arguments.iter().filter_map(source).collect()
    }

    /// Follows the inputs into the actions of the steps, and to the end. What those actions read
    /// themselves is reported where they stand.
    fn start(&mut self, workflow_id: Id, arguments: &'a Arguments) {
        let passed = self.passed(arguments);
        if passed.is_empty() {
            return;
        }
        let Some(workflow) = self.read.body(workflow_id).and_then(|node| node.as_workflow()) else {
            return;
        };
        let locals = std::mem::replace(&mut self.locals, passed);
        let stored = self.stored.clone();
        let was_in_callee = std::mem::replace(&mut self.is_in_callee, true);
        let shown = workflow.steps.iter().flat_map(WorkflowStep::shown);
        let shown = shown.filter_map(|expr| self.source_in(expr)).find(|it| it.mention.is_some());
        self.shown.extend(shown.map(|source| (workflow_id, source)));
        for step in &workflow.steps {
            if let StepDef::Action { action: Some(action_id), arguments, .. } = &step.def
                && self.entered_actions <= NODES_SEARCHED
                && !self.passed(arguments).is_empty()
            {
                self.invoke(action_id, arguments);
            }
        }
        // The steps run after this action has committed.
        (self.locals, self.stored, self.is_in_callee) = (locals, stored, was_in_callee);
    }

    pub(super) fn invoke(&mut self, action_id: &'a Id, arguments: &'a Arguments) {
        let passed = self.passed(arguments);
        self.entered_actions += 1;
        if self.entered_actions > NODES_SEARCHED {
            return;
        }
        let Some(callee) = self.read.body(*action_id).and_then(|node| node.as_action()) else {
            return;
        };
        let locals = std::mem::replace(&mut self.locals, passed);
        let visible = std::mem::take(&mut self.visible);
        let was_in_callee = std::mem::replace(&mut self.is_in_callee, true);
        axiom_schema::with_stack(|| self.run(callee));
        (self.locals, self.visible, self.is_in_callee) = (locals, visible, was_in_callee);
        if !was_in_callee {
            for (_, source) in &mut self.stored {
                source.mention.get_or_insert(action_id);
            }
        }
    }

    /// Returns whether the operation writes something from the rows. `around` is the source of the
    /// loop that it stands in.
    fn write(&mut self, op: &'a Op, around: Option<Source<'a>>) -> bool {
        if op.written_states().next().is_none() {
            return false;
        }
        let Following { contents_only, trusts_narrowing, .. } = self.following;
        let source = match op {
            Op::Set { target: Location::State { state_id }, value } if trusts_narrowing => {
                self.source_besides(*state_id, value)
            }
            Op::Set { value, .. } | Op::Insert { value, .. }
                if contents_only || trusts_narrowing =>
            {
                self.source_in(value)
            }
            _ if contents_only || trusts_narrowing => None,
            _ => op.expressions().find_map(|expr| self.source_in(expr)).or(around),
        };
        let Some(source) = source else { return false };
        for id in op.written_states() {
            if self.read.state(*id).is_some_and(|it| it.is_server_only && it.table_entity.is_none())
            {
                self.stored.retain(|(stored, _)| stored != id);
                self.stored.push((*id, source));
            }
        }
        self.writes.extend(source.mention.map(|mention| Write {
            op,
            mention,
            table: source.table,
        }));
        true
    }

    /// The source of a new value for a whole state. Rows that a table only passes on to itself do
    /// not count, since the hidden ones stay as they are.
    fn source_besides(&self, table: Id, value: &'a Expr) -> Option<Source<'a>> {
        use Function::{Coalesce, List, Slice};
        let source = self.source_in(value)?;
        if source.table != table {
            return Some(source);
        }
        match value {
            Expr::Ref { .. } | Expr::ExpressionRef { .. } => None,
            Expr::Flatten { .. }
            | Expr::Conditional { .. }
            | Expr::Call { function: Coalesce | List | Slice, .. } => {
                let mut first = None;
                value.for_each_operand(|it| {
                    first = first.or_else(|| self.source_besides(table, it))
                });
                first
            }
            _ => match value.iteration() {
                Some(each) => {
                    self.source_besides(table, each.source).or_else(|| self.source_in(each.body))
                }
                None => Some(source),
            },
        }
    }

    fn table_read_by(&self, query_id: Id) -> Option<Id> {
        let query = self.read.body(query_id)?.as_query()?;
        let mut entities = self.read.entities_of(query).into_iter();
        entities.find(|entity| self.read.hides_rows(*entity)).map(|it| self.read.rows_of(it))
    }
}

fn held_by<'a>(holders: &[(Id, Source<'a>)], name: Id) -> Option<Source<'a>> {
    holders.iter().rfind(|(id, _)| *id == name).map(|(_, source)| *source)
}

/// The field, if the expression is `name.field`.
fn field_of_name(expr: &Expr, name: Id) -> Option<FieldId> {
    let Expr::Field { source, field_id } = expr else { return None };
    matches!(**source, Expr::Ref { target_id } if target_id == name).then_some(*field_id)
}
