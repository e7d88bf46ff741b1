//! From what an adapter answers to a query, to what the action gets.

use axiom_engine::{FitError, Sender};
use axiom_schema::{Diagnostic, Id};

use super::Answer;
use crate::Value;
use crate::adapter::{AdapterError, Report, ReportKind};
use crate::authority::core::Core;
use crate::authority::integrations::Integrations;
use crate::transport::outbound;

/// A provider's code becomes that of the diagnostic only if it is one of these.
const EXECUTION_CODES: &[&str] = &[
    "ACTION_NOT_FOUND",
    "PARAMETER_MISSING",
    "PRECONDITION_FAILED",
    "POSTCONDITION_FAILED",
    "REQUIRED_FIELD_MISSING",
    "ENUM_VALUE_INVALID",
    "TYPE_MISMATCH",
    "CONSTRAINT_VIOLATION",
    "TRANSITION_CONSTRAINT_VIOLATION",
    "EXPRESSION_EVALUATION_FAILED",
    "UNRESOLVED_REFERENCE",
    "UNSUPPORTED_EXPRESSION",
    "LOCATION_RESOLUTION_FAILED",
    "MUTATION_FAILED",
    "UNKNOWN_STATE",
    "DERIVED_STATE_WRITE",
    "UNSUPPORTED_OPERATION",
    "ROUTE_NOT_FOUND",
    "NATIVE_OPERATION_MISSING",
    "INTEGRATION_TIMEOUT",
    "INTEGRATION_RESULT_INVALID",
    "BLOB_METADATA_FAILED",
    "INTEGRATION_UNAVAILABLE",
    "BLOB_STORAGE_UNAVAILABLE",
    "SERVER_STATE_WRITE",
    "REMOTE_ACTION_UNAVAILABLE",
    "AUTHORITY_UNREACHABLE",
    "PERSISTED_STATE_UNREADABLE",
    "INPUT_REJECTED",
    "UI_NODE_MISSING",
    "UNSUPPORTED_UI_NODE",
];

/// The value if it is of the operation's result type, or else a diagnostic.
pub(super) fn check(
    core: &Core,
    integrations: &Integrations,
    id: Id,
    answer: Result<Value, AdapterError>,
) -> Answer {
    let (diagnostic, is_retryable) = match answer {
        Ok(value) => match accept(core, id, &value) {
            Ok(accepted) => return Ok(accepted),
            Err(error) => (reject(core, id, error), false),
        },
        Err(error) => {
            let AdapterError { code, message, retryable, .. } = integrations.conclude(id, error);
            let own_code = EXECUTION_CODES.iter().copied().find(|own| *own == code);
            let mut diagnostic =
                Diagnostic::error(own_code.unwrap_or("INTEGRATION_QUERY_FAILED"), message);
            if outbound::CODES.contains(&&*code) {
                diagnostic = diagnostic.with("code", &code);
            }
            (diagnostic.with("providerCode", code), retryable == Some(true))
        }
    };
    Err(diagnostic.with("operationId", id).with("retryable", is_retryable))
}

/// The value as the authority keeps it, or the first way in which it is not of the result type.
pub(super) fn accept(core: &Core, id: Id, value: &Value) -> Result<Value, FitError> {
    let Some(operation) = core.program.operation(id) else { return Ok(value.clone()) };
    let accepted = core.program.accept(value, &operation.result_type, Sender::Outside);
    accepted.map_err(|mut errors| errors.swap_remove(0))
}

fn reject(core: &Core, id: Id, FitError { pointer, message, .. }: FitError) -> Diagnostic {
    core.report(|| Report {
        kind: ReportKind::AnswerRejected,
        operation_id: Some(id),
        pointer: Some(pointer.clone()),
        ..Report::default()
    });
    let message =
        format!("The answer of `{id}` does not fit its type: `answer{pointer}` {message}.");
    Diagnostic::error("INTEGRATION_RESULT_INVALID", message).with("pointer", pointer)
}
