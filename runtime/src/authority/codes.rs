//! The diagnostic codes that more than one part of the authority gives or looks for.

use axiom_schema::Diagnostic;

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
