//! Whether the files that the states refer to can still be found after the graph's storages have
//! changed.
//!
//! A reference does not name its storage, and a storage keeps its objects under its id. So after a
//! rename every reference would lead nowhere, until the operator has moved the folder or the
//! prefix.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use axiom_runtime::Value;
use axiom_runtime::adapter::{AdapterError, BlobStore, Stored};
use axiom_schema::{Id, reserved, with_stack};

use super::error::{DataError, Orphans};
use super::wait;
use crate::storage::StrayFolders;

/// Each lookup may be a request to a bucket, so of more references than this only an even sample is
/// looked up.
const MAX_LOOKUPS: usize = 200;

type Stores = HashMap<Id, Arc<dyn BlobStore>>;

pub(super) fn check(
    stored: &Stored,
    earlier: &[Id],
    current: &[Id],
    stores: &Stores,
) -> Result<(), DataError> {
    let lost_storage_ids: Vec<_> =
        earlier.iter().copied().filter(|id| !current.contains(id)).collect();
    if lost_storage_ids.is_empty() {
        return Ok(());
    }
    let (references, mut orphan, mut new_holders) = (references_in(stored), None, HashSet::new());
    for (state_id, key) in references.iter().step_by(references.len().div_ceil(MAX_LOOKUPS).max(1))
    {
        match holder_of(key, stores)? {
            Some(holder) if earlier.contains(&holder) => {}
            Some(holder) => {
                new_holders.insert(holder);
            }
            None => orphan = orphan.or(Some(*state_id)),
        }
        // The files have been moved. Any that are missing were deleted by the application.
        if new_holders.len() == lost_storage_ids.len() {
            return Ok(());
        }
    }
    match orphan {
        Some(state_id) => Err(DataError::Orphans(Orphans { state_id, lost_storage_ids })),
        None => Ok(()),
    }
}

/// The check for a store that does not say which storages it had. A missing file may have been
/// deleted by the application, so only one that lies in the data folder under another storage's
/// name counts.
pub(super) fn check_folder(
    stored: &Stored,
    data: &Path,
    current: &[Id],
    stores: &Stores,
) -> Result<(), DataError> {
    let Some(strays) = StrayFolders::find(data, current) else { return Ok(()) };
    let references = references_in(stored);
    let left_behind = references
        .iter()
        .filter_map(|(state_id, key)| Some((*state_id, key, strays.holder_of(key)?)));
    for (state_id, key, lost) in left_behind.take(MAX_LOOKUPS) {
        if holder_of(key, stores)?.is_none() {
            return Err(DataError::Orphans(Orphans { state_id, lost_storage_ids: vec![lost] }));
        }
    }
    Ok(())
}

fn holder_of(key: &str, stores: &Stores) -> Result<Option<Id>, AdapterError> {
    for (id, store) in stores {
        match wait(|done| store.metadata(key, done)) {
            Ok(_) => return Ok(Some(*id)),
            Err(error) if error.code == "BLOB_NOT_FOUND" => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

/// The key of each reference, with its state. They are found by their shape, since their entity may
/// be gone too.
fn references_in(stored: &Stored) -> Vec<(Id, &str)> {
    fn collect<'a>(value: &'a Value, found: &mut impl FnMut(&'a str)) {
        if let Some(key) = value.get(reserved::BLOB_KEY).and_then(Value::as_text) {
            found(key);
        } else if let Some(record) = value.as_record() {
            for (_, member) in record.iter() {
                collect(member, found);
            }
        } else if let Some(list) = value.as_list() {
            for member in list.iter() {
                collect(member, found);
            }
        }
    }
    let mut references = Vec::new();
    with_stack(|| {
        for state in &stored.states {
            for value in state.write.rows.iter().filter_map(|(_, value)| value.as_ref()) {
                collect(value, &mut |key| references.push((state.write.state_id, key)));
            }
        }
    });
    references
}
