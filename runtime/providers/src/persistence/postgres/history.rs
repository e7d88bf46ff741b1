//! Notices that the database has gone back in time, by a restore or a failover to a standby that
//! lagged.
//!
//! The version does not show that, since other instances may have written up to the same one again.
//! So each commit has a random token. While the log holds the latest commit that an instance has
//! seen, all that it knows is still true.

use axiom_runtime::adapter::{AdapterError, Version};
use tokio_postgres::types::Type;

use super::connection::Connection;
use super::format::{StoreId, incomplete};
use super::mark::{CommitMark, new_token};

/// What an instance knows of its store. It outlasts a connection.
#[derive(Default)]
pub(super) struct Seen {
    pub store: Option<StoreId>,
    /// The latest commit that the authority has made or been told of.
    pub latest: Option<CommitMark>,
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
    pub(super) fn head(&self) -> Result<CommitMark, AdapterError> {
        let row =
            self.wait(self.call(&format!("SELECT * FROM {}.read_head()", self.schema), &[]))?;
        CommitMark::of(&row.ok_or_else(incomplete)?)
    }

    /// Whether the log shows that this commit is lost. One that is older than the log may be lost
    /// unnoticed.
    pub(super) fn has_lost(
        &self,
        mark: CommitMark,
        head: CommitMark,
    ) -> Result<bool, AdapterError> {
        let query = format!("SELECT FROM {}.log WHERE sequence = $1 AND token <> $2", self.schema);
        let sequence = mark.version.sequence as i64;
        Ok(head.version.sequence < mark.version.sequence
            || self.row(&query, &[(&sequence, Type::INT8), (&mark.token, Type::INT8)])?.is_some())
    }

    /// Commits a revision beyond the lost ones, in which every state counts as written. Clients
    /// hold lost revisions: they would ignore a lower one, and ask for the changes since one that
    /// means something else. The caller must hold the writers' lock.
    pub(super) fn skip_revisions(&self, lost: Version) -> Result<CommitMark, AdapterError> {
        let schema = &self.schema;
        // A commit without `changes` makes every instance load afresh, and every stream resume with
        // whole states.
        let statement = format!(
            "WITH next AS (
              SELECT sequence + 1 AS sequence, greatest(revision, $1) + 1 AS revision,
                total_bytes, has_states
              FROM {schema}.log ORDER BY log.sequence DESC LIMIT 1
            ), written AS (UPDATE {schema}.states SET revision = next.revision FROM next)
            INSERT INTO {schema}.log (sequence, revision, total_bytes, has_states, token)
            SELECT *, $2 FROM next
            RETURNING sequence, revision, token"
        );
        let row = self.row(
            &statement,
            &[(&(lost.revision as i64), Type::INT8), (&new_token(), Type::INT8)],
        )?;
        CommitMark::of(&row.ok_or_else(incomplete)?)
    }
}
