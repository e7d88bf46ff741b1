//! The store that several processes share. Each has one connection, on a thread of its own, and
//! makes a new one after any error. While all is well, a commit that nothing waits behind is made
//! on the caller's thread.

mod address;
mod certificate;
mod connection;
mod format;
mod history;
mod host_list;
mod hosts;
mod inserts;
mod mark;
mod presence;
mod socket;
mod tables;
mod tls;
mod url;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use axiom_runtime::Program;
use axiom_runtime::adapter::{
    AdapterError, Commit, CommitOutcome, Completion, EntryKey, Persistence, Stored, Version,
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use tokio::task::yield_now;

use super::wait;
use crate::{Context, Env, SetupError};
use address::Address;
use connection::Connection;
use history::Seen;
use hosts::{connect_to_read, connect_to_write};
use inserts::Statements;
use tables::Tables;

/// How long an instance keeps the writers' lock while no call comes, and so how long the others
/// wait for it.
const LOCK_IDLE_LIMIT: Duration = Duration::from_millis(400);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PostgresConfig {
    /// Holds a URL like `postgres://USER:PASSWORD@HOST:5432/DATABASE`.
    pub url: Env,
    /// The schema that holds this application's tables. The default is `axiom`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern("^[a-z0-9_]{1,63}$"))]
    pub schema: Option<String>,
    /// How long the database may take to answer. The default is 10,000.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1000, max = 3_600_000))]
    pub timeout_ms: Option<u32>,
}

struct Target {
    address: Address,
    /// Needs no escaping in SQL.
    schema: String,
    timeout: Duration,
}

impl Target {
    /// How long each host may take to let this instance in.
    fn connect_timeout(&self) -> Duration {
        self.address.connect_timeout.unwrap_or(self.timeout)
    }
}

impl PostgresConfig {
    fn schema(&self) -> &str {
        self.schema.as_deref().unwrap_or("axiom")
    }

    fn cannot_open(&self, why: impl Display) -> SetupError {
        SetupError(format!(
            "cannot open the schema {:?} of the database at ${}: {why}",
            self.schema(),
            self.url.env
        ))
    }

    fn target(&self, context: &Context) -> Result<Target, SetupError> {
        let (schema, timeout_ms) = (self.schema().to_owned(), self.timeout_ms.unwrap_or(10_000));
        if !(1..64).contains(&schema.len())
            || !schema.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '_'))
        {
            return Err(self.cannot_open("`schema` must be 1 to 63 of a-z, 0-9 and _"));
        }
        if !(1000..=3_600_000).contains(&timeout_ms) {
            return Err(self.cannot_open("`timeoutMs` must be from 1000 to 3600000"));
        }
        let address =
            Address::parse(context.read(&self.url)?).map_err(|why| self.cannot_open(why))?;
        Ok(Target { address, schema, timeout: Duration::from_millis(timeout_ms.into()) })
    }

    pub(super) fn open(&self, context: &Context) -> Result<Postgres, SetupError> {
        let store = Postgres::spawn(self.target(context)?).map_err(|why| self.cannot_open(why))?;
        let connect = |worker: &mut Worker| worker.with_tables(|_, _| Ok(()));
        wait(|done| store.send(done, connect)).map_err(|why| self.cannot_open(why.message))?;
        Ok(store)
    }

    pub(super) fn drop_schema(&self, context: &Context) -> Result<(), SetupError> {
        let store = Postgres::spawn(self.target(context)?).map_err(|why| self.cannot_open(why))?;
        let drop_schema = |Worker { runtime, target, .. }: &mut Worker| {
            connect_to_write(runtime, target)?
                .run(&format!(r#"DROP SCHEMA "{}" CASCADE"#, target.schema))
        };
        wait(|done| store.send(done, drop_schema)).map_err(|why| self.cannot_open(why.message))
    }

    /// Writes nothing, and holds up no writer.
    pub(super) fn read(&self, context: &Context) -> Result<Stored, SetupError> {
        self.with_reader(context, tables::read)
    }

    pub(super) fn check_present(&self, context: &Context) -> Result<(), SetupError> {
        self.with_reader(context, |connection| connection.format().map(drop))
    }

    fn with_reader<T: Send + 'static>(
        &self,
        context: &Context,
        read: fn(&Connection) -> Result<T, AdapterError>,
    ) -> Result<T, SetupError> {
        let store = Postgres::spawn(self.target(context)?).map_err(|why| self.cannot_open(why))?;
        let read =
            move |worker: &mut Worker| read(&connect_to_read(&worker.runtime, &worker.target)?);
        wait(|done| store.send(done, read)).map_err(|why| self.cannot_open(why.message))
    }
}

type Job = Box<dyn FnOnce(&mut Worker) + Send>;

pub(super) struct Postgres {
    jobs: mpsc::Sender<Job>,
    /// The thread owns it, since a runtime cannot be dropped within a task.
    worker: Weak<Mutex<Worker>>,
}

impl Postgres {
    fn spawn(target: Target) -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (seen, inserts) = (Seen::default(), Arc::default());
        let owned = Arc::new(Mutex::new(Worker {
            target,
            tables: None,
            seen,
            inserts,
            runtime: runtime.into(),
        }));
        let (worker, (jobs, queue)) = (Arc::downgrade(&owned), mpsc::channel());
        let work = move || Worker::work(&owned, &queue);
        thread::Builder::new().name("postgres".into()).spawn(|| axiom_schema::with_stack(work))?;
        Ok(Self { jobs, worker })
    }

    /// Checks the program's `insertBatch` policies against their tables.
    pub(super) fn plan_inserts(&self, program: Arc<Program>) -> Result<(), SetupError> {
        let plan = move |worker: &mut Worker| {
            worker.inserts =
                Arc::new(worker.with_tables(|tables, _| tables.plan_inserts(&program))?);
            Ok(())
        };
        wait(|done| self.send(done, plan)).map_err(|why| SetupError(why.message))
    }

    fn send<T: 'static>(
        &self,
        done: Completion<T>,
        job: impl FnOnce(&mut Worker) -> Result<T, AdapterError> + Send + 'static,
    ) {
        // A job that cannot be sent is dropped, which fails its call.
        let _ = self.jobs.send(Box::new(|worker| done.complete(job(worker))));
    }
}

impl Persistence for Postgres {
    fn load(&self, done: Completion<Stored>) {
        self.send(done, |worker| worker.with_tables(Tables::load));
    }

    fn load_entries(&self, keys: Vec<EntryKey>, done: Completion<Stored>) {
        self.send(done, move |worker| worker.with_tables(|tables, _| tables.load_entries(&keys)));
    }

    fn presence(&self, done: Completion<Option<String>>) {
        self.send(done, |worker| worker.with_tables(|tables, _| tables.connection.presence()));
    }

    fn has_left(&self, presence: &str, done: Completion<bool>) {
        let presence = presence.to_owned();
        self.send(done, move |worker| {
            worker.with_tables(|tables, _| tables.connection.has_left(&presence))
        });
    }

    fn commit(&self, commit: Commit, done: Completion<CommitOutcome>) {
        self.send(done, move |worker| worker.commit(commit));
    }

    /// Connecting, inserts and waiting for the writers' lock can take long, so those go to the
    /// store's thread. An outage then holds the caller up once at most.
    fn commit_in_place(&self, commit: Commit, done: Completion<CommitOutcome>) {
        let worker = self.worker.upgrade().filter(|_| commit.inserts.is_empty());
        let can_commit_at_once =
            |worker: &Worker| worker.tables.as_ref().is_some_and(|tables| !tables.is_contending());
        match worker
            .as_ref()
            .and_then(|worker| worker.try_lock())
            .filter(|worker| can_commit_at_once(worker))
        {
            Some(mut worker) => done.complete(worker.commit(commit)),
            None => self.commit(commit, done),
        }
    }

    fn changes_since(&self, version: Version, done: Completion<Option<Vec<Commit>>>) {
        self.send(done, move |worker| {
            worker.with_tables(|tables, seen| tables.changes_since(version, seen))
        });
    }

    fn changes_after_revision(&self, revision: u64, done: Completion<Option<Vec<Commit>>>) {
        self.send(done, move |worker| {
            worker.with_tables(|tables, seen| tables.changes_after_revision(revision, seen))
        });
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn takes_inserts(&self) -> bool {
        true
    }
}

struct Worker {
    target: Target,
    tables: Option<Tables>,
    seen: Seen,
    inserts: Arc<Statements>,
    runtime: Arc<Runtime>,
}

impl Worker {
    fn work(this: &Mutex<Self>, queue: &mpsc::Receiver<Job>) {
        loop {
            let holds_lock = this.lock().tables.as_ref().is_some_and(Tables::holds_lock);
            let next = if holds_lock {
                queue.recv_timeout(LOCK_IDLE_LIMIT)
            } else {
                queue.recv().map_err(Into::into)
            };
            let mut worker = this.lock();
            match next {
                Ok(job) => drop(catch_unwind(AssertUnwindSafe(|| job(&mut worker)))),
                Err(RecvTimeoutError::Timeout) => {
                    if let Some(tables) = &mut worker.tables
                        && tables.release_lock().is_err()
                    {
                        worker.tables = None;
                    }
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if worker.tables.is_none() {
                worker.poll_socket();
            }
        }
    }

    /// The runtime stands still between calls. This has it notice a socket that the database has
    /// closed, and close that of a dropped connection. The first yield polls for events, and the
    /// second runs the socket's task.
    fn poll_socket(&self) {
        self.runtime.block_on(async {
            yield_now().await;
            yield_now().await;
        });
    }

    fn commit(&mut self, commit: Commit) -> Result<CommitOutcome, AdapterError> {
        let inserts = Arc::clone(&self.inserts);
        self.with_tables(|tables, seen| tables.commit(commit, &inserts, seen))
    }

    fn connect(&mut self) -> Result<Tables, AdapterError> {
        Tables::new(connect_to_write(&self.runtime, &self.target)?, &mut self.seen)
    }

    /// Runs `call`, and connects first if need be. A connection is used again only if its call
    /// succeeded. One that was closed between two calls is replaced, and fails neither.
    fn with_tables<T>(
        &mut self,
        call: impl FnOnce(&mut Tables, &mut Seen) -> Result<T, AdapterError>,
    ) -> Result<T, AdapterError> {
        self.poll_socket();
        let mut tables = match self.tables.take().filter(|tables| !tables.is_closed()) {
            Some(tables) => tables,
            None => self.connect().inspect_err(|_| self.poll_socket())?,
        };
        let answer = call(&mut tables, &mut self.seen);
        self.tables = answer.is_ok().then_some(tables);
        if answer.is_err() {
            self.poll_socket();
        }
        answer
    }
}
