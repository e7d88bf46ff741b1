//! How an adapter answers.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why an adapter could not do what it was asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[serde(deny_unknown_fields)]
#[error("{code}: {message}")]
#[non_exhaustive]
#[schemars(rename = "Failure")]
pub struct AdapterError {
    pub code: Cow<'static, str>,
    /// For authors and operators. It never reaches a client.
    #[serde(default)]
    pub message: String,
    /// Only `false` forbids another attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retryable: Option<bool>,
    /// How long the other side has asked to be left alone.
    #[serde(skip)]
    pub retry_after_ms: Option<f64>,
}

impl AdapterError {
    pub fn new(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), retryable: None, retry_after_ms: None }
    }

    pub fn retryable(self, retryable: bool) -> Self {
        Self { retryable: Some(retryable), ..self }
    }

    /// Under an `outbound` policy, this code says that the other side has seen nothing of the call.
    pub const UNAVAILABLE: &str = "INTEGRATION_UNAVAILABLE";
    /// Under an `outbound` policy: the connection broke, and the call may have been carried out.
    pub const INTERRUPTED: &str = "INTEGRATION_INTERRUPTED";
    pub const TIMED_OUT: &str = "INTEGRATION_TIMEOUT";
    pub(crate) const ABANDONED: &str = "ADAPTER_FAILED";

    pub(crate) fn abandoned() -> Self {
        Self::new(Self::ABANDONED, "The adapter panicked, or dropped the call without answering.")
    }
}

type Receiver<T> = Box<dyn FnOnce(Result<T, AdapterError>) + Send>;

/// The one answer to a call. Dropping it answers with an error.
pub struct Completion<T>(Option<Receiver<T>>);

impl<T> Completion<T> {
    /// For an adapter that wraps another.
    pub fn new(receive: impl FnOnce(Result<T, AdapterError>) + Send + 'static) -> Self {
        Self(Some(Box::new(receive)))
    }

    pub fn complete(mut self, answer: Result<T, AdapterError>) {
        if let Some(receive) = self.0.take() {
            receive(answer);
        }
    }

    pub fn succeed(self, value: T) {
        self.complete(Ok(value));
    }

    pub fn fail(self, error: AdapterError) {
        self.complete(Err(error));
    }

    /// Ends the call with no answer at all.
    pub(crate) fn stay_silent(mut self) {
        self.0 = None;
    }

    /// A completion whose success is converted and passed to this one.
    pub fn map<U>(self, convert: impl FnOnce(U) -> T + Send + 'static) -> Completion<U>
    where
        T: 'static,
    {
        Completion::new(|answer: Result<U, AdapterError>| self.complete(answer.map(convert)))
    }
}

impl<T> Drop for Completion<T> {
    fn drop(&mut self) {
        if let Some(receive) = self.0.take() {
            receive(Err(AdapterError::abandoned()));
        }
    }
}
