//! Migrations: how stored data goes from one schema version to the next.
//!
//! A migration tells of the past. Its ids may name what the graph has since lost or renamed, so
//! they are no mentions: a rename leaves them alone, and they keep nothing from being removed.

use std::any::Any;

use serde_json::Value;

use super::whole::{EntityNode, RelationshipNode};
use super::{Call, Exposure, Expr, Facts, Field, Kind, Runs, Type, keywords, records, tagged};
use crate::shape::{Mention, Opaque, Part, Path, Shape, Visitor};
use crate::{FieldId, Id, Role};

keywords! {
    /// What the author says about undoing a migration. No migration is ever run backwards.
    Reversibility { Reversible, Irreversible, ReverseSupplied }
}

records! {
    /// Takes stored data from one schema version to the next.
    pub struct Migration {
        #[schemars(required)]
        pub from_schema: Option<f64>,
        /// One more than `fromSchema`.
        #[schemars(required)]
        pub to_schema: Option<f64>,
        /// Applied in order.
        #[serde(default)]
        #[shape(always, walked_by = walk_past)]
        pub operations: Vec<MigrationOp>,
        /// `irreversible` if left out.
        pub reversibility: Option<Reversibility>,
        /// Checked, and never run.
        #[serde(default)]
        #[shape(walked_by = walk_past)]
        pub reverse_operations: Vec<MigrationOp>,
    }

    /// One step of a migration.
    #[schemars(rename = "MigrationOperation")]
    pub struct MigrationOp {
        /// Unique among the operations of all migrations. An approval names it.
        #[shape(names = Nothing)]
        pub id: Id,
        #[serde(flatten)]
        pub change: Change,
        /// It loses data, so it runs only once it is approved. A removal must say so.
        #[serde(default)]
        pub destructive: bool,
        /// Values that its expression can name.
        #[serde(default)]
        pub constants: Vec<Constant>,
        /// Free-form.
        pub metadata: Option<Opaque>,
    }

    /// A value with a name.
    pub struct Constant {
        #[shape(names = Nothing)]
        pub id: Id,
        #[serde(default)]
        #[shape(always)]
        pub value: Value,
    }

    /// What a field becomes. It has at least one key.
    pub struct FieldChange {
        pub value_type: Option<Type>,
        pub required: Option<bool>,
    }
}

tagged! {
    /// What a step of a migration does. Its expression sees the record as `axiom_migration_old`,
    /// and no state, caller or clock.
    #[schemars(rename = "MigrationChange")]
    pub enum Change {
        /// Changes no data.
        AddEntity { entity: Box<EntityNode> },
        /// Deletes the rows of the entity's table.
        RemoveEntity {
            #[shape(names = Nothing)]
            entity_id: Id,
            /// The fields that it had, by which earlier steps of the same run know its records.
            #[serde(default)]
            #[shape(names = Nothing)]
            field_ids: Vec<FieldId>,
        },
        /// Gives each record the field, if there is a `populate`.
        AddField {
            #[shape(names = Nothing)]
            entity_id: Id,
            field: Field,
            /// A required field needs it.
            populate: Option<Expr>,
        },
        /// Deletes the field from each record.
        RemoveField {
            #[shape(names = Nothing)]
            entity_id: Id,
            #[shape(names = Nothing)]
            field_id: FieldId,
        },
        /// Changes no data, which must fit as it is or through another step.
        ChangeField {
            #[shape(names = Nothing)]
            entity_id: Id,
            #[shape(names = Nothing)]
            field_id: FieldId,
            to: Option<FieldChange>,
        },
        /// Sets the field in each record, whether or not it had a value.
        PopulateField {
            #[shape(names = Nothing)]
            entity_id: Id,
            #[shape(names = Nothing)]
            field_id: FieldId,
            value: Expr,
        },
        /// Sets the field in each record. The types convert nothing.
        TransformField {
            #[shape(names = Nothing)]
            entity_id: Id,
            #[shape(names = Nothing)]
            field_id: FieldId,
            from_type: Type,
            to_type: Type,
            expression: Expr,
        },
        /// Writes the keys of `produce` over each record, and then deletes `removesFields`. This
        /// splits or merges fields.
        TransformRecord {
            #[shape(names = Nothing)]
            entity_id: Id,
            /// An `object` expression.
            #[schemars(required)]
            produce: Option<Expr>,
            #[serde(default)]
            #[shape(names = Nothing)]
            removes_fields: Vec<FieldId>,
            #[serde(default)]
            #[shape(names = Nothing)]
            adds_fields: Vec<FieldId>,
        },
        /// Changes no data, and checks no link.
        AddRelationship {
            #[schemars(required)]
            relationship: Option<Box<RelationshipNode>>,
        },
        /// Changes no data.
        RemoveRelationship {
            #[schemars(required)]
            #[shape(names = Nothing)]
            relationship_id: Option<Id>,
        },
        /// Moves each record's value of the field to a new id.
        RenameField {
            #[shape(names = Nothing)]
            entity_id: Id,
            #[shape(names = Nothing)]
            from: FieldId,
            #[shape(names = Nothing)]
            to: FieldId,
        },
        /// Moves all that is stored under the id of a node or a parameter to a new id: rows, files,
        /// delivery keys, timers, unfinished effects and workflow instances.
        RenameId {
            #[shape(names = Nothing)]
            from: Id,
            #[shape(names = Nothing)]
            to: Id,
        },
        /// Replaces one value of an enum, in collections of it too.
        RenameEnumValue {
            /// The fields, states, parameters, inputs and bindings that hold the enum.
            #[shape(names = Nothing)]
            holder_ids: Vec<Id>,
            from: String,
            to: String,
        },
        /// Sets a stored state. Here `axiom_migration_old` is the state's value.
        TransformState {
            #[shape(names = Nothing)]
            state_id: Id,
            expression: Expr,
        },
        /// Deletes a stored state.
        RemoveState {
            #[shape(names = Nothing)]
            state_id: Id,
        },
    }
}

impl Change {
    /// The value of its `kind`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::AddEntity { .. } => "add-entity",
            Self::RemoveEntity { .. } => "remove-entity",
            Self::AddField { .. } => "add-field",
            Self::RemoveField { .. } => "remove-field",
            Self::ChangeField { .. } => "change-field",
            Self::PopulateField { .. } => "populate-field",
            Self::TransformField { .. } => "transform-field",
            Self::TransformRecord { .. } => "transform-record",
            Self::AddRelationship { .. } => "add-relationship",
            Self::RemoveRelationship { .. } => "remove-relationship",
            Self::RenameField { .. } => "rename-field",
            Self::RenameId { .. } => "rename-id",
            Self::RenameEnumValue { .. } => "rename-enum-value",
            Self::TransformState { .. } => "transform-state",
            Self::RemoveState { .. } => "remove-state",
            Self::Unknown(kind) => kind.as_str(),
        }
    }

    /// Whether Axiom lacks this kind.
    pub fn is_addition(&self) -> bool {
        matches!(
            self,
            Self::RenameField { .. }
                | Self::RenameId { .. }
                | Self::RenameEnumValue { .. }
                | Self::TransformState { .. }
                | Self::RemoveState { .. }
        )
    }

    /// The entity that it is about.
    pub fn entity_id(&self) -> Option<Id> {
        match self {
            Self::AddEntity { entity } => Some(entity.id),
            Self::RemoveEntity { entity_id, .. }
            | Self::AddField { entity_id, .. }
            | Self::RemoveField { entity_id, .. }
            | Self::ChangeField { entity_id, .. }
            | Self::PopulateField { entity_id, .. }
            | Self::TransformField { entity_id, .. }
            | Self::TransformRecord { entity_id, .. }
            | Self::RenameField { entity_id, .. } => Some(*entity_id),
            Self::AddRelationship { .. }
            | Self::RemoveRelationship { .. }
            | Self::RenameId { .. }
            | Self::RenameEnumValue { .. }
            | Self::TransformState { .. }
            | Self::RemoveState { .. }
            | Self::Unknown(_) => None,
        }
    }

    /// The fields of its entity that it is about.
    pub fn field_ids(&self) -> Vec<FieldId> {
        match self {
            Self::AddEntity { entity } => entity.fields.iter().map(|field| field.id).collect(),
            Self::AddField { field, .. } => vec![field.id],
            Self::RemoveField { field_id, .. }
            | Self::ChangeField { field_id, .. }
            | Self::PopulateField { field_id, .. }
            | Self::TransformField { field_id, .. } => vec![*field_id],
            Self::TransformRecord { removes_fields, adds_fields, .. } => {
                [&removes_fields[..], adds_fields].concat()
            }
            Self::RenameField { from, to, .. } => vec![*from, *to],
            _ => Vec::new(),
        }
    }

    /// The expression that makes it a transform.
    pub fn transform(&self) -> Option<&Expr> {
        match self {
            Self::AddField { populate: optional, .. }
            | Self::TransformRecord { produce: optional, .. } => optional.as_ref(),
            Self::PopulateField { value: expression, .. }
            | Self::TransformField { expression, .. }
            | Self::TransformState { expression, .. } => Some(expression),
            _ => None,
        }
    }

    /// Whether it does nothing but delete, and so must be marked `destructive`.
    pub fn is_removal(&self) -> bool {
        matches!(
            self,
            Self::RemoveEntity { .. } | Self::RemoveField { .. } | Self::RemoveState { .. }
        )
    }

    /// The old and the new id, if it renames one.
    pub fn renaming(&self) -> Option<(Id, Id)> {
        match *self {
            Self::RenameField { from, to, .. } => Some((from.0, to.0)),
            Self::RenameId { from, to } => Some((from, to)),
            _ => None,
        }
    }
}

impl MigrationOp {
    /// Whether it runs only once it is approved.
    pub fn is_destructive(&self) -> bool {
        self.destructive
            || self.change.is_removal()
            || matches!(&self.change, Change::TransformRecord { removes_fields, .. }
                if !removes_fields.is_empty())
    }
}

/// A schema version, if the number is one.
pub fn schema_version(number: f64) -> Option<u32> {
    (number.fract() == 0.0 && (1.0..=f64::from(u32::MAX)).contains(&number))
        .then_some(number as u32)
}

impl Migration {
    /// The version that it starts from, if that is one.
    pub fn source(&self) -> Option<u32> {
        schema_version(self.from_schema?)
    }

    /// Whether it leads from a version to the next.
    pub fn is_one_step(&self) -> bool {
        self.source().is_some_and(|source| self.to_schema == Some(f64::from(source) + 1.0))
    }

    /// `operations`, and then `reverseOperations`.
    pub fn all_operations(&self) -> impl Iterator<Item = &MigrationOp> {
        self.operations.iter().chain(&self.reverse_operations)
    }
}

fn walk_past(operations: &impl Shape, at: &Path, visitor: &mut impl Visitor) {
    operations.visit(at, Role::Nothing, &mut PastWalk(visitor));
}

/// Passes a walk on without its mentions. A use of a named expression stays one, since a migration
/// runs with the named expressions that the graph has by then.
struct PastWalk<'a, V>(&'a mut V);

impl<V: Visitor> Visitor for PastWalk<'_, V> {
    fn part(&mut self, part: Part, at: &Path) {
        self.0.part(part, at);
    }

    fn mention(&mut self, mention: Mention) {
        if matches!(mention.role, Role::Expression | Role::Parameter) {
            self.0.mention(mention);
        }
    }

    fn enters(&mut self, part: &dyn Any, path: &Path) -> bool {
        self.0.enters(part, path)
    }
}

impl Kind for Migration {
    fn facts(&self) -> Facts<'_> {
        Facts {
            parameters: &[],
            value_type: None,
            formula: None,
            children: None,
            binding: None,
            entry: None,
            admission: None,
            listens_to: None,
            raises: None,
            runs: Runs::OnServer,
            exposure: Exposure::Nothing,
            is_passive: false,
        }
    }

    /// Its transforms are left out. They read the fields of an older schema, so no rule about this
    /// graph's expressions holds for them.
    fn for_each_expression<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_condition<'a>(&'a self, _: &mut impl FnMut(&'a Expr)) {}

    fn for_each_call<'a>(&'a self, _: &mut impl FnMut(Call<'a>)) {}

    fn needs(&self, _: Id) -> bool {
        false
    }

    fn drop_optional_mentions(&mut self, _: &impl Fn(Id) -> bool) {}

    fn children_mut(&mut self) -> Option<&mut Vec<Id>> {
        None
    }
}
