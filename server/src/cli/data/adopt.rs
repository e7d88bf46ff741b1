//! Judging a store before a server starts on it.

use std::sync::Arc;

use axiom_providers::{Adopted, DataError};
use axiom_runtime::Program;
use axiom_runtime::adapter::{Adapters, Purpose};
use axiom_runtime::migration::{self, GateStatus, Verdict};

use super::migrate::Subject;
use super::{migration_text, odd_row_warnings, report};
use crate::cli::CommandError;

/// Refuses a store whose data does not fit the application. A development server first migrates
/// it, unless that needs an approval.
pub(in crate::cli) fn adopt(
    adapters: &Adapters,
    program: &Arc<Program>,
    subject: Subject,
) -> Result<Adopted, CommandError> {
    let purpose =
        if subject.deployment.is_some() { Purpose::Deployment } else { Purpose::Development };
    let adopt = || axiom_providers::adopt(adapters, program, purpose, subject.data);
    let mut adopted = adopt();
    if let (Err(DataError::Schema(verdict)), Purpose::Development) = (&adopted, purpose)
        && verdict.persisted_version.is_some_and(|version| version < verdict.required_version)
    {
        migrate(adapters, program, subject)?;
        adopted = adopt();
    }
    let way_out = "change the graph, or give it a migration that mends these rows";
    let adopted = adopted.map_err(|error| match error {
        DataError::Schema(verdict) => refuse(&verdict, subject),
        other => report(other, way_out),
    })?;
    for warning in odd_row_warnings(&adopted.odd_rows).iter() {
        tracing::warn!("{warning}");
    }
    Ok(adopted)
}

fn migrate(
    adapters: &Adapters,
    program: &Arc<Program>,
    subject: Subject,
) -> Result<(), CommandError> {
    let open_files = || Ok(adapters.blob_stores.clone());
    let outcome = subject.with_options(program, &[], open_files, |options| {
        migration::migrate(&*adapters.persistence, program, options)
    });
    let report = outcome.map_err(|error| subject.refuse(&error))?;
    tracing::info!(from = report.from_version, to = report.to_version, "migrated the data");
    for note in migration_text::notes(&report) {
        tracing::warn!("{note}");
    }
    for key in &report.unreferenced_files {
        tracing::info!(key, "no row names this file any more");
    }
    Ok(())
}

fn refuse(verdict: &Verdict, subject: Subject) -> CommandError {
    let command = subject.command();
    let way_out = match verdict.status {
        GateStatus::MigrationRequired => format!("run `{command}`"),
        GateStatus::MigrationInProgress => format!(
            "wait for it. If it was interrupted, migrate again with the new graph, or give it up \
             with `{command} --abandon`"
        ),
        GateStatus::Corrupted => {
            "raise `schemaVersion` and add a migration, as `axiom apply --migrate` does".into()
        }
        _ => "serve a graph whose migrations lead on from the data's schema".into(),
    };
    let (message, code) = (&verdict.message, verdict.code.unwrap_or_default());
    CommandError::wrong(format!("{message} ({code}), so nothing was started; {way_out}"))
}
