//! How an evaluation fails.

use std::sync::Arc;

use axiom_schema::Diagnostic;

use crate::Value;

/// Why there is no value.
#[derive(Clone)]
pub(crate) enum EvaluationError {
    /// An access rule turns on something that is not known about the caller.
    Unknown,
    Failed(Arc<Diagnostic>),
    /// A limit was passed, which ends the whole call. It is cached only for a derived state that
    /// had a whole budget to itself.
    Limit(&'static str),
}

pub(crate) type Outcome<T = Value> = Result<T, EvaluationError>;

impl From<Diagnostic> for EvaluationError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Failed(diagnostic.into())
    }
}

impl EvaluationError {
    pub(crate) fn into_diagnostic(self) -> Diagnostic {
        match self {
            Self::Unknown => Diagnostic::error("AUTHORIZATION_DENIED", "the caller is not known"),
            Self::Failed(diagnostic) => Arc::unwrap_or_clone(diagnostic),
            Self::Limit(message) => Diagnostic::error("LIMIT_EXCEEDED", message),
        }
    }
}

/// Tells an outcome that can be reported or remembered from a limit, which must be passed on.
pub(crate) fn within_limits<T>(outcome: Outcome<T>) -> Outcome<Outcome<T>> {
    if let Err(EvaluationError::Limit(limit)) = outcome {
        Err(EvaluationError::Limit(limit))
    } else {
        Ok(outcome)
    }
}
