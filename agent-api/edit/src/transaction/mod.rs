//! Changes to a graph: the operations, the records that they leave, and the terms of a commit.
//!
//! Operations come down to a few primitive edits of a [`Draft`], each of which logs a record.
//! Rebasing plays those records onto a newer graph, and reverting plays their inverses, so a new
//! operation needs code for neither.

mod cascade;
mod change;
mod clauses;
mod commit;
mod companions;
mod draft;
mod edit;
mod enum_value;
mod error;
mod fields;
mod formula;
mod kept;
mod listing;
mod make_table;
mod migration;
mod names;
mod operation;
mod outcome;
mod parameters;
mod patch;
mod perform;
mod placement;
mod policies;
mod populate;
mod presentation;
mod record;
mod rename;
mod replay;
mod retype;
mod revert;
mod rewriting;
mod step;
mod stored;
mod value_flow;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use cascade::{Removal, Trim};
pub use change::ChangeSet;
pub use clauses::null_test;
pub(crate) use commit::errors_of_neither;
pub use commit::{AnyReport, CommitOptions, Gate, ReportForm, RunOptions};
pub use companions::{CompanionEdit, Followed, Refactoring};
pub(crate) use draft::Draft;
pub use error::OperationError;
pub use error::{Conflict, WorkspaceError};
pub use fields::{supply_entry, supply_member};
pub use migration::AddedMigration;
pub(crate) use migration::Completed;
pub use names::{check_free, check_renamable, check_unreserved, query_totalling, unused_id};
pub use operation::{GraphProperty, NewReadPolicy, Operation};
pub use outcome::Outcome;
pub use parameters::supply_arguments;
pub use rewriting::Rewriting;
pub use step::Carrier;
pub use stored::StoredChange;

/// Names an open transaction.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct TransactionId(String);

impl TransactionId {
    pub(crate) fn generate() -> Self {
        Self(random_id("transaction"))
    }
}

impl fmt::Display for TransactionId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Random rather than counted, so that an id from another workspace or another process names
/// nothing here.
fn random_id(prefix: &str) -> String {
    format!("{prefix}_{:012x}", fastrand::u64(..1 << 48))
}
