//! The diagnostic codes that more than one part of the authority gives or looks for.

use axiom_schema::{Diagnostic, Id};

pub(super) const STOPPED: &str = "AUTHORITY_STOPPED";
pub(super) const BUSY: &str = "AUTHORITY_BUSY";
pub(super) const AUTHENTICATION_FAILED: &str = "AUTHENTICATION_FAILED";
pub(super) const PERSISTENCE_FAILED: &str = "PERSISTENCE_FAILED";
pub(super) const PAYLOAD_INVALID: &str = "EVENT_PAYLOAD_INVALID";
pub(super) const BLOB_METADATA_FAILED: &str = "BLOB_METADATA_FAILED";
pub(super) const BLOB_OPERATION_FAILED: &str = "BLOB_OPERATION_FAILED";

pub(super) fn stopped() -> Diagnostic {
    Diagnostic::error(STOPPED, "The authority has stopped.")
}

/// A query answers a credential that is not accepted as it does any other denial. The details still
/// tell the two apart.
pub(super) fn as_denial(mut why: Diagnostic, query_id: Option<Id>) -> Diagnostic {
    if why.code == AUTHENTICATION_FAILED {
        why.code = "AUTHORIZATION_DENIED".into();
    }
    match query_id {
        Some(id) => why.with("queryId", id),
        None => why,
    }
}
