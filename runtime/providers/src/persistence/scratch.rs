//! A real store for one scenario.

use std::sync::Arc;

use axiom_runtime::adapter::{Commit, CommitOutcome, Completion, Persistence, Stored, Version};
use tempfile::TempDir;
use uuid::Uuid;

use super::{PersistenceConfig, PostgresConfig, wait};
use crate::{Context, Env, SetupError};

/// An empty store of its own, which is deleted when this is dropped.
pub struct ScratchStore {
    store: Arc<Blocking>,
    location: Location,
}

enum Location {
    Folder { _kept_until_dropped: TempDir },
    Schema(PostgresConfig, Context),
}

impl ScratchStore {
    /// A file in a new temporary folder.
    pub fn sqlite(context: &Context) -> Result<Self, SetupError> {
        let folder = TempDir::new()
            .map_err(|error| SetupError(format!("cannot make a temporary folder: {error}")))?;
        let store = PersistenceConfig::Sqlite {}
            .open(&Context { data: folder.path().into(), ..context.clone() })?;
        Ok(Self {
            store: Arc::new(Blocking(store)),
            location: Location::Folder { _kept_until_dropped: folder },
        })
    }

    /// A new schema of the database.
    pub fn postgres(context: &Context, url: Env) -> Result<Self, SetupError> {
        let schema = Some(format!("axiom_test_{}", Uuid::new_v4().simple()));
        let config = PostgresConfig { url, schema, timeout_ms: None };
        let store = Arc::new(Blocking(Arc::new(config.open(context)?)));
        Ok(Self { store, location: Location::Schema(config, context.clone()) })
    }

    /// The store, which only one testbed may use.
    pub fn store(&self) -> Arc<dyn Persistence> {
        self.store.clone()
    }
}

impl Drop for ScratchStore {
    fn drop(&mut self) {
        if let Location::Schema(config, context) = &self.location
            && let Err(error) = config.drop_schema(context)
        {
            tracing::warn!("a schema of a test was left behind: {error}");
        }
    }
}

/// Answers each call before it returns, so that a virtual clock never moves while the store works.
struct Blocking(Arc<dyn Persistence>);

impl Persistence for Blocking {
    fn load(&self, done: Completion<Stored>) {
        done.complete(wait(|done| self.0.load(done)));
    }

    fn commit(&self, commit: Commit, done: Completion<CommitOutcome>) {
        done.complete(wait(|done| self.0.commit(commit, done)));
    }

    fn changes_since(&self, version: Version, done: Completion<Option<Vec<Commit>>>) {
        done.complete(wait(|done| self.0.changes_since(version, done)));
    }

    fn is_shared(&self) -> bool {
        self.0.is_shared()
    }
}
