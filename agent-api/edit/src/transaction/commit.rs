//! What a commit asks of its result.

use axiom_analysis::database::Database;
use axiom_analysis::index::Index;
use axiom_analysis::presenter::Presenter;
use axiom_analysis::rule::RawFinding;
use axiom_analysis::verdict::{Base, Verdict};
use axiom_schema::{DeltaReport, Finding, Id, Report, Severity};
use axiom_syntax::graph::Graph;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a commit requires of its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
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
        let is_error = |raw: &&RawFinding| raw.finding.severity == Severity::Error;
        let mut findings = Vec::new();
        if self != Self::NoNewErrors && verdict.error_count(None) > 0 {
            findings.extend(
                verdict.findings(index, None).filter(is_error).filter(|raw| !raw.rule.is_lint()),
            );
        }
        if self != Self::Valid {
            let introduced = verdict.delta(base, None).introduced.into_iter().filter(is_error);
            findings
                .extend(introduced.filter(|raw| self == Self::NoNewErrors || raw.rule.is_lint()));
        }
        let mut presenter = Presenter::new(index);
        findings.into_iter().map(|raw| presenter.show(raw)).collect()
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
    /// `true` adds the migration that the change needs, and `false` says that none is wanted.
    /// Otherwise a graph that has migrations refuses a change that needs one more.
    pub migrate: Option<bool>,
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
