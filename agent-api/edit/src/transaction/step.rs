//! What an operation means for data of the old shape. A commit makes its migration from these
//! steps, and the files beside the graph follow them.

use axiom_schema::graph::{Change, MigrationOp};
use axiom_schema::shape::{Encoder, decode_value};
use axiom_schema::{FieldId, Id};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::transform::{fills_gaps, removed_fields, written_fields};

#[derive(Clone, Debug)]
pub(super) struct Step {
    /// Its id is empty, unless a caller gave one.
    pub op: MigrationOp,
    pub origin: Origin,
    /// The fields by which a record of its entity is known at this point.
    pub keys: Vec<FieldId>,
    /// All that holds the enum whose value it renames.
    pub carriers: Vec<Carrier>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Origin {
    Implied,
    /// With the JSON that its caller wrote.
    Written(Value),
    /// It only marks the moment at which this whole migration was added.
    Node(Id),
}

/// Something that holds the values of an enum, or that gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Carrier {
    /// The node that declares it, for a parameter, an input, a binding or a key of an output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Id>,
    pub id: Id,
}

/// The part of a [`Step`] that a revert needs, as plain data.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredStep {
    operation: Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    carriers: Vec<Carrier>,
}

impl Step {
    pub(super) fn implied(change: Change) -> Self {
        let (id, destructive) = (Id::new(""), change.is_removal());
        let op = MigrationOp { id, change, destructive, constants: Vec::new(), metadata: None };
        Self { op, origin: Origin::Implied, keys: Vec::new(), carriers: Vec::new() }
    }

    pub(super) fn written(op: MigrationOp, json: Value) -> Self {
        let mut carriers = Vec::new();
        if let Change::RenameEnumValue { holder_ids, .. } = &op.change {
            carriers.extend(holder_ids.iter().map(|&id| Carrier { owner: None, id }));
        }
        Self { op, origin: Origin::Written(json), keys: Vec::new(), carriers }
    }

    /// Whether it touches no value.
    pub(super) fn is_inert(&self) -> bool {
        matches!(
            self.op.change,
            Change::AddField { populate: None, .. } | Change::ChangeField { .. }
        )
    }

    /// Whether this step, which a caller wrote, does the work of an implied one.
    pub(super) fn covers(&self, implied: &Change) -> bool {
        let own = &self.op.change;
        let is_renamed = |id: Id| own.renaming().is_some_and(|(from, _)| from == id);
        match implied {
            Change::RemoveField { field_id, .. } => {
                removed_fields(own).contains(field_id) || is_renamed(field_id.0)
            }
            Change::RemoveState { state_id } => own == implied || is_renamed(*state_id),
            Change::RemoveEntity { entity_id, .. } => {
                matches!(own, Change::RemoveEntity { entity_id: same, .. } if same == entity_id)
                    || is_renamed(*entity_id)
            }
            Change::AddField { field, .. } => {
                matches!(own, Change::AddField { field: same, .. } if same.id == field.id)
            }
            Change::ChangeField { field_id, .. } => {
                !matches!(own, Change::RenameField { .. }) && own.field_ids().contains(field_id)
            }
            Change::RenameEnumValue { holder_ids, from, to } => {
                matches!(own, Change::RenameEnumValue { holder_ids: named, from: old, to: new }
                    if (old, new) == (from, to) && holder_ids.iter().all(|id| named.contains(id)))
            }
            _ => own == implied,
        }
    }

    /// The step that takes data back, if one is needed and there is one.
    pub(super) fn inverse(&self) -> Option<Self> {
        let change = match self.op.change.clone() {
            Change::RenameField { entity_id, from, to } => {
                Change::RenameField { entity_id, from: to, to: from }
            }
            Change::RenameId { from, to } => Change::RenameId { from: to, to: from },
            Change::RenameEnumValue { holder_ids, from, to } => {
                Change::RenameEnumValue { holder_ids, from: to, to: from }
            }
            Change::AddField { entity_id, field, .. } => {
                Change::RemoveField { entity_id, field_id: field.id }
            }
            _ => return None,
        };
        Some(Self { carriers: self.carriers.clone(), ..Self::implied(change) })
    }

    pub(super) fn stored(&self) -> StoredStep {
        StoredStep {
            operation: Encoder::default().encode(&self.op),
            carriers: self.carriers.clone(),
        }
    }
}

impl StoredStep {
    pub(super) fn restore(self) -> Step {
        let (op, _) = decode_value(&self.operation);
        Step { op, origin: Origin::Implied, keys: Vec::new(), carriers: self.carriers }
    }
}

/// Whether all that was stored before the operation is still there after it.
pub(super) fn keeps_every_value(op: &MigrationOp) -> bool {
    let change = &op.change;
    !op.is_destructive()
        && (matches!(change, Change::AddField { .. })
            || change.transform().is_none()
            || matches!(written_fields(change)[..], [(field, value)] if fills_gaps(field, value)))
}
