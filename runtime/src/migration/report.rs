//! What a migration did, or would do.

use axiom_engine::migrate::Trace;
use axiom_schema::Id;
use axiom_schema::evolution::MigrationPlan;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Value;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "MigrationReport")]
#[non_exhaustive]
pub struct Report {
    pub from_version: u32,
    pub to_version: u32,
    /// There was nothing to do.
    pub already_at_target: bool,
    /// An earlier run of the same plan was interrupted.
    pub resumed: bool,
    /// Counts a record once for each transform that met it.
    pub rows_transformed: u64,
    pub operations: Vec<OperationReport>,
    /// All that loses data, whether it is approved or not.
    pub approvals: Vec<Approval>,
    pub moved_states: Vec<MovedState>,
    /// Rewritten effects that a service may have seen in their old form, under the same key.
    pub attempted_effects: usize,
    /// Unfinished workflow instances whose remaining steps name something that the graph lacks.
    pub incompatible_instances: usize,
    /// Dead letters on which an operation failed. They keep their old payloads.
    pub unmigrated_dead_letters: usize,
    /// The keys of the files that a row named before, and that none names now. They are not
    /// deleted.
    pub unreferenced_files: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "MigrationOperationReport")]
#[non_exhaustive]
pub struct OperationReport {
    pub migration_id: Id,
    pub operation_id: Id,
    pub kind: &'static str,
    /// How many records or values it changed or deleted. A transform counts each that it met.
    pub count: u64,
    pub samples: Vec<Sample>,
}

/// One record or value that an operation changes.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "MigrationSample")]
pub struct Sample {
    pub before: Value,
    /// Left out if it is deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "MigrationApproval")]
#[non_exhaustive]
pub struct Approval {
    /// That of an operation, or of a state that the graph no longer stores.
    pub id: Id,
    pub reason: String,
    pub is_given: bool,
}

/// A state whose value has gone to another id.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MovedState {
    pub from: Id,
    pub to: Id,
}

impl Report {
    pub(super) fn of(plan: &MigrationPlan) -> Self {
        let (from_version, to_version) = (plan.from_version, plan.to_version);
        Self { from_version, to_version, ..Self::default() }
    }

    pub(super) fn at_target(version: u32) -> Self {
        let (from_version, to_version) = (version, version);
        Self { from_version, to_version, already_at_target: true, ..Self::default() }
    }

    pub(super) fn take_in(&mut self, plan: &MigrationPlan, trace: Trace) {
        let mut traces = trace.operations.into_iter();
        for step in &plan.steps {
            for op in &step.operations {
                let trace = traces.next().unwrap_or_default();
                if op.change.transform().is_some() {
                    self.rows_transformed += trace.count;
                }
                let samples = trace.samples.into_iter();
                self.operations.push(OperationReport {
                    migration_id: step.migration_id,
                    operation_id: op.id,
                    kind: op.change.kind(),
                    count: trace.count,
                    samples: samples.map(|(before, after)| Sample { before, after }).collect(),
                });
            }
        }
    }
}
