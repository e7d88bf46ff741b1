//! A testbed's blob stores, with bodies as plain bytes.

use std::io::{Cursor, Read};

use axiom_schema::Diagnostic;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Error, Testbed, unknown};
use crate::Value;
use crate::adapter::{BlobInfo, Download, MemoryBlobStore, Upload};

/// The answer to an upload or a read.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct BlobAnswer {
    pub ok: bool,
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub blob_ref: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnostic: Option<Diagnostic>,
}

impl BlobAnswer {
    fn new<T>(answer: Result<T, Diagnostic>, blob_ref: impl FnOnce(&T) -> Option<Value>) -> Self {
        Self {
            ok: answer.is_ok(),
            blob_ref: answer.as_ref().ok().and_then(blob_ref),
            diagnostic: answer.err(),
        }
    }
}

/// What a sweep did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Swept {
    /// The keys of the objects that are gone.
    pub deleted: Vec<String>,
}

impl Testbed {
    pub fn stage_blob(
        &mut self,
        storage_id: &str,
        credential: Option<&str>,
        media_type: &str,
        filename: Option<&str>,
        bytes: Vec<u8>,
    ) -> Result<BlobAnswer, Error> {
        let (size, filename) = (Some(bytes.len() as u64), filename.map(Into::into));
        let upload = Upload { size, filename, ..Upload::new(media_type, Cursor::new(bytes)) };
        let staged = self.call(|authority, reply| {
            authority.stage_blob(storage_id, credential.map(Into::into), upload, reply)
        })?;
        Ok(BlobAnswer::new(staged, |info| Some(info.blob_ref())))
    }

    pub fn authorize_blob_upload(
        &mut self,
        storage_id: &str,
        credential: Option<&str>,
        media_type: &str,
        size: u64,
    ) -> Result<BlobAnswer, Error> {
        let credential = credential.map(Into::into);
        let verdict = self.call(|authority, reply| {
            authority.authorize_blob_upload(storage_id, credential, media_type, size, reply)
        })?;
        Ok(BlobAnswer::new(verdict, |()| None))
    }

    pub fn authorize_blob_read(
        &mut self,
        storage_id: &str,
        key: &str,
        credential: Option<&str>,
    ) -> Result<BlobAnswer, Error> {
        let credential = credential.map(Into::into);
        let verdict = self.call(|authority, reply| {
            authority.authorize_blob_read(storage_id, key, credential, reply)
        })?;
        Ok(BlobAnswer::new(verdict, |_| None))
    }

    /// The bytes come with an answer that is `ok`.
    pub fn read_blob(
        &mut self,
        storage_id: &str,
        key: &str,
        credential: Option<&str>,
    ) -> Result<(BlobAnswer, Option<Vec<u8>>), Error> {
        let credential = credential.map(Into::into);
        let mut download =
            self.call(|authority, reply| authority.read_blob(storage_id, key, credential, reply))?;
        let read = |Download { body, .. }: &mut Download| {
            let mut bytes = Vec::new();
            body.read_to_end(&mut bytes)
                .map(|_| bytes)
                .map_err(|error| Error::Refused(error.to_string()))
        };
        let bytes = download.as_mut().ok().map(read).transpose()?;
        Ok((BlobAnswer::new(download, |download| Some(download.info.blob_ref())), bytes))
    }

    /// What the store holds, whatever its rules and its scripted failures.
    pub fn list_blobs(&self, storage_id: &str) -> Result<Vec<BlobInfo>, Error> {
        Ok(self.store(storage_id)?.list())
    }

    /// One object of `list_blobs`.
    pub fn blob_metadata(&self, storage_id: &str, key: &str) -> Option<BlobInfo> {
        self.list_blobs(storage_id).ok()?.into_iter().find(|info| info.key == key)
    }

    pub fn sweep_staged(&mut self, storage_id: &str, older_than_ms: f64) -> Result<Swept, Error> {
        self.store(storage_id)?;
        if older_than_ms.is_nan() || older_than_ms < 0.0 {
            return Err(Error::Refused("`olderThanMs` should be 0 or more.".into()));
        }
        let swept =
            self.call(|authority, reply| authority.sweep_staged(storage_id, older_than_ms, reply))?;
        swept.map(|deleted| Swept { deleted }).map_err(|why| Error::Refused(why.message))
    }

    fn store(&self, storage_id: &str) -> Result<&MemoryBlobStore, Error> {
        let found = self.environment.stores.iter().find(|(id, _)| id.as_str() == storage_id);
        found
            .map(|(_, store)| &**store)
            .ok_or_else(|| unknown("storage", storage_id, self.environment.stores.keys().copied()))
    }
}
