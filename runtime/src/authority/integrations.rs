//! What queries and effects have in common: the adapter and the `outbound` policy of an operation.

use std::sync::Arc;

use axiom_schema::Id;
use rustc_hash::FxHashMap;

use super::core::Core;
use crate::Program;
use crate::adapter::{AdapterError, Adapters, Integration};
use crate::transport::outbound::{self, CircuitState, Circuits, Rule};

pub(super) struct Integrations {
    /// By operation id.
    rules: FxHashMap<Id, Rule>,
    circuits: Circuits,
}

impl Integrations {
    /// Puts the `outbound` policies in front of the adapters.
    pub(super) fn install(program: &Arc<Program>, adapters: &mut Adapters) -> Self {
        let rules = Rule::all(program);
        Self { circuits: outbound::install(program, &rules, adapters), rules }
    }

    pub(super) fn rule(&self, operation_id: Id) -> Option<&Rule> {
        self.rules.get(&operation_id)
    }

    pub(super) fn circuit(&self, operation_id: Id) -> Option<CircuitState> {
        self.circuits.state(self.rule(operation_id)?)
    }

    /// The deadline of a call that declares none: `least_ms`, or longer if the operation's
    /// `outbound` policy needs more time.
    pub(super) fn timeout_ms(&self, operation_id: Id, least_ms: f64) -> f64 {
        self.rule(operation_id).map_or(least_ms, |rule| rule.safety_net_ms().max(least_ms))
    }

    /// The error as the operation's `outbound` policy would give it. This is needed because the
    /// authority's own deadline, or a panic, ends a call without passing through the policy.
    pub(super) fn conclude(&self, operation_id: Id, error: AdapterError) -> AdapterError {
        match self.rule(operation_id) {
            Some(rule) => rule.conclude(error),
            None => error,
        }
    }
}

pub(super) fn adapter_of(
    core: &Core,
    operation_id: Id,
) -> Result<Arc<dyn Integration>, AdapterError> {
    let operation = core.program.operation(operation_id);
    let adapter = operation.and_then(|it| core.adapters.integrations.get(&it.integration_id));
    adapter.cloned().ok_or_else(|| {
        let message = format!("No adapter carries out `{operation_id}`.");
        AdapterError::new("UNKNOWN_INTEGRATION_OPERATION", message).retryable(false)
    })
}
