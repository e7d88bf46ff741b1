//! Notices that the database has gone back in time, by a restore or a failover to a standby that
//! lagged.
//!
//! The version cannot tell, since other instances may have written up to the same one again. So
//! each commit has a random token. While the log holds the latest commit that an instance has seen,
//! all that it knows is still true.

use axiom_runtime::adapter::{AdapterError, Version};
use tokio_postgres::Row;
use tokio_postgres::types::Type;
use uuid::Uuid;

use super::connection::{Connection, column};
use super::format::{StoreId, incomplete};

/// Names one commit among those of all the histories that a store has had.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Mark {
    pub version: Version,
    pub token: i64,
}

/// What an instance knows of its store. It outlasts a connection.
#[derive(Default)]
pub(super) struct Seen {
    pub store: Option<StoreId>,
    /// The latest commit that the authority has made or been told of.
    pub latest: Option<Mark>,
}

pub(super) fn new_token() -> i64 {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    (high ^ low) as i64
}

/// Reads a row that begins with a sequence and a revision.
pub(super) fn version(row: &Row) -> Result<Version, AdapterError> {
    Ok(Version { sequence: column::<i64>(row, 0)? as u64, revision: column::<i64>(row, 1)? as u64 })
}

impl Mark {
    /// Reads a row that begins with a sequence, a revision and a token.
    pub(super) fn of(row: &Row) -> Result<Self, AdapterError> {
        Ok(Self { version: version(row)?, token: column(row, 2)? })
    }
}

impl Seen {
    /// The token that the store's last commit must have for a commit on `base`. A base beyond all
    /// that was seen did not come from this instance, so only its version can be compared.
    pub(super) fn token_for(&self, base: Version) -> Option<i64> {
        self.latest
            .filter(|latest| base.sequence <= latest.version.sequence)
            .map(|latest| latest.token)
    }
}

impl Connection {
    pub(super) fn head(&self) -> Result<Mark, AdapterError> {
        let row =
            self.wait(self.call(&format!("SELECT * FROM {}.read_head()", self.schema), &[]))?;
        Mark::of(&row.ok_or_else(incomplete)?)
    }

    /// Whether the log shows that this commit is lost. One that is older than the log may be lost
    /// unnoticed.
    pub(super) fn has_lost(&self, mark: Mark, head: Mark) -> Result<bool, AdapterError> {
        let query = format!("SELECT FROM {}.log WHERE sequence = $1 AND token <> $2", self.schema);
        let sequence = mark.version.sequence as i64;
        Ok(head.version.sequence < mark.version.sequence
            || self.row(&query, &[(&sequence, Type::INT8), (&mark.token, Type::INT8)])?.is_some())
    }

    /// Commits a revision beyond the lost ones, in which every state counts as written. Clients
    /// hold lost revisions: they would take a lower one for old news, and ask for the changes since
    /// one that means something else. The caller has the turn.
    pub(super) fn skip_revisions(&self, lost: Version) -> Result<Mark, AdapterError> {
        let schema = &self.schema;
        // A commit without `changes` makes every instance load afresh, and every stream resume with
        // whole states.
        let statement = format!(
            "WITH next AS (
              SELECT sequence + 1 AS sequence, greatest(revision, $1) + 1 AS revision, total_bytes, has_states
              FROM {schema}.log ORDER BY log.sequence DESC LIMIT 1
            ), written AS (UPDATE {schema}.states SET revision = next.revision FROM next)
            INSERT INTO {schema}.log (sequence, revision, total_bytes, has_states, token) SELECT *, $2 FROM next
            RETURNING sequence, revision, token"
        );
        let row = self.row(
            &statement,
            &[(&(lost.revision as i64), Type::INT8), (&new_token(), Type::INT8)],
        )?;
        Mark::of(&row.ok_or_else(incomplete)?)
    }
}
