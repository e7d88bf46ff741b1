//! The risks in what a query lets its callers see.

use axiom_analysis::index::Index;
use axiom_analysis::walk::{Ids, reads_caller};
use axiom_schema::graph::{AggregateFunction, Expr, Function, Node, Query};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::Graph;
use rustc_hash::{FxHashMap, FxHashSet};

use super::RiskCode::*;
use super::callers::CallerRules;
use super::risks::{RiskFinder, is_true};
use super::spelling::Spelling;
use super::tables::{OldTable, OldTables, read_policy};
use crate::table::{Table, links};

/// The tables that a change may concern.
struct Tables<'a> {
    old: &'a OldTables,
    /// By the ids of the new graph.
    new: FxHashMap<Id, Table>,
}

/// One value that a query gives its caller.
#[derive(PartialEq)]
enum Output {
    /// A field of a row, as it is stored.
    Field(FieldId),
    /// Anything else, with the fields of rows that it is made from.
    Computed(Option<AggregateFunction>, Expr, Vec<FieldId>),
}

impl RiskFinder<'_> {
    /// `changed` has the nodes of the new graph that were added or may mean something else.
    pub(super) fn tables_and_queries(&mut self, index: &Index, old: &OldTables, changed: &Ids) {
        let mut tables = Tables { old, new: FxHashMap::default() };
        for (entity, before) in &old.0 {
            let successor = self.successors.of(*entity);
            let after = Table::of(index, successor);
            self.table(*entity, &before.table, &after);
            tables.new.insert(successor, after);
        }
        for &id in changed {
            let Some(node) = index.node(id) else { continue };
            let before = self.types.old.node(self.successors.predecessor(id));
            self.id = id;
            self.exposure(before.and_then(|before| before.as_query()), node, &tables);
        }
    }

    /// `old` is `None` for a query that is new.
    fn exposure(&mut self, old: Option<&Query>, node: &Node, tables: &Tables) {
        let Some(new) = node.as_query() else { return };
        let old_ways = old.map(|old| self.ways(self.types.old, old)).unwrap_or_default();
        let mut ways = self.ways(self.types.new, new);
        ways.retain(|way| !old_ways.contains(way));
        for entity in ways.into_iter().map(|(entity, _)| entity).collect::<Ids>() {
            if let Some(before) = tables.old.0.get(&self.successors.predecessor(entity))
                && let Some(after) = tables.new.get(&entity)
            {
                self.table_exposed(node, entity, before, after);
            }
        }
        let Some(old) = old else {
            if self.had_known_callers() && CallerRules::of(node).may_admit_anonymous(self.types.new)
            {
                let message = "this new query's `authorizationPolicy` may admit anonymous callers";
                self.report(AccessWidened, message);
            }
            return;
        };
        let is_governed = tables.new.get(&new.source).is_some_and(|it| self.is_governed(it));
        self.filter(old, new, is_governed);
        let shown = self.outputs(self.types.old, old, new);
        let more = first_beyond(&self.outputs(self.types.new, new, old), &shown, |_| true);
        if let Some(field) = more {
            self.report(AccessChanged, format!("its items now tell of the field `{field}`"));
        }
    }

    /// Each table that the query reads, with the two fields that join it unless it is the source.
    fn ways(&self, graph: &Graph, query: &Query) -> Vec<(Id, Option<[FieldId; 2]>)> {
        let mut ways = vec![(self.successors.of(query.source), None)];
        for (_, link) in links(graph, query) {
            let fields = [&link.from, &link.to].map(|end| self.successors.of_field(end.field_id));
            ways.push((self.successors.of(link.to.entity_id), Some(fields)));
        }
        ways
    }

    fn is_governed(&self, table: &Table) -> bool {
        let policy = table.read_policy.and_then(|id| read_policy(self.types.new, id));
        policy.is_some_and(|policy| !is_true(&policy.predicate))
    }

    /// The query reads this entity's table in a way that it did not before.
    fn table_exposed(&mut self, node: &Node, entity: Id, old: &OldTable, new: &Table) {
        if old.was_observable {
            return;
        }
        if new.read_policy.is_none() {
            let message = format!("it now reads `{entity}`, whose rows no read policy hides");
            return self.report(AccessWidened, message);
        }
        let earlier = &old.table.readers;
        if earlier.is_empty() {
            let is_old_state = |id| self.types.old.node(self.successors.predecessor(id)).is_some();
            let had_rows = old.table.is_hidden() || new.state.is_some_and(is_old_state);
            // A read policy that was there already had said who may see the rows.
            if had_rows && (old.table.read_policy.is_none() || !self.is_governed(new)) {
                let message = format!("it now reads `{entity}`, whose rows no client could see");
                self.report(AccessWidened, message);
            }
            return;
        }
        self.beside_earlier_queries(node, entity, earlier);
    }

    /// A read policy hides rows alone. It is the queries that keep callers and fields out, so one
    /// more query can undo what all the others do.
    fn beside_earlier_queries(&mut self, node: &Node, entity: Id, earlier: &[Id]) {
        let (old_graph, new_graph) = (self.types.old, self.types.new);
        let Some(new) = node.as_query() else { return };
        let (mut shown, mut has_open_one) = (Vec::new(), false);
        for old in earlier.iter().filter_map(|id| old_graph.node(*id)?.as_query()) {
            let policy = old.authorization_policy.map(|id| self.successors.of(id));
            has_open_one |= policy.is_none();
            let [before, after] = self.filters(old, new);
            let kept = after.as_ref().map(Expr::conjuncts).unwrap_or_default();
            let is_lost = |part: &Expr| reads_caller(part) && !kept.contains(&part);
            // What it showed counts only if it showed that to the new query's callers.
            if (policy.is_none() || policy == new.authorization_policy)
                && !before.iter().flat_map(Expr::conjuncts).any(is_lost)
            {
                shown.extend(self.outputs(old_graph, old, new));
            }
        }
        if !has_open_one && new.authorization_policy.is_none() {
            let message =
                format!("it now reads `{entity}`, without the authorization policy of its queries");
            return self.report(AccessWidened, message);
        }
        let record = new_graph.node(entity).and_then(|node| node.as_entity());
        let is_of_entity = |id| record.is_some_and(|record| record.field(id).is_some());
        if let Some(field) = first_beyond(&self.outputs(new_graph, new, new), &shown, is_of_entity)
        {
            let message =
                format!("it tells of the field `{field}`, as no query did to its callers");
            self.report(AccessChanged, message);
        }
    }

    /// The two filters, spelt alike.
    fn filters(&self, old: &Query, new: &Query) -> [Option<Expr>; 2] {
        [(self.types.old, old, new), (self.types.new, new, old)].map(|(graph, query, other)| {
            let spelling = Spelling::in_query(self.successors, graph, query, other);
            query.filter.as_ref().map(|filter| spelling.of(filter))
        })
    }

    fn filter(&mut self, old: &Query, new: &Query, is_governed: bool) {
        // A first filter can only keep more rows out.
        let [Some(before), after] = self.filters(old, new) else { return };
        if after.as_ref() == Some(&before) {
            return;
        }
        let kept = after.as_ref().map(Expr::conjuncts).unwrap_or_default();
        if after.iter().chain([&before]).any(reads_caller) {
            self.report(AccessChanged, "its `filter` reads the caller, and differs");
        } else if !is_governed && before.conjuncts().iter().any(|part| !kept.contains(part)) {
            self.report(AccessChanged, "its `filter` differs, and no read policy hides any row");
        }
    }

    /// Fields go by the new graph for both versions: one that is added to an entity is not the
    /// query's doing.
    fn outputs(&self, graph: &Graph, query: &Query, other: &Query) -> Vec<Output> {
        let spelling = Spelling::in_query(self.successors, graph, query, other);
        let mut rows = vec![(query.row_scope_id, query.source)];
        rows.extend(links(graph, query).iter().map(|(name, link)| (*name, link.to.entity_id)));
        let mut fields_by_row = RowFields::default();
        for (name, entity) in rows {
            let entity = self.types.new.node(self.successors.of(entity));
            let fields = entity.and_then(|it| it.as_entity()).into_iter().flat_map(|it| &it.fields);
            fields_by_row.0.insert(spelling.of_id(name), fields.map(|field| field.id).collect());
        }

        let whole_row = Expr::Ref { target_id: query.row_scope_id };
        let mut values = Vec::new();
        if query.is_aggregate() {
            values.extend(query.group_by.iter().map(|key| (None, key)));
            for aggregate in &query.aggregate {
                values.extend(aggregate.key.iter().map(|key| (Some(aggregate.function), key)));
            }
        } else if let Some(projection) = &query.projection {
            values.extend(projection.fields.iter().map(|field| (None, &field.value)));
        } else {
            values.push((None, &whole_row));
        }

        let mut outputs = Vec::new();
        for (function, value) in values {
            let (value, mut fields) = (spelling.of(value), Vec::new());
            fields_by_row.read_by(&value, &mut fields);
            let is_plain = match &value {
                Expr::Field { source, .. } => matches!(**source, Expr::Ref { .. }),
                other => matches!(other, Expr::Ref { .. }),
            };
            if is_plain && function.is_none() {
                outputs.extend(fields.into_iter().map(Output::Field));
            } else {
                outputs.push(Output::Computed(function, value, fields));
            }
        }
        outputs
    }
}

/// The fields of each name that stands for a row or for a list of rows.
#[derive(Default)]
struct RowFields(FxHashMap<Id, Vec<FieldId>>);

impl RowFields {
    fn of(&self, expr: &Expr) -> Option<&Vec<FieldId>> {
        if let Expr::Ref { target_id } = expr { self.0.get(target_id) } else { None }
    }

    fn read_by(&self, expr: &Expr, found: &mut Vec<FieldId>) {
        use Function::{IsEmpty, Length, NonEmpty, Required, Size};
        match expr {
            Expr::Ref { .. } => found.extend(self.of(expr).into_iter().flatten()),
            Expr::Field { source, field_id } if self.of(source).is_some() => found.push(*field_id),
            // These tell how many rows there are, and nothing of what they hold.
            Expr::Call { function: IsEmpty | Length | NonEmpty | Required | Size, arguments }
                if arguments.iter().all(|argument| self.of(argument).is_some()) => {}
            _ => expr.for_each_operand(|operand| self.read_by(operand, found)),
        }
    }
}

/// The first wanted field that `outputs` tell more of than `shown` did.
fn first_beyond(
    outputs: &[Output],
    shown: &[Output],
    is_wanted: impl Fn(FieldId) -> bool,
) -> Option<FieldId> {
    let mut plain = FxHashSet::default();
    for output in shown {
        if let Output::Field(field) = output {
            plain.insert(*field);
        }
    }
    for output in outputs {
        let fields = match output {
            Output::Field(field) => std::slice::from_ref(field),
            Output::Computed(..) if shown.contains(output) => continue,
            Output::Computed(_, _, fields) => fields,
        };
        if let Some(field) = fields.iter().find(|it| is_wanted(**it) && !plain.contains(it)) {
            return Some(*field);
        }
    }
    None
}
