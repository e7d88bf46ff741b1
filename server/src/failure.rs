//! Why a call was not carried out, in terms that each front end translates.

use std::any::Any;

use axiom_agent_api::WorkspaceError;
use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    UnknownMethod,
    InvalidParams,
    /// With the code that clients match on.
    Refused(&'static str),
    /// A bug of ours.
    Internal,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub(crate) kind: Kind,
    pub(crate) message: String,
    /// Facts for programs. A refusal's hold its `code`.
    pub(crate) data: Box<Map<String, Value>>,
}

impl Failure {
    pub(crate) fn new(kind: Kind, message: impl Into<String>) -> Self {
        let failure = Self { kind, message: message.into(), data: Box::default() };
        match kind {
            Kind::Refused(code) => failure.with("code", code),
            _ => failure,
        }
    }

    pub(crate) fn refused(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Kind::Refused(code), message)
    }

    pub(crate) fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Kind::InvalidParams, message)
    }

    pub(crate) fn panicked(panic: &(dyn Any + Send)) -> Self {
        let cause = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Self::new(
            Kind::Internal,
            format!("a bug in axiom stopped this request: {}", cause.unwrap_or("no details")),
        )
    }

    pub(crate) fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.data.insert(key.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    pub(crate) fn suggesting(mut self, spelling: Option<&str>) -> Self {
        let Some(spelling) = spelling else { return self };
        self.message = format!("{}; did you mean `{spelling}`?", self.message);
        self.with("suggestion", spelling)
    }
}

impl From<WorkspaceError> for Failure {
    fn from(refusal: WorkspaceError) -> Self {
        let mut failure = Self::refused(refusal.code(), refusal.to_string());
        failure.data.extend(refusal.data());
        failure
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::new(Kind::Internal, format!("cannot write the answer: {error}"))
    }
}

/// A word of the caller's in backticks, cut short if it would drown the message.
pub(crate) fn quoted(word: &str) -> String {
    format!("`{}`", axiom_schema::shortened(word, 100))
}
