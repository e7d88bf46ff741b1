//! Why a deployment is refused.

use axiom_schema::json::pointer_step;

/// It quotes no value from the file that could be a secret.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Problem {
    /// A JSON pointer into the deployment file.
    pub pointer: String,
    pub message: String,
    pub mend: Mend,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Mend {
    /// The message says how.
    AsSaid,
    /// Edit the file to fit its schema.
    Edit,
    /// `axiom deployment --update`.
    Update,
    /// `axiom deployment --update`, with `--grant` for each of these.
    Grant(Vec<String>),
    /// Set this environment variable.
    Export(String),
}

impl Problem {
    pub(super) fn new(pointer: impl Into<String>, message: impl Into<String>, mend: Mend) -> Self {
        Self { pointer: pointer.into(), message: message.into(), mend }
    }
}

pub(super) fn pointer(keys: &[&str]) -> String {
    keys.iter().map(|key| pointer_step(key)).collect()
}
