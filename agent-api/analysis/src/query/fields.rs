//! Who reads or changes a field, or the records of an entity.
//!
//! An edge names a field only where the record can be traced to a state, and not when a record is
//! written whole. Field ids are unique in a graph, so these queries go by the id and by types, and
//! need no tracing.

use axiom_schema::graph::{
    DeclaredEffect, Def, EdgeKind, Expr, Kind, Location, NodeKind, Op, Query, Widget,
};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::StoredNode;

use super::QueryContext;
use crate::edges::{Edge, READ};
use crate::index::List;
use crate::walk::{Ids, closure, has_expression, is_test_or_size};

/// One place that an action or an input writes.
pub(super) struct Write {
    pub root: Id,
    /// The field of every `field` step, last step first.
    pub path: Vec<FieldId>,
    /// The part of `path` that follows the last selector.
    pub trailing: Vec<FieldId>,
    /// The fields of the record that an `insert` spells out. It gives no other a value.
    entries: Option<Vec<FieldId>>,
}

impl Write {
    pub(super) fn to(location: &Location) -> Option<Self> {
        let field = |step: &Location| {
            if let Location::Field { field_id, .. } = step { Some(*field_id) } else { None }
        };
        let (path, trailing) =
            (location.steps().filter_map(field).collect(), location.written_fields().collect());
        Some(Self { root: *location.root()?, path, trailing, entries: None })
    }

    pub(super) fn all_by(node: &StoredNode) -> Vec<Self> {
        let mut writes = Vec::from_iter(node.facts().binding.and_then(Self::to));
        for op in node.as_action().into_iter().flat_map(|action| action.all_operations()) {
            let mut write = op.target().and_then(Self::to);
            if let (Some(write), Op::Insert { value: Expr::Object { entries, .. }, .. }) =
                (&mut write, op)
            {
                write.entries = Some(entries.iter().map(|entry| entry.field_id).collect());
            }
            writes.extend(write);
            let Op::Native { declared_effects, .. } = op else { continue };
            for effect in declared_effects {
                if let DeclaredEffect::WritesState { state_id } = *effect {
                    writes.extend(Self::to(&Location::State { state_id }));
                }
            }
        }
        writes
    }
}

/// Whether a UI node shows the field by naming it, rather than through an expression.
fn displays_field(widget: &Widget, field: FieldId) -> bool {
    match widget {
        Widget::FieldDisplay { field_id, .. } => *field_id == field,
        Widget::Input(input) => input.options.as_ref().is_some_and(|options| {
            options.value_field_id == field || options.label_field_id == Some(field)
        }),
        Widget::View { .. }
        | Widget::Container { .. }
        | Widget::Text { .. }
        | Widget::Repeat { .. }
        | Widget::Form(_)
        | Widget::Button(_)
        | Widget::Conditional { .. }
        | Widget::Diagnostic { .. }
        | Widget::Dialog(_)
        | Widget::Unknown(_) => false,
    }
}

fn reads_field(node: &StoredNode, field: FieldId) -> bool {
    let binding = node.facts().binding;
    let operations = node.as_action().into_iter().flat_map(|action| action.all_operations());
    let locations = operations.filter_map(Op::target).chain(binding);
    node.as_widget().is_some_and(|widget| displays_field(widget, field))
        || binding.and_then(Write::to).is_some_and(|bound| bound.path.contains(&field))
        || node
            .as_relationship()
            .is_some_and(|it| [it.from.field_id, it.to.field_id].contains(&field))
        || locations.flat_map(Location::selector_fields).any(|id| id == field)
        || has_expression(
            node,
            |expr| matches!(expr, Expr::Field { field_id, .. } if *field_id == field),
        )
}

impl QueryContext<'_> {
    pub(super) fn field_readers(&self, field: FieldId) -> Ids {
        let mut readers =
            self.with_users(self.mentioning(field.into(), |node| reads_field(node, field)));
        let queries = self.queries_reading_field(field, &readers);
        readers.extend(queries.iter().flat_map(|query| self.actions_running(*query)));
        readers.extend(queries);
        self.with_starters(readers.into_iter().chain(self.stored_sources(field, READ)))
    }

    /// The queries among `readers`, those that a relationship or a read policy among them serves,
    /// and those that give whole rows, joined ones too, which hold the field.
    fn queries_reading_field(&self, field: FieldId, readers: &Ids) -> Ids {
        let mut queries = Ids::default();
        for node in readers.iter().filter_map(|id| self.index.node(*id)) {
            match &node.def {
                Def::Query(_) => _ = queries.insert(node.key()),
                Def::Relationship(_) => {
                    queries.extend(self.mentioning(node.key(), |it| it.as_query().is_some()));
                }
                Def::ReadPolicy(it) => queries.extend(self.edges.queries_reading(it.entity_id)),
                _ => {}
            }
        }
        let holding = self.holding(self.index.list(List::EntitiesDeclaring(field)));
        let gives_records = |id: &Id| {
            let Some(query) = self.query(*id).filter(|it| !it.is_aggregate()) else { return false };
            match &query.projection {
                Some(projection) => {
                    projection.fields.iter().any(|it| self.gives_whole(query, &it.value, &holding))
                }
                None => holding.contains(&query.source),
            }
        };
        for entity in &holding {
            queries.extend(self.edges.queries_reading(*entity).into_iter().filter(gives_records));
        }
        queries
    }

    /// Whether a projected value passes on whole records of one of these entities.
    fn gives_whole(&self, query: &Query, value: &Expr, entities: &Ids) -> bool {
        let entity = match value {
            Expr::Ref { target_id } if *target_id == query.row_scope_id => Some(query.source),
            Expr::Ref { target_id } => {
                let used = query.relationships.iter().find(|used| used.bind_as == *target_id);
                used.and_then(|it| self.read.relationship(it.relationship_id))
                    .map(|link| link.to.entity_id)
            }
            Expr::Field { field_id, .. } => self.entity_in(*field_id),
            Expr::Conditional { when_true, when_false, .. } => {
                return [when_true, when_false]
                    .iter()
                    .any(|it| self.gives_whole(query, it, entities));
            }
            _ if is_test_or_size(value) => None,
            _ => {
                let mut is_found = false;
                value.for_each_operand(|it| is_found |= self.gives_whole(query, it, entities));
                return is_found;
            }
        };
        entity.is_some_and(|entity| entities.contains(&entity))
    }

    pub(super) fn field_writers(&self, field: FieldId) -> Ids {
        let holding = self.holding(self.index.list(List::EntitiesDeclaring(field)));
        let holds = |id: &FieldId| {
            *id == field || self.entity_in(*id).is_some_and(|entity| holding.contains(&entity))
        };
        let changes_field = |write: &Write| {
            write.path.contains(&field)
                || match &write.entries {
                    Some(entries) => entries.iter().any(holds),
                    None => {
                        self.entity_written(write).is_some_and(|entity| holding.contains(&entity))
                    }
                }
        };
        let named = self.roots_among(&holding).chain([field.into()]);
        let writers = named.flat_map(|id| {
            self.mentioning(id, |node| Write::all_by(node).iter().any(changes_field))
        });
        self.with_starters(writers.chain(self.stored_sources(field, &[EdgeKind::Writes])))
    }

    pub(super) fn actions_for(&self, entity: Id) -> Ids {
        let holding = self.holding([entity]);
        let changes_record = |write: &Write| {
            self.entity_written(write).is_some_and(|written| holding.contains(&written))
                || write.path.iter().any(|field| {
                    self.index.list(List::EntitiesDeclaring(*field)).any(|id| id == entity)
                })
        };
        let nested_writers = self.roots_among(&holding).flat_map(|root| {
            self.mentioning(root, |node| Write::all_by(node).iter().any(changes_record))
        });
        let writers = self
            .states_for(entity)
            .flat_map(|state| self.edges.sources(state, &[EdgeKind::Writes]));
        let builds = |expr: &Expr| match expr {
            Expr::Object { entity_id, .. } => *entity_id == Some(entity),
            _ => false,
        };
        let builders =
            self.with_users(self.mentioning(entity, |node| has_expression(node, builds)));
        self.actions_leading_to(
            self.of_kind(NodeKind::Action, writers.chain(nested_writers).chain(builders)),
        )
    }

    /// The entity of the records that a write puts in place or takes away whole.
    pub(super) fn entity_written(&self, write: &Write) -> Option<Id> {
        match write.path.first() {
            Some(field) => self.entity_in(*field),
            None => self.entity_held_by(write.root),
        }
    }

    /// The entity of the records in the root of a location, which for a record location is itself.
    pub(super) fn entity_held_by(&self, root: Id) -> Option<Id> {
        match self.state(root) {
            Some(state) => state.value_type.core().entity(),
            None => self.of_kind(NodeKind::Entity, [root]).next(),
        }
    }

    /// The states, and the entities that a record location may name.
    fn roots_among(&self, ids: &Ids) -> impl Iterator<Item = Id> {
        let is_root = |id: &Id| self.state(*id).is_some() || self.read.any(List::UsingRowsOf(*id));
        ids.iter().copied().filter(is_root)
    }

    /// The entity of the records that a field holds.
    fn entity_in(&self, field: FieldId) -> Option<Id> {
        let entity =
            self.index.nodes_on(List::EntitiesDeclaring(field)).next_back()?.as_entity()?;
        entity.field(field)?.value_type.core().entity()
    }

    /// These entities, and the entities and states that hold their records at any depth.
    fn holding(&self, entities: impl IntoIterator<Item = Id>) -> Ids {
        closure(entities, |id| self.index.list(List::TypedBy(id)))
    }

    /// These nodes, and all that use a named expression among them, however indirectly.
    fn with_users(&self, ids: impl IntoIterator<Item = Id>) -> Ids {
        closure(ids, |id| {
            let uses = move |expr: &Expr| match expr {
                Expr::ExpressionRef { expression_id, .. } => *expression_id == id,
                _ => false,
            };
            self.of_kind(NodeKind::Expression, [id])
                .flat_map(move |id| self.mentioning(id, move |node| has_expression(node, uses)))
        })
    }

    fn stored_sources(&self, field: FieldId, kinds: &[EdgeKind]) -> impl Iterator<Item = Id> {
        let stored =
            self.index.graph().frame().edges.iter().filter(|edge| kinds.contains(&edge.kind));
        stored
            .map(Edge::stored)
            .filter(move |edge| edge.fields.contains(&field))
            .map(|edge| edge.from)
    }
}
