//! How the log tells one commit from another: by its version and a random token.

use axiom_runtime::adapter::{AdapterError, Version};
use tokio_postgres::Row;
use uuid::Uuid;

use super::connection::column;

/// Names one commit among those of all the histories that a store has had.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct CommitMark {
    pub version: Version,
    pub token: i64,
}

pub(super) fn new_token() -> i64 {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    (high ^ low) as i64
}

/// Reads a row that begins with a sequence and a revision.
pub(super) fn version(row: &Row) -> Result<Version, AdapterError> {
    Ok(Version { sequence: column::<i64>(row, 0)? as u64, revision: column::<i64>(row, 1)? as u64 })
}

impl CommitMark {
    /// Reads a row that begins with a sequence, a revision and a token.
    pub(super) fn of(row: &Row) -> Result<Self, AdapterError> {
        Ok(Self { version: version(row)?, token: column(row, 2)? })
    }
}
