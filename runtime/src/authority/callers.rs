//! The names under which callers own receipts, uploads, scans and live queries.

use smol_str::{SmolStr, format_smolstr};
use xxhash_rust::xxh3::xxh3_128;

use crate::{Program, Value};

/// A name for a caller that stays the same across restarts. Anonymous callers share one.
pub(super) fn caller_name(program: &Program, principal: &Value) -> SmolStr {
    match program.identity(principal) {
        Some(identity) => identity.canonical().into(),
        None if principal.is_null() => SmolStr::new_static("anonymous"),
        None => format_smolstr!("principal-{}", digest(principal)),
    }
}

/// Without a principal entity everyone is the same anonymous caller, so only the bounds on all
/// callers together make sense.
pub(super) fn has_callers(program: &Program) -> bool {
    program.ir().principal_entity_id.is_some()
}

/// It does not depend on the order of keys.
pub(super) fn digest(value: &Value) -> SmolStr {
    format_smolstr!("{:032x}", xxh3_128(value.canonical().as_bytes()))
}
