//! Stores of binary objects.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use axiom_schema::{Id, reserved};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Completion;
use crate::Value;

/// By storage id.
pub type BlobStores = HashMap<Id, Arc<dyn BlobStore>>;

/// Bytes as a stream. Reading may block, so the authority only passes a body on.
pub type Body = Box<dyn Read + Send>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BlobLifecycle {
    /// Uploaded, but claimed by no committed action.
    Staged,
    #[default]
    Stored,
}

/// What a store knows about an object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BlobInfo {
    pub key: String,
    pub media_type: String,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<String>,
    pub lifecycle: BlobLifecycle,
    /// Stands for the caller who uploaded it. Only they may claim it while it is staged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// When its upload ended. Every answer about an object gives the same time, which tells it from
    /// an earlier object under its key.
    pub created_unix_ms: u64,
}

impl BlobInfo {
    /// The record that state holds.
    pub fn blob_ref(&self) -> Value {
        let text = |text: &String| Value::from(text.as_str());
        let fields = [
            (reserved::BLOB_KEY, Some(text(&self.key))),
            (reserved::BLOB_MEDIA_TYPE, Some(text(&self.media_type))),
            (reserved::BLOB_SIZE, Some(Value::Number(self.size as f64))),
            (reserved::BLOB_FILENAME, self.filename.as_ref().map(text)),
            (reserved::BLOB_CHECKSUM, self.checksum.as_ref().map(text)),
        ];
        Value::Record(fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    }
}

/// An object on its way in.
#[non_exhaustive]
pub struct Upload {
    pub media_type: String,
    pub filename: Option<String>,
    /// What the sender announced, if anything. The body decides.
    pub size: Option<u64>,
    /// Set by the authority, for `BlobInfo::owner`.
    pub owner: Option<String>,
    pub body: Body,
}

impl Upload {
    pub fn new(media_type: impl Into<String>, body: impl Read + Send + 'static) -> Self {
        Self {
            media_type: media_type.into(),
            filename: None,
            size: None,
            owner: None,
            body: Box::new(body),
        }
    }
}

/// An object on its way out.
pub struct Download {
    pub info: BlobInfo,
    pub body: Body,
}

/// Drops the start of a body at the first read, since only its reader may block.
struct Skipping {
    body: Body,
    unskipped: u64,
}

impl Read for Skipping {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.unskipped -= io::copy(&mut self.body.by_ref().take(self.unskipped), &mut io::sink())?;
        self.body.read(buffer)
    }
}

/// A key that names nothing fails with the code `BLOB_NOT_FOUND`, and is not retryable.
pub trait BlobStore: Send + Sync {
    /// Stores the body under a new key, as staged. If reading the body fails, nothing is kept.
    fn stage(&self, upload: Upload, done: Completion<BlobInfo>);

    /// Makes an object stored. Repeating it succeeds.
    fn commit(&self, key: &str, done: Completion<BlobInfo>);

    fn metadata(&self, key: &str, done: Completion<BlobInfo>);

    fn read(&self, key: &str, done: Completion<Download>);

    /// As `read`, with a body of these bytes alone. The range is not empty, and lies within the
    /// object. A store that can seek replaces this default, which reads the bytes before the range
    /// and drops them.
    fn read_range(&self, key: &str, range: Range<u64>, done: Completion<Download>) {
        let narrow = move |Download { info, body }| {
            let rest = Skipping { body, unskipped: range.start };
            Download { info, body: Box::new(rest.take(range.end - range.start)) }
        };
        self.read(key, done.map(narrow));
    }

    /// Succeeds for a missing key too.
    fn delete(&self, key: &str, done: Completion<()>);

    fn list_staged(&self, done: Completion<Vec<BlobInfo>>);
}
