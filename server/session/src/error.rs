//! Why a call was not carried out, in terms that each front end translates.

use std::any::Any;
use std::fmt::Display;
use std::path::Path;

use axiom_agent_api::WorkspaceError;
use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallErrorKind {
    UnknownMethod,
    InvalidParams,
    /// The call was understood and refused. Clients match on this code.
    Refused(&'static str),
    /// A bug in axiom stopped the call.
    Internal,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub kind: CallErrorKind,
    pub message: String,
    /// Details for programs to read. If the call was refused, they hold its `code`.
    pub data: Box<Map<String, Value>>,
}

impl CallError {
    pub fn new(kind: CallErrorKind, message: impl Into<String>) -> Self {
        let error = Self { kind, message: message.into(), data: Box::default() };
        match kind {
            CallErrorKind::Refused(code) => error.with("code", code),
            _ => error,
        }
    }

    pub fn refused(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(CallErrorKind::Refused(code), message)
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(CallErrorKind::InvalidParams, message)
    }

    pub fn not_saved(path: &Path, cause: impl Display) -> Self {
        Self::refused("SAVE_FAILED", format!("cannot save {}: {cause}", path.display()))
    }

    pub fn panicked(panic: &(dyn Any + Send)) -> Self {
        let cause = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Self::new(
            CallErrorKind::Internal,
            format!("a bug in axiom stopped this request: {}", cause.unwrap_or("no details")),
        )
    }

    /// Whether the input was read and judged wrong. Otherwise the call could not be carried out.
    pub fn judges_input(&self) -> bool {
        match self.kind {
            // Only an error in the content of a file has a line.
            CallErrorKind::Refused("GRAPH_UNREADABLE" | "SCRIPT_UNREADABLE") => {
                self.data.contains_key("line")
            }
            CallErrorKind::Refused("SAVE_FAILED" | "SCENARIOS_UNREADABLE") => false,
            CallErrorKind::Refused(_) => true,
            CallErrorKind::UnknownMethod
            | CallErrorKind::InvalidParams
            | CallErrorKind::Internal => false,
        }
    }

    /// The JSON pointer to the parameter that is wrong, if one is.
    pub fn pointer(&self) -> Option<&str> {
        self.data.get("pointer")?.as_str()
    }

    /// Adds a detail to `data`.
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.data.insert(key.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    /// Adds "did you mean" to the message and `suggestion` to the details, if there is a
    /// `spelling`.
    pub fn suggesting(mut self, spelling: Option<&str>) -> Self {
        let Some(spelling) = spelling else { return self };
        self.message = format!("{}; did you mean `{spelling}`?", self.message);
        self.with("suggestion", spelling)
    }
}

impl From<WorkspaceError> for CallError {
    fn from(cause: WorkspaceError) -> Self {
        let mut error = Self::refused(cause.code(), cause.to_string());
        error.data.extend(cause.data());
        error
    }
}

impl From<serde_json::Error> for CallError {
    fn from(error: serde_json::Error) -> Self {
        Self::new(CallErrorKind::Internal, format!("cannot write the answer: {error}"))
    }
}
