//! Why a migration did not happen.

use std::borrow::Cow;

use axiom_engine::migrate::{RewriteError, RowError};
use axiom_schema::Diagnostic;

use super::report::Report;
use crate::StoredDataReport;
use crate::adapter::AdapterError;

pub(crate) const IN_PROGRESS: &str = "MIGRATION_IN_PROGRESS";
pub(crate) const INCOMPATIBLE: &str = "SCHEMA_INCOMPATIBLE";
pub(super) const MISMATCH: &str = "MIGRATION_FINGERPRINT_MISMATCH";
pub(super) const FAILED: &str = "MIGRATION_FAILED";

/// Unless `is_of_store` is set, the data is as it was.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct MigrationError {
    pub code: Cow<'static, str>,
    pub message: String,
    /// The first rows that would not fit the graph.
    pub problems: Vec<String>,
    /// With `MIGRATION_APPROVAL_REQUIRED`: what the run would do, and the approvals that it needs.
    pub report: Option<Box<Report>>,
    /// The store failed. It holds the old data or the new, and another run tells which.
    pub is_of_store: bool,
}

impl MigrationError {
    pub const APPROVAL_REQUIRED: &str = "MIGRATION_APPROVAL_REQUIRED";
    pub const CHECKPOINT_INVALID: &str = "MIGRATION_CHECKPOINT_INVALID";
    pub const VALIDATION_FAILED: &str = "MIGRATION_VALIDATION_FAILED";

    pub fn new(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        let (code, message) = (code.into(), message.into());
        Self { code, message, problems: Vec::new(), report: None, is_of_store: false }
    }

    pub(super) fn unfit(StoredDataReport { listed, count, .. }: StoredDataReport) -> Self {
        let places = if count == 1 { "place" } else { "places" };
        let message = format!("the migrated data would not fit the graph in {count} {places}");
        Self { problems: listed, ..Self::new(Self::VALIDATION_FAILED, message) }
    }

    /// `subject` is what held the value on which the operation failed.
    pub(super) fn within(subject: impl std::fmt::Display, error: &RewriteError) -> Self {
        Self::new(error.code, format!("{subject}: {error}"))
    }
}

impl From<AdapterError> for MigrationError {
    fn from(error: AdapterError) -> Self {
        let message = format!("the store failed: {}", error.message);
        Self { is_of_store: true, ..Self::new(FAILED, message) }
    }
}

impl From<Diagnostic> for MigrationError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(diagnostic.code, diagnostic.message)
    }
}

impl From<RewriteError> for MigrationError {
    fn from(error: RewriteError) -> Self {
        Self::new(error.code, error.to_string())
    }
}

impl From<RowError> for MigrationError {
    fn from(RowError { row, error }: RowError) -> Self {
        Self::within(row, &error)
    }
}
