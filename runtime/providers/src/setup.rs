//! What every provider is opened with.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::task::TaskTracker;

/// How long a source that is closing waits for its sender to take the last acknowledgements.
pub(crate) const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// Why a provider cannot start. It names the cause and what mends it, and never holds a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub String);

/// A secret, an origin or a root: a value that the file only names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Env {
    /// The name of an environment variable.
    pub env: String,
}

/// What providers need of the process that they run in. They are opened from outside `tokio`'s
/// threads, so opening may block.
#[derive(Clone)]
#[non_exhaustive]
pub struct Context {
    pub tokio: tokio::runtime::Handle,
    /// The data folder, which holds the SQLite file and local blobs.
    pub data: PathBuf,
    pub variables: HashMap<String, String>,
    /// The tasks that serve the connections of sources.
    pub(crate) connections: TaskTracker,
}

impl Context {
    /// Reads the environment, once.
    pub fn new(tokio: tokio::runtime::Handle, data: PathBuf) -> Self {
        let text = std::ffi::OsString::into_string;
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((text(name).ok()?, text(value).ok()?)));
        Self { tokio, data, variables: variables.collect(), connections: TaskTracker::new() }
    }

    /// Waits briefly for the sources of a stopped authority. A process that ended first would be
    /// sent again what it has committed and not yet acknowledged.
    pub async fn sources_closed(&self) {
        self.connections.close();
        if tokio::time::timeout(CLOSE_TIMEOUT, self.connections.wait()).await.is_err() {
            tracing::warn!("a source did not close in time, so its last messages may come again");
        }
    }

    pub fn read(&self, Env { env }: &Env) -> Result<&str, SetupError> {
        let value = self.variables.get(env).map(String::as_str).filter(|value| !value.is_empty());
        value.ok_or_else(|| {
            SetupError(format!("the environment variable {env} is not set; run `export {env}=...`"))
        })
    }
}
