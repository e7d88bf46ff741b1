//! Outside systems that answer queries and carry out effects.

mod exchange;
mod http_client;
mod route;
mod unambiguous;

use std::sync::Arc;

use axiom_runtime::Program;
use axiom_runtime::adapter::Integration;
use axiom_runtime::testbed::{IntegrationScript, ScriptedIntegration};
use axiom_schema::Id;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::scripted::Clocked;
use crate::{Context, SetupError};

/// What performs the operations of one integration.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "provider", rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub enum IntegrationConfig {
    /// A JSON service over HTTPS. An operation is a POST of its arguments to a path made from its
    /// name.
    HttpClient(http_client::HttpClientConfig),
    /// Answers that are listed here, as in a scenario.
    Scripted(IntegrationScript),
}

impl IntegrationConfig {
    /// Checks the settings. Nothing connects until an operation is called.
    pub fn open(
        &self,
        context: &Context,
        program: &Program,
        integration: Id,
    ) -> Result<Arc<dyn Integration>, SetupError> {
        Ok(match self {
            Self::HttpClient(config) => {
                Arc::new(config.open(context, program.ir(), program.policies(), integration)?)
            }
            Self::Scripted(script) => Arc::new(Clocked::new(context, |timers| {
                ScriptedIntegration::new(script.clone(), timers)
            })),
        })
    }
}
