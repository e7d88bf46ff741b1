//! What the stores have in common: keys, the record of an object, the version of the layout,
//! reading an upload, and checking a download.

use std::fmt;
use std::io::{self, Read};

use aws_lc_rs::digest;
use axiom_runtime::adapter::{
    AdapterError, BlobInfo, BlobLifecycle, Body, Clock, Completion, Download, SystemClock, Upload,
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The name and the text of the file that gives a layout its version.
pub(super) const FORMAT_FILE: &str = "format";
pub(super) const FORMAT: &str = "axiom-blobs 1\n";

pub(super) fn check_format(found: &[u8]) -> Result<(), String> {
    let version = |text: &str| text.trim().strip_prefix("axiom-blobs ")?.parse::<u32>().ok();
    match str::from_utf8(found).ok().and_then(version) {
        found if found == version(FORMAT) => Ok(()),
        Some(other) => Err(format!(
            "its layout has version {other}, which this axiom cannot read; upgrade axiom"
        )),
        None => {
            Err(format!("its `{FORMAT_FILE}` file was not written by axiom; choose another place"))
        }
    }
}

/// 122 random bits. Names are written from the number, so no text of a caller's is ever part of a
/// path.
#[derive(Clone, Copy)]
pub(super) struct Key(Uuid);

impl Key {
    pub(super) fn generate() -> Self {
        Self(Uuid::new_v4())
    }

    /// Takes one spelling alone, since the authority compares keys as text.
    pub(super) fn parse(text: &str) -> Result<Self, AdapterError> {
        Uuid::try_parse(text)
            .ok()
            .map(Self)
            .filter(|key| key.to_string() == text)
            .ok_or_else(not_found)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.simple().fmt(formatter)
    }
}

const NOT_FOUND: &str = "BLOB_NOT_FOUND";

pub(super) fn not_found() -> AdapterError {
    AdapterError::new(NOT_FOUND, "There is no such object.").retryable(false)
}

pub(super) fn is_not_found(error: &AdapterError) -> bool {
    error.code == NOT_FOUND
}

pub(super) fn unavailable(cause: impl fmt::Display) -> AdapterError {
    AdapterError::new("BLOB_STORE_UNAVAILABLE", cause.to_string())
}

pub(super) fn damaged(key: Key) -> AdapterError {
    AdapterError::new("BLOB_DAMAGED", format!("The object {key} is not as it was written."))
        .retryable(false)
}

/// A caller is told only that a read failed, and an effect's report has only a code, so the cause
/// is logged here.
pub(super) fn logged<T>(outcome: Result<T, AdapterError>) -> Result<T, AdapterError> {
    outcome.inspect_err(|error| {
        if !is_not_found(error) {
            tracing::error!(code = &*error.code, cause = error.message, "a blob store failed");
        }
    })
}

/// What is kept beside an object's bytes. It never changes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    media_type: String,
    filename: Option<String>,
    owner: Option<String>,
    pub size: u64,
    sha256: String,
    created_unix_ms: u64,
}

impl Record {
    pub(super) fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("texts and numbers are JSON")
    }

    pub(super) fn decode(key: Key, json: &[u8]) -> Result<Self, AdapterError> {
        serde_json::from_slice(json).map_err(|_| damaged(key))
    }

    pub(super) fn into_info(self, key: Key, lifecycle: BlobLifecycle) -> BlobInfo {
        let mut info = BlobInfo::default();
        (info.key, info.lifecycle, info.created_unix_ms) =
            (key.to_string(), lifecycle, self.created_unix_ms);
        (info.media_type, info.filename, info.owner) = (self.media_type, self.filename, self.owner);
        (info.size, info.checksum) = (self.size, Some(self.sha256));
        info
    }
}

/// An upload that is measured as it is read.
pub(super) struct MeasuredUpload {
    upload: Upload,
    size: u64,
    digest: digest::Context,
}

impl MeasuredUpload {
    /// Gives the upload a thread of its own: in a pool, slow senders would hold up every lookup.
    pub(super) fn start(
        upload: Upload,
        done: Completion<BlobInfo>,
        stage: impl FnOnce(Self) -> Result<BlobInfo, AdapterError> + Send + 'static,
    ) {
        let measured = Self { upload, size: 0, digest: digest::Context::new(&digest::SHA256) };
        let span = tracing::Span::current();
        let work = move || done.complete(span.in_scope(|| stage(measured)));
        // If no thread starts, `done` is dropped, which answers with an error.
        if let Err(error) = std::thread::Builder::new().name("upload".into()).spawn(work) {
            tracing::error!(%error, "cannot start a thread for an upload");
        }
    }

    /// The next `length` bytes, or fewer at the end of the body.
    pub(super) fn next(&mut self, length: usize) -> Result<Vec<u8>, AdapterError> {
        let mut bytes = Vec::with_capacity(length);
        let read = self.upload.body.by_ref().take(length as u64).read_to_end(&mut bytes);
        self.size += read
            .map_err(|error| AdapterError::new("BLOB_BODY_UNREADABLE", error.to_string()))?
            as u64;
        self.digest.update(&bytes);
        bytes.shrink_to_fit();
        Ok(bytes)
    }

    pub(super) fn finish(self) -> Record {
        let Upload { media_type, filename, owner, .. } = self.upload;
        let (sha256, created_unix_ms) =
            (hex::encode(self.digest.finish()), SystemClock::default().unix_ms());
        Record { media_type, filename, owner, size: self.size, sha256, created_unix_ms }
    }
}

/// Hashing is slower than a disk or a network, so it would hold up the download of a larger object.
const LARGEST_CHECKED_BYTES: u64 = 16 << 20;

/// A whole object. If it is not as it was written, its body fails before it has given the last
/// bytes.
pub(super) fn checked(key: Key, info: BlobInfo, body: Body) -> Download {
    let Some(expected) = info.checksum.clone().filter(|_| info.size <= LARGEST_CHECKED_BYTES)
    else {
        return Download { info, body };
    };
    let digest = digest::Context::new(&digest::SHA256);
    Download {
        body: Box::new(Checked { key, body, bytes_left: info.size, digest, expected }),
        info,
    }
}

struct Checked {
    key: Key,
    body: Body,
    bytes_left: u64,
    digest: digest::Context,
    /// The SHA-256, in hex.
    expected: String,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.body.read(buffer)?;
        self.digest.update(&buffer[..count]);
        self.bytes_left = self.bytes_left.saturating_sub(count as u64);
        if self.bytes_left == 0 && hex::encode(self.digest.clone().finish()) != self.expected {
            return logged(Err(damaged(self.key)))
                .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error));
        }
        Ok(count)
    }
}

/// Leaves out of a listing an object that has gone or is damaged, since that must not keep the
/// others from being swept.
pub(super) fn listed(
    info: Result<BlobInfo, AdapterError>,
) -> Result<Option<BlobInfo>, AdapterError> {
    match info {
        Err(error) if is_not_found(&error) => Ok(None),
        Err(error) if error.retryable == Some(false) => {
            tracing::warn!(failure = %error, "a staged object is left out of the sweep");
            Ok(None)
        }
        info => info.map(Some),
    }
}
