//! The edges that follow from one node.

use axiom_schema::graph::EdgeKind::{
    self, Binds, Constrains, Contains, DependsOn, DerivesFrom, Invokes, Reads, References, Renders,
    RoutesTo, Writes,
};
use axiom_schema::graph::{
    Action, DeclaredEffect, Def, Expr, Kind, Location, NodeKind, Op, Query, Ui, When, Widget,
    Workflow,
};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::StoredNode;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::Link;
use super::trace::{Definitions, Origin, Source, Tracer, definition};
use crate::db::Reader;
use crate::index::List;
use crate::steps::{actions_of, events_of};
use crate::walk::{closure, definitions_in};

/// With `only`, the links to other nodes may be incomplete.
pub(super) fn links(
    read: &Reader,
    definitions: &mut Definitions,
    node: &StoredNode,
    only: Option<Id>,
) -> Box<[Link]> {
    let mut tracer = Tracer::new(read, definitions, node.kind() != NodeKind::Expression);
    tracer.only = only;
    let mut collector = LinkCollector { read, tracer, found: IndexMap::default() };
    collector.node(node);
    let kept = collector
        .found
        .into_iter()
        .filter(|((_, to), _)| *to != node.key() && read.kind(*to).is_some());
    kept.map(|((kind, to), fields)| Link { kind, to, fields: fields.into_iter().collect() })
        .collect()
}

/// Gathers the edges that leave one node, each with the fields that it concerns.
struct LinkCollector<'a, 'db> {
    read: &'a Reader<'db>,
    tracer: Tracer<'a, 'db>,
    found: IndexMap<(EdgeKind, Id), IndexSet<FieldId, FxBuildHasher>, FxBuildHasher>,
}

impl LinkCollector<'_, '_> {
    fn add(&mut self, kind: EdgeKind, to: Id, fields: impl IntoIterator<Item = FieldId>) {
        self.found.entry((kind, to)).or_default().extend(fields);
    }

    fn link(&mut self, kind: EdgeKind, targets: impl IntoIterator<Item = Id>) {
        for to in targets {
            self.add(kind, to, None);
        }
    }

    fn read_as(&mut self, kind: EdgeKind, expr: &Expr) {
        for (state, field) in self.tracer.reads(expr) {
            self.add(kind, state, field);
        }
        self.link(References, definitions_in(expr));
    }

    fn read<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        for expr in exprs {
            self.read_as(Reads, expr);
        }
    }

    fn write(
        &mut self,
        kind: EdgeKind,
        location: &Location,
        extra: impl IntoIterator<Item = FieldId> + Clone,
    ) {
        let Some(&root) = location.root() else { return };
        // A record location is rooted in its entity, and also writes that entity's declared table.
        let table = location.record_entity().and_then(|entity| self.read.table_of(*entity));
        let roots = || std::iter::once(root).chain(table);
        for root in roots() {
            self.add(kind, root, location.written_fields().chain(extra.clone()));
        }
        self.read(location.expressions());
        for field in location.selector_fields() {
            for root in roots() {
                self.add(Reads, root, [field]);
            }
        }
    }

    fn node(&mut self, node: &StoredNode) {
        match &node.def {
            Def::Entity(entity) => {
                for field in &entity.fields {
                    if let Some(named) = field.value_type.core().entity() {
                        self.add(References, named, [field.id]);
                    }
                }
            }
            Def::State(state) => {
                self.link(References, state.value_type.core().entity());
                if let Some(derivation) = &state.derivation {
                    self.read_as(DerivesFrom, derivation);
                }
            }
            Def::Action(action) => self.action(action),
            Def::Constraint(rule) => match rule.entity_id {
                Some(entity) => self.rule(entity, &[entity], &rule.expression),
                None => self.read([&rule.expression]),
            },
            Def::TransitionConstraint(rule) => {
                self.rule(
                    rule.entity_id,
                    &[rule.previous_scope_id, rule.proposed_scope_id],
                    &rule.expression,
                );
            }
            Def::Route(route) => self.link(RoutesTo, [route.view_id]),
            Def::Expression(def) => self.read([&def.expression]),
            Def::IntegrationOperation(operation) => {
                self.link(References, [operation.integration_id])
            }
            Def::Trigger(trigger) => {
                self.link(Invokes, [trigger.action_id]);
                self.link(References, trigger.event_id());
                if let When::Lifecycle { route_id, .. } = trigger.when {
                    self.link(DependsOn, route_id);
                }
                self.read(node.expressions());
            }
            Def::Subscription(subscription) => {
                self.link(References, [subscription.integration_id, subscription.event_id]);
                self.read(node.expressions());
            }
            Def::Storage(storage) => {
                self.link(References, [storage.blob_entity_id]);
                self.read(node.expressions());
            }
            Def::Ui(ui) => {
                self.ui(ui);
                self.read(node.expressions());
            }
            Def::Query(query) => self.query(query),
            Def::Relationship(relationship) => {
                for end in [&relationship.from, &relationship.to] {
                    self.add(References, end.entity_id, [end.field_id]);
                }
            }
            Def::ReadPolicy(policy) => {
                self.link(Constrains, [policy.entity_id]);
                self.tracer.scope.push((policy.row_scope_id, self.holders(policy.entity_id)));
                self.read([&policy.predicate]);
            }
            Def::Integration
            | Def::Event(_)
            | Def::AuthorizationPolicy(_)
            | Def::Migration(_)
            | Def::Unknown(_) => {}
            Def::Workflow(workflow) => self.workflow(workflow),
        }
    }

    /// A rule about each record of `entity`, which goes by `names` in its expression.
    fn rule(&mut self, entity: Id, names: &[Id], expression: &Expr) {
        let read = self.read;
        let body = |id| definition(read, id).map(|def| &def.expression);
        let is_wanted = self.tracer.only.is_none_or(|only| only == entity);
        let first = definitions_in(expression).into_iter().filter(|_| is_wanted);
        let used = closure(first, |id| body(id).map(definitions_in).unwrap_or_default());
        let mut watched = Vec::new();
        for root in std::iter::once(expression).chain(used.into_iter().filter_map(body)) {
            root.for_each(&mut |expr| match expr {
                Expr::Field { field_id, .. } if !field_id.is_group_field() => {
                    watched.push(*field_id)
                }
                Expr::Object { entries, .. } => {
                    watched.extend(entries.iter().map(|entry| entry.field_id))
                }
                _ => {}
            });
        }
        self.add(Constrains, entity, watched);

        let holders = self.holders(entity);
        self.tracer.scope.extend(names.iter().map(|name| (*name, holders.clone())));
        self.read([expression]);
    }

    /// The stored states that hold records of the entity, at any depth.
    fn holders(&self, entity: Id) -> Origin {
        let read = self.read;
        let typed_by = |id| read.all(List::TypedBy(id)).copied();
        let entities = closure([entity], |id| {
            typed_by(id).filter(|id| read.kind(*id) == Some(NodeKind::Entity))
        });
        let is_holder =
            |id: &Id| read.state(*id).is_some_and(|state| !state.is_draft && !state.is_derived);
        entities.into_iter().flat_map(typed_by).filter(is_holder).map(Source::State).collect()
    }

    fn query(&mut self, query: &Query) {
        self.link(References, [query.source]);
        self.link(DependsOn, query.read_policy_id);
        self.tracer.scope.push((query.row_scope_id, self.holders(query.source)));
        for used in &query.relationships {
            self.link(References, [used.relationship_id]);
            if let Some(relationship) = self.read.relationship(used.relationship_id) {
                self.tracer.scope.push((used.bind_as, self.holders(relationship.to.entity_id)));
            }
        }
        self.read(query.clauses());
        // It reads a declared table even if no clause names the row.
        for entity in self.read.entities_of(query) {
            self.link(Reads, self.read.table_of(entity));
        }
        self.link(References, query.authorization_policy);
    }

    fn workflow(&mut self, workflow: &Workflow) {
        self.link(Invokes, actions_of(workflow));
        self.link(References, events_of(workflow));
        self.link(References, workflow.policy_ids().copied());
    }

    fn action(&mut self, action: &Action) {
        self.read(action.guards.iter().map(|guard| &guard.condition));
        self.read(
            action
                .preconditions
                .iter()
                .chain(&action.postconditions)
                .chain(action.authorization.as_deref()),
        );
        for op in &action.operations {
            self.operation(op);
        }
        self.read(action.result.as_deref());
        self.link(References, action.authorization_policy);
    }

    fn operation(&mut self, op: &Op) {
        if let Some(target) = op.target() {
            let entries = if let Op::Insert { value: Expr::Object { entries, .. }, .. } = op {
                &entries[..]
            } else {
                &[]
            };
            self.write(Writes, target, entries.iter().map(|entry| entry.field_id));
        }
        match op {
            Op::Invoke { action_id, .. } => self.link(DependsOn, [*action_id]),
            Op::StartWorkflow { workflow_id, .. } => self.link(DependsOn, [*workflow_id]),
            Op::Navigate { route_id, .. } => self.link(DependsOn, *route_id),
            Op::IntegrationQuery { operation_id, .. }
            | Op::IntegrationEffect { operation_id, .. } => {
                self.link(References, [*operation_id]);
            }
            Op::Query { query_id, .. } => self.link(References, [*query_id]),
            Op::Native { declared_effects, .. } => {
                for effect in declared_effects {
                    match effect {
                        DeclaredEffect::ReadsState { state_id } => self.link(Reads, [*state_id]),
                        DeclaredEffect::WritesState { state_id } => self.link(Writes, [*state_id]),
                        DeclaredEffect::External { .. } | DeclaredEffect::Unknown(_) => {}
                    }
                }
            }
            _ => self.link(References, op.storage_id().copied()),
        }
        self.read(op.expressions());
        self.link(
            References,
            op.outcome_events().into_iter().flat_map(|events| events.ids().copied()),
        );
        if let Op::ForEach { collection, scope_id, operations } = op {
            let origin = self.tracer.shallow_origin(collection);
            self.tracer.scope.push((*scope_id, origin));
            for op in operations {
                self.operation(op);
            }
            self.tracer.scope.pop();
        }
    }

    fn ui(&mut self, ui: &Ui) {
        let shows = if matches!(ui.widget, Widget::Repeat { .. }) { Renders } else { Contains };
        self.link(shows, ui.children().copied());
        ui.for_each_call(&mut |call| self.link(Invokes, [*call.callee]));
        if let Some(location) = ui.facts().binding {
            self.write(Binds, location, None);
            self.write(Writes, location, None);
        }
        match &ui.widget {
            Widget::Diagnostic { action_id, .. } => self.link(References, [*action_id]),
            Widget::FieldDisplay { source, field_id, .. } => {
                let states =
                    self.tracer.shallow_origin(source).into_iter().filter_map(Source::state);
                for state in states {
                    self.add(Reads, state, [*field_id]);
                }
            }
            Widget::View { .. }
            | Widget::Container { .. }
            | Widget::Text { .. }
            | Widget::Repeat { .. }
            | Widget::Form(_)
            | Widget::Input(_)
            | Widget::Button(_)
            | Widget::Conditional { .. }
            | Widget::Dialog(_)
            | Widget::Unknown(_) => {}
        }
    }
}
