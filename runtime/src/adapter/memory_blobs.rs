//! A blob store in memory.

use std::io::{Cursor, Read};
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AdapterError, BlobInfo, BlobLifecycle, BlobStore, Clock, Completion, Download, Upload,
};

/// For each operation, the failure that every call of it gets.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[schemars(rename = "BlobFailures")]
pub struct BlobErrors {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<AdapterError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<AdapterError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<AdapterError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read: Option<AdapterError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delete: Option<AdapterError>,
}

/// A store for tests. Its keys are `blob-1`, `blob-2` and so on, and it reads a body before it
/// returns.
pub struct MemoryBlobStore {
    clock: Arc<dyn Clock>,
    errors: BlobErrors,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    objects: IndexMap<String, (BlobInfo, Arc<[u8]>)>,
    stagings: u64,
}

impl MemoryBlobStore {
    pub fn new(clock: Arc<dyn Clock>, errors: BlobErrors) -> Self {
        Self { clock, errors, contents: Mutex::default() }
    }

    /// Puts an object there. Its size, checksum and age are worked out.
    pub(crate) fn seed(&self, mut info: BlobInfo, bytes: &[u8]) -> BlobInfo {
        let fnv1a = bytes.iter().fold(0x811c_9dc5_u32, |hash, byte| {
            (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193)
        });
        (info.size, info.checksum) = (bytes.len() as u64, Some(format!("{fnv1a:08x}")));
        info.created_unix_ms = self.clock.unix_ms();
        self.contents.lock().objects.insert(info.key.clone(), (info.clone(), bytes.into()));
        info
    }

    /// Every object, oldest first.
    pub fn list(&self) -> Vec<BlobInfo> {
        self.contents.lock().objects.values().map(|(info, _)| info.clone()).collect()
    }

    fn with_object<T>(
        &self,
        error: &Option<AdapterError>,
        key: &str,
        work: impl FnOnce(&mut BlobInfo, &Arc<[u8]>) -> T,
    ) -> Result<T, AdapterError> {
        fail_with(error)?;
        let missing = || {
            AdapterError::new("BLOB_NOT_FOUND", format!("No stored object {key}")).retryable(false)
        };
        self.contents
            .lock()
            .objects
            .get_mut(key)
            .map(|(info, bytes)| work(info, bytes))
            .ok_or_else(missing)
    }

    fn take_in(
        &self,
        Upload { media_type, filename, owner, mut body, .. }: Upload,
    ) -> Result<BlobInfo, AdapterError> {
        fail_with(&self.errors.stage)?;
        let mut bytes = Vec::new();
        body.read_to_end(&mut bytes)
            .map_err(|error| AdapterError::new("BLOB_BODY_UNREADABLE", error.to_string()))?;
        let mut contents = self.contents.lock();
        contents.stagings += 1;
        let (key, lifecycle) = (format!("blob-{}", contents.stagings), BlobLifecycle::Staged);
        drop(contents);
        Ok(self.seed(
            BlobInfo { key, media_type, filename, owner, lifecycle, ..BlobInfo::default() },
            &bytes,
        ))
    }
}

fn fail_with(error: &Option<AdapterError>) -> Result<(), AdapterError> {
    error.clone().map_or(Ok(()), Err)
}

impl BlobStore for MemoryBlobStore {
    fn stage(&self, upload: Upload, done: Completion<BlobInfo>) {
        done.complete(self.take_in(upload));
    }

    fn commit(&self, key: &str, done: Completion<BlobInfo>) {
        done.complete(self.with_object(&self.errors.commit, key, |info, _| {
            info.lifecycle = BlobLifecycle::Stored;
            info.clone()
        }));
    }

    fn metadata(&self, key: &str, done: Completion<BlobInfo>) {
        done.complete(self.with_object(&self.errors.metadata, key, |info, _| info.clone()));
    }

    fn read(&self, key: &str, done: Completion<Download>) {
        done.complete(self.with_object(&self.errors.read, key, |info, bytes| Download {
            info: info.clone(),
            body: Box::new(Cursor::new(Arc::clone(bytes))),
        }));
    }

    fn delete(&self, key: &str, done: Completion<()>) {
        done.complete(
            fail_with(&self.errors.delete)
                .map(|()| drop(self.contents.lock().objects.shift_remove(key))),
        );
    }

    fn list_staged(&self, done: Completion<Vec<BlobInfo>>) {
        done.succeed(
            self.list()
                .into_iter()
                .filter(|info| info.lifecycle == BlobLifecycle::Staged)
                .collect(),
        );
    }
}
