//! One message of one stream.

use std::io::Write;
use std::sync::Arc;

use axiom_schema::protocol::{LiveDelta, LiveMessage};

use super::bodies::{Changes, Whole, append_json};
use super::usage::Charge;
use crate::Value;

/// A message on its way to a listener. It shares its rows with the same message of other streams,
/// and counts against the memory of live queries until it is dropped.
pub struct LiveNews {
    pub(super) content: Content,
    pub(super) _charge: Option<Charge>,
}

pub(super) enum Content {
    Whole { is_initial: bool, revision: u64, body: Arc<Whole>, cursor: Arc<str> },
    Update { from_revision: u64, to_revision: u64, body: Arc<Changes>, cursor: Arc<str> },
    Error { code: String, message: String },
    Closed,
}

impl LiveNews {
    /// Whether this is the message `closed`, which no other follows.
    pub fn is_end(&self) -> bool {
        matches!(self.content, Content::Closed)
    }

    /// What it adds to the backlog of its stream while it is unread.
    pub(super) fn backlog(&self) -> usize {
        match &self.content {
            Content::Whole { is_initial: false, body, .. } => body.rows.len(),
            Content::Update { body, .. } => body.list.len(),
            _ => 0,
        }
    }

    pub fn message(&self) -> LiveMessage<Value> {
        match &self.content {
            &Content::Whole { is_initial, revision, ref body, ref cursor } => {
                let (rows, keys, cursor) =
                    (body.rows.clone(), body.keys.clone(), cursor.to_string());
                if is_initial {
                    LiveMessage::Initial { revision, rows, keys, cursor }
                } else {
                    LiveMessage::Reset { revision, rows, keys, cursor }
                }
            }
            &Content::Update { from_revision, to_revision, ref body, ref cursor } => {
                let delta = LiveDelta { from_revision, to_revision, changes: body.list.clone() };
                LiveMessage::Update { delta, cursor: cursor.to_string() }
            }
            Content::Error { code, message } => {
                LiveMessage::Error { code: code.clone(), message: message.clone() }
            }
            Content::Closed => LiveMessage::Closed,
        }
    }

    /// Appends the JSON of [`message`](Self::message). Its rows are serialized only by the first
    /// stream that sends them.
    pub fn append_json(&self, json: &mut Vec<u8>) {
        let cursor = match &self.content {
            Content::Whole { is_initial, revision, body, cursor } => {
                let kind = if *is_initial { "initial" } else { "reset" };
                _ = write!(json, r#"{{"kind":"{kind}","revision":{revision},"#);
                json.extend(body.json());
                cursor
            }
            Content::Update { from_revision: from, to_revision: to, body, cursor } => {
                json.extend(br#"{"kind":"update","delta":"#);
                _ = write!(json, r#"{{"fromRevision":{from},"toRevision":{to},"changes":"#);
                json.extend(body.json());
                json.push(b'}');
                cursor
            }
            Content::Error { .. } | Content::Closed => return append_json(json, &self.message()),
        };
        // A cursor is base64, so it needs no escapes.
        _ = write!(json, r#","cursor":"{cursor}"}}"#);
    }
}
