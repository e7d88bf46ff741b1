//! How long to wait between the attempts of an effect or a connection.

use axiom_schema::graph::{Retry, RetryPolicy};

/// A `retry` declaration with its defaults filled in.
#[derive(Clone, Copy)]
pub(super) struct Backoff {
    pub max_attempts: u32,
    delay_ms: f64,
    doubles: bool,
    longest_ms: f64,
}

impl Backoff {
    /// Never gives up.
    pub(super) const ENDLESS: Self =
        Self { max_attempts: u32::MAX, delay_ms: 250.0, doubles: true, longest_ms: 30_000.0 };

    pub(super) fn of_effects(retry: Option<&Retry>) -> Self {
        Self::new(retry, RetryPolicy::None, 3.0)
    }

    pub(super) fn of_reconnects(retry: Option<&Retry>) -> Self {
        Self::new(retry, RetryPolicy::Exponential, 5.0)
    }

    fn new(retry: Option<&Retry>, policy: RetryPolicy, max_attempts: f64) -> Self {
        let policy = retry.map_or(policy, |retry| retry.policy);
        let max_attempts = retry.and_then(|retry| retry.max_attempts).unwrap_or(max_attempts);
        Self {
            max_attempts: if policy == RetryPolicy::None {
                1
            } else {
                (max_attempts.ceil() as u32).max(1)
            },
            delay_ms: retry.and_then(|retry| retry.delay_ms).unwrap_or(1000.0),
            doubles: policy == RetryPolicy::Exponential,
            longest_ms: f64::INFINITY,
        }
    }

    /// The wait after this attempt has failed, or `None` if it was the last.
    pub(super) fn delay_after(self, attempt: u32) -> Option<f64> {
        let factor = if self.doubles { 2_f64.powf(f64::from(attempt) - 1.0) } else { 1.0 };
        (attempt < self.max_attempts)
            .then(|| (self.delay_ms * factor).max(0.0).min(self.longest_ms))
    }
}
