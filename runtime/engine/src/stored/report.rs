//! The errors of stored data, in words for the operator who starts a server or imports a file.

use std::fmt::Arguments;
use std::sync::Arc;

use super::{Changes, StoredData, StoredDataError, Tolerance};
use crate::rows::row_name;
use crate::{Draws, Program, RowId, StateWrite};

const MAX_LISTED: usize = 20;

/// Some ways in which stored data does not suit an application.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct StoredDataReport {
    /// The first few. Each names its row by position and identity, and quotes no other value.
    pub listed: Vec<String>,
    pub count: usize,
}

impl StoredDataReport {
    pub fn add(&mut self, error: Arguments) {
        self.count += 1;
        if self.listed.len() < MAX_LISTED {
            self.listed.push(error.to_string());
        }
    }
}

/// A report for each [`Tolerance`].
#[derive(Debug, Default)]
pub struct StoredDataReports {
    pub tolerated: StoredDataReport,
    pub refused: StoredDataReport,
}

impl Program {
    /// [Judges](Self::judge) the data of a store. Constraints are not evaluated if it has no rows,
    /// or if this very application sealed it and so has checked each of its changes.
    pub fn report_on(
        self: &Arc<Self>,
        data: &impl StoredData,
        draws: &mut dyn Draws,
    ) -> StoredDataReports {
        let mut reports = StoredDataReports::default();
        let tell = |tolerance, error| self.describe(data, tolerance, error, &mut reports);
        let has_rows = data.states().any(|write| !write.rows.is_empty());
        if has_rows && !data.seal().is_some_and(|seal| self.is_sealed_by(seal)) {
            self.judge(data, draws, tell);
        } else {
            let changes = data.seal().and_then(|seal| self.changes_since(seal));
            self.judge_types(data, changes.as_ref(), tell);
        }
        reports
    }

    /// Whether the data bears this application's [seal](Self::seal).
    pub fn has_sealed(&self, data: &impl StoredData) -> bool {
        data.seal().is_some_and(|seal| seal == self.seal())
    }

    /// The rows of data that this application [has sealed](Self::has_sealed) which no action could
    /// write, though an earlier release may have. No constraint is evaluated.
    pub fn odd_rows(&self, data: &impl StoredData) -> StoredDataReport {
        let mut reports = StoredDataReports::default();
        self.judge_types(data, Some(&Changes::default()), |tolerance, error| {
            self.describe(data, tolerance, error, &mut reports);
        });
        reports.tolerated
    }

    pub(super) fn describe(
        &self,
        data: &impl StoredData,
        tolerance: Tolerance,
        error: StoredDataError,
        reports: &mut StoredDataReports,
    ) {
        let report = match tolerance {
            Tolerance::Tolerated => &mut reports.tolerated,
            Tolerance::Refused => &mut reports.refused,
        };
        match error {
            StoredDataError::Type { write, position, pointer, message } => {
                let row = match position {
                    Some(position) => self.row_name(write, position),
                    None => write.state_id.to_string(),
                };
                match pointer.strip_prefix('/') {
                    Some(part) => report.add(format_args!("{row}: `{part}` {message}")),
                    None => report.add(format_args!("{row} {message}")),
                }
            }
            StoredDataError::Constraint { row, diagnostic } => {
                let rule = diagnostic.constraint_id.map_or("a rule".into(), |id| format!("`{id}`"));
                let message = diagnostic.message;
                let Some((state_id, row)) = row else {
                    return report.add(format_args!("the data breaks {rule}: {message}"));
                };
                // The row of a state that was never written is part of an initial value, for which
                // the data is not to blame.
                if let Some(write) = data.states().find(|write| write.state_id == state_id) {
                    let position = write.rows.partition_point(|(other, _)| *other < row);
                    let row = self.row_name(write, position);
                    report.add(format_args!("{row} breaks {rule}: {message}"));
                }
            }
        }
    }

    pub(super) fn row_name(&self, write: &StateWrite, position: usize) -> String {
        let (row, value) = &write.rows[position];
        let node = self.stored_state(write.state_id).map(|state| &self.ir().states[state]);
        let identity = node.and_then(|node| self.identity_of(node.value_type.core()));
        let position = (*row != RowId::WHOLE).then_some(position);
        row_name(write.state_id, position, identity.map(|(_, field)| field), value.as_ref())
    }
}
