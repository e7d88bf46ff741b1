//! What a commit asks for, and what it answers.

use axiom_schema::{DeltaReport, Finding, Id, Report, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::{ChangeSet, TransactionId};
use crate::db::{Base, Database, Index, Verdict};
use crate::graph::Graph;
use crate::rule::{Flaw, Presenter};

/// What a commit requires of its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Gate {
    /// It is valid, and introduces no error lint.
    #[default]
    Strict,
    /// It is valid.
    Valid,
    /// It introduces no error and no error lint, so a broken graph can be repaired step by step.
    NoNewErrors,
}

impl Gate {
    /// The findings that stand in the way of going from `base` to `verdict`, which is about the
    /// graph of `index`.
    pub(crate) fn blocking(self, verdict: &Verdict, base: Base, index: &Index) -> Vec<Finding> {
        let is_error = |flaw: &&Flaw| flaw.finding.severity == Severity::Error;
        let mut flaws = Vec::new();
        if self != Self::NoNewErrors && verdict.error_count(None) > 0 {
            flaws.extend(
                verdict.flaws(index, None).filter(is_error).filter(|flaw| !flaw.rule.is_lint()),
            );
        }
        if self != Self::Valid {
            let introduced = verdict.delta(base, None).introduced.into_iter().filter(is_error);
            flaws
                .extend(introduced.filter(|flaw| self == Self::NoNewErrors || flaw.rule.is_lint()));
        }
        let mut presenter = Presenter::new(index);
        flaws.into_iter().map(|flaw| presenter.show(flaw)).collect()
    }
}

/// The errors and error lints of `combined` that neither of the graphs that went into it has.
pub(crate) fn errors_of_neither(
    database: &mut Database,
    sides: [&Graph; 2],
    combined: &Graph,
    renames: &[(Id, Id)],
) -> Vec<Finding> {
    let [one, other, verdict] = [sides[0], sides[1], combined].map(|graph| {
        database.switch_to(graph);
        database.verdict()
    });
    let [mut errors, not_in_other] = [one, other].map(|side| {
        Gate::NoNewErrors.blocking(&verdict, Base { verdict: &side, renames }, database.index())
    });
    errors.retain(|finding| not_in_other.contains(finding));
    errors
}

/// How much a report says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ReportForm {
    /// Every finding.
    #[default]
    Full,
    /// Counts, and the findings that differ from the committed graph's.
    Delta,
}

/// A report in the form that was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum AnyReport {
    Full(Report),
    Delta(DeltaReport),
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CommitOptions {
    pub reason: Option<String>,
    pub actor: Option<String>,
    pub gate: Gate,
    pub report: ReportForm,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    pub commit: CommitOptions,
    /// Judge the change, and commit nothing.
    pub dry_run: bool,
    /// Leave the transaction open if it does not commit.
    pub keep_open: bool,
}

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
