//! Which entity owns a key at each operation of a migration.

use axiom_schema::evolution::Projection;
use axiom_schema::graph::{Change, MigrationOp, Type};
use axiom_schema::{FieldId, Id};
use rustc_hash::FxHashMap;

/// An entity, whatever it is called at one operation or another.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Entity {
    pub last_id: Id,
    /// Tells it from a later entity that takes its id.
    removed_at: Option<usize>,
}

impl Entity {
    /// The entity that the operation at `position` knows as `id`.
    pub(super) fn named(mut id: Id, position: usize, operations: &[&MigrationOp]) -> Self {
        for (later, op) in operations.iter().enumerate().skip(position) {
            match op.change {
                Change::RenameId { from, to } if from == id => id = to,
                Change::RemoveEntity { entity_id, .. } if entity_id == id => {
                    return Self { last_id: id, removed_at: Some(later) };
                }
                _ => {}
            }
        }
        Self::in_target(id)
    }

    /// The operation that removes it, if that does not name its fields.
    pub(super) fn removal_without_fields(self, operations: &[&MigrationOp]) -> Option<Id> {
        let op = operations[self.removed_at?];
        matches!(&op.change, Change::RemoveEntity { field_ids, .. } if field_ids.is_empty())
            .then_some(op.id)
    }

    pub(super) fn in_target(id: Id) -> Self {
        Self { last_id: id, removed_at: None }
    }

    pub(super) fn held_in_target(declared: &Type) -> Option<Self> {
        held_by(declared).map(Self::in_target)
    }
}

/// The entity of the records that are outermost in a value of this type.
fn held_by(declared: &Type) -> Option<Id> {
    match declared.core() {
        Type::Group { item_type, .. } => held_by(item_type),
        core => core.entity(),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Field {
    pub owner: Entity,
    pub holds: Option<Entity>,
}

/// All that one key has been.
#[derive(Default)]
struct History {
    in_target: Option<Field>,
    /// What it was up to and at an operation, latest first.
    until: Vec<(usize, Option<Field>)>,
    /// What the source or the first operation to name it says. It counts where nothing else does.
    first: Option<Field>,
}

impl History {
    fn undone_to(&self, position: usize) -> Option<Field> {
        let undone = self.until.iter().rfind(|(until, _)| position <= *until);
        undone.map_or(self.in_target, |(_, field)| *field)
    }
}

pub(super) struct Owners(FxHashMap<&'static str, History>);

impl Owners {
    pub(super) fn new(
        operations: &[&MigrationOp],
        target: &Projection,
        source: Option<&Projection>,
    ) -> Self {
        let mut owners = Self(FxHashMap::default());
        for entity in &target.entities {
            for field in &entity.fields {
                let (owner, holds) =
                    (Entity::in_target(entity.id), Entity::held_in_target(&field.value_type));
                owners.history(field.id).in_target = Some(Field { owner, holds });
            }
        }
        for entity in source.iter().flat_map(|source| &source.entities) {
            let owner = Entity::named(entity.id, 0, operations);
            for field in &entity.fields {
                let holds = held_by(&field.value_type).map(|id| Entity::named(id, 0, operations));
                owners.history(field.id).first = Some(Field { owner, holds });
            }
        }
        for (position, op) in operations.iter().enumerate().rev() {
            if let Some(id) = op.change.entity_id() {
                owners.undo(position, &op.change, Entity::named(id, position, operations));
            }
        }
        for (position, op) in operations.iter().enumerate() {
            let Some(id) = op.change.entity_id() else { continue };
            let owner = Entity::named(id, position, operations);
            for field in op.change.field_ids() {
                let history = owners.history(field);
                let later = history.undone_to(position + 1).filter(|it| it.owner == owner);
                history.first.get_or_insert(later.unwrap_or(Field { owner, holds: None }));
            }
        }
        owners
    }

    fn history(&mut self, field: FieldId) -> &mut History {
        self.0.entry(field.as_str()).or_default()
    }

    fn undo(&mut self, position: usize, change: &Change, owner: Entity) {
        let (added, removed) = match change {
            Change::AddEntity { .. } | Change::AddField { .. } => (change.field_ids(), Vec::new()),
            Change::RemoveField { field_id, .. } => (Vec::new(), vec![*field_id]),
            Change::RemoveEntity { field_ids, .. } => (Vec::new(), field_ids.clone()),
            Change::RenameField { from, to, .. } => (vec![*to], vec![*from]),
            Change::TransformRecord { adds_fields, removes_fields, .. } => {
                (adds_fields.clone(), removes_fields.clone())
            }
            _ => return,
        };
        let renamed = match change {
            Change::RenameField { to, .. } => self.history(*to).undone_to(position),
            _ => None,
        };
        for field in added {
            self.history(field).until.push((position, None));
        }
        for field in removed {
            let history = self.history(field);
            let known = renamed.or(history.first).filter(|it| it.owner == owner);
            history.until.push((position, Some(known.unwrap_or(Field { owner, holds: None }))));
        }
    }

    /// What `key` is when the operation at `position` begins.
    #[inline]
    pub(super) fn field(&self, key: &str, position: usize) -> Option<Field> {
        let history = self.0.get(key)?;
        history.undone_to(position).or(history.first)
    }
}
