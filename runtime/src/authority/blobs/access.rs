//! Who may upload to a storage, and who may read from it. A storage without a rule admits nobody.

use axiom_schema::Diagnostic;

use super::storage::{DENIED, Storage};
use crate::Value;
use crate::adapter::{BlobInfo, BlobLifecycle};
use crate::authority::Authority;
use crate::authority::core::{Core, admit};

/// Lets a request for a storage in, and gives the storage and the caller's principal.
pub(super) fn admit_to_storage(
    authority: &mut Authority,
    storage_id: &str,
    credential: Option<String>,
    then: impl FnOnce(&mut Authority, Result<(Storage, Value), Diagnostic>) + Send + 'static,
) {
    match Storage::find(&authority.core, storage_id) {
        Ok(storage) => admit(authority, credential, move |authority, principal| {
            then(authority, principal.map(|principal| (storage, principal)))
        }),
        Err(missing) => then(authority, Err(missing)),
    }
}

pub(super) fn check_uploader(
    core: &mut Core,
    storage: Storage,
    principal: &Value,
) -> Result<(), Diagnostic> {
    let verdict = core.state.upload_rule_admits(storage.position, principal, &mut core.draws);
    core.draws.skip_transaction_ids(verdict.is_some().into());
    if verdict == Some(true) {
        return Ok(());
    }
    let denial = storage.error(DENIED, format!("The caller may not upload to `{}`.", storage.id));
    Err(match core.program.identity(principal) {
        Some(identity) if verdict.is_some() => denial.with("principal", identity),
        _ => denial,
    })
}

pub(super) fn may_read(
    core: &mut Core,
    storage: Storage,
    info: &BlobInfo,
    principal: &Value,
) -> bool {
    if info.lifecycle != BlobLifecycle::Stored {
        return false;
    }
    let verdict =
        core.state.read_rule_admits(storage.position, info.blob_ref(), principal, &mut core.draws);
    core.draws.skip_transaction_ids(verdict.is_some().into());
    verdict == Some(true)
}
