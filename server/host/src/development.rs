//! The setup of a server that has no deployment file.

use std::sync::Arc;

use axiom_providers::{Context, PersistenceConfig, SetupError, StorageConfig};
use axiom_runtime::Program;
use axiom_runtime::adapter::{Adapters, KnownCredentials, SystemClock, Timers};
use axiom_runtime::authority::Settings;
use axiom_runtime::testbed::{Principals, ScriptedIntegration, ScriptedSource};

use crate::Setup;

impl Setup {
    /// State and blobs are kept in the data folder, and no outside system is reached.
    pub fn development(
        program: Arc<Program>,
        context: &Context,
        principals: Principals,
    ) -> Result<Self, SetupError> {
        let (ir, timers) = (program.ir(), Timers::new(Arc::new(SystemClock::default())));
        let mut adapters = Adapters::new(
            PersistenceConfig::default().open_for(context, &program)?,
            timers.clone(),
        );
        for id in ir.storages.iter().map(|storage| storage.id) {
            adapters
                .blob_stores
                .insert(id, StorageConfig::default().open(context, program.first_id(id))?);
        }
        for id in ir.integrations.iter().map(|integration| integration.id) {
            adapters
                .integrations
                .insert(id, Arc::new(ScriptedIntegration::new(Default::default(), timers.clone())));
            adapters.sources.insert(id, Arc::new(ScriptedSource::new([], timers.clone())));
        }
        tracing::warn!(
            data = %context.data.display(),
            principals = principals.len(),
            "this is a development server: loopback only, with SQLite and local blobs in the data \
             folder. Subscriptions stay silent, and integration operations fail. `axiom \
             deployment` binds real ones"
        );
        if ir.principal_entity_id.is_some() {
            if principals.is_empty() {
                tracing::warn!(
                    "anonymous callers read no state, and there is no other caller; add \
                     --principals"
                );
            }
            adapters.authenticator =
                Some(Arc::new(KnownCredentials(principals.into_iter().collect())));
        }
        let mut setup = Self::new(program, adapters);
        setup.settings = Settings::for_server(&setup.program);
        setup.http.is_loopback_only = true;
        Ok(setup)
    }
}
