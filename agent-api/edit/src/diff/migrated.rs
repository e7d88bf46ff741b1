//! What the migrations between two versions of a graph make of the data that the old one stored.

use axiom_schema::evolution::{path, version_of};
use axiom_schema::graph::{Change, Entity, Field, MigrationOp, Type};
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{Graph, NodeChange};

use crate::transform::{fills_gaps, reads_old, rename_enum_value, written_fields};

#[derive(Default)]
pub(super) struct Migrated<'a> {
    /// In the order in which they run, each with its migration.
    pub steps: Vec<(Id, &'a MigrationOp)>,
}

impl<'a> Migrated<'a> {
    /// Without a whole chain from the one version to the other, no migration runs.
    pub(super) fn between(old: &Graph, new: &Graph, changes: &[NodeChange<'a>]) -> Self {
        let [from, to] = [old, new].map(|graph| version_of(graph.header().schema_version));
        let added = changes.iter().filter_map(|it| Some((it.id, it.after?.node.as_migration()?)));
        let mut steps = Vec::new();
        for (id, migration) in path(added, from, to).unwrap_or_default() {
            steps.extend(migration.operations.iter().map(|op| (id, op)));
        }
        Self { steps }
    }

    pub(super) fn changes(&self) -> impl Iterator<Item = &'a Change> {
        self.steps.iter().map(|(_, op)| &op.change)
    }

    /// What an id of the old graph is called in the end. `None` if its data is deleted.
    pub(super) fn fate(&self, id: Id) -> Option<Id> {
        self.changes().try_fold(id, |id, change| match *change {
            Change::RemoveState { state_id: gone }
            | Change::RemoveEntity { entity_id: gone, .. } => (gone != id).then_some(id),
            _ => Some(renamed(id, change)),
        })
    }

    /// As [`Self::fate`], but an id whose data is deleted stays as it is.
    pub(super) fn new_id(&self, id: Id) -> Id {
        self.fate(id).unwrap_or(id)
    }

    /// The type of what a state, an input or a binding holds in the end. `None` if a step computes
    /// the value anew, so that only a run can tell.
    pub(super) fn value_type(&self, mut holder: Id, old: &Type) -> Option<Type> {
        let mut value_type = old.clone();
        for change in self.changes() {
            match change {
                Change::TransformState { state_id, .. } if *state_id == holder => return None,
                Change::RenameEnumValue { holder_ids, from, to } => {
                    if holder_ids.contains(&holder) {
                        rename_enum_value(&mut value_type, from, to);
                    }
                }
                _ => holder = renamed(holder, change),
            }
        }
        Some(value_type)
    }

    /// The entity that describes the old one's records in the end. `new` says what they must be.
    pub(super) fn entity(&self, mut id: Id, old: &Entity, new: &Entity) -> Entity {
        let mut records = Records { entity: old.clone(), written: Vec::new() };
        let mut previous = None;
        for change in self.changes() {
            if change.entity_id().is_none_or(|subject| subject == id) {
                records.undergo(change, previous);
            }
            (id, previous) = (renamed(id, change), Some(change));
        }
        records.into_entity(new)
    }
}

fn renamed(id: Id, change: &Change) -> Id {
    change.renaming().filter(|(from, _)| *from == id).map_or(id, |(_, to)| to)
}

/// The records of one entity, part of the way through the steps.
struct Records {
    entity: Entity,
    written: Vec<Written>,
}

/// A field that a step has set in every record.
struct Written {
    id: FieldId,
    /// Whether the steps say what it was set to. Otherwise it is taken to fit.
    is_declared: bool,
    /// A value that is the same in every record cannot tell them apart.
    may_differ: bool,
}

impl Records {
    fn field_mut(&mut self, id: FieldId) -> Option<&mut Field> {
        self.entity.fields.iter_mut().find(|field| field.id == id)
    }

    fn remove(&mut self, id: FieldId) {
        self.entity.fields.retain(|field| field.id != id);
        self.written.retain(|field| field.id != id);
    }

    fn undergo(&mut self, change: &Change, previous: Option<&Change>) {
        for (id, value) in written_fields(change) {
            if fills_gaps(id, value)
                && let Some(field) = self.field_mut(id)
            {
                (field.value_type, field.required) = (field.value_type.bare().clone(), true);
                continue;
            }
            self.remove(id);
            let declared = declaration(id, change, previous);
            let (is_declared, may_differ) = (declared.is_some(), reads_old(value));
            self.entity.fields.extend(declared);
            self.written.push(Written { id, is_declared, may_differ });
        }
        match change {
            Change::RemoveField { field_id, .. } => self.remove(*field_id),
            Change::TransformRecord { removes_fields, .. } => {
                for id in removes_fields {
                    self.remove(*id);
                }
            }
            Change::RenameField { from, to, .. } => {
                let declared = self.entity.fields.iter_mut().map(|field| &mut field.id);
                let written = self.written.iter_mut().map(|field| &mut field.id);
                let ids = declared.chain(written).chain(&mut self.entity.identity_field_id);
                for id in ids.filter(|id| *id == from) {
                    *id = *to;
                }
            }
            Change::RenameEnumValue { holder_ids, from, to } => {
                for field in &mut self.entity.fields {
                    if holder_ids.contains(&field.id.0) {
                        rename_enum_value(&mut field.value_type, from, to);
                    }
                }
            }
            _ => {}
        }
    }

    fn into_entity(mut self, new: &Entity) -> Entity {
        for Written { id, is_declared, may_differ } in std::mem::take(&mut self.written) {
            if !is_declared {
                // A field that the new entity lacks is kept, so that it is reported.
                let unwanted = || field(id, Type::STRING, false);
                self.entity.fields.push(new.field(id).cloned().unwrap_or_else(unwanted));
            }
            if let Some(field) = self.field_mut(id) {
                field.unique = may_differ;
            }
            if may_differ && new.identity_field_id == Some(id) {
                self.entity.identity_field_id = Some(id);
            }
        }
        self.entity
    }
}

/// What the step that writes the field says it becomes, or else the step just before it.
fn declaration(id: FieldId, change: &Change, previous: Option<&Change>) -> Option<Field> {
    match (change, previous) {
        (Change::AddField { field, .. }, _) => Some(field.clone()),
        (_, Some(Change::ChangeField { field_id, to: Some(to), .. })) if *field_id == id => {
            Some(field(id, to.value_type.clone()?, to.required?))
        }
        _ => None,
    }
}

fn field(id: FieldId, value_type: Type, required: bool) -> Field {
    let (name, unique, default_value, metadata) = (None, false, None, None);
    Field { id, name, value_type, required, unique, default_value, metadata }
}
