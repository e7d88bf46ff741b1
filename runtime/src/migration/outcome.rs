//! The answer of `axiom data migrate` and `authority/migrate`.

use super::{MigrationError, Report};

/// How a migration ended.
#[derive(serde::Serialize, schemars::JsonSchema)]
#[schemars(rename = "MigrationOutcome")]
pub struct Outcome {
    ok: bool,
    /// `completed`, `failed`, or `planned` after a dry run.
    phase: &'static str,
    #[serde(flatten)]
    done: Option<Report>,
    #[serde(flatten)]
    refusal: Option<Refusal>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Refusal {
    code: String,
    message: String,
    /// The first rows that would not fit the graph.
    problems: Vec<String>,
    /// With `MIGRATION_APPROVAL_REQUIRED`: what the run would do, and the approvals that it needs.
    report: Option<Box<Report>>,
}

impl Outcome {
    pub fn new(migrated: Result<Report, MigrationError>, is_dry_run: bool) -> Self {
        match migrated {
            Ok(report) => {
                let phase = if is_dry_run { "planned" } else { "completed" };
                Self { ok: true, phase, done: Some(report), refusal: None }
            }
            Err(MigrationError { code, message, problems, report, .. }) => {
                let refusal = Some(Refusal { code: code.into(), message, problems, report });
                Self { ok: false, phase: "failed", done: None, refusal }
            }
        }
    }
}
