//! Telling the operator why credentials are refused, at a rate that no caller can raise.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axiom_runtime::adapter::AdapterError;
use parking_lot::Mutex;

/// Each cause is logged at most once in this time, so a flood of one cannot hide another.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Why a credential is not accepted. It holds nothing of the credential, since it is logged.
pub(super) struct CredentialError {
    cause: &'static str,
    detail: Option<String>,
}

impl CredentialError {
    pub(super) fn with_detail(cause: &'static str, detail: String) -> Self {
        Self { cause, detail: Some(detail) }
    }
}

impl From<&'static str> for CredentialError {
    fn from(cause: &'static str) -> Self {
        Self { cause, detail: None }
    }
}

/// When each cause was last logged, and how often it has occurred since.
#[derive(Default)]
pub(super) struct CredentialErrorLog(Mutex<HashMap<&'static str, (Instant, u64)>>);

impl CredentialErrorLog {
    /// Logs the error unless its cause was logged lately, and gives the authenticator's answer.
    pub(super) fn record(&self, error: impl Into<CredentialError>) -> AdapterError {
        let CredentialError { cause, detail } = error.into();
        let message =
            detail.map_or_else(|| cause.to_owned(), |detail| format!("{cause}: {detail}"));
        if let Some(count) = self.count_if_due(cause, Instant::now()) {
            tracing::warn!(cause = message, count, "a credential was refused");
        }
        AdapterError::new("CREDENTIAL_REFUSED", message).retryable(false)
    }

    /// How many errors the next line stands for, or `None` if the last line is too recent.
    fn count_if_due(&self, cause: &'static str, now: Instant) -> Option<u64> {
        let mut causes = self.0.lock();
        if let Some((logged, unlogged)) = causes.get_mut(cause)
            && now.duration_since(*logged) < LOG_INTERVAL
        {
            *unlogged += 1;
            return None;
        }
        Some(1 + causes.insert(cause, (now, 0)).map_or(0, |(_, unlogged)| unlogged))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_counts_the_errors_since_the_last_of_its_cause() {
        let (log, start) = (CredentialErrorLog::default(), Instant::now());
        let errors = [("a", 0), ("a", 1), ("b", 1), ("a", 9), ("a", 10), ("b", 10), ("a", 25)];
        let lines = errors
            .map(|(cause, second)| log.count_if_due(cause, start + Duration::from_secs(second)));
        assert_eq!(lines, [Some(1), None, Some(1), None, Some(3), None, Some(1)]);
    }
}
