//! The messages of a live query, and the frames that carry them over a WebSocket.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{ErrorResponse, parse_request};

/// Opens a live query, or resumes one.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", bound = "V: Deserialize<'de> + Default")]
#[schemars(bound = "V: JsonSchema", rename = "LiveRequest")]
pub struct LiveRequest<V> {
    pub query_id: String,
    /// By parameter id.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, V>>", !default)]
    pub arguments: V,
    pub credential: Option<String>,
    /// To resume: the `cursor` of the last message.
    pub cursor: Option<String>,
}

/// What a live query tells its listener.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum LiveMessage<V> {
    /// The first message of a stream that was opened.
    Initial {
        revision: u64,
        /// The first items, or the `values` of each group.
        rows: Vec<V>,
        /// With `groupBy`: the list of keys of each of `rows`.
        #[serde(skip_serializing_if = "Option::is_none")]
        keys: Option<Vec<V>>,
        cursor: String,
    },
    /// Changes to apply to the rows.
    Update { delta: LiveDelta<V>, cursor: String },
    /// Replaces the rows. It is the first message of a stream that was resumed.
    Reset {
        revision: u64,
        rows: Vec<V>,
        #[serde(skip_serializing_if = "Option::is_none")]
        keys: Option<Vec<V>>,
        cursor: String,
    },
    /// After `LIVE_QUERY_EVALUATION_FAILED` the last rows stand and the stream goes on. After any
    /// other code it ends.
    Error { code: String, message: String },
    /// The stream has ended.
    Closed,
}

impl<V> LiveMessage<V> {
    /// What resumes the stream after this message.
    pub fn cursor(&self) -> Option<&str> {
        match self {
            Self::Initial { cursor, .. }
            | Self::Update { cursor, .. }
            | Self::Reset { cursor, .. } => Some(cursor),
            Self::Error { .. } | Self::Closed => None,
        }
    }
}

/// To apply it, take out the removed and the moved rows, and replace the updated ones. Then place
/// inserts and moves by ascending `index`, and those without one last.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LiveDelta<V> {
    pub from_revision: u64,
    pub to_revision: u64,
    pub changes: Vec<LiveChange<V>>,
}

/// A `key` is a row's identity as text, and an `index` is a position in the new rows.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum LiveChange<V> {
    Remove {
        key: String,
    },
    Update {
        key: String,
        value: V,
    },
    Insert {
        key: String,
        /// Given if the query has a `sort`.
        #[serde(skip_serializing_if = "Option::is_none")]
        index: Option<usize>,
        value: V,
    },
    Move {
        key: String,
        index: usize,
    },
}

/// What a client sends on `/axiom/live`. `id` is its own name for a stream.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "t", rename_all = "kebab-case", bound = "V: Deserialize<'de> + Default")]
#[schemars(bound = "V: JsonSchema", rename = "LiveClientFrame")]
pub enum LiveClientFrame<V> {
    Open {
        id: String,
        #[serde(flatten)]
        request: LiveRequest<V>,
    },
    /// As `open`, and it needs a `cursor`.
    Resume {
        id: String,
        #[serde(flatten)]
        request: LiveRequest<V>,
    },
    Close {
        id: String,
    },
}

impl<V: DeserializeOwned + Default> LiveClientFrame<V> {
    /// Reads a frame, or says what is wrong with it.
    pub fn parse(text: &str) -> Result<Self, ErrorResponse> {
        match parse_request(text)? {
            Self::Open { id, request } => {
                Ok(Self::Open { id, request: LiveRequest { cursor: None, ..request } })
            }
            Self::Resume { request: LiveRequest { cursor: None, .. }, .. } => {
                Err(ErrorResponse::malformed("`resume` needs the `cursor` of the last message."))
            }
            frame => Ok(frame),
        }
    }
}

/// What a server sends on `/axiom/live`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "t", rename_all = "kebab-case")]
pub enum LiveServerFrame<V> {
    Message {
        id: String,
        message: LiveMessage<V>,
    },
    /// A frame was refused. `id` is left out if the frame had none that could be read.
    Error {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        code: String,
        message: String,
    },
    /// The stream has ended, and its `id` is free again.
    Closed {
        id: String,
    },
}
