//! A storage of the application, and the way to its store.

use std::sync::Arc;

use axiom_schema::ir::StorageNode;
use axiom_schema::{Diagnostic, Id};

use crate::Value;
use crate::adapter::{AdapterError, BlobInfo, BlobLifecycle, BlobStore, Completion};
use crate::authority::Authority;
use crate::authority::codes::{BLOB_METADATA_FAILED, BLOB_OPERATION_FAILED};
use crate::authority::core::{Core, Deadline};

pub(super) const DENIED: &str = "BLOB_ACCESS_DENIED";
pub(super) const NOT_FOUND: &str = "BLOB_NOT_FOUND";

/// A storage that the program declares.
#[derive(Clone, Copy)]
pub(in crate::authority) struct Storage {
    pub id: Id,
    /// Among the IR's storages.
    pub position: usize,
}

impl Storage {
    pub(super) fn all(core: &Core) -> impl Iterator<Item = Self> {
        let nodes = core.program.ir().storages.iter().enumerate();
        nodes.map(|(position, node)| Self { id: node.id, position })
    }

    pub(in crate::authority) fn find(core: &Core, id: &str) -> Result<Self, Diagnostic> {
        Self::all(core).find(|storage| storage.id.as_str() == id).ok_or_else(|| {
            Diagnostic::error("BLOB_STORE_MISSING", "There is no such storage.")
                .with("storageId", id)
        })
    }

    pub(in crate::authority) fn node(self, core: &Core) -> &StorageNode {
        &core.program.ir().storages[self.position]
    }

    pub(in crate::authority) fn store(self, core: &Core) -> Arc<dyn BlobStore> {
        Arc::clone(&core.adapters.blob_stores[&self.id])
    }

    pub(super) fn error(self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, message).with("storageId", self.id)
    }

    pub(super) fn store_error(self, error: AdapterError) -> Diagnostic {
        self.error(BLOB_OPERATION_FAILED, format!("The store failed: {error}"))
    }
}

pub(super) fn ask_metadata(
    core: &mut Core,
    storage_id: Id,
    key: &str,
    then: impl FnOnce(&mut Authority, Result<BlobInfo, AdapterError>) + Send + 'static,
) {
    let store = Storage::find(core, storage_id.as_str()).map(|storage| storage.store(core));
    let call = |done: Completion<_>| match store {
        Ok(store) => store.metadata(key, done),
        Err(_) => {
            let message = format!("There is no storage `{storage_id}`.");
            done.fail(AdapterError::new("BLOB_STORE_MISSING", message).retryable(false));
        }
    };
    core.ask(Deadline::Lookup, call, then);
}

/// Answers a `blob-metadata` query. An object that is only staged counts as missing.
pub(in crate::authority) fn stored_reference(
    core: &mut Core,
    storage_id: Id,
    key: &str,
    then: impl FnOnce(&mut Authority, Result<Value, Diagnostic>) + Send + 'static,
) {
    ask_metadata(core, storage_id, key, move |authority, answer| {
        let reference = match answer {
            Ok(info) if info.lifecycle == BlobLifecycle::Stored => Ok(info.blob_ref()),
            Ok(_) => Err(AdapterError::new(NOT_FOUND, "The object is only staged.")),
            Err(error) => Err(error),
        };
        then(authority, reference.map_err(|error| metadata_error(storage_id, error)));
    });
}

pub(super) fn metadata_error(storage_id: Id, error: AdapterError) -> Diagnostic {
    let AdapterError { code, message, .. } = error;
    let code = if code == AdapterError::ABANDONED { BLOB_METADATA_FAILED } else { &code };
    Diagnostic::error(BLOB_METADATA_FAILED, message)
        .with("storageId", storage_id)
        .with("code", code)
}
