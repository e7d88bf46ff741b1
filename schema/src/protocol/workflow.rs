//! The calls that start, inspect and cancel the instances of workflows, and their answer.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{MAX_INTEGER, Protocol, WorkflowResultKind, whole_number};
use crate::Diagnostic;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "call", rename_all = "camelCase", bound = "V: Deserialize<'de> + Default")]
#[schemars(bound = "V: JsonSchema", rename = "WorkflowCall")]
pub enum WorkflowCall<V> {
    StartWorkflow(StartWorkflow<V>),
    /// Prevents all further steps. It undoes nothing.
    CancelWorkflow(InstanceRequest),
    /// Gives null for an instance that is unknown, or that the caller may not see.
    GetWorkflow(InstanceRequest),
    InspectWorkflows(InspectWorkflows),
    /// Gives no entries for an instance that is unknown, or that the caller may not see.
    WorkflowHistory(InstanceRequest),
}

/// Starts an instance, and answers once it waits or has ended.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", bound = "V: Deserialize<'de> + Default")]
#[schemars(bound = "V: JsonSchema", rename = "StartWorkflowRequest")]
pub struct StartWorkflow<V> {
    pub workflow_id: String,
    /// By input id.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, V>>", !default)]
    pub arguments: V,
    pub credential: Option<String>,
    /// Makes the start safe to repeat: a repeat by the same caller gets the same instance.
    pub idempotency_key: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstanceRequest {
    pub instance_id: String,
    pub credential: Option<String>,
}

/// Lists the instances that the caller may see, last updated first.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct InspectWorkflows {
    /// 100 if left out.
    #[serde(default, deserialize_with = "limit")]
    #[schemars(range(max = MAX_INTEGER), skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
    pub credential: Option<String>,
}

/// Reads a `limit`, which may be spelled with a point.
pub fn limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    whole_number(deserializer, f64::MAX, "limit must be an integer that is not negative")
}

impl<V> WorkflowCall<V> {
    pub fn credential_mut(&mut self) -> &mut Option<String> {
        match self {
            Self::StartWorkflow(request) => &mut request.credential,
            Self::InspectWorkflows(request) => &mut request.credential,
            Self::CancelWorkflow(request)
            | Self::GetWorkflow(request)
            | Self::WorkflowHistory(request) => &mut request.credential,
        }
    }
}

/// The answer to a call about workflows. A refusal is its one diagnostic.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct WorkflowResult<V> {
    kind: WorkflowResultKind,
    protocol: Protocol,
    pub ok: bool,
    pub diagnostics: Vec<Diagnostic>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<V>,
}

impl<V> WorkflowResult<V> {
    pub fn new(outcome: Result<V, Diagnostic>) -> Self {
        let (kind, protocol, ok) = (WorkflowResultKind::Only, Protocol::Only, outcome.is_ok());
        match outcome {
            Ok(result) => {
                Self { kind, protocol, ok, diagnostics: Vec::new(), result: Some(result) }
            }
            Err(why) => Self { kind, protocol, ok, diagnostics: vec![why], result: None },
        }
    }
}
