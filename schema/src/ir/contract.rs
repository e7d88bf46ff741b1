//! The label of a Server IR, which says what a runtime must know to run it.

use super::{ActionNode, ServerIr};
use crate::graph::{Expr, InvocationSource, Op, OperationMode, Origin, for_each_addition};
use crate::shape::Shape;

/// How much a runtime must know to run a document. A document declares the lowest that covers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contract {
    V1,
    V2,
    V3,
    V4,
    V5,
    V6,
    V7,
    V8,
    V9,
    /// It uses what Axiom does not have, so that another runtime refuses it.
    X1,
}

impl Contract {
    pub const ALL: &[Self] = {
        use Contract::*;
        &[V1, V2, V3, V4, V5, V6, V7, V8, V9, X1]
    };

    pub fn label(self) -> &'static str {
        [
            "axiom.server.v1",
            "axiom.server.v2",
            "axiom.server.v3",
            "axiom.server.v4",
            "axiom.server.v5",
            "axiom.server.v6",
            "axiom.server.v7",
            "axiom.server.v8",
            "axiom.server.v9",
            "axiom.server.x1",
        ][self as usize]
    }
}

impl ServerIr {
    /// The label that a compiler gives this document.
    pub fn contract_to_declare(&self) -> Contract {
        let mut contract =
            self.contract_needed(self.actions.values().flat_map(|action| action.expressions()));
        let mut raise = |needed, is_needed: bool| {
            if is_needed {
                contract = contract.max(needed);
            }
        };
        for action in self.actions.values() {
            raise(Contract::V4, is_restricted(action));
            raise(Contract::V6, action.record_entities().next().is_some());
        }
        self.for_each_part(|part, _| {
            if let Some(Expr::Call { function, .. }) = part.downcast_ref() {
                raise(Contract::V7, function.origin() == Origin::Axiom10);
            }
            !part.is::<serde_json::Value>()
        });
        for_each_addition(self, |_, _| raise(Contract::X1, true));
        contract
    }

    /// The lowest label that a runtime accepts. It can be lower than ours: Axiom 0.9 overlooks
    /// selectors, and counts a source that is listed twice as two. Axiom 1.0 overlooks record
    /// locations, and some calls of its own functions.
    pub fn lowest_contract(&self) -> Contract {
        self.contract_needed(self.actions.values().flat_map(|action| {
            let rules = action
                .conditions()
                .chain(&action.postconditions)
                .chain(action.authorization.as_deref());
            let selector_count =
                |op: &Op| op.target().map_or(0, |target| target.expressions().count());
            rules.chain(
                action
                    .all_operations()
                    .flat_map(move |op| op.expressions().skip(selector_count(op))),
            )
        }))
    }

    fn contract_needed<'a>(&'a self, of_actions: impl Iterator<Item = &'a Expr>) -> Contract {
        let operations = || self.actions.values().flat_map(|action| &action.operations);
        let invocations = || self.actions.values().filter_map(|action| action.invocation.as_ref());
        if !self.authorization_policies.is_empty()
            || self.actions.values().any(|action| action.authorization_policy.is_some())
            || self.queries.iter().any(|query| query.authorization_policy.is_some())
            || self.workflows.iter().any(|workflow| workflow.policy_ids().next().is_some())
        {
            return Contract::V9;
        }
        if !self.workflows.is_empty() {
            return Contract::V8;
        }
        if self.is_past_first_schema() {
            return Contract::V7;
        }
        if !(self.queries.is_empty()
            && self.relationships.is_empty()
            && self.read_policies.is_empty())
            || operations().any(|op| matches!(op, Op::Query { .. }))
        {
            return Contract::V6;
        }
        if !self.subscriptions.is_empty()
            || !self.storages.is_empty()
            || operations().any(|op| op.storage_id().is_some())
        {
            return Contract::V5;
        }
        if invocations().any(|invocation| {
            invocation.allowed_sources.as_ref().is_some_and(|sources| sources.len() < 2)
        }) || self
            .integration_operations
            .values()
            .any(|operation| operation.mode == OperationMode::Effect)
        {
            return Contract::V4;
        }
        if !(self.integrations.is_empty()
            && self.integration_operations.is_empty()
            && self.events.is_empty()
            && self.triggers.is_empty())
        {
            return Contract::V3;
        }
        let mut needs_v2 = self.expression_defs.is_some() || invocations().next().is_some();
        let derivations = self.states.iter().filter_map(|state| state.derivation.as_ref());
        let rules = self
            .constraints
            .iter()
            .map(|rule| &rule.expression)
            .chain(self.transition_constraints.iter().map(|rule| &rule.expression));
        for root in of_actions.chain(derivations).chain(rules) {
            root.for_each(&mut |expr| {
                needs_v2 |= matches!(expr, Expr::Group { .. } | Expr::ExpressionRef { .. })
            });
        }
        if needs_v2 { Contract::V2 } else { Contract::V1 }
    }
}

fn is_restricted(action: &ActionNode) -> bool {
    !(action.allows(InvocationSource::Client) && action.allows(InvocationSource::System))
}
