//! The operations on an entity's fields, and on their values in the records that the graph spells
//! out.

use std::any::Any;
use std::cell::LazyCell;
use std::sync::Arc;

use axiom_analysis::checker::Notes;
use axiom_analysis::database::Database;
use axiom_analysis::index::{Index, List};
use axiom_analysis::rule::Wanted;
use axiom_schema::graph::{
    Action, Change, Def, Expr, NodeKind, ObjectEntry, Op, ProjectedField, Query,
};
use axiom_schema::shape::{Part, Shape};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::StoredNode;
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::edit::{Edited, Editor, ensure_id, plain_expression};
use super::operation::Object;
use super::record::{DeclaredField, Record};
use super::step::Step;
use crate::transform::{coalesce, old_field};

/// Gives a record in a seed or a literal a field, unless it has a value for that one.
pub fn supply_member(record: &mut Object, field: FieldId, value: &Value) {
    let member = record.entry(field.as_str()).or_insert(Value::Null);
    if member.is_null() {
        *member = value.clone();
    }
}

/// Gives an `object` expression an entry for a field, unless it has one.
pub fn supply_entry(entries: &mut Vec<ObjectEntry>, field: FieldId, value: &Expr) {
    if entries.iter().all(|entry| entry.field_id != field) {
        entries.push(ObjectEntry { field_id: field, value: value.clone() });
    }
}

/// The records of one entity in one node, each by its JSON pointer.
#[derive(Default)]
pub(super) struct Records {
    /// Those written as JSON objects, in a seed or a literal.
    constants: FxHashSet<String>,
    /// Those written as `object` expressions.
    pub constructors: FxHashSet<String>,
}

impl Editor<'_> {
    pub(super) fn add_field(
        &mut self,
        entity_id: Id,
        mut field: Object,
        seed: Option<Value>,
        constructor: Option<Object>,
        populate: Option<Object>,
    ) -> Edited<Id> {
        let before = self.target(entity_id, Wanted::Kind(NodeKind::Entity))?;
        let id = FieldId(ensure_id(&mut field, "field")?);
        let constructor = plain_expression("constructorValue", constructor)?;
        let after = self.edited(&before, |node, encoder| {
            if let Def::Entity(entity) = &mut node.def {
                entity.fields.push(encoder.quote(field.into()));
            }
        })?;
        let added = after.as_entity().and_then(|entity| entity.fields.last()).cloned();
        let step = self.new_field_step(&before, added.expect("it was just added"), populate)?;
        let step = self.log(step);
        self.draft.records.push(Record::AddField(DeclaredField { entity: after.clone(), id }));
        self.draft.update_node(before.clone(), after);
        let populate = step.op.change.transform().cloned();
        if seed.is_some() || constructor.is_some() {
            self.fill_records(&before, id, seed.as_ref(), constructor.as_ref())?;
        }
        if constructor.is_some() || populate.is_some() {
            self.fill_projections(&before, id, constructor.as_ref())?;
        }
        if let Some(value) = populate {
            // What `seedValue` and `constructorValue` have supplied stays.
            let gap = coalesce(old_field(id), value.clone());
            let change = Change::PopulateField { entity_id, field_id: id, value: gap };
            if seed.is_none() {
                self.rewrite_constants(Step { keys: step.keys, ..Step::implied(change) })?;
            }
            self.populate_constructors(&before, &[(id, &value)])?;
        }
        Ok(id.0)
    }

    /// A projection from another entity builds a record, as a constructor does. One from the entity
    /// itself shows stored rows: it shows the new field too, unless it already withholds some.
    fn fill_projections(
        &mut self,
        entity: &StoredNode,
        field: FieldId,
        value: Option<&Value>,
    ) -> Edited<()> {
        let fields = entity.as_entity().map_or(&[][..], |entity| &entity.fields);
        let takes_field = |query: &Query| {
            let Some(projection) = &query.projection else { return false };
            let shows = |id: FieldId| projection.fields.iter().any(|shown| shown.id == id);
            projection.entity_id == entity.key()
                && !shows(field)
                && match query.source == entity.key() {
                    true => fields.iter().all(|it| shows(it.id)),
                    false => value.is_some(),
                }
        };
        let users = self.index().nodes_on(List::Mentioning(entity.key()));
        let queries = users.filter(|node| node.as_query().is_some_and(takes_field));
        for id in queries.map(|node| node.key()).collect::<Vec<_>>() {
            let node = self.target(id, Wanted::Node)?;
            self.edit(node, |node, encoder| {
                let Def::Query(query) = &mut node.def else { return };
                let value = match value.filter(|_| query.source != entity.key()) {
                    Some(value) => encoder.quote(value.clone()),
                    None => {
                        let source = Expr::Ref { target_id: query.row_scope_id }.into();
                        Expr::Field { source, field_id: field }
                    }
                };
                if let Some(projection) = &mut query.projection {
                    projection.fields.push(ProjectedField { id: field, value });
                }
            })?;
        }
        Ok(())
    }

    /// The entity of a field that is about to change.
    pub(super) fn entity_declaring(&mut self, id: FieldId) -> Edited<Arc<StoredNode>> {
        let Some(entity_id) = self.index().list(List::EntitiesDeclaring(id)).next_back() else {
            return Err(self.unknown(format!("there is no field `{id}`"), id.0, Wanted::Field));
        };
        self.target(entity_id, Wanted::Node)
    }

    pub(super) fn remove_field(&mut self, id: FieldId) -> Edited<()> {
        let entity = self.entity_declaring(id)?;
        self.imply(Change::RemoveField { entity_id: entity.key(), field_id: id });
        self.draft.records.push(Record::RemoveField(DeclaredField { entity: entity.clone(), id }));
        self.edit(entity, |node, _| {
            if let Def::Entity(entity) = &mut node.def {
                entity.fields.retain(|field| field.id != id);
                entity.identity_field_id.take_if(|identity| *identity == id);
            }
        })
    }

    /// Returns the actions that it has changed.
    pub(super) fn add_to_constructors(
        &mut self,
        entity: Id,
        field: FieldId,
        value: Object,
    ) -> Edited<Vec<Id>> {
        let lacks_field = |op: &Op| match op {
            Op::Set { value, .. } | Op::Insert { value, .. } => matches!(
                value,
                Expr::Object { entity_id, entries } if *entity_id == Some(entity)
                    && entries.iter().all(|entry| entry.field_id != field)
            ),
            _ => false,
        };
        let mut actions = Vec::new();
        for node in self.index().nodes_on(List::Mentioning(entity)) {
            if node.as_action().into_iter().flat_map(Action::all_operations).any(lacks_field) {
                actions.push(node.key());
            }
        }
        for id in &actions {
            let node = self.target(*id, Wanted::Node)?;
            self.edit(node, |node, encoder| {
                let given: Expr = encoder.quote(value.clone().into());
                node.for_each_mut(|op: &mut Op, _| {
                    if lacks_field(op)
                        && let Op::Set { value, .. } | Op::Insert { value, .. } = op
                        && let Expr::Object { entries, .. } = value
                    {
                        supply_entry(entries, field, &given);
                    }
                });
            })?;
        }
        Ok(actions)
    }

    fn fill_records(
        &mut self,
        entity: &StoredNode,
        field: FieldId,
        seed: Option<&Value>,
        constructor: Option<&Value>,
    ) -> Edited<()> {
        let search = RecordSearch::of(entity);
        let literal =
            constructor.filter(|it| it["kind"] == "literal").and_then(|it| it.get("value"));

        // All are found before any is changed, since a change would move the database.
        let database = self.database();
        let mut fills = Vec::new();
        for node in search.candidates(database.index()) {
            // A literal in an expression builds a record too, so it can take the constructor's
            // value.
            let constant = seed.or(literal.filter(|_| !is_seeded(node)));
            let records = search.records(node, database);
            let constant = constant.filter(|_| !records.constants.is_empty());
            let constructor = constructor.filter(|_| !records.constructors.is_empty());
            if constant.is_some() || constructor.is_some() {
                fills.push((node.key(), records, constant, constructor));
            }
        }

        for (id, records, constant, constructor) in fills {
            let node = self.target(id, Wanted::Node)?;
            self.edit(node, |node, encoder| {
                if let Some(value) = constant {
                    node.for_each_mut(|part: &mut Value, at| {
                        if let Value::Object(record) = part
                            && records.constants.contains(&at.to_string())
                        {
                            supply_member(record, field, value);
                        }
                    });
                }
                if let Some(value) = constructor {
                    let value: Expr = encoder.quote(value.clone());
                    node.for_each_mut(|part: &mut Expr, at| {
                        if let Expr::Object { entries, .. } = part
                            && records.constructors.contains(&at.to_string())
                        {
                            supply_entry(entries, field, &value);
                        }
                    });
                }
            })?;
        }
        Ok(())
    }
}

fn is_seeded(node: &StoredNode) -> bool {
    node.as_state().is_some_and(|state| state.derivation.is_none())
}

/// The search for the records of one entity. A field's id is unique, so one key tells whose record
/// it is.
pub(super) struct RecordSearch {
    entity: Id,
    fields: FxHashSet<&'static str>,
}

impl RecordSearch {
    pub(super) fn of(entity: &StoredNode) -> Self {
        let fields = entity.as_entity().into_iter().flat_map(|entity| &entity.fields);
        Self { entity: entity.key(), fields: fields.map(|field| field.id.as_str()).collect() }
    }

    /// The nodes that may hold one, in document order. An empty record mentions nothing, but its
    /// place has a type that leads to the entity: in the node itself, or in the state that it
    /// writes or the node that it calls.
    pub(super) fn candidates<'a>(&self, index: &'a Index) -> Vec<&'a Arc<StoredNode>> {
        let (mut found, mut pending) = (FxHashSet::from_iter([self.entity]), vec![self.entity]);
        let mut users: Vec<_> = self.fields.iter().map(|field| Id::new(field)).collect();
        while let Some(entity) = pending.pop() {
            for node in index.nodes_on(List::Mentioning(entity)) {
                if !found.insert(node.key()) {
                    continue;
                }
                if node.as_entity().is_some() {
                    pending.push(node.key());
                } else if node.as_state().is_some() || !node.parameters().is_empty() {
                    users.push(node.key());
                }
            }
        }
        found.extend(users.into_iter().flat_map(|id| index.list(List::Mentioning(id))));
        let mut nodes: Vec<_> = found.into_iter().filter_map(|id| index.node(id)).collect();
        // The records in a migration are those of its own time.
        nodes.retain(|node| node.as_migration().is_none());
        nodes.sort_by_key(|node| index.order(node.key()));
        nodes
    }

    pub(super) fn records(&self, node: &StoredNode, database: &Database) -> Records {
        // Only the type of its place tells whose an empty record is, and that takes a whole check.
        let typed = LazyCell::new(|| Notes::records_of(&database.reader(), node, self.entity));
        let is_field = |key: &str| self.fields.contains(key);
        let is_constructor = |expr: &Expr| match expr {
            Expr::Object { entity_id: Some(named), .. } => *named == self.entity,
            Expr::Object { entries, .. } if entries.is_empty() => typed.contains(&Part::of(expr)),
            Expr::Object { entries, .. } => {
                entries.iter().any(|entry| is_field(entry.field_id.as_str()))
            }
            _ => false,
        };
        let is_constant = |value: &Value| match value {
            Value::Object(members) if members.is_empty() => typed.contains(&Part::of(value)),
            Value::Object(members) => members.keys().any(|key| is_field(key)),
            _ => false,
        };
        let mut records = Records::default();
        node.for_each_part(|part: &dyn Any, at| {
            if part.downcast_ref().is_some_and(is_constructor) {
                records.constructors.insert(at.to_string());
            } else if part.downcast_ref().is_some_and(is_constant) {
                records.constants.insert(at.to_string());
            }
            true
        });
        records
    }
}
