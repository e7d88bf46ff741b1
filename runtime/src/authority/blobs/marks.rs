//! The marks that a sweep commits for the objects that it is about to delete.

use axiom_engine::StorageIntent;
use axiom_schema::{Diagnostic, Id};
use smol_str::SmolStr;

use super::storage::DENIED;
use crate::StorageOperation;
use crate::adapter::{BlobInfo, EntryKey, Fact, SweepMark, Table};
use crate::authority::core::Core;

/// How many marks a storage keeps, for actions that looked at an object before it was deleted.
const WINDOW: usize = 16 * 1024;

fn mark_key(storage_id: Id, key: &str) -> EntryKey {
    let scope = SmolStr::new_static(storage_id.as_str());
    EntryKey { table: Table::Swept, scope, key: key.into() }
}

fn mark_of(core: &Core, storage_id: Id, key: &str) -> Option<SweepMark> {
    let Fact::Swept(mark) = core.ledger.get(&mark_key(storage_id, key))? else { return None };
    Some(*mark)
}

/// How many sweeps may be deleting this object. That can be so of a stored object too: a commit of
/// it that was given up can take effect while the delete is on its way.
pub(super) fn count(core: &Core, storage_id: Id, info: &BlobInfo) -> u32 {
    match mark_of(core, storage_id, &info.key) {
        Some(mark) if mark.created_unix_ms == info.created_unix_ms => mark.sweeps,
        _ => 0,
    }
}

pub(super) fn stage_count(core: &mut Core, storage_id: Id, info: &BlobInfo, sweeps: u32) {
    let key = mark_key(storage_id, &info.key);
    if sweeps == 0 {
        return core.stage_fact(key, None);
    }
    let mark = SweepMark { created_unix_ms: info.created_unix_ms, sweeps };
    core.stage_within(WINDOW, &key, Fact::Swept(mark));
}

/// Drops the mark of an earlier object under a new upload's key. A mark of the upload itself stays,
/// since a sweep can list and choose an object before the store has answered its uploader.
pub(super) fn clear_for_upload(
    core: &mut Core,
    storage_id: Id,
    info: BlobInfo,
    then: impl FnOnce(BlobInfo) + Send + 'static,
) {
    if mark_of(core, storage_id, &info.key).is_none() {
        return then(info);
    }
    let upload = info.clone();
    core.queue.chore(
        "blob-unmark",
        move |authority| {
            if count(&authority.core, storage_id, &upload) == 0 {
                stage_count(&mut authority.core, storage_id, &upload, 0);
            }
        },
        |_, _| then(info),
    );
}

/// Refuses an action's `blob-commit` of an object that a sweep has chosen.
pub(in crate::authority) fn check_not_swept(
    core: &Core,
    intent: &StorageIntent,
) -> Result<(), Diagnostic> {
    let StorageIntent { storage_id, operation, key } = intent;
    if *operation == StorageOperation::Commit && mark_of(core, *storage_id, key).is_some() {
        let message = "The upload was swept before this action claimed it.";
        return Err(Diagnostic::error(DENIED, message).with("storageId", storage_id));
    }
    Ok(())
}
