//! What one declaration allows, and what each error means under it.

use std::ops::RangeInclusive;

use axiom_schema::Id;
use axiom_schema::transport::{Method, Outbound, Safety};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::adapter::AdapterError;
use crate::{Program, Record};

pub(crate) const INDETERMINATE: &str = "outbound_indeterminate";
pub(super) const CIRCUIT_OPEN: &str = "outbound_circuit_open";
pub(super) const BUSY: &str = "outbound_busy";
pub(super) const BUDGET_EXHAUSTED: &str = "outbound_budget_exhausted";
pub(super) const KEY_INVALID: &str = "outbound_key_invalid";
pub(super) const CANCELLED: &str = "outbound_cancelled";
/// The codes that a client is told.
pub(crate) const CODES: [&str; 5] =
    [INDETERMINATE, CIRCUIT_OPEN, BUSY, BUDGET_EXHAUSTED, KEY_INVALID];

const KEY_LENGTHS: RangeInclusive<usize> = 8..=128;
/// By how much the authority's own deadline follows the policy's.
const GRACE_MS: f64 = 1000.0;

#[derive(Clone)]
pub(crate) struct Rule {
    pub(super) policy: Outbound,
    pub integration_id: Id,
    /// Whether a call must not be repeated. That is also so if the method or the key does not fit
    /// the declared `safety`.
    pub is_unsafe: bool,
}

impl Rule {
    /// By operation id.
    pub(crate) fn all(program: &Program) -> FxHashMap<Id, Self> {
        let rule = |policy: &Outbound| {
            let operation = program.operation(policy.operation_id)?;
            let may_repeat = match policy.safety {
                Safety::Safe => matches!(policy.method, Method::Get | Method::Head),
                Safety::Idempotent => matches!(policy.method, Method::Put | Method::Delete),
                Safety::IdempotencyKey => policy.idempotency_field.is_some(),
                _ => false,
            };
            let integration_id = operation.integration_id;
            Some((
                operation.id,
                Self { policy: policy.clone(), integration_id, is_unsafe: !may_repeat },
            ))
        };
        // The first of two declarations counts.
        program.policies().outbound.iter().rev().filter_map(rule).collect()
    }

    /// A deadline for the authority to set, which comes after the policy's own.
    pub(crate) fn safety_net_ms(&self) -> f64 {
        self.policy.timeout_ms() as f64 + GRACE_MS
    }

    /// The wait after this attempt, or `None` if it was the last.
    pub(super) fn backoff_after(&self, attempt: u64) -> Option<f64> {
        let has_another = !self.is_unsafe && attempt < self.policy.attempts();
        has_another.then(|| (self.policy.backoff_ms() << (attempt - 1)) as f64)
    }

    /// For an item of a batch that has failed: the wait before its next attempt, and the time that
    /// is then left.
    pub(crate) fn retry_of_item(
        &self,
        attempt: u64,
        spent_ms: f64,
        timeout_ms: f64,
    ) -> Option<(f64, f64)> {
        let delay_ms = self.backoff_after(attempt)?;
        let left_ms = timeout_ms.min(self.policy.timeout_ms() as f64) - spent_ms - delay_ms;
        (left_ms > 0.0).then_some((delay_ms, left_ms))
    }

    pub(crate) fn idempotency_key(
        &self,
        arguments: &Record,
    ) -> Result<Option<SmolStr>, AdapterError> {
        let field =
            self.policy.idempotency_field.filter(|_| self.policy.safety == Safety::IdempotencyKey);
        let Some(field) = field else { return Ok(None) };
        let key = arguments.get(field.as_str()).and_then(|key| key.as_text());
        let key = key.filter(|key| key.is_ascii() && KEY_LENGTHS.contains(&key.len()));
        key.map(|key| Some(key.into())).ok_or_else(|| {
            AdapterError::new(
                KEY_INVALID,
                format!("`{field}` must hold 8 to 128 ASCII characters."),
            )
            .retryable(false)
        })
    }

    /// The error that a whole call ends with. An unsafe call stays retryable only if nothing was
    /// sent.
    pub(crate) fn conclude(&self, error: AdapterError) -> AdapterError {
        let code = &*error.code;
        let is_ambiguous =
            [AdapterError::INTERRUPTED, AdapterError::TIMED_OUT, AdapterError::ABANDONED]
                .contains(&code)
                || code.starts_with("HTTP_5");
        match code {
            AdapterError::INTERRUPTED if !self.is_unsafe => {
                AdapterError { code: AdapterError::UNAVAILABLE.into(), ..error }
            }
            _ if !self.is_unsafe => error,
            AdapterError::UNAVAILABLE | CIRCUIT_OPEN | BUSY => error,
            _ if is_ambiguous => indeterminate(&error.message),
            _ => error.retryable(false),
        }
    }
}

pub(crate) fn indeterminate(cause: &str) -> AdapterError {
    let message = format!("{cause} The request may have been carried out, so it is not repeated.");
    AdapterError::new(INDETERMINATE, message.trim_start()).retryable(false)
}

/// The label of an answer in the telemetry. It is always one of our own words, since an adapter
/// could make up any number of codes.
pub(super) fn outcome<T>(answer: &Result<T, AdapterError>) -> &'static str {
    let Err(AdapterError { code, .. }) = answer else { return "ok" };
    match &**code {
        AdapterError::TIMED_OUT => "timeout",
        CANCELLED => "cancelled",
        code => CODES
            .iter()
            .find(|ours| **ours == code)
            .map_or("failed", |ours| &ours["outbound_".len()..]),
    }
}
