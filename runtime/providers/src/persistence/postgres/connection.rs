//! One session with the database, used from one thread. Every wait on it has a limit.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use axiom_runtime::adapter::Failure;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_postgres::{Client, Error};

use super::Target;

const FORMAT: i32 = 1;

pub(super) struct Connection {
    pub client: Client,
    pub timeout: Duration,
    socket: JoinHandle<Result<(), Error>>,
    runtime: Arc<Runtime>,
}

pub(super) fn failure(message: impl Into<String>) -> Failure {
    Failure::new("POSTGRES_FAILED", message)
}

/// Leaves out the server's detail, which may quote a row.
pub(super) fn describe(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => format!("{} (SQLSTATE {})", error.message(), error.code().code()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn wait<T>(runtime: &Runtime, limit: Duration, work: impl Future<Output = Result<T, Error>>) -> Result<T, Failure> {
    match runtime.block_on(async { tokio::time::timeout(limit, work).await }) {
        Ok(answer) => answer.map_err(|error| failure(describe(&error))),
        Err(_) => Err(failure(format!("the database did not answer within {} ms", limit.as_millis()))),
    }
}

impl Connection {
    pub(super) fn open(runtime: &Arc<Runtime>, Target { address, schema, timeout }: &Target) -> Result<Self, Failure> {
        let (client, socket) = wait(runtime, *timeout, address.config.connect(address.tls.clone()))?;
        let this = Self { client, timeout: *timeout, socket: runtime.spawn(socket), runtime: runtime.clone() };
        // An instance that froze with the turn is cut off before those that wait for the turn give up.
        let (frozen_ms, lock_ms) = (timeout.as_millis() / 2, timeout.as_millis() * 9 / 10);
        // A plan is kept for the session, so it must not count on a table staying small.
        let settings = format!(
            r#"SET search_path = "{schema}"; SET default_transaction_isolation = 'read committed';
            SET lock_timeout = {lock_ms};
            SET idle_in_transaction_session_timeout = {frozen_ms}; SET tcp_user_timeout = {frozen_ms};
            SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off;
            SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"#
        );
        this.run(&settings)?;
        Ok(this)
    }

    pub(super) fn wait<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Failure> {
        self.wait_longer(Duration::ZERO, work)
    }

    pub(super) fn wait_longer<T>(
        &self,
        extra: Duration,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Failure> {
        wait(&self.runtime, self.timeout + extra, work)
    }

    pub(super) fn run(&self, statements: &str) -> Result<(), Failure> {
        self.wait(self.client.batch_execute(statements))
    }

    fn finds(&self, query: &str, schema: &str) -> Result<bool, Failure> {
        Ok(self.wait(self.client.query_opt(query, &[&schema]))?.is_some())
    }

    fn has_store(&self, schema: &str) -> Result<bool, Failure> {
        self.finds("SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'axiom_format'", schema)
    }

    /// Makes the store unless it is there. Of several instances that start together, one does.
    pub(super) fn create_store(&self, schema: &str) -> Result<(), Failure> {
        let encoding: String = self.wait(self.client.query_one_scalar("SHOW server_encoding", &[]))?;
        if encoding != "UTF8" {
            return Err(failure(format!("its encoding is {encoding}; make one with `createdb -E UTF8 -T template0`")));
        }
        self.run(&format!("BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('axiom {schema}', 0))"))?;
        // `IF NOT EXISTS` would need the right to make schemas even when this one is there.
        if !self.finds("SELECT FROM pg_namespace WHERE nspname = $1", schema)? {
            self.run(&format!(r#"CREATE SCHEMA "{schema}""#))?;
        }
        if !self.has_store(schema)? {
            let advise = |why: Failure| failure(format!("{}; give axiom a schema of its own", why.message));
            self.run(include_str!("schema.sql")).map_err(advise)?;
        }
        self.run("COMMIT")
    }

    pub(super) fn check_format(&self, schema: &str) -> Result<(), Failure> {
        if !self.has_store(schema)? {
            return Err(failure("the schema holds no store"));
        }
        match self.wait(self.client.query_one_scalar("SELECT version FROM axiom_format", &[]))? {
            FORMAT => Ok(()),
            other => Err(failure(format!("its format is {other}, and this axiom reads {FORMAT}; use a newer axiom"))),
        }
    }
}

/// Closes the socket even if an answer is outstanding, which rolls back an open transaction.
impl Drop for Connection {
    fn drop(&mut self) {
        self.socket.abort();
    }
}
