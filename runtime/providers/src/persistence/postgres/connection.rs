//! One connection to the database, used from one thread. Every wait on it has a limit.
//!
//! Behind a pooler each transaction may run in another session, which other clients use too. So
//! nothing may outlive a transaction: names carry their schema, settings are `LOCAL`, and
//! statements are unnamed, unless the connection is known to be direct. Of the driver's methods
//! that take parameters, only the `query_typed` ones leave a statement unnamed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::error::Error as _;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axiom_runtime::adapter::AdapterError;
use futures::{StreamExt, TryStreamExt};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Error, Row, RowStream, Statement};

use super::Target;

pub(super) type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];

pub(super) struct Connection {
    pub client: Client,
    pub timeout: Duration,
    /// The store's schema as the catalog has it.
    pub schema_name: String,
    /// The same in quotes, for SQL.
    pub schema: String,
    pub is_direct: bool,
    /// The prepared statements of a direct connection, by their text.
    prepared: RefCell<HashMap<String, Statement>>,
    socket: JoinHandle<Result<(), Error>>,
    runtime: Arc<Runtime>,
}

pub(super) fn postgres_error(message: impl Into<String>) -> AdapterError {
    AdapterError::new("POSTGRES_FAILED", message)
}

/// Describes an error without the server's detail, which may quote a row.
pub(super) fn describe(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => format!("{} (SQLSTATE {})", error.message(), error.code().code()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T, AdapterError> {
    row.try_get(index).map_err(|error| postgres_error(describe(&error)))
}

pub(super) fn wait<T>(
    runtime: &Runtime,
    limit: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, AdapterError> {
    match runtime.block_on(async { tokio::time::timeout(limit, work).await }) {
        Ok(answer) => answer.map_err(|error| postgres_error(describe(&error))),
        Err(_) => Err(postgres_error(format!(
            "the database did not answer within {} ms",
            limit.as_millis()
        ))),
    }
}

impl Connection {
    pub(super) fn new(
        client: Client,
        socket: JoinHandle<Result<(), Error>>,
        runtime: &Arc<Runtime>,
        Target { schema, timeout, .. }: &Target,
    ) -> Self {
        let (schema_name, schema) = (schema.clone(), format!("\"{schema}\""));
        let (timeout, prepared, runtime) = (*timeout, RefCell::default(), Arc::clone(runtime));
        Self { client, timeout, schema_name, schema, is_direct: false, prepared, socket, runtime }
    }

    pub(super) fn wait<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, AdapterError> {
        self.wait_longer(Duration::ZERO, work)
    }

    pub(super) fn wait_longer<T>(
        &self,
        extra: Duration,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, AdapterError> {
        wait(&self.runtime, self.timeout + extra, work)
    }

    pub(super) fn run(&self, statements: &str) -> Result<(), AdapterError> {
        self.wait(self.client.batch_execute(statements))
    }

    pub(super) fn row(
        &self,
        query: &str,
        parameters: &Parameters,
    ) -> Result<Option<Row>, AdapterError> {
        self.wait(self.client.query_typed_opt(query, parameters))
    }

    /// Runs one of the store's own few statements. On a direct connection it is prepared once,
    /// since planning would take a tenth of an action's time.
    async fn query(&self, query: &str, parameters: &Parameters<'_>) -> Result<RowStream, Error> {
        if !self.is_direct {
            return self.client.query_typed_raw(query, parameters.iter().cloned()).await;
        }
        if !self.prepared.borrow().contains_key(query) {
            let types: Vec<_> = parameters.iter().map(|(_, declared)| declared.clone()).collect();
            let statement = self.client.prepare_typed(query, &types).await?;
            self.prepared.borrow_mut().insert(query.into(), statement);
        }
        let statement = self.prepared.borrow()[query].clone();
        self.client.query_raw(&statement, parameters.iter().map(|(value, _)| *value)).await
    }

    /// The row of one of the store's functions, once its transaction has ended.
    pub(super) async fn call(
        &self,
        query: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Option<Row>, Error> {
        Ok(self.query(query, parameters).await?.try_collect::<Vec<_>>().await?.pop())
    }

    /// The time limit is on each wait for more rows, so a big store can be read.
    pub(super) fn for_each(
        &self,
        query: &str,
        parameters: &Parameters,
        mut visit: impl FnMut(&Row) -> Result<(), AdapterError>,
    ) -> Result<(), AdapterError> {
        let rows = self.wait(self.query(query, parameters))?;
        let mut chunks = pin!(
            rows.ready_chunks(1024).map(|chunk| chunk.into_iter().collect::<Result<Vec<_>, _>>())
        );
        while let Some(chunk) = self.wait(chunks.try_next())? {
            chunk.iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// The database gives up a wait for a lock just before this side would, and so leaves no waiter
    /// behind.
    pub(super) fn lock_limit_ms(&self) -> u128 {
        self.timeout.as_millis() * 9 / 10
    }

    /// An instance that froze with a lock is cut off before those that wait for the lock give up.
    fn frozen_limit_ms(&self) -> u128 {
        self.timeout.as_millis() / 2
    }

    fn begin(&self, mode: &str, statements: &str) -> Result<(), AdapterError> {
        let (lock_ms, frozen_ms) = (self.lock_limit_ms(), self.frozen_limit_ms());
        self.run(&format!(
            "BEGIN ISOLATION LEVEL {mode}; SET LOCAL lock_timeout = {lock_ms};
            SET LOCAL idle_in_transaction_session_timeout = {frozen_ms}; {statements}"
        ))
    }

    /// Begins a transaction, and waits in it for a lock. Later statements see all that its last
    /// holder wrote.
    pub(super) fn begin_writing(&self, lock: &str) -> Result<(), AdapterError> {
        self.begin(
            "READ COMMITTED",
            &format!("SET LOCAL tcp_user_timeout = {}; {lock}", self.frozen_limit_ms()),
        )
    }

    /// Begins a transaction that sees the store at one moment. The locks come first, because a
    /// table that is emptied or replaced after that moment would look empty.
    pub(super) fn begin_reading(&self) -> Result<(), AdapterError> {
        let schema = &self.schema;
        let tables = format!(
            "{schema}.axiom_format, {schema}.log, {schema}.states, {schema}.rows, {schema}.entries"
        );
        self.begin(
            "REPEATABLE READ READ ONLY",
            &format!("LOCK TABLE {tables} IN ACCESS SHARE MODE"),
        )
    }
}

/// Closes the socket even if an answer is outstanding, which rolls back an open transaction.
impl Drop for Connection {
    fn drop(&mut self) {
        self.socket.abort();
    }
}
