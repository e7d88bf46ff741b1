//! Why a deployment is refused.

use axiom_schema::json::pointer_step;

/// One thing that is wrong with a deployment. It quotes no value from the file that could be a
/// secret.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DeploymentError {
    /// A JSON pointer into the deployment file.
    pub pointer: String,
    pub message: String,
    pub remedy: Remedy,
}

/// What the user has to do about an error.
#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    /// The message says how.
    InMessage,
    /// Edit the file to fit its schema.
    Edit,
    /// `axiom deployment --update`.
    Update,
    /// `axiom deployment --update`, with `--grant` for each of these.
    Grant(Vec<String>),
    /// Set this environment variable.
    Export(String),
}

impl DeploymentError {
    pub(super) fn new(
        pointer: impl Into<String>,
        message: impl Into<String>,
        remedy: Remedy,
    ) -> Self {
        Self { pointer: pointer.into(), message: message.into(), remedy }
    }
}

pub(super) fn pointer(keys: &[&str]) -> String {
    keys.iter().map(|key| pointer_step(key)).collect()
}
