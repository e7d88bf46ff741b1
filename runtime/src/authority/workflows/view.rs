//! What a caller is told of an instance. It holds no input, binding or principal.

use axiom_engine::workflow::{Definition, HistoryEntry, Instance, Status, Transition};
use axiom_schema::Id;
use axiom_schema::graph::StepDef;
use schemars::JsonSchema;
use serde::Serialize;
use smol_str::SmolStr;

use crate::Value;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StartedWorkflow {
    #[schemars(with = "String")]
    pub instance_id: SmolStr,
    pub status: Status,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CancelledWorkflow {
    pub ok: bool,
    /// `cancelled`, unless it had ended before.
    pub status: Status,
}

/// Where an instance stands. Times are milliseconds since 1970.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkflowView {
    #[schemars(with = "String")]
    pub instance_id: SmolStr,
    pub workflow_id: Id,
    pub status: Status,
    pub current_step_id: Id,
    pub activation_id: String,
    /// How many attempts of the step's action have begun.
    pub attempt: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_reason: Option<String>,
    /// The time of its timer, its timeout or its next attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_eligible_at: Option<i64>,
    pub created_at: i64,
    pub updated_at: i64,
    /// How many transitions it has made.
    pub instance_revision: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// False if its remaining steps need something that the graph lacks. It then stays as it is.
    pub compatible: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incompatible_reason: Option<&'static str>,
}

/// One transition of an instance.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkflowHistoryEntry {
    #[schemars(with = "String")]
    pub instance_id: SmolStr,
    pub seq: usize,
    pub kind: Transition,
    pub step_id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activation_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    /// Milliseconds since 1970.
    pub at: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<Value>,
}

/// A workflow has no loops, so each step is activated at most once.
fn activation_id(step: Id) -> String {
    format!("{step}#0")
}

fn unless_null(value: &Value) -> Option<Value> {
    (!value.is_null()).then(|| value.clone())
}

impl WorkflowView {
    /// An unfinished instance without a `definition` is not compatible.
    pub(super) fn new(id: &SmolStr, instance: &Instance, definition: Option<&Definition>) -> Self {
        let compatible = definition.is_some() || instance.status.has_ended();
        let reason = || match definition.and_then(|it| it.step_of(instance)) {
            Some(StepDef::WaitEvent { event: Some(event), .. }) => format!("event {event}"),
            Some(StepDef::Action { .. }) => "retry".to_owned(),
            Some(_) => "timer".to_owned(),
            None => "a graph that has what its steps need".to_owned(),
        };
        Self {
            instance_id: id.clone(),
            workflow_id: instance.workflow_id,
            status: instance.status,
            current_step_id: instance.step,
            activation_id: activation_id(instance.step),
            attempt: instance.attempt,
            waiting_reason: (instance.status == Status::Waiting).then(reason),
            next_eligible_at: instance.until,
            created_at: instance.created_at,
            updated_at: instance.updated_at(),
            instance_revision: instance.revision(),
            failure: unless_null(&instance.failure),
            output: unless_null(&instance.output),
            compatible,
            incompatible_reason: (!compatible).then_some("incompatible-build"),
        }
    }
}

impl WorkflowHistoryEntry {
    pub(super) fn new(instance_id: &SmolStr, seq: usize, entry: &HistoryEntry) -> Self {
        let attempt = Some(entry.attempt).filter(|attempt| *attempt > 0);
        Self {
            instance_id: instance_id.clone(),
            seq,
            kind: entry.kind,
            step_id: entry.step,
            activation_id: attempt.map(|_| activation_id(entry.step)),
            attempt,
            at: entry.at,
            detail: unless_null(&entry.detail),
        }
    }
}
