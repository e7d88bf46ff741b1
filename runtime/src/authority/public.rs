//! What a client may learn from a diagnostic.

use axiom_schema::Diagnostic;
use axiom_schema::protocol::{ErrorResponse, Response};

use super::codes::{BLOB_METADATA_FAILED, BLOB_OPERATION_FAILED, PERSISTENCE_FAILED};
use crate::Value;
use crate::migration::{IN_PROGRESS, INCOMPATIBLE};

const PUBLIC_DETAILS: &[&str] = &[
    "actionId",
    "code",
    "conflicts",
    "constraintId",
    "entityId",
    "failureMode",
    "identity",
    "operation",
    "preconditionIndex",
    "principal",
    "queryId",
    "reason",
    "severity",
    "source",
    "stateId",
    "transitionConstraintId",
];

/// The diagnostic without any value of the application, and without any provider's words.
pub fn public_diagnostic(mut diagnostic: Diagnostic) -> Diagnostic {
    let detail = |key| diagnostic.details.as_ref().and_then(|details| details.get(key));
    let is_of_authentication = detail("operation").is_some_and(|it| it == "authentication");
    let fixed_message = match &*diagnostic.code {
        _ if detail("operationId").is_some() => Some("A query to an outside system failed."),
        BLOB_METADATA_FAILED | BLOB_OPERATION_FAILED => {
            Some("The blob store could not do what was asked.")
        }
        PERSISTENCE_FAILED => {
            Some("The store failed. Repeat the request with the same request id.")
        }
        _ if is_of_authentication => Some("The credential could not be verified."),
        _ => None,
    };
    if let Some(message) = fixed_message {
        diagnostic.message = message.into();
    }
    if let Some(details) = &mut diagnostic.details {
        let is_of_blobs = diagnostic.code.starts_with("BLOB_");
        details.retain(|key, _| {
            PUBLIC_DETAILS.contains(&key.as_str()) || (is_of_blobs && key == "storageId")
        });
        if let Some(identity) = details.get_mut("identity") {
            *identity = "(withheld)".into();
        }
    }
    diagnostic
}

/// The response with [`public_diagnostic`] applied to each of its diagnostics. A request that
/// met a migration was not taken at all, so its answer is an `error`.
pub fn public_response(mut response: Response<Value>) -> Response<Value> {
    let diagnostics = match &mut response {
        Response::Result(result) => &mut result.diagnostics,
        Response::Query(result) => &mut result.diagnostics,
        Response::Workflow(result) => &mut result.diagnostics,
        Response::Event(result) => &mut result.diagnostics,
        Response::Error(error) => &mut error.diagnostics,
        Response::Snapshot(_) => return response,
    };
    let is_barred = |it: &mut Diagnostic| [IN_PROGRESS, INCOMPATIBLE].contains(&&*it.code);
    if let Some(why) = diagnostics.pop_if(is_barred) {
        return Response::Error(ErrorResponse::new(public_diagnostic(why)));
    }
    *diagnostics = std::mem::take(diagnostics).into_iter().map(public_diagnostic).collect();
    response
}
