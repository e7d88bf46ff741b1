//! Whether the files that the states refer to can still be found after the graph's storages have
//! changed.
//!
//! A reference does not name its storage, and a storage keeps its objects under its first id. So
//! after a rename that no migration records, every reference would lead nowhere, until the operator
//! has moved the folder or the prefix.

use std::collections::HashSet;
use std::path::Path;

use axiom_runtime::Program;
use axiom_runtime::adapter::{AdapterError, BlobStores, Profile, Stored};
use axiom_schema::Id;

use super::error::{DataError, Orphans};
use super::wait;
use crate::storage::StrayFolders;

/// Each lookup may be a request to a bucket, so of more references than this only an even sample is
/// looked up.
const MAX_LOOKUPS: usize = 200;

/// Refuses data that names files which the program's storages have lost. `open` gives the stores by
/// storage id, and is called only if there is something to look up. `data` is the data folder.
pub fn check_files(
    stored: &Stored,
    program: &Program,
    data: &Path,
    open: impl FnOnce() -> Result<BlobStores, AdapterError>,
) -> Result<(), DataError> {
    let current = Profile::storage_ids_of(program);
    let open = || Ok(open()?.into_iter().map(|(id, it)| (program.first_id(id), it)).collect());
    match Profile::of(stored).and_then(|it| it.storage_ids.as_deref()) {
        Some(earlier) => check_storages(stored, earlier, &current, open),
        None => check_folder(stored, data, &current, open),
    }
}

fn check_storages(
    stored: &Stored,
    earlier: &[Id],
    current: &[Id],
    open: impl FnOnce() -> Result<BlobStores, AdapterError>,
) -> Result<(), DataError> {
    let lost_storage_ids: Vec<_> =
        earlier.iter().copied().filter(|id| !current.contains(id)).collect();
    if lost_storage_ids.is_empty() {
        return Ok(());
    }
    let (references, mut orphan, mut new_holders) = (references_in(stored), None, HashSet::new());
    let stores = &if references.is_empty() { BlobStores::new() } else { open()? };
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
fn check_folder(
    stored: &Stored,
    data: &Path,
    current: &[Id],
    open: impl FnOnce() -> Result<BlobStores, AdapterError>,
) -> Result<(), DataError> {
    let Some(strays) = StrayFolders::find(data, current) else { return Ok(()) };
    let references = references_in(stored);
    let left_behind = references
        .iter()
        .filter_map(|(state_id, key)| Some((*state_id, key, strays.holder_of(key)?)));
    let left_behind: Vec<_> = left_behind.take(MAX_LOOKUPS).collect();
    let stores = &if left_behind.is_empty() { BlobStores::new() } else { open()? };
    for (state_id, key, lost) in left_behind {
        if holder_of(key, stores)?.is_none() {
            return Err(DataError::Orphans(Orphans { state_id, lost_storage_ids: vec![lost] }));
        }
    }
    Ok(())
}

fn holder_of(key: &str, stores: &BlobStores) -> Result<Option<Id>, AdapterError> {
    for (id, store) in stores {
        match wait(|done| store.metadata(key, done)) {
            Ok(_) => return Ok(Some(*id)),
            Err(error) if error.code == "BLOB_NOT_FOUND" => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

fn references_in(stored: &Stored) -> Vec<(Id, &str)> {
    let mut references = Vec::new();
    stored.for_each_file(|state_id, key| references.push((state_id, key)));
    references
}
