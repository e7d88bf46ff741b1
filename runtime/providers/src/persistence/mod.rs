//! Where an application's state is kept.

mod adopt;
mod codec;
mod dead_letters;
mod error;
mod export;
mod postgres;
mod references;
mod scratch;
mod sqlite;

use std::sync::Arc;

use axiom_runtime::Program;
pub use axiom_runtime::adapter::wait;
use axiom_runtime::adapter::{MemoryPersistence, Persistence, Stored};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Context, SetupError};
pub use adopt::{Adopted, adopt};
pub use dead_letters::{dead_letters, handle_dead_letters};
pub use error::DataError;
pub use export::{Export, Replacing};
pub use postgres::PostgresConfig;
pub use references::check_files;
pub use scratch::ScratchStore;

/// The store of state, unfinished effects, delivery keys and receipts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    tag = "provider",
    rename_all = "camelCase",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
pub enum PersistenceConfig {
    /// The file `state.sqlite` in the data folder, for one process.
    Sqlite {},
    /// A schema of a PostgreSQL database. Any number of processes can share it.
    Postgres(PostgresConfig),
    /// Nothing outlives the process.
    Memory {},
}

impl Default for PersistenceConfig {
    fn default() -> Self {
        Self::Sqlite {}
    }
}

impl PersistenceConfig {
    pub fn open(&self, context: &Context) -> Result<Arc<dyn Persistence>, SetupError> {
        Ok(match self {
            Self::Sqlite {} => {
                Arc::new(sqlite::Sqlite::open(&context.data, sqlite::IfLost::Refuse)?)
            }
            Self::Postgres(config) => Arc::new(config.open(context)?),
            Self::Memory {} => Arc::new(MemoryPersistence::default()),
        })
    }

    /// Opens the store, and refuses where there is none.
    pub fn open_existing(&self, context: &Context) -> Result<Arc<dyn Persistence>, SetupError> {
        match self {
            Self::Sqlite {} => sqlite::check_present(&context.data)?,
            Self::Postgres(config) => config.check_present(context)?,
            Self::Memory {} => {}
        }
        self.open(context)
    }

    /// Opens the store for an import, which is how one that was lost is made anew.
    pub fn open_to_restore(&self, context: &Context) -> Result<Arc<dyn Persistence>, SetupError> {
        match self {
            Self::Sqlite {} => {
                Ok(Arc::new(sqlite::Sqlite::open(&context.data, sqlite::IfLost::Create)?))
            }
            _ => self.open(context),
        }
    }

    /// Why this provider cannot serve the program, whatever the environment holds.
    pub fn fit_error(&self, program: &Program) -> Option<SetupError> {
        let policy = program
            .policies()
            .insert_batch
            .first()
            .filter(|_| !matches!(self, Self::Postgres(_)))?;
        Some(SetupError(format!(
            "`{}` has an `insertBatch` policy, which needs a deployment with `postgres` \
             persistence",
            policy.operation_id
        )))
    }

    /// Opens the store for serving: it also carries out the program's `insertBatch` policies.
    pub fn open_for(
        &self,
        context: &Context,
        program: &Arc<Program>,
    ) -> Result<Arc<dyn Persistence>, SetupError> {
        match self {
            Self::Postgres(config) if !program.policies().insert_batch.is_empty() => {
                let store = config.open(context)?;
                store.plan_inserts(Arc::clone(program))?;
                Ok(Arc::new(store))
            }
            _ => self.fit_error(program).map_or_else(|| self.open(context), Err),
        }
    }

    /// As [`read`](Self::read), and `None` where an import would make the SQLite file.
    pub fn read_if_any(&self, context: &Context) -> Result<Option<Stored>, SetupError> {
        match self {
            Self::Sqlite {} if !sqlite::exists(&context.data) => Ok(None),
            _ => self.read(context).map(Some),
        }
    }

    /// All that the store holds at one moment. A server may be running on it.
    pub fn read(&self, context: &Context) -> Result<Stored, SetupError> {
        match self {
            Self::Sqlite {} => sqlite::read(&context.data),
            Self::Postgres(config) => config.read(context),
            Self::Memory {} => Ok(Stored::default()),
        }
    }
}
