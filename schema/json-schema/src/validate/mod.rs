//! Holds a value against a schema with `jsonschema`, and says in plain words what does not fit.
//!
//! [`first_error`] is for requests, scripts and scenarios, which may be huge. [`all_errors`] is for
//! a small file of settings, which may hold secrets. Each builds its validator when it is called.

mod all;
mod first;
mod simplify;

use std::fmt;

pub use all::{Vocabulary, all_errors};
pub use first::first_error;
use jsonschema::ValidationError;

/// One way in which a value does not fit its schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaError {
    /// A JSON pointer to the part of the value that is wrong.
    pub pointer: String,
    /// Names the place and the cause.
    pub message: String,
    /// The key or the word that was probably meant.
    pub suggestion: Option<String>,
    /// A JSON pointer to the keyword that refused the value, such as `/$defs/Env/type`.
    pub keyword: String,
}

impl SchemaError {
    fn new(error: &ValidationError, message: String) -> Self {
        Self {
            pointer: error.instance_path().as_str().to_owned(),
            message,
            suggestion: None,
            keyword: error.schema_path().as_str().to_owned(),
        }
    }
}

impl fmt::Display for SchemaError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)?;
        match &self.suggestion {
            Some(word) => write!(formatter, "; did you mean `{word}`?"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for SchemaError {}

/// A JSON pointer to the schema whose keyword refused the value.
fn owner_of<'e>(error: &'e ValidationError) -> &'e str {
    error.schema_path().as_str().rsplit_once('/').unwrap_or_default().0
}
