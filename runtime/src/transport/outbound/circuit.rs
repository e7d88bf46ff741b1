//! A circuit breaker, which holds calls back from a service that keeps failing.

use schemars::JsonSchema;
use serde::Serialize;

/// Whether calls go through. A half-open circuit lets one probe through, or waits for its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CircuitState {
    Closed,
    Open,
    HalfOpen,
}

#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Closed,
    Open {
        until_ms: f64,
    },
    Probing,
}

#[derive(Default)]
pub(super) struct Circuit {
    phase: Phase,
    errors_in_a_row: u64,
    /// How often it has opened. A call from before the last time says nothing about the service
    /// now.
    openings: u64,
}

/// Lets one call through. It must be handed back.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub is_probe: bool,
    openings: u64,
}

/// What a call has shown of the service.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Health {
    Answering,
    Failing,
    Unknown,
}

impl Circuit {
    pub(super) fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed)
    }

    pub(super) fn state(&self, now_ms: f64) -> CircuitState {
        match self.phase {
            Phase::Closed => CircuitState::Closed,
            Phase::Open { until_ms } if now_ms < until_ms => CircuitState::Open,
            Phase::Open { .. } | Phase::Probing => CircuitState::HalfOpen,
        }
    }

    pub(super) fn refuses(&self, now_ms: f64) -> bool {
        match self.phase {
            Phase::Closed => false,
            Phase::Open { until_ms } => now_ms < until_ms,
            Phase::Probing => true,
        }
    }

    pub(super) fn admit(&mut self, now_ms: f64) -> Option<Pass> {
        if self.refuses(now_ms) {
            return None;
        }
        let is_probe = !self.is_closed();
        if is_probe {
            self.phase = Phase::Probing;
        }
        Some(Pass { is_probe, openings: self.openings })
    }

    pub(super) fn hand_back(
        &mut self,
        pass: Pass,
        health: Health,
        threshold: u64,
        reopens_ms: f64,
    ) {
        match health {
            _ if pass.openings != self.openings => {}
            Health::Answering => (self.phase, self.errors_in_a_row) = (Phase::Closed, 0),
            Health::Failing => {
                self.errors_in_a_row += 1;
                if self.errors_in_a_row >= threshold {
                    (self.phase, self.openings) =
                        (Phase::Open { until_ms: reopens_ms }, self.openings + 1);
                }
            }
            Health::Unknown if pass.is_probe => self.phase = Phase::Open { until_ms: 0.0 },
            Health::Unknown => {}
        }
    }
}
