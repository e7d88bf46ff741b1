//! Tells that a process has died from the end of its session.

use axiom_runtime::adapter::AdapterError;
use tokio_postgres::types::Type;

use super::connection::{Connection, column};

impl Connection {
    /// The process id of the session. Behind a pooler the session outlives its client, and so says
    /// nothing.
    pub(super) fn presence(&self) -> Result<Option<String>, AdapterError> {
        if !self.is_direct {
            return Ok(None);
        }
        let row = self.row("SELECT pg_catalog.pg_backend_pid()::text", &[])?;
        row.map(|row| column(&row, 0)).transpose()
    }

    pub(super) fn has_left(&self, presence: &str) -> Result<bool, AdapterError> {
        // Within a transaction, the list of sessions would be the one that was first read.
        self.run("SELECT pg_catalog.pg_stat_clear_snapshot()")?;
        let session = "SELECT FROM pg_catalog.pg_stat_activity WHERE pid::text = $1";
        Ok(self.row(session, &[(&presence, Type::TEXT)])?.is_none())
    }
}
