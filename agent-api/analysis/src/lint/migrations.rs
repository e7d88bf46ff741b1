//! The migrations that validation accepts, and that a run refuses or that miss their data.

use axiom_schema::graph::{self, Change, Expr, Header, Migration, MigrationOp, NodeKind};
use axiom_schema::{FieldId, Id, reserved};

use super::fit::{self, Slot};
use crate::checker::Check;
use crate::index::{List, subjects_of};
use crate::rule::{
    FIELD_OF_OTHER_ENTITY, INEFFECTIVE_SETTING, INVALID_SCHEMA_VERSION, MIGRATION_CANNOT_RUN,
    NAME_COLLISION, RawFindings, Wanted,
};

pub(crate) fn schema_version(findings: &mut RawFindings, header: &Header) {
    if let Some(declared) = &header.schema_version
        && graph::schema_version(*declared).is_none()
    {
        let message = "`schemaVersion` is a whole number from 1 up, and this one counts as 1";
        findings.report(&INVALID_SCHEMA_VERSION, declared, message);
    }
}

pub(super) fn node(cx: &mut Check) {
    hides_old_record(cx, &cx.node.id);
    let Some(migration) = cx.node.as_migration() else { return };
    // Only the newest migration leads to this graph. After an older one, the graph may have changed
    // in ways that needed no step.
    let is_newest = migration.to_schema == Some(f64::from(cx.read.schema_version()));
    for op in &migration.operations {
        for constant in &op.constants {
            hides_old_record(cx, &constant.id);
        }
        let mut step = Step { cx, migration, op, is_newest };
        step.written_fields();
        if is_newest {
            step.targets();
            step.read_fields();
        }
    }
}

fn hides_old_record(cx: &mut Check, id: &Id) {
    if id.as_str() == reserved::MIGRATION_OLD {
        let message = format!("`{id}` already names what a migration's transform is given");
        cx.report(&NAME_COLLISION, id, message);
    }
}

struct Step<'c, 'a> {
    cx: &'c mut Check<'a>,
    migration: &'a Migration,
    op: &'a MigrationOp,
    is_newest: bool,
}

impl Step<'_, '_> {
    /// Whether a later step changes, renames or removes it, so that this graph may not show what
    /// this step leaves.
    fn changes_later(&self, id: Id) -> bool {
        self.cx.read.changes_after(self.migration, self.op, id).next().is_some()
    }

    fn written_fields(&mut self) {
        match &self.op.change {
            Change::AddField { field, populate: Some(value), .. } => {
                self.written_field(&field.id, Some(value));
            }
            Change::PopulateField { field_id, value, .. }
            | Change::TransformField { field_id, expression: value, .. } => {
                self.written_field(field_id, Some(value));
            }
            Change::TransformRecord {
                produce: Some(Expr::Object { entries, .. }),
                removes_fields,
                ..
            } => {
                for entry in entries.iter().filter(|it| !removes_fields.contains(&it.field_id)) {
                    self.written_field(&entry.field_id, Some(&entry.value));
                }
            }
            Change::RenameField { to, .. } => self.written_field(to, None),
            _ => {}
        }
    }

    fn written_field(&mut self, id: &FieldId, value: Option<&Expr>) {
        let read = self.cx.read;
        let is_entity = |id: &Id| read.kind(*id) == Some(NodeKind::Entity);
        let Some(entity_id) = self.op.change.entity_id().filter(is_entity) else { return };
        match read.field_of(entity_id, *id) {
            None if !self.changes_later(id.0) && !self.changes_later(entity_id) => {
                let message = format!("this sets `{id}`, which `{entity_id}` does not have");
                let raw = self.cx.report(&MIGRATION_CANNOT_RUN, id, message);
                raw.field(*id).unknown(id.0, Wanted::Field);
                if !self.is_newest {
                    raw.warning();
                }
            }
            Some(field) if self.is_newest => {
                // A record may be changed again by a step about one of its own fields.
                let is_plain = field.value_type.core().entity().is_none();
                if let Some(value) = value.filter(|_| is_plain && !self.changes_later(id.0)) {
                    fit::expression(self.cx, value, &field.value_type, Slot::Loose);
                }
            }
            _ => {}
        }
    }

    /// Reports a step that leaves its data under an id that the graph lacks.
    fn targets(&mut self) {
        let read = self.cx.read;
        let (id, wanted) = match &self.op.change {
            Change::AddField { entity_id, .. }
            | Change::ChangeField { entity_id, .. }
            | Change::PopulateField { entity_id, .. }
            | Change::TransformField { entity_id, .. }
            | Change::TransformRecord { entity_id, .. }
            | Change::RenameField { entity_id, .. } => (entity_id, Wanted::Kind(NodeKind::Entity)),
            Change::TransformState { state_id, .. } => (state_id, Wanted::Kind(NodeKind::State)),
            Change::RenameId { to, .. } => (to, Wanted::Node),
            _ => return,
        };
        let is_there = match wanted {
            Wanted::Kind(kind) => read.kind(*id) == Some(kind),
            _ => read.kind(*id).is_some() || read.any(List::Declaring(*id)),
        };
        if !is_there && !self.changes_later(*id) {
            let message =
                format!("the graph has no `{id}`, so nothing reads what this step leaves");
            self.cx
                .report(&INEFFECTIVE_SETTING, id, message)
                .help("Correct the id, or remove the step.")
                .unknown(*id, wanted);
        }
    }

    /// Reports a field that the graph lacks, and that no step from this one on takes away.
    fn read_fields(&mut self) {
        let Some(transform) = self.op.change.transform() else { return };
        transform.for_each(&mut |expr| {
            if let Expr::Field { field_id: id, .. } = expr
                && !id.is_group_field()
                && self.cx.read.field(*id).is_none()
                && !subjects_of(&self.op.change).contains(&id.0)
                && !self.changes_later(id.0)
            {
                let message = format!("no entity has a field `{id}`, and no later step removes it");
                self.cx
                    .report(&FIELD_OF_OTHER_ENTITY, id, message)
                    .warning()
                    .field(*id)
                    .help("Correct the id, or remove the old field after this step.")
                    .unknown(id.0, Wanted::Field);
            }
        });
    }
}
