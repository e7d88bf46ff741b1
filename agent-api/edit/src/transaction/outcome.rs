//! What an attempt to commit answers.

use axiom_schema::Finding;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{AddedMigration, AnyReport, ChangeSet, Followed, TransactionId};

/// How an attempt to commit ended.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Outcome {
    pub committed: bool,
    /// Whether the gate passed. Only in a dry run does this differ from `committed`.
    pub accepted: bool,
    /// What each operation returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<Vec<Value>>,
    /// What was committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<ChangeSet>,
    /// The migration that `migrate` adds, if stored data needs one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub migration: Option<AddedMigration>,
    /// The scenarios, scripts and deployments that follow the change, or that cannot.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Followed>,
    /// The findings about the changed graph.
    pub result: AnyReport,
    /// The findings that the gate refused. As JSON, the first 20.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "first_few")]
    pub blocking: Vec<Finding>,
    /// That of the committed graph, afterwards.
    pub revision: u64,
    /// The transaction that was kept open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transaction_id: Option<TransactionId>,
}

/// An answer with a delta report stays small, however broken the graph was before.
fn first_few<S: Serializer>(findings: &[Finding], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(findings.iter().take(20))
}
