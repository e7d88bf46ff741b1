//! The methods on an authority's blob stores.

use axiom_runtime::testbed::{BlobAnswer, Testbed};
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::calls::parameters;
use crate::error::CallError;
use crate::methods::Table;

pub(super) fn register(table: &mut Table) {
    table.add_call("authority/stageBlob", stage);
    table.add_call("authority/authorizeBlobUpload", |testbed, it: AuthorizeUpload| {
        Ok(testbed.authorize_blob_upload(
            &it.storage_id,
            it.credential.as_deref(),
            &it.media_type,
            it.size,
        )?)
    });
    table.add_call("authority/authorizeBlobRead", |testbed, it: AuthorizeRead| {
        Ok(testbed.authorize_blob_read(&it.storage_id, &it.key, it.credential.as_deref())?)
    });
    table.add_call("authority/readBlob", |testbed, it: Read| {
        let (answer, bytes) =
            testbed.read_blob(&it.storage_id, &it.key, it.credential.as_deref())?;
        Ok(BlobContent { answer, base64: bytes.map(|bytes| BASE64_STANDARD.encode(bytes)) })
    });
    table.add_call("authority/listBlobs", |testbed, List { storage_id }| {
        Ok(testbed.list_blobs(&storage_id)?)
    });
    table.add_call("authority/sweepStaged", |testbed, Sweep { storage_id, older_than_ms }| {
        Ok(testbed.sweep_staged(&storage_id, older_than_ms)?)
    });
}

parameters! {
    /// Uploads an object. It stays staged until an action commits it.
    struct Stage {
        storage_id: String,
        credential: Option<String>,
        media_type: String,
        filename: Option<String>,
        /// The content, as UTF-8. Give this or `base64`.
        text: Option<String>,
        base64: Option<String>,
    }

    /// Whether an upload would be accepted.
    struct AuthorizeUpload {
        storage_id: String,
        credential: Option<String>,
        media_type: String,
        /// In bytes.
        size: u64,
    }

    /// Whether a caller may read an object.
    struct AuthorizeRead {
        storage_id: String,
        key: String,
        credential: Option<String>,
    }

    /// An object's record and content, if the caller may read it.
    struct Read {
        storage_id: String,
        key: String,
        credential: Option<String>,
    }

    /// What a store holds, whatever its access rules say.
    struct List {
        storage_id: String,
    }

    /// Deletes staged objects, but none whose commit is pending.
    struct Sweep {
        storage_id: String,
        /// Spares those that were staged more recently.
        #[schemars(range(min = 0))]
        older_than_ms: f64,
    }
}

#[derive(Serialize, JsonSchema)]
struct BlobContent {
    #[serde(flatten)]
    answer: BlobAnswer,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

fn stage(testbed: &mut Testbed, params: Stage) -> Result<BlobAnswer, CallError> {
    let Stage { storage_id, credential, media_type, filename, text, base64 } = params;
    let bytes = match (text, base64) {
        (Some(text), None) => text.into_bytes(),
        (None, Some(mut encoded)) => {
            // The `base64` command wraps its lines.
            encoded.retain(|character| !character.is_ascii_whitespace());
            let refuse = |error| {
                CallError::invalid_params(format!("/base64: {error}")).with("pointer", "/base64")
            };
            BASE64_STANDARD.decode(encoded).map_err(refuse)?
        }
        _ => return Err(CallError::invalid_params("give either `text` or `base64`")),
    };
    Ok(testbed.stage_blob(
        &storage_id,
        credential.as_deref(),
        &media_type,
        filename.as_deref(),
        bytes,
    )?)
}
