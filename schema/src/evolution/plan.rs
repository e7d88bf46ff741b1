//! What migrating from one version to another involves. Planning reads no data.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::version_of;
use crate::graph::{Change, Expr, Migration, MigrationOp, Reversibility};
use crate::ir::ServerIr;
use crate::{Diagnostic, FieldId, Id, reserved};

/// The migrations that lead from one version to another, if each version on the way has just one.
pub fn path<'a>(
    migrations: impl IntoIterator<Item = (Id, &'a Migration)>,
    from: u32,
    to: u32,
) -> Option<Vec<(Id, &'a Migration)>> {
    let mut by_source = FxHashMap::default();
    for (id, migration) in migrations {
        let only = migration.is_one_step().then_some((id, migration));
        by_source.entry(migration.source()).and_modify(|fork| *fork = None).or_insert(only);
    }
    (from..to).map(|version| by_source.remove(&Some(version))?).collect()
}

/// One migration on the path.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanStep {
    pub migration_id: Id,
    pub from_schema: u32,
    pub to_schema: u32,
    #[serde(serialize_with = "write_operations")]
    #[schemars(with = "Vec<serde_json::Value>")]
    pub operations: Vec<MigrationOp>,
}

fn write_operations<S: serde::Serializer>(
    operations: &Vec<MigrationOp>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    crate::shape::Encoder::default().encode(operations).serialize(serializer)
}

/// An operation that runs only once it is approved.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DestructiveStep {
    pub operation_id: Id,
    pub kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entity_id: Option<Id>,
    pub field_ids: Vec<FieldId>,
    pub reason: String,
}

/// An operation that evaluates an expression.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Transformation {
    pub operation_id: Id,
    pub kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entity_id: Option<Id>,
    pub writes_fields: Vec<FieldId>,
    /// Those that it reads straight off the old record.
    pub reads_fields: Vec<&'static str>,
    pub batched: bool,
}

/// What takes a store to the schema of a Server IR.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MigrationPlan {
    pub from_version: u32,
    pub to_version: u32,
    pub target_fingerprint: Option<String>,
    pub operation_count: usize,
    pub steps: Vec<PlanStep>,
    pub affected_entities: BTreeSet<&'static str>,
    pub affected_fields: BTreeSet<&'static str>,
    pub destructive: Vec<DestructiveStep>,
    pub has_data_loss: bool,
    pub transformations: Vec<Transformation>,
    pub provider_capabilities_required: Vec<&'static str>,
    /// What all steps say, or else `mixed`.
    pub reversibility: &'static str,
}

impl MigrationPlan {
    pub fn new(ir: &ServerIr, from_version: u32) -> Result<Self, Diagnostic> {
        let to_version = version_of(ir.schema_version);
        let versions =
            format!("the data is at schema {from_version} and the graph at {to_version}");
        if from_version > to_version {
            let message = format!("{versions}; no migration runs backwards");
            return Err(Diagnostic::error("SCHEMA_INCOMPATIBLE", message));
        }
        let migrations = ir.migrations.iter().map(|node| (node.id, &node.def));
        let Some(path) = path(migrations, from_version, to_version) else {
            let message = format!("{versions}, and no chain of migrations leads there");
            return Err(Diagnostic::error("MIGRATION_PATH_NOT_FOUND", message));
        };
        let operations = || path.iter().flat_map(|(_, migration)| &migration.operations);
        let destructive: Vec<_> =
            operations().filter(|op| op.is_destructive()).map(DestructiveStep::of).collect();
        let transformations: Vec<_> = operations().filter_map(Transformation::of).collect();
        let mut capabilities = Vec::new();
        if transformations.len() < operations().count() {
            capabilities.push("atomic-schema-change");
        }
        if !transformations.is_empty() {
            capabilities.extend(["batched-transform", "checkpointing"]);
        }
        let mut said =
            path.iter().map(|it| it.1.reversibility.unwrap_or(Reversibility::Irreversible));
        let first = said.next().unwrap_or(Reversibility::Reversible);
        let steps =
            path.iter().zip(from_version..).map(|(&(migration_id, migration), from_schema)| {
                let operations = migration.operations.clone();
                PlanStep { migration_id, from_schema, to_schema: from_schema + 1, operations }
            });
        let entities = operations().filter_map(|op| op.change.entity_id());
        let fields = operations().flat_map(|op| op.change.field_ids());
        Ok(Self {
            from_version,
            to_version,
            target_fingerprint: ir.schema_fingerprint.clone(),
            operation_count: operations().count(),
            steps: steps.collect(),
            affected_entities: entities.map(Id::as_str).collect(),
            affected_fields: fields.map(FieldId::as_str).collect(),
            has_data_loss: !destructive.is_empty(),
            destructive,
            transformations,
            provider_capabilities_required: capabilities,
            reversibility: if said.all(|other| other == first) { first.as_str() } else { "mixed" },
        })
    }

    /// The operations of all steps, in order.
    pub fn operations(&self) -> impl DoubleEndedIterator<Item = &MigrationOp> {
        self.steps.iter().flat_map(|step| &step.operations)
    }
}

impl DestructiveStep {
    fn of(op: &MigrationOp) -> Self {
        let reason = match &op.change {
            Change::RemoveEntity { entity_id, .. } => {
                format!("it deletes the rows of `{entity_id}`")
            }
            Change::RemoveState { state_id } => format!("it deletes the value of `{state_id}`"),
            Change::RemoveField { field_id, .. } => format!("it deletes every `{field_id}`"),
            Change::TransformRecord { removes_fields, .. } if !removes_fields.is_empty() => {
                let fields: Vec<_> = removes_fields.iter().map(|id| format!("`{id}`")).collect();
                format!("it deletes every {}", fields.join(" and "))
            }
            _ => "it is marked as destructive".to_owned(),
        };
        Self {
            operation_id: op.id,
            kind: op.change.kind(),
            entity_id: op.change.entity_id(),
            field_ids: op.change.field_ids(),
            reason,
        }
    }
}

impl Transformation {
    fn of(op: &MigrationOp) -> Option<Self> {
        let mut read = BTreeSet::new();
        op.change.transform()?.for_each(&mut |expr| {
            if let Expr::Field { source, field_id } = expr
                && matches!(**source, Expr::Ref { target_id }
                    if target_id.as_str() == reserved::MIGRATION_OLD)
            {
                read.insert(field_id.as_str());
            }
        });
        Some(Self {
            operation_id: op.id,
            kind: op.change.kind(),
            entity_id: op.change.entity_id(),
            writes_fields: op.change.field_ids(),
            reads_fields: read.into_iter().collect(),
            batched: true,
        })
    }
}
