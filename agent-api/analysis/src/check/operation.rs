//! The operations of an action.

use axiom_schema::Id;
use axiom_schema::graph::{Arguments, DeclaredEffect, Expr, NodeKind, Op, OperationMode, Type};
use serde_json::json;

use crate::checker::{Check, listed, missing_arguments, stray_arguments};
use crate::signature::Signature;
use crate::types::Local;
use crate::{lint, rule};

impl Check<'_> {
    /// Leaves a `bindAs` in scope for the operations that follow.
    pub(super) fn operation(&mut self, op: &Op) {
        lint::operation(self, op);
        if let Some(target) = op.target() {
            self.location(target);
        }
        if let Some(id) = op.storage_id() {
            self.expect_kind(id, NodeKind::Storage, &rule::UNKNOWN_STORAGE);
        }
        for event_id in op.outcome_events().into_iter().flat_map(|outcome| outcome.ids()) {
            self.expect_kind(event_id, NodeKind::Event, &rule::UNKNOWN_EVENT);
        }
        match op {
            Op::Set { target, value } => {
                self.assignment(self.location_type(target).as_ref(), value)
            }
            Op::Insert { target, value, .. } => {
                let found = self.location_type(target);
                if let Some(found) = found.as_ref().filter(|found| found.item().is_none()) {
                    self.report(
                        &rule::SELECTOR_ON_NON_COLLECTION,
                        target,
                        format!("`insert` needs a collection, but this is {found}"),
                    );
                }
                self.assignment(found.as_ref().and_then(Type::item), value);
            }
            Op::Remove { .. } => {}
            Op::ForEach { collection, scope_id, operations } => {
                if operations.is_empty() {
                    let raw = self.report(
                        &rule::UNSUPPORTED_OPERATION,
                        op,
                        "this `for-each` has no operations",
                    );
                    raw.warning().help("Give it something to do, or remove it.");
                }
                self.iterate(collection, scope_id, |cx| {
                    for nested in operations {
                        cx.nested_operation(nested);
                    }
                });
            }
            Op::Invoke { action_id, arguments } => {
                self.expect_kind(action_id, NodeKind::Action, &rule::INVALID_ACTION_REF);
                self.expressions(arguments.values());
                self.no_stray_arguments(*action_id, arguments);
            }
            Op::StartWorkflow { workflow_id, arguments } => {
                self.start_workflow(workflow_id, arguments)
            }
            Op::Navigate { route_id, path, parameters } => {
                if let Some(id) = route_id {
                    self.expect_kind(id, NodeKind::Route, &rule::DANGLING_NODE_REF);
                }
                if route_id.is_none() && path.as_ref().is_none_or(String::is_empty) {
                    self.report(&rule::DANGLING_NODE_REF, op, "this `navigate` leads nowhere")
                        .help("Give it a `routeId` or a `path`.");
                }
                self.expressions(parameters.values());
            }
            Op::Native { inputs, declared_effects, .. } => {
                self.expressions(inputs.values());
                for effect in declared_effects {
                    self.declared_effect(effect);
                }
            }
            Op::IntegrationQuery { operation_id, arguments, bind_as, .. } => {
                let result_type =
                    self.integration_call(operation_id, OperationMode::Query, arguments);
                self.bind(bind_as, Local::new(*bind_as, result_type));
            }
            Op::IntegrationEffect { operation_id, arguments, idempotency_key, .. } => {
                self.integration_call(operation_id, OperationMode::Effect, arguments);
                self.expressions(idempotency_key);
            }
            Op::BlobMetadata { storage_id, blob_key, bind_as } => {
                self.expression(blob_key);
                let record = match self.read.signature(*storage_id) {
                    Some(Signature::Storage { blob_entity_id }) => {
                        Some(Type::Entity { entity_id: blob_entity_id })
                    }
                    _ => None,
                };
                self.bind(bind_as, Local::new(*bind_as, record));
            }
            Op::BlobCommit(effect) | Op::BlobDelete(effect) => self.expression(&effect.blob_key),
            Op::Query { query_id, arguments, bind_as } => {
                self.query_operation(query_id, arguments, bind_as);
            }
            Op::Unknown(kind) => {
                _ = self.unknown_kind(&rule::DANGLING_NODE_REF, op, "operation", *kind, Op::KINDS)
            }
        }
    }

    fn nested_operation(&mut self, op: &Op) {
        if op.is_mutation() || op.workflow_id().is_some() {
            self.operation(op);
        } else {
            self.report(
                &rule::UNSUPPORTED_OPERATION,
                op,
                "a `for-each` may hold only `set`, `insert`, `remove` and `start-workflow`",
            )
            .help("Move this operation out of the loop.");
        }
    }

    fn assignment(&mut self, wanted: Option<&Type>, value: &Expr) {
        self.expression(value);
        if let Some(wanted) = wanted
            && let Some(found) = self.infer(value).filter(|found| found.clashes_with(wanted))
        {
            self.report(
                &rule::ASSIGNMENT_TYPE_MISMATCH,
                value,
                format!("the target takes {wanted}, but this is {found}"),
            );
        }
    }

    fn declared_effect(&mut self, effect: &DeclaredEffect) {
        match effect {
            DeclaredEffect::ReadsState { state_id } | DeclaredEffect::WritesState { state_id } => {
                self.expect_kind(state_id, NodeKind::State, &rule::INVALID_STATE_REF);
            }
            DeclaredEffect::External { .. } => {}
            DeclaredEffect::Unknown(kind) => {
                _ = self.unknown_kind(
                    &rule::INVALID_STATE_REF,
                    effect,
                    "effect",
                    *kind,
                    DeclaredEffect::KINDS,
                )
            }
        }
    }

    /// Returns the type of the result.
    fn integration_call(
        &mut self,
        id: &Id,
        wanted: OperationMode,
        arguments: &Arguments,
    ) -> Option<Type> {
        self.expressions(arguments.values());
        self.expect_kind(id, NodeKind::IntegrationOperation, &rule::UNKNOWN_INTEGRATION_OPERATION);
        let Signature::IntegrationOperation { mode, parameters, result_type } =
            self.read.signature(*id)?
        else {
            return None;
        };
        if mode != wanted {
            let message = format!(
                "`integration-{wanted}` needs an operation of mode `{wanted}`, but `{id}` has \
                 mode `{mode}`"
            );
            self.report(&rule::INTEGRATION_OPERATION_MODE_MISMATCH, id, message);
        }
        let missing = missing_arguments(parameters, arguments);
        if !missing.is_empty() {
            self.report(
                &rule::INTEGRATION_ARGUMENT_MISMATCH,
                id,
                format!("`{id}` requires {}", listed(&missing)),
            )
            .details(json!({"operationId": id, "missing": missing}));
        }
        for key in stray_arguments(parameters, arguments) {
            self.stray_argument(&rule::INTEGRATION_ARGUMENT_MISMATCH, *id, parameters, key)
                .details(json!({"operationId": id, "argument": key}));
        }
        Some(result_type.clone())
    }
}
